//! Property-based testing of spirula's passes and of yours.
