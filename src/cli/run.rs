//! `spirula run`: compiles a program and calls its entry point.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use spirula_backend::report::Printed;
use spirula_ir::ParseOptions;
use spirula_jit::{EntryPoint, ResultType, Runner, Symbols, Value};

use super::arrays::{self, Array};
use super::entry::Entry;
use super::execution::Execution;
use super::files;
use crate::{Error, Module, Result};

const EXAMPLES: &str = "\
Examples:
  spirula run program.mlir
  spirula run program.mlir --device vulkan --time
  spirula run model.mlir --arg x.npy --arg 2.5 --save out
  spirula run model.mlir --arg data.npz:x --expect data.npz:y --repeat 10 --time
  spirula run program.mlir -e entry --shared-libs=./libmine.so";

/// Run a program, as mlir-runner does, with no lowering beforehand
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Run {
    /// The MLIR text
    #[arg(default_value = "-")]
    file: PathBuf,
    /// The function to call
    #[arg(short, long = "entry-point", alias = "e", default_value = "main", value_name = "NAME")]
    entry: String,
    /// The next argument: FILE.npy, FILE.npz:NAME, a number, or a vector as A,B,C
    #[arg(long = "arg", value_name = "VALUE", allow_hyphen_values = true)]
    arguments: Vec<String>,
    /// Save the n-th result as DIR/resultN.npy, and the n-th argument, if it is a memref, as DIR/argN.npy
    #[arg(long, value_name = "DIR")]
    save: Option<PathBuf>,
    /// Fail unless the next result is close to this array
    #[arg(long = "expect", value_name = "ARRAY")]
    expected: Vec<String>,
    /// How close, as a part of an element's size plus the root mean square [default: 1e-4 for f32]
    #[arg(long, value_name = "FRACTION", requires = "expected")]
    tolerance: Option<f64>,
    /// Call the function this often; --time then reports the fastest call
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..))]
    repeat: u32,
    /// The result that it must have [default: what its signature says]
    #[arg(long, value_name = "TYPE")]
    entry_point_result: Option<Expected>,
    /// Libraries with the C functions that the program declares. MLIR's own are built in
    #[arg(long, value_name = "LIBRARY", value_delimiter = ',')]
    shared_libs: Vec<PathBuf>,
    /// Take the file's only op as the root, rather than wrapping it in a module
    #[arg(long)]
    no_implicit_module: bool,
    #[command(flatten)]
    execution: Execution,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Expected {
    Void,
    I32,
    I64,
    F32,
}

impl Run {
    pub fn run(self) -> Result<()> {
        let start = Instant::now();
        // The runner verifies.
        let no_implicit_module = self.no_implicit_module;
        let parsing = ParseOptions { no_implicit_module, skip_verification: true, ..ParseOptions::default() };
        let module = Module::parse(files::read_source(&self.file)?, crate::dialects::registry(), parsing)?;
        let parse_time = start.elapsed();

        let runner = self.runner()?;
        if self.execution.only_compiles() {
            return runner.compile(module);
        }
        let Some(entry) = Entry::find(&module, &self.entry) else {
            let refusal = Error::new(format!("the command line cannot pass the values of '{}'", self.entry));
            return runner.load(module).and(Err(refusal));
        };
        let mut inputs = entry.read_inputs(&self.arguments)?;
        entry.require_results(self.expected.len())?;
        let expected: Vec<Array> = self.expected.iter().map(|name| Array::read(name)).collect::<Result<_>>()?;

        let start = Instant::now();
        let mut program = runner.load(module)?;
        let compile_time = parse_time + start.elapsed();
        let (mut values, mut fastest) = (Vec::new(), (Duration::MAX, Duration::ZERO));
        for _ in 0..self.repeat {
            values.clear();
            let (arguments, start) = (entry.arguments(&mut inputs)?, Instant::now());
            values = program.call(arguments)?;
            fastest = fastest.min((start.elapsed(), program.kernel_time()));
        }

        let results = entry.results(&values);
        if self.save.is_none() {
            print(&values, &results)?;
        }
        self.execution.report_times(compile_time, fastest.0, fastest.1);
        results.iter().zip(&expected).try_for_each(|(result, expected)| result.compare(expected, self.tolerance))?;
        let results = results.iter().enumerate().map(|(position, array)| (format!("result{position}"), array));
        let memrefs = entry.memrefs(&inputs).map(|(position, array)| (format!("arg{position}"), array));
        self.save.as_deref().map_or(Ok(()), |folder| arrays::save(folder, results.chain(memrefs)))
    }

    fn runner(&self) -> Result<Runner<'static>> {
        let result = self.entry_point_result.map(|expected| match expected {
            Expected::Void => ResultType::Void,
            Expected::I32 => ResultType::I32,
            Expected::I64 => ResultType::I64,
            Expected::F32 => ResultType::F32,
        });
        let options = self.execution.options()?.symbols(self.libraries()?);
        Ok(Runner::new(options).entry_point(EntryPoint { name: self.entry.clone(), result }))
    }

    #[allow(unsafe_code, reason = "passes on the user's choice")]
    fn libraries(&self) -> Result<Symbols> {
        let mut symbols = Symbols::new();
        for library in self.shared_libs.iter().filter(|path| !path.as_os_str().is_empty()) {
            // SAFETY: the process runs nothing but the program, and its user named the library.
            unsafe { symbols.load_library(library) }?;
        }
        Ok(symbols)
    }
}

/// Prints each number as `mlir-runner` does, and each other result in brief.
fn print(values: &[Value], arrays: &[Array]) -> Result<()> {
    let mut text = String::new();
    for (value, array) in values.iter().zip(arrays) {
        match value.bits().map(|bits| Printed::of(value.element().scalar, bits)) {
            Some(number) => text += &number.as_result(),
            None => text += &(array.summary() + "\n"),
        }
    }
    files::write_output(Path::new("-"), text.as_bytes())
}
