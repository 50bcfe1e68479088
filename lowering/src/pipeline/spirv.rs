//! The pipeline for spirv.
