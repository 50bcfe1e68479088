//! What passes tell each other about loops and branches.
//!
//! Each hint is a discardable attribute, and it is always right to ignore or drop one.

use spirula_ir::prelude::*;

const INDEPENDENT: Key = Key::new("rt.independent");
const THREADS_ONLY: Key = Key::new("rt.threads_only");
const LOCKSTEP: Key = Key::new("rt.lockstep");
const LANES: Key = Key::new("rt.lanes");
const LIKELY: Key = Key::new("rt.likely");

/// Marks an `scf.for` in which no iteration touches memory that another writes. They may run in any
/// order or at once, as far as the values that the loop carries allow.
pub fn mark_independent(m: &mut Module, op: impl Into<Op>) {
    m.set_attr(op, INDEPENDENT, Attr::UNIT);
}

/// Whether [`mark_independent`] marked a loop.
pub fn is_independent(m: &Module, op: impl Into<Op>) -> bool {
    m.attr(op, INDEPENDENT).is_some()
}

/// Marks an independent loop that may be spread over threads, but not over lanes.
pub fn mark_threads_only(m: &mut Module, op: impl Into<Op>) {
    m.set_attr(op, THREADS_ONLY, Attr::UNIT);
}

/// Marks an `scf.for` whose iterations may run on the lanes of one thread, but not on several threads.
pub fn mark_lockstep(m: &mut Module, op: Op) {
    m.set_attr(op, LOCKSTEP, Attr::UNIT);
}

/// Whether [`mark_lockstep`] marked a loop.
pub fn is_lockstep(m: &Module, op: Op) -> bool {
    m.attr(op, LOCKSTEP).is_some()
}

/// Whether a loop's iterations may run on lanes, for either reason.
pub fn may_run_in_lockstep(m: &Module, op: Op) -> bool {
    is_lockstep(m, op) || is_independent(m, op) && m.attr(op, THREADS_ONLY).is_none()
}

/// Says on how many lanes a loop is to run.
pub fn set_lanes(m: &mut Module, op: Op, lanes: i64) {
    let lanes = m.int_attr(Type::I64, lanes);
    m.set_attr(op, LANES, lanes);
}

/// What [`set_lanes`] said.
pub fn lanes(m: &Module, op: Op) -> Option<i64> {
    m.attr_value::<I64Attr>(op, LANES)
}

/// Makes a loop an ordinary one, which no pass spreads over threads or lanes.
pub fn clear_loop_marks(m: &mut Module, op: Op) {
    if m.discardable_attrs(op).is_some() {
        [INDEPENDENT, THREADS_ONLY, LOCKSTEP, LANES].into_iter().for_each(|mark| m.remove_attr(op, mark));
    }
}

/// Marks an `scf.if` whose else branch is rarely taken.
pub fn mark_likely(m: &mut Module, op: Op) {
    m.set_attr(op, LIKELY, Attr::UNIT);
}

/// Whether [`mark_likely`] marked a branch.
pub fn is_likely(m: &Module, op: Op) -> bool {
    m.attr(op, LIKELY).is_some()
}
