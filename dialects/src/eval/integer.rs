//! Integer operations at any width up to 128 bits.

use super::{Flags, IntOp, NoValue};
use crate::arith::CmpIPredicate;

/// The low `width` bits, set.
#[inline]
pub const fn mask(width: u32) -> u128 {
    if width >= 128 { u128::MAX } else { (1 << width) - 1 }
}

/// The `width` low bits of `bits`, read as signed.
#[inline]
pub const fn signed(bits: u128, width: u32) -> i128 {
    if width == 0 { 0 } else { ((bits << (128 - width)) as i128) >> (128 - width) }
}

#[cfg_attr(not(debug_assertions), inline(always))]
pub(super) fn apply(op: IntOp, width: u32, flags: Flags, a: u128, b: u128) -> Result<u128, NoValue> {
    let (x, y) = (signed(a, width), signed(b, width));
    let bits = match op {
        IntOp::Add => flags.check_wrap(width, a.wrapping_add(b), || x.checked_add(y), || a.checked_add(b))?,
        IntOp::Sub => flags.check_wrap(width, a.wrapping_sub(b), || x.checked_sub(y), || a.checked_sub(b))?,
        IntOp::Mul => flags.check_wrap(width, a.wrapping_mul(b), || x.checked_mul(y), || a.checked_mul(b))?,
        IntOp::DivU | IntOp::CeilDivU | IntOp::RemU => divide_unsigned(op, flags, a, b)?,
        IntOp::DivS | IntOp::CeilDivS | IntOp::FloorDivS | IntOp::RemS => {
            divide_signed(op, width, flags, x, y)? as u128
        }
        IntOp::Shl | IntOp::ShrS | IntOp::ShrU => shift(op, width, flags, a, b)?,
        IntOp::And => a & b,
        IntOp::Or => a | b,
        IntOp::Xor => a ^ b,
        IntOp::MinS => x.min(y) as u128,
        IntOp::MaxS => x.max(y) as u128,
        IntOp::MinU => a.min(b),
        IntOp::MaxU => a.max(b),
        IntOp::MulHighU => high_product(width, a, b),
        IntOp::MulHighS => {
            high_product(width, a, b).wrapping_sub(if x < 0 { b } else { 0 }).wrapping_sub(if y < 0 { a } else { 0 })
        }
        IntOp::Carry => return Ok((a.wrapping_add(b) & mask(width) < a).into()),
        IntOp::Pow => power(x, y)?,
        IntOp::Abs => x.unsigned_abs(),
        IntOp::LeadingZeros => (a.leading_zeros() - (128 - width)).into(),
        IntOp::TrailingZeros => a.trailing_zeros().min(width).into(),
        IntOp::CountOnes => a.count_ones().into(),
    };
    Ok(bits & mask(width))
}

#[inline]
pub(super) fn compare(predicate: CmpIPredicate, width: u32, a: u128, b: u128) -> bool {
    let order = if predicate.is_signed() { signed(a, width).cmp(&signed(b, width)) } else { a.cmp(&b) };
    predicate.holds(order)
}

impl Flags {
    /// `wrapped`, unless a flag forbids wrapping and the true result, signed or unsigned, does not fit.
    #[inline]
    pub(super) fn check_wrap(
        self,
        width: u32,
        wrapped: u128,
        as_signed: impl FnOnce() -> Option<i128>,
        as_unsigned: impl FnOnce() -> Option<u128>,
    ) -> Result<u128, NoValue> {
        if self.no_signed_wrap && as_signed() != Some(signed(wrapped, width)) {
            Err(NoValue::Poison("signed overflow in an op marked `nsw`"))
        } else if self.no_unsigned_wrap && as_unsigned() != Some(wrapped & mask(width)) {
            Err(NoValue::Poison("unsigned overflow in an op marked `nuw`"))
        } else {
            Ok(wrapped)
        }
    }

    #[inline]
    fn check_exact(self, is_exact: bool) -> Result<(), NoValue> {
        if self.exact && !is_exact { Err(NoValue::Poison("a remainder in an op marked `exact`")) } else { Ok(()) }
    }
}

#[cfg_attr(not(debug_assertions), inline(always))]
fn divide_unsigned(op: IntOp, flags: Flags, a: u128, b: u128) -> Result<u128, NoValue> {
    let remainder = a.checked_rem(b).ok_or(NoValue::DivisionByZero)?;
    flags.check_exact(remainder == 0)?;
    Ok(match op {
        IntOp::RemU => remainder,
        IntOp::CeilDivU => a.div_ceil(b),
        _ => a / b,
    })
}

#[cfg_attr(not(debug_assertions), inline(always))]
fn divide_signed(op: IntOp, width: u32, flags: Flags, x: i128, y: i128) -> Result<i128, NoValue> {
    if y == 0 {
        return Err(NoValue::DivisionByZero);
    }
    let remainder = x.wrapping_rem(y);
    if op == IntOp::RemS {
        return Ok(remainder);
    }
    if y == -1 && x == signed(1 << (width - 1), width) {
        return Err(NoValue::DivisionOverflow);
    }
    flags.check_exact(remainder == 0)?;
    let positive = (x < 0) == (y < 0);
    Ok(match op {
        IntOp::CeilDivS if remainder != 0 && positive => x / y + 1,
        IntOp::FloorDivS if remainder != 0 && !positive => x / y - 1,
        _ => x / y,
    })
}

#[cfg_attr(not(debug_assertions), inline(always))]
fn shift(op: IntOp, width: u32, flags: Flags, a: u128, amount: u128) -> Result<u128, NoValue> {
    if amount >= width.into() {
        return Err(NoValue::Poison("a shift by the width or more"));
    }
    let (x, amount) = (signed(a, width), amount as u32);
    if op == IntOp::Shl {
        let as_signed = || Some(x << amount).filter(|shifted| shifted >> amount == x);
        let as_unsigned = || Some(a << amount).filter(|shifted| shifted >> amount == a);
        return flags.check_wrap(width, a << amount, as_signed, as_unsigned);
    }
    flags.check_exact(a & mask(amount) == 0)?;
    Ok(if op == IntOp::ShrS { (x >> amount) as u128 } else { a >> amount })
}

/// The whole product: its high and its low 128 bits.
pub(super) fn wide_product(a: u128, b: u128) -> (u128, u128) {
    let (low, high) = a.carrying_mul(b, 0);
    (high, low)
}

fn high_product(width: u32, a: u128, b: u128) -> u128 {
    let (high, low) = wide_product(a, b);
    high.unbounded_shl(128 - width) | low.unbounded_shr(width)
}

/// `base^exponent`, where a negative exponent divides 1 and rounds toward zero.
fn power(base: i128, exponent: i128) -> Result<u128, NoValue> {
    match base {
        0 if exponent < 0 => Err(NoValue::Poison("zero raised to a negative power")),
        _ if exponent < 0 && base.unsigned_abs() > 1 => Ok(0),
        _ => Ok(repeated_squaring(base as u128, exponent.unsigned_abs(), 1, u128::wrapping_mul)),
    }
}

/// `base^exponent`, multiplying from the lowest bit of the exponent up.
pub(super) fn repeated_squaring(
    mut base: u128,
    mut exponent: u128,
    one: u128,
    times: impl Fn(u128, u128) -> u128,
) -> u128 {
    let mut product = one;
    while exponent != 0 {
        if exponent & 1 == 1 {
            product = times(product, base);
        }
        base = times(base, base);
        exponent >>= 1;
    }
    product
}
