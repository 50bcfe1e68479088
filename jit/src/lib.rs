//! Runs spirula's programs: host code through Cranelift, and kernels on a [`Device`].
//!
//! - An [`Engine`] compiles a module once and hands out typed [`Function`]s.
//! - [`Kernels`] launches a module's kernels with no host program.
//! - A [`Runner`] runs a whole program, as `spirula run` does.
//!
//! All three take the same [`Options`]. Unless those turn checks off or name C functions, which is
//! `unsafe`, no program can corrupt the process: a fault comes back as an error with its location.

#![allow(unsafe_code, reason = "running generated code is this crate's job")]

mod codegen;
mod data;
pub mod device;
mod engine;
mod interpreter;
mod launch;
mod options;
#[cfg(target_os = "linux")]
mod prefault;
mod prepare;
mod runner;
mod runtime;
#[cfg(feature = "vulkan")]
mod vulkan;

pub use self::data::{
    Argument, Arguments, Array, Element, Parameter, Parameters, Results, Returned, Scalar, Shaped, View, ViewMut,
};
pub use self::device::Device;
pub use self::engine::{Engine, Function};
pub use self::launch::{Buffer, Extent, Kernel, Kernels};
pub use self::options::{CancelToken, Emit, Options};
#[cfg(target_os = "linux")]
pub use self::prefault::Prefaulting;
pub use self::runner::{EntryPoint, Outcome, ResultType, Runner};
pub use self::runtime::host::{Closure, ClosureResult, Symbols};
pub use self::runtime::output::Captured;
pub use crate::device::foreign::reflect as reflect_spirv;

/// The result of compiling or running.
pub(crate) type Result<T, E = spirula_ir::Error> = std::result::Result<T, E>;
