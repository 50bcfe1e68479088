//! Runs spirula's programs: host code as machine code, and kernels on a [`Device`].
//!
//! - An [`Engine`] compiles a module once and hands out its functions, typed or not.
//! - [`Kernels`] launches a module's kernels with no host program.
//! - A [`Runner`] runs a whole program, as `spirula run` does.
//!
//! All three take the same [`Options`]. Unless those turn checks off or name C functions, which is
//! `unsafe`, no program can corrupt the process: a fault comes back as an error with its location.
//!
//! Without the feature `codegen` there is no Cranelift, and so no [`Engine`] and no `cpu` device.

#![allow(unsafe_code, reason = "running generated code is this crate's job")]
#![cfg_attr(
    not(feature = "codegen"),
    allow(dead_code, unused_imports, reason = "generated code uses much of the runtime")
)]

// The layers, lowest first. Each uses only those before it.
mod data;

mod runtime;

#[cfg(feature = "codegen")]
mod codegen;

mod devices;

mod prepare;

#[cfg(feature = "codegen")]
mod engine;
mod kernels;

mod runner;

/// The places where kernels run, and the traits that a device of your own implements.
pub mod device {
    pub use crate::data::Memory;
    #[cfg(feature = "codegen")]
    pub use crate::devices::{Cpu, SpirvCpu};
    pub use crate::devices::{Interpreter, names, open};
    pub use crate::runtime::{Binding, Device, HostExecutor, HostProgram, HostRun, KernelInfo, Launch, Program, Queue};
    pub use spirula_lowering::tensors::{GpuLimits, MatrixUnit};
}

pub use spirula_lowering::cpu::CpuLevel;

pub use self::data::{
    Argument, Arguments, ClosureParameter, Element, Kind, MemRefKind, Parameter, Parameters, Scalar, Shaped, Signature,
    Value, View, ViewMut,
};
pub use self::devices::binaries::foreign::{reflect as reflect_spirv, reflect_with as reflect_spirv_with};
#[cfg(feature = "codegen")]
pub use self::engine::{Array, Callable, Engine, Function, Results, Returned};
pub use self::kernels::{Batch, Extent, Kernel, Kernels};
pub use self::prepare::compiling;
pub use self::runner::{EntryPoint, Loaded, Outcome, ResultType, Runner};
#[cfg(target_os = "linux")]
pub use self::runtime::allocator::Prefaulting;
pub use self::runtime::host::{Closure, ClosureResult, Symbols};
pub use self::runtime::output::{Buffered, Captured};
pub use self::runtime::processor::cpu_level;
pub use self::runtime::{Buffer, BufferRange, BufferView, BufferViewMut, CancelToken, Device, Emit, Options};

/// The result of compiling or running.
pub(crate) type Result<T, E = spirula_ir::Error> = std::result::Result<T, E>;
