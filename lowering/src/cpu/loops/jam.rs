//! Unroll-and-jam of float reductions.
//!
//! A sum of floats must be added up in order, so each addition waits for the one before. Running
//! the sums of several outer iterations side by side fills those waits, and changes no result.

use spirula_dialects::arith::{self, ArithBuild, CmpIPredicate};
use spirula_dialects::scf::{self, ScfBuild};
use spirula_dialects::{math, rt, vector};
use spirula_ir::prelude::*;

use super::edits::copy_iteration;
use crate::analysis::accesses::{Access, Place};
use crate::analysis::ranges::{Atom, Facts};
use crate::analysis::trips::most_trips;
use crate::cpu::CpuTarget;

/// How many iterations run side by side. It covers the latency of an addition, and fits the registers.
const COPIES: usize = 4;
/// A shorter reduction overlaps with the next one by itself.
const FEWEST_INNER_TRIPS: i128 = 16;
/// A longer body has enough other work to do while it waits.
const MOST_INNER_OPS: usize = 24;
/// The most ops that are copied.
const MOST_OPS: usize = 120;

/// Lets each iteration of `outer` do the reductions of several, if its body starts with some.
///
/// The leading ops only read, so past the loop's end they can safely repeat an earlier iteration.
/// The rest of the body becomes a loop that takes their results one by one.
pub(super) fn interleave_reductions(
    m: &mut Module,
    target: &CpuTarget,
    facts: &mut Facts,
    outer: scf::For,
    accesses: &[&Access],
) {
    let is_regular = m.ty(outer.step(m)) == Type::INDEX && !outer.unsigned_cmp(m);
    let Some(step) = m.constant_int(outer.step(m)).filter(|step| is_regular && (1..1 << 32).contains(step)) else {
        return;
    };
    let mut leading: Vec<Op> = m.ops(m.body(outer)).take_while(|&op| may_run_early(m, outer, op, accesses)).collect();
    let waits: Vec<bool> = leading
        .iter()
        .map(|&op| m.cast(op).is_some_and(|inner| waits_for_floats(m, target, facts, outer, inner)))
        .collect();
    let Some(last) = waits.iter().rposition(|&waits| waits) else { return };
    leading.truncate(last + 1);
    let ops: usize = leading.iter().map(|&op| 1 + m.descendants(op).count()).sum();
    let is_long = most_trips(m, &mut facts.ranges, outer) >= COPIES as i128;
    if is_long && ops <= MOST_OPS && !suits_lanes(m, outer, leading[last], accesses) {
        jam(&mut Builder::before(m, outer), outer, step, &leading, &waits);
    }
}

/// Whether an op gives the same if it runs before the earlier iterations have finished.
fn may_run_early(m: &Module, outer: scf::For, op: Op, accesses: &[&Access]) -> bool {
    let is_unwritten = |op| {
        let memref = accesses.iter().find(|access| access.op == op).map(|access| access.memref);
        memref.is_some()
            && (rt::is_independent(m, outer) || !accesses.iter().any(|it| it.is_write && Some(it.memref) == memref))
    };
    let is_harmless = |op| {
        let reads = Place::of(m, op).is_some() && !m.has(op, Traits::WRITES) && is_unwritten(op);
        (m.has(op, Traits::NO_EFFECTS) || m.is::<scf::For>(op) || m.is::<scf::If>(op) || reads)
            && !m.operands(op).iter().any(|operand| outer.iter_args(m).contains(operand))
    };
    !m.has(op, Traits::TERMINATOR) && std::iter::once(op).chain(m.descendants(op)).all(is_harmless)
}

fn waits_for_floats(m: &Module, target: &CpuTarget, facts: &mut Facts, outer: scf::For, inner: scf::For) -> bool {
    let body = m.body(inner);
    let is_slow = |&next: &Value| {
        let kind = m.defining_op(next).map(|op| m.kind(op));
        matches!(
            kind,
            Some(arith::AddF::KIND | arith::SubF::KIND | arith::MulF::KIND | math::Fma::KIND | vector::Fma::KIND)
        )
    };
    let bits = |ty| {
        m.element_count(ty)
            .unwrap_or(1)
            .saturating_mul(m.bit_width(m.element_type(ty)).unwrap_or(64).into())
            .max(target.vector_bits)
    };
    scf::yielded(m, body).iter().any(is_slow)
        && m.result_types(inner).into_iter().map(bits).fold(0, i64::saturating_add)
            <= target.vector_registers / 2 / COPIES as i64 * target.vector_bits
        && m.descendants(inner).nth(MOST_INNER_OPS).is_none()
        && m.ops(body).all(|op| m.regions(op).is_empty())
        && !m.operands(inner)[..3].iter().any(|&bound| m.is_defined_inside(bound, outer))
        && most_trips(m, &mut facts.ranges, inner) >= FEWEST_INNER_TRIPS
}

/// Whether neighbouring iterations read neighbouring elements, so that SIMD lanes do better.
fn suits_lanes(m: &Module, outer: scf::For, inner: Op, accesses: &[&Access]) -> bool {
    let mut inside = accesses.iter().filter(|access| m.contains(inner, access.op));
    rt::may_run_in_lockstep(m, outer.0) && inside.all(|access| is_contiguous(m, outer, access))
}

/// Whether an access stays in place as a loop counts, or moves along its row one by one.
fn is_contiguous(m: &Module, each: scf::For, access: &Access) -> bool {
    let (counter, subscripts) = (Atom::Value(each.induction_var(m)), access.subscripts.as_deref().unwrap_or_default());
    let is_computed = |value| m.defining_op(value).is_some() && m.is_defined_inside(value, each);
    let is_linear = !subscripts.iter().flat_map(|sum| &sum.terms).any(|(atom, _)| is_computed(atom.value()));
    let mut factors = subscripts.iter().rev().map(|sum| sum.factor(counter));
    let follows_row = matches!(factors.next(), None | Some(0 | 1)) && factors.all(|factor| factor == 0);
    access.lanes == 1 && is_linear && follows_row
}

/// Wraps `outer` in a loop of wide steps, which runs the copies of the leading ops. Those that `waits`
/// marks are loops, and their copies are fused.
fn jam(b: &mut Builder, outer: scf::For, step: i64, leading: &[Op], waits: &[bool]) {
    let (counter, upper, step_value) = (outer.induction_var(b), outer.upper_bound(b), outer.step(b));
    let (wide_step, inits) = (b.const_index(step * COPIES as i64), outer.init_args(b));
    let results = b.for_loop(outer.lower_bound(b), upper, wide_step, &inits, |b, first, carried| {
        let left = b.subi(upper, first);
        let mut copies: [Mapping; COPIES] = Default::default();
        for (distance, copy) in (0..).step_by(step as usize).zip(&mut copies) {
            let (exists, count) = (b.with_const(CmpIPredicate::Ugt, left, distance), b.add_const(first, distance));
            copy.insert(counter, b.select(exists, count, first));
        }
        for (&op, &waits) in leading.iter().zip(waits) {
            if waits {
                fuse(b, scf::For(op), &mut copies);
            } else {
                copies.iter_mut().for_each(|copy| _ = b.clone_op(op, copy));
            }
        }
        let taken = b.minui(left, wide_step);
        let end = b.addi(first, taken);
        let operands: Values = [first, end, step_value].iter().chain(carried).copied().collect();
        b.set_operands(outer, &operands);
        b.insert(outer);
        take_results_in_turn(b, outer, leading, &copies, step);
        b.results(outer).to_values()
    });
    let wide = b.parent_op(outer).expect("the rest is inside the new loop");
    for (old, new) in b.results(outer).zip(results) {
        b.replace_uses_if(old, new, |m, at| m.parent_op(m.user(at)) != Some(wide));
    }
    let marks = b.discardable_attrs(outer);
    b.set_discardable_attrs(wide, marks);
    b.set_discardable_attrs(outer, None);
    if rt::is_independent(b, wide) {
        // The copies fill the registers already.
        rt::Parallelism::THREADS_ONLY.set(b, wide);
    }
}

/// Builds one loop that does the work of a loop of each copy.
fn fuse(b: &mut Builder, inner: scf::For, copies: &mut [Mapping; COPIES]) {
    let (steps, width) = (inner.steps(b), b.results(inner).len());
    let inits: Values = copies.iter().flat_map(|copy| copy.values(&inner.init_args(b))).collect();
    let results = b.for_loop(steps.lower, steps.upper, steps.step, &inits, |b, count, carried| {
        let shares = copies.iter_mut().zip(carried.chunks(width));
        shares.flat_map(|(copy, own)| copy_iteration(b, inner, copy, count, own)).collect()
    });
    for (copy, own) in copies.iter_mut().zip(results.chunks(width)) {
        copy.insert_all(b.results(inner), own.iter().copied());
    }
}

/// Replaces the leading ops of the old loop with a choice among their copies.
fn take_results_in_turn(b: &mut Builder, rest: scf::For, leading: &[Op], copies: &[Mapping; COPIES], step: i64) {
    b.at(b.start_of(b.body(rest)), |b| {
        let distance = b.subi(rest.induction_var(b), rest.lower_bound(b));
        let is_turn: Values =
            (1..COPIES as i64).map(|turn| b.with_const(CmpIPredicate::Eq, distance, turn * step)).collect();
        for &op in leading.iter().rev() {
            for result in b.results(op).filter(|&result| b.is_used(result)).collect::<Values>() {
                let later = copies[1..].iter().zip(&is_turn);
                let chosen = later.fold(copies[0].value(result), |earlier, (copy, &is_turn)| {
                    b.select(is_turn, copy.value(result), earlier)
                });
                b.replace_all_uses(result, chosen);
            }
            b.erase(op);
        }
    });
}
