//! Buffer references: the pointers of the `PhysicalStorageBuffer` storage class.
//!
//! Each becomes the 64-bit integer that it is, and is converted to a pointer where it is followed. So no pointer is
//! data, and the type of a linked list is not recursive.

use rspirv::grammar::{INSTRUCTION_TABLE, OperandKind};
use rustc_hash::FxHashMap;
use spirula_dialects::spirv::{self, Opcode, StorageClass};
use spirula_ir::prelude::*;

use super::{Inst, Reader};

const PHYSICAL: u32 = StorageClass::PhysicalStorageBuffer as u32;

#[derive(Default)]
pub struct References {
    /// For each type of reference, the id of the type that it points to.
    pointees: FxHashMap<u32, u32>,
    /// For each value that is a reference, the id of its type.
    types: FxHashMap<u32, u32>,
}

impl References {
    pub fn of(instructions: &[Inst]) -> References {
        let mut found = References::default();
        for inst in instructions {
            if let (Opcode::TypePointer, &[id, PHYSICAL, pointee]) = (inst.opcode, inst.rest) {
                found.pointees.insert(id, pointee);
            }
        }
        if !found.is_empty() {
            let is_typed = |inst: &&Inst| {
                INSTRUCTION_TABLE
                    .get(inst.opcode)
                    .operands
                    .first()
                    .is_some_and(|it| it.kind == OperandKind::IdResultType)
            };
            let results = instructions.iter().filter(is_typed).filter_map(|inst| inst.rest.first_chunk());
            found.types = results.filter(|[ty, _]| found.pointees.contains_key(ty)).map(|&[ty, id]| (id, ty)).collect();
        }
        found
    }

    pub fn is_empty(&self) -> bool {
        self.pointees.is_empty()
    }

    /// Whether an instruction declares a type of reference, or announces one.
    pub fn is_declared_by(&self, inst: &Inst) -> bool {
        inst.rest.first().is_some_and(|id| self.pointees.contains_key(id))
    }
}

impl Reader<'_> {
    /// The value of an operand of `def`, as a pointer if it is a reference that the op follows.
    pub(super) fn operand(&mut self, inst: &Inst, def: &OpDef, position: usize, id: u32) -> Result<Value> {
        let value = self.value(inst, id)?;
        let follows = || {
            let name = def.operands.get(position).map(|operand| operand.name);
            matches!(name, Some("ptr" | "pointer" | "structure" | "target" | "source"))
        };
        if self.references.types.contains_key(&id) && follows() { self.pointer_at(inst, id, value) } else { Ok(value) }
    }

    /// The type of the pointer that the reference `id` stands for.
    fn pointer_type(&mut self, inst: &Inst, id: u32) -> Result<Type> {
        let pointee = self.references.types.get(&id).map(|ty| self.references.pointees[ty]);
        let pointee = self.ty(&mut Inst { rest: pointee.as_slice(), ..*inst })?;
        Ok(spirv::pointer_to(&mut self.b, pointee, StorageClass::PhysicalStorageBuffer))
    }

    /// The pointer with an address. The one that a chain has just given also knows how a matrix is laid out.
    fn pointer_at(&mut self, inst: &Inst, id: u32, address: Value) -> Result<Value> {
        let (ty, b) = (self.pointer_type(inst, id)?, &mut self.b);
        let conversion =
            b.defined_by::<spirv::ConvertPtrToU>(address).filter(|&op| b.parent_block(op) == Some(b.block()));
        let original = conversion.map(|op| op.pointer(b)).filter(|&pointer| b.ty(pointer) == ty);
        Ok(original.unwrap_or_else(|| b.create_value(spirv::ConvertUToPtr::DEF, &[address], ty)))
    }

    /// Reads an instruction that computes a reference or takes its address, if this is one. Its result is `id`, of type
    /// `ty`.
    pub(super) fn reference_arithmetic(&mut self, inst: &Inst, id: u32, ty: Type) -> Result<Option<Value>> {
        let Some((&base, mut indices)) = inst.rest.split_first() else { return Ok(None) };
        let Some(&base_type) = self.references.types.get(&base).or(self.references.types.get(&id)) else {
            return Ok(None);
        };
        let is_stepping = matches!(inst.opcode, Opcode::PtrAccessChain | Opcode::InBoundsPtrAccessChain);
        if matches!(inst.opcode, Opcode::ConvertPtrToU | Opcode::ConvertUToPtr) {
            return self.value(inst, base).map(|number| Some(resize(&mut self.b, number, ty, spirv::UConvert::DEF)));
        } else if inst.opcode != Opcode::AccessChain && !is_stepping {
            return Ok(None);
        }
        let mut address = self.value(inst, base)?;
        if let Some(&steps) = if is_stepping { indices.split_off_first() } else { None } {
            let (steps, stride) = (self.value(inst, steps)?, self.stride(base_type));
            let b = &mut self.b;
            let (steps, stride) = (resize(b, steps, Type::I64, spirv::SConvert::DEF), b.int_attr(Type::I64, stride));
            let stride = spirv::Constant::build(b, stride, Type::I64).constant(b);
            let distance = b.create_value(spirv::IMul::DEF, &[steps, stride], Type::I64);
            address = b.create_value(spirv::IAdd::DEF, &[address, distance], Type::I64);
        }
        if indices.is_empty() {
            return Ok(Some(address));
        }
        let mut operands = Values::from_elem(self.pointer_at(inst, base, address)?, 1);
        operands.extend(self.values(inst, indices)?);
        let part = self.pointer_type(inst, id)?;
        let part = self.b.create_value(spirv::AccessChain::DEF, &operands, part);
        Ok(Some(self.b.create_value(spirv::ConvertPtrToU::DEF, &[part], Type::I64)))
    }
}

/// An integer as one of another type, by `conversion` if the widths differ.
fn resize(b: &mut Builder, number: Value, ty: Type, conversion: &'static OpDef) -> Value {
    match b.ty(number) {
        own if own == ty => number,
        own if b.int_width(own) == b.int_width(ty) => b.create_value(spirv::Bitcast::DEF, &[number], ty),
        _ => b.create_value(conversion, &[number], ty),
    }
}
