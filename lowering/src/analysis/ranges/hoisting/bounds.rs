//! The least or greatest value of a sum over all iterations of a loop.
//!
//! Each atom that varies is replaced with its own bound, innermost first, until only values from
//! outside are left. What a bound takes for granted becomes a part of the test.

use spirula_dialects::arith::{ArithBuild, CmpIPredicate};
use spirula_dialects::scf;
use spirula_ir::prelude::*;

use super::{Hoisting, MODERATE};
use crate::analysis::ranges::{Atom, End, Facts, Form, Interval, Linear};

/// Each factor of a product may be this large.
const MODERATE_FACTOR: i64 = 1 << 31;

impl Hoisting {
    /// A sum of invariant atoms that is never beyond the given end of `sum`.
    pub(super) fn bound(&mut self, b: &mut Builder, facts: &mut Facts, sum: Linear, end: End) -> Option<Linear> {
        self.fuel = self.fuel.checked_sub(1).filter(|_| sum.is_within_limits())?;
        let Some(atom) = self.innermost_atom(b, &sum) else { return Some(sum) };
        let mut bounds: Vec<Linear> =
            facts.recent().filter_map(|position| self.bound_by_fact(b, facts, &sum, atom, end, position)).collect();
        bounds.extend(self.attempt(|it| it.bound_by_form(b, facts, &sum, atom, end)));
        // All of them hold, so the tightest does.
        self.pick(b, facts, bounds, end.opposite())
    }

    /// The varying atom to replace first. Its bounds hold only atoms that are defined before it.
    fn innermost_atom(&self, m: &Module, sum: &Linear) -> Option<Atom> {
        let nesting = |atom: Atom| {
            m.defining_block(atom.value()).and_then(|it| m.block_op(it)).map_or(0, |op| m.ancestors(op).count())
        };
        let varying = sum.terms.iter().map(|&(atom, _)| atom).filter(|&atom| !self.is_invariant(m, atom));
        varying.max_by_key(|&atom| (nesting(atom), m.defining_op(atom.value()).is_some()))
    }

    /// Uses a fact that limits the atom on the side that matters, and brings in nothing else that varies.
    fn bound_by_fact(
        &mut self,
        b: &mut Builder,
        facts: &mut Facts,
        sum: &Linear,
        atom: Atom,
        end: End,
        position: usize,
    ) -> Option<Linear> {
        let sign = if end.times(sum.factor(atom)) == End::Low { 1 } else { -1 };
        let fact = Some(facts.fact(position)).filter(|fact| fact.sum.factor(atom) == sign)?.clone();
        let limited = sum.replaced(atom, fact.sum.without(atom) * -sign);
        if limited.terms.iter().any(|&(other, _)| sum.factor(other) == 0 && !self.is_invariant(b, other)) {
            return None;
        }
        self.attempt(|it| {
            if let Some(provided) = fact.provided {
                it.require(b, facts, provided)?;
            }
            it.bound(b, facts, limited, end)
        })
    }

    /// Uses the way in which the atom is computed.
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
                    self.require_all(b, facts, operands.clone())?;
                }
                // A minimum is below each operand, but above only the lesser.
                let needs_both = is_min == (atom_end == End::Low);
                return self.bound_cases(
                    b,
                    facts,
                    operands.map(|operand| sum.replaced(atom, operand)),
                    end,
                    needs_both,
                );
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
            Form::Quotient(dividend, divisor) => self.quotient(b, facts, dividend, divisor, atom_end)?,
            Form::Reduced(..) if self.cancels_its_source(b, facts, sum, atom) => return None,
            Form::Reduced(most, provided) => {
                self.require_all(b, facts, [most.clone(), provided])?;
                if atom_end == End::Low { 0.into() } else { most }
            }
            Form::Product(factors) => self.product(b, facts, factors, atom_end)?,
            Form::Wrapping(inner, valid) => {
                self.require_all(b, facts, inner.margins(valid))?;
                inner
            }
            Form::Opaque => return None,
        };
        self.bound(b, facts, sum.replaced(atom, bound), end)
    }

    /// Whether a sum is like `x - x % n`. Bounding its terms apart gives a test that correct programs fail.
    fn cancels_its_source(&self, m: &Module, facts: &mut Facts, sum: &Linear, reduced: Atom) -> bool {
        let sources = m.defining_op(reduced.value()).map_or(&[][..], |op| m.operands(op));
        let terms = sources.iter().flat_map(|&source| facts.ranges.sum(m, source).terms);
        let mut varying = terms.filter(|&(atom, _)| !self.is_invariant(m, atom));
        varying.any(|(atom, factor)| factor.signum() * sum.factor(atom).signum() == -sum.factor(reduced).signum())
    }

    fn require_all(&mut self, b: &mut Builder, facts: &mut Facts, goals: [Linear; 2]) -> Option<()> {
        goals.into_iter().try_for_each(|goal| self.require(b, facts, goal))
    }

    /// A bound that holds for both sums, or else the tightest that holds for either.
    fn bound_cases(
        &mut self,
        b: &mut Builder,
        facts: &mut Facts,
        cases: [Linear; 2],
        end: End,
        needs_both: bool,
    ) -> Option<Linear> {
        let bounds = cases.map(|case| self.attempt(|it| it.bound(b, facts, case, end)));
        if needs_both {
            self.pick(b, facts, bounds.into_iter().collect::<Option<_>>()?, end)
        } else {
            self.pick(b, facts, bounds.into_iter().flatten().collect(), end.opposite())
        }
    }

    /// A bound of a loop's last count, which a constant step may keep well short of the loop's end.
    fn last_count(&mut self, b: &mut Builder, facts: &mut Facts, each: scf::For) -> Option<Linear> {
        let (first, last) = (facts.ranges.sum(b, each.lower_bound(b)), facts.ranges.sum(b, each.upper_bound(b)) - 1);
        let span = last.clone() - first.clone();
        let is_fixed = span.is_fixed_in(b, self.scope);
        let Some(step) = b.constant_int(each.step(b)).filter(|&step| step > 1 && is_fixed) else { return Some(last) };
        let ((span, _), step_value) = (self.build(b, facts, &span)?, b.const_index(step));
        Some(last - self.input(b.remui(span, step_value), Interval::new(0, step - 1), b))
    }

    fn quotient(
        &mut self,
        b: &mut Builder,
        facts: &mut Facts,
        dividend: Value,
        divisor: Linear,
        end: End,
    ) -> Option<Linear> {
        let dividend = facts.ranges.sum(b, dividend);
        let (dividend, most) = self.nonnegative_extreme(b, facts, dividend, end)?;
        self.require(b, facts, divisor.clone() - 1)?;
        let (divisor, _) = self.nonnegative_extreme(b, facts, divisor, end.opposite())?;
        // The test divides even where it is going to fail.
        let one = b.const_index(1);
        let divisor = b.maxsi(divisor, one);
        Some(self.input(b.divui(dividend, divisor), Interval::new(0, most.high.max(0)), b))
    }

    /// A bound of a product, whose factors the test keeps nonnegative, and small enough not to wrap.
    fn product(&mut self, b: &mut Builder, facts: &mut Facts, factors: [Value; 2], end: End) -> Option<Linear> {
        let (mut wanted, mut greatest) = (factors, factors);
        for (side, factor) in factors.into_iter().enumerate() {
            let factor = facts.ranges.sum(b, factor);
            (wanted[side], _) = self.nonnegative_extreme(b, facts, factor.clone(), end)?;
            (greatest[side], _) = self.nonnegative_extreme(b, facts, factor, End::High)?;
            let is_moderate = b.with_const(CmpIPredicate::Ule, greatest[side], MODERATE_FACTOR);
            self.require_value(b, is_moderate)?;
        }
        let [wanted, greatest] = [wanted, greatest].map(|[x, y]| b.muli(x, y));
        let type_limit = Interval::of_width(b.int_width(b.ty(factors[0]))?).high.min(MODERATE);
        let fits = b.with_const(CmpIPredicate::Ule, greatest, type_limit as i64);
        self.require_value(b, fits)?;
        Some(self.input(wanted, Interval::new(0, type_limit), b))
    }

    /// Requires a sum never to be negative, and builds an index that bounds it and is not negative either.
    fn nonnegative_extreme(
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
}
