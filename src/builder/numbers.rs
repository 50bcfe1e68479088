//! The Rust types that a kernel's values may have.

use spirula_ir::{FloatKind, Type};

mod sealed {
    /// How a type's bits are read.
    #[derive(Clone, Copy, PartialEq)]
    pub enum Class {
        Signed,
        Unsigned,
        Float,
    }

    pub trait Described: Copy {
        const TYPE: spirula_ir::Type;
        const CLASS: Class;
        fn bits(self) -> u128;
    }
}
pub(super) use self::sealed::{Class, Described};

/// `bool`, an integer of up to 64 bits, `usize` (MLIR's `index`), or a [`Float`].
pub trait Element: sealed::Described {}
/// The types that have `&`, `|`, `^` and `!`.
pub trait Bits: Element {}
/// The types that have arithmetic. Integers wrap.
pub trait Number: Element {}
/// The types that have shifts.
pub trait Integer: Number + Bits {}
/// The types that can be negative.
pub trait Signed: Number {}
/// [`F16`], [`Bf16`], `f32` and `f64`.
pub trait Float: Signed {
    /// The unsigned integer of the same width.
    type Bits: Integer;
}

impl Float for f32 {
    type Bits = u32;
}

impl Float for f64 {
    type Bits = u64;
}

macro_rules! halves {
    ($($(#[$doc:meta])* $name:ident = $kind:ident;)*) => {$(
        $(#[$doc])*
        /// It holds the bits, which are also what a caller passes for it: a `u16`.
        #[derive(Clone, Copy, Debug)]
        pub struct $name(pub u16);

        impl $name {
            /// The nearest one.
            pub fn from_f32(value: f32) -> Self {
                Self(FloatKind::$kind.round(value.into()) as u16)
            }

            /// The same number.
            pub fn to_f32(self) -> f32 {
                FloatKind::$kind.to_f64(self.0.into()) as f32
            }
        }

        impl Float for $name {
            type Bits = u16;
        }
    )*};
}

halves! {
    /// IEEE 754's float of 16 bits.
    F16 = F16;
    /// The upper half of an `f32`.
    Bf16 = BF16;
}

macro_rules! elements {
    ($($rust:ty = $ty:ident, $class:ident, |$it:ident| $bits:expr, $($marker:ident)+;)*) => {$(
        impl sealed::Described for $rust {
            const TYPE: Type = Type::$ty;
            const CLASS: Class = Class::$class;
            fn bits(self) -> u128 {
                let $it = self;
                $bits as u128
            }
        }
        impl Element for $rust {}
        $(impl $marker for $rust {})+
    )*};
}

elements! {
    bool = I1, Unsigned, |it| it, Bits;
    u8 = I8, Unsigned, |it| it, Bits Number Integer;
    u16 = I16, Unsigned, |it| it, Bits Number Integer;
    u32 = I32, Unsigned, |it| it, Bits Number Integer;
    u64 = I64, Unsigned, |it| it, Bits Number Integer;
    usize = INDEX, Unsigned, |it| it, Bits Number Integer;
    i8 = I8, Signed, |it| it.cast_unsigned(), Bits Number Integer Signed;
    i16 = I16, Signed, |it| it.cast_unsigned(), Bits Number Integer Signed;
    i32 = I32, Signed, |it| it.cast_unsigned(), Bits Number Integer Signed;
    i64 = I64, Signed, |it| it.cast_unsigned(), Bits Number Integer Signed;
    F16 = F16, Float, |it| it.0, Number Signed;
    Bf16 = BF16, Float, |it| it.0, Number Signed;
    f32 = F32, Float, |it| it.to_bits(), Number Signed;
    f64 = F64, Float, |it| it.to_bits(), Number Signed;
}
