//! Where the current stack ends, so that generated code can stop short of it, and a spare stack for when
//! the caller's is too small.

use std::cell::Cell;
use std::ops::Range;

use corosensei::stack::{DefaultStack, Stack};
use spirula_ir::{Error, ErrorKind};

use crate::Result;
use crate::data::out_of_memory;

/// A quarter of the stack is kept free for the runtime, drivers and the user's symbols, and at
/// least this much.
const MIN_RESERVE: usize = 96 << 10;
/// A main thread's stack may be unlimited; endless recursion should still end soon.
const MAX_BYTES: usize = 1 << 30;
/// What a call should find, besides the frames of its routines.
const ROOM_TO_RUN: usize = 256 << 10;
/// What the passes may need for a module at the nesting limit. A main thread usually has it.
const ROOM_TO_COMPILE: usize = 6 << 20;
const SPARE_BYTES: usize = 16 << 20;
/// Ends a recursion that passes through the user's closures.
const MAX_NESTED_SPARES: u32 = 4;

#[derive(Clone, Copy)]
struct Bounds {
    low: usize,
    high: usize,
    /// How many spare stacks are in use, up to this one.
    spares: u32,
}

thread_local! {
    static CURRENT: Cell<Option<Bounds>> = const { Cell::new(None) };
    static IDLE_SPARE: Cell<Option<DefaultStack>> = const { Cell::new(None) };
}

/// The stack that the caller is on, or `None` for one that the system knows nothing of, such as a coroutine's.
#[inline]
fn current() -> Option<Bounds> {
    let bounds = CURRENT.get().unwrap_or_else(|| {
        let Range { start: low, end: high } = system_bounds().unwrap_or(0..0);
        CURRENT.set(Some(Bounds { low, high, spares: 0 }));
        Bounds { low, high, spares: 0 }
    });
    Some(bounds).filter(|bounds| (bounds.low..bounds.high).contains(&position()))
}

#[inline]
fn room() -> usize {
    current().map_or(0, |bounds| MAX_BYTES.min(position() - bounds.low))
}

/// The lowest address that generated code may use on this stack.
#[inline]
pub(super) fn floor() -> usize {
    floor_of(room())
}

#[inline]
fn floor_of(left: usize) -> usize {
    position().saturating_sub(left) + MIN_RESERVE.max(left / 4)
}

/// Runs `work`, which enters generated code that needs `frame_bytes` to start. It gets the [`floor`].
#[inline]
pub(super) fn with_room_to_run<T>(frame_bytes: usize, work: impl FnOnce(usize) -> Result<T>) -> Result<T> {
    let left = room();
    if left >= ROOM_TO_RUN + frame_bytes { work(floor_of(left)) } else { on_spare(|| work(floor())) }
}

/// Runs `work`, which may compile.
#[inline]
pub(crate) fn with_room_to_compile<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    if room() >= ROOM_TO_COMPILE { work() } else { on_spare(work) }
}

#[inline(never)]
fn on_spare<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    struct Restore(Option<Bounds>);
    impl Drop for Restore {
        fn drop(&mut self) {
            CURRENT.set(self.0);
        }
    }
    let spares = current().map_or(0, |bounds| bounds.spares) + 1;
    if spares > MAX_NESTED_SPARES {
        return Err(overflow());
    }
    let idle = IDLE_SPARE.try_with(Cell::take).ok().flatten();
    let mut spare = idle.map_or_else(|| DefaultStack::new(SPARE_BYTES), Ok).map_err(|_| out_of_memory(SPARE_BYTES))?;
    let high = spare.base().get();
    let _restore = Restore(CURRENT.replace(Some(Bounds { low: high - SPARE_BYTES, high, spares })));
    let result = corosensei::on_stack(&mut spare, work);
    // A thread that is ending keeps nothing.
    _ = IDLE_SPARE.try_with(|idle| idle.set(Some(spare)));
    result
}

#[cold]
pub(super) fn overflow() -> Error {
    ErrorKind::StackOverflow.error("stack overflow: the recursion is too deep, or a function is too large")
}

/// An address within the caller's frame.
#[inline(always)]
pub(super) fn position() -> usize {
    let marker = 0u8;
    std::hint::black_box(&raw const marker).addr()
}

#[cfg(any(target_os = "linux", target_os = "android"))]
fn system_bounds() -> Option<Range<usize>> {
    main_thread_bounds().or_else(thread_bounds)
}

/// For the main thread, the C library would read a file under `/proc`, which takes longer than a
/// small program runs. The kernel puts the executable's name at the top of that stack.
#[cfg(any(target_os = "linux", target_os = "android"))]
fn main_thread_bounds() -> Option<Range<usize>> {
    const MAX_NAME_BYTES: usize = libc::PATH_MAX as usize + 16;
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: these calls only read the process's state, and write to a local.
    let (is_main, name) = unsafe {
        libc::getrlimit(libc::RLIMIT_STACK, &mut limit);
        (
            libc::syscall(libc::SYS_gettid) == libc::c_long::from(libc::getpid()),
            libc::getauxval(libc::AT_EXECFN) as usize,
        )
    };
    let bounds = (name + MAX_NAME_BYTES).checked_sub(limit.rlim_cur as usize)?..name;
    (is_main && bounds.contains(&position())).then_some(bounds)
}

#[cfg(any(target_os = "linux", target_os = "android"))]
fn thread_bounds() -> Option<Range<usize>> {
    let mut attributes = std::mem::MaybeUninit::uninit();
    let (mut low, mut size, mut guard) = (std::ptr::null_mut(), 0, 0);
    // SAFETY: the attributes are read and destroyed only after they were filled in, and every
    // other pointer is to a local.
    unsafe {
        if libc::pthread_getattr_np(libc::pthread_self(), attributes.as_mut_ptr()) != 0 {
            return None;
        }
        libc::pthread_attr_getstack(attributes.as_ptr(), &mut low, &mut size);
        libc::pthread_attr_getguardsize(attributes.as_ptr(), &mut guard);
        libc::pthread_attr_destroy(attributes.as_mut_ptr());
    }
    Some(low.addr() + guard..low.addr() + size)
}

#[cfg(target_vendor = "apple")]
fn system_bounds() -> Option<Range<usize>> {
    // SAFETY: both calls only read the record of the running thread.
    let (high, size) = unsafe {
        let thread = libc::pthread_self();
        (libc::pthread_get_stackaddr_np(thread).addr(), libc::pthread_get_stacksize_np(thread))
    };
    Some(high - size..high)
}

#[cfg(windows)]
fn system_bounds() -> Option<Range<usize>> {
    #[link(name = "kernel32")]
    unsafe extern "system" {
        safe fn GetCurrentThreadStackLimits(low: &mut usize, high: &mut usize);
    }
    let (mut low, mut high) = (0, 0);
    GetCurrentThreadStackLimits(&mut low, &mut high);
    Some(low..high)
}

#[cfg(not(any(target_os = "linux", target_os = "android", target_vendor = "apple", windows)))]
fn system_bounds() -> Option<Range<usize>> {
    None
}
