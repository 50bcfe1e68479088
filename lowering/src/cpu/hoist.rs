//! Tests the checks of a workgroup's threads once, before the loop over them.

use spirula_dialects::{rt, scf};
use spirula_ir::prelude::*;

use crate::loops::{is_worth_copying, version};
use crate::ranges::{Descend, Facts, Hoisting, walk_with_facts};

/// Gives each innermost loop over threads a copy without the checks that one test ahead of it shows to pass.
///
/// Only checks that every iteration reaches count. The test for any other could fail in a correct
/// program, whose kernel would then lose its lanes.
pub fn hoist_checks(m: &mut Module, root: Op) -> Result<()> {
    if m.may_contain(rt::Check::KIND) {
        walk_with_facts(m, root, &mut Facts::default(), &mut |m, facts, op| {
            let is_innermost = |m: &Module| !m.descendants(op).any(|inner| rt::may_run_in_lockstep(m, inner));
            match m.cast::<scf::For>(op).filter(|_| rt::may_run_in_lockstep(m, op) && is_innermost(m)) {
                Some(threads) => hoist(m, facts, threads),
                None => return Descend::Yes,
            }
            Descend::No
        });
    }
    Ok(())
}

fn hoist(m: &mut Module, facts: &mut Facts, threads: scf::For) {
    if !is_worth_copying(m, &mut facts.ranges, threads) {
        return;
    }
    let (mut test, mut hoisted) = (Hoisting::new(threads), Vec::new());
    walk_with_facts(m, threads.0, facts, &mut |m, facts, op| {
        if let Some(ok) = m.cast::<rt::Check>(op).map(|check| check.ok(m)) {
            hoisted.extend(test.imply(m, facts, ok).then_some(op));
        }
        if m.is::<scf::For>(op) { Descend::Yes } else { Descend::No }
    });
    if let Some(passes) = test.finish(m) {
        version(m, threads, passes);
    }
    hoisted.into_iter().for_each(|check| m.erase(check));
}
