//! Makes subgroup ops exchange only scalars of 32 or 64 bits, which every device can.

use spirula_dialects::arith::{ArithBuild, CmpFPredicate};
use spirula_dialects::eval::IntOp;
use spirula_dialects::gpu::{self, AllReduceOperation};
use spirula_dialects::vector::{self, VectorBuild};
use spirula_ir::prelude::*;

use super::accesses::{from_bits, to_bits};
use crate::expand::{self, Support};

/// Rewrites the subgroup ops that are not one instruction.
pub(super) fn exchange_words(m: &mut Module, root: Op, support: &Support) -> Result<()> {
    const EXCHANGES: [OpKind; 3] = [gpu::Shuffle::KIND, gpu::SubgroupBroadcast::KIND, gpu::SubgroupReduce::KIND];
    if !m.may_contain_any(&EXCHANGES) && !m.may_contain(gpu::Rotate::KIND) {
        return Ok(());
    }
    // Rotations and clusters become shuffles.
    Builder::before(m, root).rewrite_all(root, &mut |b, op| {
        Ok(matches!(b.kind(op), gpu::Rotate::KIND | gpu::SubgroupReduce::KIND) && expand::expand_op(b, op, support)?)
    })?;
    let is_native = |op| {
        let is_word = matches!(m.ty(m.operand(op, 0)), Type::I32 | Type::I64 | Type::F32 | Type::F64 | Type::INDEX);
        is_word && m.cast::<gpu::SubgroupReduce>(op).is_none_or(|reduce| float_extreme(reduce.op(m)).is_none())
    };
    let ops: Vec<Op> = m.find_kinds(root, EXCHANGES).into_iter().filter(|&op| !is_native(op)).collect();
    for op in ops {
        let b = &mut Builder::before(m, op);
        let (value, ty) = (b.operand(op, 0), b.ty(b.operand(op, 0)));
        let mut results = Values::new();
        let mut exchange = |b: &mut Builder, lane| {
            let exchanged;
            (exchanged, results) = exchange_scalar(b, op, lane);
            exchanged
        };
        let whole = if b.as_vector(ty).is_some() {
            let lanes = vector::ToElements::build(b, value);
            let lanes: Values = b.results(lanes).map(|lane| exchange(b, lane)).collect();
            b.from_elements(&lanes, ty)
        } else {
            exchange(b, value)
        };
        results[0] = whole;
        b.replace(op, &results);
    }
    Ok(())
}

/// Does to one scalar what `op` does. Returns the outcome, and all results of the op that did it.
fn exchange_scalar(b: &mut Builder, op: Op, value: Value) -> (Value, Values) {
    let ty = b.ty(value);
    let is_narrow = b.bit_width(ty).is_some_and(|bits| bits < 32);
    let Some(reduce) = b.cast::<gpu::SubgroupReduce>(op) else {
        let word = if is_narrow { to_bits(b, value, Type::I32) } else { value };
        let copy = repeat_on(b, op, word);
        return (from_bits(b, b.result(copy, 0), ty), b.results(copy).to_values());
    };
    let operation = reduce.op(b);
    let is_signed = matches!(operation, AllReduceOperation::MinSI | AllReduceOperation::MaxSI);
    let wide = match (is_narrow, b.is_float(ty)) {
        (false, _) => value,
        (true, true) => b.extf(value, Type::F32),
        (true, false) => b.resize(value, Type::I32, is_signed),
    };
    let reduced = match float_extreme(operation) {
        Some((on_keys, nan_is_largest)) => reduce_keys(b, wide, on_keys, nan_is_largest),
        None => {
            let copy = repeat_on(b, op, wide);
            b.result(copy, 0)
        }
    };
    let result = if b.is_float(ty) { b.truncf(reduced, ty) } else { b.trunci(reduced, ty) };
    (result, Values::from_elem(result, 1))
}

/// A copy of `op` that exchanges `value`.
fn repeat_on(b: &mut Builder, op: Op, value: Value) -> Op {
    let (copy, ty) = (b.clone_op(op, &mut Mapping::new()), b.ty(value));
    b.set_operand(copy, 0, value);
    let result = b.result(copy, 0);
    b.set_type(result, ty);
    copy
}

/// For a float minimum or maximum: the same on integers, and whether NaN must count as the largest.
fn float_extreme(operation: AllReduceOperation) -> Option<(AllReduceOperation, bool)> {
    use AllReduceOperation::*;
    match operation {
        MaximumF => Some((MaxSI, true)),
        MaxNumF => Some((MaxSI, false)),
        MinimumF => Some((MinSI, false)),
        MinNumF => Some((MinSI, true)),
        _ => None,
    }
}

/// Reduces floats as integers of the same order, in which -0 is below +0 and NaN at one end.
fn reduce_keys(b: &mut Builder, value: Value, operation: AllReduceOperation, nan_is_largest: bool) -> Value {
    let float = b.ty(value);
    let (ty, largest, sign) =
        if float == Type::F64 { (Type::I64, i64::MAX, 63) } else { (Type::I32, i32::MAX.into(), 31) };
    // Flipping all but the sign of negative numbers is its own inverse.
    let flip = |b: &mut Builder, bits| {
        let sign = b.with_const(IntOp::ShrS, bits, sign);
        let mask = b.with_const(IntOp::And, sign, largest);
        b.xori(bits, mask)
    };
    let (bits, is_nan) = (b.bitcast(value, ty), b.cmpf(CmpFPredicate::Uno, value, value));
    let (key, nan) = (flip(b, bits), b.const_int(ty, if nan_is_largest { largest } else { !largest }));
    let key = b.select(is_nan, nan, key);
    let extreme = gpu::SubgroupReduce::build(b, key, operation).result(b);
    let bits = flip(b, extreme);
    b.bitcast(bits, float)
}
