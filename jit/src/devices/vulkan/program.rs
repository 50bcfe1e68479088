//! A module's kernels as compute pipelines.

use std::sync::Arc;

use ash::vk;
use spirula_dialects::abi::Reflection;
use spirula_dialects::spirv::{Capability, Enumerant, TargetEnv};
use spirula_ir::{Diagnostic, Error, Module, Op};

use super::batch::{Batches, Range};
use super::buffer::{Buffer, MIN_BINDING_BYTES};
use super::limits;
use super::pipeline::Pipeline;
use super::queue::Commands;
use crate::Result;
use crate::devices::binaries::shaders::{Loader, Shader, Shaders};
use crate::runtime::{KernelInfo, Launch, Options, Program, Queue};

pub(super) type Kernels = Shaders<Arc<Batches>>;

impl Loader for Arc<Batches> {
    type Loaded = Pipeline;

    fn target(&self) -> &TargetEnv {
        &self.context.offer.target
    }

    fn has_room_for(&self, block: [u32; 3]) -> bool {
        limits::check_block(&self.context, block.map(u64::from)).is_ok()
    }

    fn check(&self, m: &mut Module, module: Op) -> Result<(), Diagnostic> {
        limits::check_code(&self.context, m, module)
    }

    fn load(&self, Shader { words, entry, foreign, subgroups, .. }: Shader, options: &Options) -> Result<Pipeline> {
        if let Some(foreign) = foreign {
            if !options.trusts_spirv() {
                return Err(Error::new(format!("a driver cannot check the SPIR-V of '{}'", foreign.name))
                    .help("run it on the cpu device, or vouch for it with `Options::trust_spirv`"));
            }
            let shares_binding = entry.buffers.windows(2).any(|pair| pair[0].binding == pair[1].binding);
            if shares_binding || foreign.reflection.capabilities.contains(&Capability::PhysicalStorageBufferAddresses) {
                let what = "an array of buffers or buffer references, which the vulkan device does not bind";
                return Err(Error::new(format!("'{}' takes {what}", foreign.name)).help("run it on the cpu device"));
            }
            check_needs(&foreign.reflection, &self.context.offer.for_foreign)
                .map_err(|need| Error::new(format!("'{}' needs {need}, which the device lacks", foreign.name)))?;
        }
        // SAFETY: the words are our own, for this device's target, or the user has vouched for
        // them. `entry` was made from the same module.
        let pipeline = unsafe { Pipeline::new(&self.context, &words, entry, subgroups) }?;
        if self.context.properties.device_type == vk::PhysicalDeviceType::CPU {
            warmed(self, pipeline)
        } else {
            Ok(pipeline)
        }
    }
}

/// A software driver generates code at a pipeline's first launch. One with no workgroups makes it do so now.
fn warmed(batches: &Batches, pipeline: Pipeline) -> Result<Pipeline> {
    let (pipeline, nothing) = (Arc::new(pipeline), Arc::new(Buffer::on_host(&batches.context, MIN_BINDING_BYTES)?));
    let ranges = vec![Range::start_of(&nothing, MIN_BINDING_BYTES); pipeline.descriptors.len()];
    let constants = vec![0; pipeline.constant_bytes as usize];
    // SAFETY: the ranges are within every limit, and no thread runs.
    batches.run(|batch| unsafe { batch.dispatch(&pipeline, &ranges, constants, [0; 3]) })?;
    Ok(Arc::into_inner(pipeline).expect("a batch that has run keeps nothing"))
}

/// Fails with the version or capability that a binary needs and a device lacks.
fn check_needs(binary: &Reflection, device: &TargetEnv) -> Result<(), String> {
    match binary.capabilities.iter().find(|&&it| !device.allows(it)) {
        Some(lacking) => Err(format!("the capability {}", lacking.name())),
        None if binary.version > device.version() => Err(format!("SPIR-V {}", binary.version.keyword())),
        None => Ok(()),
    }
}

/// [`Kernels`] that a queue can keep while their launches are pending.
pub(super) struct Loaded(pub Arc<Kernels>);

impl Program for Loaded {
    fn kernels(&self) -> &[KernelInfo] {
        &self.0.infos
    }

    unsafe fn run(&self, launch: &Launch) -> Result<()> {
        let mut commands = Commands::new(self.0.loader.clone());
        // SAFETY: the caller's promise.
        unsafe { commands.record(&self.0, launch) }?;
        commands.wait()
    }
}
