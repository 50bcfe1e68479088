//! Reductions and scans. Floats are added and multiplied in the order of their lanes.

use spirula_dialects::arith::{ArithBuild, FastMath};
use spirula_dialects::vector::{self, CombiningKind, VectorBuild, shape_of};
use spirula_ir::prelude::*;

use super::rows::{lanes_of, sort_dims, stack, with_type};
use super::{Support, VectorSupport, limits, replaced};

/// `acc` combined with `value` in the lanes that `mask` sets.
pub(super) fn accumulate(b: &mut Builder, kind: CombiningKind, acc: Value, value: Value, mask: Option<Value>) -> Value {
    let combined = b.combine_lanes(kind, acc, value);
    mask.map_or(combined, |mask| b.select(mask, combined, acc))
}

/// A `vector.reduction` of all the lanes of a vector of any rank that `mask` sets.
pub(super) fn reduce_all(
    b: &mut Builder,
    kind: CombiningKind,
    source: Value,
    acc: Option<Value>,
    mask: Option<Value>,
) -> Value {
    let ty = b.ty(source);
    let active = mask.map_or(source, |mask| {
        let neutral = kind.operation(b, ty).and_then(|operation| b.neutral(operation, ty));
        let neutral = neutral.expect("every way to combine lanes has a neutral value");
        b.select(mask, source, neutral)
    });
    let row = b.reshape(active, &[vector::lane_count(b, ty) as i64]);
    b.reduction(kind, row, acc)
}

pub(super) fn masked_reduction(b: &mut Builder, op: vector::Reduction, mask: Option<Value>) -> Result<Value> {
    limits::check_arithmetic(b, op.0, op.vector(b))?;
    Ok(reduce_all(b, op.kind(b), op.vector(b), op.acc(b), mask))
}

/// Whether the code generator for the CPU reduces such lanes itself.
fn is_native(kind: CombiningKind, element: Type) -> bool {
    match element {
        Type::I1 => matches!(kind, CombiningKind::And | CombiningKind::Or),
        Type::F32 | Type::F64 => !matches!(kind, CombiningKind::MinNumF | CombiningKind::MaxNumF),
        _ => [Type::I8, Type::I16, Type::I32, Type::I64, Type::INDEX].contains(&element),
    }
}

pub(super) fn reduction(b: &mut Builder, op: Op, support: &Support) -> Result<bool> {
    let reduction = vector::Reduction(op);
    let (kind, source, element) = (reduction.kind(b), reduction.vector(b), b.ty(reduction.dest(b)));
    limits::check_arithmetic(b, op, source)?;
    // Where the order is free but shows in the result, it must not be left to each code generator.
    let is_kept = is_native(kind, element) && (!rounds(b, reduction) || keeps_order(b, reduction));
    if support.vectors == VectorSupport::AnyLength && shape_of(b, source).len() == 1 && is_kept {
        return Ok(false);
    }
    let total = reduce_by_halves(b, reduction);
    replaced(b, op, total)
}

fn rounds(m: &Module, op: vector::Reduction) -> bool {
    m.is_float(m.ty(op.dest(m))) && matches!(op.kind(m), CombiningKind::Add | CombiningKind::Mul)
}

fn keeps_order(m: &Module, op: vector::Reduction) -> bool {
    rounds(m, op) && !op.fastmath(m).contains(FastMath::REASSOC)
}

/// Builds a reduction from elementwise ops: on halves of the vector as far as its order is free, and then on lanes.
pub(crate) fn reduce_by_halves(b: &mut Builder, op: vector::Reduction) -> Value {
    let (kind, source) = (op.kind(b), op.vector(b));
    let source = if keeps_order(b, op) { source } else { fold_in_halves(b, kind, source) };
    let lanes = op.acc(b).into_iter().chain(lanes_of(b, source));
    lanes.reduce(|total, lane| b.combine_lanes(kind, total, lane)).expect("a vector has lanes")
}

/// Combines the halves of a vector for as long as its length is even.
fn fold_in_halves(b: &mut Builder, kind: CombiningKind, mut source: Value) -> Value {
    while let [lanes] = *shape_of(b, source)
        && lanes > 2
        && lanes % 2 == 0
    {
        let halves = [0..lanes / 2, lanes / 2..lanes].map(|half| b.shuffle(source, source, &half.collect::<Ints>()));
        source = b.combine_lanes(kind, halves[0], halves[1]);
    }
    source
}

pub(super) fn multi_reduction(b: &mut Builder, op: vector::MultiDimReduction, mask: Option<Value>) -> Result<Value> {
    let (kind, source, acc, reduced) = (op.kind(b), op.source(b), op.acc(b), op.reduction_dims(b));
    limits::check_combination(b, op.0, kind, source)?;
    let kept = shape_of(b, acc).len();
    if kept == 0 {
        return Ok(reduce_all(b, kind, source, Some(acc), mask));
    }
    let mut reduced_first = |value| sort_dims(b, value, |dim| !reduced.contains(&(dim as i64)));
    let (source, mask) = (reduced_first(source), mask.map(reduced_first));
    let shape = shape_of(b, source);
    Ok(vector::positions(&shape[..shape.len() - kept]).fold(acc, |acc, position| {
        let (slice, mask) = (b.extract(source, &position), mask.map(|mask| b.extract(mask, &position)));
        accumulate(b, kind, acc, slice, mask)
    }))
}

pub(super) fn scan(b: &mut Builder, op: Op, _: &Support) -> Result<bool> {
    let scan = vector::Scan(op);
    let (kind, along, initial) = (scan.kind(b), scan.reduction_dim(b) as usize, scan.initial_value(b));
    limits::check_arithmetic(b, op, initial)?;
    let elements = [scan.source(b), initial].map(|value| b.element_type(b.ty(value)));
    ensure!(b, op, elements[0] == elements[1], "can be compiled only with one element type");

    let source = sort_dims(b, scan.source(b), |dim| dim != along);
    let mut slices: Values = (0..shape_of(b, source)[0]).map(|at| b.extract(source, &[at])).collect();
    if !scan.inclusive(b) {
        slices.pop();
        slices.insert(0, b.extract(initial, &[]));
    }
    for at in 1..slices.len() {
        slices[at] = b.combine_lanes(kind, slices[at - 1], slices[at]);
    }
    let stacked = stack(b, &slices, b.ty(source));
    let dest = sort_dims(b, stacked, |dim| if dim == 0 { (along, 1) } else { (dim, 0) });
    let last = with_type(b, slices[slices.len() - 1], b.ty(initial));
    b.replace(op, &[dest, last]);
    Ok(true)
}
