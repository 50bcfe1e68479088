//! The `rt` dialect.

use spirula_ir::Dialect;

/// The `rt` dialect.
pub static DIALECT: Dialect = Dialect::new("rt");
