//! The loader, and the choice among its devices.

use std::ffi::CStr;

use ash::{Entry, khr, vk};
use spirula_ir::Error;

use super::Doing;
use crate::Result;

/// Owns an instance, and keeps the loader open as long as that lives.
pub(super) struct Instance {
    pub functions: ash::Instance,
    pub version: u32,
    pub loader: Entry,
}

impl Instance {
    pub fn create() -> Result<Instance> {
        // SAFETY: this opens the system's Vulkan loader, whose initializers are sound to run.
        let loader =
            unsafe { Entry::load() }.map_err(|cause| Error::new(format!("there is no Vulkan driver: {cause}")))?;
        // SAFETY: both are queries with no arguments.
        let (version, extensions) =
            unsafe { (loader.try_enumerate_instance_version(), loader.enumerate_instance_extension_properties(None)) };
        let version = version.doing("tell its version")?.unwrap_or(vk::API_VERSION_1_0).min(vk::API_VERSION_1_3);
        let application = vk::ApplicationInfo::default().engine_name(c"spirula").api_version(version);
        let mut info = vk::InstanceCreateInfo::default().application_info(&application);
        // Drivers on top of Metal are listed only for those who ask.
        let portability = [khr::portability_enumeration::NAME.as_ptr()];
        if lists(&extensions.doing("list extensions")?, khr::portability_enumeration::NAME) {
            info = info.flags(vk::InstanceCreateFlags::ENUMERATE_PORTABILITY_KHR).enabled_extension_names(&portability);
        }
        // SAFETY: `info` points to live locals, and names only an extension that the loader has.
        match unsafe { loader.create_instance(&info, None) } {
            Err(vk::Result::ERROR_INCOMPATIBLE_DRIVER) => Err(Error::new("there is no Vulkan driver")),
            created => Ok(Instance { functions: created.doing("start")?, version, loader }),
        }
    }

    /// The best device that has Vulkan 1.1, with the index of a queue family that computes.
    pub fn choose_device(&self) -> Result<(vk::PhysicalDevice, vk::PhysicalDeviceProperties, u32)> {
        use vk::PhysicalDeviceType as Kind;
        const PREFERENCE: [Kind; 5] =
            [Kind::DISCRETE_GPU, Kind::INTEGRATED_GPU, Kind::VIRTUAL_GPU, Kind::OTHER, Kind::CPU];
        let instance = &self.functions;
        // SAFETY: the instance is live. Some loaders report "no devices" as a failure.
        let devices = unsafe { instance.enumerate_physical_devices() }.unwrap_or_default();
        let usable = devices.into_iter().filter_map(|device| {
            // SAFETY: the instance listed this device.
            let (properties, families) = unsafe {
                (
                    instance.get_physical_device_properties(device),
                    instance.get_physical_device_queue_family_properties(device),
                )
            };
            let family = families.iter().position(|family| family.queue_flags.contains(vk::QueueFlags::COMPUTE))?;
            (properties.api_version.min(self.version) >= vk::API_VERSION_1_1).then_some((
                device,
                properties,
                family as u32,
            ))
        });
        let best =
            usable.min_by_key(|(_, properties, _)| PREFERENCE.iter().position(|&kind| kind == properties.device_type));
        best.ok_or_else(|| Error::new("there is no Vulkan driver with a device that has Vulkan 1.1 and can compute"))
    }
}

impl Drop for Instance {
    fn drop(&mut self) {
        // SAFETY: the only device made from it belongs to the `Context`, which has destroyed that.
        unsafe { self.functions.destroy_instance(None) };
    }
}

pub(super) fn lists(extensions: &[vk::ExtensionProperties], name: &CStr) -> bool {
    extensions.iter().any(|extension| extension.extension_name_as_c_str() == Ok(name))
}
