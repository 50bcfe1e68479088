//! A program's numbers, with their operators, comparisons and casts.

use std::marker::PhantomData;
use std::ops;

use spirula_dialects::arith::{ArithBuild, CmpFPredicate, CmpIPredicate};
use spirula_ir::{Builder, Type, Value};

use super::Body;
use super::numbers::{Bf16, Bits, Class, Element, F16, Integer, Number, Signed};

/// A `T` that the kernel or function computes.
#[derive(Clone, Copy)]
pub struct Val<'k, T> {
    pub(super) body: &'k Body,
    pub(super) value: Value,
    element: PhantomData<T>,
}

/// A [`Val`], or a Rust number, which becomes a constant.
pub trait IntoVal<'k, T>: Copy {
    /// The value in `body`.
    #[track_caller]
    fn into_val(self, body: &'k Body) -> Val<'k, T>;
}

impl<'k, T: Element> IntoVal<'k, T> for Val<'k, T> {
    fn into_val(self, body: &'k Body) -> Self {
        assert!(std::ptr::eq(self.body, body), "this value belongs to another kernel or function");
        self
    }
}

impl<'k, T: Element> IntoVal<'k, T> for T {
    fn into_val(self, body: &'k Body) -> Val<'k, T> {
        body.value(|b| b.const_bits(T::TYPE, self.bits()))
    }
}

/// Builds with the method for `T`'s class: signed, unsigned or float.
macro_rules! by_class {
    ($b:ident: $signed:ident $unsigned:ident $float:ident $arguments:tt) => {
        match T::CLASS {
            Class::Signed => $b.$signed $arguments,
            Class::Unsigned => $b.$unsigned $arguments,
            Class::Float => $b.$float $arguments,
        }
    };
}
pub(super) use by_class;

impl<'k, T> Val<'k, T> {
    pub(super) fn new(body: &'k Body, value: Value) -> Self {
        Val { body, value, element: PhantomData }
    }
}

impl<'k, T: Element> Val<'k, T> {
    #[track_caller]
    pub(super) fn with<U>(
        self,
        other: impl IntoVal<'k, T>,
        build: impl FnOnce(&mut Builder, Value, Value) -> Value,
    ) -> Val<'k, U> {
        let other = other.into_val(self.body);
        self.body.value(|b| build(b, self.value, other.value))
    }

    /// The value in the IR, for [`Body::raw`].
    pub fn raw(self) -> Value {
        self.value
    }

    /// Converts as Rust's `as` does, but a float that does not fit an integer gives any value.
    #[track_caller]
    pub fn cast<U: Number>(self) -> Val<'k, U> {
        self.body.value(|b| convert(b, self.value, T::CLASS, U::TYPE, U::CLASS))
    }
}

fn convert(b: &mut Builder, value: Value, from: Class, ty: Type, to: Class) -> Value {
    match (from, to) {
        _ if b.ty(value) == ty => value,
        (Class::Float, Class::Float) if b.bit_width(ty) > b.bit_width(b.ty(value)) => b.extf(value, ty),
        (Class::Float, Class::Float) => {
            // Neither float of 16 bits holds all of the other.
            let is_as_wide = b.bit_width(ty) == b.bit_width(b.ty(value));
            let wider = if is_as_wide { b.extf(value, Type::F32) } else { value };
            b.truncf(wider, ty)
        }
        (Class::Float, _) if ty == Type::INDEX => {
            let integer = b.fptoui(value, Type::I64);
            b.resize(integer, ty, false)
        }
        (_, Class::Float) if b.ty(value) == Type::INDEX => {
            let integer = b.resize(value, Type::I64, false);
            b.uitofp(integer, ty)
        }
        (Class::Float, Class::Signed) => b.fptosi(value, ty),
        (Class::Float, Class::Unsigned) => b.fptoui(value, ty),
        (Class::Signed, Class::Float) => b.sitofp(value, ty),
        (Class::Unsigned, Class::Float) => b.uitofp(value, ty),
        _ => b.resize(value, ty, from == Class::Signed),
    }
}

macro_rules! operators {
    ($($bound:ident: $operator:ident $method:ident, $assign:ident $assign_method:ident = $signed:ident $unsigned:ident $float:ident;)*) => {$(
        impl<'k, T: $bound, Rhs: IntoVal<'k, T>> ops::$operator<Rhs> for Val<'k, T> {
            type Output = Self;
            #[track_caller]
            fn $method(self, rhs: Rhs) -> Self {
                self.with(rhs, |b, x, y| by_class!(b: $signed $unsigned $float (x, y)))
            }
        }

        impl<'k, T: $bound, Rhs: IntoVal<'k, T>> ops::$assign<Rhs> for Val<'k, T> {
            #[track_caller]
            fn $assign_method(&mut self, rhs: Rhs) {
                *self = ops::$operator::$method(*self, rhs);
            }
        }
    )*};
}

operators! {
    Number: Add add, AddAssign add_assign = addi addi addf;
    Number: Sub sub, SubAssign sub_assign = subi subi subf;
    Number: Mul mul, MulAssign mul_assign = muli muli mulf;
    Number: Div div, DivAssign div_assign = divsi divui divf;
    Number: Rem rem, RemAssign rem_assign = remsi remui remf;
    Bits: BitAnd bitand, BitAndAssign bitand_assign = andi andi andi;
    Bits: BitOr bitor, BitOrAssign bitor_assign = ori ori ori;
    Bits: BitXor bitxor, BitXorAssign bitxor_assign = xori xori xori;
    Integer: Shl shl, ShlAssign shl_assign = shli shli shli;
    Integer: Shr shr, ShrAssign shr_assign = shrsi shrui shrui;
}

/// Lets a Rust number stand on the left: `2.0 * x`.
macro_rules! constant_on_the_left {
    ($($ty:ty)*) => { $(constant_on_the_left!($ty: Add add, Sub sub, Mul mul, Div div, Rem rem);)* };
    ($ty:ty: $($operator:ident $method:ident),*) => {$(
        impl<'k> ops::$operator<Val<'k, $ty>> for $ty {
            type Output = Val<'k, $ty>;
            #[track_caller]
            fn $method(self, rhs: Val<'k, $ty>) -> Val<'k, $ty> {
                ops::$operator::$method(self.into_val(rhs.body), rhs)
            }
        }
    )*};
}

constant_on_the_left!(u8 u16 u32 u64 usize i8 i16 i32 i64 F16 Bf16 f32 f64);

impl<T: Bits> ops::Not for Val<'_, T> {
    type Output = Self;
    #[track_caller]
    fn not(self) -> Self {
        self.body.value(|b| b.not(self.value))
    }
}

impl<T: Signed> ops::Neg for Val<'_, T> {
    type Output = Self;
    #[track_caller]
    fn neg(self) -> Self {
        self.body.value(|b| if T::CLASS == Class::Float { b.negf(self.value) } else { b.mul_const(self.value, -1) })
    }
}

macro_rules! comparisons {
    ($($method:ident $sign:literal = $signed:ident $unsigned:ident $float:ident;)*) => {$(
        #[doc = concat!("`self ", $sign, " other`, as in Rust.")]
        #[track_caller]
        pub fn $method(self, other: impl IntoVal<'k, T>) -> Val<'k, bool> {
            self.with(other, |b, x, y| match T::CLASS {
                Class::Signed => b.cmpi(CmpIPredicate::$signed, x, y),
                Class::Unsigned => b.cmpi(CmpIPredicate::$unsigned, x, y),
                Class::Float => b.cmpf(CmpFPredicate::$float, x, y),
            })
        }
    )*};
}

impl<'k, T: Element> Val<'k, T> {
    comparisons! {
        eq "==" = Eq Eq Oeq;
        ne "!=" = Ne Ne Une;
        lt "<" = Slt Ult Olt;
        le "<=" = Sle Ule Ole;
        gt ">" = Sgt Ugt Ogt;
        ge ">=" = Sge Uge Oge;
    }
}

impl<'k> Val<'k, bool> {
    /// One of two values, which are both computed.
    #[track_caller]
    pub fn select<T: Element>(self, if_true: impl IntoVal<'k, T>, if_false: impl IntoVal<'k, T>) -> Val<'k, T> {
        if_true.into_val(self.body).with(if_false, |b, x, y| b.select(self.value, x, y))
    }
}
