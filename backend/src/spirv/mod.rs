//! spirv.
