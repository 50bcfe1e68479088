//! If-conversion: both arms of a branch run, and selects pick the results.
//!
//! ```text
//! r = if c { yield x + 1 }           y = x + 1
//!     else { yield x }         =>    r = select c, y, x
//! ```
//!
//! [`if_convert`] is the mechanism. Its users differ in when it pays, and in how they make a store harmless.

use spirula_dialects::arith::{self, ArithBuild};
use spirula_dialects::eval::{IntOp, Operation};
use spirula_dialects::interfaces::is_speculatable;
use spirula_dialects::{memref, rt, scf};
use spirula_ir::prelude::*;

use crate::analysis::trips::is_in_loop;
use crate::analysis::trips::is_rare;

/// Both arms and the selects together may cost this much, which is well below a misprediction.
const MAX_SPECULATED_OPS: usize = 8;

/// Moves both arms of a branch before it, and returns the selects that stand for its results.
///
/// `predicate` gets each store of the arms, with the condition under which it should happen. The builder
/// stands before the store. A check passes where its arm is not taken. All other ops must be safe to run in vain.
pub(crate) fn if_convert(
    b: &mut Builder,
    branch: scf::If,
    mut predicate: impl FnMut(&mut Builder, memref::Store, Value),
) -> Values {
    let condition = branch.condition(b);
    for op in b.children(branch).collect::<Vec<_>>() {
        b.go_before(op);
        let is_then = b.block() == branch.then_block(b);
        if let Some(store) = b.cast::<memref::Store>(op) {
            let happens = if is_then { condition } else { b.not(condition) };
            predicate(b, store, happens);
        } else if b.is::<rt::Check>(op) {
            let is_skipped = if is_then { b.not(condition) } else { condition };
            let ok = b.ori(b.operand(op, 0), is_skipped);
            b.set_operand(op, 0, ok);
        }
    }
    let then = scf::inline_before(b, branch.then_block(b), branch, &[]);
    let otherwise = branch.else_block(b).map(|arm| scf::inline_before(b, arm, branch, &[])).unwrap_or_default();
    b.go_before(branch);
    then.into_iter().zip(otherwise).map(|(x, y)| b.select(condition, x, y)).collect()
}

/// Turns the branches in loops that only choose between a few cheap integers into selects.
pub fn convert_branches(m: &mut Module, root: Op) -> Result<()> {
    m.walk(root, |m, op| {
        if m.is::<scf::If>(op) && is_cheap_choice(m, op) && is_in_loop(m, op) && !is_rare(m, op) {
            let chosen = if_convert(&mut Builder::before(m, op), scf::If(op), |_, _, _| {});
            m.replace(op, &chosen);
        }
    });
    Ok(())
}

fn is_cheap_choice(m: &Module, branch: Op) -> bool {
    let selects = m.results(branch).len();
    let is_integer = |ty| m.int_width(ty).is_some_and(|width| width <= 64);
    let total = || m.children(branch).try_fold(selects, |total, inner| Some(total + speculation_cost(m, inner)?));
    selects > 0
        && !rt::is_likely(m, branch)
        && m.result_types(branch).into_iter().all(is_integer)
        && total().is_some_and(|total| total <= MAX_SPECULATED_OPS)
}

/// What an op costs if it runs in vain; `None` if it must not, or is slow.
pub(crate) fn speculation_cost(m: &Module, op: Op) -> Option<usize> {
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
