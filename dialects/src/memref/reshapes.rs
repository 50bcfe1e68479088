//! Views that arrange the same elements, or the same bytes, in other dimensions.

use spirula_ir::prelude::*;

use super::*;
use crate::shapes::{self, Strides, with_constants};

pub(crate) const BYTES: TypeConstraint = TypeConstraint::new("a memref of i8 of rank 1", |m, ty| {
    m.as_memref(ty).is_some_and(|memref| memref.shape.len() == 1 && memref.element == Type::I8)
});

const SIZE_LIST: TypeConstraint = TypeConstraint::new("a memref of signless integers or index of rank 1", |m, ty| {
    m.as_memref(ty).is_some_and(|memref| memref.shape.len() == 1 && (INT_OR_INDEX.accepts)(m, memref.element))
});

ops! {
    OPS;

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

impl Transpose {
    /// For each dimension of the result, the source's that it shows.
    pub fn source_dims(self, m: &Module) -> Vec<usize> {
        self.permutation(m).results.iter().filter_map(|result| Some(result.as_dim()? as usize)).collect()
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
