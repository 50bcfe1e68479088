//! Buffers, and copies between them and the host.

use std::ptr::NonNull;
use std::sync::{Arc, Mutex};

use ash::vk::{self, MemoryPropertyFlags as Flags};
use spirula_ir::Error;

use super::Doing;
use super::batch::{Batches, Range};
use super::context::Context;
use crate::Result;
use crate::device::Memory;
use crate::runtime::lock;

/// Copies to and from a discrete GPU go through host memory of this size, piece by piece.
pub(super) const STAGING_BYTES: usize = 8 << 20;
/// A binding is rounded up to whole words, and is never shorter than this.
pub(super) const LEAST_BINDING_BYTES: usize = 16;

const MAPPABLE: Flags = Flags::from_raw(Flags::HOST_VISIBLE.as_raw() | Flags::HOST_COHERENT.as_raw());

/// The address of mapped memory. Its lock orders the host's copies.
struct Mapping(Mutex<NonNull<u8>>);

// SAFETY: mapped memory may be used from any thread, and the lock keeps two from using it at once.
unsafe impl Send for Mapping {}
// SAFETY: as above.
unsafe impl Sync for Mapping {}

/// A storage buffer with its own allocation.
pub(super) struct Buffer {
    context: Arc<Context>,
    pub handle: vk::Buffer,
    allocation: vk::DeviceMemory,
    /// The bytes that were asked for. The buffer is longer, so that any binding of them can be rounded up.
    pub bytes: usize,
    mapping: Option<Mapping>,
}

impl Buffer {
    /// A buffer where kernels run fastest.
    pub fn on_device(context: &Arc<Context>, bytes: usize) -> Result<Buffer> {
        let unified = [(Flags::DEVICE_LOCAL | MAPPABLE | Flags::HOST_CACHED, true)];
        let apart = [(Flags::DEVICE_LOCAL, false), (MAPPABLE, true)];
        Buffer::new(context, bytes, &[if context.has_unified_memory { &unified[..] } else { &[] }, &apart].concat())
    }

    /// A buffer that the host reads and writes directly.
    pub fn on_host(context: &Arc<Context>, bytes: usize) -> Result<Buffer> {
        Buffer::new(context, bytes, &[(MAPPABLE | Flags::HOST_CACHED, true), (MAPPABLE, true)])
    }

    /// Takes the first of `choices` that has room: the properties of its memory, and whether to map it.
    fn new(context: &Arc<Context>, bytes: usize, choices: &[(Flags, bool)]) -> Result<Buffer> {
        let (device, memory) = (&context.device, &context.memory);
        let size = (bytes as u64).saturating_add(LEAST_BINDING_BYTES as u64) & !3;
        let too_large = || Error::new(format!("the Vulkan device has no room for a buffer of {bytes} bytes"));
        if size > context.largest_allocation {
            return Err(too_large().help(format!(
                "its limits maxMemoryAllocationSize and maxBufferSize allow {}",
                context.largest_allocation
            )));
        }
        let usage = vk::BufferUsageFlags::STORAGE_BUFFER
            | vk::BufferUsageFlags::UNIFORM_BUFFER
            | vk::BufferUsageFlags::TRANSFER_SRC
            | vk::BufferUsageFlags::TRANSFER_DST;
        // SAFETY: the size is positive, and within the device's limit.
        let handle = unsafe { device.create_buffer(&vk::BufferCreateInfo::default().size(size).usage(usage), None) };
        let handle = handle.doing("create a buffer")?;
        let mut buffer =
            Buffer { context: context.clone(), handle, allocation: vk::DeviceMemory::null(), bytes, mapping: None };
        // SAFETY: the buffer is live.
        let needs = unsafe { device.get_buffer_memory_requirements(handle) };
        let fitting = |&(flags, is_mapped): &(Flags, bool)| {
            let fits = move |&(kind, index): &(&vk::MemoryType, u32)| {
                let heap_has_room = needs.size <= memory.memory_heaps[kind.heap_index as usize].size;
                needs.memory_type_bits >> index & 1 == 1 && kind.property_flags.contains(flags) && heap_has_room
            };
            memory.memory_types_as_slice().iter().zip(0..).find(fits).map(|(_, index)| (index, is_mapped))
        };
        let allocated = choices.iter().filter_map(fitting).find_map(|(index, is_mapped)| {
            let info = vk::MemoryAllocateInfo::default().allocation_size(needs.size).memory_type_index(index);
            // SAFETY: the type is one of the device's, and its heap is large enough.
            Some((unsafe { device.allocate_memory(&info, None) }.ok()?, is_mapped))
        });
        let (allocation, is_mapped) = allocated.ok_or_else(too_large)?;
        buffer.allocation = allocation;
        // SAFETY: the allocation meets the buffer's requirements, and nothing else uses it.
        unsafe { device.bind_buffer_memory(handle, allocation, 0) }.doing("bind memory")?;
        if is_mapped {
            // SAFETY: the memory is host-visible, and not mapped yet.
            let address =
                unsafe { device.map_memory(allocation, 0, vk::WHOLE_SIZE, Default::default()) }.doing("map memory")?;
            buffer.mapping = NonNull::new(address.cast()).map(|address| Mapping(Mutex::new(address)));
        }
        Ok(buffer)
    }

    /// Lends the bytes of a mapped buffer, or returns `None` if it is not mapped. No command that
    /// uses the buffer may be running.
    pub fn with_bytes<T>(&self, work: impl FnOnce(&mut [u8]) -> T) -> Option<T> {
        let address = lock(&self.mapping.as_ref()?.0);
        // SAFETY: the mapping covers `bytes`, is coherent, and lasts until `drop`; the lock makes the
        // borrow the host's only one.
        Some(work(unsafe { std::slice::from_raw_parts_mut(address.as_ptr(), self.bytes) }))
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        // SAFETY: a batch keeps each buffer that it uses until it has run. Null memory may be freed.
        unsafe {
            self.context.device.destroy_buffer(self.handle, None);
            self.context.device.free_memory(self.allocation, None);
        }
    }
}

/// A buffer as the runtime sees it.
pub(super) struct DeviceMemory {
    pub buffer: Arc<Buffer>,
    pub batches: Arc<Batches>,
}

impl DeviceMemory {
    pub fn zeroed(batches: &Arc<Batches>, bytes: usize) -> Result<DeviceMemory> {
        let buffer = Arc::new(Buffer::on_device(&batches.context, bytes)?);
        if buffer.with_bytes(|bytes| bytes.fill(0)).is_none() {
            batches.run(|batch| batch.zero(&buffer))?;
        }
        Ok(DeviceMemory { buffer, batches: batches.clone() })
    }

    pub fn range(&self, offset: usize, bytes: usize) -> Result<Range> {
        if offset.checked_add(bytes).is_none_or(|end| end > self.buffer.bytes) {
            return Err(Error::new(format!(
                "{bytes} bytes from {offset} on lie outside a buffer of {}",
                self.buffer.bytes
            )));
        }
        Ok(Range { buffer: self.buffer.clone(), offset, bytes })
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
