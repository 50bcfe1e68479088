//! `f80` and `f128`, the formats whose numbers an `f64` does not hold.

use std::cmp::Ordering;

use rustc_apfloat::ieee::{Double, Quad, X87DoubleExtended};
use rustc_apfloat::{Float, FloatConvert, Round, Status, StatusAnd};
use spirula_ir::FloatKind;

use super::{FloatOp, NoValue};
use crate::arith::RoundingMode;

/// Evaluates `$body` with `$float` as the type that implements `$format`.
macro_rules! with_float {
    ($format:expr, $float:ident => $body:expr) => {
        if $format == FloatKind::F80 {
            type $float = X87DoubleExtended;
            $body
        } else {
            type $float = Quad;
            $body
        }
    };
}

pub(super) fn apply(op: FloatOp, format: FloatKind, operands: [u128; 3]) -> Result<u128, NoValue> {
    with_float!(format, F => rounded::<F>(op, operands.map(F::from_bits)).map(|result| result.value.to_bits()))
}

fn rounded<F: Float>(op: FloatOp, [a, b, c]: [F; 3]) -> Result<StatusAnd<F>, NoValue> {
    Ok(match op {
        FloatOp::Add => a + b,
        FloatOp::Sub => a - b,
        FloatOp::Mul => a * b,
        FloatOp::Div => a / b,
        FloatOp::Rem => a.c_fmod(b),
        FloatOp::Fma => a.mul_add(b, c),
        FloatOp::Floor => a.round_to_integral(Round::TowardNegative),
        FloatOp::Ceil => a.round_to_integral(Round::TowardPositive),
        FloatOp::Trunc => a.round_to_integral(Round::TowardZero),
        FloatOp::Round => a.round_to_integral(Round::NearestTiesToAway),
        FloatOp::RoundEven => a.round_to_integral(Round::NearestTiesToEven),
        _ => return Err(NoValue::Unsupported),
    })
}

/// The number as an `f128`, which holds every `f80`.
fn quad(format: FloatKind, bits: u128) -> Quad {
    if format == FloatKind::F80 {
        X87DoubleExtended::from_bits(bits).convert(&mut false).value
    } else {
        Quad::from_bits(bits)
    }
}

pub(super) fn order(format: FloatKind, a: u128, b: u128) -> Option<Ordering> {
    quad(format, a).partial_cmp(&quad(format, b))
}

pub(super) fn is_infinite(format: FloatKind, bits: u128) -> bool {
    quad(format, bits).is_infinite()
}

pub(super) fn is_normal(format: FloatKind, bits: u128) -> bool {
    with_float!(format, F => F::from_bits(bits).is_normal())
}

/// Converts to a format of at least 64 bits.
pub(super) fn convert(from: FloatKind, to: FloatKind, mode: RoundingMode, bits: u128) -> u128 {
    let round = match mode {
        RoundingMode::ToNearestEven => Round::NearestTiesToEven,
        RoundingMode::ToNearestAway => Round::NearestTiesToAway,
        RoundingMode::TowardZero => Round::TowardZero,
        RoundingMode::Upward => Round::TowardPositive,
        RoundingMode::Downward => Round::TowardNegative,
    };
    let number = quad(from, bits);
    match to {
        FloatKind::F64 => FloatConvert::<Double>::convert_r(number, round, &mut false).value.to_bits(),
        FloatKind::F80 => FloatConvert::<X87DoubleExtended>::convert_r(number, round, &mut false).value.to_bits(),
        _ => number.to_bits(),
    }
}

/// The `f64` toward zero, with its last bit set if that is inexact: narrower formats round it as they would the number.
pub(super) fn to_odd_f64(format: FloatKind, bits: u128) -> f64 {
    let result: StatusAnd<Double> = quad(format, bits).convert_r(Round::TowardZero, &mut false);
    f64::from_bits(result.value.to_bits() as u64 | u64::from(result.status.contains(Status::INEXACT)))
}

pub(super) fn from_integer(format: FloatKind, magnitude: u128) -> u128 {
    with_float!(format, F => F::from_u128(magnitude).value.to_bits())
}

/// The integer part of the number's magnitude, if it fits.
pub(super) fn whole_part(format: FloatKind, bits: u128) -> Option<u128> {
    let result = quad(format, bits).abs().to_u128(128);
    (!result.status.contains(Status::INVALID_OP)).then_some(result.value)
}
