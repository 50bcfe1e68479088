//! What generated code runs on: its memory, threads, devices and host functions.
//!
//! [`Code`] lives as long as an engine, a [`Call`] as long as one call into it, and a [`Context`]
//! as long as one thread's share of that call.

mod block;
mod call;
mod code;
mod fault;
mod globals;
mod heap;
pub(crate) mod host;
mod launcher;
mod mirrors;
pub(crate) mod output;
pub(crate) mod pool;
mod service;
mod stack;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub(crate) use self::block::Block;
pub(crate) use self::call::{Call, Context};
pub(crate) use self::code::{Code, Entry};
pub(crate) use self::fault::Stop;
pub(crate) use self::globals::Globals;
pub(crate) use self::launcher::{Launcher, Session};
pub(crate) use self::service::{Lifetime, Service, serve};

/// A panic in a user's closure or writer leaves nothing here half changed, so poison is ignored.
pub(crate) fn lock<T: ?Sized>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
