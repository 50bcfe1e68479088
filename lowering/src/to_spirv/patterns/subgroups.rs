//! The ops that exchange values within a subgroup.

use spirula_dialects::gpu::{self, AllReduceOperation, ShuffleMode};
use spirula_dialects::spirv::{self, BuiltIn, GroupOperation, Scope};
use spirula_ir::prelude::*;

use super::{Lowering, SpirvPatterns, binary, finish, select, test};
use crate::to_spirv::builtin_value;

pub(super) fn add(patterns: &mut SpirvPatterns) {
    patterns.add(shuffle).add(broadcast).add(reduce);
}

fn from_lane(b: &mut Builder, value: Value, lane: Value) -> Value {
    spirv::GroupNonUniformShuffle::build(b, value, lane, Scope::Subgroup).result(b)
}

/// Every mode names its source lane, so one capability serves all. A lane with no source keeps its value.
fn shuffle(cx: &mut Lowering, op: gpu::Shuffle) -> Result<()> {
    let (environment, operands) = (&cx.types.environment, cx.converted_operands(op)?);
    let (value, offset, width) = (operands[0], operands[1], operands[2]);
    let lane = builtin_value(cx, environment, BuiltIn::SubgroupLocalInvocationId)?;
    let source = match op.mode(cx) {
        ShuffleMode::Xor => binary::<spirv::BitwiseXor>(cx, lane, offset),
        ShuffleMode::Up => binary::<spirv::ISub>(cx, lane, offset),
        ShuffleMode::Down => binary::<spirv::IAdd>(cx, lane, offset),
        ShuffleMode::Idx => offset,
    };
    let is_valid = test::<spirv::ULessThan>(cx, &[source, width]);
    let source = select(cx, is_valid, source, lane);
    let moved = from_lane(cx, value, source);
    cx.replace(op, &[moved, is_valid]);
    Ok(())
}

fn broadcast(cx: &mut Lowering, op: gpu::SubgroupBroadcast) -> Result<()> {
    let operands = cx.converted_operands(op)?;
    // Before SPIR-V 1.5, `OpGroupNonUniformBroadcast` takes only a constant lane.
    let result = match operands.get(1) {
        Some(&lane) => from_lane(cx, operands[0], lane),
        None => spirv::GroupNonUniformBroadcastFirst::build(cx, operands[0], Scope::Subgroup).result(cx),
    };
    finish(cx, op, result)
}

fn reduce(cx: &mut Lowering, op: gpu::SubgroupReduce) -> Result<()> {
    use AllReduceOperation::*;
    ensure!(cx, op, op.cluster_size(cx).is_none(), "reduces over clusters, which must be expanded first");
    let value = cx.converted_operands(op)?[0];
    let is_float = cx.is_float(cx.element_type(cx.ty(value)));
    macro_rules! over_subgroup {
        ($to:ident) => {
            spirv::$to::build(cx, value, None, Scope::Subgroup, GroupOperation::Reduce).result(cx)
        };
    }
    let result = match op.op(cx) {
        Add if is_float => over_subgroup!(GroupNonUniformFAdd),
        Mul if is_float => over_subgroup!(GroupNonUniformFMul),
        Add => over_subgroup!(GroupNonUniformIAdd),
        Mul => over_subgroup!(GroupNonUniformIMul),
        MinUI => over_subgroup!(GroupNonUniformUMin),
        MaxUI => over_subgroup!(GroupNonUniformUMax),
        MinSI => over_subgroup!(GroupNonUniformSMin),
        MaxSI => over_subgroup!(GroupNonUniformSMax),
        And => over_subgroup!(GroupNonUniformBitwiseAnd),
        Or => over_subgroup!(GroupNonUniformBitwiseOr),
        Xor => over_subgroup!(GroupNonUniformBitwiseXor),
        MinNumF | MaxNumF | MinimumF | MaximumF => {
            return Err(cx.op_error(op, "treats NaN and -0 as no instruction does, and must be expanded first"));
        }
    };
    finish(cx, op, result)
}
