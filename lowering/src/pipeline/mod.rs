//! The passes that each target needs, in order.

pub mod cpu;
pub mod host;
pub mod spirv;
