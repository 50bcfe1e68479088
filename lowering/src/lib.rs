//! spirula's passes from IR to IR, and the [`pipeline`] of them that each target needs.

pub mod checks;
pub mod cpu;
pub mod expand;
pub mod from_spirv;
pub mod kernels;
pub mod loops;
pub mod pipeline;
mod ranges;
pub mod residency;
pub mod to_emitc;
pub mod to_spirv;
pub mod transform;

use spirula_ir::PassRegistry;

/// Every pass of this crate, by its name on the command line.
pub fn passes() -> PassRegistry {
    PassRegistry::new(&[
        transform::PASSES,
        kernels::PASSES,
        checks::PASSES,
        expand::PASSES,
        loops::PASSES,
        cpu::PASSES,
        residency::PASSES,
        to_spirv::PASSES,
        from_spirv::PASSES,
        to_emitc::PASSES,
    ])
}
