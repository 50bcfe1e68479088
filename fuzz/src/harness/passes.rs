//! The properties of passes: they leave IR that is valid, reads back from text, and means the same.

use spirula::Module;
use spirula::dialects::rt;
use spirula::ir::{Diagnostic, Instrument, Loc, Op, Pipeline, PrintOptions, key};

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
        let harness = self.with_property("text", |case| reads_back(case, &case.module));
        let parse = |text| spirula::passes().parse(text).expect("these passes exist");
        PIPELINES
            .iter()
            .fold(harness, |harness, (name, text)| harness.with_pipeline(name, parse(text)))
            .with_checked_pipeline("passes/checks", parse("simplify,remove-proven-checks,version-checked-loops"))
    }
}

/// Printing a module in either form, and parsing that, gives the same module.
fn reads_back(case: &Case, m: &Module) -> Result<(), Finding> {
    let custom = m.to_string();
    for text in [&m.print(PrintOptions { generic: true, ..PrintOptions::default() }), &custom] {
        let again = case.language.parse(text).map_err(|error| Finding::of_error("does not read back", error))?;
        Run { output: again.to_string(), error: None }.prints(&custom)?;
    }
    Ok(())
}

/// A pass may remove a fault, such as a dead load, so a faulty program only has to stay valid.
pub(super) fn keeps_meaning(case: &Case, pipeline: &Pipeline) -> Result<(), Finding> {
    let m = run_watched(&case.module, pipeline, &|_| Ok(()))?;
    reads_back(case, &m)?;
    prints_the_same(case, &m).map_err(|finding| blame(case, &case.module, pipeline, finding))
}

fn prints_the_same(case: &Case, m: &Module) -> Result<(), Finding> {
    let Some(expected) = &case.expected else { return Ok(()) };
    Run::interpreted(case.language.lower(m)?, PATIENCE)?.prints(expected)
}

pub(super) fn keeps_checks(case: &Case, pipeline: &Pipeline) -> Result<(), Finding> {
    if case.expected.is_some() {
        return Ok(());
    }
    let adding = spirula::passes().parse("lower-affine,add-checks").expect("these passes exist");
    let checked = run_watched(&case.lowered, &adding, &|_| Ok(()))?;
    let holds = |m: &Module| stops_at_a_check(m, &case.reference);
    holds(&checked).map_err(|finding| Finding { culprit: Some("add-checks"), ..finding })?;
    run_watched(&checked, pipeline, &holds).map(drop)
}

/// The interpreter finds a fault with or without its check. So each check gets a reason, which its message then shows.
fn stops_at_a_check(module: &Module, reference: &Run) -> Result<(), Finding> {
    const REASON: &str = "found by a check";
    let mut m = module.clone();
    let reason = m.string_attr(REASON);
    m.find_all::<rt::Check>(m.root()).into_iter().for_each(|check| m.set_attr(check, key!("reason"), reason));
    let run = Run::interpreted(m, PATIENCE)?;
    run.agrees_with(reference)?;
    run.error.filter(|error| !error.contains(REASON)).map_or(Ok(()), |error| Err(Finding::new("lacks a check", error)))
}

/// Adds to a finding the first pass after which the interpreter no longer prints what it did for the case.
pub(super) fn blame(case: &Case, module: &Module, pipeline: &Pipeline, finding: Finding) -> Finding {
    let holds = |m: &Module| prints_the_same(case, m);
    Finding { culprit: run_watched(module, pipeline, &holds).err().and_then(|it| it.culprit), ..finding }
}

/// What must hold of a module after each pass.
type Invariant<'a> = &'a dyn Fn(&Module) -> Result<(), Finding>;

/// Runs a pipeline on a copy. After each pass it verifies, and tests the invariant.
fn run_watched(module: &Module, pipeline: &Pipeline, invariant: Invariant) -> Result<Module, Finding> {
    let (mut m, mut watch) = (module.clone(), Watch { invariant, pass: None, finding: None });
    let Err(error) = pipeline.run_on(&mut m, module.root(), &mut watch) else { return Ok(m) };
    let finding = watch.finding.unwrap_or_else(|| Finding::of_error("is refused", m.report(error)));
    Err(Finding { culprit: watch.pass, ..finding })
}

struct Watch<'a> {
    invariant: Invariant<'a>,
    pass: Option<&'static str>,
    finding: Option<Finding>,
}

impl Instrument for Watch<'_> {
    fn before(&mut self, pass: &'static str, _: &mut Module, _: Op) -> spirula::ir::Result<()> {
        self.pass = Some(pass);
        Ok(())
    }

    fn after(&mut self, _: &'static str, m: &mut Module, _: Op) -> spirula::ir::Result<()> {
        self.finding = match m.verify() {
            Err(error) => Some(Finding::of_error("is invalid", m.report(error))),
            Ok(()) => (self.invariant)(m).err(),
        };
        self.finding.as_ref().map_or(Ok(()), |_| Err(Diagnostic::error(Loc::UNKNOWN, "stopped at a finding")))
    }
}
