//! Float operations in every format, on the numbers' bits.
//!
//! Formats of up to 64 bits are computed in `f64`. It has more than twice the precision of any narrower one, so that
//! rounding twice does no harm to a sum, product, quotient or root.

use std::cmp::Ordering;

use spirula_ir::FloatKind;

use super::integer::{mask, repeated_squaring, signed};
use super::{FloatOp, NoValue, wide};
use crate::arith::RoundingMode;

#[inline]
fn is_wide(format: FloatKind) -> bool {
    matches!(format, FloatKind::F80 | FloatKind::F128)
}

fn sign_bit(format: FloatKind) -> u128 {
    u128::from(format != FloatKind::F8E8M0FNU) << (format.width() - 1)
}

#[inline]
pub(super) fn is_nan(format: FloatKind, bits: u128) -> bool {
    format.to_f64(bits).is_nan()
}

pub(super) fn is_infinite(format: FloatKind, bits: u128) -> bool {
    if is_wide(format) { wide::is_infinite(format, bits) } else { format.to_f64(bits).is_infinite() }
}

fn is_normal(format: FloatKind, bits: u128) -> bool {
    let least = libm::ldexp(1.0, i32::from(format.fraction_bits() > 0) - format.bias());
    if is_wide(format) {
        wide::is_normal(format, bits)
    } else {
        (least..f64::INFINITY).contains(&format.to_f64(bits).abs())
    }
}

/// The order of two numbers; `None` if one is NaN.
#[inline]
pub(super) fn order(format: FloatKind, a: u128, b: u128) -> Option<Ordering> {
    if is_wide(format) { wide::order(format, a, b) } else { format.to_f64(a).partial_cmp(&format.to_f64(b)) }
}

/// `bits` with the sign bit of `sign`.
fn with_sign(format: FloatKind, bits: u128, sign: u128) -> u128 {
    let magnitude = bits & !sign_bit(format);
    // Where NaN takes the place of -0, neither it nor zero has a sign.
    if magnitude == 0 && format.round(-0.0) == 0 { bits } else { magnitude | sign & sign_bit(format) }
}

pub(super) fn convert(from: FloatKind, to: FloatKind, mode: RoundingMode, bits: u128) -> u128 {
    match is_wide(from) {
        true if to.width() >= 64 => wide::convert(from, to, mode, bits),
        true => round(to, wide::to_odd_f64(from, bits), mode),
        false => round(to, from.to_f64(bits), mode),
    }
}

fn round(format: FloatKind, value: f64, mode: RoundingMode) -> u128 {
    // A format of powers of two alone takes the exponent as it is.
    let (value, mode) =
        if format == FloatKind::F8E8M0FNU { (value.abs(), RoundingMode::TowardZero) } else { (value, mode) };
    let nearest = format.round(value);
    if value.is_nan() && !is_nan(format, nearest) {
        // The largest number stands in for NaN, whose sign is not to be relied on.
        return format.round(f64::INFINITY);
    }
    if mode == RoundingMode::ToNearestEven || !value.is_finite() || format.to_f64(nearest) == value {
        return nearest;
    }
    // Magnitudes are in the order of their bits, and the first beyond the largest stands for overflow.
    let (size, rounded) = (value.abs(), format.round(value.abs()));
    let below = if format.to_f64(rounded) <= size { rounded } else { rounded.saturating_sub(1) };
    let above = (below + 1).min(format.round(f64::INFINITY));
    let magnitude = match mode {
        RoundingMode::Upward if value > 0.0 => above,
        RoundingMode::Downward if value < 0.0 => above,
        // Setting the last bit moves a tie up, and moves nothing onto a tie or across one.
        RoundingMode::ToNearestAway => format.round(f64::from_bits(size.to_bits() | 1)),
        _ => below,
    };
    with_sign(format, magnitude, if value < 0.0 { u128::MAX } else { 0 })
}

pub(super) fn from_integer(format: FloatKind, negative: bool, magnitude: u128) -> u128 {
    let spare = (128 - magnitude.leading_zeros()).saturating_sub(f64::MANTISSA_DIGITS);
    let bits = match format.width() {
        65.. => wide::from_integer(format, magnitude),
        64 => format.round(magnitude as f64),
        // Keeping a trace of the bits that f64 drops avoids rounding twice.
        _ => round(
            format,
            ((magnitude >> spare | u128::from(magnitude & mask(spare) != 0)) << spare) as f64,
            RoundingMode::ToNearestEven,
        ),
    };
    with_sign(format, bits, if negative { u128::MAX } else { 0 })
}

pub(super) fn to_integer(format: FloatKind, bits: u128, width: u32, is_signed: bool) -> Result<u128, NoValue> {
    let (size, negative) = (format.to_f64(bits).abs(), bits & sign_bit(format) != 0);
    let magnitude = if is_wide(format) {
        wide::whole_part(format, bits)
    } else {
        (size < u128::MAX as f64).then_some(size as u128)
    };
    let limit = match is_signed {
        true => (mask(width) >> 1) + u128::from(negative),
        false if negative => 0,
        false => mask(width),
    };
    match magnitude.filter(|&magnitude| magnitude <= limit) {
        Some(magnitude) => Ok(if negative { magnitude.wrapping_neg() } else { magnitude }),
        None => Err(NoValue::Poison("a float that does not fit the integer type")),
    }
}

/// The operand that is `wanted` relative to the other, where -0 is less than +0.
fn extremum(format: FloatKind, a: u128, b: u128, wanted: Ordering, nan_wins: bool) -> u128 {
    let takes_first = match order(format, a, b) {
        None => is_nan(format, a) == nan_wins,
        Some(Ordering::Equal) => b.cmp(&a) == wanted,
        Some(order) => order == wanted,
    };
    if takes_first { a } else { b }
}

#[cfg_attr(not(debug_assertions), inline(always))]
pub(super) fn apply(op: FloatOp, format: FloatKind, [a, b, c]: [u128; 3]) -> Result<u128, NoValue> {
    Ok(match op {
        FloatOp::Neg => with_sign(format, a, !a),
        FloatOp::Abs => with_sign(format, a, 0),
        FloatOp::CopySign => with_sign(format, a, b),
        FloatOp::Maximum | FloatOp::MaxNum => extremum(format, a, b, Ordering::Greater, op == FloatOp::Maximum),
        FloatOp::Minimum | FloatOp::MinNum => extremum(format, a, b, Ordering::Less, op == FloatOp::Minimum),
        FloatOp::Clamp => extremum(format, extremum(format, a, c, Ordering::Less, true), b, Ordering::Greater, true),
        FloatOp::IsNan => is_nan(format, a).into(),
        FloatOp::IsInf => is_infinite(format, a).into(),
        FloatOp::IsFinite => (!is_nan(format, a) && !is_infinite(format, a)).into(),
        FloatOp::IsNormal => is_normal(format, a).into(),
        _ if is_wide(format) => wide::apply(op, format, [a, b, c])?,
        _ => match rounded(op, format, [format.to_f64(a), format.to_f64(b), format.to_f64(c)])? {
            result if result.is_nan() => chosen_nan(format, &[a, b, c]),
            result if format.width() >= 32 => format.round(result),
            // Rounding twice toward zero does matter, and targets compute in f32.
            result if format == FloatKind::F8E8M0FNU && op != FloatOp::Fma => {
                round(format, (result as f32).into(), RoundingMode::TowardZero)
            }
            result => round(format, result, RoundingMode::ToNearestEven),
        },
    })
}

/// An `f64` that `format` rounds as it would the exact result.
#[cfg_attr(not(debug_assertions), inline(always))]
fn rounded(op: FloatOp, format: FloatKind, [x, y, z]: [f64; 3]) -> Result<f64, NoValue> {
    Ok(match op {
        FloatOp::Add => x + y,
        FloatOp::Sub => x - y,
        FloatOp::Mul => x * y,
        FloatOp::Div => x / y,
        FloatOp::Rem => x % y,
        FloatOp::Fma if format == FloatKind::F64 => x.mul_add(y, z),
        FloatOp::Fma => odd_sum(x * y, z),
        FloatOp::Sqrt => x.sqrt(),
        FloatOp::Floor => x.floor(),
        FloatOp::Ceil => x.ceil(),
        FloatOp::Trunc => x.trunc(),
        FloatOp::Round => x.round(),
        FloatOp::RoundEven => x.round_ties_even(),
        _ => return Err(NoValue::Unsupported),
    })
}

/// The sum if it is exact, or else its neighbour whose last bit is set.
fn odd_sum(x: f64, y: f64) -> f64 {
    let sum = x + y;
    let y_share = sum - x;
    match ((x - (sum - y_share)) + (y - y_share)).partial_cmp(&0.0) {
        Some(Ordering::Greater) if sum.to_bits() & 1 == 0 => sum.next_up(),
        Some(Ordering::Less) if sum.to_bits() & 1 == 0 => sum.next_down(),
        _ => sum,
    }
}

/// Processors differ in the NaN that they give, so choose one: it has the sign of the first NaN operand.
fn chosen_nan(format: FloatKind, operands: &[u128]) -> u128 {
    let first = operands.iter().find(|&&bits| is_nan(format, bits));
    with_sign(format, format.round(f64::NAN), first.copied().unwrap_or(0))
}

/// `base^exponent` by repeated squaring, for an `exponent` of `width` bits.
pub(super) fn integer_power(format: FloatKind, base: u128, exponent: u128, width: u32) -> u128 {
    let step = |op, a, b| apply(op, format, [a, b, 0]).expect("every format multiplies and divides");
    let (exponent, one) = (signed(exponent, width), format.round(1.0));
    let power = repeated_squaring(base, exponent.unsigned_abs(), one, |a, b| step(FloatOp::Mul, a, b));
    if exponent < 0 { step(FloatOp::Div, one, power) } else { power }
}

/// What `compute` gives for `operands` in the format that math functions use for `format`: f32, unless it is wider.
pub(super) fn in_working_format(
    format: FloatKind,
    operands: [u128; 2],
    compute: impl FnOnce(FloatKind, [u128; 2]) -> u128,
) -> u128 {
    let nearest = RoundingMode::ToNearestEven;
    let result = match format.width() {
        32.. => compute(format, operands),
        _ => {
            let widened = operands.map(|bits| convert(format, FloatKind::F32, nearest, bits));
            convert(FloatKind::F32, format, nearest, compute(FloatKind::F32, widened))
        }
    };
    if is_nan(format, result) { chosen_nan(format, &operands) } else { result }
}
