//! Expansion of affine.
