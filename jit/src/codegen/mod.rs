//! From the core to machine code, through Cranelift.
//!
//! A `survey` finds the routines that the entry points reach. Each is translated and compiled on
//! its own, on several threads if there is enough to do, and `link` puts them together. The
//! mapping is thin on purpose: whatever takes a decision belongs in a lowering pass.

mod arithmetic;
mod calls;
mod checks;
mod control;
mod frame;
mod link;
mod machine;
mod memory;
mod schedule;
mod services;
mod survey;
mod translator;
mod values;
mod vector;

use std::fmt::Write;
use std::sync::Mutex;

use cranelift_codegen::CodegenError;
use cranelift_codegen::control::ControlPlane;
use cranelift_codegen::ir::UserFuncName;
use cranelift_module::{FuncId, ModuleReloc};
use spirula_ir::{Diagnostic, Error, Module, Op};

pub(crate) use self::link::Image;
use self::link::Object;
use self::machine::Effort;
use self::survey::Routine;
use self::translator::{Translator, Unit};
use self::values::ValueMap;
use crate::options::{Emit, Options};
use crate::runtime::{Code, Entry, Launcher, Service, lock, pool};

/// Below this many ops, starting a thread costs more than it saves.
const OPS_WORTH_A_THREAD: usize = 400;
/// Cranelift's optimizer and better register allocator take time that is quadratic in the blocks. Only a
/// function that cannot be split, for its stack buffers of dynamic size, has this many.
const MOST_OPTIMIZED_BLOCKS: usize = 20_000;

/// What to compile of a module.
pub(crate) struct Request<'a> {
    /// The functions that the runtime will call.
    pub entries: &'a [Op],
    /// Whether they are called just once, so that code outside loops cannot be hot.
    pub runs_once: bool,
    /// The kernels that the code may launch.
    pub launcher: Option<Launcher>,
    pub options: &'a Options,
}

/// Compiles a module that holds only the core.
pub(crate) fn compile(module: Module, request: Request) -> Result<Code, Error> {
    let m = &module;
    let (plan, globals) = survey::survey(m, &request).map_err(|error| m.report(error))?;
    let options = request.options;
    if options.emit == Some(Emit::Core) {
        options.output.write((m.print(Default::default()) + "\n").as_bytes())?;
    }
    let (mut objects, mut services, mut largest_frame) = (Vec::new(), Vec::new(), 0);
    for compiled in compile_all(Unit { m, plan: &plan, options }) {
        let compiled = compiled?;
        options.output.write(compiled.listing.as_bytes())?;
        objects.push(compiled.object);
        services.extend(compiled.services);
        largest_frame = largest_frame.max(compiled.frame_bytes);
    }
    options.output.flush()?;

    let (image, addresses) = Image::link(&objects, &plan.entries)?;
    let entry = |(address, &function): (*const u8, &Op)| {
        let ty = calls::function_type(m, function);
        let [argument_words, result_words] = [&ty.inputs, &ty.results].map(|types| services::word_count(m, types));
        Entry { function, address: address.expose_provenance(), argument_words, result_words }
    };
    let entries = addresses.into_iter().zip(request.entries).map(entry).collect();
    let (options, launcher) = (options.clone(), request.launcher);
    Ok(Code {
        module,
        options,
        entries,
        globals: globals.into(),
        launcher,
        largest_frame,
        _services: services,
        _image: image,
    })
}

enum Failure {
    Program(Diagnostic),
    Cranelift(CodegenError),
}

struct Compiled {
    object: Object,
    #[allow(clippy::vec_box, reason = "the code holds their addresses")]
    services: Vec<Box<Service>>,
    frame_bytes: usize,
    listing: String,
}

/// Compiles each routine, and gives the results in order.
fn compile_all(unit: Unit) -> impl Iterator<Item = Result<Compiled, Error>> {
    let routines = &unit.plan.routines;
    let sizes =
        routines.iter().map(|routine| if let Routine::Function(function) = routine { function.size } else { 0 });
    let beside_the_largest = sizes.clone().sum::<usize>() - sizes.max().unwrap_or(0);
    let threads = if beside_the_largest < OPS_WORTH_A_THREAD { 1 } else { unit.options.thread_count() };
    let results = Mutex::new(Vec::with_capacity(routines.len()));
    pool::spread(routines.len() as u64, 1, threads, |parts| {
        let mut compiler = Compiler { unit, context: cranelift_codegen::Context::new(), values: ValueMap::default() };
        for routine in parts.flatten() {
            let compiled = compiler.compile(routine as usize);
            lock(&results).push((routine, compiled));
        }
    });
    let mut results = std::mem::take(&mut *lock(&results));
    results.sort_unstable_by_key(|result| result.0);
    results.into_iter().map(|result| result.1)
}

/// One thread's tools, whose memory serves routine after routine.
struct Compiler<'a> {
    unit: Unit<'a>,
    context: cranelift_codegen::Context,
    values: ValueMap,
}

impl Compiler<'_> {
    fn compile(&mut self, position: usize) -> Result<Compiled, Error> {
        let Unit { m, plan, options } = self.unit;
        let routine = &plan.routines[position];
        let optimize = options.optimization > 0 && matches!(routine, Routine::Function(function) if function.is_hot);
        let compiled = match self.attempt(position, optimize) {
            // The optimizer can arrive at an instruction that the backend lacks.
            Err(Failure::Cranelift(CodegenError::Unsupported(_))) if optimize => self.attempt(position, false),
            compiled => compiled,
        };
        compiled.map_err(|failure| match failure {
            Failure::Program(error) => m.report(error),
            Failure::Cranelift(error) => {
                m.report(m.op_error(routine.origin(), format!("cannot be compiled for this machine: {error:?}")))
            }
        })
    }

    fn attempt(&mut self, position: usize, optimize: bool) -> Result<Compiled, Failure> {
        let Unit { m, plan, options } = self.unit;
        let routine = &plan.routines[position];
        let isa = |effort| machine::isa(effort).map(|isa| &**isa).map_err(Failure::Program);
        let target = isa(if optimize { Effort::Ordered } else { Effort::Quick })?;
        let context = &mut self.context;
        context.clear();
        context.want_disasm = options.emit == Some(Emit::Assembly);
        context.func.name = UserFuncName::user(0, position as u32);
        context.func.signature = routine.signature(m, target.default_call_conv());
        let mut translator = Translator::new(self.unit, target, &mut context.func, &mut self.values);
        translator.routine(routine).map_err(Failure::Program)?;
        let services = translator.services;

        let optimize = optimize && context.func.dfg.num_blocks() <= MOST_OPTIMIZED_BLOCKS;
        let target = if optimize { target } else { isa(Effort::Quick)? };
        if optimize {
            let translated = context.func.dfg.num_insts();
            context.optimize(isa(Effort::Full)?, &mut ControlPlane::default()).map_err(Failure::Cranelift)?;
            schedule::schedule(&mut context.func, translated);
        }
        context.compile(target, &mut ControlPlane::default()).map_err(|error| Failure::Cranelift(error.inner))?;
        let code = context.compiled_code().expect("just compiled");
        let mut listing = String::new();
        if let Some(Emit::Clif | Emit::Assembly) = options.emit {
            let role = if let Routine::Function(_) = routine { "" } else { "a wrapper of " };
            let name = m.symbol_text(routine.origin());
            let text = code.vcode.clone().unwrap_or_else(|| context.func.to_string());
            _ = writeln!(listing, "; u0:{position} is {role}@{name}\n{text}");
        }
        let id = FuncId::from_u32(position as u32);
        let relocations = code.buffer.relocs().iter().map(|it| ModuleReloc::from_mach_reloc(it, &context.func, id));
        let object = Object { bytes: code.code_buffer().to_vec(), relocations: relocations.collect() };
        // Arguments that overflow the registers may take stack besides the frame.
        let spilled_arguments = context.func.signature.params.len() * 16;
        let frame_bytes =
            code.buffer.frame_layout().map_or(0, |frame| frame.frame_to_fp_offset as usize) + spilled_arguments;
        Ok(Compiled { object, services, frame_bytes, listing })
    }
}
