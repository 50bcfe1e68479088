//! The enumerations and flags of `arith`.

use std::cmp::Ordering;

use spirula_ir::prelude::*;

use crate::eval::{FloatOp, IntOp, Operation};

flags_attr! {
    /// What the compiler may assume or change in float arithmetic.
    pub struct FastMath: Angled("arith.fastmath") separated by "," {
        NONE = 0 "none", REASSOC = 1 "reassoc", NNAN = 2 "nnan", NINF = 4 "ninf", NSZ = 8 "nsz",
        ARCP = 16 "arcp", CONTRACT = 32 "contract", AFN = 64 "afn", FAST = 127 "fast",
    }

    /// Promises that an integer op does not wrap, read as signed or as unsigned.
    pub struct Overflow: Angled("arith.overflow") separated by ", " { NONE = 0 "none", NSW = 1 "nsw", NUW = 2 "nuw" }
}

enum_attr! {
    /// A comparison of integers; `s` and `u` read them as signed and unsigned.
    pub enum CmpIPredicate: Integer(Type::I64) {
        Eq = 0 "eq", Ne = 1 "ne", Slt = 2 "slt", Sle = 3 "sle", Sgt = 4 "sgt", Sge = 5 "sge",
        Ult = 6 "ult", Ule = 7 "ule", Ugt = 8 "ugt", Uge = 9 "uge",
    }

    /// A comparison of floats. If an operand is NaN, those with `o` are false and those with `u` true.
    pub enum CmpFPredicate: Integer(Type::I64) {
        AlwaysFalse = 0 "false", Oeq = 1 "oeq", Ogt = 2 "ogt", Oge = 3 "oge", Olt = 4 "olt", Ole = 5 "ole",
        One = 6 "one", Ord = 7 "ord", Ueq = 8 "ueq", Ugt = 9 "ugt", Uge = 10 "uge", Ult = 11 "ult",
        Ule = 12 "ule", Une = 13 "une", Uno = 14 "uno", AlwaysTrue = 15 "true",
    }

    /// Which neighbour a float becomes when a narrower format cannot hold it.
    pub enum RoundingMode: Integer(Type::I32) {
        ToNearestEven = 0 "to_nearest_even", Downward = 1 "downward", Upward = 2 "upward",
        TowardZero = 3 "toward_zero", ToNearestAway = 4 "to_nearest_away",
    }

    /// How an atomic update or a reduction combines two values.
    pub enum AtomicRmwKind: Integer(Type::I64) {
        AddF = 0 "addf", AddI = 1 "addi", AndI = 2 "andi", Assign = 3 "assign", MaximumF = 4 "maximumf",
        MaxNumF = 5 "maxnumf", MaxS = 6 "maxs", MaxU = 7 "maxu", MinimumF = 8 "minimumf", MinNumF = 9 "minnumf",
        MinS = 10 "mins", MinU = 11 "minu", MulF = 12 "mulf", MulI = 13 "muli", OrI = 14 "ori", XOrI = 15 "xori",
    }
}

impl FastMath {
    /// The name of the attribute on every op that has it.
    pub const KEY: Key = Key::new("fastmath");

    /// The flags of any op; none if it has no such attribute.
    pub fn of(m: &Module, op: Op) -> Self {
        m.attr_value::<Self>(op, Self::KEY).unwrap_or(Self::NONE)
    }

    /// Gives `op` these flags, if it declares the attribute.
    pub fn set(self, m: &mut Module, op: Op) {
        if m.def(op).attrs.iter().any(|attr| attr.key == Self::KEY) {
            let attr = Self::make(m, self);
            m.set_attr(op, Self::KEY, attr);
        }
    }
}

impl CmpIPredicate {
    /// Whether it orders its operands as signed numbers.
    #[inline]
    pub fn is_signed(self) -> bool {
        matches!(self, Self::Slt | Self::Sle | Self::Sgt | Self::Sge)
    }

    /// Whether it holds for operands in this order.
    #[inline]
    pub fn holds(self, order: Ordering) -> bool {
        match self {
            Self::Eq => order.is_eq(),
            Self::Ne => order.is_ne(),
            Self::Slt | Self::Ult => order.is_lt(),
            Self::Sle | Self::Ule => order.is_le(),
            Self::Sgt | Self::Ugt => order.is_gt(),
            Self::Sge | Self::Uge => order.is_ge(),
        }
    }

    /// The predicate that holds exactly when this one does not.
    pub fn inverted(self) -> Self {
        use CmpIPredicate::*;
        [Ne, Eq, Sge, Sgt, Sle, Slt, Uge, Ugt, Ule, Ult][self as usize]
    }

    /// The predicate that says the same of the operands in the other order.
    pub fn swapped(self) -> Self {
        use CmpIPredicate::*;
        [Eq, Ne, Sgt, Sge, Slt, Sle, Ugt, Uge, Ult, Ule][self as usize]
    }
}

impl CmpFPredicate {
    /// Whether it holds for operands in this order, which is `None` if one is NaN.
    #[inline]
    pub fn holds(self, order: Option<Ordering>) -> bool {
        let Some(order) = order else { return self >= Self::Ueq };
        match self {
            Self::AlwaysFalse | Self::Uno => false,
            Self::AlwaysTrue | Self::Ord => true,
            Self::Oeq | Self::Ueq => order.is_eq(),
            Self::One | Self::Une => order.is_ne(),
            Self::Olt | Self::Ult => order.is_lt(),
            Self::Ole | Self::Ule => order.is_le(),
            Self::Ogt | Self::Ugt => order.is_gt(),
            Self::Oge | Self::Uge => order.is_ge(),
        }
    }

    /// The predicate that holds exactly when this one does not.
    pub fn inverted(self) -> Self {
        use CmpFPredicate::*;
        [AlwaysTrue, Une, Ule, Ult, Uge, Ugt, Ueq, Uno, One, Ole, Olt, Oge, Ogt, Oeq, Ord, AlwaysFalse][self as usize]
    }
}

impl AtomicRmwKind {
    /// The operation that combines the two values; `None` for `assign`.
    pub fn operation(self) -> Option<Operation> {
        Some(match self {
            Self::Assign => return None,
            Self::AddF => FloatOp::Add.into(),
            Self::MulF => FloatOp::Mul.into(),
            Self::MaximumF => FloatOp::Maximum.into(),
            Self::MinimumF => FloatOp::Minimum.into(),
            Self::MaxNumF => FloatOp::MaxNum.into(),
            Self::MinNumF => FloatOp::MinNum.into(),
            Self::AddI => IntOp::Add.into(),
            Self::MulI => IntOp::Mul.into(),
            Self::AndI => IntOp::And.into(),
            Self::OrI => IntOp::Or.into(),
            Self::XOrI => IntOp::Xor.into(),
            Self::MaxS => IntOp::MaxS.into(),
            Self::MaxU => IntOp::MaxU.into(),
            Self::MinS => IntOp::MinS.into(),
            Self::MinU => IntOp::MinU.into(),
        })
    }

    /// Whether it combines floats only.
    pub fn is_float(self) -> bool {
        matches!(self.operation(), Some(Operation::Float(_)))
    }
}
