//! The `ub` dialect.

use spirula_ir::Dialect;

/// The `ub` dialect.
pub static DIALECT: Dialect = Dialect::new("ub");
