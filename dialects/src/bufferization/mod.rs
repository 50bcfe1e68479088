//! The `bufferization` dialect: the ops that stand between tensors and the memrefs that hold them.

use spirula_ir::prelude::*;

pub use self::ops::*;

mod ops;

/// The `bufferization` dialect.
pub static DIALECT: Dialect = Dialect { ops: &[ops::OPS], ..Dialect::new("bufferization") };
