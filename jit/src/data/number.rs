//! Rust's numbers, and the MLIR types that they stand for.

use spirula_dialects::abi::ScalarType;

/// A Rust number that programs take and give.
///
/// Integers of either sign stand for the MLIR integer of their width, and the 64-bit ones for
/// `index` too. `u16` also carries the bits of `f16` and `bf16`, and `u8` an `i1` in memory.
pub trait Scalar: Sealed + Copy + Send + Sync + 'static {
    #[doc(hidden)]
    const NUMBER: Number;
    #[doc(hidden)]
    fn into_bits(self) -> u128;
    #[doc(hidden)]
    fn with_bits(bits: u128) -> Self;
}

/// A [`Scalar`] that buffers may hold: any but `bool`, as a program could store any byte in one.
pub trait Element: Scalar + bytemuck::Pod {}

/// Keeps other crates from implementing [`Scalar`]. Buffers are measured by its description, and a
/// type of theirs could borrow that of a wider one.
pub trait Sealed {}

/// Describes a [`Scalar`] type.
#[derive(Clone, Copy)]
pub struct Number {
    pub(crate) name: &'static str,
    pub(crate) bytes: usize,
    stands_for: &'static [ScalarType],
}

impl Number {
    #[inline]
    pub(crate) fn stands_for(self, ty: ScalarType) -> bool {
        self.stands_for.contains(&ty)
    }
}

macro_rules! elements {
    ($($ty:ident as $bits:ident: $($mlir:expr),+;)*) => {$(
        impl Sealed for $ty {}

        impl Element for $ty {}

        impl Scalar for $ty {
            const NUMBER: Number = {
                use ScalarType::*;
                Number { name: stringify!($ty), bytes: size_of::<$ty>(), stands_for: &[$($mlir),+] }
            };

            #[inline]
            fn into_bits(self) -> u128 {
                bytemuck::cast::<$ty, $bits>(self) as u128
            }

            #[inline]
            fn with_bits(bits: u128) -> Self {
                bytemuck::cast(bits as $bits)
            }
        }
    )*};
}

elements! {
    i8 as u8: Int(8);
    u8 as u8: Int(8), Bool;
    i16 as u16: Int(16);
    u16 as u16: Int(16), F16, Bf16;
    i32 as u32: Int(32);
    u32 as u32: Int(32);
    i64 as u64: Int(64), Index;
    u64 as u64: Int(64), Index;
    isize as usize: Index, Int(64);
    usize as usize: Index, Int(64);
    i128 as u128: Int(128);
    u128 as u128: Int(128);
    f32 as u32: F32;
    f64 as u64: F64;
}

impl Sealed for bool {}

impl Scalar for bool {
    const NUMBER: Number = Number { name: "bool", bytes: 1, stands_for: &[ScalarType::Bool] };

    fn into_bits(self) -> u128 {
        self.into()
    }

    fn with_bits(bits: u128) -> Self {
        bits & 1 != 0
    }
}

/// Takes a scalar of type `ty` off the front of `words`.
#[inline]
pub(crate) fn take_bits(words: &mut &[u64], ty: ScalarType) -> u128 {
    let width = ty.bits(64);
    let own;
    (own, *words) = words.split_at(if width > 64 { 2 } else { 1 });
    own.iter().rev().fold(0, |bits, &word| bits << 64 | u128::from(word)) & u128::MAX >> (128 - width)
}
