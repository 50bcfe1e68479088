//! The device's memory. Buffers share large blocks of it, as a driver may allow only 4,096 allocations.

use std::sync::Mutex;

use ash::vk;
use gpu_allocator::vulkan::{Allocation, AllocationCreateDesc, AllocationScheme, Allocator, AllocatorCreateDesc};
use gpu_allocator::{AllocationSizes, MemoryLocation};

use crate::runtime::lock;

/// Blocks double from the first size to the second. A buffer that is larger gets a block of its own.
const MIN_BLOCK_BYTES: u64 = 4 << 20;
const MAX_BLOCK_BYTES: u64 = 64 << 20;
/// No two buffers share a cache line, and the host can read any as words.
const MIN_ALIGNMENT: u64 = 64;

pub(super) struct Heaps {
    memory: vk::PhysicalDeviceMemoryProperties,
    allocator: Mutex<Allocator>,
}

/// Why there is no memory.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Shortage {
    Room,
    Blocks,
}

impl Heaps {
    /// They must be dropped before `device` is destroyed.
    pub fn new(instance: &ash::Instance, physical_device: vk::PhysicalDevice, device: &ash::Device) -> Heaps {
        let allocator = Allocator::new(&AllocatorCreateDesc {
            instance: instance.clone(),
            device: device.clone(),
            physical_device,
            debug_settings: Default::default(),
            buffer_device_address: false,
            allocation_sizes: AllocationSizes::new(MIN_BLOCK_BYTES, MIN_BLOCK_BYTES)
                .with_max_device_memblock_size(MAX_BLOCK_BYTES)
                .with_max_host_memblock_size(MAX_BLOCK_BYTES),
        });
        Heaps {
            // SAFETY: the instance listed this device.
            memory: unsafe { instance.get_physical_device_memory_properties(physical_device) },
            allocator: Mutex::new(allocator.expect("the device is not null")),
        }
    }

    /// Memory of the first type that has `properties`, unless the driver holds `max_blocks` already.
    /// It is mapped if the host can see it.
    pub fn allocate(
        &self,
        needs: vk::MemoryRequirements,
        properties: vk::MemoryPropertyFlags,
        max_blocks: u32,
    ) -> Result<Allocation, Shortage> {
        let fits = |&(kind, index): &(&vk::MemoryType, u32)| {
            let heap_bytes = self.memory.memory_heaps[kind.heap_index as usize].size;
            needs.memory_type_bits >> index & 1 == 1
                && kind.property_flags.contains(properties)
                && needs.size.max(MAX_BLOCK_BYTES) <= heap_bytes
        };
        let (_, index) = self.memory.memory_types_as_slice().iter().zip(0..).find(fits).ok_or(Shortage::Room)?;
        let mut allocator = lock(&self.allocator);
        // Counting the blocks visits every buffer, so it waits until there may be too many.
        if allocator.capacity() / MIN_BLOCK_BYTES >= max_blocks.into()
            && allocator.generate_report().blocks.len() >= max_blocks as usize
        {
            return Err(Shortage::Blocks);
        }
        let request = AllocationCreateDesc {
            name: "",
            requirements: needs.memory_type_bits(1 << index).alignment(needs.alignment.max(MIN_ALIGNMENT)),
            location: MemoryLocation::Unknown,
            linear: true,
            allocation_scheme: AllocationScheme::GpuAllocatorManaged,
        };
        allocator.allocate(&request).map_err(|_| Shortage::Room)
    }

    /// # Safety
    ///
    /// The allocation must be from these heaps, and the device must be done with it.
    pub unsafe fn free(&self, allocation: Allocation) {
        lock(&self.allocator).free(allocation).expect("the allocation is from this allocator");
    }
}
