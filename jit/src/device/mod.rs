//! The places where kernels run.
//!
//! A device loads a module, allocates, copies and launches. For one with its own memory, the
//! runtime keeps track of which host buffers it has copies of.

mod cpu;
pub(crate) mod foreign;
mod host_memory;
pub(crate) mod shaders;
mod specializer;
pub(crate) mod spirv_cpu;

use std::any::Any;
use std::ops::Range;
use std::sync::Arc;

use spirula_dialects::abi::{KernelAbi, Parameter};
use spirula_dialects::gpu;
use spirula_ir::{Diagnostic, Error, Module, Op};

pub use self::cpu::Cpu;
pub(crate) use self::host_memory::HostMemory;
pub use self::spirv_cpu::SpirvCpu;
use crate::Result;
pub use crate::interpreter::Interpreter;
use crate::options::Options;

type Opener = fn() -> Result<Arc<dyn Device>>;

const DEVICES: &[(&str, Opener)] = &[
    ("cpu", || Ok(Arc::new(Cpu))),
    #[cfg(feature = "vulkan")]
    ("vulkan", crate::vulkan::open),
    ("spirv-cpu", || Ok(Arc::new(SpirvCpu))),
    ("interpreter", || Ok(Arc::new(Interpreter))),
];

/// The names that [`open`] knows.
pub fn names() -> impl Iterator<Item = &'static str> {
    DEVICES.iter().map(|device| device.0)
}

/// Opens a device by its name, such as `cpu` or `vulkan`. Engines may share it.
pub fn open(name: &str) -> Result<Arc<dyn Device>> {
    let unknown = || {
        let known = names().collect::<Vec<_>>().join(", ");
        Error::new(format!("there is no device named '{name}'")).help(format!("the devices are {known}"))
    };
    DEVICES.iter().find(|device| device.0 == name).ok_or_else(unknown)?.1()
}

/// A place where kernels run.
///
/// # Safety
///
/// Safe code launches kernels on what a device says of itself. So its programs must describe their
/// kernels truly, check them as the options ask, and find buffers where
/// [`Self::shares_host_memory`] says. Each piece of memory that it allocates must be new.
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

    /// A queue for one call of an engine. The default one runs each launch at once.
    fn queue(&self) -> Result<Box<dyn Queue>> {
        Ok(Box::new(host_memory::Immediate))
    }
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

/// Memory on a device. Both methods wait for the copy; the caller has waited for any launch that
/// uses the memory.
pub trait Memory: Any + Send + Sync {
    /// Copies `bytes` in, from `offset` on.
    fn write(&self, offset: usize, bytes: &[u8]) -> Result<()>;
    /// Fills `bytes` with what lies from `offset` on.
    fn read(&self, offset: usize, bytes: &mut [u8]) -> Result<()>;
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
fn check_declared_size(what: &str, declared: Option<[u64; 3]>, given: [u64; 3]) -> Result<(), String> {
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
