//! Output files, which change only once a command has all of them ready.

use std::borrow::Cow;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use super::files::is_standard_stream;
use crate::{Error, Result};

/// Where the bytes for a path go.
pub enum Sink {
    /// Standard output, a device or a pipe, which have no content to lose.
    Stream(Box<dyn Write + Send>),
    File(Draft),
}

/// A temporary file beside the one that it is to replace.
pub struct Draft {
    file: NamedTempFile,
    target: PathBuf,
}

impl Sink {
    pub fn open(path: &Path) -> io::Result<Sink> {
        if is_standard_stream(path) {
            return Ok(Sink::Stream(Box::new(io::stdout())));
        }
        let existing = path.metadata().ok();
        if existing.as_ref().is_some_and(|existing| !existing.is_file()) {
            return Ok(Sink::Stream(Box::new(File::create(path)?)));
        }
        // A link keeps pointing at its file.
        let target = if existing.is_some() { path.canonicalize() } else { std::path::absolute(path) }?;
        let file = temporary_beside(&target)?;
        existing.map_or(Ok(()), |existing| file.as_file().set_permissions(existing.permissions()))?;
        Ok(Sink::File(Draft { file, target }))
    }

    /// Writes a command's only output.
    pub fn fill(self, write: impl FnOnce(&mut (dyn Write + Send)) -> io::Result<()>) -> io::Result<()> {
        match self {
            Sink::Stream(mut stream) => write(&mut stream).and_then(|()| stream.flush()),
            Sink::File(mut draft) => write(&mut draft.file).and_then(|()| draft.put_in_place()),
        }
    }
}

impl Draft {
    fn put_in_place(self) -> io::Result<()> {
        self.file.persist(self.target).map(drop).map_err(|failure| failure.error)
    }
}

fn temporary_beside(path: &Path) -> io::Result<NamedTempFile> {
    tempfile::Builder::new().make_in(path.parent().unwrap_or(path), |path| File::create_new(path))
}

/// The outputs of a command that has several. Dropping it leaves every file as it was.
#[derive(Default)]
pub struct Outputs<'a> {
    drafts: Vec<Draft>,
    streams: Vec<(PathBuf, Sink, Cow<'a, [u8]>)>,
}

impl<'a> Outputs<'a> {
    /// Prepares a file, or standard output for `-`.
    pub fn add(&mut self, path: &Path, bytes: impl Into<Cow<'a, [u8]>>) -> Result<()> {
        match Sink::open(path).map_err(|cause| failure(path, cause))? {
            Sink::File(draft) if self.drafts.iter().any(|other| other.target == draft.target) => {
                return Err(Error::new(format!("{} is named for two outputs", path.display())));
            }
            Sink::File(mut draft) => {
                draft.file.write_all(&bytes.into()).map_err(|cause| failure(path, cause))?;
                self.drafts.push(draft);
            }
            stream => self.streams.push((path.into(), stream, bytes.into())),
        }
        Ok(())
    }

    /// Writes the streams, and then replaces all files or none.
    pub fn commit(self) -> Result<()> {
        for (path, stream, bytes) in self.streams {
            stream.fill(|out| out.write_all(&bytes)).or_else(|cause| excuse_closed_pipe(&path, cause))?;
        }
        replace_all(&mut self.drafts.into_iter())
    }
}

/// Keeps each old file until the later drafts are in place too, as even renaming can fail.
fn replace_all(drafts: &mut std::vec::IntoIter<Draft>) -> Result<()> {
    let Some(draft) = drafts.next() else { return Ok(()) };
    let target = draft.target.clone();
    if drafts.len() == 0 {
        return draft.put_in_place().map_err(|cause| failure(&target, cause));
    }
    let set_aside = || temporary_beside(&target).and_then(|old| fs::rename(&target, &old).map(|()| old));
    let old = target.exists().then(set_aside).transpose().map_err(|cause| failure(&target, cause))?;
    let replaced = draft.put_in_place().map_err(|cause| failure(&target, cause)).and_then(|()| replace_all(drafts));
    if replaced.is_err() {
        _ = old.map_or_else(|| fs::remove_file(&target), |old| fs::rename(old, &target));
    }
    replaced
}

fn failure(path: &Path, cause: io::Error) -> Error {
    Error::new(format!("cannot write {}: {cause}", path.display()))
}

/// The error for a failed write, unless it failed because nobody reads on.
pub fn excuse_closed_pipe(path: &Path, cause: io::Error) -> Result<()> {
    if cause.kind() == ErrorKind::BrokenPipe { Ok(()) } else { Err(failure(path, cause)) }
}
