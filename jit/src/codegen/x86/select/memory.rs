//! Plain loads and stores, atomics and stack buffers. No byte is touched that belongs to a spare lane.

use iced_x86::Code::{self, *};
use smallvec::{SmallVec, smallvec};
use spirula_dialects::arith::AtomicRmwKind;
use spirula_dialects::eval::{self, IntOp, Operation};
use spirula_dialects::{memref, rt};
use spirula_ir::{Op, Type, Value};

use super::super::machine::*;
use super::super::opcodes::{self, Comparison};
use super::Selector;
use super::scalars::{AND, Forms, sized};
use super::values::{Lanes, Shape};
use crate::runtime::Stop;

/// Cuts a number of bytes into powers of two, from the largest: the offset and the size of each.
fn pieces(bytes: usize) -> impl Iterator<Item = (usize, usize)> {
    (0..7)
        .rev()
        .map(|bit| 1 << bit)
        .filter(move |size| bytes & size != 0)
        .map(move |size| (bytes & !(2 * size - 1), size))
}

/// The form for 1, 2, 4 or 8 bytes of an instruction on bytes.
fn for_size(code: Code, bytes: usize) -> Code {
    nth_code(code, bytes.ilog2() as usize)
}

impl Selector<'_> {
    /// Defines a value as what memory holds.
    pub(super) fn load(&mut self, value: Value, address: Address) {
        let shape = self.shape(value);
        if self.is_integer(value) {
            let loaded = self.load_integer(address, shape.lane);
            self.define_from_memory(value, loaded);
        } else {
            let mut loaded = self.load_lanes(address, shape);
            if self.is_mask(value) {
                // Memory has a byte for each lane, of which the last bit counts.
                let one = self.constant(shape, |_| 1);
                let bits = loaded.zip(&one, |bytes, one| self.binary(opcodes::AND, bytes, one));
                loaded = self.compare_lanes(opcodes::compare_integers(Comparison::Equal, 1), &bits, &one, None);
            }
            self.define(value, loaded);
        }
    }

    /// A view or an embedder may have left any byte where an `i1` is read.
    fn define_from_memory(&mut self, value: Value, bits: Reg) {
        let reg = if self.m.ty(value) == Type::I1 { self.with_immediate(AND, bits.sized(4), 1) } else { bits };
        self.define_scalar(value, reg);
    }

    pub(super) fn load_integer(&mut self, address: Address, bytes: usize) -> Reg {
        let code = [Movzx_r32_rm8, Movzx_r32_rm16, Mov_r32_rm32, Mov_r64_rm64][bytes.ilog2() as usize];
        self.b.load(code, Arg::Out(INTEGERS, bytes.max(4)), address, bytes)
    }

    pub(super) fn load_lanes(&mut self, address: Address, shape: Shape) -> Lanes {
        let register = |register: usize| {
            let (start, used) = (address.plus(register * shape.register), shape.bytes_in(register));
            let load = |(offset, bytes)| (Some((self.load_piece(start.plus(offset), bytes), 0)), bytes);
            let runs: SmallVec<[_; 1]> = pieces(used).map(load).collect();
            self.permute_runs(runs.into_iter(), used, shape.register)
        };
        Lanes::new((0..shape.registers()).map(register).collect(), shape)
    }

    /// Loads a power of two of bytes into the start of a vector register.
    pub(super) fn load_piece(&mut self, address: Address, bytes: usize) -> Reg {
        let opcode = match bytes {
            1 | 2 => opcodes::broadcast(bytes),
            4 | 8 => opcodes::to_first_lane(bytes),
            _ => opcodes::LOAD,
        };
        self.b.load(opcode.code(self.isa, bytes.max(16)), Arg::Out(VECTORS, bytes.max(16)), address, bytes)
    }

    pub(super) fn store(&mut self, value: Value, address: Address) {
        let lanes = if self.is_mask(value) {
            let (mask, shape) = (self.mask(value, 1), self.shape(value));
            let [yes, no] = [1, 0].map(|bit| self.constant(shape, |_| bit));
            self.blend(&mask, &yes, &no)
        } else {
            self.lanes(value)
        };
        if self.is_integer(value) {
            let bytes = lanes.shape.lane;
            self.b.write(for_size(Mov_rm8_r8, bytes), &[Arg::Memory(address), Arg::In(lanes.regs[0].sized(bytes))]);
        } else {
            self.store_lanes(&lanes, address);
        }
    }

    /// Stores an integer with the instruction that makes it, if that is a simple one on what the same place holds.
    pub(super) fn update_in_place(&mut self, value: Value, address: Address) -> Option<()> {
        let (Operation::Int(int), &[x, y]) = eval::producer(self.m, value)? else { return None };
        let (forms, bytes) = (Forms::of(int)?, self.shape(value).lane);
        (self.is_integer(value) && bytes >= 4 && self.m.has_one_use(value)).then_some(())?;
        let is_old =
            |it: Value| self.values.get(&it).is_some_and(|it| self.b.fresh_load(it.regs[0]) == Some((address, bytes)));
        let term = if is_old(x) { y } else { (int != IntOp::Sub && is_old(y)).then_some(x)? };
        let (code, term) = match self.immediate(term) {
            Some(constant) => (forms.immediate, Arg::imm32(constant, bytes)),
            None => (forms.in_memory, Arg::In(self.reg(term))),
        };
        self.b.write(sized(code, bytes), &[Arg::Memory(address), term]);
        Some(())
    }

    pub(super) fn store_lanes(&mut self, lanes: &Lanes, address: Address) {
        for (register, &reg) in lanes.regs.iter().enumerate() {
            for (offset, bytes) in pieces(lanes.shape.bytes_in(register)) {
                let memory = Arg::Memory(address.plus(register * lanes.shape.register + offset));
                let within = if bytes < 16 { offset % 16 } else { 0 };
                let piece = Arg::In(self.slice(reg, offset - within, bytes.max(16)));
                match bytes {
                    16.. => self.b.write(opcodes::STORE.code(self.isa, bytes), &[memory, piece]),
                    4 | 8 if within == 0 => {
                        self.b.write(opcodes::from_first_lane(bytes).code(self.isa, 16), &[memory, piece]);
                    }
                    _ => {
                        let code = opcodes::extract(bytes).code(self.isa, 16);
                        self.b.write(code, &[memory, piece, Arg::imm8(within / bytes)]);
                    }
                }
            }
        }
    }

    /// Gives each `memref.alloca` a part of the frame that shows nothing of what the host left on the stack.
    pub(super) fn place_stack_buffers(&mut self, function: Op) {
        let (start, mut bytes) = (self.b.stack_slot(0), 0);
        for alloca in self.m.find_all::<memref::Alloca>(function) {
            let buffer = self.m.result(alloca, 0);
            let count = self.m.element_count(self.m.ty(buffer)).expect("a leaf's stack buffers have fixed sizes");
            let size = (count as usize * self.element_bytes(buffer)).max(1).next_multiple_of(FRAME_ALIGNMENT);
            let slot = self.b.stack_slot(size);
            self.stack_buffers.insert(buffer, slot);
            bytes += size;
        }
        if bytes == 0 {
            return;
        }
        let (width, all, header) = (self.isa.vector_bytes(), self.b.integer(bytes as u64, 8), self.b.open_loop());
        self.b.jump(header, &[all]);
        self.b.enter(header);
        let left = self.b.parameter(header, INTEGERS, 8);
        let (left, zeros) =
            (self.with_immediate(super::scalars::SUBTRACT, left, FRAME_ALIGNMENT as i32), self.zeros(width));
        let line = Lanes::new(smallvec![zeros; FRAME_ALIGNMENT / width], self.shape_with(1, FRAME_ALIGNMENT));
        self.store_lanes(&line, start.indexed(left, 1));
        let again = self.test_bits(left, u32::MAX.into());
        self.b.jump_if(again.instruction, again.condition, header, &[left]);
        self.b.close_loop();
    }

    /// An exchange, an addition or a compare-and-swap. Lowering has made loops of the other atomics.
    pub(super) fn atomic(&mut self, op: Op) {
        let m = self.m;
        let (result, &[ref values @ .., buffer, index]) = (m.result(op, 0), m.operands(op)) else {
            unreachable!("the buffer is flat")
        };
        let (bytes, address) = (self.element_bytes(buffer), self.address(buffer, index));
        // Only a view can misalign an element, and the other generator refuses that too.
        if self.options.checked() && m.may_contain(memref::View::KIND) {
            let pointer = self.pointer(address);
            let is_misaligned = self.test_bits(pointer, bytes as u64 - 1);
            self.stop_unless(is_misaligned.negated_if(true), op, Stop::MisalignedAtomic);
        }
        let (memory, value) = (Arg::Memory(address), self.bits_of(values[values.len() - 1]).sized(bytes));
        let step = match m.cast::<memref::AtomicRmw>(op).map(|op| op.kind(m)) {
            Some(AtomicRmwKind::Assign) => {
                Step::new(Effect::Write, for_size(Xchg_rm8_r8, bytes), &[memory, Arg::InOut(value)])
            }
            Some(_) => Step::new(Effect::Write, for_size(Xadd_rm8_r8, bytes), &[memory, Arg::InOut(value), Arg::Lock]),
            None => {
                let expected = Arg::FixedIn(self.bits_of(rt::CompareExchange(op).expected(m)), RAX);
                let args = [memory, Arg::In(value), expected, Arg::FixedOut(RAX), Arg::Lock];
                Step::new(Effect::Write, for_size(Cmpxchg_rm8_r8, bytes), &args)
            }
        };
        let old = self.b.value(step);
        let old = if self.is_integer(result) { old } else { self.move_to_vector(old, bytes) };
        self.define_from_memory(result, old);
    }
}
