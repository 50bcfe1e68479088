//! `arith` and `ub`.

use smallvec::SmallVec;
use spirula_dialects::arith::{self, CmpFPredicate, CmpIPredicate};
use spirula_dialects::{spirv, ub};
use spirula_ir::prelude::*;

use super::floats::{computation, float_arithmetic};
use super::math::extended;
use super::{
    Lowering, SpirvPatterns, binary, constant, direct, extract, finish, instruction, like, resize, splat, test,
};
use crate::to_spirv::types::WHOLE_KERNELS;

pub(super) fn add(patterns: &mut SpirvPatterns) {
    direct!(patterns by integer_instruction:
        arith::AddI => IAdd, arith::SubI => ISub, arith::MulI => IMul,
        arith::DivUI => UDiv, arith::DivSI => SDiv, arith::RemUI => UMod,
        arith::ShLI => ShiftLeftLogical, arith::ShRUI => ShiftRightLogical, arith::ShRSI => ShiftRightArithmetic,
        arith::SIToFP => ConvertSToF, arith::UIToFP => ConvertUToF,
        arith::FPToSI => ConvertFToS, arith::FPToUI => ConvertFToU,
    );
    direct!(patterns by float_arithmetic:
        arith::AddF => FAdd, arith::SubF => FSub, arith::MulF => FMul, arith::DivF => FDiv, arith::NegF => FNegate,
    );
    direct!(patterns by computation: arith::ExtF => FConvert, arith::TruncF => FConvert);
    direct!(patterns by multiply_extended: arith::MulSIExtended => SMulExtended, arith::MulUIExtended => UMulExtended);
    // Expansion leaves a float minimum or maximum only where its flags rule out NaN and signed zeros.
    extended!(patterns:
        arith::MinSI => GlSMin | ClSMin, arith::MaxSI => GlSMax | ClSMax,
        arith::MinUI => GlUMin | ClUMin, arith::MaxUI => GlUMax | ClUMax,
        arith::MinimumF => GlFMin | ClFmin, arith::MaximumF => GlFMax | ClFmax,
        arith::MinNumF => GlFMin | ClFmin, arith::MaxNumF => GlFMax | ClFmax,
    );
    patterns
        .add_for(arith::AndI::KIND, bitwise::<spirv::BitwiseAnd, spirv::LogicalAnd>)
        .add_for(arith::OrI::KIND, bitwise::<spirv::BitwiseOr, spirv::LogicalOr>)
        .add_for(arith::XOrI::KIND, bitwise::<spirv::BitwiseXor, spirv::LogicalNotEqual>)
        .add(lower_constant)
        .add(compare_integers)
        .add(compare_floats)
        .add(select)
        .add(bitcast);
    for kind in [arith::ExtSI::KIND, arith::IndexCast::KIND] {
        patterns.add_for(kind, |cx, op| change_width(cx, op, true));
    }
    for kind in [arith::ExtUI::KIND, arith::IndexCastUI::KIND, arith::TruncI::KIND] {
        patterns.add_for(kind, |cx, op| change_width(cx, op, false));
    }
}

pub(super) fn add_undefined(patterns: &mut SpirvPatterns) {
    direct!(patterns by instruction: ub::Unreachable => Unreachable);
    patterns.add(poison);
}

fn is_boolean(m: &Module, value: Value) -> bool {
    m.element_type(m.ty(value)) == Type::I1
}

fn integer_instruction(cx: &mut Lowering, op: Op, def: &'static OpDef) -> Result<()> {
    if is_boolean(cx, cx.operand(op, 0)) || is_boolean(cx, cx.result(op, 0)) {
        return Err(cx.op_error(op, "computes with i1, which is no integer in SPIR-V").help(WHOLE_KERNELS));
    }
    computation(cx, op, def)
}

fn bitwise<OnIntegers: OpView, OnBooleans: OpView>(cx: &mut Lowering, op: Op) -> Result<()> {
    instruction(cx, op, if is_boolean(cx, cx.result(op, 0)) { OnBooleans::def() } else { OnIntegers::def() })
}

fn lower_constant(cx: &mut Lowering, op: arith::Constant) -> Result<()> {
    let (value, ty) = (op.value(cx), cx.result_type(op)?);
    if cx.is_scalar(ty) && cx.attr_type(value) == Some(ty) {
        return instruction(cx, op.0, spirv::Constant::DEF);
    }
    let lanes = lane_bits(cx, value, ty).ok_or_else(|| cx.op_error(op, "has a value that SPIR-V cannot hold"))?;
    if cx.element_type(cx.ty(op.result(cx))) == Type::INDEX && cx.types.environment.index_bits() == 32 {
        // An index may be meant as signed or as unsigned.
        let fits = |&index: &i64| i32::try_from(index).is_ok() || u32::try_from(index).is_ok();
        if let Some(index) = lanes.iter().map(|&bits| bits as i64).find(|index| !fits(index)) {
            return Err(cx
                .op_error(op, format!("is the index {index}, which does not fit the target's 32 bits"))
                .help("compute with i64, or ask for a 64-bit index"));
        }
    }
    let value = if cx.is_scalar(ty) { cx.scalar_attr(ty, lanes[0]) } else { cx.dense_attr(ty, lanes) };
    let result = spirv::Constant::build(cx, value, ty).constant(cx);
    finish(cx, op, result)
}

/// The bits of each lane of a constant that is a scalar or a short vector.
fn lane_bits(m: &mut Module, value: Attr, ty: Type) -> Option<SmallVec<[u128; 4]>> {
    if m.is_scalar(ty) {
        return Some(SmallVec::from_elem(m.scalar_bits(value)?, 1));
    }
    let dense = m.densify(value, size_of::<[u64; 4]>())?;
    Some((0..m.element_count(ty)? as usize).map(|lane| dense.bits(lane)).collect())
}

fn compare_integers(cx: &mut Lowering, op: arith::CmpI) -> Result<()> {
    use CmpIPredicate::*;
    let def = match op.predicate(cx) {
        Eq if is_boolean(cx, op.lhs(cx)) => spirv::LogicalEqual::DEF,
        Ne if is_boolean(cx, op.lhs(cx)) => spirv::LogicalNotEqual::DEF,
        _ if is_boolean(cx, op.lhs(cx)) => return integer_instruction(cx, op.0, spirv::IEqual::DEF),
        Eq => spirv::IEqual::DEF,
        Ne => spirv::INotEqual::DEF,
        Slt => spirv::SLessThan::DEF,
        Sle => spirv::SLessThanEqual::DEF,
        Sgt => spirv::SGreaterThan::DEF,
        Sge => spirv::SGreaterThanEqual::DEF,
        Ult => spirv::ULessThan::DEF,
        Ule => spirv::ULessThanEqual::DEF,
        Ugt => spirv::UGreaterThan::DEF,
        Uge => spirv::UGreaterThanEqual::DEF,
    };
    instruction(cx, op.0, def)
}

fn compare_floats(cx: &mut Lowering, op: arith::CmpF) -> Result<()> {
    use CmpFPredicate::*;
    let predicate = op.predicate(cx);
    let def = match predicate {
        Oeq => spirv::FOrdEqual::DEF,
        One => spirv::FOrdNotEqual::DEF,
        Olt => spirv::FOrdLessThan::DEF,
        Ole => spirv::FOrdLessThanEqual::DEF,
        Ogt => spirv::FOrdGreaterThan::DEF,
        Oge => spirv::FOrdGreaterThanEqual::DEF,
        Ueq => spirv::FUnordEqual::DEF,
        Une => spirv::FUnordNotEqual::DEF,
        Ult => spirv::FUnordLessThan::DEF,
        Ule => spirv::FUnordLessThanEqual::DEF,
        Ugt => spirv::FUnordGreaterThan::DEF,
        Uge => spirv::FUnordGreaterThanEqual::DEF,
        AlwaysFalse | AlwaysTrue => {
            let ty = cx.result_type(op)?;
            let known = constant(cx, ty, (predicate == AlwaysTrue).into());
            return finish(cx, op, known);
        }
        // Shaders lack `OpOrdered` and `OpUnordered`.
        Ord | Uno => {
            let mut operands = cx.converted_operands(op)?;
            operands.dedup();
            let tests: Values = operands.iter().map(|&operand| test::<spirv::IsNan>(cx, &[operand])).collect();
            let mut result = tests[1..].iter().fold(tests[0], |any, &next| binary::<spirv::LogicalOr>(cx, any, next));
            if predicate == Ord {
                result = test::<spirv::LogicalNot>(cx, &[result]);
            }
            return finish(cx, op, result);
        }
    };
    computation(cx, op.0, def)
}

fn select(cx: &mut Lowering, op: arith::Select) -> Result<()> {
    let (ty, condition) = (cx.result_type(op)?, cx.operand(op, 0));
    if spirv::as_pointer(cx, ty).is_some() && !cx.types.environment.is_opencl() {
        return Err(cx.op_error(op, "chooses between buffers, which a shader cannot").help(WHOLE_KERNELS));
    }
    // Before SPIR-V 1.4, each lane needs a condition of its own.
    if cx.as_vector(ty).is_some() && cx.ty(condition) == Type::I1 {
        let booleans = like(cx, ty, Type::I1);
        let conditions = splat(cx, condition, booleans);
        cx.set_operand(op, 0, conditions);
    }
    instruction(cx, op.0, spirv::Select::DEF)
}

fn bitcast(cx: &mut Lowering, op: arith::Bitcast) -> Result<()> {
    let input = cx.converted_operands(op)?[0];
    if cx.result_type(op)? == cx.ty(input) {
        return finish(cx, op, input);
    }
    instruction(cx, op.0, spirv::Bitcast::DEF)
}

fn change_width(cx: &mut Lowering, op: Op, is_signed: bool) -> Result<()> {
    let (ty, input) = (cx.result_type(op)?, cx.converted_operands(op)?[0]);
    let resized = resize(cx, input, ty, is_signed);
    finish(cx, op, resized)
}

fn multiply_extended(cx: &mut Lowering, op: Op, def: &'static OpDef) -> Result<()> {
    let (ty, operands) = (cx.result_type(op)?, cx.converted_operands(op)?);
    let pair = spirv::struct_of(cx, &[ty, ty]);
    let product = cx.create_value(def, &operands, pair);
    let halves = [0, 1].map(|half| extract(cx, product, half));
    cx.replace(op, &halves);
    Ok(())
}

/// A matrix is zero instead: a checked kernel may hold no undefined value, and no op makes a matrix of signed zeros.
fn poison(cx: &mut Lowering, op: ub::Poison) -> Result<()> {
    let ty = cx.result_type(op)?;
    let result = match cx.type_as::<spirv::CooperativeMatrixType>(ty).map(|matrix| matrix.element) {
        Some(element) => {
            let zero = cx.scalar_attr(element, 0);
            let zero = spirv::Constant::build(cx, zero, element).constant(cx);
            cx.create_value(spirv::CompositeConstruct::DEF, &[zero], ty)
        }
        None => cx.create_value(spirv::Undef::DEF, &[], ty),
    };
    finish(cx, op.0, result)
}
