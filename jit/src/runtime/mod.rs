//! What generated code runs on: its memory, threads, devices and host functions. It knows
//! no code generator and no particular device.
//!
//! [`Code`] lives as long as an engine, a [`Call`] as long as one call into it, and a [`Context`]
//! as long as one thread's share of that call.

#[cfg(target_os = "linux")]
pub(crate) mod allocator;
mod budget;
mod buffer;
mod c_heap;
mod call;
mod cancel;
mod claims;
mod code;
mod device;
mod exchange;
mod fault;
mod globals;
mod heap;
pub(crate) mod host;
mod host_memory;
mod launcher;
mod mirrors;
mod options;
pub(crate) mod output;
mod pace;
pub(crate) mod pool;
pub(crate) mod processor;
mod service;
mod shader_options;
pub(crate) mod stack;
mod state;

pub(crate) use self::budget::Budget;
pub use self::buffer::{Buffer, BufferRange, BufferView, BufferViewMut};
pub(crate) use self::call::{Call, Context};
pub use self::cancel::CancelToken;
pub(crate) use self::cancel::{Interruptions, not_interruptible};
pub(crate) use self::code::{Code, Entry};
pub(crate) use self::device::check_declared_size;
pub use self::device::{Binding, Device, HostExecutor, HostProgram, HostRun, KernelInfo, Launch, Program, Queue};
pub(crate) use self::exchange::Finished;
pub(crate) use self::fault::Stop;
pub(crate) use self::globals::Globals;
pub(crate) use self::launcher::{Launcher, Placed, Session};
pub use self::options::{Emit, Options};
pub(crate) use self::service::{Lifetime, Service, serve};
pub(crate) use self::shader_options::Warn;
pub(crate) use crate::data::lock;
