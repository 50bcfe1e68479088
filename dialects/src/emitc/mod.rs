//! The `emitc` dialect.

use spirula_ir::Dialect;

/// The `emitc` dialect.
pub static DIALECT: Dialect = Dialect::new("emitc");
