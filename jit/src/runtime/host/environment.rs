//! What host functions share during one call.

use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::random::Generator;
use crate::Result;
use crate::data::out_of_memory;
use crate::runtime::c_heap::CHeap;
use crate::runtime::claims::{Claims, Side};
use crate::runtime::heap::Heap;
use crate::runtime::{Budget, CancelToken, Globals, Options};

pub(crate) struct Environment {
    pub(super) options: Options,
    /// What stops the call.
    pub cancel: Option<CancelToken>,
    pub budget: Budget,
    pub(in crate::runtime) heap: Heap,
    pub(in crate::runtime) c_heap: CHeap,
    pub(in crate::runtime) globals: Arc<Globals>,
    /// Only a device with its own memory needs them.
    pub(in crate::runtime) claims: Option<Claims>,
    /// By the handles that `rtsrand` gives out.
    pub(super) generators: FxHashMap<usize, Box<Generator>>,
    /// Whether C code may have printed since its streams were last flushed.
    foreign_code_ran: bool,
}

impl Environment {
    pub(crate) fn new(options: &Options, globals: Arc<Globals>, cancel: Option<&CancelToken>) -> Self {
        let budget = Budget::new(options.memory_limit, globals.held_bytes());
        let (c_heap, claims, generators, foreign_code_ran) = Default::default();
        let (options, cancel, mut heap) = (options.clone(), cancel.cloned(), Heap::new(&budget));
        options.spare_chunks.iter().for_each(|chunks| heap.recycle(chunks.clone()));
        Self { options, cancel, budget, heap, c_heap, globals, claims, generators, foreign_code_ran }
    }

    /// Has the call claim each global before it uses it.
    pub(in crate::runtime) fn mirror_globals(&mut self) {
        let (globals, device) = (self.globals.clone(), self.options.device.clone());
        self.claims = Some(Claims::new(globals, device, self.cancel.clone(), &self.budget));
    }

    /// Runs a closure of the user's, which may call the engine again, or wait for a thread that does.
    pub(super) fn without_claims<T>(&mut self, closure: impl FnOnce() -> T) -> Result<T> {
        let Some(claims) = &mut self.claims else { return Ok(closure()) };
        let held = claims.release(Side::Host);
        let result = closure();
        // The launches were waited for before the closure was called.
        claims.acquire(&held, || Ok(())).map(|()| result)
    }

    pub(crate) fn allocate(&mut self, bytes: u128, alignment: usize) -> Result<usize> {
        self.heap.allocate(bytes.try_into().map_err(|_| out_of_memory(bytes))?, alignment)
    }

    /// Allocates for a `memref.alloc`, which C may free.
    pub(crate) fn allocate_buffer(&mut self, bytes: u128, alignment: usize) -> Result<usize> {
        match bytes.try_into() {
            Ok(bytes) if self.options.shares_heap_with_c => self.c_heap.allocate(bytes, alignment, &self.budget),
            _ => self.allocate(bytes, alignment),
        }
    }

    pub(crate) fn free(&mut self, address: usize) -> Result<()> {
        // The heap may have been given the addresses of a block that C had before.
        let of_c = self.heap.block_at(address).is_none().then(|| self.c_heap.free(address)).flatten();
        let freed = of_c.unwrap_or_else(|| self.heap.free(address));
        if self.options.checked() { freed } else { Ok(()) }
    }

    /// The live block of either heap that holds `address`.
    pub(crate) fn block_at(&self, address: usize) -> Option<Range<usize>> {
        self.heap.block_at(address).or_else(|| self.c_heap.block_at(address))
    }

    /// The block, or the global, that holds `address`.
    pub(crate) fn allocation_at(&self, address: usize) -> Option<Range<usize>> {
        self.block_at(address).or_else(|| self.globals.block_at(address))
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
        CancelToken::check(self.cancel.as_ref())
    }
}
