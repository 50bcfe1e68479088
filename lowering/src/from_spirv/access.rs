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

use super::composites::pick;
use super::layout::{Layout, scalar_count};
use super::variables::Variable;
use super::{Argument, Raised, Raiser, subgroups};

/// From how many equal scalars on a store becomes a loop.
const FILL_LENGTH: usize = 32;

/// A place in a variable: `offset`, plus each index times its stride.
#[derive(Clone)]
pub struct Pointer {
    variable: usize,
    layout: Layout,
    pub offset: i64,
    steps: SmallVec<[(Value, i64); 2]>,
}

impl Pointer {
    pub fn to_start(variable: usize, layout: Layout) -> Pointer {
        Pointer { variable, layout, offset: 0, steps: SmallVec::new() }
    }

    fn advance(&mut self, b: &mut Builder, index: Value, stride: i64) {
        match b.constant_int(index) {
            Some(index) => self.offset = self.offset.wrapping_add(index.wrapping_mul(stride)),
            None => self.steps.push((b.resize(index, Type::INDEX, true), stride)),
        }
    }

    /// The position of the scalar `within` what it points to, counted in scalars of its size.
    fn index(&self, b: &mut Builder, within: i64, scalar: Type) -> Option<Value> {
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
}

impl Raiser<'_> {
    fn pointer(&self, op: Op, index: usize) -> Result<Pointer> {
        match &self.values[self.b.operand(op, index)] {
            Raised::Pointer(pointer) => Ok(Pointer::clone(pointer)),
            _ => Err(self.unsupported(op, "pointers as data (variable pointers)")),
        }
    }

    fn scalars_at(&mut self, op: Op, pointer: &Pointer) -> Result<SmallVec<[(Type, i64); 4]>> {
        pointer.layout.scalars(&mut self.b).map_err(|what| self.unsupported(op, what))
    }

    /// The memref and index of one scalar.
    fn locate(&mut self, op: Op, pointer: &Pointer, (ty, within): (Type, i64)) -> Result<(Value, Value)> {
        let index = pointer.index(&mut self.b, within, ty).ok_or_else(|| self.unsupported(op, "misaligned scalars"))?;
        Ok((self.array(op, pointer.variable, ty)?, index))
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
                if pointer.steps.is_empty() && ty != Type::I1 =>
            {
                Ok(self.argument(Argument::Scalar(place, offset, pointer.layout.unit(&self.b, ty) as u32), ty))
            }
            _ => self.locate(op, pointer, (ty, within)).map(|(array, index)| self.b.load(array, &[index])),
        };
        scalars.into_iter().map(load).collect()
    }

    pub(super) fn store(&mut self, op: Op, pointer: &Pointer, values: &[Value]) -> Result<()> {
        let scalars = self.scalars_at(op, pointer)?;
        if values.len() >= FILL_LENGTH && !pointer.layout.is_explicit && values.iter().all(|&value| value == values[0])
        {
            let (array, first) = self.locate(op, pointer, scalars[0])?;
            let (end, step) = (self.b.add_const(first, values.len() as i64), self.b.const_index(1));
            self.b.for_each(first, end, step, |b, index| b.store(values[0], array, &[index]));
            return Ok(());
        }
        scalars.into_iter().zip(values).try_for_each(|(scalar, &value)| {
            self.locate(op, pointer, scalar).map(|(array, index)| self.b.store(value, array, &[index]))
        })
    }

    fn access_chain(&mut self, op: Op) -> Result<Pointer> {
        let mut pointer = self.pointer(op, 0)?;
        for position in 1..self.b.operands(op).len() {
            let (index, layout, b) = (self.operand(op, position)?[0], pointer.layout, &mut self.b);
            let step = if position == 1 && !b.is::<spirv::AccessChain>(op) {
                let size =
                    if layout.is_explicit { object_bytes(b, layout.ty) } else { Some(scalar_count(b, layout.ty)) };
                size.map(|size| (layout, size)).ok_or("pointers to what has no size")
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
        let (bytes, b) = (self.argument(Argument::Size(place), Type::INDEX), &mut self.b);
        let bytes = b.add_const(bytes, -offset);
        let bytes = b.with_const(IntOp::MaxS, bytes, 0);
        let length = b.with_const(IntOp::DivU, bytes, stride);
        Ok(b.index_cast(length, Type::I32))
    }

    fn atomic(&mut self, op: Op) -> Result<Value> {
        let pointer = self.pointer(op, 0)?;
        let scalar = self.scalars_at(op, &pointer)?[0];
        let (array, index) = self.locate(op, &pointer, scalar)?;
        let operands = self.concatenated(op, &Values::from_slice(&self.b.operands(op)[1..]))?;
        let b = &mut self.b;
        let zero = b.const_zero(scalar.0);
        let (kind, value) = match b.kind(op) {
            spirv::AtomicLoad::KIND => return Ok(rt::CompareExchange::build(b, zero, zero, array, &[index]).result(b)),
            spirv::AtomicCompareExchange::KIND | spirv::AtomicCompareExchangeWeak::KIND => {
                return Ok(rt::CompareExchange::build(b, operands[1], operands[0], array, &[index]).result(b));
            }
            spirv::AtomicIIncrement::KIND => (AtomicRmwKind::AddI, b.const_int(scalar.0, 1)),
            spirv::AtomicIDecrement::KIND => (AtomicRmwKind::AddI, b.const_int(scalar.0, -1)),
            spirv::AtomicISub::KIND => (AtomicRmwKind::AddI, b.subi(zero, operands[0])),
            kind => (atomic_kind(kind).expect("the op is an atomic"), operands[0]),
        };
        Ok(memref::AtomicRmw::build(b, value, array, &[index], kind).result(b))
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
            spirv::ControlBarrier::KIND => {
                match spirv::ControlBarrier(op).execution_scope(&self.b) {
                    spirv::Scope::Subgroup => drop(subgroups::active_lanes(&mut self.b)),
                    _ => self.b.barrier(),
                }
                Raised::Missing
            }
            // A workgroup runs on one thread, and atomics are ordered among threads.
            spirv::MemoryBarrier::KIND | spirv::KhrAssumeTrue::KIND => Raised::Missing,
            _ if spirv::is_atomic(&self.b, op) => Raised::Scalars(smallvec![self.atomic(op)?]),
            _ => return Ok(None),
        }))
    }
}

/// From one object to the next, where no array says.
fn object_bytes(m: &mut Module, ty: Type) -> Option<i64> {
    let array = spirv::runtime_array_of(m, ty, 0);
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
