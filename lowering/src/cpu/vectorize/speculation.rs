//! Scalar code for values that step evenly, with the tests of those that only usually do.

use smallvec::SmallVec;
use spirula_dialects::arith::{self, ArithBuild, CmpIPredicate};
use spirula_dialects::eval::IntOp;
use spirula_dialects::rt;
use spirula_ir::prelude::*;

use super::values::{Stepped, any};
use super::{Widener, copy_with};
use crate::analysis::addresses::WrappingSum;
use crate::analysis::ranges::Interval;
use crate::analysis::uniformity::{Guard, Variation, extremes, has_safe_divisor, is_division, reads_signed};

/// How many `andi`s deep a condition is taken apart.
const MAX_CONJUNCTION_DEPTH: usize = 6;

/// The conjunction of tests, where `None` always passes.
pub(super) fn all_of(b: &mut Builder, tests: impl IntoIterator<Item = Option<Value>>) -> Option<Value> {
    tests.into_iter().flatten().reduce(|so_far, test| b.andi(so_far, test))
}

impl Widener<'_> {
    /// The test of a value's speculation, unless it has none or has passed it.
    pub(super) fn pending_test(&self, value: Value) -> Option<Value> {
        self.stepped(value).test.filter(|test| !self.passed.contains(test))
    }

    /// Notes that a test, and so each test that it is made of, has passed.
    pub(super) fn assume(&mut self, m: &Module, test: Value) {
        let mut next = self.passed.len();
        self.passed.push(test);
        while let Some(&test) = self.passed.get(next) {
            for &part in m.defined_by::<arith::AndI>(test).map_or(&[][..], |both| m.operands(both)) {
                if !self.passed.contains(&part) {
                    self.passed.push(part);
                }
            }
            next += 1;
        }
    }

    /// Builds `expected` for when `test` passes, and otherwise runs `op` lane by lane. Both give
    /// the op's results as vectors.
    pub(super) fn unless_surprised(
        &mut self,
        b: &mut Builder,
        test: Option<Value>,
        op: Op,
        expected: impl FnOnce(&mut Self, &mut Builder) -> Values,
    ) -> Values {
        self.if_likely(b, test, &b.result_types(op), expected, |this, b| this.serially(b, op))
    }

    /// Builds two ways to vectors with lanes of these types, for when `test` passes and when it does not.
    pub(super) fn if_likely(
        &mut self,
        b: &mut Builder,
        test: Option<Value>,
        lanes: &[Type],
        expected: impl FnOnce(&mut Self, &mut Builder) -> Values,
        otherwise: impl FnOnce(&mut Self, &mut Builder) -> Values,
    ) -> Values {
        let Some(test) = test else { return expected(self, b) };
        let assuming = |this: &mut Self, b: &mut Builder| {
            this.assume(b, test);
            expected(this, b)
        };
        let branch = self.branch(b, test, lanes, assuming, otherwise);
        rt::mark_likely(b, branch);
        b.results(branch).to_values()
    }

    /// Builds an op for the first lane alone.
    pub(super) fn stepping_op(&mut self, b: &mut Builder, op: Op) {
        let operands = Values::from(b.operands(op));
        let mut firsts: Values = operands.iter().map(|&operand| self.first(operand)).collect();
        let Some(result) = b.results(op).next().filter(|&result| !self.variations.is_uniform(result)) else {
            let copy = copy_with(b, op, &firsts);
            return self.bind(&b.results(op).to_values(), &b.results(copy).to_values());
        };
        let mut test = all_of(b, operands.iter().map(|&operand| self.pending_test(operand)));
        if is_division(b, op) && reads_signed(b, op) && !has_safe_divisor(b, op) {
            // No check has seen a speculative dividend, so -1 could overflow.
            let one = b.const_int(b.ty(result), 1);
            let is_positive = b.cmpi(CmpIPredicate::Sge, firsts[1], one);
            test = all_of(b, [test, Some(is_positive)]);
            firsts[1] = b.maxsi(firsts[1], one);
        }
        let at_lane = |b: &mut Builder, lane: i64| {
            let step = |(&operand, &first): (&Value, &Value)| match self.variations.of(operand).stride() {
                Some(0) => first,
                _ => self.lane(b, operand, lane),
            };
            let operands: Values = operands.iter().zip(&firsts).map(step).collect();
            let copy = copy_with(b, op, &operands);
            b.result(copy, 0)
        };
        let first = at_lane(b, 0);
        let second = self.variations.offsets(result).is_none().then(|| at_lane(b, 1));
        let own_test = match self.variations.steps(b, op).map_or(Guard::None, |(_, guard)| guard) {
            Guard::None => None,
            Guard::Endpoints { signed } => {
                let span = self.variations.of(result).stride().unwrap_or(0) * (self.lanes() - 1);
                let (actual, assumed) = (at_lane(b, self.lanes() - 1), b.add_const(first, span));
                let agree = b.cmpi(CmpIPredicate::Eq, actual, assumed);
                let monotonic = self.never_wrap(b, &operands, signed);
                // An extension that wraps misses its last lane, so it needs just one of the two.
                if operands.len() == 1 { monotonic } else { all_of(b, [monotonic, Some(agree)]) }
            }
            Guard::Aligned { block, signed } => {
                let sign = u128::from(signed) << (b.int_width(b.ty(result)).unwrap_or(64) - 1);
                let tested = b.const_bits(b.ty(result), sign | (block - 1) as u128);
                let bits = b.andi(firsts[0], tested);
                Some(b.with_const(CmpIPredicate::Eq, bits, 0))
            }
            Guard::Extremes { signed } => {
                let uneven = usize::from(self.variations.of(operands[0]).stride() == Some(0));
                let offsets = self.variations.offsets(operands[uneven]).expect("it has a pattern");
                let lanes = extremes(&offsets).map(|end| offsets.iter().position(|&it| it == end).unwrap_or(0) as i64);
                let [least, most] = lanes.map(|lane| self.lane(b, operands[uneven], lane));
                let in_order = b.cmpi(if signed { CmpIPredicate::Sle } else { CmpIPredicate::Ule }, least, most);
                let ends = (operands.len() > 1).then(|| lanes.map(|lane| at_lane(b, lane)));
                let agree = ends.map(|[low, high]| b.cmpi(CmpIPredicate::Eq, low, high));
                all_of(b, [Some(in_order), agree])
            }
            Guard::NeverEqual => self.never_equal(b, operands[0], operands[1]),
            Guard::LowBits { stepping, block, ones } => {
                self.only_low_bits_change(b, operands[stepping], firsts[1 - stepping], block, ones)
            }
            Guard::Selects(true) => Some(firsts[0]),
            Guard::Selects(false) => Some(b.not(firsts[0])),
        };
        let test = all_of(b, [test, own_test]);
        self.stepped.insert(result, Stepped { first, second, test });
    }

    /// Tests that no value wraps around between its first and last lanes.
    pub(super) fn never_wrap(&self, b: &mut Builder, values: &[Value], signed: bool) -> Option<Value> {
        let in_order = if signed { CmpIPredicate::Slt } else { CmpIPredicate::Ult };
        let tests: SmallVec<[Option<Value>; 2]> = (values.iter())
            .map(|&value| {
                let stride = self.variations.of(value).stride().filter(|&stride| stride != 0)?;
                let (first, last) = (self.first(value), self.last(b, value));
                Some(if stride > 0 { b.cmpi(in_order, first, last) } else { b.cmpi(in_order, last, first) })
            })
            .collect();
        all_of(b, tests)
    }

    fn never_equal(&self, b: &mut Builder, left: Value, right: Value) -> Option<Value> {
        let closing = self.variations.of(left).stride()? - self.variations.of(right).stride()?;
        let (behind, ahead) = if closing > 0 { (left, right) } else { (right, left) };
        let gap = b.subi(self.first(ahead), self.first(behind));
        let span = b.const_int(b.ty(gap), closing.abs() * (self.lanes() - 1));
        (closing != 0).then(|| b.cmpi(CmpIPredicate::Ugt, gap, span))
    }

    fn only_low_bits_change(
        &self,
        b: &mut Builder,
        value: Value,
        bits: Value,
        block: i64,
        ones: bool,
    ) -> Option<Value> {
        let last = self.last(b, value);
        let changed = b.xori(self.first(value), last);
        let low = b.const_int(b.ty(value), block - 1);
        let stays_in_block = b.cmpi(CmpIPredicate::Ule, changed, low);
        let (low_bits, expected) = (b.andi(bits, low), if ones { low } else { b.const_int(b.ty(value), 0) });
        let is_as_expected = b.cmpi(CmpIPredicate::Eq, low_bits, expected);
        Some(b.andi(stays_in_block, is_as_expected))
    }

    /// A scalar that is true only if `condition` holds in all lanes that count, and that is true
    /// if a speculative condition passes its test and holds.
    pub(super) fn surely_all(&mut self, b: &mut Builder, condition: Value) -> Value {
        self.surely_all_terms(b, condition, MAX_CONJUNCTION_DEPTH)
    }

    fn surely_all_terms(&mut self, b: &mut Builder, condition: Value, depth: usize) -> Value {
        let is_varying = self.variations.of(condition) == Variation::Varying;
        if !is_varying && self.pending_test(condition).is_none() {
            return self.first(condition);
        }
        if let Some(both) = b.defined_by::<arith::AndI>(condition).filter(|_| depth > 0) {
            let [left, right] = [both.lhs(b), both.rhs(b)].map(|term| self.surely_all_terms(b, term, depth - 1));
            return b.andi(left, right);
        }
        let bounded = b.defined_by::<arith::CmpI>(condition).filter(|compare| {
            matches!(compare.predicate(b), CmpIPredicate::Ult | CmpIPredicate::Slt)
                && self.variations.is_uniform(compare.rhs(b))
        });
        if is_varying {
            return match bounded.and_then(|compare| self.compare_narrow(b, compare)) {
                Some(passes) => self.holds_where_active(b, passes),
                None => self.all_active(b, condition),
            };
        }
        let tests = match bounded.filter(|compare| self.variations.of(compare.lhs(b)).stride() > Some(0)) {
            Some(compare) => {
                let (value, bound) = (compare.lhs(b), self.first(compare.rhs(b)));
                let last = self.last(b, value);
                let last_passes = b.cmpi(compare.predicate(b), last, bound);
                [self.pending_test(value), self.never_wrap(b, &[value], reads_signed(b, compare.0)), Some(last_passes)]
            }
            None => [None, self.pending_test(condition), Some(self.first(condition))],
        };
        all_of(b, tests).expect("the last test is always there")
    }

    /// Whether a condition holds in all active lanes, from its vector.
    pub(super) fn all_active(&mut self, b: &mut Builder, condition: Value) -> Value {
        let passes = self.vector(b, condition);
        self.holds_where_active(b, passes)
    }

    fn holds_where_active(&mut self, b: &mut Builder, passes: Value) -> Value {
        let fails = b.not(passes);
        let fails = self.masked(b, fails);
        let any_fails = any(b, fails);
        b.not(any_fails)
    }

    /// Lanes in which an index is surely below its bound, found in 32 bits and so in half the registers.
    fn compare_narrow(&mut self, b: &mut Builder, compare: arith::CmpI) -> Option<Value> {
        /// Numbers from here up to the limit keep their value in 32 bits, or else are past the limit there.
        const LIMIT: i64 = 1 << 30;
        let survives = Interval::new(-3 * LIMIT, 4 * LIMIT - 1);
        let (mut index, mut bound) = (compare.lhs(b), self.first(compare.rhs(b)));
        (compare.predicate(b) == CmpIPredicate::Ult && b.ty(index) == Type::INDEX).then_some(())?;
        if !self.interval(b, index).is_within(survives) {
            // `scale * x + offset < bound` if `x < (bound - offset) / scale`, rounded up.
            let WrappingSum { terms, constant: offset @ 0..LIMIT } = WrappingSum::of(b, index) else { return None };
            let &[(x, scale @ 1..LIMIT)] = &terms[..] else { return None };
            self.interval(b, x).is_within(survives).then_some(())?;
            let past_offset = b.with_const(IntOp::MaxU, bound, offset);
            let room = b.add_const(past_offset, -offset);
            (index, bound) = (x, b.with_const(IntOp::MinU, room, LIMIT * scale));
            bound = b.add_const(bound, scale - 1);
            bound = b.with_const(IntOp::DivU, bound, scale);
        }
        let narrow = self.is_cheap(b, index, 32).then(|| self.truncated(b, index, 32))?;
        let bound = b.with_const(IntOp::MinU, bound, LIMIT);
        let bound = b.index_cast(bound, Type::I32);
        let bounds = self.splat(b, bound);
        Some(b.cmpi(CmpIPredicate::Ult, narrow, bounds))
    }
}
