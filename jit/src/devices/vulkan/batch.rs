//! Lists of commands, with all that they use.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::buffer::{Buffer, STAGING_BYTES, Spares};
use super::context::Context;
use super::pipeline::Pipeline;
use super::recording::Recording;
use super::timing::Timestamps;
use crate::Result;
use crate::runtime::lock;

/// How many recordings are kept to be run again. A call needs a few for each argument and result, and one for its launches.
const MAX_RECORDINGS: usize = 32;

/// Tells an object from all others. Unlike a handle, it is never given out again.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Id(u64);

impl Id {
    pub fn unique() -> Id {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        Id(NEXT.fetch_add(1, Ordering::Relaxed))
    }
}

/// Bytes of a buffer.
#[derive(Clone)]
pub(super) struct Range {
    pub buffer: Arc<Buffer>,
    pub offset: usize,
    pub bytes: usize,
}

impl Range {
    pub fn start_of(buffer: &Arc<Buffer>, bytes: usize) -> Range {
        Range { buffer: buffer.clone(), offset: 0, bytes }
    }

    pub fn overlaps(&self, other: &Range) -> bool {
        let is_before = |a: &Range, b: &Range| a.offset + a.bytes <= b.offset;
        Arc::ptr_eq(&self.buffer, &other.buffer) && !is_before(self, other) && !is_before(other, self)
    }
}

/// A [`Range`] that does not keep its buffer alive.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Span {
    pub buffer: Id,
    pub offset: u64,
    pub bytes: u64,
}

/// One step of a batch. It sees what all earlier ones wrote.
#[derive(PartialEq, Eq)]
pub(super) enum Command {
    Zero(Id),
    Copy {
        to: Span,
        from: Span,
    },
    Dispatch {
        pipeline: Id,
        bindings: SmallVec<[Span; 4]>,
        constants: Vec<u8>,
        groups: [u32; 3],
    },
    /// Writes the time at which all earlier commands have ended, as this query of a pool.
    Stamp(Id, u32),
}

/// Commands that are submitted together. The host sees their writes at the end.
#[derive(Default)]
pub(super) struct Batch {
    pub commands: Vec<Command>,
    pub buffers: FxHashMap<Id, Arc<Buffer>>,
    pub pipelines: FxHashMap<Id, Arc<Pipeline>>,
    /// The size of all the buffers that it keeps alive.
    pub kept_bytes: usize,
    /// Where it writes timestamps, and how many.
    pub timestamps: Option<(Arc<Timestamps>, u32)>,
}

impl Batch {
    /// How many commands it has, not counting timestamps.
    pub fn length(&self) -> usize {
        self.commands.len() - self.timestamps.as_ref().map_or(0, |stamped| stamped.1 as usize)
    }

    fn keep(&mut self, Range { buffer, offset, bytes }: &Range) -> Span {
        self.buffers.entry(buffer.id).or_insert_with(|| (self.kept_bytes += buffer.bytes, buffer.clone()).1);
        Span { buffer: buffer.id, offset: *offset as u64, bytes: *bytes as u64 }
    }

    /// Adds a timestamp. A batch has one pool for those.
    pub fn stamp(&mut self, pool: &Arc<Timestamps>) {
        let (timestamps, count) = self.timestamps.get_or_insert_with(|| (pool.clone(), 0));
        assert!(*count < timestamps.capacity);
        self.commands.push(Command::Stamp(timestamps.id, *count));
        *count += 1;
    }

    pub fn zero(&mut self, buffer: &Arc<Buffer>) {
        let whole = self.keep(&Range::start_of(buffer, buffer.bytes));
        self.commands.push(Command::Zero(whole.buffer));
    }

    /// Copies `from` to the start of `to`, which must be as long, and must not overlap it.
    pub fn copy(&mut self, to: &Range, from: &Range) {
        assert!(from.bytes <= to.bytes && !to.overlaps(from));
        if from.bytes > 0 {
            let copy = Command::Copy { to: self.keep(to), from: self.keep(from) };
            self.commands.push(copy);
        }
    }

    /// Adds a launch, with a range for each of the pipeline's descriptors, in their order.
    ///
    /// # Safety
    ///
    /// The ranges and `groups` must be within the device's limits, `constants` must be as long as
    /// the pipeline says, and the kernel must stay within the ranges.
    pub unsafe fn dispatch(
        &mut self,
        pipeline: &Arc<Pipeline>,
        ranges: &[Range],
        constants: Vec<u8>,
        groups: [u32; 3],
    ) {
        self.pipelines.entry(pipeline.id).or_insert_with(|| pipeline.clone());
        let bindings = ranges.iter().map(|range| self.keep(range)).collect();
        self.commands.push(Command::Dispatch { pipeline: pipeline.id, bindings, constants, groups });
    }
}

/// Runs the batches of a device, and keeps what is costly to make for the next ones.
///
/// A call with static shapes gets the buffers that the last one gave up. So it makes the same batches, which are
/// recorded only once.
pub(super) struct Batches {
    pub context: Arc<Context>,
    pub spares: Mutex<Spares>,
    /// The one that ran last is at the back.
    idle: Mutex<VecDeque<Recording>>,
    staging: Mutex<Option<Arc<Buffer>>>,
}

impl Batches {
    pub fn new(context: Arc<Context>) -> Batches {
        Batches { context, spares: Mutex::default(), idle: Mutex::default(), staging: Mutex::default() }
    }

    /// Takes the recording of these commands, or else makes one.
    fn recording_of(&self, batch: &mut Batch) -> Result<Recording> {
        let mut idle = lock(&self.idle);
        let known = idle.iter().rposition(|recording| recording.commands == batch.commands);
        if let Some(recording) = known.and_then(|position| idle.remove(position)) {
            return Ok(recording);
        }
        let oldest = if idle.len() >= MAX_RECORDINGS { idle.pop_front() } else { None };
        drop(idle);
        oldest.map_or_else(|| Recording::new(&self.context), Ok)?.record(batch)
    }

    /// Runs a batch to its end.
    pub fn finish(&self, mut batch: Batch) -> Result<()> {
        let recording = self.recording_of(&mut batch)?;
        // SAFETY: the batch has all that the commands name, and both are kept for as long as those may run.
        if unsafe { recording.run() }? {
            lock(&self.idle).push_back(recording);
        } else {
            // Nothing will tell when the commands end.
            std::mem::forget((batch, recording));
        }
        self.context.check_alive()
    }

    /// Runs the commands that `add` gives a new batch.
    pub fn run(&self, add: impl FnOnce(&mut Batch)) -> Result<()> {
        let mut batch = Batch::default();
        add(&mut batch);
        self.finish(batch)
    }

    /// Lends the staging buffer.
    pub fn with_staging(&self, work: impl FnOnce(&Arc<Buffer>) -> Result<()>) -> Result<()> {
        let mut slot = lock(&self.staging);
        let staging = slot.take().map_or_else(|| Buffer::on_host(&self.context, STAGING_BYTES).map(Arc::new), Ok)?;
        work(slot.insert(staging))
    }
}
