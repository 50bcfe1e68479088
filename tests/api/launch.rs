//! Kernels without a host program: from Rust, and by `spirula launch` on `.npy` files.

use std::path::Path;

use spirula::{Buffer, Kernels, Options};

const ADD_ROWS: &str = "
gpu.module @kernels {
  gpu.func @add_rows(%data: memref<?x3xi32>, %factor: i32) kernel {
    %row = gpu.global_id y
    %column = gpu.global_id x
    %number = arith.index_cast %row : index to i32
    %term = arith.muli %number, %factor : i32
    %old = memref.load %data[%row, %column] : memref<?x3xi32>
    %new = arith.addi %old, %term : i32
    memref.store %new, %data[%row, %column] : memref<?x3xi32>
    gpu.return
  }
}";

const STORE_VECTOR: &str = "
gpu.module @kernels {
  gpu.func @store(%data: memref<2x3xi32>, %lanes: vector<3xi32>) kernel {
    %row = gpu.global_id y
    %column = gpu.global_id x
    %lane = vector.extract %lanes[%column] : i32 from vector<3xi32>
    memref.store %lane, %data[%row, %column] : memref<2x3xi32>
    gpu.return
  }
}";

pub fn npy(dtype: &str, fortran_order: &str, shape: &str, elements: &[[u8; 4]]) -> Vec<u8> {
    let header =
        format!("{:117}\n", format!("{{'descr': '{dtype}', 'fortran_order': {fortran_order}, 'shape': {shape}, }}"));
    [b"\x93NUMPY\x01\x00\x76\x00", header.as_bytes(), elements.as_flattened()].concat()
}

/// The saved array, or the error.
fn launch(kernel: &str, array: &[u8], factor: &str) -> Result<Vec<u8>, String> {
    let folder = tempfile::tempdir().unwrap();
    let path = |name: &str| folder.path().join(Path::new(name));
    std::fs::write(path("kernel.mlir"), kernel).and_then(|()| std::fs::write(path("data.npy"), array)).unwrap();
    let arguments = "launch kernel.mlir --groups 1,2 --block 3 --save out --arg data.npy --arg".split(' ');
    let mut spirula = crate::support::spirula();
    let output = spirula.current_dir(&folder).args(arguments).arg(factor).output().unwrap();
    std::fs::read(path("out/arg0.npy")).map_err(|_| String::from_utf8(output.stderr).unwrap())
}

#[test]
fn an_array_is_saved_in_the_format_in_which_it_came() {
    let plain = |numbers: [i32; 6]| npy("<i4", "False", "(2, 3)", &numbers.map(i32::to_le_bytes));
    assert_eq!(launch(ADD_ROWS, &plain([1, 2, 3, 4, 5, 6]), "-10"), Ok(plain([1, 2, 3, -6, -5, -4])));
    let unusual = |numbers: [u32; 6]| npy(">u4", "True", "(2, 3)", &numbers.map(u32::to_be_bytes));
    assert_eq!(launch(ADD_ROWS, &unusual([1, 4, 2, 5, 3, 6]), "0x100"), Ok(unusual([1, 260, 2, 261, 3, 262])));
}

#[test]
fn a_buffer_needs_a_shape_to_stand_for_a_matrix() {
    let device = spirula::device::open("cpu").unwrap();
    let kernels = Kernels::new(spirula::parse(ADD_ROWS).unwrap(), &Options::new().device(device.clone())).unwrap();
    let kernel = kernels.get("add_rows").unwrap().block(3);
    let flat = || Buffer::new(&device, &[1, 2, 3, 4, 5, 6]).unwrap();
    assert!(kernel.launch([1, 2], (&mut flat(), 10)).unwrap_err().message().contains("must be memref<?x3xi32>"));
    assert!(flat().with_shape(&[4, 3]).is_err());

    let mut rows = flat().with_shape(&[2, 3]).unwrap();
    kernel.launch([1, 2], (&mut rows, 10)).unwrap();
    assert_eq!(rows.read().unwrap(), [1, 2, 3, 14, 15, 16]);
}

#[test]
fn wrong_data_is_refused_with_what_was_expected() {
    let zeros = |dtype, shape| npy(dtype, "False", shape, &[[0; 4]; 6]);
    for (array, factor, message) in [
        (zeros("<f4", "(2, 3)"), "1", "argument 0 takes int32, but data.npy holds float32"),
        (zeros("<i4", "(3, 2)"), "1", "must be memref<?x3xi32>, but is elements of i32 with the shape [3, 2]"),
        (zeros("<i4", "(9, 3)"), "1", "the shape [9, 3] takes 108 bytes, but 24 follow the header"),
        (zeros("<U1", "(6,)"), "1", "programs cannot take elements of type '<U1'"),
        (zeros("<i4", "(2, 3)"), "1.5", "argument 1 must be a number of type i32, but is '1.5'"),
        (b"1, 2, 3".to_vec(), "1", "not a .npy file"),
    ] {
        let error = launch(ADD_ROWS, &array, factor).unwrap_err();
        assert!(error.contains(message), "{error}");
    }
}

#[test]
fn a_vector_is_given_lane_by_lane() {
    let array = |numbers: [i32; 6]| npy("<i4", "False", "(2, 3)", &numbers.map(i32::to_le_bytes));
    assert_eq!(launch(STORE_VECTOR, &array([0; 6]), "-1,2, 0x10"), Ok(array([-1, 2, 16, -1, 2, 16])));
    let error = launch(STORE_VECTOR, &array([0; 6]), "1,2").unwrap_err();
    assert!(error.contains("argument 1 must be 3 numbers of type i32"), "{error}");
}

/// Launches a kernel that writes to a buffer of `element`s, on 24 bytes of `dtype`. Gives the error.
fn refusal(element: &str, dtype: &str, as_shader: bool) -> Option<String> {
    let text = format!(
        "gpu.module @kernels {{ gpu.func @copy(%data: memref<2x{element}>) kernel
           attributes {{known_block_size = array<i32: 1, 1, 1>}} {{
           %c0 = arith.constant 0 : index
           %c1 = arith.constant 1 : index
           %first = memref.load %data[%c0] : memref<2x{element}>
           memref.store %first, %data[%c1] : memref<2x{element}>
           gpu.return }} }}"
    );
    let kernel = match as_shader {
        true => spirula::backend::spirv::to_bytes(&spirula::compile(text, &Default::default()).unwrap().words),
        false => text.replace("2x", "?x").into_bytes(),
    };
    let count = 24 / dtype[2..].parse::<usize>().unwrap();
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("kernel"), kernel).unwrap();
    std::fs::write(folder.path().join("data.npy"), npy(dtype, "False", &format!("({count},)"), &[[0; 4]; 6])).unwrap();
    let mut spirula = crate::support::spirula();
    let output =
        spirula.current_dir(&folder).args("launch kernel --groups 1 --arg data.npy".split(' ')).output().unwrap();
    (!output.status.success()).then(|| String::from_utf8(output.stderr).unwrap())
}

#[test]
fn data_of_another_type_is_refused() {
    let all = ["|b1", "|u1", "|i1", "<i2", "<u2", "<f2", "<V2", "<i4", "<u4", "<f4", "<i8", "<f8"];
    for (element, as_shader, welcome) in [
        ("f16", false, &["<f2"][..]),
        ("bf16", false, &["<u2", "<V2"]),
        ("i16", false, &["<i2", "<u2"]),
        ("i1", false, &["|b1", "|u1"]),
        ("f32", true, &["|u1", "<f4"]),
        ("i32", true, &["|u1", "<i4", "<u4"]),
        ("i64", true, &["|u1", "<i4", "<u4", "<i8"]),
    ] {
        let taken: Vec<_> = all.into_iter().filter(|dtype| refusal(element, dtype, as_shader).is_none()).collect();
        assert_eq!(taken, welcome, "{element}");
    }
    assert_eq!(
        refusal("f32", "<f8", true).unwrap(),
        "error: argument 0 takes float32, but data.npy holds float64\nhelp: convert it with \
         `array.astype(numpy.float32)`, or pass its bytes as they are with `array.view(numpy.uint8)`\n"
    );
}

#[test]
fn all_arrays_are_saved_or_none() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name: &str| folder.path().join(name);
    let kernel = "gpu.module @kernels { gpu.func @idle(%a: memref<1xi32>, %b: memref<1xi32>) kernel { gpu.return } }";
    std::fs::write(path("kernel.mlir"), kernel).unwrap();
    std::fs::write(path("a.npy"), npy("<i4", "False", "(1,)", &[[1; 4]])).unwrap();
    std::fs::create_dir_all(path("out/arg1.npy")).and_then(|()| std::fs::write(path("out/arg0.npy"), "kept")).unwrap();
    let arguments = "launch kernel.mlir --groups 1 --block 1 --arg a.npy --arg a.npy --save out".split(' ');
    let output = crate::support::spirula().current_dir(&folder).args(arguments).output().unwrap();
    assert!(String::from_utf8(output.stderr).unwrap().contains("cannot write out"));
    assert_eq!(std::fs::read(path("out/arg0.npy")).unwrap(), b"kept");
    assert_eq!(path("out").read_dir().unwrap().count(), 2);
}
