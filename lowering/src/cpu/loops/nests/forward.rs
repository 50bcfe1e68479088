//! Hands a stored value to the next iteration in a register, where that would load it again.
//!
//! A recurrence such as `a[i] = a[i - 1] + x` otherwise waits for memory in every step.
//!
//! ```text
//! for i in 1..n { a[i] = a[i - 1] + x }    =>    p = a[0];  for i in 1..n { p = p + x;  a[i] = p }
//! ```

use spirula_dialects::arith::ArithBuild;
use spirula_dialects::interfaces::Wiring;
use spirula_dialects::memref::{self, MemRefBuild};
use spirula_dialects::rt::Parallelism;
use spirula_dialects::scf;
use spirula_ir::prelude::*;

use super::Nest;
use crate::analysis::accesses::{ArrayRef, Subscripts};
use crate::analysis::ranges::{Atom, Linear};
use crate::analysis::trips::{constant_step, is_innermost};
use crate::cpu::loops::edits::{guarded, has_trips, is_in_bounds};
use crate::cpu::loops::reductions::combining_operation;

/// Forwards the stores of each innermost loop whose iterations depend on each other.
pub(super) fn forward_stores(nest: &mut Nest) {
    for each in nest.loops() {
        if Parallelism::of(nest.m, each) != Parallelism::SERIAL
            || !is_innermost(nest.m, each)
            || !nest.is_reorderable(each)
        {
            continue;
        }
        let mut has_forwarded = false;
        for op in nest.m.find_all::<memref::Load>(each.0) {
            let Some(load) = nest.access(op).cloned() else { continue };
            let mut writes = nest.accesses_in(each);
            writes.retain(|it| it.is_write && it.memref == load.memref && nest.may_meet(each, &load, it));
            if let [store] = &writes[..] {
                has_forwarded |= forward(nest, each, &load, store).is_some();
            }
        }
        // What is left may be a scan, which lanes can do.
        let mut positions = 0..nest.m.results(each).len();
        if has_forwarded
            && positions.all(|it| combining_operation(nest.m, each, it).is_some())
            && nest.is_independent(each)
        {
            Parallelism::INDEPENDENT.set(nest.m, each);
        }
    }
}

/// Whether each iteration reads the element that the one before it wrote, and a new one each time.
fn is_one_step_behind(m: &Module, each: scf::For, read: &[Linear], written: &[Linear]) -> bool {
    let (counter, Some(step)) = (Atom::Value(each.induction_var(m)), constant_step(m, each)) else { return false };
    let trails = |(read, written): (&Linear, &Linear)| {
        read.without(counter).is_fixed_in(m, each) && read.clone() + read.factor(counter) * i128::from(step) == *written
    };
    read.iter().any(|sum| sum.factor(counter) != 0) && read.iter().zip(written).all(trails)
}

/// Loads the first element ahead of the loop, and carries each stored value to the next iteration.
fn forward(nest: &mut Nest, each: scf::For, load: &ArrayRef, store: &ArrayRef) -> Option<()> {
    let (m, facts) = (&mut *nest.m, &mut *nest.facts);
    let (counter, read) = (Atom::Value(each.induction_var(m)), load.subscripts.as_ref()?);
    let (stored, ty) = (m.cast::<memref::Store>(store.op)?.value(m), m.ty(m.result(load.op, 0)));
    let always_stores = m.parent_op(store.op) == Some(each.0);
    let is_outer_scalar = m.is_scalar(ty) && !m.is_defined_inside(load.memref, each);
    if !(always_stores && is_outer_scalar && is_one_step_behind(m, each, read, store.subscripts.as_ref()?)) {
        return None;
    }

    let b = &mut Builder::before(m, each);
    let (first, mut is_safe) = (facts.ranges.sum(b, each.lower_bound(b)), has_trips(b, facts, each)?);
    let place: Subscripts = read.iter().map(|sum| sum.replaced(counter, first.clone())).collect();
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
    let (previous, end) = nest.carry(each, initial[0]);
    Wiring::send_more(&mut Builder::before(nest.m, each), end, &[stored]);
    nest.replace(load.op, &[previous]);
    nest.add(ArrayRef { op: first_load?, subscripts: Some(place), ..load.clone() });
    Some(())
}
