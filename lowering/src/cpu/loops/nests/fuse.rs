//! Loop fusion: makes one loop of neighbours that go over the same data, which is then still at hand.
//!
//! ```text
//! for i { t[i] = a[i] * b[i] }
//! for i { c[i] = t[i] + a[i] }    =>    for i { t[i] = a[i] * b[i];  c[i] = t[i] + a[i] }
//! ```
//!
//! It never costs a loop its threads or its lanes.

use std::cmp::Ordering;

use spirula_dialects::interfaces::{Wiring, is_speculatable};
use spirula_dialects::rt::{self, Parallelism};
use spirula_dialects::scf;
use spirula_ir::prelude::*;

use super::Nest;
use super::reshape::{body_ops, end_of, steps};
use super::timing::has_slow_recurrence;
use crate::analysis::accesses::ArrayRef;
use crate::analysis::dependence::Distance;
use crate::analysis::reductions::reductions;
use crate::analysis::strides::Stride;
use crate::analysis::trips::is_short;

/// A larger body gets fewer lanes.
const MAX_FUSED_OPS: usize = 200;
/// Each memref takes an address register, and a stream of the prefetcher.
const MAX_FUSED_MEMREFS: usize = 10;

/// Fuses outer loops first, which makes neighbours of the inner ones.
pub(super) fn fuse_loops(nest: &mut Nest) {
    for first in nest.loops() {
        while !nest.m.is_erased(first)
            && let Some((between, second)) = next_loop(nest.m, first)
            && can_fuse(nest, first, second)
            && pays(nest, first, second)
            && let Some(is_parallel) = fused_parallelism(nest, first, second)
        {
            between.into_iter().for_each(|op| nest.m.move_op(op, Point::Before(first.0)));
            // The analysis may be unable to prove again what the user has promised.
            let keeps_mark = is_parallel && [first, second].into_iter().any(|each| rt::is_independent(nest.m, each));
            fuse(nest, first, second);
            (if keeps_mark { Parallelism::INDEPENDENT } else { Parallelism::SERIAL }).set(nest.m, first);
        }
    }
}

/// The loop after a loop, and the ops between them, if none needs the first one to have run.
fn next_loop(m: &Module, first: scf::For) -> Option<(Vec<Op>, scf::For)> {
    let mut between = Vec::new();
    for op in std::iter::successors(m.next_op(first), |&op| m.next_op(op)) {
        let mut users = m.results(first).flat_map(|result| m.users(result));
        if users.any(|user| user == op || m.contains(op, user)) {
            break;
        }
        if let Some(second) = m.cast(op) {
            return Some((between, second));
        }
        between.push(Some(op).filter(|&op| !m.has(op, Traits::TERMINATOR) && is_speculatable(m, op))?);
    }
    None
}

fn can_fuse(nest: &mut Nest, first: scf::For, second: scf::For) -> bool {
    let (m, ranges) = (&*nest.m, &mut nest.facts.ranges);
    let mut bounds = steps(m, first).into_iter().zip(steps(m, second));
    bounds.all(|(x, y)| x == y || [x, y].map(|it| m.ty(it)) == [Type::INDEX; 2] && ranges.sum(m, x) == ranges.sum(m, y))
        && !is_short(m, first)
        && m.descendants(first).chain(m.descendants(second)).nth(MAX_FUSED_OPS).is_none()
        && nest.is_reorderable(first)
        && nest.is_reorderable(second)
}

/// How a loop goes through memory.
#[derive(Clone, Copy, PartialEq)]
enum Walk {
    /// It holds no loop, and its lanes would load and store whole vectors.
    Contiguous,
    /// It holds no loop, and its accesses are apart.
    Strided,
    /// Its inner loops walk along rows that are new in each iteration.
    Rows,
    /// It suits lanes or tiles of its own, which another nest in its body would spoil.
    Other,
}

fn walk(nest: &mut Nest, each: scf::For, accesses: &[ArrayRef]) -> Walk {
    if nest.is_leaf(each) {
        return if nest.are_contiguous(accesses, each) { Walk::Contiguous } else { Walk::Strided };
    }
    let is_along_row = |access: &ArrayRef| {
        let inner = nest.m.enclosing::<scf::For>(access.op).unwrap_or(each);
        let is_one_row = inner == each || nest.parent(inner) == Some(each);
        (inner == each || nest.stride(access, inner).is_contiguous())
            && (is_one_row || nest.stride(access, each) != Stride::ZERO)
    };
    if accesses.iter().all(is_along_row) { Walk::Rows } else { Walk::Other }
}

fn pays(nest: &mut Nest, first: scf::For, second: scf::For) -> bool {
    let [firsts, seconds] = [first, second].map(|each| nest.accesses_in(each));
    let mut memrefs: Vec<Value> = firsts.iter().chain(&seconds).map(|access| access.memref).collect();
    memrefs.sort();
    memrefs.dedup();
    if memrefs.len() > MAX_FUSED_MEMREFS || !firsts.iter().any(|x| seconds.iter().any(|y| x.memref == y.memref)) {
        return false;
    }
    match [walk(nest, first, &firsts), walk(nest, second, &seconds)] {
        // A row that is set up or finished beside the loops that update it makes the nest around them perfect.
        [Walk::Contiguous, Walk::Rows | Walk::Other] | [Walk::Rows | Walk::Other, Walk::Contiguous] => {
            nest.parent(first).is_some()
        }
        [first, second] => first == second && first != Walk::Other,
    }
}

/// Whether the fused loop would be parallel. `None` if it is illegal, or less parallel than one of the two.
fn fused_parallelism(nest: &mut Nest, first: scf::For, second: scf::For) -> Option<bool> {
    let [firsts, seconds] = [first, second].map(|each| nest.accesses_in(each));
    let [is_parallel, also_parallel] = [first, second].map(|each| {
        reductions(nest.m, each).is_some() && !has_slow_recurrence(nest.m, each) && nest.is_independent(each)
    });
    let are_leaves = nest.is_leaf(first) && nest.is_leaf(second);
    let mut may_depend =
        |order| nest.may_depend(first, [&firsts, &seconds], &[Distance { loops: [first, second], order }]);
    let is_legal = match (is_parallel, also_parallel) {
        (true, true) => !may_depend(Ordering::Less) && !may_depend(Ordering::Greater),
        // Two recurrences fill each other's waits.
        (false, false) => are_leaves && !may_depend(Ordering::Less),
        _ => false,
    };
    is_legal.then_some(is_parallel)
}

fn fuse(nest: &mut Nest, first: scf::For, second: scf::For) {
    let m = &*nest.m;
    let (old, mut new) = (Values::from(m.arguments(m.body(second))), Values::from_elem(first.induction_var(m), 1));
    for position in 0..old.len() - 1 {
        let (carried, terminator) = nest.carry(first, second.init_args(nest.m)[position]);
        let next = scf::yielded(nest.m, nest.m.body(second))[position];
        Wiring::send_more(&mut Builder::before(nest.m, first), terminator, &[next]);
        new.push(carried);
    }
    for op in body_ops(nest.m, second) {
        nest.m.move_op(op, end_of(nest.m, first));
    }
    nest.substitute(first, &old, &new);
    let results = nest.m.results(first).to_values();
    nest.replace(second, &results[results.len() + 1 - new.len()..]);
}
