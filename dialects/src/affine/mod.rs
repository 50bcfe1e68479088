//! The `affine` dialect: loops, conditions and memory accesses whose indices are affine maps of their operands.

mod access;
mod applied;
mod basis;
mod branch;
mod indices;
mod loops;
mod normal_form;
mod parallel;
mod validity;

use spirula_ir::prelude::*;

pub use self::access::*;
pub use self::applied::Applied;
pub use self::basis::*;
pub use self::branch::*;
pub use self::indices::*;
pub use self::loops::*;
pub use self::parallel::*;
pub use self::validity::{is_valid_dim, is_valid_symbol, may_inline};

/// The `affine` dialect.
pub static DIALECT: Dialect = Dialect {
    ops: &[indices::OPS, basis::OPS, access::OPS, loops::OPS, branch::OPS, parallel::OPS],
    constant: Some(crate::arith::materialize),
    ..Dialect::new("affine")
};
