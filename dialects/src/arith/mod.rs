//! The `arith` dialect: constants, and arithmetic on integers and floats, lane by lane.
//!
//! What each op computes is in [`eval`](crate::eval), which also folds them.

mod attrs;
mod build;
mod canonicalize;
mod casts;
mod compare;
mod constant;
mod float;
mod integer;

use spirula_ir::prelude::*;

pub use self::attrs::*;
pub use self::build::ArithBuild;
pub(crate) use self::build::same_type_methods;
pub(crate) use self::canonicalize::canonicalize;
pub use self::casts::*;
pub use self::compare::*;
pub use self::constant::*;
pub use self::float::*;
pub use self::integer::*;

/// The `arith` dialect.
pub static DIALECT: Dialect = Dialect {
    ops: &[
        constant::OPS,
        integer::WRAPPING,
        integer::EXACT,
        integer::PLAIN,
        integer::EXTENDED,
        float::BINARY,
        float::UNARY,
        casts::PLAIN,
        casts::FLAGGED,
        compare::OPS,
    ],
    enums: &[FastMath::DEF, Overflow::DEF],
    constant: Some(materialize),
    ..Dialect::new("arith")
};
