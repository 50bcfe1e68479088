//! Whether the iterations of a loop may share one run of the loops inside it.

use spirula_dialects::rt::Parallelism;
use spirula_dialects::scf;
use spirula_ir::prelude::*;

use crate::analysis::accesses::ArrayRef;
use crate::analysis::dependence::Distance;
use crate::cpu::loops::nests::Nest;
use crate::cpu::loops::nests::reshape::{body_ops, steps};

/// Whether only the ops after the last inner loop use what a loop carries. The copies run those in turn.
pub(super) fn uses_carried_values_last(m: &Module, outer: scf::For) -> bool {
    let last: Vec<Op> = m.ops(m.body(outer)).rev().take_while(|&op| !m.is::<scf::For>(op)).collect();
    let mut users = outer.iter_args(m).iter().flat_map(|&carried| m.users(carried));
    users.all(|user| last.iter().any(|&op| op == user || m.contains(op, user)))
}

/// Whether the loops that `part` is or holds have the same bounds in all iterations of `outer`.
pub(super) fn has_common_bounds(nest: &Nest, outer: scf::For, part: scf::For) -> bool {
    let m = &*nest.m;
    let loops: Vec<scf::For> = m.find_all(part.0).into_iter().chain((part != outer).then_some(part)).collect();
    let counters: Values = loops.iter().map(|each| each.induction_var(m)).collect();
    loops.into_iter().all(|each| nest.slice(outer, &steps(m, each), &counters).is_some())
}

/// The accesses of a run of ops between loops. The copies run it one after another.
struct Segment {
    loops: Vec<scf::For>,
    accesses: Vec<ArrayRef>,
}

fn find_segments(nest: &Nest, each: scf::For, loops: &[scf::For], segments: &mut Vec<Segment>) {
    for ops in body_ops(nest.m, each).split_inclusive(|&op| nest.m.is::<scf::For>(op)) {
        let inner = ops.last().and_then(|&op| nest.m.cast::<scf::For>(op));
        let accesses = ops[..ops.len() - usize::from(inner.is_some())].iter().flat_map(|&op| nest.accesses_in(op));
        segments.push(Segment { loops: loops.to_vec(), accesses: accesses.collect() });
        if let Some(inner) = inner {
            find_segments(nest, inner, &[loops, &[inner]].concat(), segments);
        }
    }
}

/// Whether no later iteration of `outer` would overtake one that it depends on, and the inner loops stay as parallel
/// as they are marked.
pub(super) fn is_legal(nest: &mut Nest, outer: scf::For) -> bool {
    let mut segments = Vec::new();
    find_segments(nest, outer, &[], &mut segments);
    for (first_position, first) in segments.iter().enumerate() {
        for (second_position, second) in segments.iter().enumerate() {
            let accesses = [&first.accesses[..], &second.accesses[..]];
            let mut same = Vec::new();
            for (&each, _) in first.loops.iter().zip(&second.loops).take_while(|(x, y)| x == y) {
                let is_marked = Parallelism::of(nest.m, each) != Parallelism::SERIAL;
                let mut forbidden =
                    [Distance::earlier(each)].into_iter().chain(is_marked.then(|| Distance::later(each)));
                if forbidden.any(|distance| nest.may_carry(outer, accesses, &[&same[..], &[distance]].concat())) {
                    return false;
                }
                same.push(Distance::same(each));
            }
            if second_position < first_position && nest.may_carry(outer, accesses, &same) {
                return false;
            }
        }
    }
    true
}
