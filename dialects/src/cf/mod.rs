//! The `cf` dialect: branches between the blocks of a region.

mod build;
mod canonicalize;
mod ops;
mod switch;

use spirula_ir::prelude::*;

pub use self::build::{CfBuild, Jump, inline_region, redirect};
pub use self::ops::{Assert, Br, CondBr};
pub use self::switch::Switch;

/// The `cf` dialect.
pub static DIALECT: Dialect = Dialect { ops: &[ops::OPS, switch::OPS], ..Dialect::new("cf") };
