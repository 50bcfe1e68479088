//! The `scf` dialect.

use spirula_ir::Dialect;

/// The `scf` dialect.
pub static DIALECT: Dialect = Dialect::new("scf");
