//! Copies and fills.

use spirula_dialects::arith::ArithBuild;
use spirula_dialects::memref::{self, MemRefBuild};
use spirula_dialects::scf::ScfBuild;
use spirula_dialects::shapes::Mixed;
use spirula_dialects::{gpu, rt};
use spirula_ir::prelude::*;

use super::MemorySupport;
use super::descriptor::Descriptor;
use crate::expand::Support;

/// A row that is known to be shorter than this is copied faster by a loop than by a call.
const MIN_BULK_ROW: i64 = 16;

/// One loop of a copy, with its step in the source and in the target, in scalars.
#[derive(Clone, Copy)]
struct Axis {
    size: Mixed,
    steps: [Mixed; 2],
}

/// Copies between two memrefs of one shape.
pub(super) fn copy(b: &mut Builder, source: &Descriptor, target: &Descriptor, support: &MemorySupport) {
    let scalars = Mixed::Static(source.scalars);
    let starts = [source, target].map(|memref| memref.offset.times(b, scalars));
    let axes = axes(b, source, target);
    copy_along(b, &axes, [source.buffer, target.buffer], starts, support);
}

/// As few axes as cover both memrefs, the innermost first.
fn axes(b: &mut Builder, source: &Descriptor, target: &Descriptor) -> Vec<Axis> {
    let scalars = Mixed::Static(source.scalars);
    if source.strides.is_none() && target.strides.is_none() {
        return vec![Axis { size: source.span(b), steps: [1.into(); 2] }];
    }
    let mut axes = vec![Axis { size: scalars, steps: [1.into(); 2] }];
    let strides = [source.strides(b), target.strides(b)];
    // If one side is unranked, it has further dimensions, all of size 1.
    for dim in (0..source.sizes.len().min(target.sizes.len())).rev() {
        let size = if let Mixed::Static(_) = target.sizes[dim] { target.sizes[dim] } else { source.sizes[dim] };
        let outer = Axis { size, steps: strides.each_ref().map(|strides| strides[dim].times(b, scalars)) };
        let inner = axes.last_mut().expect("there is always an axis");
        match (inner.size, inner.steps) {
            _ if size == 1.into() => {}
            (Mixed::Static(1), _) => *inner = outer,
            (Mixed::Static(count), [Mixed::Static(x), Mixed::Static(y)])
                if outer.steps == [x, y].map(|step| step.wrapping_mul(count).into()) =>
            {
                inner.size = size.times(b, count.into());
            }
            _ => axes.push(outer),
        }
    }
    axes
}

fn copy_along(b: &mut Builder, axes: &[Axis], buffers: [Value; 2], starts: [Mixed; 2], support: &MemorySupport) {
    let Some((axis, inner)) = axes.split_last() else {
        let [from, to] = starts.map(|start| start.value(b));
        let scalar = b.load(buffers[0], &[from]);
        return b.store(scalar, buffers[1], &[to]);
    };
    let is_short = axis.size.known(b).is_some_and(|size| size < MIN_BULK_ROW);
    let size = axis.size.value(b);
    if support.bulk_copy && inner.is_empty() && axis.steps == [1.into(); 2] && !is_short {
        let [from, to] = starts.map(|start| start.value(b));
        rt::CopyElements::build(b, buffers[0], from, buffers[1], to, size);
        return;
    }
    let (zero, one) = (b.const_index(0), b.const_index(1));
    b.for_each(zero, size, one, |b, index| {
        let starts = [0, 1].map(|side| axis.steps[side].times(b, index.into()).plus(b, starts[side]));
        copy_along(b, inner, buffers, starts, support);
    });
}

pub(super) fn expand_memcpy(b: &mut Builder, op: Op, _: &Support) -> Result<bool> {
    let memcpy = gpu::Memcpy(op);
    memref::Copy::build(b, memcpy.src(b), memcpy.dst(b));
    replace_with_wait(b, op);
    Ok(true)
}

pub(super) fn expand_memset(b: &mut Builder, op: Op, _: &Support) -> Result<bool> {
    let memset = gpu::Memset(op);
    let (memref, value, outside) = (memset.dst(b), memset.value(b), b.point);
    let (zero, one) = (b.const_index(0), b.const_index(1));
    let mut indices = Values::new();
    for dim in 0..b.shape(b.ty(memref)).map_or(0, <[i64]>::len) {
        let size = b.dim(memref, dim);
        let each = b.for_each(zero, size, one, |_, index| indices.push(index));
        rt::mark_independent(b, each);
        b.point = b.before_terminator(b.body(each));
    }
    b.store(value, memref, &indices);
    b.point = outside;
    replace_with_wait(b, op);
    Ok(true)
}

/// Host code waits for a buffer's launches before it touches it, so only the token is left to make.
fn replace_with_wait(b: &mut Builder, op: Op) {
    let Some(&token) = b.result_types(op).first() else { return b.erase(op) };
    let dependencies = Values::from_slice(b.operand_group(op, 0));
    let wait = gpu::Wait::build(b, &dependencies, Some(token));
    b.replace_with(op, wait);
}
