//! What checks ask about a memref's allocation, and the ops on flat buffers that `memref` lacks.

use spirula_ir::prelude::*;

use crate::memref::{self, ELEMENT_RESULT};

const FLAT: TypeConstraint = TypeConstraint::new("a memref of rank 1 with the identity layout", |m, ty| {
    m.as_memref(ty).is_some_and(|memref| memref.shape.len() == 1 && memref.layout.is_none())
});

ops! {
    OPS;

    /// Where an element lies in the memref's allocation, and how long that is, both in scalars.
    /// The indices may be out of bounds.
    Locate = "rt.locate" (memref: MEMREF, indices[*]: INDEX) => (position: INDEX, length: INDEX)
        { traits: PURE, syntax: "$memref `[` $indices `]` attr-dict `:` type($memref)", verify: verify_locate }

    /// Whether no size of the memref is negative or absurd, and every element lies in its allocation.
    IsWithinAllocation = "rt.is_within_allocation" (memref: ANY_MEMREF) => (result: I1)
        { traits: PURE, syntax: "$memref attr-dict `:` type($memref)" }

    /// Atomically replaces an element with `desired` if it has the bits of `expected`, and returns
    /// what it was before.
    CompareExchange = "rt.compare_exchange" (expected: SCALAR, desired: SCALAR, memref: MEMREF, indices[*]: INDEX)
        => (result: SCALAR)
        { traits: READS | WRITES, relations: &[ELEMENT_RESULT, Relation::Same(&["expected", "desired", "result"])],
          syntax: "$expected `,` $desired `,` $memref `[` $indices `]` attr-dict `:` type($memref)",
          verify: verify_exchange }

    /// Copies `count` neighbouring elements. The two ranges may overlap.
    CopyElements = "rt.copy" (source: FLAT, source_start: INDEX, target: FLAT, target_start: INDEX, count: INDEX)
        { traits: READS | WRITES, verify: verify_copy,
          syntax: "$source `[` $source_start `]` `,` $target `[` $target_start `]` `,` $count attr-dict
                   `:` type($source) `to` type($target)" }

    /// The buffer that starts at an address. Nothing is known of its length.
    FromAddress = "rt.from_address" (address: INDEX) -> (result: FLAT)
        { traits: PURE, syntax: "$address attr-dict `:` type($result)" }
}

fn verify_locate(m: &Module, op: Locate) -> Result<()> {
    memref::verify_indices(m, op.0, op.memref(m), op.indices(m).len())
}

fn verify_exchange(m: &Module, op: CompareExchange) -> Result<()> {
    memref::verify_indices(m, op.0, op.memref(m), op.indices(m).len())
}

fn verify_copy(m: &Module, op: CopyElements) -> Result<()> {
    memref::verify_same_element(m, op.0, m.ty(op.source(m)), m.ty(op.target(m)))
}
