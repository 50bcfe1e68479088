//! Kernels from the typed builder, on each device.

use spirula::builder::{Bf16, F16, Kernel, ModuleBuilder, Val, X};
use spirula::dialects::math::MathBuild;
use spirula::{Captured, Kernels, Options, ViewMut, device};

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
fn a_workgroup_finds_its_extremes() {
    let body = |k: &Kernel| {
        let (table, thread) = (k.array::<i32, 2>(), k.thread_id(X));
        let mine = table.get((thread, 0));
        table.set((thread, 0), mine.block_max() - mine.block_min());
        table.set((thread, 1), mine.cast::<u32>().block_max().cast::<i32>() + mine.cast::<f32>().block_min().cast());
    };
    on_each_device(3, body, |kernel| {
        let mut table = [4, 0, -2, 0, -9, 0];
        kernel.launch(1, (ViewMut::new(&mut table, &[3, 2]).unwrap(),)).unwrap();
        assert_eq!(table, [13, -11, 13, -11, 13, -11]);
    });
}

#[test]
fn bits_can_be_read_and_set() {
    let body = |k: &Kernel| {
        let (out, x) = (k.buffer::<u32>(), k.scalar::<f32>());
        let mut bits = x.to_bits();
        bits ^= 0x8000_0000;
        let even = k.raw::<f32>(|b| b.roundeven(x.raw()));
        let results = [
            Val::<f32>::from_bits(bits).clamp(0.0, 2.0).cast(),
            (-even).cast(),
            bits.count_ones(),
            bits.leading_zeros(),
            bits.trailing_zeros(),
            (x.erf().lt(-0.999) & !x.is_nan()).cast(),
        ];
        results.into_iter().enumerate().for_each(|(index, result)| out.set(index, result));
        out.fetch_or(6, k.constant(1u32) << k.thread_id(X).cast::<u32>());
    };
    on_each_device(1, body, |kernel| {
        let mut out = [6u32; 7];
        kernel.launch(1, (&mut out[..], -2.5f32)).unwrap();
        assert_eq!(out, [2, 2, 2, 1, 21, 1, 7]);
    });
}

#[test]
fn a_kernel_prints_and_asserts() {
    let module = ModuleBuilder::new().kernel("noisy", [2, 1, 1], |k| {
        let (thread, most) = (k.thread_id(X), k.scalar::<usize>());
        k.print("%d of %d: %.0f\n", (thread, k.block_dim(X), most.cast::<f64>()));
        k.assert(thread.lt(most), "too many threads");
    });
    let printed = Captured::new();
    let kernels = Kernels::new(module.finish(), &Options::new().output(printed.clone())).unwrap();
    kernels.get("noisy").unwrap().launch(1, (5_000_000_000usize,)).unwrap();
    assert_eq!(printed.take(), "0 of 2: 5000000000\n1 of 2: 5000000000\n");
    let fault = kernels.get("noisy").unwrap().launch(1, (1usize,)).unwrap_err();
    assert!(fault.message().starts_with("assertion failed: too many threads"), "{fault}");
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

#[test]
fn an_empty_workgroup_is_refused() {
    let module = ModuleBuilder::new().kernel("idle", [64, 0, 0], |_| {});
    let error = Kernels::new(module.finish(), &Options::new()).unwrap_err();
    assert_eq!(error.message(), "'gpu.func' op needs at least one thread along each axis of its workgroups");
}

#[test]
fn a_slice_for_an_array_is_told_to_get_a_shape() {
    let body = |k: &Kernel| k.array::<f32, 2>().set([0, 0], 1.0);
    on_each_device(1, body, |kernel| {
        let error = kernel.launch(1, (&mut [0.0f32; 4],)).unwrap_err();
        assert!(error.to_string().contains("help: give it a shape"), "{error}");
    });
}

#[test]
fn floats_of_16_bits_round_each_result() {
    let body = |k: &Kernel| {
        let (halves, out) = (k.buffer::<F16>(), k.buffer::<f32>());
        let sum = halves.get(0) + F16::from_f32(1.0);
        halves.set(1, sum);
        out.set(0, sum.cast());
        out.set(1, (halves.get(0).cast::<Bf16>() * Bf16::from_f32(3.0)).cast());
    };
    on_each_device(1, body, |kernel| {
        let (mut halves, mut out) = ([F16::from_f32(2050.0).0, 0], [0.0f32; 2]);
        kernel.launch(1, (&mut halves, &mut out)).unwrap();
        assert_eq!((F16(halves[1]).to_f32(), out), (2052.0, [2052.0, 6144.0]));
    });
}

#[test]
fn lanes_of_a_subgroup_exchange_values() {
    let body = |k: &Kernel| {
        let (out, lane) = (k.array::<u32, 2>(), k.lane_id());
        let own = lane.cast::<u32>() + 10;
        let votes = own.eq(12).subgroup_any().cast::<u32>() + own.eq(12).subgroup_all().cast::<u32>() * 2;
        let results =
            [own.subgroup_sum(), own.subgroup_max(), own.shuffle_xor(1), own.shuffle(2), own.subgroup_first(), votes];
        results.into_iter().enumerate().for_each(|(column, result)| out.set((lane, column), result));
    };
    // Every device's subgroups have at least four lanes.
    on_each_device(4, body, |kernel| {
        let mut out = [0u32; 24];
        kernel.launch(1, (ViewMut::new(&mut out[..], &[4, 6]).unwrap(),)).unwrap();
        assert_eq!(out[18..], [46, 13, 12, 12, 10, 1]);
    });
}
