//! Work for the thread pool, and the hints about loops and branches that lead to it.
//!
//! Each hint is a discardable attribute, and it is always right to ignore or drop one.

use spirula_ir::prelude::*;

use super::{INDEPENDENT, THREADS_ONLY, is_independent, is_threads_only};

const LOCKSTEP: Key = Key::new("rt.lockstep");
const LANES: Key = Key::new("rt.lanes");
const LIKELY: Key = Key::new("rt.likely");

ops! {
    OPS;

    /// Calls `callee(begin, end, arguments...)` on the thread pool, for disjoint parts of the range
    /// from 0 up to `count`, and waits for them. Every part but the last has at least `grain` units.
    Spread = "rt.spread" (count: INDEX, grain: INDEX, arguments[*]: ANY) attrs(callee: FlatSymbolRefAttr)
        { syntax: "$callee `(` $count `,` $grain `)` (` ` `(` $arguments^ `:` type($arguments) `)`)? attr-dict",
          verify_symbols: verify_callee }
}

fn verify_callee(m: &Module, op: Spread, symbols: &mut SymbolTables) -> Result<()> {
    let callee = symbols.lookup(m, op, &[op.callee(m)]).filter(|&callee| m.has(callee, Traits::FUNCTION));
    let fits = |ty: &FunctionType| ty.results.is_empty() && ty.inputs == m.operand_types(op);
    ensure!(
        m,
        op,
        callee.is_some_and(|callee| fits(m.signature(callee))),
        "needs a function of two indices and its arguments, with no results"
    );
    Ok(())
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
    is_lockstep(m, op) || is_independent(m, op) && !is_threads_only(m, op)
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
