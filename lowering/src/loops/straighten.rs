//! Takes control flow out of hot loops: short loops are unrolled, and cheap branches become selects.

use spirula_dialects::arith::{self, ArithBuild};
use spirula_dialects::eval::{IntOp, Operation};
use spirula_dialects::interfaces::is_speculatable;
use spirula_dialects::{gpu, rt, scf};
use spirula_ir::prelude::*;

use super::copying::{is_rare, is_short};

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
    let (body, mut copy) = (b.body(each), Mapping::new());
    let ops: Vec<Op> = b.ops(body).filter(|&op| !b.has(op, Traits::TERMINATOR)).collect();
    let (mut counter, mut carried) = (each.lower_bound(b), each.init_args(b));
    for _ in 0..trips {
        copy.insert_all(b.arguments(body).to_vec(), [counter].into_iter().chain(carried));
        ops.iter().for_each(|&op| _ = b.clone_op(op, &mut copy));
        carried = copy.values(scf::yielded(b, body));
        counter = b.addi(counter, each.step(b));
    }
    b.replace(each, &carried);
}

/// Turns the branches in loops that only choose between a few cheap integers into selects.
pub fn convert_branches(m: &mut Module, root: Op) -> Result<()> {
    m.walk(root, |m, op| {
        let Some(branch) = m.cast::<scf::If>(op).filter(|_| !m.results(op).is_empty() && !rt::is_likely(m, op)) else {
            return;
        };
        let chooses_integers =
            m.result_types(op).into_iter().all(|ty| m.int_width(ty).is_some_and(|width| width <= 64));
        let costs =
            m.children(op).map(|inner| cost(m, inner)).try_fold(m.results(op).len(), |total, cost| Some(total + cost?));
        let is_in_loop = || m.ancestors(op).any(|outer| m.is::<scf::For>(outer) || m.is::<scf::While>(outer));
        if chooses_integers && costs.is_some_and(|cost| cost <= MOST_SPECULATED_OPS) && is_in_loop() && !is_rare(m, op)
        {
            let b = &mut Builder::before(m, op);
            let arms = [branch.then_block(b), branch.else_block(b).expect("a branch with results has two arms")];
            let [then, otherwise] = arms.map(|arm| scf::inline_before(b, arm, op, &[]));
            let chosen: Values =
                then.into_iter().zip(otherwise).map(|(x, y)| b.select(branch.condition(b), x, y)).collect();
            b.replace(op, &chosen);
        }
    });
    Ok(())
}

/// What an op costs if it runs in vain; `None` if it must not, or is slow.
fn cost(m: &Module, op: Op) -> Option<usize> {
    if m.has(op, Traits::TERMINATOR) || m.is::<arith::Constant>(op) {
        return Some(0);
    }
    let is_shift = || m.constant_int(m.operand(op, 1)).is_some_and(|divisor| divisor.count_ones() == 1);
    let cost = match Operation::of(m, op, 0).filter(|_| is_speculatable(m, op))? {
        Operation::Int(IntOp::DivS | IntOp::DivU | IntOp::RemS | IntOp::RemU) => {
            if is_shift() {
                1
            } else {
                4
            }
        }
        Operation::Int(IntOp::Pow | IntOp::CeilDivS | IntOp::CeilDivU | IntOp::FloorDivS) => return None,
        Operation::Int(_) | Operation::Cast(_) | Operation::CmpI(_) | Operation::CmpF(_) | Operation::Select => 1,
        Operation::Float(_) | Operation::Function(_) => return None,
    };
    Some(cost)
}
