//! The Rust types that a kernel's values may have.

use spirula_ir::Type;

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

/// `bool`, an integer of up to 64 bits, `usize` (MLIR's `index`), `f32` or `f64`.
pub trait Element: sealed::Described {}
/// The types that have `&`, `|`, `^` and `!`.
pub trait Bits: Element {}
/// The types that have arithmetic. Integers wrap.
pub trait Number: Element {}
/// The types that have shifts.
pub trait Integer: Number + Bits {}
/// The types that can be negative.
pub trait Signed: Number {}
/// `f32` and `f64`.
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
    f32 = F32, Float, |it| it.to_bits(), Number Signed;
    f64 = F64, Float, |it| it.to_bits(), Number Signed;
}
