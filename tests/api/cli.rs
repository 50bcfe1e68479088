//! The command line's handling of files, pipes and flags.

use std::io::{Read, Write};
use std::path::Path;
use std::process::{Command, Output, Stdio};

const ANSWER: &str = "// Größe\nfunc.func @main() {\n  vector.print str \"ça va\"\n  return\n}\n";

fn spirula(folder: &Path, arguments: &[&str]) -> Output {
    crate::support::spirula().current_dir(folder).args(arguments).output().unwrap()
}

fn with_input(content: impl AsRef<[u8]>, arguments: &[&str]) -> (Option<i32>, String, String) {
    let folder = tempfile::Builder::new().prefix("données").tempdir().unwrap();
    std::fs::write(folder.path().join("in.mlir"), content).unwrap();
    let Output { status, stdout, stderr } = spirula(folder.path(), &[arguments, &["in.mlir"]].concat());
    (status.code(), String::from_utf8(stdout).unwrap(), String::from_utf8(stderr).unwrap())
}

#[test]
fn files_as_people_save_them_mean_the_same() {
    let with_mark = format!("\u{FEFF}{}", ANSWER.replace('\n', "\r\n"));
    let utf16 = |bytes_of: fn(u16) -> [u8; 2]| with_mark.encode_utf16().flat_map(bytes_of).collect::<Vec<u8>>();
    for content in [ANSWER.into(), with_mark.clone().into(), utf16(u16::to_le_bytes), utf16(u16::to_be_bytes)] {
        assert_eq!(with_input(content, &["run"]), (Some(0), "ça va".into(), String::new()));
    }
}

#[test]
fn other_encodings_and_formats_are_named() {
    let unmarked_utf16: Vec<u8> = ANSWER.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let latin1 = b"module attributes {a.b = \"caf\xE9\"} {}".to_vec();
    let cases = [
        (unmarked_utf16, "UTF-16"),
        (latin1, "UTF-8"),
        (b"ML\xEFR\x0D".to_vec(), "bytecode"),
        (b"\x03\x02\x23\x07".to_vec(), "SPIR-V"),
    ];
    for (content, cause) in cases {
        let (status, _, message) = with_input(content, &["opt"]);
        assert!(status == Some(1) && message.contains(cause), "{message}");
    }
}

#[test]
fn a_failed_command_leaves_its_output_file() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("bad.mlir"), "module {}\n// -----\nnonsense").unwrap();
    std::fs::write(folder.path().join("out"), "kept").unwrap();
    for command in [&["opt", "--split-input-file"][..], &["compile"], &["translate", "--mlir-to-cpp"]] {
        assert_eq!(spirula(folder.path(), &[command, &["bad.mlir", "-o", "out"]].concat()).status.code(), Some(1));
        assert_eq!(std::fs::read_to_string(folder.path().join("out")).unwrap(), "kept");
    }
    assert_eq!(folder.path().read_dir().unwrap().count(), 2);
}

#[test]
fn a_failure_on_the_second_file_leaves_the_first() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("in.mlir"), "gpu.module @m { gpu.func @k() kernel { gpu.return } }").unwrap();
    std::fs::write(folder.path().join("old.spv"), "kept").unwrap();
    // These fail in turn when the draft is made, when it is opened, and when it is renamed.
    for (binary, reflection) in [("old.spv", "missing/a.json"), ("old.spv", "."), ("old.spv", "missing/")]
        .into_iter()
        .chain([("new.spv", "missing/"), ("old.spv", "./old.spv"), ("-", "missing/a.json")])
    {
        let output = spirula(folder.path(), &["compile", "in.mlir", "-o", binary, "--reflect", reflection]);
        assert_eq!((output.status.code(), &output.stdout[..]), (Some(1), &[][..]), "{reflection}");
        assert_eq!(std::fs::read(folder.path().join("old.spv")).unwrap(), b"kept");
        assert_eq!(folder.path().read_dir().unwrap().count(), 2);
    }
}

#[test]
fn a_memory_limit_may_have_a_unit() {
    let program = "func.func @main() {
      %0 = memref.alloc() : memref<2000000xi8>
      %1 = memref.extract_aligned_pointer_as_index %0 : memref<2000000xi8> -> index
      vector.print %1 : index
      return
    }";
    for (limit, status) in [("64M", 0), ("1.5GiB", 0), ("4000000", 0), ("1m", 1), ("900KB", 1), ("1X", 2), ("M", 2)] {
        assert_eq!(with_input(program, &["run", "--memory-limit", limit]).0, Some(status), "{limit}");
    }
}

#[test]
fn a_closed_pipe_ends_quietly() {
    let mut command = crate::support::spirula();
    let mut child =
        command.arg("opt").stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all("module {}\n".repeat(50_000).as_bytes()).unwrap();
    child.stdout.take().unwrap().read_exact(&mut [0; 10]).unwrap();
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success() && output.stderr.is_empty());
}

#[test]
fn misspellings_get_a_suggestion() {
    let cases = [
        (ANSWER, "--canonicalise", 2, "did you mean 'canonicalize'?"),
        (ANSWER, "-split-imput-file", 2, "did you mean 'split-input-file'?"),
        (ANSWER, "--pass-pipeline=builtin.module(func.func(cze))", 1, "did you mean 'cse'?"),
        (ANSWER, "--canonicalize=top-dwon=false", 1, "did you mean 'top-down'?"),
        ("%0 = arith.constnat 1 : i32", "-cse", 1, "did you mean 'arith.constant'?"),
    ];
    for (text, flag, expected_status, help) in cases {
        let (status, _, message) = with_input(text, &["opt", flag]);
        assert!(status == Some(expected_status) && message.contains(help), "{message}");
    }
}

#[test]
fn verify_diagnostics_wants_exactly_the_expected_errors() {
    let status = |text: &str| with_input(text, &["opt", "--split-input-file", "--verify-diagnostics"]).0;
    assert_eq!(status("module {}\n// -----\n// expected-error@+1 {{is unknown}}\narith.nothing"), Some(0));
    assert_eq!(status("// expected-error-re@below {{op '{{.*}}' is}}\narith.nothing"), Some(0));
    assert_eq!(status("// expected-error@+1 {{another}}\narith.nothing"), Some(1));
    assert_eq!(status("module {} // expected-error {{is unknown}}"), Some(1));
}

#[test]
fn dumps_and_timings_name_their_passes() {
    let (status, _, report) =
        with_input(ANSWER, &["opt", "-cse", "-inline", "-mlir-print-ir-after=inline", "-mlir-timing"]);
    let dumps: Vec<_> = report.lines().filter(|line| line.contains("IR Dump")).collect();
    assert_eq!((status, &dumps[..]), (Some(0), &["// -----// IR Dump After (inline) //----- //"][..]));
    assert!(["parse", "verify", "cse", "inline", "print"].iter().all(|step| report.contains(&format!("ms  {step}\n"))));
}

#[test]
fn a_pipe_gets_what_a_program_printed_before_it_hung() {
    let text = "func.func @main() {
      affine.for %line = 0 to 100 { vector.print %line : index }
      cf.br ^again
    ^again:
      cf.br ^again
    }";
    let mut command = crate::support::spirula();
    let mut child =
        command.args(["run", "--timeout", "60"]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(text.as_bytes()).unwrap();
    let expected: String = (0..100).map(|line| format!("{line}\n")).collect();
    let mut printed = vec![0; expected.len()];
    child.stdout.as_mut().unwrap().read_exact(&mut printed).unwrap();
    child.kill().unwrap();
    assert_eq!(String::from_utf8(printed).unwrap(), expected);
    assert!(cfg!(windows) || child.wait().unwrap().code().is_none(), "it was still running");
}

#[test]
fn a_large_file_of_weights_is_read_whole_and_may_be_its_own_output() {
    let digits = "0123456789ABCDEF".repeat(1 << 20);
    let text = |digits: &str| {
        let module = "module attributes {x.a = dense_resource<w> : tensor<8388608xi8>} {\n}";
        format!(
            "{module}\n\n{{-#\n  dialect_resources: {{\n    builtin: {{\n      w: \"0x01000000{digits}\"\n    }}\n  }}\n#-}}\n\n"
        )
    };
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("in.mlir"), text(&digits.to_lowercase())).unwrap();
    assert!(spirula(folder.path(), &["opt", "in.mlir", "-o", "in.mlir"]).status.success());
    assert!(std::fs::read_to_string(folder.path().join("in.mlir")).unwrap() == text(&digits));
    let (status, _, message) = with_input(text(&(digits + "0G")), &["opt"]);
    assert!(status == Some(1) && message.starts_with("in.mlir:7:10: error: expected string containing hex"));
}

#[test]
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
fn bytes_are_shuffled_on_a_processor_without_ssse3() {
    if !crate::support::has("qemu-x86_64") {
        return;
    }
    let text = "memref.global @words : memref<4xi32> = dense<[254, 255, 256, 257]>
    func.func @main() {
      %zero = arith.constant 0 : index
      %global = memref.get_global @words : memref<4xi32>
      %words = vector.load %global[%zero] : memref<4xi32>, vector<4xi32>
      %bytes = arith.trunci %words : vector<4xi32> to vector<4xi8>
      %turned = vector.shuffle %bytes, %bytes [3, 2, 1, 4] : vector<4xi8>, vector<4xi8>
      vector.print %turned : vector<4xi8>
      return
    }";
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, text).unwrap();
    let arguments = ["-cpu", "qemu64", env!("CARGO_BIN_EXE_spirula"), "run"];
    let output = Command::new("qemu-x86_64").args(arguments).arg(file.path()).output().unwrap();
    assert_eq!(String::from_utf8_lossy(&output.stdout), "( 1, 0, -1, -2 )\n", "{output:?}");
}
