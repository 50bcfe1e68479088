//! Hands an element to the next iteration in a register, where that would load it again.
//!
//! A recurrence such as `a[i] = a[i - 1] + x` otherwise waits for memory in every step. So does a search that keeps
//! only the place of its best element.
//!
//! ```text
//! for i in 1..n { a[i] = a[i - 1] + x }    =>    p = a[0];  for i in 1..n { p = p + x;  a[i] = p }
//!
//! for i { if a[i] < a[m] { m = i } }       =>    p = a[m];  for i { if a[i] < p { m = i;  p = a[i] } }
//! ```

use spirula_dialects::arith::{self, ArithBuild};
use spirula_dialects::interfaces::Wiring;
use spirula_dialects::memref::{self, MemRefBuild};
use spirula_dialects::rt::Parallelism;
use spirula_dialects::scf;
use spirula_ir::prelude::*;

use super::Nest;
use super::promote::track_element;
use crate::analysis::accesses::{ArrayRef, Subscripts, moved_value};
use crate::analysis::dependence::Distance;
use crate::analysis::ranges::Atom;
use crate::analysis::trips::{constant_step, is_innermost};
use crate::cpu::loops::edits::{guarded, has_trips, is_in_bounds};
use crate::cpu::loops::reductions::combining_operation;

/// Forwards the elements of each innermost loop whose iterations depend on each other.
pub(super) fn forward_elements(nest: &mut Nest) {
    for each in nest.loops() {
        if !is_innermost(nest.m, each) || !nest.knows_all_accesses(each) {
            continue;
        }
        let is_recurrent = Parallelism::of(nest.m, each) == Parallelism::SERIAL && !nest.may_fail(each.0);
        let mut has_forwarded = false;
        for op in nest.m.find_all::<memref::Load>(each.0) {
            let Some(load) = nest.access(op).cloned() else { continue };
            if !nest.m.is_scalar(nest.m.ty(op.result(nest.m))) || nest.m.is_defined_inside(load.memref, each) {
                continue;
            }
            if is_recurrent && follow_counter(nest, each, &load).is_some() {
                has_forwarded = true;
            } else {
                _ = (0..nest.m.results(each).len()).find_map(|position| follow_choice(nest, each, &load, position));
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

/// The subscripts with `new` in place of `old`, if that is all that moves them in a loop.
fn moved(nest: &mut Nest, each: scf::For, place: &Subscripts, old: Value, new: Value) -> Option<Subscripts> {
    let (old, new) = (Atom::Value(old), nest.facts.ranges.sum(nest.m, new));
    let moves = place.iter().any(|sum| sum.factor(old) != 0);
    (moves && place.iter().all(|sum| sum.without(old).is_fixed_in(nest.m, each))).then_some(())?;
    Some(place.iter().map(|sum| sum.replaced(old, new.clone())).collect::<Subscripts>())
        .filter(|place| place.iter().all(|sum| sum.is_within_limits()))
}

/// Forwards a load whose element the iteration before has accessed, and may have written.
fn follow_counter(nest: &mut Nest, each: scf::For, load: &ArrayRef) -> Option<()> {
    let (counter, step, read) = (each.induction_var(nest.m), constant_step(nest.m, each)?, load.subscripts.as_ref()?);
    let first = moved(nest, each, read, counter, each.lower_bound(nest.m))?;
    let next: Subscripts =
        read.iter().map(|sum| sum.clone() + sum.factor(Atom::Value(counter)) * i128::from(step)).collect();
    let is_next = |access: &ArrayRef| access.lanes == 1 && access.subscripts.as_ref() == Some(&next);

    let mut related = nest.accesses_in(each);
    related.retain(|access| access.memref == load.memref);
    let m = &*nest.m;
    let is_sure =
        |access: &ArrayRef| m.parent_op(access.op) == Some(each.0) && m.is_scalar(m.ty(moved_value(m, access.op)));
    let anchor = related.iter().rposition(|access| is_next(access) && is_sure(access))?;
    let earlier = &related[..related.iter().position(|access| access.op == load.op)?];
    let (stores, others): (Vec<ArrayRef>, _) =
        related[anchor + 1..].iter().filter(|it| it.is_write).cloned().partition(is_next);
    let is_stored = related[anchor].is_write || !stores.is_empty();
    let are_plain = stores.iter().all(|store| m.is::<memref::Store>(store.op));
    let mut may_change = |held: &ArrayRef, between: &[ArrayRef]| {
        let writes: Vec<ArrayRef> = between.iter().filter(|it| it.is_write).cloned().collect();
        nest.may_depend(each, [std::slice::from_ref(held), &writes], &[Distance::same(each)])
    };
    (is_stored && are_plain && !may_change(load, earlier) && !may_change(&related[anchor], &others)).then_some(())?;

    carry_element(nest, each, load, first, |nest, _| {
        let (anchor, stores) = (related[anchor].op, stores.iter().map(|store| store.op).collect::<Vec<_>>());
        track_element(nest, nest.m.next_op(anchor), &stores, moved_value(nest.m, anchor))
    })
}

/// Forwards a load at a carried index, which an iteration either keeps or replaces with one that it has loaded at.
fn follow_choice(nest: &mut Nest, each: scf::For, load: &ArrayRef, position: usize) -> Option<()> {
    let m = &*nest.m;
    let (index, chosen) = (each.iter_args(m)[position], scf::yielded(m, m.body(each))[position]);
    let Definition::Result(choice, result) = m.definition(chosen) else { return None };
    let candidates = match m.cast::<scf::If>(choice) {
        Some(branch) => [branch.then_block(m), branch.else_block(m)?].map(|arm| scf::yielded(m, arm)[result]),
        None => m.cast::<arith::Select>(choice).map(|select| [1, 2].map(|at| m.operand(select, at)))?,
    };
    m.int_width(m.ty(index)).filter(|&width| width <= 64 && m.parent_op(choice) == Some(each.0))?;
    // The indices of a view are not those of its source, and its check may not have run before the loop.
    (memref::Load(load.op).memref(m) == load.memref && memref::view_source(m, load.memref).is_none()).then_some(())?;
    let kept = candidates.iter().position(|&candidate| candidate == index)?;
    nest.accesses_in(each).iter().all(|access| !access.is_write || access.memref != load.memref).then_some(())?;

    let place_of = |nest: &mut Nest, op: Op| -> Subscripts {
        memref::Load(op).indices(nest.m).into_iter().map(|it| nest.facts.ranges.sum(nest.m, it)).collect()
    };
    let place = place_of(nest, load.op);
    let [first, new] =
        [each.init_args(nest.m)[position], candidates[1 - kept]].map(|it| moved(nest, each, &place, index, it));
    let ahead = nest.m.ops(nest.m.body(each)).take_while(|&op| op != choice);
    let loads: Vec<memref::Load> = ahead.filter_map(|op| nest.m.cast(op)).collect();
    let new = loads.into_iter().find(|it| it.memref(nest.m) == load.memref && Some(place_of(nest, it.0)) == new)?;

    carry_element(nest, each, load, first?, |nest, held| {
        let mut elements = [new.result(nest.m); 2];
        elements[kept] = held;
        match nest.m.cast::<scf::If>(choice) {
            Some(branch) => nest.add_result(branch, elements),
            None => {
                let b = &mut Builder::before(nest.m, choice);
                b.select(b.operand(choice, 0), elements[0], elements[1])
            }
        }
    })
}

/// Replaces a load with a carried value. That starts as the element at `first`, and `next` says what it becomes.
fn carry_element(
    nest: &mut Nest,
    each: scf::For,
    load: &ArrayRef,
    first: Subscripts,
    next: impl FnOnce(&mut Nest, Value) -> Value,
) -> Option<()> {
    let is_sure_to_load = nest.m.parent_op(load.op) == Some(each.0) && !nest.may_fail(each.0);
    let b = &mut Builder::before(nest.m, each);
    let (ty, mut is_safe) = (b.ty(b.result(load.op, 0)), has_trips(b, nest.facts, each)?);
    let indices: Values = first.iter().map(|sum| sum.build(b)).collect();
    if !is_sure_to_load {
        let is_inside = is_in_bounds(b, load.memref, &indices);
        is_safe = b.andi(is_safe, is_inside);
    }
    let mut first_load = None;
    let initial = guarded(b, is_safe, &[ty], |b| {
        let value = b.load(load.memref, &indices);
        first_load = b.defining_op(value);
        Values::from_elem(value, 1)
    });
    nest.add(ArrayRef { op: first_load?, subscripts: load.subscripts.as_ref().map(|_| first), ..load.clone() });
    let (held, end) = nest.carry(each, initial[0]);
    let next = next(nest, held);
    Wiring::send_more(&mut Builder::before(nest.m, each), end, &[next]);
    nest.replace(load.op, &[held]);
    Some(())
}
