//! The `affine` dialect.

use spirula_ir::Dialect;

/// The `affine` dialect.
pub static DIALECT: Dialect = Dialect::new("affine");
