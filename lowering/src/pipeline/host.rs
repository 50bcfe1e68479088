//! The passes that take host code to the core that the CPU's code generator reads.

use spirula_ir::prelude::*;

use crate::cpu::{self, CpuTarget};
use crate::{checks, expand, kernels, residency, transform};

/// The parts of the pipeline that are of use alone.
pub static PASSES: &[PassDef] = &[PassDef::new(
    "optimize-hot-loops",
    "Runs the loop passes on each function that has a hot loop",
    |m, root, it| {
        let options = HostOptions { target: CpuTarget::from_options(it)?, ..HostOptions::default() };
        optimize_hot_loops(registry().list(), &options).finish().run_on(m, root, &mut ())
    },
)
.with_options(&[CpuTarget::OPTION])];

/// How to lower host code.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct HostOptions {
    /// From 0 to 3. Level 0 only lowers, level 1 simplifies and removes the checks that cannot
    /// fail, and the higher ones also inline and optimize loops. No level changes a result.
    pub optimize: u8,
    /// Whether a faulty program stops with an error.
    pub checks: bool,
    /// Whether independent loops are spread over threads.
    pub threads: bool,
    /// Whether kernels run on a device with its own memory, which must hear when the host touches a buffer.
    pub device_memory: bool,
    /// Whether the program's memory has a limit, which leaves none for the optimizer's own buffers.
    pub memory_is_limited: bool,
    /// Whether to remark on each hot loop what became of it.
    pub remarks: bool,
    /// The processor to optimize for.
    pub target: CpuTarget,
}

impl Default for HostOptions {
    fn default() -> HostOptions {
        HostOptions {
            optimize: 2,
            checks: true,
            threads: true,
            device_memory: false,
            memory_is_limited: false,
            remarks: false,
            target: CpuTarget::BASELINE,
        }
    }
}

impl HostOptions {
    pub(super) fn remarks_pass(&self, has_threads: bool) -> &'static str {
        match (self.optimize >= 2, has_threads) {
            (true, true) => "cpu-remarks",
            (true, false) => "cpu-remarks{no-threads}",
            (false, true) => "cpu-remarks{no-lanes}",
            (false, false) => "cpu-remarks{no-threads no-lanes}",
        }
    }
}

/// Lowers the host code inside `root`, whose kernels must be outlined already. It drops their code.
pub fn lower(m: &mut Module, root: Op, options: &HostOptions) -> Result<()> {
    pipeline(options).run_on(m, root, &mut ())
}

/// The passes of [`lower`].
pub fn pipeline(options: &HostOptions) -> Pipeline {
    let (simplifies, optimizes, cpu) = (options.optimize >= 1, options.optimize >= 2, options.target);
    let registry = registry();
    let list = registry
        .list()
        .pass("gpu-keep-host")
        .pass("lower-affine")
        .pass_if(options.checks, "add-checks")
        .pass("lower-control")
        .pass_if(optimizes, "inline-profitable")
        .pass("lift-cf-to-scf")
        .pass_if(simplifies, promote_small_arrays())
        .pass_if(simplifies, "simplify")
        .pass_if(simplifies, "remove-implied-checks");
    if optimizes { optimize_hot_loops(list, options) } else { list }
        .pass(format!("expand-to-core{{cpu={cpu}}}"))
        .pass_if(simplifies, "simplify")
        .pass_if(optimizes, "loop-invariant-code-motion")
        .pass_if(options.device_memory, "mark-host-accesses")
        .pass_if(optimizes, format!("cpu-prepare-lanes{{cpu={cpu}}}"))
        .pass_if(optimizes, format!("cpu-choose-lanes{{cpu={cpu}}}"))
        .pass_if(optimizes && options.threads, "cpu-spread-over-threads")
        .pass_if(options.remarks, options.remarks_pass(optimizes && options.threads))
        .pass_if(optimizes, "cpu-unroll-tight-loops")
        .pass_if(optimizes, format!("cpu-widen-loops{{cpu={cpu} faults-in-order}}"))
        .pass_if(optimizes, "cpu-unconditional-stores")
        .pass_if(optimizes, "simplify")
        .pass("cpu-split-functions")
        .pass(format!("cpu-outline-leaves{{cpu={cpu}}}"))
        .finish()
}

/// The pass that keeps in registers the arrays whose loops have been unrolled for that.
pub(super) fn promote_small_arrays() -> String {
    format!("mem2reg{{max-elements={}}}", cpu::loops::MAX_PRIVATE_ELEMENTS)
}

fn registry() -> PassRegistry {
    PassRegistry::new(&[
        transform::PASSES,
        checks::PASSES,
        expand::PASSES,
        kernels::PASSES,
        cpu::PASSES,
        cpu::loops::PASSES,
        residency::PASSES,
    ])
}

/// The loop optimizer, for simplified code that still has its shapes.
fn optimize_hot_loops<'a>(list: PassList<'a>, options: &HostOptions) -> PassList<'a> {
    list.pass("mark-hot-functions").nest("func.func[rt.hot]", |list| hot_loop_passes(list, options))
}

fn hot_loop_passes<'a>(list: PassList<'a>, options: &HostOptions) -> PassList<'a> {
    let (cpu, skipped) = (options.target, if options.memory_is_limited { " skip=pack" } else { "" });
    let explains = if options.remarks { " explain" } else { "" };
    list.pass("loop-invariant-code-motion")
        .pass("hoist-divisions")
        .pass("replace-inductions")
        .pass("reuse-loads")
        .pass("loop-invariant-code-motion")
        .pass("privatize-buffers")
        .pass("version-checked-loops")
        .pass("isolate-reductions")
        .pass("simplify")
        .pass(format!("optimize-loop-nests{{cpu={cpu}{skipped}{explains}}}"))
        .pass("loop-invariant-code-motion")
        .pass("partition-loops")
        .pass("simplify")
        .pass("unroll-short-loops")
        .pass("simplify")
        .pass(promote_small_arrays())
        .pass("convert-cheap-branches")
        .pass("isolate-reductions")
        .pass("skip-quiet-iterations")
}
