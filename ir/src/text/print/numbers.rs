//! Writing integers and floats.

use std::fmt::Display;

use num_bigint::{BigInt, BigUint};
use rustc_apfloat::Float;
use rustc_apfloat::ieee::{BFloat, Double, Half, IeeeFloat, Quad, Semantics, Single, X87DoubleExtended};

use super::Printer;
use crate::{FloatKind, Signedness, Type, TypeData};

/// A format with the precision of a small float, and the range of `f64`. The digits that MLIR
/// writes for a number depend on nothing but the precision.
struct WithFraction<const BITS: usize>;

impl<const BITS: usize> Semantics for WithFraction<BITS> {
    const BITS: usize = 1 + 11 + BITS;
    const EXP_BITS: usize = 11;
}

/// Six digits if they read back as the same number, else all that the format has, else nothing.
fn decimal<F: Float + Display>(value: F, reads_back: impl Fn(&str) -> bool) -> Option<String> {
    let short = value.is_finite().then(|| format!("{value:#0$.6}", 0))?;
    if reads_back(&short) { Some(short) } else { Some(value.to_string()).filter(|long| long.contains('.')) }
}

fn float_text(kind: FloatKind, bits: u128) -> Option<String> {
    fn wide<F: Float + Display>(bits: u128) -> Option<String> {
        decimal(F::from_bits(bits), |text| text.parse::<F>().is_ok_and(|read| read.to_bits() == bits))
    }
    let reads_back = |text: &str| text.parse().is_ok_and(|read| kind.round(read) == bits);
    let widened = || u128::from(kind.to_f64(bits).to_bits()) >> (52 - kind.fraction_bits().max(1));
    match (kind, kind.fraction_bits()) {
        (FloatKind::F32, _) => decimal(Single::from_bits(bits), reads_back),
        (FloatKind::F64, _) => decimal(Double::from_bits(bits), reads_back),
        (FloatKind::F16, _) => decimal(Half::from_bits(bits), reads_back),
        (FloatKind::BF16, _) => decimal(BFloat::from_bits(bits), reads_back),
        (FloatKind::F80, _) => wide::<X87DoubleExtended>(bits),
        (FloatKind::F128, _) => wide::<Quad>(bits),
        (_, 0 | 1) => decimal(IeeeFloat::<WithFraction<1>>::from_bits(widened()), reads_back),
        (_, 2) => decimal(IeeeFloat::<WithFraction<2>>::from_bits(widened()), reads_back),
        (_, 3) => decimal(IeeeFloat::<WithFraction<3>>::from_bits(widened()), reads_back),
        (_, 4) => decimal(IeeeFloat::<WithFraction<4>>::from_bits(widened()), reads_back),
        _ => decimal(IeeeFloat::<WithFraction<10>>::from_bits(widened()), reads_back),
    }
}

impl Printer<'_> {
    /// Writes an integer in decimal.
    #[inline]
    pub fn integer(&mut self, value: impl Into<i128>) {
        let value = value.into();
        match u32::try_from(value) {
            Ok(small) => push_number(&mut self.out, small),
            Err(_) => write!(self, "{value}"),
        }
    }

    /// Writes a float from its bits, and says whether that took hex.
    pub fn float(&mut self, kind: FloatKind, bits: u128) -> bool {
        // Finding the digits takes big-number arithmetic, and programs repeat their constants.
        let known = self.aliases.floats.entry((kind, bits));
        let text = known.or_insert_with(|| float_text(kind, bits).unwrap_or_else(|| format!("0x{bits:X}")));
        self.out.extend_from_slice(text.as_bytes());
        text.starts_with("0x")
    }

    /// Writes a number of a type of at most 128 bits, from its bits.
    pub(super) fn scalar(&mut self, ty: Type, bits: u128) {
        let m = self.module;
        match m.float_kind(ty) {
            Some(kind) => _ = self.float(kind, bits),
            None if ty == Type::I1 => self.write(if bits & 1 == 1 { "true" } else { "false" }),
            None if m.signedness(ty) == Some(Signedness::Unsigned) => {
                write!(self, "{}", m.wrap_int(ty, bits as i128) as u128)
            }
            None => self.integer(m.wrap_int(ty, bits as i128)),
        }
    }

    /// Writes one element of a dense constant.
    pub(super) fn element(&mut self, ty: Type, bytes: &[u8]) {
        match *self.module.type_data(ty) {
            TypeData::Complex(part) => {
                for (before, half) in ["(", ","].into_iter().zip(bytes.chunks(bytes.len() / 2)) {
                    self.write(before);
                    self.element(part, half);
                }
                self.write(")");
            }
            TypeData::Integer { width: width @ 129.., signedness } => {
                let value = BigInt::from(BigUint::from_bytes_le(bytes));
                let is_negative = signedness != Signedness::Unsigned && value.bit(u64::from(width) - 1);
                write!(self, "{}", if is_negative { value - (BigInt::from(1) << width) } else { value });
            }
            _ => self.scalar(ty, bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u128::from(byte))),
        }
    }
}

/// Numbers are most of what is written, and `write!` takes several times as long as this. It splits
/// a number into eight digits within one word: first in halves, then quarters, then bytes.
#[inline(always)]
pub(super) fn push_number(out: &mut Vec<u8>, number: u32) {
    if number >= 100_000_000 {
        return out.extend_from_slice(number.to_string().as_bytes());
    }
    let fours = u64::from(number / 10_000) | u64::from(number % 10_000) << 32;
    let hundreds = (fours * 10_486) >> 20 & 0x0000_007F_0000_007F;
    let twos = hundreds | (fours - 100 * hundreds) << 16;
    let tens = (twos * 103) >> 10 & 0x000F_000F_000F_000F;
    let digits = tens | (twos - 10 * tens) << 8;
    let leading_zeros = (digits | 1 << 56).trailing_zeros() / 8;
    let start = out.len();
    out.extend_from_slice(&((digits | u64::from_ne_bytes([b'0'; 8])) >> (8 * leading_zeros)).to_le_bytes());
    out.truncate(start + 8 - leading_zeros as usize);
}

#[test]
fn numbers_have_their_usual_digits() {
    for number in (0..200_000).chain((0..u32::MAX).step_by(9_973)).chain([99_999_999, 100_000_000]) {
        let mut out = Vec::new();
        push_number(&mut out, number);
        assert_eq!(out, number.to_string().as_bytes());
    }
}
