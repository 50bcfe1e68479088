//! Rewrite patterns and their drivers.
