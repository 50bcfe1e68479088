//! Data that stays on a device between launches.

use std::marker::PhantomData;
use std::sync::Arc;

use spirula_ir::Error;

use super::Device;
use crate::Result;
use crate::data::{Argument, Element, Layout, Memory, Region, Resident};

/// Elements in the memory of a device. Pass it to a kernel as `&buffer` or `&mut buffer`.
pub struct Buffer<T> {
    device: Arc<dyn Device>,
    memory: Arc<dyn Memory>,
    length: usize,
    layout: Option<Layout>,
    element: PhantomData<T>,
}

impl<T: Element> Buffer<T> {
    /// `length` zeros.
    pub fn zeroed(device: &Arc<dyn Device>, length: usize) -> Result<Self> {
        let bytes =
            length.checked_mul(size_of::<T>()).ok_or_else(|| Error::new("the buffer is too large to address"))?;
        Ok(Self { device: device.clone(), memory: device.allocate(bytes)?, length, layout: None, element: PhantomData })
    }

    /// A copy of `data`.
    pub fn new(device: &Arc<dyn Device>, data: &[T]) -> Result<Self> {
        let mut buffer = Self::zeroed(device, data.len())?;
        buffer.write(data).map(|()| buffer)
    }

    /// Gives it a row-major shape, which a memref of several dynamic dimensions needs.
    pub fn with_shape(self, shape: &[usize]) -> Result<Self> {
        Ok(Self { layout: Some(Layout::filling(self.length, shape)?), ..self })
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.length
    }

    /// Whether it has no elements.
    pub fn is_empty(&self) -> bool {
        self.length == 0
    }

    /// Replaces all elements.
    pub fn write(&mut self, data: &[T]) -> Result<()> {
        if data.len() != self.length {
            return Err(Error::new(format!("cannot write {} elements to a buffer of {}", data.len(), self.length)));
        }
        self.memory.write(0, bytemuck::cast_slice(data))
    }

    /// A copy of the elements.
    pub fn read(&self) -> Result<Vec<T>> {
        let mut data = vec![T::zeroed(); self.length];
        self.memory.read(0, bytemuck::cast_slice_mut(&mut data)).map(|()| data)
    }

    fn region(&self, writable: bool) -> Region {
        let on_host = self.memory.host_addresses();
        let on_host = on_host.filter(|addresses| addresses.len() == self.length * size_of::<T>());
        let resident = on_host
            .is_none()
            .then(|| Resident { device: Arc::as_ptr(&self.device).addr(), memory: self.memory.clone() });
        let address = on_host.map_or(0, |addresses| addresses.start);
        Region { address, length: self.length, writable, layout: self.layout.clone(), resident }
    }
}

impl<'a, T: Element> From<&'a Buffer<T>> for Argument<'a> {
    fn from(buffer: &'a Buffer<T>) -> Self {
        // SAFETY: the buffer holds `T`s, and is borrowed for `'a`.
        unsafe { Self::of_region::<T>(buffer.region(false)) }
    }
}

impl<'a, T: Element> From<&'a mut Buffer<T>> for Argument<'a> {
    fn from(buffer: &'a mut Buffer<T>) -> Self {
        // SAFETY: the buffer holds `T`s, and is borrowed exclusively for `'a`.
        unsafe { Self::of_region::<T>(buffer.region(true)) }
    }
}
