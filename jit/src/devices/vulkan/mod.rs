//! The `vulkan` device: kernels as SPIR-V on a Vulkan driver, which is opened at run time.
//!
//! Launches and copies gather in a batch until something needs their results. The batch is then recorded into one
//! command buffer, with barriers between its commands, unless an equal one was recorded before.

mod batch;
mod buffer;
mod capabilities;
mod context;
mod features;
mod heaps;
mod instance;
mod limits;
mod matrices;
mod pipeline;
mod program;
mod queue;
mod recording;
#[cfg(test)]
mod tests;
mod timing;

use std::sync::Arc;

use ash::vk;
use spirula_ir::{ErrorKind, Module};
use spirula_lowering::tensors::GpuLimits;

use self::buffer::DeviceMemory;
use self::context::Context;
use crate::Result;
use crate::data::Memory;
use crate::runtime::{Device, Options, Program, Queue};

/// Opens the most capable Vulkan device that can compute.
pub(crate) fn open() -> Result<Arc<dyn Device>> {
    let context = Context::open().map_err(|error| error.help("`--device cpu` runs kernels with no driver"))?;
    Ok(Arc::new(Vulkan::new(context)))
}

struct Vulkan {
    context: Arc<Context>,
    batches: Arc<batch::Batches>,
}

impl Vulkan {
    fn new(context: Context) -> Vulkan {
        let context = Arc::new(context);
        Vulkan { batches: Arc::new(batch::Batches::new(context.clone())), context }
    }
}

// SAFETY: its kernels reach only their bindings, and each allocation is a buffer of its own.
unsafe impl Device for Vulkan {
    fn description(&self) -> String {
        self.context.description()
    }

    fn load(&self, module: Module, options: &Options) -> Result<Box<dyn Program>> {
        Ok(Box::new(program::Loaded(Arc::new(program::Kernels::load(self.batches.clone(), module, options)?))))
    }

    fn gpu_limits(&self) -> Option<GpuLimits> {
        Some(GpuLimits::of(&self.context.offer.target))
    }

    fn shares_host_memory(&self) -> bool {
        false
    }

    fn allocate(&self, bytes: usize) -> Result<Arc<dyn Memory>> {
        Ok(Arc::new(DeviceMemory::zeroed(&self.batches, bytes)?))
    }

    fn queue(&self) -> Result<Box<dyn Queue>> {
        Ok(Box::new(queue::Commands::new(self.batches.clone())))
    }
}

/// Says which step a Vulkan call failed at.
trait Doing<T> {
    fn doing(self, step: &str) -> Result<T>;
}

impl<T> Doing<T> for Result<T, vk::Result> {
    fn doing(self, step: &str) -> Result<T> {
        let kind = |code| match code {
            vk::Result::ERROR_OUT_OF_HOST_MEMORY | vk::Result::ERROR_OUT_OF_DEVICE_MEMORY => ErrorKind::OutOfMemory,
            vk::Result::ERROR_DEVICE_LOST => ErrorKind::DeviceLost,
            _ => ErrorKind::Unsupported,
        };
        self.map_err(|code| kind(code).error(format!("Vulkan failed to {step}: {code} ({code:?})")))
    }
}
