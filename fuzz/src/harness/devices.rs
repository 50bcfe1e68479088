//! The properties of devices: each prints what the interpreter does, bit for bit.

use spirula::lowering::pipeline::host::{self, HostOptions};
use spirula::{Options, device};

use super::execute::Run;
use super::passes::blame;
use super::{Case, Finding, Harness, subnormals};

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
        for name in ["spirv-cpu", "vulkan"] {
            let Ok(device) = device::open(name) else { continue };
            self = self.with_property(name, move |case| match &case.expected {
                Some(expected) if case.features.kernels && !case.features.unusual_numbers => {
                    let run = Run::of(case.module.clone(), Options::new().device(device.clone()));
                    let may_differ =
                        || name == "vulkan" && run.error.is_none() && subnormals::kernels_meet_one(&case.module);
                    run.prints(expected).or_else(|finding| if may_differ() { Ok(()) } else { Err(finding) })
                }
                _ => Ok(()),
            });
        }
        self
    }
}

fn cpu_agrees(case: &Case, optimize: u8, threads: usize) -> Result<(), Finding> {
    let run = |level, threads| Run::of(case.module.clone(), Options::new().optimization(level).threads(threads));
    let unoptimized = || case.unoptimized.get_or_init(|| run(0, 1));
    let found = if (optimize, threads) == (0, 1) { unoptimized().clone() } else { run(optimize, threads) };
    let Some(expected) = &case.expected else { return fails_alike(&found, unoptimized()) };
    found.prints(expected).map_err(|finding| match case.features.kernels {
        true => finding,
        false => {
            let pipeline = host::pipeline(&HostOptions { optimize, threads: threads > 1, ..HostOptions::default() });
            blame(&case.module, &pipeline, expected, finding)
        }
    })
}

/// A faulty program stops at the same place, with the same message, as it does unoptimized.
fn fails_alike(optimized: &Run, plain: &Run) -> Result<(), Finding> {
    let [found, wanted] = [optimized, plain].map(|run| run.error.as_deref().unwrap_or("no error"));
    match (plain.error.is_some(), found == wanted) {
        (false, _) => Ok(()),
        (true, true) => Run { error: None, ..optimized.clone() }.prints(&plain.output),
        (true, false) => Err(Finding::new("fails in another way", format!("{found}\nin place of\n{wanted}"))),
    }
}
