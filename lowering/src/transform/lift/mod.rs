//! `lift-cf-to-scf`: turning any control flow graph into loops and conditionals.
//!
//! ```text
//!     cond_br c, ^then, ^join(b)
//! ^then: br ^join(a + 1)            =>    r = if c { yield a + 1 } else { yield b }
//! ^join(r):
//! ```
//!
//! No block is copied. Four steps handle a region:
//!
//! 1. [`loops`] finds the loops, and gives each a single entry.
//! 2. [`structure`] moves each block's ops into nested `scf` ops.
//! 3. [`scopes`] hands the values that are now out of scope to their uses, as results.
//! 4. [`tidy`] removes what turned out to be unused, and recognizes counted loops.

mod arrivals;
mod cycles;
mod loops;
mod scopes;
mod structure;
mod tidy;

use spirula_dialects::{cf, scf, ub};
use spirula_ir::prelude::*;

pub use self::cycles::{Crossing, Cycles};

/// Gives each region inside `root` that has `cf` branches a single block, and puts the contents of
/// each `scf.execute_region` in its place.
///
/// A loop becomes an `scf.for` if it counts up to a fixed bound, and else an `scf.while`.
pub fn lift_cf_to_scf(m: &mut Module, root: Op) -> Result<()> {
    if !m.may_contain_dialect("cf") && !m.may_contain(scf::ExecuteRegion::KIND) {
        return Ok(());
    }
    let owners: Vec<Op> =
        std::iter::once(root).chain(m.descendants(root)).filter(|&op| !m.regions(op).is_empty()).collect();
    for &owner in &owners {
        for index in 0..if m.is_erased(owner) { 0 } else { m.regions(owner).len() } {
            let region = m.region(owner, index);
            if has_branches(m, region) || m.is::<scf::ExecuteRegion>(owner) {
                lift_region(&mut Builder::before(m, owner), owner, region)?;
            }
        }
        if owner != root && m.is::<scf::ExecuteRegion>(owner) && !m.is_erased(owner) {
            let b = &mut Builder::before(m, owner);
            let results = scf::inline_before(b, b.body(owner), owner, &[]);
            b.replace(owner, &results);
        }
    }
    Ok(())
}

fn is_branch(m: &Module, op: Op) -> bool {
    matches!(m.kind(op), cf::Br::KIND | cf::CondBr::KIND | cf::Switch::KIND)
}

/// Whether a region has several blocks, and no branches of other dialects.
fn has_branches(m: &Module, region: Region) -> bool {
    let mut ends = m.blocks(region).filter_map(|block| m.last_op(block));
    m.blocks(region).nth(1).is_some() && ends.all(|end| is_branch(m, end) || m.successors(end).is_empty())
}

fn lift_region(b: &mut Builder, owner: Op, region: Region) -> Result<()> {
    b.erase_unreachable_blocks(region);
    let exit = common_exit(b, region)?;
    if exit.is_some() && b.only_block(region).is_some() {
        return Ok(());
    }
    let loops = loops::Loops::find(b, region)?;
    let mut fillers = arrivals::Fillers::new(b.entry_block(region).expect("the region has blocks"));
    let created = structure::structure(b, owner, region, &loops, exit, &mut fillers)?;
    scopes::repair(b, region, &created, &mut fillers);
    tidy::tidy(b, &created);
    fillers.erase_unused(b);
    Ok(())
}

/// One of the terminators that leave the region, which must all be alike.
fn common_exit(m: &Module, region: Region) -> Result<Option<Op>> {
    let mut exit = None;
    for end in m.blocks(region).filter_map(|block| m.last_op(block)) {
        if let Some(switch) = m.cast::<cf::Switch>(end) {
            ensure!(m, end, m.is_signless(m.ty(switch.flag(m))), "needs a signless flag to become a conditional");
        } else if !is_branch(m, end) && !m.is::<ub::Unreachable>(end) {
            let first = *exit.get_or_insert(end);
            let is_alike = m.op_name(first) == m.op_name(end) && m.operand_types(first) == m.operand_types(end);
            ensure!(
                m,
                end,
                is_alike && m.successors(end).is_empty(),
                "cannot be merged with the other exits of its region"
            );
        }
    }
    Ok(exit)
}
