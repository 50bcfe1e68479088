//! One thread of the program: where it is, and the values that it holds.

use std::ops::{Index, Range};
use std::rc::Rc;

use spirula_ir::Op;

use super::allocation::Allocation;
use super::datum::{Datum, Scalar};
use super::loops::Counting;
use super::parallel::ParallelLoop;
use super::tensors::Sweep;

/// The position of a value among those of its function.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Slot(pub u32);

/// A loop, an allocation scope or a launch that a thread is in, or a call that it has not returned from.
pub(super) struct Frame {
    pub op: Op,
    /// How many iterations are done, if the op is a loop.
    pub iteration: u64,
    pub counting: Counting,
    /// Where the values of the op's own function lie.
    pub window: Range<usize>,
    /// How many stack allocations the thread had before.
    pub allocations: usize,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug, Default)]
pub(super) enum State {
    #[default]
    Running,
    /// Its next op needs other threads.
    Waiting,
    /// It has left the function or the region that it was started in.
    Done,
}

/// The host's thread, or one of a kernel. It keeps its own stack, so that it can wait at any depth.
pub(super) struct Thread {
    pub state: State,
    pub next: Op,
    pub frames: Vec<Frame>,
    /// The values of each function that is running. They are not cleared on return, as each is set before its use.
    values: Vec<Datum>,
    /// Where those of the innermost function lie.
    pub window: Range<usize>,
    pub stack_allocations: Vec<Rc<Allocation>>,
    /// The parallel loops that it is in, the outermost first.
    pub loops: Vec<ParallelLoop>,
    /// The ops on tensors whose bodies it is in, the outermost first.
    #[allow(clippy::vec_box, reason = "a sweep is large, and is taken out and put back at each point")]
    pub sweeps: Vec<Box<Sweep>>,
    /// How many parallel loops and launches are around it, the host's included.
    pub depth: u32,
    /// Its position in its workgroup, counted along x first.
    pub number: u32,
    /// The same position, along each axis.
    pub id: [u32; 3],
}

impl Thread {
    pub fn new(next: Op) -> Self {
        let (state, frames, values, stack_allocations, loops, sweeps) = Default::default();
        Self {
            state,
            next,
            frames,
            values,
            window: 0..0,
            stack_allocations,
            loops,
            sweeps,
            depth: 0,
            number: 0,
            id: [0; 3],
        }
    }

    /// Makes room for the `count` values of a function that starts.
    pub fn open_window(&mut self, count: usize) {
        self.window = self.window.end..self.window.end + count;
        if self.values.len() < self.window.end {
            self.values.resize(self.window.end, Datum::default());
        }
    }

    #[inline]
    pub fn set(&mut self, slot: Slot, datum: Datum) {
        self.values[self.window.start + slot.0 as usize] = datum;
    }

    /// As [`Self::set`], with nothing to drop in the usual case.
    #[inline]
    pub fn set_scalar(&mut self, slot: Slot, scalar: Scalar) {
        *self.values[self.window.start + slot.0 as usize].scalar_mut() = scalar;
    }

    /// Sets a vector, in the memory of the one that it replaces if nothing shares that.
    pub fn set_vector(&mut self, slot: Slot, lanes: &[Scalar]) {
        let datum = &mut self.values[self.window.start + slot.0 as usize];
        match datum.unshared_lanes().filter(|old| old.len() == lanes.len()) {
            Some(old) => old.copy_from_slice(lanes),
            None => *datum = Datum::Vector(lanes.into()),
        }
    }

    #[inline]
    pub fn copy(&mut self, from: Slot, to: Slot) {
        self.copy_from_window(self.window.start, from, to);
    }

    /// Copies a value of the caller or the callee, whose values start at `start`.
    #[inline]
    pub fn copy_from_window(&mut self, start: usize, from: Slot, to: Slot) {
        match self.values[start + from.0 as usize] {
            // Field by field, they are read as they were written, which lets the processor forward them.
            Datum::Scalar(Scalar { bits, poison }) => self.set_scalar(to, Scalar { bits, poison }),
            ref other => self.set(to, other.clone()),
        }
    }

    #[inline]
    pub fn push_frame(&mut self, op: Op) {
        let (window, allocations) = (self.window.clone(), self.stack_allocations.len());
        self.frames.push(Frame { op, iteration: 0, counting: Counting::default(), window, allocations });
    }

    #[inline]
    pub fn frame(&mut self) -> &mut Frame {
        self.frames.last_mut().expect("the thread is in a function")
    }

    /// Whether the two are at one op, in the same iteration of every loop and by the same calls.
    pub fn is_level_with(&self, other: &Thread) -> bool {
        let place = |frame: &Frame| (frame.op, frame.iteration);
        (self.state, self.next) == (other.state, other.next)
            && self.frames.iter().map(place).eq(other.frames.iter().map(place))
    }
}

impl Index<Slot> for Thread {
    type Output = Datum;

    #[inline]
    fn index(&self, slot: Slot) -> &Datum {
        &self.values[self.window.start + slot.0 as usize]
    }
}
