//! Ops that ask about a memref's shape and place.

use spirula_ir::prelude::*;

use super::*;
use crate::arith::ArithBuild;
use crate::interfaces::DefinedWhen;
use crate::shapes::{self, Mixed};

const HAS_DIMENSIONS: TypeConstraint = TypeConstraint::new("an unranked memref, or one of rank 1 or more", |m, ty| {
    m.is_memref(ty) && m.shape(ty).is_none_or(|shape| !shape.is_empty())
});

ops! {
    OPS;

    /// The size of one dimension.
    Dim = "memref.dim" (source: HAS_DIMENSIONS, index: INDEX) => (result: INDEX)
        { traits: NO_EFFECTS, syntax: "attr-dict $source `,` $index `:` type($source)", names: named!("dim"), fold: fold_dim,
          canonicalize: read_listed_size,
          interfaces: &[&DefinedWhen(has_dimension)] }

    /// The number of dimensions.
    Rank = "memref.rank" (memref: ANY_MEMREF) => (result: INDEX)
        { traits: PURE, syntax: "$memref attr-dict `:` type($memref)", fold: fold_rank }

    /// The address of the memref's buffer, to which its offset has not been added.
    ExtractAlignedPointerAsIndex = "memref.extract_aligned_pointer_as_index" (source: ANY_MEMREF) => (aligned_pointer: INDEX)
        { traits: PURE, syntax: "$source `:` type($source) `->` type($aligned_pointer) attr-dict", names: named!("intptr") }

    /// Takes a memref apart into its buffer and the numbers of its layout.
    ExtractStridedMetadata = "memref.extract_strided_metadata" (source: STRIDED_MEMREF)
        => (base_buffer: MEMREF, offset: INDEX, sizes[*]: INDEX, strides[*]: INDEX)
        { traits: PURE, infer: metadata_types, names: name_metadata,
          syntax: "$source `:` type($source) `->` type(results) attr-dict", canonicalize: simplify_metadata }
}

fn metadata_types(m: &mut Module, op: ExtractStridedMetadata) -> Result<Types> {
    let source = op.source(m);
    let mut types = Types::from_elem(Type::INDEX, 2 + 2 * ranked(m, source).shape.len());
    types[0] = view_type(m, m.ty(source), &[], None);
    Ok(types)
}

fn name_metadata(m: &Module, op: ExtractStridedMetadata, hints: &mut NameHints) {
    for (group, name) in ["base_buffer", "offset", "sizes", "strides"].into_iter().enumerate() {
        if let Some(first) = m.result_group(op.0, group).get(0) {
            hints.suggest(first, name);
        }
    }
}

fn simplify_metadata(b: &mut Builder, op: ExtractStridedMetadata) -> bool {
    let source = op.source(b);
    let layout = layout_of(b, source);
    let numbers: Ints =
        [layout.offset].into_iter().chain(ranked(b, source).shape.clone()).chain(layout.strides).collect();
    let mut changed = false;
    for (result, number) in b.results(op).skip(1).zip(numbers) {
        if number != DYNAMIC && b.is_used(result) {
            let constant = b.const_index(number);
            b.replace_all_uses(result, constant);
            changed = true;
        }
    }
    if let Some(before_cast) = cast_source(b, source).filter(|&it| shapes::strides(b, b.ty(it)).is_some()) {
        b.set_operand(op, 0, before_cast);
        changed = true;
    }
    changed
}

/// The size of a dimension, if the type has it or the op that made the memref was given it.
pub fn known_size(m: &Module, memref: Value, dimension: usize) -> Option<Mixed> {
    let shape = m.shape(m.ty(memref))?;
    if *shape.get(dimension)? != DYNAMIC {
        return Some(shape[dimension].into());
    }
    let op = m.defining_op(memref)?;
    let sizes = match m.kind(op) {
        Alloc::KIND | Alloca::KIND => allocated_sizes(m, op),
        View::KIND => shapes::mixed(shape, &View(op).sizes(m)),
        SubView::KIND => SubView(op).kept(m, &Slice::of(m, op).sizes),
        ReinterpretCast::KIND => Slice::of(m, op).sizes,
        ExpandShape::KIND => ExpandShape(op).mixed_output_shape(m),
        _ => return None,
    };
    Some(sizes[dimension])
}

pub(crate) fn has_dimension(m: &Module, op: Op) -> bool {
    let rank = m.shape(m.ty(Dim(op).source(m))).map_or(0, <[i64]>::len);
    m.constant_int(Dim(op).index(m)).is_some_and(|dimension| (0..rank as i64).contains(&dimension))
}

fn fold_dim(m: &mut Module, op: Dim) -> Option<Folded> {
    let dimension = usize::try_from(m.constant_int(op.index(m))?).ok()?;
    match known_size(m, op.source(m), dimension) {
        Some(Mixed::Static(size)) => Some(m.int_attr(Type::INDEX, size).into()),
        Some(Mixed::Dynamic(size)) => Some(size.into()),
        None => {
            let source = cast_source(m, op.source(m))?;
            (dimension < ranked(m, source).shape.len()).then(|| fold_casts(m, op.0))?
        }
    }
}

/// A size of a [`Reshape`] is in its list, as that stood at the reshape.
fn read_listed_size(b: &mut Builder, op: Dim) -> bool {
    let (Some(reshape), Some(dimension)) = (b.defined_by::<Reshape>(op.source(b)), b.constant_int(op.index(b))) else {
        return false;
    };
    let list = reshape.shape(b);
    let is_listed = (0..ranked(b, list).shape[0]).contains(&dimension);
    if is_listed {
        b.point = b.after(reshape);
        let index = b.const_index(dimension);
        let size = b.load(list, &[index]);
        let size = b.resize(size, Type::INDEX, true);
        b.replace(op, &[size]);
    }
    is_listed
}

pub(crate) fn fold_rank(m: &mut Module, op: Op) -> Option<Folded> {
    let rank = m.shape(m.ty(m.operand(op, 0)))?.len();
    Some(m.int_attr(Type::INDEX, rank as i64).into())
}
