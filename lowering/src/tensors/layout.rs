//! `choose-buffer-layouts`: puts the channels of a convolution's result side by side, and keeps them so.
//!
//! ```text
//! %m = memref.alloc() : memref<1x64x56x56xf32>     %a = memref.alloc() : memref<1x56x56x64xf32>
//!                                                  %m = memref.transpose %a : ... to memref<1x64x56x56xf32, ...>
//! ```
//!
//! A convolution is fastest with its lanes along the output channels, whatever the image's size
//! and the stride. The ops that read its result pass the layout on to theirs. Only strides change,
//! so no op is added: the first and the last op of a chain do the transposing as they go.

use rustc_hash::FxHashMap;
use spirula_dialects::linalg::{self, Structured};
use spirula_dialects::memref::{self, Slice};
use spirula_dialects::shapes::{self, shape_of};
use spirula_dialects::tensor::TensorBuild;
use spirula_ir::prelude::*;

use super::bufferize::allocate;
use super::marks;

/// Fewer channels than these would leave lanes idle. It is the same for every processor, as a
/// layout can decide the order of a sum.
const MIN_CHANNELS: i64 = 8;

pub(super) fn choose_layouts(m: &mut Module, root: Op) -> Result<()> {
    // The dimension that lies innermost, for each buffer for which that was chosen.
    let mut innermost = FxHashMap::<Value, usize>::default();
    let ops: Vec<Op> =
        m.descendants(root).filter(|&op| m.def(op).dialect() == "linalg" && !m.regions(op).is_empty()).collect();
    for op in ops {
        let Some(form) = Structured::of(m, op).filter(|form| form.outputs.len() == 1) else { continue };
        let inherited = |(&input, map): (&Value, &AffineMap)| map.results[*innermost.get(&whole(m, input))?].as_dim();
        let counter = channel_loop(m, &form).or_else(|| form.inputs.iter().zip(&form.maps).find_map(inherited));
        let dim = counter
            .and_then(|counter| form.output_maps()[0].results.iter().position(|it| it.as_dim() == Some(counter)));
        let buffer = whole(m, form.outputs[0]);
        let allocation = m.defined_by::<memref::Alloc>(buffer).filter(|it| marks::is_temporary(m, it.0));
        if let Some((allocation, dim)) = allocation.zip(dim).filter(|_| takes_any_layout(m, buffer)) {
            innermost.insert(move_innermost(&mut Builder::before(m, allocation), allocation, dim), dim);
        }
    }
    Ok(())
}

/// The buffer of which this one is a part of the same rank.
fn whole(m: &Module, buffer: Value) -> Value {
    match m.defined_by::<memref::SubView>(buffer).filter(|part| !part.dropped_dims(m).contains(&true)) {
        Some(part) => whole(m, part.source(m)),
        None => buffer,
    }
}

/// The longest loop of a convolution that indexes its result but not its image.
fn channel_loop(m: &Module, form: &Structured) -> Option<u32> {
    let uses = |index: &AffineExpr, dim: u32| index.any_leaf(&mut |leaf| leaf.as_dim() == Some(dim));
    let slides = |index: &AffineExpr| {
        let uses_any = |wanted| (0..).zip(&form.iterators).any(|(dim, &it)| it == wanted && uses(index, dim));
        uses_any(linalg::IteratorType::Parallel) && uses_any(linalg::IteratorType::Reduction)
    };
    let (image, ranges) = (form.maps.iter().find(|map| map.results.iter().any(slides))?, form.static_ranges(m));
    let outputs = form.output_maps()[0].results.iter().filter_map(AffineExpr::as_dim);
    let channels = outputs.filter(|&dim| !image.results.iter().any(|index| uses(index, dim)));
    channels.filter(|&dim| ranges[dim as usize] >= MIN_CHANNELS).max_by_key(|&dim| ranges[dim as usize])
}

fn takes_any_layout(m: &Module, buffer: Value) -> bool {
    m.users(buffer).all(|user| match m.kind(user) {
        memref::SubView::KIND => takes_any_layout(m, m.result(user, 0)),
        memref::Dealloc::KIND | memref::Dim::KIND | memref::Load::KIND => true,
        _ => Structured::of(m, user).is_some(),
    })
}

/// Gives the buffer that takes the place of an allocation's.
fn move_innermost(b: &mut Builder, allocation: memref::Alloc, dim: usize) -> Value {
    let old = allocation.memref(b);
    let (shape, like) = (Ints::from_slice(shape_of(b, old)), b.ty(old));
    let last = shape.len() - 1;
    if shape[dim + 1..].iter().all(|&size| size == 1) {
        return old;
    }
    let mut sizes = b.sizes(old);
    sizes[dim..].rotate_left(1);
    let (stored_shape, sizes) = shapes::unmix(&sizes);
    let ty = memref::view_type(b, like, &stored_shape, None);
    let stored = allocate(b, ty, &sizes);

    let source_dims: Vec<usize> = (0..dim).chain([last]).chain(dim..last).collect();
    let stored_strides = shapes::row_major_strides(&stored_shape);
    let layout = shapes::Strides { offset: 0, strides: source_dims.iter().map(|&it| stored_strides[it]).collect() };
    let ty = memref::view_type(b, like, &shape, Some(layout));
    let new = memref::Transpose::build(b, stored, linalg::projection(shape.len(), source_dims), ty).result(b);
    b.replace_uses_if(old, stored, |m, at| m.is::<memref::Dealloc>(m.user(at)));
    replace_view(b, old, new);
    new
}

/// Replaces a buffer with one of another layout, which the views of it then get too.
fn replace_view(b: &mut Builder, old: Value, new: Value) {
    for part in b.users(old).filter_map(|user| b.cast::<memref::SubView>(user)).collect::<Vec<_>>() {
        b.go_before(part);
        let (slice, dropped) = (Slice::of(b, part.0), part.dropped_dims(b));
        let view = slice.subview(b, new, &dropped);
        replace_view(b, part.result(b), view);
    }
    b.replace(b.defining_op(old).expect("an op made the view"), &[new]);
}
