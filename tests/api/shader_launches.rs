//! Launching real shaders: arguments by name, robust access, faults that say where, and buffers behind addresses.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use serde_json::json;
use spirula::backend::spirv;
use spirula::dialects::abi::buffer_address;
use spirula::{CancelToken, Captured, ErrorKind, Kernels};

use crate::shader_semantics::{on, run, shader};
use crate::shaders::harness::round_trip;
use crate::shaders::{assert_valid, compile, glslang};
use crate::support::has;

const DEVICES: [&str; 2] = ["cpu", "interpreter"];

const SCALE: &str = "#version 450
layout(local_size_x = 4) in;
layout(constant_id = 7) const int EXTRA = -1;
layout(binding = 0) readonly buffer Source { int values[]; } source;
layout(binding = 1) buffer Target { uint results[]; };
layout(push_constant) uniform Push { uint factor; ivec2 shift; } p;
void main() {
  uint t = gl_LocalInvocationID.x;
  results[t] = source.values[t] * p.factor + p.shift.y - p.shift.x + EXTRA;
}";

/// A folder with a shader, the raw file `ramp` of the words 1 to 4, and `push`, which holds 2 and a shift of (1, 11).
struct Folder(tempfile::TempDir);

impl Folder {
    fn with(binary: &[u32]) -> Folder {
        let folder = tempfile::tempdir().unwrap();
        for (name, words) in [("s.spv", binary), ("ramp", &[1, 2, 3, 4]), ("push", &[2, 0, 1, 11])] {
            std::fs::write(folder.path().join(name), spirv::to_bytes(words)).unwrap();
        }
        Folder(folder)
    }

    /// The command's output and its messages.
    fn spirula(&self, arguments: &str) -> (String, String) {
        let mut command = crate::support::spirula();
        let output = command.current_dir(&self.0).args(arguments.split(' ')).output().unwrap();
        (String::from_utf8(output.stdout).unwrap(), String::from_utf8(output.stderr).unwrap())
    }

    /// The last four words of the argument at `position` after a launch, or its messages.
    fn launch(&self, arguments: &str, position: usize) -> Result<Vec<u32>, String> {
        let messages = self.spirula(&format!("launch s.spv --groups 1 --save out {arguments}")).1;
        let saved = || std::fs::read(self.0.path().join(format!("out/arg{position}.npy"))).unwrap();
        let words =
            |bytes: Vec<u8>| bytes[bytes.len() - 16..].as_chunks().0.iter().map(|&it| u32::from_le_bytes(it)).collect();
        if messages.is_empty() { Ok(words(saved())) } else { Err(messages) }
    }
}

#[test]
fn arguments_go_by_the_shaders_own_names() {
    if !has("glslang") {
        return;
    }
    let folder = Folder::with(&compile(SCALE));
    for arguments in [
        "--arg ramp --arg zeros:u32:4 --arg 2 --arg 1 --arg 11",
        "--arg shift=1,11 --arg results=zeros:u32:4 --arg factor=2 --arg source=ramp",
        "--arg values=ramp --arg Target=zeros:uint32:2x2 --arg p.shift[1]=11 --arg 2 --arg 1",
        "--arg Source=ramp --arg zeros:u8:16 --push-constants push --spec 99=1",
        "--arg ramp --arg zeros:u32:4 --arg p=push",
    ] {
        assert_eq!(folder.launch(arguments, 1), Ok(vec![11, 13, 15, 17]), "{arguments}");
    }
    let clash = Folder::with(&compile(&SCALE.replace("factor", "Target")));
    assert_eq!(clash.launch("--arg Target=1 --arg ramp --arg zeros:u32:4 --arg 0 --arg 1", 1), Ok(vec![1, 2, 3, 4]));
    let one_buffer = "--arg ramp --arg ./ramp --push-constants push --arg factor=3 --spec EXTRA=90";
    assert_eq!(folder.launch(one_buffer, 0), Ok(vec![103, 106, 109, 112]));
    for (arguments, words) in [
        (
            "--arg ramp --arg shift=1,2",
            "it takes source, results, factor, shift[0], shift[1]; missing are results, factor",
        ),
        ("--arg sorce=ramp", "did you mean 'source'?"),
        ("--arg values=ramp --arg source=ramp", "argument 0 (source) is given twice"),
        ("--arg shift=1", "'shift' takes 2 values"),
        ("--spec EXTRAS=1", "no specialization constant named 'EXTRAS'"),
        ("--arg ramp --arg zeros:f33:4 --push-constants push", "is not of the form zeros:TYPE:COUNT"),
    ] {
        let error = folder.launch(arguments, 0).unwrap_err();
        assert!(error.contains(words), "{error}");
    }
}

#[test]
fn reflection_has_names_signs_and_specialization_constants() {
    if !has("glslang") {
        return;
    }
    let text = Folder::with(&compile(SCALE)).spirula("translate --reflect-spirv s.spv --spec EXTRA=-5").0;
    let reflection: serde_json::Value = serde_json::from_str(&text).unwrap();
    let entry = &reflection["entry_points"][0];
    let (source, members) = (&entry["buffers"][0], &entry["scalar_blocks"][0]["members"]);
    assert_eq!(reflection["format_version"], 1);
    assert_eq!((&source["names"], &source["signed"]), (&json!(["source", "values", "Source"]), &json!(true)));
    assert_eq!([&members[0]["signed"], &members[2]["name"]], [&json!(false), &json!("shift[1]")]);
    assert_eq!(
        entry["spec_constants"],
        json!([{"id": 7, "name": "EXTRA", "scalar": "i32", "signed": true, "default": -5}])
    );
}

#[test]
fn a_fault_names_the_buffer_the_access_and_the_line() {
    if !has("glslang") {
        return;
    }
    for (device, flag) in DEVICES.into_iter().zip(["-g", "-gVS"]) {
        let kernels = Kernels::from_spirv("scale", &glslang("comp", &[flag], SCALE), &on(device)).unwrap();
        for (lengths, access) in [
            ([3, 4], "a read of the buffer 'source' at set 0, binding 0"),
            ([4, 3], "a write to the buffer 'results' at set 0, binding 1"),
        ] {
            let [source, mut target] = lengths.map(|length| vec![0u32; length]);
            let error = kernels.get("main").unwrap().launch(1, (&source, &mut target, 0, 0, 0)).unwrap_err();
            assert!(error.message().contains(access) && error.position().unwrap().line == 9, "{error}");
        }
    }
}

#[test]
fn robust_accesses_read_zero_and_write_nothing() {
    if !has("glslang") {
        return;
    }
    let binary = shader("", "uint x = d[t + 4];\n barrier();\n d[t - 1] = x + atomicAdd(d[99], 1);");
    for device in DEVICES {
        assert!(run(&binary, 1, &on(device)).is_err());
        assert_eq!(run(&binary, 1, &on(device).robust()).unwrap(), [5, 6, 7, 0, 0, 0, 0, 7]);
        let warnings = Arc::new(Mutex::new(Vec::new()));
        let list = warnings.clone();
        let options = on(device).robust_with_warnings(move |text| list.lock().unwrap().push(text.to_owned()));
        assert_eq!(run(&binary, 1, &options).unwrap(), [5, 6, 7, 0, 0, 0, 0, 7]);
        let expected =
            ["32 is out of bounds: a read", "396 is out of bounds: an atomic", "-4 is out of bounds: a write"];
        let warnings = warnings.lock().unwrap();
        assert!(
            warnings.len() == 3 && warnings.iter().zip(expected).all(|(it, words)| it.contains(words)),
            "{warnings:?}"
        );
    }
    let folder = Folder::with(&compile(SCALE));
    let short = "--arg zeros:i32:1 --arg zeros:u32:4 --push-constants push";
    assert_eq!(folder.launch(&format!("--robust {short}"), 1), Ok(vec![9; 4]));
    assert!(
        folder.launch(&format!("--robust=warn {short}"), 1).unwrap_err().contains("warning: byte 4 is out of bounds")
    );
}

#[test]
fn robust_accesses_stay_in_their_buffer_on_a_driver() {
    if has("glslang") && has("vulkan") {
        let arguments = "--device vulkan --robust --arg zeros:i32:1 --arg zeros:u32:4 --push-constants push";
        assert_eq!(Folder::with(&compile(SCALE)).launch(arguments, 1), Ok(vec![9; 4]));
    }
}

#[test]
fn one_launch_is_stopped_at_the_line_of_its_loop() {
    if !has("glslang") {
        return;
    }
    let binary = glslang(
        "comp",
        &["-g"],
        "#version 450\nlayout(binding = 0) buffer D { uint d[]; };
        void main() { while (d[0] == 0) d[1]++; }",
    );
    let (stopped, soon) = (CancelToken::new(), || Instant::now() + Duration::from_millis(200));
    stopped.cancel();
    for device in DEVICES {
        let kernels = Kernels::from_spirv("spin", &binary, &on(device).interruptible()).unwrap();
        let spin = kernels.get("main").unwrap();
        let late = spin.deadline(soon()).launch(1, (&mut [0u32; 2],)).unwrap_err();
        assert_eq!((late.kind(), late.position().unwrap().line), (ErrorKind::TimedOut, 3));
        assert_eq!(spin.cancellable(&stopped).launch(1, (&mut [0u32; 2],)).unwrap_err().kind(), ErrorKind::Cancelled);
        spin.launch(1, (&mut [1u32; 2],)).unwrap();
    }
    let deaf = Kernels::from_spirv("spin", &binary, &on("cpu")).unwrap();
    let refusal = deaf.get("main").unwrap().deadline(soon()).launch(1, (&mut [1u32; 2],)).unwrap_err();
    assert_eq!(refusal.kind(), ErrorKind::InvalidArgument);
}

#[test]
fn debug_printf_prints_a_line_for_each_call() {
    if has("glslang") {
        let print = r#"if (t < 2) debugPrintfEXT("%u%% of %1.1v2f, %d", t, vec2(t, 0.5), -int(t));"#;
        let binary = shader("#extension GL_EXT_debug_printf : enable", print);
        for device in DEVICES {
            let output = Captured::new();
            run(&binary, 1, &on(device).output(output.clone())).unwrap();
            assert_eq!(output.take(), "0% of 0.0, 0.5, 0\n1% of 1.0, 0.5, -1\n");
        }
    }
}

#[test]
fn subgroups_have_from_4_to_64_lanes() {
    if !has("glslang") {
        return;
    }
    let binary = compile(
        "#version 450
        #extension GL_KHR_shader_subgroup_ballot : enable
        #extension GL_KHR_shader_subgroup_arithmetic : enable
        layout(local_size_x = 128) in;
        layout(binding = 0) buffer D { uvec4 d[]; };
        void main() {
          uint t = gl_LocalInvocationID.x;
          uvec4 odd = subgroupBallot(t % 2 == 1);
          uint above = bitCount(gl_SubgroupGtMask.x) + bitCount(gl_SubgroupGtMask.y);
          d[t] = uvec4(subgroupExclusiveAdd(2u), subgroupBallotFindMSB(odd), subgroupBallotBitCount(odd), above);
        }",
    );
    for (lanes, device) in [4, 8, 16, 32, 64].into_iter().flat_map(|lanes| DEVICES.map(|device| (lanes, device))) {
        let kernels = Kernels::from_spirv("lanes", &binary, &on(device).subgroup_size(lanes).unwrap()).unwrap();
        let mut words = vec![0u32; 4 * 128];
        kernels.get("main").unwrap().launch(1, (&mut words,)).unwrap();
        let expected = (0..128).flat_map(|t| [2 * (t % lanes), lanes - 1, lanes / 2, lanes - 1 - t % lanes]);
        assert_eq!(words, expected.collect::<Vec<_>>(), "{lanes} lanes on {device}");
    }
    assert!(on("cpu").subgroup_size(12).is_err());
}

#[test]
fn arrays_of_buffers_take_one_argument_for_each() {
    if !has("glslang") {
        return;
    }
    let source = |length: &str| {
        format!(
            "#version 450
            #extension GL_EXT_nonuniform_qualifier : enable
            layout(local_size_x = 4) in;
            layout(binding = 0) readonly buffer Part {{ uint words[]; }} parts[{length}];
            layout(binding = 1) buffer D {{ uint d[]; }};
            layout(push_constant) uniform Push {{ uint count; }};
            void main() {{
              uint t = gl_LocalInvocationID.x;
              for (uint i = 0; i < count; i++) d[t] += parts[i].words[t] + 10 * parts[i].words.length();
            }}"
        )
    };
    for (length, device) in ["2", ""].into_iter().zip(DEVICES) {
        let folder = Folder::with(&compile(&source(length)));
        let launch = |parts: &str| folder.launch(&format!("--device {device} --arg d=zeros:u32:4 {parts}"), 2);
        assert_eq!(launch("--arg parts[0]=ramp --arg parts[1]=push --arg 2"), Ok(vec![83, 82, 84, 95]));
        assert_eq!(launch("--arg parts=ramp,zeros:u32:5 --arg 2"), Ok(vec![91, 92, 93, 94]));
        assert!(launch("--arg parts=ramp,ramp --arg 3").unwrap_err().contains("past the end of an array of 2"));
        assert!(
            launch("--arg parts=ramp,zeros:u32:3 --arg 2").unwrap_err().contains("a read of the buffer 'parts[1]'")
        );
    }
}

#[test]
fn buffer_references_are_followed_and_checked() {
    if !["glslang", "spirv-val"].into_iter().all(has) {
        return;
    }
    let list = "#version 450
        #extension GL_EXT_buffer_reference : enable
        #extension GL_EXT_shader_explicit_arithmetic_types_int64 : enable
        layout(buffer_reference) buffer Node;
        layout(buffer_reference, buffer_reference_align = 8) buffer Node { Node next; uint value; };
        layout(buffer_reference, buffer_reference_align = 4) buffer Words { uint words[]; };
        layout(push_constant) uniform Push { Node first; uint64_t sums; };
        void main() {
          for (Node node = first; uint64_t(node) != 0; node = node.next) atomicAdd(Words(sums + 4).words[2], node.value);
        }";
    let binary = glslang("comp", &["--target-env", "vulkan1.2"], list);
    assert_valid("the round trip", &round_trip(&binary));
    for (device, binary) in DEVICES.into_iter().zip([&round_trip(&binary), &binary]) {
        let kernels = Kernels::from_spirv("list", binary, &on(device).buffers_by_address(2)).unwrap();
        let sum = |mut nodes: [u64; 4]| {
            let (mut sums, addresses) = ([0u32; 4], [0, 1].map(buffer_address));
            let bytes: [&mut [u8]; 2] = [bytemuck::cast_slice_mut(&mut nodes), bytemuck::cast_slice_mut(&mut sums)];
            let [nodes, out] = bytes;
            kernels.get("main").unwrap().launch(1, (addresses[0], addresses[1], nodes, out)).map(|()| sums[3])
        };
        assert_eq!(sum([buffer_address(0) + 16, 30, 0, 12]).unwrap(), 42);
        for (next, words) in [
            (buffer_address(0) + 32, "out of bounds"),
            (8, "none of the 2 buffers"),
            (buffer_address(0) + 2, "no multiple"),
        ] {
            let error = sum([next, 30, 0, 12]).unwrap_err();
            assert!(error.message().contains(words), "{error}");
        }
    }
    let folder = Folder::with(&binary);
    std::fs::write(folder.0.path().join("node"), spirv::to_bytes(&[0, 0, 5, 0])).unwrap();
    assert_eq!(folder.launch("--arg sums=ramp --arg first=node", 1), Ok(vec![1, 2, 3, 9]));
}
