//! Tests of the library, as its users see it.

#[path = "../support/mod.rs"]
mod support;

#[cfg(all(feature = "vulkan", feature = "cli"))]
mod buffers;
#[cfg(feature = "jit")]
mod builder;
#[cfg(feature = "jit")]
mod built_functions;
#[cfg(feature = "jit")]
mod c_memory;
#[cfg(feature = "jit")]
mod callables;
#[cfg(all(feature = "jit", feature = "cli"))]
mod cli;
mod convert;
#[cfg(all(feature = "jit", feature = "cli"))]
mod cooperative_matrices;
mod cpp;
#[cfg(all(feature = "vulkan", feature = "cli"))]
mod docs;
#[cfg(feature = "jit")]
mod engine;
mod footprint;
#[cfg(feature = "jit")]
mod instructions;
#[cfg(feature = "jit")]
mod kernels;
#[cfg(feature = "jit")]
mod large;
#[cfg(all(feature = "jit", feature = "cli"))]
mod launch;
mod layers;
#[cfg(all(feature = "vulkan", feature = "cli"))]
mod mirrors;
#[cfg(feature = "jit")]
mod numbers;
#[cfg(feature = "jit")]
mod op_support;
#[cfg(all(unix, feature = "cli"))]
mod reduce;
#[cfg(feature = "jit")]
mod reflected;
mod rewrite;
#[cfg(all(feature = "jit", feature = "cli"))]
mod run;
#[cfg(all(feature = "jit", feature = "cli"))]
mod shader_launches;
#[cfg(all(feature = "jit", feature = "cli"))]
mod shader_semantics;
#[cfg(all(feature = "jit", feature = "cli"))]
mod shaders;
mod spirv_kernels;
mod spirv_limits;
#[cfg(feature = "jit")]
mod stacks;
#[cfg(feature = "jit")]
mod tensors;
mod text;
#[cfg(feature = "jit")]
mod tracing;
