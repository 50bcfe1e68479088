//! Kernels without a host program, on each device that this machine has.

use std::sync::Arc;

use spirula::device::{self, Device};
use spirula::{Buffer, Captured, Engine, Kernels, Options, View, ViewMut};

use crate::support;

const KERNELS: &str = r#"
module attributes {gpu.container_module} {
  gpu.module @kernels {
    gpu.func @scale(%source: memref<?xi32>, %target: memref<?xi32>, %factor: i32) kernel
        attributes {known_block_size = array<i32: 4, 1, 1>} {
      %i = gpu.global_id x
      %value = memref.load %source[%i] : memref<?xi32>
      %scaled = arith.muli %value, %factor : i32
      memref.store %scaled, %target[%i] : memref<?xi32>
      gpu.return
    }
    gpu.func @transpose(%source: memref<?x?xf32>, %target: memref<?x?xf32>) kernel {
      %row = gpu.global_id y
      %column = gpu.global_id x
      %value = memref.load %source[%row, %column] : memref<?x?xf32>
      memref.store %value, %target[%column, %row] : memref<?x?xf32>
      gpu.return
    }
    gpu.func @greet(%number: i32) kernel {
      gpu.printf "hello %d\n", %number : i32
      gpu.return
    }
  }
  func.func @times_six(%source: memref<?xi32>, %target: memref<?xi32>, %groups: index) {
    %one = arith.constant 1 : index
    %four = arith.constant 4 : index
    %two = arith.constant 2 : i32
    %three = arith.constant 3 : i32
    gpu.launch_func @kernels::@scale blocks in (%groups, %one, %one) threads in (%four, %one, %one)
        args(%source : memref<?xi32>, %target : memref<?xi32>, %two : i32)
    gpu.launch_func @kernels::@scale blocks in (%groups, %one, %one) threads in (%four, %one, %one)
        args(%target : memref<?xi32>, %target : memref<?xi32>, %three : i32)
    return
  }
}"#;

fn devices() -> impl Iterator<Item = Arc<dyn Device>> {
    device::names().filter(|&name| name != "vulkan" || support::has("vulkan")).map(|name| device::open(name).unwrap())
}

fn kernels(options: &Options) -> Kernels {
    Kernels::new(spirula::parse(KERNELS).unwrap(), options).unwrap()
}

#[test]
fn kernels_run_on_slices_and_views() {
    for device in devices() {
        let kernels = kernels(&Options::new().device(device));
        let mut scaled = [0; 8];
        kernels.get("scale").unwrap().launch(2, (&[1, 2, 3, 4, 5, 6, 7, 8], &mut scaled, -2)).unwrap();
        assert_eq!(scaled, [-2, -4, -6, -8, -10, -12, -14, -16]);

        let (source, mut target) = ([1.0, 2.0, 3.0, 4.0, 5.0, 6.0], [0.0f32; 6]);
        let arguments = (View::<f32>::new(&source, &[2, 3]).unwrap(), ViewMut::new(&mut target, &[3, 2]).unwrap());
        kernels.get("kernels::transpose").unwrap().block([3, 1]).launch([1, 2], arguments).unwrap();
        assert_eq!(target, [1.0, 4.0, 2.0, 5.0, 3.0, 6.0]);
    }
}

#[test]
fn buffers_stay_on_the_device_between_launches() {
    for device in devices() {
        let (mut a, mut b) = (Buffer::new(&device, &[1, 2, 3, 4]).unwrap(), Buffer::<i32>::zeroed(&device, 4).unwrap());
        let kernels = kernels(&Options::new().device(device));
        let scale = kernels.get("scale").unwrap();
        scale.launch(1, (&a, &mut b, 10)).unwrap();
        scale.launch(1, (&b, &mut a, 10)).unwrap();
        assert_eq!(a.read().unwrap(), [100, 200, 300, 400]);
    }
}

#[test]
fn a_fault_names_the_block_and_the_thread() {
    for device in devices() {
        let kernels = kernels(&Options::new().device(device));
        let scale = kernels.get("scale").unwrap();
        let error = scale.launch(2, (&[0; 8], &mut [0; 7], 1)).unwrap_err();
        assert_eq!(error.position().unwrap().line, 9);
        let text = error.to_string();
        assert!(
            ["index 7", "size 7", "block (1, 0, 0)", "thread (3, 0, 0)"].iter().all(|part| text.contains(part)),
            "{text}"
        );
        scale.launch(2, (&[0; 8], &mut [0; 8], 1)).unwrap();
    }
}

#[test]
fn kernels_print_to_the_output() {
    for device in devices() {
        let printed = Captured::new();
        kernels(&Options::new().device(device).output(printed.clone()))
            .get("greet")
            .unwrap()
            .block(1)
            .launch(1, (7,))
            .unwrap();
        assert_eq!(printed.take(), "hello 7\n");
    }
}

#[test]
fn host_code_launches_on_the_callers_slices() {
    for device in devices() {
        let engine = Engine::new(spirula::parse(KERNELS).unwrap(), &Options::new().device(device)).unwrap();
        let times_six = engine.function::<(&[i32], &mut [i32], usize), ()>("times_six").unwrap();
        let mut target = [0; 4];
        times_six.call((&[1, 2, 3, 4], &mut target, 1)).unwrap();
        assert_eq!(target, [6, 12, 18, 24]);
        assert!(times_six.call((&[1, 2, 3, 4], &mut target, 2)).unwrap_err().message().contains("out of bounds"));
    }
}

#[test]
fn wrong_arguments_are_refused() {
    let kernels = kernels(&Options::new());
    let scale = kernels.get("scale").unwrap();
    let refusals = [
        (scale.launch(1, (&[0; 4], &mut [0; 4])), "'scale' takes 3 arguments, but is given 2"),
        (scale.launch(1, (&[0; 4], &[0; 4], 1)), "argument 1 may be written, but is passed as read-only"),
        (scale.launch(1, (&[0f32; 4], &mut [0; 4], 1)), "argument 0 must be memref<?xi32>, but is 4 elements of f32"),
        (scale.launch(1, (&[0; 4], &mut [0; 4], 1.0)), "argument 2 must be i32, but is f64"),
        (kernels.get("greet").unwrap().launch(1, (1,)), "the kernel 'greet' does not fix its workgroup size"),
        (kernels.get("scales").map(drop), "there is no kernel named 'scales'"),
    ];
    for (result, message) in refusals {
        assert_eq!(result.unwrap_err().message(), message);
    }
    assert!(scale.block(8).launch(1, (&[0; 8], &mut [0; 8], 1)).unwrap_err().message().contains("[4, 1, 1]"));
}

#[test]
fn a_kernel_gives_the_same_with_each_of_many_block_sizes() {
    const SIDE: usize = 120;
    let kernels = kernels(&Options::new());
    let source: Vec<f32> = (0..SIDE * SIDE).map(|at| at as f32).collect();
    let expected: Vec<f32> = (0..SIDE * SIDE).map(|at| source[at % SIDE * SIDE + at / SIDE]).collect();
    for width in [1, 2, 3, 4, 5, 6, 8, 10, 12, 15, 20, 3, 8] {
        let mut target = vec![0.0f32; SIDE * SIDE];
        let views = (View::new(&source[..], &[SIDE; 2]).unwrap(), ViewMut::new(&mut target, &[SIDE; 2]).unwrap());
        kernels.get("transpose").unwrap().block([width, 2]).launch([SIDE / width, SIDE / 2], views).unwrap();
        assert!(target == expected, "with blocks of {width} by 2");
    }
}

#[test]
fn a_kernel_is_extracted_with_just_what_it_reaches() {
    let module_of = |symbols: &str| spirula::parse(format!("gpu.module @kernels {{ {symbols} }}")).unwrap();
    let helper = |name: &str| format!("func.func @{name}(%x: i32) {{ cf.br ^end(%x : i32)\n^end(%y: i32): return }}");
    let kernel = |name: &str, callee: &str| {
        format!("gpu.func @{name}(%x: i32) kernel {{ func.call @{callee}(%x) : (i32) -> ()\ngpu.return }}")
    };
    let whole = module_of(&[helper("f"), helper("g"), kernel("a", "f"), kernel("b", "g")].join("\n"));
    let kernels = spirula::lowering::kernels::list(&whole, whole.root());
    let mut part = whole.extract(&spirula::lowering::kernels::with_symbols(&whole, &kernels)[1]);
    part.verify().unwrap();
    assert_eq!(part.to_string(), module_of(&[kernel("b", "g"), helper("g")].join("\n")).to_string());
}

#[test]
fn opencl_gets_the_least_version_of_spirv() {
    let module = spirula::parse("gpu.module @kernels { gpu.func @idle() kernel { gpu.return } }").unwrap();
    let options = spirula::CompileOptions { target: "opencl".parse().unwrap(), ..Default::default() };
    assert_eq!(spirula::compile_module(module, &options).unwrap().words[1], 0x0001_0000);
}
