//! Which branches the processor can predict.

use smallvec::SmallVec;
use spirula_dialects::memref;
use spirula_ir::prelude::*;

/// How many of the ops that a condition is made from are looked at.
const MAX_SOURCES: usize = 12;

/// Whether a condition is made from elements of buffers. One that is made from counters follows a
/// pattern that the processor learns.
pub(crate) fn tests_data(m: &Module, condition: Value) -> bool {
    let mut sources: SmallVec<[Op; MAX_SOURCES]> = m.defining_op(condition).into_iter().collect();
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
