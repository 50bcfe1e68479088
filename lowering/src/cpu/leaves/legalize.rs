//! Leaves only what the generator for leaves has instructions for.
//!
//! An op that the processor lacks gets a [formula](super::formulas), or else goes lane by lane.
//! Reductions become trees of shuffles, and the lanes of masks move as integers.

use spirula_dialects::arith::{self, ArithBuild, AtomicRmwKind, CmpIPredicate};
use spirula_dialects::eval::{self, Cast, IntOp, Number, Operation};
use spirula_dialects::memref;
use spirula_dialects::scf::ScfBuild;
use spirula_dialects::vector::{self, CombiningKind, MaskedAccess, VectorBuild};
use spirula_ir::prelude::*;

use super::formulas;
use crate::analysis::uniformity::has_safe_divisor;
use crate::cpu::instructions::{Form, Transfer};
use crate::cpu::target::CpuTarget;
use crate::cpu::vectorize::copy_with;
use crate::expand::memory::retry_until_unchanged;
use crate::expand::numbers::Emitter;
use crate::expand::vector::{lanes_of, reduce_by_halves, scalarize, with_lanes};

pub(super) fn legalize(m: &mut Module, leaf: Op, target: &CpuTarget) -> Result<()> {
    m.walk(leaf, |m, op| settle_edge_cases(&mut Builder::before(m, op), op));
    Builder::before(m, leaf).rewrite_all(leaf, &mut |b, op| {
        Ok(match b.kind(op) {
            vector::Reduction::KIND => reduction(b, vector::Reduction(op)),
            vector::MaskedLoad::KIND | vector::MaskedStore::KIND => access(b, op, Transfer::Masked, target),
            vector::Gather::KIND => access(b, op, Transfer::Gather, target),
            vector::Scatter::KIND => access(b, op, Transfer::Scatter, target),
            vector::Extract::KIND | vector::Insert::KIND | vector::Shuffle::KIND | vector::FromElements::KIND => {
                move_mask_lanes(b, op, target)
            }
            vector::Broadcast::KIND => !b.is_scalar(b.ty(b.operand(op, 0))) && move_mask_lanes(b, op, target),
            memref::AtomicRmw::KIND => atomic(b, memref::AtomicRmw(op)),
            _ => Form::of(b, op).is_some_and(|form| !form.is_native(target) && elementwise(b, op, form)),
        })
    })
}

/// Where a result is poison, the instructions of the levels differ. This makes it the number that
/// Cranelift gives, so that not even a faulty program depends on the level. It also keeps `idiv` from trapping on the
/// least integer's remainder by -1, which is 0.
fn settle_edge_cases(b: &mut Builder, op: Op) {
    let last = b.operands(op).len().saturating_sub(1);
    let position = match (b.kind(op), b.operands(op)) {
        (vector::Extract::KIND, &[source, position]) | (vector::Insert::KIND, &[_, source, position]) => {
            Some((position, vector::lane_count(b, b.ty(source)) as i64))
        }
        _ => None,
    };
    let settled = match (position, Form::of(b, op)) {
        (Some((position, lanes)), _) => b.with_const(IntOp::MinU, position, lanes - 1),
        (_, Some(Form { operation: Operation::Int(IntOp::Shl | IntOp::ShrS | IntOp::ShrU), input, is_vector, .. }))
            if is_vector || input.width() < 32 =>
        {
            b.with_const(IntOp::And, b.operand(op, 1), i64::from(input.width()) - 1)
        }
        (_, Some(Form { operation: Operation::Int(IntOp::RemS), .. })) if !has_safe_divisor(b, op) => {
            let divisor = b.operand(op, 1);
            let (is_minus_one, one) = (b.with_const(CmpIPredicate::Eq, divisor, -1), b.const_like(divisor, 1));
            b.select(is_minus_one, one, divisor)
        }
        (
            _,
            Some(Form {
                operation: Operation::Cast(cast @ (Cast::FloatToSigned | Cast::FloatToUnsigned)),
                output,
                is_vector,
                ..
            }),
        ) => {
            let source = [b.operand(op, 0)];
            let result = Emitter::new(b, &source, true)
                .emit(&source, |x| Some(formulas::saturating(cast, x[0], output, is_vector)));
            return b.replace(op, result.as_slice());
        }
        _ => return,
    };
    b.set_operand(op, last, settled);
}

fn elementwise(b: &mut Builder, op: Op, form: Form) -> bool {
    let (operands, last) = (Values::from(b.operands(op)), b.result(op, b.results(op).len() - 1));
    let (ty, is_cast) = (b.ty(last), matches!(form.operation, Operation::Cast(_)));
    let result = if is_cast && form.input == Number::BOOL {
        if b.has_one_use(last) && b.users(last).all(|user| counts_lanes(b, user)) {
            return false;
        }
        let is_signed = matches!(form.operation, Operation::Cast(Cast::ExtS | Cast::IndexS));
        let [yes, no] = [if is_signed { -1 } else { 1 }, 0].map(|value| b.const_int(ty, value));
        // The builder would fold this back into the cast.
        Operation::Select.create(b, &[operands[0], yes, no], ty)
    } else if form.operation == Operation::Select && b.is_scalar(b.ty(operands[0])) {
        let everywhere = b.broadcast(operands[0], ty);
        Operation::Select.create(b, &[everywhere, operands[1], operands[2]], ty)
    } else {
        let formula = Emitter::new(b, &operands, true).emit(&operands, |terms| formulas::formula(form, terms));
        formula.unwrap_or_else(|| by_lanes(b, form.operation, &operands, ty))
    };
    let first = Operation::of(b, op, 0).filter(|_| b.results(op).len() == 2).map(|first| b.apply(first, &operands));
    b.replace(op, &first.into_iter().chain([result]).collect::<Values>());
    true
}

fn by_lanes(b: &mut Builder, operation: Operation, operands: &[Value], ty: Type) -> Value {
    let (lanes, element): (Vec<Values>, _) = (operands.iter().map(|&it| lanes_of(b, it)).collect(), b.element_type(ty));
    let lane =
        |lane: usize| b.operation(operation, &lanes.iter().map(|lanes| lanes[lane]).collect::<Values>(), element);
    let results: Values = (0..lanes[0].len()).map(lane).collect();
    b.from_elements(&results, ty)
}

/// Whether an op adds up the lanes of a mask, which is a population count of its bits.
fn counts_lanes(m: &Module, op: Op) -> bool {
    m.cast::<vector::Reduction>(op).is_some_and(|reduction| {
        let ones = reduction.vector(m);
        let is_mask = |[mask]: [Value; 1]| m.element_type(m.ty(mask)) == Type::I1;
        reduction.kind(m) == CombiningKind::Add
            && m.has_one_use(ones)
            && eval::operands_if(m, ones, Cast::ExtU).is_some_and(is_mask)
    })
}

fn reduction(b: &mut Builder, op: vector::Reduction) -> bool {
    let (kind, source) = (op.kind(b), op.vector(b));
    let total = if b.element_type(b.ty(source)) != Type::I1 && !counts_lanes(b, op.0) {
        reduce_by_halves(b, op)
    } else if let Some(acc) = op.acc(b) {
        let of_lanes = b.reduction(kind, source, None);
        b.combine_lanes(kind, acc, of_lanes)
    } else {
        return false;
    };
    b.replace(op, &[total]);
    true
}

fn access(b: &mut Builder, op: Op, transfer: Transfer, target: &CpuTarget) -> bool {
    let MaskedAccess { base, start, distances, mask, lanes } = MaskedAccess::of(b, op);
    let bits = |b: &Builder, value| Number::of(b, b.ty(value)).map_or(0, Number::width);
    if transfer.is_native(target, bits(b, lanes)) {
        let Some(narrow) = distances.filter(|&distances| bits(b, distances) < 32) else { return false };
        let ty = with_lanes(b, narrow, Type::I32);
        let wide = b.extsi(narrow, ty);
        b.set_operand(op, 2, wide);
    } else if transfer == Transfer::Masked {
        // Most often, as in all but the last trip of a loop, every lane is active.
        let (is_full, types) = (b.reduction(CombiningKind::And, mask, None), b.result_types(op));
        let whole = |b: &mut Builder| match types.first() {
            Some(&ty) => Values::from_elem(b.vector_load(ty, base, &start), 1),
            None => {
                b.vector_store(lanes, base, &start);
                Values::new()
            }
        };
        let some = |b: &mut Builder| scalarize(b, op).into_iter().collect();
        let results = b.if_else(is_full, &types, whole, some);
        b.replace(op, &results);
    } else {
        let result = scalarize(b, op);
        b.replace(op, result.as_slice());
    }
    true
}

/// Moves the lanes of masks as 32-bit integers, or as narrower ones where a register then holds them all.
fn move_mask_lanes(b: &mut Builder, op: Op, target: &CpuTarget) -> bool {
    let result = b.result(op, 0);
    if b.element_type(b.ty(result)) != Type::I1 {
        return false;
    }
    let operands = Values::from(b.operands(op));
    let lanes = operands.iter().chain([&result]).filter_map(|&value| b.element_count(b.ty(value))).fold(1, i64::max);
    let lane =
        [Type::I32, Type::I16].into_iter().zip([32, 16]).find(|it| !target.has_masks || lanes <= target.lanes(it.1));
    let lane = lane.map_or(Type::I8, |it| it.0);
    let widen = |operand: Value| {
        let ty = with_lanes(b, operand, lane);
        if b.element_type(b.ty(operand)) == Type::I1 { b.extsi(operand, ty) } else { operand }
    };
    let operands: Values = operands.into_iter().map(widen).collect();
    let (copy, ty) = (copy_with(b, op, &operands), with_lanes(b, result, lane));
    let moved = b.result(copy, 0);
    b.set_type(moved, ty);
    let mask = b.with_const(arith::CmpIPredicate::Slt, moved, 0);
    b.replace(op, &[mask]);
    true
}

fn atomic(b: &mut Builder, op: memref::AtomicRmw) -> bool {
    let (kind, value) = (op.kind(b), op.value(b));
    let is_native = matches!(kind, AtomicRmwKind::Assign | AtomicRmwKind::AddI);
    if !is_native {
        retry_until_unchanged(b, op.0, |b, old| b.rmw(kind, old, value));
    }
    !is_native
}
