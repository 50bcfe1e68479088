//! Takes control flow out of hot loops: short loops are unrolled, and cheap branches become selects.

use spirula_dialects::arith::{self, ArithBuild};
use spirula_dialects::eval::{IntOp, Operation};
use spirula_dialects::interfaces::is_speculatable;
use spirula_dialects::{gpu, rt, scf};
use spirula_ir::prelude::*;

use super::edits::{copy_iteration, run_both_arms};
use crate::analysis::trips::is_rare;
use crate::analysis::trips::is_short;

/// The most ops that unrolling may leave in the place of one loop.
const MOST_UNROLLED_OPS: u64 = 256;
/// Both arms and the selects together may cost this much, which is well below a misprediction.
const MOST_SPECULATED_OPS: usize = 8;

/// Unrolls the short loops inside the kernels and independent loops of `root`. Their indices then become
/// constants, and what does not depend on the outer counter can move out.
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
        let is_small = || m.descendants(op).nth((MOST_UNROLLED_OPS / trips.max(1)) as usize).is_none();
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

/// Turns the branches in loops that only choose between a few cheap integers into selects.
pub fn convert_branches(m: &mut Module, root: Op) -> Result<()> {
    m.walk(root, |m, op| {
        let is_in_loop = || m.ancestors(op).any(|outer| m.is::<scf::For>(outer) || m.is::<scf::While>(outer));
        if m.is::<scf::If>(op) && is_cheap_choice(m, op) && is_in_loop() && !is_rare(m, op) {
            let chosen = run_both_arms(&mut Builder::before(m, op), scf::If(op));
            m.replace(op, &chosen);
        }
    });
    Ok(())
}

fn is_cheap_choice(m: &Module, branch: Op) -> bool {
    let selects = m.results(branch).len();
    let is_integer = |ty| m.int_width(ty).is_some_and(|width| width <= 64);
    let total = || m.children(branch).try_fold(selects, |total, inner| Some(total + cost(m, inner)?));
    selects > 0
        && !rt::is_likely(m, branch)
        && m.result_types(branch).into_iter().all(is_integer)
        && total().is_some_and(|total| total <= MOST_SPECULATED_OPS)
}

/// What an op costs if it runs in vain; `None` if it must not, or is slow.
fn cost(m: &Module, op: Op) -> Option<usize> {
    if m.has(op, Traits::TERMINATOR) || m.is::<arith::Constant>(op) {
        return Some(0);
    }
    let is_shift = || m.constant_int(m.operand(op, 1)).is_some_and(|divisor| divisor.count_ones() == 1);
    let cost = match Operation::of(m, op, 0).filter(|_| is_speculatable(m, op))? {
        Operation::Int(IntOp::DivS | IntOp::DivU | IntOp::RemS | IntOp::RemU) if !is_shift() => 4,
        Operation::Int(IntOp::Pow | IntOp::CeilDivS | IntOp::CeilDivU | IntOp::FloorDivS) => return None,
        Operation::Int(_) | Operation::Cast(_) | Operation::CmpI(_) | Operation::CmpF(_) | Operation::Select => 1,
        Operation::Float(_) | Operation::Function(_) => return None,
    };
    Some(cost)
}
