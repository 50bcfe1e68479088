//! Where programs print.

use std::io::{self, BufWriter, IsTerminal, Write};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use spirula_ir::Error;

use super::lock;
use crate::Result;

/// A writer that the threads and devices of an engine share.
#[derive(Clone)]
pub(crate) struct Output(Arc<Shared>);

struct Shared {
    /// `None` stands for standard output, before anything is printed.
    writer: Mutex<Option<Box<dyn Write + Send>>>,
    unflushed: AtomicBool,
}

impl Output {
    pub(crate) fn standard() -> Self {
        Self(Arc::new(Shared { writer: Mutex::new(None), unflushed: AtomicBool::new(false) }))
    }

    pub(crate) fn new(writer: impl Write + Send + 'static) -> Self {
        let output = Self::standard();
        *lock(&output.0.writer) = Some(Box::new(writer));
        output
    }

    pub(crate) fn write(&self, bytes: &[u8]) -> Result<()> {
        if bytes.is_empty() {
            return Ok(());
        }
        let mut writer = lock(&self.0.writer);
        self.0.unflushed.store(true, Ordering::Relaxed);
        writer.get_or_insert_with(standard_output).write_all(bytes).map_err(unwritable)
    }

    #[inline]
    pub(crate) fn flush(&self) -> Result<()> {
        if !self.0.unflushed.load(Ordering::Relaxed) {
            return Ok(());
        }
        let mut writer = lock(&self.0.writer);
        self.0.unflushed.store(false, Ordering::Relaxed);
        writer.as_mut().map_or(Ok(()), |writer| writer.flush().map_err(unwritable))
    }
}

/// A person sees each line as it is printed; a file or a pipe gets large writes.
fn standard_output() -> Box<dyn Write + Send> {
    let stdout = io::stdout();
    if stdout.is_terminal() { Box::new(stdout) } else { Box::new(BufWriter::new(stdout)) }
}

fn unwritable(error: io::Error) -> Error {
    Error::new(format!("cannot write the program's output: {error}"))
}

/// Collects what programs print; see [`Options::output`](crate::Options::output). Clones share the
/// text.
#[derive(Clone, Debug, Default)]
pub struct Captured(Arc<Mutex<Vec<u8>>>);

impl Captured {
    /// Holds nothing yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Removes and gives what was printed so far.
    pub fn take(&self) -> String {
        String::from_utf8_lossy(&std::mem::take(&mut *lock(&self.0))).into_owned()
    }
}

impl Write for Captured {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        lock(&self.0).write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
