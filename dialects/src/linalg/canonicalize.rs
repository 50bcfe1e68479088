//! Simpler forms of structured ops.

use spirula_ir::prelude::*;

use super::{Broadcast, Map, Reduce, Structured, Transpose};
use crate::shapes::shape_of;
use crate::tensor::{self, TensorBuild};

pub(super) fn canonicalize(b: &mut Builder, op: Op) -> bool {
    let form = Structured::of(b, op).expect("only structured ops use this hook");
    remove_identity(b, &form) || absorb_casts(b, &form)
}

/// Removes an op that gives each output the elements of an input as they are, or that has no point to run for.
fn remove_identity(b: &mut Builder, form: &Structured) -> bool {
    // With a dynamic size, the op has shapes to check.
    if form.operands().any(|operand| shape_of(b, operand).contains(&DYNAMIC)) {
        return false;
    }
    let is_copy = |(&yielded, &output): (&Value, &Value)| {
        let position = b.arguments(form.body).iter().position(|&argument| argument == yielded)?;
        let input = b.operand(form.op, position);
        (b.ty(input) == b.ty(output) && (b.is_tensor(b.ty(input)) || input == output)).then_some(input)
    };
    let only_yields = b.first_op(form.body) == b.last_op(form.body) && form.maps.iter().all(AffineMap::is_identity);
    let results: Option<Values> = match form.static_ranges(b).contains(&0) {
        true => Some(form.outputs.clone()),
        false => form.yielded(b).iter().zip(&form.outputs).map(is_copy).collect::<Option<_>>().filter(|_| only_yields),
    };
    let Some(results) = results else { return false };
    let count = b.results(form.op).len();
    b.replace(form.op, &results[..count]);
    true
}

/// Uses the tensors whose sizes a cast forgot, if they all still fit each other.
fn absorb_casts(b: &mut Builder, form: &Structured) -> bool {
    let operands: Values = form.operands().map(|it| tensor::forgetful_cast_source(b, it).unwrap_or(it)).collect();
    // These need their operands' types to be written alike.
    let takes_any_sizes = !matches!(b.kind(form.op), Map::KIND | Reduce::KIND | Transpose::KIND | Broadcast::KIND);
    if operands[..] == *b.operands(form.op) || !takes_any_sizes {
        return false;
    }
    let shapes: Vec<&[i64]> =
        operands.iter().zip(&form.maps).map(|(&it, map)| &shape_of(b, it)[..map.results.len()]).collect();
    if form.ranges_for(&shapes).is_err() {
        return false;
    }
    b.set_operands(form.op, &operands);
    b.point = b.after(form.op);
    for (result, &output) in b.results(form.op).zip(&operands[form.inputs.len()..]) {
        let (written, known) = (b.ty(result), b.ty(output));
        b.set_type(result, known);
        let cast = b.tensor_cast(result, written);
        b.replace_uses_if(result, cast, |m, at| Some(m.user(at)) != m.defining_op(cast));
    }
    true
}

/// Joins two transpositions of a tensor.
pub(super) fn simplify_transpose(b: &mut Builder, op: Transpose) -> bool {
    let Some(earlier) = b.defined_by::<Transpose>(op.input(b)) else { return canonicalize(b, op.0) };
    let first = earlier.permutation(b);
    let both = op.permutation(b).into_iter().map(|dim| first[dim as usize]).collect();
    let both = DenseI64ArrayAttr::make(b, both);
    b.set_attr(op, key!("permutation"), both);
    b.set_operand(op, 0, earlier.input(b));
    true
}
