//! Expansion of math.
