//! `spirula run` on arrays from files.

use tempfile::TempDir;

use super::launch::npy;

const PROGRAM: &str = "
func.func @main(%data: memref<?x2xf32>, %step: f32) -> (memref<2xi1>, f32) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %old = memref.load %data[%c1, %c0] : memref<?x2xf32>
  %new = arith.addf %old, %step : f32
  memref.store %new, %data[%c1, %c0] : memref<?x2xf32>
  %flags = memref.alloc() : memref<2xi1>
  %grew = arith.cmpf ogt, %new, %old : f32
  %shrank = arith.cmpf olt, %new, %old : f32
  memref.store %grew, %flags[%c0] : memref<2xi1>
  memref.store %shrank, %flags[%c1] : memref<2xi1>
  return %flags, %new : memref<2xi1>, f32
}
func.func @same(%data: memref<?x?xf32>) -> memref<?x?xf32> { return %data : memref<?x?xf32> }
func.func @complex(%data: memref<2xcomplex<f32>>) -> memref<2xcomplex<f32>> { return %data : memref<2xcomplex<f32>> }";

fn floats(shape: &str, numbers: &[f32]) -> Vec<u8> {
    npy("<f4", "False", shape, &numbers.iter().map(|number| number.to_le_bytes()).collect::<Vec<_>>())
}

fn folder_with(files: &[(&str, Vec<u8>)]) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    for (name, content) in
        [("in.mlir", PROGRAM.into()), ("x.npy", floats("(2, 2)", &[1.0, 2.0, 3.0, 4.0]))].iter().chain(files)
    {
        std::fs::write(folder.path().join(name), content).unwrap();
    }
    folder
}

/// What it prints, or its error.
fn run(folder: &TempDir, arguments: &str) -> Result<String, String> {
    let mut spirula = crate::support::spirula();
    let output = spirula.current_dir(folder).args(["run", "in.mlir"]).args(arguments.split(' ')).output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    if output.status.success() { Ok(text(output.stdout)) } else { Err(text(output.stderr)) }
}

#[test]
fn results_and_memrefs_are_saved_after_the_last_call() {
    let folder = folder_with(&[("step.npy", floats("()", &[0.5]))]);
    for device in ["cpu", "interpreter"] {
        let flags = format!("--arg x.npy --arg step.npy --repeat 3 --device {device} --save {device}");
        assert_eq!(run(&folder, &flags), Ok(String::new()));
        let saved = |name| std::fs::read(folder.path().join(device).join(name)).unwrap();
        assert_eq!(saved("arg0.npy"), floats("(2, 2)", &[1.0, 2.0, 4.5, 4.0]));
        assert_eq!(saved("result0.npy"), [npy("|b1", "False", "(2,)", &[]), vec![1, 0]].concat());
        assert_eq!(saved("result1.npy"), floats("()", &[4.5]));
    }
}

#[test]
fn results_that_are_not_saved_are_printed_in_brief() {
    let ramp: Vec<f32> = (0..100u8).map(f32::from).collect();
    let complex = npy(">c8", "False", "(2,)", &[1f32, 2.0, 3.0, -4.0].map(f32::to_be_bytes));
    let folder = folder_with(&[("ramp.npy", floats("(2, 50)", &ramp)), ("complex.npy", complex)]);
    for (arguments, printed) in [
        ("--arg x.npy --arg -1", "result 0: bool[2] [false, true]\n2.000000e+00\n"),
        ("-e same --arg x.npy", "result 0: float32[2, 2] [[1.0, 2.0], [3.0, 4.0]]\n"),
        ("-e same --arg ramp.npy", "result 0: float32[2, 50] [0.0, 1.0, 2.0, ..., 97.0, 98.0, 99.0]\n"),
        ("-e complex --arg complex.npy", "result 0: complex64[2] [(1.0, 2.0), (3.0, -4.0)]\n"),
    ] {
        assert_eq!(run(&folder, arguments).as_deref(), Ok(printed));
    }
}

#[test]
fn a_wrong_count_type_or_shape_shows_the_signature() {
    let integers = npy("<i4", "False", "(1, 2)", &[[0; 4]; 2]);
    let folder = folder_with(&[("row.npy", floats("(4,)", &[0.0; 4])), ("integers.npy", integers)]);
    for (arguments, problem) in [
        ("--arg x.npy", "takes 2 arguments, but is given 1"),
        ("--arg row.npy --arg 1", "must be memref<?x2xf32>, but row.npy has the shape [4]"),
        ("--arg integers.npy --arg 1", "takes float32, but integers.npy holds int32"),
        ("--arg 1 --arg 1", "must be a .npy file, but is '1'"),
        ("--arg x.npy --arg x.npy", "must be f32, but x.npy has the shape [2, 2]"),
        ("--arg x.npy --arg one", "must be a number of type f32, but is 'one'"),
    ] {
        let error = run(&folder, arguments).unwrap_err();
        assert!(error.contains(&format!("@main(memref<?x2xf32>, f32) -> (memref<2xi1>, f32) {problem}")), "{error}");
    }
}

#[test]
fn an_unexpected_result_is_located_and_not_saved() {
    let compared = |given: [f32; 4], expected: Vec<u8>, flags: &str| {
        let folder = folder_with(&[("a.npy", floats("(2, 2)", &given)), ("y.npy", expected)]);
        let outcome = run(&folder, &format!("-e same --arg a.npy --save out --expect y.npy{flags}"));
        assert_eq!(folder.path().join("out").exists(), outcome.is_ok());
        outcome.map(drop).map_err(|error| error.lines().next().unwrap().replace("error: result 0 ", ""))
    };
    let (plain, square) = ([1.0, 2.0, 3.0, 4.0], |numbers: [f32; 4]| floats("(2, 2)", &numbers));
    let differs = |how: &str| Err(format!("differs from y.npy in {how}"));
    assert_eq!(compared(plain, square([1.0001, 2.0, 3.0, 4.0]), ""), Ok(()));
    assert_eq!(compared(plain, square([1.25, 2.0, 3.5, 4.0]), " --tolerance 0.1"), Ok(()));
    let far = compared(plain, square([1.25, 2.0, 3.5, 4.0]), "");
    assert_eq!(far, differs("2 of 4 numbers, most at [1, 0]: it is 3.0, not 3.5"));
    let special = [f32::NAN, f32::INFINITY, 0.0, 0.0];
    assert_eq!(compared(special, square(special), ""), Ok(()));
    let unlike = compared([0.0, f32::MAX, 0.0, f32::NAN], square(special), "");
    assert_eq!(unlike, differs("3 of 4 numbers, most at [0, 0]: it is 0.0, not NaN"));
    assert_eq!(compared(plain, floats("(4,)", &plain), ""), Err("has the shape [2, 2], but y.npy has [4]".into()));
}

#[test]
fn an_array_may_come_from_an_archive() {
    // NumPy wrote these, with `savez(x=[[1, 2]])` and `savez_compressed(x=[[1, 2]], y=[[3], [4]])` in float32.
    let (stored, compressed) = (include_bytes!("arrays/stored.npz"), include_bytes!("arrays/compressed.npz"));
    let mut damaged = stored.to_vec();
    damaged[185] ^= 1;
    let folder = folder_with(&[("one.npz", stored.into()), ("two.npz", compressed.into()), ("bad.npz", damaged)]);
    let same = |name: &str| run(&folder, &format!("-e same --arg {name}"));
    assert_eq!(same("one.npz").unwrap(), "result 0: float32[1, 2] [[1.0, 2.0]]\n");
    assert_eq!(same("two.npz:y").unwrap(), "result 0: float32[2, 1] [[3.0], [4.0]]\n");
    assert!(same("two.npz:z").unwrap_err().ends_with("name one of its arrays, as FILE.npz:NAME; it has [x, y]\n"));
    assert!(same("bad.npz").unwrap_err().contains("checksum"));
}
