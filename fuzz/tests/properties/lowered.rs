//! The interpreter runs what the conversions to `spirv` and `emitc` leave, so the harness can check those too.

use proptest::strategy::Strategy;
use spirula_fuzz::{Features, Harness, Program, programs};

/// A target that has all the types of a portable program, so that none is narrowed.
const TARGET: &str = "#spirv.target_env<#spirv.vce<v1.3, [Shader, Int8, Int16, Int64, Float64, StorageBuffer8BitAccess, \
    StorageBuffer16BitAccess], [SPV_KHR_storage_buffer_storage_class, SPV_KHR_8bit_storage, SPV_KHR_16bit_storage]>, \
    #spirv.resource_limits<>>";

fn keeps_meaning(pipeline: &str, features: Features) {
    let targeted = programs(features).prop_map(|Program { text, features }| Program {
        text: format!("module attributes {{spirv.target_env = {TARGET}}} {{\n{text}}}\n"),
        features,
    });
    let harness = Harness::new().with_pipeline("lowered", spirula::passes().parse(pipeline).unwrap());
    if let Err(report) = harness.search(targeted, 6) {
        panic!("{report}");
    }
}

/// The conversions of some dialects. As in MLIR they narrow `index`, unless they are told not to.
fn to_spirv(dialects: &[&str]) -> String {
    dialects
        .iter()
        .map(|dialect| format!("convert-{dialect}-to-spirv{{use-64bit-index}}"))
        .collect::<Vec<_>>()
        .join(",")
}

#[test]
fn as_emitc() {
    keeps_meaning("convert-to-emitc", Features { vectors: true, ..Features::default() });
}

#[test]
fn with_spirv_computations() {
    keeps_meaning(
        &to_spirv(&["arith", "math", "vector"]),
        Features { vectors: true, kernels: true, ..Features::default() },
    );
}

#[test]
fn with_spirv_branches_and_pointers() {
    keeps_meaning(&format!("lower-affine,convert-scf-to-cf,{}", to_spirv(&["cf", "memref"])), Features::default());
}

#[test]
fn a_race_is_found_in_a_binary() {
    let racy = "func.func @main() {
      %c1 = arith.constant 1 : index
      %c2 = arith.constant 2 : index
      %zero = arith.constant 0.0 : f32
      %data = memref.alloc() : memref<1xf32>
      gpu.launch blocks(%bx, %by, %bz) in (%gx = %c2, %gy = %c1, %gz = %c1)
                 threads(%thread, %ty, %tz) in (%sx = %c1, %sy = %c1, %sz = %c1) {
        memref.store %zero, %data[%thread] : memref<1xf32>
        gpu.terminator
      }
      return
    }";
    let passes = "gpu-kernel-outlining,spirv-attach-target{ver=v1.3 caps=Shader},convert-gpu-to-spirv,\
        spirv-lower-abi-attrs,spirv-update-vce,gpu-module-to-binary";
    let mut m = spirula::parse(racy).unwrap();
    spirula::passes().parse(passes).unwrap().run(&mut m).unwrap();
    let program = Program { text: m.to_string(), features: Features::default() };
    assert!(program.text.contains("gpu.binary"));
    let detail = Harness::new().check(&program).unwrap_err().finding.detail;
    assert!(detail.contains("data race: thread (0, 0, 0) of block (1, 0, 0)"), "{detail}");
}
