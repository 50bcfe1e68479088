//! Expansion of vector.
