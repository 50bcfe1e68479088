//! Algebraic identities that make a result one of the values at hand, or a constant. None changes a result.

use std::cmp::Ordering;

use spirula_ir::prelude::*;

use super::{Cast, FloatOp, IntOp, Number, Operation, float, operands_if, producer};
use crate::arith::{CmpFPredicate, CmpIPredicate, constant_bits};
use crate::ub::is_poison;

enum Known {
    Value(Value),
    /// The bits of every lane.
    Splat(u128),
}

/// The two operands of an op, with the second one's bits if it is a constant whose lanes are equal.
#[derive(Clone, Copy)]
struct Sides {
    lhs: Value,
    rhs: Value,
    constant: Option<u128>,
    number: Number,
}

/// What `operation` gives by an identity. `constants` has the attribute of each operand that is a constant.
pub(super) fn identity(
    m: &mut Module,
    operation: Operation,
    operands: &[Value],
    constants: &[Option<Attr>],
    ty: Type,
) -> Option<FoldResult> {
    let known = match (operation, operands) {
        (Operation::Select, &[condition, if_true, if_false]) => Known::Value(select(m, condition, if_true, if_false)?),
        (Operation::Cast(cast), &[input]) => Known::Value(undo_cast(m, cast, input, ty)?),
        (_, &[operand]) => Known::Value(unary(m, operation, operand)?),
        (_, &[lhs, rhs]) => {
            let (operation, lhs, rhs, constant) = match (operation, constants[0], constants[1]) {
                (Operation::CmpI(predicate), first @ Some(_), None) => (predicate.swapped().into(), rhs, lhs, first),
                // Only NaN decides a comparison of floats, and on either side.
                (Operation::CmpF(_), first @ Some(_), None) => (operation, rhs, lhs, first),
                (_, first @ Some(_), None) if operation.is_commutative() => (operation, rhs, lhs, first),
                (_, _, second) => (operation, lhs, rhs, second),
            };
            let constant = constant.and_then(|constant| m.splat_bits(constant));
            binary(m, operation, Sides { lhs, rhs, constant, number: Number::of(m, m.ty(lhs))? })?
        }
        _ => return None,
    };
    match known {
        Known::Value(value) => Some(value.into()),
        Known::Splat(bits) => splat(m, ty, bits).map(FoldResult::Attr),
    }
}

/// The constant of type `ty` with these bits in every lane, unless its shape is dynamic.
pub(super) fn splat(m: &mut Module, ty: Type, bits: u128) -> Option<Attr> {
    (m.is_scalar(ty) || m.element_count(ty).is_some()).then(|| m.splat_attr(ty, bits))
}

fn unary(m: &Module, operation: Operation, operand: Value) -> Option<Value> {
    use FloatOp::{Abs, Ceil, Floor, Neg, Round, RoundEven, Trunc};
    match operation {
        Operation::Float(Neg) => operands_if(m, operand, Neg).map(|[inner]| inner),
        Operation::Int(IntOp::Abs) | Operation::Float(Abs | Ceil | Floor | Round | RoundEven | Trunc) => {
            operands_if::<1>(m, operand, operation).map(|_| operand)
        }
        _ => None,
    }
}

fn binary(m: &Module, operation: Operation, sides: Sides) -> Option<Known> {
    let Sides { lhs, rhs, constant, number } = sides;
    if constant.is_some() && constant == operation.neutral(number) {
        return Some(Known::Value(lhs));
    }
    match operation {
        Operation::Int(int) => match constant {
            Some(constant) => absorbed(int, constant, number).map(Known::Splat),
            None if lhs == rhs => with_itself(int, lhs),
            None => cancel(m, int, lhs, rhs).map(Known::Value),
        },
        Operation::Float(FloatOp::Maximum | FloatOp::Minimum | FloatOp::MaxNum | FloatOp::MinNum) => {
            (lhs == rhs).then_some(Known::Value(lhs))
        }
        Operation::CmpI(predicate) => compare(m, predicate, sides),
        Operation::CmpF(predicate) => {
            let is_decided = matches!(predicate, CmpFPredicate::AlwaysFalse | CmpFPredicate::AlwaysTrue)
                || float::is_nan(number.format()?, constant?);
            is_decided.then(|| Known::Splat(predicate.holds(None).into()))
        }
        _ => None,
    }
}

/// The result that a second operand of `constant` gives whatever the first is.
fn absorbed(int: IntOp, constant: u128, number: Number) -> Option<u128> {
    let absorbs_as_neutral_of = |dual: IntOp| Operation::Int(dual).neutral(number).filter(|&bits| bits == constant);
    match int {
        IntOp::Mul | IntOp::MulHighS | IntOp::Carry => (constant == 0).then_some(0),
        IntOp::MulHighU => (constant <= 1).then_some(0),
        IntOp::RemS | IntOp::RemU => (constant == 1).then_some(0),
        IntOp::And => absorbs_as_neutral_of(IntOp::Or),
        IntOp::Or => absorbs_as_neutral_of(IntOp::And),
        IntOp::MinS => absorbs_as_neutral_of(IntOp::MaxS),
        IntOp::MaxS => absorbs_as_neutral_of(IntOp::MinS),
        IntOp::MinU => absorbs_as_neutral_of(IntOp::MaxU),
        IntOp::MaxU => absorbs_as_neutral_of(IntOp::MinU),
        _ => None,
    }
}

fn with_itself(int: IntOp, value: Value) -> Option<Known> {
    match int {
        IntOp::Sub | IntOp::Xor => Some(Known::Splat(0)),
        IntOp::And | IntOp::Or | IntOp::MinS | IntOp::MinU | IntOp::MaxS | IntOp::MaxU => Some(Known::Value(value)),
        _ => None,
    }
}

/// Identities in which one operand was computed from the other.
fn cancel(m: &Module, int: IntOp, lhs: Value, rhs: Value) -> Option<Value> {
    // The other operand of the commutative `inner` that made `value` from `used`.
    let other = |value, inner: IntOp, used| match operands_if(m, value, inner)? {
        [x, y] if x == used => Some(y),
        [x, y] => (y == used).then_some(x),
    };
    let minuend =
        |value, subtrahend| operands_if(m, value, IntOp::Sub).filter(|&[_, y]| y == subtrahend).map(|[x, _]| x);
    match int {
        IntOp::Add => minuend(lhs, rhs).or_else(|| minuend(rhs, lhs)),
        IntOp::Sub => other(lhs, IntOp::Add, rhs)
            .or_else(|| operands_if(m, rhs, IntOp::Sub).filter(|&[x, _]| x == lhs).map(|[_, y]| y)),
        IntOp::Xor => other(lhs, int, rhs).or_else(|| other(rhs, int, lhs)),
        IntOp::And | IntOp::Or => other(lhs, int, rhs).map(|_| lhs).or_else(|| other(rhs, int, lhs).map(|_| rhs)),
        _ => None,
    }
}

fn compare(m: &Module, predicate: CmpIPredicate, Sides { lhs, rhs, constant, number }: Sides) -> Option<Known> {
    if lhs == rhs {
        return Some(Known::Splat(predicate.holds(Ordering::Equal).into()));
    }
    let constant = constant?;
    let bound = if predicate.is_signed() { number.mask() >> 1 } else { number.mask() };
    let only_other_order = match constant {
        _ if constant == bound => Some(Ordering::Less),
        _ if constant == bound ^ number.mask() => Some(Ordering::Greater),
        _ => None,
    };
    if only_other_order.is_some_and(|order| predicate.holds(order) == predicate.holds(Ordering::Equal)) {
        return Some(Known::Splat(predicate.holds(Ordering::Equal).into()));
    }
    let bit = match (predicate, constant) {
        (CmpIPredicate::Eq, 1) | (CmpIPredicate::Ne, 0) if number == Number::BOOL => lhs,
        (CmpIPredicate::Ne, 0) => {
            operands_if(m, lhs, Cast::ExtU).or_else(|| operands_if(m, lhs, Cast::ExtS)).map(|[bit]| bit)?
        }
        _ => return None,
    };
    (m.element_type(m.ty(bit)) == Type::I1).then_some(Known::Value(bit))
}

/// The value of type `ty` that `input` is, or that it was made from without loss.
fn undo_cast(m: &Module, cast: Cast, input: Value, ty: Type) -> Option<Value> {
    if m.ty(input) == ty {
        return Some(input);
    }
    let (Operation::Cast(inner), &[source]) = producer(m, input)? else { return None };
    let (ends, middle) = (Number::of(m, ty).filter(|_| m.ty(source) == ty)?, Number::of(m, m.ty(input))?);
    let is_lossless = match (inner, cast) {
        (Cast::ExtS | Cast::ExtU, Cast::Trunc) | (Cast::Bits, Cast::Bits) => true,
        (Cast::IndexS | Cast::IndexU, Cast::IndexS | Cast::IndexU) => middle.width() >= ends.width(),
        // A wider format may still have the smaller range, as f16 has beside f8E8M0FNU.
        (Cast::ExtF, Cast::TruncF) => middle.width() >= 32,
        _ => false,
    };
    is_lossless.then_some(source)
}

fn select(m: &Module, condition: Value, if_true: Value, if_false: Value) -> Option<Value> {
    if let Some(taken) = constant_bits(m, condition) {
        return Some(if taken == 0 { if_false } else { if_true });
    }
    if if_true == if_false || is_poison(m, if_false) {
        return Some(if_true);
    } else if is_poison(m, if_true) {
        return Some(if_false);
    }
    if m.ty(condition) == m.ty(if_true) && (constant_bits(m, if_true), constant_bits(m, if_false)) == (Some(1), Some(0))
    {
        return Some(condition);
    }
    let (Operation::CmpI(predicate), compared) = producer(m, condition)? else { return None };
    match predicate {
        _ if compared != [if_true, if_false] && compared != [if_false, if_true] => None,
        CmpIPredicate::Eq => Some(if_false),
        CmpIPredicate::Ne => Some(if_true),
        _ => None,
    }
}
