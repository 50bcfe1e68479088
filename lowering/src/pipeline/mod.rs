//! The passes that each target needs, in order.
//!
//! Each pipeline is a flat list of registered passes. So a [`Trace`](spirula_ir::Trace) can show the IR
//! after any of them, and `spirula opt` can replay the pipeline's text.

pub mod cpu;
pub mod host;
pub mod shared;
pub mod spirv;
pub mod tensors;
