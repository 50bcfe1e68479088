//! The loops that take the place of a scalar one: strips of iterations, as wide as they can be.

use rustc_hash::FxHashSet;
use smallvec::{SmallVec, smallvec};
use spirula_dialects::arith::{ArithBuild, CmpIPredicate};
use spirula_dialects::eval::Operation;
use spirula_dialects::interfaces::is_speculatable;
use spirula_dialects::scf::ScfBuild;
use spirula_dialects::vector::VectorBuild;
use spirula_dialects::{rt, scf};
use spirula_ir::prelude::*;

use super::guesses::all_of;
use super::serial::Scratch;
use super::{Access, Widener, body_ops};
use crate::analysis::reductions::{Reduction, reductions};
use crate::analysis::trips;
use crate::analysis::uniformity::{Variation, Variations, is_repeatable};
use crate::cpu::CpuTarget;
use crate::cpu::cost::can_widen;

/// Widens each loop that has an `rt.lanes` attribute. The scalar loop stays for what fits no strip.
pub fn widen_loops(m: &mut Module, root: Op, target: &CpuTarget) -> Result<()> {
    // What does not fill the widest strip runs in one register per value.
    let (mut scratch, narrow) = (Scratch::new(target.max_lanes()), target.lanes(32));
    for source in m.find_all::<scf::For>(root) {
        let Some(widest) = rt::lanes(m, source.0).filter(|lanes| (2..=target.max_lanes()).contains(lanes)) else {
            continue;
        };
        rt::clear_loop_marks(m, source.0);
        let Some(reductions) = reductions(m, source) else { continue };
        let widths = [widest].into_iter().chain((widest > narrow).then_some(narrow));
        let strips: SmallVec<[Strip; 2]> = widths
            .filter(|&lanes| can_widen(m, target, source, lanes))
            .map(|lanes| Strip::plan(m, target, source, lanes, &reductions))
            .collect();
        let b = &mut Builder::before(m, source);
        if strips.iter().all(|strip| strip.foreseen.is_empty()) {
            one_after_another(b, source, &strips, &mut scratch);
        } else {
            widest_that_passes(b, source, &strips, &mut scratch);
        }
    }
    Ok(())
}

/// A loop for each width, which runs as many strips as fit and leaves the rest to the next.
fn one_after_another(b: &mut Builder, source: scf::For, strips: &[Strip], scratch: &mut Scratch) {
    let (upper, step) = (source.upper_bound(b), source.step(b));
    let mut left = trips::constant_trip_count(b, source);
    for strip in strips {
        let (lanes, lower) = (strip.variations.lanes(), source.lower_bound(b));
        if left.is_some_and(|left| left < lanes) {
            continue;
        }
        let is_long = left.is_none_or(|left| left >= 2 * lanes);
        left = left.map(|left| left % lanes);
        let trips = trips::trip_count(b, lower, upper, step);
        let whole = b.const_like(trips, -lanes);
        let wide_trips = b.andi(trips, whole);
        let (end, wide_step) = (trips::counter_after(b, source, wide_trips, trips), b.mul_const(step, lanes));
        let inits = source.init_args(b);
        let partials = is_long.then(|| strip.empty_partials(b, scratch)).flatten();
        let mut results =
            b.for_loop(lower, end, wide_step, partials.as_ref().unwrap_or(&inits), |b, counter, carried| {
                let mut widener = Widener::new(&strip.variations, scratch);
                strip.start(b, &mut widener, counter);
                strip.finish(b, &mut widener, carried)
            });
        if partials.is_some() {
            for ((result, reduction), init) in results.iter_mut().zip(strip.reductions).zip(inits) {
                *result = b.reduction(reduction.kind, *result, Some(init));
            }
        }
        b.set_operands(source, &[&[end, upper, step], &results[..]].concat());
    }
    if left == Some(0) {
        b.replace(source, &source.init_args(b));
    }
}

/// One loop that counts iterations, and each time runs the widest strip whose guesses pass, or else
/// a few scalar iterations. So the edge of a row costs little more than the iterations at the edge.
fn widest_that_passes(b: &mut Builder, source: scf::For, strips: &[Strip], scratch: &mut Scratch) {
    let (lower, step) = (source.lower_bound(b), source.step(b));
    let trips = trips::trip_count(b, lower, source.upper_bound(b), step);
    let mut inits: Values = smallvec![b.const_like(trips, 0)];
    inits.extend(source.init_args(b));
    let types = b.types_of(&inits);
    let goes_on = |b: &mut Builder, state: &[Value]| (b.cmpi(CmpIPredicate::Ult, state[0], trips), Values::from(state));
    let results = b.while_loop(&inits, goes_on, |b, state| {
        let (done, distance) = (state[0], b.muli(state[0], step));
        let (left, counter) = (b.subi(trips, done), b.addi(lower, distance));
        let unchanged = |_: &mut Builder| Values::from(state);
        // Each attempt gives the next state, which is the old one if it did not run.
        let mut attempt = |b: &mut Builder, strip: &Strip| {
            let lanes = strip.variations.lanes();
            let fits = b.with_const(CmpIPredicate::Uge, left, lanes);
            if_likely(b, fits, &types, unchanged, |b| {
                let mut widener = Widener::new(&strip.variations, scratch);
                let passes = strip.start(b, &mut widener, counter).unwrap_or_else(|| b.const_bool(true));
                if_likely(b, passes, &types, unchanged, |b| {
                    let carried = strip.finish(b, &mut widener, &state[1..]);
                    [b.add_const(done, lanes)].into_iter().chain(carried).collect()
                })
            })
        };
        let mut next = attempt(b, &strips[0]);
        for narrower in strips[1..].iter().map(Some).chain([None]) {
            let has_run = b.cmpi(CmpIPredicate::Ne, next[0], done);
            let fall_back = |b: &mut Builder| match narrower {
                Some(strip) => attempt(b, strip),
                None => run_a_few(b, source, strips[0].target.lanes(32), [trips, left, counter], state),
            };
            next = b.if_else(has_run, &types, |_| next.clone(), fall_back);
        }
        next
    });
    b.replace(source, &results[1..]);
}

fn if_likely(
    b: &mut Builder,
    condition: Value,
    types: &[Type],
    otherwise: impl FnOnce(&mut Builder) -> Values,
    then: impl FnOnce(&mut Builder) -> Values,
) -> Values {
    let results = b.if_else(condition, types, then, otherwise);
    let branch = b.defining_op(results[0]).expect("the branch defines its results");
    rt::mark_likely(b, branch);
    results
}

/// Copies the scalar loop for the next `few` iterations.
fn run_a_few(
    b: &mut Builder,
    source: scf::For,
    few: i64,
    [trips, left, counter]: [Value; 3],
    state: &[Value],
) -> Values {
    let few = b.const_like(left, few);
    let count = b.minui(left, few);
    let done = b.addi(state[0], count);
    let end = trips::counter_after(b, source, done, trips);
    let copy = b.clone_op(source, &mut Mapping::new());
    b.set_operands(copy, &[&[counter, end, source.step(b)], &state[1..]].concat());
    [done].into_iter().chain(b.results(copy)).collect()
}

/// A loop's body for a number of lanes.
struct Strip<'a> {
    target: &'a CpuTarget,
    source: scf::For,
    variations: Variations,
    reductions: &'a [Reduction],
    /// The scalar ops that can run before all others, and so decide whether the strip runs.
    ahead: Vec<Op>,
    /// Their guessed results that are an access's index, or a check's condition.
    foreseen: Values,
}

impl<'a> Strip<'a> {
    fn plan(m: &Module, target: &'a CpuTarget, source: scf::For, lanes: i64, reductions: &'a [Reduction]) -> Strip<'a> {
        let variations = Variations::across_iterations(m, source, lanes);
        let (body, mut ahead, mut foreseen) = (m.body(source), Vec::new(), Values::new());
        let mut later: FxHashSet<Value> = m.arguments(body)[1..].iter().copied().collect();
        let (mut has_written, mut has_checked) = (false, false);
        for op in body_ops(m, body) {
            let is_scalar = |value: &Value| !later.contains(value) && variations.of(*value) != Variation::Varying;
            let has_operands = m.operands(op).iter().all(is_scalar) && m.results(op).all(|result| is_scalar(&result));
            if let Some(ok) = m.cast::<rt::Check>(op).map(|check| check.ok(m)) {
                foreseen.extend((is_scalar(&ok) && variations.of(ok).is_guess()).then_some(ok));
                has_checked |= !(has_operands && variations.is_uniform(ok) && !has_written);
                ahead.extend((!has_checked).then_some(op));
                continue;
            }
            let is_safe = is_speculatable(m, op) || !has_checked && (!has_written || m.has(op, Traits::NO_EFFECTS));
            if has_operands && is_repeatable(m, op) && is_safe {
                let is_index =
                    |value, user| Access::of(m, &variations, user).is_some_and(|access| access.index == value);
                let is_wanted =
                    |&it: &Value| variations.of(it).is_guess() && m.users(it).any(|user| is_index(it, user));
                foreseen.extend(m.results(op).filter(is_wanted));
                ahead.push(op);
            } else {
                later.extend(m.results(op));
                has_written |= !is_repeatable(m, op);
                has_checked |= !m.regions(op).is_empty();
            }
        }
        if foreseen.is_empty() {
            ahead.clear();
        }
        Strip { target, source, variations, reductions, ahead, foreseen }
    }

    /// For each reduction a vector in which each lane gathers its own terms, so that the lanes meet
    /// only after the loop. `None` for floats, and if the vectors would crowd the registers.
    fn empty_partials(&self, b: &mut Builder, scratch: &mut Scratch) -> Option<Values> {
        let widths = self.reductions.iter().map(|it| b.int_width(b.ty(it.term)).map(i64::from));
        let bits = widths.sum::<Option<i64>>()? * self.variations.lanes();
        // Partial results may take up half of the vector registers.
        (bits <= self.target.vector_registers / 2 * self.target.vector_bits).then_some(())?;
        let empty = |reduction: &Reduction| {
            let (operation, ty) = (Operation::of(b, reduction.op, 0)?, b.ty(reduction.term));
            let neutral = b.neutral(operation, ty)?;
            Some(Widener::new(&self.variations, scratch).splat(b, neutral))
        };
        self.reductions.iter().map(empty).collect()
    }

    /// Builds the ops that run ahead, and the test that the rest of the strip counts on.
    fn start(&self, b: &mut Builder, widener: &mut Widener, counter: Value) -> Option<Value> {
        widener.bind(&[self.source.induction_var(b)], &[counter]);
        self.ahead.iter().for_each(|&op| widener.op(b, op));
        let test = |&value: &Value| match b.ty(value) {
            Type::I1 => Some(widener.surely_all(b, value)),
            _ => widener.pending_test(value),
        };
        let tests: Vec<Option<Value>> = self.foreseen.iter().map(test).collect();
        let passes = all_of(b, tests)?;
        widener.assume(b, passes);
        Some(passes)
    }

    /// Builds the other ops, and returns what the loop carries on.
    fn finish(&self, b: &mut Builder, widener: &mut Widener, carried: &[Value]) -> Values {
        let built: FxHashSet<Op> = self.ahead.iter().copied().chain(self.reductions.iter().map(|it| it.op)).collect();
        for op in body_ops(b, b.body(self.source)) {
            let has_passed = b.cast::<rt::Check>(op).is_some_and(|check| self.foreseen.contains(&check.ok(b)));
            if !has_passed && !built.contains(&op) {
                widener.op(b, op);
            }
        }
        let reduce = |(reduction, &so_far): (&Reduction, &Value)| {
            let terms = widener.vector(b, reduction.term);
            match Operation::of(b, reduction.op, 0).filter(|_| b.ty(so_far) == b.ty(terms)) {
                Some(operation) => b.apply(operation, &[so_far, terms]),
                None => b.reduction(reduction.kind, terms, Some(so_far)),
            }
        };
        self.reductions.iter().zip(carried).map(reduce).collect()
    }
}
