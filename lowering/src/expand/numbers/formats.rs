//! Exact conversions to and from float formats, in integer arithmetic.

use spirula_dialects::arith::RoundingMode;
use spirula_dialects::eval::formula::Term;
use spirula_dialects::eval::{Cast, FloatOp, IntOp, Number, mask};
use spirula_ir::FloatKind;

/// The bits of the format's largest finite number.
pub(super) fn largest(format: FloatKind) -> u128 {
    let overflow = format.round(f64::INFINITY);
    if format.to_f64(overflow).is_finite() { overflow } else { overflow - 1 }
}

fn has_negative_zero(format: FloatKind) -> bool {
    format.round(-0.0) != 0
}

/// 2 to the power `exponent`, which must give a normal number.
fn two_to(exponent: i32) -> f64 {
    f64::from_bits(((exponent + 1023) as u64) << 52)
}

/// The `f32` for `bits`, an `i32` that holds a number of a narrower `format`.
pub(super) fn decode(bits: Term, format: FloatKind) -> Term {
    const SINGLE: FloatKind = FloatKind::F32;
    let (fraction_bits, width) = (format.fraction_bits(), format.width());
    let shift = SINGLE.fraction_bits() - fraction_bits;
    if format == FloatKind::F8E8M0FNU {
        return (bits << shift)
            .float(SINGLE)
            .unless(bits.equals(0), two_to(-format.bias()))
            .unless(bits.equals(255), f64::NAN);
    } else if format.bias() == SINGLE.bias() {
        return (bits << shift).float(SINGLE);
    }
    let magnitude = bits & mask(width - 1);
    let normal = ((magnitude << shift) + ((SINGLE.bias() - format.bias()) << SINGLE.fraction_bits())).float(SINGLE);
    let subnormal = magnitude.cast(Cast::SignedToFloat, Number::F32) * two_to(1 - format.bias() - fraction_bits as i32);
    let mut size = normal.unless(magnitude.below(1 << fraction_bits), subnormal);
    if format.has_infinity() {
        let mut special = (magnitude << shift) | SINGLE.round(f64::INFINITY);
        if format == FloatKind::F16 {
            // The processors' instruction makes a NaN quiet.
            special = special.unless(magnitude.above(largest(format) + 1), special | SINGLE.round(f64::NAN));
        }
        size = size.unless(magnitude.above(largest(format)), special.float(SINGLE));
    } else if largest(format) != format.round(f64::NAN) {
        size = size
            .unless(if has_negative_zero(format) { magnitude } else { bits }.equals(format.round(f64::NAN)), f64::NAN);
    }
    (size.bits() | ((bits ^ magnitude) << (32 - width))).float(SINGLE)
}

/// The bits of `x`, an `f32` or `f64`, rounded to a narrower `format`; as an `i32`.
pub(super) fn encode(x: Term, format: FloatKind, mode: RoundingMode) -> Term {
    // A driver that ignores the sign of zero may drop an `abs`, and leave that bit set.
    let (wide, size) = (x.format(), (x.bits() & mask(x.width() - 1)).float(x.format()));
    let rebias = (wide.bias() - format.bias()) as u128;
    if format == FloatKind::F8E8M0FNU {
        let field = ((size.bits() >> wide.fraction_bits()) - rebias).resize(32, false);
        return field.at_least(0).at_most(254).unless(!size.below(f64::INFINITY), 255);
    }
    let negative = x.bits().below(0);
    // In a directed mode, whether the magnitude is rounded up.
    let away = match mode {
        RoundingMode::ToNearestEven | RoundingMode::ToNearestAway => None,
        RoundingMode::TowardZero => Some(negative.like(0)),
        RoundingMode::Upward => Some(!negative),
        RoundingMode::Downward => Some(negative),
    };

    let dropped = wide.fraction_bits() - format.fraction_bits();
    let moved = size.bits() - (rebias << wide.fraction_bits());
    let increment = match away {
        Some(away) => moved.like(0).unless(away, mask(dropped)),
        None if mode == RoundingMode::ToNearestAway => moved.like(1u128 << (dropped - 1)),
        None => ((moved >> dropped) & 1) + mask(dropped - 1),
    };
    let mut magnitude = (moved + increment) >> dropped;
    if rebias != 0 {
        // On a GPU, a conversion that is out of range is undefined even if its result is not used.
        let is_subnormal = size.below(two_to(1 - format.bias()));
        let units =
            size.like(0.0).unless(is_subnormal, size) * two_to(format.bias() - 1 + format.fraction_bits() as i32);
        let whole = match away {
            Some(away) => units.unary(FloatOp::Floor).unless(away, units.unary(FloatOp::Ceil)),
            None => units.unary(if mode == RoundingMode::ToNearestAway { FloatOp::Round } else { FloatOp::RoundEven }),
        };
        let subnormal = whole.cast(Cast::FloatToSigned, Number::Int(32)).resize(wide.width(), false);
        magnitude = magnitude.unless(is_subnormal, subnormal);
    }

    let overflow = magnitude.like(format.round(f64::INFINITY));
    let limit = away.map_or(overflow, |away| overflow.unless(!away & size.below(f64::INFINITY), largest(format)));
    // The processors' instruction for `f16` keeps the leading bits of a NaN's payload.
    let payload = match format {
        FloatKind::F16 => (size.bits() >> dropped) & mask(format.fraction_bits()),
        _ => magnitude.like(0),
    };
    let magnitude = magnitude.binary(IntOp::MinU, limit).unless(x.is_nan(), payload | format.round(f64::NAN));
    let magnitude = magnitude.resize(32, false);
    let signed = if !has_negative_zero(format) {
        negative & magnitude.differs(0)
    } else if largest(format) == format.round(f64::NAN) {
        negative & !x.is_nan()
    } else {
        negative
    };
    magnitude.unless(signed, magnitude | (1u128 << (format.width() - 1)))
}

/// An unsigned integer cut to its `kept` leading bits, the last of which is set if any lower one was, and how many
/// were cut. A format with two bits less rounds it as it would the whole integer.
fn leading_bits(magnitude: Term, kept: u32) -> (Term, Term) {
    let cut = (magnitude.like(magnitude.width() - kept) - magnitude.unary(IntOp::LeadingZeros)).at_least(0);
    let leading = magnitude >> cut;
    (leading.unless((leading << cut).differs(magnitude), leading | 1), cut)
}

/// An integer of at least 32 bits as `wide`, which is `f32` or `f64`, by way of its `kept` leading bits.
pub(super) fn from_integer(x: Term, is_signed: bool, wide: FloatKind, kept: u32) -> Term {
    let (leading, cut) = leading_bits(if is_signed { x.abs() } else { x }, kept);
    let leading = leading.resize(wide.width(), false).cast(Cast::SignedToFloat, Number::Float(wide));
    let size = leading * ((cut.resize(wide.width(), false) + wide.bias()) << wide.fraction_bits()).float(wide);
    if is_signed { size.unless(x.below(0), -size) } else { size }
}

/// An `f32` or `f64` as an `i128`, in two halves.
pub(super) fn to_i128(x: Term) -> Term {
    let high = (x.abs() * two_to(-64)).unary(FloatOp::Trunc);
    let [high, low] = [high, x.abs() - high * two_to(64)]
        .map(|half| half.cast(Cast::FloatToUnsigned, Number::Int(64)).resize(128, false));
    let magnitude = (high << 64) | low;
    magnitude.unless(x.below(0.0), -magnitude)
}
