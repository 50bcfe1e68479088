//! Which op carries out which [`Operation`].

use spirula_ir::prelude::*;

use super::{Cast, Evaluator, Flags, FloatOp, Function, IntOp, Number, Operation};
use crate::arith::{self, CmpFPredicate, CmpIPredicate, FastMath, Overflow, RoundingMode, constant_bits};
use crate::interfaces::DefinedWhen;
use crate::{index, math};

/// Lists the operations that are the whole of an op: the op that builders make, and its twin in `index`.
macro_rules! whole_ops {
    ($($group:ident($operation:path) = $op:ty $(, $twin:ty)?;)*) => {
        impl Operation {
            /// What the result at position `result` of an op of this kind is, unless that depends on a predicate.
            #[inline]
            pub fn of_kind(kind: OpKind, result: usize) -> Option<Self> {
                use {Function::*, IntOp::*, Operation::Int};
                static RESULTS: KindTable<[Operation; 2], 512> = KindTable::new(&[
                    $((<$op>::KIND, [Operation::$group($operation); 2]), $((<$twin>::KIND, [Operation::$group($operation); 2]),)?)*
                    (arith::Select::KIND, [Operation::Select; 2]),
                    (arith::AddUIExtended::KIND, [Int(Add), Int(Carry)]),
                    (arith::MulSIExtended::KIND, [Int(Mul), Int(MulHighS)]),
                    (arith::MulUIExtended::KIND, [Int(Mul), Int(MulHighU)]),
                    (math::Sincos::KIND, [Operation::Function(Sin), Operation::Function(Cos)]),
                ]);
                RESULTS.get(kind).map(|results| results[result])
            }

            /// The op of `arith` or `math` whose last result this is.
            pub fn def(self) -> &'static OpDef {
                match self {
                    $(Self::$group($operation) => <$op>::DEF,)*
                    Self::Select => arith::Select::DEF,
                    Self::CmpI(_) => arith::CmpI::DEF,
                    Self::CmpF(_) => arith::CmpF::DEF,
                    Self::Int(IntOp::Carry) => arith::AddUIExtended::DEF,
                    Self::Int(IntOp::MulHighS) => arith::MulSIExtended::DEF,
                    Self::Int(IntOp::MulHighU) => arith::MulUIExtended::DEF,
                }
            }
        }
    };
}

whole_ops! {
    Int(IntOp::Add) = arith::AddI, index::Add;
    Int(IntOp::Sub) = arith::SubI, index::Sub;
    Int(IntOp::Mul) = arith::MulI, index::Mul;
    Int(IntOp::DivS) = arith::DivSI, index::DivS;
    Int(IntOp::DivU) = arith::DivUI, index::DivU;
    Int(IntOp::CeilDivS) = arith::CeilDivSI, index::CeilDivS;
    Int(IntOp::CeilDivU) = arith::CeilDivUI, index::CeilDivU;
    Int(IntOp::FloorDivS) = arith::FloorDivSI, index::FloorDivS;
    Int(IntOp::RemS) = arith::RemSI, index::RemS;
    Int(IntOp::RemU) = arith::RemUI, index::RemU;
    Int(IntOp::And) = arith::AndI, index::And;
    Int(IntOp::Or) = arith::OrI, index::Or;
    Int(IntOp::Xor) = arith::XOrI, index::XOr;
    Int(IntOp::Shl) = arith::ShLI, index::Shl;
    Int(IntOp::ShrS) = arith::ShRSI, index::ShrS;
    Int(IntOp::ShrU) = arith::ShRUI, index::ShrU;
    Int(IntOp::MinS) = arith::MinSI, index::MinS;
    Int(IntOp::MinU) = arith::MinUI, index::MinU;
    Int(IntOp::MaxS) = arith::MaxSI, index::MaxS;
    Int(IntOp::MaxU) = arith::MaxUI, index::MaxU;
    Int(IntOp::Pow) = math::IPowI;
    Int(IntOp::Abs) = math::AbsI;
    Int(IntOp::LeadingZeros) = math::CountLeadingZeros;
    Int(IntOp::TrailingZeros) = math::CountTrailingZeros;
    Int(IntOp::CountOnes) = math::CtPop;
    Float(FloatOp::Add) = arith::AddF;
    Float(FloatOp::Sub) = arith::SubF;
    Float(FloatOp::Mul) = arith::MulF;
    Float(FloatOp::Div) = arith::DivF;
    Float(FloatOp::Rem) = arith::RemF;
    Float(FloatOp::Neg) = arith::NegF;
    Float(FloatOp::Maximum) = arith::MaximumF;
    Float(FloatOp::Minimum) = arith::MinimumF;
    Float(FloatOp::MaxNum) = arith::MaxNumF;
    Float(FloatOp::MinNum) = arith::MinNumF;
    Float(FloatOp::Fma) = math::Fma;
    Float(FloatOp::Sqrt) = math::Sqrt;
    Float(FloatOp::Abs) = math::AbsF;
    Float(FloatOp::CopySign) = math::CopySign;
    Float(FloatOp::Clamp) = math::ClampF;
    Float(FloatOp::Floor) = math::Floor;
    Float(FloatOp::Ceil) = math::Ceil;
    Float(FloatOp::Trunc) = math::Trunc;
    Float(FloatOp::Round) = math::Round;
    Float(FloatOp::RoundEven) = math::RoundEven;
    Float(FloatOp::PowI) = math::FPowI;
    Float(FloatOp::IsNan) = math::IsNaN;
    Float(FloatOp::IsInf) = math::IsInf;
    Float(FloatOp::IsFinite) = math::IsFinite;
    Float(FloatOp::IsNormal) = math::IsNormal;
    Function(Function::Acos) = math::Acos;
    Function(Function::Acosh) = math::Acosh;
    Function(Function::Asin) = math::Asin;
    Function(Function::Asinh) = math::Asinh;
    Function(Function::Atan) = math::Atan;
    Function(Function::Atan2) = math::Atan2;
    Function(Function::Atanh) = math::Atanh;
    Function(Function::Cbrt) = math::Cbrt;
    Function(Function::Cos) = math::Cos;
    Function(Function::Cosh) = math::Cosh;
    Function(Function::Erf) = math::Erf;
    Function(Function::Erfc) = math::Erfc;
    Function(Function::Exp) = math::Exp;
    Function(Function::Exp2) = math::Exp2;
    Function(Function::ExpM1) = math::ExpM1;
    Function(Function::Log) = math::Log;
    Function(Function::Log10) = math::Log10;
    Function(Function::Log1p) = math::Log1p;
    Function(Function::Log2) = math::Log2;
    Function(Function::Pow) = math::PowF;
    Function(Function::Rsqrt) = math::Rsqrt;
    Function(Function::Sin) = math::Sin;
    Function(Function::Sinh) = math::Sinh;
    Function(Function::Tan) = math::Tan;
    Function(Function::Tanh) = math::Tanh;
    Cast(Cast::ExtS) = arith::ExtSI;
    Cast(Cast::ExtU) = arith::ExtUI;
    Cast(Cast::Trunc) = arith::TruncI;
    Cast(Cast::IndexS) = arith::IndexCast, index::CastS;
    Cast(Cast::IndexU) = arith::IndexCastUI, index::CastU;
    Cast(Cast::ExtF) = arith::ExtF;
    Cast(Cast::TruncF) = arith::TruncF;
    Cast(Cast::ScalingExtF) = arith::ScalingExtF;
    Cast(Cast::ScalingTruncF) = arith::ScalingTruncF;
    Cast(Cast::SignedToFloat) = arith::SIToFP;
    Cast(Cast::UnsignedToFloat) = arith::UIToFP;
    Cast(Cast::FloatToSigned) = arith::FPToSI;
    Cast(Cast::FloatToUnsigned) = arith::FPToUI;
    Cast(Cast::Bits) = arith::Bitcast;
}

impl Operation {
    /// What the result at position `result` of `op` is, if it is an elementwise op of `arith`, `math` or `index`.
    #[inline]
    pub fn of(m: &Module, op: Op, result: usize) -> Option<Self> {
        match m.kind(op) {
            arith::CmpI::KIND => Some(arith::CmpI(op).predicate(m).into()),
            arith::CmpF::KIND => Some(arith::CmpF(op).predicate(m).into()),
            index::Cmp::KIND => Some(Self::CmpI(index::Cmp(op).pred(m).into())),
            kind => Self::of_kind(kind, result),
        }
    }

    /// Builds the op, whatever its operands are, and returns the result. It has type `ty`.
    pub fn create(self, b: &mut Builder, operands: &[Value], ty: Type) -> Value {
        let def = self.def();
        if def.results.len() == 2 {
            let op = b.create(def, operands, &[b.ty(operands[0]), ty]);
            return b.result(op, 1);
        }
        let op = b.create(def, operands, &[ty]);
        let predicate = match self {
            Self::CmpI(predicate) => Some(CmpIPredicate::make(b, predicate)),
            Self::CmpF(predicate) => Some(CmpFPredicate::make(b, predicate)),
            _ => None,
        };
        if predicate.is_some() {
            b.set_slot(op, 0, predicate);
        }
        b.result(op, 0)
    }
}

impl Flags {
    /// What the attributes of an elementwise op say.
    pub fn of(m: &Module, op: Op) -> Self {
        let overflow = m.attr_value::<Overflow>(op, key!("overflowFlags")).unwrap_or_default();
        let fast_math = FastMath::of(m, op);
        Self {
            no_signed_wrap: overflow.contains(Overflow::NSW),
            no_unsigned_wrap: overflow.contains(Overflow::NUW),
            exact: m.attr(op, key!("isExact")).is_some(),
            no_nans: fast_math.contains(FastMath::NNAN),
            no_infinities: fast_math.contains(FastMath::NINF),
            rounding: m.attr_value::<RoundingMode>(op, key!("roundingmode")),
        }
    }
}

impl Evaluator {
    /// The evaluator of the result at position `result` of `op`, if it is an elementwise op on [`Number`]s.
    pub fn of(m: &Module, op: Op, result: usize) -> Option<Self> {
        let typed = Self::for_values(m, Operation::of(m, op, result)?, m.operands(op), m.ty(m.result(op, result)))?;
        Some(Self { flags: Flags::of(m, op), ..typed })
    }

    pub(super) fn for_values(m: &Module, operation: Operation, operands: &[Value], ty: Type) -> Option<Self> {
        let number = |value: &Value| Number::of(m, m.ty(*value));
        let evaluator = Self::new(operation, number(operands.first()?)?, Number::of(m, ty)?);
        Some(Self { last_input: number(operands.last()?)?, ..evaluator })
    }
}

/// The operation whose result `value` is, with its operands.
#[inline]
pub fn producer(m: &Module, value: Value) -> Option<(Operation, &[Value])> {
    let Definition::Result(op, result) = m.definition(value) else { return None };
    Some((Operation::of(m, op, result)?, m.operands(op)))
}

/// The operands, if `value` is the result of `operation`.
#[inline]
pub fn operands_if<const N: usize>(m: &Module, value: Value, operation: impl Into<Operation>) -> Option<[Value; N]> {
    producer(m, value).filter(|found| found.0 == operation.into())?.1.try_into().ok()
}

/// A division is defined if it divides by a constant that is not zero, nor -1 if that can overflow.
pub const SAFE_DIVISOR: DefinedWhen = DefinedWhen(|m, op| {
    let divisor = m.operand(op, 1);
    let is_unsigned =
        matches!(Operation::of(m, op, 0), Some(Operation::Int(IntOp::DivU | IntOp::CeilDivU | IntOp::RemU)));
    let is_safe = |(bits, number): (u128, Number)| bits != 0 && (is_unsigned || bits != number.mask());
    m.has(op, Traits::PURE) || constant_bits(m, divisor).zip(Number::of(m, m.ty(divisor))).is_some_and(is_safe)
});
