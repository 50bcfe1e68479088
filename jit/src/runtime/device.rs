//! What the runtime asks of a place where kernels run.
//!
//! A device loads a module, allocates, copies and launches. For one with its own memory, the
//! runtime keeps track of which host buffers it has copies of.

use std::any::Any;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use spirula_dialects::abi::{KernelAbi, Parameter};
use spirula_dialects::gpu;
use spirula_ir::{Diagnostic, ErrorKind, Module, Op};
use spirula_lowering::tensors::GpuLimits;

use super::host_memory::{HostMemory, Immediate};
use super::{CancelToken, Options};
use crate::Result;
use crate::data::{Argument, Memory, Value};

/// A place where kernels run.
///
/// # Safety
///
/// Safe code launches kernels on what a device says of itself. So its programs must describe their
/// kernels truly, check them as the options ask, and find buffers where
/// [`Self::shares_host_memory`] says. Each piece of memory that it allocates must be new, and lie
/// where [`Memory::host_addresses`] says.
pub unsafe trait Device: Any + Send + Sync {
    /// What it is, in a line.
    fn description(&self) -> String;

    /// Compiles the kernels of a verified module whose launches are outlined. Any host code in it
    /// only tells how they are launched.
    fn load(&self, module: Module, options: &Options) -> Result<Box<dyn Program>>;

    /// Whether kernels work on host addresses.
    fn shares_host_memory(&self) -> bool {
        true
    }

    /// Zeroed memory that kernels can use.
    fn allocate(&self, bytes: usize) -> Result<Arc<dyn Memory>> {
        Ok(Arc::new(HostMemory::zeroed(bytes)?))
    }

    /// What a workgroup may have, if tensor programs should run here as kernels. Otherwise they are host code.
    fn gpu_limits(&self) -> Option<GpuLimits> {
        None
    }

    /// A queue for one call of an engine. The default one runs each launch at once.
    fn queue(&self) -> Result<Box<dyn Queue>> {
        Ok(Box::new(Immediate::default()))
    }

    /// How it runs host code, if it can. Otherwise that is compiled for the CPU.
    fn host_executor(&self) -> Option<&dyn HostExecutor> {
        None
    }
}

/// Runs a whole program, host code and kernels alike.
pub trait HostExecutor {
    /// Prepares to call `entry`, a function of a verified module.
    fn load(&self, module: Module, entry: Op, options: &Options) -> Result<Box<dyn HostProgram>>;
}

/// A function that is ready to be called.
pub trait HostProgram {
    /// Runs it to its end, if the arguments fit.
    fn call(&self, arguments: Vec<Argument>) -> Result<HostRun>;
}

/// What a [`HostProgram`] gives back.
pub struct HostRun {
    /// The function's results.
    pub results: Vec<Value>,
    /// The time that went to kernels.
    pub kernel_time: Duration,
}

/// The kernels of one module, ready to run.
pub trait Program: Any + Send + Sync {
    /// Its kernels, which launches name by position.
    fn kernels(&self) -> &[KernelInfo];

    /// Runs a kernel to its end.
    ///
    /// # Safety
    ///
    /// The words must be the kernel's arguments. Each buffer must cover the extent that they give
    /// it, and be writable if the kernel writes it.
    unsafe fn run(&self, launch: &Launch) -> Result<()>;
}

/// Runs commands in order, perhaps later and in batches. It keeps what they use alive.
pub trait Queue: Send {
    /// Adds a launch of a kernel of `program`, which this queue's device has loaded.
    ///
    /// # Safety
    ///
    /// As for [`Program::run`]. Host memory may be used only until this returns.
    unsafe fn launch(&mut self, program: &Arc<dyn Program>, launch: &Launch) -> Result<()>;

    /// Adds a copy of `from.bytes` bytes between two different pieces of memory.
    fn copy(&mut self, to: &Binding, from: &Binding) -> Result<()> {
        self.wait()?;
        let mut bytes = vec![0; from.bytes];
        from.memory.read(from.offset, &mut bytes)?;
        to.memory.write(to.offset, &bytes)
    }

    /// Waits for all commands, prints what kernels printed, and reports the first fault.
    fn wait(&mut self) -> Result<()>;

    /// Measures each launch from now on.
    fn time_launches(&mut self) -> Result<()> {
        Err(ErrorKind::Unsupported.error("this device cannot time its launches"))
    }

    /// Removes and gives the times of the launches that have been waited for, in order.
    fn take_times(&mut self) -> Vec<Duration> {
        Vec::new()
    }
}

/// What a loaded kernel is called, and what it takes.
#[derive(Clone, Debug)]
pub struct KernelInfo {
    /// The name of its `gpu.module` or `gpu.binary`.
    pub module: String,
    /// Its own name.
    pub name: String,
    /// Its flattened parameters.
    pub abi: KernelAbi,
}

impl KernelInfo {
    /// Describes a kernel whose memrefs are not yet flat.
    pub fn of(m: &Module, kernel: gpu::Func) -> Result<Self, Diagnostic> {
        let name = |op: Option<Op>| op.map_or("", |op| m.symbol_text(op)).to_owned();
        Ok(Self { module: name(m.parent_op(kernel)), name: name(Some(kernel.0)), abi: KernelAbi::of(m, kernel.0)? })
    }

    /// Where a parameter lies in [`Launch::words`].
    pub fn words_of(&self, parameter: usize) -> Range<usize> {
        let start = self.abi.parameters[..parameter].iter().map(words_taken).sum();
        start..start + words_taken(&self.abi.parameters[parameter])
    }

    /// The length of [`Launch::words`].
    pub fn word_count(&self) -> usize {
        self.abi.parameters.iter().map(words_taken).sum()
    }
}

/// Bounds checks are removed on the strength of a declared size, so a launch must keep to it.
pub(crate) fn check_declared_size(what: &str, declared: Option<[u64; 3]>, given: [u64; 3]) -> Result<(), String> {
    match declared.filter(|&declared| declared != given) {
        Some(declared) => Err(format!("is declared with the {what} size {declared:?}, but launched with {given:?}")),
        None => Ok(()),
    }
}

fn words_taken(parameter: &Parameter) -> usize {
    match parameter {
        Parameter::Buffer(_) => 1,
        Parameter::Scalar(scalar) => scalar.ty.bytes.div_ceil(8) as usize,
    }
}

/// One run of a kernel.
#[derive(Clone, Copy)]
pub struct Launch<'a> {
    /// Its position in [`Program::kernels`].
    pub kernel: usize,
    /// The number of workgroups along each axis, none of them 0.
    pub grid: [u64; 3],
    /// The number of threads in a workgroup along each axis, none of them 0.
    pub block: [u64; 3],
    /// The size of `gpu.dynamic_shared_memory`.
    pub shared_bytes: u64,
    /// The flattened arguments. Each starts a word, and lies there as it would in memory, padded
    /// with zeros. A buffer is its host address.
    pub words: &'a [u64],
    /// On a device with its own memory, where each buffer argument is.
    pub bindings: &'a [Binding],
    /// What stops it, on a device that can.
    pub cancel: Option<&'a CancelToken>,
}

/// A range of device memory.
#[derive(Clone)]
pub struct Binding {
    /// The memory.
    pub memory: Arc<dyn Memory>,
    /// Where the range starts.
    pub offset: usize,
    /// Its length.
    pub bytes: usize,
}
