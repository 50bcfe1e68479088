//! How a counted loop decides on another trip.

use spirula_dialects::{arith, scf};
use spirula_ir::Module;

/// No form can be fooled by a counter that wraps, as the removal of bounds checks relies on the counter's range.
#[derive(Clone, Copy)]
pub(super) enum Latch {
    /// The next count is below the upper bound, as the step cannot make it wrap.
    Below,
    /// The next count differs from the first one past the bound, which a step that is a power of two makes cheap to
    /// find.
    Until { step: u128 },
    /// More than a step remains before the upper bound.
    RoomBefore,
}

impl Latch {
    pub(super) fn of(m: &Module, op: scf::For) -> Latch {
        let width = m.int_width(m.ty(op.step(m))).expect("a counter is an integer").max(8);
        let is_small = |bits: u128| bits >> (width - 2) == 0;
        let has_small_bound = arith::constant_bits(m, op.upper_bound(m)).is_some_and(is_small);
        match arith::constant_bits(m, op.step(m)) {
            Some(step) if step == 1 || (has_small_bound && is_small(step)) => Latch::Below,
            Some(step) if step.is_power_of_two() => Latch::Until { step },
            _ => Latch::RoomBefore,
        }
    }

    /// Whether a loop needs no test before its first trip.
    pub(super) fn surely_runs(m: &Module, op: scf::For) -> bool {
        let bounds = m.constant_int(op.lower_bound(m)).zip(m.constant_int(op.upper_bound(m)));
        bounds.is_some_and(|(lower, upper)| (0..upper).contains(&lower))
    }
}
