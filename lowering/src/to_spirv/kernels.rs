//! From the kernels of `gpu.module`s to a `spirv.module`.

use std::sync::LazyLock;

use spirula_dialects::abi::EntryPoint;
use spirula_dialects::spirv;
use spirula_ir::convert::{Converter, Target};
use spirula_ir::prelude::*;

use super::prepare::{KernelOptions, Prepared, prepare};
use super::{BasicTypeConverter, Environment, SpirvPatterns, patterns, wgsl};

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

    let Prepared { kernels, routines } = prepare(m, root, options)?;
    let module = build_module(&mut Builder::new(m, Point::End(m.body(root)), m.loc(root)), &options.environment);
    let body = m.body(module);
    m.detach(module);
    for function in routines.into_iter().chain(kernels.iter().map(|(kernel, _)| kernel.0)) {
        m.move_op(function, Point::End(body));
    }
    let mut types = BasicTypeConverter::new(m, options.environment.clone());
    types.atomic_semantics = spirv::MemorySemantics::RELAXED;
    Converter { target: &Target::new().legal_dialect("spirv"), patterns: &PATTERNS, types: &types }
        .full(m, module.0)?;
    if options.environment.is_webgpu() {
        wgsl::legalize(m, module, &options.environment)?;
    }
    Ok((module, kernels.into_iter().map(|(_, entry)| entry).collect()))
}

/// Builds an empty `spirv.module` that has the environment as its target.
pub fn build_module(b: &mut Builder, environment: &Environment) -> spirv::SpirvModule {
    let (addressing, memory) = environment.models();
    let module = spirv::SpirvModule::build(b, addressing, memory);
    spirv::set_target_env(b, module, environment.target().clone());
    let region = b.region(module, 0);
    b.append_block(region, &[]);
    module
}
