//! The `index` dialect: arithmetic on `index` that holds whether a target gives it 32 bits or 64.

mod fold;
mod ops;

use spirula_ir::prelude::*;

pub use self::ops::*;

/// The `index` dialect.
pub static DIALECT: Dialect = Dialect {
    ops: &[ops::BINARY, ops::OTHERS],
    enums: &[CmpPredicate::DEF],
    constant: Some(materialize),
    ..Dialect::new("index")
};

fn materialize(b: &mut Builder, value: Attr, ty: Type) -> Option<Value> {
    match (ty, b.as_int(value)) {
        (Type::INDEX, Some(value)) => Some(Constant::build(b, value).result(b)),
        (Type::I1, Some(value)) => Some(BoolConstant::build(b, value != 0).result(b)),
        _ => crate::arith::materialize(b, value, ty),
    }
}
