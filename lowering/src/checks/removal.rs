//! Removes the checks that cannot fail, and moves others out of loops.

use spirula_dialects::{rt, scf};
use spirula_ir::prelude::*;

use crate::analysis::ranges::{Descend, Facts, Hoisting, Ranges, walk_with_facts};
use crate::analysis::trips::is_worth_copying;
use crate::transform::versioning::version;

/// Removes the checks inside `root` that range analysis shows to pass where `index` has the given
/// width. It does not rely on earlier checks, as a GPU goes on after one has failed.
pub fn remove_proven(m: &mut Module, root: Op, index_bits: u32) -> Result<()> {
    if m.may_contain(rt::Check::KIND) {
        let facts = &mut Facts::from(Ranges::with_index_bits(index_bits));
        walk_with_facts(m, root, facts, &mut |m, facts, op| match m.cast::<rt::Check>(op) {
            Some(check) if facts.holds(m, check.ok(m)) => erase(m, check),
            _ => Descend::Yes,
        });
    }
    Ok(())
}

/// As [`remove_proven`], for code that a failed check ends, and so with the earlier checks as facts.
pub fn remove_implied(m: &mut Module, root: Op) -> Result<()> {
    if m.may_contain(rt::Check::KIND) {
        walk_with_facts(m, root, &mut Facts::default(), &mut erase_or_assume);
    }
    Ok(())
}

/// As [`remove_implied`], and gives each hot loop a copy with fewer checks, which runs if one test
/// ahead of it shows that they would all pass. Otherwise the loop runs as it was, and fails as it would.
pub fn version_loops(m: &mut Module, root: Op) -> Result<()> {
    if m.may_contain(rt::Check::KIND) {
        walk_with_facts(m, root, &mut Facts::default(), &mut |m, facts, op| {
            if let Some(each) = m.cast::<scf::For>(op) {
                hoist_checks(m, facts, each, |_, _| true);
            }
            erase_or_assume(m, facts, op)
        });
    }
    Ok(())
}

fn erase_or_assume(m: &mut Module, facts: &mut Facts, op: Op) -> Descend {
    let Some(check) = m.cast::<rt::Check>(op) else { return Descend::Yes };
    if facts.holds(m, check.ok(m)) {
        return erase(m, check);
    }
    facts.assume(m, check.ok(m), true);
    Descend::No
}

/// Erases a check with the ops that only it used, as far as they stand directly before it.
fn erase(m: &mut Module, check: rt::Check) -> Descend {
    let mut before = m.prev_op(check);
    m.erase(check);
    while let Some(op) = before.filter(|&op| m.is_dead(op)) {
        before = m.prev_op(op);
        m.erase(op);
    }
    Descend::No
}

/// Versions one loop, at the place that `facts` describe. It looks for checks inside the ops that
/// `enters` accepts.
pub(crate) fn hoist_checks(m: &mut Module, facts: &mut Facts, each: scf::For, enters: fn(&Module, Op) -> bool) {
    if !is_worth_copying(m, &mut facts.ranges, each) {
        return;
    }
    let (mut test, mut hoisted) = (Hoisting::new(each), Vec::new());
    walk_with_facts(m, each.0, facts, &mut |m, facts, op| {
        hoisted.extend(m.cast::<rt::Check>(op).filter(|check| {
            let ok = check.ok(m);
            test.imply(m, facts, ok)
        }));
        if enters(m, op) { Descend::Yes } else { Descend::No }
    });
    if let Some(passes) = test.finish(m) {
        version(m, each, passes);
    }
    hoisted.into_iter().for_each(|check| m.erase(check));
}
