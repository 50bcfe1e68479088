//! Logarithms, and the inverse hyperbolic functions that are made of them.
//!
//! With `x = 2^k (1 + f)` and `s = f / (2 + f)`, `ln(x) = k ln(2) + 2 atanh(s)`.

use std::f64::consts::{FRAC_1_SQRT_2, LOG2_E};

use super::coefficients::{LN_2, LOG, LOG_TAIL, LOG10_E, TWO_THIRDS};
use super::pair::Pair;
use super::term::Term;
use crate::arith::CmpFPredicate;

/// A positive, finite number as `2^k (1 + f)`, with `1 + f` between `√½` and `√2`.
#[derive(Clone, Copy)]
struct Parts<'m> {
    k: Term<'m>,
    f: Term<'m>,
}

impl<'m> Parts<'m> {
    fn of(x: Term<'m>) -> Self {
        let boost = x.integer_threshold();
        let subnormal = x.below(x.pick(f32::MIN_POSITIVE.into(), f64::MIN_POSITIVE));
        let Self { k, f } = Self::of_normal(x.unless(subnormal, x * boost));
        Self { k: k.unless(subnormal, k - f64::from(x.fraction_bits())), f }
    }

    fn of_normal(x: Term<'m>) -> Self {
        let (format, shift) = (x.format(), x.fraction_bits());
        let least = format.round(FRAC_1_SQRT_2);
        let moved = x.bits() + (format.round(1.0) - least);
        let significand = ((moved & ((1u128 << shift) - 1)) + least).float(format);
        // The exponent field becomes the low bits of a float: vector units convert no 64-bit integers.
        let field = ((moved >> shift) | format.round(x.integer_threshold())).float(format);
        Self { k: field - (x.integer_threshold() + f64::from(format.bias())), f: significand - 1.0 }
    }

    /// `ln(1 + f) + small`.
    fn log_of_significand(self, small: Term<'m>) -> Term<'m> {
        let f = self.f;
        let s = f / (f + 2.0);
        let square = s * s;
        f + s.mul_add(square.mul_add(square.polynomial(&LOG), -f), small)
    }

    /// The logarithm, plus a `correction` that is tiny beside it.
    fn log(self, correction: Term<'m>) -> Term<'m> {
        let ln_2 = self.k.constants(&LN_2);
        self.k.mul_add(ln_2[0], self.log_of_significand(self.k.mul_add(ln_2[1], correction)))
    }
}

/// `log`, a logarithm of `x` that is right if `x` is positive and finite, made right for every `x`.
fn with_limits<'m>(log: Term<'m>, x: Term<'m>) -> Term<'m> {
    log.unless(x.compare(CmpFPredicate::Ueq, f64::INFINITY), x)
        .unless(x.equals(0.0), f64::NEG_INFINITY)
        .unless(x.below(0.0), f64::NAN)
}

pub(super) fn log(x: Term) -> Term {
    with_limits(Parts::of(x).log(x.like(0.0)), x)
}

pub(super) fn log2(x: Term) -> Term {
    let parts = Parts::of(x);
    with_limits(parts.log_of_significand(x.like(0.0)).mul_add(LOG2_E, parts.k), x)
}

pub(super) fn log10(x: Term) -> Term {
    with_limits((log_as_pair(x) * Pair::constant(&LOG10_E, x)).rounded(), x)
}

/// The logarithm of a positive, finite `x`, with about a dozen bits more than a float has.
pub(super) fn log_as_pair(x: Term) -> Pair {
    let Parts { k, f } = Parts::of(x);
    let divisor = Pair::ordered_sum(x.like(2.0), f);
    let reciprocal = 1.0 / divisor.high;
    let quotient = f * reciprocal;
    let back = divisor * quotient;
    let s = Pair { high: quotient, low: ((f - back.high) - back.low) * reciprocal };

    let square = s * s;
    let two_thirds = Pair::constant(&TWO_THIRDS, x);
    let tail = square.high.mul_add(square.high.polynomial(&LOG_TAIL), two_thirds.low);
    let cubic = square * s * Pair::ordered_sum(two_thirds.high, tail);
    let ln_2 = Pair::constant(&LN_2, x);
    let sum = Pair { high: k * ln_2.high, low: k * ln_2.low } + Pair { high: s.high * 2.0, low: s.low * 2.0 } + cubic;
    Pair::ordered_sum(sum.high, sum.low)
}

/// `ln(1 + x) + doublings * ln(2)`.
fn log1p_doubled<'m>(x: Term<'m>, doublings: Term<'m>) -> Term<'m> {
    let sum = x + 1.0;
    let Parts { k, f } = Parts::of_normal(sum);
    // The first-order effect of what the addition rounded away.
    let correction = (x - (sum - 1.0)) / sum;
    with_limits(Parts { k: k + doublings, f }.log(correction), sum)
}

pub(super) fn log1p(x: Term) -> Term {
    log1p_doubled(x, x.like(0.0)).unless(x.equals(0.0), x)
}

/// `ln(1 + argument)`, or `ln(2 size)` where `size` is so large that its square might overflow.
fn log1p_unless_huge<'m>(argument: Term<'m>, size: Term<'m>) -> Term<'m> {
    let huge = size.above(size.integer_threshold());
    log1p_doubled(argument.unless(huge, size), size.like(0.0).unless(huge, 1.0))
}

pub(super) fn asinh(x: Term) -> Term {
    let size = x.abs();
    let argument = size.mul_add(size / (size.mul_add(size, 1.0).sqrt() + 1.0), size);
    log1p_unless_huge(argument, size).with_sign_of(x)
}

pub(super) fn acosh(x: Term) -> Term {
    let excess = x - 1.0;
    log1p_unless_huge(excess + excess.mul_add(excess, excess * 2.0).sqrt(), x).unless(x.below(1.0), f64::NAN)
}

pub(super) fn atanh(x: Term) -> Term {
    let size = x.abs();
    let half = log1p_doubled(size * 2.0 / (1.0 - size), x.like(0.0)) * 0.5;
    half.with_sign_of(x).unless(size.above(1.0), f64::NAN)
}
