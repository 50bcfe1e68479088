//! The `memref` dialect.

use spirula_ir::Dialect;

/// The `memref` dialect.
pub static DIALECT: Dialect = Dialect::new("memref");
