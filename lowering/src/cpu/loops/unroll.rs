//! Unrolling. That of a short loop is full: its indices become constants, and what does not depend on
//! the outer counter can move out.
//!
//! ```text
//! for k in 0..2 { s += a[i + k] * w[k] }    =>    s += a[i] * w[0];  s += a[i + 1] * w[1]
//! ```

use spirula_dialects::arith::ArithBuild;
use spirula_dialects::eval::IntOp;
use spirula_dialects::scf::ScfBuild;
use spirula_dialects::{gpu, rt, scf};
use spirula_ir::prelude::*;

use super::edits::copy_iteration;
use crate::analysis::trips::{self, is_short};

/// The most ops that unrolling may leave in the place of one loop.
const MAX_UNROLLED_OPS: u64 = 256;

/// Unrolls the short loops inside the kernels and independent loops of `root`.
pub fn unroll_short_loops(m: &mut Module, root: Op) -> Result<()> {
    m.walk(root, |m, op| {
        let Some(each) = m.cast::<scf::For>(op).filter(|&each| is_short(m, each)) else { return };
        let long = m.ancestors(op).filter_map(|outer| m.cast::<scf::For>(outer)).find(|&outer| !is_short(m, outer));
        let is_plain = |inner| {
            !matches!(m.kind(inner), scf::For::KIND | scf::While::KIND | gpu::Barrier::KIND)
                && !m.has(inner, Traits::ALLOCATES)
        };
        let is_for_lanes =
            long.is_some_and(|long| rt::is_independent(m, long)) || m.enclosing::<gpu::Func>(op).is_some();
        let trips = each.trip_count(m).unwrap_or(0);
        let is_small = || m.descendants(op).nth((MAX_UNROLLED_OPS / trips.max(1)) as usize).is_none();
        if is_for_lanes && is_small() && m.descendants(op).all(is_plain) {
            let (inits, b) = (each.init_args(m), &mut Builder::before(m, op));
            let results = copy_iterations(b, each, each.lower_bound(b), trips, &inits);
            b.replace(each, &results);
        }
    });
    Ok(())
}

/// Puts a loop ahead of a regular one that takes `factor` of its iterations at once, a power of two, and leaves it the rest.
pub(in crate::cpu) fn unroll_by(b: &mut Builder, each: scf::For, factor: i64) {
    let (lower, upper, step) = (each.lower_bound(b), each.upper_bound(b), each.step(b));
    let all = trips::trip_count(b, lower, upper, step);
    let (done, long_step) = (b.with_const(IntOp::And, all, -factor), b.mul_const(step, factor));
    let (end, inits) = (trips::counter_after(b, each, done, all), each.init_args(b));
    let carried = b.for_loop(lower, end, long_step, &inits, |b, first, carried| {
        copy_iterations(b, each, first, factor as u64, carried)
    });
    b.set_operands(each, &[&[end, upper, step], &carried[..]].concat());
}

fn copy_iterations(b: &mut Builder, each: scf::For, first: Value, trips: u64, inits: &[Value]) -> Values {
    let (mut copy, mut count, mut carried) = (Mapping::new(), first, Values::from(inits));
    for _ in 0..trips {
        carried = copy_iteration(b, each, &mut copy, count, &carried);
        count = b.addi(count, each.step(b));
    }
    carried
}
