//! Going on at another op, and handing values to it.

use rustc_hash::FxHashSet;
use spirula_ir::prelude::*;
use spirula_lowering::transform::Crossing;

use super::datum::Data;
use super::machine::Machine;
use super::steps::following;
use super::thread::{Slot, Thread};

/// An edge of the control flow, with its slots looked up.
pub(super) struct Jump {
    /// From where and to where each value goes.
    moves: Box<[(Slot, Slot)]>,
    /// Whether a move reads what an earlier one writes.
    overlaps: bool,
    /// What it does to the cycles of blocks that the thread is in, if it must count their trips.
    trips: Option<Trips>,
    target: Op,
}

/// A [`Crossing`], with the op that stands for the cycle that it enters.
struct Trips(Crossing, Option<Op>);

impl Machine<'_> {
    /// Along one edge of a branch.
    pub(super) fn jump_along(&self, branch: Op, successor: usize) -> Jump {
        let (m, to) = (self.m, self.m.successors(branch)[successor]);
        let cycles = m.parent_region(branch).and_then(|region| self.cycles.get(&region));
        let crossing = cycles.zip(m.parent_block(branch)).map(|(cycles, from)| cycles.crossing(from, to));
        let trips = crossing.map(|it| Trips(it, it.entered.and_then(|entry| m.first_op(entry))));
        Jump { trips, ..self.jump_into(to, m.successor_operands(branch, successor)) }
    }

    /// To the start of `block`. If there are fewer `values` than arguments, they go to the last ones.
    pub(super) fn jump_into(&self, block: Block, values: &[Value]) -> Jump {
        let arguments = self.m.arguments(block);
        let target = self.m.first_op(block).expect("the block has a terminator");
        self.jump_to(target, values, arguments[arguments.len() - values.len()..].iter().copied())
    }

    /// To the op after `op`, which gets `values` as its results.
    pub(super) fn jump_past(&self, op: Op, values: &[Value]) -> Jump {
        self.jump_to(following(self.m, op), values, self.m.results(op))
    }

    fn jump_to(&self, target: Op, values: &[Value], receivers: impl Iterator<Item = Value>) -> Jump {
        let moves: Box<[_]> =
            values.iter().zip(receivers).map(|(&from, to)| (self.slot(from), self.slot(to))).collect();
        let mut written = FxHashSet::default();
        let overlaps = moves.iter().any(|&(from, to)| {
            let is_overwritten = written.contains(&from);
            written.insert(to);
            is_overwritten
        });
        Jump { moves, overlaps, trips: None, target }
    }
}

impl Jump {
    #[inline(always)]
    pub fn take(&self, thread: &mut Thread) {
        thread.next = self.target;
        if let Some(trips) = &self.trips {
            trips.count(thread);
        }
        if self.overlaps {
            return self.move_at_once(thread);
        }
        for &(from, to) in &self.moves {
            thread.copy(from, to);
        }
    }

    /// Takes it into a function, from a caller whose values start at `start`.
    #[inline]
    pub fn take_from_window(&self, thread: &mut Thread, start: usize) {
        thread.next = self.target;
        self.moves.iter().for_each(|&(from, to)| thread.copy_from_window(start, from, to));
    }

    fn move_at_once(&self, thread: &mut Thread) {
        let data: Data = self.moves.iter().map(|&(from, _)| thread[from].clone()).collect();
        self.moves.iter().zip(data).for_each(|(&(_, to), datum)| thread.set(to, datum));
    }
}

impl Trips {
    /// A cycle has a frame, as any other loop does.
    #[inline(never)]
    fn count(&self, thread: &mut Thread) {
        let Self(Crossing { left, repeats, .. }, entered) = *self;
        thread.frames.truncate(thread.frames.len() - left);
        thread.frame().iteration += u64::from(repeats);
        entered.into_iter().for_each(|op| thread.push_frame(op));
    }
}
