//! spirula's IR to bytes and back: SPIR-V binaries, reflection files, kernels' reports and C++.

pub mod cpp;
pub mod gpu_binary;
pub mod reflection;
pub mod report;
pub mod spirv;
