//! Runs the shaders of this folder, whose interface `common.glsl` describes.

use std::path::{Path, PathBuf};

use spirula::backend::spirv::{self, DeserializeOptions, SerializeOptions};
use spirula::dialects::abi::{Parameter, Role, ScalarType};
use spirula::jit::{Argument, reflect_spirv};
use spirula::{Kernels, Options, device};

const LENGTH: usize = 1024;

/// The shaders in a folder whose names end so.
pub fn sources(folder: &Path, extension: &str) -> Vec<PathBuf> {
    let files = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let mut sources: Vec<_> = files.filter(|path| path.extension().is_some_and(|it| it == extension)).collect();
    sources.sort();
    assert!(!sources.is_empty());
    sources
}

/// The words of the source and of the two results, after a run.
pub fn run(name: &str, binary: &[u32], device: &str) -> [Vec<u32>; 3] {
    // SAFETY: these shaders are valid, and stay within buffers of this length.
    #[allow(unsafe_code)]
    let options = unsafe { Options::new().device(device::open(device).unwrap()).trust_spirv() };
    let kernels = Kernels::from_spirv(name, binary, &options).unwrap_or_else(|error| panic!("{name}: {error}"));
    let scramble = |state: &u32| Some((state ^ state >> 15).wrapping_mul(0x2C1B_3C6D).wrapping_add(1));
    let mut buffers =
        [std::iter::successors(Some(7), scramble).take(LENGTH).collect(), vec![0; LENGTH], vec![0; LENGTH]];
    let mut unbound = buffers.each_mut().map(Some);
    let entry = reflect_spirv(name, binary).unwrap().entry_points.remove(0);
    let arguments = entry.abi.parameters.iter().filter_map(|parameter| match parameter {
        Parameter::Buffer(buffer) => {
            let words = unbound[buffer.binding.unwrap().binding as usize].take().unwrap().as_mut_slice();
            Some(match (buffer.element.scalar, buffer.element.bytes) {
                (ScalarType::F32, _) => Argument::from(bytemuck::cast_slice_mut::<_, f32>(words)),
                (_, 1) => bytemuck::cast_slice_mut::<_, u8>(words).into(),
                (_, 2) => bytemuck::cast_slice_mut::<_, u16>(words).into(),
                _ => words.into(),
            })
        }
        Parameter::Scalar(scalar) => (scalar.role == Role::Value).then(|| 250.into()),
    });
    let launched = kernels.get("main").unwrap().launch(4, arguments.collect::<Vec<_>>());
    launched.unwrap_or_else(|error| panic!("{name} on {device}: {error}"));
    buffers
}

/// The binary after it has been read, printed, parsed and written.
pub fn round_trip(binary: &[u32]) -> Vec<u32> {
    let text = spirv::deserialize(binary, &DeserializeOptions::default()).unwrap().print(Default::default());
    let m = spirula::parse(text).unwrap();
    let module = m.children(m.root()).next().unwrap();
    spirv::serialize(&m, module, &SerializeOptions { names: true, debug_lines: true }).unwrap()
}

/// Checks that a shader does on the CPU what it does on `reference`, also after a round trip.
pub fn compare(name: &str, binary: &[u32], reference: &str) {
    let [_, words, reals] = run(name, binary, reference);
    assert!(words.iter().chain(&reals).filter(|&&word| word != 0).count() >= 8, "{name} computes nothing");
    for binary in [binary, &round_trip(binary)] {
        let [_, our_words, our_reals] = run(name, binary, "cpu");
        assert_eq!(our_words, words, "{name}");
        for (at, (&ours, &theirs)) in our_reals.iter().zip(&reals).enumerate() {
            let [ours, theirs] = [ours, theirs].map(f32::from_bits);
            assert!((ours - theirs).abs() <= 1e-3 * theirs.abs().max(1.0), "{name}: real {at} is {ours}, not {theirs}");
        }
    }
}
