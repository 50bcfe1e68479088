//! Generated C++, built by a C++ compiler and run.

use std::path::{Path, PathBuf};
use std::process::Command;

use spirula::backend::cpp::{CppOptions, write_cpp};
use spirula::lowering::to_emitc::{add_reflection_maps, convert_to_emitc, wrap_functions_in_classes};
use spirula::{Module, Source};

use crate::support;

fn in_repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

fn converted(path: &str) -> Module {
    let mut m = spirula::parse(Source::new(path, std::fs::read_to_string(in_repository(path)).unwrap())).unwrap();
    let root = m.root();
    convert_to_emitc(&mut m, root).unwrap();
    m
}

/// Writes a module's C++ to `file`, builds that file or else `caller`, and returns what it prints.
fn output(mut m: Module, file: &str, caller: Option<&str>) -> String {
    m.verify().unwrap();
    let folder = tempfile::tempdir().unwrap();
    let (written, program) = (folder.path().join(file), folder.path().join("program"));
    std::fs::write(&written, write_cpp(&m, &CppOptions::default()).unwrap()).unwrap();
    let mut compiler = Command::new("c++");
    compiler.args(["-std=c++17", "-ffp-contract=off", "-fsanitize=undefined", "-fno-sanitize-recover=all"]);
    compiler.arg("-I").arg(folder.path()).arg(caller.map_or(written, in_repository)).arg("-o").arg(&program);
    let [_, ran] = [compiler, Command::new(program)].map(|mut command| {
        let output = command.output().unwrap();
        assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
        output
    });
    String::from_utf8(ran.stdout).unwrap()
}

#[test]
fn programs_print_what_they_print_when_run() {
    if !support::has("c++") {
        return;
    }
    for case in ["cpp/program", "vector/masked_access", "vector/rearrange", "vector/reduce", "vector/transfer"] {
        let expected = std::fs::read_to_string(in_repository(&format!("tests/cases/{case}.expected"))).unwrap();
        assert_eq!(output(converted(&format!("tests/cases/{case}.mlir")), "main.cpp", None), expected, "{case}");
    }
}

#[test]
fn the_dense_layer_finds_its_buffers_by_name() {
    if !support::has("c++") {
        return;
    }
    let mut m = converted("examples/dense_layer/dense_layer.mlir");
    let root = m.root();
    wrap_functions_in_classes(&mut m, root).unwrap();
    add_reflection_maps(&mut m, root, &["emitc.field_ref".into()]).unwrap();
    assert_eq!(output(m, "dense_layer.h", Some("examples/dense_layer/caller.cpp")), "7.75 1.25 0\n");
}
