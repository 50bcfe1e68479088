//! The `cf` dialect.

use spirula_ir::Dialect;

/// The `cf` dialect.
pub static DIALECT: Dialect = Dialect::new("cf");
