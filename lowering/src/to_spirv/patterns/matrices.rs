//! The ops on `!gpu.mma_matrix`, as those of cooperative matrices.

use spirula_dialects::gpu::{self, MatrixTransfer, MmaElementwiseOp, MmaMatrix};
use spirula_dialects::spirv::{self, MatrixLayout, MatrixOperands};
use spirula_ir::prelude::*;

use super::memory::element_pointer;
use super::{Lowering, SpirvPatterns, constant, finish};

pub(super) fn add(patterns: &mut SpirvPatterns) {
    patterns
        .add_for(gpu::SubgroupMmaLoadMatrix::KIND, transfer)
        .add_for(gpu::SubgroupMmaStoreMatrix::KIND, transfer)
        .add(multiply_add)
        .add(|cx, op: gpu::SubgroupMmaConstantMatrix| computed_by(cx, op.0, spirv::CompositeConstruct::DEF))
        .add(|cx, op: gpu::SubgroupMmaElementwise| {
            let def = elementwise_instruction(op.op_type(cx));
            computed_by(cx, op.0, def.ok_or_else(|| cx.op_error(op, "has no instruction for this operation"))?)
        });
}

/// The instruction that does an operation to each element of a cooperative matrix, for any elements.
pub(in crate::to_spirv) fn elementwise_instruction(operation: MmaElementwiseOp) -> Option<&'static OpDef> {
    use MmaElementwiseOp::*;
    Some(match operation {
        AddF => spirv::FAdd::DEF,
        SubF => spirv::FSub::DEF,
        MulF => spirv::FMul::DEF,
        NegateF => spirv::FNegate::DEF,
        ExtF => spirv::FConvert::DEF,
        AddI => spirv::IAdd::DEF,
        SubI => spirv::ISub::DEF,
        MulI => spirv::IMul::DEF,
        NegateS => spirv::SNegate::DEF,
        // A float division needs its divisor scaled into range.
        MaxF | MinF | DivF | DivS | DivU => return None,
    })
}

fn computed_by(cx: &mut Lowering, op: Op, def: &'static OpDef) -> Result<()> {
    let (operands, ty) = (cx.converted_operands(op)?, cx.result_type(op)?);
    let result = cx.create_value(def, &operands, ty);
    finish(cx, op, result)
}

fn transfer(cx: &mut Lowering, op: Op) -> Result<()> {
    let MatrixTransfer { position, lead, is_transposed, .. } = MatrixTransfer::of(cx, op).expect("it has that kind");
    let layout = if is_transposed { MatrixLayout::ColumnMajor } else { MatrixLayout::RowMajor };
    let ((pointer, _), stride) = (element_pointer(cx, op, position)?, constant(cx, Type::I32, lead));
    if let Some(store) = cx.cast::<gpu::SubgroupMmaStoreMatrix>(op) {
        let matrix = store.src(cx);
        let matrix = cx.converted(matrix)?;
        spirv::KhrCooperativeMatrixStore::build(cx, pointer, matrix, stride, layout);
        cx.erase(op);
        return Ok(());
    }
    let ty = cx.result_type(op)?;
    let matrix = spirv::KhrCooperativeMatrixLoad::build(cx, pointer, stride, layout, ty).result(cx);
    finish(cx, op, matrix)
}

fn multiply_add(cx: &mut Lowering, op: gpu::SubgroupMmaCompute) -> Result<()> {
    let left = cx.original_type(op.op_a(cx));
    let is_signed =
        cx.type_as::<MmaMatrix>(left).is_some_and(|it| cx.signedness(it.element) == Some(Signedness::Signed));
    let operands = cx.converted_operands(op)?;
    let product = spirv::KhrCooperativeMatrixMulAdd::build(cx, operands[0], operands[1], operands[2]);
    if is_signed {
        let all = MatrixOperands::A_SIGNED | MatrixOperands::B_SIGNED | MatrixOperands::C_SIGNED;
        let all = MatrixOperands::make(cx, all | MatrixOperands::RESULT_SIGNED);
        cx.set_attr(product, key!("matrix_operands"), all);
    }
    let result = product.result(cx);
    finish(cx, op, result)
}
