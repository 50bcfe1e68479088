//! The `func` dialect.

use spirula_ir::Dialect;

/// The `func` dialect.
pub static DIALECT: Dialect = Dialect::new("func");
