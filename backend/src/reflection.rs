//! Reflection files.
