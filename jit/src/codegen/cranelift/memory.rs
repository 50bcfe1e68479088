//! Flat buffers: addresses, accesses, atomics and allocation.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{self, AtomicRmwOp, InstBuilder, LibCall, MemFlagsData};
use spirula_dialects::arith::{self, AtomicRmwKind};
use spirula_dialects::{gpu, memref, rt};
use spirula_ir::{FunctionType, Op, Result, Type, Value};

use super::translator::Translator;
use super::values::Registers;
use crate::codegen::survey::Target;
use crate::codegen::types::requested_alignment;
use crate::runtime::{Lifetime, Service, Stop};

/// Checks have made the access safe. Nothing is promised of its alignment: a view may start at
/// any byte.
pub(super) const UNALIGNED: MemFlagsData = MemFlagsData::new().with_notrap();

/// How many terms of an index are looked at when its address is formed.
const MAX_TERMS: usize = 6;
/// Leaves room in a 32-bit displacement for the registers of any vector.
const MAX_DISPLACEMENT: i64 = 1 << 30;

#[derive(Clone, Copy)]
pub(super) struct Address {
    base: ir::Value,
    displacement: i32,
}

impl Address {
    pub(super) fn new(base: ir::Value) -> Self {
        Self { base, displacement: 0 }
    }

    pub(super) fn plus(self, bytes: usize) -> Self {
        Self { displacement: self.displacement + bytes as i32, ..self }
    }
}

impl Translator<'_> {
    /// The register type of the elements of a buffer or vector type, as they lie in memory.
    pub(super) fn element_type(&self, ty: Type) -> ir::Type {
        self.scalar_type(self.m.element_type(ty))
    }

    /// The address of an element.
    ///
    /// Constant terms of the index become the displacement, and terms that an inner loop leaves
    /// unchanged join the base, which Cranelift then hoists. What is left fits an addressing mode.
    pub(super) fn address(&mut self, buffer: Value, mut index: Value) -> Address {
        let m = self.m;
        let element = self.element_type(m.ty(buffer));
        let mut address = Address::new(self.scalar(buffer));
        let displaced = |address: Address, term: Value| {
            let bytes = m.constant_int(term)?.checked_mul(element.bytes().into())?;
            let total = bytes.checked_add(address.displacement.into())?;
            let fits = (-MAX_DISPLACEMENT..MAX_DISPLACEMENT).contains(&total);
            fits.then_some(Address { displacement: total as i32, ..address })
        };
        for _ in 0..MAX_TERMS {
            if let Some(address) = displaced(address, index) {
                return address;
            }
            let Some(sum) = m.defined_by::<arith::AddI>(index) else { break };
            let depth = |value| self.values.loop_depth(value);
            let (x, y) = (sum.lhs(m), sum.rhs(m));
            let (outer, inner) = if depth(x) < depth(y) { (x, y) } else { (y, x) };
            if let Some(moved) = displaced(address, outer) {
                address = moved;
            } else if depth(outer).max(depth(buffer)) < depth(inner) {
                let outer = self.scalar(outer);
                address = self.indexed(address, outer, element);
            } else {
                break;
            }
            index = inner;
        }
        let index = self.scalar(index);
        self.indexed(address, index, element)
    }

    /// The address `index` elements after `address`.
    pub(super) fn indexed(&mut self, address: Address, index: ir::Value, element: ir::Type) -> Address {
        let bytes = self.byte_count(index, element);
        Address { base: self.ins().iadd(address.base, bytes), ..address }
    }

    fn byte_count(&mut self, count: ir::Value, element: ir::Type) -> ir::Value {
        match element.bytes().ilog2() {
            0 => count,
            shift => self.ins().ishl_imm_u(count, i64::from(shift)),
        }
    }

    pub(super) fn pointer(&mut self, address: Address) -> ir::Value {
        match address.displacement {
            0 => address.base,
            displacement => self.ins().iadd_imm_s(address.base, i64::from(displacement)),
        }
    }

    fn element_pointer(&mut self, buffer: Value, index: Value) -> ir::Value {
        let address = self.address(buffer, index);
        self.pointer(address)
    }

    pub(super) fn load(&mut self, ty: ir::Type, address: Address) -> ir::Value {
        self.ins().load(ty, UNALIGNED, address.base, address.displacement)
    }

    pub(super) fn store(&mut self, register: ir::Value, address: Address) {
        self.ins().store(UNALIGNED, register, address.base, address.displacement);
    }

    /// Defines `value` as a scalar that memory held.
    pub(super) fn define_loaded(&mut self, value: Value, loaded: ir::Value) {
        let register = self.as_value_of(self.m.ty(value), loaded);
        self.define(value, &[register]);
    }

    /// A view or an embedder may have left any byte where an `i1` is read.
    pub(super) fn as_value_of(&mut self, ty: Type, loaded: ir::Value) -> ir::Value {
        if ty == Type::I1 { self.ins().band_imm_u(loaded, 1) } else { loaded }
    }

    pub(super) fn load_op(&mut self, op: Op) {
        let m = self.m;
        let address = self.address(m.operand(op, 0), m.operand(op, 1));
        let result = m.result(op, 0);
        let loaded = self.load(self.scalar_type(m.ty(result)), address);
        self.define_loaded(result, loaded);
    }

    pub(super) fn store_op(&mut self, op: Op) {
        let m = self.m;
        let stored = self.scalar(m.operand(op, 0));
        let address = self.address(m.operand(op, 1), m.operand(op, 2));
        self.store(stored, address);
    }

    pub(super) fn view(&mut self, op: Op) {
        let m = self.m;
        let pointer = self.element_pointer(m.operand(op, 0), m.operand(op, 1));
        self.define(m.result(op, 0), &[pointer]);
    }

    pub(super) fn atomic_rmw(&mut self, op: memref::AtomicRmw) -> Result<()> {
        let m = self.m;
        let operation = match op.kind(m) {
            AtomicRmwKind::Assign => AtomicRmwOp::Xchg,
            AtomicRmwKind::AddI => AtomicRmwOp::Add,
            AtomicRmwKind::AndI => AtomicRmwOp::And,
            AtomicRmwKind::OrI => AtomicRmwOp::Or,
            AtomicRmwKind::XOrI => AtomicRmwOp::Xor,
            AtomicRmwKind::MinS => AtomicRmwOp::Smin,
            AtomicRmwKind::MaxS => AtomicRmwOp::Smax,
            AtomicRmwKind::MinU => AtomicRmwOp::Umin,
            AtomicRmwKind::MaxU => AtomicRmwOp::Umax,
            _ => return Err(self.unsupported(op.0)),
        };
        let pointer = self.atomic_pointer(op.0, op.memref(m), op.indices(m)[0]);
        let operand = self.bits_of(op.value(m));
        let ty = self.type_of(operand);
        let old = match ty {
            ir::types::I128 => self.wide_atomic(op.0, Some(op.kind(m)), &[pointer, operand]),
            _ => self.ins().atomic_rmw(ty, UNALIGNED, operation, pointer, operand),
        };
        self.define_from_bits(m.result(op, 0), old);
        Ok(())
    }

    pub(super) fn compare_exchange(&mut self, op: rt::CompareExchange) {
        let m = self.m;
        let pointer = self.atomic_pointer(op.0, op.memref(m), op.indices(m)[0]);
        let (expected, desired) = (self.bits_of(op.expected(m)), self.bits_of(op.desired(m)));
        let old = match self.type_of(desired) {
            ir::types::I128 => self.wide_atomic(op.0, None, &[pointer, expected, desired]),
            _ => self.ins().atomic_cas(UNALIGNED, pointer, expected, desired),
        };
        self.define_from_bits(m.result(op, 0), old);
    }

    /// `arguments` are the pointer and then values of the result's type.
    fn wide_atomic(&mut self, op: Op, kind: Option<AtomicRmwKind>, arguments: &[ir::Value]) -> ir::Value {
        let results = self.m.result_types(op);
        let inputs = [Type::INDEX, results[0], results[0]].into_iter().take(arguments.len()).collect();
        self.ask_with_types(op, Service::WideAtomic(kind), &FunctionType { inputs, results }, arguments)[0]
    }

    /// Processors trap on a misaligned atomic, which only a view can bring about.
    fn atomic_pointer(&mut self, op: Op, buffer: Value, index: Value) -> ir::Value {
        let pointer = self.element_pointer(buffer, index);
        if self.options.checked() && self.m.may_contain(memref::View::KIND) {
            let excess = self.element_type(self.m.ty(buffer)).bytes() - 1;
            let excess = self.ins().band_imm_u(pointer, i64::from(excess));
            let is_aligned = self.ins().icmp_imm_u(IntCC::Equal, excess, 0);
            self.stop_if_zero(is_aligned, op, Stop::MisalignedAtomic);
        }
        pointer
    }

    /// A scalar as an integer of its own width.
    pub(super) fn bits_of(&mut self, value: Value) -> ir::Value {
        let register = self.scalar(value);
        self.reinterpret(register, self.type_of(register).as_int())
    }

    fn define_from_bits(&mut self, value: Value, bits: ir::Value) {
        let register = self.reinterpret(bits, self.scalar_type(self.m.ty(value)));
        self.define_loaded(value, register);
    }

    pub(super) fn copy(&mut self, op: rt::CopyElements) {
        let m = self.m;
        let target = self.element_pointer(op.target(m), op.target_start(m));
        let source = self.element_pointer(op.source(m), op.source_start(m));
        let count = self.scalar(op.count(m));
        let bytes = self.byte_count(count, self.element_type(m.ty(op.source(m))));
        if self.plan.mirrors_memory {
            self.ask(op.0, Service::Copy, &[target, source, bytes]);
        } else {
            self.library_call(LibCall::Memmove, &[target, source, bytes]);
        }
    }

    pub(super) fn get_global(&mut self, op: Op) {
        let Target::Address(address) = self.plan.targets[&op] else { unreachable!("the survey placed it") };
        let address = self.word(address);
        self.define(self.m.result(op, 0), &[address]);
    }

    pub(super) fn alloc(&mut self, op: Op) {
        let lifetime = if self.m.is::<gpu::Alloc>(op) { Lifetime::OnDevice } else { Lifetime::UntilFreed };
        let address = self.allocate(op, lifetime);
        self.define(self.m.result(op, 0), &[address]);
    }

    /// Asks the runtime for the buffer that `op` makes.
    pub(super) fn allocate(&mut self, op: Op, lifetime: Lifetime) -> ir::Value {
        let m = self.m;
        let ty = m.ty(m.result(op, 0));
        let count = match m.operands(op).iter().find(|&&operand| m.ty(operand) == Type::INDEX) {
            Some(&count) => self.scalar(count),
            None => self.word(m.element_count(ty).unwrap_or(0) as usize),
        };
        let (element_bytes, alignment) = (self.element_type(ty).bytes(), requested_alignment(m, op));
        let mark = self.frame.scratch_mark.filter(|_| matches!(lifetime, Lifetime::Slot(_)));
        let words: Registers = [count].into_iter().chain(mark).collect();
        self.ask_for_word(op, Service::Allocate { element_bytes, alignment, lifetime }, &words)
    }

    pub(super) fn dealloc(&mut self, op: Op) {
        let buffer = *self.m.operands(op).last().expect("the buffer follows any tokens");
        let address = self.scalar(buffer);
        self.ask(op, Service::Free, &[address]);
    }
}
