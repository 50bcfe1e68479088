//! Values on their way between Rust and generated code.
//!
//! They travel as words. A `Signature` says how a function's types lie in those, and the traits
//! here say which Rust types stand for which.

mod argument;
mod block;
mod frame;
mod layout;
mod memory;
mod memref;
mod number;
mod parameter;
mod signature;
mod value;
mod view;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use self::argument::{Argument, Arguments};
pub(crate) use self::argument::{ReadOnlyCopy, Region};
pub(crate) use self::block::{Block, HUGE_PAGE, MIN_ALIGNMENT, out_of_memory};
pub(crate) use self::frame::{Frame, read_only};
pub(crate) use self::layout::{Layout, join_overlapping, row_major, span};
pub use self::memory::Memory;
pub(crate) use self::memory::{Pending, PendingUses, Resident};
pub(crate) use self::memref::{Lent, RawMemRef};
pub(crate) use self::number::take_bits;
pub use self::number::{Element, Scalar};
pub use self::parameter::{ClosureParameter, Parameter, Parameters};
pub(crate) use self::parameter::{Form, Holder, for_each_tuple};
pub(crate) use self::signature::HostValue;
pub use self::signature::{Kind, MemRefKind, Signature};
pub use self::value::Value;
pub use self::view::{Shaped, View, ViewMut};

/// A panic in a user's closure or writer leaves nothing here half changed, so poison is ignored.
pub(crate) fn lock<T: ?Sized>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
