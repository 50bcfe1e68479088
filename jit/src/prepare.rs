//! The steps that every module takes before it is split between host and device.

use spirula_dialects::memref;
use spirula_ir::{Diagnostic, Error, ErrorKind, Loc, Module, Pipeline, Result, Traits};
use spirula_lowering::pipeline::tensors::TensorOptions;
use spirula_lowering::pipeline::{self, shared};
use spirula_lowering::{checks, expand, tensors};

use crate::runtime::{Options, processor, stack};

/// Takes the place of the host pipeline.
pub(crate) type Lowering<'a> = Box<dyn FnOnce(&mut Module) -> Result<(), Error> + 'a>;

/// Runs a step of compiling, on a stack of its own if the caller's is small.
///
/// An error that has no kind yet is [`ErrorKind::Unsupported`], since parsing and verifying name theirs.
pub fn compiling<T>(work: impl FnOnce() -> Result<T, Error>) -> Result<T, Error> {
    stack::with_room_to_compile(work).map_err(|error| error.or_kind(ErrorKind::Unsupported))
}

/// Refuses what the options do not allow in a verified module, lowers its tensors, and outlines its kernels. Returns
/// the options to go on with.
pub(crate) fn prepare(m: &mut Module, options: &Options) -> Result<Options> {
    let root = m.root();
    if !m.has(root, Traits::SYMBOL_TABLE) {
        return Err(Diagnostic::error(m.loc(root), "a program must be a module"));
    }
    if let Some(asked) = options.cpu.filter(|&asked| asked > processor::cpu_level()) {
        let error = Diagnostic::error(Loc::UNKNOWN, format!("this processor does not have {asked}"));
        return Err(error.help(format!("ask for {} at most", processor::cpu_level())));
    }
    expand::expand_user_ops(m, root)?;
    if options.checked() {
        checks::refuse_runtime_ops(m, root)?;
    }
    let lowered = tensors::may_be_present(m).then(|| lower_tensors(m, options)).transpose()?;
    let has_matrices = options.device.gpu_limits().is_some_and(|limits| limits.matrices.is_some());
    run_shared(m, lowered.as_ref().unwrap_or(options), shared::outlining(options.fast_math, has_matrices))
}

fn lower_tensors(m: &mut Module, options: &Options) -> Result<Options> {
    m.require_resources(m.root())?;
    // The compiler writes its own buffers before it reads them. A limit counts on memory being given back.
    let can_recycle =
        !m.may_contain(memref::Alloc::KIND) && !m.may_contain(memref::Alloca::KIND) && options.memory_limit.is_none();
    let passes = pipeline::tensors::pipeline(&TensorOptions {
        checks: options.checked(),
        target: Some(options.for_lowering().target),
        gpu: options.device.gpu_limits(),
    });
    let mut options = run_shared(m, options, passes)?;
    options.spare_chunks = can_recycle.then(Default::default);
    Ok(options)
}

/// Runs passes on the whole program. The options that it returns dump them as a part of each later pipeline.
pub(crate) fn run_shared(m: &mut Module, options: &Options, passes: Pipeline) -> Result<Options> {
    let trace = options.trace.run_shared(passes, m, m.root())?;
    Ok(options.clone().trace(trace))
}
