//! `loop-invariant-code-motion`.
//!
//! ```text
//! for i { a[i] = x * y }    =>    t = x * y;  for i { a[i] = t }
//! ```

use spirula_dialects::interfaces::{RegionFlow, is_speculatable};
use spirula_ir::prelude::*;

/// Moves each op that may run early, and whose operands do not change, out of the loops around it.
pub fn licm(m: &mut Module, root: Op) -> Result<()> {
    m.walk(root, |m, op| {
        if !m.regions(op).is_empty() && RegionFlow::of(m, op).is_some_and(RegionFlow::is_loop) {
            hoist_invariants(m, op);
        }
    });
    Ok(())
}

/// Moves the invariant ops that stand directly in one loop before it.
pub(crate) fn hoist_invariants(m: &mut Module, each: Op) {
    (0..m.regions(each).len()).for_each(|index| hoist(m, each, m.region(each, index)));
}

fn hoist(m: &mut Module, outer: Op, region: Region) {
    let Some(body) = m.only_block(region) else { return };
    let mut next = m.first_op(body);
    while let Some(op) = next.filter(|&op| !m.has(op, Traits::TERMINATOR)) {
        next = m.next_op(op);
        let is_invariant = |user: Op| m.operands(user).iter().all(|&operand| m.defining_block(operand) != Some(body));
        if is_invariant(op) && is_speculatable(m, op) && m.descendants(op).all(is_invariant) {
            m.move_op(op, Point::Before(outer));
        }
    }
}
