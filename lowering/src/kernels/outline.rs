//! Turning each `gpu.launch` into a kernel and a `gpu.launch_func`.

use rustc_hash::FxHashMap;
use spirula_dialects::gpu::{self, AddressSpace, GpuBuild};
use spirula_dialects::{memref, rt};
use spirula_ir::prelude::*;

use super::launches::{constant_size, promise_size};
use super::split::reachable_symbols;

/// Moves the body of each `gpu.launch` into a kernel, in a `gpu.module` of its own.
///
/// The values that the body uses from outside become arguments, but for constants, which are copied.
pub fn outline(m: &mut Module, root: Op) -> Result<()> {
    let (mut symbols, mut latest) = (SymbolTables::new(), FxHashMap::default());
    for launch in m.find_all::<gpu::Launch>(root) {
        ensure!(m, launch, m.enclosing::<gpu::Func>(launch.0).is_none(), "cannot start a kernel from inside a kernel");
        let host = m.enclosing_symbol_table(launch).ok_or_else(|| m.op_error(launch, "must be inside a module"))?;
        let owner = m.ancestors(launch).find(|&outer| m.parent_op(outer) == Some(host));
        let owner = owner.ok_or_else(|| m.op_error(launch, "must be inside a function"))?;
        // A function's modules follow it in the order of its launches.
        let module = outline_launch(m, launch, [host, owner], &mut symbols);
        m.move_op(module, m.after(latest.insert(owner, module.0).unwrap_or(owner)));
    }
    Ok(())
}

/// Outlines a launch in the function `owner` of the module `host`.
fn outline_launch(
    m: &mut Module,
    launch: gpu::Launch,
    [host, owner]: [Op; 2],
    symbols: &mut SymbolTables,
) -> gpu::GpuModule {
    let default_name = format!("{}_kernel", m.symbol_name(owner).map_or("launch", |name| m.str(name)));
    let default_name = m.name(default_name);
    let kernel_name = launch.function(m).unwrap_or(default_name);
    let module_name = launch.module(m).unwrap_or(kernel_name);

    pass_host_globals(m, launch, symbols);
    let (constants, arguments): (Vec<Value>, Vec<Value>) =
        m.captured_values(launch).into_iter().partition(|&value| m.constant(value).is_some());
    let mut b = Builder::before(m, launch);
    let module = b.gpu_module(module_name);
    let module_name = symbols.of(&b, host).insert(&mut b, module);
    b.point = Point::End(b.body(module));
    let types = b.types_of(&arguments);
    let kernel = b.kernel(kernel_name, &types);
    move_body(&mut b, launch, kernel, &constants, &arguments);

    // The kernel takes a copy of each function and constant that it needs.
    let mut inner = SymbolTable::default();
    for symbol in reachable_symbols(&b, &[kernel.0], symbols.of(&b, host)) {
        let copy = b.clone_op(symbol, &mut Mapping::new());
        inner.insert(&mut b, copy);
    }
    let kernel_name = inner.insert(&mut b, kernel);
    for (key, size) in [(gpu::KNOWN_BLOCK_SIZE, launch.block_size(&b)), (gpu::KNOWN_GRID_SIZE, launch.grid_size(&b))] {
        if let Some(size) = constant_size(&b, size) {
            promise_size(&mut b, kernel, key, size);
        }
    }
    if b.attr(launch, rt::TRUSTED).is_some() {
        b.set_attr(kernel, rt::TRUSTED, Attr::UNIT);
    }
    b.set_attr(host, gpu::CONTAINER_MODULE, Attr::UNIT);
    b.go_before(launch);
    launch_kernel(&mut b, launch, [module_name, kernel_name], &arguments);
    module
}

/// Makes the host's variables arguments, as a copy in the kernel's module would be another variable.
fn pass_host_globals(m: &mut Module, launch: gpu::Launch, symbols: &mut SymbolTables) {
    for get in m.find_all::<memref::GetGlobal>(launch.0) {
        let global = symbols.lookup(m, get, &[get.name(m)]).and_then(|global| m.cast::<memref::Global>(global));
        let is_variable = global.is_some_and(|global| !global.constant(m));
        if is_variable && AddressSpace::of(m, m.ty(get.result(m))) == AddressSpace::Global {
            m.move_op(get, Point::Before(launch.0));
        }
    }
}

fn move_body(b: &mut Builder, launch: gpu::Launch, kernel: gpu::Func, constants: &[Value], arguments: &[Value]) {
    let (entry, body, region) = (b.body(kernel), b.body(launch), b.region(kernel, 0));
    while let Some(op) = b.first_op(entry) {
        b.erase(op);
    }
    let mut inside = Mapping::new();
    inside.insert_all(arguments.iter().copied(), kernel.parameters(b));
    b.at(Point::End(entry), |b| {
        for &constant in constants {
            b.defining_op(constant).map(|op| b.clone_op(op, &mut inside));
        }
        read_ids(b, launch, &mut inside);
    });
    for buffer in launch.workgroup_attributions(b) {
        let (ty, loc) = (b.ty(buffer), b.value_loc(buffer));
        inside.insert(buffer, kernel.add_workgroup_attribution(b, ty, loc));
    }
    for buffer in launch.private_attributions(b) {
        let (ty, loc) = (b.ty(buffer), b.value_loc(buffer));
        inside.insert(buffer, kernel.add_private_attribution(b, ty, loc));
    }
    let (values, from) = (inside.values(b.arguments(body)), b.region(launch, 0));
    b.inline_block(body, Point::End(entry), &values);
    b.move_blocks(from, region, None);
    b.walk(kernel, |m, op| {
        for index in 0..m.operands(op).len() {
            if let Some(value) = inside.get(m.operand(op, index)) {
                m.set_operand(op, index, value);
            }
        }
        if m.is::<gpu::Terminator>(op) && m.parent_op(op) == Some(kernel.0) {
            m.set_def(op, gpu::Return::DEF);
        }
    });
}

/// Builds the op that stands for each id and size that the launch's body uses.
fn read_ids(b: &mut Builder, launch: gpu::Launch, inside: &mut Mapping) {
    let ops = [
        gpu::BlockId::DEF,
        gpu::ThreadId::DEF,
        gpu::GridDim::DEF,
        gpu::BlockDim::DEF,
        gpu::ClusterId::DEF,
        gpu::ClusterDim::DEF,
    ];
    let ids = b.arguments(b.body(launch))[..launch.id_argument_count(b)].to_vec();
    for (def, ids) in ops.into_iter().zip(ids.chunks(3)) {
        for (&id, &axis) in ids.iter().zip(gpu::Dimension::ALL) {
            if b.is_used(id) {
                let (op, axis) = (b.create(def, &[], &[Type::INDEX]), gpu::Dimension::make(b, axis));
                b.set_attr(op, key!("dimension"), axis);
                inside.insert(id, b.result(op, 0));
            }
        }
    }
}

fn launch_kernel(b: &mut Builder, launch: gpu::Launch, kernel: [Name; 2], arguments: &[Value]) {
    // The two ops declare the same operands, up to the kernel's own.
    let shared: Vec<Values> =
        (0..gpu::Launch::DEF.operands.len()).map(|group| b.operand_group(launch.0, group).into()).collect();
    let groups: Vec<&[Value]> = shared.iter().map(|group| &group[..]).chain([arguments, &[]]).collect();
    let (call, token) = (b.launch_func(kernel, launch.grid_size(b), launch.block_size(b), &[]), b.result_types(launch));
    b.set_operand_groups(call, &groups);
    b.reset_results(call, &token);
    b.replace_with(launch, call);
}
