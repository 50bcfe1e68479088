//! `spirula run`: compiles a program and calls its entry point.

use std::path::PathBuf;
use std::time::Instant;

use spirula_ir::ParseOptions;
use spirula_jit::{EntryPoint, ResultType, Runner, Symbols};

use super::execution::Execution;
use super::files;
use crate::{Module, Result};

const EXAMPLES: &str = "\
Examples:
  spirula run program.mlir
  spirula run program.mlir --device vulkan --time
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
        let source = files::read_source(&self.file)?;
        let start = Instant::now();
        let no_implicit_module = self.no_implicit_module;
        // The runner verifies.
        let parsing = ParseOptions { no_implicit_module, skip_verification: true, ..ParseOptions::default() };
        let module = Module::parse(source, crate::dialects::registry(), parsing)?;
        let parse_time = start.elapsed();

        let result = self.entry_point_result.map(|expected| match expected {
            Expected::Void => ResultType::Void,
            Expected::I32 => ResultType::I32,
            Expected::I64 => ResultType::I64,
            Expected::F32 => ResultType::F32,
        });
        let options = self.execution.options()?.symbols(self.libraries()?);
        let runner = Runner::new(options).entry_point(EntryPoint { name: self.entry, result });
        if self.execution.only_compiles() {
            return runner.compile(module);
        }
        let outcome = runner.run(module)?;
        self.execution.report_times(parse_time + outcome.compile_time, outcome.run_time, outcome.kernel_time);
        Ok(())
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
