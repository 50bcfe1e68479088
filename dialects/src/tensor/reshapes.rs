//! Ops that arrange the same elements, in row-major order, in other dimensions.

use spirula_ir::prelude::*;

use super::*;
use crate::shapes::{DYNAMIC_INDEX_LIST, MixedList, Reassociation, composed, groups};

const SIZE_LIST: TypeConstraint = TypeConstraint::new("a tensor of signless integers or index of rank 1", |m, ty| {
    m.is_tensor(ty) && matches!(m.shape(ty), Some([_])) && (INT_OR_INDEX.accepts)(m, m.element_type(ty))
});

ops! {
    OPS;

    /// The elements under the sizes that `shape` lists.
    Reshape = "tensor.reshape" (source: ANY_TENSOR, shape: SIZE_LIST) -> (result: ANY_TENSOR)
        { traits: NO_EFFECTS, syntax: "$source `(` $shape `)` attr-dict `:` functional-type(operands, results)",
          names: named!("reshape"), verify: verify_reshape, fold: fold_reshape }

    /// Splits each dimension into a group of them.
    ExpandShape = "tensor.expand_shape" (src: RANKED_TENSOR, output_shape[*]: INDEX) -> (result: RANKED_TENSOR)
        attrs(reassociation: Reassociation, static_output_shape: DenseI64ArrayAttr)
        { traits: NO_EFFECTS, directives: &[DYNAMIC_INDEX_LIST], names: named!("expanded"), verify: verify_expand,
          syntax: "$src $reassociation `output_shape` custom<DynamicIndexList>($output_shape, $static_output_shape)
                   attr-dict `:` type($src) `into` type($result)",
          fold: fold_regrouping, canonicalize: simplify_expand }

    /// Merges each group of dimensions into one.
    CollapseShape = "tensor.collapse_shape" (src: RANKED_TENSOR) -> (result: RANKED_TENSOR)
        attrs(reassociation: Reassociation)
        { traits: PURE, syntax: "$src $reassociation attr-dict `:` type($src) `into` type($result)",
          names: named!("collapsed"), verify: verify_collapse, fold: fold_regrouping, canonicalize: simplify_collapse }
}

impl ExpandShape {
    /// The sizes of the result.
    pub fn mixed_output_shape(self, m: &Module) -> MixedList {
        shapes::mixed(&self.static_output_shape(m), &self.output_shape(m))
    }
}

fn verify_reshape(m: &Module, op: Reshape) -> Result<()> {
    let (source, result) = (m.ty(op.source(m)), m.ty(op.result(m)));
    verify_same_element(m, op.0, source, result)?;
    let fits = m.shape(result).is_none_or(|shape| shape.len() as i64 == shape_of(m, op.shape(m))[0]);
    ensure!(m, op, fits, "needs a list of sizes whose static length is the result's rank");
    if let (Some(before), Some(after)) = (m.element_count(source), m.element_count(result)) {
        ensure!(m, op, before == after, "cannot arrange {before} elements as {after}");
    }
    Ok(())
}

fn verify_expand(m: &Module, op: ExpandShape) -> Result<()> {
    verify_same_element(m, op.0, m.ty(op.src(m)), m.ty(op.result(m)))?;
    shapes::verify_expansion(m, op.0)
}

fn verify_collapse(m: &Module, op: CollapseShape) -> Result<()> {
    verify_same_element(m, op.0, m.ty(op.src(m)), m.ty(op.result(m)))?;
    shapes::verify_groups(m, op.0, op.result(m), op.src(m))
}

/// The dense constant that an op's first operand is, with the type of its result.
fn reshaped_constant(m: &mut Module, op: Op) -> Option<Folded> {
    let (dense, ty) = (m.as_dense(m.constant(m.operand(op, 0))?)?, m.ty(m.result(op, 0)));
    let bytes = (m.element_count(ty)? == m.element_count(dense.ty)?).then(|| dense.bytes().to_vec())?;
    Some(m.dense_from_bytes(ty, bytes).into())
}

fn fold_reshape(m: &mut Module, op: Reshape) -> Option<Folded> {
    if let Some(earlier) = m.defined_by::<Reshape>(op.source(m)) {
        m.set_operand(op, 0, earlier.source(m));
        return Some(Folded::InPlace);
    }
    let listed = m.as_dense(m.constant(op.shape(m))?)?;
    let shape = m.shape(m.ty(op.result(m)))?;
    shape.iter().enumerate().all(|(dim, &size)| m.dense_int(listed, dim) == size.into()).then_some(())?;
    let is_unchanged = m.ty(op.source(m)) == m.ty(op.result(m));
    if is_unchanged { Some(op.source(m).into()) } else { reshaped_constant(m, op.0) }
}

fn fold_regrouping(m: &mut Module, op: Op) -> Option<Folded> {
    shapes::fold_regrouping(m, op).or_else(|| reshaped_constant(m, op))
}

/// Makes a [`Splat`] or a [`FromElements`] in the shape that a reshape gives it.
fn reshape_creation(b: &mut Builder, op: Op) -> bool {
    let ty = b.ty(b.result(op, 0));
    let Some(maker) = b.defining_op(b.operand(op, 0)) else { return false };
    let is_static = [ty, b.ty(b.operand(op, 0))].into_iter().all(|ty| b.element_count(ty).is_some());
    if !is_static || !matches!(b.kind(maker), Splat::KIND | FromElements::KIND) {
        return false;
    }
    let made = b.create_value(b.def(maker), &Values::from_slice(b.operands(maker)), ty);
    b.replace(op, &[made]);
    true
}

/// Joins two expansions, and moves constant sizes into the type.
fn simplify_expand(b: &mut Builder, op: ExpandShape) -> bool {
    let (written, own) = (op.mixed_output_shape(b), groups(b, op.0));
    if let Some(earlier) = b.defined_by::<ExpandShape>(op.src(b)) {
        let joined = shapes::reassociation(&composed(&groups(b, earlier.0), &own));
        let ((shape, sizes), ty) = (shapes::unmix(&written), b.ty(op.result(b)));
        let expansion = ExpandShape::build(b, earlier.src(b), &sizes, joined, shape, ty);
        b.replace_with(op, expansion);
        return true;
    }
    let Some(sizes) = shapes::with_constants(b, &written, |size| size >= 0) else { return reshape_creation(b, op.0) };
    let (shape, source) = (shapes::unmix(&sizes).0, forgetful_cast_source(b, op.src(b)).unwrap_or(op.src(b)));
    let merged = own.iter().map(|group| shapes::merged_size(&shape[group.clone()]));
    if !merged.zip(shape_of(b, source)).all(|(merged, &size)| shapes::sizes_agree(merged, size)) {
        return false;
    }
    let expanded = b.expand_shape(source, &own, &sizes);
    replace_through_cast(b, op, expanded)
}

/// Joins two collapses, and steps over a cast.
fn simplify_collapse(b: &mut Builder, op: CollapseShape) -> bool {
    let own = groups(b, op.0);
    let (source, groups) = match (b.defined_by::<CollapseShape>(op.src(b)), forgetful_cast_source(b, op.src(b))) {
        (Some(earlier), _) => (earlier.src(b), composed(&own, &groups(b, earlier.0))),
        (_, Some(source)) => (source, own),
        _ => return reshape_creation(b, op.0),
    };
    let collapsed = b.collapse_shape(source, &groups);
    replace_through_cast(b, op, collapsed)
}
