//! `spirula opt`: reads IR, runs passes, and prints it.

use std::io::{self, Write};
use std::path::PathBuf;

use spirula_ir::{ParseOptions, PassRegistry, Pipeline, PrintOptions, Registry, Trace, Tracer};

use super::tracing::Tracing;
use super::{expected, files};
use crate::{Error, Module, Result, Source};

const EXAMPLES: &str = "\
Each pass is a flag too: --NAME or --NAME='option=value option=value'. They run in the order given.

Examples:
  spirula opt in.mlir --inline --canonicalize --cse -o out.mlir
  spirula opt in.mlir --pass-pipeline='builtin.module(func.func(cse,canonicalize))'";

/// Run passes on a file and print the result, as mlir-opt does
#[derive(clap::Parser)]
#[command(after_help = EXAMPLES)]
pub struct Opt {
    /// The MLIR text
    #[arg(default_value = "-")]
    file: PathBuf,
    /// Where to write the result
    #[arg(short, default_value = "-", value_name = "OUT")]
    output: PathBuf,
    #[arg(long = "pass", hide = true)]
    passes: Vec<String>,
    /// Passes with nesting and options: 'builtin.module(func.func(cse,canonicalize{top-down}))'
    #[arg(long, short, value_name = "PIPELINE", conflicts_with = "passes")]
    pass_pipeline: Option<String>,
    /// List the passes with their options, and exit
    #[arg(long)]
    list_passes: bool,
    /// Treat each part between lines that start with the marker as a file of its own
    #[arg(long, value_name = "MARKER", num_args = 0..=1, require_equals = true, default_missing_value = "// -----")]
    split_input_file: Option<String>,
    /// Succeed only if the errors are those that `// expected-error {{...}}` comments name
    #[arg(long)]
    verify_diagnostics: bool,
    /// Verify the IR after each pass, and not only after the last [default: only with passes of your own]
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true",
          value_parser = clap::builder::BoolishValueParser::new())]
    verify_each: Option<bool>,
    /// Keep ops, types and attributes of unknown dialects, in generic form
    #[arg(long)]
    allow_unregistered_dialect: bool,
    /// Take the file's only op as the root, rather than wrapping it in a module
    #[arg(long)]
    no_implicit_module: bool,
    /// Print every op in the generic form
    #[arg(long)]
    mlir_print_op_generic: bool,
    /// Print locations
    #[arg(long)]
    mlir_print_debuginfo: bool,
    /// Print maps, sets and locations in place, with no aliases
    #[arg(long)]
    mlir_print_local_scope: bool,
    /// Accepted for mlir-opt's sake: passes always run on one thread
    #[arg(long, hide = true)]
    mlir_disable_threading: bool,
    #[command(flatten)]
    tracing: Tracing,
}

impl Opt {
    /// A pass that is still being written may leave IR that the next one cannot read.
    pub fn distrusting_passes(self) -> Opt {
        Opt { verify_each: self.verify_each.or(Some(true)), ..self }
    }

    pub fn run(&self, dialects: &Registry, passes: &PassRegistry) -> Result<()> {
        if self.list_passes {
            return files::write_output(&self.output, pass_listing(passes).as_bytes());
        }
        let pipeline = self.pipeline(passes)?;
        let trace =
            self.tracing.trace(passes)?.print_options(self.print_options()).verify_each(self.verify_each == Some(true));
        let mut job = Job { opt: self, dialects, pipeline: &pipeline, trace: &trace, tracer: trace.start() };
        let source = files::read_source(&self.file)?;
        let result = match self.split_input_file.as_deref().filter(|marker| !marker.is_empty()) {
            Some(marker) => job.parts(&source, marker),
            None => job.whole(source),
        };
        job.tracer.finish();
        result
    }

    fn pipeline(&self, passes: &PassRegistry) -> Result<Pipeline> {
        let given = passes.parse(self.pass_pipeline.as_deref().unwrap_or(""))?;
        self.passes.iter().try_fold(given, |pipeline, pass| {
            let (name, options) = pass.split_once('=').unwrap_or((pass, ""));
            Ok(pipeline.then(passes.single(name, options)?))
        })
    }

    fn print_options(&self) -> PrintOptions {
        PrintOptions {
            generic: self.mlir_print_op_generic,
            debug_info: self.mlir_print_debuginfo,
            local_scope: self.mlir_print_local_scope,
            ..self.tracing.print_options()
        }
    }
}

fn pass_listing(passes: &PassRegistry) -> String {
    let mut sorted: Vec<_> = passes.passes().collect();
    sorted.sort_by_key(|pass| pass.name);
    let lines = sorted.into_iter().flat_map(|pass| {
        let options = pass.options.iter().map(|(name, meaning)| format!("    {name:36} {meaning}\n"));
        std::iter::once(format!("--{:38} {}\n", pass.name, pass.summary)).chain(options)
    });
    lines.collect()
}

/// Writes a module and, as mlir-opt does, an empty line.
fn print(m: &Module, options: PrintOptions, out: &mut (dyn Write + Send)) -> io::Result<()> {
    m.print_to(&mut *out, options).and_then(|()| writeln!(out))
}

/// One run of the command.
struct Job<'a> {
    opt: &'a Opt,
    dialects: &'a Registry,
    pipeline: &'a Pipeline,
    trace: &'a Trace,
    tracer: Tracer<'a>,
}

impl Job<'_> {
    fn whole(&mut self, source: Source) -> Result<()> {
        let (module, options) = (self.part(source, 0)?, self.opt.print_options());
        files::write_output_with(&self.opt.output, |out| module.iter().try_for_each(|m| print(m, options, out)))?;
        self.tracer.lap("print");
        super::keep_until_exit(module);
        Ok(())
    }

    /// Handles each part on its own, so that an error in one does not hide the others.
    fn parts(&mut self, source: &Source, marker: &str) -> Result<()> {
        let (mut outputs, mut lines_before, mut failures) = (Vec::new(), 0, 0);
        for text in source.text().split(marker) {
            let mut output = Vec::new();
            let part = self.part(Source::new(source.name(), text).after_lines(lines_before), lines_before);
            if let Ok(Some(m)) = part.inspect_err(files::report).inspect_err(|_| failures += 1) {
                print(&m, self.opt.print_options(), &mut output).expect("a vector takes any text");
                self.tracer.lap("print");
            }
            outputs.push(output);
            lines_before += text.matches('\n').count() as u32;
        }
        if failures == 0 || self.opt.output.as_os_str() == "-" {
            files::write_output(&self.opt.output, &outputs.join(format!("{marker}\n").as_bytes()))?;
        }
        if failures == 0 { Ok(()) } else { Err(Error::new(format!("{failures} of {} parts failed", outputs.len()))) }
    }

    /// The transformed module, or `None` after an error that the text expects.
    fn part(&mut self, source: Source, lines_before: u32) -> Result<Option<Module>> {
        if !self.opt.verify_diagnostics {
            return self.transform(source).map(Some);
        }
        let annotated = Source::new(source.name(), source.text());
        let output = self.transform(source);
        expected::check(&annotated, lines_before, output.as_ref().err()).map(|()| output.ok())
    }

    fn transform(&mut self, source: Source) -> Result<Module> {
        let Opt { allow_unregistered_dialect: allow_unregistered, no_implicit_module, .. } = *self.opt;
        let unregistered_switch = Some("--allow-unregistered-dialect");
        let options =
            ParseOptions { allow_unregistered, unregistered_switch, no_implicit_module, skip_verification: true };
        let mut m = Module::parse(source, self.dialects.clone(), options)?;
        self.tracer.lap("parse");
        self.verify_and_run(&mut m).map_err(|diagnostic| m.report(diagnostic))?;
        Ok(m)
    }

    fn verify_and_run(&mut self, m: &mut Module) -> spirula_ir::Result<()> {
        self.verify(m)?;
        self.trace.announce(self.pipeline, m.op_name(m.root()));
        self.pipeline.run_on(m, m.root(), &mut self.tracer)?;
        let has_unverified_changes =
            self.opt.verify_each != Some(true) && (self.opt.pass_pipeline.is_some() || !self.opt.passes.is_empty());
        if has_unverified_changes { self.verify(m) } else { Ok(()) }
    }

    fn verify(&mut self, m: &mut Module) -> spirula_ir::Result<()> {
        m.verify_op(m.root()).map(|()| self.tracer.lap("verify"))
    }
}
