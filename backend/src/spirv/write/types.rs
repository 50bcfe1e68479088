//! Type declarations.

use smallvec::SmallVec;
use spirula_dialects::spirv::{
    self, ArrayType, CooperativeMatrixType, Decoration, MatrixType, Opcode, PointerType, RuntimeArrayType, StructType,
};
use spirula_ir::prelude::*;

use super::{Writer, limits};

/// What tells a type or constant from others: its opcode, result type, array stride and operands.
pub type Declaration = (Opcode, Option<u32>, u32, SmallVec<[u32; 4]>);

impl Writer<'_> {
    /// The id of a type or constant, which is written unless it has been.
    pub(super) fn declare(&mut self, opcode: Opcode, ty: Option<u32>, stride: u32, operands: &[u32]) -> u32 {
        let id =
            *self.ids.declarations.entry((opcode, ty, stride, SmallVec::from_slice(operands))).or_insert(self.next_id);
        if id == self.next_id {
            self.next_id += 1;
            self.out.globals.put_parts(opcode, &[ty.as_slice(), &[id], operands]);
            if stride != 0 {
                self.out.annotations.put(Opcode::Decorate, &[id, Decoration::ArrayStride as u32, stride]);
            }
        }
        id
    }

    /// The id of a type that `op` uses. `none` is void.
    #[inline]
    pub(super) fn type_id(&mut self, op: Op, ty: Type) -> Result<u32> {
        match self.ids.types[ty] {
            0 => self.new_type(op, ty).inspect(|&id| self.ids.types[ty] = id),
            id => Ok(id),
        }
    }

    fn new_type(&mut self, op: Op, ty: Type) -> Result<u32> {
        let m = self.m;
        let mut stride = 0;
        let (opcode, operands): (_, &[u32]) = match *m.type_data(ty) {
            TypeData::None => (Opcode::TypeVoid, &[]),
            TypeData::Function(ref function) => {
                limits::PARAMETERS.check(m, op, function.inputs.len())?;
                let result = function.results.first().unwrap_or(&Type::NONE);
                let parts = std::iter::once(result).chain(&function.inputs).map(|&part| self.type_id(op, part));
                (Opcode::TypeFunction, &parts.collect::<Result<Vec<_>>>()?)
            }
            _ if !spirv::is_spirv_type(m, ty) => {
                return Err(m.op_error(op, format!("uses {}, which SPIR-V lacks", m.show(ty))));
            }
            TypeData::Integer { width: 1, .. } => (Opcode::TypeBool, &[]),
            TypeData::Integer { width, signedness } => {
                (Opcode::TypeInt, &[width, (signedness == Signedness::Signed).into()])
            }
            TypeData::Float(FloatKind::BF16) => {
                (Opcode::TypeFloat, &[16, rspirv::spirv::FPEncoding::BFloat16KHR as u32])
            }
            TypeData::Float(kind) => (Opcode::TypeFloat, &[kind.width()]),
            TypeData::Vector(ref vector) => {
                (Opcode::TypeVector, &[self.type_id(op, vector.element)?, vector.lanes() as u32])
            }
            _ if let Some(&PointerType { pointee, storage }) = m.type_as(ty) => {
                (Opcode::TypePointer, &[storage as u32, self.type_id(op, pointee)?])
            }
            _ if let Some(array) = m.type_as::<ArrayType>(ty) => {
                stride = array.stride;
                (Opcode::TypeArray, &[self.type_id(op, array.element)?, self.size(op, array.count, array.length)?])
            }
            _ if let Some(array) = m.type_as::<RuntimeArrayType>(ty) => {
                stride = array.stride;
                (Opcode::TypeRuntimeArray, &[self.type_id(op, array.element)?])
            }
            _ if let Some(&MatrixType { column, columns }) = m.type_as(ty) => {
                (Opcode::TypeMatrix, &[self.type_id(op, column)?, columns])
            }
            _ if let Some(&CooperativeMatrixType { element, rows, columns, specialized_by, scope, usage }) =
                m.type_as(ty) =>
            {
                let scope = self.word_constant(scope as u32);
                let (rows, columns) =
                    (self.size(op, rows, specialized_by[0])?, self.size(op, columns, specialized_by[1])?);
                let usage = self.word_constant(usage.bits());
                (Opcode::TypeCooperativeMatrixKHR, &[self.type_id(op, element)?, scope, rows, columns, usage])
            }
            _ => match m.type_as::<StructType>(ty).filter(|structure| !structure.is_reference) {
                Some(structure) => return self.struct_type(op, structure),
                None => return Err(m.op_error(op, "uses a recursive struct type, which cannot be serialized")),
            },
        };
        Ok(self.declare(opcode, None, stride, operands))
    }

    /// The id of a size: a specialization constant, or else a number.
    fn size(&mut self, op: Op, number: u32, constant: Option<Name>) -> Result<u32> {
        match constant {
            Some(constant) => self.earlier_symbol(op, constant),
            None => Ok(self.word_constant(number)),
        }
    }

    /// Structs are told apart by their decorations, so no two share an id.
    fn struct_type(&mut self, op: Op, structure: &StructType) -> Result<u32> {
        let members = structure.members.iter().map(|member| self.type_id(op, member.ty)).collect::<Result<Vec<_>>>()?;
        let (m, id) = (self.m, self.fresh_id());
        let depth = 1 + members.iter().filter_map(|member| self.ids.struct_depths.get(member)).max().unwrap_or(&0);
        self.ids.struct_depths.insert(id, depth);
        limits::MEMBERS.check(m, op, members.len()).and(limits::STRUCT_NESTING.check(m, op, depth))?;
        self.out.globals.put_parts(Opcode::TypeStruct, &[&[id], &members]);
        structure.name.into_iter().for_each(|name| self.name(id, name));
        for &(decoration, operand) in &structure.decorations {
            self.decorate(&[id], decoration, operand).map_err(|why| m.op_error(op, why))?;
        }
        for (index, member) in (0..).zip(&structure.members) {
            if let Some(offset) = member.offset {
                self.out.annotations.put(Opcode::MemberDecorate, &[id, index, Decoration::Offset as u32, offset]);
            }
            for &(decoration, operand) in &member.decorations {
                self.decorate(&[id, index], decoration, operand).map_err(|why| m.op_error(op, why))?;
            }
        }
        Ok(id)
    }
}
