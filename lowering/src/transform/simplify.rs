//! `simplify`: the clean-up between the stages of our own pipelines.

use spirula_dialects::interfaces::remove_unused_carried;
use spirula_ir::prelude::*;

use super::cse::Merger;

/// Folds, merges equal ops, gathers constants at the start of each function, inlines the loops and
/// conditionals that constants decide, and removes dead ops.
///
/// It goes over each function once forwards and once backwards. Unlike
/// [`canonicalize`](super::canonicalize) it applies no other patterns, so loops keep their shape.
pub fn simplify(m: &mut Module, root: Op) -> Result<()> {
    Merger::new(true).run(m, root, sweep);
    Ok(())
}

/// As [`simplify`], for code that a failed check ends: a load is then also replaced by an equal one before a check,
/// or before the branch that it stands in. The indices and checks that are made from the two merge too.
pub fn reuse_loads(m: &mut Module, root: Op) -> Result<()> {
    let mut merger = Merger::new(true);
    merger.reads_last_longer = true;
    merger.run(m, root, sweep);
    Ok(())
}

/// Removes dead ops from last to first, so that an op is looked at after all its users.
fn sweep(m: &mut Module, region: Region) {
    let mut next_block = m.blocks(region).next_back();
    while let Some(block) = next_block {
        let mut next = m.last_op(block);
        while let Some(op) = next {
            next = m.prev_op(op);
            if m.is_dead(op) {
                m.erase(op);
            } else if !m.regions(op).is_empty() && !m.has(op, Traits::ISOLATED) {
                sweep_inside(m, op);
            }
        }
        next_block = m.prev_block(block);
    }
    if let Some(owner) = m.region_op(region).filter(|_| m.blocks(region).nth(1).is_some()) {
        Builder::before(m, owner).erase_dead_values(region);
    }
}

fn sweep_inside(m: &mut Module, op: Op) {
    if m.results(op).any(|result| !m.is_used(result)) {
        remove_unused_carried(&mut Builder::before(m, op), op);
    }
    for index in (0..m.regions(op).len()).rev() {
        sweep(m, m.region(op, index));
    }
}
