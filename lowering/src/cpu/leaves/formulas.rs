//! Exact formulas for the operations that x86-64 has no instruction for.

use spirula_dialects::arith::{CmpFPredicate, CmpIPredicate};
use spirula_dialects::eval::formula::Term;
use spirula_dialects::eval::{Cast, IntOp, Number, Operation, mask};

use super::division;
use crate::cpu::instructions::Form;
use crate::expand::numbers::{multiply_high, on_more_bits, trailing_zeros};

/// An operation in terms of others; `None` if it has to go lane by lane.
pub(super) fn formula<'t>(form: Form, terms: &[Term<'t>]) -> Option<Term<'t>> {
    let (a, b) = (terms[0], terms[terms.len() - 1]);
    let sign_bit = 1u128 << (b.width() - 1);
    Some(match form.operation {
        Operation::Int(int) => return integer(int, form, terms),
        Operation::Select => (a & terms[1]) | (!a & b),
        Operation::CmpI(CmpIPredicate::Ne) if a.width() == 1 => a ^ b,
        Operation::CmpI(_) if a.width() == 1 => !(a ^ b),
        Operation::CmpI(predicate) if form.is_vector => (a ^ sign_bit).compare(signed(predicate), b ^ sign_bit),
        Operation::CmpI(predicate) => {
            let [a, b] = [a, b].map(|side| side.resize(32, predicate.is_signed()));
            a.compare(predicate, b)
        }
        Operation::Cast(_) if form.output == Number::BOOL => (a & 1).equals(1),
        Operation::Cast(cast @ (Cast::SignedToFloat | Cast::UnsignedToFloat)) => return to_float(cast, form, a),
        _ => return None,
    })
}

fn signed(predicate: CmpIPredicate) -> CmpIPredicate {
    match predicate {
        CmpIPredicate::Ult => CmpIPredicate::Slt,
        CmpIPredicate::Ule => CmpIPredicate::Sle,
        CmpIPredicate::Ugt => CmpIPredicate::Sgt,
        _ => CmpIPredicate::Sge,
    }
}

fn integer<'t>(int: IntOp, form: Form, terms: &[Term<'t>]) -> Option<Term<'t>> {
    use IntOp::*;
    let (a, b, width) = (terms[0], terms[terms.len() - 1], terms[0].width());
    let least_if = |predicate: CmpIPredicate| b.unless(a.compare(predicate, b), a);
    Some(match (int, form.constant) {
        (MinS, _) => least_if(CmpIPredicate::Slt),
        (MinU, _) => least_if(CmpIPredicate::Ult),
        (MaxS, _) => least_if(CmpIPredicate::Sgt),
        (MaxU, _) => least_if(CmpIPredicate::Ugt),
        (Abs, _) => a.unless(a.below(0), -a),
        (DivS | DivU | RemS | RemU, Some(divisor @ 1..)) => division::by_constant(int, a, divisor),
        (DivS | DivU | RemS | RemU, _) if form.is_vector => return division::as_floats(int, a, b),
        (MulHighS | MulHighU, _) if width == 64 => multiply_high(a, b, int == MulHighS),
        (MulHighS | MulHighU, _) => {
            let [a, b] = [a, b].map(|factor| factor.resize(if form.is_vector { 16 } else { 64 }, int == MulHighS));
            ((a * b) >> width).resize(width, false)
        }
        (ShrS, _) if width == 64 || form.is_vector && form.constant.is_some() => {
            let sign = a.like(1u128 << (width - 1)) >> b;
            ((a >> b) ^ sign) - sign
        }
        (TrailingZeros, _) if form.is_vector => trailing_zeros(a),
        (LeadingZeros, _) if form.is_vector => {
            let smeared = (0..width.ilog2()).fold(a, |bits, step| bits | (bits >> (1u32 << step)));
            (!smeared).unary(CountOnes)
        }
        (Mul, _) => on_more_bits(int, terms, 16),
        _ => on_more_bits(int, terms, 32),
    })
}

fn to_float<'t>(cast: Cast, form: Form, x: Term<'t>) -> Option<Term<'t>> {
    let (convert, half) = (|x: Term<'t>| x.cast(Cast::SignedToFloat, form.output), x.width() / 2);
    Some(match (form.is_vector, x.width()) {
        (false, 32) => convert(x.resize(64, false)),
        // The last bit stays set, so that half of the number rounds as the whole would.
        (false, _) => convert(x).unless(x.below(0), convert((x >> 1) | (x & 1)) * 2.0),
        // Each half converts exactly, so that only the sum rounds.
        (true, 32) => convert(x >> half) * 65536.0 + convert(x & mask(half)),
        (true, _) if form.output == Number::F64 => {
            let [high, low] = [x >> half, x].map(|part| part.resize(half, false));
            high.cast(cast, Number::F64) * 4_294_967_296.0 + low.cast(Cast::UnsignedToFloat, Number::F64)
        }
        _ => return None,
    })
}

/// A conversion that gives the nearest integer for what is out of range, and 0 for NaN. The instruction
/// gives the least integer for all of those.
pub(super) fn saturating(cast: Cast, x: Term, to: Number, is_vector: bool) -> Term {
    let (limit, sign_bit) = ((1u64 << (to.width() - 1)) as f64, 1u128 << (to.width() - 1));
    let is_large = x.compare(CmpFPredicate::Oge, limit);
    if cast == Cast::FloatToSigned {
        let converted = x.cast(cast, to);
        let exact = || converted.unless(is_large, sign_bit - 1).unless(x.is_nan(), 0);
        if is_vector {
            return exact();
        }
        // A branch keeps the corrections out of the chain of ops that wait for each other.
        let [handle, _] = x.machine.rarely(converted.equals(sign_bit), &|| [exact(); 2], [converted; 2]);
        return Term { handle, ..converted };
    }
    let low_bits = saturating(Cast::FloatToSigned, x.unless(is_large, x - limit), to, is_vector);
    low_bits.unless(is_large, low_bits | sign_bit).unless(x.below(0.0), 0)
}
