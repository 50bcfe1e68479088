//! Which checks of a loop can be tested for several iterations at once, and still report the earliest fault.

use spirula_dialects::{rt, scf};
use spirula_ir::prelude::*;

use super::trips::constant_step;
use super::uniformity::is_repeatable;

/// Each of them nests the rest of the widened body one level deeper.
const MAX_LEADING_CHECKS: usize = 16;

/// The checks at which lanes must give up and run again one by one, so that the error is that of the earliest
/// iteration. Nothing has been written by then. `None` if that is not enough.
///
/// One more check may follow, if each lane is sure to come to it: the first lane that fails it is the earliest.
pub(crate) fn checks_that_restart(m: &Module, each: scf::For) -> Option<Vec<rt::Check>> {
    let checks = m.find_all::<rt::Check>(each.0);
    let may_not_end = |op: Op| m.is::<scf::While>(op) || m.cast(op).is_some_and(|it| constant_step(m, it).is_none());
    let are_in_order = |checks: &[rt::Check]| match *checks {
        [] => true,
        [check] => m.parent_op(check) == Some(each.0) && !m.descendants(each).any(may_not_end),
        _ => false,
    };
    if are_in_order(&checks) {
        return Some(Vec::new());
    }
    let only_reads = |op: Op| match m.kind(op) {
        scf::If::KIND | scf::For::KIND | scf::Yield::KIND => !may_not_end(op),
        kind => kind != rt::Check::KIND && is_repeatable(m, op),
    };
    let is_harmless = |&op: &Op| m.is::<rt::Check>(op) || only_reads(op) && m.descendants(op).all(only_reads);
    let leading = m.ops(m.body(each)).take_while(is_harmless).filter_map(|op| m.cast(op));
    let leading: Vec<rt::Check> = leading.take(MAX_LEADING_CHECKS).collect();
    are_in_order(&checks[leading.len()..]).then_some(leading)
}
