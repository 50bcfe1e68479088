//! What the devices that run SPIR-V binaries share.

pub(crate) mod foreign;
pub(super) mod raising;
pub(super) mod shaders;
