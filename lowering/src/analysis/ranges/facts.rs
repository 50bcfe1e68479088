//! What holds at one place, and what follows from it.

use spirula_dialects::arith::{self, CmpIPredicate};
use spirula_dialects::eval::{self, IntOp, Operation};
use spirula_dialects::scf;
use spirula_ir::prelude::*;

use super::goals::{Order, comparison, shortcut};
use super::{Atom, End, Form, Interval, Linear, Ranges};
use crate::analysis::trips::while_steps;

/// How many of the latest facts a proof looks at.
const RECENT_FACTS: usize = 24;
/// How many atoms one line of a proof may replace.
const PROOF_DEPTH: u32 = 7;
/// How many lines a proof may try.
const PROOF_FUEL: u32 = 160;
/// How deep `and`, `or` and `not` are taken apart.
pub(super) const LOGIC_DEPTH: u32 = 8;

/// A 64-bit counter that starts this far from the end of its type never wraps around: in steps of at most
/// [`MAX_SAFE_STEP`], that takes decades.
const SAFE_DISTANCE: i128 = 1 << 62;
const MAX_SAFE_STEP: i128 = 2;

/// A sum that is not negative.
#[derive(Clone)]
pub(super) struct Fact {
    pub sum: Linear,
    /// It comes from an unsigned comparison, and holds only if this is not negative.
    pub provided: Option<Linear>,
}

/// The conditions that hold at a place. They are assumed on the way in, and forgotten on the way out.
#[derive(Default)]
pub struct Facts {
    /// What holds everywhere.
    pub ranges: Ranges,
    facts: Vec<Fact>,
    truths: Vec<Value>,
    is_true: SideTable<Value, bool>,
    fuel: u32,
}

/// The state of [`Facts`] to go back to.
#[derive(Clone, Copy)]
pub struct Mark {
    facts: usize,
    truths: usize,
}

impl From<Ranges> for Facts {
    fn from(ranges: Ranges) -> Facts {
        Facts { ranges, ..Facts::default() }
    }
}

impl Facts {
    /// The present state.
    pub fn mark(&self) -> Mark {
        Mark { facts: self.facts.len(), truths: self.truths.len() }
    }

    /// Forgets what was assumed since the mark.
    pub fn forget(&mut self, Mark { facts, truths }: Mark) {
        self.facts.truncate(facts);
        self.truths.drain(truths..).for_each(|condition| self.is_true[condition] = false);
    }

    /// Does something while a condition is assumed to have a value.
    pub fn assuming<T>(&mut self, m: &Module, condition: Value, value: bool, work: impl FnOnce(&mut Facts) -> T) -> T {
        let mark = self.mark();
        self.assume(m, condition, value);
        let result = work(self);
        self.forget(mark);
        result
    }

    /// Takes a condition to have a value from now on.
    pub fn assume(&mut self, m: &Module, condition: Value, value: bool) {
        self.assume_within(m, condition, value, LOGIC_DEPTH);
    }

    /// Takes a sum not to be negative from now on.
    fn assume_nonnegative(&mut self, sum: Linear) {
        self.facts.push(Fact { sum, provided: None });
    }

    fn assume_within(&mut self, m: &Module, condition: Value, value: bool, depth: u32) {
        if value && !std::mem::replace(&mut self.is_true[condition], true) {
            self.truths.push(condition);
        }
        match eval::producer(m, condition) {
            _ if depth == 0 => {}
            Some((Operation::Int(op @ (IntOp::And | IntOp::Or)), parts)) if value == (op == IntOp::And) => {
                parts.iter().for_each(|&part| self.assume_within(m, part, value, depth - 1));
            }
            Some((Operation::Int(IntOp::Xor), &[part, one])) if m.constant(one) == Some(Attr::TRUE) => {
                self.assume_within(m, part, !value, depth - 1);
            }
            _ => match comparison(m, condition) {
                Some((predicate, a, b)) => {
                    self.assume_comparison(m, if value { predicate } else { predicate.inverted() }, a, b);
                }
                None => _ = self.assume_short_circuit(m, condition, value, depth - 1),
            },
        }
    }

    /// If one arm of a branch never gives this value, the other has run, as in `a && b`.
    fn assume_short_circuit(&mut self, m: &Module, condition: Value, value: bool, depth: u32) -> Option<()> {
        let Definition::Result(op, position) = m.definition(condition) else { return None };
        let branch = m.cast::<scf::If>(op)?;
        let arms = [branch.then_block(m), branch.else_block(m)?].map(|arm| scf::yielded(m, arm)[position]);
        let other = arms.iter().position(|&arm| arith::constant_bits(m, arm) == Some((!value).into()))?;
        self.assume_within(m, branch.condition(m), other == 1, depth);
        let start = self.facts.len();
        self.assume_within(m, arms[1 - other], value, depth);
        self.carry_out(m, start, op, &[]);
        Some(())
    }

    /// Assumes what holds on the way into a region of an `scf.while`: its counters have not turned back, and in
    /// the body its condition is true.
    pub(super) fn enter_while(&mut self, m: &Module, each: scf::While, is_body: bool) {
        let start = self.facts.len();
        for (position, (&carried, &init)) in m.arguments(m.body(each)).iter().zip(m.operands(each)).enumerate() {
            let steps = (self.ranges.width(m, carried) == Some(64)).then(|| while_steps(m, each, position)).flatten();
            let goes = |&sign: &i128| steps.is_some_and(|it| it.times(sign).is_within(Interval::new(0, MAX_SAFE_STEP)));
            if let Some(sign) = [1, -1].into_iter().find(goes) {
                let init = self.ranges.sum(m, init) * sign;
                let sum = self.ranges.sum(m, carried) * sign - init.clone();
                self.facts.push(Fact { sum, provided: Some(Linear::from(SAFE_DISTANCE) - init) });
            }
        }
        if is_body {
            let (&condition, handed) = scf::yielded(m, m.body(each)).split_first().expect("the condition comes first");
            self.assume(m, condition, true);
            let received = m.arguments(each.after_block(m)).iter().copied();
            self.carry_out(m, start, each.0, &handed.iter().copied().zip(received).collect::<Vec<_>>());
        }
    }

    /// Restates the facts from `start` on for a place that sees of the values inside `op` only these, under new names.
    fn carry_out(&mut self, m: &Module, start: usize, op: Op, names: &[(Value, Value)]) {
        let restate = |sum: &Linear| {
            sum.terms.iter().try_fold(Linear::from(sum.constant), |total, &(atom, factor)| {
                let atom = match names.iter().find(|name| Atom::Value(name.0) == atom) {
                    Some(&(_, name)) => Atom::Value(name),
                    None => Some(atom).filter(|atom| !m.is_defined_inside(atom.value(), op))?,
                };
                Some(total + Linear::from(atom) * factor)
            })
        };
        for Fact { sum, provided } in self.facts.split_off(start) {
            let provided = provided.map_or(Some(None), |provided| restate(&provided).map(Some));
            self.facts.extend(restate(&sum).zip(provided).map(|(sum, provided)| Fact { sum, provided }));
        }
    }

    fn assume_comparison(&mut self, m: &Module, predicate: CmpIPredicate, a: Value, b: Value) {
        let Some(order) = Order::of(predicate, a, b) else {
            let difference = self.ranges.sum(m, a) - self.ranges.sum(m, b);
            for side in [difference.clone(), difference * -1] {
                if predicate == CmpIPredicate::Eq {
                    self.assume_nonnegative(side);
                } else if self.is_nonnegative(m, &side) {
                    self.assume_nonnegative(side - 1);
                }
            }
            return;
        };
        let slack = self.ranges.slack(m, order);
        if order.is_signed {
            return self.assume_nonnegative(slack);
        }
        let provided = (self.ranges.interval(m, order.greater).low < 0).then(|| self.ranges.sum(m, order.greater));
        let lesser = self.ranges.sum(m, order.lesser);
        self.facts.extend([slack, lesser].map(|sum| Fact { sum, provided: provided.clone() }));
    }

    /// The positions of the facts that a proof may use, the latest first.
    pub(super) fn recent(&self) -> impl Iterator<Item = usize> + use<> {
        (self.facts.len().saturating_sub(RECENT_FACTS)..self.facts.len()).rev()
    }

    pub(super) fn fact(&self, position: usize) -> &Fact {
        &self.facts[position]
    }

    /// Whether a condition is sure to be true here.
    pub fn holds(&mut self, m: &Module, condition: Value) -> bool {
        self.holds_within(m, condition, LOGIC_DEPTH)
    }

    fn holds_within(&mut self, m: &Module, condition: Value, depth: u32) -> bool {
        if self.is_true[condition] || m.constant(condition) == Some(Attr::TRUE) {
            return true;
        }
        match eval::producer(m, condition) {
            _ if depth == 0 => false,
            Some((Operation::Int(IntOp::And), parts)) => {
                parts.iter().all(|&part| self.holds_within(m, part, depth - 1))
            }
            Some((Operation::Int(IntOp::Or), parts)) => parts.iter().any(|&part| self.holds_within(m, part, depth - 1)),
            _ => match shortcut(m, condition) {
                Some(part) => self.holds_within(m, part, depth - 1),
                None => self.holds_by_intervals(m, condition) || self.holds_by_proof(m, condition),
            },
        }
    }

    /// Most checks are settled here, with no sum built.
    fn holds_by_intervals(&mut self, m: &Module, condition: Value) -> bool {
        let Some((predicate, a, b)) = comparison(m, condition) else { return false };
        let order = Order::of(predicate, a, b);
        let [lesser, greater] =
            order.map_or([a, b], |it| [it.lesser, it.greater]).map(|it| self.ranges.interval(m, it));
        match order {
            Some(order) => {
                (order.is_signed || lesser.low >= 0) && lesser.high + i128::from(order.is_strict) <= greater.low
            }
            None => predicate == CmpIPredicate::Ne && (lesser.high < greater.low || greater.high < lesser.low),
        }
    }

    fn holds_by_proof(&mut self, m: &Module, condition: Value) -> bool {
        self.ranges.goals(m, condition).is_some_and(|goals| goals.iter().all(|goal| self.is_nonnegative(m, goal)))
    }

    /// Whether a sum is sure not to be negative here.
    pub fn is_nonnegative(&mut self, m: &Module, sum: &Linear) -> bool {
        if self.fuel > 0 {
            // A proof has assumed a condition, and so asks again.
            return self.prove(m, sum, 1);
        }
        self.fuel = PROOF_FUEL;
        // A short proof is found before the fuel goes into long ones.
        let is_proven = [2, PROOF_DEPTH].into_iter().any(|depth| self.prove(m, sum, depth));
        self.fuel = 0;
        is_proven
    }

    fn prove(&mut self, m: &Module, goal: &Linear, depth: u32) -> bool {
        let interval = self.ranges.sum_interval(m, goal);
        if interval.low >= 0 || interval.high < 0 || depth == 0 || self.fuel <= 1 || !goal.is_within_limits() {
            return interval.low >= 0;
        }
        self.fuel -= 1;
        self.recent().any(|position| self.prove_by_fact(m, goal, position, depth - 1))
            || goal.terms.iter().any(|&(atom, _)| self.prove_by_form(m, goal, atom, depth - 1))
    }

    /// Takes a multiple of a fact from the goal, so that an atom cancels.
    fn prove_by_fact(&mut self, m: &Module, goal: &Linear, position: usize, depth: u32) -> bool {
        let fact = &self.facts[position];
        let multiple = |&(atom, factor): &(Atom, i128)| {
            let wanted = goal.factor(atom);
            Some(wanted / factor).filter(|&multiple| multiple > 0 && wanted % factor == 0)
        };
        let Some(multiple) = fact.sum.terms.iter().find_map(multiple) else { return false };
        let (rest, provided) = (goal.clone() - fact.sum.clone() * multiple, fact.provided.clone());
        self.prove(m, &rest, depth) && provided.is_none_or(|provided| self.prove(m, &provided, depth))
    }

    /// Replaces an atom with the bound at which the goal is least.
    fn prove_by_form(&mut self, m: &Module, goal: &Linear, atom: Atom, depth: u32) -> bool {
        let end = End::Low.times(goal.factor(atom));
        let with = |it: &mut Facts, bound: Linear| it.prove(m, &goal.replaced(atom, bound), depth);
        let with_value = |it: &mut Facts, bound: Value| {
            let bound = it.ranges.sum(m, bound);
            with(it, bound)
        };
        let is_nonnegative = |it: &mut Facts, value: Value| {
            let sum = it.ranges.sum(m, value);
            it.prove(m, &sum, depth)
        };
        match self.ranges.form(m, atom) {
            Form::Counter(each) if end == End::Low => with_value(self, each.lower_bound(m)),
            Form::Counter(each) => {
                let last = self.ranges.sum(m, each.upper_bound(m)) - 1;
                with(self, last)
            }
            Form::Extreme { is_min, is_signed, operands } => {
                let mut cases = operands.into_iter().map(|operand| with_value(self, operand));
                let holds = if is_min == (end == End::High) { cases.any(|it| it) } else { cases.all(|it| it) };
                holds && (is_signed || operands.into_iter().all(|operand| is_nonnegative(self, operand)))
            }
            Form::Select(condition, operands) => (operands.into_iter().zip([true, false]))
                .all(|(operand, value)| self.assuming(m, condition, value, |it| with_value(it, operand))),
            Form::Quotient(dividend, divisor) => {
                let Some(divisor) = divisor.as_constant().filter(|it| (1..=Linear::MAX_FACTOR).contains(it)) else {
                    return false;
                };
                // The goal is an integer, so a multiple of it may fall short by less than one step.
                let scaled = self.ranges.sum(m, dividend) - if end == End::Low { divisor - 1 } else { 0 };
                let goal = goal.without(atom) * divisor + scaled * goal.factor(atom) + (divisor - 1);
                self.prove(m, &goal, depth) && is_nonnegative(self, dividend)
            }
            Form::Reduced(most, provided) => {
                with(self, if end == End::Low { 0.into() } else { most.clone() })
                    && [most, provided].iter().all(|sum| self.prove(m, sum, depth))
            }
            Form::Wrapping(sum, valid) => {
                let room = sum.margins(valid);
                with(self, sum) && room.iter().all(|room| self.prove(m, room, depth))
            }
            Form::Product(_) | Form::Opaque => false,
        }
    }
}
