//! What `expand_shape` and `collapse_shape` share, on memrefs and on tensors.

use std::ops::Range;

use spirula_ir::prelude::*;

use super::{count_dynamic, shape_of, times, verify_dynamic_count};

/// For each dimension of the collapsed side, the dimensions of the expanded side that it stands for.
pub type Reassociation = ArrayOf<ArrayOf<I64Attr>>;

/// The groups of a verified `expand_shape` or `collapse_shape`. There are none if the collapsed
/// side has rank 0.
pub fn groups(m: &Module, op: Op) -> Vec<Range<usize>> {
    let mut end = 0;
    let range = |group: Vec<i64>| {
        end += group.len();
        end - group.len()..end
    };
    m.slot_value::<Reassociation>(op, 0).unwrap_or_default().into_iter().map(range).collect()
}

/// The attribute's value for these groups.
pub fn reassociation(groups: &[Range<usize>]) -> Vec<Vec<i64>> {
    groups.iter().map(|group| group.clone().map(|dim| dim as i64).collect()).collect()
}

/// The product of the sizes; [`DYNAMIC`] if one is.
pub fn merged_size(sizes: &[i64]) -> i64 {
    if sizes.contains(&DYNAMIC) { DYNAMIC } else { sizes.iter().copied().fold(1, times) }
}

pub(crate) fn verify_groups(m: &Module, op: Op, collapsed: Value, expanded: Value) -> Result<()> {
    let (collapsed, expanded) = (shape_of(m, collapsed), shape_of(m, expanded));
    let written = m.slot_value::<Reassociation>(op, 0).unwrap_or_default();
    ensure!(m, op, written.len() == collapsed.len(), "needs {} groups, but has {}", collapsed.len(), written.len());
    if collapsed.is_empty() {
        ensure!(m, op, expanded.iter().all(|&size| size == 1), "can pair rank 0 only with dimensions of size 1");
        return Ok(());
    }
    let is_partition =
        written.iter().flatten().copied().eq(0..expanded.len() as i64) && written.iter().all(|it| !it.is_empty());
    ensure!(m, op, is_partition, "needs groups that list the {} dimensions in order", expanded.len());
    for (dim, group) in groups(m, op).into_iter().enumerate() {
        ensure!(
            m,
            op,
            merged_size(&expanded[group]) == collapsed[dim],
            "has a group {dim} whose sizes do not multiply to its own"
        );
    }
    Ok(())
}

/// Checks the groups and the `output_shape` of an `expand_shape`.
pub(crate) fn verify_expansion(m: &Module, op: Op) -> Result<()> {
    verify_groups(m, op, m.operand(op, 0), m.result(op, 0))?;
    let (shape, given) = (shape_of(m, m.result(op, 0)), m.slot_value::<DenseI64ArrayAttr>(op, 1).unwrap_or_default());
    let agrees =
        shape.len() == given.len() && shape.iter().zip(&given).all(|(&size, &given)| size == DYNAMIC || size == given);
    ensure!(m, op, agrees, "has an output_shape that is not its result's");
    verify_dynamic_count(m, op, "sizes", &given, m.operand_group(op, 1).len())
}

fn collapses(m: &Module, op: Op) -> bool {
    m.def(op).name.ends_with(".collapse_shape")
}

fn expands(m: &Module, op: Op) -> bool {
    m.def(op).name.ends_with(".expand_shape")
}

/// Folds a reshape that changes nothing, or that undoes the one before it.
pub(crate) fn fold_regrouping(m: &Module, op: Op) -> Option<Folded> {
    let (source, ty) = (m.operand(op, 0), m.ty(m.result(op, 0)));
    if m.ty(source) == ty {
        return Some(source.into());
    }
    let earlier = m.defining_op(source).filter(|&it| collapses(m, it) || expands(m, it))?;
    let (original, shape) = (m.operand(earlier, 0), m.shape(ty)?);
    // With two dynamic sizes in a group, equal types do not mean equal sizes.
    let is_determined = |group: Range<usize>| collapses(m, op) || count_dynamic(&shape[group]) < 2;
    let is_inverse = m.slot(earlier, 0) == m.slot(op, 0) && groups(m, op).into_iter().all(is_determined);
    (m.ty(original) == ty && (is_inverse || count_dynamic(shape) < 2)).then(|| original.into())
}

/// The groups of `fine` that each group of `coarse` covers, merged.
pub(crate) fn composed(coarse: &[Range<usize>], fine: &[Range<usize>]) -> Vec<Range<usize>> {
    coarse.iter().map(|group| fine[group.start].start..fine[group.end - 1].end).collect()
}
