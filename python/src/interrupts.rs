//! Lets other threads run during a call, and lets Ctrl-C stop it.
//!
//! Python's own handler only notes the signal, for when the call has returned. So while the main thread is in a call,
//! a handler of ours goes first, and cancels the token that this call polls.

use std::cell::Cell;
use std::ffi::c_int;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use spirula::CancelToken;

use crate::errors::OrRaise;

/// The same number on every system.
const SIGINT: c_int = 2;
/// `SIG_DFL` and `SIG_IGN` are 0 and 1. Any other handler is a function.
const SIG_IGN: usize = 1;

pub static TOKEN: LazyLock<CancelToken> = LazyLock::new(CancelToken::new);
static PYTHON_HANDLER: AtomicUsize = AtomicUsize::new(0);

// PyO3 declares these with a type that cannot hold `SIG_DFL`.
unsafe extern "C" {
    fn PyOS_getsig(signal: c_int) -> usize;
    fn PyOS_setsig(signal: c_int, handler: usize) -> usize;
}

extern "C" fn on_interrupt(signal: c_int) {
    TOKEN.cancel();
    // SAFETY: this handler is installed only after a function has been stored there.
    let handler = unsafe { std::mem::transmute::<usize, extern "C" fn(c_int)>(PYTHON_HANDLER.load(Ordering::Relaxed)) };
    handler(signal);
}

/// Asks Python on each call from another thread, since that becomes the main one in a child that it forks.
fn is_main_thread(py: Python) -> PyResult<bool> {
    thread_local!(static IS_MAIN: Cell<bool> = const { Cell::new(false) });
    static MAIN_THREAD: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    static CURRENT_THREAD: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    if !IS_MAIN.get() {
        let main = MAIN_THREAD.import(py, "threading", "main_thread")?.call0()?;
        IS_MAIN.set(main.is(CURRENT_THREAD.import(py, "threading", "current_thread")?.call0()?));
    }
    Ok(IS_MAIN.get())
}

/// Runs compiled code without the GIL. `call` is told whether Ctrl-C is meant for it, through [`TOKEN`].
pub fn interruptibly<T: Send>(py: Python, call: impl FnOnce(bool) -> spirula::Result<T> + Send) -> PyResult<T> {
    let ours = on_interrupt as extern "C" fn(c_int) as usize;
    // SAFETY: it only reads the handler.
    let python = if is_main_thread(py)? { unsafe { PyOS_getsig(SIGINT) } } else { SIG_IGN };
    if python <= SIG_IGN || python == ours {
        return py.detach(|| call(python == ours)).or_raise(py);
    }
    PYTHON_HANDLER.store(python, Ordering::Relaxed);
    // SAFETY: both handlers are functions that take the signal's number.
    let result = unsafe {
        PyOS_setsig(SIGINT, ours);
        let result = py.detach(|| call(true));
        // A Python function that the program called may have set another handler.
        let latest = PyOS_setsig(SIGINT, python);
        if latest != ours {
            PyOS_setsig(SIGINT, latest);
        }
        result
    };
    if TOKEN.is_cancelled() {
        TOKEN.reset();
        py.check_signals()?;
    }
    result.or_raise(py)
}
