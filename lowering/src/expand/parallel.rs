//! Expands `scf.parallel` and `scf.forall` into nests of `scf.for` that are marked as independent.

use spirula_dialects::rt;
use spirula_dialects::scf::{self, ScfBuild, Steps};
use spirula_dialects::shapes::Mixed;
use spirula_ir::prelude::*;

use super::{Rule, Support};

pub(super) fn rule(kind: OpKind) -> Option<Rule> {
    match kind {
        scf::Parallel::KIND => Some(expand_parallel),
        scf::Forall::KIND => Some(expand_forall),
        _ => None,
    }
}

fn expand_parallel(b: &mut Builder, op: Op, _: &Support) -> Result<bool> {
    let parallel = scf::Parallel(op);
    let reduce = scf::Reduce(b.last_op(b.body(op)).expect("the body has a terminator"));
    let (end, accumulated) = nest(b, op, &parallel.dimensions(b), &parallel.init_vals(b));
    b.go_before(reduce);
    let combined = reduce.inline(b, &accumulated);
    b.set_operands(end, &combined);
    Ok(true)
}

fn expand_forall(b: &mut Builder, op: Op, _: &Support) -> Result<bool> {
    ensure!(b, op, b.results(op).is_empty(), "cannot be compiled with shared outputs, which are tensors");
    let ranges = scf::Forall(op).dimensions(b);
    let as_values = |range: Steps<Mixed>| {
        let [lower, upper, step] = [range.lower, range.upper, range.step].map(|bound| bound.value(b));
        Steps { lower, upper, step }
    };
    let dimensions: Vec<_> = ranges.into_iter().map(as_values).collect();
    let terminator = b.last_op(b.body(op)).expect("the body has a terminator");
    b.erase(terminator);
    if dimensions.is_empty() {
        b.inline_block(b.body(op), Point::Before(op), &[]);
        b.erase(op);
    } else {
        nest(b, op, &dimensions, &[]);
    }
    Ok(true)
}

/// Replaces `op` with a loop for each dimension, and moves its body into the innermost. Returns
/// that loop's terminator and the values that it carries.
fn nest(b: &mut Builder, op: Op, dimensions: &[Steps<Value>], inits: &[Value]) -> (Op, Values) {
    let (mut counters, mut carried) = (Values::new(), Values::from_slice(inits));
    let (mut outermost, mut end) = (None, None);
    for range in dimensions {
        let results = b.for_loop(range.lower, range.upper, range.step, &carried.clone(), |_, counter, inner| {
            counters.push(counter);
            carried = inner.into();
            inner.into()
        });
        let body = b.defining_block(counters[counters.len() - 1]).expect("a counter is an argument");
        let each = b.block_op(body).expect("the body is in its loop");
        rt::mark_independent(b, each);
        match end {
            Some(outer_end) => b.set_operands(outer_end, &results),
            None => outermost = Some(each),
        }
        end = b.last_op(body);
        b.point = b.before_terminator(body);
    }
    b.inline_block(b.body(op), b.point, &counters);
    b.replace_with(op, outermost.expect("a parallel loop has a dimension"));
    (end.expect("a parallel loop has a dimension"), carried)
}
