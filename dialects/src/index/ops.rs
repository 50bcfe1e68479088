//! The ops of `index`.

use spirula_ir::prelude::*;

use super::fold::{fold, regroup_constants};
use crate::arith::{CmpIPredicate, verify_index_cast};
use crate::eval::SAFE_DIVISOR;

enum_attr! {
    /// A comparison of indices; `s` and `u` read them as signed and unsigned.
    pub enum CmpPredicate: Bare("index.cmp_predicate") {
        Eq = 0 "eq", Ne = 1 "ne", Slt = 2 "slt", Sle = 3 "sle", Sgt = 4 "sgt", Sge = 5 "sge",
        Ult = 6 "ult", Ule = 7 "ule", Ugt = 8 "ugt", Uge = 9 "uge",
    }
}

impl From<CmpPredicate> for CmpIPredicate {
    fn from(predicate: CmpPredicate) -> Self {
        Self::ALL[predicate as usize]
    }
}

macro_rules! binary_ops {
    ($list:ident; $($op:ident = $name:literal as $twin:ident: $($traits:ident)|+;)*) => {
        ops! {
            $list;
            $(#[doc = concat!("What [`", stringify!($twin), "`](crate::arith::", stringify!($twin), ") computes.")]
              $op = $name (lhs: INDEX, rhs: INDEX) => (result: INDEX)
                { traits: $($traits)|+, syntax: "$lhs `,` $rhs attr-dict", interfaces: &[&SAFE_DIVISOR],
                  fold: fold, canonicalize: regroup_constants })*
        }
    };
}

binary_ops! {
    BINARY;

    Add = "index.add" as AddI: PURE | COMMUTATIVE;
    Sub = "index.sub" as SubI: PURE;
    Mul = "index.mul" as MulI: PURE | COMMUTATIVE;
    DivS = "index.divs" as DivSI: NO_EFFECTS;
    DivU = "index.divu" as DivUI: NO_EFFECTS;
    CeilDivS = "index.ceildivs" as CeilDivSI: NO_EFFECTS;
    CeilDivU = "index.ceildivu" as CeilDivUI: NO_EFFECTS;
    FloorDivS = "index.floordivs" as FloorDivSI: NO_EFFECTS;
    RemS = "index.rems" as RemSI: NO_EFFECTS;
    RemU = "index.remu" as RemUI: NO_EFFECTS;
    MaxS = "index.maxs" as MaxSI: PURE | COMMUTATIVE;
    MaxU = "index.maxu" as MaxUI: PURE | COMMUTATIVE;
    MinS = "index.mins" as MinSI: PURE | COMMUTATIVE;
    MinU = "index.minu" as MinUI: PURE | COMMUTATIVE;
    Shl = "index.shl" as ShLI: PURE;
    ShrS = "index.shrs" as ShRSI: PURE;
    ShrU = "index.shru" as ShRUI: PURE;
    And = "index.and" as AndI: PURE | COMMUTATIVE;
    Or = "index.or" as OrI: PURE | COMMUTATIVE;
    XOr = "index.xor" as XOrI: PURE | COMMUTATIVE;
}

const INTEGER_OR_INDEX: TypeConstraint = TypeConstraint::new("an integer or index", |m, ty| m.int_width(ty).is_some());

ops! {
    OTHERS;

    /// An integer as `index`, or the reverse: cut short, or extended with its sign.
    CastS = "index.casts" (input: INTEGER_OR_INDEX) -> (output: INTEGER_OR_INDEX)
        { traits: PURE, syntax: "$input attr-dict `:` type($input) `to` type($output)", verify: verify_index_cast, fold: fold }

    /// An integer as `index`, or the reverse: cut short, or extended with zeros.
    CastU = "index.castu" (input: INTEGER_OR_INDEX) -> (output: INTEGER_OR_INDEX)
        { traits: PURE, syntax: "$input attr-dict `:` type($input) `to` type($output)", verify: verify_index_cast, fold: fold }

    /// Compares two indices.
    Cmp = "index.cmp" (lhs: INDEX, rhs: INDEX) => (result: I1) attrs(pred: CmpPredicate)
        { traits: PURE, syntax: "$pred `(` $lhs `,` $rhs `)` attr-dict", fold: fold }

    /// The number of bits that the target gives `index`.
    SizeOf = "index.sizeof" () => (result: INDEX) { traits: PURE, syntax: "attr-dict" }

    /// An `index`.
    Constant = "index.constant" () => (result: INDEX) attrs(value: IndexAttr)
        { traits: PURE | CONSTANT, syntax: "attr-dict $value", names: name_constant }

    /// `true` or `false`.
    BoolConstant = "index.bool.constant" () => (result: I1) attrs(value: BoolAttr)
        { traits: PURE | CONSTANT, syntax: "attr-dict $value", names: name_bool }
}

fn name_constant(m: &Module, op: Constant, hints: &mut NameHints) {
    hints.suggest(op.result(m), format_args!("idx{}", op.value(m)));
}

fn name_bool(m: &Module, op: BoolConstant, hints: &mut NameHints) {
    hints.suggest(op.result(m), op.value(m));
}
