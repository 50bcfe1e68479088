//! The properties of devices: each prints what the interpreter does, bit for bit, and finds the fault that it finds.

use spirula::lowering::pipeline::cpu;
use spirula::lowering::pipeline::host::{self, HostOptions};
use spirula::{CpuLevel, Options, Target, device};

use super::execute::Run;
use super::kernels::with_host_code;
use super::passes::blame;
use super::spirv::is_beyond;
use super::{Case, Finding, Harness};
use crate::Features;

/// Each level of optimization, with a number of threads.
const CPU_SETTINGS: &[(u8, usize)] = &[(0, 1), (1, 1), (2, 1), (2, 4), (3, 3)];

impl Harness {
    /// Adds a property for the `cpu` device at each level of optimization, and for each other device
    /// that works on this machine.
    pub fn with_devices(mut self) -> Harness {
        for &(level, threads) in CPU_SETTINGS {
            self = self
                .with_property(&format!("cpu/O{level}-threads{threads}"), move |case| cpu_agrees(case, level, threads));
        }
        // The properties above have the processor's own level.
        for (name, level) in CpuLevel::NAMED.into_iter().filter(|&(_, level)| level < spirula::jit::cpu_level()) {
            self = self.with_property(&format!("cpu/{name}"), move |case| {
                Run::of(case.module.clone(), Options::new().cpu(level).threads(2)).agrees_with(&case.reference)
            });
        }
        for name in ["spirv-cpu", "vulkan"] {
            let Ok(device) = device::open(name) else { continue };
            self = self.with_property(name, move |case| {
                // A GPU may round divisions and roots in its own way, and those come with the unusual numbers.
                if !case.features.kernels || name == "vulkan" && case.features.unusual_numbers {
                    return Ok(());
                }
                let flushed = if name == "vulkan" { case.without_subnormals()? } else { None };
                let case = flushed.as_ref().unwrap_or(case);
                let run = Run::of(case.lowered.clone(), Options::new().device(device.clone()));
                let refusal = run.error.as_ref().and_then(|error| error.lines().next());
                if refusal.is_some_and(|message| is_beyond(&Target::Vulkan12, message)) {
                    return Ok(());
                }
                run.agrees_with(&case.reference)
            });
        }
        self
    }
}

fn cpu_agrees(case: &Case, optimize: u8, threads: usize) -> Result<(), Finding> {
    let run = |level, threads| Run::of(case.lowered.clone(), Options::new().optimization(level).threads(threads));
    let unoptimized = || case.unoptimized.get_or_init(|| run(0, 1));
    let found = if (optimize, threads) == (0, 1) { unoptimized().clone() } else { run(optimize, threads) };
    let Some(expected) = &case.expected else {
        return found.agrees_with(&case.reference).and_then(|()| found.has_message_of(unoptimized()));
    };
    found.prints(expected).map_err(|finding| {
        let (target, threads) = (Options::new().cpu_target(), threads > 1);
        let options = HostOptions { optimize, threads, target, ..HostOptions::default() };
        let pipeline = match case.features {
            Features { tensors: true, .. } => return finding,
            Features { kernels: true, .. } => with_host_code(&cpu::pipeline(&options)),
            _ => host::pipeline(&options),
        };
        blame(case, &case.lowered, &pipeline, finding)
    })
}
