//! Kernels without a host program.

use smallvec::SmallVec;
use spirula_dialects::abi::KernelAbi;
use spirula_ir::{Diagnostic, Error, Loc, Module};
use spirula_lowering::kernels::Learn;
use spirula_lowering::pipeline::shared;

use crate::Result;
use crate::data::{Arguments, Frame, Resident, Signature};
use crate::devices::binaries::foreign;
use crate::prepare::{prepare, run_shared};
use crate::runtime::{KernelInfo, Launch, Launcher, Options};

/// The kernels of a module, loaded on the device that the options name.
pub struct Kernels {
    launcher: Launcher,
    signatures: Vec<Signature>,
    options: Options,
}

impl Kernels {
    /// Compiles all kernels of `module`. Host code in it only tells their workgroup sizes.
    pub fn new(mut module: Module, options: &Options) -> Result<Self> {
        let m = &mut module;
        let options = m.verify().and_then(|()| prepare(m, options)).map_err(|error| m.report(error))?;
        let options =
            &run_shared(m, &options, shared::learning(Learn::WorkgroupSizes)).map_err(|error| m.report(error))?;
        let launcher = Launcher::load(module, options)?;
        let signatures = launcher.kernels().iter().map(|kernel| Signature::of_kernel(&kernel.abi)).collect();
        Ok(Self { launcher, signatures, options: options.clone() })
    }

    /// Compiles the compute shaders of a SPIR-V binary, which errors call `name`.
    ///
    /// A shader takes its buffers as flat arrays, by set and binding, and then each scalar of its
    /// push constants. [`reflect_spirv`](crate::reflect_spirv) lists them.
    pub fn from_spirv(name: &str, words: &[u32], options: &Options) -> Result<Self> {
        Self::new(foreign::module_of(name, words), options)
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
                Ok(Kernel { kernels: self, position, block, shared_bytes: 0 })
            }
            (Some((_, kernel)), Some(_)) => Err(Error::new(format!("several kernels are named '{name}'"))
                .help(format!("name the module too, as in '{}::{name}'", kernel.module))),
            (None, _) => {
                let unknown = Diagnostic::error(Loc::UNKNOWN, format!("there is no kernel named '{name}'"));
                let known = format!("the kernels are: {}", self.names().take(20).collect::<Vec<_>>().join(", "));
                Err(unknown.help(known).suggest(name, self.names()).into())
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
}

impl<'k> Kernel<'k> {
    fn info(&self) -> &'k KernelInfo {
        &self.kernels.launcher.kernels()[self.position]
    }

    /// What it takes.
    pub fn abi(&self) -> &'k KernelAbi {
        &self.info().abi
    }

    /// Sets the number of threads in a workgroup, for a kernel that does not fix it.
    pub fn block(self, threads: impl Extent) -> Self {
        Self { block: Some(threads.sizes()), ..self }
    }

    /// Sets the size of `gpu.dynamic_shared_memory`.
    pub fn shared_bytes(self, bytes: u32) -> Self {
        Self { shared_bytes: bytes.into(), ..self }
    }

    /// Runs `groups` workgroups, and waits for them.
    ///
    /// A buffer that the kernel may write must be passed as `&mut`. A device with its own memory
    /// copies slices there and back, while a [`Buffer`](crate::Buffer) stays on it.
    pub fn launch<'a>(&self, groups: impl Extent, arguments: impl Arguments<'a>) -> Result<()> {
        let (launcher, info) = (&self.kernels.launcher, self.info());
        let block = self.block.ok_or_else(|| {
            Error::new(format!("the kernel '{}' does not fix its workgroup size", info.name))
                .help("give it with `Kernel::block`, or --block")
        })?;
        let frame = self.frame(arguments)?;
        let mut resident = SmallVec::<[_; 4]>::new();
        for (position, Resident { device, memory }) in frame.resident {
            if device != std::sync::Arc::as_ptr(launcher.device()).addr() {
                return Err(Error::new(format!("argument {position} is a buffer of another device")));
            }
            resident.extend(
                info.abi
                    .buffers()
                    .find(|(_, buffer)| buffer.argument == position)
                    .map(|(parameter, _)| (parameter, memory)),
            );
        }

        let (kernel, grid, shared_bytes) = (self.position, groups.sizes(), self.shared_bytes);
        let launch = Launch { kernel, grid, block, shared_bytes, words: &frame.words, bindings: &[] };
        let mut session = launcher.start()?;
        // SAFETY: `frame` matched each argument's type, shape and mutability, and they are borrowed
        // until this returns. The session keeps no mirror of memory that it is told nothing about.
        let launched = unsafe { session.launch(launch, &resident, |_| None) }.and_then(|()| session.wait());
        launched.and(self.kernels.options.output.flush())
    }

    fn frame<'a>(&self, arguments: impl Arguments<'a>) -> Result<Frame> {
        let (info, signature) = (self.info(), &self.kernels.signatures[self.position]);
        let arguments = arguments.into_list();
        if arguments.len() != signature.inputs.len() {
            let (name, expected, given) = (&info.name, signature.inputs.len(), arguments.len());
            return Err(Error::new(format!("the kernel '{name}' takes {expected} arguments, but is given {given}"))
                .help(format!("its type is {signature}")));
        }
        let mut frame = Frame::default();
        for (position, (kind, argument)) in signature.inputs.iter().zip(arguments).enumerate() {
            let written = info.abi.buffers().any(|(_, buffer)| buffer.argument == position && buffer.access.write);
            frame.push(position, kind, written, argument)?;
        }
        Ok(frame)
    }
}

impl std::fmt::Debug for Kernels {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_list().entries(self.names()).finish()
    }
}

impl std::fmt::Debug for Kernel<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}{}", self.info().name, self.kernels.signatures[self.position])
    }
}
