//! The float formats, and conversion between their bits and `f64`.

use rustc_apfloat::ieee::{BFloat, Double, Half, Quad, Single, X87DoubleExtended};
use rustc_apfloat::{Float, FloatConvert};

/// What a format spends its highest exponent on.
#[derive(Clone, Copy, PartialEq)]
enum Specials {
    /// Infinities and NaNs, as IEEE 754.
    Ieee,
    /// No infinities; NaN has all exponent and fraction bits set.
    AllOnesNan,
    /// No infinities; NaN takes the place of negative zero.
    NegativeZeroNan,
    /// Finite numbers only.
    Finite,
}

#[derive(Clone, Copy)]
struct Format {
    exponent_bits: u32,
    fraction_bits: u32,
    bias: i32,
    specials: Specials,
}

macro_rules! float_kinds {
    ($($kind:ident $name:literal $width:literal: $exponent:literal $fraction:literal $bias:literal $specials:ident;)*) => {
        /// A float format.
        #[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
        pub enum FloatKind {
            $(#[doc = concat!("`", $name, "`")] $kind,)*
        }

        impl FloatKind {
            /// Every format.
            pub const ALL: &[FloatKind] = &[$(FloatKind::$kind),*];

            /// The type's name.
            pub fn name(self) -> &'static str {
                match self { $(FloatKind::$kind => $name,)* }
            }

            /// The number of bits.
            #[inline]
            pub fn width(self) -> u32 {
                match self { $(FloatKind::$kind => $width,)* }
            }

            fn format(self) -> Format {
                match self {
                    $(FloatKind::$kind => Format {
                        exponent_bits: $exponent, fraction_bits: $fraction, bias: $bias, specials: Specials::$specials,
                    },)*
                }
            }
        }
    };
}

float_kinds! {
    F32 "f32" 32: 8 23 127 Ieee;
    F64 "f64" 64: 11 52 1023 Ieee;
    F16 "f16" 16: 5 10 15 Ieee;
    BF16 "bf16" 16: 8 7 127 Ieee;
    TF32 "tf32" 19: 8 10 127 Ieee;
    F80 "f80" 80: 15 63 16383 Ieee;
    F128 "f128" 128: 15 112 16383 Ieee;
    F8E5M2 "f8E5M2" 8: 5 2 15 Ieee;
    F8E4M3 "f8E4M3" 8: 4 3 7 Ieee;
    F8E3M4 "f8E3M4" 8: 3 4 3 Ieee;
    F8E4M3FN "f8E4M3FN" 8: 4 3 7 AllOnesNan;
    F8E8M0FNU "f8E8M0FNU" 8: 8 0 127 AllOnesNan;
    F8E5M2FNUZ "f8E5M2FNUZ" 8: 5 2 16 NegativeZeroNan;
    F8E4M3FNUZ "f8E4M3FNUZ" 8: 4 3 8 NegativeZeroNan;
    F8E4M3B11FNUZ "f8E4M3B11FNUZ" 8: 4 3 11 NegativeZeroNan;
    F6E2M3FN "f6E2M3FN" 6: 2 3 1 Finite;
    F6E3M2FN "f6E3M2FN" 6: 3 2 3 Finite;
    F4E2M1FN "f4E2M1FN" 4: 2 1 1 Finite;
}

fn convert<From: FloatConvert<To>, To: Float>(bits: u128) -> u128 {
    From::from_bits(bits).convert(&mut false).value.to_bits()
}

fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((exponent + 1023) as u64) << 52)
}

impl FloatKind {
    /// The number of exponent bits.
    pub fn exponent_bits(self) -> u32 {
        self.format().exponent_bits
    }

    /// The number of bits after the binary point.
    pub fn fraction_bits(self) -> u32 {
        self.format().fraction_bits
    }

    /// What is added to an exponent to store it.
    pub fn bias(self) -> i32 {
        self.format().bias
    }

    /// Whether the format has infinities.
    pub fn has_infinity(self) -> bool {
        self.format().specials == Specials::Ieee
    }

    /// A finite `f16`, `bf16`, `f32` or `f64` in scientific notation, with all the digits that its
    /// format can need.
    pub fn exact_digits(self, bits: u128) -> String {
        match self {
            FloatKind::F16 => format!("{:#1$}", Half::from_bits(bits), 0),
            FloatKind::BF16 => format!("{:#1$}", BFloat::from_bits(bits), 0),
            FloatKind::F32 => format!("{:#1$}", Single::from_bits(bits), 0),
            _ => format!("{:#1$}", Double::from_bits(self.to_f64(bits).to_bits().into()), 0),
        }
    }

    /// The number that `bits` stand for. It is exact, but for `f80` and `f128`.
    #[inline]
    pub fn to_f64(self, bits: u128) -> f64 {
        match self {
            FloatKind::F32 => f32::from_bits(bits as u32).into(),
            FloatKind::F64 => f64::from_bits(bits as u64),
            FloatKind::F80 => f64::from_bits(convert::<X87DoubleExtended, Double>(bits) as u64),
            FloatKind::F128 => f64::from_bits(convert::<Quad, Double>(bits) as u64),
            _ => self.format().decode(bits as u32),
        }
    }

    /// The bits of the nearest number, ties to even. What is too large becomes infinity, else NaN,
    /// else the largest number.
    #[inline]
    pub fn round(self, value: f64) -> u128 {
        match self {
            FloatKind::F32 => (value as f32).to_bits().into(),
            FloatKind::F64 => value.to_bits().into(),
            FloatKind::F80 => convert::<Double, X87DoubleExtended>(value.to_bits().into()),
            FloatKind::F128 => convert::<Double, Quad>(value.to_bits().into()),
            _ => self.format().encode(value).into(),
        }
    }
}

impl Format {
    /// A format with no fraction holds powers of two only: it has no sign, zero or subnormals.
    fn is_exponent_only(self) -> bool {
        self.fraction_bits == 0
    }

    fn sign_bit(self) -> u32 {
        1 << (self.exponent_bits + self.fraction_bits)
    }

    fn infinity(self) -> u32 {
        self.sign_bit() - (1 << self.fraction_bits)
    }

    fn largest(self) -> u32 {
        match self.specials {
            Specials::Ieee => self.infinity() - 1,
            Specials::AllOnesNan => self.sign_bit() - 2,
            Specials::NegativeZeroNan | Specials::Finite => self.sign_bit() - 1,
        }
    }

    fn decode(self, bits: u32) -> f64 {
        let (negative, magnitude) = (bits & self.sign_bit() != 0, bits & (self.sign_bit() - 1));
        let (exponent, fraction) = (magnitude >> self.fraction_bits, magnitude & ((1 << self.fraction_bits) - 1));
        let scale = |exponent: u32| power_of_two(exponent as i32 - self.bias - self.fraction_bits as i32);
        let value = match self.specials {
            Specials::Ieee if magnitude == self.infinity() => f64::INFINITY,
            Specials::NegativeZeroNan if bits == self.sign_bit() => f64::NAN,
            _ if magnitude > self.largest() => f64::NAN,
            _ if exponent == 0 && !self.is_exponent_only() => f64::from(fraction) * scale(1),
            _ => f64::from(fraction + (1 << self.fraction_bits)) * scale(exponent),
        };
        if negative { -value } else { value }
    }

    fn encode(self, value: f64) -> u32 {
        let sign = if value.is_sign_negative() && !self.is_exponent_only() { self.sign_bit() } else { 0 };
        let lowest = i32::from(!self.is_exponent_only()) - self.bias;
        let exponent = ((value.abs().to_bits() >> 52) as i32 - 1023).clamp(lowest, 1000);
        // The significand, with its leading one, carries into the exponent when it rounds up.
        let significand = (value.abs() * power_of_two(self.fraction_bits as i32 - exponent)).round_ties_even();
        let magnitude = ((i64::from(exponent + self.bias - 1) << self.fraction_bits) as f64 + significand).max(0.0);
        let fits = !value.is_nan() && magnitude <= f64::from(self.largest());
        match self.specials {
            Specials::NegativeZeroNan if !fits => self.sign_bit(),
            Specials::NegativeZeroNan if magnitude == 0.0 => 0,
            _ if fits => sign | magnitude as u32,
            Specials::Ieee if value.is_nan() => sign | self.infinity() | 1 << (self.fraction_bits - 1),
            Specials::Ieee => sign | self.infinity(),
            _ => sign | (self.sign_bit() - 1),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::FloatKind;

    #[test]
    fn every_small_float_survives_f64() {
        for &kind in FloatKind::ALL.iter().filter(|kind| kind.width() <= 16) {
            for bits in (0..1u128 << kind.width()).filter(|&bits| !kind.to_f64(bits).is_nan()) {
                assert_eq!(kind.round(kind.to_f64(bits)), bits, "{kind:?}");
            }
        }
    }

    #[test]
    fn rounding_ties_to_even_and_overflows_by_format() {
        assert_eq!(FloatKind::F16.round(2049.0), FloatKind::F16.round(2048.0));
        assert_eq!(FloatKind::F16.to_f64(FloatKind::F16.round(65520.0)), f64::INFINITY);
        assert!(FloatKind::F8E4M3FN.to_f64(FloatKind::F8E4M3FN.round(500.0)).is_nan());
        assert_eq!(FloatKind::F4E2M1FN.to_f64(FloatKind::F4E2M1FN.round(-500.0)), -6.0);
    }
}
