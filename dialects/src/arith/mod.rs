//! The `arith` dialect.

use spirula_ir::Dialect;

/// The `arith` dialect.
pub static DIALECT: Dialect = Dialect::new("arith");
