//! Copies of one call's allocations on a device with its own memory.
//!
//! Programs only know host addresses. An allocation gets a mirror when a kernel first takes it, and
//! data moves only when the side that is about to use it is out of date.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use super::budget::Charge;
use super::{Binding, Session};
use crate::Result;
use crate::data::{Block, Memory};

/// By the start of the allocation, which stays live as long as its entry does.
pub(super) type Mirrors = BTreeMap<usize, Mirror>;

#[derive(Clone)]
pub(super) struct Mirror {
    addresses: Range<usize>,
    memory: Arc<dyn Memory>,
    /// Where the first address lies in the memory.
    offset: usize,
    current: Current,
    /// The last command of the queue that uses it.
    last_use: u64,
    /// `None` if the memory is the caller's.
    charge: Option<Arc<Charge>>,
}

/// Where the data is up to date.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Current {
    #[default]
    Host,
    Device,
    Both,
}

impl Mirror {
    fn binding(&self, addresses: Range<usize>) -> Binding {
        let offset = self.offset + (addresses.start - self.addresses.start);
        Binding { memory: self.memory.clone(), offset, bytes: addresses.len() }
    }
}

impl Session {
    fn mirror_at(&self, address: usize) -> Option<Mirror> {
        let (_, mirror) = self.mirrors.range(..=address).next_back()?;
        (address < mirror.addresses.end.max(mirror.addresses.start + 1)).then(|| mirror.clone())
    }

    fn record(&mut self, mirror: Mirror) {
        self.mirrors.insert(mirror.addresses.start, mirror);
    }

    fn new_mirror(&mut self, addresses: Range<usize>, current: Current) -> Result<Mirror> {
        // The queue keeps the memory of a forgotten mirror until its commands have run.
        if self.budget.room() < addresses.len() {
            self.wait()?;
        }
        let charge = Some(Arc::new(self.budget.charge(addresses.len())?));
        Ok(Mirror {
            memory: self.device.allocate(addresses.len())?,
            offset: 0,
            addresses,
            current,
            last_use: 0,
            charge,
        })
    }

    fn wait_for(&mut self, mirror: &Mirror) -> Result<()> {
        if mirror.last_use > self.completed { self.wait() } else { Ok(()) }
    }

    /// Mirrors a new allocation, whose contents nobody may rely on yet.
    pub(super) fn place_on_device(&mut self, allocation: Range<usize>) -> Result<()> {
        self.new_mirror(allocation, Current::Both).map(|mirror| self.record(mirror))
    }

    /// Lets the host memory at `addresses` stand for a buffer that the caller has on the device.
    pub(super) fn adopt(&mut self, addresses: Range<usize>, memory: Arc<dyn Memory>, offset: usize) {
        self.record(Mirror { addresses, memory, offset, current: Current::Device, last_use: 0, charge: None });
    }

    /// Hands over the memory that is up to date with `addresses`, if it is the session's and starts with them.
    pub(super) fn detach(&mut self, addresses: &Range<usize>) -> Result<Option<Arc<dyn Memory>>> {
        let is_suitable =
            |mirror: &&mut Mirror| mirror.current != Current::Host && addresses.end <= mirror.addresses.end;
        let Some(mirror) = self.mirrors.get_mut(&addresses.start).filter(is_suitable) else { return Ok(None) };
        // The mirror stays, as another result may be a view of it.
        let memory = mirror.charge.take().map(|_| mirror.memory.clone());
        self.wait().map(|()| memory)
    }

    /// Makes `addresses` ready for the next command.
    ///
    /// # Safety
    ///
    /// `allocation` must stay live until it is forgotten, and be writable if `writes`.
    pub(super) unsafe fn bind(
        &mut self,
        allocation: Range<usize>,
        addresses: Range<usize>,
        writes: bool,
    ) -> Result<Binding> {
        let mut mirror =
            match self.mirrors.get(&allocation.start).filter(|mirror| mirror.addresses.end >= addresses.end) {
                Some(mirror) => mirror.clone(),
                None => self.new_mirror(allocation, Current::Host)?,
            };
        self.upload(&mut mirror)?;
        let binding = mirror.binding(addresses);
        let current = if writes { Current::Device } else { mirror.current };
        self.record(Mirror { current, last_use: self.submitted + 1, ..mirror });
        Ok(binding)
    }

    fn upload(&mut self, mirror: &mut Mirror) -> Result<()> {
        if mirror.current == Current::Host {
            self.wait_for(mirror)?;
            // SAFETY: a mirrored allocation is live, and the program is waiting for this service.
            mirror.memory.write(mirror.offset, unsafe { Block::shared_bytes_at(mirror.addresses.clone()) })?;
            mirror.current = Current::Both;
        }
        Ok(())
    }

    /// Updates the device's side of the allocation that starts at `start`.
    pub(super) fn device_access(&mut self, start: usize) -> Result<()> {
        let Some(mut mirror) = self.mirror_at(start) else { return Ok(()) };
        self.upload(&mut mirror).map(|()| self.record(mirror))
    }

    /// Makes the allocation around `address` ready for host code.
    pub(super) fn host_access(&mut self, address: usize, writes: bool) -> Result<()> {
        let Some(mut mirror) = self.mirror_at(address) else { return Ok(()) };
        if mirror.current == Current::Device {
            self.wait_for(&mirror)?;
            // SAFETY: a mirrored allocation is live, and writable if the device is ahead of it.
            mirror.memory.read(mirror.offset, unsafe { Block::bytes_at(mirror.addresses.clone()) })?;
            mirror.current = Current::Both;
        }
        self.record(if writes { Mirror { current: Current::Host, ..mirror } } else { mirror });
        Ok(())
    }

    /// Drops the mirror of an allocation that is going away.
    pub(super) fn forget(&mut self, start: usize) {
        let pending = self.mirrors.remove(&start).filter(|mirror| mirror.last_use > self.completed);
        self.lingering.extend(pending.and_then(|mirror| mirror.charge));
    }

    /// Leaves all data on the host, for code that may touch any of it, and free what is not `lasting`.
    pub(super) fn give_up_mirrors(&mut self, lasting: impl Fn(&Range<usize>) -> bool) -> Result<()> {
        self.wait()?;
        let starts: Vec<usize> = self.mirrors.keys().copied().collect();
        starts.into_iter().try_for_each(|start| self.host_access(start, true))?;
        self.mirrors.retain(|_, mirror| lasting(&mirror.addresses));
        Ok(())
    }

    /// Copies `bytes` bytes straight from where they are current to where the target is.
    ///
    /// # Safety
    ///
    /// Both ranges must be live, and the target writable.
    pub(super) unsafe fn copy(&mut self, target: usize, source: usize, bytes: usize) -> Result<()> {
        let (to, from) = (target..target + bytes, source..source + bytes);
        let on_device = |mirror: &Mirror, addresses: &Range<usize>| {
            mirror.current != Current::Host && addresses.end <= mirror.addresses.end
        };
        let to_mirror = self.mirror_at(target).filter(|mirror| on_device(mirror, &to));
        let from_mirror = self.mirror_at(source).filter(|mirror| on_device(mirror, &from));
        match (to_mirror, from_mirror) {
            _ if bytes == 0 => {}
            (Some(into), Some(out_of)) if into.addresses != out_of.addresses => {
                self.submitted += 1;
                self.queue.copy(&into.binding(to), &out_of.binding(from))?;
                self.record(Mirror { current: Current::Device, last_use: self.submitted, ..into });
                self.record(Mirror { last_use: self.submitted, ..out_of });
            }
            (Some(into), None) => {
                self.wait_for(&into)?;
                // SAFETY: the caller's promise.
                into.memory.write(into.binding(to).offset, unsafe { Block::shared_bytes_at(from) })?;
                self.record(Mirror { current: Current::Device, ..into });
            }
            (None, Some(out_of)) if out_of.current == Current::Device => {
                self.wait_for(&out_of)?;
                // SAFETY: the caller's promise.
                out_of.memory.read(out_of.binding(from).offset, unsafe { Block::bytes_at(to) })?;
            }
            _ => {
                self.host_access(source, false)?;
                self.host_access(target, true)?;
                let (source, target) =
                    (std::ptr::with_exposed_provenance::<u8>(source), std::ptr::with_exposed_provenance_mut(target));
                // SAFETY: the caller's promise.
                unsafe { std::ptr::copy(source, target, bytes) };
            }
        }
        Ok(())
    }
}
