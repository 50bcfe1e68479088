//! Specialization constants that the size of an array, a cooperative matrix or a workgroup depends on.
//!
//! A type cannot use a value, so each of them becomes a symbol, and so does each step that computes one. The type also
//! records the length that it has by default.

use rustc_hash::FxHashSet;
use spirula_dialects::spirv::{self, BuiltIn, Decoration, Instruction, Opcode};
use spirula_ir::prelude::*;

use super::constants::{Constant, id_operands};
use super::{Entity, Inst, Reader};

/// The ids of those constants.
pub fn behind_sizes(instructions: &[Inst]) -> FxHashSet<u32> {
    let mut ids = FxHashSet::default();
    for inst in instructions {
        match (inst.opcode, inst.rest) {
            (Opcode::TypeArray, [_, _, length]) => ids.extend([length]),
            (Opcode::TypeCooperativeMatrixKHR, [_, _, _, rows, columns, _]) => ids.extend([rows, columns]),
            (Opcode::ExecutionModeId, [_, _, operands @ ..]) => ids.extend(operands),
            (Opcode::Decorate, &[id, decoration, operand])
                if [decoration, operand] == [Decoration::BuiltIn as u32, BuiltIn::WorkgroupSize as u32] =>
            {
                ids.insert(id);
            }
            _ => {}
        }
    }
    for inst in instructions.iter().rev() {
        match (inst.opcode, inst.rest) {
            (Opcode::SpecConstantComposite, [_, id, parts @ ..]) if ids.contains(id) => ids.extend(parts),
            (Opcode::SpecConstantOp, [_, id, opcode, operands @ ..]) if ids.contains(id) => {
                ids.extend(id_operands(*opcode, operands));
            }
            _ => {}
        }
    }
    ids
}

impl<'a> Reader<'a> {
    /// The size that a constant gives a type by default, and its symbol if that can change.
    pub(super) fn size(&self, inst: &Inst, id: u32) -> Result<(u64, Option<Name>)> {
        match (self.constant(inst, id)?, self.defaults.get(&id).and_then(|&default| self.b.scalar_bits(default))) {
            ((ty, Constant::Specialized(name)), Some(bits)) if self.b.is_integer(ty) => Ok((bits as u64, Some(name))),
            _ => Ok((self.integer(inst, id)?, None)),
        }
    }

    /// Records the default of a constant that `inst` has just defined, and gives it a symbol if it is computed.
    pub(super) fn note_size(&mut self, inst: Inst<'a>, id: u32) -> Result<()> {
        let (ty, constant) = self.constant(&inst, id)?;
        let default = match constant {
            Constant::Operation(wrapped, _) => Some(self.expression(wrapped, ty, id)?),
            Constant::Specialized(_) if inst.opcode == Opcode::SpecConstantComposite => {
                self.default_composite(inst, ty)
            }
            _ => self.as_attr(ty, &constant),
        };
        self.defaults.extend(default.map(|default| (id, default)));
        Ok(())
    }

    /// What a constant is unless the module is specialized.
    fn default_of(&mut self, inst: &Inst, id: u32) -> Option<(Type, Attr)> {
        let (ty, constant) = self.constant(inst, id).ok()?;
        Some((ty, self.defaults.get(&id).copied().or_else(|| self.as_attr(ty, &constant))?))
    }

    fn default_composite(&mut self, inst: Inst, ty: Type) -> Option<Attr> {
        let parts = inst.rest.iter().map(|&part| Some(self.default_of(&inst, part)?.1)).collect::<Option<Vec<_>>>()?;
        self.composite_attr(ty, &parts)
    }

    /// Makes a symbol of an `OpSpecConstantOp`, and returns its default.
    fn expression(&mut self, wrapped: Inst<'a>, ty: Type, id: u32) -> Result<Attr> {
        let unknown = || wrapped.error("computes a size that has no default value");
        let (operands, literals) = wrapped.rest.split_at(id_operands(wrapped.opcode as u32, wrapped.rest).len());
        // The instruction is folded while its operands stand for their defaults.
        let mut symbolic = Vec::new();
        for &operand in operands {
            let (ty, default) = self.default_of(&wrapped, operand).ok_or_else(unknown)?;
            let entity = self.entities.insert(operand, Entity::Constant(ty, Constant::Value(default)));
            symbolic.extend(entity.map(|entity| (operand, entity)));
        }
        let default = self.evaluate(wrapped, ty)?.ok_or_else(unknown)?;
        self.entities.extend(symbolic.into_iter().rev());

        let arguments = operands.iter().map(|&it| self.constant_symbol(&wrapped, it)).collect::<Result<_>>()?;
        let is_it = |def: &&OpDef| def.interface() == Some(&Instruction::Core(wrapped.opcode));
        let def = spirv::DIALECT.all_ops().find(is_it).expect("the instruction was just built");
        let (name, instruction) = (self.symbol(id, "spirv_spec_const"), self.b.name(def.name));
        let literals = literals.iter().map(|&word| i64::from(word as i32)).collect();
        spirv::SpecConstantExpression::build(&mut self.b, name, instruction, arguments, literals, default);
        self.entities.insert(id, Entity::Constant(ty, Constant::Specialized(name)));
        Ok(default)
    }
}
