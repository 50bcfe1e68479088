//! Where elements and buffers lie, once every size is known.

use std::ops::Range;

use spirula_dialects::shapes::MAX_SIZE;
use spirula_ir::{ErrorKind, Ints};

use crate::Result;

/// The strides with which elements follow each other in row-major order.
#[inline]
pub(crate) fn row_major(sizes: &[i64]) -> Ints {
    let (mut strides, mut inner) = (Ints::from_elem(0, sizes.len()), 1i64);
    for (stride, &size) in strides.iter_mut().zip(sizes).rev() {
        *stride = inner;
        inner = inner.saturating_mul(size);
    }
    strides
}

/// The least and the greatest element that a layout reaches; `None` if it has none.
pub(crate) fn span(offset: i64, sizes: &[i64], strides: &[i64]) -> Option<[i128; 2]> {
    let reaches = sizes.iter().zip(strides).map(|(&size, &stride)| (i128::from(size) - 1) * i128::from(stride));
    let widen =
        |[first, last]: [i128; 2], reach: i128| [first.saturating_add(reach.min(0)), last.saturating_add(reach.max(0))];
    (!sizes.contains(&0)).then(|| reaches.fold([offset.into(); 2], widen))
}

/// The ranges in order, with those that overlap joined. Those that only touch stay apart, as they may
/// be different allocations, of which one is read-only.
pub(crate) fn join_overlapping(ranges: impl Iterator<Item = Range<usize>>) -> Vec<Range<usize>> {
    let mut ranges: Vec<_> = ranges.collect();
    ranges.sort_by_key(|range| range.start);
    ranges.dedup_by(|next, previous| {
        let joins = next.start < previous.end;
        if joins {
            previous.end = previous.end.max(next.end);
        }
        joins
    });
    ranges
}

/// Where the elements of a memref lie in its buffer, counted in elements.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Layout {
    pub(crate) offset: i64,
    pub(crate) sizes: Ints,
    pub(crate) strides: Ints,
}

impl Layout {
    #[inline]
    pub(crate) fn row_major(sizes: Ints) -> Self {
        Self { offset: 0, strides: row_major(&sizes), sizes }
    }

    /// The row-major layout of `shape`, if that has exactly `length` elements.
    #[inline]
    pub(crate) fn filling(length: usize, shape: &[usize]) -> Result<Self> {
        // No slice of numbers is as long as a count that saturates.
        let count = shape.iter().fold(1usize, |count, &size| count.saturating_mul(size));
        if count != length || shape.iter().any(|&size| size as u64 > MAX_SIZE as u64) {
            return Err(ErrorKind::InvalidArgument.error(format!("{length} elements do not have the shape {shape:?}")));
        }
        let mut sizes = Ints::from_elem(0, shape.len());
        sizes.iter_mut().zip(shape).for_each(|(size, &given)| *size = given as i64);
        Ok(Self::row_major(sizes))
    }

    /// The layout that a caller describes, if it fits `length` elements.
    pub(crate) fn strided(length: usize, offset: usize, shape: &[usize], strides: &[isize]) -> Result<Self> {
        let layout = Self {
            offset: offset as i64,
            sizes: shape.iter().map(|&size| size as i64).collect(),
            strides: strides.iter().map(|&stride| stride as i64).collect(),
        };
        if shape.len() != strides.len() || !layout.fits(length) {
            return Err(ErrorKind::InvalidArgument.error(format!(
                "the shape {shape:?} with strides {strides:?} and offset {offset} does not fit {length} elements"
            )));
        }
        Ok(layout)
    }

    /// The layout with these strides whose lowest element is the first of its buffer, and that buffer's length.
    pub(crate) fn around(shape: &[usize], strides: &[isize]) -> Result<(Self, usize)> {
        let reaches = shape.iter().zip(strides).map(|(&size, &stride)| (size as isize - 1).saturating_mul(stride));
        let widen = |[below, above]: [usize; 2], reach: isize| match reach {
            ..0 => [below.saturating_add(reach.unsigned_abs()), above],
            _ => [below, above.saturating_add(reach.unsigned_abs())],
        };
        let [below, rest] = if shape.contains(&0) { [0, 0] } else { reaches.fold([0, 1], widen) };
        let length = below.saturating_add(rest);
        Ok((Self::strided(length, below, shape, strides)?, length))
    }

    pub(crate) fn shape(&self) -> Vec<usize> {
        self.sizes.iter().map(|&size| size as usize).collect()
    }

    /// The number of elements, or `None` if no memory could hold them.
    pub(crate) fn count(&self) -> Option<usize> {
        if self.sizes.contains(&0) {
            return Some(0);
        }
        self.sizes.iter().try_fold(1usize, |count, &size| count.checked_mul(size.try_into().ok()?))
    }

    /// Whether the elements follow each other in row-major order, from the offset on.
    #[inline]
    pub(crate) fn is_contiguous(&self) -> bool {
        let mut expected = 1i64;
        let in_order = self.sizes.iter().zip(&self.strides).rev().all(|(&size, &stride)| {
            let step = expected;
            expected = expected.saturating_mul(size);
            size == 1 || stride == step
        });
        in_order || self.sizes.contains(&0)
    }

    /// Whether every element lies within the first `length` of the buffer.
    pub(crate) fn fits(&self, length: usize) -> bool {
        let is_inside = |[first, last]: [i128; 2]| first >= 0 && last < length as i128;
        self.sizes.iter().all(|size| (0..=MAX_SIZE).contains(size))
            && span(self.offset, &self.sizes, &self.strides).is_none_or(is_inside)
    }

    /// The place of each element in the buffer, in row-major order. The layout must fit it.
    pub(crate) fn positions(&self) -> impl Iterator<Item = usize> {
        let mut index = Ints::from_elem(0, self.sizes.len());
        let first = (!self.sizes.contains(&0)).then_some(self.offset);
        let following = move |&position: &i64| {
            let mut position = position;
            for dim in (0..index.len()).rev() {
                if index[dim] + 1 < self.sizes[dim] {
                    index[dim] += 1;
                    return Some(position + self.strides[dim]);
                }
                position -= std::mem::take(&mut index[dim]) * self.strides[dim];
            }
            None
        };
        std::iter::successors(first, following).map(|position| position as usize)
    }
}
