//! Tests the checks of a workgroup's threads once, before the loop over them.
//!
//! ```text
//! for t in 0..64 { check(o + t < n);  a[o + t] = 0 }
//!   =>  if o + 63 < n { for t in 0..64 { a[o + t] = 0 } } else { the loop as it was }
//! ```

use spirula_dialects::{rt, scf};
use spirula_ir::prelude::*;

use crate::analysis::ranges::{Descend, Facts, walk_with_facts};
use crate::analysis::trips::is_rare;
use crate::checks;

/// Gives each innermost loop over threads, and each loop inside it, a copy without the checks
/// that one test ahead of it shows to pass.
///
/// Only checks that every iteration reaches count. The test for any other could fail in a correct
/// program, whose kernel would then lose its lanes.
pub fn hoist_checks(m: &mut Module, root: Op) -> Result<()> {
    if m.may_contain(rt::Check::KIND) {
        walk_with_facts(m, root, &mut Facts::default(), &mut |m, facts, op| {
            if let Some(each) = m.cast::<scf::For>(op).filter(|&each| is_candidate(m, each)) {
                checks::hoist_checks(m, facts, each, |m, op| m.is::<scf::For>(op));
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
