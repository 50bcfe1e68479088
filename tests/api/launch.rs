//! Kernels without a host program: from Rust, and by `spirula launch` on `.npy` files.

use std::path::Path;
use std::process::Command;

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

fn npy(dtype: &str, fortran_order: &str, shape: &str, elements: &[[u8; 4]]) -> Vec<u8> {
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
    let mut spirula = Command::new(env!("CARGO_BIN_EXE_spirula"));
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
        (zeros("<f4", "(2, 3)"), "1", "must be memref<?x3xi32>, but is elements of f32 with the shape [2, 3]"),
        (zeros("<i4", "(3, 2)"), "1", "must be memref<?x3xi32>, but is elements of i32 with the shape [3, 2]"),
        (zeros("<i4", "(9, 3)"), "1", "the shape [9, 3] takes 108 bytes, but 24 follow the header"),
        (zeros("<c8", "(3,)"), "1", "kernels cannot take elements of type '<c8'"),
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
