//! Inputs for spirula's benchmarks.

mod twins;

use std::path::Path;
use std::process::Command;

pub use self::twins::Twins;

/// A seeded module of about `ops` ops. `kind` is `kernels`, `one-kernel`, `functions` or `one-function`.
///
/// # Panics
/// If Python is missing.
pub fn generated(kind: &str, ops: usize) -> String {
    let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("peers/generate_module.py");
    let output = Command::new("python3").arg(script).arg(kind).arg(ops.to_string()).output().expect("python3 runs");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).into_owned()
}

/// The name and the text of each program in `programs/gpu` or `programs/host`.
pub fn programs(folder: &str) -> std::io::Result<Vec<(String, String)>> {
    let mut programs = Vec::new();
    for entry in Path::new(env!("CARGO_MANIFEST_DIR")).join("programs").join(folder).read_dir()? {
        let path = entry?.path();
        if let Some(name) = path.file_name().and_then(|name| name.to_str()?.strip_suffix(".mlir")) {
            programs.push((name.to_owned(), std::fs::read_to_string(&path)?));
        }
    }
    programs.sort();
    Ok(programs)
}
