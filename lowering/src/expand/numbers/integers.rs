//! Formulas for the integer operations that targets lack. Those of two operands hold at any width of `index`.

use spirula_dialects::arith::CmpIPredicate;
use spirula_dialects::eval::formula::Term;
use spirula_dialects::eval::{IntOp, mask};

use super::Emitter;

/// `quotient + step` where `condition` holds.
fn adjusted<'t>(quotient: Term<'t>, condition: Term<'t>, step: i32) -> Term<'t> {
    quotient.unless(condition, quotient + step)
}

pub(super) fn ceil_div_unsigned<'t>(a: Term<'t>, b: Term<'t>) -> Term<'t> {
    let quotient = a / b;
    adjusted(quotient, (quotient * b).differs(a), 1)
}

/// Divides toward zero, and corrects an inexact quotient that is on the wrong side.
pub(super) fn rounding_div_signed<'t>(a: Term<'t>, b: Term<'t>, up: bool) -> Term<'t> {
    let quotient = a.binary(IntOp::DivS, b);
    let inexact = (quotient * b).differs(a);
    if up {
        adjusted(quotient, inexact & (a ^ b).above(-1), 1)
    } else {
        adjusted(quotient, inexact & (a ^ b).below(0), -1)
    }
}

/// Rounds down for a positive `divisor`, with an unsigned division: `!a` is `-a - 1`.
pub(super) fn floor_div_by_positive<'t>(a: Term<'t>, divisor: Term<'t>) -> Term<'t> {
    let negative = a.below(0);
    let quotient = a.unless(negative, !a) / divisor;
    quotient.unless(negative, !quotient)
}

/// A signed quotient or remainder, from the `unsigned` one of the magnitudes; `sign` is negative if the result is.
pub(super) fn on_magnitudes<'t>(unsigned: IntOp, a: Term<'t>, b: Term<'t>, sign: Term<'t>) -> Term<'t> {
    let magnitude = |x: Term<'t>| x.unless(x.below(0), -x);
    let result = magnitude(a).binary(unsigned, magnitude(b));
    result.unless(sign.below(0), -result)
}

pub(super) fn carry<'t>(a: Term<'t>, b: Term<'t>) -> Term<'t> {
    (a + b).compare(CmpIPredicate::Ult, a)
}

/// The unsigned quotient and remainder, a bit at a time.
pub(super) fn long_division<'t>(emitter: &'t Emitter, a: Term<'t>, b: Term<'t>) -> [Term<'t>; 2] {
    let zeros = |x: Term<'t>| x.unary(IntOp::LeadingZeros);
    let places = (zeros(b | 1) - zeros(a | 1)).binary(IntOp::MaxS, 0);
    let [quotient, rest, ..] = emitter.repeat(
        [a.like(0), a, b << places, a.like(1) << places],
        |[.., bit]| bit.differs(0),
        |[quotient, rest, divisor, bit]| {
            let fits = rest.compare(CmpIPredicate::Uge, divisor);
            [quotient.unless(fits, quotient | bit), rest.unless(fits, rest - divisor), divisor >> 1, bit >> 1]
        },
    );
    [quotient, rest]
}

/// The high half of the product, from four products of half the width.
pub(crate) fn multiply_high<'t>(a: Term<'t>, b: Term<'t>, is_signed: bool) -> Term<'t> {
    let half = a.width() / 2;
    let halves = |x: Term<'t>| (x >> half, x & mask(half));
    let ((a_high, a_low), (b_high, b_low)) = (halves(a), halves(b));
    let (first_high, first_low) = halves(a_high * b_low + ((a_low * b_low) >> half));
    let high = a_high * b_high + first_high + ((a_low * b_high + first_low) >> half);
    if is_signed { high - a.like(0).unless(a.below(0), b) - a.like(0).unless(b.below(0), a) } else { high }
}

pub(crate) fn trailing_zeros(x: Term) -> Term {
    ((x - 1) & !x).unary(IntOp::CountOnes)
}

/// Counts the leading zeros or the ones in each half.
pub(super) fn count_by_halves(count: IntOp, x: Term) -> Term {
    let half = x.width() / 2;
    let [high, low] = [x >> half, x].map(|part| part.resize(half, false).unary(count));
    let total = if count == IntOp::CountOnes { high + low } else { high.unless(high.equals(half), low + half) };
    total.resize(x.width(), false)
}

/// `base` to the power of the magnitude of `exponent`, multiplying from its lowest bit up.
pub(super) fn repeated_squaring<'t>(
    emitter: &'t Emitter,
    base: Term<'t>,
    exponent: Term<'t>,
    one: Term<'t>,
) -> Term<'t> {
    let [product, ..] = emitter.repeat(
        [one, base, exponent.abs()],
        |[.., exponent]| exponent.differs(0),
        |[product, base, exponent]| {
            [product.unless((exponent & 1).differs(0), product * base), base * base, exponent >> 1]
        },
    );
    product
}

/// The same for a constant `exponent`, without a loop.
pub(super) fn unrolled_squaring<'t>(mut base: Term<'t>, exponent: u128, one: Term<'t>) -> Term<'t> {
    let mut product = one;
    for bit in 0..u128::BITS - exponent.leading_zeros() {
        if bit > 0 {
            base = base * base;
        }
        if exponent >> bit & 1 == 1 {
            product = product * base;
        }
    }
    product
}
