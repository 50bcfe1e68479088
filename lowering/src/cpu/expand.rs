//! Expansion to the core that the CPU's code generator reads.

use spirula_dialects::memref;
use spirula_ir::prelude::*;

use super::kernels::make_local_atomics_plain;
use super::target::CpuTarget;
use crate::expand::{self, Support};

const KEEP_ATOMICS: (&str, &str) = ("keep-atomics", "Leaves every atomic op whole, for cpu-expand-atomics");

pub(super) const TO_CORE: PassDef =
    PassDef::new("expand-to-core", "Expands rich ops into the core that the CPU runs", |m, root, options| {
        expand::expand(m, root, &requested_support(options)?)
    })
    .with_options(&[CpuTarget::OPTION, KEEP_ATOMICS]);

pub(super) const OPS: PassDef =
    PassDef::new("cpu-expand-ops", "As expand-to-core, but changes no type", |m, root, options| {
        expand::expand_ops(m, root, &requested_support(options)?)
    })
    .with_options(&[CpuTarget::OPTION, KEEP_ATOMICS]);

/// What the code generator takes for a target.
fn support(_: &CpuTarget) -> Support {
    Support::cpu()
}

fn requested_support(options: &PassOptions) -> Result<Support> {
    let mut support = support(&CpuTarget::from_options(options)?);
    support.memory.all_atomics |= options.flag(KEEP_ATOMICS.0, false)?;
    Ok(support)
}

/// Expands the atomics that `keep-atomics` left. They stay whole until lanes are settled, since those
/// on workgroup memory then need no loop.
pub fn expand_atomics(m: &mut Module, root: Op, target: &CpuTarget) -> Result<()> {
    if !m.may_contain(memref::AtomicRmw::KIND) {
        return Ok(());
    }
    make_local_atomics_plain(m, root);
    expand::expand_ops(m, root, &support(target))
}
