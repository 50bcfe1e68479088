//! `skip-quiet-iterations`: searches and record keepers run on lanes between their rare events.
//!
//! An iteration is quiet if it writes nothing, goes on, and changes no value but counters. A probe with no
//! dependences tests a chunk of iterations for that. Any other chunk runs as it was written, so
//! results and faults are exact.
//!
//! ```text
//! for i { if a[i] < best { best = a[i]; at = i } }
//!   =>  for chunk { if any(a[chunk] < best) { the loop, on chunk } }
//!
//! while a[i] != key { i += 1 }
//!   =>  while a[i] != key { i += 1; if i % 64 == 0 { while all(a[i..i + 64] != key) { i += 64 } } }
//! ```

use spirula_dialects::arith::{self, ArithBuild, CmpIPredicate};
use spirula_dialects::eval::{self, FloatOp, IntOp, Operation};
use spirula_dialects::interfaces::is_speculatable;
use spirula_dialects::memref;
use spirula_dialects::rt::{self, Parallelism};
use spirula_dialects::scf::{self, ScfBuild};
use spirula_ir::prelude::*;

use super::edits::{copy_iteration, is_in_bounds};
use crate::analysis::branches::tests_data;
use crate::analysis::ranges::{Descend, Facts, Hoisting, Ranges, walk_with_facts};
use crate::analysis::reductions::{lane_bits, reductions};
use crate::analysis::trips;
use crate::analysis::uniformity::Variations;
use crate::transform::versioning::clear_marks;

/// The iterations of one probe: as many as the widest register has bytes.
const CHUNK: i64 = 64;
/// A record is broken in about `ln n` of `n` chunks, so a loop with few of them gains nothing.
const MIN_CHUNKS: i128 = 4;
/// The body is copied twice.
const MAX_OPS: usize = 96;
/// How many choices an iteration may make before it hands a value on unchanged, as in keeping the best few.
const MAX_CHOICES: usize = 4;

/// Gives a probe to each loop inside `root` whose iterations are likely to be quiet.
pub fn skip_quiet_iterations(m: &mut Module, root: Op) -> Result<()> {
    let loops = m.descendants(root).filter(|&op| trips::is_loop(m, op));
    let is_candidate = |&op: &Op| mostly_reads(m, op) && !trips::is_rare(m, op) && !is_best_across(m, op);
    for op in loops.filter(is_candidate).collect::<Vec<_>>() {
        let b = &mut Builder::before(m, op);
        _ = match b.cast::<scf::For>(op) {
            Some(each) => skip_between_records(b, each),
            None => skip_in_search(b, scf::While(op)),
        };
    }
    Ok(())
}

fn only_reads(m: &Module, op: Op) -> bool {
    let is_harmless = |op| {
        matches!(m.kind(op), memref::Load::KIND | rt::Check::KIND | scf::If::KIND)
            || m.has(op, Traits::TERMINATOR)
            || m.regions(op).is_empty() && is_speculatable(m, op)
    };
    is_harmless(op) && m.descendants(op).all(is_harmless)
}

/// Whether a small loop only reads, unless it is an `scf.for` and comes to an event.
fn mostly_reads(m: &Module, op: Op) -> bool {
    let is_serial = |op| m.cast::<scf::For>(op).is_none_or(|it| Parallelism::of(m, it) == Parallelism::SERIAL);
    let may_have_events = || m.is::<scf::For>(op) && is_serial(op) && m.descendants(op).all(is_serial);
    m.descendants(op).nth(MAX_OPS).is_none()
        && m.children(op).all(|inner| only_reads(m, inner) || is_event(m, op, inner) && may_have_events())
        && m.descendants(op).any(|inner| m.is::<memref::Load>(inner))
}

/// Whether a branch has effects only when an element is equal to a given one, or beats a record that it keeps.
fn is_event(m: &Module, each: Op, op: Op) -> bool {
    let Some(branch) = m.cast::<scf::If>(op) else { return false };
    let is_fixed = |&value: &Value| !m.is_defined_inside(value, each);
    let is_kept = |&value: &Value| match m.defined_by::<memref::Load>(value) {
        Some(load) => {
            let is_stored = m.find_all::<memref::Store>(op).iter().any(|store| store.memref(m) == load.memref(m));
            is_stored && m.operands(load).iter().all(is_fixed)
        }
        None => scf::For(each).iter_args(m).contains(&value),
    };
    let is_seldom = match eval::producer(m, branch.condition(m)) {
        Some((Operation::CmpI(CmpIPredicate::Eq), sides)) => sides.iter().any(is_fixed),
        Some((Operation::CmpI(_) | Operation::CmpF(_), sides)) => m.is::<scf::For>(each) && sides.iter().any(is_kept),
        _ => false,
    };
    let otherwise = || branch.else_block(m).into_iter().flat_map(|arm| m.ops(arm));
    is_seldom && tests_data(m, branch.condition(m)) && otherwise().all(|op| only_reads(m, op))
}

/// Replaces each branch with effects in the builder's block by its else arm. Returns whether any would have been taken.
fn without_events(b: &mut Builder, next: &mut [Value]) -> Value {
    let events: Vec<Op> = b.ops(b.block()).filter(|&op| !only_reads(b, op)).collect();
    events.into_iter().map(scf::If).fold(b.const_bool(false), |any, event| {
        let quiet = event.else_block(b).map(|arm| scf::inline_before(b, arm, event, &[])).unwrap_or_default();
        for value in next.iter_mut() {
            *value = b.results(event).position(|it| it == *value).map_or(*value, |at| quiet[at]);
        }
        let is_taken = event.condition(b);
        b.replace(event, &quiet);
        b.ori(any, is_taken)
    })
}

/// Whether the loop around has lanes that would share all loads, as the queries of one table do, or that would load
/// neighbours where this loop goes down a column.
fn is_best_across(m: &Module, op: Op) -> bool {
    m.enclosing::<scf::For>(op).filter(|&outer| rt::may_run_in_lockstep(m, outer)).is_some_and(|outer| {
        let [across, along] = [Some(outer), m.cast(op)].map(|each| Some(Variations::across_iterations(m, each?, 2)));
        let stride = |load: memref::Load, variations: &Option<Variations>| {
            let (variations, (last, others)) = (variations.as_ref()?, m.operands(load).split_last()?);
            variations.of(*last).stride().filter(|_| others.iter().all(|&other| variations.is_uniform(other)))
        };
        m.find_all::<memref::Load>(op).into_iter().all(|load| match stride(load, &across) {
            Some(1) => along.is_some() && stride(load, &along) != Some(1),
            other => other == Some(0),
        })
    })
}

/// The new value that may replace a carried one, if an iteration can also hand that on as it is.
fn candidate(m: &Module, carried: Value, next: Value) -> Option<Value> {
    candidate_within(m, carried, next, MAX_CHOICES)
}

fn candidate_within(m: &Module, carried: Value, next: Value, depth: usize) -> Option<Value> {
    use {FloatOp::*, IntOp::*};
    let choices = match (m.definition(next), eval::producer(m, next)) {
        (_, Some((Operation::Select, &[_, x, y]))) => [x, y],
        (_, Some((Operation::Int(MinS | MinU | MaxS | MaxU | And | Or), &[x, y]))) => [x, y],
        (_, Some((Operation::Float(Minimum | Maximum | MinNum | MaxNum), &[x, y]))) => [x, y],
        (Definition::Result(op, position), _) => {
            let branch = m.cast::<scf::If>(op)?;
            [branch.then_block(m), branch.else_block(m)?].map(|arm| scf::yielded(m, arm)[position])
        }
        _ => return None,
    };
    let may_keep =
        |&choice: &Value| choice == carried || depth > 1 && candidate_within(m, carried, choice, depth - 1).is_some();
    let other = choices[1 - choices.iter().position(may_keep)?];
    lane_bits(m.ty(carried)).map(|_| other)
}

/// Whether a value changes only for one that beats it, or is a flag that is raised once.
fn is_record(m: &Module, carried: Value, next: Value) -> bool {
    let Some(new) = candidate(m, carried, next) else { return false };
    let ranks = |user| matches!(m.kind(user), arith::CmpI::KIND | arith::CmpF::KIND) && m.operands(user).contains(&new);
    let is_latch = matches!(eval::producer(m, next), Some((Operation::Int(IntOp::And | IntOp::Or), _)));
    m.users(carried).any(ranks) || m.ty(carried) == Type::I1 && (is_latch || m.constant(new).is_some())
}

fn skip_between_records(b: &mut Builder, each: scf::For) -> Option<()> {
    let mut pairs = each.iter_args(b).iter().copied().zip(scf::yielded(b, b.body(each)).iter().copied());
    let may_be_quiet = pairs.clone().all(|(carried, next)| candidate(b, carried, next).is_some());
    let keeps_records = pairs.any(|(carried, next)| is_record(b, carried, next)) && reductions(b, each).is_none();
    let has_events = !b.children(each).all(|op| only_reads(b, op));
    let is_long = || trips::max_trips(b, &mut Ranges::default(), each) >= MIN_CHUNKS * i128::from(CHUNK);
    (may_be_quiet && (keeps_records || has_events) && trips::is_regular(b, each) && is_long()).then_some(())?;

    let (scf::Steps { lower, upper, step }, inits) = (each.steps(b), each.init_args(b));
    let (all, types, mut is_safe) = (trips::trip_count(b, lower, upper, step), b.types_of(&inits), true);
    let ([zero, one], chunks) = ([0, 1].map(|it| b.const_like(all, it)), b.with_const(IntOp::DivU, all, CHUNK));
    let counter_after = |b: &mut Builder, chunks| {
        let done = b.mul_const(chunks, CHUNK);
        trips::counter_after(b, each, done, all)
    };
    let results = b.for_loop(zero, chunks, one, &inits, |b, chunk, carried| {
        let start = counter_after(b, chunk);
        let is_quiet = probe(b, |b, offset| {
            let counter = advanced(b, start, offset, b.constant_int(step).expect("the loop is regular"));
            let mut next = copy_iteration(b, each, &mut Mapping::new(), counter, carried);
            let (has_event, changed) = (without_events(b, &mut next), changes(b, carried.iter().copied().zip(next)));
            b.ori(has_event, changed)
        });
        is_safe = is_quiet.is_some();
        let Some(is_quiet) = is_quiet else { return carried.into() };
        b.if_else(
            is_quiet,
            &types,
            |_| Values::from(carried),
            |b| {
                let following = b.add_const(chunk, 1);
                let (end, copy) = (counter_after(b, following), b.clone_op(each, &mut Mapping::new()));
                scf::For(copy).restart(b, start, end, carried);
                clear_marks(b, copy);
                b.results(copy).to_values()
            },
        )
    });
    if !is_safe {
        b.erase(b.prev_op(each)?);
        return None;
    }
    let rest = counter_after(b, chunks);
    each.restart(b, rest, upper, &results);
    Some(())
}

fn skip_in_search(b: &mut Builder, search: scf::While) -> Option<()> {
    let (before, after) = (b.body(search), search.after_block(b));
    let (end, next) = (b.terminator(after)?, Values::from(scf::yielded(b, after)));
    let carried = Values::from(b.arguments(before));
    let step = |at| trips::while_steps(b, search, at).filter(|it| it.low == it.high).map(|it| it.low as i64);
    let steps: Vec<Option<i64>> = (0..next.len()).map(step).collect();
    let leader = steps.iter().position(|step| matches!(step, Some(1 | -1)))?;
    (!ends_soon(b, search, leader, steps[leader]?)).then_some(())?;
    let is_steady = |at: usize| {
        let handed = b.arguments(after).iter().zip(&scf::yielded(b, before)[1..]).filter(|it| *it.1 == carried[at]);
        let mut same = handed.map(|it| *it.0);
        steps[at].is_some() || b.ty(next[at]) == Type::I1 || same.any(|it| candidate(b, it, next[at]).is_some())
    };
    (0..next.len()).all(is_steady).then_some(())?;

    let advance = |b: &mut Builder, state: &[Value], offset: Value| -> Values {
        state.iter().zip(&steps).map(|(&it, step)| step.map_or(it, |step| advanced(b, it, offset, step))).collect()
    };
    b.go_before(end);
    let (low_bits, types, mut is_safe) = (b.with_const(IntOp::And, next[leader], CHUNK - 1), b.types_of(&next), true);
    let is_inside = b.with_const(CmpIPredicate::Ne, low_bits, 0);
    // The after block is copied without the branch that is being added to it.
    let [before_ops, after_ops] = [before, after].map(|block| b.ops_before_terminator(block).collect::<Vec<_>>());
    let is_quiet = |b: &mut Builder, state: &[Value]| {
        let is_quiet = probe(b, |b, offset| {
            let mut copy = Mapping::new();
            copy.insert_all(carried.iter().copied(), advance(b, state, offset));
            before_ops.iter().for_each(|&op| _ = b.clone_op(op, &mut copy));
            let handed = copy.values(scf::yielded(b, before));
            copy.insert_all(b.arguments(after).iter().copied(), handed[1..].iter().copied());
            after_ops.iter().for_each(|&op| _ = b.clone_op(op, &mut copy));
            let others = (0..next.len()).filter(|&at| steps[at].is_none()).map(|at| (state[at], copy.value(next[at])));
            let (stops, changed) = (b.not(handed[0]), changes(b, others));
            b.ori(stops, changed)
        });
        is_safe = is_quiet.is_some();
        (is_quiet.unwrap_or(is_inside), Values::from(state))
    };
    let skip = |b: &mut Builder| {
        b.while_loop(&next, is_quiet, |b, state| {
            let chunk = b.const_index(CHUNK);
            advance(b, state, chunk)
        })
    };
    let skipped = b.if_else(is_inside, &types, |_| next.clone(), skip);
    let branch = b.defining_op(skipped[0])?;
    if is_safe {
        b.set_operands(end, &skipped)
    } else {
        b.erase(branch)
    }
    Some(())
}

/// Whether a counter that goes up by one stays within a chunk of its start, or one that goes down does.
fn ends_soon(m: &mut Module, search: scf::While, position: usize, step: i64) -> bool {
    let (after, facts, mut is_short) = (search.after_block(m), &mut Facts::default(), false);
    walk_with_facts(m, search.0, facts, &mut |m, facts, op| {
        if m.terminator(after) == Some(op) {
            let moved = facts.ranges.sum(m, m.operand(op, position)) - facts.ranges.sum(m, m.operand(search, position));
            is_short = facts.is_nonnegative(m, &(moved * -i128::from(step) + i128::from(CHUNK)));
        }
        Descend::No
    });
    is_short
}

fn advanced(b: &mut Builder, start: Value, trips: Value, step: i64) -> Value {
    let trips = b.resize(trips, b.ty(start), true);
    let distance = b.mul_const(trips, step);
    b.addi(start, distance)
}

/// A condition that holds if some carried value differs from its next one.
fn changes(b: &mut Builder, pairs: impl Iterator<Item = (Value, Value)>) -> Value {
    pairs.fold(b.const_bool(false), |so_far, (carried, next)| {
        let decides_alone = |choice: &[Value; 3]| choice[1..].iter().all(|&it| candidate(b, carried, it).is_none());
        let differs = match eval::operands_if(b, next, Operation::Select).filter(decides_alone) {
            Some([condition, _, kept]) if kept == carried => condition,
            Some([condition, kept, _]) if kept == carried => b.not(condition),
            _ => {
                let bits = lane_bits(b.ty(next)).filter(|_| b.is_float(b.ty(next))).map(|width| b.int_type(width));
                let [old, new] = [carried, next].map(|it| bits.map_or(it, |ty| b.bitcast(it, ty)));
                b.cmpi(CmpIPredicate::Ne, old, new)
            }
        };
        b.ori(so_far, differs)
    })
}

/// Builds a test that `has_event` is false for each offset in a chunk. The program may never come to some of
/// them, so the test also fails unless all loads are in bounds and all checks pass. `None` if that cannot be told
/// ahead.
fn probe(b: &mut Builder, has_event: impl FnOnce(&mut Builder, Value) -> Value) -> Option<Value> {
    let ([zero, chunk, one], none) = ([0, CHUNK, 1].map(|it| b.const_index(it)), b.const_int(Type::I32, 0));
    let events = b.for_loop(zero, chunk, one, &[none], |b, offset, so_far| {
        let event = has_event(b, offset);
        let count = b.extui(event, Type::I32);
        Values::from_elem(b.addi(so_far[0], count), 1)
    })[0];
    let each = b.defined_by::<scf::For>(events)?;
    Parallelism::lockstep(Parallelism::ANY_LANES).set(b, each);
    let (mut test, mut is_safe) = (Hoisting::new(each), true);
    walk_with_facts(b, each.0, &mut Facts::default(), &mut |m, facts, op| {
        let needed = match memref::accessed_element(m, op).map(|(memref, indices)| (memref, Values::from(indices))) {
            Some((memref, indices)) => Some(is_in_bounds(&mut Builder::before(m, op), memref, &indices)),
            None => m.cast::<rt::Check>(op).map(|check| check.ok(m)),
        };
        is_safe &= needed.is_none_or(|condition| test.imply(m, facts, condition));
        Descend::Yes
    });
    is_safe.then_some(())?;
    b.find_all::<rt::Check>(each.0).into_iter().for_each(|check| b.erase(check));
    let is_safe = test.finish(b).unwrap_or_else(|| b.const_bool(true));
    let run = |b: &mut Builder| {
        b.insert(each);
        Values::from_elem(b.with_const(CmpIPredicate::Eq, events, 0), 1)
    };
    Some(b.if_else(is_safe, &[Type::I1], run, |b| Values::from_elem(b.const_bool(false), 1))[0])
}
