//! Launches any kernel through `wgpu`, from its reflection data.

use spirula::dialects::abi::{Binding, EntryPoint, Place};
use wgpu::util::DeviceExt;

use crate::Result;

#[derive(Clone)]
pub struct Gpu {
    device: wgpu::Device,
    queue: wgpu::Queue,
}

/// A storage buffer at its binding of set 0.
struct Bound {
    binding: u32,
    read_only: bool,
    buffer: wgpu::Buffer,
}

impl Gpu {
    pub fn open() -> Result<Gpu> {
        let adapter = pollster::block_on(wgpu::Instance::default().request_adapter(&Default::default()))?;
        let descriptor = wgpu::DeviceDescriptor { required_limits: adapter.limits(), ..Default::default() };
        let (device, queue) = pollster::block_on(adapter.request_device(&descriptor))?;
        Ok(Gpu { device, queue })
    }

    /// Runs a kernel on the host's bytes for each of its parameters, and updates the buffers that it
    /// writes. Returns the words of its status buffer, if it has one.
    pub fn launch(
        &self,
        shader: wgpu::ShaderSource,
        entry: &EntryPoint,
        groups: [u32; 3],
        parameters: &mut [Vec<u8>],
    ) -> Result<Vec<u32>> {
        let bind = |at: Binding, read_only, contents: &[u8]| {
            let buffer = self.buffer(contents, wgpu::BufferUsages::STORAGE | wgpu::BufferUsages::COPY_SRC);
            Bound { binding: at.binding, read_only, buffer }
        };
        let mut bound: Vec<Bound> =
            entry.buffers.iter().map(|it| bind(it.binding, !it.access.write, &parameters[it.parameter])).collect();
        for block in &entry.blocks {
            let Place::Buffer(binding) = block.place else { return Err("WebGPU has no push constants".into()) };
            bound.push(bind(binding, true, &entry.pack(block, |parameter| &parameters[parameter])?));
        }
        bound.extend(entry.status.iter().map(|status| bind(status.binding, false, &vec![0; status.bytes()])));

        self.dispatch(shader, &entry.name, &bound, groups);

        for (written, bound) in entry.buffers.iter().zip(&bound).filter(|(it, _)| it.access.write) {
            let (contents, parameter) = (self.read(&bound.buffer)?, &mut parameters[written.parameter]);
            *parameter = contents[..parameter.len()].to_vec();
        }
        match entry.status.as_ref().and(bound.last()) {
            Some(status) => Ok(bytemuck::pod_collect_to_vec(&self.read(&status.buffer)?)),
            None => Ok(Vec::new()),
        }
    }

    fn dispatch(&self, source: wgpu::ShaderSource, name: &str, bound: &[Bound], [x, y, z]: [u32; 3]) {
        let device = &self.device;
        let describe = |&Bound { binding, read_only, .. }: &Bound| {
            let ty = wgpu::BufferBindingType::Storage { read_only };
            let ty = wgpu::BindingType::Buffer { ty, has_dynamic_offset: false, min_binding_size: None };
            wgpu::BindGroupLayoutEntry { binding, visibility: wgpu::ShaderStages::COMPUTE, ty, count: None }
        };
        let entries = &bound.iter().map(describe).collect::<Vec<_>>();
        let layout = &device.create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor { label: None, entries });
        let layouts = wgpu::PipelineLayoutDescriptor { bind_group_layouts: &[Some(layout)], ..Default::default() };
        let pipeline = device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
            label: None,
            layout: Some(&device.create_pipeline_layout(&layouts)),
            module: &device.create_shader_module(wgpu::ShaderModuleDescriptor { label: None, source }),
            entry_point: Some(name),
            compilation_options: Default::default(),
            cache: None,
        });
        let entries = bound
            .iter()
            .map(|it| wgpu::BindGroupEntry { binding: it.binding, resource: it.buffer.as_entire_binding() });
        let entries = &entries.collect::<Vec<_>>();
        let group = device.create_bind_group(&wgpu::BindGroupDescriptor { label: None, layout, entries });

        let mut encoder = device.create_command_encoder(&Default::default());
        let mut pass = encoder.begin_compute_pass(&Default::default());
        pass.set_pipeline(&pipeline);
        pass.set_bind_group(0, &group, &[]);
        pass.dispatch_workgroups(x, y, z);
        drop(pass);
        self.queue.submit([encoder.finish()]);
    }

    /// A buffer of whole words that starts with `contents`.
    fn buffer(&self, contents: &[u8], usage: wgpu::BufferUsages) -> wgpu::Buffer {
        self.device.create_buffer_init(&wgpu::util::BufferInitDescriptor { label: None, contents, usage })
    }

    fn read(&self, buffer: &wgpu::Buffer) -> Result<Vec<u8>> {
        let usage = wgpu::BufferUsages::MAP_READ | wgpu::BufferUsages::COPY_DST;
        let readable = self.buffer(&vec![0; buffer.size() as usize], usage);
        let mut encoder = self.device.create_command_encoder(&Default::default());
        encoder.copy_buffer_to_buffer(buffer, 0, &readable, 0, buffer.size());
        encoder.map_buffer_on_submit(&readable, wgpu::MapMode::Read, .., drop);
        self.queue.submit([encoder.finish()]);
        self.device.poll(wgpu::PollType::wait_indefinitely())?;
        Ok(readable.get_mapped_range(..)?.to_vec())
    }
}
