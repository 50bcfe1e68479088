//! Exponentials, and the hyperbolic functions that are made of them.
//!
//! Each splits its result into a power of two and a factor near 1, which a polynomial gives.

use std::f64::consts::{LN_2, LOG2_E};

use super::coefficients::{self, EXP, EXP2, EXPM1};
use super::pair::Pair;
use super::term::Term;

/// An integer `n`, held as the float `n + offset`, whose low bits are then `n` plus twice the exponent bias.
#[derive(Clone, Copy)]
struct Exponent<'m>(Term<'m>);

impl<'m> Exponent<'m> {
    /// Adding it rounds to an integer.
    fn offset(x: Term) -> f64 {
        1.5 * x.integer_threshold() + 2.0 * bias(x)
    }

    /// The `n` that brings `x - n ln(2)` closest to zero.
    fn of_natural(x: Term<'m>) -> Self {
        Self(x.mul_add(LOG2_E, Self::offset(x)))
    }

    fn value(self) -> Term<'m> {
        self.0 - Self::offset(self.0)
    }

    fn less_one(self) -> Self {
        Self(self.0 - 1.0)
    }

    /// `factor * 2^n`. Two multiplications reach subnormal results and overflow with one rounding.
    fn scale(self, factor: Term<'m>) -> Term<'m> {
        let power = |field: Term<'m>| (field << factor.fraction_bits()).float(factor.format());
        let fields = self.0.bits();
        let half = fields >> 1;
        factor * power(half) * power(fields - half)
    }

    /// `2^n`, which must be a normal number.
    fn power(self) -> Term<'m> {
        ((self.0.bits() - self.0.format().bias()) << self.0.fraction_bits()).float(self.0.format())
    }
}

fn bias(x: Term) -> f64 {
    f64::from(x.format().bias())
}

/// `x`, kept where [`Exponent::scale`] works; `unit` is the logarithm of 2 in the base that is raised to `x`.
///
/// At the lower limit one power of two is zero. That spares `exp(-inf)` an underflow, which is slow on x86-64.
fn clamped(x: Term, unit: f64) -> Term {
    x.at_least(-2.0 * bias(x) * unit).at_most((bias(x) + 3.0) * unit)
}

/// `n` and `r` such that `x = n ln(2) + r`.
fn reduce(x: Term) -> (Exponent, Term) {
    let exponent = Exponent::of_natural(x);
    let (n, ln_2) = (exponent.value(), x.constants(&coefficients::LN_2));
    (exponent, n.mul_add(-ln_2[1], n.mul_add(-ln_2[0], x)))
}

/// `e^x`, as a power of two and a factor.
fn exp_parts(x: Term) -> (Exponent, Term) {
    let (exponent, r) = reduce(clamped(x, LN_2));
    (exponent, r.polynomial(&EXP).mul_add(r, 1.0).mul_add(r, 1.0))
}

pub(super) fn exp(x: Term) -> Term {
    let (exponent, factor) = exp_parts(x);
    exponent.scale(factor)
}

pub(super) fn exp2(x: Term) -> Term {
    let x = clamped(x, 1.0);
    let exponent = Exponent(x + Exponent::offset(x));
    let r = x - exponent.value();
    exponent.scale(r.polynomial(&EXP2).mul_add(r, 1.0))
}

/// `e^x` for an argument of twice the precision, with an error little above that of the last rounding.
pub(super) fn exp_of_pair(x: Pair) -> Term {
    let high = clamped(x.high, LN_2);
    let low = x.low.unless(high.differs(x.high), 0.0);
    let exponent = Exponent::of_natural(high);
    let (n, ln_2) = (exponent.value(), high.constants(&coefficients::LN_2));
    let r = Pair::sum(n.mul_add(-ln_2[0], high), n.mul_add(-ln_2[1], low));
    let linear = Pair::ordered_sum(high.like(1.0), r.high);
    let rest = (r.high * r.high).mul_add(r.high.polynomial(&EXPM1), r.low.mul_add(linear.high, linear.low));
    exponent.scale(linear.high + rest)
}

/// `e^x - 1` as `2^n (q + 1) - 1`: `n` and `q`.
fn expm1_parts(x: Term) -> (Exponent, Term) {
    let (exponent, r) = reduce(x);
    (exponent, (r * r).mul_add(r.polynomial(&EXPM1), r))
}

/// `e^x - 1`, where `e^x` is well within the normal range.
fn expm1_in_range(x: Term) -> Term {
    let (exponent, q) = expm1_parts(x);
    let power = exponent.power();
    power.mul_add(q, power - 1.0)
}

/// From here on, `e^-x` is lost when it is added to 1.
fn negligible_from(x: Term) -> f64 {
    f64::from(x.fraction_bits() + 4) * LN_2
}

pub(super) fn expm1(x: Term) -> Term {
    let (exponent, q) = expm1_parts(x.at_least(-negligible_from(x)).at_most((bias(x) + 1.25) * LN_2));
    // Working at half the size reaches the largest results, but would round the smallest.
    let half = exponent.less_one().power();
    (half.mul_add(q, half - 0.5) * 2.0).unless(x.abs().below(0.25 / x.integer_threshold()), x)
}

/// `e^x / 2`, also where `e^x` overflows.
fn half_exp(x: Term) -> Term {
    let (exponent, factor) = exp_parts(x);
    exponent.less_one().scale(factor)
}

pub(super) fn sinh(x: Term) -> Term {
    let (size, limit) = (x.abs(), negligible_from(x) / 2.0);
    let grown = expm1_in_range(size.at_most(limit));
    ((grown + grown / (grown + 1.0)) * 0.5).unless(size.above(limit), half_exp(size)).with_sign_of(x)
}

pub(super) fn cosh(x: Term) -> Term {
    let half = half_exp(x.abs());
    half + 0.25 / half
}

pub(super) fn tanh(x: Term) -> Term {
    let grown = expm1_in_range((x.abs() * 2.0).at_most(negligible_from(x)));
    (grown / (grown + 2.0)).with_sign_of(x)
}
