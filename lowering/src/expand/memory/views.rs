//! Views, as arithmetic on a descriptor.

use spirula_dialects::arith::{ArithBuild, CmpIPredicate};
use spirula_dialects::memref::{self, MemRefBuild, Slice};
use spirula_dialects::scf::ScfBuild;
use spirula_dialects::shapes::{self, MAX_UNRANKED_RANK, Mixed, MixedList};
use spirula_dialects::vector;
use spirula_ir::prelude::*;

use super::descriptor::{Descriptor, flat_type};
use super::flatten::Descriptors;
use crate::expand::Retyper;

/// The memref that an op makes of its first operand. What its result's type says is left to that.
pub(super) fn flatten_view(cx: &mut Retyper, op: Op) -> Result<Descriptor> {
    let unsupported = |m: &Module| m.op_error(op, "cannot be compiled for any target");
    let (Some(&source), Some(result)) = (cx.operands(op).first(), cx.results(op).get(0)) else {
        return Err(unsupported(cx));
    };
    if !cx.is_memref(cx.ty(source)) {
        return Err(unsupported(cx));
    }
    let (source, ty) = (cx.descriptor(source), cx.ty(result));
    Ok(match cx.kind(op) {
        memref::Cast::KIND | memref::AssumeAlignment::KIND | vector::TypeCast::KIND => source,
        memref::MemorySpaceCast::KIND => {
            let (parts, (flat, _)) = (cx.parts(cx.operand(op, 0)), flat_type(cx, ty, DYNAMIC));
            Descriptor { buffer: memref::MemorySpaceCast::build(cx, parts[0], flat).dest(cx), ..source }
        }
        memref::ReinterpretCast::KIND => {
            let Slice { offsets, sizes, strides } = Slice::of(cx, op);
            Descriptor { offset: offsets[0], sizes, strides: Some(strides), ..source }
        }
        memref::SubView::KIND => subview(cx, memref::SubView(op), source),
        memref::Transpose::KIND => {
            let (dims, strides) = (memref::Transpose(op).source_dims(cx), source.strides(cx));
            let [sizes, strides] = [&source.sizes, &strides].map(|list| dims.iter().map(|&dim| list[dim]).collect());
            Descriptor { sizes, strides: Some(strides), ..source }
        }
        memref::ExpandShape::KIND => expand_shape(cx, memref::ExpandShape(op), source),
        memref::CollapseShape::KIND => collapse_shape(cx, op, source),
        memref::Reshape::KIND => reshape(cx, memref::Reshape(op), source),
        memref::View::KIND => view_of_bytes(cx, memref::View(op), source),
        _ => return Err(unsupported(cx)),
    })
}

fn subview(b: &mut Builder, op: memref::SubView, source: Descriptor) -> Descriptor {
    let slice = Slice::of(b, op.0);
    let strides: MixedList =
        source.strides(b).into_iter().zip(slice.strides).map(|(stride, step)| stride.times(b, step)).collect();
    let offset = source.element_position(b, slice.offsets);
    Descriptor { offset, sizes: op.kept(b, &slice.sizes), strides: Some(op.kept(b, &strides)), ..source }
}

fn expand_shape(b: &mut Builder, op: memref::ExpandShape, source: Descriptor) -> Descriptor {
    let sizes = op.mixed_output_shape(b);
    let strides = source.strides.as_ref().map(|collapsed| {
        let mut strides = MixedList::from_elem(1.into(), sizes.len());
        for (group, &stride) in memref::groups(b, op.0).into_iter().zip(collapsed) {
            strides[group.end - 1] = stride;
            for dim in group.rev().skip(1) {
                strides[dim] = strides[dim + 1].times(b, sizes[dim + 1]);
            }
        }
        strides
    });
    Descriptor { sizes, strides, ..source }
}

fn collapse_shape(b: &mut Builder, op: Op, source: Descriptor) -> Descriptor {
    let groups = memref::groups(b, op);
    let product =
        |b: &mut Builder, sizes: &[Mixed]| sizes.iter().fold(1.into(), |count: Mixed, &size| count.times(b, size));
    let sizes = groups.iter().map(|group| product(b, &source.sizes[group.clone()])).collect();
    // A dimension of size 1 may have any stride, so a group takes that of its innermost other one.
    let group_stride = |b: &mut Builder, strides: &[Mixed], group: std::ops::Range<usize>| {
        let outermost = strides[group.start].value(b);
        let innermost_proper = group.skip(1).fold(outermost, |outer, dim| {
            let (size, stride) = (source.sizes[dim].value(b), strides[dim].value(b));
            let is_unit = b.with_const(CmpIPredicate::Eq, size, 1);
            b.select(is_unit, outer, stride)
        });
        Mixed::Dynamic(innermost_proper)
    };
    let strides = source
        .strides
        .as_ref()
        .map(|strides| groups.into_iter().map(|group| group_stride(b, strides, group)).collect());
    Descriptor { sizes, strides, ..source }
}

fn reshape(cx: &mut Retyper, op: memref::Reshape, source: Descriptor) -> Descriptor {
    let list = cx.descriptor(op.shape(cx));
    let rank = list.sizes[0];
    let most = cx.shape(cx.ty(op.result(cx))).map_or(MAX_UNRANKED_RANK, <[i64]>::len);
    let size = |dim: usize| {
        let (dim, rank, one) = (cx.const_index(dim as i64), rank.value(cx), cx.const_index(1));
        let is_listed = cx.cmpi(CmpIPredicate::Slt, dim, rank);
        let read = |b: &mut Builder| {
            let position = list.position(b, &[dim]);
            let size = b.load(list.buffer, &[position]);
            Values::from_elem(b.resize(size, Type::INDEX, true), 1)
        };
        let b: &mut Builder = cx;
        let sizes = match b.constant(is_listed) {
            Some(Attr::TRUE) => read(b),
            _ => b.if_else(is_listed, &[Type::INDEX], read, |_| Values::from_elem(one, 1)),
        };
        Mixed::Dynamic(sizes[0])
    };
    Descriptor { rank, sizes: (0..most).map(size).collect(), strides: None, ..source }
}

fn view_of_bytes(b: &mut Builder, op: memref::View, source: Descriptor) -> Descriptor {
    let (ty, shift) = (b.ty(op.result(b)), op.byte_shift(b));
    let (flat, scalars) = flat_type(b, ty, DYNAMIC);
    let scalar_bytes = shapes::element_bytes(b, b.element_type(flat)).unwrap_or(1);
    // A shift outside the source leaves nothing, so that no view there passes its check.
    let (bytes, scalar_bytes) = (source.length.value(b), b.const_index(scalar_bytes as i64));
    let skipped = b.minui(shift, bytes);
    let left = b.subi(bytes, skipped);
    let length = b.divui(left, scalar_bytes);
    let buffer = memref::View::build(b, source.buffer, shift, &[length], flat).result(b);
    let sizes = shapes::mixed(b.shape(ty).unwrap_or_default(), &op.sizes(b));
    Descriptor::row_major(buffer, length.into(), scalars, sizes)
}
