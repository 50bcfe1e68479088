//! The steps that every module takes before it is split between host and device.

use spirula_dialects::arith::FastMath;
use spirula_ir::{Diagnostic, Module, Result, Traits};
use spirula_lowering::{checks, kernels};

use crate::runtime::Options;

/// Refuses what the options do not allow in a verified module, and outlines its kernels.
pub(crate) fn prepare(m: &mut Module, options: &Options) -> Result<()> {
    let root = m.root();
    if !m.has(root, Traits::SYMBOL_TABLE) {
        return Err(Diagnostic::error(m.loc(root), "a program must be a module"));
    }
    if options.checked() {
        checks::refuse_runtime_ops(m, root)?;
    }
    if options.fast_math {
        m.walk(root, |m, op| FastMath::FAST.set(m, op));
    }
    kernels::outline(m, root)
}
