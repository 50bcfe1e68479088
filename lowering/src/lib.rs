//! spirula's passes from IR to IR, and the [`pipeline`] of them that each target needs.
//!
//! | Module | Passes that |
//! |---|---|
//! | [`transform`] | serve any target: folding, CSE, inlining, and turning branches into loops and back |
//! | [`kernels`] | make kernels, and part them from host code |
//! | [`checks`] | add run-time checks, and remove those that cannot fail |
//! | [`tensors`] | take `linalg` on tensors to loops on buffers |
//! | [`expand`] | write rich ops in the core |
//! | [`cpu`] | optimize hot host loops, and spread them and kernels over threads and lanes |
//! | [`residency`] | tell a device with its own memory when the host touches a buffer |
//! | [`to_spirv`], [`from_spirv`], [`to_emitc`] | go between the core and a target's dialect |

mod analysis;
pub mod checks;
pub mod cpu;
pub mod expand;
pub mod from_spirv;
pub mod kernels;
pub mod pipeline;
pub mod residency;
pub mod tensors;
pub mod to_emitc;
pub mod to_spirv;
pub mod transform;

use spirula_ir::PassRegistry;

pub use self::analysis::trips::TripCounts;

/// Every pass of this crate, by its name on the command line.
pub fn passes() -> PassRegistry {
    PassRegistry::new(&[
        transform::PASSES,
        kernels::PASSES,
        checks::PASSES,
        tensors::PASSES,
        expand::PASSES,
        cpu::loops::PASSES,
        cpu::PASSES,
        pipeline::host::PASSES,
        residency::PASSES,
        to_spirv::PASSES,
        to_spirv::PREPARATION_PASSES,
        from_spirv::PASSES,
        to_emitc::PASSES,
    ])
}
