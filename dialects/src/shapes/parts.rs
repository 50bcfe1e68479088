//! The values that a memref is passed as once buffers are flat.

use smallvec::{SmallVec, smallvec};
use spirula_ir::{DYNAMIC, Module, Type};

/// The highest rank that an unranked memref may have at run time. Its sizes and strides travel by
/// value, so that no descriptor in memory can outlive its owner.
pub const MAX_UNRANKED_RANK: usize = 8;

/// No dimension of a memref is larger at run time. Range analysis relies on it.
pub const MAX_SIZE: i64 = 1 << 56;

/// One of the values that stand for a memref. All but the buffer are of type `index`.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Part {
    /// A `memref<?xT>` of scalars.
    Buffer,
    /// Where the first element lies in the buffer, counted in the memref's own elements.
    Offset,
    /// The rank of an unranked memref.
    Rank,
    /// The size of a dimension; 1 beyond the rank.
    Size(usize),
    /// The stride of a dimension, counted in the memref's own elements; 0 beyond the rank.
    Stride(usize),
    /// How many scalars the buffer holds.
    Length,
}

/// The parts of one memref, in order.
pub type Parts = SmallVec<[Part; 8]>;

/// What a function takes or returns for a memref: the buffer, whatever the type leaves open, and
/// the buffer's length.
pub fn parts(m: &Module, ty: Type) -> Parts {
    let mut parts = kernel_parts(m, ty);
    parts.push(Part::Length);
    parts
}

/// What a kernel takes for a memref: its [`parts`] without the length, as a device is only
/// given what the memref spans.
pub fn kernel_parts(m: &Module, ty: Type) -> Parts {
    let mut parts: Parts = smallvec![Part::Buffer];
    let Some(shape) = m.shape(ty) else {
        parts.extend([Part::Offset, Part::Rank]);
        parts.extend((0..MAX_UNRANKED_RANK).map(Part::Size));
        parts.extend((0..MAX_UNRANKED_RANK).map(Part::Stride));
        return parts;
    };
    let layout = m.as_memref(ty).and_then(|memref| memref.layout).and_then(|_| super::strides(m, ty));
    parts.extend(layout.iter().filter(|layout| layout.offset == DYNAMIC).map(|_| Part::Offset));
    parts.extend(dynamic_positions(shape).map(Part::Size));
    parts.extend(layout.iter().flat_map(|layout| dynamic_positions(&layout.strides)).map(Part::Stride));
    parts
}

fn dynamic_positions(numbers: &[i64]) -> impl Iterator<Item = usize> {
    (0..numbers.len()).filter(|&position| numbers[position] == DYNAMIC)
}
