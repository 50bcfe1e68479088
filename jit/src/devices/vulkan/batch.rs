//! Command buffers, with all that their commands use.

use std::sync::{Arc, Mutex};

use ash::vk;
use rustc_hash::FxHashMap;

use super::Doing;
use super::buffer::{Buffer, STAGING_BYTES};
use super::context::Context;
use super::pipeline::{Descriptor, Pipeline};
use super::timing::Timestamps;
use crate::Result;
use crate::runtime::lock;

/// How many descriptor sets one pool serves.
const SETS_PER_POOL: u32 = 64;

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

    pub fn identity(&self) -> (vk::Buffer, usize, usize) {
        (self.buffer.handle, self.offset, self.bytes)
    }
}

/// The idle batches and the staging buffer of a device. Both are costly to make, so they are kept.
pub(super) struct Batches {
    pub context: Arc<Context>,
    idle: Mutex<Vec<Batch>>,
    staging: Mutex<Option<Arc<Buffer>>>,
}

impl Batches {
    pub fn new(context: Arc<Context>) -> Batches {
        Batches { context, idle: Mutex::default(), staging: Mutex::default() }
    }

    /// A batch that is ready to record.
    pub fn begin(&self) -> Result<Batch> {
        let idle = lock(&self.idle).pop();
        let batch = idle.map_or_else(|| Batch::new(&self.context), Ok)?;
        let once = vk::CommandBufferBeginInfo::default().flags(vk::CommandBufferUsageFlags::ONE_TIME_SUBMIT);
        // SAFETY: the command buffer is new or reset, and this batch owns its pool.
        unsafe { self.context.device.begin_command_buffer(batch.commands, &once) }.doing("record commands")?;
        Ok(batch)
    }

    /// Runs a batch to its end, and keeps it for later.
    pub fn finish(&self, mut batch: Batch) -> Result<()> {
        batch.submit()?;
        // SAFETY: it was just submitted.
        if unsafe { self.context.wait(batch.fence) } {
            batch.reset()?;
            lock(&self.idle).push(batch);
        } else {
            // What the commands use must outlive them, and nothing will tell when they end.
            std::mem::forget(batch);
        }
        self.context.check_alive()
    }

    /// Records commands, and runs them to their end.
    pub fn run(&self, record: impl FnOnce(&mut Batch)) -> Result<()> {
        let mut batch = self.begin()?;
        record(&mut batch);
        self.finish(batch)
    }

    /// Lends the staging buffer.
    pub fn with_staging(&self, work: impl FnOnce(&Arc<Buffer>) -> Result<()>) -> Result<()> {
        let mut slot = lock(&self.staging);
        let staging = slot.take().map_or_else(|| Buffer::on_host(&self.context, STAGING_BYTES).map(Arc::new), Ok)?;
        work(slot.insert(staging))
    }
}

type SetKey = (vk::DescriptorSetLayout, Vec<(vk::Buffer, usize, usize)>);

/// One command buffer. Each command sees what all earlier ones wrote, and the host sees it at the end.
pub(super) struct Batch {
    context: Arc<Context>,
    pool: vk::CommandPool,
    commands: vk::CommandBuffer,
    fence: vk::Fence,
    /// How many commands are recorded.
    pub length: usize,
    /// The pool for each layout, and how many more sets it has.
    open_pools: FxHashMap<vk::DescriptorSetLayout, (vk::DescriptorPool, u32)>,
    descriptor_pools: Vec<vk::DescriptorPool>,
    /// A loop launches on the same buffers again and again, so sets are found by what they bind.
    sets: FxHashMap<SetKey, vk::DescriptorSet>,
    buffers: FxHashMap<vk::Buffer, Arc<Buffer>>,
    pipelines: FxHashMap<vk::Pipeline, Arc<Pipeline>>,
    /// The size of all the buffers that it keeps alive.
    pub kept_bytes: usize,
    /// Where it writes timestamps, and how many.
    pub timestamps: Option<(Arc<Timestamps>, u32)>,
}

impl Batch {
    fn new(context: &Arc<Context>) -> Result<Batch> {
        let (
            pool,
            commands,
            fence,
            length,
            open_pools,
            descriptor_pools,
            sets,
            buffers,
            pipelines,
            kept_bytes,
            timestamps,
        ) = Default::default();
        let mut batch = Batch {
            context: context.clone(),
            pool,
            commands,
            fence,
            length,
            open_pools,
            descriptor_pools,
            sets,
            buffers,
            pipelines,
            kept_bytes,
            timestamps,
        };
        let (device, family) = (&context.device, context.queue_family);
        // SAFETY: the family is that of the device's queue, and the pool is live when it is used.
        unsafe {
            let pool = vk::CommandPoolCreateInfo::default()
                .queue_family_index(family)
                .flags(vk::CommandPoolCreateFlags::TRANSIENT);
            batch.pool = device.create_command_pool(&pool, None).doing("create a command pool")?;
            let one = vk::CommandBufferAllocateInfo::default().command_pool(batch.pool).command_buffer_count(1);
            batch.commands = device.allocate_command_buffers(&one).doing("create a command buffer")?[0];
            batch.fence = device.create_fence(&Default::default(), None).doing("create a fence")?;
        }
        Ok(batch)
    }

    /// Makes all earlier work on the queue visible to `stages`.
    fn barrier(&self, stages: vk::PipelineStageFlags, accesses: vk::AccessFlags) {
        let earlier = vk::PipelineStageFlags::COMPUTE_SHADER | vk::PipelineStageFlags::TRANSFER;
        let writes = vk::AccessFlags::SHADER_WRITE | vk::AccessFlags::TRANSFER_WRITE;
        let barrier = vk::MemoryBarrier::default().src_access_mask(writes).dst_access_mask(accesses);
        // SAFETY: the command buffer is recording, and a compute queue has these stages.
        unsafe {
            self.context.device.cmd_pipeline_barrier(
                self.commands,
                earlier,
                stages,
                Default::default(),
                &[barrier],
                &[],
                &[],
            )
        };
    }

    /// Starts a command that uses these buffers.
    fn next_command<'b>(&mut self, stage: vk::PipelineStageFlags, buffers: impl IntoIterator<Item = &'b Arc<Buffer>>) {
        self.length += 1;
        self.barrier(stage, vk::AccessFlags::MEMORY_READ | vk::AccessFlags::MEMORY_WRITE);
        for buffer in buffers {
            self.buffers.entry(buffer.handle).or_insert_with(|| (self.kept_bytes += buffer.bytes, buffer.clone()).1);
        }
    }

    /// Writes the time at which all earlier commands have ended. A batch has one pool for that.
    pub fn stamp(&mut self, pool: &Arc<Timestamps>) {
        let (timestamps, count) = self.timestamps.get_or_insert_with(|| (pool.clone(), 0));
        assert!(*count < timestamps.capacity);
        let (device, end) = (&self.context.device, vk::PipelineStageFlags::BOTTOM_OF_PIPE);
        // SAFETY: the command buffer is recording, the batch keeps the pool, and each query is reset and written once.
        unsafe {
            if *count == 0 {
                device.cmd_reset_query_pool(self.commands, timestamps.pool, 0, timestamps.capacity);
            }
            device.cmd_write_timestamp(self.commands, end, timestamps.pool, *count);
        }
        *count += 1;
    }

    pub fn zero(&mut self, buffer: &Arc<Buffer>) {
        self.next_command(vk::PipelineStageFlags::TRANSFER, [buffer]);
        // SAFETY: the command buffer is recording, and the batch keeps the buffer.
        unsafe { self.context.device.cmd_fill_buffer(self.commands, buffer.handle, 0, vk::WHOLE_SIZE, 0) };
    }

    /// Copies `from` to the start of `to`, which must be as long, and must not overlap it.
    pub fn copy(&mut self, to: &Range, from: &Range) {
        assert!(from.bytes <= to.bytes && !to.overlaps(from));
        if from.bytes > 0 {
            self.next_command(vk::PipelineStageFlags::TRANSFER, [&to.buffer, &from.buffer]);
            let region = vk::BufferCopy {
                src_offset: from.offset as u64,
                dst_offset: to.offset as u64,
                size: from.bytes as u64,
            };
            // SAFETY: a `Range` lies within its buffer, the batch keeps both, and they do not overlap.
            unsafe {
                self.context.device.cmd_copy_buffer(self.commands, from.buffer.handle, to.buffer.handle, &[region])
            };
        }
    }

    /// Records a launch, with a range for each of the pipeline's descriptors, in their order.
    ///
    /// # Safety
    ///
    /// The ranges and `groups` must be within the device's limits, `constants` must be as long as
    /// the pipeline says, and the kernel must stay within the ranges.
    pub unsafe fn dispatch(
        &mut self,
        pipeline: &Arc<Pipeline>,
        ranges: &[Range],
        constants: &[u8],
        groups: [u32; 3],
    ) -> Result<()> {
        self.next_command(vk::PipelineStageFlags::COMPUTE_SHADER, ranges.iter().map(|range| &range.buffer));
        self.pipelines.entry(pipeline.handle).or_insert_with(|| pipeline.clone());
        let (compute, commands) = (vk::PipelineBindPoint::COMPUTE, self.commands);
        for (&layout, number) in pipeline.set_layouts.iter().zip(0..) {
            let bound: Vec<_> =
                pipeline.descriptors.iter().zip(ranges).filter(|(it, _)| it.binding.set == number).collect();
            if !bound.is_empty() {
                let set = self.descriptor_set(layout, &bound)?;
                // SAFETY: the set has the layout that the pipeline has at this number.
                unsafe {
                    self.context.device.cmd_bind_descriptor_sets(
                        commands,
                        compute,
                        pipeline.layout,
                        number,
                        &[set],
                        &[],
                    )
                };
            }
        }
        let device = &self.context.device;
        // SAFETY: the caller's promise; the command buffer is recording, and the batch keeps the pipeline.
        unsafe {
            device.cmd_bind_pipeline(commands, compute, pipeline.handle);
            if !constants.is_empty() {
                device.cmd_push_constants(commands, pipeline.layout, vk::ShaderStageFlags::COMPUTE, 0, constants);
            }
            device.cmd_dispatch(commands, groups[0], groups[1], groups[2]);
        }
        Ok(())
    }

    fn descriptor_set(
        &mut self,
        layout: vk::DescriptorSetLayout,
        bound: &[(&Descriptor, &Range)],
    ) -> Result<vk::DescriptorSet> {
        let key = (layout, bound.iter().map(|(_, range)| range.identity()).collect());
        if let Some(&set) = self.sets.get(&key) {
            return Ok(set);
        }
        let (device, (pool, spare)) = (&self.context.device, self.open_pools.entry(layout).or_default());
        if *spare == 0 {
            let sizes: Vec<_> = bound
                .iter()
                .map(|(it, _)| vk::DescriptorPoolSize { ty: it.kind, descriptor_count: SETS_PER_POOL })
                .collect();
            let info = vk::DescriptorPoolCreateInfo::default().max_sets(SETS_PER_POOL).pool_sizes(&sizes);
            // SAFETY: `info` points to live locals, and its counts are positive.
            (*pool, *spare) = (
                unsafe { device.create_descriptor_pool(&info, None) }.doing("create a descriptor pool")?,
                SETS_PER_POOL,
            );
            self.descriptor_pools.push(*pool);
        }
        *spare -= 1;
        let layouts = [layout];
        let info = vk::DescriptorSetAllocateInfo::default().descriptor_pool(*pool).set_layouts(&layouts);
        // SAFETY: the pool was sized for this layout, and has a set left.
        let set = unsafe { device.allocate_descriptor_sets(&info) }.doing("create a descriptor set")?[0];
        for (descriptor, range) in bound {
            let buffer = [vk::DescriptorBufferInfo {
                buffer: range.buffer.handle,
                offset: range.offset as u64,
                range: range.bytes as u64,
            }];
            let write = vk::WriteDescriptorSet::default().dst_set(set).dst_binding(descriptor.binding.binding);
            // SAFETY: the set is not bound yet, and its layout has this binding of this kind.
            unsafe {
                device.update_descriptor_sets(&[write.descriptor_type(descriptor.kind).buffer_info(&buffer)], &[])
            };
        }
        self.sets.insert(key, set);
        Ok(set)
    }

    /// Starts the commands. The batch must then be kept until they have ended.
    fn submit(&mut self) -> Result<()> {
        self.barrier(vk::PipelineStageFlags::HOST, vk::AccessFlags::HOST_READ | vk::AccessFlags::HOST_WRITE);
        // SAFETY: the command buffer is recording, the batch keeps all that it uses, and the fence is
        // unsignalled between runs.
        unsafe {
            self.context.device.end_command_buffer(self.commands).doing("record commands")?;
            self.context.submit(self.commands, self.fence)
        }
    }

    /// Lets go of what the commands used, which must have ended.
    fn reset(&mut self) -> Result<()> {
        let device = &self.context.device;
        // SAFETY: neither is in use, and this batch owns both.
        unsafe {
            device.reset_fences(&[self.fence]).and_then(|()| device.reset_command_pool(self.pool, Default::default()))
        }
        .doing("reset commands")?;
        self.release();
        Ok(())
    }

    fn release(&mut self) {
        for pool in self.descriptor_pools.drain(..) {
            // SAFETY: no command that uses its sets is pending.
            unsafe { self.context.device.destroy_descriptor_pool(pool, None) };
        }
        self.open_pools.clear();
        self.sets.clear();
        self.buffers.clear();
        self.pipelines.clear();
        (self.length, self.kept_bytes, self.timestamps) = (0, 0, None);
    }
}

impl Drop for Batch {
    fn drop(&mut self) {
        // SAFETY: `Batches::finish` never drops a batch that may still run. Null handles may be destroyed.
        unsafe {
            self.context.device.destroy_command_pool(self.pool, None);
            self.context.device.destroy_fence(self.fence, None);
        }
        self.release();
    }
}
