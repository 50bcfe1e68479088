//! Instruction selection: from the ops of a leaf to steps on virtual registers.
//!
//! Every op is built in its turn. A rule that takes another op into its own instruction, as a
//! branch does with a comparison, just looks past that op, whose steps are then left unused.

mod addresses;
mod branches;
mod casts;
mod conditions;
mod control;
mod floats;
mod integers;
mod lanes;
mod mask_tests;
mod masked;
mod masks;
mod memory;
mod permute;
mod predication;
mod scalars;
mod switches;
mod values;

use rustc_hash::FxHashMap;
use spirula_dialects::eval::Operation;
use spirula_dialects::{arith, cf, memref, rt, scf, ub, vector};
use spirula_ir::{Block, Diagnostic, Module, Op, Result, Value};

use self::branches::Threaded;
use self::values::Lanes;
use super::Isa;
use super::builder::Builder;
use super::machine::*;
use super::opcodes::Opcode;
use crate::codegen::Unit;
use crate::codegen::survey::{Plan, Target};
use crate::codegen::types::word_count;
use crate::runtime::{Options, Stop};

pub(super) fn select(unit: Unit, isa: Isa, function: Op) -> Result<Function> {
    let (m, mut b) = (unit.m, Builder::new());
    let exit = b.new_block();
    let status = b.parameter(exit, INTEGERS, 8);
    let ((values, stack_buffers, threaded, open_threaded), Unit { plan, options, .. }) = (Default::default(), unit);
    let mut selector = Selector { m, plan, options, isa, b, values, stack_buffers, threaded, open_threaded, exit };
    selector.place_stack_buffers(function);
    selector.each_word(m.arguments(m.body(function)), |selector, parameter, address| selector.load(parameter, address));
    let results = selector.block(m.body(function))?;
    selector.each_word(results, |selector, result, address| selector.store(result, address));

    let mut b = selector.b;
    let success = b.integer(0, 8);
    b.jump(exit, &[success]);
    b.enter(exit);
    b.leave(status);
    Ok(b.finish())
}

struct Selector<'a> {
    m: &'a Module,
    plan: &'a Plan,
    options: &'a Options,
    isa: Isa,
    b: Builder,
    values: FxHashMap<Value, Lanes>,
    stack_buffers: FxHashMap<Value, Address>,
    threaded: FxHashMap<Op, Threaded>,
    /// How many of those are being built.
    open_threaded: usize,
    /// The block that returns its parameter as the status.
    exit: Label,
}

impl<'a> Selector<'a> {
    /// Visits values with their places in the array of words.
    fn each_word(&mut self, values: &[Value], visit: impl Fn(&mut Self, Value, Address)) {
        let mut address = Address::of(self.load_integer(WORDS, 8));
        for &value in values {
            visit(self, value, address);
            address = address.plus(8 * word_count(self.m, &[self.m.ty(value)]));
        }
    }

    /// Builds all of a block but its terminator, and gives what that hands on.
    fn block(&mut self, block: Block) -> Result<&'a [Value]> {
        let m = self.m;
        for op in m.ops_before_terminator(block) {
            // Only these rules recurse, so the large frame of the others is never stacked.
            match m.kind(op) {
                scf::For::KIND => self.for_loop(scf::For(op))?,
                scf::While::KIND => self.while_loop(scf::While(op))?,
                scf::If::KIND => self.if_else(op)?,
                _ => self.simple_op(op)?,
            }
        }
        Ok(scf::yielded(m, block))
    }

    #[inline(never)]
    fn simple_op(&mut self, op: Op) -> Result<()> {
        let m = self.m;
        match (m.kind(op), m.operands(op)) {
            (arith::Constant::KIND | ub::Poison::KIND | memref::Alloca::KIND, _) => {}
            (memref::Load::KIND | vector::Load::KIND, &[buffer, index]) => {
                let address = self.address(buffer, index);
                self.load(m.result(op, 0), address);
            }
            (memref::Store::KIND | vector::Store::KIND, &[value, buffer, index]) => {
                let address = self.address(buffer, index);
                self.update_in_place(value, address).unwrap_or_else(|| self.store(value, address));
            }
            (
                vector::MaskedLoad::KIND | vector::MaskedStore::KIND | vector::Gather::KIND | vector::Scatter::KIND,
                _,
            ) => self.masked_access(op),
            (vector::CompressStore::KIND, _) => self.compress(op),
            (memref::AtomicRmw::KIND | rt::CompareExchange::KIND, _) => self.atomic(op),
            (memref::GetGlobal::KIND, _) => {
                let Target::Address(address) = self.plan.targets[&op] else { unreachable!("the survey placed it") };
                let pointer = self.b.integer(address as u64, 8);
                self.define_scalar(m.result(op, 0), pointer);
            }
            (memref::View::KIND, &[buffer, offset, ..]) => {
                let address = self.address(buffer, offset);
                let pointer = self.pointer(address);
                self.define_scalar(m.result(op, 0), pointer);
            }
            (memref::Cast::KIND | memref::MemorySpaceCast::KIND | vector::BitCast::KIND, &[source])
            | (memref::ExtractAlignedPointerAsIndex::KIND | rt::FromAddress::KIND, &[source]) => {
                let (result, regs) = (m.result(op, 0), self.lanes(source).regs);
                self.define(result, Lanes::new(regs, self.shape(result)));
            }
            (rt::Check::KIND, &[ok, ref details @ ..]) => self.check(ok, op, Stop::Check, details),
            (cf::Assert::KIND, &[ok]) => self.check(ok, op, Stop::Assertion, &[]),
            (vector::Reduction::KIND, _) => {
                let reduced = self.reduce_mask(vector::Reduction(op)).ok_or_else(|| self.unsupported(op))?;
                self.define_scalar(m.result(op, 0), reduced);
            }
            _ => {
                for (position, result) in m.results(op).enumerate().filter(|&(_, result)| m.is_used(result)) {
                    let lanes = match Operation::of(m, op, position) {
                        Some(operation) => self.operation(operation, m.operands(op), result),
                        None => self.move_lanes(op, result),
                    };
                    self.define(result, lanes.ok_or_else(|| self.unsupported(op))?);
                }
            }
        }
        Ok(())
    }

    fn operation(&mut self, operation: Operation, operands: &[Value], result: Value) -> Option<Lanes> {
        let is_vector = self.m.as_vector(self.m.ty(result)).is_some();
        match operation {
            Operation::Cast(cast) => self.cast(cast, operands[0], result),
            Operation::Float(float) => self.float(float, operands, result),
            Operation::Select if !self.is_integer(result) => Some(self.select(operands[0], operands[1], operands[2])),
            _ if !is_vector => {
                let reg = self.scalar_operation(operation, operands, result)?;
                Some(Lanes::new([reg].into_iter().collect(), self.shape(result)))
            }
            Operation::CmpI(_) | Operation::CmpF(_) => Some(self.compare(operation, operands[0], operands[1])),
            Operation::Int(int) if self.is_mask(result) => self.mask_logic(int, operands[0], operands[1]),
            Operation::Int(int) => self.integer(int, operands, result),
            _ => None,
        }
    }

    fn unsupported(&self, op: Op) -> Diagnostic {
        self.m.op_error(op, format!("has no instruction in {}", self.isa.level))
    }

    /// Builds a vector instruction whose result has `bytes`, and is its widest operand.
    fn apply(&mut self, opcode: Opcode, bytes: usize, inputs: &[Arg]) -> Reg {
        let (code, args) = (opcode.code(self.isa, bytes), [&[Arg::Out(VECTORS, bytes)], inputs].concat());
        self.b.value(Step::sequence(Effect::None, [Instruction { code, args }].into()))
    }

    /// Builds a vector instruction of two registers, at the size of the first.
    fn binary(&mut self, opcode: Opcode, x: Reg, y: Reg) -> Reg {
        self.apply(opcode, x.bytes, &[Arg::In(x), y.sized(x.bytes).source()])
    }

    /// As [`Selector::binary`], in the order that lets a load or a constant be the memory operand.
    fn commutative(&mut self, opcode: Opcode, x: Reg, y: Reg) -> Reg {
        let (x, y) = self.memory_last(x, y);
        self.binary(opcode, x, y)
    }

    fn memory_last(&self, x: Reg, y: Reg) -> (Reg, Reg) {
        let rank = |reg| (self.b.is_in_memory(reg), !self.b.is_near(reg));
        if rank(x) > rank(y) { (y, x) } else { (x, y) }
    }
}
