//! Leaves one `gpu.module` of kernels with distinct names, each of them one block that calls nothing.

use rustc_hash::FxHashMap;
use spirula_dialects::arith::ArithBuild;
use spirula_dialects::{abi, func, gpu, memref, ub};
use spirula_ir::prelude::*;

use crate::{kernels, transform};

/// Leaves each kernel as one block that calls nothing.
pub(super) fn structure(m: &mut Module, root: Op) -> Result<()> {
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
        if let Some(size) = abi::workgroup_size(m, kernel.0) {
            kernels::promise_size(m, kernel, gpu::KNOWN_BLOCK_SIZE, size.map(i64::from));
        }
    }
    fold_sizes(m, root);
    merge_modules(m, root);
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

/// Replaces the sizes of grids and workgroups that are known with constants.
fn fold_sizes(m: &mut Module, root: Op) {
    for op in m.find_kinds(root, [gpu::GridDim::KIND, gpu::BlockDim::KIND]) {
        let Some((kernel, axis)) = m.enclosing::<gpu::Func>(op).zip(gpu::axis(m, op)) else { continue };
        if let Some(size) = if m.is::<gpu::GridDim>(op) { kernel.grid_size(m) } else { kernel.block_size(m) } {
            let b = &mut Builder::before(m, op);
            let size = b.const_index(size[axis as usize]);
            b.replace(op, &[size]);
        }
    }
}

/// Moves the kernels and globals of all modules into the first, and erases the rest.
fn merge_modules(m: &mut Module, root: Op) {
    let modules = kernels::modules(m, root);
    let Some(&first) = modules.first() else { return };
    let mut names = give_distinct_names(m, &kernels::list(m, root));
    for module in modules {
        let mut renamed = FxHashMap::default();
        for op in m.children(module).collect::<Vec<_>>() {
            if let Some(global) = m.cast::<memref::Global>(op) {
                renamed.insert(global.sym_name(m), names.insert(m, global));
            } else if !m.cast::<gpu::Func>(op).is_some_and(|function| function.is_kernel(m)) {
                m.erase(op);
            }
        }
        for get in m.find_all::<memref::GetGlobal>(module.0) {
            if let Some(&name) = renamed.get(&get.name(m)) {
                let name = FlatSymbolRefAttr::make(m, name);
                m.set_attr(get, key!("name"), name);
            }
        }
        if module != first {
            while let Some(op) = m.first_op(m.body(module)) {
                m.move_op(op, Point::End(m.body(first)));
            }
            m.erase(module);
        }
    }
}

/// Puts its module's name before that of each kernel which shares it, and returns all the names.
fn give_distinct_names(m: &mut Module, kernels: &[gpu::Func]) -> SymbolTable {
    let mut owners: FxHashMap<Name, usize> = FxHashMap::default();
    kernels.iter().for_each(|kernel| *owners.entry(kernel.sym_name(m)).or_default() += 1);
    let (shared, unique): (Vec<gpu::Func>, Vec<_>) = kernels.iter().partition(|kernel| owners[&kernel.sym_name(m)] > 1);
    let mut names = SymbolTable::default();
    for kernel in unique {
        names.insert(m, kernel);
    }
    for kernel in shared {
        let prefixed = m.name(kernels::qualified_name(m, kernel, "_"));
        m.set_symbol_name(kernel, prefixed);
        names.insert(m, kernel);
    }
    names
}
