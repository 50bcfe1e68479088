//! The MLIR dialects that spirula reads: a folder each, with its op declarations, verifiers,
//! evaluation and folding.
//!
//! Beside them stands what several share: [`eval`], [`interfaces`], [`shapes`] and the kernel [`abi`].

pub mod abi;
pub mod affine;
pub mod arith;
pub mod bufferization;
pub mod cf;
pub mod complex;
pub mod emitc;
pub mod eval;
pub mod func;
pub mod gpu;
pub mod index;
pub mod interfaces;
pub mod linalg;
pub mod math;
pub mod memref;
pub mod rt;
pub mod scf;
pub mod shapes;
pub mod spirv;
pub mod tensor;
pub mod ub;
pub mod vector;

use spirula_ir::Registry;

/// Every dialect of this crate.
pub fn registry() -> Registry {
    Registry::new(&[
        &affine::DIALECT,
        &arith::DIALECT,
        &bufferization::DIALECT,
        &cf::DIALECT,
        &complex::DIALECT,
        &emitc::DIALECT,
        &func::DIALECT,
        &gpu::DIALECT,
        &index::DIALECT,
        &linalg::DIALECT,
        &math::DIALECT,
        &memref::DIALECT,
        &rt::DIALECT,
        &scf::DIALECT,
        &spirv::DIALECT,
        &tensor::DIALECT,
        &ub::DIALECT,
        &vector::DIALECT,
    ])
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_declaration_is_well_formed_and_of_its_own_kind() {
        let mut kinds = std::collections::HashSet::new();
        for dialect in super::registry().dialects() {
            for def in dialect.all_ops() {
                def.assert_well_formed();
                assert_eq!(def.dialect(), dialect.name);
                assert!(kinds.insert(def.kind), "{} is listed twice", def.name);
            }
        }
    }
}
