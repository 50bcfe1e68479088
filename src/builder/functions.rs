//! The methods that Rust's numbers have, on a kernel's.

use spirula_dialects::arith::ArithBuild;
use spirula_dialects::math::MathBuild;

use super::numbers::{Class, Described, Float, Integer, Number, Signed};
use super::value::by_class;
use super::{IntoVal, Val};

impl<'k, T: Number> Val<'k, T> {
    /// The smaller. Of a number and a NaN, it is the number.
    #[track_caller]
    pub fn min(self, other: impl IntoVal<'k, T>) -> Self {
        self.with(other, |b, x, y| by_class!(b: minsi minui minnumf (x, y)))
    }

    /// The larger. Of a number and a NaN, it is the number.
    #[track_caller]
    pub fn max(self, other: impl IntoVal<'k, T>) -> Self {
        self.with(other, |b, x, y| by_class!(b: maxsi maxui maxnumf (x, y)))
    }

    /// The nearest number from `low` to `high`. A NaN gives `low`.
    #[track_caller]
    pub fn clamp(self, low: impl IntoVal<'k, T>, high: impl IntoVal<'k, T>) -> Self {
        self.max(low).min(high)
    }
}

impl<T: Signed> Val<'_, T> {
    /// The magnitude.
    #[track_caller]
    pub fn abs(self) -> Self {
        self.body.value(|b| by_class!(b: absi absi absf (self.value)))
    }
}

impl<T: Integer> Val<'_, T> {
    /// The number of set bits.
    #[track_caller]
    pub fn count_ones(self) -> Self {
        self.body.value(|b| b.ctpop(self.value))
    }

    /// The number of zeros above the highest set bit.
    #[track_caller]
    pub fn leading_zeros(self) -> Self {
        self.body.value(|b| b.ctlz(self.value))
    }

    /// The number of zeros below the lowest set bit.
    #[track_caller]
    pub fn trailing_zeros(self) -> Self {
        self.body.value(|b| b.cttz(self.value))
    }
}

macro_rules! functions {
    ($($method:ident($($other:ident),*) = $op:ident;)*) => {$(
        #[doc = concat!("As [`f32::", stringify!($method), "`], within the accuracy of `math.", stringify!($op), "`.")]
        #[track_caller]
        pub fn $method(self $(, $other: impl IntoVal<'k, T>)*) -> Self {
            $(let $other = $other.into_val(self.body).value;)*
            self.body.value(|b| b.$op(self.value $(, $other)*))
        }
    )*};
}

impl<'k, T: Float> Val<'k, T> {
    functions! {
        floor() = floor; ceil() = ceil; round() = round; trunc() = trunc; sqrt() = sqrt; cbrt() = cbrt;
        exp() = exp; exp2() = exp2; exp_m1() = expm1; ln() = log; log2() = log2; log10() = log10; ln_1p() = log1p;
        sin() = sin; cos() = cos; tan() = tan; asin() = asin; acos() = acos; atan() = atan;
        sinh() = sinh; cosh() = cosh; tanh() = tanh;
        powf(exponent) = powf; atan2(x) = atan2; copysign(sign) = copysign; mul_add(factor, addend) = fma;
    }

    /// The error function.
    #[track_caller]
    pub fn erf(self) -> Self {
        self.body.value(|b| b.erf(self.value))
    }

    /// Whether it is not a number.
    #[track_caller]
    pub fn is_nan(self) -> Val<'k, bool> {
        self.body.value(|b| b.isnan(self.value))
    }

    /// Its bits, as an integer.
    #[track_caller]
    pub fn to_bits(self) -> Val<'k, T::Bits> {
        self.body.value(|b| b.bitcast(self.value, T::Bits::TYPE))
    }

    /// The float with these bits.
    #[track_caller]
    pub fn from_bits(bits: Val<'k, T::Bits>) -> Self {
        bits.body.value(|b| b.bitcast(bits.value, T::TYPE))
    }
}
