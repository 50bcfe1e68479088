//! Constants and specialization constants, which a binary has at module level.

use smallvec::{SmallVec, smallvec};
use spirula_dialects::spirv::{self, Opcode};
use spirula_ir::prelude::*;

use super::Writer;
use super::section::MAX_WORDS;

/// The words of a number. A narrow one is extended as its type's signedness says.
fn number_words(m: &Module, ty: Type, bits: u128) -> SmallVec<[u32; 2]> {
    let bits = if m.signedness(ty) == Some(Signedness::Signed) { m.wrap_int(ty, bits as i128) as u128 } else { bits };
    if m.bit_width(ty) > Some(32) { smallvec![bits as u32, (bits >> 32) as u32] } else { smallvec![bits as u32] }
}

impl Writer<'_> {
    pub(super) fn declare_of(&mut self, op: Op, opcode: Opcode, ty: Type, operands: &[u32]) -> Result<u32> {
        let ty = self.type_id(op, ty)?;
        Ok(self.declare(opcode, Some(ty), 0, operands))
    }

    /// The id of an unsigned 32-bit constant.
    pub(super) fn word_constant(&mut self, word: u32) -> u32 {
        let ty = self.declare(Opcode::TypeInt, None, 0, &[32, 0]);
        self.declare(Opcode::Constant, Some(ty), 0, &[word])
    }

    /// The words of a switch's literal.
    pub(super) fn case_literal(&mut self, selector: Type, bits: u64) {
        self.operands.extend(number_words(self.m, selector, bits.into()));
    }

    pub(super) fn constant(&mut self, op: Op, value: Attr, ty: Type) -> Result<u32> {
        if let Some((_, id)) = self.ids.constants[value].filter(|known| known.0 == ty) {
            return Ok(id);
        }
        let m = self.m;
        let id = if let Some(bits) = m.scalar_bits(value) {
            self.scalar(op, ty, bits)?
        } else if let Some(dense) = m.as_dense(value) {
            self.dense(op, dense, ty, &mut 0)?
        } else if let Some((elements, element)) = m.as_array(value).zip(spirv::component_type(m, ty, 0)) {
            let parts = elements.iter().map(|&value| self.constant(op, value, element)).collect::<Result<Vec<_>>>()?;
            self.declare_of(op, Opcode::ConstantComposite, ty, &parts)?
        } else {
            return Err(m.op_error(op, "has a value that cannot be serialized").help("write it as dense<...>"));
        };
        self.ids.constants[value] = Some((ty, id));
        Ok(id)
    }

    fn scalar(&mut self, op: Op, ty: Type, bits: u128) -> Result<u32> {
        match (self.m.bit_width(ty), bits) {
            (Some(1), 0) => self.declare_of(op, Opcode::ConstantFalse, ty, &[]),
            (Some(1), _) => self.declare_of(op, Opcode::ConstantTrue, ty, &[]),
            _ => self.declare_of(op, Opcode::Constant, ty, &number_words(self.m, ty, bits)),
        }
    }

    /// The constant of a type whose scalars are the elements from `next` on.
    fn dense(&mut self, op: Op, dense: &DenseElements, ty: Type, next: &mut usize) -> Result<u32> {
        let m = self.m;
        let Some(component) = spirv::component_type(m, ty, 0) else {
            *next += 1;
            return self.scalar(op, ty, dense.bits(*next - 1));
        };
        if dense.is_splat() && dense.bits(0) == 0 && m.type_as::<spirv::ArrayType>(ty).is_some() {
            return self.declare_of(op, Opcode::ConstantNull, ty, &[]);
        }
        let count = spirv::component_count(m, ty).unwrap_or(1) as usize;
        ensure!(
            m,
            op,
            count + 3 <= MAX_WORDS,
            "has {count} elements, but a SPIR-V constant can have {}",
            MAX_WORDS - 3
        );
        let parts = match dense.is_splat() {
            true => vec![self.dense(op, dense, component, next)?; count],
            false => (0..count).map(|_| self.dense(op, dense, component, next)).collect::<Result<_>>()?,
        };
        self.declare_of(op, Opcode::ConstantComposite, ty, &parts)
    }

    /// The constant of a type that has `value` at whatever depth fits it.
    pub(super) fn replicated(&mut self, op: Op, value: Attr, ty: Type) -> Result<u32> {
        let Some(component) = spirv::component_type(self.m, ty, 0).filter(|_| !spirv::is_value_of(self.m, value, ty))
        else {
            return self.constant(op, value, ty);
        };
        let part = self.replicated(op, value, component)?;
        self.declare_of(op, Opcode::ConstantCompositeReplicateEXT, ty, &[part])
    }

    pub(super) fn spec_constant(&mut self, op: Op) -> Result<()> {
        let m = self.m;
        let ty = spirv::spec_constant_type(m, op).expect("the op is a specialization constant");
        let (opcode, operands) = match m.kind(op) {
            spirv::SpecConstant::KIND => {
                match (m.bit_width(ty), m.scalar_bits(spirv::SpecConstant(op).default_value(m))) {
                    (Some(1), Some(0)) => (Opcode::SpecConstantFalse, Vec::new()),
                    (Some(1), _) => (Opcode::SpecConstantTrue, Vec::new()),
                    (_, bits) => (Opcode::SpecConstant, number_words(m, ty, bits.unwrap_or(0)).into_vec()),
                }
            }
            spirv::SpecConstantExpression::KIND => {
                let expression = spirv::SpecConstantExpression(op);
                let mut words = vec![expression.opcode(m).expect("the module is verified") as u32];
                words.extend(self.earlier_symbols(op, expression.arguments(m))?);
                words.extend(expression.literals(m).into_iter().map(|literal| literal as u32));
                (Opcode::SpecConstantOp, words)
            }
            spirv::SpecConstantComposite::KIND => (
                Opcode::SpecConstantComposite,
                self.earlier_symbols(op, spirv::SpecConstantComposite(op).constituents(m))?,
            ),
            _ => {
                let constituent = spirv::ExtSpecConstantCompositeReplicate(op).constituent(m);
                (Opcode::SpecConstantCompositeReplicateEXT, vec![self.earlier_symbol(op, constituent)?])
            }
        };
        let result = [self.type_id(op, ty)?, self.define(op)?];
        self.out.globals.put_parts(opcode, &[&result, &operands]);
        Ok(())
    }
}
