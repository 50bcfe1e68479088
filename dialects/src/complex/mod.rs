//! The `complex` dialect: arithmetic on pairs of floats.

mod build;
mod fold;
mod ops;

use spirula_ir::prelude::*;

pub use self::build::{ComplexBuild, Parts};
pub use self::ops::*;
use crate::arith;

/// The `complex` dialect.
pub static DIALECT: Dialect = Dialect {
    ops: &[ops::OPS, ops::BINARY, ops::UNARY, ops::MEASURES],
    constant: Some(materialize),
    ..Dialect::new("complex")
};

/// The type of both parts of a complex type.
pub fn part_type(m: &Module, ty: Type) -> Option<Type> {
    if let TypeData::Complex(part) = *m.type_data(ty) { Some(part) } else { None }
}

/// Builds the constant that an op folded to: a [`Constant`] for a pair of numbers, or else what `arith` builds.
pub fn materialize(b: &mut Builder, value: Attr, ty: Type) -> Option<Value> {
    match (b.as_array(value), part_type(b, ty)) {
        (Some(parts), Some(_)) => {
            let parts = parts.to_vec();
            Some(Constant::build(b, parts, ty).result(b))
        }
        _ => arith::materialize(b, value, ty),
    }
}
