//! Where programs print.

use std::io::{self, BufWriter, Write};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use spirula_ir::{Error, ErrorKind};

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
        writer.get_or_insert_with(|| Box::new(Buffered::new(io::stdout()))).write_all(bytes).map_err(unwritable)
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

impl PartialEq for Output {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

/// A writer that gathers many small writes into few large ones, but holds nothing back for long. So a program that
/// hangs, or is killed, has shown what it printed. Standard output is written through one.
pub struct Buffered<W: Write> {
    shared: Arc<Mutex<Held<W>>>,
    /// How many more writes go straight through.
    direct_writes: u32,
}

struct Held<W: Write> {
    writer: BufWriter<W>,
    /// Whether a thread will flush it soon.
    is_due: bool,
}

impl<W: Write + Send + 'static> Buffered<W> {
    /// This many system calls cost about as much as starting a thread.
    const DIRECT_WRITES: u32 = 32;
    const MAX_DELAY: Duration = Duration::from_millis(20);

    /// Writes to `writer`.
    pub fn new(writer: W) -> Self {
        let held = Held { writer: BufWriter::new(writer), is_due: false };
        Self { shared: Arc::new(Mutex::new(held)), direct_writes: Self::DIRECT_WRITES }
    }

    /// Says whether a thread could be started for that.
    fn flush_soon(&self) -> bool {
        let shared = self.shared.clone();
        let flush = move || {
            thread::sleep(Self::MAX_DELAY);
            let mut held = lock(&shared);
            held.is_due = false;
            // What was not written stays, and fails the next flush.
            _ = held.writer.flush();
        };
        thread::Builder::new().name("spirula output".into()).spawn(flush).is_ok()
    }
}

impl<W: Write + Send + 'static> Write for Buffered<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let mut held = lock(&self.shared);
        held.writer.write_all(bytes)?;
        held.is_due = held.is_due || (self.direct_writes == 0 && self.flush_soon());
        self.direct_writes = self.direct_writes.saturating_sub(1);
        if !held.is_due {
            held.writer.flush()?;
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        lock(&self.shared).writer.flush()
    }
}

fn unwritable(error: io::Error) -> Error {
    ErrorKind::Output.error(format!("cannot write the program's output: {error}")).caused_by(Arc::new(error) as Arc<_>)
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
