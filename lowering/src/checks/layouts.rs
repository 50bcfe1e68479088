//! The checks that keep every memref true to its type and inside its allocation.
//!
//! With these, an index that is below its size in each dimension is safe to use.

use spirula_dialects::arith::{ArithBuild, CmpIPredicate, MulUIExtended};
use spirula_dialects::gpu;
use spirula_dialects::memref::{self, MemRefBuild, Slice};
use spirula_dialects::rt::{self, Fault, RtBuild};
use spirula_dialects::shapes::{self, MAX_SIZE, MAX_UNRANKED_RANK, Mixed};
use spirula_ir::prelude::*;

pub(super) fn check_allocation(b: &mut Builder, op: Op) {
    let result = b.result(op, 0);
    let memref = b.as_memref(b.ty(result)).expect("an allocation is ranked").clone();
    let sizes =
        Values::from_slice(b.operand_group(op, usize::from(b.is::<gpu::Alloc>(op) || b.is::<memref::Realloc>(op))));
    let element_bytes = shapes::element_bytes(b, memref.element).and_then(|bytes| i64::try_from(bytes).ok());
    let grow = |bytes: i64, &size: &i64| bytes.checked_mul(size).filter(|_| size <= MAX_SIZE);
    let static_bytes = memref.shape.iter().filter(|&&size| size != DYNAMIC).try_fold(element_bytes.unwrap_or(1), grow);
    let Some(static_bytes) = static_bytes else {
        let never = b.const_bool(false);
        return b.check(never, Fault::AllocationSize, &[]);
    };
    let mut bytes = Mixed::Static(static_bytes);
    for size in sizes {
        let largest = bytes.known(b).map_or(MAX_SIZE, |bytes| MAX_SIZE.min(i64::MAX / bytes.max(1)));
        let mut fits = b.with_const(CmpIPredicate::Ule, size, largest);
        if let Mixed::Dynamic(so_far) = bytes {
            let product = MulUIExtended::build(b, so_far, size);
            let (low, high) = (product.low(b), product.high(b));
            let conditions = [b.with_const(CmpIPredicate::Eq, high, 0), b.with_const(CmpIPredicate::Sge, low, 0)];
            fits = conditions.into_iter().fold(fits, |all, condition| b.andi(all, condition));
        }
        b.check(fits, Fault::AllocationSize, &[size]);
        bytes = bytes.times(b, size.into());
    }
    if memref.layout.is_some() {
        b.point = b.after(op);
        check_within_allocation(b, result);
    }
}

pub(super) fn check_dimension(b: &mut Builder, op: Op) {
    let (source, dimension) = (memref::Dim(op).source(b), memref::Dim(op).index(b));
    let rank = rank_of(b, source);
    let exists = b.cmpi(CmpIPredicate::Ult, dimension, rank);
    b.check(exists, Fault::Dimension, &[dimension, rank]);
}

fn rank_of(b: &mut Builder, memref: Value) -> Value {
    match b.shape(b.ty(memref)).map(<[i64]>::len) {
        Some(rank) => b.const_index(rank as i64),
        None => memref::Rank::build(b, memref).result(b),
    }
}

fn check_equal(b: &mut Builder, fault: Fault, found: Mixed, stated: i64, dim: Option<usize>) {
    if stated != DYNAMIC && found != stated.into() {
        let (found, stated) = (found.value(b), b.const_index(stated));
        let details: Values = [found, stated].into_iter().chain(dim.map(|dim| b.const_index(dim as i64))).collect();
        let agree = b.cmpi(CmpIPredicate::Eq, found, stated);
        b.check(agree, fault, &details);
    }
}

/// Checks what the result's type says and the source's does not.
pub(super) fn check_cast(b: &mut Builder, op: Op) {
    let (mut source, ty) = (memref::Cast(op).source(b), b.ty(b.result(op, 0)));
    let (Some(target), Some(layout)) = (b.as_memref(ty).cloned(), shapes::strides(b, ty)) else { return };
    let is_row_major = b.is_row_major(b.ty(source));
    if b.as_memref(b.ty(source)).is_none() {
        let (rank, dynamic) = (rank_of(b, source), memref::dynamic_type(b, ty, target.shape.len()));
        check_equal(b, Fault::Rank, rank.into(), target.shape.len() as i64, None);
        source = b.memref_cast(source, dynamic);
    }
    let metadata = memref::ExtractStridedMetadata::build(b, source);
    let found = metadata.slice(b);
    for (dim, (&size, &stated)) in found.sizes.iter().zip(&target.shape).enumerate() {
        check_equal(b, Fault::Size, size, stated, Some(dim));
    }
    check_equal(b, Fault::Offset, found.offsets[0], layout.offset, None);
    if target.layout.is_some() {
        check_strides(b, &found, layout.strides.iter().map(|&stride| (stride != DYNAMIC).then_some(stride.into())));
    } else if !is_row_major {
        check_row_major(b, &found);
    }
    if !b.has_used_results(metadata) {
        b.erase(metadata);
    }
}

fn check_row_major(b: &mut Builder, found: &Slice) {
    let strides = shapes::mixed_strides(b, &found.sizes);
    check_strides(b, found, strides.into_iter().map(Some));
}

fn check_strides(b: &mut Builder, found: &Slice, stated: impl Iterator<Item = Option<Mixed>>) {
    for (dim, stated) in stated.enumerate() {
        let Some(stated) = stated.filter(|&stated| stated != found.strides[dim]) else { continue };
        let [size, stride, stated, dim] =
            [found.sizes[dim], found.strides[dim], stated, (dim as i64).into()].map(|it| it.value(b));
        let (agree, is_unused) = (b.cmpi(CmpIPredicate::Eq, stride, stated), b.with_const(CmpIPredicate::Ule, size, 1));
        let is_harmless = b.ori(agree, is_unused);
        b.check(is_harmless, Fault::Stride, &[stride, stated, dim]);
    }
}

pub(super) fn check_view(b: &mut Builder, op: Op) {
    let view = b.result(op, 0);
    match b.kind(op) {
        memref::ReinterpretCast::KIND if b.is_row_major(b.ty(view)) => {
            let given = Slice::of(b, op);
            check_row_major(b, &given);
        }
        memref::Reshape::KIND if b.as_memref(b.ty(view)).is_none() => {
            let list = memref::Reshape(op).shape(b);
            let (rank, most) = (b.dim(list, 0), b.const_index(MAX_UNRANKED_RANK as i64));
            let fits = b.cmpi(CmpIPredicate::Ule, rank, most);
            b.check(fits, Fault::RankLimit, &[rank, most]);
        }
        memref::ExpandShape::KIND | memref::CollapseShape::KIND
            if b.is_row_major(b.ty(view)) && b.element_count(b.ty(view)).is_some() =>
        {
            return;
        }
        _ => {}
    }
    b.point = b.after(op);
    check_within_allocation(b, view);
}

/// The base buffer has one element by its type, even if the allocation is empty.
pub(super) fn check_base_buffer(b: &mut Builder, op: Op) {
    let base = b.result(op, 0);
    for user in b.users(base).collect::<Vec<_>>() {
        if !matches!(
            b.kind(user),
            memref::ReinterpretCast::KIND | memref::Dealloc::KIND | memref::ExtractAlignedPointerAsIndex::KIND
        ) {
            b.point = b.after(op);
            return check_within_allocation(b, base);
        }
    }
}

fn check_within_allocation(b: &mut Builder, memref: Value) {
    let is_within = rt::IsWithinAllocation::build(b, memref).result(b);
    b.check(is_within, Fault::View, &[]);
}
