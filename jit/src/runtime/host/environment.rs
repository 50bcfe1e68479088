//! What host functions share during one call.

use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use spirula_ir::Error;

use super::random::Generator;
use crate::Result;
use crate::runtime::heap::Heap;
use crate::runtime::{Globals, Options};

pub(crate) struct Environment {
    options: Options,
    pub(in crate::runtime) heap: Heap,
    pub(super) globals: Arc<Globals>,
    /// By the handles that `rtsrand` gives out.
    pub(super) generators: FxHashMap<usize, Box<Generator>>,
    /// Whether C code may have printed since its streams were last flushed.
    foreign_code_ran: bool,
}

impl Environment {
    pub(crate) fn new(options: &Options, globals: Arc<Globals>) -> Self {
        let heap = Heap::beside(globals.held_bytes());
        Self { options: options.clone(), heap, globals, generators: FxHashMap::default(), foreign_code_ran: false }
    }

    pub(crate) fn allocate(&mut self, bytes: u128, alignment: usize) -> Result<usize> {
        self.heap.allocate(bytes, alignment, self.options.memory_limit).map_err(Error::new)
    }

    pub(crate) fn free(&mut self, address: usize) -> Result<()> {
        match self.heap.free(address) {
            // C code may hand the program memory of its own.
            Err(reason) if self.options.checked() && !self.options.symbols.has_foreign_code() => {
                Err(Error::new(reason))
            }
            _ => Ok(()),
        }
    }

    /// The block of the heap, or the global, that holds `address`.
    pub(crate) fn allocation_at(&self, address: usize) -> Option<Range<usize>> {
        self.heap.block_at(address).or_else(|| self.globals.block_at(address))
    }

    pub(crate) fn print(&mut self, text: &[u8]) -> Result<()> {
        self.flush_foreign_streams();
        self.options.output.write(text)
    }

    pub(crate) fn flush(&mut self) -> Result<()> {
        self.flush_foreign_streams();
        self.options.output.flush()
    }

    /// Keeps what C code prints in order with the rest.
    pub(crate) fn enter_foreign_code(&mut self) -> Result<()> {
        self.foreign_code_ran = true;
        self.options.output.flush()
    }

    fn flush_foreign_streams(&mut self) {
        if std::mem::take(&mut self.foreign_code_ran) {
            // SAFETY: a null stream stands for all of them.
            unsafe { libc::fflush(std::ptr::null_mut()) };
        }
    }

    /// For built-ins that may take long.
    pub(super) fn go_on(&self) -> Result<()> {
        match &self.options.cancel {
            Some(token) if token.is_cancelled() => Err(Error::new("the call was cancelled")),
            _ => Ok(()),
        }
    }
}
