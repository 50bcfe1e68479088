//! Conditions inside a loop, as tests that run once before it.
//!
//! An atom that varies in the loop is replaced with its least or greatest value over all
//! iterations, until only values from outside are left. The test also requires those to be of
//! moderate size, so that its own arithmetic cannot overflow.

use spirula_dialects::arith::{ArithBuild, CmpIPredicate};
use spirula_dialects::eval::{self, IntOp, Operation};
use spirula_dialects::scf;
use spirula_ir::prelude::*;

use super::facts::LOGIC_DEPTH;
use super::goals::shortcut;
use super::{Atom, End, Facts, Form, Interval, Linear};

/// A value from outside may be this large in magnitude.
const MODERATE: i128 = 1 << 36;
/// Each factor of a product may be this large.
const MODERATE_FACTOR: i64 = 1 << 31;
/// How many atoms may be replaced for one question.
const FUEL: u32 = 200;

/// A test that is being built before a loop.
pub struct Hoisting {
    scope: Op,
    /// What the test requires so far.
    conditions: Vec<Value>,
    /// The sums that those conditions keep from being negative.
    required: Vec<Linear>,
    /// Each atom that the test has read, with what is known of it if the test passes.
    inputs: Vec<(Atom, Interval)>,
    fuel: u32,
}

impl Hoisting {
    /// An empty test before `scope`.
    pub fn new(scope: impl Into<Op>) -> Hoisting {
        Hoisting { scope: scope.into(), conditions: Vec::new(), required: Vec::new(), inputs: Vec::new(), fuel: 0 }
    }

    /// Whether an atom has one value in all iterations, and has it before the loop.
    pub fn is_invariant(&self, m: &Module, atom: Atom) -> bool {
        !m.is_defined_inside(atom.value(), self.scope)
    }

    /// The whole test; `None` if it requires nothing.
    pub fn finish(self, m: &mut Module) -> Option<Value> {
        let b = &mut Builder::before(m, self.scope);
        self.conditions.into_iter().reduce(|all, condition| b.andi(all, condition))
    }

    /// Tries something, and takes back what it required if it fails. What it built is left unused.
    pub fn attempt<T>(&mut self, work: impl FnOnce(&mut Hoisting) -> Option<T>) -> Option<T> {
        let lengths = (self.conditions.len(), self.required.len(), self.inputs.len());
        let found = work(self);
        if found.is_none() {
            self.conditions.truncate(lengths.0);
            self.required.truncate(lengths.1);
            self.inputs.truncate(lengths.2);
        }
        found
    }

    /// Extends the test so that it implies a condition at the place that `facts` describe, if it can.
    pub fn imply(&mut self, m: &mut Module, facts: &mut Facts, condition: Value) -> bool {
        self.attempt(|it| it.imply_within(m, facts, condition, LOGIC_DEPTH)).is_some()
    }

    fn imply_within(&mut self, m: &mut Module, facts: &mut Facts, condition: Value, depth: u32) -> Option<()> {
        if facts.holds(m, condition) {
            return Some(());
        }
        if self.is_invariant(m, Atom::Value(condition)) {
            return self.require_value(m, condition);
        }
        let depth = depth.checked_sub(1)?;
        match (eval::producer(m, condition), shortcut(m, condition)) {
            (Some((Operation::Int(IntOp::And), &[a, b])), _) => {
                [a, b].into_iter().try_for_each(|part| self.imply_within(m, facts, part, depth))
            }
            (Some((Operation::Int(IntOp::Or), &[a, b])), _) => {
                [a, b].into_iter().find_map(|part| self.attempt(|it| it.imply_within(m, facts, part, depth)))
            }
            (_, Some(part)) => self.imply_within(m, facts, part, depth),
            _ => facts.ranges.goals(m, condition)?.into_iter().try_for_each(|goal| self.imply_natural(m, facts, goal)),
        }
    }

    /// Extends the test with a condition that is defined before the loop.
    pub fn require_value(&mut self, m: &Module, condition: Value) -> Option<()> {
        if m.constant(condition) != Some(Attr::TRUE) && !self.conditions.contains(&condition) {
            self.conditions.push(condition);
        }
        (m.constant(condition) != Some(Attr::FALSE)).then_some(())
    }

    /// Extends the test so that a sum is never negative at the place that `facts` describe.
    pub fn imply_natural(&mut self, m: &mut Module, facts: &mut Facts, goal: Linear) -> Option<()> {
        self.fuel = FUEL;
        self.attempt(|it| it.require(&mut Builder::before(m, it.scope), facts, goal))
    }

    /// An index that is never beyond the given end of a sum, if the test passes.
    pub fn extreme(&mut self, m: &mut Module, facts: &mut Facts, sum: Linear, end: End) -> Option<Value> {
        self.fuel = FUEL;
        let b = &mut Builder::before(m, self.scope);
        self.attempt(|it| {
            it.bound(b, facts, sum, end).and_then(|bound| it.build(b, facts, &bound)).map(|built| built.0)
        })
    }

    fn require(&mut self, b: &mut Builder, facts: &mut Facts, goal: Linear) -> Option<()> {
        if facts.is_natural(b, &goal) {
            return Some(());
        }
        let least = self.bound(b, facts, goal, End::Low)?;
        let is_weaker = |earlier: &Linear| (least.clone() - earlier.clone()).as_constant().is_some_and(|gap| gap >= 0);
        let interval = self.read(b, facts, &least);
        if interval.low >= 0 || self.required.iter().any(is_weaker) {
            return Some(());
        }
        (interval.high >= 0).then_some(())?;
        let (value, _) = self.build(b, facts, &least)?;
        let condition = b.with_const(CmpIPredicate::Sge, value, 0);
        self.required.push(least);
        self.require_value(b, condition)
    }

    /// A sum of invariant atoms that is never beyond the given end of `sum`.
    fn bound(&mut self, b: &mut Builder, facts: &mut Facts, sum: Linear, end: End) -> Option<Linear> {
        self.fuel = self.fuel.checked_sub(1).filter(|_| sum.is_tame())?;
        // An atom's bounds hold only atoms that are defined before it, so the innermost goes first.
        let nesting = |atom: Atom| {
            b.defining_block(atom.value()).and_then(|it| b.block_op(it)).map_or(0, |op| b.ancestors(op).count())
        };
        let varying = sum.terms.iter().map(|term| term.0).filter(|&atom| !self.is_invariant(b, atom));
        let Some(atom) = varying.max_by_key(|&atom| (nesting(atom), b.defining_op(atom.value()).is_some())) else {
            return Some(sum);
        };

        let atom_end = end.times(sum.factor(atom));
        let mut bounds = Vec::new();
        for position in facts.recent() {
            let fact = facts.fact(position).clone();
            let sign = if atom_end == End::Low { 1 } else { -1 };
            let by_fact = sum.replaced(atom, fact.sum.without(atom) * -sign);
            let is_new = |term: &(Atom, i128)| sum.factor(term.0) == 0 && !self.is_invariant(b, term.0);
            if fact.sum.factor(atom) == sign && !by_fact.terms.iter().any(is_new) {
                bounds.extend(self.attempt(|it| {
                    fact.provided.map_or(Some(()), |provided| it.require(b, facts, provided))?;
                    it.bound(b, facts, by_fact, end)
                }));
            }
        }
        bounds.extend(self.attempt(|it| it.bound_by_form(b, facts, &sum, atom, end)));
        let tightest = if end == End::Low { End::High } else { End::Low };
        self.pick(b, facts, bounds, tightest)
    }

    fn bound_by_form(
        &mut self,
        b: &mut Builder,
        facts: &mut Facts,
        sum: &Linear,
        atom: Atom,
        end: End,
    ) -> Option<Linear> {
        let atom_end = end.times(sum.factor(atom));
        let bound = match facts.ranges.form(b, atom) {
            Form::Counter(each) if atom_end == End::Low => facts.ranges.sum(b, each.lower_bound(b)),
            Form::Counter(each) => self.last_count(b, facts, each)?,
            Form::Extreme { is_min, is_signed, operands } => {
                let operands = operands.map(|operand| facts.ranges.sum(b, operand));
                if !is_signed {
                    operands.iter().try_for_each(|operand| self.require(b, facts, operand.clone()))?;
                }
                // A minimum is below each operand, but above only the lesser.
                let needs_both = is_min == (atom_end == End::Low);
                let cases =
                    operands.map(|operand| self.attempt(|it| it.bound(b, facts, sum.replaced(atom, operand), end)));
                (!needs_both || !cases.contains(&None)).then_some(())?;
                let which = if needs_both { end } else { end.times(-1) };
                return self.pick(b, facts, cases.into_iter().flatten().collect(), which);
            }
            Form::Select(condition, operands) => {
                let case = |(operand, value)| {
                    let mark = facts.mark();
                    facts.assume(b, condition, value);
                    let case = sum.replaced(atom, facts.ranges.sum(b, operand));
                    let bound = self.bound(b, facts, case, end);
                    facts.forget(mark);
                    bound
                };
                let cases = operands.into_iter().zip([true, false]).map(case).collect::<Option<_>>()?;
                return self.pick(b, facts, cases, end);
            }
            Form::Quotient(dividend, divisor) => {
                let dividend = facts.ranges.sum(b, dividend);
                let (dividend, most) = self.natural_extreme(b, facts, dividend, atom_end)?;
                self.require(b, facts, divisor.clone() - 1)?;
                let (divisor, _) = self.natural_extreme(b, facts, divisor, atom_end.times(-1))?;
                let one = b.const_index(1);
                let divisor = b.maxsi(divisor, one);
                self.input(b.divui(dividend, divisor), Interval::new(0, most.high.max(0)), b)
            }
            Form::Reduced(most, provided) => {
                [most.clone(), provided].into_iter().try_for_each(|sum| self.require(b, facts, sum))?;
                if atom_end == End::Low { 0.into() } else { most }
            }
            Form::Product(factors) => self.product(b, facts, factors, atom_end)?,
            Form::Wrapping(inner, valid) => {
                self.require(b, facts, inner.clone() - valid.low)?;
                self.require(b, facts, Linear::from(valid.high) - inner.clone())?;
                inner
            }
            Form::Opaque => return None,
        };
        self.bound(b, facts, sum.replaced(atom, bound), end)
    }

    /// A bound of a loop's last count, which a constant step may keep well short of the loop's end.
    fn last_count(&mut self, b: &mut Builder, facts: &mut Facts, each: scf::For) -> Option<Linear> {
        let (first, last) = (facts.ranges.sum(b, each.lower_bound(b)), facts.ranges.sum(b, each.upper_bound(b)) - 1);
        let span = last.clone() - first.clone();
        let is_fixed = span.terms.iter().all(|term| self.is_invariant(b, term.0));
        let Some(step) = b.constant_int(each.step(b)).filter(|&step| step > 1 && is_fixed) else { return Some(last) };
        let ((span, _), step_value) = (self.build(b, facts, &span)?, b.const_index(step));
        Some(last - self.input(b.remui(span, step_value), Interval::new(0, step - 1), b))
    }

    fn product(&mut self, b: &mut Builder, facts: &mut Facts, factors: [Value; 2], end: End) -> Option<Linear> {
        let mut extremes = [factors; 2];
        for (side, factor) in factors.into_iter().enumerate() {
            let factor = facts.ranges.sum(b, factor);
            for (row, end) in [end, End::High].into_iter().enumerate() {
                extremes[row][side] = self.natural_extreme(b, facts, factor.clone(), end)?.0;
            }
            let is_moderate = b.with_const(CmpIPredicate::Ule, extremes[1][side], MODERATE_FACTOR);
            self.require_value(b, is_moderate)?;
        }
        let [wanted, greatest] = extremes.map(|[x, y]| b.muli(x, y));
        let type_limit = Interval::of_width(b.int_width(b.ty(factors[0]))?).high.min(MODERATE);
        let fits = b.with_const(CmpIPredicate::Ule, greatest, type_limit as i64);
        self.require_value(b, fits)?;
        Some(self.input(wanted, Interval::new(0, type_limit), b))
    }

    /// Requires a sum never to be negative, and builds an index that bounds it and is not negative either.
    fn natural_extreme(
        &mut self,
        b: &mut Builder,
        facts: &mut Facts,
        sum: Linear,
        end: End,
    ) -> Option<(Value, Interval)> {
        self.require(b, facts, sum.clone())?;
        let bound = self.bound(b, facts, sum, end)?;
        let ((value, interval), zero) = (self.build(b, facts, &bound)?, b.const_index(0));
        Some((if interval.low < 0 { b.maxsi(value, zero) } else { value }, interval))
    }

    /// The least or the greatest of some invariant sums.
    fn pick(&mut self, b: &mut Builder, facts: &mut Facts, sums: Vec<Linear>, end: End) -> Option<Linear> {
        let mut sums = sums.into_iter();
        let first = sums.next()?;
        sums.try_fold(first, |x, y| {
            let gap = self.read(b, facts, &(x.clone() - y.clone()));
            if gap.low >= 0 || gap.high <= 0 {
                return Some(if (gap.low >= 0) == (end == End::High) { x } else { y });
            }
            let ((x, first), (y, second)) = (self.build(b, facts, &x)?, self.build(b, facts, &y)?);
            let picked = if end == End::Low { b.minsi(x, y) } else { b.maxsi(x, y) };
            Some(self.input(picked, first.hull(second), b))
        })
    }

    /// Lets a value that the test has computed stand in sums.
    fn input(&mut self, value: Value, interval: Interval, m: &Module) -> Linear {
        if let Some(constant) = m.constant_int(value) {
            return i128::from(constant).into();
        }
        self.inputs.push((Atom::Value(value), interval));
        Atom::Value(value).into()
    }

    /// The values that an invariant sum may have if the test passes, which now limits its atoms.
    fn read(&mut self, b: &mut Builder, facts: &mut Facts, sum: &Linear) -> Interval {
        let constant = Interval::new(sum.constant, sum.constant);
        sum.terms
            .iter()
            .fold(constant, |total, &(atom, factor)| total.plus(self.read_atom(b, facts, atom).times(factor)))
    }

    fn read_atom(&mut self, b: &mut Builder, facts: &mut Facts, atom: Atom) -> Interval {
        if let Some(&(_, interval)) = self.inputs.iter().find(|input| input.0 == atom) {
            return interval;
        }
        let known = facts.ranges.atom_interval(b, atom);
        let interval = Interval::new(known.low.clamp(-MODERATE, MODERATE), known.high.clamp(-MODERATE, MODERATE));
        if interval != known {
            let above_least = (Linear::from(atom) - interval.low).build(b);
            self.conditions.push(b.with_const(CmpIPredicate::Ule, above_least, (interval.high - interval.low) as i64));
        }
        self.inputs.push((atom, interval));
        interval
    }

    /// Computes an invariant sum as an index, unless that might overflow.
    fn build(&mut self, b: &mut Builder, facts: &mut Facts, sum: &Linear) -> Option<(Value, Interval)> {
        let interval = Some(self.read(b, facts, sum)).filter(|interval| interval.is_within(Interval::of_width(64)))?;
        Some((sum.build(b), interval))
    }
}
