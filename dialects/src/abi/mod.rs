//! How arguments reach a kernel.
//!
//! A [`KernelAbi`] says what a kernel takes, on any device. An [`EntryPoint`] adds where each
//! parameter travels on a GPU, and a [`Reflection`] describes a whole SPIR-V module. All of it is
//! plain data that outlives the module it was read from.

mod access;
mod entry_point;
mod kernel;
mod parameter;
mod reports;
mod status;

pub use entry_point::{
    BoundBuffer, Convention, EntryPoint, Label, Member, Place, Reflection, ScalarBlock, SpecConstant,
};
pub use kernel::{KernelAbi, workgroup_size};
pub use parameter::{
    Access, Binding, Buffer, Parameter, Quantity, Role, Scalar, ScalarType, ValueType, buffer_address,
};
pub use reports::{REFLECTION, REPORTS, reported_status, reports_attr};
pub use status::{Event, Site, Status};
