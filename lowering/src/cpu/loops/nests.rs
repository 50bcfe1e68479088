//! The optimizations that need to know all that a nest of loops reads and writes.
//!
//! One test before the nest shows that its memrefs do not overlap. Under it, elements stay in
//! registers, independent loops are marked for threads and lanes, and reductions are interleaved.

use spirula_dialects::arith::{ArithBuild, CmpIPredicate};
use spirula_dialects::rt::{self, Parallelism};
use spirula_dialects::scf::{self, ScfBuild};
use spirula_ir::prelude::*;

use super::{forward, interchange, jam, promote, speculate};
use crate::analysis::accesses::{Access, find_accesses, find_subscripts};
use crate::analysis::aliasing::require_disjoint;
use crate::analysis::dependence::{Dependences, Independence};
use crate::analysis::ranges::{Descend, Facts, Hoisting, Linear, walk_with_facts};
use crate::analysis::trips::has_unit_step;
use crate::analysis::trips::{is_rare, is_worth_copying};
use crate::checks;
use crate::cpu::CpuTarget;
use crate::transform::versioning::version;

/// Optimizes each largest hot nest inside `root` that has no effects but loads, stores and checks.
pub fn optimize_nests(m: &mut Module, root: Op, target: &CpuTarget) -> Result<()> {
    walk_with_facts(m, root, &mut Facts::default(), &mut |m, facts, op| match m.cast::<scf::For>(op) {
        Some(_) if is_rare(m, op) => Descend::No,
        Some(nest)
            if is_worth_copying(m, &mut facts.ranges, nest) && optimize_nest(m, target, facts, nest).is_some() =>
        {
            Descend::No
        }
        _ => Descend::Yes,
    });
    Ok(())
}

fn optimize_nest(m: &mut Module, target: &CpuTarget, facts: &mut Facts, nest: scf::For) -> Option<()> {
    let mut accesses = analyse(m, facts, nest)?;
    for each in m.find_all::<scf::For>(nest.0) {
        if !is_rare(m, each.0) {
            let inside = accesses_in(m, each, &accesses);
            interchange::interchange(m, target, &mut facts.ranges, each, &inside);
        }
    }
    let loops: Vec<scf::For> =
        [nest].into_iter().chain(m.find_all(nest.0)).filter(|each| !is_rare(m, each.0)).collect();
    for &each in loops.iter().rev() {
        if promote::keep_in_registers(m, facts, each, &mut accesses) {
            // An index that was loaded may be fixed now, and so have bounds.
            checks::hoist_checks(m, facts, each, |_, _| true);
        }
    }
    let proven = mark_independent_loops(m, target, facts, &loops, &accesses);
    for &each in &loops {
        if !has_checks(m, each) {
            let is_independent = proven.contains(&each) && rt::is_independent(m, each);
            speculate::speculate_accesses(m, facts, each, &mut accesses, is_independent);
            forward::forward_stores(m, facts, each, &mut accesses);
        }
    }
    for each in loops {
        if !m.is_erased(each) {
            let inside = accesses_in(m, each, &accesses);
            jam::interleave_reductions(m, target, facts, each, &inside);
        }
    }
    Some(())
}

/// Finds the accesses of a nest, and puts it under a test of all that their analysis takes for granted.
fn analyse(m: &mut Module, facts: &mut Facts, nest: scf::For) -> Option<Vec<Access>> {
    let (mut accesses, mut test) = (find_accesses(m, nest)?, Hoisting::new(nest));
    find_subscripts(m, facts, &mut test, nest, &mut accesses);
    require_disjoint(m, &mut test, nest, &accesses)?;
    if let Some(passes) = test.finish(m) {
        let copy = version(m, nest, passes);
        // What the user has marked as parallel stays so, however its memrefs overlap.
        if rt::is_independent(m, nest) {
            rt::mark_independent(m, copy);
        }
    }
    Some(accesses)
}

/// Returns the loops that the analysis, rather than the user, found to be independent.
fn mark_independent_loops(
    m: &mut Module,
    target: &CpuTarget,
    facts: &mut Facts,
    loops: &[scf::For],
    accesses: &[Access],
) -> Vec<scf::For> {
    let plan = |&each: &scf::For| {
        Some((each, Dependences { m, facts, each }.independence(&accesses_in(m, each, accesses), target.max_lanes())?))
    };
    // All are analysed before any is copied.
    let (proven, needs): (Vec<_>, Vec<_>) =
        loops.iter().filter(|&&each| !rt::is_independent(m, each)).filter_map(plan).unzip();
    proven.iter().zip(needs).for_each(|(&each, needs)| make_independent(m, each, needs));
    proven
}

fn has_checks(m: &Module, each: scf::For) -> bool {
    m.descendants(each).any(|op| m.is::<rt::Check>(op))
}

fn accesses_in<'a>(m: &Module, each: scf::For, accesses: &'a [Access]) -> Vec<&'a Access> {
    accesses.iter().filter(|access| m.contains(each, access.op)).collect()
}

fn make_independent(m: &mut Module, each: scf::For, Independence { gaps, exception, safe_lanes }: Independence) {
    let (has_checks, can_split) = (has_checks(m, each), has_unit_step(m, each) && m.results(each).is_empty());
    if (exception.is_some() && !can_split) || (safe_lanes.is_some() && has_checks) {
        return;
    }
    let b = &mut Builder::before(m, each);
    let all_avoided = gaps.into_iter().fold(b.const_bool(true), |all, (gap, avoided)| {
        let above_start = (gap - avoided.low).build(b);
        let is_outside = b.with_const(CmpIPredicate::Ugt, above_start, (avoided.high - avoided.low) as i64);
        b.andi(all, is_outside)
    });
    if b.constant(all_avoided) != Some(Attr::TRUE) {
        version(b, each, all_avoided);
    }
    if let Some(count) = exception {
        b.go_before(each);
        run_in_three_stretches(b, each, &count);
    }
    let parallelism = match safe_lanes {
        Some(lanes) => Parallelism::lockstep(lanes),
        // The error must be that of the earliest iteration. Threads see to that, and lanes do not.
        None if has_checks => Parallelism::THREADS_ONLY,
        None => Parallelism::INDEPENDENT,
    };
    parallelism.set(m, each);
}

/// Runs a loop up to a count, then for that count alone, and then for the rest, with no code copied.
fn run_in_three_stretches(b: &mut Builder, each: scf::For, count: &Linear) {
    let (lower, upper, count) = (each.lower_bound(b), each.upper_bound(b), count.build(b));
    let before_end = b.minsi(count, upper);
    let alone = b.maxsi(before_end, lower);
    let (exists, next) = (b.cmpi(CmpIPredicate::Slt, alone, upper), b.add_const(alone, 1));
    let ends = [lower, alone, b.select(exists, next, alone), upper];
    let [zero, one, three] = [0, 1, 3].map(|number| b.const_index(number));
    b.for_each(zero, three, one, |b, stretch| {
        let [is_first, is_second] = [zero, one].map(|number| b.cmpi(CmpIPredicate::Eq, stretch, number));
        for bound in 0..2 {
            let later = b.select(is_second, ends[bound + 1], ends[bound + 2]);
            let end = b.select(is_first, ends[bound], later);
            b.set_operand(each, bound, end);
        }
        b.insert(each);
    });
}
