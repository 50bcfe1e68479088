//! A module's kernels on their device, and the session that launches them.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use spirula_dialects::gpu;
use spirula_ir::{Error, ErrorKind, Module};

use super::budget::{Budget, Charge};
use super::mirrors::Mirrors;
use super::{Binding, Device, KernelInfo, Launch, Options, Program, Queue, stack};
use crate::Result;
use crate::data::{Memory, join_overlapping};

/// A module's kernels, loaded on a device.
pub(crate) struct Launcher {
    device: Arc<dyn Device>,
    program: Arc<dyn Program>,
    /// By the names of the module and the kernel.
    positions: FxHashMap<(String, String), usize>,
    busy_nanoseconds: AtomicU64,
}

/// A buffer argument of a launch.
pub(super) struct BufferUse {
    pub parameter: usize,
    /// From its address to the end of what the kernel may touch.
    pub addresses: Range<usize>,
    pub writes: bool,
}

/// A buffer argument that is on the device already.
pub(crate) struct Placed {
    pub parameter: usize,
    pub memory: Arc<dyn Memory>,
    pub offset: usize,
}

impl Launcher {
    pub(crate) fn load(module: Module, options: &Options) -> Result<Self> {
        Self::new(options.device.clone(), options.device.load(module, options)?)
    }

    /// `device` must have loaded `program`.
    pub(crate) fn new(device: Arc<dyn Device>, program: Box<dyn Program>) -> Result<Self> {
        let mut positions = FxHashMap::default();
        for (position, KernelInfo { module, name, .. }) in program.kernels().iter().enumerate() {
            // A launch was verified against one of them, and must not reach the other.
            if positions.insert((module.clone(), name.clone()), position).is_some() {
                return Err(Error::new(format!("several kernels are named '{module}::{name}'")));
            }
        }
        Ok(Self { device, positions, program: program.into(), busy_nanoseconds: AtomicU64::new(0) })
    }

    pub(crate) fn kernels(&self) -> &[KernelInfo] {
        self.program.kernels()
    }

    /// The position of the kernel that an op launches.
    pub(crate) fn find(&self, m: &Module, launch: gpu::LaunchFunc) -> Option<usize> {
        let path = launch.kernel(m);
        self.positions.get(&(m.str(*path.first()?).to_owned(), m.str(*path.last()?).to_owned())).copied()
    }

    pub(crate) fn device(&self) -> &Arc<dyn Device> {
        &self.device
    }

    pub(crate) fn mirrors_memory(&self) -> bool {
        !self.device.shares_host_memory()
    }

    /// The time that all calls so far have spent launching kernels and waiting for them.
    pub(crate) fn busy_time(&self) -> Duration {
        Duration::from_nanos(self.busy_nanoseconds.load(Ordering::Relaxed))
    }

    pub(super) fn add_busy_time(&self, time: Duration) {
        self.busy_nanoseconds.fetch_add(time.as_nanos() as u64, Ordering::Relaxed);
    }

    /// Runs one launch to its end.
    ///
    /// # Safety
    ///
    /// As for [`Program::run`].
    pub(crate) unsafe fn run(&self, launch: Launch, placed: &[Placed], budget: Budget) -> Result<()> {
        let mut session = Session::start(&self.device, budget)?;
        // SAFETY: the caller's promise. The session keeps no mirror of memory that it is told nothing about.
        unsafe { session.launch(self, launch, placed, |_| None) }.and_then(|()| session.wait())
    }

    /// The buffers of a launch, for a device with its own memory.
    pub(super) fn buffers_of(&self, launch: &Launch) -> Result<SmallVec<[BufferUse; 8]>> {
        let kernel = self.kernel_of(launch)?;
        let word = |parameter| launch.words[kernel.words_of(parameter).start];
        let buffers = kernel.abi.buffers().map(|(parameter, buffer)| {
            let extent = buffer.extent(|parameter| word(parameter) as i64).ok_or_else(|| {
                ErrorKind::OutOfBounds.error(format!("argument {} starts before its buffer", buffer.argument))
            })?;
            let address = word(parameter) as usize;
            Ok(BufferUse { parameter, addresses: address..address + extent.end as usize, writes: buffer.access.write })
        });
        buffers.collect()
    }

    fn kernel_of(&self, launch: &Launch) -> Result<&KernelInfo> {
        let kernel = &self.kernels()[launch.kernel];
        let refusal =
            || ErrorKind::Unsupported.error(format!("this device cannot pass the arguments of '{}'", kernel.name));
        Some(kernel).filter(|kernel| launch.words.len() == kernel.word_count()).ok_or_else(refusal)
    }
}

/// One call's, or one batch's, use of a device.
pub(crate) struct Session {
    pub(super) device: Arc<dyn Device>,
    pub queue: Box<dyn Queue>,
    /// How many commands the queue was given, and how many of them are known to be done.
    pub submitted: u64,
    pub(super) completed: u64,
    pub(super) mirrors: Mirrors,
    pub budget: Budget,
    /// For mirrors that are forgotten, but that pending commands keep alive.
    pub(super) lingering: Vec<Arc<Charge>>,
    /// The time spent launching kernels and waiting for them. It is kept only if wanted, since reading the clock takes
    /// as long as a small launch.
    pub(super) busy_time: Option<Duration>,
}

impl Session {
    pub(crate) fn start(device: &Arc<dyn Device>, budget: Budget) -> Result<Self> {
        let (submitted, completed, mirrors, lingering, busy_time) = Default::default();
        let (queue, device) = (device.queue()?, device.clone());
        Ok(Self { device, queue, submitted, completed, mirrors, budget, lingering, busy_time })
    }

    /// Launches a kernel of the session's device. Its buffers are in host memory, but for the `placed`
    /// ones. `allocation` finds the lasting allocation around a buffer, if any.
    ///
    /// # Safety
    ///
    /// As for [`Program::run`]. An allocation must outlive the session, or be passed to `forget`.
    pub(crate) unsafe fn launch(
        &mut self,
        launcher: &Launcher,
        launch: Launch,
        placed: &[Placed],
        allocation: impl Fn(&Range<usize>) -> Option<Range<usize>>,
    ) -> Result<()> {
        let sizes = || launch.grid.into_iter().chain(launch.block);
        if let Some(size) = sizes().chain([launch.shared_bytes]).map(|size| size as i64).find(|&size| size < 0) {
            return Err(ErrorKind::InvalidArgument.error(format!("a size of this launch is negative: {size}")));
        }
        if sizes().any(|size| size == 0) {
            return Ok(());
        }
        if !launcher.mirrors_memory() {
            launcher.kernel_of(&launch)?;
            if !placed.is_empty() {
                return Err(Error::new("this device cannot reach the memory of its own buffers"));
            }
            // SAFETY: the caller's promise.
            return unsafe { self.submit(launcher, &launch) };
        }

        let buffers = launcher.buffers_of(&launch)?;
        let place_of = |buffer: &BufferUse| placed.iter().find(|placed| placed.parameter == buffer.parameter);
        let on_host = buffers.iter().filter(|buffer| place_of(buffer).is_none()).map(|buffer| &buffer.addresses);
        let transient = join_overlapping(
            on_host.filter(|&addresses| !addresses.is_empty() && allocation(addresses).is_none()).cloned(),
        );

        let bind = |buffer @ BufferUse { addresses, writes, .. }: &BufferUse| match place_of(buffer) {
            Some(placed) => {
                Ok(Binding { memory: placed.memory.clone(), offset: placed.offset, bytes: addresses.len() })
            }
            // It is part of nothing, though it may border on what must not be written.
            None if addresses.is_empty() => Ok(Binding { memory: self.device.allocate(0)?, offset: 0, bytes: 0 }),
            None => {
                let around =
                    transient.iter().find(|range| range.start <= addresses.start && addresses.end <= range.end);
                let around = around.cloned().or_else(|| allocation(addresses)).expect("one or the other");
                // SAFETY: the caller's promise; a transient mirror is dropped below, even after a failure.
                unsafe { self.bind(around, addresses.clone(), *writes) }
            }
        };
        let bindings: Result<SmallVec<[Binding; 8]>> = buffers.iter().map(bind).collect();
        // SAFETY: the caller's promise.
        let mut result =
            bindings.and_then(|bindings| unsafe { self.submit(launcher, &Launch { bindings: &bindings, ..launch }) });
        // Nothing tells the session when memory on a stack goes away, so it keeps no mirror of it.
        for range in transient {
            result = result.and_then(|()| self.host_access(range.start, false));
            self.forget(range.start);
        }
        result
    }

    /// # Safety
    ///
    /// As for [`Program::run`].
    unsafe fn submit(&mut self, launcher: &Launcher, launch: &Launch) -> Result<()> {
        self.submitted += 1;
        // SAFETY: the caller's promise.
        self.timed(|queue| unsafe { queue.launch(&launcher.program, launch) })
    }

    /// Whether all commands are known to be done.
    pub(super) fn is_idle(&self) -> bool {
        self.completed == self.submitted
    }

    /// Waits for all launches, and reports their first fault.
    pub(crate) fn wait(&mut self) -> Result<()> {
        if self.is_idle() {
            return Ok(());
        }
        self.completed = self.submitted;
        self.lingering.clear();
        self.timed(|queue| queue.wait())
    }

    /// A device may compile a kernel at any launch, and the program may have used up the thread's stack.
    fn timed(&mut self, work: impl FnOnce(&mut dyn Queue) -> Result<()>) -> Result<()> {
        let start = self.busy_time.map(|so_far| (so_far, Instant::now()));
        let result = stack::with_room_to_compile(|| work(&mut *self.queue));
        self.busy_time = start.map(|(so_far, start)| so_far + start.elapsed());
        result
    }
}
