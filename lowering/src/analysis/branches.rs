//! Which branches the processor can predict.

use smallvec::SmallVec;
use spirula_dialects::{arith, memref, scf};
use spirula_ir::prelude::*;

/// How many of the ops that a condition is made from are looked at.
const MAX_SOURCES: usize = 12;

/// Whether a value is made from elements of buffers. A condition that is made from counters follows a
/// pattern that the processor learns.
pub(crate) fn tests_data(m: &Module, value: Value) -> bool {
    let mut sources: SmallVec<[Op; MAX_SOURCES]> = m.defining_op(value).into_iter().collect();
    for next in 0..MAX_SOURCES {
        let Some(&op) = sources.get(next) else { break };
        if m.is::<memref::Load>(op) || m.results(op).any(|result| m.is_float(m.ty(result))) {
            return true;
        }
        let data = m.operands(op).iter().filter(|&&operand| m.ty(operand) != Type::INDEX);
        sources.extend(data.filter_map(|&operand| m.defining_op(operand)));
    }
    false
}

/// Whether a branch replaces an element that data picks with a value that beats it. Such an element is met again and
/// again and only ever gets better, so the branch is soon taken rarely.
pub(crate) fn improves_element(m: &Module, branch: scf::If) -> bool {
    let is_test = |&op: &Op| matches!(m.kind(op), arith::CmpI::KIND | arith::CmpF::KIND);
    let sides = m.defining_op(branch.condition(m)).filter(is_test).map_or(&[][..], |test| m.operands(test));
    m.children(branch).filter(|&op| m.is::<memref::Store>(op)).any(|store| {
        let (new, place) = (m.operand(store, 0), &m.operands(store)[1..]);
        let is_old = |&side: &Value| m.defined_by::<memref::Load>(side).is_some_and(|old| m.operands(old) == place);
        sides.contains(&new) && sides.iter().any(is_old) && place.iter().any(|&index| tests_data(m, index))
    })
}
