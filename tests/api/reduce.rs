//! `spirula reduce`.

use std::process::Output;

const PROGRAM: &str = "
func.func private @helper(%x: f32) -> f32 {
  %y = math.sqrt %x : f32
  return %y : f32
}
func.func @main(%n: index, %c: i1, %data: memref<?xf32>) {
  scf.for %i = %n to %n step %n {
    %x = memref.load %data[%i] : memref<?xf32>
    scf.if %c {
      %y = func.call @helper(%x) : (f32) -> f32
      %z = arith.divf %x, %y : f32
      memref.store %z, %data[%i] : memref<?xf32>
    }
  }
  return
}
";

fn reduce(text: &str, arguments: &[&str]) -> Output {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, text).unwrap();
    crate::support::spirula().arg("reduce").arg(file.path()).args(arguments).output().unwrap()
}

#[test]
fn a_module_shrinks_to_the_op_that_matters() {
    let reduced = String::from_utf8(reduce(PROGRAM, &["--test", "grep -q divf"]).stdout).unwrap();
    let m = spirula::parse(reduced.as_str()).unwrap();
    let names: Vec<&str> =
        m.descendants(m.root()).map(|op| m.op_name(op)).filter(|&name| name != "arith.constant").collect();
    assert_eq!(names, ["func.func", "arith.divf", "func.return"]);
}

#[test]
fn a_file_that_does_not_parse_shrinks_by_lines() {
    let reduced = reduce(&PROGRAM.replace("math.sqrt", "math.root"), &["--test", "cat {} | grep -q root"]);
    assert_eq!(reduced.stdout, b"  %y = math.root %x : f32\n");
}

#[test]
fn a_test_that_hangs_finds_nothing_interesting() {
    let output = reduce(PROGRAM, &["--test", "sleep 100; true", "--timeout", "1"]);
    assert_eq!(output.status.code(), Some(1));
    assert!(String::from_utf8_lossy(&output.stderr).contains("does not find"));
}
