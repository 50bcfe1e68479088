//! The instance, the chosen device and its queue.

use std::ffi::CStr;
use std::sync::Mutex;

use ash::{Entry, khr, vk};
use spirula_dialects::spirv::TargetEnv;
use spirula_ir::Error;

use super::Doing;
use super::features::Features;
use crate::Result;
use crate::runtime::lock;

/// Owns an instance, and keeps the loader open as long as that lives.
struct Instance {
    functions: ash::Instance,
    version: u32,
    _loader: Entry,
}

impl Instance {
    fn create() -> Result<Instance> {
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
            created => Ok(Instance { functions: created.doing("start")?, version, _loader: loader }),
        }
    }

    /// The best device that has Vulkan 1.1, with the index of a queue family that computes.
    fn choose_device(&self) -> Result<(vk::PhysicalDevice, vk::PhysicalDeviceProperties, u32)> {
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

/// An open device. Whatever is made from it holds an `Arc` of it, so it is destroyed last.
pub(super) struct Context {
    pub device: ash::Device,
    pub properties: vk::PhysicalDeviceProperties,
    pub memory: vk::PhysicalDeviceMemoryProperties,
    /// Whether the device's own memory is the host's, so that copies need no staging.
    pub has_unified_memory: bool,
    pub largest_allocation: u64,
    /// What kernels may use here.
    pub target: TargetEnv,
    pub pipeline_cache: vk::PipelineCache,
    pub queue_family: u32,
    queue: Mutex<vk::Queue>,
    _instance: Instance,
}

impl Context {
    pub fn open() -> Result<Context> {
        let instance = Instance::create()?;
        let (physical, properties, queue_family) = instance.choose_device()?;
        let features = Features::query(&instance.functions, physical, properties.api_version.min(instance.version))?;
        let target = features.target(&properties.limits);
        let largest_allocation = features.largest_allocation;
        let device = features.create_device(&instance.functions, physical, queue_family)?;
        // SAFETY: the device was created with one queue of this family.
        let (memory, queue) = unsafe {
            (
                instance.functions.get_physical_device_memory_properties(physical),
                device.get_device_queue(queue_family, 0),
            )
        };
        let mut context = Context {
            device,
            properties,
            memory,
            has_unified_memory: properties.device_type != vk::PhysicalDeviceType::DISCRETE_GPU,
            largest_allocation,
            target,
            pipeline_cache: vk::PipelineCache::null(),
            queue_family,
            queue: Mutex::new(queue),
            _instance: instance,
        };
        // SAFETY: the description is of an empty cache.
        let cache = unsafe { context.device.create_pipeline_cache(&Default::default(), None) };
        context.pipeline_cache = cache.doing("create a pipeline cache")?;
        Ok(context)
    }

    pub fn description(&self) -> String {
        let name = self.properties.device_name_as_c_str().unwrap_or_default().to_string_lossy();
        let version = self.properties.api_version;
        format!("{name}, Vulkan {}.{}", vk::api_version_major(version), vk::api_version_minor(version))
    }

    /// Runs a command buffer to its end.
    ///
    /// # Safety
    ///
    /// `commands` must be fully recorded, all that it uses must be live, and `fence` must be
    /// unsignalled and not in use.
    pub unsafe fn execute(&self, commands: vk::CommandBuffer, fence: vk::Fence) -> Result<()> {
        let commands = [commands];
        let queue = lock(&self.queue);
        // SAFETY: the caller's promise, and the lock gives this thread the queue.
        unsafe { self.device.queue_submit(*queue, &[vk::SubmitInfo::default().command_buffers(&commands)], fence) }
            .doing("submit commands")?;
        drop(queue);
        // SAFETY: the fence was just submitted, and is reset only once it is signalled.
        unsafe {
            self.device.wait_for_fences(&[fence], true, u64::MAX).and_then(|()| self.device.reset_fences(&[fence]))
        }
        .doing("run commands")
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        // SAFETY: every other child of the device has been destroyed, and `execute` leaves no work running.
        unsafe {
            self.device.destroy_pipeline_cache(self.pipeline_cache, None);
            self.device.destroy_device(None);
        }
    }
}
