//! A batch as a command buffer, which can run any number of times.

use std::collections::hash_map::Entry;
use std::sync::Arc;

use ash::vk::{self, AccessFlags, PipelineStageFlags};
use rustc_hash::FxHashMap;

use super::Doing;
use super::batch::{Batch, Command, Id, Span};
use super::context::Context;
use super::pipeline::Pipeline;
use crate::Result;

/// The descriptor sets of each pipeline and bindings, by their numbers. A loop launches on the same ones again and again.
type Sets<'a> = FxHashMap<(Id, &'a [Span]), Vec<vk::DescriptorSet>>;

/// It keeps no buffer and no pipeline alive. Once one of them is gone, no batch equals it any more.
pub(super) struct Recording {
    context: Arc<Context>,
    pool: vk::CommandPool,
    buffer: vk::CommandBuffer,
    fence: vk::Fence,
    descriptors: vk::DescriptorPool,
    pub commands: Vec<Command>,
}

impl Recording {
    /// One with no commands yet.
    pub fn new(context: &Arc<Context>) -> Result<Recording> {
        let (pool, buffer, fence, descriptors, commands) = Default::default();
        let mut recording = Recording { context: context.clone(), pool, buffer, fence, descriptors, commands };
        let (device, pool) =
            (&context.device, vk::CommandPoolCreateInfo::default().queue_family_index(context.queue_family));
        // SAFETY: the family is that of the device's queue, and the pool is live when it is used.
        unsafe {
            recording.pool = device.create_command_pool(&pool, None).doing("create a command pool")?;
            let one = vk::CommandBufferAllocateInfo::default().command_pool(recording.pool).command_buffer_count(1);
            recording.buffer = device.allocate_command_buffers(&one).doing("create a command buffer")?[0];
            recording.fence = device.create_fence(&Default::default(), None).doing("create a fence")?;
        }
        Ok(recording)
    }

    /// Takes a batch's commands in place of its own.
    pub fn record(mut self, batch: &mut Batch) -> Result<Recording> {
        let device = &self.context.device;
        // SAFETY: this owns both pools, and none of its commands is running. A null pool may be destroyed.
        unsafe {
            device.reset_command_pool(self.pool, Default::default()).doing("reset commands")?;
            device.destroy_descriptor_pool(std::mem::take(&mut self.descriptors), None);
            device.begin_command_buffer(self.buffer, &Default::default()).doing("record commands")?;
        }
        let sets = self.describe_launches(batch)?;
        batch.commands.iter().for_each(|command| self.add(command, batch, &sets));
        self.barrier(PipelineStageFlags::HOST, AccessFlags::HOST_READ | AccessFlags::HOST_WRITE);
        // SAFETY: the command buffer is recording.
        unsafe { self.context.device.end_command_buffer(self.buffer) }.doing("record commands")?;
        self.commands = std::mem::take(&mut batch.commands);
        Ok(self)
    }

    /// Makes the descriptor sets of a batch, from one pool of just their size.
    fn describe_launches<'a>(&mut self, batch: &'a Batch) -> Result<Sets<'a>> {
        let (mut sets, mut set_count, mut counts) = (Sets::default(), 0, FxHashMap::default());
        for command in &batch.commands {
            if let Command::Dispatch { pipeline, bindings, .. } = command
                && !bindings.is_empty()
                && let Entry::Vacant(unknown) = sets.entry((*pipeline, bindings))
            {
                unknown.insert(Vec::new());
                let pipeline = &batch.pipelines[pipeline];
                set_count += pipeline.set_layouts.len() as u32;
                pipeline.descriptors.iter().for_each(|descriptor| *counts.entry(descriptor.kind).or_default() += 1);
            }
        }
        if sets.is_empty() {
            return Ok(sets);
        }
        let sizes = Vec::from_iter(
            counts.into_iter().map(|(ty, descriptor_count)| vk::DescriptorPoolSize { ty, descriptor_count }),
        );
        let info = vk::DescriptorPoolCreateInfo::default().max_sets(set_count).pool_sizes(&sizes);
        // SAFETY: `info` points to live locals, and its counts are positive.
        self.descriptors =
            unsafe { self.context.device.create_descriptor_pool(&info, None) }.doing("create a descriptor pool")?;
        for (&(pipeline, bindings), own) in &mut sets {
            *own = self.describe(&batch.pipelines[&pipeline], bindings, batch)?;
        }
        Ok(sets)
    }

    fn describe(&self, pipeline: &Pipeline, bindings: &[Span], batch: &Batch) -> Result<Vec<vk::DescriptorSet>> {
        let info = vk::DescriptorSetAllocateInfo::default()
            .descriptor_pool(self.descriptors)
            .set_layouts(&pipeline.set_layouts);
        // SAFETY: the pool was sized for these layouts.
        let sets = unsafe { self.context.device.allocate_descriptor_sets(&info) }.doing("create a descriptor set")?;
        for (descriptor, &Span { buffer, offset, bytes }) in pipeline.descriptors.iter().zip(bindings) {
            let buffer = [vk::DescriptorBufferInfo { buffer: batch.buffers[&buffer].handle, offset, range: bytes }];
            let write = vk::WriteDescriptorSet::default()
                .dst_set(sets[descriptor.binding.set as usize])
                .dst_binding(descriptor.binding.binding)
                .descriptor_type(descriptor.kind);
            // SAFETY: the set is not bound yet, and its layout has this binding of this kind.
            unsafe { self.context.device.update_descriptor_sets(&[write.buffer_info(&buffer)], &[]) };
        }
        Ok(sets)
    }

    /// Makes all earlier work on the queue visible to `stages`.
    fn barrier(&self, stages: PipelineStageFlags, accesses: AccessFlags) {
        let earlier = PipelineStageFlags::COMPUTE_SHADER | PipelineStageFlags::TRANSFER;
        let writes = AccessFlags::SHADER_WRITE | AccessFlags::TRANSFER_WRITE;
        let barrier = [vk::MemoryBarrier::default().src_access_mask(writes).dst_access_mask(accesses)];
        // SAFETY: the command buffer is recording, and a compute queue has these stages.
        unsafe {
            self.context.device.cmd_pipeline_barrier(
                self.buffer,
                earlier,
                stages,
                Default::default(),
                &barrier,
                &[],
                &[],
            )
        };
    }

    fn add(&self, command: &Command, batch: &Batch, sets: &Sets) {
        let (device, buffer, handle) = (&self.context.device, self.buffer, |id: Id| batch.buffers[&id].handle);
        let wait_at = |stage| self.barrier(stage, AccessFlags::MEMORY_READ | AccessFlags::MEMORY_WRITE);
        match *command {
            Command::Zero(target) => {
                wait_at(PipelineStageFlags::TRANSFER);
                // SAFETY: the command buffer is recording, and the batch keeps the buffer.
                unsafe { device.cmd_fill_buffer(buffer, handle(target), 0, vk::WHOLE_SIZE, 0) };
            }
            Command::Copy { to, from } => {
                wait_at(PipelineStageFlags::TRANSFER);
                let region = vk::BufferCopy { src_offset: from.offset, dst_offset: to.offset, size: from.bytes };
                // SAFETY: each span lies within its buffer, the batch keeps both, and they do not overlap.
                unsafe { device.cmd_copy_buffer(buffer, handle(from.buffer), handle(to.buffer), &[region]) };
            }
            Command::Dispatch { pipeline, ref bindings, ref constants, groups: [x, y, z] } => {
                wait_at(PipelineStageFlags::COMPUTE_SHADER);
                let (sets, pipeline) = (sets.get(&(pipeline, &bindings[..])), &batch.pipelines[&pipeline]);
                let compute = vk::PipelineBindPoint::COMPUTE;
                // SAFETY: the promise of `Batch::dispatch`. The sets have the pipeline's layouts, and the batch keeps it.
                unsafe {
                    device.cmd_bind_pipeline(buffer, compute, pipeline.handle);
                    if let Some(sets) = sets {
                        device.cmd_bind_descriptor_sets(buffer, compute, pipeline.layout, 0, sets, &[]);
                    }
                    if !constants.is_empty() {
                        device.cmd_push_constants(buffer, pipeline.layout, vk::ShaderStageFlags::COMPUTE, 0, constants);
                    }
                    device.cmd_dispatch(buffer, x, y, z);
                }
            }
            Command::Stamp(_, query) => {
                let (timestamps, _) = batch.timestamps.as_ref().expect("a stamp brings its pool");
                // SAFETY: the batch keeps the pool, and each query is reset and then written once.
                unsafe {
                    if query == 0 {
                        device.cmd_reset_query_pool(buffer, timestamps.pool, 0, timestamps.capacity);
                    }
                    device.cmd_write_timestamp(buffer, PipelineStageFlags::BOTTOM_OF_PIPE, timestamps.pool, query);
                }
            }
        }
    }

    /// Runs the commands, and says whether they are known to have ended. After an error none is running.
    ///
    /// # Safety
    ///
    /// All that the commands name must be live. Unless they have ended, that and this must never be dropped.
    pub unsafe fn run(&self) -> Result<bool> {
        // SAFETY: the caller's promise. This owns the fence, and has been recorded.
        unsafe {
            self.context.device.reset_fences(&[self.fence]).doing("reset a fence")?;
            self.context.submit(self.buffer, self.fence)?;
            Ok(self.context.wait(self.fence))
        }
    }
}

impl Drop for Recording {
    fn drop(&mut self) {
        // SAFETY: one that may still run is never dropped. Null handles may be destroyed.
        unsafe {
            self.context.device.destroy_command_pool(self.pool, None);
            self.context.device.destroy_descriptor_pool(self.descriptors, None);
            self.context.device.destroy_fence(self.fence, None);
        }
    }
}
