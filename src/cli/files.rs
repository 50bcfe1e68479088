//! Reading input, writing output, and reporting errors.

use std::io::{self, ErrorKind, IsTerminal, Read, Write};
use std::path::Path;

use crate::{Error, Result, Source};

fn is_standard_stream(path: &Path) -> bool {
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
    read_bytes(path).map(|bytes| decode(path, bytes))
}

/// Writes a file whole or not at all, or standard output for `-`.
pub fn write_output(path: &Path, bytes: &[u8]) -> Result<()> {
    write_output_with(path, |out| out.write_all(bytes))
}

/// As [`write_output`], with what `write` puts out.
pub fn write_output_with(path: &Path, write: impl FnOnce(&mut (dyn Write + Send)) -> io::Result<()>) -> Result<()> {
    let written = if is_standard_stream(path) {
        write(&mut io::stdout()).and_then(|()| io::stdout().flush())
    } else {
        replace_file(path, write)
    };
    match written {
        Err(cause) if cause.kind() != ErrorKind::BrokenPipe => {
            Err(Error::new(format!("cannot write {}: {cause}", path.display())))
        }
        _ => Ok(()),
    }
}

fn replace_file(path: &Path, write: impl FnOnce(&mut (dyn Write + Send)) -> io::Result<()>) -> io::Result<()> {
    // A link keeps pointing at its file, and a device or a pipe has no content to lose.
    let (path, existing) = (path.canonicalize().unwrap_or_else(|_| path.into()), path.metadata().ok());
    if existing.as_ref().is_some_and(|existing| !existing.is_file()) {
        return write(&mut std::fs::File::create(path)?);
    }
    let folder = path.parent().unwrap_or(Path::new("."));
    let mut draft = tempfile::Builder::new().make_in(folder, |path| std::fs::File::create_new(path))?;
    write(&mut draft)?;
    existing.map_or(Ok(()), |existing| draft.as_file().set_permissions(existing.permissions()))?;
    draft.persist(path).map(drop).map_err(|failure| failure.error)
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
