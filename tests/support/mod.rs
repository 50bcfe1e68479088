//! What both test binaries share.

use std::process::{Command, Stdio};

/// The command under test. `SPIRULA` can give another, such as a build for another processor behind its emulator.
pub fn spirula() -> Command {
    let other = std::env::var("SPIRULA").map(|line| shlex::split(&line).expect("SPIRULA has balanced quotes"));
    let words = other.unwrap_or_else(|_| vec![env!("CARGO_BIN_EXE_spirula").into()]);
    let mut command = Command::new(&words[0]);
    command.args(&words[1..]);
    command
}

/// Whether an outside tool is there: a program's name, or `vulkan` for a driver.
///
/// A test that gets `false` skips, and this says so. With `CI=true` a missing tool fails instead.
pub fn has(tool: &str) -> bool {
    let found = match tool {
        "vulkan" => spirula()
            .arg("devices")
            .output()
            .is_ok_and(|output| String::from_utf8_lossy(&output.stdout).lines().any(is_usable_vulkan)),
        _ => Command::new(tool).arg("--version").stdout(Stdio::null()).stderr(Stdio::null()).status().is_ok(),
    };
    assert!(found || std::env::var("CI").as_deref() != Ok("true"), "CI needs {tool}");
    if !found {
        eprintln!("skipped: {tool} is not installed");
    }
    found
}

fn is_usable_vulkan(line: &str) -> bool {
    line.starts_with("vulkan") && !line.contains("unavailable")
}

/// The levels above the baseline that this processor has. It says which it lacks, and skips those in CI too.
#[cfg(feature = "jit")]
#[allow(dead_code, reason = "only the tests of the library ask for it")]
pub fn wide_levels() -> impl Iterator<Item = spirula::CpuLevel> {
    [spirula::CpuLevel::Avx2, spirula::CpuLevel::Avx512].into_iter().filter(|&level| {
        let is_there = level <= spirula::jit::cpu_level();
        if !is_there {
            eprintln!("skipped: this processor does not have {level}");
        }
        is_there
    })
}
