//! Kernels as SPIR-V, run on the CPU.

use spirula_ir::Module;
use spirula_lowering::tensors::GpuLimits;

use super::Cpu;
use super::binaries::raising;
use crate::Result;
use crate::runtime::{Device, Options, Program};

/// The `spirv-cpu` device, which tests the whole way to a SPIR-V binary with no driver.
#[derive(Clone, Copy, Debug, Default)]
pub struct SpirvCpu;

// SAFETY: `Cpu` runs each raised kernel, on the host addresses and extents of the launch.
unsafe impl Device for SpirvCpu {
    fn description(&self) -> String {
        "SPIR-V binaries, read back and compiled for the cpu device".into()
    }

    fn gpu_limits(&self) -> Option<GpuLimits> {
        Some(GpuLimits::LEAST)
    }

    fn load(&self, module: Module, options: &Options) -> Result<Box<dyn Program>> {
        raising::load_on(Cpu, Default::default(), module, options)
    }
}
