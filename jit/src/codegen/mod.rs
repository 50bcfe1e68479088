//! From the core to machine code.
//!
//! A `survey` finds the routines that the entry points reach. A code generator compiles each on
//! its own, on several threads if there is enough to do, and `link` puts them together. The
//! leaves that lowering has marked go to `x86`, and all else to `cranelift`. The
//! generators are thin on purpose: whatever takes a decision belongs in a lowering pass.

mod allocas;
mod cranelift;
mod latch;
mod link;
mod survey;
mod types;
mod x86;

use std::sync::Mutex;

use spirula_ir::{Error, Module, Op};

use self::link::{Image, Object};
use self::survey::{Plan, Routine};
use crate::runtime::{Code, Emit, Entry, Launcher, Options, Service, lock, pool};

/// Below this many ops, starting a thread costs more than it saves.
const OPS_WORTH_A_THREAD: usize = 400;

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
        options.output.write((m.print(options.trace.printing()) + "\n").as_bytes())?;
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

    let (image, addresses) = Image::link(cranelift::host_isa()?, &objects, &plan.entries)?;
    let entry = |(address, &function): (*const u8, &Op)| {
        let ty = types::function_type(m, function);
        let [argument_words, result_words] = [&ty.inputs, &ty.results].map(|types| types::word_count(m, types));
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
        _image: Box::new(image),
    })
}

/// What the routines of one module share.
#[derive(Clone, Copy)]
struct Unit<'a> {
    m: &'a Module,
    plan: &'a Plan,
    options: &'a Options,
}

/// One routine, as a code generator leaves it.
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
    // Each generator has to be paged in for its first use, so each starts on a thread of its own.
    let (leaves, others): (Vec<usize>, Vec<usize>) = (0..routines.len()).partition(|&at| routines[at].is_leaf());
    let is_small = leaves.is_empty() && beside_the_largest < OPS_WORTH_A_THREAD;
    let (threads, order) = (if is_small { 1 } else { unit.options.thread_count() }, [others, leaves].concat());
    let results = Mutex::new(Vec::with_capacity(routines.len()));
    pool::spread(routines.len() as u64, 1, threads, |parts| {
        let mut compiler = cranelift::Compiler::new(unit);
        for routine in parts.flatten().map(|at| order[at as usize]) {
            let compiled = match &routines[routine] {
                Routine::Function(function) if function.is_leaf => x86::compile(unit, routine, function.op),
                _ => compiler.compile(routine),
            };
            lock(&results).push((routine, compiled));
        }
    });
    let mut results = std::mem::take(&mut *lock(&results));
    results.sort_unstable_by_key(|result| result.0);
    results.into_iter().map(|result| result.1)
}
