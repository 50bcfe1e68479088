//! Unrolls the short loops of code that will run on lanes.
//!
//! What a window or a small tile computes from its counters then folds, or is shared between the
//! copies, and a private array that it indexes can become registers.

use spirula_dialects::arith::ArithBuild;
use spirula_dialects::{gpu, rt, scf};
use spirula_ir::prelude::*;

const MOST_TRIPS: u64 = 9;
/// The most ops that one loop may turn into.
const MOST_OPS: usize = 320;

/// Unrolls the short, straight loops inside kernels and independent loops, and says whether there were any.
pub fn unroll_short_loops(m: &mut Module, root: Op) -> bool {
    let mut has_unrolled = false;
    for op in m.find_all::<scf::For>(root).into_iter().rev() {
        let Some(trips) = op.trip_count(m).filter(|trips| (2..=MOST_TRIPS).contains(trips)) else { continue };
        let is_plain = |(count, op): (usize, Op)| {
            let is_local = m.is::<scf::If>(op) || m.regions(op).is_empty() && !m.is::<gpu::Barrier>(op);
            is_local && count * (trips as usize) < MOST_OPS && !m.has(op, Traits::ALLOCATES)
        };
        let is_for_lanes = |outer| m.is::<gpu::Func>(outer) || rt::is_independent(m, outer);
        let counted = m.descendants(op).filter(|&op| !m.has(op, Traits::TERMINATOR));
        if counted.enumerate().all(is_plain) && m.ancestors(op).any(is_for_lanes) {
            unroll(&mut Builder::before(m, op), op, trips);
            has_unrolled = true;
        }
    }
    has_unrolled
}

fn unroll(b: &mut Builder, op: scf::For, trips: u64) {
    let (body, mut counter, mut carried) = (b.body(op), op.lower_bound(b), op.init_args(b));
    let ops: Vec<Op> = b.ops(body).filter(|&op| !b.has(op, Traits::TERMINATOR)).collect();
    let mut copies = Mapping::new();
    for _ in 0..trips {
        copies.insert_all(b.arguments(body).iter().copied(), [counter].into_iter().chain(carried));
        ops.iter().for_each(|&op| _ = b.clone_op(op, &mut copies));
        (counter, carried) = (b.addi(counter, op.step(b)), copies.values(scf::yielded(b, body)));
    }
    b.replace(op, &carried);
}
