//! Views that arrange the same elements, or the same bytes, in other dimensions.

use std::ops::Range;

use spirula_ir::prelude::*;

use super::allocation::with_constants;
use super::*;
use crate::shapes::{self, DYNAMIC_INDEX_LIST, MixedList, Strides, times};

const BYTES: TypeConstraint = TypeConstraint::new("a memref of i8 of rank 1", |m, ty| {
    m.as_memref(ty).is_some_and(|memref| memref.shape.len() == 1 && memref.element == Type::I8)
});

const SIZE_LIST: TypeConstraint = TypeConstraint::new("a memref of signless integers or index of rank 1", |m, ty| {
    m.as_memref(ty).is_some_and(|memref| memref.shape.len() == 1 && (INT_OR_INDEX.accepts)(m, memref.element))
});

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

    /// A row-major memref under the sizes that are stored in `shape`.
    Reshape = "memref.reshape" (source: ANY_MEMREF, shape: SIZE_LIST) -> (result: ANY_MEMREF)
        { traits: READS, syntax: "$source `(` $shape `)` attr-dict `:` functional-type(operands, results)",
          names: named!("reshape"), verify: verify_reshape }

    /// Reorders the dimensions: the result's `n`-th is the one that the map names in place `n`.
    Transpose = "memref.transpose" (source: STRIDED_MEMREF) -> (result: STRIDED_MEMREF) attrs(permutation: AffineMapAttr)
        { traits: PURE, parse: parse_transpose, print: print_transpose, names: named!("transpose"),
          verify: verify_transpose, fold: fold_transpose }

    /// The bytes from `byte_shift` on, as a row-major memref of any element type.
    View = "memref.view" (source: BYTES, byte_shift: INDEX, sizes[*]: INDEX) -> (result: MEMREF)
        { traits: PURE, names: named!("view"), verify: verify_view, fold: fold_view, canonicalize: make_view_static,
          syntax: "$source `[` $byte_shift `]` `` `[` $sizes `]` attr-dict `:` type($source) `to` type($result)" }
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

impl Transpose {
    /// For each dimension of the result, the source's that it shows.
    pub fn source_dims(self, m: &Module) -> Vec<usize> {
        self.permutation(m).results.iter().filter_map(|result| Some(result.as_dim()? as usize)).collect()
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

fn verify_result_type(m: &Module, op: Op, expected: Type) -> Result<()> {
    ensure!(m, op, m.ty(m.result(op, 0)) == expected, "must return '{}'", m.show(expected));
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

fn verify_reshape(m: &Module, op: Reshape) -> Result<()> {
    let (source, result) = (m.ty(op.source(m)), m.ty(op.result(m)));
    verify_same_element(m, op.0, source, result)?;
    verify_identity_layout(m, op.0, source)?;
    verify_identity_layout(m, op.0, result)?;
    let fits = m.shape(result).is_none_or(|shape| shape.len() as i64 == ranked(m, op.shape(m)).shape[0]);
    ensure!(m, op, fits, "needs a list of sizes whose static length is the result's rank");
    Ok(())
}

fn verify_transpose(m: &mut Module, op: Transpose) -> Result<()> {
    let (map, dims, sizes) = (op.permutation(m), op.source_dims(m), &ranked(m, op.source(m)).shape);
    let is_permutation = [map.dims as usize, map.results.len(), dims.len()] == [sizes.len(); 3]
        && (0..sizes.len()).all(|dim| dims.contains(&dim));
    ensure!(m, op, is_permutation, "needs a permutation of {} dimensions", sizes.len());
    let source = layout_of(m, op.source(m));
    let shape: Ints = dims.iter().map(|&dim| sizes[dim]).collect();
    let layout = Strides { offset: source.offset, strides: dims.iter().map(|&dim| source.strides[dim]).collect() };
    let is_same_layout = layout_of(m, op.result(m)) == layout;
    let spelling = if is_same_layout { ranked(m, op.result(m)).layout } else { Some(layout.into_attr(m)) };
    let MemRefType { element, space, .. } = *ranked(m, op.source(m));
    let expected = m.memref_type(&shape, element, spelling, space);
    verify_result_type(m, op.0, expected)
}

fn verify_view(m: &Module, op: View) -> Result<()> {
    let (source, result) = (m.ty(op.source(m)), m.ty(op.result(m)));
    verify_identity_layout(m, op.0, source)?;
    verify_identity_layout(m, op.0, result)?;
    verify_same_space(m, op.0, source, result)?;
    verify_dynamic_count(m, op.0, "sizes", &ranked(m, op.result(m)).shape, op.sizes(m).len())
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
    join_expansions(b, op) || expand_before_cast(b, op).is_some()
}

/// Expands the source of a cast, if constant sizes fit what that knows.
fn expand_before_cast(b: &mut Builder, op: ExpandShape) -> Option<()> {
    let (source, written, groups) = (forgetful_cast_source(b, op.src(b))?, op.mixed_output_shape(b), groups(b, op.0));
    let (shape, sizes) = shapes::unmix(&with_constants(b, &written, |size| size >= 0).unwrap_or(written));
    groups
        .iter()
        .map(|group| merged_size(&shape[group.clone()]))
        .eq(ranked(b, source).shape.iter().copied())
        .then_some(())?;
    let ty =
        Some(expanded_type(b, source, &groups, &shape)).filter(|&ty| are_cast_compatible(b, ty, b.ty(op.result(b))))?;
    let expanded = ExpandShape::build(b, source, &sizes, reassociation(&groups), shape, ty).result(b);
    replace_through_cast(b, op.0, expanded).then_some(())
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

fn fold_transpose(m: &mut Module, op: Transpose) -> Option<Folded> {
    let source = op.source(m);
    if op.permutation(m).is_identity() && m.ty(source) == m.ty(op.result(m)) {
        return Some(source.into());
    }
    let earlier = m.defined_by::<Transpose>(source)?;
    let first = earlier.permutation(m);
    let both = AffineMap::new(first.dims, 0, op.source_dims(m).into_iter().map(|dim| first.results[dim].clone()));
    let both = AffineMapAttr::make(m, both);
    m.set_attr(op, key!("permutation"), both);
    m.set_operand(op, 0, earlier.source(m));
    Some(Folded::InPlace)
}

fn fold_view(m: &mut Module, op: View) -> Option<Folded> {
    let (source, ty) = (op.source(m), m.ty(op.result(m)));
    if m.ty(source) == ty && m.element_count(ty).is_some() && m.constant_int(op.byte_shift(m)) == Some(0) {
        return Some(source.into());
    }
    ranked(m, cast_source(m, op.source(m))?).layout.is_none().then(|| fold_casts(m, op.0))?
}

fn make_view_static(b: &mut Builder, op: View) -> bool {
    let written = shapes::mixed(&ranked(b, op.result(b)).shape, &op.sizes(b));
    let Some(sizes) = with_constants(b, &written, |size| size >= 0) else { return false };
    let ((shape, sizes), like) = (shapes::unmix(&sizes), b.ty(op.result(b)));
    let ty = view_type(b, like, &shape, None);
    let view = View::build(b, op.source(b), op.byte_shift(b), &sizes, ty).result(b);
    replace_through_cast(b, op.0, view)
}

fn parse_transpose(p: &mut Parser, state: &mut OpState) -> Result<()> {
    state.add_operand("source", p.operand()?);
    let permutation = p.affine_map()?;
    state.set_attr("permutation", AffineMapAttr::make(p, permutation));
    p.attr_dict(state)?;
    state.add_type("source", p.colon_type()?);
    p.expect("to")?;
    state.add_type("result", p.ty()?);
    Ok(())
}

fn print_transpose(p: &mut Printer, op: Transpose) {
    let m = p.module();
    p.write(" ");
    p.value(op.source(m));
    p.write(" ");
    p.affine_map(&op.permutation(m));
    p.attr_dict(op, &[key!("permutation")]);
    p.write(" : ");
    p.ty(m.ty(op.source(m)));
    p.write(" to ");
    p.ty(m.ty(op.result(m)));
}
