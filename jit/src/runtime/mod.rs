//! What generated code runs on: its memory, threads, devices and host functions. It knows
//! no code generator and no particular device.
//!
//! [`Code`] lives as long as an engine, a [`Call`] as long as one call into it, and a [`Context`]
//! as long as one thread's share of that call.

mod buffer;
mod call;
mod code;
mod device;
mod fault;
mod globals;
mod heap;
pub(crate) mod host;
mod host_memory;
mod launcher;
mod mirrors;
mod options;
pub(crate) mod output;
pub(crate) mod pool;
#[cfg(target_os = "linux")]
pub(crate) mod prefault;
mod service;
mod stack;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use self::buffer::Buffer;
pub(crate) use self::call::{Call, Context};
pub(crate) use self::code::{Code, Entry};
pub(crate) use self::device::check_declared_size;
pub use self::device::{Binding, Device, HostExecutor, HostRun, KernelInfo, Launch, Program, Queue};
pub(crate) use self::fault::Stop;
pub(crate) use self::globals::Globals;
pub(crate) use self::launcher::{Launcher, Session};
pub use self::options::{CancelToken, Emit, Options};
pub(crate) use self::service::{Lifetime, Service, serve};

/// A panic in a user's closure or writer leaves nothing here half changed, so poison is ignored.
pub(crate) fn lock<T: ?Sized>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
