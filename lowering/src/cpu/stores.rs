//! Makes stores that depend on data unconditional.
//!
//! A compare-and-swap of two elements mispredicts every other time where it runs as scalar code.
//! Storing to a spare cell when the condition fails costs a few cycles always, and no more ever.

use spirula_dialects::arith::ArithBuild;
use spirula_dialects::memref::{self, MemRefBuild};
use spirula_dialects::{rt, scf};
use spirula_ir::prelude::*;

use crate::analysis::branches::tests_data;
use crate::transform::if_conversion::if_convert;

/// The most ops that a branch may hold, stores and what they need together.
const MAX_OPS: usize = 4;

/// Replaces each branch on data that only stores a few elements. It comes after widening, which has
/// masks for the same purpose.
pub fn make_stores_unconditional(m: &mut Module, root: Op) -> Result<()> {
    for branch in m.find_all::<scf::If>(root) {
        let ops = || m.children(branch).filter(|&op| !m.has(op, Traits::TERMINATOR));
        let is_plain = |(count, op): (usize, Op)| {
            let is_flat_store = m.is::<memref::Store>(op) && m.operands(op).len() == 3;
            count < MAX_OPS && (is_flat_store || m.has(op, Traits::PURE)) && m.parent_block(op) == Some(m.body(branch))
        };
        let is_candidate =
            m.results(branch).is_empty() && !rt::is_likely(m, branch.0) && tests_data(m, branch.condition(m));
        let function = m.ancestors(branch).find(|&op| m.has(op, Traits::FUNCTION));
        if let Some(function) = function.filter(|_| is_candidate && ops().enumerate().all(is_plain)) {
            divert(&mut Builder::before(m, branch), branch, function);
        }
    }
    Ok(())
}

fn divert(b: &mut Builder, branch: scf::If, function: Op) {
    if_convert(b, branch, |b, store, condition| {
        let (buffer, index) = (b.operand(store, 1), b.operand(store, 2));
        let (element, space) = (b.element_type(b.ty(buffer)), b.memory_space(b.ty(buffer)));
        let [cell_type, any_type] = [1, DYNAMIC].map(|length| b.memref_type(&[length], element, None, space));
        let spare = b.at(b.start_of(b.body(function)), |b| b.alloca(cell_type, &[]));
        let [buffer, spare] = [buffer, spare].map(|it| b.memref_cast(it, any_type));
        let first = b.const_index(0);
        let (buffer, index) = (b.select(condition, buffer, spare), b.select(condition, index, first));
        b.set_operands(store, &[b.operand(store, 0), buffer, index]);
    });
    b.erase(branch);
}
