//! Builds `arith` ops, folding constants and identities on the way.

use spirula_ir::prelude::*;

use super::{AtomicRmwKind, CmpFPredicate, CmpIPredicate, bool_of_same_shape, materialize};
use crate::eval::{self, Cast, FloatOp, IntOp, Number, Operation};

/// Declares a method for each op whose operands and result have one type.
macro_rules! same_type_methods {
    ($dialect:literal: $($method:ident($first:ident $(, $other:ident)*) = $operation:expr;)*) => {$(
        #[doc = concat!("`", $dialect, ".", stringify!($method), "`")]
        #[inline]
        fn $method(&mut self, $first: Value $(, $other: Value)*) -> Value {
            self.apply($operation.into(), &[$first $(, $other)*])
        }
    )*};
}
pub(crate) use same_type_methods;

macro_rules! cast_methods {
    ($($method:ident = $cast:ident;)*) => {$(
        #[doc = concat!("`arith.", stringify!($method), "`; `value` itself if it has type `to`.")]
        #[inline]
        fn $method(&mut self, value: Value, to: Type) -> Value {
            self.operation(Cast::$cast.into(), &[value], to)
        }
    )*};
}

/// Builds `arith` ops. A method may return a constant, or a value that exists already, in place of a new op's result.
pub trait ArithBuild {
    /// The result, of type `ty`, of any elementwise operation of `arith` or `math`.
    fn operation(&mut self, operation: Operation, operands: &[Value], ty: Type) -> Value;

    /// As [`operation`](Self::operation), where the result's type follows from the operands': all but casts.
    fn apply(&mut self, operation: Operation, operands: &[Value]) -> Value;

    /// The scalar, or the vector of equal lanes, with these bits.
    fn const_bits(&mut self, ty: Type, bits: u128) -> Value;

    /// The float nearest to `value`, or a vector of it.
    fn const_float(&mut self, ty: Type, value: f64) -> Value;

    /// The integer constant of the type that `like` has.
    fn const_like(&mut self, like: Value, value: i64) -> Value;

    /// An integer or `index` as any other such type: cut short, or extended with its sign or with zeros.
    fn resize(&mut self, value: Value, to: Type, is_signed: bool) -> Value;

    /// The constant of type `ty` that `operation` leaves every value unchanged by, if there is one.
    fn neutral(&mut self, operation: Operation, ty: Type) -> Option<Value>;

    /// An integer or `index`, or a vector of it.
    #[inline]
    fn const_int(&mut self, ty: Type, value: i64) -> Value {
        self.const_bits(ty, value as u128)
    }

    /// An `index`.
    #[inline]
    fn const_index(&mut self, value: i64) -> Value {
        self.const_int(Type::INDEX, value)
    }

    /// An `i1`.
    #[inline]
    fn const_bool(&mut self, value: bool) -> Value {
        self.const_bits(Type::I1, value.into())
    }

    /// The zero of any integer or float type, or a vector of it.
    #[inline]
    fn const_zero(&mut self, ty: Type) -> Value {
        self.const_bits(ty, 0)
    }

    /// `value + constant`
    fn add_const(&mut self, value: Value, constant: i64) -> Value {
        if constant == 0 { value } else { self.with_const(IntOp::Add, value, constant) }
    }

    /// `value * constant`
    fn mul_const(&mut self, value: Value, constant: i64) -> Value {
        if constant == 1 { value } else { self.with_const(IntOp::Mul, value, constant) }
    }

    /// An integer operation or comparison whose second operand is `constant`.
    fn with_const(&mut self, operation: impl Into<Operation>, value: Value, constant: i64) -> Value {
        let constant = self.const_like(value, constant);
        self.apply(operation.into(), &[value, constant])
    }

    /// `value` with every bit flipped.
    fn not(&mut self, value: Value) -> Value {
        self.with_const(IntOp::Xor, value, -1)
    }

    /// What an atomic update or a reduction of this `kind` makes of `old` and `new`.
    fn rmw(&mut self, kind: AtomicRmwKind, old: Value, new: Value) -> Value {
        kind.operation().map_or(new, |operation| self.apply(operation, &[old, new]))
    }

    /// `arith.cmpi`
    #[inline]
    fn cmpi(&mut self, predicate: CmpIPredicate, lhs: Value, rhs: Value) -> Value {
        self.apply(predicate.into(), &[lhs, rhs])
    }

    /// `arith.cmpf`
    #[inline]
    fn cmpf(&mut self, predicate: CmpFPredicate, lhs: Value, rhs: Value) -> Value {
        self.apply(predicate.into(), &[lhs, rhs])
    }

    same_type_methods! { "arith":
        select(condition, if_true, if_false) = Operation::Select;
        addi(lhs, rhs) = IntOp::Add;
        subi(lhs, rhs) = IntOp::Sub;
        muli(lhs, rhs) = IntOp::Mul;
        divsi(lhs, rhs) = IntOp::DivS;
        divui(lhs, rhs) = IntOp::DivU;
        ceildivsi(lhs, rhs) = IntOp::CeilDivS;
        ceildivui(lhs, rhs) = IntOp::CeilDivU;
        floordivsi(lhs, rhs) = IntOp::FloorDivS;
        remsi(lhs, rhs) = IntOp::RemS;
        remui(lhs, rhs) = IntOp::RemU;
        andi(lhs, rhs) = IntOp::And;
        ori(lhs, rhs) = IntOp::Or;
        xori(lhs, rhs) = IntOp::Xor;
        shli(lhs, rhs) = IntOp::Shl;
        shrsi(lhs, rhs) = IntOp::ShrS;
        shrui(lhs, rhs) = IntOp::ShrU;
        minsi(lhs, rhs) = IntOp::MinS;
        minui(lhs, rhs) = IntOp::MinU;
        maxsi(lhs, rhs) = IntOp::MaxS;
        maxui(lhs, rhs) = IntOp::MaxU;
        negf(operand) = FloatOp::Neg;
        addf(lhs, rhs) = FloatOp::Add;
        subf(lhs, rhs) = FloatOp::Sub;
        mulf(lhs, rhs) = FloatOp::Mul;
        divf(lhs, rhs) = FloatOp::Div;
        remf(lhs, rhs) = FloatOp::Rem;
        maximumf(lhs, rhs) = FloatOp::Maximum;
        minimumf(lhs, rhs) = FloatOp::Minimum;
        maxnumf(lhs, rhs) = FloatOp::MaxNum;
        minnumf(lhs, rhs) = FloatOp::MinNum;
    }

    cast_methods! {
        extsi = ExtS;
        extui = ExtU;
        trunci = Trunc;
        index_cast = IndexS;
        index_castui = IndexU;
        extf = ExtF;
        truncf = TruncF;
        sitofp = SignedToFloat;
        uitofp = UnsignedToFloat;
        fptosi = FloatToSigned;
        fptoui = FloatToUnsigned;
        bitcast = Bits;
    }
}

impl ArithBuild for Builder<'_> {
    fn operation(&mut self, operation: Operation, operands: &[Value], ty: Type) -> Value {
        let known = match eval::simplify(self, operation, operands, ty) {
            Some(FoldResult::Value(value)) => Some(value),
            Some(FoldResult::Attr(attr)) => materialize(self, attr, ty),
            None => None,
        };
        known.unwrap_or_else(|| operation.create(self, operands, ty))
    }

    #[inline]
    fn apply(&mut self, operation: Operation, operands: &[Value]) -> Value {
        let ty = self.ty(operands[usize::from(operation == Operation::Select)]);
        let ty = if operation.gives_bool() { bool_of_same_shape(self, ty).unwrap_or(Type::I1) } else { ty };
        self.operation(operation, operands, ty)
    }

    fn const_bits(&mut self, ty: Type, bits: u128) -> Value {
        let value = self.splat_attr(ty, bits);
        materialize(self, value, ty).expect("constants are floats or signless integers")
    }

    fn const_float(&mut self, ty: Type, value: f64) -> Value {
        let format = self.float_kind(self.element_type(ty)).expect("a float constant has a float type");
        self.const_bits(ty, format.round(value))
    }

    fn const_like(&mut self, like: Value, value: i64) -> Value {
        self.const_int(self.ty(like), value)
    }

    fn resize(&mut self, value: Value, to: Type, is_signed: bool) -> Value {
        let lanes = [self.element_type(self.ty(value)), self.element_type(to)];
        let cast = match (lanes.contains(&Type::INDEX), is_signed) {
            (true, true) => Cast::IndexS,
            (true, false) => Cast::IndexU,
            _ if self.int_width(lanes[0]) > self.int_width(lanes[1]) => Cast::Trunc,
            (false, true) => Cast::ExtS,
            (false, false) => Cast::ExtU,
        };
        self.operation(cast.into(), &[value], to)
    }

    fn neutral(&mut self, operation: Operation, ty: Type) -> Option<Value> {
        let bits = operation.neutral(Number::of(self, ty)?)?;
        Some(self.const_bits(ty, bits))
    }
}
