//! Tests the checks of a workgroup's threads once, before the loop over them.

use spirula_dialects::{rt, scf};
use spirula_ir::prelude::*;

use crate::loops::{is_rare, is_worth_copying, version};
use crate::ranges::{Descend, Facts, Hoisting, walk_with_facts};

/// Gives each innermost loop over threads, and each loop inside it, a copy without the checks
/// that one test ahead of it shows to pass.
///
/// Only checks that every iteration reaches count. The test for any other could fail in a correct
/// program, whose kernel would then lose its lanes.
pub fn hoist_checks(m: &mut Module, root: Op) -> Result<()> {
    if m.may_contain(rt::Check::KIND) {
        walk_with_facts(m, root, &mut Facts::default(), &mut |m, facts, op| {
            if let Some(each) = m.cast::<scf::For>(op).filter(|&each| is_candidate(m, each)) {
                hoist(m, facts, each);
            }
            Descend::Yes
        });
    }
    Ok(())
}

/// A loop whose bounds differ from thread to thread tends to be too short for a test ahead of it.
fn is_candidate(m: &Module, each: scf::For) -> bool {
    let is_threads = |op: Op| m.is::<scf::For>(op) && rt::may_run_in_lockstep(m, op);
    let Some(threads) = std::iter::once(each.0).chain(m.ancestors(each)).find(|&op| is_threads(op)) else {
        return false;
    };
    let has_common_bounds = m.operands(each)[..3].iter().all(|&bound| !m.is_defined_inside(bound, threads));
    has_common_bounds && !is_rare(m, each.0) && !m.descendants(each).any(is_threads)
}

fn hoist(m: &mut Module, facts: &mut Facts, each: scf::For) {
    if !is_worth_copying(m, &mut facts.ranges, each) {
        return;
    }
    let (mut test, mut hoisted) = (Hoisting::new(each), Vec::new());
    walk_with_facts(m, each.0, facts, &mut |m, facts, op| {
        if let Some(ok) = m.cast::<rt::Check>(op).map(|check| check.ok(m)) {
            hoisted.extend(test.imply(m, facts, ok).then_some(op));
        }
        if m.is::<scf::For>(op) { Descend::Yes } else { Descend::No }
    });
    if let Some(passes) = test.finish(m) {
        version(m, each, passes);
    }
    hoisted.into_iter().for_each(|check| m.erase(check));
}
