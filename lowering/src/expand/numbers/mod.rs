//! Expansion of numbers.
