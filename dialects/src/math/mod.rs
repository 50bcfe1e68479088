//! The `math` dialect.

use spirula_ir::Dialect;

/// The `math` dialect.
pub static DIALECT: Dialect = Dialect::new("math");
