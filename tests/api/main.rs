//! Tests of the library, as its users see it.

#[path = "../support/mod.rs"]
mod support;

#[cfg(feature = "jit")]
mod builder;
#[cfg(all(feature = "jit", feature = "cli"))]
mod cli;
mod convert;
mod cpp;
#[cfg(all(feature = "vulkan", feature = "cli"))]
mod docs;
#[cfg(feature = "jit")]
mod engine;
mod footprint;
#[cfg(feature = "jit")]
mod kernels;
#[cfg(feature = "jit")]
mod large;
#[cfg(all(feature = "jit", feature = "cli"))]
mod launch;
#[cfg(all(feature = "vulkan", feature = "cli"))]
mod mirrors;
#[cfg(feature = "jit")]
mod numbers;
#[cfg(feature = "jit")]
mod op_support;
#[cfg(all(unix, feature = "cli"))]
mod reduce;
mod rewrite;
#[cfg(all(feature = "jit", feature = "cli"))]
mod shaders;
mod spirv_limits;
mod text;
#[cfg(feature = "jit")]
mod tracing;
