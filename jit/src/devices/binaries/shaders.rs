//! A module's kernels as SPIR-V, for the devices that run binaries. Each kernel is compiled once
//! for each way in which it is launched.

use std::sync::{Arc, Mutex};

use rustc_hash::FxHashMap;
use spirula_backend::report::Report;
use spirula_backend::spirv::{SerializeOptions, serialize};
use spirula_dialects::abi::{EntryPoint, Reflection};
use spirula_dialects::spirv::{Capability, TargetEnv};
use spirula_ir::{Diagnostic, ErrorKind, Loc, Module, Op};
use spirula_lowering::kernels;
use spirula_lowering::pipeline::spirv::{self, Lowered, Target};

use super::foreign::{self, Foreign};
use crate::Result;
use crate::runtime::{KernelInfo, Launch, Options, check_declared_size, lock};

/// What of a launch the code of a kernel depends on.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Variant {
    pub kernel: usize,
    pub block: [u32; 3],
    pub shared_bytes: u32,
    /// Whether a buffer that it writes overlaps another.
    pub aliased: bool,
    /// Whether it needs a 64-bit index.
    pub wide_index: bool,
}

/// What a kernel does with its subgroup.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum SubgroupUse {
    None,
    /// It sees the lanes.
    Lanes,
    /// It has cooperative matrices.
    Matrices,
}

impl SubgroupUse {
    pub fn of(binary: &Reflection) -> Self {
        let needs = TargetEnv::new(binary.version, &binary.capabilities, &[]);
        let uses = [(Capability::CooperativeMatrixKHR, Self::Matrices), (Capability::GroupNonUniform, Self::Lanes)];
        uses.into_iter().find(|it| needs.allows(it.0)).map_or(Self::None, |it| it.1)
    }
}

/// One entry point of a binary, for workgroups of the size that `entry` gives.
pub(crate) struct Shader<'a> {
    pub words: Vec<u32>,
    pub entry: EntryPoint,
    /// The grid that every launch has, if that is known.
    pub grid: Option<[i64; 3]>,
    #[cfg_attr(not(feature = "vulkan"), expect(dead_code, reason = "only a driver chooses subgroups"))]
    pub subgroups: SubgroupUse,
    /// What is known of the binary, unless spirula has just compiled it.
    pub foreign: Option<&'a Foreign>,
}

/// What makes a binary ready to run on a device.
pub(crate) trait Loader {
    type Loaded: AsRef<EntryPoint>;
    /// Whether it can report faults at the source lines that a binary records.
    const READS_LINES: bool = false;

    fn target(&self) -> &TargetEnv;
    /// Whether the device has workgroups of this size.
    fn has_room_for(&self, block: [u32; 3]) -> bool;
    /// Refuses a kernel, just compiled to a `spirv.module`, for what its target cannot express.
    fn check(&self, _: &mut Module, _: Op) -> Result<(), Diagnostic> {
        Ok(())
    }
    fn load(&self, shader: Shader, options: &Options) -> Result<Self::Loaded>;
}

/// The contents of each of an entry point's blocks of scalars.
type Scalars = Vec<Vec<u8>>;

enum Source {
    /// A `gpu.func`.
    Kernel {
        /// The grid that every launch has, if that is known.
        grid: Option<[i64; 3]>,
        /// The kernel, and what it reaches.
        symbols: Vec<Op>,
        loc: Loc,
    },
    Foreign(Box<Foreign>),
}

pub(crate) struct Shaders<L: Loader> {
    pub loader: L,
    pub infos: Vec<KernelInfo>,
    sources: Vec<Source>,
    module: Module,
    options: Options,
    loaded: Mutex<FxHashMap<Variant, Arc<L::Loaded>>>,
}

impl<L: Loader> Shaders<L> {
    pub fn load(loader: L, mut module: Module, options: &Options) -> Result<Self> {
        let (root, foreign) = (module.root(), foreign::kernels(&mut module, options.shaders.counts)?);
        kernels::keep_kernels(&mut module, root);
        let (mut infos, mut sources): (Vec<_>, Vec<_>) =
            foreign.into_iter().map(|it| (it.info(), Source::Foreign(it.into()))).unzip();
        let kernels = kernels::list(&module, root);
        for (&kernel, symbols) in kernels.iter().zip(kernels::with_symbols(&module, &kernels)) {
            // With the launches gone, a private kernel would count as dead.
            module.remove_attr(kernel, spirula_ir::SYM_VISIBILITY);
            infos.push(KernelInfo::of(&module, kernel).map_err(|error| module.report(error))?);
            sources.push(Source::Kernel { grid: kernel.grid_size(&module), symbols, loc: module.loc(kernel) });
        }
        let shaders = Shaders { loader, infos, sources, module, options: options.clone(), loaded: Mutex::default() };
        (0..shaders.infos.len()).try_for_each(|kernel| shaders.prepare(kernel))?;
        Ok(shaders)
    }

    /// Compiles a kernel as it will most likely be launched. If its block size is open, that only
    /// finds out now whether the device can run it.
    fn prepare(&self, kernel: usize) -> Result<()> {
        const MAX_EAGER_ENTRIES: usize = 8;
        let variant = |block| Variant { kernel, block, shared_bytes: 0, aliased: false, wide_index: false };
        match (self.infos[kernel].abi.workgroup_size, &self.sources[kernel]) {
            // Each entry point needs its whole binary read, so one of many waits for its launch.
            (_, Source::Foreign(foreign)) if foreign.reflection.entry_points.len() > MAX_EAGER_ENTRIES => Ok(()),
            (Some(block), _) if self.loader.has_room_for(block) => self.variant(variant(block)).map(drop),
            (None, Source::Kernel { symbols, .. }) => self.lower(symbols, variant([1; 3])).map(drop),
            _ => Ok(()),
        }
    }

    fn lower(&self, symbols: &[Op], variant: Variant) -> Result<Lowered> {
        let options = spirv::Options {
            target: Target::Device(Box::new(self.loader.target().clone())),
            kernel: None,
            checks: self.options.checked(),
            fast_math: self.options.fast_math,
            workgroup_size: Some(variant.block),
            dynamic_shared_bytes: Some(variant.shared_bytes),
            aliased: variant.aliased,
            wide_index: variant.wide_index,
            narrow_index: false,
            trace: self.options.trace.clone(),
        };
        let mut lowered = spirv::lower(self.module.extract(symbols), &options)?;
        self.loader.check(&mut lowered.module, lowered.spirv_module).map_err(|error| lowered.module.report(error))?;
        Ok(lowered)
    }

    fn variant(&self, variant: Variant) -> Result<Arc<L::Loaded>> {
        let mut all = lock(&self.loaded);
        if let Some(loaded) = all.get(&variant) {
            return Ok(loaded.clone());
        }
        let shader = match &self.sources[variant.kernel] {
            Source::Foreign(foreign) => foreign.shader(variant.block)?,
            &Source::Kernel { grid, ref symbols, .. } => {
                let Lowered { module, spirv_module, mut reflection } = self.lower(symbols, variant)?;
                let options = SerializeOptions { names: false, debug_lines: L::READS_LINES };
                let words = serialize(&module, spirv_module, &options).map_err(|error| module.report(error))?;
                let subgroups = SubgroupUse::of(&reflection);
                Shader { words, entry: reflection.entry_points.swap_remove(0), grid, subgroups, foreign: None }
            }
        };
        let loaded = self.loader.load(shader, &self.options).map_err(|error| match self.sources[variant.kernel] {
            Source::Kernel { loc, .. } if error.position().is_none() => self.module.report(error.at(loc)),
            _ => error,
        });
        let loaded = Arc::new(loaded?);
        all.insert(variant, loaded.clone());
        Ok(loaded)
    }

    /// The code for a launch, and the contents of its blocks of scalars. A 64-bit index is slow, so
    /// only a launch that does not fit 32 bits gets one.
    pub fn fit(&self, variant: Variant, launch: &Launch) -> Result<(Arc<L::Loaded>, Scalars)> {
        let info = &self.infos[variant.kernel];
        if let Source::Kernel { grid, .. } = self.sources[variant.kernel] {
            let kept = check_declared_size("grid", grid.map(|sizes| sizes.map(i64::cast_unsigned)), launch.grid);
            kept.map_err(|reason| ErrorKind::InvalidArgument.error(format!("the kernel '{}' {reason}", info.name)))?;
        }
        let loaded = self.variant(variant).map_err(|error| error.or_kind(ErrorKind::Unsupported))?;
        let (entry, words) = ((*loaded).as_ref(), |parameter| &launch.words[info.words_of(parameter)]);
        let fits = entry.check_launch(launch.grid, launch.block, |parameter| words(parameter)[0] as i64);
        let pack = |block| entry.pack(block, |parameter| bytemuck::cast_slice(words(parameter)));
        match fits.and_then(|()| entry.blocks.iter().map(pack).collect()) {
            Ok(blocks) => Ok((loaded, blocks)),
            Err(_) if !variant.wide_index && self.loader.target().allows(Capability::Int64) => {
                self.fit(Variant { wide_index: true, ..variant }, launch)
            }
            Err(reason) => Err(ErrorKind::InvalidArgument.error(reason)),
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
