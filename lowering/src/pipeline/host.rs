//! The pipeline for host.
