//! Kernels from the typed builder, on each device.

use spirula::builder::{Kernel, ModuleBuilder, X};
use spirula::{Kernels, Options, device};

use crate::support;

fn on_each_device(block: u32, body: fn(&Kernel), check: impl Fn(spirula::jit::Kernel)) {
    let has_vulkan = cfg!(feature = "vulkan") && support::has("vulkan");
    for name in ["cpu", "interpreter"].into_iter().chain(has_vulkan.then_some("vulkan")) {
        let module = ModuleBuilder::new().kernel("test", [block, 1, 1], body).finish();
        let kernels = Kernels::new(module, &Options::new().device(device::open(name).unwrap())).unwrap();
        check(kernels.get("test").unwrap());
    }
}

#[test]
fn signedness_follows_the_rust_type() {
    let body = |k: &Kernel| {
        let (out, x) = (k.buffer::<i32>(), k.scalar::<i32>());
        let unsigned = x.cast::<u32>();
        let results =
            [x / 2, x >> 1, (unsigned >> 28).cast(), x.max(1), unsigned.max(1).cast(), x.cast::<u8>().cast(), -x % 4];
        results.into_iter().enumerate().for_each(|(index, result)| out.set(index, result));
        out.set(7, (x.cast::<f32>() * 1.5).abs().cast::<usize>().cast());
    };
    on_each_device(1, body, |kernel| {
        let mut out = [0i32; 8];
        kernel.launch(1, (&mut out[..], -7)).unwrap();
        assert_eq!(out, [-3, -4, 15, 1, -7, 249, 3, 10]);
    });
}

#[test]
fn loops_and_branches_carry_values() {
    let body = |k: &Kernel| {
        let (steps, start) = (k.buffer::<u32>(), k.global_id(X));
        let (_, count) = k.loop_while(
            (start.cast::<u32>() + 1, k.constant(0u32)),
            |(n, _)| n.ne(1),
            |(n, count)| (k.if_else((n & 1).eq(0), || n / 2, || 3 * n + 1), count + 1),
        );
        steps.set(start, k.fold_by(0, 6, 2, count, |index, sum| sum + index.cast() * 100u32));
    };
    on_each_device(4, body, |kernel| {
        let mut steps = [0u32; 8];
        kernel.launch(2, (&mut steps[..],)).unwrap();
        assert_eq!(steps, [600, 601, 607, 602, 605, 608, 616, 603]);
    });
}

#[test]
fn threads_work_together() {
    let body = |k: &Kernel| {
        let (staged, thread) = (k.shared::<u32, 1>([8]), k.thread_id(X));
        let (data, total) = (k.buffer::<u32>(), k.buffer::<u32>());
        staged.set(thread, data.get(k.global_id(X)));
        k.barrier();
        data.set(k.global_id(X), staged.get(7 - thread));
        let sum = staged.get(thread).block_sum();
        k.when(thread.eq(0), || _ = total.fetch_add(0, sum));
    };
    on_each_device(8, body, |kernel| {
        let (mut data, mut total) = ((0..16).collect::<Vec<u32>>(), [0u32]);
        kernel.launch(2, (&mut data, &mut total[..])).unwrap();
        assert_eq!((&data[6..10], total), (&[1, 0, 15, 14][..], [120]));
    });
}

#[test]
fn a_store_out_of_bounds_names_its_rust_line() {
    const LINE: u32 = line!() + 1;
    let body = |k: &Kernel| k.buffer::<f32>().set(k.global_id(X), 1.0);
    on_each_device(4, body, |kernel| {
        let fault = kernel.launch(1, (&mut [0.0f32; 3][..],)).unwrap_err();
        assert!(fault.message().contains("index 3 is out of bounds"), "{fault}");
        assert_eq!(fault.position().map(|at| (at.file.as_str(), at.line)), Some((file!(), LINE)));
    });
}

#[test]
fn a_value_that_escapes_its_branch_is_refused() {
    let module = ModuleBuilder::new().kernel("leak", [1, 1, 1], |k| {
        let (data, mut escaped) = (k.buffer::<f32>(), None);
        k.when(data.len().gt(0), || escaped = Some(data.get(0)));
        data.set(1, escaped.unwrap());
    });
    let error = spirula::compile_module(module.finish(), &Default::default()).unwrap_err();
    assert_eq!(error.message(), "operand #0 does not dominate this use");
}
