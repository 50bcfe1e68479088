//! Results whose types are known only at run time.

use std::ops::Range;

use spirula_dialects::abi::ValueType;
use spirula_ir::{Error, ErrorKind};

use super::block::{Block, out_of_memory};
use super::memref::Lent;
use super::number::{Element, Scalar, take_bits};
use crate::Result;

/// A result of any type: a number, a vector, or the elements of a memref in row-major order.
pub struct Value {
    element: ValueType,
    /// `None` for a number or a vector.
    shape: Option<Vec<usize>>,
    content: Content,
}

enum Content {
    /// Zero-extended.
    Number(u128),
    /// Some of the bytes of a block that nothing else uses.
    Memory { _block: Block, addresses: Range<usize> },
}

impl Value {
    /// The number or vector that lies in `words`.
    pub(crate) fn of_words(ty: ValueType, mut words: &[u64]) -> Result<Self> {
        if ty.lanes == 1 {
            return Ok(Self { element: ty, shape: None, content: Content::Number(take_bits(&mut words, ty.scalar)) });
        }
        let mut vector = Self::zeroed(ty, None, ty.bytes as usize)?;
        // The words hold anything after the last lane.
        let used = ty.lanes as usize * ty.scalar.bytes() as usize;
        vector.bytes_mut()[..used].copy_from_slice(&bytemuck::cast_slice(words)[..used]);
        Ok(vector)
    }

    /// A copy of a memref.
    pub(crate) fn copy_of(memref: Lent) -> Result<Self> {
        let mut copy = Self::zeroed(memref.element, Some(memref.layout.shape()), memref.packed_bytes()?)?;
        memref.pack(copy.bytes_mut());
        Ok(copy)
    }

    /// The memref itself.
    ///
    /// # Safety
    ///
    /// Its elements must be the bytes at `addresses`, which must lie in `block`. Nothing may write them while the
    /// value lives, nor read them once it has been handed on.
    pub(crate) unsafe fn owning(memref: Lent, block: Block, addresses: Range<usize>) -> Self {
        let content = Content::Memory { _block: block, addresses };
        Self { element: memref.element, shape: Some(memref.layout.shape()), content }
    }

    fn zeroed(element: ValueType, shape: Option<Vec<usize>>, bytes: usize) -> Result<Self> {
        let block = Block::zeroed(bytes, 0).ok_or_else(|| out_of_memory(bytes))?;
        Ok(Self { element, shape, content: Content::Memory { addresses: block.addresses(), _block: block } })
    }

    /// The type of the number or vector, or of each element.
    pub fn element(&self) -> ValueType {
        self.element
    }

    /// The size of each dimension, or `None` for a number or a vector.
    pub fn shape(&self) -> Option<&[usize]> {
        self.shape.as_deref()
    }

    /// All of it as it lies in memory, where an `i1` is a byte.
    pub fn bytes(&self) -> &[u8] {
        match &self.content {
            Content::Number(bits) => &bytemuck::bytes_of(bits)[..self.element.bytes as usize],
            // SAFETY: the value owns them.
            Content::Memory { addresses, .. } => unsafe { Block::shared_bytes_at(addresses.clone()) },
        }
    }

    /// The same bytes, to write.
    pub fn bytes_mut(&mut self) -> &mut [u8] {
        match &mut self.content {
            Content::Number(bits) => &mut bytemuck::bytes_of_mut(bits)[..self.element.bytes as usize],
            // SAFETY: the value owns them, and is borrowed exclusively.
            Content::Memory { addresses, .. } => unsafe { Block::bytes_at(addresses.clone()) },
        }
    }

    /// The bits of a number, zero-extended.
    pub fn bits(&self) -> Option<u128> {
        if let Content::Number(bits) = self.content { Some(bits) } else { None }
    }

    /// The number, if it is a `T`.
    pub fn scalar<T: Scalar>(&self) -> Result<T> {
        let bits = self.bits().filter(|_| T::NUMBER.stands_for(self.element.scalar));
        bits.map(T::with_bits).ok_or_else(|| self.mismatch(T::NUMBER.name))
    }

    /// The scalars in it, if they are `T`s.
    pub fn as_slice<T: Element>(&self) -> Result<&[T]> {
        match self.bytes() {
            _ if !T::NUMBER.stands_for(self.element.scalar) => Err(self.mismatch(&format!("[{}]", T::NUMBER.name))),
            [] => Ok(&[]),
            bytes => Ok(bytemuck::cast_slice(bytes)),
        }
    }

    fn mismatch(&self, wanted: &str) -> Error {
        ErrorKind::InvalidArgument.error(format!("this value is {self:?}, not {wanted}"))
    }
}

impl std::fmt::Debug for Value {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}", super::Kind::Value(self.element))?;
        self.shape.iter().try_for_each(|shape| write!(f, "{shape:?}"))
    }
}
