//! A compiled binary, loaded with its reflection data, launches as its source does.

#![allow(unsafe_code, reason = "a driver cannot check a binary")]

use spirula::{CompileOptions, ErrorKind, Kernels, Options, Source, Spirv, Target, View, device};

use crate::support;

const SOURCE: &str = "gpu.module @kernels {
  gpu.func @gather(%source: memref<?x?xf32, strided<[?, ?], offset: ?>>, %column: index, %scale: f32,
                   %target: memref<?xf32>) kernel {
    %row = gpu.global_id x
    %value = memref.load %source[%row, %column] : memref<?x?xf32, strided<[?, ?], offset: ?>>
    %scaled = arith.mulf %value, %scale : f32
    memref.store %scaled, %target[%row] : memref<?xf32>
    gpu.return
  }
}";

fn compiled(target: Target, workgroup_size: Option<[u32; 3]>) -> Spirv {
    spirula::compile(
        Source::new("gather.mlir", SOURCE),
        &CompileOptions { target, workgroup_size, checks: true, ..Default::default() },
    )
    .unwrap()
}

#[test]
fn a_binary_has_the_signature_and_the_lines_of_its_source() {
    let has_vulkan = cfg!(feature = "vulkan") && support::has("vulkan");
    let original = Kernels::new(spirula::parse(SOURCE).unwrap(), &Options::new()).unwrap();
    for name in ["cpu", "interpreter"].into_iter().chain(has_vulkan.then_some("vulkan")) {
        for binary in [compiled(CompileOptions::default().target, None), compiled(Target::WebGpu, Some([3, 1, 1]))] {
            // SAFETY: the binary was compiled with checks just now.
            let options = unsafe { Options::new().device(device::open(name).unwrap()).trust_spirv() };
            let kernels = binary.kernels(&options).unwrap();
            let gather = kernels.get("gather").unwrap().block(3);
            assert_eq!(gather.signature().to_string(), original.get("gather").unwrap().signature().to_string());

            let (data, mut target) = ([0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0f32], [0.0f32; 3]);
            let source = View::strided(&data[..], 1, &[3, 2], &[1, 3]).unwrap();
            gather.launch(1, (source.clone(), 1usize, 10.0f32, &mut target)).unwrap();
            assert_eq!(target, [40.0, 50.0, 60.0]);
            let fault = gather.launch(1, (source, 2usize, 10.0f32, &mut target)).unwrap_err();
            assert_eq!(
                (fault.kind(), fault.position().unwrap().to_string()),
                (ErrorKind::OutOfBounds, "gather.mlir:5:14".into())
            );
        }
    }
}

#[test]
fn reflection_data_that_does_not_fit_is_refused() {
    let binary = compiled(CompileOptions::default().target, None);
    let json = binary.reflection_json();
    for (right, wrong, reason) in [
        ("\"write\"", "\"read\"", "described as read-only"),
        ("\"gather\"", "\"scatter\"", "no such entry point"),
        ("\"stride\"", "\"value\"", "not those of a list of arguments"),
        ("\"format_version\": 1", "\"format_version\": 99", "its format is 99"),
        ("\"bytes\": 4", "\"bytes\": 400", "is missing or wrong"),
        ("{", "[", "cannot read"),
    ] {
        let error =
            Kernels::from_reflection("it", &binary.words, &json.replace(right, wrong), &Options::new()).unwrap_err();
        assert!(error.kind() == ErrorKind::InvalidArgument && error.message().contains(reason), "{error}");
    }
}

#[test]
fn a_binary_computes_with_all_64_bits_of_an_index() {
    let text = "gpu.module @kernels {
      gpu.func @square(%n: index, %data: memref<2xindex>) kernel attributes {known_block_size = array<i32: 1, 1, 1>} {
        %square = arith.muli %n, %n : index
        %at = arith.remui %square, %n : index
        memref.store %square, %data[%at] : memref<2xindex>
        %first = memref.load %data[%square] : memref<2xindex>
        gpu.return
      }
    }";
    let square = |options: CompileOptions, n: usize| {
        let binary = spirula::compile(text, &options).unwrap();
        assert_eq!(binary.reflection.entry_points[0].index_bits, 32);
        let mut data = [0i64; 2];
        binary.kernels(&Options::new()).unwrap().get("square").unwrap().launch(1, (n, &mut data)).map(|()| data[0])
    };
    assert_eq!(square(CompileOptions::default(), i32::MAX as usize).unwrap(), i64::from(i32::MAX).pow(2));
    assert_eq!(square(CompileOptions { narrow_index: true, ..Default::default() }, 1 << 16).unwrap(), 0);
    let fault = square(CompileOptions { checks: true, ..Default::default() }, 1 << 16).unwrap_err();
    assert!(fault.message().starts_with("index 2147483647 is out of bounds"), "{fault}");
}
