//! Brings the stores of an iteration to the fields of one record together, so that lanes can make one access of them.
//!
//! ```text
//! for i { for c in 0..2 { b[i, c] = a[i, c] } }    =>    for i { x = a[i, 0];  y = a[i, 1];  b[i, 0] = x;  b[i, 1] = y }
//! ```
//!
//! Later passes do not know that `a` and `b` are disjoint, and could move no load past a store.

use spirula_dialects::{memref, rt, scf};
use spirula_ir::prelude::*;

use super::redundant::may_overlap;
use super::{Nest, jam};
use crate::analysis::accesses::IndexedAccess;
use crate::analysis::trips::{has_unit_step, is_innermost, is_short};
use crate::cpu::loops::unroll::MAX_UNROLLED_OPS;

pub(super) fn cluster_stores(nest: &mut Nest) {
    for each in nest.loops() {
        let m = &*nest.m;
        if m.is_erased(each) || is_short(m, each) || !rt::may_run_in_lockstep(m, each) || !nest.is_leaf(each) {
            continue;
        }
        let mut stores = nest.accesses_in(each);
        stores.retain(|access| access.is_write);
        if nest.is_reorderable(each) && !nest.are_contiguous(&stores, each) {
            let m = &*nest.m;
            let outer = m.children(each).filter(|&op| m.descendants(op).any(|op| m.is::<memref::Store>(op)));
            let ops = outer.flat_map(|op| std::iter::once(op).chain(m.descendants(op)));
            for inner in ops.filter_map(|op| m.cast(op)).collect::<Vec<_>>().into_iter().rev() {
                unroll(nest, inner);
            }
            sink_stores(nest, each);
        }
    }
}

fn unroll(nest: &mut Nest, each: scf::For) -> Option<()> {
    let (m, trips) = (&*nest.m, each.trip_count(nest.m)?);
    let is_plain =
        has_unit_step(m, each) && is_innermost(m, each) && m.descendants(each).all(|op| !m.has(op, Traits::ALLOCATES));
    (is_plain && m.descendants(each).count() as u64 * trips <= MAX_UNROLLED_OPS)
        .then(|| jam::unroll(nest, each, trips as i64))
}

/// Moves each store to the end of a loop's body, unless a later access may meet it. Stores that move keep their order.
fn sink_stores(nest: &mut Nest, each: scf::For) {
    let (block, is_independent) = (nest.m.body(each), rt::is_independent(nest.m, each));
    let (mut passed, mut place) = (Vec::new(), nest.m.terminator(block).expect("a loop's body has a terminator"));
    for op in nest.m.ops(block).rev().collect::<Vec<_>>() {
        let m = &*nest.m;
        let may_meet = |&later: &Op| match (nest.access(op), nest.access(later)) {
            // Lanes that depend on each other rely on the order of the ops.
            (Some(store), Some(later)) if !is_independent => store.memref == later.memref,
            (store, later) => may_overlap(store, later),
        };
        if m.is::<memref::Store>(op) && !passed.iter().any(may_meet) {
            nest.m.move_op(op, Point::Before(place));
            place = op;
        } else {
            passed.extend(m.descendants(op).chain([op]).filter(|&inner| IndexedAccess::of(m, inner).is_some()));
        }
    }
}
