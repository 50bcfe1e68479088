//! Compiles a kernel for WebGPU, and launches it through `wgpu`. All that the launch knows about the
//! kernel comes from its reflection data.
//!
//! ```sh
//! cargo run --manifest-path examples/wgpu/Cargo.toml
//! ```

use std::error::Error;

use spirula::dialects::abi::{Binding, EntryPoint, Parameter, Place, Role};
use spirula::{CompileOptions, Target};
use wgpu::util::DeviceExt;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const SAXPY: &str = "gpu.module @kernels {
  gpu.func @saxpy(%a: f32, %x: memref<?xf32>, %y: memref<?xf32>) kernel
      attributes {known_block_size = array<i32: 64, 1, 1>} {
    %first = arith.constant 0 : index
    %length = memref.dim %y, %first : memref<?xf32>
    %i = gpu.global_id x
    %is_inside = arith.cmpi ult, %i, %length : index
    scf.if %is_inside {
      %xi = memref.load %x[%i] : memref<?xf32>
      %yi = memref.load %y[%i] : memref<?xf32>
      %scaled = arith.mulf %a, %xi : f32
      %sum = arith.addf %scaled, %yi : f32
      memref.store %sum, %y[%i] : memref<?xf32>
    }
    gpu.return
  }
}";

/// An argument as the kernel is written: a number, or a one-dimensional buffer.
enum Argument<'a> {
    Number(f32),
    Buffer(&'a mut [f32]),
}

/// The host's bytes for one of the flattened parameters.
fn bytes_of(parameter: &Parameter, arguments: &[Argument]) -> Vec<u8> {
    match (parameter, &arguments[parameter.argument()]) {
        (Parameter::Scalar(scalar), Argument::Buffer(data)) if scalar.role == Role::Size(0) => {
            (data.len() as u64).to_le_bytes().into()
        }
        (_, Argument::Buffer(data)) => bytemuck::cast_slice(data).into(),
        (_, Argument::Number(number)) => number.to_le_bytes().into(),
    }
}

struct Gpu {
    device: wgpu::Device,
    queue: wgpu::Queue,
}

impl Gpu {
    fn open() -> Result<Gpu> {
        let adapter = pollster::block_on(wgpu::Instance::default().request_adapter(&Default::default()))?;
        let (device, queue) = pollster::block_on(adapter.request_device(&Default::default()))?;
        Ok(Gpu { device, queue })
    }

    fn buffer(&self, contents: &[u8], usage: wgpu::BufferUsages) -> wgpu::Buffer {
        self.device.create_buffer_init(&wgpu::util::BufferInitDescriptor { label: None, contents, usage })
    }

    /// Runs a kernel on at least `threads` threads, and updates the buffers that it writes.
    fn launch(&self, words: &[u32], entry: &EntryPoint, threads: u32, arguments: &mut [Argument]) -> Result<()> {
        let values: Vec<_> = entry.abi.parameters.iter().map(|parameter| bytes_of(parameter, arguments)).collect();
        let storage =
            |contents: &[u8]| self.buffer(contents, wgpu::BufferUsages::STORAGE | wgpu::BufferUsages::COPY_SRC);
        let mut bound: Vec<(Binding, wgpu::Buffer)> =
            entry.buffers.iter().map(|it| (it.binding, storage(&values[it.parameter]))).collect();
        for block in &entry.blocks {
            let Place::Buffer(binding) = block.place else { return Err("WebGPU has no push constants".into()) };
            bound.push((binding, storage(&entry.pack(block, |parameter| &values[parameter])?)));
        }

        let source = wgpu::ShaderSource::SpirV(words.into());
        let pipeline = self.device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
            label: None,
            layout: None,
            module: &self.device.create_shader_module(wgpu::ShaderModuleDescriptor { label: None, source }),
            entry_point: Some(&entry.name),
            compilation_options: Default::default(),
            cache: None,
        });
        let entries: Vec<_> = bound
            .iter()
            .map(|(at, buffer)| wgpu::BindGroupEntry { binding: at.binding, resource: buffer.as_entire_binding() })
            .collect();
        let layout = &pipeline.get_bind_group_layout(0);
        let group =
            self.device.create_bind_group(&wgpu::BindGroupDescriptor { label: None, layout, entries: &entries });

        let mut encoder = self.device.create_command_encoder(&Default::default());
        let mut pass = encoder.begin_compute_pass(&Default::default());
        pass.set_pipeline(&pipeline);
        pass.set_bind_group(0, &group, &[]);
        pass.dispatch_workgroups(threads.div_ceil(entry.abi.workgroup_size.ok_or("no workgroup size")?[0]), 1, 1);
        drop(pass);
        self.queue.submit([encoder.finish()]);

        for (written, (_, buffer)) in entry.buffers.iter().zip(&bound).filter(|(it, _)| it.access.write) {
            if let Argument::Buffer(data) = &mut arguments[entry.abi.parameters[written.parameter].argument()] {
                self.read(buffer, bytemuck::cast_slice_mut(data))?;
            }
        }
        Ok(())
    }

    fn read(&self, buffer: &wgpu::Buffer, into: &mut [u8]) -> Result<()> {
        let readable = self.buffer(into, wgpu::BufferUsages::MAP_READ | wgpu::BufferUsages::COPY_DST);
        let mut encoder = self.device.create_command_encoder(&Default::default());
        encoder.copy_buffer_to_buffer(buffer, 0, &readable, 0, buffer.size());
        encoder.map_buffer_on_submit(&readable, wgpu::MapMode::Read, .., drop);
        self.queue.submit([encoder.finish()]);
        self.device.poll(wgpu::PollType::wait_indefinitely())?;
        into.copy_from_slice(&readable.get_mapped_range(..)?);
        Ok(())
    }
}

fn saxpy(gpu: &Gpu) -> Result<Vec<f32>> {
    let spirv = spirula::compile(SAXPY, &CompileOptions { target: Target::WebGpu, ..Default::default() })?;
    let (mut x, mut y): (Vec<f32>, _) = ((0..1000u16).map(f32::from).collect(), vec![1.0; 1000]);
    let mut arguments = [Argument::Number(0.5), Argument::Buffer(&mut x), Argument::Buffer(&mut y)];
    gpu.launch(&spirv.words, &spirv.reflection.entry_points[0], 1000, &mut arguments)?;
    Ok(y)
}

fn main() -> Result<()> {
    let y = saxpy(&Gpu::open()?)?;
    println!("y = {:?} ... {:?}", &y[..3], &y[997..]);
    Ok(())
}

#[cfg(test)]
mod tests;
