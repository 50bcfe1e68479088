//! cpp.
