//! Views that are given by offsets, sizes and strides.

use smallvec::SmallVec;
use spirula_ir::prelude::*;

use super::*;
use crate::shapes::{self, DYNAMIC_INDEX_LIST, Mixed, MixedList, Slice, Strides, plus, times, without};

ops! {
    OPS;

    /// A part of a memref. Its result may leave out dimensions of size 1.
    SubView = "memref.subview" (source: MEMREF, offsets[*]: INDEX, sizes[*]: INDEX, strides[*]: INDEX) -> (result: MEMREF)
        attrs(static_offsets: DenseI64ArrayAttr, static_sizes: DenseI64ArrayAttr, static_strides: DenseI64ArrayAttr)
        { traits: PURE, directives: &[DYNAMIC_INDEX_LIST], names: named!("subview"), verify: verify_subview,
          syntax: "$source `` custom<DynamicIndexList>($offsets, $static_offsets)
                   custom<DynamicIndexList>($sizes, $static_sizes) custom<DynamicIndexList>($strides, $static_strides)
                   attr-dict `:` type($source) `to` type($result)",
          canonicalize: simplify_subview }

    /// The source's buffer under a new layout. Its own offset, sizes and strides play no part.
    ReinterpretCast = "memref.reinterpret_cast" (source: ANY_MEMREF, offsets[*]: INDEX, sizes[*]: INDEX, strides[*]: INDEX)
        -> (result: STRIDED_MEMREF)
        attrs(static_offsets: DenseI64ArrayAttr, static_sizes: DenseI64ArrayAttr, static_strides: DenseI64ArrayAttr)
        { traits: PURE, directives: &[DYNAMIC_INDEX_LIST], names: named!("reinterpret_cast"), verify: verify_reinterpret,
          syntax: "$source `to` `offset` `` `:` custom<DynamicIndexList>($offsets, $static_offsets)
                   `` `,` `sizes` `` `:` custom<DynamicIndexList>($sizes, $static_sizes)
                   `` `,` `strides` `` `:` custom<DynamicIndexList>($strides, $static_strides)
                   attr-dict `:` type($source) `to` type($result)",
          fold: fold_reinterpret, canonicalize: simplify_reinterpret }
}

impl Slice {
    /// Builds the [`SubView`] that leaves out the dimensions marked in `dropped`.
    pub fn subview(&self, b: &mut Builder, source: Value, dropped: &[bool]) -> Value {
        let slice = self.stated_for(b, source);
        let Strides { offset, strides } = slice.layout_within(&layout_of(b, source));
        let shape: Ints = without(&shapes::unmix(&slice.sizes).0, dropped);
        let like = b.ty(source);
        let ty = view_type(b, like, &shape, Some(Strides { offset, strides: without(&strides, dropped) }));
        let [offsets, sizes, strides] = slice.unmixed();
        SubView::build(b, source, &offsets.1, &sizes.1, &strides.1, offsets.0, sizes.0, strides.0, ty).result(b)
    }

    /// Builds a [`ReinterpretCast`] to `ty`.
    pub fn reinterpret(&self, b: &mut Builder, source: Value, ty: Type) -> Value {
        let [offsets, sizes, strides] = self.unmixed();
        ReinterpretCast::build(b, source, &offsets.1, &sizes.1, &strides.1, offsets.0, sizes.0, strides.0, ty).result(b)
    }

    fn layout_within(&self, source: &Strides) -> Strides {
        let scaled = |list: &MixedList| -> Ints {
            list.iter().zip(&source.strides).map(|(entry, &stride)| times(entry.number(), stride)).collect()
        };
        Strides { offset: scaled(&self.offsets).into_iter().fold(source.offset, plus), strides: scaled(&self.strides) }
    }
}

impl SubView {
    /// For each dimension of the source, whether the result leaves it out.
    pub fn dropped_dims(self, m: &Module) -> SmallVec<[bool; 4]> {
        self.match_dims(m).expect("the op is verified")
    }

    /// The entries of a list with one for each dimension of the source, less those left out.
    pub fn kept(self, m: &Module, list: &[Mixed]) -> MixedList {
        without(list, &self.dropped_dims(m))
    }

    /// Pairs the result's dimensions with the slice's, by size and stride.
    fn match_dims(self, m: &Module) -> Option<SmallVec<[bool; 4]>> {
        let slice = Slice::of(m, self.0);
        let strides = slice.layout_within(&shapes::strides(m, m.ty(self.source(m)))?).strides;
        let result_strides = shapes::strides(m, m.ty(self.result(m)))?.strides;
        let mut kept = ranked(m, self.result(m)).shape.iter().copied().zip(result_strides).rev().peekable();
        let mut dropped = SmallVec::from_elem(false, strides.len());
        for (dim, size) in slice.sizes.iter().map(|size| size.number()).enumerate().rev() {
            if kept.next_if_eq(&(size, strides[dim])).is_none() {
                if size != 1 {
                    return None;
                }
                dropped[dim] = true;
            }
        }
        kept.next().is_none().then_some(dropped)
    }
}

fn verify_lists(m: &Module, op: Op, lengths: [usize; 3]) -> Result<()> {
    Slice::verify(m, op, lengths)?;
    let (source, result) = (m.ty(m.operand(op, 0)), m.ty(m.result(op, 0)));
    verify_same_space(m, op, source, result)?;
    verify_same_element(m, op, source, result)
}

fn verify_subview(m: &mut Module, op: SubView) -> Result<()> {
    let source = m.ty(op.source(m));
    verify_lists(m, op.0, [ranked(m, op.source(m)).shape.len(); 3])?;
    let layout = shapes::strides(m, source).ok_or_else(|| m.op_error(op, "needs a source with a strided layout"))?;
    let slice = Slice::of(m, op.0);
    let expected = slice.layout_within(&layout);
    if op.match_dims(m).is_none() || layout_of(m, op.result(m)).offset != expected.offset {
        let expected = view_type(m, source, &op.static_sizes(m), Some(expected));
        return Err(m.op_error(op, format!("must return '{}', or that without dimensions of size 1", m.show(expected))));
    }
    slice.verify_within(m, op.0, source)
}

fn verify_reinterpret(m: &Module, op: ReinterpretCast) -> Result<()> {
    let (shape, layout) = (&ranked(m, op.result(m)).shape, layout_of(m, op.result(m)));
    verify_lists(m, op.0, [1, shape.len(), shape.len()])?;
    for (list, (what, in_type)) in
        [("offset", &[layout.offset][..]), ("sizes", shape), ("strides", &layout.strides)].into_iter().enumerate()
    {
        let agree = in_type
            .iter()
            .zip(shapes::static_list(m, op.0, list))
            .all(|(&stated, given)| stated == DYNAMIC || stated == given);
        ensure!(m, op, agree, "is not given the {what} of '{}'", m.show(m.ty(op.result(m))));
    }
    Ok(())
}

fn simplify_subview(b: &mut Builder, op: SubView) -> bool {
    let (written, written_source) = (Slice::of(b, op.0), op.source(b));
    let (slice, source) =
        (written.with_constants(b), forgetful_cast_source(b, written_source).unwrap_or(written_source));
    let shape = &ranked(b, source).shape;
    let (dropped, ty) = (op.dropped_dims(b), b.ty(op.result(b)));
    let is_whole_dim = |dim: usize| {
        let is_whole_size = Some(slice.sizes[dim]) == known_size(b, source, dim);
        is_whole_size && (slice.offsets[dim], slice.strides[dim]) == (0.into(), 1.into()) && !dropped[dim]
    };
    if (0..shape.len()).all(is_whole_dim) && are_cast_compatible(b, b.ty(source), ty) {
        return replace_through_cast(b, op.0, source);
    }
    if (slice == written && source == written_source) || slice.first_overrun(shape).is_some() {
        return false;
    }
    let view = slice.subview(b, source, &dropped);
    replace_through_cast(b, op.0, view)
}

fn fold_reinterpret(m: &mut Module, op: ReinterpretCast) -> Option<Folded> {
    let source = op.source(m);
    let maker = m.defining_op(source)?;
    let is_bypassed = matches!(m.kind(maker), ReinterpretCast::KIND | Cast::KIND)
        || m.is::<SubView>(maker) && Slice::of(m, maker).offsets.iter().all(|offset| offset.known(m) == Some(0));
    is_bypassed.then(|| {
        m.set_operand(op, 0, m.operand(maker, 0));
        Folded::InPlace
    })
}

fn simplify_reinterpret(b: &mut Builder, op: ReinterpretCast) -> bool {
    let (source, ty, written) = (op.source(b), b.ty(op.result(b)), Slice::of(b, op.0));
    let slice = written.with_constants(b);
    if let Some(metadata) = b.defined_by::<ExtractStridedMetadata>(source) {
        let whole = metadata.source(b);
        if slice == metadata.slice(b) && are_cast_compatible(b, b.ty(whole), ty) {
            return replace_through_cast(b, op.0, whole);
        }
        b.set_operand(op, 0, whole);
        return true;
    }
    if slice == written {
        return false;
    }
    let [(offset, _), (shape, _), (strides, _)] = slice.unmixed();
    let known = view_type(b, ty, &shape, Some(Strides { offset: offset[0], strides }));
    if !are_cast_compatible(b, known, ty) {
        return false;
    }
    let view = slice.reinterpret(b, source, known);
    replace_through_cast(b, op.0, view)
}

impl ExtractStridedMetadata {
    /// The results that describe the layout, as numbers where the source's type has them.
    pub fn slice(self, m: &Module) -> Slice {
        let (source, layout) = (self.source(m), layout_of(m, self.source(m)));
        let list = |numbers: &[i64], group| {
            let entry =
                |(&number, value): (&i64, Value)| if number == DYNAMIC { value.into() } else { Mixed::Static(number) };
            numbers.iter().zip(m.result_group(self.0, group)).map(entry).collect()
        };
        Slice {
            offsets: list(&[layout.offset], 1),
            sizes: list(&ranked(m, source).shape, 2),
            strides: list(&layout.strides, 3),
        }
    }
}
