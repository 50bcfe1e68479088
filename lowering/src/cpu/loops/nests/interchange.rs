//! Loop interchange: swaps an innermost loop with the one around it.
//!
//! ```text
//! for k { for j { c[i, j] += a[i, k] * b[k, j] } }    =>    for j { for k { c[i, j] += a[i, k] * b[k, j] } }
//! ```
//!
//! It pays if the inner loop then walks along rows, or if an element can stay in a register while all its
//! updates are done in their order.

use spirula_dialects::rt::Parallelism;
use spirula_dialects::{memref, scf};
use spirula_ir::prelude::*;

use super::Nest;
use super::reshape::{body_ops, end_of, steps};
use crate::analysis::accesses::ArrayRef;
use crate::analysis::dependence::Distance;
use crate::analysis::strides::Stride;
use crate::analysis::trips::is_short;
use crate::transform;

/// The ops ahead of the inner loop move into it, so there must be few.
const MAX_SUNK_OPS: usize = 12;

pub(super) fn interchange_loops(nest: &mut Nest) {
    for inner in nest.loops() {
        if let Some(outer) = nest.parent(inner)
            && nest.is_leaf(inner)
            && can_swap(nest, outer, inner)
            && pays(nest, outer, inner)
            && is_legal(nest, outer, inner)
        {
            swap(nest.m, outer, inner);
        }
    }
}

/// Whether `inner` ends the body of `outer`, has the same bounds throughout, and follows only loads and arithmetic.
fn can_swap(nest: &Nest, outer: scf::For, inner: scf::For) -> bool {
    let m = &*nest.m;
    let [ahead @ .., last] = &body_ops(m, outer)[..] else { return false };
    let can_repeat = |&op: &Op| m.regions(op).is_empty() && m.has(op, Traits::NO_EFFECTS) || m.is::<memref::Load>(op);
    *last == inner.0
        && ahead.len() <= MAX_SUNK_OPS
        && ahead.iter().all(can_repeat)
        && [outer, inner].into_iter().all(|each| m.results(each).is_empty() && !is_short(m, each))
        && !steps(m, inner).into_iter().any(|bound| m.is_defined_inside(bound, outer))
        && nest.is_reorderable(outer)
}

/// How badly a loop suits the innermost place: its accesses that leave their cache line, with stores counting
/// double, since lanes can gather but not scatter.
fn misses(nest: &mut Nest, accesses: &[ArrayRef], each: scf::For) -> usize {
    let jumping = accesses.iter().filter(|access| nest.leaves_cache_line(access, each));
    jumping.map(|access| 1 + usize::from(access.is_write)).sum()
}

fn pays(nest: &mut Nest, outer: scf::For, inner: scf::For) -> bool {
    let accesses = nest.accesses_in(inner);
    let [updates_in_outer, updates_in_inner] = [outer, inner]
        .map(|each| accesses.iter().any(|access| access.is_write && nest.stride(access, each) == Stride::ZERO));
    if updates_in_inner || accesses.iter().any(|access| access.lanes > 1) {
        return false;
    }
    if misses(nest, &accesses, outer) < misses(nest, &accesses, inner) {
        return true;
    }
    // Walking down the columns of an operand is cheap only if a further loop reads them again, which
    // then lets them be packed.
    let Some(around) = nest.parent(outer).filter(|_| updates_in_outer) else { return false };
    let mut moves = |access: &ArrayRef| [around, outer, inner].map(|each| nest.stride(access, each) != Stride::ZERO);
    accesses.iter().any(|access| !access.is_write && moves(access) == [false, true, true])
        && accesses.iter().all(|access| !access.is_write || moves(access) == [true, false, true])
}

fn is_legal(nest: &mut Nest, outer: scf::For, inner: scf::For) -> bool {
    let (all, inside) = (nest.accesses_in(outer), nest.accesses_in(inner));
    // A load ahead of the inner loop will be done again for each of its iterations.
    let ahead = &all[..all.len() - inside.len()];
    !nest.may_depend(outer, [ahead, &inside], &[]) && !nest.may_carry(outer, [&inside; 2], &[Distance::earlier(inner)])
}

fn swap(m: &mut Module, outer: scf::For, inner: scf::For) {
    for op in body_ops(m, inner) {
        m.move_op(op, Point::Before(inner.0));
    }
    m.move_op(inner, Point::Before(outer.0));
    m.move_op(outer, end_of(m, inner));
    // Its iterations were independent only within one of the other loop.
    if !Parallelism::of(m, outer).threads {
        Parallelism::SERIAL.set(m, inner);
    }
    // An element stays in a register only if its indices are computed ahead of the loop.
    transform::hoist_invariants(m, outer.0);
}
