//! Formulas for the exactly defined float operations that targets lack.

use spirula_dialects::arith::{CmpFPredicate, FastMath};
use spirula_dialects::eval::formula::{Pair, Term};
use spirula_dialects::eval::{FloatOp, Number};
use spirula_ir::FloatKind;

use super::Emitter;
use super::formats::largest;

/// `maximumf`, `minimumf`, `maxnumf` or `minnumf`, less the cases that `flags` or a constant `b` rule out.
pub(super) fn extremum<'t>(op: FloatOp, a: Term<'t>, b: Term<'t>, constant: Option<f64>, flags: FastMath) -> Term<'t> {
    let is_max = matches!(op, FloatOp::Maximum | FloatOp::MaxNum);
    let wins_ties = constant.is_some_and(|it| !it.is_nan() && (it != 0.0 || it.is_sign_positive() == is_max));
    if wins_ties && matches!(op, FloatOp::MaxNum | FloatOp::MinNum) {
        return b.unless(if is_max { b.below(a) } else { a.below(b) }, a);
    }
    let mut result = a.unless(if is_max { a.below(b) } else { b.below(a) }, b);
    if !flags.contains(FastMath::NNAN) {
        let decides = if matches!(op, FloatOp::Maximum | FloatOp::Minimum) { b } else { a };
        result = b.unless(decides.compare(CmpFPredicate::Ord, decides), result);
    }
    if flags.contains(FastMath::NSZ) || constant.is_some_and(|it| it != 0.0) {
        return result;
    }
    // Equal numbers differ at most in the sign of zero. Only for f32 does every target have integers of the same width.
    let of_equals = match (a.width(), is_max) {
        (32, true) => (a.bits() & b.bits()).float(a.format()),
        (32, false) => (a.bits() | b.bits()).float(a.format()),
        (_, true) => a.unless(a.equals(0.0), a + b),
        (_, false) => a.unless(a.equals(0.0), -(-a - b)),
    };
    result.unless(a.equals(b), of_equals)
}

pub(super) fn round_half_away(x: Term) -> Term {
    let whole = x.unary(FloatOp::Trunc);
    whole.unless((x - whole).abs().compare(CmpFPredicate::Oge, 0.5), whole + x.like(1.0).with_sign_of(x))
}

pub(super) fn copy_sign<'t>(magnitude: Term<'t>, sign: Term<'t>) -> Term<'t> {
    let sign_bit = 1u128 << (sign.width() - 1);
    ((magnitude.bits() & (sign_bit - 1)) | (sign.bits() & sign_bit)).float(sign.format())
}

pub(super) fn classify(class: FloatOp, x: Term) -> Term {
    let (format, size) = (x.format(), x.abs());
    let limit = x.with_bits(largest(format));
    let least_normal = || x.with_bits(u128::from(format.fraction_bits() > 0) << format.fraction_bits());
    match class {
        FloatOp::IsInf => size.above(limit),
        FloatOp::IsFinite => size.compare(CmpFPredicate::Ole, limit),
        _ => size.compare(CmpFPredicate::Ole, limit) & size.compare(CmpFPredicate::Oge, least_normal()),
    }
}

/// C's `fmod`, by long division: doubling, halving and these subtractions are all exact.
pub(super) fn remainder<'t>(emitter: &'t Emitter, x: Term<'t>, y: Term<'t>) -> Term<'t> {
    let at_least = |a: Term<'t>, b| a.compare(CmpFPredicate::Oge, b);
    let is_defined = x.abs().below(f64::INFINITY) & y.abs().above(0.0);
    let (dividend, divisor) = (x.like(0.0).unless(is_defined, x.abs()), x.like(1.0).unless(is_defined, y.abs()));
    let [multiple] =
        emitter.repeat([divisor], |[multiple]| at_least(dividend, multiple * 2.0), |[multiple]| [multiple * 2.0]);
    let [rest, _] = emitter.repeat(
        [dividend, multiple],
        |[rest, _]| at_least(rest, divisor),
        |[rest, multiple]| [rest.unless(at_least(rest, multiple), rest - multiple), multiple * 0.5],
    );
    x.like(f64::NAN).unless(is_defined, rest.with_sign_of(x))
}

/// `rounded` if its `error` is zero, or else the neighbour of the true number whose last bit is set.
///
/// A narrower format rounds that as it would the true number, so that rounding twice does no harm.
pub(super) fn to_odd<'t>(rounded: Term<'t>, error: Term<'t>) -> Term<'t> {
    let bits = rounded.bits();
    let neighbour = (bits + 1).unless(error.below(0.0) ^ bits.below(0), bits - 1);
    bits.unless(error.compare(CmpFPredicate::One, 0.0) & (bits & 1).equals(0), neighbour).float(rounded.format())
}

/// `a * b + c` for a narrow format, in a `wide` one that holds the product exactly.
pub(super) fn fused_multiply_add<'t>(operands: [Term<'t>; 3], wide: FloatKind) -> Term<'t> {
    let [a, b, c] = operands.map(|operand| operand.reformat(wide));
    let Pair { high, low } = Pair::sum(a * b, c);
    to_odd(high, low).reformat(operands[0].format())
}

/// The power of two that the exponent of `scale` gives, in `format`.
pub(super) fn power_of_two(scale: Term, format: FloatKind) -> Term {
    let exponent = match scale.number {
        Number::Float(FloatKind::F8E8M0FNU | FloatKind::F64) => scale,
        _ => scale.reformat(FloatKind::F32),
    };
    exponent.reformat(FloatKind::F8E8M0FNU).reformat(FloatKind::F32).reformat(format)
}
