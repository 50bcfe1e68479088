//! From a module to its code: the host half through the code generators, and the kernels through the device.

use rustc_hash::FxHashSet;
use spirula_dialects::{func, gpu, memref, rt};
use spirula_ir::{Diagnostic, Module, Name, Op, SymbolTable};
use spirula_lowering::kernels::{self, Learn};
use spirula_lowering::pipeline::host::HostOptions;
use spirula_lowering::{expand, pipeline, tensors, transform};

use crate::Result;
use crate::codegen::{self, Request};
use crate::prepare::{Lowering, prepare, run_shared};
use crate::runtime::{Code, Launcher, Options};

/// What to make of a verified module.
pub(crate) struct Job<'a> {
    /// The functions to call from outside.
    pub entries: &'a [Name],
    /// Whether each is called only once.
    pub runs_once: bool,
    pub lowering: Option<Lowering<'a>>,
    pub options: &'a Options,
}

impl Job<'_> {
    pub(crate) fn compile(self, mut module: Module) -> Result<Code> {
        let Self { entries, runs_once, lowering, options } = self;
        let (root, m) = (module.root(), &mut module);
        if tensors::may_be_present(m) {
            // Bufferization does better with functions that it knows to be private.
            keep_reachable(m, entries).map_err(|error| m.report(error))?;
        }
        let mut options = prepare(m, options).map_err(|error| m.report(error))?;
        keep_reachable(m, entries).map_err(|error| m.report(error))?;

        let mut launcher = None;
        if m.may_contain(gpu::LaunchFunc::KIND) {
            options = run_shared(m, &options, pipeline::shared::learning(Learn::Everything))
                .map_err(|error| m.report(error))?;
            launcher = Some(Launcher::load(m.clone(), &options)?);
            kernels::keep_host(m, root);
        }

        bind_c_functions(m, &mut options).map_err(|error| m.report(error))?;
        let options = &options;
        match lowering {
            Some(lowering) => lowering(m).and_then(|()| m.verify().map_err(|error| m.report(error)))?,
            None => {
                let device_memory = launcher.is_some() && !options.device.shares_host_memory();
                let passes = pipeline::host::pipeline(&HostOptions { device_memory, ..options.for_lowering() });
                options.trace.run(&passes, m, root).map_err(|error| m.report(error))?
            }
        }
        let symbols = SymbolTable::new(m, m.root());
        let find = |&name: &Name| {
            let function = symbols.get(name).filter(|&op| m.is::<func::Func>(op));
            function
                .ok_or_else(|| spirula_ir::Error::new(format!("the lowering removed the function '{}'", m.str(name))))
        };
        let entries: Vec<Op> = entries.iter().map(find).collect::<Result<_>>()?;
        codegen::compile(module, Request { entries: &entries, runs_once, launcher, options })
    }
}

/// Erases the functions, kernels and globals that the entries do not reach, before any time is
/// spent on them.
fn keep_reachable(m: &mut Module, entries: &[Name]) -> Result<(), Diagnostic> {
    let (root, entries): (_, FxHashSet<Name>) = (m.root(), entries.iter().copied().collect());
    let modules = m.children(root).filter(|&op| m.is::<gpu::GpuModule>(op));
    let symbols: Vec<Op> = m.children(root).chain(modules.flat_map(|module| m.children(module))).collect();
    for op in symbols {
        let Some(name) = m.symbol_name(op) else { continue };
        let is_entry = entries.contains(&name) && m.parent_op(op) == Some(root);
        // Visibility is all that tells an external global from an uninitialized one.
        let may_be_external = m.cast::<memref::Global>(op).is_some_and(|global| global.initial_value(m).is_none());
        if is_entry {
            m.remove_attr(op, spirula_ir::SYM_VISIBILITY);
        } else if !may_be_external {
            m.set_private(op);
        }
    }
    transform::symbol_dce(m, root)
}

/// Gives each declaration that a C function defines a body that follows C's conventions.
fn bind_c_functions(m: &mut Module, options: &mut Options) -> Result<(), Diagnostic> {
    if !options.symbols.has_foreign_code() {
        return Ok(());
    }
    let is_declaration = |&op: &Op| m.is::<func::Func>(op) && !m.has_body(op);
    let is_defined_in_c = |&op: &Op| rt::c_symbol(m, op).is_none() && options.symbols.defines_in_c(m, op);
    let declarations: Vec<Op> = m.children(m.root()).filter(is_declaration).filter(is_defined_in_c).collect();
    let mut types = declarations.iter().map(|&op| m.signature(op)).flat_map(|ty| ty.inputs.iter().chain(&ty.results));
    options.shares_heap_with_c = types.any(|&ty| m.is_memref(ty));
    declarations.into_iter().try_for_each(|declaration| expand::bind_to_c(m, declaration).map(drop))
}
