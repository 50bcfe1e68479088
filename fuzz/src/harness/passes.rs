//! The properties of passes: they leave IR that is valid, reads back from text, and means the same.

use spirula::Module;
use spirula::ir::{Diagnostic, Instrument, Loc, Op, Pipeline, PrintOptions};

use super::execute::{PATIENCE, Run};
use super::{Case, Finding, Harness};

/// Between them these run every general pass on structured code and on control flow graphs.
const PIPELINES: &[(&str, &str)] = &[
    ("passes/structured", "canonicalize,mem2reg{max-elements=4},loop-invariant-code-motion,cse,inline,symbol-dce"),
    (
        "passes/branches",
        "lower-affine,convert-scf-to-cf,mem2reg,canonicalize{region-simplify=aggressive},cse,lift-cf-to-scf",
    ),
    (
        "passes/lowering",
        "fold-memref-alias-ops,gpu-map-parallel-loops,convert-parallel-loops-to-gpu,gpu-kernel-outlining,\
         lift-cf-to-scf,mem2reg,reconcile-unrealized-casts,simplify",
    ),
];

impl Harness {
    /// Adds the properties of the printer, the parser and the general passes.
    pub fn with_own_passes(self) -> Harness {
        let harness = self.with_property("text", |case| reads_back(&case.module));
        PIPELINES.iter().fold(harness, |harness, (name, text)| {
            harness.with_pipeline(name, spirula::passes().parse(text).expect("these passes exist"))
        })
    }
}

/// Printing a module in either form, and parsing that, gives the same module.
fn reads_back(m: &Module) -> Result<(), Finding> {
    let custom = m.to_string();
    for text in [&m.print(PrintOptions { generic: true, ..PrintOptions::default() }), &custom] {
        let again = spirula::parse(text.as_str()).map_err(|error| Finding::of_error("does not read back", error))?;
        Run { output: again.to_string(), error: None }.prints(&custom)?;
    }
    Ok(())
}

pub(super) fn keeps_meaning(case: &Case, pipeline: &Pipeline) -> Result<(), Finding> {
    let Some(expected) = &case.expected else { return Ok(()) };
    let m = run_checked(&case.module, pipeline, None)?;
    reads_back(&m)?;
    Run::interpreted(m, PATIENCE)?.prints(expected).map_err(|finding| blame(&case.module, pipeline, expected, finding))
}

/// Adds to a finding the first pass after which the interpreter no longer prints `expected`.
pub(super) fn blame(module: &Module, pipeline: &Pipeline, expected: &str, finding: Finding) -> Finding {
    Finding { culprit: run_checked(module, pipeline, Some(expected)).err().and_then(|it| it.culprit), ..finding }
}

/// Runs a pipeline on a copy. After each pass it verifies, and interprets if there is an `expected` output.
fn run_checked(module: &Module, pipeline: &Pipeline, expected: Option<&str>) -> Result<Module, Finding> {
    let (mut m, mut watch) = (module.clone(), Watch { expected, pass: None, finding: None });
    let Err(error) = pipeline.run_on(&mut m, module.root(), &mut watch) else { return Ok(m) };
    let finding = watch.finding.unwrap_or_else(|| Finding::of_error("is refused", m.report(error)));
    Err(Finding { culprit: watch.pass, ..finding })
}

struct Watch<'a> {
    expected: Option<&'a str>,
    pass: Option<&'static str>,
    finding: Option<Finding>,
}

impl Instrument for Watch<'_> {
    fn before(&mut self, pass: &'static str, _: &mut Module, _: Op) -> spirula::ir::Result<()> {
        self.pass = Some(pass);
        Ok(())
    }

    fn after(&mut self, _: &'static str, m: &mut Module, _: Op) -> spirula::ir::Result<()> {
        self.finding = match (m.verify(), self.expected) {
            (Err(error), _) => Some(Finding::of_error("is invalid", m.report(error))),
            (Ok(()), Some(expected)) => {
                Run::interpreted(m.clone(), PATIENCE).and_then(|run| run.prints(expected)).err()
            }
            (Ok(()), None) => None,
        };
        self.finding.as_ref().map_or(Ok(()), |_| Err(Diagnostic::error(Loc::UNKNOWN, "stopped at a finding")))
    }
}
