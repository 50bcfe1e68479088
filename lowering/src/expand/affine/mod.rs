//! Expands `affine` into `arith`, `scf`, `memref` and `vector`.

mod indices;
mod structure;

use spirula_dialects::eval::IntOp;
use spirula_dialects::{affine, memref, vector};
use spirula_ir::prelude::*;

use self::indices::{extreme, results_of};

/// Replaces every op of `affine` inside `root`.
pub fn lower_affine(m: &mut Module, root: Op) -> Result<()> {
    if !m.may_contain_dialect("affine") {
        return Ok(());
    }
    Builder::before(m, root).rewrite_all(root, &mut |b, op| {
        let Some(lower) = lowering(b.kind(op)) else { return Ok(false) };
        lower(b, op).map(|()| true)
    })
}

pub(super) fn rule(kind: OpKind) -> Option<super::Rule> {
    lowering(kind)?;
    Some(|b, op, _| lowering(b.kind(op)).map_or(Ok(false), |lower| lower(b, op).map(|()| true)))
}

type Lowering = fn(&mut Builder, Op) -> Result<()>;

fn lowering(kind: OpKind) -> Option<Lowering> {
    Some(match kind {
        affine::Apply::KIND | affine::Min::KIND | affine::Max::KIND => index,
        affine::DelinearizeIndex::KIND => indices::delinearize,
        affine::LinearizeIndex::KIND => indices::linearize,
        affine::Load::KIND | affine::Store::KIND | affine::Prefetch::KIND => access,
        affine::VectorLoad::KIND | affine::VectorStore::KIND => access,
        affine::DmaStart::KIND | affine::DmaWait::KIND => dma,
        affine::For::KIND => structure::counted_loop,
        affine::If::KIND => structure::branch,
        affine::Parallel::KIND => structure::parallel_loop,
        _ => return None,
    })
}

fn index(b: &mut Builder, op: Op) -> Result<()> {
    let candidates = results_of(b, &affine::applied_map(b, op));
    let value = extreme(b, if b.is::<affine::Min>(op) { IntOp::MinS } else { IntOp::MaxS }, &candidates);
    b.replace(op, &[value]);
    Ok(())
}

fn access(b: &mut Builder, op: Op) -> Result<()> {
    let indices = results_of(b, &affine::applied_map(b, op));
    let first = b.operand(op, 0);
    let lowered = match b.kind(op) {
        affine::Load::KIND => memref::Load::build(b, first, &indices).0,
        affine::Store::KIND => memref::Store::build(b, first, b.operand(op, 1), &indices).0,
        affine::VectorLoad::KIND => vector::Load::build(b, first, &indices, b.ty(b.result(op, 0))).0,
        affine::VectorStore::KIND => vector::Store::build(b, first, b.operand(op, 1), &indices).0,
        _ => {
            let hint = affine::Prefetch(op);
            memref::Prefetch::build(b, first, &indices, hint.is_write(b), hint.locality_hint(b), hint.is_data_cache(b))
                .0
        }
    };
    b.replace_with(op, lowered);
    Ok(())
}

fn dma(b: &mut Builder, op: Op) -> Result<()> {
    let affine::DmaOperands { places, counts } = affine::DmaOperands::of(b, op).expect("the op verifies");
    let mut operands = Values::new();
    for (position, (memref, subscripts)) in places.iter().enumerate() {
        let rank = b.shape(b.ty(*memref)).map(<[i64]>::len);
        ensure!(b, op, rank == Some(subscripts.map.results.len()), "needs a subscript for each dimension");
        // A copy has its length before its tag.
        operands.extend((position == 2).then_some(counts[0]));
        operands.push(*memref);
        operands.extend(results_of(b, subscripts));
    }
    if b.is::<affine::DmaStart>(op) {
        operands.extend_from_slice(&counts[1..]);
        memref::DmaStart::build(b, &operands);
    } else {
        memref::DmaWait::build(b, operands[0], &operands[1..], counts[0]);
    }
    b.erase(op);
    Ok(())
}
