//! The `func` dialect: functions, calls and returns.

mod build;
mod ops;

use spirula_ir::prelude::*;

pub use self::build::FuncBuild;
pub use self::ops::{Call, CallIndirect, Constant, Func, Return};

/// The `func` dialect.
pub static DIALECT: Dialect = Dialect { ops: &[ops::OPS], ..Dialect::new("func") };
