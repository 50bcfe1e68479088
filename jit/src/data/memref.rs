//! Memrefs at run time.

use spirula_dialects::abi::ValueType;
use spirula_dialects::shapes::MAX_SIZE;
use spirula_ir::{Error, Ints};

use crate::Result;
use crate::runtime::Block;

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
        let (mut strides, mut inner) = (Ints::from_elem(0, sizes.len()), 1i64);
        for (stride, &size) in strides.iter_mut().zip(&sizes).rev() {
            *stride = inner;
            inner = inner.saturating_mul(size);
        }
        Self { offset: 0, sizes, strides }
    }

    /// The row-major layout of `shape`, if that has exactly `length` elements.
    #[inline]
    pub(crate) fn filling(length: usize, shape: &[usize]) -> Result<Self> {
        // No slice of numbers is as long as a count that saturates.
        let count = shape.iter().fold(1usize, |count, &size| count.saturating_mul(size));
        if count != length || shape.iter().any(|&size| size as u64 > MAX_SIZE as u64) {
            return Err(Error::new(format!("{length} elements do not have the shape {shape:?}")));
        }
        let mut sizes = Ints::from_elem(0, shape.len());
        sizes.iter_mut().zip(shape).for_each(|(size, &given)| *size = given as i64);
        Ok(Self::row_major(sizes))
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
        let reaches =
            self.sizes.iter().zip(&self.strides).map(|(&size, &stride)| (i128::from(size) - 1) * i128::from(stride));
        let offset = i128::from(self.offset);
        let (first, last) = reaches.fold((offset, offset), |(first, last), reach| {
            (first.saturating_add(reach.min(0)), last.saturating_add(reach.max(0)))
        });
        self.sizes.iter().all(|size| (0..=MAX_SIZE).contains(size))
            && (self.sizes.contains(&0) || (first >= 0 && last < length as i128))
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

/// A memref that a program passes or returns.
#[derive(Clone)]
pub struct RawMemRef {
    pub(crate) address: usize,
    /// How many bytes are valid from the address on.
    pub(crate) bytes: usize,
    pub(crate) element: ValueType,
    pub(crate) layout: Layout,
}

/// A memref whose memory may be used for as long as it is borrowed.
#[derive(Clone, Copy)]
pub struct Lent<'a>(&'a RawMemRef);

impl<'a> std::ops::Deref for Lent<'a> {
    type Target = RawMemRef;

    fn deref(&self) -> &RawMemRef {
        self.0
    }
}

impl<'a> Lent<'a> {
    /// Fails if the elements do not all lie in the buffer.
    ///
    /// # Safety
    ///
    /// The buffer must be valid while it is borrowed, and writable if anything is stored.
    pub(crate) unsafe fn new(memref: &'a RawMemRef) -> Result<Self> {
        let fits = memref.layout.fits(memref.bytes / memref.element.bytes as usize);
        fits.then_some(Self(memref)).ok_or_else(|| Error::new("a memref reaches outside its allocation"))
    }

    fn addresses(self, position: usize, count: usize) -> std::ops::Range<usize> {
        let size = self.element.bytes as usize;
        assert!((position + count) * size <= self.bytes, "positions come from the layout");
        self.address + position * size..self.address + (position + count) * size
    }

    /// Copies whole elements from `position` on into `bytes`.
    pub(crate) fn read(self, position: usize, bytes: &mut [u8]) {
        let addresses = self.addresses(position, bytes.len() / self.element.bytes as usize);
        // SAFETY: they lie in the buffer, which `new`'s caller vouched for.
        bytes.copy_from_slice(unsafe { Block::shared_bytes_at(addresses) });
    }

    /// Copies whole elements from `bytes` to `position` on.
    pub(crate) fn write(self, position: usize, bytes: &[u8]) {
        let addresses = self.addresses(position, bytes.len() / self.element.bytes as usize);
        // SAFETY: as in `read`.
        unsafe { Block::bytes_at(addresses) }.copy_from_slice(bytes);
    }

    /// The bits of the scalar at `position`.
    pub(crate) fn get(self, position: usize) -> u128 {
        let mut bytes = [0; 16];
        self.read(position, &mut bytes[..self.element.bytes as usize]);
        u128::from_le_bytes(bytes)
    }

    pub(crate) fn set(self, position: usize, bits: u128) {
        self.write(position, &bits.to_le_bytes()[..self.element.bytes as usize]);
    }

    /// The size of a row-major copy, if there can be one.
    pub(crate) fn packed_bytes(self) -> Result<usize> {
        let bytes = self.layout.count().and_then(|count| count.checked_mul(self.element.bytes as usize));
        bytes.ok_or_else(|| Error::new("out of memory: this memref is too large to copy"))
    }

    /// Copies the elements out in row-major order.
    pub(crate) fn pack(self, packed: &mut [u8]) {
        if self.layout.is_contiguous() && !packed.is_empty() {
            return self.read(self.layout.offset as usize, packed);
        }
        let elements = packed.chunks_exact_mut(self.element.bytes as usize);
        self.layout.positions().zip(elements).for_each(|(position, bytes)| self.read(position, bytes));
    }

    /// Undoes [`Self::pack`].
    pub(crate) fn unpack(self, packed: &[u8]) {
        let elements = packed.chunks_exact(self.element.bytes as usize);
        self.layout.positions().zip(elements).for_each(|(position, bytes)| self.write(position, bytes));
    }
}
