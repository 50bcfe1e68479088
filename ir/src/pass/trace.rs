//! Watching a pipeline run: its text, the IR between its passes, and the time that each takes.

use std::fmt;
use std::io::{self, Write};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use super::{Instrument, Pipeline};
use crate::{Loc, Module, Op, PrintOptions, Result};

/// What to report while pipelines run. The default is nothing, and reports go to standard error.
///
/// ```
/// let trace = spirula_ir::Trace::new().print_ir_after(["cse"]).timing(true);
/// ```
#[derive(Clone, Default)]
#[must_use]
pub struct Trace {
    before: Selection,
    after: Selection,
    print_options: PrintOptions,
    verifies_each: bool,
    times: bool,
    dumps_pipeline: bool,
    remarks: bool,
    /// What took the source to the IR that the watched pipelines start from.
    earlier: Pipeline,
    output: Option<Arc<Mutex<dyn Write + Send>>>,
}

/// Some passes, or all.
#[derive(Clone, Debug, Default)]
struct Selection {
    all: bool,
    names: Vec<String>,
}

impl Selection {
    fn contains(&self, pass: &str) -> bool {
        self.all || self.names.iter().any(|name| name == pass)
    }

    fn is_empty(&self) -> bool {
        !self.all && self.names.is_empty()
    }
}

impl Trace {
    /// Reports nothing.
    pub fn new() -> Trace {
        Trace::default()
    }

    /// Prints the IR before each pass.
    pub fn print_ir_before_all(mut self, wanted: bool) -> Trace {
        self.before.all = wanted;
        self
    }

    /// Prints the IR after each pass.
    pub fn print_ir_after_all(mut self, wanted: bool) -> Trace {
        self.after.all = wanted;
        self
    }

    /// Prints the IR before the passes with these names.
    pub fn print_ir_before(mut self, passes: impl IntoIterator<Item: Into<String>>) -> Trace {
        self.before.names.extend(passes.into_iter().map(Into::into));
        self
    }

    /// Prints the IR after the passes with these names.
    pub fn print_ir_after(mut self, passes: impl IntoIterator<Item: Into<String>>) -> Trace {
        self.after.names.extend(passes.into_iter().map(Into::into));
        self
    }

    /// How the IR is printed. Large constants are [left out](PrintOptions::for_dump) unless these set a limit.
    pub fn print_options(self, print_options: PrintOptions) -> Trace {
        Trace { print_options, ..self }
    }

    /// What [`Self::print_options`] has set.
    pub fn printing(&self) -> PrintOptions {
        self.print_options
    }

    /// Verifies the IR after each pass. IR that is printed after a pass is verified in any case.
    pub fn verify_each(self, verifies_each: bool) -> Trace {
        Trace { verifies_each, ..self }
    }

    /// Prints the time of each pass when its pipeline ends.
    pub fn timing(self, times: bool) -> Trace {
        Trace { times, ..self }
    }

    /// Prints each pipeline on one line, as [`PassRegistry::parse`](super::PassRegistry::parse) reads it.
    pub fn dump_pipeline(self, dumps_pipeline: bool) -> Trace {
        Trace { dumps_pipeline, ..self }
    }

    /// Asks pipelines to say what they made of the program's hot loops.
    pub fn remarks(self, remarks: bool) -> Trace {
        Trace { remarks, ..self }
    }

    /// Whether a pipeline should hold the passes that [remark](Module::remark).
    pub fn wants_remarks(&self) -> bool {
        self.remarks
    }

    /// Sends the reports to `writer`.
    pub fn output(self, writer: impl Write + Send + 'static) -> Trace {
        Trace { output: Some(Arc::new(Mutex::new(writer))), ..self }
    }

    /// Runs a pipeline on `root`, and reports on it.
    pub fn run(&self, pipeline: &Pipeline, m: &mut Module, root: Op) -> Result<()> {
        self.announce(pipeline, m.op_name(root));
        self.watch(pipeline, m, root)
    }

    /// Runs passes that several pipelines start with. Returns the trace for the rest of each, which
    /// dumps them together with that rest.
    pub fn run_shared(&self, shared: Pipeline, m: &mut Module, root: Op) -> Result<Trace> {
        self.watch(&shared, m, root)?;
        let earlier = if self.dumps_pipeline { self.earlier.clone().then(shared) } else { Pipeline::new() };
        Ok(Trace { earlier, ..self.clone() })
    }

    /// Whether pipelines are dumped.
    pub fn dumps_pipeline(&self) -> bool {
        self.dumps_pipeline
    }

    /// Dumps a pipeline that is about to run on an op of this name, if that is wanted.
    pub fn announce(&self, pipeline: &Pipeline, op_name: &str) {
        if self.dumps_pipeline {
            self.write(&format!("{op_name}({})\n", self.earlier.clone().then(pipeline.clone())));
        }
    }

    /// Starts the clock. For a driver that times its own steps too; others call [`Self::run`].
    pub fn start(&self) -> Tracer<'_> {
        Tracer { trace: self, clock: Instant::now(), times: Vec::new() }
    }

    fn watch(&self, pipeline: &Pipeline, m: &mut Module, root: Op) -> Result<()> {
        if self.before.is_empty() && self.after.is_empty() && !self.verifies_each && !self.times && !self.remarks {
            return pipeline.run_on(m, root, &mut ());
        }
        let mut tracer = self.start();
        let outcome = pipeline.run_on(m, root, &mut tracer);
        tracer.finish();
        outcome
    }

    /// A report that cannot be written is no reason to stop compiling.
    fn write(&self, text: &str) {
        _ = match &self.output {
            Some(output) => output.lock().unwrap_or_else(PoisonError::into_inner).write_all(text.as_bytes()),
            None => io::stderr().write_all(text.as_bytes()),
        };
    }
}

impl Module {
    /// Says something about a place in the program. A [`Tracer`] writes it when the pass ends.
    pub fn remark(&mut self, loc: Loc, text: impl Into<String>) {
        self.remarks.push((loc, text.into()));
    }
}

impl fmt::Debug for Trace {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Trace").field("before", &self.before).field("after", &self.after).finish_non_exhaustive()
    }
}

/// Writes the reports of a [`Trace`] while passes run.
pub struct Tracer<'a> {
    trace: &'a Trace,
    clock: Instant,
    times: Vec<(&'static str, Duration)>,
}

impl Tracer<'_> {
    /// Counts the time since the last lap for `step`.
    pub fn lap(&mut self, step: &'static str) {
        let spent = std::mem::replace(&mut self.clock, Instant::now()).elapsed();
        match self.times.iter_mut().find(|entry| entry.0 == step) {
            Some(entry) => entry.1 += spent,
            None => self.times.push((step, spent)),
        }
    }

    /// Prints the times, if they are wanted.
    pub fn finish(self) {
        if self.trace.times {
            let line = |(step, time): &(&str, Duration)| format!("{:10.3} ms  {step}\n", time.as_secs_f64() * 1e3);
            self.trace.write(&self.times.iter().map(line).collect::<String>());
        }
    }

    fn dump(&mut self, when: &str, pass: &str, m: &Module, root: Op, options: PrintOptions) {
        self.trace.write(&format!(
            "// -----// IR Dump {when} ({pass}) //----- //\n{}\n",
            m.print_op(root, options.for_dump())
        ));
        self.lap("dump");
    }
}

impl Instrument for Tracer<'_> {
    fn before(&mut self, pass: &'static str, m: &mut Module, root: Op) -> Result<()> {
        if self.trace.before.contains(pass) {
            self.dump("Before", pass, m, root, self.trace.print_options);
        }
        Ok(())
    }

    fn after(&mut self, pass: &'static str, m: &mut Module, root: Op) -> Result<()> {
        self.lap(pass);
        for (loc, text) in std::mem::take(&mut m.remarks) {
            let place = m.position(loc).map(|position| format!("{position}: ")).unwrap_or_default();
            self.trace.write(&format!("{place}remark: {text}\n"));
        }
        let (dumps, options) = (self.trace.after.contains(pass), self.trace.print_options);
        if !dumps && !self.trace.verifies_each {
            return Ok(());
        }
        let verdict = m.verify_op(root);
        self.lap("verify");
        if dumps {
            // Only the generic form can show invalid IR.
            self.dump("After", pass, m, root, PrintOptions { generic: options.generic || verdict.is_err(), ..options });
        }
        verdict.map_err(|diagnostic| diagnostic.help(format!("the pass '{pass}' left this IR")))
    }
}
