//! Folds elementwise ops: by evaluating them where their operands are constants, or by an identity.

use smallvec::SmallVec;
use spirula_ir::prelude::*;

use super::identities::identity;
use super::{Evaluator, Flags, Operation};
use crate::arith::{CmpI, CmpIPredicate};
use crate::ub::PoisonAttr;

/// The most elements that are folded one by one, so that a huge constant cannot stall a pass.
const MAX_ELEMENTS: i64 = 1 << 14;

/// The fold hook of the elementwise ops. One whose result would differ between targets is left as it is.
pub fn fold(m: &mut Module, op: Op) -> Option<Folded> {
    let mut operands = SmallVec::<[Value; 3]>::new();
    m.operands(op).iter().for_each(|&operand| operands.push(operand));
    let fold_result = |m: &mut Module, at: usize| {
        simplify_with(m, Operation::of(m, op, at)?, &operands, m.ty(m.result(op, at)), Some(op))
    };
    let folded = match fold_result(m, 0) {
        Some(only) if m.results(op).len() == 1 => Some(Folded::One(only)),
        Some(first) => fold_result(m, 1).map(|second| Folded::Many(vec![first, second])),
        None => None,
    };
    folded.or_else(|| move_constant_right(m, m.cast(op)?))
}

/// What the result, of type `ty`, of `operation` is known to be without an op that computes it.
#[inline]
pub fn simplify(m: &mut Module, operation: Operation, operands: &[Value], ty: Type) -> Option<FoldResult> {
    simplify_with(m, operation, operands, ty, None)
}

/// The rounding mode is that of `op`.
fn simplify_with(
    m: &mut Module,
    operation: Operation,
    operands: &[Value],
    ty: Type,
    op: Option<Op>,
) -> Option<FoldResult> {
    let mut constants = [None; 3];
    for (constant, &operand) in constants.iter_mut().zip(operands) {
        *constant = m.constant(operand);
    }
    let constants = &constants[..operands.len()];
    if constants.iter().any(Option::is_some) {
        let poison = constants.iter().flatten().find(|&&constant| m.attr_as::<PoisonAttr>(constant).is_some());
        if let Some(&poison) = poison.filter(|_| operation != Operation::Select) {
            return Some(poison.into());
        }
        if constants.iter().all(Option::is_some)
            && let Some(typed) = Evaluator::for_values(m, operation, operands, ty)
        {
            // Without its promises, an op gives what targets compute, which is one thing that poison may be.
            let flags = Flags { rounding: op.and_then(|op| Flags::of(m, op).rounding), ..Flags::default() };
            if let Some(result) = evaluate(m, Evaluator { flags, ..typed }, constants, ty) {
                return Some(result.into());
            }
        }
    }
    identity(m, operation, operands, constants, ty)
}

fn evaluate(m: &mut Module, evaluator: Evaluator, constants: &[Option<Attr>], ty: Type) -> Option<Attr> {
    let element = |position: usize| {
        let mut operands = [0; 3];
        for (bits, &constant) in operands.iter_mut().zip(constants.iter().flatten()) {
            *bits = m.scalar_bits(constant).or_else(|| Some(m.as_dense(constant)?.bits(position)))?;
        }
        evaluator.apply(operands).ok()
    };
    if constants.iter().flatten().all(|&constant| m.splat_bits(constant).is_some()) {
        let bits = element(0)?;
        return super::identities::splat(m, ty, bits);
    }
    let count = m.element_count(ty).filter(|count| (1..=MAX_ELEMENTS).contains(count))?;
    let elements = (0..count as usize).map(element).collect::<Option<Vec<_>>>()?;
    Some(m.dense_attr(ty, elements))
}

/// Keeps a comparison's constant on the right, as the driver does for commutative ops.
fn move_constant_right(m: &mut Module, op: CmpI) -> Option<Folded> {
    let (lhs, rhs) = (op.lhs(m), op.rhs(m));
    if m.constant(lhs).is_none() || m.constant(rhs).is_some() {
        return None;
    }
    let swapped = CmpIPredicate::make(m, op.predicate(m).swapped());
    m.set_attr(op, key!("predicate"), swapped);
    m.set_operands(op, &[rhs, lhs]);
    Some(Folded::InPlace)
}
