//! Functions from floats to a float of the same type. Angles are in radians.

use spirula_ir::prelude::*;

use crate::arith::{FastMath, canonicalize, float_ops};
use crate::eval::fold;

float_ops! {
    UNARY, (operand: FLOAT_LIKE), "$operand";

    /// The operand without its sign.
    AbsF = "math.absf";
    /// The angle with this cosine.
    Acos = "math.acos";
    /// The inverse of the hyperbolic cosine.
    Acosh = "math.acosh";
    /// The angle with this sine.
    Asin = "math.asin";
    /// The inverse of the hyperbolic sine.
    Asinh = "math.asinh";
    /// The angle with this tangent.
    Atan = "math.atan";
    /// The inverse of the hyperbolic tangent.
    Atanh = "math.atanh";
    /// The cube root.
    Cbrt = "math.cbrt";
    /// The operand rounded up.
    Ceil = "math.ceil";
    /// The cosine.
    Cos = "math.cos";
    /// The hyperbolic cosine.
    Cosh = "math.cosh";
    /// The error function.
    Erf = "math.erf";
    /// `1 - erf(x)`, accurate also where that is tiny.
    Erfc = "math.erfc";
    /// `e^x`.
    Exp = "math.exp";
    /// `2^x`.
    Exp2 = "math.exp2";
    /// `e^x - 1`, accurate also near zero.
    ExpM1 = "math.expm1";
    /// The operand rounded down.
    Floor = "math.floor";
    /// The natural logarithm.
    Log = "math.log";
    /// The logarithm to base 10.
    Log10 = "math.log10";
    /// `ln(1 + x)`, accurate also near zero.
    Log1p = "math.log1p";
    /// The logarithm to base 2.
    Log2 = "math.log2";
    /// The nearest integer, ties away from zero.
    Round = "math.round";
    /// The nearest integer, ties to even.
    RoundEven = "math.roundeven";
    /// One over the square root.
    Rsqrt = "math.rsqrt";
    /// The sine.
    Sin = "math.sin";
    /// The hyperbolic sine.
    Sinh = "math.sinh";
    /// The square root.
    Sqrt = "math.sqrt";
    /// The tangent.
    Tan = "math.tan";
    /// The hyperbolic tangent.
    Tanh = "math.tanh";
    /// The operand rounded toward zero.
    Trunc = "math.trunc";
}

float_ops! {
    BINARY, (lhs: FLOAT_LIKE, rhs: FLOAT_LIKE), "$lhs `,` $rhs";

    /// The angle of the point whose y is `lhs` and whose x is `rhs`.
    Atan2 = "math.atan2";
    /// The magnitude of `lhs` with the sign of `rhs`.
    CopySign = "math.copysign";
    /// `lhs` to the power `rhs`, with the special cases of C's `pow`.
    PowF = "math.powf";
}

float_ops! {
    TERNARY, (a: FLOAT_LIKE, b: FLOAT_LIKE, c: FLOAT_LIKE), "$a `,` $b `,` $c";

    /// `a * b + c`, rounded once.
    Fma = "math.fma";
}
