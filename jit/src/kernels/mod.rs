//! Kernels without a host program.

mod batch;

use std::borrow::Cow;
use std::sync::{Arc, Weak};
use std::time::Instant;

use smallvec::SmallVec;
use spirula_dialects::abi::KernelAbi;
use spirula_ir::{Diagnostic, ErrorKind, Loc, Module};
use spirula_lowering::kernels::Learn;
use spirula_lowering::pipeline::shared;

pub use self::batch::Batch;
use crate::Result;
use crate::data::{Arguments, Frame, Pending, Resident, Signature};
use crate::devices::binaries::foreign;
use crate::prepare::{compiling, prepare, run_shared};
use crate::runtime::{Budget, CancelToken, KernelInfo, Launch, Launcher, Options, Placed, not_interruptible};

/// The kernels of a module, loaded on the device that the options name.
pub struct Kernels {
    launcher: Launcher,
    signatures: Vec<Signature>,
    options: Options,
}

impl Kernels {
    /// Compiles all kernels of `module`. Host code in it only tells their workgroup sizes.
    pub fn new(mut module: Module, options: &Options) -> Result<Self> {
        compiling(|| {
            let m = &mut module;
            let options = m.verify().and_then(|()| prepare(m, options)).map_err(|error| m.report(error))?;
            let options =
                &run_shared(m, &options, shared::learning(Learn::WorkgroupSizes)).map_err(|error| m.report(error))?;
            Launcher::load(module, options).map(|launcher| Self::of(launcher, options))
        })
    }

    fn of(launcher: Launcher, options: &Options) -> Self {
        let signatures = launcher.kernels().iter().map(|kernel| Signature::of_kernel(&kernel.abi)).collect();
        Self { launcher, signatures, options: options.clone() }
    }

    /// Compiles the compute shaders of a SPIR-V binary, which errors call `name`.
    ///
    /// A shader takes its buffers as flat arrays, by set and binding, and then each scalar of its
    /// push constants. [`reflect_spirv`](crate::reflect_spirv) lists them.
    pub fn from_spirv(name: &str, words: &[u32], options: &Options) -> Result<Self> {
        Self::new(foreign::module_of(name, words, None), options)
    }

    /// Compiles a binary from `spirula compile`, given the text of its reflection file. Its kernels take the arguments
    /// that they had in their source, and report faults at its lines.
    pub fn from_reflection(name: &str, words: &[u32], reflection: &str, options: &Options) -> Result<Self> {
        Self::new(foreign::module_of(name, words, Some(reflection)), options)
    }

    /// The name of each kernel.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.launcher.kernels().iter().map(|kernel| kernel.name.as_str())
    }

    /// The kernel with this name, which may be given as `module::name`.
    pub fn get(&self, name: &str) -> Result<Kernel<'_>> {
        let (module, own) = name.rsplit_once("::").map_or((None, name), |(module, own)| (Some(module), own));
        let is_it = |kernel: &KernelInfo| kernel.name == own && module.is_none_or(|module| kernel.module == module);
        let mut found = self.launcher.kernels().iter().enumerate().filter(|(_, kernel)| is_it(kernel));
        match (found.next(), found.next()) {
            (Some((position, kernel)), None) => {
                let block = kernel.abi.workgroup_size.map(|sizes| sizes.map(u64::from));
                Ok(Kernel { kernels: self, position, block, shared_bytes: 0, token: None, deadline: None })
            }
            (Some((_, kernel)), Some(_)) => Err(ErrorKind::InvalidArgument
                .error(format!("several kernels are named '{name}'"))
                .help(format!("name the module too, as in '{}::{name}'", kernel.module))),
            (None, _) => {
                let unknown = Diagnostic::error(Loc::UNKNOWN, format!("there is no kernel named '{name}'"));
                let known = format!("the kernels are: {}", self.names().take(20).collect::<Vec<_>>().join(", "));
                Err(unknown.help(known).suggest(name, self.names()).or_kind(ErrorKind::InvalidArgument).into())
            }
        }
    }
}

/// A size along one, two or three axes: a number, or an array of them.
pub trait Extent {
    /// The sizes along x, y and z.
    fn sizes(self) -> [u64; 3];
}

impl Extent for usize {
    fn sizes(self) -> [u64; 3] {
        [self].sizes()
    }
}

impl<const AXES: usize> Extent for [usize; AXES] {
    fn sizes(self) -> [u64; 3] {
        const { assert!(AXES <= 3, "a launch has three axes") };
        std::array::from_fn(|axis| self.get(axis).map_or(1, |&size| size as u64))
    }
}

/// One kernel, with the settings of its launches.
#[derive(Clone, Copy)]
#[must_use]
pub struct Kernel<'k> {
    kernels: &'k Kernels,
    position: usize,
    block: Option<[u64; 3]>,
    shared_bytes: u64,
    token: Option<&'k CancelToken>,
    deadline: Option<Instant>,
}

impl<'k> Kernel<'k> {
    fn info(&self) -> &'k KernelInfo {
        &self.kernels.launcher.kernels()[self.position]
    }

    /// What it takes.
    pub fn abi(&self) -> &'k KernelAbi {
        &self.info().abi
    }

    /// The types of its arguments.
    pub fn signature(&self) -> &'k Signature {
        &self.kernels.signatures[self.position]
    }

    /// Whether it may write the argument at `position`, which must then be passed as `&mut`.
    pub fn writes(&self, position: usize) -> bool {
        self.abi().buffers().any(|(_, buffer)| buffer.argument == position && buffer.access.write)
    }

    /// Sets the number of threads in a workgroup, for a kernel that does not fix it.
    pub fn block(self, threads: impl Extent) -> Self {
        Self { block: Some(threads.sizes()), ..self }
    }

    /// Sets the size of `gpu.dynamic_shared_memory`.
    pub fn shared_bytes(self, bytes: u32) -> Self {
        Self { shared_bytes: bytes.into(), ..self }
    }

    /// Ends its launches with an error once `token` is cancelled. The kernels must be
    /// [`interruptible`](Options::interruptible).
    pub fn cancellable(self, token: &'k CancelToken) -> Self {
        Self { token: Some(token), ..self }
    }

    /// Ends its launches with an error at `deadline`. The kernels must be [`interruptible`](Options::interruptible).
    pub fn deadline(self, deadline: Instant) -> Self {
        Self { deadline: Some(deadline), ..self }
    }

    /// Runs `groups` workgroups, and waits for them.
    ///
    /// A buffer that the kernel may write must be passed as `&mut`. A device with its own memory
    /// copies slices there and back, while a [`Buffer`](crate::Buffer) stays on it.
    pub fn launch<'a>(&self, groups: impl Extent, arguments: impl Arguments<'a>) -> Result<()> {
        let Kernels { launcher, options, .. } = self.kernels;
        self.prepare(groups.sizes(), arguments, None, |launch, placed| {
            // SAFETY: `prepare` matched the arguments, which are borrowed until this returns.
            let ran = unsafe { launcher.run(launch, placed, Budget::new(options.memory_limit, 0)) };
            ran.and(options.output.flush())
        })
    }

    /// Matches each argument's type, shape and mutability, and hands the launch to `run`. A `batch` leaves it pending.
    fn prepare<'a>(
        &self,
        grid: [u64; 3],
        arguments: impl Arguments<'a>,
        batch: Option<&Weak<dyn Pending>>,
        run: impl FnOnce(Launch, &[Placed]) -> Result<()>,
    ) -> Result<()> {
        let (Kernels { launcher, options, .. }, info) = (self.kernels, self.info());
        let block = self.block.ok_or_else(|| {
            ErrorKind::InvalidArgument
                .error(format!("the kernel '{}' does not fix its workgroup size", info.name))
                .help("give it with `Kernel::block`, or --block")
        })?;
        let mut interruptions = Cow::Borrowed(&options.interruptions);
        if self.token.is_some() || self.deadline.is_some() {
            if !options.interruptible {
                return Err(not_interruptible());
            }
            interruptions.to_mut().tokens.extend(self.token.cloned());
            interruptions.to_mut().deadline = self.deadline;
        }
        let frame = Frame::of(arguments, self.signature(), &info.name, |position| self.writes(position))?;
        let mut placed = SmallVec::<[_; 4]>::new();
        for argument in frame.resident {
            argument.prepare(Arc::as_ptr(launcher.device()).addr(), self.writes(argument.position), batch)?;
            let buffer = info.abi.buffers().find(|(_, buffer)| buffer.argument == argument.position);
            let Resident { memory, offset, .. } = argument.resident;
            placed.extend(buffer.map(|(parameter, _)| Placed { parameter, memory, offset }));
        }
        let (kernel, shared_bytes, words) = (self.position, self.shared_bytes, &frame.words);
        interruptions
            .watch(|cancel| run(Launch { kernel, grid, block, shared_bytes, words, bindings: &[], cancel }, &placed))
    }
}

impl std::fmt::Debug for Kernels {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_list().entries(self.names()).finish()
    }
}

impl std::fmt::Debug for Kernel<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}{}", self.info().name, self.signature())
    }
}
