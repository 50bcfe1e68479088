//! Simplifying `scf.for` and `scf.while`.

use spirula_ir::prelude::*;

use super::{inline_before, is_bare, replace_with_block};
use crate::arith::ArithBuild;
use crate::interfaces::simplify_carried;
use crate::scf::{For, While, yielded};

pub(in crate::scf) fn canonicalize_for(b: &mut Builder, op: For) -> bool {
    take_only_trip(b, op) || simplify_carried(b, op.0) || skip_empty_loop(b, op)
}

pub(super) fn take_only_trip(b: &mut Builder, op: For) -> bool {
    match op.trip_count(b) {
        Some(0) => b.replace(op, &op.init_args(b)),
        Some(1) => {
            let arguments: Values = std::iter::once(op.lower_bound(b)).chain(op.init_args(b)).collect();
            replace_with_block(b, op, b.body(op), &arguments);
        }
        _ => return false,
    }
    true
}

/// A loop that runs, and only yields values from outside, has those as its results.
fn skip_empty_loop(b: &mut Builder, op: For) -> bool {
    let body = b.body(op);
    let is_idle = is_bare(b, body)
        && op.trip_count(b).is_some_and(|trips| trips > 0)
        && yielded(b, body).iter().all(|&value| b.defining_block(value) != Some(body));
    if is_idle {
        b.replace(op, &Values::from(yielded(b, body)));
    }
    is_idle
}

pub(in crate::scf) fn canonicalize_while(b: &mut Builder, op: While) -> bool {
    take_only_test(b, op) || simplify_carried(b, op.0) || propagate_truth(b, op)
}

/// If the condition is false, the first region runs once.
fn take_only_test(b: &mut Builder, op: While) -> bool {
    let never_repeats = b.constant(op.condition_op(b).condition(b)) == Some(Attr::FALSE);
    if never_repeats {
        let tested = inline_before(b, op.before_block(b), op, &op.inits(b));
        b.replace(op, &tested[1..]);
    }
    never_repeats
}

/// The condition, when handed to the second region, is true there.
fn propagate_truth(b: &mut Builder, op: While) -> bool {
    let test = op.condition_op(b);
    let mut changed = false;
    for (index, forwarded) in test.args(b).into_iter().enumerate() {
        let argument = b.arguments(op.after_block(b))[index];
        if forwarded == test.condition(b) && b.is_used(argument) {
            let holds = b.const_bool(true);
            b.replace_all_uses(argument, holds);
            changed = true;
        }
    }
    changed
}
