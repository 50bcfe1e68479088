use std::path::Path;

use naga::valid::{Capabilities, ValidationFlags, Validator};

use super::*;

#[test]
fn saxpy_runs_through_wgpu() {
    let Ok(gpu) = Gpu::open() else {
        assert_ne!(std::env::var("CI").as_deref(), Ok("true"), "CI needs a GPU driver");
        return eprintln!("skipped: wgpu finds no adapter");
    };
    assert!(saxpy(&gpu).unwrap().into_iter().eq((0..1000u16).map(|x| 0.5 * f32::from(x) + 1.0)));
}

#[test]
fn naga_accepts_every_benchmark_program() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../benches/programs/gpu");
    let paths = folder.read_dir().unwrap().map(|entry| entry.unwrap().path());
    let programs: Vec<_> = paths.filter(|path| path.extension().is_some_and(|it| it == "mlir")).collect();
    assert!(programs.len() >= 12);
    for path in programs {
        println!("{}", path.display());
        let options = CompileOptions { target: Target::WebGpu, ..Default::default() };
        let spirv = spirula::compile(std::fs::read_to_string(&path).unwrap(), &options).unwrap();
        let module = naga::front::spv::parse_u8_slice(&spirv.bytes(), &Default::default()).unwrap();
        Validator::new(ValidationFlags::all(), Capabilities::default()).validate(&module).unwrap();
        assert_eq!(module.entry_points.len(), spirv.reflection.entry_points.len());
    }
}
