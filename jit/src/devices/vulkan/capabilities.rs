//! The SPIR-V that a device's features allow, after the tables in Vulkan's SPIR-V environment.

use ash::vk;
use spirula_dialects::spirv::{Capability, ClientApi, Extension, ResourceLimits, TargetEnv, Version};

use super::features::Features;

/// Whether a capability is offered, given the features that each stand for a part of it.
type Suffices = fn(&[vk::Bool32]) -> bool;

const ALL: Suffices = |features| !features.contains(&vk::FALSE);
const ANY: Suffices = |features| features.contains(&vk::TRUE);

impl Features {
    fn spirv_version(&self) -> Version {
        match self.version {
            vk::API_VERSION_1_3.. => Version::V1_6,
            vk::API_VERSION_1_2.. => Version::V1_5,
            _ => Version::V1_3,
        }
    }

    /// What spirula compiles for. A kernel may use a capability in any way, so the device must have all of it.
    pub(super) fn target(&self, limits: &vk::PhysicalDeviceLimits) -> TargetEnv {
        let offered = self.used_capabilities(ALL).into_iter().filter(|entry| entry.0);
        let (capabilities, extensions): (Vec<_>, Vec<_>) =
            offered.map(|(_, capability, extension)| (capability, extension)).unzip();
        let reconverges = ALL(&[self.extended.reconvergence.shader_maximal_reconvergence]);
        let reconvergence = reconverges.then_some(Extension::SPV_KHR_maximal_reconvergence);
        let mut extensions: Vec<_> = extensions.into_iter().flatten().chain(reconvergence).collect();
        extensions.dedup();
        let mut resources = ResourceLimits {
            max_compute_shared_memory_size: limits.max_compute_shared_memory_size as _,
            max_compute_workgroup_invocations: limits.max_compute_work_group_invocations as _,
            subgroup_size: self.subgroup_size as _,
            cooperative_matrix_properties_khr: Some(self.matrix_products.clone()).filter(|all| !all.is_empty()),
            ..ResourceLimits::default()
        };
        resources.max_compute_workgroup_size.values = limits.max_compute_work_group_size.map(i64::from).into();
        TargetEnv {
            client_api: ClientApi::Vulkan,
            limits: resources,
            ..TargetEnv::new(self.spirv_version(), &capabilities, &extensions)
        }
    }

    /// What a foreign binary may declare.
    pub(super) fn foreign_target(&self) -> TargetEnv {
        let used = self.used_capabilities(ANY).into_iter().map(|(is_offered, capability, _)| (is_offered, capability));
        let offered: Vec<_> =
            used.chain(self.other_capabilities()).filter(|entry| entry.0).map(|entry| entry.1).collect();
        TargetEnv::new(self.spirv_version(), &offered, &[])
    }

    /// A float control for 16, 32 and 64 bits, less the widths that the device lacks.
    fn of_each_width(&self, [half, single, double]: [vk::Bool32; 3]) -> Vec<vk::Bool32> {
        let widths = [(self.v12.shader_float16, half), (vk::TRUE, single), (self.core.shader_float64, double)];
        widths.into_iter().filter(|width| width.0 == vk::TRUE).map(|width| width.1).collect()
    }

    /// Each capability that spirula's kernels may use, whether the device has it, and its extension.
    fn used_capabilities(&self, has: Suffices) -> Vec<(bool, Capability, Option<Extension>)> {
        use vk::SubgroupFeatureFlags as Subgroups;
        use {Capability::*, Extension::*};
        let (core, v11, v12, floats) = (&self.core, &self.v11, &self.v12, &self.float_controls);
        let atomics = &self.extended.atomics;
        let subgroups = |operations| self.subgroup_operations.contains(operations);
        let keeps_specials = has(&self.of_each_width([
            floats.shader_signed_zero_inf_nan_preserve_float16,
            floats.shader_signed_zero_inf_nan_preserve_float32,
            floats.shader_signed_zero_inf_nan_preserve_float64,
        ]));
        let keeps_subnormals = has(&self.of_each_width([
            floats.shader_denorm_preserve_float16,
            floats.shader_denorm_preserve_float32,
            floats.shader_denorm_preserve_float64,
        ]));
        let rounds_to_even = has(&self.of_each_width([
            floats.shader_rounding_mode_rte_float16,
            floats.shader_rounding_mode_rte_float32,
            floats.shader_rounding_mode_rte_float64,
        ]));
        let adds_floats = has(&[atomics.shader_buffer_float32_atomic_add, atomics.shader_shared_float32_atomic_add]);
        // An op may ask for NaN, infinities and signed zeros only where the device can keep them.
        let takes_float_modes = keeps_specials && has(&[self.extended.float_modes.shader_float_controls2]);
        // Each lane of a subgroup must take part in a product.
        let has_matrices = !self.matrix_products.is_empty() && has(&[self.v13.compute_full_subgroups]);
        vec![
            (true, Shader, Some(SPV_KHR_storage_buffer_storage_class)),
            (has(&[v12.shader_int8]), Int8, None),
            (has(&[core.shader_int16]), Int16, None),
            (has(&[core.shader_int64]), Int64, None),
            (has(&[v12.shader_float16]), Float16, None),
            (has(&[core.shader_float64]), Float64, None),
            (has(&[v12.storage_buffer8_bit_access]), StorageBuffer8BitAccess, Some(SPV_KHR_8bit_storage)),
            (has(&[v11.storage_buffer16_bit_access]), StorageBuffer16BitAccess, Some(SPV_KHR_16bit_storage)),
            (has(&[v12.shader_buffer_int64_atomics, v12.shader_shared_int64_atomics]), Int64Atomics, None),
            (adds_floats, AtomicFloat32AddEXT, Some(SPV_EXT_shader_atomic_float_add)),
            (subgroups(Subgroups::BASIC), GroupNonUniform, None),
            (subgroups(Subgroups::VOTE), GroupNonUniformVote, None),
            (subgroups(Subgroups::ARITHMETIC), GroupNonUniformArithmetic, None),
            (subgroups(Subgroups::BALLOT), GroupNonUniformBallot, None),
            (subgroups(Subgroups::SHUFFLE), GroupNonUniformShuffle, None),
            (subgroups(Subgroups::SHUFFLE_RELATIVE), GroupNonUniformShuffleRelative, None),
            (subgroups(Subgroups::CLUSTERED), GroupNonUniformClustered, None),
            (has(&[v12.vulkan_memory_model]), VulkanMemoryModel, None),
            (has_matrices, CooperativeMatrixKHR, Some(SPV_KHR_cooperative_matrix)),
            (keeps_specials, SignedZeroInfNanPreserve, Some(SPV_KHR_float_controls)),
            (keeps_subnormals, DenormPreserve, Some(SPV_KHR_float_controls)),
            (rounds_to_even, RoundingModeRTE, Some(SPV_KHR_float_controls)),
            (takes_float_modes, FloatControls2, Some(SPV_KHR_float_controls2)),
        ]
    }

    /// The other capabilities of compute shaders, and whether the device has each.
    fn other_capabilities(&self) -> Vec<(bool, Capability)> {
        use Capability::*;
        let (has, v11, v12, floats) = (ANY, &self.v11, &self.v12, &self.float_controls);
        let (atomics, more, layout) =
            (&self.extended.atomics, &self.extended.more_atomics, &self.extended.workgroup_layout);
        let flushes = has(&self.of_each_width([
            floats.shader_denorm_flush_to_zero_float16,
            floats.shader_denorm_flush_to_zero_float32,
            floats.shader_denorm_flush_to_zero_float64,
        ]));
        let rounds_to_zero = has(&self.of_each_width([
            floats.shader_rounding_mode_rtz_float16,
            floats.shader_rounding_mode_rtz_float32,
            floats.shader_rounding_mode_rtz_float64,
        ]));
        let dot_products = has(&[self.v13.shader_integer_dot_product]);
        vec![
            (true, DeviceGroup),
            (true, DerivativeControl),
            (true, ImageQuery),
            (self.version >= vk::API_VERSION_1_2, ShaderNonUniform),
            (has(&[v12.uniform_and_storage_buffer8_bit_access]), UniformAndStorageBuffer8BitAccess),
            (has(&[v11.uniform_and_storage_buffer16_bit_access]), UniformAndStorageBuffer16BitAccess),
            (has(&[v12.storage_push_constant8]), StoragePushConstant8),
            (has(&[v11.storage_push_constant16]), StoragePushConstant16),
            (has(&[v11.variable_pointers_storage_buffer]), VariablePointersStorageBuffer),
            (has(&[v11.variable_pointers]), VariablePointers),
            (has(&[v12.vulkan_memory_model_device_scope]), VulkanMemoryModelDeviceScope),
            (dot_products, DotProduct),
            (dot_products, DotProductInputAll),
            (dot_products && has(&[v12.shader_int8]), DotProductInput4x8Bit),
            (dot_products, DotProductInput4x8BitPacked),
            (self.subgroup_operations.contains(vk::SubgroupFeatureFlags::QUAD), GroupNonUniformQuad),
            (has(&[self.extended.rotation.shader_subgroup_rotate]), GroupNonUniformRotateKHR),
            (has(&[self.extended.assumptions.shader_expect_assume]), ExpectAssumeKHR),
            (flushes, DenormFlushToZero),
            (rounds_to_zero, RoundingModeRTZ),
            (has(&[more.shader_buffer_float16_atomic_add, more.shader_shared_float16_atomic_add]), AtomicFloat16AddEXT),
            (
                has(&[atomics.shader_buffer_float64_atomic_add, atomics.shader_shared_float64_atomic_add]),
                AtomicFloat64AddEXT,
            ),
            (
                has(&[more.shader_buffer_float16_atomic_min_max, more.shader_shared_float16_atomic_min_max]),
                AtomicFloat16MinMaxEXT,
            ),
            (
                has(&[more.shader_buffer_float32_atomic_min_max, more.shader_shared_float32_atomic_min_max]),
                AtomicFloat32MinMaxEXT,
            ),
            (
                has(&[more.shader_buffer_float64_atomic_min_max, more.shader_shared_float64_atomic_min_max]),
                AtomicFloat64MinMaxEXT,
            ),
            (has(&[layout.workgroup_memory_explicit_layout]), WorkgroupMemoryExplicitLayoutKHR),
            (has(&[layout.workgroup_memory_explicit_layout8_bit_access]), WorkgroupMemoryExplicitLayout8BitAccessKHR),
            (has(&[layout.workgroup_memory_explicit_layout16_bit_access]), WorkgroupMemoryExplicitLayout16BitAccessKHR),
        ]
    }
}
