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
        for op in nest.m.descendants(each).filter(|&op| is_own(nest.m, each, op)).collect::<Vec<_>>() {
            if promoted < MAX_PROMOTED
                && !nest.m.is_erased(op)
                && is_fixed_access(nest.m, each, op)
                && let Some(first) = nest.access(op).cloned()
                && let Some(group) = promotable_group(nest, each, &first)
            {
                promoted += usize::from(promote(nest, each, first, &group).is_some());
            }
        }
        if promoted > 0 {
            // An index that was loaded may be fixed now, and so have bounds.
            checks::hoist_checks(nest.m, nest.facts, each, |_, _| true);
        }
    }
}

/// Whether nothing but branches lies between a loop and an op inside it.
fn is_own(m: &Module, each: scf::For, op: Op) -> bool {
    m.ancestors(op).find(|&it| !m.is::<scf::If>(it)) == Some(each.0)
}

/// The accesses that name the same element as `first`, outside any inner loop, if no others could tell.
fn promotable_group(nest: &mut Nest, each: scf::For, first: &ArrayRef) -> Option<Vec<Op>> {
    let m = &*nest.m;
    let related = nest.accesses_in(each).into_iter().filter(|access| access.memref == first.memref);
    let (group, others): (Vec<ArrayRef>, Vec<ArrayRef>) =
        related.partition(|access| is_same_place(m, access.op, first.op) && is_own(m, each, access.op));
    let is_written = group.iter().any(|access| access.is_write);
    // The user's parallel loop may not carry a value.
    let may_carry = !is_written || !rt::is_independent(m, each);
    // An element that only some arm touches may be out of bounds, or one that must not be written.
    let is_sure = |access: &ArrayRef| m.parent_op(access.op) == Some(each.0);
    let is_allowed = is_sure(first) && group.iter().any(|access| is_sure(access) && access.is_write == is_written)
        || store_just_before(nest, each, first).is_some();
    let is_seen = |other: &ArrayRef| (is_written || other.is_write) && nest.may_meet(each, first, other);
    (may_carry && is_allowed && !others.iter().any(is_seen)).then(|| group.iter().map(|access| access.op).collect())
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
fn promote(nest: &mut Nest, each: scf::For, first: ArrayRef, group: &[Op]) -> Option<()> {
    let earlier_store = store_just_before(nest, each, &first);
    let b = &mut Builder::before(nest.m, each);
    let stores: Vec<Op> = group.iter().copied().filter(|&op| b.has(op, Traits::WRITES)).collect();
    let ty = b.ty(moved_value(b, first.op));
    let is_safe = if earlier_store.is_some() { b.const_bool(true) } else { is_reached(b, nest.facts, each, first.op)? };

    let mut added = Vec::new();
    let mut current = match earlier_store {
        Some(earlier) => b.operand(earlier, 0),
        None => guarded(b, is_safe, &[ty], |b| {
            let op = load_like(b, first.op, ty);
            added.push(ArrayRef { op, is_write: false, ..first.clone() });
            b.results(op).to_values()
        })[0],
    };
    let mut end = None;
    if let Some(&store) = stores.first() {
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
    current = track_element(nest, nest.m.first_op(nest.m.body(each)), group, current);
    stores.into_iter().for_each(|store| nest.m.erase(store));
    match end {
        Some(end) => Wiring::send_more(&mut Builder::before(nest.m, each), end, &[current]),
        None => hoist_users(nest.m, each, current),
    }
    Some(())
}

/// What an element that `held` a value holds once the ops from `first` on have run. Of these `accesses` to it, the
/// loads are replaced.
pub(super) fn track_element(nest: &mut Nest, first: Option<Op>, accesses: &[Op], mut held: Value) -> Value {
    for op in std::iter::successors(first, |&op| nest.m.next_op(op)).collect::<Vec<_>>() {
        if let Some(branch) = nest.m.cast::<scf::If>(op) {
            let arms = [Some(branch.then_block(nest.m)), branch.else_block(nest.m)];
            let ends = arms.map(|arm| track_element(nest, arm.and_then(|arm| nest.m.first_op(arm)), accesses, held));
            if ends != [held; 2] {
                held = nest.add_result(branch, ends);
            }
        } else if accesses.contains(&op) && nest.m.has(op, Traits::WRITES) {
            held = nest.m.operand(op, 0);
        } else if accesses.contains(&op) {
            nest.replace(op, &[held]);
        }
    }
    held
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
fn store_just_before(nest: &Nest, each: scf::For, access: &ArrayRef) -> Option<Op> {
    const MAX_DISTANCE: usize = 32;
    let m = &*nest.m;
    let mut earlier = std::iter::successors(m.prev_op(each), |&op| m.prev_op(op)).take(MAX_DISTANCE);
    let is_blind = |op: Op| match nest.access(op) {
        Some(other) => !other.is_write && other.memref != access.memref,
        None => m.is::<scf::If>(op) || !m.may_have(op, Effects::READ | Effects::WRITE),
    };
    let could_tell = |&op: &Op| !m.descendants(op).chain([op]).all(is_blind);
    earlier.find(could_tell).filter(|&op| m.has(op, Traits::WRITES) && is_same_place(m, op, access.op))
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
