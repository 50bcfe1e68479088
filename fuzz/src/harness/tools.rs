//! Running other people's programs.

use std::ffi::OsStr;
use std::io::{Seek, Write};
use std::path::PathBuf;
use std::process::Command;

use super::Finding;

/// The file of a program on the search path, with links followed.
pub(super) fn find(name: &str) -> Option<PathBuf> {
    let file = format!("{name}{}", std::env::consts::EXE_SUFFIX);
    std::env::split_paths(&std::env::var_os("PATH")?).find_map(|folder| folder.join(&file).canonicalize().ok())
}

/// What a program prints when it is given `input`. It is a finding if the program fails.
pub(super) fn output_of(program: impl AsRef<OsStr>, arguments: &[&str], input: &[u8]) -> Result<String, Finding> {
    let name = std::path::Path::new(&program).file_name().unwrap_or_default().display().to_string();
    let run = || {
        let mut file = tempfile::tempfile()?;
        file.write_all(input).and_then(|()| file.rewind())?;
        Command::new(&program).args(arguments).stdin(file).output()
    };
    let output = run().map_err(|cause| Finding::of_error(&format!("{name} does not start"), cause))?;
    let [printed, complaint] = [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    if output.status.success() {
        return Ok(printed);
    }
    Err(Finding::of_error(&format!("{name} fails"), format!("{complaint}{printed}{}", output.status)))
}
