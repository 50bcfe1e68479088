//! wgpu as a device, so that whole programs can run on it. Each launch compiles its kernel and copies its buffers.

use std::io::Write;

use spirula::device::{Device, KernelInfo, Launch, Program};
use spirula::dialects::abi::Parameter;
use spirula::lowering::kernels;
use spirula::{Captured, CompileOptions, Error, Module, Options, Result};

use crate::gpu::Gpu;

#[derive(Clone, Copy, Debug)]
pub enum Language {
    SpirV,
    Wgsl,
}

#[derive(Clone)]
pub struct WebGpu {
    pub gpu: Gpu,
    pub language: Language,
    /// Takes what kernels print.
    pub output: Captured,
}

// SAFETY: kernels work on copies, and only the extent of a written buffer is copied back.
unsafe impl Device for WebGpu {
    fn description(&self) -> String {
        format!("wgpu, given {:?}", self.language)
    }

    fn load(&self, module: Module, _: &Options) -> Result<Box<dyn Program>> {
        let describe = |kernel| KernelInfo::of(&module, kernel).map_err(|error| module.report(error));
        let kernels = kernels::list(&module, module.root()).into_iter().map(describe).collect::<Result<_>>()?;
        Ok(Box::new(Loaded { device: self.clone(), module, kernels }))
    }
}

struct Loaded {
    device: WebGpu,
    module: Module,
    kernels: Vec<KernelInfo>,
}

impl Program for Loaded {
    fn kernels(&self) -> &[KernelInfo] {
        &self.kernels
    }

    unsafe fn run(&self, launch: &Launch) -> Result<()> {
        let info = &self.kernels[launch.kernel];
        let options = CompileOptions {
            kernel: Some(format!("{}::{}", info.module, info.name)),
            workgroup_size: Some(launch.block.map(|threads| threads as u32)),
            dynamic_shared_bytes: Some(launch.shared_bytes as u32),
            ..super::options()
        };
        let spirv = spirula::compile_module(self.module.clone(), &options)?;
        let entry = &spirv.reflection.entry_points[0];
        let shader = match self.device.language {
            Language::SpirV => wgpu::ShaderSource::SpirV(spirv.words.as_slice().into()),
            Language::Wgsl => wgpu::ShaderSource::Wgsl(super::to_wgsl(&spirv).into()),
        };

        let words = |parameter| &launch.words[info.words_of(parameter)];
        let extent = |parameter| match &info.abi.parameters[parameter] {
            Parameter::Buffer(buffer) => buffer.extent(|size| words(size)[0] as i64),
            Parameter::Scalar(_) => None,
        };
        let bytes_of = |parameter| match extent(parameter) {
            Some(extent) => {
                let (start, length) = ((words(parameter)[0] + extent.start) as *const u8, extent.end - extent.start);
                // SAFETY: the caller vouches for the extent.
                let contents = unsafe { std::slice::from_raw_parts(start, length as usize) };
                [&vec![0; extent.start as usize], contents].concat()
            }
            None => bytemuck::cast_slice(words(parameter)).to_vec(),
        };
        let mut parameters: Vec<Vec<u8>> = (0..info.abi.parameters.len()).map(bytes_of).collect();
        let status = self.device.gpu.launch(shader, entry, launch.grid.map(|groups| groups as u32), &mut parameters);
        let status = status.map_err(|error| Error::new(error.to_string()))?;
        for (parameter, _) in info.abi.buffers().filter(|(_, buffer)| buffer.access.write) {
            let skipped = extent(parameter).map_or(0, |extent| extent.start);
            let (contents, start) = (&parameters[parameter][skipped as usize..], words(parameter)[0] + skipped);
            // SAFETY: that is the extent, which is writable as the kernel writes it.
            unsafe { contents.as_ptr().copy_to(start as *mut u8, contents.len()) };
        }
        let (printed, outcome) = spirv.read_status(entry, &status);
        self.device.output.clone().write_all(printed.as_bytes()).expect("memory can be written");
        outcome
    }
}
