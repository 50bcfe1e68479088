//! Which of a device's features and extensions are enabled.

use std::ffi::CStr;

use ash::{ext, khr, vk};
use spirula_dialects::spirv::{CooperativeMatrixProperties, TargetEnv};

use super::instance::{Instance, lists};
use super::{Doing, matrices};
use crate::Result;

/// What an open device offers kernels.
pub(super) struct Offer {
    /// What spirula compiles for.
    pub target: TargetEnv,
    /// What a foreign binary may declare.
    pub for_foreign: TargetEnv,
    pub largest_allocation: u64,
    pub max_descriptors: u32,
    /// The size of subgroups, if the driver can be asked to fill them.
    pub full_subgroup_size: Option<u32>,
    pub exchanges_wide_integers: bool,
}

/// A copy of a feature struct with just these fields, and no chain.
macro_rules! only {
    ($all:expr => $kind:ident: $($field:ident)*) => { vk::$kind { $($field: $all.$field,)* ..Default::default() } };
}

/// Declares the extensions that are enabled where a device has them: for each, the least version of
/// Vulkan that has what it builds on, its feature struct, and the features to enable.
macro_rules! extensions {
    ($($name:ident: $extension:expr, $since:ident, $kind:ident: $($field:ident)*;)*) => {
        /// Those of an extension that the device lacks are all false.
        #[derive(Default)]
        pub(super) struct ExtensionFeatures {
            $(pub $name: vk::$kind<'static>,)*
        }

        impl ExtensionFeatures {
            const EXTENSIONS: &[(&CStr, u32)] = &[$(($extension, vk::$since)),*];

            fn wanted(&self) -> Self {
                Self { $($name: only!(self.$name => $kind: $($field)*),)* }
            }

            fn link<'a>(&'a mut self, mut chain: vk::PhysicalDeviceFeatures2<'a>, enabled: &[&CStr]) -> vk::PhysicalDeviceFeatures2<'a> {
                $(if enabled.contains(&$extension) {
                    chain = chain.push_next(&mut self.$name);
                })*
                chain
            }
        }
    };
}

extensions! {
    atomics: ext::shader_atomic_float::NAME, API_VERSION_1_1, PhysicalDeviceShaderAtomicFloatFeaturesEXT:
        shader_buffer_float32_atomics shader_buffer_float32_atomic_add shader_shared_float32_atomics
        shader_shared_float32_atomic_add shader_buffer_float64_atomics shader_buffer_float64_atomic_add
        shader_shared_float64_atomics shader_shared_float64_atomic_add;
    more_atomics: ext::shader_atomic_float2::NAME, API_VERSION_1_1, PhysicalDeviceShaderAtomicFloat2FeaturesEXT:
        shader_buffer_float16_atomics shader_buffer_float16_atomic_add shader_buffer_float16_atomic_min_max
        shader_shared_float16_atomics shader_shared_float16_atomic_add shader_shared_float16_atomic_min_max
        shader_buffer_float32_atomic_min_max shader_shared_float32_atomic_min_max
        shader_buffer_float64_atomic_min_max shader_shared_float64_atomic_min_max;
    float_modes: khr::shader_float_controls2::NAME, API_VERSION_1_2, PhysicalDeviceShaderFloatControls2FeaturesKHR:
        shader_float_controls2;
    reconvergence: khr::shader_maximal_reconvergence::NAME, API_VERSION_1_1,
        PhysicalDeviceShaderMaximalReconvergenceFeaturesKHR: shader_maximal_reconvergence;
    rotation: khr::shader_subgroup_rotate::NAME, API_VERSION_1_1, PhysicalDeviceShaderSubgroupRotateFeaturesKHR:
        shader_subgroup_rotate shader_subgroup_rotate_clustered;
    assumptions: khr::shader_expect_assume::NAME, API_VERSION_1_1, PhysicalDeviceShaderExpectAssumeFeaturesKHR:
        shader_expect_assume;
    matrices: khr::cooperative_matrix::NAME, API_VERSION_1_3, PhysicalDeviceCooperativeMatrixFeaturesKHR:
        cooperative_matrix cooperative_matrix_robust_buffer_access;
    workgroup_layout: khr::workgroup_memory_explicit_layout::NAME, API_VERSION_1_2,
        PhysicalDeviceWorkgroupMemoryExplicitLayoutFeaturesKHR: workgroup_memory_explicit_layout
        workgroup_memory_explicit_layout_scalar_block_layout workgroup_memory_explicit_layout8_bit_access
        workgroup_memory_explicit_layout16_bit_access;
}

/// The features that compute shaders can use, of those that the device has.
#[derive(Default)]
pub(super) struct Features {
    pub version: u32,
    pub core: vk::PhysicalDeviceFeatures,
    pub v11: vk::PhysicalDeviceVulkan11Features<'static>,
    pub v12: vk::PhysicalDeviceVulkan12Features<'static>,
    pub v13: vk::PhysicalDeviceVulkan13Features<'static>,
    extensions: Vec<&'static CStr>,
    pub extended: ExtensionFeatures,
    pub subgroup_operations: vk::SubgroupFeatureFlags,
    pub subgroup_size: u32,
    pub float_controls: vk::PhysicalDeviceFloatControlsProperties<'static>,
    pub matrix_products: Vec<CooperativeMatrixProperties>,
    largest_allocation: u64,
    max_descriptors: u32,
}

impl Features {
    pub fn query(owner: &Instance, device: vk::PhysicalDevice, version: u32) -> Result<Features> {
        let instance = &owner.functions;
        // SAFETY: the instance listed this device.
        let listed = unsafe { instance.enumerate_device_extension_properties(device) }.doing("list extensions")?;
        // A device that has only a subset of Vulkan must be opened with this one.
        let wanted =
            ExtensionFeatures::EXTENSIONS.iter().chain(&[(khr::portability_subset::NAME, vk::API_VERSION_1_1)]);
        let extensions =
            wanted.filter(|&&(name, since)| version >= since && lists(&listed, name)).map(|it| it.0).collect();
        let mut all = Features { version, extensions, ..Features::default() };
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
        let core = chain.features;
        // Our atomics have the scope of the device, which Vulkan's memory model forbids without this feature.
        all.v12.vulkan_memory_model &= all.v12.vulkan_memory_model_device_scope;
        let has_matrices = all.extended.matrices.cooperative_matrix == vk::TRUE;
        Ok(Features {
            // SAFETY: the device has the extension.
            matrix_products: if has_matrices { unsafe { matrices::products(owner, device) }? } else { Vec::new() },
            // A thread goes on after a failed check, so the driver is the last line of defence.
            core: only!(core => PhysicalDeviceFeatures: robust_buffer_access shader_int16 shader_int64 shader_float64),
            v11: only!(all.v11 => PhysicalDeviceVulkan11Features: storage_buffer16_bit_access
                uniform_and_storage_buffer16_bit_access storage_push_constant16 variable_pointers_storage_buffer variable_pointers),
            v12: only!(all.v12 => PhysicalDeviceVulkan12Features: shader_int8 shader_float16 storage_buffer8_bit_access
                uniform_and_storage_buffer8_bit_access storage_push_constant8 shader_buffer_int64_atomics
                shader_shared_int64_atomics shader_subgroup_extended_types subgroup_broadcast_dynamic_id scalar_block_layout
                uniform_buffer_standard_layout vulkan_memory_model vulkan_memory_model_device_scope),
            v13: only!(all.v13 => PhysicalDeviceVulkan13Features: maintenance4 shader_zero_initialize_workgroup_memory
                shader_integer_dot_product compute_full_subgroups),
            extended: all.extended.wanted(),
            subgroup_operations: if in_compute { subgroups.supported_operations } else { Default::default() },
            subgroup_size: subgroups.subgroup_size,
            largest_allocation: allocations.max_memory_allocation_size.min(buffers.max_buffer_size),
            max_descriptors: allocations.max_per_set_descriptors,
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
        self.extended.link(chain, &self.extensions)
    }

    /// Opens the device with these features, and one queue of `family`.
    pub fn create_device(
        mut self,
        instance: &ash::Instance,
        device: vk::PhysicalDevice,
        family: u32,
    ) -> Result<ash::Device> {
        let extensions: Vec<_> = self.extensions.iter().map(|name| name.as_ptr()).collect();
        let queues = [vk::DeviceQueueCreateInfo::default().queue_family_index(family).queue_priorities(&[1.0])];
        let mut chain = self.chain();
        let info = vk::DeviceCreateInfo::default()
            .queue_create_infos(&queues)
            .enabled_extension_names(&extensions)
            .push_next(&mut chain);
        // SAFETY: `info` points to live locals, and asks only for what the device reported.
        unsafe { instance.create_device(device, &info, None) }.doing("open the device")
    }

    pub fn offer(&self, limits: &vk::PhysicalDeviceLimits) -> Offer {
        Offer {
            target: self.target(limits),
            for_foreign: self.foreign_target(),
            largest_allocation: self.largest_allocation,
            max_descriptors: self.max_descriptors,
            full_subgroup_size: (self.v13.compute_full_subgroups == vk::TRUE).then_some(self.subgroup_size),
            exchanges_wide_integers: self.v12.shader_subgroup_extended_types == vk::TRUE,
        }
    }
}
