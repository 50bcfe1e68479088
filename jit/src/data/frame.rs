//! Matches arguments to their types, and lays them out in words.

use std::iter::zip;
use std::ops::Range;
use std::sync::Weak;

use smallvec::SmallVec;
use spirula_dialects::abi::ValueType;
use spirula_dialects::shapes::{self, Part};
use spirula_ir::{DYNAMIC, Diagnostic, Error, ErrorKind, Ints, Loc};

use super::argument::{Argument, Arguments, Content, Region};
use super::block::{Block, out_of_memory};
use super::layout::Layout;
use super::memory::{Pending, Resident};
use super::number::Number;
use super::signature::{Kind, MemRefKind, Signature};
use crate::Result;

/// The arguments of one call, as generated code takes them.
#[derive(Default)]
pub struct Frame {
    pub(crate) words: SmallVec<[u64; 16]>,
    /// The host memory that they refer to.
    pub(crate) borrowed: SmallVec<[Range<usize>; 4]>,
    /// Those that only a device can address.
    pub(crate) resident: Vec<ResidentArgument>,
    /// Row-major copies of the views that were given for tensors.
    copies: Vec<Block>,
}

pub(crate) struct ResidentArgument {
    pub position: usize,
    /// The word that would hold its address.
    pub word: usize,
    pub bytes: usize,
    pub is_writable: bool,
    pub resident: Resident,
}

impl ResidentArgument {
    /// Makes it ready for a use on the device at this address, by a batch or at once.
    pub(crate) fn prepare(&self, device: usize, writes: bool, batch: Option<&Weak<dyn Pending>>) -> Result<()> {
        if self.resident.device != device {
            let message = format!("argument {} is a buffer of another device", self.position);
            return Err(ErrorKind::InvalidArgument.error(message));
        }
        self.resident.pending.settle(writes, batch)
    }
}

impl Frame {
    /// The arguments of the function or kernel `name`, which `writes` to some of them.
    pub(crate) fn of<'a>(
        arguments: impl Arguments<'a>,
        signature: &Signature,
        name: &str,
        writes: impl Fn(usize) -> bool,
    ) -> Result<Self> {
        let arguments = arguments.into_list();
        let (expected, given) = (signature.inputs.len(), arguments.len());
        if given != expected {
            let error =
                ErrorKind::InvalidArgument.error(format!("'{name}' takes {expected} arguments, but is given {given}"));
            return Err(error.help(format!("its type is {signature}")));
        }
        let mut frame = Self::default();
        for (position, (kind, argument)) in signature.inputs.iter().zip(arguments).enumerate() {
            frame.push(position, kind, writes(position), argument)?;
        }
        Ok(frame)
    }

    /// Adds the argument at `position`, which has the type `kind` and is written to if `written`.
    #[inline(always)]
    pub(crate) fn push(&mut self, position: usize, kind: &Kind, written: bool, mut argument: Argument) -> Result<()> {
        let number = argument.number;
        if let (Kind::MemRef(MemRefKind { is_tensor: true, .. }), Content::Memory(region)) =
            (kind, &mut argument.content)
        {
            self.make_row_major(region, number.bytes)?;
        }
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
                let (word, bytes, is_writable) = (self.words.len(), region.length * number.bytes, region.writable);
                match region.resident.as_deref().cloned() {
                    Some(resident) => {
                        self.resident.push(ResidentArgument { position, word, bytes, is_writable, resident })
                    }
                    None => self.borrowed.push(region.address..region.address + bytes),
                }
                number.stands_for(memref.element.scalar) && self.push_memref(memref, region).is_some()
            }
            _ => false,
        };
        if fits { Ok(()) } else { Err(mismatch(position, kind, &argument)) }
    }

    /// Has a region of the host show just its elements, in row-major order. It copies them if it must.
    fn make_row_major(&mut self, region: &mut Region, bytes: usize) -> Result<()> {
        let Some(layout) = region.layout.take_if(|_| region.resident.is_none()) else { return Ok(()) };
        let count = layout.count().ok_or_else(|| out_of_memory(usize::MAX))?;
        if layout.is_contiguous() {
            region.address += if count == 0 { 0 } else { layout.offset as usize * bytes };
        } else {
            let length = count.checked_mul(bytes).ok_or_else(|| out_of_memory(usize::MAX))?;
            let copy = Block::zeroed(length, 0).ok_or_else(|| out_of_memory(length))?;
            // SAFETY: the argument borrows its region, and the block is new.
            let (source, target) = unsafe {
                (
                    Block::shared_bytes_at(region.address..region.address + region.length * bytes),
                    Block::bytes_at(copy.addresses()),
                )
            };
            for (element, position) in target.chunks_exact_mut(bytes).zip(layout.positions()) {
                element.copy_from_slice(&source[position * bytes..][..bytes]);
            }
            region.address = copy.addresses().start;
            self.copies.push(copy);
        }
        (region.length, region.layout) = (count, Some(Layout::row_major(layout.sizes)));
        Ok(())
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

impl Kind {
    /// Whether `argument` has this type, shape and layout.
    pub fn accepts(&self, argument: Argument) -> bool {
        Frame::default().push(0, self, false, argument).is_ok()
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
    let error = ErrorKind::InvalidArgument
        .error(format!("argument {position} must be {expected}, but is {}", given.describe()));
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
        .or_kind(ErrorKind::InvalidArgument)
}
