//! What the elementwise ops compute, and how ops fold and simplify.

use super::*;
use crate::arith::{CmpFPredicate as F, CmpIPredicate as I};
use crate::eval::{self, Cast, FloatOp, Function, IntOp, Operation};

macro_rules! operations {
    ($($($op:ident)|+ => $operation:expr,)*) => {
        /// What an op computes in each lane, if one [`Operation`] on its operands says it all.
        pub fn operation(kind: OpKind) -> Option<Operation> {
            Some(match kind {
                $($($op::KIND)|+ => $operation.into(),)*
                _ => return None,
            })
        }
    };
}

operations! {
    IAdd => IntOp::Add, ISub => IntOp::Sub, IMul => IntOp::Mul,
    SDiv => IntOp::DivS, UDiv => IntOp::DivU, SRem => IntOp::RemS, UMod => IntOp::RemU,
    BitwiseAnd | LogicalAnd => IntOp::And, BitwiseOr | LogicalOr => IntOp::Or, BitwiseXor => IntOp::Xor,
    ShiftLeftLogical => IntOp::Shl, ShiftRightArithmetic => IntOp::ShrS, ShiftRightLogical => IntOp::ShrU,
    GlSMin | ClSMin => IntOp::MinS, GlSMax | ClSMax => IntOp::MaxS, GlUMin | ClUMin => IntOp::MinU,
    GlUMax | ClUMax => IntOp::MaxU,
    GlSAbs | ClSAbs => IntOp::Abs, BitCount => IntOp::CountOnes, ClClz => IntOp::LeadingZeros,
    IEqual | LogicalEqual => I::Eq, INotEqual | LogicalNotEqual => I::Ne,
    SLessThan => I::Slt, SLessThanEqual => I::Sle, SGreaterThan => I::Sgt, SGreaterThanEqual => I::Sge,
    ULessThan => I::Ult, ULessThanEqual => I::Ule, UGreaterThan => I::Ugt, UGreaterThanEqual => I::Uge,
    FOrdEqual => F::Oeq, FOrdNotEqual => F::One, FOrdLessThan => F::Olt, FOrdLessThanEqual => F::Ole,
    FOrdGreaterThan => F::Ogt, FOrdGreaterThanEqual => F::Oge, Ordered => F::Ord,
    FUnordEqual => F::Ueq, FUnordNotEqual => F::Une, FUnordLessThan => F::Ult, FUnordLessThanEqual => F::Ule,
    FUnordGreaterThan => F::Ugt, FUnordGreaterThanEqual => F::Uge, Unordered => F::Uno,
    Select => Operation::Select,
    FAdd => FloatOp::Add, FSub => FloatOp::Sub, FMul | VectorTimesScalar | MatrixTimesScalar => FloatOp::Mul,
    FDiv => FloatOp::Div, FRem => FloatOp::Rem, FNegate => FloatOp::Neg, GlFma | ClFma | KhrFma => FloatOp::Fma,
    GlNMin | ClFmin => FloatOp::MinNum, GlNMax | ClFmax => FloatOp::MaxNum,
    IsNan => FloatOp::IsNan, IsInf => FloatOp::IsInf, IsFinite => FloatOp::IsFinite,
    GlFAbs | ClFabs => FloatOp::Abs, GlSqrt | ClSqrt => FloatOp::Sqrt, GlFloor | ClFloor => FloatOp::Floor,
    GlCeil | ClCeil => FloatOp::Ceil, GlTrunc | ClTrunc => FloatOp::Trunc, ClRound => FloatOp::Round,
    GlRound | GlRoundEven | ClRint => FloatOp::RoundEven,
    GlSin | ClSin => Function::Sin, GlCos | ClCos => Function::Cos, GlTan | ClTan => Function::Tan,
    GlAsin | ClAsin => Function::Asin, GlAcos | ClAcos => Function::Acos, GlAtan | ClAtan => Function::Atan,
    GlSinh | ClSinh => Function::Sinh, GlCosh | ClCosh => Function::Cosh, GlTanh | ClTanh => Function::Tanh,
    GlAsinh | ClAsinh => Function::Asinh, GlAcosh | ClAcosh => Function::Acosh, GlAtanh | ClAtanh => Function::Atanh,
    GlExp | ClExp => Function::Exp, GlExp2 | ClExp2 => Function::Exp2, GlLog | ClLog => Function::Log,
    GlLog2 | ClLog2 => Function::Log2, GlPow | ClPow => Function::Pow, GlAtan2 | ClAtan2 => Function::Atan2,
    GlInverseSqrt | ClRsqrt => Function::Rsqrt, ClErf => Function::Erf,
    ConvertFToS => Cast::FloatToSigned, ConvertFToU => Cast::FloatToUnsigned,
    ConvertSToF => Cast::SignedToFloat, ConvertUToF => Cast::UnsignedToFloat,
}

/// The op inside a `spirv.SpecConstantOperation` has to stay there.
fn is_wrapped(m: &Module, op: Op) -> bool {
    m.parent_op(op).is_some_and(|parent| m.is::<SpecConstantOperation>(parent))
}

/// Folds an op on integers or bools. Floats are left to the device, whose rounding may differ.
pub(super) fn fold_lanes(m: &mut Module, op: Op) -> Option<Folded> {
    let ty = result_type(m, op);
    if is_wrapped(m, op) || !(LANES.accepts)(m, ty) && !m.is::<Select>(op) {
        return None;
    }
    if let Some(operation) = operation(m.kind(op)) {
        return eval::simplify(m, operation, &Values::from_slice(m.operands(op)), ty).map(Folded::One);
    }
    let operand = m.operand(op, 0);
    let undoes_itself = matches!(m.kind(op), Not::KIND | LogicalNot::KIND | SNegate::KIND);
    if let Some(inner) = m.defining_op(operand).filter(|&inner| undoes_itself && m.kind(inner) == m.kind(op)) {
        return Some(m.operand(inner, 0).into());
    }
    let width = m.int_width(m.element_type(m.ty(operand)))?;
    let lane = |at: usize| {
        let bits = |index| {
            m.constant(m.operand(op, index)).and_then(|it| m.scalar_bits(it).or(m.as_dense(it).map(|it| it.bits(at))))
        };
        let signed = |index| Some(eval::signed(bits(index)?, width));
        match m.kind(op) {
            Not::KIND | LogicalNot::KIND => Some(!bits(0)?),
            SNegate::KIND => Some(bits(0)?.wrapping_neg()),
            SMod::KIND => Some(((signed(0)?.checked_rem(signed(1)?)? + signed(1)?) % signed(1)?) as u128),
            SConvert::KIND => Some(signed(0)? as u128),
            UConvert::KIND => bits(0),
            _ => None,
        }
    };
    let bits = (0..lanes(m, ty) as usize).map(lane).collect::<Option<Vec<_>>>()?;
    Some(if m.is_scalar(ty) { m.scalar_attr(ty, bits[0]) } else { m.dense_attr(ty, bits) }.into())
}

pub(super) fn fold_extract(m: &mut Module, op: CompositeExtract) -> Option<Folded> {
    let (composite, indices) = (Some(op.composite(m)).filter(|_| !is_wrapped(m, op.0))?, op.indices(m));
    if let Some(insert) = m.defined_by::<CompositeInsert>(composite) {
        let inserted = insert.indices(m);
        if inserted.iter().zip(&indices).any(|(a, b)| a != b) {
            m.set_operand(op, 0, insert.composite(m));
            return Some(Folded::InPlace);
        }
        return (inserted == indices).then(|| insert.object(m).into());
    }
    if let (Some(construct), &[index]) = (m.defined_by::<CompositeConstruct>(composite), &indices[..]) {
        let parts = Some(m.operands(construct))
            .filter(|parts| component_count(m, m.ty(composite)) == Some(parts.len() as u32))?;
        return Some(parts[index as usize].into());
    }
    let whole = (m.constant(composite)?, m.ty(composite));
    let step = |(value, ty), &index: &i64| {
        Some((component_of(m, value, ty, index as u32)?, component_type(m, ty, index as u32)?))
    };
    Some(indices.iter().try_fold(whole, step)?.0.into())
}

pub(super) fn fold_bitcast(m: &mut Module, op: Bitcast) -> Option<Folded> {
    let source = m.defined_by::<Bitcast>(op.operand(m))?.operand(m);
    if m.ty(source) == result_type(m, op.0) {
        return Some(source.into());
    }
    m.set_operand(op, 0, source);
    Some(Folded::InPlace)
}

/// A chain that goes on from another becomes one.
pub(super) fn join_access_chains(b: &mut Builder, op: AccessChain) -> bool {
    let Some(first) = b.defined_by::<AccessChain>(op.base_ptr(b)) else { return false };
    let operands = [b.operands(first), &op.indices(b)].concat();
    b.set_operands(op, &operands);
    true
}

/// The opposite of a test for equality is the other test.
pub(super) fn invert_equality(b: &mut Builder, op: LogicalNot) -> bool {
    let Some(test) = b.defining_op(op.operand(b)) else { return false };
    let opposite = match b.kind(test) {
        IEqual::KIND => INotEqual::DEF,
        INotEqual::KIND => IEqual::DEF,
        LogicalEqual::KIND => LogicalNotEqual::DEF,
        LogicalNotEqual::KIND => LogicalEqual::DEF,
        _ => return false,
    };
    let (operands, ty) = (Values::from_slice(b.operands(test)), result_type(b, test));
    let inverted = b.create_value(opposite, &operands, ty);
    b.replace(op, &[inverted]);
    true
}
