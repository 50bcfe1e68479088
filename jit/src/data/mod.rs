//! Values on their way between Rust and generated code.
//!
//! They travel as words. A `Signature` says how a function's types lie in those, and the traits
//! here say which Rust types stand for which.

mod argument;
mod block;
mod layout;
mod memory;
mod memref;
mod number;
mod parameter;
mod results;
mod signature;
mod view;

pub use self::argument::{Argument, Arguments};
pub(crate) use self::argument::{Frame, Region, read_only};
pub(crate) use self::block::{Block, HUGE_PAGE, MIN_ALIGNMENT};
pub(crate) use self::layout::{Layout, join_overlapping, row_major, span};
pub use self::memory::Memory;
pub(crate) use self::memory::Resident;
pub(crate) use self::memref::{Lent, RawMemRef};
pub(crate) use self::number::take_bits;
pub use self::number::{Element, Scalar};
pub(crate) use self::parameter::{Form, Holder, for_each_tuple};
pub use self::parameter::{Parameter, Parameters};
pub use self::results::{Array, Results, Returned};
pub(crate) use self::signature::{HostValue, Kind, Signature};
pub use self::view::{Shaped, View, ViewMut};
