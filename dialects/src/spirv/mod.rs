//! The `spirv` dialect.

use spirula_ir::Dialect;

/// The `spirv` dialect.
pub static DIALECT: Dialect = Dialect::new("spirv");
