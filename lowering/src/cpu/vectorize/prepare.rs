//! `cpu-prepare-lanes`: rewrites the body of each loop that may get lanes, so that they keep together.

use spirula_dialects::arith::{ArithBuild, CmpIPredicate};
use spirula_dialects::scf::ScfBuild;
use spirula_dialects::{rt, scf};
use spirula_ir::prelude::*;

use super::groups::group_accesses;
use super::{Group, body_ops};
use crate::analysis::ranges::{Interval, Ranges};
use crate::analysis::recurrences::order_recurrences;
use crate::analysis::reductions::reductions;
use crate::analysis::trips;
use crate::analysis::uniformity::{Control, Variations, is_repeatable};
use crate::cpu::CpuTarget;
use crate::cpu::loops::{copy_iteration, unroll_by};

const UNSIGNED: Key = Key::new("unsignedCmp");
/// Shuffles are cheapest within this many bytes of a register.
const ROW_BYTES: i64 = 16;
/// In a longer body, the loads are too small a part to pay for unrolling.
const MAX_UNROLLED_OPS: usize = 32;

/// Puts recurrences in order, reshapes inner loops, and groups accesses.
pub fn prepare_lanes(m: &mut Module, root: Op, target: &CpuTarget) -> Result<()> {
    let mut loops = m.find_all::<scf::For>(root);
    loops.retain(|&each| rt::may_run_in_lockstep(m, each));
    // Inner loops come first, since reshaping one replaces those inside it.
    for each in loops.into_iter().rev() {
        let inner_loops: Vec<scf::For> = m.find_all(each.0).into_iter().filter(|&inner| inner != each).collect();
        if inner_loops.iter().any(|&inner| rt::is_lockstep(m, inner)) {
            continue;
        }
        order_recurrences(m, each);
        if !target.has_shuffles {
            continue;
        }
        if !inner_loops.is_empty() {
            let (variations, ranges) = (Variations::across_iterations(m, each, 2), &mut Ranges::default());
            for inner in inner_loops.into_iter().rev() {
                let b = &mut Builder::before(m, inner);
                if ranges.is_signed_loop(b, inner) {
                    b.remove_attr(inner, UNSIGNED);
                }
                if let Some(factor) = trips_per_row(b, &variations, inner) {
                    unroll_by(b, inner, factor);
                } else if variations.control(b, inner.0) == Control::Serial {
                    share_counter(b, ranges, &variations, inner);
                }
            }
        }
        group_accesses(m, each);
    }
    Ok(())
}

/// For a small loop in which each lane reads along a row of its own, how many trips read a piece that is worth
/// transposing.
fn trips_per_row(m: &Module, variations: &Variations, inner: scf::For) -> Option<i64> {
    let ops = body_ops(m, m.body(inner));
    let has_own_lanes = rt::may_run_in_lockstep(m, inner)
        && reductions(m, inner).is_some_and(|all| !all.iter().any(|it| it.is_ordered(m)));
    let is_plain = ops.len() <= MAX_UNROLLED_OPS && ops.iter().all(|&op| is_repeatable(m, op));
    let is_uniform = variations.control(m, inner.0) == Control::Uniform;
    (is_plain && is_uniform && !has_own_lanes && trips::has_unit_step(m, inner)).then_some(())?;
    let groups = ops.iter().filter_map(|&op| Group::alone(m, variations, op));
    let along = groups.filter(|group| group.sum.terms.contains(&(inner.induction_var(m), 1)));
    let factor = (ROW_BYTES / along.map(|group| group.element_bytes).max()?).min(8);
    (factor > 1 && trips::constant_trip_count(m, inner).is_none_or(|trips| trips >= factor)).then_some(factor)
}

/// Lets lanes that start within a loop's first steps count together.
///
/// ```text
/// for i in t / 2..n step 16 { .. }    =>    for j in 0..n step 16 { if t / 2 < n - j { i = j + t / 2; .. } }
/// ```
fn share_counter(b: &mut Builder, ranges: &mut Ranges, variations: &Variations, inner: scf::For) {
    let (scf::Steps { lower, upper, step }, inits) = (inner.steps(b), inner.init_args(b));
    let starts_early = |step: i64| ranges.interval(b, lower).is_within(Interval::new(0, 2 * i128::from(step)));
    if !variations.is_uniform(upper) || !b.constant_int(step).filter(|&step| step > 0).is_some_and(starts_early) {
        return;
    }
    let below = if inner.unsigned_cmp(b) { CmpIPredicate::Ult } else { CmpIPredicate::Slt };
    let (zero, types) = (b.const_like(lower, 0), b.types_of(&inits));
    let mut shared = None;
    let results = b.for_loop(zero, upper, step, &inits, |b, counter, carried| {
        shared = b.block_op(b.block());
        let left = b.subi(upper, counter);
        let goes_on = b.cmpi(below, lower, left);
        let trip = |b: &mut Builder| {
            let own = b.addi(counter, lower);
            copy_iteration(b, inner, &mut Mapping::new(), own, carried)
        };
        b.if_else(goes_on, &types, trip, |_| Values::from(carried))
    });
    if let Some(shared) = shared.filter(|_| below == CmpIPredicate::Ult) {
        b.set_attr(shared, UNSIGNED, Attr::UNIT);
    }
    b.replace(inner, &results);
    ranges.forget_sums();
}
