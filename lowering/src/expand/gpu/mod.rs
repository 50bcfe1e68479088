//! Expansion of gpu.
