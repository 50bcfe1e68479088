//! Data that stays on a device between launches and calls.

use std::marker::PhantomData;
use std::ops::{Bound, Deref, Range, RangeBounds};
use std::sync::Arc;

use spirula_ir::ErrorKind;

use super::Device;
use crate::Result;
use crate::data::{
    Argument, Element, Form, Holder, Layout, Memory, Parameter, PendingUses, Region, Resident, out_of_memory,
};

/// Elements in the memory of a device. Pass it to a kernel or a function as `&buffer` or `&mut buffer`.
///
/// Each use of it first waits for the launches of any [`Batch`](crate::Batch) that it depends on.
pub struct Buffer<T> {
    device: Arc<dyn Device>,
    memory: Arc<dyn Memory>,
    pending: Arc<PendingUses>,
    length: usize,
    layout: Option<Layout>,
    element: PhantomData<T>,
}

impl<T: Element> Buffer<T> {
    /// `length` zeros.
    pub fn zeroed(device: &Arc<dyn Device>, length: usize) -> Result<Self> {
        let bytes = length as u128 * size_of::<T>() as u128;
        Ok(Self::of_memory(device, device.allocate(bytes.try_into().map_err(|_| out_of_memory(bytes))?)?, length))
    }

    /// `memory` must be the device's, hold that many elements, and have no other owner that uses it.
    pub(crate) fn of_memory(device: &Arc<dyn Device>, memory: Arc<dyn Memory>, length: usize) -> Self {
        Self { device: device.clone(), memory, pending: Arc::default(), length, layout: None, element: PhantomData }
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

    /// The size of each dimension. Without a shape of its own, it has one.
    pub fn shape(&self) -> Vec<usize> {
        self.layout.as_ref().map_or_else(|| vec![self.length], Layout::shape)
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
            let message = format!("cannot write {} elements to a buffer of {}", data.len(), self.length);
            return Err(ErrorKind::InvalidArgument.error(message));
        }
        self.write_at(0, data)
    }

    /// Replaces the elements from `start` on.
    pub fn write_at(&mut self, start: usize, data: &[T]) -> Result<()> {
        self.checked(start..start.saturating_add(data.len()))?;
        self.pending.settle(true, None)?;
        self.memory.write(start * size_of::<T>(), bytemuck::cast_slice(data))
    }

    /// A copy of the elements.
    pub fn read(&self) -> Result<Vec<T>> {
        let mut data = vec![T::zeroed(); self.length];
        self.read_at(0, &mut data).map(|()| data)
    }

    /// Fills `data` with the elements from `start` on.
    pub fn read_at(&self, start: usize, data: &mut [T]) -> Result<()> {
        self.checked(start..start.saturating_add(data.len()))?;
        self.pending.settle(false, None)?;
        self.memory.read(start * size_of::<T>(), bytemuck::cast_slice_mut(data))
    }

    /// A range of the elements, to pass as an argument.
    pub fn view(&self, range: impl RangeBounds<usize>) -> Result<BufferView<'_, T>> {
        Ok(BufferRange { range: self.checked(range)?, buffer: self, layout: None })
    }

    /// A range of the elements, to pass as an argument that may be written.
    pub fn view_mut(&mut self, range: impl RangeBounds<usize>) -> Result<BufferViewMut<'_, T>> {
        Ok(BufferRange { range: self.checked(range)?, buffer: self, layout: None })
    }

    fn checked(&self, range: impl RangeBounds<usize>) -> Result<Range<usize>> {
        let start = match range.start_bound() {
            Bound::Included(&start) => start,
            Bound::Excluded(&before) => before.saturating_add(1),
            Bound::Unbounded => 0,
        };
        let end = match range.end_bound() {
            Bound::Included(&last) => last.saturating_add(1),
            Bound::Excluded(&end) => end,
            Bound::Unbounded => self.length,
        };
        let outside = || format!("the range {start}..{end} does not lie in a buffer of {} elements", self.length);
        (start <= end && end <= self.length)
            .then_some(start..end)
            .ok_or_else(|| ErrorKind::InvalidArgument.error(outside()))
    }

    /// # Safety
    ///
    /// The range must be checked, and the buffer borrowed for `'a`: exclusively if `writable`.
    unsafe fn argument<'a>(&self, range: Range<usize>, layout: Option<Layout>, writable: bool) -> Argument<'a> {
        let offset = range.start * size_of::<T>();
        let on_host = self.memory.host_addresses().filter(|addresses| addresses.len() >= self.length * size_of::<T>());
        let resident = on_host.is_none().then(|| {
            let (memory, pending) = (self.memory.clone(), self.pending.clone());
            Box::new(Resident { device: Arc::as_ptr(&self.device).addr(), memory, offset, pending })
        });
        let address = on_host.map_or(0, |addresses| addresses.start + offset);
        // SAFETY: the buffer holds `T`s, and the caller vouches for the borrow.
        unsafe { Argument::of_region::<T>(Region { address, length: range.len(), writable, layout, resident }) }
    }
}

impl<T: Element> std::fmt::Debug for Buffer<T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Buffer<{}>{:?}", T::NUMBER.name, self.shape())
    }
}

/// A range of a [`Buffer`] that a program reads.
pub type BufferView<'a, T> = BufferRange<&'a Buffer<T>>;

/// A range of a [`Buffer`] that a program may write.
pub type BufferViewMut<'a, T> = BufferRange<&'a mut Buffer<T>>;

/// What [`BufferView`] and [`BufferViewMut`] have in common.
#[derive(Clone, Debug)]
pub struct BufferRange<Borrow> {
    buffer: Borrow,
    range: Range<usize>,
    layout: Option<Layout>,
}

impl<T, Borrow: Deref<Target = Buffer<T>>> BufferRange<Borrow> {
    /// Reads all of the range in row-major order.
    pub fn with_shape(self, shape: &[usize]) -> Result<Self> {
        Ok(Self { layout: Some(Layout::filling(self.range.len(), shape)?), ..self })
    }

    /// Finds the element at an index at `offset` in the range, plus each coordinate times its stride.
    pub fn strided(self, offset: usize, shape: &[usize], strides: &[isize]) -> Result<Self> {
        Ok(Self { layout: Some(Layout::strided(self.range.len(), offset, shape, strides)?), ..self })
    }
}

macro_rules! buffer_arguments {
    ($($whole:ty, $borrowed:ty, $view:ident, $holder:ident;)*) => {$(
        impl<'a, T: Element> From<$borrowed> for Argument<'a> {
            fn from(buffer: $borrowed) -> Self {
                BufferRange { range: 0..buffer.length, layout: buffer.layout.clone(), buffer }.into()
            }
        }

        impl<'a, T: Element> From<$view<'a, T>> for Argument<'a> {
            fn from(view: $view<'a, T>) -> Self {
                // SAFETY: a view's range is checked, and it borrows its buffer as its holder says.
                unsafe { view.buffer.argument(view.range, view.layout, Holder::$holder == Holder::Exclusive) }
            }
        }

        impl<T: Element> Parameter for $whole {
            type Borrowed<'a> = $borrowed;
            const FORM: Form = Form::of::<T>(Holder::$holder);
        }

        impl<T: Element> Parameter for $view<'_, T> {
            type Borrowed<'a> = $view<'a, T>;
            const FORM: Form = Form::of::<T>(Holder::$holder);
        }
    )*};
}

buffer_arguments! {
    &Buffer<T>, &'a Buffer<T>, BufferView, Shared;
    &mut Buffer<T>, &'a mut Buffer<T>, BufferViewMut, Exclusive;
}
