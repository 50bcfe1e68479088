//! Float arithmetic. Each result is rounded to the nearest number, ties to even.

use spirula_ir::prelude::*;

use super::{FastMath, canonicalize};
use crate::eval::fold;

/// Declares a list of ops that take floats of one type to another of that type, with fast-math flags.
macro_rules! float_ops {
    ($list:ident, $operands:tt, $syntax:literal; $($(#[$doc:meta])* $op:ident = $name:literal $(: $more:ident)?;)*) => {
        ops! {
            $list;
            $($(#[$doc])* $op = $name $operands => (result: FLOAT_LIKE) defaults(fastmath: FastMath = FastMath::NONE)
                { traits: PURE | SAME_TYPE | ELEMENTWISE $(| $more)?, fold: fold, canonicalize: canonicalize,
                  syntax: concat!($syntax, " (`fastmath` `` $fastmath^)? attr-dict `:` type($result)") })*
        }
    };
}
pub(crate) use float_ops;

float_ops! {
    UNARY, (operand: FLOAT_LIKE), "$operand";

    /// The operand with the other sign.
    NegF = "arith.negf";
}

float_ops! {
    BINARY, (lhs: FLOAT_LIKE, rhs: FLOAT_LIKE), "$lhs `,` $rhs";

    /// The sum.
    AddF = "arith.addf": COMMUTATIVE;
    /// The difference.
    SubF = "arith.subf";
    /// The product.
    MulF = "arith.mulf": COMMUTATIVE;
    /// The quotient.
    DivF = "arith.divf";
    /// The exact remainder, which has the sign of `lhs`.
    RemF = "arith.remf";
    /// The larger operand, where -0 is below +0; NaN if either is NaN.
    MaximumF = "arith.maximumf": COMMUTATIVE;
    /// The smaller operand, where -0 is below +0; NaN if either is NaN.
    MinimumF = "arith.minimumf": COMMUTATIVE;
    /// The larger operand; if one is NaN, the other.
    MaxNumF = "arith.maxnumf": COMMUTATIVE;
    /// The smaller operand; if one is NaN, the other.
    MinNumF = "arith.minnumf": COMMUTATIVE;
}
