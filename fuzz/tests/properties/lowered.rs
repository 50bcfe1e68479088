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

#[test]
fn as_emitc() {
    keeps_meaning("convert-to-emitc", Features { vectors: true, ..Features::default() });
}

#[test]
fn with_spirv_computations() {
    let pipeline = "convert-arith-to-spirv,convert-math-to-spirv,convert-vector-to-spirv";
    keeps_meaning(pipeline, Features { vectors: true, kernels: true, ..Features::default() });
}

#[test]
fn with_spirv_branches_and_pointers() {
    keeps_meaning("convert-scf-to-cf,convert-cf-to-spirv,convert-memref-to-spirv", Features::default());
}
