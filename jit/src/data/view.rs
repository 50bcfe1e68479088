//! Slices with a shape.

use std::ops::{Deref, DerefMut};

use super::layout::Layout;
use crate::Result;

/// A slice that is read as a memref of any rank, without a copy.
pub type View<'a, T> = Shaped<&'a [T]>;

/// A [`View`] that a program may write.
pub type ViewMut<'a, T> = Shaped<&'a mut [T]>;

/// Elements with a shape and strides: what [`View`] and [`ViewMut`] have in common.
#[derive(Clone, Debug)]
pub struct Shaped<Data> {
    pub(super) data: Data,
    /// Always fits the data.
    pub(super) layout: Layout,
}

impl<T, Data: Deref<Target = [T]>> Shaped<Data> {
    /// Reads all of `data` in row-major order.
    #[inline]
    pub fn new(data: Data, shape: &[usize]) -> Result<Self> {
        Ok(Self { layout: Layout::filling(data.len(), shape)?, data })
    }

    /// Finds the element at an index at `offset` plus each coordinate times its stride.
    pub fn strided(data: Data, offset: usize, shape: &[usize], strides: &[isize]) -> Result<Self> {
        Ok(Self { layout: Layout::strided(data.len(), offset, shape, strides)?, data })
    }

    /// The size of each dimension.
    pub fn shape(&self) -> Vec<usize> {
        self.layout.shape()
    }

    /// The slice behind it. In a view that a closure receives, these are the elements in row-major
    /// order.
    pub fn data(&self) -> &[T] {
        &self.data
    }

    /// The same slice, to write.
    pub fn data_mut(&mut self) -> &mut [T]
    where
        Data: DerefMut,
    {
        &mut self.data
    }
}
