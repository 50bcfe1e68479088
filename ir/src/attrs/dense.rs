//! Constants of many elements.

use super::{Attr, AttrData, Blob};
use crate::{Module, Type, TypeData};

/// The numbers of a vector or tensor constant, in row-major order.
#[derive(Clone, PartialEq, Eq, Hash, Debug)]
pub struct DenseElements {
    /// The shaped type.
    pub ty: Type,
    stride: usize,
    bytes: Blob,
}

impl DenseElements {
    fn new(ty: Type, stride: usize, bytes: Blob) -> DenseElements {
        let is_uniform = bytes.len() > stride && bytes[stride..] == bytes[..bytes.len() - stride];
        DenseElements { ty, stride, bytes: if is_uniform { bytes[..stride].to_vec().into() } else { bytes } }
    }

    /// Whether all elements are equal, and so stored once.
    #[inline]
    pub fn is_splat(&self) -> bool {
        self.bytes.len() == self.stride
    }

    /// The bytes that one element takes: its bits rounded up to whole bytes.
    pub fn stride(&self) -> usize {
        self.stride
    }

    /// The stored elements, little-endian; just one for a splat.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// The same, to be shared without a copy.
    pub fn blob(&self) -> &Blob {
        &self.bytes
    }

    /// The bytes of the element at `index`.
    #[inline]
    pub fn element(&self, index: usize) -> &[u8] {
        if self.is_splat() { &self.bytes } else { &self.bytes[index * self.stride..][..self.stride] }
    }

    /// The low 128 bits of the element at `index`, zero-extended.
    #[inline]
    pub fn bits(&self, index: usize) -> u128 {
        little_endian(self.element(index))
    }
}

/// The number whose lowest byte comes first in `bytes`, cut to 128 bits.
#[inline]
pub fn little_endian(bytes: &[u8]) -> u128 {
    bytes.iter().take(16).rfold(0, |bits, &byte| bits << 8 | u128::from(byte))
}

impl Module {
    /// The bytes that an element of this type takes in [`DenseElements`].
    pub fn dense_stride(&self, element: Type) -> Option<usize> {
        match *self.type_data(element) {
            TypeData::Complex(part) => Some(2 * self.dense_stride(part)?),
            _ => Some(self.bit_width(element)?.div_ceil(8).max(1) as usize),
        }
    }

    /// A constant of a shaped type, from the bytes of one element or of all.
    pub fn dense_from_bytes(&mut self, ty: Type, bytes: Vec<u8>) -> Attr {
        let stride = self.dense_stride(self.element_type(ty)).expect("dense elements are numbers");
        self.intern_attr(AttrData::Dense(DenseElements::new(ty, stride, bytes.into())))
    }

    /// A constant of a shaped type, from the bits of one element or of all. Elements are integers
    /// or floats of at most 128 bits; spare high bits are dropped.
    pub fn dense_attr(&mut self, ty: Type, elements: impl IntoIterator<Item = u128>) -> Attr {
        let width = self.bit_width(self.element_type(ty)).expect("dense elements are numbers");
        let (mask, stride) = (u128::MAX.unbounded_shr(128u32.saturating_sub(width)), width.div_ceil(8).max(1) as usize);
        let bytes_of = |bits: u128| (bits & mask).to_le_bytes().into_iter().chain(std::iter::repeat(0)).take(stride);
        self.dense_from_bytes(ty, elements.into_iter().flat_map(bytes_of).collect())
    }

    /// The constant of any scalar, vector or tensor type whose elements all have these bits.
    pub fn splat_attr(&mut self, ty: Type, bits: u128) -> Attr {
        if self.is_scalar(ty) { self.scalar_attr(ty, bits) } else { self.dense_attr(ty, [bits]) }
    }

    /// The bits of a scalar attribute, or of every element of a splat.
    #[inline]
    pub fn splat_bits(&self, attr: Attr) -> Option<u128> {
        self.scalar_bits(attr).or_else(|| {
            let fits = |dense: &&DenseElements| self.bit_width(self.element_type(dense.ty)).is_some_and(|it| it <= 128);
            self.as_dense(attr).filter(|dense| dense.is_splat()).filter(fits).map(|dense| dense.bits(0))
        })
    }

    /// The numbers of a dense attribute.
    #[inline]
    pub fn as_dense(&self, attr: Attr) -> Option<&DenseElements> {
        if let AttrData::Dense(dense) = self.attr_data(attr) { Some(dense) } else { None }
    }

    /// An integer element's value, in the normal form of [`AttrData::Integer`].
    pub fn dense_int(&self, dense: &DenseElements, index: usize) -> i128 {
        self.wrap_int(self.element_type(dense.ty), dense.bits(index) as i128)
    }

    /// A dense, sparse or resource constant of numbers as a dense one; a resource's data is not copied.
    /// `None` for other attributes, for a resource whose data is missing, and for more than `max_bytes` of
    /// sparse data.
    pub fn densify(&self, attr: Attr, max_bytes: usize) -> Option<DenseElements> {
        let ty = self.attr_type(attr)?;
        let stride = self.dense_stride(self.element_type(ty))?;
        let size = usize::try_from(self.element_count(ty)?).ok()?.checked_mul(stride);
        let bytes = match *self.attr_data(attr) {
            AttrData::Dense(ref dense) => return Some(dense.clone()),
            AttrData::Resource { key, .. } => self.resource(key).filter(|data| Some(data.len()) == size)?.clone(),
            AttrData::Sparse { indices, values, .. } => {
                let (indices, values, shape) = (self.as_dense(indices)?, self.as_dense(values)?, self.shape(ty)?);
                let mut bytes = vec![0; size.filter(|&size| size <= max_bytes)?];
                for entry in 0..self.element_count(values.ty)? as usize {
                    let step = |at, (dim, &size)| at * size as usize + indices.bits(entry * shape.len() + dim) as usize;
                    let at = shape.iter().enumerate().fold(0, step);
                    bytes[at * stride..][..stride].copy_from_slice(values.element(entry));
                }
                bytes.into()
            }
            _ => return None,
        };
        Some(DenseElements::new(ty, stride, bytes))
    }
}
