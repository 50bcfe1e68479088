//! Brings kernels into the part of the core that SPIR-V has instructions for.
//!
//! Every step rewrites core ops into core ops, so that the patterns stay one to one. Afterwards a
//! kernel has structured control flow, calls only math routines, and takes only buffers and scalars
//! of 32 or 64 bits. Each access names its variable or argument directly.

mod accesses;
mod arguments;
mod conversions;
mod definedness;
mod fences;
mod guards;
mod indices;
mod pairs;
mod pointers;
mod routines;
mod status;
mod storage;
mod subgroups;
mod variables;
mod zeroing;

use rustc_hash::FxHashMap;
use spirula_dialects::abi::{Convention, EntryPoint, KernelAbi};
use spirula_dialects::arith::{ArithBuild, FastMath};
use spirula_dialects::spirv::Capability;
use spirula_dialects::{func, gpu, ub};
use spirula_ir::prelude::*;

use super::Environment;
use crate::{checks, expand, kernels, transform};

/// How to compile kernels.
#[derive(Clone, Debug)]
pub struct KernelOptions {
    /// What they are compiled for.
    pub environment: Environment,
    /// How their scalar arguments travel, unless this is OpenCL.
    pub convention: Convention,
    /// Whether a bad access or division is skipped and reported in a status buffer.
    pub checks: bool,
    /// Whether every float op may be fused, reordered and approximated.
    pub fast_math: bool,
    /// The size of `gpu.dynamic_shared_memory`; by default that of the launches, or else all that the
    /// target has left.
    pub dynamic_shared_bytes: Option<u32>,
    /// Whether two buffers of a launch may overlap.
    pub aliased: bool,
    /// Whether workgroup memory reads as zero until it is written.
    pub zeroes_workgroup_memory: bool,
}

impl KernelOptions {
    /// The options for exact floats and no checks.
    pub fn new(environment: Environment, convention: Convention) -> Self {
        Self {
            environment,
            convention,
            checks: false,
            fast_math: false,
            dynamic_shared_bytes: None,
            aliased: false,
            zeroes_workgroup_memory: false,
        }
    }
}

/// Functions that are ready for the patterns, with names that are distinct among them all.
pub(super) struct Prepared {
    pub kernels: Vec<(gpu::Func, EntryPoint)>,
    /// What the kernels call.
    pub routines: Vec<Op>,
}

/// Prepares the kernels inside `root`, which holds nothing that they do not reach.
pub(super) fn prepare(m: &mut Module, root: Op, options: &KernelOptions) -> Result<Prepared> {
    let environment = &options.environment;
    let support = environment.support();
    expand::lower_affine(m, root)?;
    if options.checks {
        checks::add(m, root)?;
    }
    structure(m, root)?;
    if options.fast_math {
        m.walk(root, |m, op| FastMath::FAST.set(m, op));
    }
    let convention = if environment.is_opencl() { Convention::Arguments } else { options.convention };
    let mut kernels = Vec::new();
    for kernel in kernels::list(m, root) {
        let mut entry = EntryPoint::new(KernelAbi::of(m, kernel)?, convention, environment.index_type_bits());
        if environment.widens_indices() {
            entry.launch_bits = indices::LAUNCH_BITS;
        }
        arguments::verify(m, kernel, &entry, environment)?;
        if let Some(size) = entry.abi.workgroup_size {
            kernels::promise_size(m, kernel, gpu::KNOWN_BLOCK_SIZE, size.map(i64::from));
        }
        kernels.push((kernel, entry));
    }
    fold_sizes(m, root);
    if options.checks {
        transform::simplify(m, root)?;
        checks::remove_proven(m, root, environment.index_bits())?;
        guards::check_steps(m, root);
    }
    expand::vector::print_with_formats(m, root);
    for (kernel, entry) in &mut kernels {
        // WGSL's atomics are all relaxed.
        if !environment.is_webgpu() {
            fences::order_atomics(m, *kernel, options);
        }
        status::report_through_buffer(m, *kernel, entry, environment)?;
        arguments::pass_as_words(m, *kernel)?;
        if environment.widens_indices() {
            indices::narrow_divisions(m, *kernel);
        }
    }

    let names = give_distinct_names(m, &mut kernels);
    let routines = routines::share_formulas(m, root, &support.math, names);

    expand::vector::lower_accesses(m, root)?;
    expand::expand_ops(m, root, &support)?;
    if subgroups::exchange_words(m, root) {
        expand::expand_ops(m, root, &support)?;
    }
    let expanded = m.ops_created();
    expand::memory::flatten(m, root, &support)?;
    expand::complex::to_vectors(m, root)?;
    expand::vector::split(m, root, &support.vectors)?;
    let (mut symbols, mut has_rewritten_accesses) = (SymbolTables::new(), false);
    for (kernel, entry) in &mut kernels {
        let variables = variables::hoist(m, *kernel, &mut symbols, options)?;
        pointers::resolve(m, *kernel, &variables)?;
        has_rewritten_accesses |= storage::lay_out(m, *kernel, &variables, environment)?;
        entry.workgroup_bytes = variables::workgroup_bytes(m, &variables, environment);
    }
    if has_rewritten_accesses {
        expand::expand_ops(m, root, &support)?;
    }
    expand::numbers::emulate(m, root, &support, expanded)?;
    if options.checks {
        definedness::define_all_values(m, root, environment.index_bits());
    }
    for (kernel, entry) in &kernels {
        if options.zeroes_workgroup_memory {
            zeroing::zero_workgroup_memory(m, *kernel);
        }
        if environment.widens_indices() {
            indices::widen(m, *kernel);
        }
        arguments::state_abi(m, *kernel, entry);
    }
    if !environment.is_opencl() {
        conversions::rewrite(m, root, environment.index_type());
    }
    if environment.widens_indices() && !environment.allows(Capability::Int64) {
        kernels.iter().try_for_each(|(kernel, _)| pairs::split_into_words(m, *kernel, environment))?;
    }
    Ok(Prepared { kernels, routines })
}

/// Puts its module's name before that of each kernel which shares it, and returns all the names.
fn give_distinct_names(m: &mut Module, kernels: &mut [(gpu::Func, EntryPoint)]) -> SymbolTable {
    let mut owners: FxHashMap<Name, usize> = FxHashMap::default();
    kernels.iter().for_each(|(kernel, _)| *owners.entry(kernel.sym_name(m)).or_default() += 1);
    let (shared, unique): (Vec<_>, Vec<_>) =
        kernels.iter_mut().partition(|(kernel, _)| owners[&kernel.sym_name(m)] > 1);
    let mut names = SymbolTable::default();
    for (kernel, _) in unique {
        names.insert(m, *kernel);
    }
    for (kernel, entry) in shared {
        let prefixed = m.name(kernels::qualified_name(m, *kernel, "_"));
        m.set_symbol_name(*kernel, prefixed);
        let name = names.insert(m, *kernel);
        entry.name = m.str(name).to_owned();
    }
    names
}

/// Replaces the sizes of grids and workgroups that are known with constants.
fn fold_sizes(m: &mut Module, root: Op) {
    let (grids, blocks) = (m.find_all::<gpu::GridDim>(root), m.find_all::<gpu::BlockDim>(root));
    for op in grids.into_iter().map(Op::from).chain(blocks.into_iter().map(Op::from)) {
        let Some((kernel, axis)) = m.enclosing::<gpu::Func>(op).zip(gpu::axis(m, op)) else { continue };
        if let Some(size) = if m.is::<gpu::GridDim>(op) { kernel.grid_size(m) } else { kernel.block_size(m) } {
            let b = &mut Builder::before(m, op);
            let size = b.const_index(size[axis as usize]);
            b.replace(op, &[size]);
        }
    }
}

/// Leaves each kernel as one block that calls nothing.
fn structure(m: &mut Module, root: Op) -> Result<()> {
    let is_kernel = |op| m.cast::<gpu::Func>(op).is_some_and(|function| function.is_kernel(m));
    if !kernels::modules(m, root).into_iter().flat_map(|module| m.children(module)).all(is_kernel) {
        transform::inline_all(m, root)?;
    }
    transform::lift_cf_to_scf(m, root)?;
    for kernel in kernels::list(m, root) {
        if let Some(&call) = m.find_all::<func::Call>(kernel.0).first() {
            return Err(call_error(m, call));
        }
        let region = m.region(kernel, 0);
        Builder::before(m, kernel).erase_unreachable_blocks(region);
        let body =
            m.only_block(region).ok_or_else(|| m.op_error(kernel, "has control flow that cannot be structured"))?;
        // The end of a kernel that never returns.
        if let Some(end) = m.last_op(body).filter(|&end| m.is::<ub::Unreachable>(end)) {
            m.set_def(end, gpu::Return::DEF);
        }
    }
    Ok(())
}

fn call_error(m: &Module, call: func::Call) -> Diagnostic {
    let (name, callee) = (m.str(call.callee(m)), SymbolTables::new().lookup(m, call, &[call.callee(m)]));
    if callee.is_some_and(|callee| !m.has_body(callee)) {
        return m
            .op_error(call, format!("calls '{name}', which has no body"))
            .help("define it in the kernel's gpu.module");
    }
    m.op_error(call, format!("calls '{name}', which is recursive, and SPIR-V has no recursion"))
        .help("write it as a loop, or run it on the cpu device")
}
