//! Arguments whose types are checked as they are passed.

use std::iter::zip;
use std::marker::PhantomData;
use std::ops::Range;

use smallvec::SmallVec;
use spirula_dialects::abi::ValueType;
use spirula_dialects::shapes::{self, Part};
use spirula_ir::{DYNAMIC, Diagnostic, Error, Ints, Loc};

use super::layout::Layout;
use super::memory::Resident;
use super::number::{Element, Number, Scalar};
use super::parameter::for_each_tuple;
use super::signature::{Kind, MemRefKind};
use super::view::{View, ViewMut};
use crate::Result;

/// One argument of any type, made with `into()` from a [`Scalar`], an array for a vector, or for a
/// memref a reference to a slice, `Vec`, array or [`Buffer`](crate::Buffer), or a view.
///
/// A slice has no shape of its own: it fits a memref of rank 1, or one with a static shape.
pub struct Argument<'a> {
    number: Number,
    content: Content,
    borrow: PhantomData<&'a mut [u8]>,
}

enum Content {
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
    pub resident: Option<Resident>,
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

    fn describe(&self) -> String {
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

/// The arguments of a kernel: a tuple of what converts to an [`Argument`], or a `Vec` of those.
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

/// The arguments of one call, as generated code takes them.
#[derive(Default)]
pub struct Frame {
    pub(crate) words: SmallVec<[u64; 16]>,
    /// The host memory that they refer to.
    pub(crate) borrowed: SmallVec<[Range<usize>; 4]>,
    /// The device memory that they refer to, by the position of the argument.
    pub(crate) resident: Vec<(usize, Resident)>,
}

impl Frame {
    /// Adds the argument at `position`, which has the type `kind` and is written to if `written`.
    #[inline(always)]
    pub(crate) fn push(&mut self, position: usize, kind: &Kind, written: bool, argument: Argument) -> Result<()> {
        let number = argument.number;
        let fits = match (kind, &argument.content) {
            (&Kind::Value(ValueType { scalar, lanes: 1, .. }), &Content::Scalar(bits)) if number.stands_for(scalar) => {
                self.words.push(bits as u64);
                if number.bytes > 8 {
                    self.words.push((bits >> 64) as u64);
                }
                true
            }
            (Kind::Value(vector), Content::Vector(bytes)) => self.push_vector(*vector, number, bytes),
            (Kind::MemRef(_), Content::Memory(region)) if written && !region.writable => {
                return Err(read_only(position, Loc::UNKNOWN).into());
            }
            (Kind::MemRef(memref), Content::Memory(region)) => {
                match &region.resident {
                    Some(resident) => self.resident.push((position, resident.clone())),
                    None => self.borrowed.push(region.address..region.address + region.length * number.bytes),
                }
                number.stands_for(memref.element.scalar) && self.push_memref(memref, region).is_some()
            }
            _ => false,
        };
        if fits { Ok(()) } else { Err(mismatch(position, kind, &argument)) }
    }

    fn push_vector(&mut self, ty: ValueType, number: Number, bytes: &[u8]) -> bool {
        let start = self.words.len();
        self.words.resize(start + ty.bytes.div_ceil(8) as usize, 0);
        let fits = number.stands_for(ty.scalar) && bytes.len() == ty.lanes as usize * number.bytes;
        if fits {
            bytemuck::cast_slice_mut(&mut self.words[start..])[..bytes.len()].copy_from_slice(bytes);
        }
        fits
    }

    /// Gives `None` if the region does not have the type's shape and layout.
    #[inline(always)]
    fn push_memref(&mut self, kind: &MemRefKind, region: &Region) -> Option<()> {
        // The common case needs no layout, and is much of a small call's cost.
        if let (None, 1, true, Some(fixed)) = (&region.layout, kind.element.lanes, kind.is_row_major, &kind.fixed)
            && let [size] = fixed.sizes[..]
        {
            self.words.push(region.address as u64);
            // Its size, if that is dynamic, and its length.
            kind.parts[1..].iter().for_each(|_| self.words.push(region.length as u64));
            return (size == DYNAMIC || size == region.length as i64).then_some(());
        }
        match &region.layout {
            Some(layout) if kind.element.lanes == 1 => self.push_parts(kind, region, layout),
            layout => {
                let scalars = (kind.element.bytes / kind.element.scalar.bytes()) as usize;
                let sizes = implied_sizes(kind, layout.as_ref(), region.length, scalars)?;
                self.push_parts(kind, region, &Layout::row_major(sizes))
            }
        }
    }

    fn push_parts(&mut self, kind: &MemRefKind, region: &Region, layout: &Layout) -> Option<()> {
        conforms(kind, layout).then_some(())?;
        let (sizes, strides) = (&layout.sizes[..], &layout.strides[..]);
        for &part in &kind.parts {
            self.words.push(match part {
                Part::Buffer => region.address as u64,
                Part::Length => region.length as u64,
                Part::Rank => sizes.len() as u64,
                Part::Offset => layout.offset as u64,
                Part::Size(dim) => sizes.get(dim).map_or(1, |&size| size as u64),
                Part::Stride(dim) => strides.get(dim).map_or(0, |&stride| stride as u64),
            });
        }
        Some(())
    }
}

/// The sizes of the memref that `length` scalars fill, where an element takes `scalars` of them.
/// For vector elements, a given shape has their dimensions last.
fn implied_sizes(kind: &MemRefKind, given: Option<&Layout>, length: usize, scalars: usize) -> Option<Ints> {
    let sizes = match (given, &kind.fixed) {
        (Some(given), fixed) => {
            let rank = fixed.as_ref().map_or(given.sizes.len().checked_sub(1)?, |fixed| fixed.sizes.len());
            (given.offset == 0 && given.is_contiguous()).then_some(Ints::from_slice(given.sizes.get(..rank)?))?
        }
        (None, Some(fixed)) if fixed.sizes.len() != 1 => fixed.sizes.clone(),
        (None, _) => Ints::from_slice(&[(length / scalars) as i64]),
    };
    let filled = sizes.iter().try_fold(scalars, |count, &size| count.checked_mul(size.try_into().ok()?))?;
    (filled == length).then_some(sizes)
}

#[inline]
fn conforms(kind: &MemRefKind, layout: &Layout) -> bool {
    let Some(fixed) = &kind.fixed else { return layout.sizes.len() <= shapes::MAX_UNRANKED_RANK };
    let agree = |fixed: i64, given: i64| fixed == DYNAMIC || fixed == given;
    let dim_agrees = |((&fixed_size, &fixed_stride), (&size, &stride))| {
        agree(fixed_size, size) && (size <= 1 || agree(fixed_stride, stride))
    };
    fixed.sizes.len() == layout.sizes.len()
        && agree(fixed.offset, layout.offset)
        && zip(zip(&fixed.sizes, &fixed.strides), zip(&layout.sizes, &layout.strides)).all(dim_agrees)
        && (!kind.is_row_major || layout.is_contiguous())
}

#[cold]
fn mismatch(position: usize, expected: &Kind, given: &Argument) -> Error {
    let error = Error::new(format!("argument {position} must be {expected}, but is {}", given.describe()));
    match (expected, &given.content) {
        (Kind::MemRef(MemRefKind { fixed: Some(fixed), .. }), Content::Memory(Region { layout: None, .. }))
            if fixed.sizes.len() > 1 && fixed.sizes.contains(&DYNAMIC) =>
        {
            error.help("give it a shape, with `View::new`, `ViewMut::new` or `Buffer::with_shape`")
        }
        _ => error,
    }
}

#[cold]
pub(crate) fn read_only(position: usize, loc: Loc) -> Diagnostic {
    Diagnostic::error(loc, format!("argument {position} may be written, but is passed as read-only"))
        .help("pass it as `&mut`")
}
