//! Puts a nest under one test of all that its analysis takes for granted.
//!
//! ```text
//! for i { b[i] = a[i] }          if a, b and c do not overlap {
//! for i { c[i] = b[i] }    =>      once { for i { b[i] = a[i] };  for i { c[i] = b[i] } }
//!                                } else { the loops as they were }
//! ```
//!
//! The loop that runs once is the nest's scope: whatever takes the place of its loops stays inside it.
//! The next simplification dissolves it.

use spirula_dialects::arith::{ArithBuild, CmpIPredicate};
use spirula_dialects::interfaces::is_speculatable;
use spirula_dialects::rt::Parallelism;
use spirula_dialects::{rt, scf};
use spirula_ir::prelude::*;

use super::reshape::{enclose, is_moderate};
use crate::analysis::accesses::{ArrayRef, IndexedAccess, find_accesses, find_subscripts};
use crate::analysis::aliasing::require_disjoint;
use crate::analysis::ranges::{Facts, Hoisting};
use crate::transform::versioning::{as_versioned, version};

/// A bound about which nothing is known is tested to be within this. No loop that long ends.
const MAX_TESTED_BOUND: i64 = 1 << 36;
/// A longer run of loops would pass the limits on a nest's accesses and tests.
const MAX_GROUPED_LOOPS: usize = 8;

/// Returns the scope of a nest and its accesses, or `None` if it cannot be analysed.
pub(super) fn analyse(m: &mut Module, facts: &mut Facts, nest: scf::For) -> Option<(scf::For, Vec<ArrayRef>)> {
    let mut accesses = find_accesses(m, nest)?;
    let scope = if runs_once(m, nest) { nest } else { enclose_once(m, nest) };
    accesses.iter_mut().for_each(|access| access.nest = scope);
    let mut test = Hoisting::new(scope);
    let clamped = clamp_bounds(m, facts, &mut test, scope);
    find_subscripts(m, facts, &mut test, scope, &mut accesses);
    let is_disjoint = require_disjoint(m, &mut test, scope, &accesses).is_some();
    let unguarded = if is_disjoint { test.finish(m).and_then(|passes| guard(m, scope, passes)) } else { Some(scope.0) };
    if let Some(unguarded) = unguarded.filter(|_| !clamped.is_empty()) {
        for [bound, clamped] in clamped {
            m.replace_uses_if(clamped, bound, |m, at| m.contains(unguarded, m.user(at)));
        }
        facts.ranges = Default::default();
    }
    is_disjoint.then_some((scope, accesses))
}

pub(super) fn runs_once(m: &Module, each: scf::For) -> bool {
    each.trip_count(m) == Some(1)
}

fn enclose_once(m: &mut Module, each: scf::For) -> scf::For {
    let b = &mut Builder::before(m, each);
    let [zero, one] = [0, 1].map(|number| b.const_index(number));
    enclose(b, each, [zero, one, one])
}

/// Replaces each bound that may be near the largest integer with a clamped one, which `test` shows to be equal.
/// Range analysis then knows that strips and tiles of the loops cannot wrap around. Returns each with its clamp.
fn clamp_bounds(m: &mut Module, facts: &mut Facts, test: &mut Hoisting, scope: scf::For) -> Vec<[Value; 2]> {
    let (loops, mut clamped) = (m.find_all::<scf::For>(scope.0), Vec::<[Value; 2]>::new());
    if !loops.iter().any(|&each| m.parent_op(each) != Some(scope.0)) {
        return clamped;
    }
    for (each, position) in loops.into_iter().flat_map(|each| [(each, 0), (each, 1)]) {
        let bound = m.operand(each, position);
        if m.ty(bound) == Type::INDEX && !m.is_defined_inside(bound, scope) && !is_moderate(m, &mut facts.ranges, bound)
        {
            let b = &mut Builder::before(m, scope);
            let [least, greatest] = [-MAX_TESTED_BOUND, MAX_TESTED_BOUND].map(|limit| b.const_index(limit));
            let below = b.minsi(bound, greatest);
            let within = b.maxsi(below, least);
            let is_equal = b.cmpi(CmpIPredicate::Eq, bound, within);
            if test.attempt(|test| test.require_value(b, is_equal)).is_some() {
                m.replace_uses_if(bound, within, |m, at| m.user(at) != scope.0 && m.contains(scope, m.user(at)));
                clamped.push([bound, within]);
                facts.ranges = Default::default();
            }
        }
    }
    clamped
}

/// Lets `scope` run only if `passes` holds. Returns the copy that runs otherwise, unless there was one already.
fn guard(m: &mut Module, scope: scf::For, passes: Value) -> Option<Op> {
    let parallel: Vec<bool> = m.children(scope).map(|op| rt::is_independent(m, op)).collect();
    let versioned = m.parent_op(scope).and_then(|op| as_versioned(m, op));
    if let Some(branch) = versioned.filter(|&it| guarded_loop(m, it) == Some(scope) && !parallel.contains(&true)) {
        while let Some(op) = m.first_op(branch.then_block(m)).filter(|&op| op != scope.0) {
            m.move_op(op, Point::Before(branch.0));
        }
        require_also(m, branch, passes);
        return None;
    }
    let copy = version(m, scope, passes);
    // What the user has marked as parallel stays so, however its memrefs overlap.
    for (op, _) in m.children(copy).zip(parallel).filter(|&(_, is_parallel)| is_parallel).collect::<Vec<_>>() {
        Parallelism::INDEPENDENT.set(m, op);
    }
    Some(copy)
}

fn require_also(m: &mut Module, branch: scf::If, condition: Value) {
    let b = &mut Builder::before(m, branch);
    let both = b.andi(branch.condition(b), condition);
    b.set_operand(branch, 0, both);
}

fn is_movable(m: &Module, op: Op) -> bool {
    m.regions(op).is_empty() && is_speculatable(m, op)
}

/// The loop that the then arm of a branch ends in, if all before it could run ahead of the branch.
fn guarded_loop(m: &Module, branch: scf::If) -> Option<scf::For> {
    let mut ops = m.ops_before_terminator(branch.then_block(m));
    m.cast(ops.next_back()?).filter(|_| ops.all(|op| is_movable(m, op)))
}

/// Makes one nest of each run of neighbouring loops in `parent` that might be fused. Where each has a test of its
/// own, it merges those; the loops are neighbours then.
pub(super) fn group_siblings(m: &mut Module, parent: Op) {
    if m.cast(parent).is_some_and(|each| runs_once(m, each)) {
        return;
    }
    let blocks: Vec<Block> = m.regions(parent).iter().flat_map(|&region| m.blocks(region)).collect();
    for block in blocks {
        let mut next = m.first_op(block);
        while let Some(first) = next {
            let run = run_from(m, first);
            next = m.next_op(run.last().copied().unwrap_or(first));
            if run.len() > 1 {
                group(m, &run);
            }
        }
    }
}

/// The loops from `first` on that have the same bounds and share memrefs, or the branches that guard such loops.
fn run_from(m: &Module, first: Op) -> Vec<Op> {
    let loop_of = |op: Op| {
        let each = m.cast::<scf::For>(op).or_else(|| guarded_loop(m, as_versioned(m, op)?))?;
        (m.kind(op) == m.kind(first) && m.results(each).is_empty()).then_some(each)
    };
    let memrefs = |each: scf::For| m.descendants(each).filter_map(|op| IndexedAccess::of(m, op)).map(|it| it.memref);
    let Some(model) = loop_of(first) else { return Vec::new() };
    let (mut run, mut touched) = (vec![first], Vec::new());
    for op in std::iter::successors(m.next_op(first), |&op| m.next_op(op)).filter(|&op| !is_movable(m, op)) {
        let Some(each) = loop_of(op).filter(|&each| m.operands(each) == m.operands(model)) else { break };
        touched.extend(run.last().and_then(|&last| loop_of(last)).into_iter().flat_map(memrefs));
        if run.len() == MAX_GROUPED_LOOPS || !memrefs(each).any(|memref| touched.contains(&memref)) {
            break;
        }
        run.push(op);
    }
    run
}

fn group(m: &mut Module, run: &[Op]) {
    let (first, rest) = (run[0], &run[1..]);
    for (&earlier, &later) in run.iter().zip(rest) {
        while let Some(op) = m.next_op(earlier).filter(|&op| op != later) {
            m.move_op(op, Point::Before(first));
        }
    }
    let Some(branch) = m.cast::<scf::If>(first) else {
        let scope = enclose_once(m, scf::For(first));
        return rest.iter().for_each(|&each| m.move_op(each, m.before_terminator(m.body(scope))));
    };
    for &other in rest {
        require_also(m, branch, m.operand(other, 0));
        for arm in 0..2 {
            let [into, from] =
                [first, other].map(|op| m.entry_block(m.region(op, arm)).expect("a version has two arms"));
            let end = m.before_terminator(into);
            scf::inline_at(&mut Builder::before(m, other), from, end, &[]);
        }
        m.erase(other);
    }
}
