//! A launch of a kernel by its name.

use spirula_ir::prelude::*;

use super::host::{ASYNC_DEPENDENCIES, TOKEN};
use super::launch::launch_sizes;
use super::{Binary, CONTAINER_MODULE, Func, GpuModule, KERNEL};
use crate::memref;

const SIZE: TypeConstraint =
    TypeConstraint::new("index, i32 or i64", |_, ty| matches!(ty, Type::INDEX | Type::I32 | Type::I64));

ops! {
    OPS;

    /// Runs the kernel `@module::@name` once for each thread of a grid.
    LaunchFunc = "gpu.launch_func" (
        async_dependencies[*]: TOKEN,
        grid_size_x: SIZE, grid_size_y: SIZE, grid_size_z: SIZE,
        block_size_x: SIZE, block_size_y: SIZE, block_size_z: SIZE,
        cluster_size_x[?]: SIZE, cluster_size_y[?]: SIZE, cluster_size_z[?]: SIZE,
        dynamic_shared_memory_size[?]: I32, kernel_operands[*]: ANY, async_object[?]: ANY,
    ) -> (async_token[?]: TOKEN) attrs(kernel: SymbolRefAttr)
        { traits: FORWARDS,
          relations: &[Relation::Same(&[
              "grid_size_x", "grid_size_y", "grid_size_z", "block_size_x", "block_size_y", "block_size_z",
          ])],
          syntax: "custom<AsyncDependencies>(type($async_token), $async_dependencies)
              (`<` $async_object^ `:` type($async_object) `>`)? $kernel
              (`clusters` `in` ` ` `(` $cluster_size_x^ `,` $cluster_size_y `,` $cluster_size_z `)`)?
              `blocks` `in` ` ` `(` $grid_size_x `,` $grid_size_y `,` $grid_size_z `)`
              `threads` `in` ` ` `(` $block_size_x `,` $block_size_y `,` $block_size_z `)`
              custom<SizeType>(type($grid_size_x), type($cluster_size_x), type($cluster_size_y), type($cluster_size_z))
              (`dynamic_shared_memory_size` $dynamic_shared_memory_size^)?
              custom<KernelOperands>($kernel_operands) attr-dict",
          directives: &[ASYNC_DEPENDENCIES, SIZE_TYPE, KERNEL_OPERANDS],
          verify: verify_launch_func, verify_symbols: verify_kernel }
}

launch_sizes!(LaunchFunc);

/// `: i32`, unless the sizes are indices.
const SIZE_TYPE: Directive = Directive {
    name: "SizeType",
    parse: |p, state, parts| {
        let ty = if p.at(":") { p.colon_type()? } else { Type::INDEX };
        for &part in parts {
            state.add_types(part, (!state.operands(part).is_empty()).then_some(ty));
        }
        Ok(())
    },
    print: |p, op, parts| {
        let m = p.module();
        if let Some(&ty) = m.part_types(op, parts[0]).first().filter(|&&ty| ty != Type::INDEX) {
            write!(p, ": {}", m.show(ty));
        }
    },
};

/// `args(%a : f32, %b : i32)`, unless there are none.
const KERNEL_OPERANDS: Directive = Directive {
    name: "KernelOperands",
    parse: |p, state, parts| {
        if !p.eat("args") {
            return Ok(());
        }
        p.list("(", ")", |p| {
            state.add_operand(parts[0], p.operand()?);
            p.colon_type().map(|ty| state.add_type(parts[0], ty))
        })
    },
    print: |p, op, _| {
        let operands = LaunchFunc(op).kernel_operands(p.module());
        if !operands.is_empty() {
            p.list("args(", ")", operands, |p, operand| p.typed_values(&[operand]));
        }
    },
};

fn verify_launch_func(m: &Module, op: LaunchFunc) -> Result<()> {
    let is_in_container =
        m.enclosing::<builtin::ModuleOp>(op.0).is_some_and(|module| m.attr(module, CONTAINER_MODULE).is_some());
    if !is_in_container {
        let name = CONTAINER_MODULE.name;
        let error = m.op_error(op, format!("expected the closest surrounding module to have the '{name}' attribute"));
        return Err(error.help(format!("put the program in 'module attributes {{{name}}} {{ ... }}'")));
    }
    op.verify_cluster_size(m)?;
    let is_one_type = op.cluster_size(m).is_none_or(|sizes| sizes.iter().all(|&size| m.ty(size) == m.ty(sizes[0])));
    ensure!(m, op, is_one_type, "expects types of the cluster dimensions must be the same");
    Ok(())
}

fn verify_kernel(m: &Module, op: LaunchFunc, symbols: &mut SymbolTables) -> Result<()> {
    let (path, Some(module)) = (op.kernel(m), m.enclosing::<builtin::ModuleOp>(op.0)) else { return Ok(()) };
    // Upstream checks the launches of host code only.
    if m.enclosing::<GpuModule>(op.0).is_some() {
        return Ok(());
    }
    let (container_name, name) = (m.str(path[0]), m.str(path[path.len() - 1]));
    let names_in = |table: Op| m.children(table).filter_map(|symbol| m.symbol_name(symbol)).map(|name| m.str(name));
    let Some(container) = symbols.lookup_in(m, module.0, &path[..1]) else {
        let error = m.op_error(op, format!("kernel container '{container_name}' is undefined"));
        return Err(error.suggest(container_name, names_in(module.0)));
    };
    if m.is::<Binary>(container) {
        return Ok(());
    }
    ensure!(m, op, m.is::<GpuModule>(container), "kernel module '{container_name}' is undefined");
    let Some(kernel) = symbols.lookup_in(m, module.0, &path) else {
        let error = m.op_error(op, format!("kernel function '@{container_name}::@{name}' is undefined"));
        return Err(error.suggest(name, names_in(container)));
    };
    ensure!(m, op, m.has(kernel, Traits::FUNCTION), "referenced kernel '{name}' is not a function");
    if m.attr(kernel, KERNEL).is_none() {
        let error = m.op_error(op, format!("kernel function is missing the '{}' attribute", KERNEL.name));
        return Err(error.help(format!("write 'kernel' before the body of '{name}'")));
    }
    // A function of another dialect may have had its signature converted already.
    if m.is::<Func>(kernel) { verify_kernel_operands(m, op, &m.signature(kernel).inputs) } else { Ok(()) }
}

fn verify_kernel_operands(m: &Module, op: LaunchFunc, expected: &[Type]) -> Result<()> {
    let found = m.types_of(op.kernel_operands(m));
    ensure!(
        m,
        op,
        found.len() == expected.len(),
        "got {} kernel operands but expected {}",
        found.len(),
        expected.len()
    );
    let Some(index) = (0..found.len()).find(|&index| found[index] != expected[index]) else { return Ok(()) };
    let (expected, found) = (expected[index], found[index]);
    let types = format!("expected {}, but got {}", m.show(expected), m.show(found));
    let error = m.op_error(op, format!("type of function argument {index} does not match: {types}"));
    let can_cast = m.is_memref(found) && m.is_memref(expected) && memref::are_cast_compatible(m, found, expected);
    Err(if can_cast { error.help("convert it with 'memref.cast'") } else { error })
}
