//! Removes the loads of elements whose value a block already has, and the stores that it overwrites unread.
//!
//! ```text
//! t[i] = x;  u[i] = y;  t[i] = t[i] + 1    =>    u[i] = y;  t[i] = x + 1
//! ```
//!
//! Unlike CSE it knows that the nest's memrefs are disjoint, and compares subscripts. Fusion and
//! unroll-and-jam leave much for it.

use spirula_ir::prelude::*;

use super::Nest;
use crate::analysis::accesses::{ArrayRef, IndexedAccess, moved_value};

/// How many accesses back a twin is looked for, which keeps the time linear.
const MAX_REMEMBERED: usize = 48;

/// An access whose element still holds what it loaded or stored.
struct Known {
    op: Op,
    is_unread_store: bool,
}

pub(super) fn remove_redundant_accesses(nest: &mut Nest) {
    for each in nest.loops() {
        clean_block(nest, nest.m.body(each));
    }
}

fn clean_block(nest: &mut Nest, block: Block) {
    let mut known: Vec<Known> = Vec::new();
    for op in nest.m.ops(block).collect::<Vec<_>>() {
        let m = &*nest.m;
        let twin = known.iter().position(|it| is_same_element(nest, it.op, op));
        match twin {
            Some(twin) if !m.has(op, Traits::WRITES) => {
                nest.replace(op, &[moved_value(m, known[twin].op)]);
                continue;
            }
            Some(twin) if known[twin].is_unread_store => nest.m.erase(known.remove(twin).op),
            _ => {}
        }
        let m = &*nest.m;
        for inner in std::iter::once(op).chain(m.descendants(op)).filter(|&op| IndexedAccess::of(m, op).is_some()) {
            let is_write = m.has(inner, Traits::WRITES);
            known.retain_mut(|it| {
                let overlaps = may_overlap(nest.access(it.op), nest.access(inner));
                it.is_unread_store &= !overlaps;
                !(overlaps && is_write)
            });
        }
        if nest.access(op).is_some_and(|access| access.subscripts.is_some()) {
            known.push(Known { op, is_unread_store: m.has(op, Traits::WRITES) });
            known.drain(..known.len().saturating_sub(MAX_REMEMBERED));
        }
    }
}

fn is_same_element(nest: &Nest, first: Op, second: Op) -> bool {
    let (m, Some(x), Some(y)) = (&*nest.m, nest.access(first), nest.access(second)) else { return false };
    x.memref == y.memref && x.subscripts == y.subscripts && m.ty(moved_value(m, first)) == m.ty(moved_value(m, second))
}

/// Whether two accesses may share an element in one run of a block. Either may be unknown.
pub(super) fn may_overlap(first: Option<&ArrayRef>, second: Option<&ArrayRef>) -> bool {
    let (Some(first), Some(second)) = (first, second) else { return true };
    let mut dimensions = first.subscripts.iter().flatten().zip(second.subscripts.iter().flatten());
    let reach = first.lanes.max(second.lanes);
    first.memref == second.memref
        && !dimensions.any(|(x, y)| (x.clone() - y.clone()).as_constant().is_some_and(|gap| gap.abs() >= reach))
}
