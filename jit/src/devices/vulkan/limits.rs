//! The device's limits. A driver's behaviour past one is undefined, so each is checked first.

use ash::vk;
use spirula_dialects::abi::{Access, EntryPoint};
use spirula_dialects::gpu::MAX_WORKGROUP_THREADS;
use spirula_dialects::spirv;
use spirula_ir::{Diagnostic, ErrorKind, Module, Op, Type};

use super::context::Context;
use super::pipeline::Descriptor;
use crate::Result;

/// Vulkan sets no limit on these two, but drivers run out of memory or crash. They keep a table with an
/// entry for every binding up to the last.
const LAST_BINDING: u32 = 65_535;
const MAX_PRIVATE_BYTES: u64 = 128 << 10;

/// The amount, if it is within a limit that the Vulkan specification calls `name`.
fn within(amount: u64, what: std::fmt::Arguments, limit: u32, name: &str) -> Result<u32> {
    let past = || {
        ErrorKind::Unsupported
            .error(format!("{amount} {what} are more than the Vulkan device's limit {name}, which is {limit}"))
    };
    u32::try_from(amount).ok().filter(|&amount| amount <= limit).ok_or_else(past)
}

fn within_each_axis(amounts: [u64; 3], what: &str, limits: [u32; 3], name: &str) -> Result<[u32; 3]> {
    let along =
        |axis: usize| within(amounts[axis], format_args!("{what} along {}", ["x", "y", "z"][axis]), limits[axis], name);
    Ok([along(0)?, along(1)?, along(2)?])
}

pub(super) fn check_grid(context: &Context, grid: [u64; 3]) -> Result<[u32; 3]> {
    within_each_axis(
        grid,
        "workgroups",
        context.properties.limits.max_compute_work_group_count,
        "maxComputeWorkGroupCount",
    )
}

pub(super) fn check_block(context: &Context, block: [u64; 3]) -> Result<[u32; 3]> {
    let limits = &context.properties.limits;
    let sizes = within_each_axis(block, "threads", limits.max_compute_work_group_size, "maxComputeWorkGroupSize")?;
    let threads = block.into_iter().fold(1, u64::saturating_mul);
    within(
        threads,
        format_args!("threads in a workgroup"),
        limits.max_compute_work_group_invocations,
        "maxComputeWorkGroupInvocations",
    )?;
    // Reductions over a workgroup have room for no more.
    if threads > MAX_WORKGROUP_THREADS as u64 {
        return Err(ErrorKind::Unsupported.error(format!(
            "{threads} threads in a workgroup are more than the {MAX_WORKGROUP_THREADS} that spirula allows"
        )));
    }
    Ok(sizes)
}

pub(super) fn check_shared_memory(context: &Context, bytes: u64) -> Result<u32> {
    let limit = context.properties.limits.max_compute_shared_memory_size;
    within(bytes, format_args!("bytes of workgroup memory"), limit, "maxComputeSharedMemorySize")
}

/// Checks the length of a binding, and returns the alignment that its offset needs. That is at least a
/// word, as a kernel may update narrow elements through the words around them.
pub(super) fn check_binding(context: &Context, kind: vk::DescriptorType, bytes: usize) -> Result<usize> {
    let limits = &context.properties.limits;
    let (limit, name, alignment) = match kind {
        vk::DescriptorType::UNIFORM_BUFFER => {
            (limits.max_uniform_buffer_range, "maxUniformBufferRange", limits.min_uniform_buffer_offset_alignment)
        }
        _ => (limits.max_storage_buffer_range, "maxStorageBufferRange", limits.min_storage_buffer_offset_alignment),
    };
    within(bytes as u64, format_args!("bytes in one buffer argument"), limit, name).map(|_| alignment.max(4) as usize)
}

pub(super) fn check_kernel(
    context: &Context,
    entry: &EntryPoint,
    descriptors: &[Descriptor],
    constant_bytes: u32,
) -> Result<()> {
    let limits = &context.properties.limits;
    let count = |kind| descriptors.iter().filter(|it| it.kind == kind).count() as u64;
    let sets = descriptors.iter().map(|it| u64::from(it.binding.set) + 1).max().unwrap_or(0);
    let (storage, uniform) = (count(vk::DescriptorType::STORAGE_BUFFER), count(vk::DescriptorType::UNIFORM_BUFFER));
    let needs = [
        (
            storage,
            "storage buffers",
            limits.max_per_stage_descriptor_storage_buffers,
            "maxPerStageDescriptorStorageBuffers",
        ),
        (storage, "storage buffers", limits.max_descriptor_set_storage_buffers, "maxDescriptorSetStorageBuffers"),
        (
            uniform,
            "uniform buffers",
            limits.max_per_stage_descriptor_uniform_buffers,
            "maxPerStageDescriptorUniformBuffers",
        ),
        (uniform, "uniform buffers", limits.max_descriptor_set_uniform_buffers, "maxDescriptorSetUniformBuffers"),
        (storage + uniform, "buffers", limits.max_per_stage_resources, "maxPerStageResources"),
        (storage + uniform, "buffers", context.offer.max_descriptors, "maxPerSetDescriptors"),
        (sets, "descriptor sets", limits.max_bound_descriptor_sets, "maxBoundDescriptorSets"),
        (constant_bytes.into(), "bytes of push constants", limits.max_push_constants_size, "maxPushConstantsSize"),
    ];
    for (amount, what, limit, name) in needs {
        within(amount, format_args!("{what}"), limit, name)?;
    }
    if let Some(number) = descriptors.iter().map(|it| it.binding.binding).find(|&number| number > LAST_BINDING) {
        return Err(ErrorKind::Unsupported
            .error(format!("the binding {number} is beyond {LAST_BINDING}, the last that the Vulkan device takes")));
    }
    check_shared_memory(context, entry.workgroup_bytes.into()).map(drop)
}

/// Checks what a compiled kernel needs beyond its capabilities and its interface.
pub(super) fn check_code(context: &Context, m: &mut Module, module: Op) -> Result<(), Diagnostic> {
    let mut private_bytes = 0;
    for variable in m.find_all::<spirv::Variable>(module) {
        // Drivers keep a table once, and not for each thread.
        let values = variable.initializer(m).and_then(|initializer| m.as_dense(m.constant(initializer)?));
        if values.is_some_and(|values| !values.is_splat()) && !Access::through_pointer(m, variable.pointer(m)).write {
            continue;
        }
        let pointee = spirv::pointee(m, m.ty(variable.pointer(m)));
        private_bytes += pointee.and_then(|ty| spirv::size_in_bytes(m, ty)).map_or(1 << 32, u64::from);
        if private_bytes > MAX_PRIVATE_BYTES {
            let message = format!(
                "each thread needs more than the {MAX_PRIVATE_BYTES} bytes of its own that it can have on Vulkan"
            );
            return Err(Diagnostic::error(m.loc(variable), message).help("allocate this on the host, and pass it in"));
        }
    }
    let exchanges_wide = |&op: &Op| spirv::is_subgroup_op(m, op) && m.ty(m.result(op, 0)) == Type::I64;
    match context.offer.exchanges_wide_integers {
        false if let Some(op) = m.descendants(module).find(exchanges_wide) => Err(Diagnostic::error(
            m.loc(op),
            "exchanging 64-bit integers in a subgroup needs shaderSubgroupExtendedTypes, which the Vulkan device lacks",
        )),
        _ => Ok(()),
    }
}
