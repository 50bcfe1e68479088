//! Finding kernels, and erasing either them or what surrounds them.

use rustc_hash::FxHashSet;
use spirula_dialects::gpu;
use spirula_ir::prelude::*;

/// Every `gpu.module` inside `root`, or `root` itself if it is one.
pub(crate) fn modules(m: &Module, root: Op) -> Vec<gpu::GpuModule> {
    m.find_symbols(root)
}

/// Every kernel inside `root`, in order.
pub fn list(m: &Module, root: Op) -> Vec<gpu::Func> {
    let functions = modules(m, root).into_iter().flat_map(|module| m.children(module));
    functions.filter_map(|op| m.cast::<gpu::Func>(op)).filter(|function| function.is_kernel(m)).collect()
}

/// A kernel's name after that of its module and `separator`.
pub fn qualified_name(m: &Module, kernel: gpu::Func, separator: &str) -> String {
    let module = m.parent_op(kernel).map_or("", |module| m.symbol_text(module));
    format!("{module}{separator}{}", m.str(kernel.sym_name(m)))
}

/// The kernel that `name` means: `kernel`, or `module::kernel` if several modules have one.
pub fn find(m: &Module, root: Op, name: &str) -> Result<gpu::Func> {
    let kernels = list(m, root);
    let (plain, qualified) =
        (|kernel: &gpu::Func| m.str(kernel.sym_name(m)), |kernel: &gpu::Func| qualified_name(m, *kernel, "::"));
    let is_meant = |kernel: &&gpu::Func| plain(kernel) == name || (name.contains("::") && qualified(kernel) == name);
    match kernels.iter().filter(is_meant).collect::<Vec<_>>()[..] {
        [&kernel] => Ok(kernel),
        [] => {
            let names: Vec<&str> = kernels.iter().take(8).map(plain).collect();
            let known = if names.is_empty() {
                "there are no kernels".to_owned()
            } else {
                format!("there are: {}", names.join(", "))
            };
            let error = Diagnostic::error(m.loc(root), format!("no kernel is named '{name}'"));
            Err(error.help(known).suggest(name, kernels.iter().map(plain)))
        }
        [first, second, ..] => Err(Diagnostic::error(m.loc(*first), format!("several kernels are named '{name}'"))
            .label(m.loc(*second), "here is another")
            .help(format!("name the module too, as in '{}'", qualified(first)))),
    }
}

/// Erases all device code. Each kernel keeps its signature, so that its launches stay valid.
pub fn keep_host(m: &mut Module, root: Op) {
    let kernels = list(m, root);
    for module in modules(m, root) {
        erase_children(m, module.0, |m, op| !m.cast::<gpu::Func>(op).is_some_and(|function| function.is_kernel(m)));
    }
    for kernel in kernels {
        let (region, entry) = (m.region(kernel, 0), m.body(kernel));
        while let Some(block) = m.blocks(region).next_back().filter(|&block| block != entry) {
            m.erase_block(block);
        }
        while let Some(op) = m.last_op(entry) {
            m.erase(op);
        }
        kernel.clear_attributions(m);
        let loc = m.loc(kernel);
        gpu::Return::build(&mut Builder::new(m, Point::End(entry), loc), &[]);
    }
}

/// Erases all but the kernels and the symbols that they reach. With their launches gone, the kernels
/// become public, so that no pass takes them for unused.
pub fn keep_kernels(m: &mut Module, root: Op) {
    let kernels = list(m, root);
    keep(m, root, &kernels);
    kernels.into_iter().for_each(|kernel| m.remove_attr(kernel, SYM_VISIBILITY));
}

/// For each of `kernels`, which are in order, itself and then the symbols that it reaches: what
/// [`Module::extract`] needs to compile it alone.
pub fn with_symbols(m: &Module, kernels: &[gpu::Func]) -> Vec<Vec<Op>> {
    let of_siblings = |siblings: &[gpu::Func]| {
        let table = m.parent_op(siblings[0]).map(|module| SymbolTable::new(m, module)).unwrap_or_default();
        siblings.iter().map(|it| [vec![it.0], reachable_symbols(m, &[it.0], &table)].concat()).collect::<Vec<_>>()
    };
    kernels.chunk_by(|&a, &b| m.parent_op(a) == m.parent_op(b)).flat_map(of_siblings).collect()
}

/// Erases all but these kernels, which are in order, and the symbols that they reach.
pub(crate) fn keep(m: &mut Module, root: Op, kernels: &[gpu::Func]) {
    let kernels: Vec<Op> = kernels.iter().map(|kernel| kernel.0).collect();
    let mut kept: FxHashSet<Op> = kernels.iter().copied().collect();
    let mut tables = vec![root];
    for siblings in kernels.chunk_by(|&a, &b| m.parent_op(a) == m.parent_op(b)) {
        let Some(module) = m.parent_op(siblings[0]) else { continue };
        // Most modules hold only kernels, and then no body needs a look.
        if m.children(module).count() > siblings.len() {
            kept.extend(reachable_symbols(m, siblings, &SymbolTable::new(m, module)));
        }
        tables.extend(m.ancestors(siblings[0]).take_while(|&outer| outer != root).filter(|&outer| kept.insert(outer)));
    }
    for table in tables {
        erase_children(m, table, |_, op| !kept.contains(&op));
    }
}

fn erase_children(m: &mut Module, parent: Op, is_unwanted: impl Fn(&Module, Op) -> bool) {
    let unwanted: Vec<Op> = m.children(parent).filter(|&op| is_unwanted(m, op)).collect();
    unwanted.into_iter().for_each(|op| m.erase(op));
}

/// The symbols of `table` that the ops inside `users` name, directly or through others of them.
pub(super) fn reachable_symbols(m: &Module, users: &[Op], table: &SymbolTable) -> Vec<Op> {
    let mut seen: FxHashSet<Op> = users.iter().copied().collect();
    let mut found = users.to_vec();
    let mut next = 0;
    while let Some(&user) = found.get(next) {
        next += 1;
        for op in m.descendants(user) {
            m.for_each_symbol_ref(op, |path| found.extend(table.get(path[0]).filter(|&symbol| seen.insert(symbol))));
        }
    }
    found.split_off(users.len())
}
