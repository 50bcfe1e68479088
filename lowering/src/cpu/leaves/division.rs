//! Integer division without the instruction, which is slow and has no form for vectors.

use spirula_dialects::eval::formula::Term;
use spirula_dialects::eval::{Cast, IntOp, Number, mask, signed};

/// A quotient or a remainder by a constant that is not zero, from the high half of a product with
/// its reciprocal. The method is that of Granlund and Montgomery.
pub(super) fn by_constant(int: IntOp, x: Term, divisor: u128) -> Term {
    let quotient = match int {
        IntOp::RemU if divisor.is_power_of_two() => return x & (divisor - 1),
        IntOp::DivU | IntOp::RemU => unsigned_quotient(x, divisor),
        _ => {
            let divisor = signed(divisor, x.width());
            let quotient = signed_quotient(x, divisor.unsigned_abs());
            if divisor < 0 { -quotient } else { quotient }
        }
    };
    if matches!(int, IntOp::DivU | IntOp::DivS) { quotient } else { x - quotient * divisor }
}

fn unsigned_quotient(x: Term, divisor: u128) -> Term {
    let (width, shift) = (x.width(), divisor.ilog2());
    if divisor.is_power_of_two() {
        return x >> shift;
    }
    let reciprocal = (1u128 << (width + shift)).div_ceil(divisor);
    if reciprocal * divisor - (1 << (width + shift)) <= 1 << shift {
        return x.binary(IntOp::MulHighU, reciprocal) >> shift;
    }
    // The reciprocal needs one more bit than the type has. Adding `x` stands for that bit.
    let high = x.binary(IntOp::MulHighU, (((2 << shift) - divisor) << width) / divisor + 1);
    (high + ((x - high) >> 1)) >> shift
}

fn signed_quotient(x: Term, divisor: u128) -> Term {
    let (width, shift) = (x.width(), divisor.ilog2());
    let sign = x.binary(IntOp::ShrS, width - 1);
    if divisor.is_power_of_two() {
        return (x + (sign & (divisor - 1))).binary(IntOp::ShrS, shift);
    }
    let reciprocal = ((1u128 << (width + shift)) / divisor + 1) & mask(width);
    (x + x.binary(IntOp::MulHighS, reciprocal)).binary(IntOp::ShrS, shift) - sign
}

/// A quotient or a remainder in floats that hold the operands with bits to spare, so that the quotient
/// never rounds up to an integer. There are none for 64 bits.
pub(super) fn as_floats<'t>(int: IntOp, x: Term<'t>, y: Term<'t>) -> Option<Term<'t>> {
    let (width, is_signed) = (x.width(), matches!(int, IntOp::DivS | IntOp::RemS));
    let (float, cast) = match width {
        ..32 => (Number::F32, Cast::SignedToFloat),
        32 => (Number::F64, if is_signed { Cast::SignedToFloat } else { Cast::UnsignedToFloat }),
        _ => return None,
    };
    let [dividend, divisor] = [x, y].map(|operand| operand.resize(32, is_signed).cast(cast, float));
    let mut quotient = (dividend / divisor).cast(Cast::FloatToSigned, Number::Int(32)).resize(width, false);
    if cast == Cast::UnsignedToFloat {
        // No other quotient is too large for a signed integer.
        quotient = quotient.unless(y.equals(1), x);
    }
    Some(if matches!(int, IntOp::DivU | IntOp::DivS) { quotient } else { x - quotient * y })
}
