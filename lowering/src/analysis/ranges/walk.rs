//! A walk that knows the conditions around each op.

use spirula_dialects::scf;
use spirula_ir::prelude::*;

use super::Facts;

/// Whether a walk goes into the op that it has just visited.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Descend {
    /// It visits the ops inside.
    Yes,
    /// It goes on after the op, which may have been erased.
    No,
}

/// Visits the ops inside `root`, outer ones first, with the conditions of the branches and loops around
/// each assumed. What the visitor assumes holds to the end of the block. It may move or erase the op.
pub fn walk_with_facts(
    m: &mut Module,
    root: Op,
    facts: &mut Facts,
    visit: &mut impl FnMut(&mut Module, &mut Facts, Op) -> Descend,
) {
    for position in 0..m.regions(root).len() {
        let mut next_block = m.entry_block(m.region(root, position));
        while let Some(block) = next_block {
            let mark = facts.mark();
            if let Some(branch) = m.cast::<scf::If>(root) {
                facts.assume(m, branch.condition(m), position == 0);
            } else if let Some(each) = m.cast::<scf::While>(root) {
                facts.enter_while(m, each, position == 1);
            }
            let mut next = m.first_op(block);
            while let Some(op) = next {
                next = m.next_op(op);
                if visit(m, facts, op) == Descend::Yes && !m.regions(op).is_empty() {
                    walk_with_facts(m, op, facts, visit);
                }
            }
            facts.forget(mark);
            next_block = m.next_block(block);
        }
    }
}
