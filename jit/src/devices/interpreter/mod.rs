//! The `interpreter` device: runs a program op by op, host code and kernels alike, before lowering or after any pass.
//!
//! It is the reference that the other devices are tested against, so it shares none of their lowering. It also finds
//! what they cannot: data races, barriers that not all threads reach, reads of uninitialized memory, uses after free,
//! double frees, and poison that reaches a branch, an address or the output.

mod accesses;
mod addresses;
mod affine;
mod allocation;
mod binaries;
mod casts;
mod collectives;
mod control;
mod datum;
mod device;
mod elementwise;
mod emitc;
mod entry;
mod findings;
mod host;
mod jumps;
mod kernels;
mod loops;
mod machine;
mod memrefs;
mod ordering;
mod parallel;
mod races;
mod specialized;
mod spirv;
mod steps;
mod tensors;
mod thread;
mod unset;
mod vector_accesses;
mod vectors;
mod views;

use spirula_ir::Module;
use spirula_lowering::{expand, from_spirv};

pub use self::device::Interpreter;

/// Turns the `spirv` and `complex` ops that compute into ones that have an evaluator.
fn raise(m: &mut Module) {
    let root = m.root();
    from_spirv::raise_loose_computations(m, root);
    expand::complex::to_standard(m, root).expect("every complex op has a formula");
    tensors::pass_buffers_to_host(m);
}
