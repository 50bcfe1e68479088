//! expand.

pub mod affine;
pub mod gpu;
pub mod math;
pub mod memory;
pub mod numbers;
pub mod vector;

use spirula_ir::PassDef;

/// The passes of this folder.
pub static PASSES: &[PassDef] = &[];
