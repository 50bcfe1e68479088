//! A module's kernels, each compiled once for each way in which it is launched.

use std::sync::{Arc, Mutex, PoisonError};

use rustc_hash::FxHashMap;
use spirula_backend::spirv::{SerializeOptions, serialize};
use spirula_dialects::abi::Report;
use spirula_dialects::spirv::Capability;
use spirula_ir::{Error, Module};
use spirula_lowering::kernels;
use spirula_lowering::pipeline::spirv::{self, Lowered, Target};

use super::batch::Batches;
use super::limits;
use super::pipeline::Pipeline;
use super::queue::Commands;
use crate::Result;
use crate::device::{KernelInfo, Launch, Program, Queue};
use crate::options::Options;

/// What of a launch the code of a kernel depends on.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Variant {
    pub kernel: usize,
    pub block: [u32; 3],
    pub shared_bytes: u32,
    /// Whether a buffer that it writes overlaps another.
    pub aliased: bool,
    /// Whether it needs a 64-bit index.
    pub wide_index: bool,
}

pub(super) struct Kernels {
    pub batches: Arc<Batches>,
    pub infos: Vec<KernelInfo>,
    module: Module,
    options: Options,
    pipelines: Mutex<FxHashMap<Variant, Arc<Pipeline>>>,
}

impl Kernels {
    pub fn load(batches: Arc<Batches>, mut module: Module, options: &Options) -> Result<Kernels> {
        let root = module.root();
        kernels::keep_kernels(&mut module, root);
        let functions = kernels::list(&module, root);
        // With the launches gone, a private kernel would count as dead.
        functions.iter().for_each(|&kernel| module.remove_attr(kernel, spirula_ir::SYM_VISIBILITY));
        let infos: Result<_, _> = functions.into_iter().map(|kernel| KernelInfo::of(&module, kernel)).collect();
        let infos = infos.map_err(|error| module.report(error))?;
        let kernels = Kernels { batches, infos, module, options: options.clone(), pipelines: Mutex::default() };
        (0..kernels.infos.len()).try_for_each(|kernel| kernels.prepare(kernel))?;
        Ok(kernels)
    }

    /// Compiles a kernel as it will most likely be launched. If its block size is open, that only
    /// finds out now whether the device can run it.
    fn prepare(&self, kernel: usize) -> Result<()> {
        let variant = |block| Variant { kernel, block, shared_bytes: 0, aliased: false, wide_index: false };
        let declared = self.infos[kernel].abi.workgroup_size;
        match declared.filter(|block| limits::check_block(&self.batches.context, block.map(u64::from)).is_ok()) {
            Some(block) => self.pipeline(variant(block)).map(drop),
            None if declared.is_some() => Ok(()),
            None => self.lower(variant([1; 3])).map(drop),
        }
    }

    fn lower(&self, variant: Variant) -> Result<Lowered> {
        let KernelInfo { module, name, .. } = &self.infos[variant.kernel];
        let options = spirv::Options {
            target: Target::Device(Box::new(self.batches.context.target.clone())),
            kernel: Some(format!("{module}::{name}")),
            checks: self.options.checked(),
            fast_math: self.options.fast_math,
            workgroup_size: Some(variant.block),
            dynamic_shared_bytes: Some(variant.shared_bytes),
            aliased: variant.aliased,
            wide_index: variant.wide_index,
        };
        spirv::lower(self.module.clone(), &options)
    }

    fn pipeline(&self, variant: Variant) -> Result<Arc<Pipeline>> {
        let mut pipelines = self.pipelines.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(pipeline) = pipelines.get(&variant) {
            return Ok(pipeline.clone());
        }
        let Lowered { module, spirv_module, mut reflection } = self.lower(variant)?;
        let words =
            serialize(&module, spirv_module, &SerializeOptions::default()).map_err(|error| module.report(error))?;
        let entry = reflection.entry_points.swap_remove(0);
        // SAFETY: the words are our own, for this device's target, and `entry` came with them.
        let pipeline = Arc::new(unsafe { Pipeline::new(&self.batches.context, &words, entry, variant.block) }?);
        pipelines.insert(variant, pipeline.clone());
        Ok(pipeline)
    }

    /// The pipeline for a launch, and the contents of its blocks of scalars. A 64-bit index is slow,
    /// so only a launch that does not fit 32 bits gets one.
    pub fn fit(&self, variant: Variant, launch: &Launch) -> Result<(Arc<Pipeline>, Vec<Vec<u8>>)> {
        let (info, pipeline) = (&self.infos[variant.kernel], self.pipeline(variant)?);
        let (entry, words) = (&pipeline.entry, |parameter| &launch.words[info.words_of(parameter)]);
        let fits = entry.check_launch(launch.grid, launch.block, |parameter| words(parameter)[0] as i64);
        let pack = |block| entry.pack(block, |parameter| bytemuck::cast_slice(words(parameter)));
        match fits.and_then(|()| entry.blocks.iter().map(pack).collect()) {
            Ok(blocks) => Ok((pipeline, blocks)),
            Err(_) if !variant.wide_index && self.batches.context.target.allows(Capability::Int64) => {
                self.fit(Variant { wide_index: true, ..variant }, launch)
            }
            Err(reason) => Err(Error::new(reason)),
        }
    }

    /// Prints what a kernel printed, and fails if it met a fault.
    pub fn deliver(&self, report: Report) -> Result<()> {
        if !report.output.is_empty() {
            self.options.output.write(report.output.as_bytes())?;
        }
        report.fault.map_or(Ok(()), |fault| Err(self.module.report(fault)))
    }
}

/// [`Kernels`] that a queue can keep while their launches are pending.
pub(super) struct Loaded(pub Arc<Kernels>);

impl Program for Loaded {
    fn kernels(&self) -> &[KernelInfo] {
        &self.0.infos
    }

    unsafe fn run(&self, launch: &Launch) -> Result<()> {
        let mut commands = Commands::new(self.0.batches.clone());
        // SAFETY: the caller's promise.
        unsafe { commands.record(&self.0, launch) }?;
        commands.wait()
    }
}
