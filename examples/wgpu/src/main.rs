//! Compiles a kernel for WebGPU, and launches it through `wgpu`. All that the launch knows about the
//! kernel comes from its reflection data.
//!
//! ```sh
//! cargo run --manifest-path examples/wgpu/Cargo.toml
//! ```

mod gpu;

use std::error::Error;

use spirula::dialects::abi::{Parameter, Role};
use spirula::{CompileOptions, Target};

use self::gpu::Gpu;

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

fn saxpy(gpu: &Gpu) -> Result<Vec<f32>> {
    let spirv = spirula::compile(SAXPY, &CompileOptions { target: Target::WebGpu, ..Default::default() })?;
    let entry = &spirv.reflection.entry_points[0];
    let (x, y): (Vec<f32>, _) = ((0..1000u16).map(f32::from).collect(), vec![1f32; 1000]);
    let arguments = [&[0.5][..], &x, &y];

    // A memref becomes several parameters: its buffer, and here its length.
    let bytes_of = |parameter: &Parameter| match (parameter, arguments[parameter.argument()]) {
        (Parameter::Scalar(scalar), data) if scalar.role == Role::Size(0) => (data.len() as u64).to_le_bytes().into(),
        (_, data) => bytemuck::cast_slice(data).into(),
    };
    let mut parameters: Vec<Vec<u8>> = entry.abi.parameters.iter().map(bytes_of).collect();
    let groups = 1000u32.div_ceil(entry.abi.workgroup_size.ok_or("no workgroup size")?[0]);
    gpu.launch(wgpu::ShaderSource::SpirV(spirv.words.as_slice().into()), entry, [groups, 1, 1], &mut parameters)?;
    let written = entry.buffers.iter().find(|buffer| buffer.access.write).ok_or("nothing is written")?;
    Ok(bytemuck::pod_collect_to_vec(&parameters[written.parameter]))
}

fn main() -> Result<()> {
    let y = saxpy(&Gpu::open()?)?;
    println!("y = {:?} ... {:?}", &y[..3], &y[997..]);
    Ok(())
}

#[cfg(test)]
mod tests;
