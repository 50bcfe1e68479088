//! Powers and roots.

use super::exponential::{exp_of_pair, exp2};
use super::logarithm::{log_as_pair, log2};
use super::pair::Pair;
use super::term::Term;
use crate::arith::CmpFPredicate;
use crate::eval::FloatOp;

/// `x^y`, with the special cases of C's `pow`.
pub(super) fn pow<'m>(x: Term<'m>, y: Term<'m>) -> Term<'m> {
    let size = x.abs();
    let Pair { high, low } = log_as_pair(size);
    let high =
        high.unless(size.compare(CmpFPredicate::Ueq, f64::INFINITY), size).unless(size.equals(0.0), f64::NEG_INFINITY);
    let magnitude = exp_of_pair(Pair { high, low } * y);

    let is_whole = |y: Term<'m>| y.unary(FloatOp::Trunc).equals(y);
    let whole = is_whole(y);
    let is_one = y.equals(0.0) | x.equals(1.0) | (size.equals(1.0) & y.abs().equals(f64::INFINITY));
    magnitude
        .unless(whole & !is_whole(y * 0.5) & x.bits().below(0), -magnitude)
        .unless(!whole & x.below(0.0) & x.above(f64::NEG_INFINITY), f64::NAN)
        .unless(is_one, 1.0)
        // Squares are correctly rounded, so that a constant exponent of 2 leaves one multiplication.
        .unless(y.equals(2.0), x * x)
}

pub(super) fn rsqrt(x: Term) -> Term {
    1.0 / x.sqrt()
}

pub(super) fn cbrt(x: Term) -> Term {
    let size = x.abs();
    let guess = exp2(log2(size) * (1.0 / 3.0));
    let root = (size / (guess * guess) - guess).mul_add(1.0 / 3.0, guess);
    root.with_sign_of(x).unless(size.equals(0.0) | size.equals(f64::INFINITY), x)
}
