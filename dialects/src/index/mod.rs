//! The `index` dialect.

use spirula_ir::Dialect;

/// The `index` dialect.
pub static DIALECT: Dialect = Dialect::new("index");
