//! Chooses the formula for each cast that a target lacks. Casts between integers are left to
//! [`storage`](super::storage).

use spirula_dialects::arith::RoundingMode;
use spirula_dialects::eval::formula::Term;
use spirula_dialects::eval::{Cast, Number};
use spirula_ir::FloatKind;

use super::formats::{decode, encode, from_integer, to_i128};
use super::operations::Context;
use super::support::working_width;
use super::{NumberSupport, floats};

/// The result of `cast` in other terms; `None` if it needs none. `scale` is the last operand.
pub(super) fn formula<'t>(context: &Context, cast: Cast, x: Term<'t>, scale: Term<'t>) -> Option<Term<'t>> {
    let Context { support, output, rounding, .. } = *context;
    match (cast, output) {
        (Cast::ExtF | Cast::TruncF, Number::Float(to)) => between_floats(support, x, to, rounding),
        (Cast::ScalingExtF, Number::Float(to)) => Some(x.reformat(to) * floats::power_of_two(scale, to)),
        (Cast::ScalingTruncF, Number::Float(to)) => {
            let scaled = x / floats::power_of_two(scale, x.format());
            Some(between_floats(support, scaled, to, rounding).unwrap_or_else(|| scaled.reformat(to)))
        }
        (Cast::SignedToFloat | Cast::UnsignedToFloat, Number::Float(to)) => integer_to_float(support, cast, x, to),
        (Cast::FloatToSigned | Cast::FloatToUnsigned, Number::Int(to)) => float_to_integer(support, cast, x, to),
        (Cast::Bits, _) => reinterpret(support, x, output),
        _ => None,
    }
}

fn between_floats<'t>(support: &NumberSupport, x: Term<'t>, to: FloatKind, mode: RoundingMode) -> Option<Term<'t>> {
    let only_converts = |format| support.converts_f16 && format == FloatKind::F16;
    let rounds_natively = (support.has(Number::Float(to)) || only_converts(to)) && mode == RoundingMode::ToNearestEven;
    let wide = match support.has(x.number) || only_converts(x.format()) {
        true if only_converts(x.format()) && to != FloatKind::F32 => x.reformat(FloatKind::F32),
        // Drivers round twice on the way from f64 to f16, and some make NaN of what is too large.
        true if rounds_natively && x.width() == 64 && to.width() < 32 => {
            let single = x.reformat(FloatKind::F32);
            floats::to_odd(single, x - single.reformat(x.format()))
        }
        true if rounds_natively => return None,
        true if x.width() < 32 => x.reformat(FloatKind::F32),
        true => x,
        false => decode(x.bits().resize(32, false), x.format()),
    };
    Some(if rounds_natively { wide.reformat(to) } else { encode(wide, to, mode).resize(to.width(), false).float(to) })
}

fn integer_to_float<'t>(support: &NumberSupport, cast: Cast, x: Term<'t>, to: FloatKind) -> Option<Term<'t>> {
    const SINGLE_PRECISION: u32 = f32::MANTISSA_DIGITS;
    let (is_signed, wide) = (cast == Cast::SignedToFloat, working_width(x.width()));
    Some(if x.width() < wide {
        x.resize(wide, is_signed).cast(Cast::SignedToFloat, Number::Float(to))
    } else if support.has(Number::Float(to)) {
        (wide == 128 || to == FloatKind::F32 && (support.lacks)(cast.into(), x.number))
            .then(|| from_integer(x, is_signed, to, to.width() - 1))?
    } else if to.bias() < SINGLE_PRECISION as i32 {
        // What f32 has to round is too large for the format anyway.
        x.cast(cast, Number::F32).reformat(to)
    } else {
        from_integer(x, is_signed, FloatKind::F32, SINGLE_PRECISION).reformat(to)
    })
}

fn float_to_integer<'t>(support: &NumberSupport, cast: Cast, x: Term<'t>, to: u32) -> Option<Term<'t>> {
    // The halves of an `i128` are scaled by more than an `f16` holds.
    if !support.has(x.number) || to == 128 && x.width() < 32 {
        Some(x.reformat(FloatKind::F32).cast(cast, Number::Int(to)))
    } else if to < working_width(to) {
        Some(x.cast(Cast::FloatToSigned, Number::Int(working_width(to))).resize(to, false))
    } else {
        (to == 128).then(|| to_i128(x))
    }
}

/// A native float has to be taken apart or put together if the other type is emulated.
fn reinterpret<'t>(support: &NumberSupport, x: Term<'t>, to: Number) -> Option<Term<'t>> {
    match (x.number, to) {
        _ if support.has(x.number) == support.has(to) => None,
        (Number::Float(_), Number::Float(to)) => Some(x.bits().float(to)),
        (Number::Float(from), _) if support.has(x.number) => {
            Some(encode(x.reformat(FloatKind::F32), from, RoundingMode::ToNearestEven).resize(to.width(), false))
        }
        (_, Number::Float(format)) if support.has(to) => Some(decode(x.resize(32, false), format).reformat(format)),
        _ => None,
    }
}
