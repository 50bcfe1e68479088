//! Checking properties of a program against what the interpreter makes of it.

mod cpp;
mod devices;
mod execute;
mod faults;
mod kernels;
mod language;
mod passes;
mod peers;
mod spirv;
mod subnormals;
mod tensors;
mod tools;

use std::fmt::{self, Display};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use proptest::prelude::*;
use proptest::test_runner::{Config, RngAlgorithm, TestError, TestRng, TestRunner};
use spirula::ir::{Op, Pipeline, Registry};
use spirula::{Module, reduce};

use self::execute::{Run, guarded};
use self::language::Language;
use crate::{Features, Program};

/// A program, with what it must print.
pub struct Case {
    /// The program, parsed and verified.
    pub module: Module,
    /// The same after the lowering of [`Harness::with_lowering`].
    pub lowered: Module,
    language: Language,
    /// What it may hold.
    pub features: Features,
    /// What the interpreter printed. `None` if it stopped at one of the program's deliberate faults.
    pub expected: Option<String>,
    /// What the interpreter printed, with the fault that stopped it.
    reference: Run,
    /// What the `cpu` device makes of it without optimization, on one thread.
    unoptimized: OnceLock<Run>,
}

/// How a property failed.
#[derive(Clone, PartialEq, Eq, Debug)]
pub struct Finding {
    /// What went wrong, in words that do not depend on the program. Shrinking keeps to this.
    pub symptom: String,
    /// The first pass after which it is wrong, if that is known.
    pub culprit: Option<&'static str>,
    /// The error, or the lines that differ.
    pub detail: String,
}

impl Finding {
    /// A finding with no culprit.
    pub fn new(symptom: impl Into<String>, detail: impl Display) -> Finding {
        Finding { symptom: symptom.into(), culprit: None, detail: detail.to_string() }
    }

    /// A finding for an error. Its symptom has the message's first line, with no place and no numbers.
    pub fn of_error(what: &str, error: impl Display) -> Finding {
        let detail = error.to_string();
        let line = detail.lines().find(|line| !line.is_empty()).unwrap_or("");
        let message = line.split_once("error: ").map_or(line, |(_, message)| message);
        let words: Vec<&str> = message.split(char::is_numeric).filter(|words| !words.is_empty()).collect();
        Finding::new(format!("{what}: {}", words.join("N")), &detail)
    }
}

/// A property that does not hold.
#[derive(Clone, PartialEq, Eq, Debug)]
pub struct Failure {
    /// The property's name.
    pub property: String,
    /// How it failed.
    pub finding: Finding,
}

impl Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Finding { symptom, culprit, detail } = &self.finding;
        let culprit = culprit.map_or(String::new(), |pass| format!(", first after the pass '{pass}'"));
        write!(f, "{}: {symptom}{culprit}\n{}", self.property, detail.trim_end())
    }
}

/// A failure with the smallest program found that shows it. As text, it is a valid `.mlir` file.
#[derive(Clone, Debug)]
pub struct Report {
    /// What fails.
    pub failure: Failure,
    /// The program.
    pub program: Program,
}

impl Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.failure.to_string().lines().try_for_each(|line| writeln!(f, "// {line}"))?;
        f.write_str(&self.program.text)
    }
}

type Check = dyn Fn(&Case) -> Result<(), Finding> + Send + Sync;

/// The name under which the interpreter's refusal of a sound program is reported.
const REFERENCE: &str = "interpreter";

/// A set of named properties.
#[derive(Clone, Default)]
#[must_use]
pub struct Harness {
    properties: Vec<(String, Arc<Check>)>,
    language: Language,
}

impl Harness {
    /// No properties, but that the interpreter runs the program to its end.
    pub fn new() -> Harness {
        Harness::default()
    }

    /// All of spirula's own properties that this machine has the devices and tools for.
    pub fn everything() -> Harness {
        Harness::new().with_own_passes().with_tensor_passes().with_devices().with_spirv().with_peers()
    }

    /// Reads programs, and what passes make of them, with these dialects.
    pub fn with_registry(mut self, registry: Registry) -> Harness {
        self.language.registry = registry;
        self
    }

    /// Says what the ops of your own dialects mean: `lowering` replaces them with built-in ones before anything runs.
    pub fn with_lowering(mut self, lowering: Pipeline) -> Harness {
        self.language.lowering = lowering;
        self
    }

    /// Adds a property. A panic in it counts as a failure, and so does taking more than a minute.
    pub fn with_property(
        mut self,
        name: &str,
        check: impl Fn(&Case) -> Result<(), Finding> + Send + Sync + 'static,
    ) -> Harness {
        self.properties.push((name.into(), Arc::new(check)));
        self
    }

    /// Adds the property that a pass leaves valid IR, which prints what the program did.
    pub fn with_pass(
        self,
        name: &'static str,
        pass: impl Fn(&mut Module, Op) -> spirula::ir::Result<()> + Send + Sync + 'static,
    ) -> Harness {
        self.with_pipeline(name, Pipeline::new().pass(name, pass))
    }

    /// As [`Harness::with_pass`], for each pass of a pipeline.
    pub fn with_pipeline(self, name: &str, pipeline: Pipeline) -> Harness {
        self.with_property(name, move |case| passes::keeps_meaning(case, &pipeline))
    }

    /// Adds the property that a pipeline keeps the checks that are needed. It gets the program with its checks added,
    /// and a faulty one must then still stop at a check, before the op that would go wrong.
    pub fn with_checked_pipeline(self, name: &str, pipeline: Pipeline) -> Harness {
        self.with_property(name, move |case| passes::keeps_checks(case, &pipeline))
    }

    /// Keeps the properties whose names `wanted` picks.
    pub fn only(mut self, wanted: impl Fn(&str) -> bool) -> Harness {
        self.properties.retain(|(name, _)| wanted(name));
        self
    }

    /// The names of the properties.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.properties.iter().map(|(name, _)| name.as_str())
    }

    /// Checks every property on a program, up to the first that fails.
    pub fn check(&self, program: &Program) -> Result<(), Failure> {
        self.check_and_show(program, |_| {})
    }

    /// As [`Harness::check`], but first lets `observe` see the parsed program.
    pub(crate) fn check_and_show(&self, program: &Program, observe: impl FnOnce(&Module)) -> Result<(), Failure> {
        self.check_within(program, Duration::from_secs(60), observe)
    }

    fn check_within(&self, program: &Program, limit: Duration, observe: impl FnOnce(&Module)) -> Result<(), Failure> {
        let failure = |property: &str, finding| Failure { property: property.into(), finding };
        let case = Arc::new(interpret(program, &self.language, limit).map_err(|finding| failure(REFERENCE, finding))?);
        observe(&case.module);
        self.properties.iter().try_for_each(|(name, check)| {
            let (case, check) = (case.clone(), check.clone());
            guarded(limit, move || check(&case)).flatten().map_err(|finding| failure(name, finding))
        })
    }

    /// Shrinks a program op by op, for as long as it stays well defined and fails in the same way.
    pub fn shrink(&self, program: Program, failure: Failure) -> Report {
        let (one, features) = (self.clone().only(|name| name == failure.property), program.features);
        let mut report = Report { failure, program };
        let Ok(module) = self.language.parse(&report.program.text) else { return report };
        let start = Instant::now();
        _ = one.check(&report.program);
        let limit = Duration::from_secs(1) + 2 * start.elapsed();
        reduce::module(module, |m| {
            let (program, known) = (Program { text: m.to_string(), features }, &report.failure);
            let is_same =
                |found: &Failure| found.property == known.property && found.finding.symptom == known.finding.symptom;
            let found = one.check_within(&program, limit, |_| {}).err().filter(is_same);
            found.map(|failure| report = Report { failure, program }).is_some()
        });
        report
    }

    /// Checks up to `cases` programs of a strategy, the same on each call, and shrinks the first that fails.
    pub fn search(&self, strategy: impl Strategy<Value = Program>, cases: u32) -> Result<(), Box<Report>> {
        let config = Config { cases, max_shrink_iters: 200, failure_persistence: None, ..Config::default() };
        let mut runner = TestRunner::new_with_rng(config, TestRng::deterministic_rng(RngAlgorithm::ChaCha));
        let latest = std::cell::Cell::new(None);
        let outcome = runner.run(&strategy, |program| {
            self.check(&program).map_err(|failure| {
                let reason = TestCaseError::fail(failure.to_string());
                latest.set(Some((program, failure)));
                reason
            })
        });
        match (outcome, latest.take()) {
            (Err(TestError::Fail(..)), Some((program, failure))) => Err(Box::new(self.shrink(program, failure))),
            (Err(error), _) => panic!("the strategy gives no programs: {error}"),
            (Ok(()), _) => Ok(()),
        }
    }
}

fn interpret(program: &Program, language: &Language, limit: Duration) -> Result<Case, Finding> {
    let module = language.parse(&program.text).map_err(|error| Finding::of_error("does not parse", error))?;
    Case::of(module, language, program.features, limit)
}

impl Case {
    fn of(module: Module, language: &Language, features: Features, limit: Duration) -> Result<Case, Finding> {
        let (lowered, language) = (language.lower(&module)?, language.clone());
        let reference = Run::interpreted(lowered.clone(), limit)?;
        let expected = match &reference.error {
            None => Some(reference.output.clone()),
            Some(error) if features.faults && faults::is_checked(error) => None,
            Some(error) => return Err(Finding::of_error("stops", error)),
        };
        Ok(Case { module, lowered, language, features, expected, reference, unoptimized: OnceLock::new() })
    }
}
