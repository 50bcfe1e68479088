//! The `vector` ops on vectors of two to four lanes.

use spirula_dialects::{spirv, vector};
use spirula_ir::prelude::*;

use super::{Lowering, SpirvPatterns, direct, extract, finish, instruction, splat};

pub(super) fn add(patterns: &mut SpirvPatterns) {
    direct!(patterns by instruction: vector::FromElements => CompositeConstruct);
    patterns.add(broadcast).add(extract_lane).add(insert_lane).add(shuffle);
}

fn broadcast(cx: &mut Lowering, op: vector::Broadcast) -> Result<()> {
    let (ty, source) = (cx.result_type(op)?, cx.converted_operands(op)?[0]);
    let result = if cx.ty(source) == ty { source } else { splat(cx, source, ty) };
    finish(cx, op, result)
}

fn extract_lane(cx: &mut Lowering, op: vector::Extract) -> Result<()> {
    let operands = cx.converted_operands(op)?;
    let result = match op.static_position(cx)[..] {
        [] => operands[0],
        [DYNAMIC] => return instruction(cx, op.0, spirv::VectorExtractDynamic::DEF),
        // As in a shuffle, a poison lane may be any lane.
        [lane, ..] => extract(cx, operands[0], lane.max(0) as usize),
    };
    finish(cx, op, result)
}

fn insert_lane(cx: &mut Lowering, op: vector::Insert) -> Result<()> {
    let (ty, operands) = (cx.result_type(op)?, cx.converted_operands(op)?);
    let (value, into) = (operands[0], operands[1]);
    let result = match op.static_position(cx)[..] {
        [] => value,
        [DYNAMIC] => cx.create_value(spirv::VectorInsertDynamic::DEF, &[into, value, operands[2]], ty),
        [lane, ..] => spirv::CompositeInsert::build(cx, value, into, [lane.max(0)].into_iter().collect()).result(cx),
    };
    finish(cx, op, result)
}

fn shuffle(cx: &mut Lowering, op: vector::Shuffle) -> Result<()> {
    let (ty, operands) = (cx.result_type(op)?, cx.converted_operands(op)?);
    // A poison lane may be any lane, and not every consumer of SPIR-V accepts an undefined one.
    let lanes = op.mask(cx).iter().map(|&lane| lane.max(0)).collect();
    let result = spirv::VectorShuffle::build(cx, operands[0], operands[1], lanes, ty).result(cx);
    finish(cx, op, result)
}
