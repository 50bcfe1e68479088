//! The pipeline for cpu.
