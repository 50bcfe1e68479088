//! Runs spirula's programs: host code through Cranelift, and kernels on a [`Device`].
//!
//! - An [`Engine`] compiles a module once and hands out typed [`Function`]s.
//! - [`Kernels`] launches a module's kernels with no host program.
//! - A [`Runner`] runs a whole program, as `spirula run` does.
//!
//! All three take the same [`Options`]. Unless those turn checks off or name C functions, which is
//! `unsafe`, no program can corrupt the process: a fault comes back as an error with its location.

#![allow(unsafe_code, reason = "running generated code is this crate's job")]

// The layers, lowest first. Each uses only those before it.
mod data;

mod runtime;

mod codegen;

mod devices;

mod prepare;

mod engine;
mod kernels;

mod runner;

/// The places where kernels run, and the traits that a device of your own implements.
pub mod device {
    pub use crate::data::Memory;
    pub use crate::devices::{Cpu, Interpreter, SpirvCpu, names, open};
    pub use crate::runtime::{Binding, Device, HostExecutor, HostRun, KernelInfo, Launch, Program, Queue};
}

pub use self::data::{
    Argument, Arguments, Array, Element, Parameter, Parameters, Results, Returned, Scalar, Shaped, View, ViewMut,
};
pub use self::devices::binaries::foreign::reflect as reflect_spirv;
pub use self::engine::{Engine, Function};
pub use self::kernels::{Extent, Kernel, Kernels};
pub use self::runner::{EntryPoint, Outcome, ResultType, Runner};
pub use self::runtime::host::{Closure, ClosureResult, Symbols};
pub use self::runtime::output::Captured;
#[cfg(target_os = "linux")]
pub use self::runtime::prefault::Prefaulting;
pub use self::runtime::{Buffer, CancelToken, Device, Emit, Options};

/// The result of compiling or running.
pub(crate) type Result<T, E = spirula_ir::Error> = std::result::Result<T, E>;
