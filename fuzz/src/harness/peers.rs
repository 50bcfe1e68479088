//! The properties that other compilers check: host programs print the same through MLIR and through C++.

use std::path::Path;

use spirula::backend::cpp::{CppOptions, write_cpp};
use spirula::ir::PrintOptions;
use spirula::lowering::to_emitc::convert_to_emitc;

use super::execute::Run;
use super::tools::{find, output_of};
use super::{Case, Finding, Harness};

const UPSTREAM_PASSES: &[&str] = &[
    "--scf-forall-to-for",
    "--lower-vector-multi-reduction",
    "--convert-vector-to-scf",
    "--expand-strided-metadata",
    "--lower-affine",
    "--convert-scf-to-cf",
    "--arith-expand",
    "--convert-vector-to-llvm",
    "--convert-to-llvm",
    "--reconcile-unrealized-casts",
];

impl Harness {
    /// Adds a property for MLIR 22's runner and for a C++ compiler, where they are installed.
    pub fn with_peers(mut self) -> Harness {
        if let Some((opt, runner)) = find("mlir-opt-22").zip(find("mlir-runner-22")) {
            self = self.with_peer("mlir-runner", move |case| run_upstream(case, &opt, &runner));
        }
        if let Some(compiler) = ["c++", "g++", "clang++"].into_iter().find_map(find) {
            self = self.with_peer("c++", move |case| run_as_cpp(case, &compiler));
        }
        self
    }

    fn with_peer(self, name: &str, run: impl Fn(&Case) -> Result<String, Finding> + Send + Sync + 'static) -> Harness {
        self.with_property(name, move |case| match &case.expected {
            Some(expected) if !case.features.kernels && !case.features.unusual_numbers => {
                Run { output: run(case)?, error: None }.prints(expected)
            }
            _ => Ok(()),
        })
    }
}

fn run_upstream(case: &Case, opt: &Path, runner: &Path) -> Result<String, Finding> {
    // MLIR cannot read its own custom form of a `cf.switch` that passes one of several results by default.
    let text = case.module.print(PrintOptions { generic: true, ..PrintOptions::default() });
    let lowered = output_of(opt, UPSTREAM_PASSES, text.as_bytes())?;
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

fn run_as_cpp(case: &Case, compiler: &Path) -> Result<String, Finding> {
    let mut m = case.module.clone();
    let source = convert_to_emitc(&mut m, case.module.root()).and_then(|()| write_cpp(&m, &CppOptions::default()));
    let source = source.map_err(|error| Finding::of_error("is refused", m.report(error)))?;
    let folder = tempfile::tempdir().map_err(|cause| Finding::of_error("cannot start", cause))?;
    let program = folder.path().join("program");
    let arguments = ["-std=c++17", "-ffp-contract=off", "-x", "c++", "-", "-o", &program.to_string_lossy()];
    output_of(compiler, &arguments, source.as_bytes())?;
    output_of(&program, &[], &[])
}
