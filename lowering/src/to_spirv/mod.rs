//! Conversion to the `spirv` dialect.
//!
//! It has three stages, each of which leaves IR that prints and parses:
//!
//! 1. [`KernelPasses`] expand kernels into the core and map that by [`patterns`]. Entry
//!    functions keep their arguments, and get ABI attributes.
//! 2. [`lower_abi_attrs`] turns those into global variables and entry points.
//! 3. [`update_vce`] states the least version, capabilities and extensions.
//!
//! To convert a dialect of your own, add its patterns to [`patterns`] and run a
//! [`Converter`](spirula_ir::convert::Converter) with a [`BasicTypeConverter`]. Its functions go
//! through [`lower_function`] or [`lower_as_entry_function`].

mod abi_attrs;
mod attach;
mod builtins;
mod environment;
mod expansion;
mod interface;
mod kernels;
mod memory_model;
mod passes;
mod patterns;
mod prepare;
mod racing_loads;
mod selection;
mod signature;
mod types;
mod vector_accesses;
mod wgsl;

pub use self::abi_attrs::{AbiOptions, lower_abi_attrs, update_vce};
pub use self::attach::attach_target;
pub use self::builtins::{builtin_component, builtin_value};
pub use self::environment::Environment;
pub use self::expansion::expand_to_core;
pub use self::kernels::{KernelOptions, KernelPasses, build_module};
pub use self::passes::{PASSES, convert_gpu_to_spirv};
pub use self::patterns::{Lowering, SpirvPatterns, patterns};
pub use self::prepare::PASSES as PREPARATION_PASSES;
pub use self::selection::Target;
pub use self::signature::{EntryArgument, SignatureConverter, lower_as_entry_function, lower_function};
pub use self::types::{BasicTypeConverter, storage_class};

/// The option of the passes that must know whether buffers may overlap.
const ALIASED: (&str, &str) = ("aliased", "Two buffers of a launch may overlap");
