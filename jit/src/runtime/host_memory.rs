//! The memory and the queue of devices that run on the host.

use std::ops::Range;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use spirula_ir::Error;

use super::{Launch, Program, Queue, lock};
use crate::Result;
use crate::data::{Block, Memory, out_of_memory};

pub(super) struct HostMemory(Mutex<Block>);

impl HostMemory {
    pub(super) fn zeroed(bytes: usize) -> Result<Self> {
        let block = Block::zeroed(bytes, 0).ok_or_else(|| out_of_memory(bytes))?;
        Ok(Self(Mutex::new(block)))
    }

    /// Gives `copy` the addresses of `count` bytes, while no other copy runs.
    fn copy(&self, offset: usize, count: usize, copy: impl FnOnce(Range<usize>)) -> Result<()> {
        let block = lock(&self.0);
        let all = block.addresses();
        if offset.checked_add(count).is_none_or(|end| end > all.len()) {
            return Err(Error::new("the copy runs past the end of the buffer"));
        }
        copy(all.start + offset..all.start + offset + count);
        Ok(())
    }
}

impl Memory for HostMemory {
    fn write(&self, offset: usize, bytes: &[u8]) -> Result<()> {
        // SAFETY: they are the block's. A launch that uses it borrows its `Buffer`, as does this.
        self.copy(offset, bytes.len(), |own| unsafe { Block::bytes_at(own) }.copy_from_slice(bytes))
    }

    fn read(&self, offset: usize, bytes: &mut [u8]) -> Result<()> {
        // SAFETY: as in `write`.
        self.copy(offset, bytes.len(), |own| bytes.copy_from_slice(unsafe { Block::shared_bytes_at(own) }))
    }

    fn host_addresses(&self) -> Option<Range<usize>> {
        Some(lock(&self.0).addresses())
    }
}

/// Runs each launch before it returns.
#[derive(Default)]
pub(super) struct Immediate {
    /// `None` unless launches are timed.
    times: Option<Vec<Duration>>,
}

impl Queue for Immediate {
    unsafe fn launch(&mut self, program: &Arc<dyn Program>, launch: &Launch) -> Result<()> {
        let timing = self.times.as_mut().map(|times| (times, Instant::now()));
        // SAFETY: the caller makes the same promise.
        let ran = unsafe { program.run(launch) };
        timing.into_iter().for_each(|(times, start)| times.push(start.elapsed()));
        ran
    }

    fn wait(&mut self) -> Result<()> {
        Ok(())
    }

    fn time_launches(&mut self) -> Result<()> {
        self.times.get_or_insert_default();
        Ok(())
    }

    fn take_times(&mut self) -> Vec<Duration> {
        self.times.as_mut().map(std::mem::take).unwrap_or_default()
    }
}
