//! Dialect conversion.
