//! spirula.
