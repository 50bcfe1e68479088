//! What comes before the patterns, on the direct route from a user's dialect.

use spirula_ir::prelude::*;

use super::Environment;
use crate::expand;

/// Rewrites the built-in ops inside `root` that have no pattern, such as `math.erf`, `memref.dim` or a load with two
/// dynamic sizes, into those that have one.
///
/// Each memref becomes a flat buffer, followed by the offset, sizes and strides that its type leaves open. So ops of
/// other dialects may stay, unless they take or give a memref.
pub fn expand_to_core(m: &mut Module, root: Op, environment: &Environment) -> Result<()> {
    expand::lower_affine(m, root)?;
    let mut support = environment.support();
    support.memory.lengths = false;
    expand::expand(m, root, &support)
}
