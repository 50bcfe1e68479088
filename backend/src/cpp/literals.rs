//! Attributes as C++.

use spirula_dialects::emitc::OpaqueAttr;
use spirula_ir::prelude::*;

use super::{Writer, list};

/// A constant's text lists every element, even of a splat that is stored once.
const MAX_ELEMENTS: i64 = 1 << 26;

impl Writer<'_> {
    /// The C++ for an attribute of `op`.
    pub(super) fn literal(&self, op: Op, attr: Attr) -> Result<String> {
        let m = self.m;
        if let Some(&OpaqueAttr(text)) = m.attr_as(attr) {
            return Ok(m.str(text).into());
        }
        match m.attr_data(attr) {
            &AttrData::Integer { ty, value } => self.number(op, ty, value as u128),
            &AttrData::Float { ty, bits } => self.number(op, ty, bits),
            AttrData::Dense(dense) => {
                let count = m.element_count(dense.ty).filter(|&count| count <= MAX_ELEMENTS);
                let count = count.ok_or_else(|| m.op_error(op, format!("has more than {MAX_ELEMENTS} elements")))?;
                let elements = (0..count as usize).map(|at| self.number(op, m.element_type(dense.ty), dense.bits(at)));
                Ok(format!("{{{}}}", list(elements)?))
            }
            AttrData::SymbolRef(path) if path.len() == 1 => self.identifier(op, path[0]).map(String::from),
            &AttrData::Type(ty) => self.ty(op, ty),
            _ => Err(m.op_error(op, format!("uses {}, which cannot be written as C++", m.show(attr)))),
        }
    }

    fn number(&self, op: Op, ty: Type, bits: u128) -> Result<String> {
        let m = self.m;
        let (kind, suffix) = match m.float_kind(ty) {
            None if m.int_width(ty) == Some(1) => return Ok((bits & 1 == 1).to_string()),
            None if m.int_width(ty).is_some_and(|width| width <= 64) => {
                return Ok(m.wrap_int(ty, bits as i128).to_string());
            }
            Some(kind @ FloatKind::F16) => (kind, "f16"),
            Some(kind @ FloatKind::BF16) => (kind, "bf16"),
            Some(kind @ FloatKind::F32) => (kind, "f"),
            Some(kind @ FloatKind::F64) => (kind, ""),
            _ => return Err(m.op_error(op, format!("uses a number of {}, which C++ has no literal for", m.show(ty)))),
        };
        Ok(match kind.to_f64(bits) {
            value if value.is_nan() => "NAN".into(),
            f64::INFINITY => "INFINITY".into(),
            f64::NEG_INFINITY => "-INFINITY".into(),
            _ => kind.exact_digits(bits) + suffix,
        })
    }
}
