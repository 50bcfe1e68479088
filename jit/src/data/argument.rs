//! Arguments whose types are checked as they are passed.

use std::cell::Cell;
use std::marker::PhantomData;
use std::ops::Range;

use spirula_ir::ErrorKind;

use super::block::{Block, out_of_memory};
use super::layout::Layout;
use super::memory::Resident;
use super::number::{Element, Number, Scalar};
use super::parameter::for_each_tuple;
use super::view::{View, ViewMut};
use crate::Result;
use spirula_dialects::abi::ScalarType;

/// One argument of any type, made with `into()` from a [`Scalar`], an array for a vector, or for a
/// memref a reference to a slice, `Vec`, array or [`Buffer`](crate::Buffer), or a view.
///
/// A slice has no shape of its own: it fits a memref of rank 1, or one with a static shape.
pub struct Argument<'a> {
    pub(super) number: Number,
    pub(super) content: Content,
    borrow: PhantomData<&'a mut [u8]>,
}

pub(super) enum Content {
    Scalar(u128),
    Vector(Vec<u8>),
    Memory(Region),
}

/// The memory behind a memref argument.
pub(crate) struct Region {
    /// Its place on the host.
    pub address: usize,
    /// The number of scalars.
    pub length: usize,
    pub writable: bool,
    /// Fits the length.
    pub layout: Option<Layout>,
    /// Its place on a device that has no use for the address.
    pub resident: Option<Box<Resident>>,
}

/// What [`Argument::copy_if_read_only`] has put in the place of the caller's memory.
pub(crate) struct ReadOnlyCopy {
    pub original: Range<usize>,
    pub copy: Block,
}

impl Argument<'_> {
    #[inline]
    fn new<T: Scalar>(content: Content) -> Self {
        Self { number: T::NUMBER, content, borrow: PhantomData }
    }

    /// # Safety
    ///
    /// The region must hold `T`s, and be borrowed for the argument's lifetime: exclusively if it is
    /// writable.
    #[inline]
    pub(crate) unsafe fn of_region<T: Element>(region: Region) -> Self {
        Self::new::<T>(Content::Memory(region))
    }

    /// An array that is not Rust's, such as NumPy's. `first` is its element with all indices 0, and the strides count
    /// elements. Unlike slices, such arrays may overlap although one is writable.
    ///
    /// # Safety
    ///
    /// For the argument's lifetime, the memory from its lowest to its highest element must be valid, and writable if
    /// `writable` says so. Nothing but the program may write it meanwhile.
    pub unsafe fn from_raw_parts<T: Element>(
        first: *const T,
        shape: &[usize],
        strides: &[isize],
        writable: bool,
    ) -> Result<Self> {
        let (layout, length) = Layout::around(shape, strides)?;
        let address = first.wrapping_sub(layout.offset as usize).expose_provenance();
        // SAFETY: the caller's promise.
        Ok(unsafe { Self::of_region::<T>(Region { address, length, writable, layout: Some(layout), resident: None }) })
    }

    /// The number of this type that has these bits.
    pub fn from_bits(ty: ScalarType, bits: u128) -> Self {
        match (ty, ty.bytes()) {
            (ScalarType::Bool, _) => Self::from(bits != 0),
            (ScalarType::F32, _) => f32::from_bits(bits as u32).into(),
            (ScalarType::F64, _) => f64::from_bits(bits as u64).into(),
            (_, 1) => (bits as u8).into(),
            (_, 2) => (bits as u16).into(),
            (_, 4) => (bits as u32).into(),
            (_, 8) => (bits as u64).into(),
            _ => bits.into(),
        }
    }

    /// A vector of any length, or `None` unless `lanes` are one or more scalars of one type.
    pub fn from_lanes(lanes: impl IntoIterator<Item = Self>) -> Option<Self> {
        let mut lanes = lanes.into_iter().peekable();
        let (number, mut bytes) = (lanes.peek()?.number, Vec::new());
        for lane in lanes {
            match lane.content {
                Content::Scalar(bits) if lane.number.name == number.name => {
                    bytes.extend(&bits.to_le_bytes()[..number.bytes]);
                }
                _ => return None,
            }
        }
        Some(Self { number, content: Content::Vector(bytes), borrow: PhantomData })
    }

    /// A memref of `T`s that may be written, and whose bytes other arguments may share, as any type.
    pub fn shared<'a, T: Element>(bytes: &'a [Cell<u8>], shape: &[usize]) -> Result<Argument<'a>> {
        let (address, length) = (bytes.as_ptr().expose_provenance(), bytes.len() / size_of::<T>());
        if !address.is_multiple_of(align_of::<T>()) {
            return Err(ErrorKind::InvalidArgument.error("the bytes are not aligned for their elements"));
        }
        let layout = Some(Layout::filling(length, shape)?);
        // SAFETY: any bits are a `T`. Cells may be written through any reference, and only this thread has one.
        Ok(unsafe { Argument::of_region::<T>(Region { address, length, writable: true, layout, resident: None }) })
    }

    /// Points a read-only argument at a copy of its memory.
    ///
    /// # Safety
    ///
    /// The copy must outlive the argument's use.
    pub(crate) unsafe fn copy_if_read_only(&mut self) -> Result<Option<ReadOnlyCopy>> {
        let Content::Memory(region @ Region { writable: false, resident: None, .. }) = &mut self.content else {
            return Ok(None);
        };
        let original = region.address..region.address + region.length * self.number.bytes;
        let copy = Block::zeroed(original.len(), 0).ok_or_else(|| out_of_memory(original.len()))?;
        // SAFETY: the argument borrows the one, and the other is new.
        unsafe { Block::bytes_at(copy.addresses()).copy_from_slice(Block::shared_bytes_at(original.clone())) };
        region.address = copy.addresses().start;
        Ok(Some(ReadOnlyCopy { original, copy }))
    }

    pub(super) fn describe(&self) -> String {
        let name = self.number.name;
        match &self.content {
            Content::Scalar(_) => name.to_owned(),
            Content::Vector(bytes) => format!("[{name}; {}]", bytes.len() / self.number.bytes),
            Content::Memory(Region { layout: None, length, .. }) => format!("{length} elements of {name}"),
            Content::Memory(Region { layout: Some(layout), .. }) => {
                let Layout { offset, sizes, strides } = layout;
                let is_plain = *offset == 0 && layout.is_contiguous();
                let order = if is_plain { String::new() } else { format!(", strides {strides:?} and offset {offset}") };
                format!("elements of {name} with the shape {sizes:?}{order}")
            }
        }
    }
}

impl<T: Scalar> From<T> for Argument<'_> {
    #[inline]
    fn from(scalar: T) -> Self {
        Self::new::<T>(Content::Scalar(scalar.into_bits()))
    }
}

impl<T: Element, const LANES: usize> From<[T; LANES]> for Argument<'_> {
    fn from(lanes: [T; LANES]) -> Self {
        Self::new::<T>(Content::Vector(bytemuck::cast_slice(&lanes).to_vec()))
    }
}

macro_rules! memory_arguments {
    ($([$($generics:tt)*] $ty:ty, $writable:literal: |$it:ident| $data:expr, $layout:expr;)*) => {$(
        impl<'a, T: Element, $($generics)*> From<$ty> for Argument<'a> {
            #[inline]
            fn from($it: $ty) -> Self {
                let data = &raw const *$data;
                let (address, length) = (data.expose_provenance(), data.len());
                let region = Region { address, length, writable: $writable, layout: $layout, resident: None };
                // SAFETY: the value borrows its elements for `'a`, exclusively if it is writable.
                unsafe { Self::of_region::<T>(region) }
            }
        }
    )*};
}

memory_arguments! {
    [] &'a [T], false: |slice| slice, None;
    [] &'a Vec<T>, false: |vector| vector.as_slice(), None;
    [const LENGTH: usize] &'a [T; LENGTH], false: |array| array.as_slice(), None;
    [] View<'a, T>, false: |view| view.data, Some(view.layout);
    [] &'a mut [T], true: |slice| std::ptr::from_mut(slice), None;
    [] &'a mut Vec<T>, true: |vector| std::ptr::from_mut(vector.as_mut_slice()), None;
    [const LENGTH: usize] &'a mut [T; LENGTH], true: |array| std::ptr::from_mut(array.as_mut_slice()), None;
    [] ViewMut<'a, T>, true: |view| std::ptr::from_mut(view.data), Some(view.layout);
}

/// The arguments of a kernel or an untyped function: a tuple of what converts to an [`Argument`], or a `Vec` of those.
pub trait Arguments<'a> {
    /// The arguments in order.
    fn into_list(self) -> impl ExactSizeIterator<Item = Argument<'a>>;
}

impl<'a> Arguments<'a> for Vec<Argument<'a>> {
    fn into_list(self) -> impl ExactSizeIterator<Item = Argument<'a>> {
        self.into_iter()
    }
}

macro_rules! argument_tuple {
    ($($ty:ident $value:ident)*) => {
        impl<'a, $($ty: Into<Argument<'a>>),*> Arguments<'a> for ($($ty,)*) {
            fn into_list(self) -> impl ExactSizeIterator<Item = Argument<'a>> {
                let ($($value,)*) = self;
                [$($value.into()),*].into_iter()
            }
        }
    };
}

for_each_tuple!(argument_tuple);
