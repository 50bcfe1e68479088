//! A compiled kernel, with the layout of what it binds.

use std::ffi::CString;
use std::sync::{Arc, Mutex};

use ash::vk;
use spirula_dialects::abi::{Binding, EntryPoint, Place};
use spirula_dialects::spirv::MATRIX_ALIGNMENT;
use spirula_ir::Error;

use super::batch::Id;
use super::buffer::Buffer;
use super::context::Context;
use super::{Doing, limits};
use crate::Result;
use crate::devices::binaries::shaders::SubgroupUse;
use crate::runtime::lock;

/// One buffer that a pipeline binds.
pub(super) struct Descriptor {
    pub binding: Binding,
    pub kind: vk::DescriptorType,
}

pub(super) struct Pipeline {
    context: Arc<Context>,
    pub id: Id,
    pub handle: vk::Pipeline,
    pub layout: vk::PipelineLayout,
    /// By set number, from 0.
    pub set_layouts: Vec<vk::DescriptorSetLayout>,
    /// The buffer arguments, then the blocks of scalars that are buffers, then the status buffer.
    pub descriptors: Vec<Descriptor>,
    pub constant_bytes: u32,
    /// What the kernel itself needs the start of each buffer to be a multiple of.
    pub alignment: usize,
    pub entry: EntryPoint,
    pub cost: super::timing::Cost,
    /// Allocating takes longer than a small launch, so the last one is kept.
    spare_status: Mutex<Option<Arc<Buffer>>>,
}

fn descriptors_of(entry: &EntryPoint) -> Vec<Descriptor> {
    let storage = |binding| Descriptor { binding, kind: vk::DescriptorType::STORAGE_BUFFER };
    let blocks = entry
        .blocks
        .iter()
        .filter_map(|block| if let Place::Buffer(binding) = block.place { Some(binding) } else { None });
    let arguments = entry.buffers.iter().map(|buffer| match buffer.is_uniform {
        true => Descriptor { binding: buffer.binding, kind: vk::DescriptorType::UNIFORM_BUFFER },
        false => storage(buffer.binding),
    });
    arguments.chain(blocks.chain(entry.status.iter().map(|status| status.binding)).map(storage)).collect()
}

impl Pipeline {
    /// Hands a kernel to the driver, which is asked to leave no lane idle if the kernel sees its `subgroups`.
    ///
    /// # Safety
    ///
    /// `words` must be valid SPIR-V for the device, which `entry` describes.
    pub unsafe fn new(
        context: &Arc<Context>,
        words: &[u32],
        entry: EntryPoint,
        subgroups: SubgroupUse,
    ) -> Result<Pipeline> {
        let descriptors = descriptors_of(&entry);
        let constants = entry.blocks.iter().find(|block| block.place == Place::PushConstants);
        let constant_bytes = constants.map_or(0, |block| block.bytes.next_multiple_of(4));
        limits::check_kernel(context, &entry, &descriptors, constant_bytes)?;
        let name =
            CString::new(entry.name.as_str()).map_err(|_| Error::new("a kernel's name cannot hold a NUL byte"))?;
        let (handle, layout, set_layouts, cost, spare_status) = Default::default();
        let mut pipeline = Pipeline {
            context: context.clone(),
            id: Id::unique(),
            handle,
            layout,
            set_layouts,
            descriptors,
            constant_bytes,
            alignment: if subgroups == SubgroupUse::Matrices { MATRIX_ALIGNMENT as usize } else { 1 },
            entry,
            cost,
            spare_status,
        };
        pipeline.create_layouts()?;

        let device = &context.device;
        // SAFETY: the caller's promise.
        let shader = unsafe { device.create_shader_module(&vk::ShaderModuleCreateInfo::default().code(words), None) };
        let shader = shader.doing("read a kernel")?;
        let sizes = context.offer.full_subgroup_size.zip(pipeline.entry.abi.workgroup_size);
        let flags = match sizes {
            Some((lanes, [width, ..])) if subgroups != SubgroupUse::None && width.is_multiple_of(lanes) => {
                vk::PipelineShaderStageCreateFlags::REQUIRE_FULL_SUBGROUPS
            }
            _ => Default::default(),
        };
        let stage = vk::PipelineShaderStageCreateInfo::default()
            .flags(flags)
            .stage(vk::ShaderStageFlags::COMPUTE)
            .module(shader)
            .name(&name);
        let info = vk::ComputePipelineCreateInfo::default().stage(stage).layout(pipeline.layout);
        // SAFETY: the layout covers what the kernel binds, which is within the device's limits. A
        // pipeline needs its shader module only while it is created.
        let created = unsafe {
            let created = device.create_compute_pipelines(context.pipeline_cache, &[info], None);
            device.destroy_shader_module(shader, None);
            created
        };
        pipeline.handle = created.map_err(|(_, code)| code).doing("compile a kernel")?[0];
        Ok(pipeline)
    }

    pub fn take_status_buffer(&self) -> Option<Arc<Buffer>> {
        lock(&self.spare_status).take()
    }

    pub fn keep_status_buffer(&self, buffer: Arc<Buffer>) {
        *lock(&self.spare_status) = Some(buffer);
    }

    fn create_layouts(&mut self) -> Result<()> {
        let (device, compute) = (&self.context.device, vk::ShaderStageFlags::COMPUTE);
        for set in 0..self.descriptors.iter().map(|it| it.binding.set + 1).max().unwrap_or(0) {
            let entry = |it: &Descriptor| {
                let at = vk::DescriptorSetLayoutBinding::default().binding(it.binding.binding);
                at.descriptor_type(it.kind).descriptor_count(1).stage_flags(compute)
            };
            let bindings: Vec<_> = self.descriptors.iter().filter(|it| it.binding.set == set).map(entry).collect();
            // SAFETY: the bindings are distinct, and within the device's limits.
            let layout = unsafe {
                device.create_descriptor_set_layout(
                    &vk::DescriptorSetLayoutCreateInfo::default().bindings(&bindings),
                    None,
                )
            };
            self.set_layouts.push(layout.doing("describe a kernel's bindings")?);
        }
        let constants = (self.constant_bytes > 0).then_some(vk::PushConstantRange {
            stage_flags: compute,
            offset: 0,
            size: self.constant_bytes,
        });
        let info = vk::PipelineLayoutCreateInfo::default()
            .set_layouts(&self.set_layouts)
            .push_constant_ranges(constants.as_slice());
        // SAFETY: the set layouts are live, and they and the constants are within the device's limits.
        self.layout = unsafe { device.create_pipeline_layout(&info, None) }.doing("describe a kernel's bindings")?;
        Ok(())
    }
}

impl AsRef<EntryPoint> for Pipeline {
    fn as_ref(&self) -> &EntryPoint {
        &self.entry
    }
}

impl Drop for Pipeline {
    fn drop(&mut self) {
        let device = &self.context.device;
        // SAFETY: a batch keeps each pipeline that it uses until it has run. Null handles may be destroyed.
        unsafe {
            device.destroy_pipeline(self.handle, None);
            device.destroy_pipeline_layout(self.layout, None);
            self.set_layouts.iter().for_each(|&layout| device.destroy_descriptor_set_layout(layout, None));
        }
    }
}
