//! The properties that other compilers check: host programs print the same through MLIR and through C++.

use std::path::Path;

use spirula::ir::PrintOptions;

use super::cpp::Compiler;
use super::execute::Run;
use super::tools::{find, output_of};
use super::{Case, Finding, Harness};

/// What comes first for a program on tensors.
const UPSTREAM_TENSOR_FLAGS: &[&str] = &[
    "--convert-elementwise-to-linalg",
    "--convert-tensor-to-linalg",
    // MLIR's analysis misses that a function returns a constant or two views of one argument, and writes to them.
    "--one-shot-bufferize=copy-before-write bufferize-function-boundaries allow-return-allocs-from-loops",
    "--convert-bufferization-to-memref",
    "--convert-linalg-to-loops",
    // The conversion to LLVM leaves some `memref.reshape`s.
    "--memref-expand",
];

const UPSTREAM_FLAGS: &[&str] = &[
    "--mlir-disable-threading",
    // The runner verifies what it reads.
    "--verify-each=false",
    "--scf-forall-to-for",
    "--lower-vector-multi-reduction",
    "--convert-vector-to-scf",
    "--expand-strided-metadata",
    "--lower-affine",
    "--convert-scf-to-cf",
    "--convert-vector-to-llvm",
    // With `--arith-expand`, the `maximumf` of two zeros would have the wrong sign.
    "--convert-arith-to-llvm",
    "--convert-to-llvm",
    "--reconcile-unrealized-casts",
];

/// What MLIR says when it fails on a sound program, and so has no result to compare. MLIR cannot lower
/// `absi`, `ctlz` and `cttz` on vectors of two dimensions, and LLVM's code generator sometimes gives up.
/// `mlir-opt` crashes on some slices that leave out a dimension, and folds some tensors of a dynamic shape to
/// constants.
const UPSTREAM_FAULTS: &[&str] = &[
    "Dialect `math' not found",
    "LLVM ERROR",
    "mlir-opt fails: PLEASE submit a bug report",
    "elements literal type must have static shape",
];

impl Harness {
    /// Adds a property for MLIR 22's runner and for a C++ compiler, where they are installed.
    pub fn with_peers(mut self) -> Harness {
        if let Some((opt, runner)) = find("mlir-opt-22").zip(find("mlir-runner-22")) {
            self = self.with_peer("mlir-runner", move |case| match run_upstream(case, &opt, &runner) {
                Err(finding) if UPSTREAM_FAULTS.iter().any(|fault| finding.symptom.contains(fault)) => Ok(None),
                output => output.map(Some),
            });
        }
        if let Some(compiler) = Compiler::find() {
            self = self.with_peer("c++", move |case| compiler.run(&case.lowered).map(Some));
        }
        self
    }

    /// `run` gives what a program prints, unless the peer has a known fault that keeps it from compiling that.
    fn with_peer(
        self,
        name: &str,
        run: impl Fn(&Case) -> Result<Option<String>, Finding> + Send + Sync + 'static,
    ) -> Harness {
        self.with_property(name, move |case| match &case.expected {
            Some(expected) if !case.features.kernels && !case.features.unusual_numbers => {
                run(case)?.map_or(Ok(()), |output| Run { output, error: None }.prints(expected))
            }
            _ => Ok(()),
        })
    }
}

fn run_upstream(case: &Case, opt: &Path, runner: &Path) -> Result<String, Finding> {
    // MLIR cannot read its own custom form of a `cf.switch` that passes one of several results by default.
    let text = case.lowered.print(PrintOptions { generic: true, ..PrintOptions::default() });
    let flags = [if case.features.tensors { UPSTREAM_TENSOR_FLAGS } else { &[] }, UPSTREAM_FLAGS].concat();
    let lowered = output_of(opt, &flags, text.as_bytes())?;
    let libraries = runner.ancestors().nth(2).and_then(|prefix| prefix.join("lib").read_dir().ok());
    let is_runtime = |path: &std::path::PathBuf| path.to_string_lossy().contains("mlir_c_runner_utils.");
    let runtime = libraries.into_iter().flatten().flatten().map(|entry| entry.path()).find(is_runtime);
    let runtime =
        runtime.ok_or_else(|| Finding::new("cannot start", "MLIR's library mlir_c_runner_utils is missing"))?;
    output_of(
        runner,
        &["--entry-point-result=void", &format!("--shared-libs={}", runtime.display())],
        lowered.as_bytes(),
    )
}
