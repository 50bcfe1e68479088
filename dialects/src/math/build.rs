//! Builds `math` ops, folding constants on the way.

use spirula_ir::prelude::*;

use crate::arith::{ArithBuild, same_type_methods};
use crate::eval::{FloatOp, Function, IntOp};

/// Builds `math` ops. A method may return a constant, or a value that exists already, in place of a new op's result.
pub trait MathBuild: ArithBuild {
    same_type_methods! { "math":
        absi(operand) = IntOp::Abs;
        ctlz(operand) = IntOp::LeadingZeros;
        cttz(operand) = IntOp::TrailingZeros;
        ctpop(operand) = IntOp::CountOnes;
        ipowi(base, exponent) = IntOp::Pow;
        copysign(magnitude, sign) = FloatOp::CopySign;
        clampf(value, min, max) = FloatOp::Clamp;
        fma(a, b, c) = FloatOp::Fma;
        fpowi(base, exponent) = FloatOp::PowI;
        absf(operand) = FloatOp::Abs;
        sqrt(operand) = FloatOp::Sqrt;
        floor(operand) = FloatOp::Floor;
        ceil(operand) = FloatOp::Ceil;
        trunc(operand) = FloatOp::Trunc;
        round(operand) = FloatOp::Round;
        roundeven(operand) = FloatOp::RoundEven;
        isfinite(operand) = FloatOp::IsFinite;
        isinf(operand) = FloatOp::IsInf;
        isnan(operand) = FloatOp::IsNan;
        isnormal(operand) = FloatOp::IsNormal;
        atan2(y, x) = Function::Atan2;
        powf(base, exponent) = Function::Pow;
        acos(operand) = Function::Acos;
        acosh(operand) = Function::Acosh;
        asin(operand) = Function::Asin;
        asinh(operand) = Function::Asinh;
        atan(operand) = Function::Atan;
        atanh(operand) = Function::Atanh;
        cbrt(operand) = Function::Cbrt;
        cos(operand) = Function::Cos;
        cosh(operand) = Function::Cosh;
        erf(operand) = Function::Erf;
        erfc(operand) = Function::Erfc;
        exp(operand) = Function::Exp;
        exp2(operand) = Function::Exp2;
        expm1(operand) = Function::ExpM1;
        log(operand) = Function::Log;
        log10(operand) = Function::Log10;
        log1p(operand) = Function::Log1p;
        log2(operand) = Function::Log2;
        rsqrt(operand) = Function::Rsqrt;
        sin(operand) = Function::Sin;
        sinh(operand) = Function::Sinh;
        tan(operand) = Function::Tan;
        tanh(operand) = Function::Tanh;
    }
}

impl MathBuild for Builder<'_> {}
