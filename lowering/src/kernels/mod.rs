//! kernels.

use spirula_ir::PassDef;

/// The passes of this folder.
pub static PASSES: &[PassDef] = &[];
