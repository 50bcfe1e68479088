//! Runs a whole program: the library form of `spirula run`.

use std::fmt::{self, Display};
use std::time::{Duration, Instant};

use spirula_backend::report::Printed;
use spirula_dialects::abi::ScalarType;
use spirula_dialects::func;
use spirula_ir::{Diagnostic, ErrorKind, Loc, Module, Op, Traits};
use spirula_lowering::expand::expand_user_ops;
use spirula_lowering::expand::gpu::expand_matrices;

use crate::Result;
use crate::data::{self, Argument, Signature, Value};
#[cfg(feature = "codegen")]
use crate::engine::{Callable, Job};
use crate::prepare::{Lowering, compiling};
use crate::runtime::host::Symbols;
use crate::runtime::{HostProgram, HostRun, Options, stack};

/// The function that a [`Runner`] calls.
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
        self.prepare(module, |_| None, true).map(drop)
    }

    /// Compiles the program, for an entry point with any arguments and results.
    ///
    /// A device with a [`HostExecutor`](crate::device::HostExecutor), such as the interpreter, runs the host code
    /// too, unless that has a lowering of its own.
    pub fn load(self, module: Module) -> Result<Loaded> {
        self.prepare(module, |_| None, false)
    }

    /// Loads the program and calls its entry point, which must take no arguments and return only numbers.
    pub fn run(self, module: Module) -> Result<Outcome> {
        let (start, options) = (Instant::now(), self.options.clone());
        let objection = |signature: &Signature| match signature.results.iter().all(|kind| kind.scalar().is_some()) {
            _ if !signature.inputs.is_empty() => Some("must take no arguments"),
            true => None,
            false => Some("must return only numbers"),
        };
        let mut loaded = self.prepare(module, objection, false)?;
        let compile_time = start.elapsed();
        let results = loaded.call(Vec::new())?;
        let run_time = start.elapsed() - compile_time;
        let results: Vec<_> =
            results.iter().filter_map(|it| Some(Printed::of(it.element().scalar, it.bits()?))).collect();
        print_results(&results, &options)?;
        Ok(Outcome { results, compile_time, run_time, kernel_time: loaded.kernel_time })
    }

    /// `objection` says what is wrong with the entry point's signature, if anything.
    fn prepare(
        self,
        mut module: Module,
        objection: fn(&Signature) -> Option<&'static str>,
        wants_machine_code: bool,
    ) -> Result<Loaded> {
        let Self { options, entry, transformer, lowering } = self;
        compiling(|| {
            transformer.map_or(Ok(()), |transform| transform(&mut module, &entry))?;
            let found = module.verify().and_then(|()| entry.find(&module, objection));
            let (function, signature) =
                found.map_err(|error| module.report(error.or_kind(ErrorKind::InvalidArgument)))?;
            let program = match options.device.host_executor().filter(|_| lowering.is_none() && !wants_machine_code) {
                Some(executor) => {
                    let root = module.root();
                    let expanded = expand_user_ops(&mut module, root).and_then(|()| expand_matrices(&mut module, root));
                    let ready = expanded.and_then(|()| module.require_resources(root));
                    ready.map_err(|error| module.report(error))?;
                    executor.load(module, function, &options)?
                }
                None => compile(module, function, lowering, &options)?,
            };
            Ok(Loaded { program, signature, kernel_time: Duration::ZERO })
        })
    }
}

#[cfg(feature = "codegen")]
fn compile(module: Module, entry: Op, lowering: Option<Lowering>, options: &Options) -> Result<Box<dyn HostProgram>> {
    if !module.is::<func::Func>(entry) {
        return Err(module.report(module.op_error(entry, "cannot be compiled").help("use the interpreter device")));
    }
    let name = module.symbol_name(entry).expect("found by it");
    let code = Job { entries: &[name], runs_once: true, lowering, options }.compile(module)?;
    Ok(Box::new(Callable::new(code.into(), 0)?))
}

#[cfg(not(feature = "codegen"))]
fn compile(_: Module, _: Op, _: Option<Lowering>, _: &Options) -> Result<Box<dyn HostProgram>> {
    Err(spirula_ir::Error::new("this build has no code generator").help("use the interpreter device"))
}

/// A program whose entry point can be called any number of times; see [`Runner::load`].
pub struct Loaded {
    program: Box<dyn HostProgram>,
    signature: Signature,
    kernel_time: Duration,
}

impl Loaded {
    /// The types of the entry point's arguments and results.
    pub fn signature(&self) -> &Signature {
        &self.signature
    }

    /// Calls the entry point. Its results are not printed.
    pub fn call(&mut self, arguments: Vec<Argument>) -> Result<Vec<Value>> {
        let HostRun { results, kernel_time } = stack::with_room_to_compile(|| self.program.call(arguments))?;
        self.kernel_time = kernel_time;
        Ok(results)
    }

    /// The part of the last call that went to launching kernels and waiting for them.
    pub fn kernel_time(&self) -> Duration {
        self.kernel_time
    }
}

impl EntryPoint {
    fn find(
        &self,
        m: &Module,
        objection: fn(&Signature) -> Option<&'static str>,
    ) -> Result<(Op, Signature), Diagnostic> {
        let Self { name, result } = self;
        let functions = || m.children(m.root()).filter(|&op| m.has(op, Traits::FUNCTION));
        let name_of = |op| m.symbol_text(op);
        let function = functions().find(|&op| name_of(op) == name).ok_or_else(|| {
            Diagnostic::error(Loc::UNKNOWN, format!("the entry point '{name}' was not found"))
                .help("name another function with -e")
                .suggest(name, functions().map(name_of))
        })?;
        let error = |problem: &str| Diagnostic::error(m.loc(function), format!("the entry point '{name}' {problem}"));
        let signature = Signature::of(m, function)?;
        let numbers: Option<Vec<_>> = signature.results.iter().map(data::Kind::scalar).collect();
        match (objection(&signature), result) {
            (Some(problem), _) => Err(error(problem)),
            (None, Some(wanted)) if !numbers.is_some_and(|types| wanted.describes(&types)) => {
                Err(error(&format!("has the type {signature}, but its result is to be {wanted}")))
            }
            _ => Ok((function, signature)),
        }
    }
}

fn print_results(results: &[Printed], options: &Options) -> Result<()> {
    let text: String = results.iter().map(|result| result.as_result()).collect();
    options.output.write(text.as_bytes())?;
    options.output.flush()
}
