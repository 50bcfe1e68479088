//! Hands a stored value to the next iteration in a register, where that would load it again.
//!
//! A recurrence such as `a[i] = a[i - 1] + x` otherwise waits for memory in every step.

use spirula_dialects::arith::ArithBuild;
use spirula_dialects::interfaces::Wiring;
use spirula_dialects::memref::{self, MemRefBuild};
use spirula_dialects::{rt, scf};
use spirula_ir::prelude::*;

use super::accesses::{Access, replace_op};
use super::dependence::Dependences;
use super::promote::{carry, guarded, has_trips, is_in_bounds};
use crate::ranges::{Atom, Facts, Linear};

/// Forwards the stores of an innermost loop whose iterations depend on each other. It has no checks.
pub(super) fn forward_stores(m: &mut Module, facts: &mut Facts, each: scf::For, accesses: &mut Vec<Access>) {
    let is_simple = |op| m.regions(op).is_empty() || m.is::<scf::If>(op);
    if rt::may_run_in_lockstep(m, each.0) || rt::is_independent(m, each) || !m.descendants(each).all(is_simple) {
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

fn forward(
    m: &mut Module,
    facts: &mut Facts,
    each: scf::For,
    load: &Access,
    store: &Access,
    accesses: &mut Vec<Access>,
) -> Option<()> {
    let (counter, step) =
        (Atom::Value(each.induction_var(m)), m.constant_int(each.step(m)).filter(|step| (1..1 << 24).contains(step))?);
    let (read, written) = (load.subscripts.as_ref()?, store.subscripts.as_ref()?);
    let is_fixed =
        |sum: &Linear| sum.without(counter).terms.iter().all(|term| !m.is_defined_inside(term.0.value(), each));
    let is_one_step_behind = |(read, written): (&Linear, &Linear)| {
        is_fixed(read) && read.clone() + read.factor(counter) * i128::from(step) == *written
    };
    let (stored, ty) = (m.cast::<memref::Store>(store.op)?.value(m), m.ty(m.result(load.op, 0)));
    let always_stores =
        m.parent_op(store.op) == Some(each.0) && m.is_scalar(ty) && !m.is_defined_inside(load.memref, each);
    let moves = read.iter().any(|sum| sum.factor(counter) != 0);
    (always_stores && moves && read.iter().zip(written).all(is_one_step_behind)).then_some(())?;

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
