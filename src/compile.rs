//! From a program to a SPIR-V binary.

use spirula_backend::reflection;
use spirula_backend::report::Report;
use spirula_backend::spirv::{SerializeOptions, serialize, to_bytes};
use spirula_dialects::abi::{EntryPoint, Reflection};
use spirula_lowering::pipeline::spirv::{self, Lowered};
pub use spirula_lowering::pipeline::spirv::{Options as CompileOptions, Target};
use spirula_lowering::{checks, expand};

use crate::{Module, Result, Source, compiling};

/// A SPIR-V binary, and what a program needs to know to launch its kernels.
#[derive(Debug)]
pub struct Spirv {
    /// The binary.
    pub words: Vec<u32>,
    /// Its entry points, with their bindings and push constants, and what it needs of a device.
    pub reflection: Reflection,
    /// Gives meaning to the locations in `reflection`.
    module: Module,
}

impl Spirv {
    /// The binary as a `.spv` file holds it.
    pub fn bytes(&self) -> Vec<u8> {
        to_bytes(&self.words)
    }

    /// The entry point with this name.
    pub fn entry_point(&self, name: &str) -> Option<&EntryPoint> {
        self.reflection.entry_points.iter().find(|entry| entry.name == name)
    }

    /// The reflection data as JSON.
    pub fn reflection_json(&self) -> String {
        reflection::to_json(&self.module, &self.reflection)
    }

    /// Loads the binary on a device, where its kernels take the arguments that they had in their source.
    #[cfg(feature = "interpreter")]
    pub fn kernels(&self, options: &crate::Options) -> Result<crate::Kernels> {
        crate::Kernels::from_reflection("binary", &self.words, &self.reflection_json(), options)
    }

    /// Reads the status buffer of a kernel after a launch: what it printed, and its first fault.
    pub fn read_status(&self, entry: &EntryPoint, words: &[u32]) -> (String, Result<()>) {
        let report = entry.status.as_ref().map(|status| Report::read(status, words)).unwrap_or_default();
        (report.output, report.fault.map_or(Ok(()), |fault| Err(self.module.report(fault))))
    }
}

/// Compiles the kernels in MLIR text to one SPIR-V binary.
///
/// ```
/// let text = "gpu.module @kernels {
///   gpu.func @clear(%data: memref<?xf32>) kernel attributes {known_block_size = array<i32: 64, 1, 1>} {
///     %i = gpu.global_id x
///     %zero = arith.constant 0.0 : f32
///     memref.store %zero, %data[%i] : memref<?xf32>
///     gpu.return
///   }
/// }";
/// let spirv = spirula::compile(text, &spirula::CompileOptions::default())?;
/// assert_eq!(spirv.words[0], 0x0723_0203);
/// assert_eq!(spirv.reflection.entry_points[0].abi.workgroup_size, Some([64, 1, 1]));
/// # Ok::<(), spirula::Error>(())
/// ```
pub fn compile(source: impl Into<Source>, options: &CompileOptions) -> Result<Spirv> {
    compiling(|| compile_verified(crate::parse(source)?, options, &SerializeOptions::default()))
}

/// Verifies a module, and compiles its kernels to one SPIR-V binary.
pub fn compile_module(mut module: Module, options: &CompileOptions) -> Result<Spirv> {
    compiling(|| {
        module.verify().map_err(|diagnostic| module.report(diagnostic))?;
        compile_verified(module, options, &SerializeOptions::default())
    })
}

pub(crate) fn compile_verified(
    mut module: Module,
    options: &CompileOptions,
    writer: &SerializeOptions,
) -> Result<Spirv> {
    let root = module.root();
    expand::expand_user_ops(&mut module, root).map_err(|diagnostic| module.report(diagnostic))?;
    if options.checks {
        checks::refuse_runtime_ops(&module, module.root()).map_err(|diagnostic| module.report(diagnostic))?;
    }
    let Lowered { module, spirv_module, reflection } = spirv::lower(module, options)?;
    let words = serialize(&module, spirv_module, writer).map_err(|diagnostic| module.report(diagnostic))?;
    Ok(Spirv { words, reflection, module })
}
