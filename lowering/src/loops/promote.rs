//! Keeps an element in a register while a loop reads and writes it.

use spirula_dialects::arith::{ArithBuild, CmpIPredicate};
use spirula_dialects::interfaces::{Wiring, is_speculatable};
use spirula_dialects::memref::{self, MemRefBuild};
use spirula_dialects::scf::{self, ScfBuild};
use spirula_dialects::{rt, vector};
use spirula_ir::prelude::*;
use spirula_ir::rewrite::Effects;

use super::accesses::{Access, moved_value, operands_of, replace_op};
use super::dependence::Dependences;
use crate::ranges::Facts;

/// More values would only be spilled again.
const MOST_PROMOTED: usize = 8;

/// Moves the loads and stores of each fixed place out of a loop, and keeps `accesses` up to date.
/// Says whether there were any.
pub(super) fn keep_in_registers(m: &mut Module, facts: &mut Facts, each: scf::For, accesses: &mut Vec<Access>) -> bool {
    // The user's parallel loop may not carry a value.
    let may_carry = !rt::is_independent(m, each);
    let mut promoted = 0;
    for op in m.ops(m.body(each)).collect::<Vec<_>>() {
        let is_candidate = promoted < MOST_PROMOTED && !m.is_erased(op) && is_fixed_access(m, each, op);
        let Some(first) = accesses.iter().find(|access| is_candidate && access.op == op).cloned() else { continue };
        let related = accesses.iter().filter(|access| access.memref == first.memref && m.contains(each, access.op));
        let (group, others): (Vec<&Access>, Vec<&Access>) =
            related.partition(|access| m.parent_op(access.op) == Some(each.0) && is_same_place(m, access.op, op));
        let is_written = group.iter().any(|access| access.is_write);
        let mut conflicts = others.into_iter().filter(|other| is_written || other.is_write);
        if conflicts.all(|other| Dependences { m, facts, each }.never_meet(&first, other)) && (may_carry || !is_written)
        {
            promoted += usize::from(promote(&mut Builder::before(m, each), facts, each, first, accesses).is_some());
        }
    }
    promoted > 0
}

fn is_fixed_access(m: &Module, each: scf::For, op: Op) -> bool {
    let Some((memref, Some(indices), _)) = operands_of(m, op) else { return false };
    let ty = m.ty(moved_value(m, op));
    (m.is_scalar(ty) || m.as_vector(ty).is_some())
        && !indices.into_iter().chain([memref]).any(|it| m.is_defined_inside(it, each))
}

fn is_same_place(m: &Module, a: Op, b: Op) -> bool {
    operands_of(m, a).is_some_and(|place| place.1.is_some() && Some(place) == operands_of(m, b))
        && m.ty(moved_value(m, a)) == m.ty(moved_value(m, b))
}

fn promote(
    b: &mut Builder,
    facts: &mut Facts,
    each: scf::For,
    first: Access,
    accesses: &mut Vec<Access>,
) -> Option<()> {
    let group: Vec<Op> = b.ops(b.body(each)).filter(|&op| is_same_place(b, op, first.op)).collect();
    let (ty, store) = (b.ty(moved_value(b, group[0])), group.iter().copied().find(|&op| b.has(op, Traits::WRITES)));
    let earlier_store = store_just_before(b, each, group[0]);
    let is_safe = if earlier_store.is_some() { b.const_bool(true) } else { is_reached(b, facts, each, group[0])? };

    let mut current = match earlier_store {
        Some(earlier) => b.operand(earlier, 0),
        None => guarded(b, is_safe, &[ty], |b| {
            let op = load_like(b, group[0], ty);
            accesses.push(Access { op, is_write: false, ..first.clone() });
            b.results(op).to_values()
        })[0],
    };
    let mut end = None;
    if let Some(store) = store {
        let carried = carry(b, each, current);
        (current, end, b.point) = (carried.0, Some(carried.1), b.after(each));
        guarded(b, is_safe, &[], |b| {
            let (op, last) = (b.clone_op(store, &mut Mapping::new()), b.result(each, b.results(each).len() - 1));
            b.set_operand(op, 0, last);
            accesses.push(Access { op, is_write: true, ..first });
            Values::new()
        });
        earlier_store.into_iter().for_each(|overwritten| b.erase(overwritten));
    }
    for op in group {
        if b.has(op, Traits::WRITES) {
            current = b.operand(op, 0);
            b.erase(op);
        } else {
            replace_op(b, facts, op, &[current], accesses);
        }
    }
    accesses.retain(|access| !b.is_erased(access.op));
    match end {
        Some(end) => Wiring::send_more(b, end, &[current]),
        None => hoist_users(b, each, current),
    }
    Some(())
}

/// Lets a loop carry one more value. Returns that, and the terminator that has yet to yield the next.
pub(super) fn carry(b: &mut Builder, each: scf::For, initial: Value) -> (Value, Op) {
    let (mut wiring, ty) = (Wiring::of(b, each.0).remove(0), b.ty(initial));
    wiring.widen(b, &[ty]);
    Wiring::send_more(b, each.0, &[initial]);
    (each.iter_args(b)[wiring.width - 1], wiring.senders[1])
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
    const REACH: usize = 32;
    let mut earlier = std::iter::successors(m.prev_op(each), |&op| m.prev_op(op)).take(REACH);
    let touches_memory = |&op: &Op| m.may_have(op, Effects::READ | Effects::WRITE);
    earlier.find(touches_memory).filter(|&op| m.has(op, Traits::WRITES) && is_same_place(m, op, access))
}

/// Whether a loop runs at least once.
pub(super) fn has_trips(b: &mut Builder, facts: &mut Facts, each: scf::For) -> Option<Value> {
    let scf::Steps { lower, upper, step } = each.steps(b);
    let (Some(..=64), false) = (b.int_width(b.ty(step)), each.unsigned_cmp(b)) else { return None };
    let mut conditions = vec![b.cmpi(CmpIPredicate::Slt, lower, upper), b.with_const(CmpIPredicate::Sgt, step, 0)];
    conditions.retain(|&condition| !facts.holds(b, condition));
    Some(conditions.into_iter().fold(b.const_bool(true), |all, condition| b.andi(all, condition)))
}

pub(super) fn is_in_bounds(b: &mut Builder, memref: Value, indices: &[Value]) -> Value {
    indices.iter().enumerate().fold(b.const_bool(true), |all, (dim, &index)| {
        let size = b.dim(memref, dim);
        let is_inside = b.cmpi(CmpIPredicate::Ult, index, size);
        b.andi(all, is_inside)
    })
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
    let (memref, indices, lanes) = operands_of(b, access).expect("the op is an access");
    let indices = indices.unwrap_or_default();
    match lanes {
        Some(_) => vector::Load::build(b, memref, &indices, ty).0,
        None => memref::Load::build(b, memref, &indices).0,
    }
}

/// Builds ops that run only if a condition holds. Otherwise their values are zero.
pub(super) fn guarded(
    b: &mut Builder,
    condition: Value,
    types: &[Type],
    build: impl FnOnce(&mut Builder) -> Values,
) -> Values {
    if b.constant(condition) == Some(Attr::TRUE) {
        return build(b);
    }
    b.if_else(condition, types, |b| build(b), |b| types.iter().map(|&ty| b.const_zero(ty)).collect())
}
