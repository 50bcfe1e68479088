//! The `vector` dialect.

use spirula_ir::Dialect;

/// The `vector` dialect.
pub static DIALECT: Dialect = Dialect::new("vector");
