//! spirula compiles MLIR programs: their GPU kernels to SPIR-V, and whole programs to machine code.

pub mod builder;
#[cfg(feature = "cli")]
pub mod cli;
mod compile;
pub mod reduce;

pub use spirula_backend as backend;
pub use spirula_dialects as dialects;
pub use spirula_ir as ir;
pub use spirula_ir::{Error, Module, Source};
#[cfg(feature = "jit")]
pub use spirula_jit as jit;
#[cfg(feature = "jit")]
pub use spirula_jit::{
    Array, Buffer, CancelToken, Captured, Engine, Kernels, Options, Runner, Symbols, View, ViewMut, device,
};
pub use spirula_lowering as lowering;

pub use self::compile::{CompileOptions, Spirv, Target, compile, compile_module};

use spirula_ir::{ParseOptions, PassRegistry};

/// The result of any call of this crate.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Reads and verifies MLIR text. Pass a [`Source`] to have errors name a file.
pub fn parse(source: impl Into<Source>) -> Result<Module> {
    Module::parse(source, dialects::registry(), ParseOptions::default())
}

/// Every pass, by its name on the command line.
pub fn passes() -> PassRegistry {
    lowering::passes().with(backend::gpu_binary::PASSES)
}

#[cfg(all(doctest, feature = "jit"))]
#[doc = include_str!("../docs/embedding.md")]
struct Embedding;
