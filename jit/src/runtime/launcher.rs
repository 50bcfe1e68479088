//! Launching kernels on behalf of host code.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use spirula_dialects::gpu;
use spirula_ir::{Error, Module};

use super::mirrors::Mirrors;
use super::{Binding, Device, KernelInfo, Launch, Options, Program, Queue};
use crate::Result;
use crate::data::{Memory, join_overlapping};

/// A module's kernels, loaded on a device.
pub(crate) struct Launcher {
    pub(super) device: Arc<dyn Device>,
    program: Arc<dyn Program>,
    /// By the names of the module and the kernel.
    positions: FxHashMap<(String, String), usize>,
    busy_nanoseconds: AtomicU64,
}

impl Launcher {
    pub(crate) fn load(module: Module, options: &Options) -> Result<Self> {
        let device = options.device.clone();
        let program: Arc<dyn Program> = device.load(module, options)?.into();
        let mut positions = FxHashMap::default();
        for (position, KernelInfo { module, name, .. }) in program.kernels().iter().enumerate() {
            // A launch was verified against one of them, and must not reach the other.
            if positions.insert((module.clone(), name.clone()), position).is_some() {
                return Err(Error::new(format!("several kernels are named '{module}::{name}'")));
            }
        }
        Ok(Self { device, positions, program, busy_nanoseconds: AtomicU64::new(0) })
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

    /// The time that all sessions so far have spent launching kernels and waiting for them.
    pub(crate) fn busy_time(&self) -> Duration {
        Duration::from_nanos(self.busy_nanoseconds.load(Ordering::Relaxed))
    }

    pub(crate) fn start(&self) -> Result<Session<'_>> {
        Ok(Session { launcher: self, queue: self.device.queue()?, submitted: 0, completed: 0, mirrors: Mirrors::new() })
    }

    fn timed<T>(&self, work: impl FnOnce() -> T) -> T {
        let start = Instant::now();
        let result = work();
        self.busy_nanoseconds.fetch_add(start.elapsed().as_nanos() as u64, Ordering::Relaxed);
        result
    }
}

/// One call's use of a device.
pub(crate) struct Session<'a> {
    pub(super) launcher: &'a Launcher,
    pub(super) queue: Box<dyn Queue>,
    /// How many commands the queue was given, and how many of them are known to be done.
    pub(super) submitted: u64,
    pub(super) completed: u64,
    pub(super) mirrors: Mirrors,
}

impl Session<'_> {
    /// Launches a kernel whose buffers are in host memory, but for the `resident` ones, which are
    /// given by parameter. `allocation` finds the lasting allocation around a buffer, if any.
    ///
    /// # Safety
    ///
    /// As for [`Program::run`]. An allocation must outlive the session, or be passed to `forget`.
    pub(crate) unsafe fn launch(
        &mut self,
        launch: Launch,
        resident: &[(usize, Arc<dyn Memory>)],
        allocation: impl Fn(&Range<usize>) -> Option<Range<usize>>,
    ) -> Result<()> {
        let sizes = || launch.grid.into_iter().chain(launch.block);
        if let Some(size) = sizes().chain([launch.shared_bytes]).map(|size| size as i64).find(|&size| size < 0) {
            return Err(Error::new(format!("a size of this launch is negative: {size}")));
        }
        if sizes().any(|size| size == 0) {
            return Ok(());
        }
        let launcher = self.launcher;
        let kernel = &launcher.kernels()[launch.kernel];
        if launch.words.len() != kernel.word_count() {
            return Err(Error::new(format!("this device cannot pass the arguments of '{}'", kernel.name)));
        }
        if !launcher.mirrors_memory() {
            if !resident.is_empty() {
                return Err(Error::new("this device cannot reach the memory of its own buffers"));
            }
            // SAFETY: the caller's promise.
            return unsafe { self.submit(&launch) };
        }

        let mut buffers: SmallVec<[_; 8]> = SmallVec::new();
        for (parameter, buffer) in kernel.abi.buffers() {
            let word = |parameter| launch.words[kernel.words_of(parameter).start];
            let extent = buffer.extent(|parameter| word(parameter) as i64);
            let extent =
                extent.ok_or_else(|| Error::new(format!("argument {} starts before its buffer", buffer.argument)))?;
            let memory = resident.iter().find(|resident| resident.0 == parameter).map(|resident| &resident.1);
            let address = word(parameter) as usize;
            buffers.push((address..address + extent.end as usize, buffer.access.write, memory));
        }
        let on_host =
            buffers.iter().filter(|buffer| buffer.2.is_none() && !buffer.0.is_empty()).map(|buffer| &buffer.0);
        let transient = join_overlapping(on_host.filter(|&addresses| allocation(addresses).is_none()).cloned());

        let bind = |(addresses, writes, memory): (Range<usize>, bool, Option<&Arc<dyn Memory>>)| match memory {
            Some(memory) => Ok(Binding { memory: memory.clone(), offset: 0, bytes: addresses.len() }),
            // It is part of nothing, though it may border on what must not be written.
            None if addresses.is_empty() => Ok(Binding { memory: launcher.device.allocate(0)?, offset: 0, bytes: 0 }),
            None => {
                let around =
                    transient.iter().find(|range| range.start <= addresses.start && addresses.end <= range.end);
                let around = around.cloned().or_else(|| allocation(&addresses)).expect("one or the other");
                // SAFETY: the caller's promise; a transient mirror is dropped below, even after a failure.
                unsafe { self.bind(around, addresses, writes) }
            }
        };
        let bindings: Result<SmallVec<[Binding; 8]>> = buffers.into_iter().map(bind).collect();
        // SAFETY: the caller's promise.
        let mut result =
            bindings.and_then(|bindings| unsafe { self.submit(&Launch { bindings: &bindings, ..launch }) });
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
    unsafe fn submit(&mut self, launch: &Launch) -> Result<()> {
        self.submitted += 1;
        let launcher = self.launcher;
        // SAFETY: the caller's promise.
        launcher.timed(|| unsafe { self.queue.launch(&launcher.program, launch) })
    }

    /// Waits for all launches, and reports their first fault.
    pub(crate) fn wait(&mut self) -> Result<()> {
        if std::mem::replace(&mut self.completed, self.submitted) == self.submitted {
            return Ok(());
        }
        self.launcher.timed(|| self.queue.wait())
    }
}
