//! Full unrolling of short loops. Their indices become constants, and what does not depend on the
//! outer counter can move out.
//!
//! ```text
//! for k in 0..2 { s += a[i + k] * w[k] }    =>    s += a[i] * w[0];  s += a[i + 1] * w[1]
//! ```

use spirula_dialects::arith::ArithBuild;
use spirula_dialects::{gpu, rt, scf};
use spirula_ir::prelude::*;

use super::edits::copy_iteration;
use crate::analysis::trips::is_short;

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
            unroll(&mut Builder::before(m, op), each, trips);
        }
    });
    Ok(())
}

fn unroll(b: &mut Builder, each: scf::For, trips: u64) {
    let (mut copy, mut count, mut carried) = (Mapping::new(), each.lower_bound(b), each.init_args(b));
    for _ in 0..trips {
        carried = copy_iteration(b, each, &mut copy, count, &carried);
        count = b.addi(count, each.step(b));
    }
    b.replace(each, &carried);
}
