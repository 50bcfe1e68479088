//! What only other drivers would show, on whatever driver is here with its properties or functions changed.

use super::*;

fn device(change: impl FnOnce(&mut Context)) -> Option<Vulkan> {
    let Ok(mut context) = Context::open() else {
        assert_ne!(std::env::var("CI").as_deref(), Ok("true"), "CI needs a Vulkan driver");
        eprintln!("skipped: there is no Vulkan driver");
        return None;
    };
    change(&mut context);
    Some(Vulkan::new(context))
}

fn replace_functions(context: &mut Context, change: impl FnOnce(&mut ash::DeviceFnV1_0)) {
    let device = &mut context.device.functions;
    let (mut core, v11, v12, v13) = (device.fp_v1_0().clone(), device.fp_v1_1(), device.fp_v1_2(), device.fp_v1_3());
    change(&mut core);
    *device = ash::Device::from_parts_1_3(device.handle(), core, v11.clone(), v12.clone(), v13.clone());
}

#[test]
fn data_survives_staging() {
    let Some(device) = device(|context| context.has_unified_memory = false) else { return };
    let written: Vec<u8> = (0..buffer::STAGING_BYTES + 1001).map(|index| (index % 251) as u8).collect();
    let memory = device.allocate(written.len() + 10).unwrap();
    memory.write(3, &written).unwrap();
    let mut read = vec![1; written.len() + 10];
    memory.read(0, &mut read).unwrap();
    assert!(read == [&[0; 3], &written[..], &[0; 7]].concat());
}

#[test]
fn thousands_of_buffers_share_a_few_allocations() {
    let Some(device) = device(|context| context.properties.limits.max_memory_allocation_count = 3) else { return };
    let buffers: Vec<_> = (0..10_000).map(|_| device.allocate(100).unwrap()).collect();
    (0u32..).zip(&buffers).for_each(|(number, buffer)| buffer.write(96, &number.to_le_bytes()).unwrap());
    for (number, buffer) in (0u32..).zip(&buffers) {
        let mut bytes = [1; 8];
        buffer.read(92, &mut bytes).unwrap();
        assert_eq!(u64::from_le_bytes(bytes), u64::from(number) << 32);
    }
    let large: Result<Vec<_>> = (0..3).map(|_| device.allocate(17 << 20)).collect();
    assert!(large.err().unwrap().to_string().contains("maxMemoryAllocationCount, which is 3"));
}

#[test]
fn reused_memory_is_zeroed() {
    let Some(device) = device(|_| {}) else { return };
    device.allocate(64).unwrap().write(0, &[7; 64]).unwrap();
    let mut bytes = [1; 64];
    device.allocate(64).unwrap().read(0, &mut bytes).unwrap();
    assert_eq!(bytes, [0; 64]);
}

#[test]
fn the_buffers_of_a_lost_device_cannot_be_read() {
    extern "system" fn lose(_: vk::Queue, _: u32, _: *const vk::SubmitInfo, _: vk::Fence) -> vk::Result {
        vk::Result::ERROR_DEVICE_LOST
    }
    let Some(device) = device(|context| replace_functions(context, |core| core.queue_submit = lose)) else { return };
    let buffer = Arc::new(buffer::Buffer::on_host(&device.context, 4).unwrap());
    let memory = DeviceMemory { buffer: buffer.clone(), batches: device.batches.clone() };
    memory.read(0, &mut [0; 4]).unwrap();
    for failure in [device.batches.run(|batch| batch.zero(&buffer)), memory.read(0, &mut [0; 4])] {
        assert!(failure.unwrap_err().message().contains("device is lost"));
    }
}

#[test]
fn commands_that_may_still_run_keep_what_they_use() {
    extern "system" fn fail(_: vk::Device, _: u32, _: *const vk::Fence, _: vk::Bool32, _: u64) -> vk::Result {
        vk::Result::ERROR_OUT_OF_HOST_MEMORY
    }
    let Some(device) = device(|context| replace_functions(context, |core| core.wait_for_fences = fail)) else { return };
    let buffer = Arc::new(buffer::Buffer::on_device(&device.context, 4).unwrap());
    let failure = device.batches.run(|batch| batch.zero(&buffer)).unwrap_err();
    assert!(failure.message().contains("ERROR_OUT_OF_HOST_MEMORY"));
    assert_eq!(Arc::strong_count(&buffer), 2);
    // SAFETY: no other thread has this device.
    unsafe { device.context.device.device_wait_idle() }.unwrap();
}

#[test]
fn wide_integers_are_exchanged_only_where_the_device_can() {
    let Some(device) = device(|context| context.offer.exchanges_wide_integers = false) else { return };
    let load = |ty: &str| {
        let text = format!(
            "gpu.module @kernels {{ gpu.func @sum(%value: {ty}, %total: memref<{ty}>) kernel {{
               %sum = gpu.subgroup_reduce add %value : ({ty}) -> {ty}
               memref.store %sum, %total[] : memref<{ty}>
               gpu.return
             }} }}"
        );
        device
            .load(Module::parse(text, spirula_dialects::registry(), Default::default()).unwrap(), &Options::new())
            .map(drop)
    };
    load("i32").unwrap();
    assert!(load("i64").unwrap_err().message().contains("shaderSubgroupExtendedTypes"));
}

#[test]
fn slow_launches_go_in_short_batches() {
    use std::sync::OnceLock;
    use std::sync::atomic::{AtomicU32, Ordering};
    static REAL_WAIT: OnceLock<vk::PFN_vkWaitForFences> = OnceLock::new();
    static BATCHES: AtomicU32 = AtomicU32::new(0);
    unsafe extern "system" fn slow_wait(
        device: vk::Device,
        count: u32,
        fences: *const vk::Fence,
        all: vk::Bool32,
        timeout: u64,
    ) -> vk::Result {
        BATCHES.fetch_add(1, Ordering::Relaxed);
        std::thread::sleep(std::time::Duration::from_millis(100));
        // SAFETY: the caller's arguments are passed on.
        unsafe { REAL_WAIT.get().unwrap()(device, count, fences, all, timeout) }
    }
    let slow_down =
        |core: &mut ash::DeviceFnV1_0| _ = REAL_WAIT.set(std::mem::replace(&mut core.wait_for_fences, slow_wait));
    let Some(device) = device(|context| replace_functions(context, slow_down)) else { return };
    let text = "gpu.module @kernels { gpu.func @idle() kernel attributes {known_block_size = array<i32: 1, 1, 1>} { gpu.return } }";
    let module = Module::parse(text, spirula_dialects::registry(), Default::default()).unwrap();
    let (program, mut queue) = (device.load(module, &Options::new()).unwrap().into(), device.queue().unwrap());
    let launch = crate::runtime::Launch {
        kernel: 0,
        grid: [1; 3],
        block: [1; 3],
        shared_bytes: 0,
        words: &[],
        bindings: &[],
        cancel: None,
    };
    let earlier = BATCHES.load(Ordering::Relaxed);
    // SAFETY: the kernel takes no arguments.
    (0..12).for_each(|_| unsafe { queue.launch(&program, &launch) }.unwrap());
    assert!(BATCHES.load(Ordering::Relaxed) >= earlier + 3);
}

#[test]
fn a_call_with_static_shapes_is_recorded_once() {
    use std::sync::OnceLock;
    use std::sync::atomic::{AtomicU32, Ordering};
    static REAL_END: OnceLock<vk::PFN_vkEndCommandBuffer> = OnceLock::new();
    static RECORDED: AtomicU32 = AtomicU32::new(0);
    unsafe extern "system" fn counted_end(commands: vk::CommandBuffer) -> vk::Result {
        RECORDED.fetch_add(1, Ordering::Relaxed);
        // SAFETY: the caller's argument is passed on.
        unsafe { REAL_END.get().unwrap()(commands) }
    }
    let count =
        |core: &mut ash::DeviceFnV1_0| _ = REAL_END.set(std::mem::replace(&mut core.end_command_buffer, counted_end));
    let Some(device) = device(|context| {
        context.has_unified_memory = false;
        replace_functions(context, count);
    }) else {
        return;
    };
    let text = "func.func @square_of_difference(%x: tensor<2x2xi32>, %y: tensor<2x2xi32>) -> tensor<2x2xi32> {
      %d = arith.subi %x, %y : tensor<2x2xi32>
      %z = linalg.matmul ins(%d, %d : tensor<2x2xi32>, tensor<2x2xi32>) outs(%y : tensor<2x2xi32>) -> tensor<2x2xi32>
      return %z : tensor<2x2xi32>
    }";
    let module = Module::parse(text, spirula_dialects::registry(), Default::default()).unwrap();
    let engine = crate::Engine::new(module, &Options::new().device(Arc::new(device))).unwrap();
    let function = engine.function::<(&[i32], &[i32]), crate::Array<i32>>("square_of_difference").unwrap();
    let recordings_of_call = |n: i32| {
        let earlier = RECORDED.load(Ordering::Relaxed);
        assert_eq!(function.call((&[n + 1, 2, 3, n + 4], &[1, 2, 3, 4])).unwrap().data, [n * n + 1, 2, 3, n * n + 4]);
        RECORDED.load(Ordering::Relaxed) - earlier
    };
    assert!(recordings_of_call(0) > 0);
    // On a busy machine a slow batch may split the next ones.
    assert!((1..20).filter(|&n| recordings_of_call(n) == 0).count() >= 10);
}
