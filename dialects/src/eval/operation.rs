//! What an elementwise op computes, apart from how its dialect spells it.

use spirula_ir::prelude::*;

use super::integer::mask;
use crate::arith::{CmpFPredicate, CmpIPredicate};

/// The type of one scalar. `index` is an integer of 64 bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Number {
    /// An integer of this many bits, at most 128.
    Int(u32),
    /// A float in this format.
    Float(FloatKind),
}

impl Number {
    /// `i1`.
    pub const BOOL: Self = Self::Int(1);
    /// `index`.
    pub const INDEX: Self = Self::Int(64);
    /// `f32`.
    pub const F32: Self = Self::Float(FloatKind::F32);
    /// `f64`.
    pub const F64: Self = Self::Float(FloatKind::F64);

    /// The type of a scalar, or of the lanes of a vector or tensor; `None` for any other and for wider integers.
    #[inline]
    pub fn of(m: &Module, ty: Type) -> Option<Self> {
        match *m.type_data(lane_type(m, ty)) {
            TypeData::Index => Some(Self::INDEX),
            TypeData::Integer { width: width @ ..=128, .. } => Some(Self::Int(width)),
            TypeData::Float(format) => Some(Self::Float(format)),
            _ => None,
        }
    }

    /// The signless integer type or the float type.
    pub fn ty(self, m: &mut Module) -> Type {
        match self {
            Self::Int(width) => m.int_type(width),
            Self::Float(format) => m.float_type(format),
        }
    }

    /// The number of bits.
    #[inline]
    pub fn width(self) -> u32 {
        match self {
            Self::Int(width) => width,
            Self::Float(format) => format.width(),
        }
    }

    /// All of its bits, set.
    #[inline]
    pub fn mask(self) -> u128 {
        mask(self.width())
    }

    /// The format, if it is a float.
    #[inline]
    pub fn format(self) -> Option<FloatKind> {
        match self {
            Self::Int(_) => None,
            Self::Float(format) => Some(format),
        }
    }
}

/// A function from scalars to one scalar. An op with two results has one for each.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    /// Integer arithmetic.
    Int(IntOp),
    /// Float arithmetic with an exactly defined result.
    Float(FloatOp),
    /// A math function that a [formula](super::formula) defines.
    Function(Function),
    /// A change of type.
    Cast(Cast),
    /// A comparison of integers.
    CmpI(CmpIPredicate),
    /// A comparison of floats.
    CmpF(CmpFPredicate),
    /// The second operand if the first is true, or else the third.
    Select,
}

impl Operation {
    /// Whether the result is a truth value, whatever the operands are.
    #[inline]
    pub fn gives_bool(self) -> bool {
        use FloatOp::{IsFinite, IsInf, IsNan, IsNormal};
        matches!(
            self,
            Self::CmpI(_) | Self::CmpF(_) | Self::Int(IntOp::Carry) | Self::Float(IsFinite | IsInf | IsNan | IsNormal)
        )
    }

    /// Whether the two operands may change places.
    #[inline]
    pub fn is_commutative(self) -> bool {
        use FloatOp::{Add, MaxNum, Maximum, MinNum, Minimum, Mul};
        match self {
            Self::Int(int) => int.is_associative() || matches!(int, IntOp::MulHighS | IntOp::MulHighU | IntOp::Carry),
            _ => matches!(self, Self::Float(Add | Mul | Maximum | Minimum | MaxNum | MinNum)),
        }
    }

    /// The bits of the second operand that leaves every first one unchanged, if there is one.
    #[inline]
    pub fn neutral(self, number: Number) -> Option<u128> {
        use IntOp::*;
        let ones = number.mask();
        let float = |value: f64| {
            let format = number.format()?;
            let (bits, rounded) = (format.round(value), format.to_f64(format.round(value)));
            (rounded == value || rounded.is_nan() && value.is_nan()).then_some(bits)
        };
        match self {
            Self::Int(Add | Sub | Or | Xor | Shl | ShrS | ShrU | MaxU) => Some(0),
            Self::Int(Mul | DivS | DivU | CeilDivS | CeilDivU | FloorDivS) => Some(1 & ones),
            Self::Int(And | MinU) => Some(ones),
            Self::Int(MinS) => Some(ones >> 1),
            Self::Int(MaxS) => Some(ones ^ ones >> 1),
            Self::Float(FloatOp::Add) => float(-0.0),
            Self::Float(FloatOp::Sub) => float(0.0),
            Self::Float(FloatOp::Mul | FloatOp::Div) => float(1.0),
            Self::Float(FloatOp::Maximum) => float(f64::NEG_INFINITY),
            Self::Float(FloatOp::Minimum) => float(f64::INFINITY),
            Self::Float(FloatOp::MaxNum | FloatOp::MinNum) => float(f64::NAN),
            _ => None,
        }
    }
}

impl IntOp {
    /// Whether operands may be regrouped and reordered freely.
    #[inline]
    pub fn is_associative(self) -> bool {
        use IntOp::*;
        matches!(self, Add | Mul | And | Or | Xor | MinS | MinU | MaxS | MaxU)
    }

    /// Whether it is undefined for a second operand of zero.
    #[inline]
    pub fn divides(self) -> bool {
        use IntOp::*;
        matches!(self, DivS | DivU | CeilDivS | CeilDivU | FloorDivS | RemS | RemU)
    }
}

macro_rules! into_operation {
    ($($part:ty => $variant:ident),*) => {$(
        impl From<$part> for Operation {
            #[inline]
            fn from(part: $part) -> Self {
                Self::$variant(part)
            }
        }
    )*};
}
into_operation!(IntOp => Int, FloatOp => Float, Function => Function, Cast => Cast, CmpIPredicate => CmpI, CmpFPredicate => CmpF);

/// Integer arithmetic. A final `S` or `U` reads the operands as signed or unsigned.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "each is documented at its op")]
pub enum IntOp {
    Add,
    Sub,
    Mul,
    DivS,
    DivU,
    CeilDivS,
    CeilDivU,
    FloorDivS,
    RemS,
    RemU,
    And,
    Or,
    Xor,
    Shl,
    ShrS,
    ShrU,
    MinS,
    MinU,
    MaxS,
    MaxU,
    MulHighS,
    MulHighU,
    Carry,
    Pow,
    Abs,
    LeadingZeros,
    TrailingZeros,
    CountOnes,
}

/// Float arithmetic with an exactly defined result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "each is documented at its op")]
pub enum FloatOp {
    Add,
    Sub,
    Mul,
    Div,
    Rem,
    Fma,
    Sqrt,
    Neg,
    Abs,
    CopySign,
    Maximum,
    Minimum,
    MaxNum,
    MinNum,
    Clamp,
    Floor,
    Ceil,
    Trunc,
    Round,
    RoundEven,
    PowI,
    IsNan,
    IsInf,
    IsFinite,
    IsNormal,
}

/// A math function that a [formula](super::formula) defines.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "each is documented at its op")]
pub enum Function {
    Acos,
    Acosh,
    Asin,
    Asinh,
    Atan,
    Atan2,
    Atanh,
    Cbrt,
    Cos,
    Cosh,
    Erf,
    Erfc,
    Exp,
    Exp2,
    ExpM1,
    Log,
    Log10,
    Log1p,
    Log2,
    Pow,
    Rsqrt,
    Sin,
    Sinh,
    Tan,
    Tanh,
}

/// A change of type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cast {
    /// To a wider integer, repeating the sign.
    ExtS,
    /// To a wider integer, adding zeros.
    ExtU,
    /// To a narrower integer.
    Trunc,
    /// To or from `index`, repeating the sign if it widens.
    IndexS,
    /// To or from `index`, adding zeros if it widens.
    IndexU,
    /// To a wider float.
    ExtF,
    /// To a narrower float.
    TruncF,
    /// To a wider float, multiplied by the power of two in the second operand.
    ScalingExtF,
    /// To a narrower float, divided by the power of two in the second operand.
    ScalingTruncF,
    /// From a signed integer to the nearest float.
    SignedToFloat,
    /// From an unsigned integer to the nearest float.
    UnsignedToFloat,
    /// From a float to a signed integer, toward zero.
    FloatToSigned,
    /// From a float to an unsigned integer, toward zero.
    FloatToUnsigned,
    /// To another type with the same bits.
    Bits,
}
