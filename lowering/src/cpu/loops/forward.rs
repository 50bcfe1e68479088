//! Hands a stored value to the next iteration in a register, where that would load it again.
//!
//! A recurrence such as `a[i] = a[i - 1] + x` otherwise waits for memory in every step.

use spirula_dialects::arith::ArithBuild;
use spirula_dialects::interfaces::Wiring;
use spirula_dialects::memref::{self, MemRefBuild};
use spirula_dialects::{rt, scf};
use spirula_ir::prelude::*;

use super::edits::{carry, guarded, has_trips, is_in_bounds};
use crate::analysis::accesses::{Access, replace_op};
use crate::analysis::dependence::Dependences;
use crate::analysis::ranges::{Atom, Facts, Linear};
use crate::analysis::trips::{is_innermost, small_step};

/// Forwards the stores of an innermost loop whose iterations depend on each other. It has no checks.
pub(super) fn forward_stores(m: &mut Module, facts: &mut Facts, each: scf::For, accesses: &mut Vec<Access>) {
    if rt::may_run_in_lockstep(m, each.0) || rt::is_independent(m, each) || !is_innermost(m, each) {
        return;
    }
    for op in m.find_all::<memref::Load>(each.0) {
        let Some(load) = accesses.iter().find(|access| access.op == op.0).cloned() else { continue };
        let writes = accesses.iter().filter(|it| it.is_write && it.memref == load.memref && m.contains(each, it.op));
        let meeting: Vec<Access> =
            writes.filter(|write| !Dependences { m, facts, each }.never_meet(&load, write)).cloned().collect();
        if let [store] = &meeting[..] {
            forward(m, facts, each, &load, store, accesses);
        }
    }
}

/// Whether each iteration reads the element that the one before it wrote, and a new one each time.
fn is_one_step_behind(m: &Module, each: scf::For, read: &[Linear], written: &[Linear]) -> bool {
    let (counter, Some(step)) = (Atom::Value(each.induction_var(m)), small_step(m, each)) else { return false };
    let trails = |(read, written): (&Linear, &Linear)| {
        read.without(counter).is_fixed_in(m, each) && read.clone() + read.factor(counter) * i128::from(step) == *written
    };
    read.iter().any(|sum| sum.factor(counter) != 0) && read.iter().zip(written).all(trails)
}

/// Loads the first element ahead of the loop, and carries each stored value to the next iteration.
fn forward(
    m: &mut Module,
    facts: &mut Facts,
    each: scf::For,
    load: &Access,
    store: &Access,
    accesses: &mut Vec<Access>,
) -> Option<()> {
    let (counter, read) = (Atom::Value(each.induction_var(m)), load.subscripts.as_ref()?);
    let (stored, ty) = (m.cast::<memref::Store>(store.op)?.value(m), m.ty(m.result(load.op, 0)));
    let always_stores = m.parent_op(store.op) == Some(each.0);
    let is_outer_scalar = m.is_scalar(ty) && !m.is_defined_inside(load.memref, each);
    if !(always_stores && is_outer_scalar && is_one_step_behind(m, each, read, store.subscripts.as_ref()?)) {
        return None;
    }

    let b = &mut Builder::before(m, each);
    let (first, mut is_safe) = (facts.ranges.sum(b, each.lower_bound(b)), has_trips(b, facts, each)?);
    let place: Vec<Linear> = read.iter().map(|sum| sum.replaced(counter, first.clone())).collect();
    let indices: Values = place.iter().map(|sum| sum.build(b)).collect();
    if b.parent_op(load.op) != Some(each.0) {
        // The first iteration may have its reasons not to load.
        let is_inside = is_in_bounds(b, load.memref, &indices);
        is_safe = b.andi(is_safe, is_inside);
    }
    let mut first_load = None;
    let initial = guarded(b, is_safe, &[ty], |b| {
        let value = b.load(load.memref, &indices);
        first_load = b.defining_op(value);
        Values::from_elem(value, 1)
    });
    let (previous, end) = carry(b, each, initial[0]);
    Wiring::send_more(b, end, &[stored]);
    replace_op(b, facts, load.op, &[previous], accesses);
    accesses.extend(first_load.map(|op| Access { op, subscripts: None, ..load.clone() }));
    Some(())
}
