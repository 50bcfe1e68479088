//! Integer arithmetic.

use spirula_ir::prelude::*;

use super::{Overflow, bool_of_same_shape, canonicalize, declared_names};
use crate::eval::{SAFE_DIVISOR, fold};

/// Declares a list of ops that take two integers of one type to a third, and share `$attrs` and `$syntax`.
macro_rules! binary_ops {
    ($list:ident, $clause:ident $attrs:tt, $syntax:literal;
     $($(#[$doc:meta])* $op:ident = $name:literal: $($traits:ident)|+ $(, names: $names:expr)?;)*) => {
        ops! {
            $list;
            $($(#[$doc])* $op = $name (lhs: INT_LIKE, rhs: INT_LIKE) => (result: INT_LIKE) $clause $attrs
                { traits: $($traits)|+ | SAME_TYPE | ELEMENTWISE, syntax: $syntax, fold: fold, interfaces: &[&SAFE_DIVISOR],
                  canonicalize: canonicalize $(, names: $names)? })*
        }
    };
}

binary_ops! {
    WRAPPING, defaults(overflow = "overflowFlags": Overflow = Overflow::NONE),
    "$lhs `,` $rhs (`overflow` `` $overflow^)? attr-dict `:` type($result)";

    /// The sum, modulo 2^width.
    AddI = "arith.addi": PURE | COMMUTATIVE;
    /// The difference, modulo 2^width.
    SubI = "arith.subi": PURE;
    /// The product, modulo 2^width.
    MulI = "arith.muli": PURE | COMMUTATIVE, names: name_multiple_of_vscale;
    /// `lhs` shifted left; poison if `rhs` is the width or more.
    ShLI = "arith.shli": PURE;
}

binary_ops! {
    EXACT, flags(is_exact = "isExact"), "$lhs `,` $rhs (`exact` $is_exact^)? attr-dict `:` type($result)";

    /// The unsigned quotient, rounded down. Undefined if `rhs` is zero.
    DivUI = "arith.divui": NO_EFFECTS;
    /// The signed quotient, rounded toward zero. Undefined if `rhs` is zero or the result overflows.
    DivSI = "arith.divsi": NO_EFFECTS;
    /// `lhs` shifted right, with zeros coming in; poison if `rhs` is the width or more.
    ShRUI = "arith.shrui": PURE;
    /// `lhs` shifted right, with its sign coming in; poison if `rhs` is the width or more.
    ShRSI = "arith.shrsi": PURE;
}

binary_ops! {
    PLAIN, flags(), "$lhs `,` $rhs attr-dict `:` type($result)";

    /// The unsigned quotient, rounded up. Undefined if `rhs` is zero.
    CeilDivUI = "arith.ceildivui": NO_EFFECTS;
    /// The signed quotient, rounded up. Undefined if `rhs` is zero or the result overflows.
    CeilDivSI = "arith.ceildivsi": NO_EFFECTS;
    /// The signed quotient, rounded down. Undefined if `rhs` is zero or the result overflows.
    FloorDivSI = "arith.floordivsi": NO_EFFECTS;
    /// The unsigned remainder. Undefined if `rhs` is zero.
    RemUI = "arith.remui": NO_EFFECTS;
    /// The signed remainder, which has the sign of `lhs`. Undefined if `rhs` is zero.
    RemSI = "arith.remsi": NO_EFFECTS;
    /// The bits that are set in both operands.
    AndI = "arith.andi": PURE | COMMUTATIVE;
    /// The bits that are set in either operand.
    OrI = "arith.ori": PURE | COMMUTATIVE;
    /// The bits in which the operands differ.
    XOrI = "arith.xori": PURE | COMMUTATIVE;
    /// The larger operand, read as signed.
    MaxSI = "arith.maxsi": PURE | COMMUTATIVE;
    /// The larger operand, read as unsigned.
    MaxUI = "arith.maxui": PURE | COMMUTATIVE;
    /// The smaller operand, read as signed.
    MinSI = "arith.minsi": PURE | COMMUTATIVE;
    /// The smaller operand, read as unsigned.
    MinUI = "arith.minui": PURE | COMMUTATIVE;
}

ops! {
    EXTENDED;

    /// The sum modulo 2^width, and whether the unsigned sum was larger.
    AddUIExtended = "arith.addui_extended" (lhs: INT_LIKE, rhs: INT_LIKE) => (sum: INT_LIKE, overflow: BOOL_LIKE)
        { traits: PURE | COMMUTATIVE | ELEMENTWISE,
          relations: &[Relation::Same(&["lhs", "rhs", "sum"]), Relation::Derived("lhs", "overflow", bool_of_same_shape)],
          syntax: "$lhs `,` $rhs attr-dict `:` type($sum) `,` type($overflow)",
          names: declared_names, fold: fold, canonicalize: canonicalize }

    /// The two halves of the whole signed product.
    MulSIExtended = "arith.mulsi_extended" (lhs: INT_LIKE, rhs: INT_LIKE) => (low: INT_LIKE, high: INT_LIKE)
        { traits: PURE | COMMUTATIVE | SAME_TYPE | ELEMENTWISE, syntax: "$lhs `,` $rhs attr-dict `:` type($lhs)",
          names: declared_names, fold: fold, canonicalize: canonicalize }

    /// The two halves of the whole unsigned product.
    MulUIExtended = "arith.mului_extended" (lhs: INT_LIKE, rhs: INT_LIKE) => (low: INT_LIKE, high: INT_LIKE)
        { traits: PURE | COMMUTATIVE | SAME_TYPE | ELEMENTWISE, syntax: "$lhs `,` $rhs attr-dict `:` type($lhs)",
          names: declared_names, fold: fold, canonicalize: canonicalize }
}

/// Calls `vector.vscale` times 4 `%c4_vscale`.
fn name_multiple_of_vscale(m: &Module, op: MulI, hints: &mut NameHints) {
    let is_vscale = |value| m.defining_op(value).is_some_and(|it| m.kind(it) == const { OpKind::of("vector.vscale") });
    for (factor, other) in [(op.lhs(m), op.rhs(m)), (op.rhs(m), op.lhs(m))] {
        if let Some(factor) = m.constant_int(factor).filter(|_| is_vscale(other)) {
            hints.suggest(op.result(m), format_args!("c{factor}_vscale"));
        }
    }
}
