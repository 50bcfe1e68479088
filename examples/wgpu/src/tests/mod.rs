//! What `--target webgpu` writes is right in wgpu, both as SPIR-V and as the WGSL that naga makes of it.

mod device;
#[path = "../../../../tests/api/op_support/samples.rs"]
#[expect(dead_code, reason = "the support table needs more of it")]
mod samples;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::sync::Arc;

use naga::valid::{Capabilities, ValidationFlags, Validator};
use spirula::{Captured, Options, Runner, Spirv};

use self::device::{Language, WebGpu};
use super::*;

fn open() -> Option<Gpu> {
    let gpu = Gpu::open().ok();
    if gpu.is_none() {
        assert_ne!(std::env::var("CI").as_deref(), Ok("true"), "CI needs a GPU driver");
        eprintln!("skipped: wgpu finds no adapter");
    }
    gpu
}

fn options() -> CompileOptions {
    CompileOptions { target: Target::WebGpu, ..Default::default() }
}

/// The text that wgpu hands to a browser.
fn to_wgsl(spirv: &Spirv) -> String {
    let validate = |module| Validator::new(ValidationFlags::all(), Capabilities::default()).validate(module).unwrap();
    let module = naga::front::spv::parse_u8_slice(&spirv.bytes(), &Default::default()).unwrap();
    let text = naga::back::wgsl::write_string(&module, &validate(&module), naga::back::wgsl::WriterFlags::empty());
    let text = text.unwrap();
    let read = naga::front::wgsl::parse_str(&text).unwrap_or_else(|error| panic!("{}", error.emit_to_string(&text)));
    validate(&read);
    text
}

/// What a program prints, or else its error. wgpu panics on a shader that it refuses.
fn run(text: &str, device: Arc<dyn spirula::device::Device>, output: &Captured) -> String {
    let run = || Runner::new(Options::new().device(device).output(output.clone())).run(spirula::parse(text).unwrap());
    match catch_unwind(AssertUnwindSafe(run)) {
        Ok(Ok(_)) => output.take(),
        Ok(Err(error)) => error.message().to_owned(),
        Err(_) => "a panic".to_owned(),
    }
}

#[test]
fn saxpy_runs_through_wgpu() {
    let Some(gpu) = open() else { return };
    assert!(saxpy(&gpu).unwrap().into_iter().eq((0..1000u16).map(|x| 0.5 * f32::from(x) + 1.0)));
}

#[test]
fn every_op_gives_what_the_interpreter_gives() {
    let Some(gpu) = open() else { return };
    let (interpreter, mut differences) = (spirula::device::open("interpreter").unwrap(), Vec::new());
    // The support table says which of them compile.
    let mut samples = samples::all();
    samples.retain(|sample| spirula::compile(sample.module("kernels"), &options()).is_ok());
    assert!(samples.len() > 500);
    for sample in samples {
        let text = format!("module attributes {{gpu.container_module}} {{\n{}\n}}", sample.program());
        let wanted = run(&text, interpreter.clone(), &Captured::default());
        for language in [Language::SpirV, Language::Wgsl] {
            let output = Captured::default();
            let got = run(&text, Arc::new(WebGpu { gpu: gpu.clone(), language, output: output.clone() }), &output);
            differences.extend(sample.difference(&got, &wanted).map(|it| format!("{language:?}: {it}")));
        }
    }
    assert!(differences.is_empty(), "{}", differences.join("\n"));
}

#[test]
fn a_buffer_that_leaves_a_loop_becomes_wgsl() {
    let text = include_str!("escaping_buffer.mlir");
    assert!(to_wgsl(&spirula::compile(text, &options()).unwrap()).contains("@compute"));
}

#[test]
fn every_benchmark_program_becomes_wgsl() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../benches/programs/gpu");
    let paths = folder.read_dir().unwrap().map(|entry| entry.unwrap().path());
    let programs: Vec<_> = paths.filter(|path| path.extension().is_some_and(|it| it == "mlir")).collect();
    assert!(programs.len() >= 12);
    for (path, checks) in programs.iter().flat_map(|path| [(path, false), (path, true)]) {
        println!("{}", path.display());
        let options = CompileOptions { checks, ..options() };
        let spirv = spirula::compile(std::fs::read_to_string(path).unwrap(), &options).unwrap();
        assert_eq!(to_wgsl(&spirv).matches("@compute").count(), spirv.reflection.entry_points.len());
    }
}
