//! Optimizations of loops for the CPU.

mod copying;

use spirula_ir::PassDef;

pub(crate) use self::copying::{is_worth_copying, version};

/// The passes of this folder.
pub static PASSES: &[PassDef] = &[];
