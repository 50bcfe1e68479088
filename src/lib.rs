//! spirula compiles MLIR programs: their GPU kernels to SPIR-V, and whole programs to machine code.
//!
//! | To | Start at |
//! |---|---|
//! | read MLIR text | [`parse`] |
//! | write a kernel or a function in Rust | [`builder`] |
//! | get SPIR-V and its reflection data | [`compile`], [`compile_module`] |
//! | launch kernels on a CPU or GPU | `Kernels`, with the feature `jit` |
//! | call a module's functions, or run a whole program | `Engine` and `Runner`, with the feature `jit` |
//! | run passes, or add a dialect or pass | [`passes`], [`ir`], [`dialects`], [`lowering`] |
//!
//! Every call fails with the one [`Error`], which prints with its source line.

pub mod builder;
#[cfg(feature = "cli")]
pub mod cli;
mod compile;
pub mod reduce;

pub use spirula_backend as backend;
pub use spirula_dialects as dialects;
pub use spirula_ir as ir;
pub use spirula_ir::{Error, ErrorKind, Module, Source};
#[cfg(feature = "interpreter")]
pub use spirula_jit as jit;
#[cfg(feature = "interpreter")]
pub use spirula_jit::{
    Argument, Batch, Buffer, CancelToken, Captured, CpuLevel, Kernels, Options, Runner, Symbols, View, ViewMut, device,
};
#[cfg(feature = "jit")]
pub use spirula_jit::{Array, Callable, Engine, Function};
pub use spirula_lowering as lowering;

pub use self::compile::{CompileOptions, Spirv, Target, compile, compile_module};

use spirula_ir::{ParseOptions, PassRegistry};

/// The result of any call of this crate.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Reads and verifies MLIR text. Pass a [`Source`] to have errors name a file.
pub fn parse(source: impl Into<Source>) -> Result<Module> {
    compiling(|| Module::parse(source, dialects::registry(), ParseOptions::default()))
}

#[cfg(feature = "interpreter")]
use spirula_jit::compiling;

/// Without the engine, a step of compiling runs on the caller's own stack.
#[cfg(not(feature = "interpreter"))]
fn compiling<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    work().map_err(|error| error.or_kind(ErrorKind::Unsupported))
}

/// Every pass, by its name on the command line.
pub fn passes() -> PassRegistry {
    lowering::passes().with(backend::gpu_binary::PASSES)
}

#[cfg(all(doctest, feature = "jit"))]
#[doc = include_str!("../docs/embedding.md")]
struct Embedding;

#[cfg(all(doctest, feature = "jit"))]
#[doc = concat!(include_str!("../README.md"), include_str!("../docs/builder.md"))]
struct Introduction;

#[cfg(all(doctest, feature = "jit"))]
#[doc = include_str!("../docs/tensors.md")]
struct Tensors;

#[cfg(doctest)]
#[doc = include_str!("../docs/extending.md")]
struct Extending;

#[cfg(doctest)]
#[doc = include_str!("../docs/kernel-abi.md")]
struct KernelAbi;

#[cfg(doctest)]
#[doc = include_str!("../docs/passes.md")]
struct Passes;

#[cfg(all(doctest, feature = "jit"))]
#[doc = include_str!("../docs/spirv.md")]
struct Binaries;
