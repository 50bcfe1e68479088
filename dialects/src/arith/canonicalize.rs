//! Rewrites that bring elementwise ops to a simpler form. Those that need no new op are in [`eval`](crate::eval).

use spirula_ir::prelude::*;

use super::{ArithBuild, CmpIPredicate, constant_bits};
use crate::eval::{Cast, FloatOp, IntOp, Number, Operation, operands_if, producer};

/// The canonicalization hook of the ops of `arith` and `math`.
pub(crate) fn canonicalize(b: &mut Builder, op: Op) -> bool {
    let Some(operation) = Operation::of(b, op, 0) else { return false };
    if b.results(op).len() == 2 {
        return drop_second_result(b, op, operation);
    }
    let ty = b.ty(b.result(op, 0));
    let simpler = match (operation, b.operands(op)) {
        (Operation::Int(IntOp::Add), &[lhs, rhs]) => sum(b, lhs, rhs, false),
        (Operation::Int(IntOp::Sub), &[lhs, rhs]) => sum(b, lhs, rhs, true),
        (Operation::Int(int), &[lhs, rhs]) => regroup_constants(b, int, lhs, rhs).or_else(|| bitwise(b, int, lhs, rhs)),
        (Operation::Float(FloatOp::Mul | FloatOp::Div), &[lhs, rhs]) => return cancel_negations(b, op, lhs, rhs),
        (Operation::Cast(cast), &[input]) => merge_casts(b, cast, input, ty),
        (Operation::CmpI(predicate), &[lhs, rhs]) => compare(b, predicate, lhs, rhs),
        (Operation::Select, &[condition, if_true, if_false]) => select(b, condition, if_true, if_false),
        _ => None,
    };
    // In a graph region, an op can be computed from its own result.
    let result = b.result(op, 0);
    simpler.filter(|&value| value != result).inspect(|&value| b.replace(op, &[value])).is_some()
}

/// An extended sum or product whose second result is not used is a plain one.
fn drop_second_result(b: &mut Builder, op: Op, first: Operation) -> bool {
    if b.is_used(b.result(op, 1)) {
        return false;
    }
    let plain = b.apply(first, &[b.operand(op, 0), b.operand(op, 1)]);
    b.replace_all_uses(b.result(op, 0), plain);
    b.erase(op);
    true
}

/// `value` as a constant plus or minus another value: that value, whether it is subtracted, and the constant.
fn as_offset(m: &Module, value: Value) -> Option<(Value, bool, u128)> {
    match producer(m, value)? {
        (Operation::Int(IntOp::Add), &[lhs, rhs]) => Some((lhs, false, constant_bits(m, rhs)?)),
        (Operation::Int(IntOp::Sub), &[lhs, rhs]) => match constant_bits(m, rhs) {
            Some(constant) => Some((lhs, false, constant.wrapping_neg())),
            None => Some((rhs, true, constant_bits(m, lhs)?)),
        },
        _ => None,
    }
}

/// `lhs + rhs`, or `lhs - rhs` if `subtracts`.
fn sum(b: &mut Builder, lhs: Value, rhs: Value, subtracts: bool) -> Option<Value> {
    let signed = |constant: u128| if subtracts { constant.wrapping_neg() } else { constant };
    let merged = match (constant_bits(b, lhs), constant_bits(b, rhs)) {
        (_, Some(outer)) => {
            as_offset(b, lhs).map(|(x, negated, inner)| (x, negated, inner.wrapping_add(signed(outer))))
        }
        (Some(outer), _) => {
            as_offset(b, rhs).map(|(x, negated, inner)| (x, negated != subtracts, outer.wrapping_add(signed(inner))))
        }
        _ => None,
    };
    if let Some((x, negated, constant)) = merged {
        // `(x - 1) - 2` stays a difference, as people wrote it.
        let stays_difference = subtracts && !negated && operands_if::<2>(b, lhs, IntOp::Sub).is_some();
        let constant = b.const_bits(b.ty(x), if stays_difference { constant.wrapping_neg() } else { constant });
        return Some(match (negated, stays_difference) {
            (true, _) => b.subi(constant, x),
            (_, true) => b.subi(x, constant),
            _ => b.addi(x, constant),
        });
    }
    if subtracts {
        let [_, subtracted] = operands_if(b, lhs, IntOp::Sub).filter(|&[minuend, _]| minuend == rhs)?;
        let zero = b.const_like(lhs, 0);
        return Some(b.subi(zero, subtracted));
    }
    let negation = |value| operands_if(b, value, IntOp::Mul).filter(|&[_, factor]| is_all_ones(b, factor));
    let (kept, [negated, _]) = negation(rhs).map(|it| (lhs, it)).or_else(|| negation(lhs).map(|it| (rhs, it)))?;
    Some(b.subi(kept, negated))
}

fn is_all_ones(m: &Module, value: Value) -> bool {
    constant_bits(m, value).is_some_and(|bits| Number::of(m, m.ty(value)).is_some_and(|number| bits == number.mask()))
}

/// `(x * c) * d` is `x * (c * d)`, and so for every associative operation.
fn regroup_constants(b: &mut Builder, int: IntOp, lhs: Value, rhs: Value) -> Option<Value> {
    constant_bits(b, rhs).filter(|_| int.is_associative())?;
    let [x, inner] = operands_if(b, lhs, int).filter(|&[_, inner]| constant_bits(b, inner).is_some())?;
    let constant = b.apply(int.into(), &[inner, rhs]);
    Some(b.apply(int.into(), &[x, constant]))
}

fn bitwise(b: &mut Builder, int: IntOp, lhs: Value, rhs: Value) -> Option<Value> {
    if !matches!(int, IntOp::And | IntOp::Or | IntOp::Xor) {
        return None;
    }
    if int == IntOp::Xor && is_all_ones(b, rhs) {
        let (inverted, operands): (Operation, _) = match producer(b, lhs)? {
            (Operation::CmpI(predicate), &[x, y]) => (predicate.inverted().into(), [x, y]),
            (Operation::CmpF(predicate), &[x, y]) => (predicate.inverted().into(), [x, y]),
            _ => return None,
        };
        return Some(b.apply(inverted, &operands));
    }
    let (extension, narrow) = extended_alike(b, lhs, rhs)?;
    let combined = b.apply(int.into(), &narrow);
    Some(b.operation(extension, &[combined], b.ty(lhs)))
}

/// The extension that makes both values from narrower ones of one type, and those.
fn extended_alike(m: &Module, lhs: Value, rhs: Value) -> Option<(Operation, [Value; 2])> {
    let (extension @ Operation::Cast(Cast::ExtS | Cast::ExtU), &[x]) = producer(m, lhs)? else { return None };
    let [y] = operands_if(m, rhs, extension)?;
    (m.ty(x) == m.ty(y)).then_some((extension, [x, y]))
}

fn compare(b: &mut Builder, predicate: CmpIPredicate, lhs: Value, rhs: Value) -> Option<Value> {
    let (_, [x, y]) =
        extended_alike(b, lhs, rhs).filter(|_| matches!(predicate, CmpIPredicate::Eq | CmpIPredicate::Ne))?;
    Some(b.cmpi(predicate, x, y))
}

fn cancel_negations(b: &mut Builder, op: Op, lhs: Value, rhs: Value) -> bool {
    let Some(([x], [y])) = operands_if(b, lhs, FloatOp::Neg).zip(operands_if(b, rhs, FloatOp::Neg)) else {
        return false;
    };
    b.set_operands(op, &[x, y]);
    true
}

fn merge_casts(b: &mut Builder, outer: Cast, input: Value, ty: Type) -> Option<Value> {
    use Cast::*;
    let (Operation::Cast(inner), &[source]) = producer(b, input)? else { return None };
    let merged = match (inner, outer) {
        (ExtU, ExtU | ExtS) | (ExtS, ExtS) | (Trunc, Trunc) | (Bits, Bits) => inner,
        (ExtS, IndexS) | (ExtU, IndexU) => outer,
        (ExtS | ExtU, Trunc) => return Some(b.resize(source, ty, inner == ExtS)),
        _ => return None,
    };
    Some(b.operation(merged.into(), &[source], ty))
}

fn select(b: &mut Builder, condition: Value, if_true: Value, if_false: Value) -> Option<Value> {
    if let Some([inner, _]) = operands_if(b, condition, IntOp::Xor).filter(|&[_, mask]| is_all_ones(b, mask)) {
        return Some(b.select(inner, if_false, if_true));
    }
    let under_same_condition =
        |value| operands_if(b, value, Operation::Select).filter(|it: &[Value; 3]| it[0] == condition);
    match (under_same_condition(if_true), under_same_condition(if_false)) {
        (Some([_, taken, _]), _) => return Some(b.select(condition, taken, if_false)),
        (_, Some([_, _, taken])) => return Some(b.select(condition, if_true, taken)),
        _ => {}
    }
    let ty = b.ty(if_true);
    if !b.is_signless(ty) {
        return None;
    }
    let bit = match (constant_bits(b, if_true)?, constant_bits(b, if_false)?) {
        (1, 0) => condition,
        (0, 1) => b.not(condition),
        _ => return None,
    };
    Some(b.extui(bit, ty))
}
