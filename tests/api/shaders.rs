//! SPIR-V from another compiler: read, described, run, and damaged.

#[path = "../shaders/harness.rs"]
pub mod harness;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use spirula::backend::spirv::{self, DeserializeOptions};
use spirula::dialects::abi::{Access, Place};
use spirula::jit::reflect_spirv;
use spirula::{Kernels, Options, device};

use crate::support::has;

fn folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/shaders")
}

/// Runs a tool that reads standard input, and returns the binary that it writes to its last argument.
pub fn through(tool: &str, arguments: &[&str], input: &[u8]) -> Vec<u32> {
    let output = tempfile::NamedTempFile::new().unwrap();
    let mut child = Command::new(tool).args(arguments).arg(output.path()).stdin(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(input).unwrap();
    assert!(child.wait().unwrap().success(), "{tool} failed");
    spirv::to_words(&std::fs::read(output.path()).unwrap()).unwrap()
}

pub fn glslang(stage: &str, flags: &[&str], source: &str) -> Vec<u32> {
    let include = format!("-I{}", folder().display());
    through(
        "glslang",
        &[&["--stdin", "-S", stage, "-V", "--quiet", &include], flags, &["-o"]].concat(),
        source.as_bytes(),
    )
}

pub fn compile(source: &str) -> Vec<u32> {
    glslang("comp", &["--target-env", "vulkan1.1"], source)
}

fn compile_file(name: &str) -> Vec<u32> {
    compile(&std::fs::read_to_string(folder().join(name)).unwrap())
}

pub fn assert_valid(name: &str, binary: &[u32]) {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(file.path(), spirv::to_bytes(binary)).unwrap();
    let status = Command::new("spirv-val").args(["--target-env", "vulkan1.3"]).arg(file.path()).status().unwrap();
    assert!(status.success(), "{name} is not valid");
}

fn compare_all(make: impl Fn(&str) -> Vec<u32>) {
    if !["glslang", "spirv-opt", "spirv-val"].into_iter().all(has) {
        return;
    }
    let reference = if has("vulkan") { "vulkan" } else { "interpreter" };
    for path in harness::sources(&folder(), "comp") {
        let (name, binary) = (path.display().to_string(), make(&std::fs::read_to_string(&path).unwrap()));
        harness::compare(&name, &binary, reference);
        assert_valid(&name, &harness::round_trip(&binary));
    }
}

#[test]
fn shaders_as_glslang_writes_them_run_as_on_a_driver() {
    compare_all(compile);
}

#[test]
fn optimized_shaders_for_vulkan_1_3_run_as_on_a_driver() {
    let for_vulkan_1_3 = |source: &str| spirv::to_bytes(&glslang("comp", &["--target-env", "vulkan1.3"], source));
    compare_all(|source| through("spirv-opt", &["-O", "-", "-o"], &for_vulkan_1_3(source)));
}

#[test]
fn specialization_constants_can_be_set() {
    if !has("glslang") {
        return;
    }
    let mut binary = compile_file("specialized.comp");
    assert_eq!(spirv::workgroup_size_ids(&binary), [Some(0), None, None]);
    spirv::specialize(&mut binary, &[(0, "8"), (1, "5"), (2, "false"), (3, "0.25")]).unwrap();
    let [source, words, reals] = harness::run("specialized", &binary, "cpu");
    for invocation in 0..32 {
        let sum: u32 = source[invocation / 8 + invocation % 8..][..5].iter().map(|word| word >> 24).sum();
        assert_eq!((words[invocation], f32::from_bits(reals[invocation])), (sum, sum as f32 / 4.0));
    }
    assert_eq!(words[32], 0);

    let mut refusal = |id, value| spirv::specialize(&mut binary, &[(id, value)]).unwrap_err().message().to_owned();
    assert_eq!(refusal(0, "-1"), "specialization constant 0 takes an integer from 0 to 4294967295, not '-1'");
    assert!(spirv::specialize(&mut binary, &[(9, "1")]).is_ok());
}

const TABLE: &str = "#version 450
layout(local_size_x = 4, local_size_y = 2) in;
layout(set = 1, binding = 0) uniform Scale { float scale; };
layout(binding = 3) buffer Values { float values[]; };
layout(push_constant) uniform Push { uint first; ivec2 shift; };
void main() {
  values[first + gl_LocalInvocationIndex] = scale * float(shift.y - shift.x);
}";

#[test]
fn reflection_lists_buffers_by_binding_and_then_push_constants() {
    if !has("glslang") {
        return;
    }
    let entry = reflect_spirv("table", &compile(TABLE)).unwrap().entry_points.remove(0);
    assert_eq!((entry.name.as_str(), entry.abi.workgroup_size), ("main", Some([4, 2, 1])));
    let buffers: Vec<_> =
        entry.buffers.iter().map(|it| (it.binding.set, it.binding.binding, it.access, it.is_uniform)).collect();
    assert_eq!(
        buffers,
        [(0, 3, Access { read: false, write: true }, false), (1, 0, Access { read: true, write: false }, true)]
    );
    let offsets: Vec<_> = entry.blocks[0].members.iter().map(|member| member.offset).collect();
    assert_eq!((entry.blocks[0].place, entry.blocks[0].bytes, offsets), (Place::PushConstants, 16, vec![0, 8, 12]));
}

#[test]
fn a_shader_cannot_reach_outside_its_buffers() {
    if !has("glslang") {
        return;
    }
    // Vulkan 1.0 has the older form of storage buffers, and -g adds the source's lines.
    let kernels = Kernels::from_spirv("table", &glslang("comp", &["-g"], TABLE), &Options::new()).unwrap();
    let (kernel, mut values) = (kernels.get("main").unwrap(), [0f32; 12]);
    kernel.launch(1, (&mut values[..10], &[0.5f32], 2, 1, 7)).unwrap();
    assert_eq!(values, [0., 0., 3., 3., 3., 3., 3., 3., 3., 3., 0., 0.]);

    let error = kernel.launch(1, (&mut values[..10], &[0.5f32], 3, 1, 7)).unwrap_err();
    assert!(error.message().contains("out of bounds"), "{error}");
    assert_eq!((error.position().unwrap().line, values[10]), (7, 0.0));
    let error = kernel.launch(1, (&mut values, &[0f32; 0], 0, 1, 7)).unwrap_err();
    assert_eq!(error.message(), "the shader 'main' reads byte 0 of only 0 in the buffer at set 1, binding 0");

    let swap = "#version 450
        layout(binding = 0) buffer Words { uint words[]; };
        void main() { atomicCompSwap(words[4], 0u, 1u); }";
    let kernels = Kernels::from_spirv("swap", &compile(swap), &Options::new()).unwrap();
    let error = kernels.get("main").unwrap().launch(1, (&mut [0u32; 4],)).unwrap_err();
    assert!(error.message().contains("out of bounds"), "{error}");
}

#[test]
fn a_driver_gets_foreign_spirv_only_on_trust() {
    if has("glslang") && has("vulkan") {
        let options = Options::new().device(device::open("vulkan").unwrap());
        let error = Kernels::from_spirv("table", &compile(TABLE), &options).unwrap_err();
        assert_eq!(error.message(), "a driver cannot check the SPIR-V of 'table'");
    }
}

#[test]
fn features_that_are_not_supported_are_named() {
    if !has("glslang") {
        return;
    }
    for (stage, body, feature) in [
        (
            "comp",
            "layout(binding = 0, r32ui) uniform uimage1D line; void main() { imageStore(line, 0, uvec4(1)); }",
            "images",
        ),
        ("frag", "layout(location = 0) out vec4 colour; void main() { colour = vec4(1); }", "graphics stages"),
    ] {
        let binary = glslang(stage, &["--target-env", "vulkan1.2"], &format!("#version 450\n{body}"));
        let error = Kernels::from_spirv("shader", &binary, &Options::new()).unwrap_err();
        assert!(error.message().contains(feature), "{error}");
    }
}

#[test]
fn both_byte_orders_are_read() {
    if has("glslang") {
        let binary = compile(TABLE);
        let big_endian: Vec<_> = binary.iter().flat_map(|word| word.to_be_bytes()).collect();
        assert_eq!(spirv::to_words(&big_endian).unwrap(), binary);
        let error = spirv::to_words(&big_endian[..41]).unwrap_err();
        assert_eq!(error.message(), "SPIR-V word 10: the binary ends in the middle of a word");
    }
}

/// Set `DAMAGE_ROUNDS` for a longer search.
#[test]
fn damage_is_reported_with_its_word_and_never_panics() {
    if !has("glslang") {
        return;
    }
    let rounds = std::env::var("DAMAGE_ROUNDS").map_or(8, |rounds| rounds.parse().unwrap());
    let (mut state, mut refused, mut accepted) = (1u64, 0, 0);
    let mut below = |limit: usize| {
        state = state.wrapping_mul(0x5851_F42D_4C95_7F2D).wrapping_add(1);
        (state >> 33) as usize % limit
    };
    for path in harness::sources(&folder(), "comp") {
        let sound = compile(&std::fs::read_to_string(path).unwrap());
        for _ in 0..rounds {
            let (mut binary, at) = (sound.clone(), below(sound.len()));
            match below(8) {
                0 => binary.truncate(at),
                1 | 2 => binary[at] ^= 1 << below(32),
                _ => binary[at] = binary[(at + below(40)) % sound.len()],
            }
            match spirv::deserialize(&binary, &DeserializeOptions::default()) {
                // What is read may still be no shader, but it can be shown, and raised or refused.
                Ok(m) => {
                    let mut m = spirula::parse(m.print(Default::default())).unwrap();
                    let root = m.root();
                    if spirula::lowering::from_spirv::raise_modules(&mut m, root).is_ok() {
                        m.verify().unwrap();
                        accepted += 1;
                    }
                }
                Err(error) => {
                    assert!(error.message().starts_with("SPIR-V word "), "{error}");
                    refused += 1;
                }
            }
        }
    }
    assert!(refused > accepted && accepted > 0, "{refused} refused, {accepted} accepted");
}
