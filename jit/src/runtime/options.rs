//! How programs are compiled and run.

use std::io::Write;
use std::sync::Arc;
use std::time::Duration;

use spirula_ir::Trace;
use spirula_lowering::cpu::{CpuLevel, CpuTarget};
use spirula_lowering::pipeline::host::HostOptions;

use super::host::Symbols;
use super::output::Output;
use super::processor;
use super::shader_options::ShaderOptions;
use super::{CancelToken, Device, Interruptions, pool};

/// No machine has more, and each thread costs memory.
const MAX_THREADS: usize = 1024;

/// How programs are compiled and run.
///
/// The default is checked, optimized code on the `cpu` device and all cores, which prints to
/// standard output.
#[derive(Clone)]
#[must_use]
pub struct Options {
    pub(crate) device: Arc<dyn Device>,
    pub(crate) optimization: u8,
    checked: bool,
    trusts_spirv: bool,
    pub(crate) fast_math: bool,
    pub(crate) threads: Option<usize>,
    pub(crate) cpu: Option<CpuLevel>,
    pub(crate) memory_limit: Option<usize>,
    /// Whether generated code polls for a reason to stop.
    pub(crate) interruptible: bool,
    pub(crate) interruptions: Interruptions,
    /// Set for a module that passes memrefs to or from C, which may free them.
    pub(crate) shares_heap_with_c: bool,
    /// Set for a module whose calls hand their memory on to later ones.
    pub(crate) spare_chunks: Option<Arc<super::heap::SpareChunks>>,
    pub(crate) subgroup_size: u32,
    pub(crate) shaders: ShaderOptions,
    pub(crate) output: Output,
    pub(crate) symbols: Symbols,
    pub(crate) emit: Option<Emit>,
    pub(crate) trace: Trace,
}

impl Options {
    /// The defaults, but for the device: which one that is, is for `devices` to say.
    pub(crate) fn on(device: Arc<dyn Device>) -> Self {
        Self {
            device,
            optimization: 2,
            checked: true,
            trusts_spirv: false,
            fast_math: false,
            threads: None,
            cpu: None,
            memory_limit: None,
            interruptible: false,
            interruptions: Interruptions::default(),
            shares_heap_with_c: false,
            spare_chunks: None,
            subgroup_size: spirula_dialects::rt::DEFAULT_SUBGROUP_SIZE,
            shaders: ShaderOptions::default(),
            output: Output::standard(),
            symbols: Symbols::default(),
            emit: None,
            trace: Trace::new(),
        }
    }

    /// Runs kernels on `device`; see [`device::open`](crate::device::open).
    pub fn device(self, device: Arc<dyn Device>) -> Self {
        Self { device, ..self }
    }

    /// From 0, which compiles soonest, to 3. The default is 2. No level changes a result.
    pub fn optimization(self, level: u8) -> Self {
        Self { optimization: level.min(3), ..self }
    }

    /// Treats every float op as if it had the flag `fastmath<fast>`.
    pub fn fast_math(self, fast_math: bool) -> Self {
        Self { fast_math, ..self }
    }

    /// Uses no vector instructions beyond `level`. The default is [all that the processor has](crate::cpu_level), and
    /// compiling fails if `level` is more than that. No level changes a result.
    pub fn cpu(self, level: CpuLevel) -> Self {
        Self { cpu: Some(level), ..self }
    }

    /// Uses at most this many threads, the calling one included. 0 stands for one for each core.
    pub fn threads(self, count: usize) -> Self {
        Self { threads: (count > 0).then_some(count.min(MAX_THREADS)), ..self }
    }

    /// Fails an allocation that would take one call's memory, with the module's globals, beyond
    /// `bytes`. That covers its buffers and their bookkeeping, their copies on a device, and copies of its results.
    pub fn memory_limit(self, bytes: usize) -> Self {
        Self { memory_limit: Some(bytes), ..self }
    }

    /// Makes loops and calls poll for a reason to stop, so that each call can have a token or a deadline of its own.
    pub fn interruptible(self) -> Self {
        Self { interruptible: true, ..self }
    }

    /// Ends all calls with an error once `token` is cancelled. This implies [`Self::interruptible`].
    pub fn cancellable(mut self, token: &CancelToken) -> Self {
        self.interruptions.tokens = vec![token.clone()];
        self.interruptible()
    }

    /// Ends each call with an error once it has run for `time`. This implies [`Self::interruptible`].
    pub fn timeout(mut self, time: Duration) -> Self {
        self.interruptions.timeout = Some(time);
        self.interruptible()
    }

    /// Sends what programs print to `writer`, such as a [`Captured`](crate::Captured). It is
    /// flushed when a call ends.
    pub fn output(self, writer: impl Write + Send + 'static) -> Self {
        Self { output: Output::new(writer), ..self }
    }

    /// Defines the functions that programs declare without a body.
    pub fn symbols(self, symbols: Symbols) -> Self {
        Self { symbols, ..self }
    }

    /// Writes a listing of all that is compiled for the CPU to the output.
    pub fn emit(self, listing: Emit) -> Self {
        Self { emit: Some(listing), ..self }
    }

    /// Reports on the passes as they run: their list, the IR between them, or their times.
    pub fn trace(self, trace: Trace) -> Self {
        Self { trace, ..self }
    }

    /// Leaves out all checks, and allows what cannot be checked.
    ///
    /// # Safety
    ///
    /// No program run with these options may have undefined behaviour, such as an access out of
    /// bounds or a division by zero. This implies [`Self::trust_spirv`].
    pub unsafe fn unchecked(self) -> Self {
        Self { checked: false, trusts_spirv: true, ..self }
    }

    /// Lets a driver run SPIR-V that spirula has not compiled, and so cannot check.
    ///
    /// # Safety
    ///
    /// That SPIR-V must be valid, and free of undefined behaviour for the arguments that it gets.
    pub unsafe fn trust_spirv(self) -> Self {
        Self { trusts_spirv: true, ..self }
    }

    /// Whether a device may hand foreign SPIR-V to a driver.
    pub fn trusts_spirv(&self) -> bool {
        self.trusts_spirv
    }

    pub(crate) fn checked(&self) -> bool {
        self.checked
    }

    pub(crate) fn for_lowering(&self) -> HostOptions {
        HostOptions {
            optimize: self.optimization,
            checks: self.checked,
            threads: self.threads != Some(1),
            target: self.cpu_target(),
            remarks: self.trace.wants_remarks(),
            memory_is_limited: self.memory_limit.is_some_and(|bytes| bytes < usize::MAX),
            ..HostOptions::default()
        }
    }

    /// The instructions that generated code uses. Code that is not optimized is all Cranelift's.
    pub fn cpu_level(&self) -> CpuLevel {
        if self.optimization == 0 { CpuLevel::Baseline } else { self.cpu.unwrap_or_else(processor::cpu_level) }
    }

    /// The processor that code is optimized for.
    pub fn cpu_target(&self) -> CpuTarget {
        if cfg!(target_arch = "aarch64") { CpuTarget::NEON } else { CpuTarget::new(self.cpu_level()) }
    }

    pub(crate) fn thread_count(&self) -> usize {
        self.threads.unwrap_or_else(pool::available_threads)
    }
}

/// A listing of compiled code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Emit {
    /// The MLIR that the code generator receives.
    Core,
    /// Cranelift's IR, after its optimizer.
    Clif,
    /// Machine instructions.
    Assembly,
}
