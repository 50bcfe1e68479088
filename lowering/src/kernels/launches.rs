//! What the launches of a kernel say about it.

use rustc_hash::FxHashMap;
use spirula_dialects::{abi, gpu};
use spirula_ir::prelude::*;

const KNOWN_SHARED_BYTES: Key = Key::new("known_shared_bytes");

/// How much [`learn_from_launches`] may assume.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Learn {
    /// Others will launch the kernels too, but with the workgroups and shared memory seen here.
    WorkgroupSizes,
    /// These are all the launches there will be.
    Everything,
}

/// Records on each kernel what all its launches agree on: `known_block_size`, `known_cluster_size`, and with
/// [`Learn::Everything`] also `known_grid_size` and the arguments that are constants. The kernel's
/// signature stays as it is.
///
/// An empty workgroup is an error. With [`Learn::Everything`], so is a launch that contradicts the
/// kernel's own workgroup size.
pub fn learn_from_launches(m: &mut Module, root: Op, learn: Learn) -> Result<()> {
    for kernel in super::list(m, root) {
        let has_threads = kernel.known_block_size(m).is_none_or(|size| size.iter().all(|&threads| threads > 0));
        ensure!(m, kernel, has_threads, "needs at least one thread along each axis of its workgroups");
    }
    for (kernel, launches) in launches_by_kernel(m, root) {
        let block = agreed(&launches, |launch| constant_size(m, launch.block_size(m)));
        let grid = agreed(&launches, |launch| constant_size(m, launch.grid_size(m)));
        let shared_bytes = agreed(&launches, |launch| m.constant(launch.dynamic_shared_memory_size(m)?));
        let declared = abi::workgroup_size(m, kernel.0).map(|size| size.map(i64::from));
        if let Some(bytes) = shared_bytes.filter(|_| learn == Learn::WorkgroupSizes) {
            m.set_attr(kernel, KNOWN_SHARED_BYTES, bytes);
        }
        learn_cluster_size(m, kernel, &launches)?;
        if learn == Learn::Everything {
            declared.map_or(Ok(()), |size| verify_block_size(m, kernel, &launches, size))?;
            substitute_constants(m, kernel, &launches);
            if let Some(grid) = grid {
                promise_size(m, kernel, gpu::KNOWN_GRID_SIZE, grid);
            }
        }
        if let Some(block) = block.filter(|_| declared.is_none() || learn == Learn::Everything) {
            promise_size(m, kernel, gpu::KNOWN_BLOCK_SIZE, block);
        }
    }
    Ok(())
}

/// The size of dynamic shared memory that [`learn_from_launches`] found at every launch of a kernel.
pub(crate) fn known_shared_bytes(m: &Module, kernel: gpu::Func) -> Option<u32> {
    m.as_int(m.attr(kernel, KNOWN_SHARED_BYTES)?)?.try_into().ok()
}

fn launches_by_kernel(m: &Module, root: Op) -> Vec<(gpu::Func, Vec<gpu::LaunchFunc>)> {
    let (mut symbols, mut positions) = (SymbolTables::new(), FxHashMap::default());
    let mut kernels: Vec<(gpu::Func, Vec<_>)> = Vec::new();
    for launch in m.find_all::<gpu::LaunchFunc>(root) {
        if let Some(kernel) = symbols.lookup(m, launch, &launch.kernel(m)).and_then(|op| m.cast::<gpu::Func>(op)) {
            let position = *positions.entry(kernel.0).or_insert(kernels.len());
            if position == kernels.len() {
                kernels.push((kernel, Vec::new()));
            }
            kernels[position].1.push(launch);
        }
    }
    kernels
}

/// What `fact` says of every launch, if it says the same of all.
fn agreed<T: PartialEq>(launches: &[gpu::LaunchFunc], fact: impl Fn(gpu::LaunchFunc) -> Option<T>) -> Option<T> {
    let first = fact(*launches.first()?)?;
    launches[1..].iter().all(|&launch| fact(launch).as_ref() == Some(&first)).then_some(first)
}

/// No device has clusters, so a kernel can tell its place in one only if their size is constant.
fn learn_cluster_size(m: &mut Module, kernel: gpu::Func, launches: &[gpu::LaunchFunc]) -> Result<()> {
    let Some(&clustered) = launches.iter().find(|launch| launch.cluster_size(m).is_some()) else { return Ok(()) };
    if let Some(size) = agreed(launches, |launch| constant_size(m, launch.cluster_size(m)?)) {
        promise_size(m, kernel, gpu::KNOWN_CLUSTER_SIZE, size);
        return Ok(());
    }
    let asks = [gpu::ClusterId::KIND, gpu::ClusterDim::KIND, gpu::ClusterBlockId::KIND, gpu::ClusterDimBlocks::KIND];
    match m.descendants(kernel).find(|&op| asks.contains(&m.kind(op)) && kernel.known_cluster_size(m).is_none()) {
        Some(op) => Err(m
            .op_error(op, "needs one constant cluster size at every launch")
            .label(m.loc(clustered), "this launch has clusters")),
        None => Ok(()),
    }
}

fn verify_block_size(m: &Module, kernel: gpu::Func, launches: &[gpu::LaunchFunc], declared: [i64; 3]) -> Result<()> {
    for &launch in launches {
        if let Some(size) = constant_size(m, launch.block_size(m)).filter(|&size| size != declared) {
            return Err(m
                .op_error(
                    launch,
                    format!("starts workgroups of {size:?} threads, but the kernel declares {declared:?}"),
                )
                .label(m.loc(kernel), "the kernel is here"));
        }
    }
    Ok(())
}

fn substitute_constants(m: &mut Module, kernel: gpu::Func, launches: &[gpu::LaunchFunc]) {
    let mut constants: Vec<Option<Value>> = launches[0].kernel_operands(m).into_iter().map(Some).collect();
    for &launch in launches {
        for (known, argument) in constants.iter_mut().zip(launch.kernel_operands(m)) {
            *known = known.filter(|&known| m.constant(known).is_some() && m.constant(known) == m.constant(argument));
        }
    }
    for (parameter, constant) in kernel.parameters(m).into_iter().zip(constants) {
        if let Some(constant) = constant.and_then(|constant| m.defining_op(constant)) {
            let copy = m.clone_op(constant, &mut Mapping::new());
            m.move_op(copy, m.start_of(m.body(kernel)));
            m.replace_all_uses(parameter, m.result(copy, 0));
        }
    }
}

/// The size of a grid or a workgroup, if it is constant and one that an attribute can hold.
pub(super) fn constant_size(m: &Module, size: [Value; 3]) -> Option<[i64; 3]> {
    let [x, y, z] = size.map(|axis| m.constant_int(axis).filter(|&count| count > 0 && i32::try_from(count).is_ok()));
    Some([x?, y?, z?])
}

/// Sets `known_block_size` or `known_grid_size`.
pub(crate) fn promise_size(m: &mut Module, kernel: gpu::Func, key: Key, size: [i64; 3]) {
    let size = m.dense_array(Type::I32, &size);
    m.set_attr(kernel, key, size);
}
