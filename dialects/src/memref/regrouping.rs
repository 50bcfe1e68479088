//! Views that split dimensions into groups, and merge them again.

use std::ops::Range;

use spirula_ir::prelude::*;

use super::*;
use crate::shapes::{
    self, DYNAMIC_INDEX_LIST, MixedList, Strides, composed, fold_regrouping, merged_size, reassociation, times,
    verify_expansion, verify_groups, with_constants,
};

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

impl ExpandShape {
    /// The sizes of the result.
    pub fn mixed_output_shape(self, m: &Module) -> MixedList {
        shapes::mixed(&self.static_output_shape(m), &self.output_shape(m))
    }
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

/// Builds an [`ExpandShape`] to a view of this static `shape`, whose sizes are `sizes`.
pub fn expand_shape(
    b: &mut Builder,
    source: Value,
    groups: &[Range<usize>],
    shape: &[i64],
    sizes: &[shapes::Mixed],
) -> Value {
    let (ty, (known, sizes)) = (expanded_type(b, source, groups, shape), shapes::unmix(sizes));
    ExpandShape::build(b, source, &sizes, shapes::reassociation(groups), known, ty).result(b)
}

/// Builds a [`CollapseShape`].
///
/// # Panics
/// If the source's type shows that some group is not evenly spaced.
pub fn collapse_shape(b: &mut Builder, source: Value, groups: &[Range<usize>]) -> Value {
    let ty = collapsed_type(b, source, groups).expect("the groups are evenly spaced");
    CollapseShape::build(b, source, shapes::reassociation(groups), ty).result(b)
}

fn verify_expand(m: &mut Module, op: ExpandShape) -> Result<()> {
    verify_expansion(m, op.0)?;
    let shape = ranked(m, op.result(m)).shape.clone();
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
