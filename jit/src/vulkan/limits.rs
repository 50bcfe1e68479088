//! The device's limits. A driver's behaviour past one is undefined, so each is checked first.

use ash::vk;
use spirula_dialects::abi::EntryPoint;
use spirula_ir::Error;

use super::context::Context;
use super::pipeline::Descriptor;
use crate::Result;

/// The amount, if it is within a limit that the Vulkan specification calls `name`.
fn within(amount: u64, what: std::fmt::Arguments, limit: u32, name: &str) -> Result<u32> {
    let past =
        || Error::new(format!("{amount} {what} are more than the Vulkan device's limit {name}, which is {limit}"));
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
    Ok(sizes)
}

pub(super) fn check_shared_memory(context: &Context, bytes: u64) -> Result<u32> {
    let limit = context.properties.limits.max_compute_shared_memory_size;
    within(bytes, format_args!("bytes of workgroup memory"), limit, "maxComputeSharedMemorySize")
}

/// Checks the length of a binding, and returns the alignment that its offset needs.
pub(super) fn check_binding(context: &Context, kind: vk::DescriptorType, bytes: usize) -> Result<usize> {
    let limits = &context.properties.limits;
    let (limit, name, alignment) = match kind {
        vk::DescriptorType::UNIFORM_BUFFER => {
            (limits.max_uniform_buffer_range, "maxUniformBufferRange", limits.min_uniform_buffer_offset_alignment)
        }
        _ => (limits.max_storage_buffer_range, "maxStorageBufferRange", limits.min_storage_buffer_offset_alignment),
    };
    within(bytes as u64, format_args!("bytes in one buffer argument"), limit, name).map(|_| alignment as usize)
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
    let needs = [
        (
            count(vk::DescriptorType::STORAGE_BUFFER),
            "storage buffers",
            limits.max_per_stage_descriptor_storage_buffers,
            "maxPerStageDescriptorStorageBuffers",
        ),
        (
            count(vk::DescriptorType::UNIFORM_BUFFER),
            "uniform buffers",
            limits.max_per_stage_descriptor_uniform_buffers,
            "maxPerStageDescriptorUniformBuffers",
        ),
        (sets, "descriptor sets", limits.max_bound_descriptor_sets, "maxBoundDescriptorSets"),
        (constant_bytes.into(), "bytes of push constants", limits.max_push_constants_size, "maxPushConstantsSize"),
    ];
    for (amount, what, limit, name) in needs {
        within(amount, format_args!("{what}"), limit, name)?;
    }
    check_shared_memory(context, entry.workgroup_bytes.into()).map(drop)
}
