//! What a device offers kernels: which features to enable, and the SPIR-V target that they make.

use ash::{ext, khr, vk};
use spirula_dialects::spirv::{Capability, ClientApi, Extension, ResourceLimits, TargetEnv, Version};

use super::Doing;
use super::context::lists;
use crate::Result;

/// The features that compute shaders can use, of those that the device has.
#[derive(Default)]
pub(super) struct Features {
    version: u32,
    core: vk::PhysicalDeviceFeatures,
    v11: vk::PhysicalDeviceVulkan11Features<'static>,
    v12: vk::PhysicalDeviceVulkan12Features<'static>,
    v13: vk::PhysicalDeviceVulkan13Features<'static>,
    float_atomics: vk::PhysicalDeviceShaderAtomicFloatFeaturesEXT<'static>,
    has_float_atomics: bool,
    is_portability_subset: bool,
    subgroup_operations: vk::SubgroupFeatureFlags,
    subgroup_size: u32,
    pub largest_allocation: u64,
    float_controls: vk::PhysicalDeviceFloatControlsProperties<'static>,
}

/// A copy of a feature struct with just these fields, and no chain.
macro_rules! only {
    ($all:expr => $kind:ident: $($field:ident)*) => { vk::$kind { $($field: $all.$field,)* ..Default::default() } };
}

impl Features {
    pub fn query(instance: &ash::Instance, device: vk::PhysicalDevice, version: u32) -> Result<Features> {
        // SAFETY: the instance listed this device.
        let extensions = unsafe { instance.enumerate_device_extension_properties(device) }.doing("list extensions")?;
        let mut all = Features {
            version,
            has_float_atomics: lists(&extensions, ext::shader_atomic_float::NAME),
            ..Features::default()
        };
        let (mut subgroups, mut float_controls) = (vk::PhysicalDeviceSubgroupProperties::default(), all.float_controls);
        let mut allocations = vk::PhysicalDeviceMaintenance3Properties::default();
        let mut properties =
            vk::PhysicalDeviceProperties2::default().push_next(&mut subgroups).push_next(&mut allocations);
        if version >= vk::API_VERSION_1_2 {
            properties = properties.push_next(&mut float_controls);
        }
        let mut buffers = vk::PhysicalDeviceMaintenance4Properties::default().max_buffer_size(u64::MAX);
        if version >= vk::API_VERSION_1_3 {
            properties = properties.push_next(&mut buffers);
        }
        let mut chain = all.chain();
        // SAFETY: both chains hold only structs that the device's version or extensions define.
        unsafe {
            instance.get_physical_device_features2(device, &mut chain);
            instance.get_physical_device_properties2(device, &mut properties);
        }
        let in_compute = subgroups.supported_stages.contains(vk::ShaderStageFlags::COMPUTE);
        Ok(Features {
            // A thread goes on after a failed check, so the driver is the last line of defence.
            core: only!(chain.features => PhysicalDeviceFeatures: robust_buffer_access shader_int16 shader_int64 shader_float64),
            v11: only!(all.v11 => PhysicalDeviceVulkan11Features: storage_buffer16_bit_access
                uniform_and_storage_buffer16_bit_access storage_push_constant16 variable_pointers_storage_buffer variable_pointers),
            v12: only!(all.v12 => PhysicalDeviceVulkan12Features: shader_int8 shader_float16 storage_buffer8_bit_access
                uniform_and_storage_buffer8_bit_access storage_push_constant8 shader_buffer_int64_atomics
                shader_shared_int64_atomics shader_subgroup_extended_types subgroup_broadcast_dynamic_id scalar_block_layout
                uniform_buffer_standard_layout vulkan_memory_model vulkan_memory_model_device_scope),
            v13: only!(all.v13 => PhysicalDeviceVulkan13Features: maintenance4 shader_zero_initialize_workgroup_memory
                shader_integer_dot_product),
            float_atomics: only!(all.float_atomics => PhysicalDeviceShaderAtomicFloatFeaturesEXT: shader_buffer_float32_atomics
                shader_buffer_float32_atomic_add shader_shared_float32_atomics shader_shared_float32_atomic_add),
            is_portability_subset: lists(&extensions, khr::portability_subset::NAME),
            subgroup_operations: if in_compute { subgroups.supported_operations } else { Default::default() },
            subgroup_size: subgroups.subgroup_size,
            largest_allocation: allocations.max_memory_allocation_size.min(buffers.max_buffer_size),
            float_controls: vk::PhysicalDeviceFloatControlsProperties {
                p_next: std::ptr::null_mut(),
                ..float_controls
            },
            ..all
        })
    }

    /// The feature structs that the device knows, linked.
    fn chain(&mut self) -> vk::PhysicalDeviceFeatures2<'_> {
        let mut chain = vk::PhysicalDeviceFeatures2::default().features(self.core);
        if self.version >= vk::API_VERSION_1_2 {
            chain = chain.push_next(&mut self.v11).push_next(&mut self.v12);
        }
        if self.version >= vk::API_VERSION_1_3 {
            chain = chain.push_next(&mut self.v13);
        }
        if self.has_float_atomics { chain.push_next(&mut self.float_atomics) } else { chain }
    }

    /// Opens the device with these features, and one queue of `family`.
    pub fn create_device(
        mut self,
        instance: &ash::Instance,
        device: vk::PhysicalDevice,
        family: u32,
    ) -> Result<ash::Device> {
        let wanted = [
            (self.has_float_atomics, ext::shader_atomic_float::NAME),
            (self.is_portability_subset, khr::portability_subset::NAME),
        ];
        let extensions: Vec<_> =
            wanted.iter().filter(|extension| extension.0).map(|extension| extension.1.as_ptr()).collect();
        let queues = [vk::DeviceQueueCreateInfo::default().queue_family_index(family).queue_priorities(&[1.0])];
        let mut chain = self.chain();
        let info = vk::DeviceCreateInfo::default()
            .queue_create_infos(&queues)
            .enabled_extension_names(&extensions)
            .push_next(&mut chain);
        // SAFETY: `info` points to live locals, and asks only for what the device reported.
        unsafe { instance.create_device(device, &info, None) }.doing("open the device")
    }

    pub fn target(&self, limits: &vk::PhysicalDeviceLimits) -> TargetEnv {
        let version = match self.version {
            vk::API_VERSION_1_3.. => Version::V1_6,
            vk::API_VERSION_1_2.. => Version::V1_5,
            _ => Version::V1_3,
        };
        let offered = self.capabilities().into_iter().filter(|entry| entry.0);
        let (capabilities, mut extensions): (Vec<_>, Vec<_>) =
            offered.map(|(_, capability, extension)| (capability, extension)).unzip();
        extensions.dedup();
        let mut resources = ResourceLimits {
            max_compute_shared_memory_size: limits.max_compute_shared_memory_size as _,
            max_compute_workgroup_invocations: limits.max_compute_work_group_invocations as _,
            subgroup_size: self.subgroup_size as _,
            ..ResourceLimits::default()
        };
        resources.max_compute_workgroup_size.values = limits.max_compute_work_group_size.map(i64::from).into();
        let extensions: Vec<_> = extensions.into_iter().flatten().collect();
        TargetEnv {
            client_api: ClientApi::Vulkan,
            limits: resources,
            ..TargetEnv::new(version, &capabilities, &extensions)
        }
    }

    /// Each capability, whether the device has it, and the extension that it comes with.
    fn capabilities(&self) -> Vec<(bool, Capability, Option<Extension>)> {
        use vk::SubgroupFeatureFlags as Subgroups;
        use {Capability::*, Extension::*};
        let (core, v11, v12, atomics, floats) =
            (&self.core, &self.v11, &self.v12, &self.float_atomics, &self.float_controls);
        let all = |features: &[vk::Bool32]| features.iter().all(|&feature| feature == vk::TRUE);
        let subgroups = |operations| self.subgroup_operations.contains(operations);
        // A float control is set for every width that a kernel uses, so each must have it.
        let control = |f16, f32, f64| all(&[f16 | (v12.shader_float16 ^ 1), f32, f64 | (core.shader_float64 ^ 1)]);
        let keeps_specials = control(
            floats.shader_signed_zero_inf_nan_preserve_float16,
            floats.shader_signed_zero_inf_nan_preserve_float32,
            floats.shader_signed_zero_inf_nan_preserve_float64,
        );
        let keeps_subnormals = control(
            floats.shader_denorm_preserve_float16,
            floats.shader_denorm_preserve_float32,
            floats.shader_denorm_preserve_float64,
        );
        let rounds_to_even = control(
            floats.shader_rounding_mode_rte_float16,
            floats.shader_rounding_mode_rte_float32,
            floats.shader_rounding_mode_rte_float64,
        );
        let adds_floats = all(&[atomics.shader_buffer_float32_atomic_add, atomics.shader_shared_float32_atomic_add]);
        vec![
            (true, Shader, Some(SPV_KHR_storage_buffer_storage_class)),
            (all(&[v12.shader_int8]), Int8, None),
            (all(&[core.shader_int16]), Int16, None),
            (all(&[core.shader_int64]), Int64, None),
            (all(&[v12.shader_float16]), Float16, None),
            (all(&[core.shader_float64]), Float64, None),
            (all(&[v12.storage_buffer8_bit_access]), StorageBuffer8BitAccess, Some(SPV_KHR_8bit_storage)),
            (all(&[v11.storage_buffer16_bit_access]), StorageBuffer16BitAccess, Some(SPV_KHR_16bit_storage)),
            (all(&[v12.shader_buffer_int64_atomics, v12.shader_shared_int64_atomics]), Int64Atomics, None),
            (adds_floats, AtomicFloat32AddEXT, Some(SPV_EXT_shader_atomic_float_add)),
            (subgroups(Subgroups::BASIC), GroupNonUniform, None),
            (subgroups(Subgroups::VOTE), GroupNonUniformVote, None),
            (subgroups(Subgroups::ARITHMETIC), GroupNonUniformArithmetic, None),
            (subgroups(Subgroups::BALLOT), GroupNonUniformBallot, None),
            (subgroups(Subgroups::SHUFFLE), GroupNonUniformShuffle, None),
            (subgroups(Subgroups::SHUFFLE_RELATIVE), GroupNonUniformShuffleRelative, None),
            (subgroups(Subgroups::CLUSTERED), GroupNonUniformClustered, None),
            (keeps_specials, SignedZeroInfNanPreserve, Some(SPV_KHR_float_controls)),
            (keeps_subnormals, DenormPreserve, Some(SPV_KHR_float_controls)),
            (rounds_to_even, RoundingModeRTE, Some(SPV_KHR_float_controls)),
        ]
    }
}
