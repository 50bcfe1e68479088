//! `scf.if`, `scf.for` and `scf.while`, as selections and loops whose values pass through block
//! arguments.
//!
//! The pattern for such an op lays out the blocks, and leaves its terminators in them. Those are
//! converted last, once their operands are, and find their targets by position.

use spirula_dialects::scf;
use spirula_dialects::spirv::{self, LoopControl, SelectionControl};
use spirula_ir::prelude::*;

use super::{Lowering, SpirvPatterns, binary, select, test};
use crate::to_spirv::types::WHOLE_KERNELS;

pub(super) fn add(patterns: &mut SpirvPatterns) {
    patterns.add(lower_if).add(lower_for).add(lower_while).add(lower_yield).add(lower_condition);
}

/// The converted types of values that flow through an op.
fn carried_types(cx: &mut Lowering, op: Op, values: impl IntoIterator<Item = Value>) -> Result<Types> {
    let types = cx.convert_types_of(values)?;
    if types.iter().any(|&ty| spirv::as_pointer(cx, ty).is_some()) {
        return Err(cx.op_error(op, "carries a buffer, which SPIR-V cannot").help(WHOLE_KERNELS));
    }
    Ok(types)
}

fn lower_if(cx: &mut Lowering, op: scf::If) -> Result<()> {
    let results = cx.results(op);
    let (types, condition) = (carried_types(cx, op.0, results)?, op.condition(cx));
    let selection = spirv::Selection::build(cx, SelectionControl::NONE, &types);
    let body = selection.body(cx);
    let header = cx.append_block(body, &[]);
    let [then, otherwise] = [op.then_region(cx), op.else_region(cx)].map(|region| {
        let entry = cx.entry_block(region);
        cx.move_blocks(region, body, None);
        entry
    });
    let merge = cx.append_block(body, &types);
    let (then, otherwise) = (then.unwrap_or(merge), otherwise.unwrap_or(merge));
    cx.at(Point::End(header), |b| spirv::BranchConditional::build(b, condition, &[], &[], then, otherwise));
    cx.at(Point::End(merge), |b| spirv::Merge::build(b, &Values::from_slice(b.arguments(merge))));
    replace(cx, op.0, selection.0);
    Ok(())
}

/// The blocks of a loop. Its results are values of the header, or of the block that tests whether
/// to go on, so they are right after no trips too.
struct Frame {
    op: spirv::Loop,
    header: Block,
    latch: Block,
    merge: Block,
}

impl Frame {
    /// A loop that enters its header with `inits`, and has the blocks of `regions` before its latch.
    /// The latch is passed the next of each value but the first `counters`.
    fn build(b: &mut Builder, inits: &[Value], counters: usize, results: &[Type], regions: &[Region]) -> Self {
        let op = spirv::Loop::build(b, LoopControl::NONE, results);
        let (body, types) = (op.body(b), b.types_of(inits));
        let (entry, header) = (b.append_block(body, &[]), b.append_block(body, &types));
        regions.iter().for_each(|&region| b.move_blocks(region, body, None));
        let (latch, merge) = (b.append_block(body, &types[counters..]), b.append_block(body, &[]));
        b.at(Point::End(entry), |b| spirv::Branch::build(b, inits, header));
        Self { op, header, latch, merge }
    }
}

fn lower_for(cx: &mut Lowering, op: scf::For) -> Result<()> {
    let results = cx.results(op);
    let (types, operands) = (carried_types(cx, op.0, results)?, cx.converted_operands(op)?);
    let (upper, step, is_unsigned) = (operands[1], operands[2], op.unsigned_cmp(cx));
    ensure!(cx, op, cx.ty(step) != Type::I1, "counts with i1, which is no integer in SPIR-V");
    let inits: Values = operands[..1].iter().chain(&operands[3..]).copied().collect();
    let (region, body) = (cx.region(op, 0), cx.body(op));
    let Frame { op: lowered, header, latch, merge } = Frame::build(cx, &inits, 1, &types, &[region]);
    let carried = Values::from_slice(cx.arguments(header));
    take_arguments(cx, body, &carried);
    let counter = carried[0];
    cx.at(Point::End(header), |b| {
        let compare = if is_unsigned { test::<spirv::ULessThan> } else { test::<spirv::SLessThan> };
        let goes_on = compare(b, &[counter, upper]);
        spirv::BranchConditional::build(b, goes_on, &[], &[], body, merge);
    });
    cx.at(Point::End(latch), |b| {
        let mut next = binary::<spirv::IAdd>(b, counter, step);
        if may_overflow(b, upper, step, is_unsigned) {
            let left = binary::<spirv::ISub>(b, upper, counter);
            let has_room = test::<spirv::ULessThan>(b, &[step, left]);
            next = select(b, has_room, next, upper);
        }
        let values: Values = [next].iter().chain(b.arguments(latch)).copied().collect();
        spirv::Branch::build(b, &values, header);
    });
    cx.at(Point::End(merge), |b| spirv::Merge::build(b, &carried[1..]));
    replace(cx, op.0, lowered.0);
    Ok(())
}

/// Whether a step from below `upper` may pass the largest value, and so start the loop over.
fn may_overflow(m: &Module, upper: Value, step: Value, is_unsigned: bool) -> bool {
    let largest = i64::MAX >> (64 - m.int_width(m.ty(step)).unwrap_or(64));
    match (m.constant_int(upper), m.constant_int(step)) {
        (_, Some(1)) => false,
        (Some(upper), Some(step)) if step > 0 && (upper >= 0 || !is_unsigned) => upper > largest - step,
        _ => true,
    }
}

fn lower_while(cx: &mut Lowering, op: scf::While) -> Result<()> {
    let (results, operands) = (cx.results(op), Values::from_slice(cx.operands(op)));
    carried_types(cx, op.0, operands)?;
    let (types, inits) = (carried_types(cx, op.0, results)?, cx.converted_operands(op)?);
    let (regions, before) = ([cx.region(op, 0), cx.region(op, 1)], cx.body(op));
    let Frame { op: lowered, header, latch, .. } = Frame::build(cx, &inits, 0, &types, &regions);
    let carried = Values::from_slice(cx.arguments(header));
    take_arguments(cx, before, &carried);
    cx.at(Point::End(header), |b| spirv::Branch::build(b, &[], before));
    cx.at(Point::End(latch), |b| spirv::Branch::build(b, &Values::from_slice(b.arguments(latch)), header));
    replace(cx, op.0, lowered.0);
    Ok(())
}

fn lower_condition(cx: &mut Lowering, op: scf::Condition) -> Result<()> {
    let (_, merge) = enclosing_construct(cx, op.0)?;
    let operands = cx.converted_operands(op)?;
    let after = cx.next_block(cx.block()).expect("the loop's second region follows its first");
    take_arguments(cx, after, &operands[1..]);
    cx.at(Point::End(merge), |b| spirv::Merge::build(b, &operands[1..]));
    spirv::BranchConditional::build(cx, operands[0], &[], &[], after, merge);
    cx.erase(op);
    Ok(())
}

fn lower_yield(cx: &mut Lowering, op: scf::Yield) -> Result<()> {
    let (construct, merge) = enclosing_construct(cx, op.0)?;
    let operands = cx.converted_operands(op)?;
    let latch = cx.prev_block(merge).filter(|_| cx.is::<spirv::Loop>(construct));
    spirv::Branch::build(cx, &operands, latch.unwrap_or(merge));
    cx.erase(op);
    Ok(())
}

/// The selection or loop that a terminator has been moved into, and its merge block.
fn enclosing_construct(m: &Module, terminator: Op) -> Result<(Op, Block)> {
    let construct =
        m.parent_op(terminator).filter(|&op| matches!(m.kind(op), spirv::Selection::KIND | spirv::Loop::KIND));
    let found = construct.and_then(|op| Some((op, m.blocks(m.region(op, 0)).next_back()?)));
    found.ok_or_else(|| m.op_error(terminator, "ends an op that is not converted"))
}

/// Replaces a block's arguments by values that are defined before it.
fn take_arguments(cx: &mut Lowering, block: Block, values: &[Value]) {
    for (argument, &value) in Values::from_slice(cx.arguments(block)).into_iter().zip(values) {
        cx.substitute(argument, value);
    }
    cx.retain_arguments(block, |_| false);
}

fn replace(cx: &mut Lowering, op: Op, lowered: Op) {
    let results = cx.results(lowered).to_values();
    cx.replace(op, &results);
}
