//! Reading input, writing output, and reporting errors.

use std::io::{self, IsTerminal, Read, Write};
use std::path::Path;

use super::outputs::{Sink, excuse_closed_pipe};
use crate::{Error, Result, Source};

pub fn is_standard_stream(path: &Path) -> bool {
    path == Path::new("-")
}

/// The name that messages call a file by.
pub fn display_name(path: &Path) -> String {
    if is_standard_stream(path) { "<stdin>".into() } else { path.display().to_string() }
}

/// Reads a file, or standard input for `-`.
pub fn read_bytes(path: &Path) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let read =
        if is_standard_stream(path) { io::stdin().read_to_end(&mut bytes).map(|_| bytes) } else { std::fs::read(path) };
    read.map_err(|cause| Error::new(format!("cannot read {}: {cause}", display_name(path))))
}

/// A file's bytes as text: UTF-8, or what its byte order mark says.
pub fn decode(path: &Path, bytes: Vec<u8>) -> Source {
    // Valid UTF-8 is not copied; the parser steps over its byte order mark.
    let text = String::from_utf8(bytes).unwrap_or_else(|other| encoding_rs::UTF_8.decode(other.as_bytes()).0.into());
    Source::new(display_name(path), text)
}

/// Reads a text file, or standard input for `-`.
pub fn read_source(path: &Path) -> Result<Source> {
    match map_if_large(path).and_then(|bytes| str::from_utf8(bytes).ok()) {
        Some(text) => Ok(Source::from_static(display_name(path), text)),
        None => read_bytes(path).map(|bytes| decode(path, bytes)),
    }
}

/// Maps a large file until the process ends. Copying a model's text would take longer than parsing it.
#[allow(unsafe_code, reason = "mapping a file has no safe form")]
fn map_if_large(path: &Path) -> Option<&'static [u8]> {
    const MIN_BYTES: u64 = 16 << 20;
    // Asking first keeps a named pipe from being opened twice.
    path.metadata().ok().filter(|file| file.len() >= MIN_BYTES && !is_standard_stream(path))?;
    // SAFETY: as with other compilers, the input must not be rewritten in place while the command runs. Our own
    // outputs replace a file by renaming.
    let map = unsafe { memmap2::Mmap::map(&std::fs::File::open(path).ok()?) }.ok()?;
    Some(Box::leak(Box::new(map)))
}

/// Writes a file whole or not at all, or standard output for `-`.
pub fn write_output(path: &Path, bytes: &[u8]) -> Result<()> {
    write_output_with(path, |out| out.write_all(bytes))
}

/// As [`write_output`], with what `write` puts out.
pub fn write_output_with(path: &Path, write: impl FnOnce(&mut (dyn Write + Send)) -> io::Result<()>) -> Result<()> {
    Sink::open(path).and_then(|sink| sink.fill(write)).or_else(|cause| excuse_closed_pipe(path, cause))
}

/// Writes a line to standard error. If that is closed, there is nobody to tell.
pub fn note(text: &str) {
    _ = writeln!(io::stderr(), "{text}");
}

/// Writes an error to standard error, in colour on a terminal.
pub fn report(error: &Error) {
    let has_colour = io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none();
    let text = error.to_string();
    note(&if has_colour { text.replacen("error:", "\x1b[1;31merror:\x1b[0m", 1) } else { text });
}
