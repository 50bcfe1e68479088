//! Simplifying `scf.parallel` and `scf.forall`.

use spirula_ir::prelude::*;

use super::inline_before;
use crate::arith::ArithBuild;
use crate::scf::{Forall, Parallel, Reduce, Steps};
use crate::shapes::Mixed;

pub(in crate::scf) fn canonicalize_parallel(b: &mut Builder, op: Parallel) -> bool {
    drop_short_dimensions(b, op) || merge_nested(b, op)
}

/// Removes the dimensions with one trip, or the whole loop if one has none.
fn drop_short_dimensions(b: &mut Builder, op: Parallel) -> bool {
    let dimensions = op.dimensions(b);
    let trips: Vec<_> = dimensions.iter().map(|steps| steps.trip_count(b, false)).collect();
    let (body, inits) = (b.body(op), op.init_vals(b));
    if trips.contains(&Some(0)) {
        b.replace(op, &inits);
        return true;
    }
    if !trips.contains(&Some(1)) {
        return false;
    }
    let mut kept = Vec::new();
    for (index, steps) in dimensions.into_iter().enumerate() {
        if trips[index] == Some(1) {
            b.replace_all_uses(b.arguments(body)[index], steps.lower);
        } else {
            kept.push(steps);
        }
    }
    b.retain_arguments(body, |index| trips[index] != Some(1));
    if kept.is_empty() {
        let reduce = op.reduce_op(b);
        b.inline_block(body, Point::Before(op.0), &[]);
        let results = reduce.inline(b, &inits);
        b.replace(op, &results);
    } else {
        op.set_dimensions(b, &kept);
    }
    true
}

/// A loop that holds nothing but another, whose bounds do not depend on it, takes its dimensions.
fn merge_nested(b: &mut Builder, op: Parallel) -> bool {
    let body = b.body(op);
    let is_alone = |&inner: &Op| b.next_op(inner) == b.last_op(body);
    let Some(inner) = b.first_op(body).filter(is_alone).and_then(|it| b.cast::<Parallel>(it)) else { return false };
    let is_dependent = b.operands(inner).iter().any(|&bound| b.defining_block(bound) == Some(body));
    if is_dependent || !op.results(b).is_empty() || !inner.results(b).is_empty() {
        return false;
    }
    let mut dimensions = op.dimensions(b);
    let mut counters = Values::new();
    for steps in inner.dimensions(b) {
        dimensions.push(steps);
        counters.push(b.add_argument(body, Type::INDEX, Loc::UNKNOWN));
    }
    inline_before(b, b.body(inner), inner, &counters);
    b.erase(inner);
    op.set_dimensions(b, &dimensions);
    true
}

impl Reduce {
    /// Puts the op's regions in its place, to combine `accumulated` with its operands. Returns what
    /// they give.
    pub fn inline(self, b: &mut Builder, accumulated: &[Value]) -> Values {
        let mut combined = Values::new();
        for (index, &so_far) in accumulated.iter().enumerate() {
            let block = b.entry_block(b.region(self, index)).expect("each reduction has a block");
            combined.extend(inline_before(b, block, self, &[so_far, b.operand(self, index)]));
        }
        b.erase(self);
        combined
    }
}

pub(in crate::scf) fn canonicalize_forall(b: &mut Builder, op: Forall) -> bool {
    let mut dimensions = op.dimensions(b);
    let mut changed = false;
    for bound in dimensions.iter_mut().flat_map(|Steps { lower, upper, step }| [lower, upper, step]) {
        if let Mixed::Dynamic(value) = *bound
            && let Some(constant) = b.constant_int(value).filter(|&constant| constant != DYNAMIC)
        {
            (*bound, changed) = (Mixed::Static(constant), true);
        }
    }
    let trips: Vec<_> = dimensions.iter().map(|steps| steps.trip_count()).collect();
    // A mapping names each dimension, so none of them may go.
    let is_free = op.mapping(b).is_none_or(|mapping| mapping.is_empty());
    if is_free && trips.contains(&Some(0)) {
        b.replace(op, &op.outputs(b));
        return true;
    }
    let body = b.body(op);
    for (index, steps) in dimensions.iter().enumerate() {
        let counter = b.arguments(body)[index];
        if let (Some(1), Mixed::Static(only), true) = (trips[index], steps.lower, b.is_used(counter)) {
            let only = b.const_index(only);
            b.replace_all_uses(counter, only);
            changed = true;
        }
    }
    if is_free && trips.contains(&Some(1)) {
        let is_kept = |index: usize| trips.get(index) != Some(&Some(1));
        b.retain_arguments(body, is_kept);
        dimensions = dimensions.into_iter().enumerate().filter_map(|(i, steps)| is_kept(i).then_some(steps)).collect();
        changed = true;
    }
    if dimensions.is_empty() && is_free && b.last_op(body).is_some_and(|end| b.children(end).next().is_none()) {
        let outputs = op.outputs(b);
        inline_before(b, body, op, &outputs);
        b.replace(op, &outputs);
        return true;
    }
    if changed {
        op.set_dimensions(b, &dimensions);
    }
    changed
}
