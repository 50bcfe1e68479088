//! Keeps an element in a register while a loop reads and writes it.

use spirula_dialects::arith::{ArithBuild, CmpIPredicate};
use spirula_dialects::interfaces::Wiring;
use spirula_dialects::memref::{self, MemRefBuild};
use spirula_dialects::scf::{self, ScfBuild};
use spirula_dialects::{rt, vector};
use spirula_ir::prelude::*;
use spirula_ir::rewrite::Effects;

use super::accesses::{Access, operands_of};
use super::dependence::Dependences;
use crate::ranges::Facts;

/// More values would only be spilled again.
const MOST_PROMOTED: usize = 8;

/// Moves the loads and stores of each fixed place out of a loop, and keeps `accesses` up to date.
pub(super) fn keep_in_registers(m: &mut Module, facts: &mut Facts, each: scf::For, accesses: &mut Vec<Access>) {
    // The user's parallel loop may not carry a value.
    let may_carry = !rt::is_independent(m, each);
    let candidates: Vec<Op> = m.ops(m.body(each)).filter(|&op| is_fixed_access(m, each, op)).collect();
    let mut promoted = 0;
    for op in candidates {
        let Some(first) = accesses.iter().find(|access| access.op == op && m.contains(each, op)).cloned() else {
            continue;
        };
        let related = accesses.iter().filter(|access| access.memref == first.memref && m.contains(each, access.op));
        let (group, others): (Vec<&Access>, Vec<&Access>) =
            related.partition(|access| m.parent_op(access.op) == Some(each.0) && is_same_place(m, access.op, op));
        let is_written = group.iter().any(|access| access.is_write);
        let mut conflicts = others.into_iter().filter(|other| is_written || other.is_write);
        if conflicts.all(|other| Dependences { m, facts, each }.never_meet(&first, other)) && (may_carry || !is_written)
        {
            let group: Vec<Op> = group.iter().map(|access| access.op).collect();
            let Some(moved) = promote(&mut Builder::before(m, each), facts, each, &group) else { continue };
            accesses.retain(|access| !m.is_erased(access.op));
            accesses.extend(moved.into_iter().map(|op| Access {
                op,
                is_write: m.has(op, Traits::WRITES),
                ..first.clone()
            }));
            promoted += 1;
        }
        if promoted == MOST_PROMOTED {
            break;
        }
    }
}

fn is_fixed_access(m: &Module, each: scf::For, op: Op) -> bool {
    let Some((memref, Some(indices), _)) = operands_of(m, op) else { return false };
    let ty = m.ty(moved_value(m, op));
    (m.is_scalar(ty) || m.as_vector(ty).is_some())
        && !indices.into_iter().chain([memref]).any(|it| m.is_defined_inside(it, each))
}

/// What a load gives, or a store takes.
fn moved_value(m: &Module, access: Op) -> Value {
    m.results(access).get(0).unwrap_or_else(|| m.operand(access, 0))
}

fn is_same_place(m: &Module, a: Op, b: Op) -> bool {
    operands_of(m, a).is_some_and(|place| place.1.is_some() && Some(place) == operands_of(m, b))
        && m.ty(moved_value(m, a)) == m.ty(moved_value(m, b))
}

/// Returns the accesses that it puts around the loop.
fn promote(b: &mut Builder, facts: &mut Facts, each: scf::For, group: &[Op]) -> Option<Vec<Op>> {
    let mut group = group.to_vec();
    let order: Vec<Op> = b.ops(b.body(each)).collect();
    group.sort_by_key(|op| order.iter().position(|it| it == op));
    let (ty, store) = (b.ty(moved_value(b, group[0])), group.iter().copied().find(|&op| b.has(op, Traits::WRITES)));
    let earlier_store = store_just_before(b, each, group[0]);
    let is_safe = if earlier_store.is_some() { b.const_bool(true) } else { is_reached(b, facts, each, group[0])? };

    let mut moved = Vec::new();
    let initial = match earlier_store {
        Some(earlier) => b.operand(earlier, 0),
        None => guarded(b, is_safe, &[ty], |b| {
            moved.push(load_like(b, group[0], ty));
            b.results(moved[0]).to_values()
        })[0],
    };
    let mut wiring = Wiring::of(b, each.0).remove(0);
    let mut current = initial;
    if let Some(store) = store {
        wiring.widen(b, &[ty]);
        Wiring::send_more(b, each.0, &[initial]);
        current = wiring.argument(b, wiring.width - 1).expect("a loop carries values in its body");
        let last = b.result(each, wiring.width - 1);
        b.point = b.after(each);
        guarded(b, is_safe, &[], |b| {
            moved.push(b.clone_op(store, &mut Mapping::new()));
            b.set_operand(moved[moved.len() - 1], 0, last);
            Values::new()
        });
        earlier_store.into_iter().for_each(|overwritten| b.erase(overwritten));
    }
    for op in group {
        if b.has(op, Traits::WRITES) {
            current = b.operand(op, 0);
            b.erase(op);
        } else {
            b.replace(op, &[current]);
        }
    }
    if store.is_some() {
        Wiring::send_more(b, wiring.senders[1], &[current]);
    }
    Some(moved)
}

/// The store to the same place that precedes a loop, with nothing in between that could tell.
fn store_just_before(m: &Module, each: scf::For, access: Op) -> Option<Op> {
    const REACH: usize = 32;
    let mut earlier = std::iter::successors(m.prev_op(each), |&op| m.prev_op(op)).take(REACH);
    let touches_memory = |&op: &Op| m.may_have(op, Effects::READ | Effects::WRITE);
    earlier.find(touches_memory).filter(|&op| m.has(op, Traits::WRITES) && is_same_place(m, op, access))
}

/// Whether the place may be touched ahead of the loop: the loop runs, and no check in it could object.
fn is_reached(b: &mut Builder, facts: &mut Facts, each: scf::For, access: Op) -> Option<Value> {
    let scf::Steps { lower, upper, step } = each.steps(b);
    let (Some(..=64), false) = (b.int_width(b.ty(step)), each.unsigned_cmp(b)) else { return None };
    let mut conditions = vec![b.cmpi(CmpIPredicate::Slt, lower, upper), b.with_const(CmpIPredicate::Sgt, step, 0)];
    let mut before =
        b.ops(b.body(each)).take_while(|&op| op != access).flat_map(|op| std::iter::once(op).chain(b.descendants(op)));
    if before.any(|op| b.is::<rt::Check>(op)) {
        drop(before);
        let (memref, indices) =
            memref::accessed_element(b, access).map(|(memref, indices)| (memref, Values::from(indices)))?;
        // The check of a view may be among those that have not run yet.
        memref::view_source(b, memref).is_none().then_some(())?;
        for (dim, index) in indices.into_iter().enumerate() {
            let size = b.dim(memref, dim);
            conditions.push(b.cmpi(CmpIPredicate::Ult, index, size));
        }
    }
    conditions.retain(|&condition| !facts.holds(b, condition));
    Some(conditions.into_iter().fold(b.const_bool(true), |all, condition| b.andi(all, condition)))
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
fn guarded(b: &mut Builder, condition: Value, types: &[Type], build: impl FnOnce(&mut Builder) -> Values) -> Values {
    if b.constant(condition) == Some(Attr::TRUE) {
        return build(b);
    }
    b.if_else(condition, types, |b| build(b), |b| types.iter().map(|&ty| b.const_zero(ty)).collect())
}
