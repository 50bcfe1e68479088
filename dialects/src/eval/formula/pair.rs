//! Arithmetic on sums of two floats, for the steps that need about twice the precision.

use std::ops::{Add, Mul};

use super::term::{Table, Term};

/// The number `high + low`, where `low` is tiny beside `high`.
#[derive(Clone, Copy)]
pub struct Pair<'m> {
    /// The number, rounded.
    pub high: Term<'m>,
    /// What the rounding left out.
    pub low: Term<'m>,
}

impl<'m> Pair<'m> {
    /// The constant in the first two parts of `table`, in the format of `term`.
    pub(super) fn constant(table: &Table, term: Term<'m>) -> Self {
        let parts = term.constants(table);
        Self { high: term.like(parts[0]), low: term.like(parts[1]) }
    }

    /// `a + b`, exactly.
    pub fn sum(a: Term<'m>, b: Term<'m>) -> Self {
        let high = a + b;
        let b_share = high - a;
        Self { high, low: (a - (high - b_share)) + (b - b_share) }
    }

    /// `large + small`, exactly, if `large` is zero or has no lower exponent than `small`.
    pub(super) fn ordered_sum(large: Term<'m>, small: Term<'m>) -> Self {
        let high = large + small;
        Self { high, low: (large - high) + small }
    }

    /// `a * b`, to twice the precision.
    pub(super) fn product(a: Term<'m>, b: Term<'m>) -> Self {
        let high = a * b;
        if a.machine.fuses() {
            return Self { high, low: a.mul_add(b, -high) };
        }
        let (a, b) = (Self::halves(a), Self::halves(b));
        Self { high, low: (a.high * b.high - high) + a.high * b.low + a.low * b.high + a.low * b.low }
    }

    /// `x` in parts of half the precision, whose products are exact.
    fn halves(x: Term<'m>) -> Self {
        let high = (x.bits() & (u128::MAX << (x.fraction_bits() / 2 + 1))).float(x.format());
        Self { high, low: x - high }
    }

    /// The nearest float.
    pub(super) fn rounded(self) -> Term<'m> {
        self.high + self.low
    }
}

impl<'m> Mul<Term<'m>> for Pair<'m> {
    type Output = Self;
    fn mul(self, factor: Term<'m>) -> Self {
        let Self { high, low } = Self::product(self.high, factor);
        Self { high, low: self.low.mul_add(factor, low) }
    }
}

impl Mul for Pair<'_> {
    type Output = Self;
    fn mul(self, factor: Self) -> Self {
        let Self { high, low } = self * factor.high;
        Self { high, low: self.high.mul_add(factor.low, low) }
    }
}

/// The left side must be zero or the larger.
impl Add for Pair<'_> {
    type Output = Self;
    fn add(self, smaller: Self) -> Self {
        let Self { high, low } = Self::ordered_sum(self.high, smaller.high);
        Self { high, low: low + (self.low + smaller.low) }
    }
}
