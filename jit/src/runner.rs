//! Runs a whole program: the library form of `spirula run`.

use std::fmt::{self, Display};
use std::time::{Duration, Instant};

use spirula_backend::report::{Printed, printf};
use spirula_dialects::abi::ScalarType;
use spirula_dialects::func;
use spirula_ir::{Diagnostic, Loc, Module, Op, Traits};

use crate::Result;
use crate::data::{self, Signature};
use crate::engine::{Job, Lowering};
use crate::runtime::host::Symbols;
use crate::runtime::{Call, Code, HostExecutor, HostRun, Launcher, Options};

/// The function that a [`Runner`] calls. It takes no arguments.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct EntryPoint {
    /// Its name.
    pub name: String,
    /// The result type that it must have, or `None` to go by its signature.
    pub result: Option<ResultType>,
}

impl Default for EntryPoint {
    fn default() -> Self {
        Self { name: "main".into(), result: None }
    }
}

/// What `--entry-point-result` can ask of an entry point.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ResultType {
    /// No result.
    Void,
    /// One `i32`.
    I32,
    /// One `i64` or `index`.
    I64,
    /// One `f32`.
    F32,
}

impl ResultType {
    fn describes(self, results: &[ScalarType]) -> bool {
        matches!(
            (self, results),
            (Self::Void, [])
                | (Self::I32, [ScalarType::Int(32)])
                | (Self::I64, [ScalarType::Int(64) | ScalarType::Index])
                | (Self::F32, [ScalarType::F32])
        )
    }
}

impl Display for ResultType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

/// What a run gave, and how long its parts took.
#[derive(Clone, Debug)]
pub struct Outcome {
    /// The entry point's results, which were also printed.
    pub results: Vec<Printed>,
    /// From the transformer to machine code, kernels included.
    pub compile_time: Duration,
    /// The call of the entry point.
    pub run_time: Duration,
    /// The part of that which went to launching kernels and waiting for them.
    pub kernel_time: Duration,
}

type Transformer<'a> = Box<dyn FnOnce(&mut Module, &EntryPoint) -> Result<()> + 'a>;

/// Compiles a program, calls its entry point once, and prints the results as `mlir-runner` does.
///
/// Three hooks make a runner of your own: [`transformer`](Self::transformer),
/// [`lowering`](Self::lowering) and [`symbols`](Self::symbols).
#[derive(Default)]
#[must_use]
pub struct Runner<'a> {
    options: Options,
    entry: EntryPoint,
    transformer: Option<Transformer<'a>>,
    lowering: Option<Lowering<'a>>,
}

impl<'a> Runner<'a> {
    /// A runner that calls `main`.
    pub fn new(options: Options) -> Self {
        Self { options, entry: EntryPoint::default(), transformer: None, lowering: None }
    }

    /// Calls another function.
    pub fn entry_point(self, entry: EntryPoint) -> Self {
        Self { entry, ..self }
    }

    /// Edits the module before anything else is done with it. The entry point need not exist yet.
    pub fn transformer(self, transform: impl FnOnce(&mut Module, &EntryPoint) -> Result<()> + 'a) -> Self {
        Self { transformer: Some(Box::new(transform)), ..self }
    }

    /// Lowers the host code to the core, in place of [`spirula_lowering::pipeline::host::lower`].
    /// The kernels are on their device by then.
    ///
    /// # Safety
    ///
    /// The default lowering is what adds the checks. The code that this one leaves must have no
    /// undefined behaviour.
    pub unsafe fn lowering(self, lower: impl FnOnce(&mut Module) -> Result<()> + 'a) -> Self {
        Self { lowering: Some(Box::new(lower)), ..self }
    }

    /// Adds definitions of the functions that the program declares.
    pub fn symbols(mut self, register: impl FnOnce(&mut Symbols)) -> Self {
        register(&mut self.options.symbols);
        self
    }

    /// Only compiles the program: to find its errors, or for [`Options::emit`].
    pub fn compile(self, module: Module) -> Result<()> {
        self.build(module).map(drop)
    }

    /// Applies the transformer, and gives the entry point and the types of its results.
    fn transform(&mut self, module: &mut Module) -> Result<(Op, Vec<ScalarType>)> {
        self.transformer.take().map_or(Ok(()), |transform| transform(module, &self.entry))?;
        module.verify().and_then(|()| self.entry.find(module)).map_err(|error| module.report(error))
    }

    /// Gives the code, and the types of the entry point's results.
    fn build(mut self, mut module: Module) -> Result<(Code, Vec<ScalarType>)> {
        let (function, types) = self.transform(&mut module)?;
        let Self { options, lowering, .. } = self;
        if !module.is::<func::Func>(function) {
            let error = module.op_error(function, "cannot be compiled").help("use the interpreter device");
            return Err(module.report(error));
        }
        let name = module.symbol_name(function).expect("found by it");
        let code = Job { entries: &[name], runs_once: true, lowering, options: &options }.compile(module)?;
        Ok((code, types))
    }

    fn execute(mut self, executor: &dyn HostExecutor, mut module: Module, start: Instant) -> Result<Outcome> {
        let (function, types) = self.transform(&mut module)?;
        let compile_time = start.elapsed();
        let HostRun { results: bits, kernel_time } = executor.run(module, function, &self.options)?;
        let results: Vec<_> = types.into_iter().zip(bits).map(|(ty, bits)| Printed::of(ty, bits)).collect();
        print_results(&results, &self.options)?;
        Ok(Outcome { results, compile_time, run_time: start.elapsed() - compile_time, kernel_time })
    }

    /// Runs the program. A device with a [`HostExecutor`], such as the interpreter, runs its host code
    /// too, unless that has a lowering of its own.
    pub fn run(self, module: Module) -> Result<Outcome> {
        let start = Instant::now();
        let device = self.options.device.clone();
        if let Some(executor) = device.host_executor().filter(|_| self.lowering.is_none()) {
            return self.execute(executor, module, start);
        }
        let (code, types) = self.build(module)?;
        let compile_time = start.elapsed();
        let compiled = &code.entries[0];
        let mut words = vec![0; compiled.argument_words.max(compiled.result_words).max(2 * types.len())];
        // SAFETY: the entry point takes no arguments.
        unsafe { Call::new(&code, &[]).run(compiled, &mut words, None) }?;
        let run_time = start.elapsed() - compile_time;

        let mut words = &words[..];
        let results: Vec<_> = types.iter().map(|&ty| Printed::of(ty, data::take_bits(&mut words, ty))).collect();
        print_results(&results, &code.options)?;
        let kernel_time = code.launcher.as_ref().map_or(Duration::ZERO, Launcher::busy_time);
        Ok(Outcome { results, compile_time, run_time, kernel_time })
    }
}

impl EntryPoint {
    /// The function, and the types of its results.
    fn find(&self, m: &Module) -> Result<(Op, Vec<ScalarType>), Diagnostic> {
        let Self { name, result } = self;
        let functions = || m.children(m.root()).filter(|&op| m.has(op, Traits::FUNCTION));
        let name_of = |op| m.symbol_text(op);
        let function = functions().find(|&op| name_of(op) == name).ok_or_else(|| {
            Diagnostic::error(Loc::UNKNOWN, format!("the entry point '{name}' was not found"))
                .help("name another function with -e")
                .suggest(name, functions().map(name_of))
        })?;
        let error = |problem: String| Diagnostic::error(m.loc(function), format!("the entry point '{name}' {problem}"));
        let signature = Signature::of(m, function)?;
        if !signature.inputs.is_empty() {
            return Err(error("must take no arguments".into()));
        }
        let types: Option<Vec<_>> = signature.results.iter().map(data::Kind::scalar).collect();
        let types = types.ok_or_else(|| error("must return only numbers".into()))?;
        match result {
            Some(wanted) if !wanted.describes(&types) => {
                Err(error(format!("has the type {signature}, but its result is to be {wanted}")))
            }
            _ => Ok((function, types)),
        }
    }
}

fn print_results(results: &[Printed], options: &Options) -> Result<()> {
    let mut text = String::new();
    for &result in results {
        printf(&mut text, if let Printed::Float(_) = result { "%e\n" } else { "%d\n" }, &[result]);
    }
    options.output.write(text.as_bytes())?;
    options.output.flush()
}
