//! The open device and its queue.

use std::sync::{Mutex, OnceLock};

use ash::vk;
use spirula_ir::ErrorKind;

use super::Doing;
use super::features::{Features, Offer};
use super::heaps::Heaps;
use super::instance::Instance;
use crate::Result;
use crate::runtime::lock;

/// Owns a device, and its instance.
pub(super) struct OwnedDevice {
    pub functions: ash::Device,
    instance: Instance,
}

impl std::ops::Deref for OwnedDevice {
    type Target = ash::Device;

    fn deref(&self) -> &ash::Device {
        &self.functions
    }
}

impl Drop for OwnedDevice {
    fn drop(&mut self) {
        // SAFETY: the `Context` has destroyed its children, and a batch that may still run keeps the context.
        unsafe { self.functions.destroy_device(None) };
    }
}

/// An open device. Whatever is made from it holds an `Arc` of it, so it is destroyed last.
pub(super) struct Context {
    pub properties: vk::PhysicalDeviceProperties,
    /// Whether the device's own memory is the host's, so that copies need no staging.
    pub has_unified_memory: bool,
    pub offer: Offer,
    pub heaps: Heaps,
    pub pipeline_cache: vk::PipelineCache,
    pub queue_family: u32,
    /// How many bits of a timestamp are valid; 0 if the queue has none.
    pub timestamp_bits: u32,
    queue: Mutex<vk::Queue>,
    /// The failure since which no memory of the device can be trusted.
    loss: OnceLock<vk::Result>,
    /// It comes last, so that it outlives the heaps.
    pub device: OwnedDevice,
}

impl Context {
    pub fn open() -> Result<Context> {
        let instance = Instance::create()?;
        let (physical, properties, queue_family) = instance.choose_device()?;
        let features = Features::query(&instance, physical, properties.api_version.min(instance.version))?;
        let offer = features.offer(&properties.limits);
        // SAFETY: the instance listed this device.
        let families = unsafe { instance.functions.get_physical_device_queue_family_properties(physical) };
        let functions = features.create_device(&instance.functions, physical, queue_family)?;
        let device = OwnedDevice { functions, instance };
        let mut context = Context {
            properties,
            has_unified_memory: properties.device_type != vk::PhysicalDeviceType::DISCRETE_GPU,
            offer,
            heaps: Heaps::new(&device.instance.functions, physical, &device),
            pipeline_cache: vk::PipelineCache::null(),
            queue_family,
            timestamp_bits: families[queue_family as usize].timestamp_valid_bits,
            // SAFETY: the device was created with one queue of this family.
            queue: Mutex::new(unsafe { device.get_device_queue(queue_family, 0) }),
            loss: OnceLock::new(),
            device,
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

    /// Fails if the device is lost. Its mapped memory stays readable then, but may hold anything.
    pub fn check_alive(&self) -> Result<()> {
        let Some(code) = self.loss.get() else { return Ok(()) };
        Err(ErrorKind::DeviceLost
            .error(format!("the Vulkan device is lost ({code:?}) with all its buffers, and must be opened again")))
    }

    /// Starts a command buffer. If that fails, it does not run.
    ///
    /// # Safety
    ///
    /// `commands` must be fully recorded, all that it uses must be live until `fence` is signalled,
    /// and that must be unsignalled and not in use.
    pub unsafe fn submit(&self, commands: vk::CommandBuffer, fence: vk::Fence) -> Result<()> {
        self.check_alive()?;
        let commands = [commands];
        let work = [vk::SubmitInfo::default().command_buffers(&commands)];
        // SAFETY: the caller's promise, and the lock gives this thread the queue.
        match unsafe { self.device.queue_submit(*lock(&self.queue), &work, fence) } {
            Err(code @ vk::Result::ERROR_DEVICE_LOST) => {
                self.loss.get_or_init(|| code);
                self.check_alive()
            }
            submitted => submitted.doing("submit commands"),
        }
    }

    /// Waits for submitted commands, and says whether they have ended. If not, they may run on at any
    /// time, so the device counts as lost.
    ///
    /// # Safety
    ///
    /// `fence` must have been submitted.
    pub unsafe fn wait(&self, fence: vk::Fence) -> bool {
        // SAFETY: the caller's promise.
        let Err(code) = (unsafe { self.device.wait_for_fences(&[fence], true, u64::MAX) }) else { return true };
        self.loss.get_or_init(|| code);
        code == vk::Result::ERROR_DEVICE_LOST
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        // SAFETY: no pipeline is being created, as that borrows the context.
        unsafe { self.device.destroy_pipeline_cache(self.pipeline_cache, None) };
    }
}
