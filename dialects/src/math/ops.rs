//! The ops of `math` that are not plain functions of floats.

use spirula_ir::prelude::*;

use crate::arith::{FastMath, bool_of_same_shape, declared_names};
use crate::eval::fold;

macro_rules! integer_functions {
    ($list:ident; $($(#[$doc:meta])* $op:ident = $name:literal;)*) => {
        ops! {
            $list;
            $($(#[$doc])* $op = $name (operand: INT_LIKE) => (result: INT_LIKE)
                { traits: PURE | SAME_TYPE | ELEMENTWISE, syntax: "$operand attr-dict `:` type($result)", fold: fold })*
        }
    };
}

integer_functions! {
    BITS;

    /// The magnitude of a signed integer. The least integer stays as it is.
    AbsI = "math.absi";
    /// The number of zeros above the highest set bit; the width for zero.
    CountLeadingZeros = "math.ctlz";
    /// The number of zeros below the lowest set bit; the width for zero.
    CountTrailingZeros = "math.cttz";
    /// The number of set bits.
    CtPop = "math.ctpop";
}

macro_rules! float_classes {
    ($list:ident; $($(#[$doc:meta])* $op:ident = $name:literal;)*) => {
        ops! {
            $list;
            $($(#[$doc])* $op = $name (operand: FLOAT_LIKE) => (result: BOOL_LIKE) defaults(fastmath: FastMath = FastMath::NONE)
                { traits: PURE | ELEMENTWISE, relations: &[Relation::Derived("operand", "result", bool_of_same_shape)],
                  syntax: "$operand attr-dict `:` type($operand)", fold: fold })*
        }
    };
}

float_classes! {
    CLASSES;

    /// Whether the operand is neither infinite nor NaN.
    IsFinite = "math.isfinite";
    /// Whether the operand is infinite.
    IsInf = "math.isinf";
    /// Whether the operand is NaN.
    IsNaN = "math.isnan";
    /// Whether the operand is finite, and neither zero nor subnormal.
    IsNormal = "math.isnormal";
}

ops! {
    OTHERS;

    /// `maximumf(minimumf(value, max), min)`.
    ClampF = "math.clampf" (value: FLOAT_LIKE, min: FLOAT_LIKE, max: FLOAT_LIKE) => (result: FLOAT_LIKE)
        defaults(fastmath: FastMath = FastMath::NONE)
        { traits: PURE | SAME_TYPE | ELEMENTWISE, fold: fold,
          syntax: "$value `to` ` ` `[` $min `,` $max `]` (`fastmath` `` $fastmath^)? attr-dict `:` type($result)" }

    /// A float to the power of a signed integer, by repeated squaring.
    FPowI = "math.fpowi" (lhs: FLOAT_LIKE, rhs: INT_LIKE) => (result: FLOAT_LIKE) defaults(fastmath: FastMath = FastMath::NONE)
        { traits: PURE | SAME_SHAPE | ELEMENTWISE, relations: &[Relation::Same(&["lhs", "result"])], fold: fold,
          syntax: "$lhs `,` $rhs (`fastmath` `` $fastmath^)? attr-dict `:` type($lhs) `,` type($rhs)" }

    /// A signed integer to the power of another, modulo 2^width. A negative power rounds toward zero.
    IPowI = "math.ipowi" (lhs: INT_LIKE, rhs: INT_LIKE) => (result: INT_LIKE)
        { traits: PURE | SAME_TYPE | ELEMENTWISE, syntax: "$lhs `,` $rhs attr-dict `:` type($result)", fold: fold }

    /// The sine and the cosine.
    Sincos = "math.sincos" (operand: FLOAT_LIKE) => (sin: FLOAT_LIKE, cos: FLOAT_LIKE) defaults(fastmath: FastMath = FastMath::NONE)
        { traits: PURE | SAME_TYPE | ELEMENTWISE, names: declared_names, fold: fold,
          syntax: "$operand (`fastmath` `` $fastmath^)? attr-dict `:` type($operand)" }
}
