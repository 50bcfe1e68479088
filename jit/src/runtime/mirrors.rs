//! Copies of host allocations on a device with its own memory.
//!
//! Programs only know host addresses. An allocation gets a mirror when a kernel first takes it, and
//! data moves only when the side that is about to use it is out of date.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use super::{Binding, Session};
use crate::Result;
use crate::data::{Block, Memory};

/// By the start of the allocation, which stays live as long as its entry does.
pub(super) type Mirrors = BTreeMap<usize, Mirror>;

#[derive(Clone)]
pub(super) struct Mirror {
    addresses: Range<usize>,
    memory: Arc<dyn Memory>,
    current: Side,
    /// The last command of the queue that uses it.
    last_use: u64,
}

/// Where the data is up to date.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Side {
    Host,
    Device,
    Both,
}

impl Mirror {
    fn binding(&self, addresses: Range<usize>) -> Binding {
        Binding { memory: self.memory.clone(), offset: addresses.start - self.addresses.start, bytes: addresses.len() }
    }
}

impl Session<'_> {
    fn mirror_at(&self, address: usize) -> Option<Mirror> {
        let (_, mirror) = self.mirrors.range(..=address).next_back()?;
        (address < mirror.addresses.end.max(mirror.addresses.start + 1)).then(|| mirror.clone())
    }

    fn record(&mut self, mirror: Mirror) {
        self.mirrors.insert(mirror.addresses.start, mirror);
    }

    fn new_mirror(&self, addresses: Range<usize>, current: Side) -> Result<Mirror> {
        Ok(Mirror { memory: self.launcher.device.allocate(addresses.len())?, addresses, current, last_use: 0 })
    }

    fn wait_for(&mut self, mirror: &Mirror) -> Result<()> {
        if mirror.last_use > self.completed { self.wait() } else { Ok(()) }
    }

    /// Mirrors a new allocation, whose contents nobody may rely on yet.
    pub(super) fn place_on_device(&mut self, allocation: Range<usize>) -> Result<()> {
        self.new_mirror(allocation, Side::Both).map(|mirror| self.record(mirror))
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
        // Only read-only arguments overlap without being equal, so a replaced mirror holds no news.
        let mut mirror =
            match self.mirrors.get(&allocation.start).filter(|mirror| mirror.addresses.end >= addresses.end) {
                Some(mirror) => mirror.clone(),
                None => self.new_mirror(allocation, Side::Host)?,
            };
        if mirror.current == Side::Host {
            self.wait_for(&mirror)?;
            // SAFETY: the caller's promise, and the program is waiting for this service.
            mirror.memory.write(0, unsafe { Block::shared_bytes_at(mirror.addresses.clone()) })?;
            mirror.current = Side::Both;
        }
        let binding = mirror.binding(addresses);
        let current = if writes { Side::Device } else { mirror.current };
        self.record(Mirror { current, last_use: self.submitted + 1, ..mirror });
        Ok(binding)
    }

    /// Makes the allocation around `address` ready for host code.
    pub(super) fn host_access(&mut self, address: usize, writes: bool) -> Result<()> {
        let Some(mut mirror) = self.mirror_at(address) else { return Ok(()) };
        if mirror.current == Side::Device {
            self.wait_for(&mirror)?;
            // SAFETY: a mirrored allocation is live, and writable if the device has written it.
            mirror.memory.read(0, unsafe { Block::bytes_at(mirror.addresses.clone()) })?;
            mirror.current = Side::Both;
        }
        self.record(if writes { Mirror { current: Side::Host, ..mirror } } else { mirror });
        Ok(())
    }

    /// Drops the mirror of an allocation that is going away.
    pub(super) fn forget(&mut self, start: usize) {
        self.mirrors.remove(&start);
    }

    /// Waits for the device, and updates the allocations whose start `wanted` accepts.
    pub(crate) fn bring_home(&mut self, wanted: impl Fn(usize) -> bool) -> Result<()> {
        self.wait()?;
        let starts: Vec<usize> = self.mirrors.keys().copied().filter(|&start| wanted(start)).collect();
        starts.into_iter().try_for_each(|start| self.host_access(start, false))
    }

    /// Leaves all data on the host, for code that may touch any of it.
    pub(super) fn give_up_mirrors(&mut self) -> Result<()> {
        self.bring_home(|_| true)?;
        self.mirrors.values_mut().for_each(|mirror| mirror.current = Side::Host);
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
            mirror.current != Side::Host && addresses.end <= mirror.addresses.end
        };
        let to_mirror = self.mirror_at(target).filter(|mirror| on_device(mirror, &to));
        let from_mirror = self.mirror_at(source).filter(|mirror| on_device(mirror, &from));
        match (to_mirror, from_mirror) {
            _ if bytes == 0 => {}
            (Some(into), Some(out_of)) if into.addresses != out_of.addresses => {
                self.submitted += 1;
                self.queue.copy(&into.binding(to), &out_of.binding(from))?;
                self.record(Mirror { current: Side::Device, last_use: self.submitted, ..into });
                self.record(Mirror { last_use: self.submitted, ..out_of });
            }
            (Some(into), None) => {
                self.wait_for(&into)?;
                // SAFETY: the caller's promise.
                into.memory.write(into.binding(to).offset, unsafe { Block::shared_bytes_at(from) })?;
                self.record(Mirror { current: Side::Device, ..into });
            }
            (None, Some(out_of)) if out_of.current == Side::Device => {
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
