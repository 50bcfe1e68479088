//! What a caller and its call exchange besides words: buffers on the device, and the memory of results.

use std::ops::Range;
use std::sync::Arc;

use super::state::State;
use super::{Call, Device};
use crate::Result;
use crate::data::{Block, Frame, Lent, Memory, RawMemRef, Resident, Value, out_of_memory};

/// Host memory that stands for an argument on the device, since programs only know host addresses. Its pages
/// are not touched unless host code uses the argument.
pub(crate) struct StandIn {
    block: Block,
    resident: Resident,
    is_written: bool,
}

impl StandIn {
    /// Gives each of the frame's arguments on `device` an address.
    pub(crate) fn for_frame(frame: &mut Frame, device: &Arc<dyn Device>) -> Result<Vec<Self>> {
        let mut stand_ins = Vec::new();
        for argument in std::mem::take(&mut frame.resident) {
            argument.prepare(Arc::as_ptr(device).addr(), argument.is_writable, None)?;
            let block = Block::zeroed(argument.bytes, 0).ok_or_else(|| out_of_memory(argument.bytes))?;
            frame.words[argument.word] = block.addresses().start as u64;
            frame.borrowed.push(block.addresses());
            stand_ins.push(Self { block, resident: argument.resident, is_written: argument.is_writable });
        }
        Ok(stand_ins)
    }

    /// Comes before the program runs. Code with no kernels does not say what it touches, so it gets a copy.
    pub(super) fn lend(&self, state: &mut State) -> Result<()> {
        let Resident { memory, offset, .. } = &self.resident;
        if state.mirrors_memory() {
            state.session().map(|session| session.adopt(self.block.addresses(), memory.clone(), *offset))
        } else {
            // SAFETY: the block is live, and the program has not started.
            memory.read(*offset, unsafe { Block::bytes_at(self.block.addresses()) })
        }
    }

    /// Comes after the program has run.
    pub(super) fn take_back(&self, state: &mut State) -> Result<()> {
        if !self.is_written {
            Ok(())
        } else if state.mirrors_memory() {
            state.session()?.device_access(self.block.addresses().start)
        } else {
            // SAFETY: the block is live, and the program has ended.
            self.resident.memory.write(self.resident.offset, unsafe { Block::shared_bytes_at(self.block.addresses()) })
        }
    }
}

/// A call that has returned, and still holds the memory of its results.
pub struct Finished<'c, 'a>(pub(super) &'c Call<'a>);

impl Finished<'_, '_> {
    /// Makes a result readable on the host.
    ///
    /// # Safety
    ///
    /// `memref` must be a result of the call.
    pub(crate) unsafe fn fetch<'m>(&self, memref: &'m RawMemRef) -> Result<Lent<'m>> {
        let mut state = self.0.state();
        state.host_access(memref.address, false)?;
        state.environment.c_heap.reclaim(memref.address);
        // SAFETY: the call keeps the memory of its results, and the caller that of the arguments.
        unsafe { Lent::new(memref) }
    }

    /// Counts a copy of a result against the memory limit.
    pub(crate) fn charge(&self, bytes: usize) -> Result<()> {
        let environment = &mut self.0.state().environment;
        environment.budget.charge(bytes).map(std::mem::forget)?;
        environment.heap.keep_within_budget();
        Ok(())
    }

    /// A result as a value. One that the program allocated is handed over without a copy.
    ///
    /// # Safety
    ///
    /// As for [`Self::fetch`]. The value must not be dropped or handed on before the last result is taken.
    pub(crate) unsafe fn value(&self, memref: &RawMemRef) -> Result<Value> {
        // SAFETY: the caller's promise.
        let memref = unsafe { self.fetch(memref) }?;
        let detach = |addresses: Range<usize>| Some((self.0.state().environment.heap.detach(&addresses)?, addresses));
        match memref.contiguous_addresses().and_then(detach) {
            // SAFETY: the block holds the elements, and is handed over only once. Later results only read it.
            Some((block, addresses)) => Ok(unsafe { Value::owning(memref, block, addresses) }),
            None => self.charge(memref.packed_bytes()?).and_then(|()| Value::copy_of(memref)),
        }
    }

    /// A result in row-major order on the device, where it stays if kernels left it there.
    ///
    /// # Safety
    ///
    /// As for [`Self::fetch`].
    pub(crate) unsafe fn device_memory(&self, memref: &RawMemRef) -> Result<Arc<dyn Memory>> {
        // SAFETY: nothing is read through it.
        let addresses = unsafe { Lent::new(memref) }?.contiguous_addresses();
        if let Some((addresses, session)) = addresses.as_ref().zip(self.0.state().session.as_mut())
            && let Some(memory) = session.detach(addresses)?
        {
            return Ok(memory);
        }
        // SAFETY: the caller's promise.
        let memref = unsafe { self.fetch(memref) }?;
        self.charge(memref.packed_bytes()?)?;
        let memory = self.device().allocate(memref.packed_bytes()?)?;
        match addresses {
            // SAFETY: they are the elements, which were just fetched.
            Some(addresses) => memory.write(0, unsafe { Block::shared_bytes_at(addresses) })?,
            None => memory.write(0, Value::copy_of(memref)?.bytes())?,
        }
        Ok(memory)
    }

    pub(crate) fn device(&self) -> &Arc<dyn Device> {
        &self.0.code.options.device
    }
}
