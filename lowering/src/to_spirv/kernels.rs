//! From the kernels of `gpu.module`s to a `spirv.module`.

use std::sync::LazyLock;

use rustc_hash::FxHashMap;
use spirula_dialects::abi::EntryPoint;
use spirula_dialects::{gpu, spirv};
use spirula_ir::convert::{Converter, Target};
use spirula_ir::prelude::*;

use super::prepare::{KernelOptions, prepare};
use super::{BasicTypeConverter, SpirvPatterns, patterns};
use crate::kernels::qualified_name;

/// Moves every kernel inside `root` into one new `spirv.module`, which is in no block, as entry
/// functions with ABI attributes. Kernels that share a name get their module's name as a prefix.
///
/// `root` must hold only what the kernels reach, and is left unusable.
pub fn convert_kernels(
    m: &mut Module,
    root: Op,
    options: &KernelOptions,
) -> Result<(spirv::SpirvModule, Vec<EntryPoint>)> {
    static PATTERNS: LazyLock<SpirvPatterns> = LazyLock::new(|| patterns(|_| true));

    let mut kernels = prepare(m, root, options)?;
    give_distinct_names(m, &mut kernels);
    let (addressing, memory) = options.environment.models();
    let b = &mut Builder::new(m, Point::End(m.body(root)), m.loc(root));
    let module = spirv::SpirvModule::build(b, addressing, memory);
    m.detach(module);
    spirv::set_target_env(m, module.0, options.environment.target().clone());
    let body = m.append_block(m.region(module, 0), &[]);
    for (kernel, _) in &kernels {
        m.move_op(*kernel, Point::End(body));
    }
    let types = BasicTypeConverter::new(m, options.environment.clone());
    Converter { target: &Target::new().legal_dialect("spirv"), patterns: &PATTERNS, types: &types }
        .full(m, module.0)?;
    Ok((module, kernels.into_iter().map(|(_, entry)| entry).collect()))
}

fn give_distinct_names(m: &mut Module, kernels: &mut [(gpu::Func, EntryPoint)]) {
    let mut owners: FxHashMap<Name, usize> = FxHashMap::default();
    kernels.iter().for_each(|(kernel, _)| *owners.entry(kernel.sym_name(m)).or_default() += 1);
    let (shared, unique): (Vec<_>, Vec<_>) =
        kernels.iter_mut().partition(|(kernel, _)| owners[&kernel.sym_name(m)] > 1);
    if shared.is_empty() {
        return;
    }
    let mut names = SymbolTable::default();
    for (kernel, _) in unique {
        names.insert(m, *kernel);
    }
    for (kernel, entry) in shared {
        let prefixed = m.name(qualified_name(m, *kernel, "_"));
        m.set_symbol_name(*kernel, prefixed);
        let name = names.insert(m, *kernel);
        entry.name = m.str(name).to_owned();
    }
}
