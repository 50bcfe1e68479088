//! Where the current thread's stack ends, so that generated code can stop short of it.

use std::cell::Cell;
use std::ops::Range;

/// A quarter of the stack is kept free for the runtime, drivers and the user's symbols, and at
/// least this much.
const MIN_RESERVE: usize = 96 << 10;
/// What a stack is taken to have left when the system does not say.
const ASSUMED: usize = 256 << 10;
/// A main thread's stack may be unlimited; endless recursion should still end soon.
const MAX_BYTES: usize = 1 << 30;

/// The lowest address that generated code may use on this thread.
pub(super) fn floor() -> usize {
    thread_local! {
        static BOUNDS: Cell<Option<(usize, usize)>> = const { Cell::new(None) };
    }
    let (low, high) = BOUNDS.get().unwrap_or_else(|| {
        let bounds = system_bounds().map_or((0, 0), |bounds| (bounds.start, bounds.end));
        BOUNDS.set(Some(bounds));
        bounds
    });
    let here = position();
    // A coroutine runs on a stack that the system knows nothing of.
    let left = if (low..high).contains(&here) { MAX_BYTES.min(here - low) } else { ASSUMED };
    here.saturating_sub(left) + MIN_RESERVE.max(left / 4)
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
    const LONGEST_NAME: usize = libc::PATH_MAX as usize + 16;
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: these calls only read the process's state, and write to a local.
    let (is_main, name) = unsafe {
        libc::getrlimit(libc::RLIMIT_STACK, &mut limit);
        (
            libc::syscall(libc::SYS_gettid) == libc::c_long::from(libc::getpid()),
            libc::getauxval(libc::AT_EXECFN) as usize,
        )
    };
    let bounds = (name + LONGEST_NAME).checked_sub(limit.rlim_cur as usize)?..name;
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
