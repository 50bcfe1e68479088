//! Reverses the lanes of vectors, for loops that walk backwards through memory.

use spirula_dialects::vector::{self, VectorBuild};
use spirula_ir::prelude::*;

use super::{copy_with, is_lanewise};

/// How many values are looked at for one reversal.
const MAX_VALUES: usize = 32;

/// A vector with its lanes in the opposite order. One that is computed from reversed vectors is
/// computed again from their sources, which leaves no shuffle between a load and a store.
pub(super) fn reversed(b: &mut Builder, vector: Value) -> Value {
    if reverses_for_free(b, vector, &mut { MAX_VALUES }) {
        return from_sources(b, vector);
    }
    b.shuffle(vector, vector, &backwards(b, vector))
}

fn backwards(m: &Module, vector: Value) -> Ints {
    (0..m.element_count(m.ty(vector)).unwrap_or(0)).rev().collect()
}

/// The reversed form of a value, if that exists already.
fn existing(m: &Module, value: Value) -> Option<Value> {
    let is_scalar = |value| m.is_scalar(m.ty(value));
    let is_splat = m.defined_by::<vector::Broadcast>(value).is_some_and(|it| is_scalar(m.operand(it, 0)))
        || m.constant(value).and_then(|it| m.as_dense(it)).is_some_and(|it| it.is_splat());
    if is_splat || is_scalar(value) {
        return Some(value);
    }
    let shuffle = m.defined_by::<vector::Shuffle>(value)?;
    Some(shuffle.v1(m)).filter(|&source| m.ty(source) == m.ty(value) && shuffle.mask(m)[..] == backwards(m, value)[..])
}

fn reverses_for_free(m: &Module, value: Value, budget: &mut usize) -> bool {
    let Some(left) = budget.checked_sub(1) else { return false };
    *budget = left;
    existing(m, value).is_some()
        || m.defining_op(value).is_some_and(|op| {
            is_lanewise(m, op)
                && m.results(op).len() == 1
                && m.operands(op).iter().all(|&operand| reverses_for_free(m, operand, budget))
        })
}

fn from_sources(b: &mut Builder, value: Value) -> Value {
    existing(b, value).unwrap_or_else(|| {
        let op = b.defining_op(value).expect("it reverses for free");
        let operands: Values = Values::from(b.operands(op)).into_iter().map(|it| from_sources(b, it)).collect();
        let copy = copy_with(b, op, &operands);
        b.result(copy, 0)
    })
}
