//! Buffers, and copies between them and the host.

use std::sync::{Arc, Mutex};

use ash::vk::{self, MemoryPropertyFlags as Flags};
use gpu_allocator::vulkan::Allocation;
use spirula_ir::{Error, ErrorKind};

use super::Doing;
use super::batch::{Batches, Id, Range};
use super::context::Context;
use super::heaps::Shortage;
use crate::Result;
use crate::data::Memory;
use crate::runtime::lock;

/// Copies to and from a discrete GPU go through host memory of this size, piece by piece.
pub(super) const STAGING_BYTES: usize = 8 << 20;
/// A binding is rounded up to whole words, and is never shorter than this.
pub(super) const MIN_BINDING_BYTES: usize = 16;

/// The most buffers, and the most bytes, that are kept for later allocations.
const MAX_SPARES: usize = 256;
const MAX_SPARE_BYTES: usize = 256 << 20;

const MAPPABLE: Flags = Flags::from_raw(Flags::HOST_VISIBLE.as_raw() | Flags::HOST_COHERENT.as_raw());

/// A storage buffer, with its memory.
pub(super) struct Buffer {
    context: Arc<Context>,
    pub id: Id,
    pub handle: vk::Buffer,
    /// Its lock orders the host's copies.
    allocation: Mutex<Allocation>,
    /// The bytes that were asked for. The buffer is longer, so that any binding of them can be rounded up.
    pub bytes: usize,
    /// Whether the host may use the memory directly, which is then coherent.
    is_mapped: bool,
}

impl Buffer {
    /// A buffer where kernels run fastest.
    pub fn on_device(context: &Arc<Context>, bytes: usize) -> Result<Buffer> {
        let choices = [Flags::DEVICE_LOCAL | MAPPABLE | Flags::HOST_CACHED, Flags::DEVICE_LOCAL, MAPPABLE];
        Buffer::new(context, bytes, &choices[usize::from(!context.has_unified_memory)..])
    }

    /// A buffer that the host reads and writes directly.
    pub fn on_host(context: &Arc<Context>, bytes: usize) -> Result<Buffer> {
        Buffer::new(context, bytes, &[MAPPABLE | Flags::HOST_CACHED, MAPPABLE])
    }

    /// Takes memory with the first of `choices` that has room, and maps it if that choice is mappable.
    fn new(context: &Arc<Context>, bytes: usize, choices: &[Flags]) -> Result<Buffer> {
        let (device, largest) = (&context.device, context.offer.largest_allocation);
        let size = (bytes as u64).saturating_add(MIN_BINDING_BYTES as u64) & !3;
        let no_room = |reason: &str| {
            ErrorKind::OutOfMemory.error(format!("the Vulkan device has no room for a buffer of {bytes} bytes{reason}"))
        };
        let past_limit = || no_room(&format!(": its limits maxMemoryAllocationSize and maxBufferSize allow {largest}"));
        if size > largest {
            return Err(past_limit());
        }
        let usage = vk::BufferUsageFlags::STORAGE_BUFFER
            | vk::BufferUsageFlags::UNIFORM_BUFFER
            | vk::BufferUsageFlags::TRANSFER_SRC
            | vk::BufferUsageFlags::TRANSFER_DST;
        // SAFETY: the size is positive, and within the device's limit.
        let handle = unsafe { device.create_buffer(&vk::BufferCreateInfo::default().size(size).usage(usage), None) };
        let handle = handle.doing("create a buffer")?;
        let mut buffer = Buffer {
            context: context.clone(),
            id: Id::unique(),
            handle,
            allocation: Mutex::default(),
            bytes,
            is_mapped: false,
        };
        // SAFETY: the buffer is live.
        let needs = unsafe { device.get_buffer_memory_requirements(handle) };
        if needs.size > largest {
            return Err(past_limit());
        }
        let max_blocks = context.properties.limits.max_memory_allocation_count;
        let mut attempts = choices.iter().map(|&flags| Ok((context.heaps.allocate(needs, flags, max_blocks)?, flags)));
        let (allocation, flags) = match attempts.find(|attempt| !matches!(attempt, Err(Shortage::Room))) {
            Some(Ok(allocated)) => allocated,
            Some(Err(_)) => {
                return Err(no_room(&format!(
                    ": it has reached its limit maxMemoryAllocationCount, which is {max_blocks}"
                )));
            }
            None => return Err(no_room("")),
        };
        // SAFETY: the allocation meets the buffer's requirements, and is freed only with the buffer.
        let bound = unsafe { device.bind_buffer_memory(handle, allocation.memory(), allocation.offset()) };
        (buffer.allocation, buffer.is_mapped) = (Mutex::new(allocation), flags.contains(MAPPABLE));
        bound.doing("bind memory").map(|()| buffer)
    }

    /// Lends the bytes of a mapped buffer, or returns `None` if it is not mapped. No command that
    /// writes the buffer may be running, nor one that reads it if `work` writes.
    pub fn with_bytes<T>(&self, work: impl FnOnce(&mut [u8]) -> T) -> Option<T> {
        let mut allocation = self.is_mapped.then(|| lock(&self.allocation))?;
        Some(work(&mut allocation.mapped_slice_mut()?[..self.bytes]))
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        // SAFETY: a batch keeps each buffer that it uses until it has run. The allocation is from
        // these heaps, or is null.
        unsafe {
            self.context.device.destroy_buffer(self.handle, None);
            self.context.heaps.free(std::mem::take(&mut lock(&self.allocation)));
        }
    }
}

/// Buffers that the runtime has given up, for the next allocations of their sizes.
#[derive(Default)]
pub(super) struct Spares(Vec<Arc<Buffer>>);

impl Spares {
    fn keep(&mut self, buffer: &Arc<Buffer>) {
        if self.0.len() < MAX_SPARES
            && self.0.iter().chain([buffer]).map(|it| it.bytes).sum::<usize>() <= MAX_SPARE_BYTES
        {
            self.0.push(buffer.clone());
        }
    }

    /// The oldest of this size that no batch uses, so that equal calls get the same ones. If there is none, all are
    /// freed, so spares never add to the most memory that a program holds.
    fn take(&mut self, bytes: usize) -> Option<Arc<Buffer>> {
        let fitting = self.0.iter().enumerate().filter(|(_, it)| it.bytes == bytes && Arc::strong_count(it) == 1);
        let Some((position, _)) = fitting.min_by_key(|(_, it)| it.id) else {
            self.0.clear();
            return None;
        };
        Some(self.0.swap_remove(position))
    }
}

/// A buffer as the runtime sees it.
pub(super) struct DeviceMemory {
    pub buffer: Arc<Buffer>,
    pub batches: Arc<Batches>,
}

impl DeviceMemory {
    pub fn zeroed(batches: &Arc<Batches>, bytes: usize) -> Result<DeviceMemory> {
        let spare = lock(&batches.spares).take(bytes);
        let buffer = spare.map_or_else(|| Buffer::on_device(&batches.context, bytes).map(Arc::new), Ok)?;
        if buffer.with_bytes(|bytes| bytes.fill(0)).is_none() {
            batches.run(|batch| batch.zero(&buffer))?;
        }
        Ok(DeviceMemory { buffer, batches: batches.clone() })
    }

    /// Fails if the bytes do not lie in the buffer, or were lost with the device.
    pub fn range(&self, offset: usize, bytes: usize) -> Result<Range> {
        self.batches.context.check_alive()?;
        if offset.checked_add(bytes).is_none_or(|end| end > self.buffer.bytes) {
            return Err(Error::new(format!(
                "{bytes} bytes from {offset} on lie outside a buffer of {}",
                self.buffer.bytes
            )));
        }
        Ok(Range { buffer: self.buffer.clone(), offset, bytes })
    }
}

impl Drop for DeviceMemory {
    fn drop(&mut self) {
        lock(&self.batches.spares).keep(&self.buffer);
    }
}

impl Memory for DeviceMemory {
    fn write(&self, offset: usize, bytes: &[u8]) -> Result<()> {
        self.range(offset, bytes.len())?;
        if self.buffer.with_bytes(|mapped| mapped[offset..][..bytes.len()].copy_from_slice(bytes)).is_some() {
            return Ok(());
        }
        self.batches.with_staging(|staging| {
            (offset..).step_by(STAGING_BYTES).zip(bytes.chunks(STAGING_BYTES)).try_for_each(|(at, piece)| {
                staging.with_bytes(|staged| staged[..piece.len()].copy_from_slice(piece));
                let target = self.range(at, piece.len())?;
                self.batches.run(|batch| batch.copy(&target, &Range::start_of(staging, piece.len())))
            })
        })
    }

    fn read(&self, offset: usize, bytes: &mut [u8]) -> Result<()> {
        self.range(offset, bytes.len())?;
        if self.buffer.with_bytes(|mapped| bytes.copy_from_slice(&mapped[offset..][..bytes.len()])).is_some() {
            return Ok(());
        }
        self.batches.with_staging(|staging| {
            (offset..).step_by(STAGING_BYTES).zip(bytes.chunks_mut(STAGING_BYTES)).try_for_each(|(at, piece)| {
                let source = self.range(at, piece.len())?;
                self.batches.run(|batch| batch.copy(&Range::start_of(staging, piece.len()), &source))?;
                staging.with_bytes(|staged| piece.copy_from_slice(&staged[..piece.len()]));
                Ok(())
            })
        })
    }
}
