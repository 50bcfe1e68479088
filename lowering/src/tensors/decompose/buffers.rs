//! The ops of `bufferization` that need no analysis.

use spirula_dialects::arith::{ArithBuild, CmpIPredicate};
use spirula_dialects::bufferization::{AllocTensor, CloneBuffer, Dealloc, DeallocTensor, MaterializeInDestination};
use spirula_dialects::linalg::LinalgBuild;
use spirula_dialects::memref::{ExtractAlignedPointerAsIndex, MemRefBuild};
use spirula_dialects::scf::ScfBuild;
use spirula_ir::prelude::*;

use super::empty_like_result;
use crate::tensors::bufferize::duplicate;

/// Replaces an op of the dialect if it can, and says whether it did.
pub(super) fn decompose(b: &mut Builder, op: Op) -> bool {
    let results = match b.kind(op) {
        AllocTensor::KIND => {
            Values::from_elem(AllocTensor(op).copy(b).unwrap_or_else(|| empty_like_result(b, op, 0)), 1)
        }
        DeallocTensor::KIND => Values::new(),
        MaterializeInDestination::KIND if !b.results(op).is_empty() => {
            let (source, dest) = (b.operand(op, 0), b.operand(op, 1));
            let is_ranked = [source, dest].iter().all(|&tensor| b.shape(b.ty(tensor)).is_some());
            let result = if is_ranked { b.linalg_copy(source, dest) } else { source };
            Values::from_elem(spirula_dialects::tensor::TensorBuild::tensor_cast(b, result, b.ty(dest)), 1)
        }
        CloneBuffer::KIND => {
            let copy = duplicate(b, b.operand(op, 0));
            Values::from_elem(b.memref_cast(copy, b.ty(b.result(op, 0))), 1)
        }
        Dealloc::KIND => free_unless_retained(b, Dealloc(op)),
        _ => return false,
    };
    b.replace(op, &results);
    true
}

/// Buffers are told apart by their addresses.
fn free_unless_retained(b: &mut Builder, op: Dealloc) -> Values {
    let (memrefs, conditions) = (op.memrefs(b), op.conditions(b));
    let [addresses, retained] = [&memrefs, &op.retained(b)].map(|list| {
        Values::from_iter(list.iter().map(|&memref| ExtractAlignedPointerAsIndex::build(b, memref).aligned_pointer(b)))
    });
    // Whether one of the candidates, for which its condition holds, has this address.
    let any_at = |b: &mut Builder, address: Value, candidates: &[Value], conditions: &[Value]| {
        candidates.iter().enumerate().fold(b.const_bool(false), |found, (position, &candidate)| {
            let is_same = b.cmpi(CmpIPredicate::Eq, address, candidate);
            let counts = conditions.get(position).map_or(is_same, |&condition| b.andi(is_same, condition));
            b.ori(found, counts)
        })
    };
    for (position, &memref) in memrefs.iter().enumerate() {
        let is_retained = any_at(b, addresses[position], &retained, &[]);
        let is_freed = any_at(b, addresses[position], &addresses[..position], &conditions);
        let is_spared = b.ori(is_retained, is_freed);
        let is_left = b.not(is_spared);
        let must_free = b.andi(is_left, conditions[position]);
        b.if_then(must_free, |b| b.dealloc(memref));
    }
    retained.iter().map(|&address| any_at(b, address, &addresses, &conditions)).collect()
}
