//! The error function and its complement.

use super::coefficients::{ERF_FAR, ERF_NEAR, ERFC};
use super::exponential::{exp, exp_of_pair};
use super::pair::Pair;
use super::term::Term;

/// `erf(x)`, for `x` between -1 and 1.
fn erf_near_zero(x: Term) -> Term {
    (x * x).polynomial(&ERF_NEAR).mul_add(x, x)
}

pub(super) fn erf(x: Term) -> Term {
    let size = x.abs();
    let far = 1.0 - exp((size.at_most(x.pick(4.0, 6.0)) - 1.0).polynomial(&ERF_FAR));
    erf_near_zero(x).unless(size.above(1.0), far.with_sign_of(x))
}

pub(super) fn erfc(x: Term) -> Term {
    let size = x.abs().at_most(x.pick(10.5, 28.0));
    let scaled = ((size - 3.0) / (size + 3.0)).polynomial(&ERFC) / size.mul_add(2.0, 1.0);
    let tail = exp_of_pair(Pair::product(size, -size)) * scaled;
    tail.unless(x.below(0.0), 2.0 - tail).unless(size.below(0.625), 1.0 - erf_near_zero(x))
}
