//! The ops of the dialect.

use spirula_ir::prelude::*;

use super::fold::fold;
use super::part_type;
use crate::arith::FastMath;
use crate::memref::named;

const ANY_COMPLEX: TypeConstraint = TypeConstraint::new("a complex number", |m, ty| part_type(m, ty).is_some());

const COMPLEX: TypeConstraint =
    TypeConstraint::new("a complex number of floats", |m, ty| part_type(m, ty).is_some_and(|part| m.is_float(part)));

/// The part `to` has the type of the parts of `from`.
const fn has_part_type(from: &'static str, to: &'static str) -> Relation {
    Relation::Derived(from, to, |m, ty| part_type(m, ty))
}

const COMPARISON: &str = "$lhs `,` $rhs attr-dict `:` type($lhs)";

ops! {
    OPS;

    /// The number with these two parts.
    Constant = "complex.constant" () -> (result: ANY_COMPLEX) attrs(value: ArrayAttr)
        { traits: PURE | CONSTANT, syntax: "$value attr-dict `:` type($result)", names: named!("cst"), verify: verify_constant }

    /// The number `real + imaginary * i`.
    Create = "complex.create" (real: FLOAT, imaginary: FLOAT) -> (result: COMPLEX)
        { traits: PURE, relations: &[has_part_type("result", "real"), has_part_type("result", "imaginary")],
          syntax: "$real `,` $imaginary attr-dict `:` type($result)", fold: fold }

    /// The same bits as an integer or a float, or the other way round. The real part has the low bits.
    Bitcast = "complex.bitcast" (operand: ANY) -> (result: ANY)
        { traits: PURE, syntax: "$operand attr-dict `:` type($operand) `to` type($result)", verify: verify_bitcast, fold: fold }

    /// Whether both parts are equal.
    Equal = "complex.eq" (lhs: COMPLEX, rhs: COMPLEX) => (result: I1) { traits: PURE | SAME_OPERAND_TYPES, syntax: COMPARISON }

    /// Whether either part is not equal.
    NotEqual = "complex.neq" (lhs: COMPLEX, rhs: COMPLEX) => (result: I1) { traits: PURE | SAME_OPERAND_TYPES, syntax: COMPARISON }

    /// `lhs` to a power that is a signed integer.
    Powi = "complex.powi" (lhs: COMPLEX, rhs: SIGNLESS) => (result: COMPLEX) optional(fastmath: FastMath)
        { traits: PURE, relations: &[Relation::Same(&["lhs", "result"])],
          syntax: "$lhs `,` $rhs (`fastmath` `` $fastmath^)? attr-dict `:` type($result) `,` type($rhs)" }
}

/// Declares a list of ops on numbers of one type that have fast-math flags, with the given further fields.
macro_rules! flagged_ops {
    ($list:ident, $operands:tt => $result:tt, $fields:tt; $($(#[$doc:meta])* $op:ident = $name:literal;)*) => {
        ops! { $list; $($(#[$doc])* $op = $name $operands => $result defaults(fastmath: FastMath = FastMath::NONE) $fields)* }
    };
}

const ONE_OPERAND: &str = "$complex (`fastmath` `` $fastmath^)? attr-dict `:` type($complex)";

flagged_ops! {
    BINARY, (lhs: COMPLEX, rhs: COMPLEX) => (result: COMPLEX),
    { traits: PURE | SAME_TYPE, fold: fold, syntax: "$lhs `,` $rhs (`fastmath` `` $fastmath^)? attr-dict `:` type($result)" };

    /// The sum.
    Add = "complex.add";
    /// The difference.
    Sub = "complex.sub";
    /// The product.
    Mul = "complex.mul";
    /// The quotient.
    Div = "complex.div";
    /// `exp(rhs * log(lhs))`.
    Pow = "complex.pow";
    /// `-i * log((rhs + i * lhs) / sqrt(lhs^2 + rhs^2))`.
    Atan2 = "complex.atan2";
}

flagged_ops! {
    UNARY, (complex: COMPLEX) => (result: COMPLEX), { traits: PURE | SAME_TYPE, fold: fold, syntax: ONE_OPERAND };

    /// Both parts negated.
    Neg = "complex.neg";
    /// The imaginary part negated.
    Conj = "complex.conj";
    /// The number over its magnitude; zero stays as it is.
    Sign = "complex.sign";
    /// The square root whose real part is not negative.
    Sqrt = "complex.sqrt";
    /// One over the square root.
    Rsqrt = "complex.rsqrt";
    /// `e^z`.
    Exp = "complex.exp";
    /// `e^z - 1`, accurate also near zero.
    Expm1 = "complex.expm1";
    /// The principal value of the natural logarithm.
    Log = "complex.log";
    /// `log(1 + z)`, accurate also near zero.
    Log1p = "complex.log1p";
    /// The sine.
    Sin = "complex.sin";
    /// The cosine.
    Cos = "complex.cos";
    /// The tangent.
    Tan = "complex.tan";
    /// The hyperbolic tangent.
    Tanh = "complex.tanh";
}

flagged_ops! {
    MEASURES, (complex: COMPLEX) => (result: FLOAT),
    { traits: PURE, relations: &[has_part_type("complex", "result")], fold: fold, syntax: ONE_OPERAND };

    /// The real part.
    Re = "complex.re";
    /// The imaginary part.
    Im = "complex.im";
    /// The magnitude.
    Abs = "complex.abs";
    /// The angle from the positive real axis, in radians.
    Angle = "complex.angle";
}

fn verify_constant(m: &Module, op: Constant) -> Result<()> {
    let (parts, ty) = (op.value(m), part_type(m, m.ty(op.result(m))));
    let fits = parts.len() == 2 && parts.iter().all(|&part| m.attr_type(part) == ty);
    ensure!(m, op, fits, "needs two numbers of the type of its result's parts");
    Ok(())
}

fn verify_bitcast(m: &Module, op: Bitcast) -> Result<()> {
    let (from, to) = (m.ty(op.operand(m)), m.ty(op.result(m)));
    let fits = |pair: Type, whole: Type| {
        let is_number = m.is_integer(whole) || m.is_float(whole);
        is_number && part_type(m, pair).and_then(|part| m.bit_width(part)).map(|width| 2 * width) == m.bit_width(whole)
    };
    let (shown_from, shown_to) = (m.show(from), m.show(to));
    ensure!(
        m,
        op,
        from == to || fits(from, to) || fits(to, from),
        "cannot cast the bits of '{shown_from}' to '{shown_to}'"
    );
    Ok(())
}
