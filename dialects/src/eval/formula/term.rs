//! The notation of formulas: numbers with operators, on a machine that decides what an operator does.

use std::ops::{Add, BitAnd, BitOr, BitXor, Div, Mul, Neg, Not, Shl, Shr, Sub};

use spirula_ir::FloatKind;

use crate::arith::{CmpFPredicate, CmpIPredicate};
use crate::eval::{Cast, FloatOp, IntOp, Number, Operation};

/// Carries out the steps of a formula: by computing them, or by building ops that will.
///
/// A machine names each intermediate result by a handle of its own choosing.
pub trait Machine {
    /// The handle of the constant with these bits.
    fn constant(&self, number: Number, bits: u128) -> u128;

    /// The handle of the result of `operation`, which is a `result`.
    fn apply(&self, operation: Operation, operands: &[Term], result: Number) -> u128;

    /// Whether [`FloatOp::Fma`] is sure to round only once.
    fn fuses(&self) -> bool;

    /// The handles of `rare()` where `condition` holds and of `usual` elsewhere, at no cost when it never holds.
    fn rarely<'m>(&self, condition: Term<'m>, rare: &dyn Fn() -> [Term<'m>; 2], usual: [Term<'m>; 2]) -> [u128; 2];
}

/// A number in a formula.
///
/// Operators follow the type of the left side; integers wrap, and `>>` shifts zeros in.
#[derive(Clone, Copy)]
pub struct Term<'m> {
    /// The machine that made it.
    pub machine: &'m dyn Machine,
    /// Its type.
    pub number: Number,
    /// The machine's name for it.
    pub handle: u128,
}

/// What can stand beside a [`Term`]: another one, or a literal, which takes its type.
pub trait Operand<'m>: Copy {
    /// This operand as a term; a literal gets the type of `other`.
    fn beside(self, other: Term<'m>) -> Term<'m>;
}

impl<'m> Operand<'m> for Term<'m> {
    fn beside(self, _: Term<'m>) -> Term<'m> {
        self
    }
}

impl<'m> Operand<'m> for f64 {
    fn beside(self, other: Term<'m>) -> Term<'m> {
        other.with_bits(other.format().round(self))
    }
}

macro_rules! integer_literals {
    ($($literal:ty),*) => {$(
        impl<'m> Operand<'m> for $literal {
            fn beside(self, other: Term<'m>) -> Term<'m> {
                other.with_bits(self as u128)
            }
        }
    )*};
}
integer_literals!(i32, u32, u128);

/// A list of constants for each of the two formats that formulas work in.
pub(super) struct Table {
    pub single: &'static [f64],
    pub double: &'static [f64],
}

impl<'m> Term<'m> {
    /// The constant of this term's type that has the low bits of `bits`.
    pub fn with_bits(self, bits: u128) -> Self {
        Self { handle: self.machine.constant(self.number, bits & self.number.mask()), ..self }
    }

    /// `value` with the type of this term.
    pub fn like(self, value: impl Operand<'m>) -> Self {
        value.beside(self)
    }

    /// The number of bits in this term's type.
    pub fn width(self) -> u32 {
        self.number.width()
    }

    /// The format of a float term.
    ///
    /// # Panics
    /// If the term is an integer, which is a mistake in the formula.
    pub fn format(self) -> FloatKind {
        self.number.format().expect("the formula treats an integer as a float")
    }

    /// The result, a `number`, of `operation` on `operands`, which include this term.
    pub fn derive(self, operation: Operation, operands: &[Self], number: Number) -> Self {
        Self { machine: self.machine, number, handle: self.machine.apply(operation, operands, number) }
    }

    /// The result of a one-operand `operation` that keeps the type.
    pub fn unary(self, operation: impl Into<Operation>) -> Self {
        self.derive(operation.into(), &[self], self.number)
    }

    /// The result of a two-operand `operation` that keeps the type.
    pub fn binary(self, operation: impl Into<Operation>, other: impl Operand<'m>) -> Self {
        self.derive(operation.into(), &[self, other.beside(self)], self.number)
    }

    /// This term converted to `number`; itself, if it is one.
    pub fn cast(self, cast: Cast, number: Number) -> Self {
        if number == self.number { self } else { self.derive(cast.into(), &[self], number) }
    }

    /// This integer at another width: cut short, or extended with its sign or with zeros.
    pub fn resize(self, width: u32, signed: bool) -> Self {
        let extend = if signed { Cast::ExtS } else { Cast::ExtU };
        self.cast(if width < self.width() { Cast::Trunc } else { extend }, Number::Int(width))
    }

    /// This float in a format of another width, rounded to nearest.
    pub fn reformat(self, format: FloatKind) -> Self {
        self.cast(if format.width() < self.width() { Cast::TruncF } else { Cast::ExtF }, Number::Float(format))
    }

    /// The bits of this float, as an integer.
    pub fn bits(self) -> Self {
        self.cast(Cast::Bits, Number::Int(self.width()))
    }

    /// The float with the bits of this integer.
    pub fn float(self, format: FloatKind) -> Self {
        self.cast(Cast::Bits, Number::Float(format))
    }

    /// The truth value of a comparison.
    pub fn compare(self, predicate: impl Into<Operation>, other: impl Operand<'m>) -> Self {
        self.derive(predicate.into(), &[self, other.beside(self)], Number::BOOL)
    }

    fn by_type(self, int: impl Into<Operation>, float: impl Into<Operation>) -> Operation {
        if self.number.format().is_some() { float.into() } else { int.into() }
    }

    /// `self == other`; false for NaN.
    pub fn equals(self, other: impl Operand<'m>) -> Self {
        self.compare(self.by_type(CmpIPredicate::Eq, CmpFPredicate::Oeq), other)
    }

    /// `self != other`; true for NaN.
    pub fn differs(self, other: impl Operand<'m>) -> Self {
        self.compare(self.by_type(CmpIPredicate::Ne, CmpFPredicate::Une), other)
    }

    /// `self < other`: signed for integers, false for NaN.
    pub fn below(self, other: impl Operand<'m>) -> Self {
        self.compare(self.by_type(CmpIPredicate::Slt, CmpFPredicate::Olt), other)
    }

    /// `self > other`: signed for integers, false for NaN.
    pub fn above(self, other: impl Operand<'m>) -> Self {
        other.beside(self).below(self)
    }

    /// Whether this float is NaN.
    pub fn is_nan(self) -> Self {
        self.compare(CmpFPredicate::Uno, self)
    }

    /// `other` where `condition` holds, and this term elsewhere.
    pub fn unless(self, condition: Self, other: impl Operand<'m>) -> Self {
        self.derive(Operation::Select, &[condition, other.beside(self), self], self.number)
    }

    /// This term, raised to `limit` if it is below. NaN stays.
    pub fn at_least(self, limit: impl Operand<'m>) -> Self {
        let limit = limit.beside(self);
        self.unless(self.below(limit), limit)
    }

    /// This term, lowered to `limit` if it is above. NaN stays.
    pub fn at_most(self, limit: impl Operand<'m>) -> Self {
        let limit = limit.beside(self);
        self.unless(self.above(limit), limit)
    }

    /// The magnitude. For an integer it is to be read as unsigned.
    pub fn abs(self) -> Self {
        self.unary(self.by_type(IntOp::Abs, FloatOp::Abs))
    }

    /// The square root.
    pub fn sqrt(self) -> Self {
        self.unary(FloatOp::Sqrt)
    }

    /// The magnitude of this float with the sign of `other`.
    pub fn with_sign_of(self, other: Self) -> Self {
        self.binary(FloatOp::CopySign, other)
    }

    /// `self * factor + addend`, with one rounding if the machine [fuses](Machine::fuses).
    pub fn mul_add(self, factor: impl Operand<'m>, addend: impl Operand<'m>) -> Self {
        self.derive(FloatOp::Fma.into(), &[self, factor.beside(self), addend.beside(self)], self.number)
    }

    /// `single` if this term has 32 bits, and `double` otherwise.
    pub(super) fn pick<T>(self, single: T, double: T) -> T {
        if self.width() == 32 { single } else { double }
    }

    /// The constants of `table` for this term's format.
    pub(super) fn constants(self, table: &Table) -> &'static [f64] {
        self.pick(table.single, table.double)
    }

    /// The polynomial with the coefficients of `table`, at this term.
    pub(super) fn polynomial(self, table: &Table) -> Self {
        let terms = self.constants(table).iter().rev().map(|&coefficient| self.like(coefficient));
        terms.reduce(|sum, coefficient| sum.mul_add(self, coefficient)).expect("tables are not empty")
    }

    /// The number of bits below the exponent in this float.
    pub fn fraction_bits(self) -> u32 {
        self.format().fraction_bits()
    }

    /// The least power of two from which on this float's format has only integers.
    pub fn integer_threshold(self) -> f64 {
        (1u128 << self.fraction_bits()) as f64
    }
}

macro_rules! operators {
    ($($operator:ident $method:ident => $int:ident, $float:expr;)*) => {$(
        impl<'m, T: Operand<'m>> $operator<T> for Term<'m> {
            type Output = Self;
            fn $method(self, other: T) -> Self {
                self.binary(self.by_type(IntOp::$int, $float), other)
            }
        }
    )*};
}
operators! {
    Add add => Add, FloatOp::Add;
    Sub sub => Sub, FloatOp::Sub;
    Mul mul => Mul, FloatOp::Mul;
    Div div => DivU, FloatOp::Div;
    BitAnd bitand => And, IntOp::And;
    BitOr bitor => Or, IntOp::Or;
    BitXor bitxor => Xor, IntOp::Xor;
    Shl shl => Shl, IntOp::Shl;
    Shr shr => ShrU, IntOp::ShrU;
}

impl<'m> Sub<Term<'m>> for f64 {
    type Output = Term<'m>;
    fn sub(self, other: Term<'m>) -> Term<'m> {
        other.like(self) - other
    }
}

impl<'m> Div<Term<'m>> for f64 {
    type Output = Term<'m>;
    fn div(self, other: Term<'m>) -> Term<'m> {
        other.like(self) / other
    }
}

impl Neg for Term<'_> {
    type Output = Self;
    fn neg(self) -> Self {
        if self.number.format().is_some() { self.unary(FloatOp::Neg) } else { self.like(0) - self }
    }
}

impl Not for Term<'_> {
    type Output = Self;
    fn not(self) -> Self {
        self ^ -1
    }
}
