//! The ways of counting that the loop passes tell apart.

use spirula_dialects::scf;
use spirula_ir::prelude::*;

/// A loop with at most this many iterations is better unrolled than spread.
const MOST_SHORT_TRIPS: u64 = 7;
/// A sum can be multiplied by a step below this without overflow.
const SMALL_STEP_LIMIT: i64 = 1 << 24;

pub(super) fn is_short(m: &Module, each: scf::For) -> bool {
    each.trip_count(m).is_some_and(|trips| trips <= MOST_SHORT_TRIPS)
}

pub(super) fn has_unit_step(m: &Module, each: scf::For) -> bool {
    m.ty(each.step(m)) == Type::INDEX && m.constant_int(each.step(m)) == Some(1) && !each.unsigned_cmp(m)
}

/// A loop's step, if it is a small positive constant.
pub(super) fn small_step(m: &Module, each: scf::For) -> Option<i64> {
    m.constant_int(each.step(m)).filter(|step| (1..SMALL_STEP_LIMIT).contains(step))
}

/// Whether a loop holds no other loop, and no region but those of `scf.if`.
pub(super) fn is_innermost(m: &Module, each: scf::For) -> bool {
    m.descendants(each).all(|op| m.regions(op).is_empty() || m.is::<scf::If>(op))
}
