//! Memrefs at run time.

use spirula_dialects::abi::ValueType;
use spirula_ir::ErrorKind;

use super::block::Block;
use super::layout::Layout;
use crate::Result;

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
        fits.then_some(Self(memref))
            .ok_or_else(|| ErrorKind::OutOfBounds.error("a memref reaches outside its allocation"))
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
        bytes.ok_or_else(|| ErrorKind::OutOfMemory.error("out of memory: this memref is too large to copy"))
    }

    /// Where the elements lie, if there are any, and they are aligned and in row-major order.
    pub(crate) fn contiguous_addresses(self) -> Option<std::ops::Range<usize>> {
        let count = self.layout.count().filter(|&count| count > 0 && self.layout.is_contiguous())?;
        Some(self.addresses(self.layout.offset as usize, count))
            .filter(|addresses| addresses.start.is_multiple_of(self.element.scalar.bytes() as usize))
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
