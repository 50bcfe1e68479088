//! Pointers, loads, stores, atomics and barriers.

use smallvec::{SmallVec, smallvec};
use spirula_dialects::arith::{self, ArithBuild, AtomicRmwKind};
use spirula_dialects::eval::IntOp;
use spirula_dialects::gpu::GpuBuild;
use spirula_dialects::memref::{self, MemRefBuild};
use spirula_dialects::rt;
use spirula_dialects::scf::ScfBuild;
use spirula_dialects::spirv::{self, StructType};
use spirula_ir::prelude::*;

use super::buffers::Verb;
use super::composites::pick;
use super::layout::{Layout, scalar_count};
use super::variables::Variable;
use super::{Argument, Memory, Raised, Raiser, Robustness};

/// From how many equal scalars on a store becomes a loop.
const FILL_LENGTH: usize = 32;

/// A place in a variable: `offset`, plus each index times its stride.
#[derive(Clone)]
pub struct Pointer {
    pub variable: usize,
    /// Which of the variable's buffers it points into, if that is an array of them.
    pub buffer: Option<Value>,
    /// What its offset counts from, if it was made from an address.
    pub address: Option<Value>,
    /// Whether it points to a whole array of buffers, so that its next index picks one.
    pub picks_buffer: bool,
    pub layout: Layout,
    pub offset: i64,
    steps: SmallVec<[(Value, i64); 2]>,
}

impl Pointer {
    pub fn to_start(variable: usize, layout: Layout) -> Pointer {
        Pointer {
            variable,
            buffer: None,
            address: None,
            picks_buffer: false,
            layout,
            offset: 0,
            steps: SmallVec::new(),
        }
    }

    pub fn advance(&mut self, b: &mut Builder, index: Value, stride: i64) {
        match b.constant_int(index) {
            Some(index) => self.offset = self.offset.wrapping_add(index.wrapping_mul(stride)),
            None => self.steps.push((b.resize(index, Type::INDEX, true), stride)),
        }
    }

    /// The position of the scalar `within` what it points to, counted in scalars of its size.
    pub fn index(&self, b: &mut Builder, within: i64, scalar: Type) -> Option<Value> {
        let (unit, offset) = (self.layout.unit(b, scalar), self.offset.wrapping_add(within));
        if self.steps.iter().map(|step| step.1).chain([offset]).any(|distance| distance % unit != 0) {
            return None;
        }
        let terms: Values = self.steps.iter().map(|&(index, stride)| b.mul_const(index, stride / unit)).collect();
        let sum = terms.into_iter().reduce(|sum, term| b.addi(sum, term));
        Some(match sum {
            Some(sum) => b.add_const(sum, offset / unit),
            None => b.const_index(offset / unit),
        })
    }

    /// The address of the byte `within` what it points to.
    pub fn address_of(&self, b: &mut Builder, within: i64) -> Value {
        let offset = self.index(b, within, Type::I8).expect("any offset counts bytes");
        let offset = b.index_cast(offset, Type::I64);
        self.address.map_or(offset, |address| b.addi(address, offset))
    }
}

impl Raiser<'_> {
    pub(super) fn pointer(&self, op: Op, index: usize) -> Result<Pointer> {
        match &self.values[self.b.operand(op, index)] {
            Raised::Pointer(pointer) if !pointer.picks_buffer || self.b.is::<spirv::AccessChain>(op) => {
                Ok(Pointer::clone(pointer))
            }
            _ => Err(self.unsupported(op, "pointers as data (variable pointers)")),
        }
    }

    fn scalars_at(&mut self, op: Op, pointer: &Pointer) -> Result<SmallVec<[(Type, i64); 4]>> {
        pointer.layout.scalars(&mut self.b).map_err(|what| self.unsupported(op, what))
    }

    pub(super) fn load(&mut self, op: Op, pointer: &Pointer) -> Result<Values> {
        let scalars = self.scalars_at(op, pointer)?;
        let load = |(ty, within): (Type, i64)| match (
            &self.variables[pointer.variable],
            u32::try_from(pointer.offset.wrapping_add(within)),
        ) {
            (Variable::BuiltIn(scalars), _) => {
                let index = pointer.index(&mut self.b, within, ty).expect("offsets count scalars");
                Ok(pick(&mut self.b, scalars, index))
            }
            // As an argument, it is plain to every pass that the value is one for the whole launch.
            (&Variable::Passed { place, is_constant: true }, Ok(offset))
                if pointer.steps.is_empty()
                    && pointer.buffer.is_none()
                    && ty != Type::I1
                    && self.options.robustness != Robustness::Listed =>
            {
                Ok(self
                    .argument(Argument::Scalar(Memory(place, 0), offset, pointer.layout.unit(&self.b, ty) as u32), ty))
            }
            _ => {
                let load = |b: &mut Builder, array, index| memref::Load::build(b, array, &[index]).0;
                Ok(self.access(op, pointer, (ty, within), Verb::Read, &load)?.expect("a load has a result"))
            }
        };
        scalars.into_iter().map(load).collect()
    }

    pub(super) fn store(&mut self, op: Op, pointer: &Pointer, values: &[Value]) -> Result<()> {
        let scalars = self.scalars_at(op, pointer)?;
        if values.len() >= FILL_LENGTH && !pointer.layout.is_explicit && values.iter().all(|&value| value == values[0])
        {
            let array = self.array(op, pointer.variable, 0, scalars[0].0)?;
            let first = pointer.index(&mut self.b, 0, scalars[0].0).expect("offsets count scalars");
            let (end, step) = (self.b.add_const(first, values.len() as i64), self.b.const_index(1));
            self.b.for_each(first, end, step, |b, index| b.store(values[0], array, &[index]));
            return Ok(());
        }
        scalars.into_iter().zip(values).try_for_each(|(scalar, &value)| {
            let store = |b: &mut Builder, array, index| memref::Store::build(b, value, array, &[index]).0;
            self.access(op, pointer, scalar, Verb::Write, &store).map(drop)
        })
    }

    fn access_chain(&mut self, op: Op) -> Result<Pointer> {
        let mut pointer = self.pointer(op, 0)?;
        for position in 1..self.b.operands(op).len() {
            let (index, layout, b) = (self.operand(op, position)?[0], pointer.layout, &mut self.b);
            if std::mem::take(&mut pointer.picks_buffer) {
                pointer.buffer = Some(b.resize(index, Type::I64, false));
                continue;
            }
            let step = if position == 1 && !b.is::<spirv::AccessChain>(op) {
                object_size(b, layout).map(|size| (layout, size)).ok_or("pointers to what has no size")
            } else if let Some(structure) = b.type_as::<StructType>(layout.ty) {
                let member = layout.member(b, structure, arith::constant_bits(b, index).unwrap_or(0) as usize);
                member
                    .inspect(|member| pointer.offset = pointer.offset.wrapping_add(member.1))
                    .map(|member| (member.0, 0))
            } else {
                layout.element(b)
            };
            let (layout, stride) = step.map_err(|what| self.unsupported(op, what))?;
            pointer.layout = layout;
            pointer.advance(&mut self.b, index, stride);
        }
        Ok(pointer)
    }

    fn array_length(&mut self, op: spirv::ArrayLength) -> Result<Value> {
        let (pointer, m) = (self.pointer(op.0, 0)?, &self.b);
        let structure = m.type_as::<StructType>(pointer.layout.ty).expect("the module is verified");
        let member = pointer.layout.member(m, structure, op.member(m) as usize);
        let shape = member.and_then(|(array, offset)| Ok((offset, array.element(m)?.1)));
        let (Ok((offset, stride)), &Variable::Passed { place, .. }) = (shape, &self.variables[pointer.variable]) else {
            return Err(self.b.op_error(op, "needs a buffer with offsets and strides"));
        };
        ensure!(self.b, op, pointer.address.is_none(), "cannot tell the length of a buffer from an address");
        let none = Some(self.b.const_index(0));
        let size = |raiser: &mut Self, position| {
            Ok(Some(raiser.argument(Argument::Size(Memory(place, position)), Type::INDEX)))
        };
        let bytes = self.for_chosen_buffer(pointer.variable, pointer.buffer, Verb::Read, none, size)?;
        let (bytes, b) = (bytes.expect("each buffer has a size"), &mut self.b);
        let bytes = b.add_const(bytes, -offset);
        let bytes = b.with_const(IntOp::MaxS, bytes, 0);
        let length = b.with_const(IntOp::DivU, bytes, stride);
        Ok(b.index_cast(length, Type::I32))
    }

    fn atomic(&mut self, op: Op) -> Result<Value> {
        let pointer = self.pointer(op, 0)?;
        let scalar = self.scalars_at(op, &pointer)?[0];
        let operands = self.concatenated(op, &Values::from_slice(&self.b.operands(op)[1..]))?;
        let build = |b: &mut Builder, array, index| {
            let zero = b.const_zero(scalar.0);
            let (kind, value) = match b.kind(op) {
                spirv::AtomicLoad::KIND => return rt::CompareExchange::build(b, zero, zero, array, &[index]).0,
                spirv::AtomicCompareExchange::KIND | spirv::AtomicCompareExchangeWeak::KIND => {
                    return rt::CompareExchange::build(b, operands[1], operands[0], array, &[index]).0;
                }
                spirv::AtomicIIncrement::KIND => (AtomicRmwKind::AddI, b.const_int(scalar.0, 1)),
                spirv::AtomicIDecrement::KIND => (AtomicRmwKind::AddI, b.const_int(scalar.0, -1)),
                spirv::AtomicISub::KIND => (AtomicRmwKind::AddI, b.subi(zero, operands[0])),
                kind => (atomic_kind(kind).expect("the op is an atomic"), operands[0]),
            };
            memref::AtomicRmw::build(b, value, array, &[index], kind).0
        };
        Ok(self.access(op, &pointer, scalar, Verb::Atomic, &build)?.expect("an atomic has a result"))
    }

    fn control_barrier(&mut self, op: Op) -> Result<Raised> {
        match spirv::ControlBarrier(op).execution_scope(&self.b) {
            spirv::Scope::Subgroup => self.subgroup_barrier(),
            _ => self.b.barrier(),
        }
        Ok(Raised::Missing)
    }

    pub(super) fn subgroup_barrier(&mut self) {
        let lanes = self.subgroup.active_lanes(&mut self.b);
        if let Some(meeting) = self.b.defining_op(lanes).filter(|_| self.options.for_interpreter) {
            self.b.set_attr(meeting, rt::SUBGROUP_BARRIER, Attr::UNIT);
        }
    }

    /// Raises an op that has memory semantics, after a release and before an acquire if those ask for them. Compiled
    /// code needs neither: a workgroup runs on one thread, and atomics are ordered among threads.
    fn between_fences(&mut self, op: Op, raise: impl FnOnce(&mut Self, Op) -> Result<Raised>) -> Result<Raised> {
        use spirv::{EnumAttr, MemorySemantics as Semantics, Scope};
        let semantics = (0..self.b.slots(op).len()).find_map(|slot| self.b.slot_value::<EnumAttr<Semantics>>(op, slot));
        let scope = self.b.attr_value::<EnumAttr<Scope>>(op, key!("memory_scope"));
        let is_local = matches!(scope, Some(Scope::Workgroup | Scope::Subgroup | Scope::Invocation));
        let adds_order = self.options.for_interpreter && !(is_local && self.b.is::<spirv::ControlBarrier>(op));
        let fence = |b: &mut Builder, half: Semantics, flag: Key| {
            let either = half | Semantics::ACQUIRE_RELEASE | Semantics::SEQUENTIALLY_CONSISTENT;
            if adds_order && semantics.is_some_and(|semantics| semantics.intersects(either)) {
                let fence = rt::Fence::build(b);
                [flag]
                    .into_iter()
                    .chain(is_local.then_some(key!("local")))
                    .for_each(|it| b.set_attr(fence, it, Attr::UNIT));
            }
        };
        // A fence that stands alone passes on what it has just acquired.
        if self.b.is::<spirv::MemoryBarrier>(op) {
            fence(&mut self.b, Semantics::ACQUIRE, key!("acquire"));
        }
        fence(&mut self.b, Semantics::RELEASE, key!("release"));
        let raised = raise(self, op)?;
        fence(&mut self.b, Semantics::ACQUIRE, key!("acquire"));
        Ok(raised)
    }

    fn compare_pointers(&mut self, op: Op) -> Result<Value> {
        let (pointers, ty) = ([self.pointer(op, 0)?, self.pointer(op, 1)?], self.result_types(op)?[0]);
        let b = &mut self.b;
        let mut is_one_variable = b.const_bool(pointers[0].variable == pointers[1].variable);
        if let Some((left, right)) = pointers[0].buffer.zip(pointers[1].buffer) {
            let is_one_buffer = b.cmpi(arith::CmpIPredicate::Eq, left, right);
            is_one_variable = b.andi(is_one_variable, is_one_buffer);
        }
        let [left, right] = pointers.each_ref().map(|it| it.index(b, 0, Type::I8).expect("any offset counts bytes"));
        let distance = b.subi(left, right);
        if b.is::<spirv::PtrDiff>(op) {
            let size = object_size(b, pointers[0].layout).ok_or_else(|| b.op_error(op, "needs objects with a size"))?;
            let objects = b.with_const(IntOp::DivS, distance, size.max(1));
            return Ok(b.resize(objects, ty, true));
        }
        let is_one_place = b.with_const(arith::CmpIPredicate::Eq, distance, 0);
        let are_equal = b.andi(is_one_variable, is_one_place);
        Ok(if b.is::<spirv::PtrEqual>(op) { are_equal } else { b.not(are_equal) })
    }

    /// Raises an op if it has to do with memory.
    pub(super) fn memory_op(&mut self, op: Op) -> Result<Option<Raised>> {
        let pointer = |pointer: Pointer| Raised::Pointer(pointer.into());
        Ok(Some(match self.b.kind(op) {
            spirv::AddressOf::KIND => pointer(self.global(spirv::AddressOf(op).variable(&self.b))?),
            spirv::Variable::KIND => {
                let ty = spirv::pointee(&self.b, self.b.ty(self.b.result(op, 0))).expect("the module is verified");
                let variable = self.own_variable(op, ty, false)?;
                if !self.b.operands(op).is_empty() {
                    self.operand(op, 0).and_then(|scalars| self.store(op, &variable, &scalars))?;
                }
                pointer(variable)
            }
            spirv::AccessChain::KIND | spirv::PtrAccessChain::KIND | spirv::InBoundsPtrAccessChain::KIND => {
                pointer(self.access_chain(op)?)
            }
            spirv::ConvertUToPtr::KIND => pointer(self.pointer_from_address(op)?),
            spirv::ConvertPtrToU::KIND => {
                let (from, ty) = (self.pointer(op, 0)?, self.result_types(op)?[0]);
                from.address.ok_or_else(|| self.unsupported(op, "the addresses of variables"))?;
                let address = from.address_of(&mut self.b, 0);
                Raised::Scalars(smallvec![self.b.resize(address, ty, false)])
            }
            spirv::Load::KIND => Raised::Scalars(self.load(op, &self.pointer(op, 0)?)?),
            spirv::Store::KIND | spirv::CopyMemory::KIND => {
                let scalars = if self.b.is::<spirv::Store>(op) {
                    self.operand(op, 1)?
                } else {
                    self.load(op, &self.pointer(op, 1)?)?
                };
                self.store(op, &self.pointer(op, 0)?, &scalars).map(|()| Raised::Missing)?
            }
            spirv::ArrayLength::KIND => Raised::Scalars(smallvec![self.array_length(spirv::ArrayLength(op))?]),
            spirv::ControlBarrier::KIND => self.between_fences(op, Self::control_barrier)?,
            spirv::MemoryBarrier::KIND => self.between_fences(op, |_, _| Ok(Raised::Missing))?,
            spirv::KhrAssumeTrue::KIND => Raised::Missing,
            spirv::PtrEqual::KIND | spirv::PtrNotEqual::KIND | spirv::PtrDiff::KIND => {
                Raised::Scalars(smallvec![self.compare_pointers(op)?])
            }
            _ if spirv::is_atomic(&self.b, op) => {
                self.between_fences(op, |raiser, op| Ok(Raised::Scalars(smallvec![raiser.atomic(op)?])))?
            }
            _ => return Ok(None),
        }))
    }
}

/// From one object to the next, where no array says.
fn object_size(m: &mut Module, layout: Layout) -> Option<i64> {
    if !layout.is_explicit {
        return Some(scalar_count(m, layout.ty, layout.subgroup));
    }
    let array = spirv::runtime_array_of(m, layout.ty, 0);
    let array = spirv::with_layout(m, array)?;
    Some(m.type_as::<spirv::RuntimeArrayType>(array)?.stride.into())
}

/// How an atomic op of this kind combines the old value with its operand, if it is one that does.
pub fn atomic_kind(kind: OpKind) -> Option<AtomicRmwKind> {
    Some(match kind {
        spirv::AtomicIAdd::KIND => AtomicRmwKind::AddI,
        spirv::AtomicAnd::KIND => AtomicRmwKind::AndI,
        spirv::AtomicOr::KIND => AtomicRmwKind::OrI,
        spirv::AtomicXor::KIND => AtomicRmwKind::XOrI,
        spirv::AtomicSMin::KIND => AtomicRmwKind::MinS,
        spirv::AtomicSMax::KIND => AtomicRmwKind::MaxS,
        spirv::AtomicUMin::KIND => AtomicRmwKind::MinU,
        spirv::AtomicUMax::KIND => AtomicRmwKind::MaxU,
        spirv::ExtAtomicFAdd::KIND => AtomicRmwKind::AddF,
        spirv::ExtAtomicFMin::KIND => AtomicRmwKind::MinNumF,
        spirv::ExtAtomicFMax::KIND => AtomicRmwKind::MaxNumF,
        spirv::AtomicExchange::KIND | spirv::AtomicStore::KIND => AtomicRmwKind::Assign,
        _ => return None,
    })
}
