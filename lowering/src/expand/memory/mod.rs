//! Expansion of memory.
