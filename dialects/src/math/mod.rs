//! The `math` dialect: elementary functions, rounding, classifying floats and counting bits, lane by lane.
//!
//! What each op computes is in [`eval`](crate::eval), which also folds them.

mod build;
mod functions;
mod ops;

use spirula_ir::prelude::*;

pub use self::build::MathBuild;
pub use self::functions::*;
pub use self::ops::*;

/// The `math` dialect.
pub static DIALECT: Dialect = Dialect {
    ops: &[functions::UNARY, functions::BINARY, functions::TERNARY, ops::BITS, ops::CLASSES, ops::OTHERS],
    constant: Some(crate::arith::materialize),
    ..Dialect::new("math")
};
