//! Simplifying `scf.if`, `scf.index_switch` and `scf.execute_region`.

use spirula_ir::prelude::*;

use super::{is_bare, replace_with_block};
use crate::arith::{self, ArithBuild};
use crate::cf;
use crate::interfaces::{Wiring, remove_unused_carried, simplify_carried};
use crate::scf::{ExecuteRegion, If, IndexSwitch, Yield, yielded};

/// The `c` of `c xor true`.
fn negated(m: &Module, condition: Value) -> Option<Value> {
    let not = m.defined_by::<arith::XOrI>(condition)?;
    (m.constant(not.rhs(m)) == Some(Attr::TRUE)).then(|| not.lhs(m))
}

/// Swaps the arms in place of negating the condition, unless an attribute may say which is the likely one.
pub(in crate::scf) fn fold_if(m: &mut Module, op: If) -> Option<Folded> {
    let condition = negated(m, op.condition(m)).filter(|_| m.discardable_attrs(op).is_none())?;
    let (then, otherwise) = (op.then_block(m), op.else_block(m)?);
    m.set_operand(op, 0, condition);
    m.move_block(then, op.else_region(m), None);
    m.move_block(otherwise, op.then_region(m), None);
    Some(Folded::InPlace)
}

pub(in crate::scf) fn canonicalize_if(b: &mut Builder, op: If) -> bool {
    take_known_arm(b, op)
        || simplify_carried(b, op.0)
        || merge_into_previous(b, op)
        || merge_nested(b, op)
        || propagate_condition(b, op)
        || select_outside_values(b, op)
        || drop_empty_else(b, op)
}

pub(super) fn take_known_arm(b: &mut Builder, op: If) -> bool {
    let arm = match b.constant(op.condition(b)) {
        Some(Attr::TRUE) => Some(op.then_block(b)),
        Some(Attr::FALSE) => op.else_block(b),
        _ => return false,
    };
    match arm {
        Some(block) => replace_with_block(b, op, block, &[]),
        None => b.erase(op),
    }
    true
}

fn drop_empty_else(b: &mut Builder, op: If) -> bool {
    let empty = op.else_block(b).filter(|&block| op.results(b).is_empty() && is_bare(b, block));
    empty.inspect(|&block| b.erase_block(block)).is_some()
}

/// A result for which neither arm computes anything is a `select`.
fn select_outside_values(b: &mut Builder, op: If) -> bool {
    let Some(otherwise) = op.else_block(b) else { return false };
    let (condition, then) = (op.condition(b), op.then_block(b));
    let mut changed = false;
    for (index, result) in op.results(b).enumerate() {
        let (if_true, if_false) = (yielded(b, then)[index], yielded(b, otherwise)[index]);
        if b.defining_block(if_true) != Some(then) && b.defining_block(if_false) != Some(otherwise) {
            let chosen = b.select(condition, if_true, if_false);
            b.replace_all_uses(result, chosen);
            changed = true;
        }
    }
    changed && remove_unused_carried(b, op.0)
}

/// The arm of `op` that holds `inner`: true for the first.
fn arm_of(m: &Module, op: If, inner: Op) -> Option<bool> {
    let child = std::iter::once(inner).chain(m.ancestors(inner)).find(|&child| m.parent_op(child) == Some(op.0))?;
    Some(m.parent_region(child) == Some(op.then_region(m)))
}

/// Inside an arm, the condition is a constant.
fn propagate_condition(b: &mut Builder, op: If) -> bool {
    // A bounded search stays linear when thousands of ops test one condition.
    const REACH: usize = 64;
    let condition = op.condition(b);
    if b.has_one_use(condition) || b.constant(condition).is_some() {
        return false;
    }
    let uses = b.uses(condition).take(REACH);
    let inside: Vec<_> = uses.filter_map(|at| Some((at, arm_of(b, op, b.user(at))?))).collect();
    for &(at, holds) in &inside {
        let (known, user) = (b.const_bool(holds), b.user(at));
        b.set_operand(user, b.operand_index(at), known);
    }
    !inside.is_empty()
}

/// Two ifs in a row on one condition, or on it and its negation, become one.
fn merge_into_previous(b: &mut Builder, op: If) -> bool {
    // Each merge renews all results, which for thousands of ifs in a row would take quadratic time.
    const MAX_RESULTS: usize = 64;
    let Some(first) = b.prev_op(op).and_then(|previous| b.cast::<If>(previous)) else { return false };
    let (earlier, later) = (first.condition(b), op.condition(b));
    let is_opposite = negated(b, later) == Some(earlier) || negated(b, earlier) == Some(later);
    if earlier != later && !is_opposite || first.results(b).len() > MAX_RESULTS {
        return false;
    }
    for result in first.results(b) {
        let Definition::Result(_, index) = b.definition(result) else { continue };
        let inside: Vec<_> = b.uses(result).filter_map(|at| Some((at, arm_of(b, op, b.user(at))?))).collect();
        for (at, is_then) in inside {
            let arm = b.entry_block(b.region(first, usize::from(is_then == is_opposite))).expect("it has results");
            b.set_operand(b.user(at), b.operand_index(at), yielded(b, arm)[index]);
        }
    }
    let mut arms = [Some(op.then_block(b)), op.else_block(b)];
    if is_opposite {
        arms.reverse();
    }
    if arms[1].is_some() && first.else_block(b).is_none() {
        b.fill_region(first.else_region(b), &[], |b, _| Yield::build(b, &[]));
    }
    let (mut wiring, kept) = (Wiring::of(b, first.0).remove(0), first.results(b).len());
    wiring.widen(b, &b.result_types(op));
    for (&end, arm) in wiring.senders.iter().zip(arms) {
        if let Some(arm) = arm {
            let added = super::inline_before(b, arm, end, &[]);
            Wiring::send_more(b, end, &added);
        }
    }
    b.replace(op, &first.results(b).to_values()[kept..]);
    true
}

/// `if a { if b { ... } }` becomes `if a and b { ... }`, where neither has work in its `else`.
fn merge_nested(b: &mut Builder, op: If) -> bool {
    let then = op.then_block(b);
    let is_alone = |&inner: &Op| b.next_op(inner) == b.last_op(then);
    let Some(inner) = b.first_op(then).filter(is_alone).and_then(|inner| b.cast::<If>(inner)) else { return false };
    let (outer_else, inner_else) = (op.else_block(b), inner.else_block(b));
    if [outer_else, inner_else].into_iter().flatten().any(|block| !is_bare(b, block)) {
        return false;
    }
    // Each result must come from the inner op, and be the same whichever condition fails.
    let position_in_inner = |(index, &value): (usize, &Value)| match b.definition(value) {
        Definition::Result(source, position) if source == inner.0 => {
            (yielded(b, inner_else?)[position] == yielded(b, outer_else?)[index]).then_some(position)
        }
        _ => None,
    };
    let Some(positions) = yielded(b, then).iter().enumerate().map(position_in_inner).collect::<Option<Vec<_>>>() else {
        return false;
    };
    let both = {
        let (outer, inner) = (op.condition(b), inner.condition(b));
        b.andi(outer, inner)
    };
    b.set_operand(op, 0, both);
    let values = super::inline_before(b, inner.then_block(b), inner, &[]);
    let end = b.last_op(then).expect("the block has a terminator");
    b.set_operands(end, &positions.iter().map(|&position| values[position]).collect::<Values>());
    b.erase(inner);
    true
}

pub(in crate::scf) fn canonicalize_switch(b: &mut Builder, op: IndexSwitch) -> bool {
    take_known_case(b, op) || simplify_carried(b, op.0)
}

pub(super) fn take_known_case(b: &mut Builder, op: IndexSwitch) -> bool {
    let Some(key) = b.constant_int(op.arg(b)) else { return false };
    let block = b.entry_block(op.region_for(b, key)).expect("each case has a block");
    replace_with_block(b, op, block, &[]);
    true
}

pub(in crate::scf) fn canonicalize_execute_region(b: &mut Builder, op: ExecuteRegion) -> bool {
    if take_only_block(b, op) {
        true
    } else if op.can_join_parent(b) && !op.no_inline(b) {
        // Each splits the block, which takes linear time in all only if the last goes first.
        let block = b.ops(b.block()).rev().filter_map(|sibling| b.cast::<ExecuteRegion>(sibling));
        for sibling in block.filter(|sibling| !sibling.no_inline(b)).collect::<Vec<_>>() {
            if !take_only_block(b, sibling) {
                cf::inline_region(b, sibling.region(b), sibling.0);
            }
        }
        true
    } else {
        simplify_carried(b, op.0)
    }
}

pub(super) fn take_only_block(b: &mut Builder, op: ExecuteRegion) -> bool {
    let yields = |&block: &Block| b.last_op(block).is_some_and(|end| b.is::<Yield>(end));
    let only = b.only_block(op.region(b)).filter(yields).filter(|_| !op.no_inline(b));
    only.inspect(|&block| replace_with_block(b, op, block, &[])).is_some()
}
