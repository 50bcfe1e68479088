//! Views that split dimensions into groups, and merge them again.

use std::ops::Range;

use spirula_ir::prelude::*;

use super::allocation::with_constants;
use super::*;
use crate::shapes::{self, DYNAMIC_INDEX_LIST, MixedList, Strides, times};

/// For each dimension of the collapsed side, the dimensions of the expanded side that it stands for.
pub type Reassociation = ArrayOf<ArrayOf<I64Attr>>;

ops! {
    OPS;

    /// Splits each dimension into a group of them.
    ExpandShape = "memref.expand_shape" (src: STRIDED_MEMREF, output_shape[*]: INDEX) -> (result: STRIDED_MEMREF)
        attrs(reassociation: Reassociation, static_output_shape: DenseI64ArrayAttr)
        { traits: PURE, directives: &[DYNAMIC_INDEX_LIST], names: named!("expand_shape"), verify: verify_expand,
          syntax: "$src $reassociation `output_shape` custom<DynamicIndexList>($output_shape, $static_output_shape)
                   attr-dict `:` type($src) `into` type($result)",
          fold: fold_regrouping, canonicalize: simplify_expand }

    /// Merges each group of dimensions into one. The elements of a group must be evenly spaced.
    CollapseShape = "memref.collapse_shape" (src: STRIDED_MEMREF) -> (result: STRIDED_MEMREF)
        attrs(reassociation: Reassociation)
        { traits: PURE, syntax: "$src $reassociation attr-dict `:` type($src) `into` type($result)",
          names: named!("collapse_shape"), verify: verify_collapse, fold: fold_regrouping, canonicalize: simplify_collapse }
}

/// The groups of a verified [`ExpandShape`] or [`CollapseShape`]. There are none if the collapsed
/// side has rank 0.
pub fn groups(m: &Module, op: Op) -> Vec<Range<usize>> {
    let mut end = 0;
    let range = |group: Vec<i64>| {
        end += group.len();
        end - group.len()..end
    };
    m.slot_value::<Reassociation>(op, 0).unwrap_or_default().into_iter().map(range).collect()
}

fn reassociation(groups: &[Range<usize>]) -> Vec<Vec<i64>> {
    groups.iter().map(|group| group.clone().map(|dim| dim as i64).collect()).collect()
}

impl ExpandShape {
    /// The sizes of the result.
    pub fn mixed_output_shape(self, m: &Module) -> MixedList {
        shapes::mixed(&self.static_output_shape(m), &self.output_shape(m))
    }
}

fn merged_size(sizes: &[i64]) -> i64 {
    if sizes.contains(&DYNAMIC) { DYNAMIC } else { sizes.iter().copied().fold(1, times) }
}

fn expanded_type(m: &mut Module, source: Value, groups: &[Range<usize>], shape: &[i64]) -> Type {
    let layout = (!has_identity_layout(m, m.ty(source))).then(|| {
        let collapsed = layout_of(m, source);
        let mut strides = Ints::from_elem(1, shape.len());
        for (group, mut stride) in groups.iter().zip(collapsed.strides) {
            for dim in group.clone().rev() {
                (strides[dim], stride) = (stride, times(stride, shape[dim]));
            }
        }
        Strides { offset: collapsed.offset, strides }
    });
    view_type(m, m.ty(source), shape, layout)
}

/// `None` if the type shows that some group is not evenly spaced.
fn collapsed_type(m: &mut Module, source: Value, groups: &[Range<usize>]) -> Option<Type> {
    let (memref, expanded) = (ranked(m, source), layout_of(m, source));
    let sizes = &memref.shape;
    let group_stride = |group: &Range<usize>| {
        let inner = group.clone().rfind(|&dim| sizes[dim] != 1).unwrap_or(group.start);
        let stride = if sizes[inner] != DYNAMIC || inner == group.start { expanded.strides[inner] } else { DYNAMIC };
        let mut spaced = stride;
        let is_even = (group.start..group.end - 1).rev().all(|dim| {
            spaced = times(spaced, sizes[dim + 1]);
            sizes[dim] == 1 || spaced == expanded.strides[dim] || spaced == DYNAMIC || expanded.strides[dim] == DYNAMIC
        });
        is_even.then_some(stride)
    };
    let layout = match memref.layout.filter(|_| !has_identity_layout(m, m.ty(source))) {
        Some(_) => {
            Some(Strides { offset: expanded.offset, strides: groups.iter().map(group_stride).collect::<Option<_>>()? })
        }
        None => None,
    };
    let shape: Ints = groups.iter().map(|group| merged_size(&sizes[group.clone()])).collect();
    Some(view_type(m, m.ty(source), &shape, layout))
}

fn verify_groups(m: &Module, op: Op, collapsed: Value, expanded: Value) -> Result<()> {
    let (collapsed, expanded) = (&ranked(m, collapsed).shape, &ranked(m, expanded).shape);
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

fn verify_expand(m: &mut Module, op: ExpandShape) -> Result<()> {
    verify_groups(m, op.0, op.src(m), op.result(m))?;
    let (shape, given) = (ranked(m, op.result(m)).shape.clone(), op.static_output_shape(m));
    let agrees =
        shape.len() == given.len() && shape.iter().zip(&given).all(|(&size, &given)| size == DYNAMIC || size == given);
    ensure!(m, op, agrees, "has an output_shape that is not its result's");
    verify_dynamic_count(m, op.0, "sizes", &given, op.output_shape(m).len())?;
    let expected = expanded_type(m, op.src(m), &groups(m, op.0), &shape);
    verify_result_type(m, op.0, expected)
}

fn verify_collapse(m: &mut Module, op: CollapseShape) -> Result<()> {
    verify_groups(m, op.0, op.result(m), op.src(m))?;
    match collapsed_type(m, op.src(m), &groups(m, op.0)) {
        Some(expected) => verify_result_type(m, op.0, expected),
        None => Err(m.op_error(op, "merges dimensions that are not contiguous")),
    }
}

/// Folds a reshape that changes nothing, or that undoes the one before it.
fn fold_regrouping(m: &Module, op: Op) -> Option<Folded> {
    let (source, ty) = (m.operand(op, 0), m.ty(m.result(op, 0)));
    if m.ty(source) == ty {
        return Some(source.into());
    }
    let earlier = m.defining_op(source).filter(|&it| matches!(m.kind(it), ExpandShape::KIND | CollapseShape::KIND))?;
    let (original, shape) = (m.operand(earlier, 0), m.shape(ty)?);
    // With two dynamic sizes in a group, equal types do not mean equal sizes.
    let is_determined = |group: Range<usize>| m.is::<CollapseShape>(op) || shapes::count_dynamic(&shape[group]) < 2;
    let is_inverse = m.slot(earlier, 0) == m.slot(op, 0) && groups(m, op).into_iter().all(is_determined);
    (m.ty(original) == ty && (is_inverse || shapes::count_dynamic(shape) < 2)).then(|| original.into())
}

/// The groups of `fine` that each group of `coarse` covers, merged.
fn composed(coarse: &[Range<usize>], fine: &[Range<usize>]) -> Vec<Range<usize>> {
    coarse.iter().map(|group| fine[group.start].start..fine[group.end - 1].end).collect()
}

fn simplify_expand(b: &mut Builder, op: ExpandShape) -> bool {
    join_expansions(b, op) || expand_before_cast(b, op)
}

/// Expands the source of a cast, if constant sizes fit what that knows.
fn expand_before_cast(b: &mut Builder, op: ExpandShape) -> bool {
    let Some(source) = forgetful_cast_source(b, op.src(b)) else { return false };
    let (written, groups) = (op.mixed_output_shape(b), groups(b, op.0));
    let (shape, sizes) = shapes::unmix(&with_constants(b, &written, |size| size >= 0).unwrap_or(written));
    let merged = groups.iter().map(|group| merged_size(&shape[group.clone()]));
    if merged.ne(ranked(b, source).shape.iter().copied()) {
        return false;
    }
    let ty = expanded_type(b, source, &groups, &shape);
    if !are_cast_compatible(b, ty, b.ty(op.result(b))) {
        return false;
    }
    let expanded = ExpandShape::build(b, source, &sizes, reassociation(&groups), shape, ty).result(b);
    replace_through_cast(b, op.0, expanded)
}

fn join_expansions(b: &mut Builder, op: ExpandShape) -> bool {
    let Some(earlier) = b.defined_by::<ExpandShape>(op.src(b)).filter(|it| ranked(b, it.src(b)).layout.is_none())
    else {
        return false;
    };
    let joined = reassociation(&composed(&groups(b, earlier.0), &groups(b, op.0)));
    let (sizes, shape, ty) = (op.output_shape(b), op.static_output_shape(b), b.ty(op.result(b)));
    let expansion = ExpandShape::build(b, earlier.src(b), &sizes, joined, shape, ty);
    b.replace_with(op, expansion);
    true
}

fn simplify_collapse(b: &mut Builder, op: CollapseShape) -> bool {
    let own = groups(b, op.0);
    let (source, groups) = match (b.defined_by::<CollapseShape>(op.src(b)), forgetful_cast_source(b, op.src(b))) {
        (Some(earlier), _) => (earlier.src(b), composed(&own, &groups(b, earlier.0))),
        (_, Some(source)) => (source, own),
        _ => return false,
    };
    let Some(ty) = collapsed_type(b, source, &groups).filter(|&ty| are_cast_compatible(b, ty, b.ty(op.result(b))))
    else {
        return false;
    };
    let collapsed = CollapseShape::build(b, source, reassociation(&groups), ty).result(b);
    replace_through_cast(b, op.0, collapsed)
}
