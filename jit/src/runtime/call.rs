//! One call into generated code, and each thread's share of it.

use std::mem::offset_of;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, MutexGuard, OnceLock};
use std::time::Instant;

use spirula_ir::Error;

use super::exchange::{Finished, StandIn};
use super::fault::{Fault, Stop};
use super::pace::Pace;
use super::state::State;
use super::{CancelToken, Code, Entry, Launcher, lock, pool, stack};
use crate::Result;
use crate::data::{Frame, join_overlapping};

/// Takes the context, the words of the arguments, and the bounds of a part; gives a status.
type Wrapper = unsafe extern "C" fn(*mut Context, *mut u64, u64, u64) -> u64;

/// What the threads of one call share. Dropping it frees what the program allocated.
pub(crate) struct Call<'a> {
    pub(super) code: &'a Code,
    /// The caller's memory that the arguments refer to.
    borrowed: &'a [Range<usize>],
    cancel: Option<&'a CancelToken>,
    /// Made when the program first asks for a service, so that a plain call costs next to nothing.
    state: OnceLock<Box<Mutex<State<'a>>>>,
}

impl<'a> Call<'a> {
    #[inline]
    pub(crate) fn new(code: &'a Code, borrowed: &'a [Range<usize>], cancel: Option<&'a CancelToken>) -> Self {
        Self { code, borrowed, cancel, state: OnceLock::new() }
    }

    /// Calls `entry` for Rust, and has `take` read the results while their memory lasts.
    ///
    /// # Safety
    ///
    /// As for [`Self::run`], with the words of `frame`.
    #[inline]
    pub(crate) unsafe fn invoke<T>(
        code: &Code,
        entry: &Entry,
        frame: &mut Frame,
        cancel: Option<&CancelToken>,
        take: impl FnOnce(&[u64], &Finished) -> Result<T>,
    ) -> Result<T> {
        if code.launcher.as_ref().is_some_and(Launcher::mirrors_memory) {
            // Arguments that overlap must share a mirror.
            frame.borrowed = join_overlapping(frame.borrowed.drain(..)).into();
        }
        let slices = frame.borrowed.len();
        let stand_ins =
            if frame.resident.is_empty() { Vec::new() } else { StandIn::for_frame(frame, &code.options.device)? };
        if frame.words.len() < entry.result_words {
            frame.words.resize(entry.result_words, 0);
        }
        let call = Call::new(code, &frame.borrowed, cancel);
        stand_ins.iter().try_for_each(|stand_in| stand_in.lend(&mut call.state()))?;
        // SAFETY: the caller's promise; each stand-in is as long as its buffer.
        let ran = unsafe { call.run(entry, &mut frame.words, &frame.borrowed[..slices], None) };
        let returned = stand_ins.iter().try_for_each(|stand_in| stand_in.take_back(&mut call.state()));
        ran.and(returned).and_then(|()| take(&frame.words, &Finished(&call)))
    }

    /// Runs `entry` to its end, and updates the caller's `slices`. Its results replace the arguments in
    /// `words`, and any memory that they refer to lasts as long as `self`. A kernel has a `block` size.
    ///
    /// # Safety
    ///
    /// `entry` must belong to the code, and `words` must hold its arguments. Each buffer among them
    /// must be as long as they say, and writable if the function writes it.
    #[inline]
    pub(crate) unsafe fn run(
        &self,
        entry: &Entry,
        words: &mut [u64],
        slices: &[Range<usize>],
        block: Option<[u64; 3]>,
    ) -> Result<()> {
        assert!(words.len() >= entry.argument_words.max(entry.result_words));
        stack::with_room_to_run(2 * self.code.largest_frame, |floor| {
            let mut context = Context::new(self, floor);
            let status = if self.cancel.is_some_and(CancelToken::is_cancelled) {
                Stop::Cancelled.at(entry.function)
            } else if context.has_stack_room() {
                // SAFETY: the caller's promise, and the length asserted above.
                unsafe { context.enter(entry.address, words.as_mut_ptr(), 0..0) }
            } else {
                Stop::StackOverflow.at(entry.function)
            };
            let finished = self.state.get().map_or(Ok(()), |state| lock(state).finish(slices));
            if status != 0 {
                return Err(context.fault(status).explain(&self.code.module, block, self.cancel));
            }
            finished
        })
    }

    pub(super) fn state(&self) -> MutexGuard<'_, State<'a>> {
        lock(self.state.get_or_init(|| Box::new(Mutex::new(State::new(self.code, self.borrowed, self.cancel)))))
    }
}

/// One thread's state, whose address every routine gets.
#[repr(C)]
pub(crate) struct Context<'c, 'a> {
    stack_limit: usize,
    /// The address of a byte that becomes zero when the call is to stop.
    go_on: usize,
    /// What a failed check leaves for its message.
    details: [i64; Context::MAX_DETAILS],
    pub(super) call: &'c Call<'a>,
    pub(super) error: Option<Error>,
    /// The heap blocks that stand in for `memref.alloca`s, oldest first. A slot that is not filled holds 0.
    pub(super) scratch: Vec<usize>,
}

impl<'c, 'a> Context<'c, 'a> {
    pub(crate) const STACK_LIMIT: usize = offset_of!(Context, stack_limit);
    pub(crate) const GO_ON: usize = offset_of!(Context, go_on);
    pub(crate) const DETAILS: usize = offset_of!(Context, details);
    pub(crate) const MAX_DETAILS: usize = 8;

    #[inline]
    fn new(call: &'c Call<'a>, floor: usize) -> Self {
        // A routine tests the limit from inside its frame, and may call a wrapper that calls on.
        let stack_limit = floor + 2 * call.code.largest_frame;
        let go_on = CancelToken::go_on_address(call.cancel);
        Self { stack_limit, go_on, details: [0; Context::MAX_DETAILS], call, error: None, scratch: Vec::new() }
    }

    fn has_stack_room(&self) -> bool {
        stack::position() > self.stack_limit
    }

    /// # Safety
    ///
    /// `wrapper` must be the address of a wrapper in the call's code, and `words` its arguments.
    #[inline]
    unsafe fn enter(&mut self, wrapper: usize, words: *mut u64, part: Range<u64>) -> u64 {
        // SAFETY: the code generator gives every wrapper this signature, and the code is borrowed.
        unsafe {
            let wrapper = std::mem::transmute::<*const u8, Wrapper>(std::ptr::with_exposed_provenance(wrapper));
            wrapper(self, words, part.start, part.end)
        }
    }

    fn fault(&mut self, status: u64) -> Fault {
        Fault { status, details: self.details, error: self.error.take() }
    }

    /// Runs `wrapper` over `0..count` on the pool, and gives the status of the lowest part that
    /// fails. So the error does not depend on timing.
    ///
    /// # Safety
    ///
    /// As for [`Self::enter`], with a wrapper that takes a part and has no results.
    pub(super) unsafe fn spread(
        &mut self,
        wrapper: usize,
        words: &[u64],
        count: u64,
        estimated_grain: u64,
        pace: Option<&Pace>,
    ) -> u64 {
        let (call, grain) = (self.call, pace.map_or(u64::MAX, |pace| pace.grain(estimated_grain)));
        let start = Pace::start(count, estimated_grain);
        let has_run = |units, start: Instant| pace.inspect(|it| it.record(units, start.elapsed(), estimated_grain));
        let threads = if count / 2 < grain { 1 } else { call.code.options.thread_count() };
        if threads == 1 {
            // SAFETY: the caller's promise. Without results, the words are only read.
            let status = unsafe { self.enter(wrapper, words.as_ptr().cast_mut(), 0..count) };
            start.map(|start| has_run(count, start));
            return status;
        }
        let (failed_start, failure) = (AtomicU64::new(u64::MAX), Mutex::new(None));
        pool::spread(count, grain, threads, |parts| {
            let mut context = Context::new(call, stack::floor());
            // A worker's stack may be too small for a huge frame. The caller's is not.
            if parts.is_helper() && !context.has_stack_room() {
                return;
            }
            // Waking the workers is no part of the loop's own time.
            let (start, mut units) = (start.filter(|_| !parts.is_helper()).map(|_| Instant::now()), 0);
            for part in parts.filter(|part| part.start < failed_start.load(Ordering::Relaxed)) {
                units += part.end - part.start;
                // SAFETY: as above.
                let status = unsafe { context.enter(wrapper, words.as_ptr().cast_mut(), part.clone()) };
                if status != 0 {
                    let mut failure = lock(&failure);
                    if failed_start.fetch_min(part.start, Ordering::Relaxed) > part.start {
                        *failure = Some(context.fault(status));
                    }
                }
            }
            start.map(|start| has_run(units, start));
        });
        let Some(fault) = lock(&failure).take() else { return 0 };
        (self.details, self.error) = (fault.details, fault.error);
        fault.status
    }
}
