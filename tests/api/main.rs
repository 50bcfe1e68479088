//! Tests of the library, as its users see it.

#[path = "../support/mod.rs"]
mod support;

#[cfg(feature = "jit")]
mod builder;
mod cpp;
#[cfg(feature = "jit")]
mod engine;
#[cfg(feature = "jit")]
mod kernels;
#[cfg(all(feature = "jit", feature = "cli"))]
mod launch;
#[cfg(all(unix, feature = "cli"))]
mod reduce;
mod rewrite;
