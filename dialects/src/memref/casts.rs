//! Ops that show the same elements under another type.

use spirula_ir::prelude::*;

use super::*;
use crate::shapes;

const CONVERSION: &str = "$source attr-dict `:` type($source) `to` type($dest)";

ops! {
    OPS;

    /// The same memref, with more or less of its shape and layout in the type.
    Cast = "memref.cast" (source: ANY_MEMREF) -> (dest: ANY_MEMREF)
        { traits: PURE, syntax: CONVERSION, names: named!("cast"), verify: verify_cast, fold: fold_cast }

    /// The same memref, in another memory space.
    MemorySpaceCast = "memref.memory_space_cast" (source: ANY_MEMREF) -> (dest: ANY_MEMREF)
        { traits: PURE, syntax: CONVERSION, names: named!("memspacecast"), verify: verify_space_cast, fold: fold_space_cast }

    /// The same memref, with the promise that its buffer is aligned to so many bytes.
    AssumeAlignment = "memref.assume_alignment" (memref: MEMREF) => (result: MEMREF) attrs(alignment: I32Attr)
        { traits: PURE | SAME_TYPE, syntax: "$memref `,` $alignment attr-dict `:` type($memref)",
          names: named!("assume_align"), verify: verify_assumption, fold: fold_assumption }

    /// The same memrefs, with the promise that no two overlap.
    DistinctObjects = "memref.distinct_objects" (memrefs[*]: MEMREF) => (results[*]: MEMREF)
        { traits: PURE, infer: |m: &Module, op: Op| Ok(m.operand_types(op)), verify: verify_distinct,
          syntax: "$memrefs attr-dict `:` type($memrefs)" }
}

/// Whether a [`Cast`] may turn one type into the other.
pub fn are_cast_compatible(m: &Module, a: Type, b: Type) -> bool {
    let agree = |(a, b): (i64, i64)| a == b || a == DYNAMIC || b == DYNAMIC;
    let layouts_agree = || match (shapes::strides(m, a), shapes::strides(m, b)) {
        (Some(a), Some(b)) => agree((a.offset, b.offset)) && a.strides.into_iter().zip(b.strides).all(agree),
        _ => false,
    };
    m.element_type(a) == m.element_type(b)
        && m.memory_space(a) == m.memory_space(b)
        && match (m.as_memref(a), m.as_memref(b)) {
            (Some(x), Some(y)) => m.shapes_agree(a, b) && (x.layout == y.layout || layouts_agree()),
            (x, y) => x.is_some() || y.is_some(),
        }
}

/// The ranked memref that a [`Cast`] made this one from.
pub fn cast_source(m: &Module, memref: Value) -> Option<Value> {
    Some(m.defined_by::<Cast>(memref)?.source(m)).filter(|&source| m.as_memref(m.ty(source)).is_some())
}

/// As [`cast_source`], if the cast only forgets what the source's type knows.
pub(crate) fn forgetful_cast_source(m: &Module, memref: Value) -> Option<Value> {
    let source = cast_source(m, memref)?;
    let numbers = |value| {
        let layout = shapes::strides(m, m.ty(value))?;
        Some(m.shape(m.ty(value))?.iter().copied().chain(layout.strides).chain([layout.offset]))
    };
    numbers(source)?.zip(numbers(memref)?).all(|(before, after)| before == after || after == DYNAMIC).then_some(source)
}

/// The fold of an op that works on any memref: it uses the sources of casts in their place.
pub(crate) fn fold_casts(m: &mut Module, op: Op) -> Option<Folded> {
    let mut folded = None;
    for position in 0..m.operands(op).len() {
        if let Some(source) = cast_source(m, m.operand(op, position)) {
            m.set_operand(op, position, source);
            folded = Some(Folded::InPlace);
        }
    }
    folded
}

fn verify_cast(m: &Module, op: Cast) -> Result<()> {
    let (source, dest) = (m.ty(op.source(m)), m.ty(op.dest(m)));
    ensure!(m, op, are_cast_compatible(m, source, dest), "cannot cast '{}' to '{}'", m.show(source), m.show(dest));
    Ok(())
}

fn verify_space_cast(m: &Module, op: MemorySpaceCast) -> Result<()> {
    let (source, dest) = (m.ty(op.source(m)), m.ty(op.dest(m)));
    let form = |ty| m.as_memref(ty).map(|memref| (&memref.shape, memref.layout));
    ensure!(m, op, form(source) == form(dest), "may change only the memory space of '{}'", m.show(source));
    verify_same_element(m, op.0, source, dest)
}

fn verify_assumption(m: &Module, op: AssumeAlignment) -> Result<()> {
    let bytes = op.alignment(m);
    ensure!(m, op, bytes > 0 && bytes.count_ones() == 1, "needs a positive power of two, but has {bytes}");
    Ok(())
}

fn verify_distinct(m: &Module, op: DistinctObjects) -> Result<()> {
    ensure!(m, op, !m.operands(op).is_empty(), "needs at least one memref");
    Ok(())
}

fn fold_cast(m: &mut Module, op: Cast) -> Option<Folded> {
    let (source, ty) = (op.source(m), m.ty(op.dest(m)));
    if m.ty(source) == ty {
        return Some(source.into());
    }
    are_cast_compatible(m, m.ty(cast_source(m, source)?), ty).then(|| fold_casts(m, op.0))?
}

fn fold_space_cast(m: &mut Module, op: MemorySpaceCast) -> Option<Folded> {
    let source = op.source(m);
    if m.ty(source) == m.ty(op.dest(m)) {
        return Some(source.into());
    }
    m.set_operand(op, 0, m.defined_by::<MemorySpaceCast>(source)?.source(m));
    Some(Folded::InPlace)
}

fn fold_assumption(m: &Module, op: AssumeAlignment) -> Option<Folded> {
    let earlier = m.defined_by::<AssumeAlignment>(op.memref(m))?;
    (earlier.alignment(m) == op.alignment(m)).then(|| op.memref(m).into())
}
