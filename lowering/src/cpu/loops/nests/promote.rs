//! Scalar promotion: keeps an element in a register while a loop reads and writes it.
//!
//! ```text
//! for k { c[i] = c[i] + a[k] }    =>    s = c[i];  for k { s = s + a[k] };  c[i] = s
//! ```

use spirula_dialects::arith::ArithBuild;
use spirula_dialects::interfaces::{Wiring, is_speculatable};
use spirula_dialects::{memref, rt, scf, vector};
use spirula_ir::prelude::*;
use spirula_ir::rewrite::Effects;

use super::Nest;
use crate::analysis::accesses::{ArrayRef, IndexedAccess, moved_value};
use crate::analysis::ranges::Facts;
use crate::checks;
use crate::cpu::loops::edits::{guarded, has_trips, is_in_bounds};

/// More values would only be spilled again.
const MAX_PROMOTED: usize = 8;

/// Moves the loads and stores of each fixed element out of each loop, inner loops first.
pub(super) fn promote_fixed_elements(nest: &mut Nest) {
    for each in nest.loops().into_iter().rev() {
        let mut promoted = 0;
        for op in nest.m.ops(nest.m.body(each)).collect::<Vec<_>>() {
            if promoted < MAX_PROMOTED
                && !nest.m.is_erased(op)
                && is_fixed_access(nest.m, each, op)
                && let Some(first) = nest.access(op).cloned()
                && may_promote(nest, each, &first)
            {
                promoted += usize::from(promote(nest, each, first).is_some());
            }
        }
        if promoted > 0 {
            // An index that was loaded may be fixed now, and so have bounds.
            checks::hoist_checks(nest.m, nest.facts, each, |_, _| true);
        }
    }
}

/// Whether only the accesses that name the same element as `first`, directly in the loop, could tell.
fn may_promote(nest: &mut Nest, each: scf::For, first: &ArrayRef) -> bool {
    let m = &*nest.m;
    let related = nest.accesses_in(each).into_iter().filter(|access| access.memref == first.memref);
    let (group, others): (Vec<ArrayRef>, Vec<ArrayRef>) =
        related.partition(|access| m.parent_op(access.op) == Some(each.0) && is_same_place(m, access.op, first.op));
    let is_written = group.iter().any(|access| access.is_write);
    // The user's parallel loop may not carry a value.
    let may_carry = !is_written || !rt::is_independent(m, each);
    may_carry && !others.iter().any(|other| (is_written || other.is_write) && nest.may_meet(each, first, other))
}

fn is_fixed_access(m: &Module, each: scf::For, op: Op) -> bool {
    let Some(IndexedAccess { memref, indices: Some(indices), .. }) = IndexedAccess::of(m, op) else { return false };
    let ty = m.ty(moved_value(m, op));
    (m.is_scalar(ty) || m.as_vector(ty).is_some())
        && !indices.into_iter().chain([memref]).any(|it| m.is_defined_inside(it, each))
}

fn is_same_place(m: &Module, a: Op, b: Op) -> bool {
    IndexedAccess::of(m, a).is_some_and(|place| place.indices.is_some() && Some(place) == IndexedAccess::of(m, b))
        && m.ty(moved_value(m, a)) == m.ty(moved_value(m, b))
}

/// Loads the place ahead of the loop, carries its value if the loop writes it, and stores that afterwards.
fn promote(nest: &mut Nest, each: scf::For, first: ArrayRef) -> Option<()> {
    let b = &mut Builder::before(nest.m, each);
    let group: Vec<Op> = b.ops(b.body(each)).filter(|&op| is_same_place(b, op, first.op)).collect();
    let (ty, store) = (b.ty(moved_value(b, group[0])), group.iter().copied().find(|&op| b.has(op, Traits::WRITES)));
    let earlier_store = store_just_before(b, each, group[0]);
    let is_safe = if earlier_store.is_some() { b.const_bool(true) } else { is_reached(b, nest.facts, each, group[0])? };

    let mut added = Vec::new();
    let mut current = match earlier_store {
        Some(earlier) => b.operand(earlier, 0),
        None => guarded(b, is_safe, &[ty], |b| {
            let op = load_like(b, group[0], ty);
            added.push(ArrayRef { op, is_write: false, ..first.clone() });
            b.results(op).to_values()
        })[0],
    };
    let mut end = None;
    if let Some(store) = store {
        let (carried, terminator) = nest.carry(each, current);
        (current, end) = (carried, Some(terminator));
        let b = &mut Builder::before(nest.m, each);
        b.point = b.after(each);
        guarded(b, is_safe, &[], |b| {
            let (op, last) = (b.clone_op(store, &mut Mapping::new()), b.result(each, b.results(each).len() - 1));
            b.set_operand(op, 0, last);
            added.push(ArrayRef { op, is_write: true, ..first });
            Values::new()
        });
        earlier_store.into_iter().for_each(|overwritten| b.erase(overwritten));
    }
    added.into_iter().for_each(|access| nest.add(access));
    for op in group {
        if nest.m.has(op, Traits::WRITES) {
            current = nest.m.operand(op, 0);
            nest.m.erase(op);
        } else {
            nest.replace(op, &[current]);
        }
    }
    match end {
        Some(end) => Wiring::send_more(&mut Builder::before(nest.m, each), end, &[current]),
        None => hoist_users(nest.m, each, current),
    }
    Some(())
}

/// Moves out of a loop what has become fixed with a value, such as an index that was loaded.
fn hoist_users(m: &mut Module, each: scf::For, value: Value) {
    let mut fixed = vec![value];
    while let Some(value) = fixed.pop() {
        for user in m.users(value).collect::<Vec<_>>() {
            let is_movable = m.regions(user).is_empty() && !m.has(user, Traits::TERMINATOR) && is_speculatable(m, user);
            if is_movable && m.contains(each, user) && !m.operands(user).iter().any(|&it| m.is_defined_inside(it, each))
            {
                m.move_op(user, Point::Before(each.0));
                fixed.extend(m.results(user));
            }
        }
    }
}

/// The store to the same place that precedes a loop, with nothing in between that could tell.
fn store_just_before(m: &Module, each: scf::For, access: Op) -> Option<Op> {
    const MAX_DISTANCE: usize = 32;
    let mut earlier = std::iter::successors(m.prev_op(each), |&op| m.prev_op(op)).take(MAX_DISTANCE);
    let touches_memory = |&op: &Op| m.may_have(op, Effects::READ | Effects::WRITE);
    earlier.find(touches_memory).filter(|&op| m.has(op, Traits::WRITES) && is_same_place(m, op, access))
}

/// Whether the place may be touched ahead of the loop: the loop runs, and no check in it could object.
fn is_reached(b: &mut Builder, facts: &mut Facts, each: scf::For, access: Op) -> Option<Value> {
    let runs = has_trips(b, facts, each)?;
    if !b.descendants(each).take_while(|&op| op != access).any(|op| b.is::<rt::Check>(op)) {
        return Some(runs);
    }
    let (memref, indices) =
        memref::accessed_element(b, access).map(|(memref, indices)| (memref, Values::from(indices)))?;
    // The check of a view may be among those that have not run yet.
    memref::view_source(b, memref).is_none().then_some(())?;
    let is_inside = is_in_bounds(b, memref, &indices);
    Some(if facts.holds(b, is_inside) { runs } else { b.andi(runs, is_inside) })
}

fn load_like(b: &mut Builder, access: Op, ty: Type) -> Op {
    let IndexedAccess { memref, indices, lanes } = IndexedAccess::of(b, access).expect("the op is an access");
    let indices = indices.unwrap_or_default();
    match lanes {
        Some(_) => vector::Load::build(b, memref, &indices, ty).0,
        None => memref::Load::build(b, memref, &indices).0,
    }
}
