//! `cpu-widen-loops`: strip-mines a loop into strips of iterations, each of which is one trip of wide code.
//!
//! ```text
//! for i in 0..n { b[i] = a[i] }    =>    for i in 0..n & -32 step 32 { b[i..i + 32] = a[i..i + 32] }
//!                                        for i in n & -32..n step 8 { the same for 8 lanes, under a mask }
//! ```
//!
//! Where the body's accesses have no masked form, the tail is unmasked strips of one register and then the scalar loop.

use rustc_hash::FxHashSet;
use smallvec::{SmallVec, smallvec};
use spirula_dialects::arith::{ArithBuild, CmpIPredicate};
use spirula_dialects::eval::IntOp;
use spirula_dialects::interfaces::is_speculatable;
use spirula_dialects::scf::ScfBuild;
use spirula_dialects::vector::VectorBuild;
use spirula_dialects::{rt, scf};
use spirula_ir::prelude::*;

use super::carried::empty_partial;
use super::estimate::{has_masked_tail, tail_lanes};
use super::speculation::all_of;
use super::{FlatAccess, Tools, Widener, body_ops, wide_time};
use crate::analysis::faults::checks_that_restart;
use crate::analysis::recurrences::{Recurrence, recurrences};
use crate::analysis::trips;
use crate::analysis::uniformity::{Variation, Variations, is_repeatable};
use crate::cpu::CpuTarget;
use crate::expand::vector::lanes_below;

const IN_ORDER: (&str, &str) = ("faults-in-order", "Of several checks, reports the one that would have failed first");

pub(in crate::cpu) const PASS: PassDef =
    PassDef::new("cpu-widen-loops", "Runs the picked loops on SIMD lanes", |m, root, options| {
        widen_loops(m, root, &CpuTarget::from_options(options)?, options.flag(IN_ORDER.0, false)?)
    })
    .with_options(&[CpuTarget::OPTION, IN_ORDER]);

/// Widens each loop that has an `rt.lanes` attribute. The threads of a kernel have no order for their faults to keep.
pub fn widen_loops(m: &mut Module, root: Op, target: &CpuTarget, faults_in_order: bool) -> Result<()> {
    let tools = &mut Tools { target: *target, scratch: Default::default(), ranges: Default::default() };
    for source in m.find_all::<scf::For>(root) {
        let is_possible = |&lanes: &i64| (2..=target.max_byte_lanes()).contains(&lanes) && lanes.count_ones() == 1;
        let Some(widest) = rt::lanes(m, source.0).filter(is_possible) else { continue };
        rt::clear_loop_marks(m, source.0);
        let Some(carried) = recurrences(m, source).filter(|_| trips::is_regular(m, source)) else { continue };
        let restarts = faults_in_order.then(|| checks_that_restart(m, source)).flatten().unwrap_or_default();
        let mut plan = |lanes, kind| {
            wide_time(m, target, &mut tools.ranges, source, lanes)
                .map(|_| Strip::plan(m, source, lanes, kind, &carried, &restarts))
        };
        let (wide, narrow) = (plan(widest, Kind::Speculative), tail_lanes(m, target, source, widest));
        let may_fail = wide.as_ref().is_some_and(|strip| !strip.foreseen.is_empty());
        // The second strip also runs where the first one's speculation fails, which may be often. A mask must be free
        // then.
        let kind = match has_masked_tail(m, target, source) && (target.has_masks || !may_fail) {
            true => Some(Kind::Masked),
            false if may_fail && target.has_gathers => Some(Kind::General),
            false => (narrow < widest).then_some(Kind::Speculative),
        };
        let strips: SmallVec<[Strip; 2]> = wide.into_iter().chain(kind.and_then(|kind| plan(narrow, kind))).collect();
        let b = &mut Builder::before(m, source);
        if strips.iter().all(|strip| strip.foreseen.is_empty() && strip.restarts.is_empty()) {
            one_after_another(b, source, &strips, tools);
        } else {
            widest_that_passes(b, source, &strips, tools);
        }
    }
    Ok(())
}

/// A loop for each width, which runs as many strips as fit and leaves the rest to the next.
fn one_after_another(b: &mut Builder, source: scf::For, strips: &[Strip], tools: &mut Tools) {
    let (mut lower, upper, step) = (source.lower_bound(b), source.upper_bound(b), source.step(b));
    let (mut left, mut carried) = (trips::constant_trip_count(b, source), source.init_args(b));
    let all_trips = trips::trip_count(b, lower, upper, step);
    for strip in strips {
        let lanes = strip.variations.lanes();
        if left.is_some_and(|left| left < if strip.is_masked() { 1 } else { lanes }) {
            continue;
        }
        let is_long = left.is_none_or(|left| left >= 2 * lanes) && !strip.is_masked();
        left = if strip.is_masked() { Some(0) } else { left.map(|left| left % lanes) };
        let done = b.with_const(IntOp::And, all_trips, -lanes);
        let end = if strip.is_masked() { upper } else { trips::counter_after(b, source, done, all_trips) };
        let partial = |(&recurrence, &init): (&Recurrence, &Value)| match recurrence {
            Recurrence::Reduction(it) if is_long => empty_partial(b, &tools.target, it, lanes).unwrap_or(init),
            _ => init,
        };
        let partials: Values = strip.recurrences.iter().zip(&carried).map(partial).collect();
        let wide_step = b.mul_const(step, lanes);
        let results = b.for_loop(lower, end, wide_step, &partials, |b, counter, so_far| {
            let mut widener = Widener::new(&strip.variations, tools);
            if strip.is_masked() {
                let left = trips::trip_count(b, counter, upper, step);
                widener.mask = Some(leading_lanes(b, &widener, left));
            }
            strip.start(b, &mut widener, counter);
            strip.finish(b, &mut widener, so_far, &mut Attempt::new(so_far))
        });
        for ((carried, result), recurrence) in carried.iter_mut().zip(results).zip(strip.recurrences) {
            *carried = match recurrence {
                Recurrence::Reduction(it) if b.ty(result) != b.ty(*carried) => {
                    b.reduction(it.kind, result, Some(*carried))
                }
                _ => result,
            };
        }
        lower = end;
    }
    match left {
        Some(0) => b.replace(source, &carried),
        _ => source.restart(b, lower, upper, &carried),
    }
}

/// The mask of a strip when so many iterations are left, which is at least one.
fn leading_lanes(b: &mut Builder, widener: &Widener, left: Value) -> Value {
    let count = b.with_const(IntOp::MinU, left, widener.lanes());
    let count = b.resize(count, Type::I32, false);
    lanes_below(b, count, widener.lanes())
}

/// One loop that counts iterations, and each time runs the widest strip whose speculation holds. If none does
/// it runs a masked strip, or else a few scalar iterations.
/// So the edge of a row costs little more than the iterations at the edge.
fn widest_that_passes(b: &mut Builder, source: scf::For, strips: &[Strip], tools: &mut Tools) {
    let few = tools.target.lanes(32);
    let (lower, step) = (source.lower_bound(b), source.step(b));
    let trips = trips::trip_count(b, lower, source.upper_bound(b), step);
    let mut inits: Values = smallvec![b.const_like(trips, 0)];
    inits.extend(source.init_args(b));
    let types = b.types_of(&inits);
    let goes_on = |b: &mut Builder, state: &[Value]| (b.cmpi(CmpIPredicate::Ult, state[0], trips), Values::from(state));
    let results = b.while_loop(&inits, goes_on, |b, state| {
        let (done, distance) = (state[0], b.muli(state[0], step));
        let (left, counter) = (b.subi(trips, done), b.addi(lower, distance));
        let mut attempt = |b: &mut Builder, strip: &Strip| {
            let (mut attempt, mut widener) = (Attempt::new(state), Widener::new(&strip.variations, tools));
            let mut count = b.const_like(left, widener.lanes());
            if strip.is_masked() {
                widener.mask = Some(leading_lanes(b, &widener, left));
                count = b.minui(left, count);
            } else {
                let fits = b.cmpi(CmpIPredicate::Uge, left, count);
                attempt.require(b, fits);
            }
            if let Some(passes) = strip.start(b, &mut widener, counter) {
                attempt.require(b, passes);
            }
            let carried = strip.finish(b, &mut widener, &state[1..], &mut attempt);
            let next = [b.addi(done, count)].into_iter().chain(carried).collect();
            attempt.finish(b, next)
        };
        let mut next = attempt(b, &strips[0]);
        let scalar = strips.iter().all(|strip| !strip.is_masked() || !strip.restarts.is_empty()).then_some(None);
        for narrower in strips[1..].iter().map(Some).chain(scalar) {
            let has_run = b.cmpi(CmpIPredicate::Ne, next[0], done);
            let fall_back = |b: &mut Builder| match narrower {
                Some(strip) => attempt(b, strip),
                None => run_a_few(b, source, few, [trips, left, counter], state),
            };
            next = b.if_else(has_run, &types, |_| next.clone(), fall_back);
        }
        next
    });
    b.replace(source, &results[1..]);
}

/// A strip that may give up before it has written anything. The loop's state then stays as it was.
struct Attempt<'s> {
    state: &'s [Value],
    /// The branches that the code is being built in.
    open: Vec<scf::If>,
}

impl<'s> Attempt<'s> {
    fn new(state: &'s [Value]) -> Self {
        Attempt { state, open: Vec::new() }
    }

    /// Goes on building where a condition holds, as it usually does.
    fn require(&mut self, b: &mut Builder, condition: Value) {
        let types = b.types_of(self.state);
        let branch = scf::If::build(b, condition, &types);
        rt::mark_likely(b, branch.0);
        b.fill_region(branch.else_region(b), &[], |b, _| scf::Yield::build(b, self.state));
        let region = branch.then_region(b);
        b.point = Point::End(b.append_block(region, &[]));
        self.open.push(branch);
    }

    /// Leaves the branches, and gives the next state.
    fn finish(self, b: &mut Builder, next: Values) -> Values {
        self.open.into_iter().rev().fold(next, |next, branch| {
            scf::Yield::build(b, &next);
            b.point = b.after(branch);
            b.results(branch).to_values()
        })
    }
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

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    /// It runs only if one test ahead of it shows that its indices step evenly.
    Speculative,
    /// Each access has its own test, and a gather or scatter to fall back on.
    General,
    /// As `General`, and it can run for fewer iterations than it has lanes.
    Masked,
}

/// A loop's body for a number of lanes.
struct Strip<'a> {
    source: scf::For,
    variations: Variations,
    kind: Kind,
    recurrences: &'a [Recurrence],
    /// The scalar ops that can run before all others, and so decide whether the strip runs.
    ahead: Vec<Op>,
    /// Their speculative results that are an access's index, or a check's condition.
    foreseen: Values,
    /// The checks at which it gives up if a lane fails, so that scalar code finds the earliest fault.
    restarts: &'a [rt::Check],
}

impl<'a> Strip<'a> {
    fn plan(
        m: &Module,
        source: scf::For,
        lanes: i64,
        kind: Kind,
        recurrences: &'a [Recurrence],
        restarts: &'a [rt::Check],
    ) -> Strip<'a> {
        let variations = Variations::across_iterations(m, source, lanes);
        let (body, mut ahead, mut foreseen) = (m.body(source), Vec::new(), Values::new());
        let mut later: FxHashSet<Value> = m.arguments(body)[1..].iter().copied().collect();
        let (mut has_written, mut has_checked) = (false, false);
        for op in body_ops(m, body).into_iter().filter(|_| kind == Kind::Speculative) {
            let is_scalar = |value: &Value| !later.contains(value) && variations.of(*value) != Variation::Varying;
            let has_operands = m.operands(op).iter().all(is_scalar) && m.results(op).all(|result| is_scalar(&result));
            if let Some(ok) = m.cast::<rt::Check>(op).map(|check| check.ok(m)) {
                foreseen.extend((is_scalar(&ok) && variations.of(ok).is_speculative()).then_some(ok));
                has_checked |= !(has_operands && variations.is_uniform(ok) && !has_written);
                ahead.extend((!has_checked).then_some(op));
                continue;
            }
            let is_safe = is_speculatable(m, op) || !has_checked && (!has_written || m.has(op, Traits::NO_EFFECTS));
            if has_operands && is_repeatable(m, op) && is_safe {
                let is_index =
                    |value, user| FlatAccess::of(m, &variations, user).is_some_and(|access| access.index == value);
                let is_wanted =
                    |&it: &Value| variations.of(it).is_speculative() && m.users(it).any(|user| is_index(it, user));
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
        Strip { source, variations, kind, recurrences, ahead, foreseen, restarts }
    }

    fn is_masked(&self) -> bool {
        self.kind == Kind::Masked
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
    fn finish(&self, b: &mut Builder, widener: &mut Widener, carried: &[Value], attempt: &mut Attempt) -> Values {
        let reductions = self
            .recurrences
            .iter()
            .filter_map(|it| if let Recurrence::Reduction(it) = it { Some(it.op) } else { None });
        let built: FxHashSet<Op> = self.ahead.iter().copied().chain(reductions).collect();
        let has_passed = |op| b.cast::<rt::Check>(op).is_some_and(|check| self.foreseen.contains(&check.ok(b)));
        let mut ops = body_ops(b, b.body(self.source));
        ops.retain(|&op| !has_passed(op) && !built.contains(&op));
        let (mut ops, mut next) = (&ops[..], Values::from(carried));
        let mut waiting: Vec<usize> = (0..next.len()).filter(|&at| self.recurrences[at].source().is_some()).collect();
        loop {
            let is_known = |b: &Builder, widener: &Widener, at: usize| {
                self.recurrences[at]
                    .source()
                    .is_some_and(|it| widener.has_built(it) || !b.is_defined_inside(it, self.source))
            };
            while let Some(found) = waiting.iter().position(|&at| is_known(b, widener, at)) {
                let at = waiting.swap_remove(found);
                let lanes;
                (lanes, next[at]) = widener.running_values(b, self.recurrences[at], carried[at]);
                widener.bind(&[self.source.iter_args(b)[at]], &[lanes]);
            }
            ops = match *ops {
                [] => break,
                [check, ref rest @ ..] if self.restarts.contains(&rt::Check(check)) => {
                    let ok = b.operand(check, 0);
                    let is_exact = self.kind == Kind::Speculative || !self.variations.of(ok).is_speculative();
                    let passes = if is_exact { widener.surely_all(b, ok) } else { widener.all_active(b, ok) };
                    attempt.require(b, passes);
                    widener.assume(b, passes);
                    widener.learn(b, ok);
                    rest
                }
                _ => widener.leading_ops(b, ops),
            };
        }
        for (next, recurrence) in next.iter_mut().zip(self.recurrences) {
            if let &Recurrence::Reduction(reduction) = recurrence {
                *next = widener.reduce(b, reduction, *next);
            }
        }
        next
    }
}
