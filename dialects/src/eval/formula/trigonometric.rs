//! Sine, cosine, tangent, and their inverses.

use std::f64::consts::{FRAC_PI_2, PI};

use super::coefficients::{ASIN, ATAN, COS, HALF_PI, SIN};
use super::quadrant::Angle;
use super::term::Term;

impl<'m> Angle<'m> {
    /// The sine and the cosine of the part within the quadrant.
    fn sides(self) -> (Term<'m>, Term<'m>) {
        let square = self.rest * self.rest;
        ((self.rest * square).mul_add(square.polynomial(&SIN), self.rest), square.mul_add(square.polynomial(&COS), 1.0))
    }

    /// The sine of the angle, `quarter_turns` further on.
    fn sine(self, quarter_turns: i32) -> Term<'m> {
        let (sine, cosine) = self.sides();
        let quadrant = self.quadrant + quarter_turns;
        negated_by(sine.unless((quadrant & 1).differs(0), cosine), quadrant << (quadrant.width() - 2))
    }
}

/// `x`, negated where the top bit of the integer `sign` is set.
fn negated_by<'m>(x: Term<'m>, sign: Term<'m>) -> Term<'m> {
    (x.bits() ^ (sign & (1u128 << (x.width() - 1)))).float(x.format())
}

pub(super) fn sin(x: Term) -> Term {
    negated_by(Angle::of(x.abs()).sine(0), x.bits())
}

pub(super) fn cos(x: Term) -> Term {
    Angle::of(x.abs()).sine(1)
}

pub(super) fn tan(x: Term) -> Term {
    let angle = Angle::of(x.abs());
    let (sine, cosine) = angle.sides();
    let odd = (angle.quadrant & 1).differs(0);
    negated_by(sine.unless(odd, -cosine) / cosine.unless(odd, sine), x.bits())
}

/// `quarter_turns * π / 2 - angle`, without the rounding error of π.
fn short_of(quarter_turns: f64, angle: Term) -> Term {
    let half_pi = angle.constants(&HALF_PI);
    quarter_turns * half_pi[0] - (angle - quarter_turns * half_pi[1])
}

/// The angle of the point `(x, y)`, both of which are positive.
fn first_quadrant_angle<'m>(y: Term<'m>, x: Term<'m>) -> Term<'m> {
    let steep = y.above(x);
    let slope = y.unless(steep, x) / x.unless(steep, y);
    let square = slope * slope;
    let angle = (slope * square).mul_add(square.polynomial(&ATAN), slope);
    angle.unless(steep, short_of(1.0, angle))
}

pub(super) fn atan(x: Term) -> Term {
    first_quadrant_angle(x.abs(), x.like(1.0)).with_sign_of(x)
}

pub(super) fn atan2<'m>(y: Term<'m>, x: Term<'m>) -> Term<'m> {
    let (rise, run) = (y.abs(), x.abs());
    // Two infinities and two zeros have no quotient.
    let diagonal = x.like(FRAC_PI_2 / 2.0).unless(rise.equals(0.0), 0.0);
    let angle = first_quadrant_angle(rise, run).unless(rise.equals(run), diagonal);
    angle.unless(x.bits().below(0), short_of(2.0, angle)).with_sign_of(y)
}

/// Whether `|x|` is above ½, and if so half of `acos(|x|)`, or else `asin(|x|)`.
fn arc(x: Term) -> (Term, Term) {
    let size = x.abs();
    let far = size.above(0.5);
    let square = (x * x).unless(far, size.mul_add(-0.5, 0.5));
    let sine = size.unless(far, square.sqrt());
    (far, (sine * square).mul_add(square.polynomial(&ASIN), sine))
}

pub(super) fn asin(x: Term) -> Term {
    let (far, angle) = arc(x);
    angle.unless(far, short_of(1.0, angle * 2.0)).with_sign_of(x)
}

pub(super) fn acos(x: Term) -> Term {
    let (far, angle) = arc(x);
    let doubled = angle * 2.0;
    short_of(1.0, angle.with_sign_of(x)).unless(far, doubled.unless(x.below(0.0), PI - doubled))
}
