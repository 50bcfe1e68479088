//! Swaps the two innermost loops of a tile if the outer one updates the same row again and again.
//!
//! Each element then gets all of its updates at once, in their order, and stays in a register
//! meanwhile. What is only read is now walked across its rows, which is cheap only within a tile.

use spirula_dialects::{memref, rt, scf};
use spirula_ir::prelude::*;

use crate::analysis::accesses::Access;
use crate::analysis::ranges::{Atom, Linear, Ranges};
use crate::analysis::trips::most_trips;
use crate::analysis::trips::{has_unit_step, is_short};
use crate::cpu::CpuTarget;
use crate::transform;

/// The most trips of either loop.
const LONGEST_TILE: i128 = 128;
/// The ops ahead of the inner loop move into it, so there must be few.
const MOST_SUNK_OPS: usize = 8;

/// Swaps `outer` with the loop that its body ends in, if that is safe and pays. `accesses` are those inside it.
pub(super) fn interchange(
    m: &mut Module,
    target: &CpuTarget,
    ranges: &mut Ranges,
    outer: scf::For,
    accesses: &[&Access],
) -> Option<()> {
    let [ahead @ .., last] = &ops_of(m, outer)[..] else { return None };
    let inner = m.cast::<scf::For>(*last)?;
    let updates = ops_of(m, inner);
    let is_plain = |&op: &Op| {
        m.regions(op).is_empty() && m.has(op, Traits::NO_EFFECTS)
            || matches!(m.kind(op), memref::Load::KIND | memref::Store::KIND)
    };
    let mut is_tile = |each: scf::For, fewest: i128| {
        let is_simple = has_unit_step(m, each) && m.results(each).is_empty() && !is_short(m, each);
        is_simple && (fewest..=LONGEST_TILE).contains(&most_trips(m, ranges, each))
    };
    let may_swap = ahead.len() <= MOST_SUNK_OPS
        && ahead.iter().chain(&updates).all(is_plain)
        && is_tile(outer, 1)
        && is_tile(inner, target.max_lanes().into())
        && !rt::may_run_in_lockstep(m, outer.0)
        && !m.operands(inner).iter().any(|&bound| m.is_defined_inside(bound, outer))
        && updates_one_row(m, outer, inner, accesses);
    if !may_swap {
        return None;
    }

    let b = &mut Builder::before(m, inner);
    updates.into_iter().for_each(|op| _ = b.insert(op));
    b.go_before(outer);
    b.insert(inner);
    b.point = b.start_of(b.body(inner));
    b.insert(outer);
    // An element stays in a register only if its indices are computed ahead of the loop.
    transform::licm(m, inner.0).ok()
}

fn ops_of(m: &Module, each: scf::For) -> Vec<Op> {
    m.ops_before_terminator(m.body(each)).collect()
}

/// Whether each count of `inner` has one element of each written memref to itself, whatever the count of `outer`.
fn updates_one_row(m: &Module, outer: scf::For, inner: scf::For, accesses: &[&Access]) -> bool {
    let counter = Atom::Value(inner.induction_var(m));
    let is_fixed = |sum: &Linear| sum.without(counter).is_fixed_in(m, outer);
    let is_private = |write: &&Access| {
        let follows_counter =
            |sums: &[Linear]| sums.iter().all(is_fixed) && sums.iter().any(|it| it.factor(counter) != 0);
        write.subscripts.as_deref().is_some_and(follows_counter)
            && accesses.iter().all(|other| other.memref != write.memref || other.subscripts == write.subscripts)
    };
    let mut writes = accesses.iter().filter(|access| access.is_write).peekable();
    writes.peek().is_some() && writes.all(is_private)
}
