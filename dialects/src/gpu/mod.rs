//! The `gpu` dialect.

use spirula_ir::Dialect;

/// The `gpu` dialect.
pub static DIALECT: Dialect = Dialect::new("gpu");
