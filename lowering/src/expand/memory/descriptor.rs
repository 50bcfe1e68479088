//! A memref taken apart into a flat buffer and numbers.

use spirula_dialects::arith::{ArithBuild, CmpIPredicate, MulUIExtended};
use spirula_dialects::memref::{self, MemRefBuild};
use spirula_dialects::shapes::{self, MAX_UNRANKED_RANK, Mixed, MixedList, Part};
use spirula_ir::prelude::*;

/// What a memref is at run time. An unranked one has [`MAX_UNRANKED_RANK`] dimensions.
#[derive(Clone)]
pub(super) struct Descriptor {
    /// Of a static type where that is known, as a GPU needs it for its own memory.
    pub buffer: Value,
    /// The scalars in the buffer.
    pub length: Mixed,
    /// The scalars in one element.
    pub scalars: i64,
    pub offset: Mixed,
    pub rank: Mixed,
    pub sizes: MixedList,
    /// `None` for row-major.
    pub strides: Option<MixedList>,
}

/// `memref<size x scalar>` in the memory space of a memref, and the scalars in each of its elements.
pub(super) fn flat_type(m: &mut Module, memref: Type, size: i64) -> (Type, i64) {
    let element = m.element_type(memref);
    let (scalar, scalars) = shapes::element_scalars(m, element).unwrap_or((element, 1));
    (m.memref_type(&[size], scalar, None, m.memory_space(memref)), scalars)
}

/// The buffer that a memref's first part is, with its static type if it had one.
pub(super) fn buffer_of(m: &Module, part: Value) -> Value {
    memref::cast_source(m, part).unwrap_or(part)
}

impl Descriptor {
    /// A row-major memref at the start of a buffer.
    pub fn row_major(buffer: Value, length: Mixed, scalars: i64, sizes: MixedList) -> Descriptor {
        let rank = Mixed::Static(sizes.len() as i64);
        Descriptor { buffer, length, scalars, offset: 0.into(), rank, sizes, strides: None }
    }

    /// Joins what a type says with the values of its parts.
    pub fn from_parts(m: &Module, ty: Type, values: &[Value]) -> Descriptor {
        let numbers = |list: &[i64]| list.iter().map(|&number| Mixed::Static(number)).collect::<MixedList>();
        let buffer = buffer_of(m, values[0]);
        let scalars = shapes::element_scalars(m, m.element_type(ty)).map_or(1, |(_, count)| count);
        let sizes = numbers(m.shape(ty).unwrap_or(&[1; MAX_UNRANKED_RANK]));
        let mut descriptor = Descriptor::row_major(buffer, 0.into(), scalars, sizes);
        if m.as_memref(ty).is_none_or(|memref| memref.layout.is_some()) {
            let layout = shapes::strides(m, ty);
            descriptor.offset = layout.as_ref().map_or(0, |layout| layout.offset).into();
            descriptor.strides = Some(layout.map_or(descriptor.sizes.clone(), |layout| numbers(&layout.strides)));
        }
        for (part, &value) in shapes::parts(m, ty).into_iter().zip(values) {
            let known = m.constant_int(value).map_or(Mixed::Dynamic(value), Mixed::Static);
            match (part, &mut descriptor.strides) {
                (Part::Offset, _) => descriptor.offset = known,
                (Part::Rank, _) => descriptor.rank = known,
                (Part::Size(dim), _) => descriptor.sizes[dim] = known,
                (Part::Stride(dim), Some(strides)) => strides[dim] = known,
                (Part::Length, _) => descriptor.length = known,
                _ => {}
            }
        }
        descriptor
    }

    /// The values that stand for this memref under the type `ty`.
    pub fn to_parts(&self, b: &mut Builder, ty: Type) -> Values {
        let parts = shapes::parts(b, ty);
        let strides =
            if parts.iter().any(|part| matches!(part, Part::Stride(_))) { self.strides(b) } else { MixedList::new() };
        let value = |part| match part {
            Part::Buffer => {
                let (any_length, _) = flat_type(b, ty, DYNAMIC);
                b.memref_cast(self.buffer, any_length)
            }
            Part::Offset => self.offset.value(b),
            Part::Rank => self.rank.value(b),
            Part::Size(dim) => self.sizes.get(dim).map_or(1.into(), |&size| size).value(b),
            Part::Stride(dim) => strides.get(dim).map_or(0.into(), |&stride| stride).value(b),
            Part::Length => self.length.value(b),
        };
        parts.into_iter().map(value).collect()
    }

    /// The stride of each dimension, in elements.
    pub fn strides(&self, b: &mut Builder) -> MixedList {
        self.strides.clone().unwrap_or_else(|| shapes::mixed_strides(b, &self.sizes))
    }

    /// The product of the sizes.
    pub fn element_count(&self, b: &mut Builder) -> Mixed {
        self.sizes.iter().fold(1.into(), |count: Mixed, &size| count.times(b, size))
    }

    /// Where an element lies in the buffer, in elements.
    pub fn element_position(&self, b: &mut Builder, indices: impl IntoIterator<Item = Mixed>) -> Mixed {
        let indices = indices.into_iter();
        // The innermost index is added last, so that the rest can leave the innermost loop.
        match &self.strides {
            Some(strides) => indices.zip(strides).fold(self.offset, |position, (index, &stride)| {
                let step = index.times(b, stride);
                position.plus(b, step)
            }),
            None => indices
                .zip(&self.sizes)
                .fold(0.into(), |rows: Mixed, (index, &size)| rows.times(b, size).plus(b, index)),
        }
    }

    /// Where an element lies in the buffer, in scalars.
    pub fn position(&self, b: &mut Builder, indices: &[Value]) -> Value {
        self.element_position(b, indices.iter().map(|&index| index.into())).times(b, self.scalars.into()).value(b)
    }

    /// The scalars from the start of the buffer to the end of the farthest element.
    pub fn span(&self, b: &mut Builder) -> Mixed {
        let Some(strides) = &self.strides else { return self.element_count(b).times(b, self.scalars.into()) };
        let zero = b.const_index(0);
        let mut end = self.offset.plus(b, 1.into());
        for (&size, &stride) in self.sizes.iter().zip(strides) {
            let reach = size.plus(b, (-1).into()).times(b, stride).value(b);
            let reach = b.maxsi(reach, zero);
            end = end.plus(b, reach.into());
        }
        let (is_empty, end) = (self.is_empty(b), end.times(b, self.scalars.into()).value(b));
        let span = b.select(is_empty, zero, end);
        b.constant_int(span).map_or(span.into(), Mixed::Static)
    }

    fn is_empty(&self, b: &mut Builder) -> Value {
        self.sizes.iter().fold(b.const_bool(false), |is_empty, size| {
            let size = size.value(b);
            let is_zero = b.with_const(CmpIPredicate::Eq, size, 0);
            b.ori(is_empty, is_zero)
        })
    }

    /// Whether the sizes are sound and every element lies in the buffer. No step of it can overflow.
    pub fn is_within_buffer(&self, b: &mut Builder, largest_size: i64) -> Value {
        let (length, scalars, offset) = (self.length.value(b), b.const_index(self.scalars), self.offset.value(b));
        let elements = b.divui(length, scalars);
        let mut fits = b.cmpi(CmpIPredicate::Ult, offset, elements);
        let mut is_sound = b.const_bool(true);
        let last = b.add_const(elements, -1);
        let (mut room_before, mut room_after) = (offset, b.subi(last, offset));
        for (size, stride) in self.sizes.iter().zip(self.strides(b)) {
            let (size, stride, zero) = (size.value(b), stride.value(b), b.const_index(0));
            let is_small = b.with_const(CmpIPredicate::Ule, size, largest_size);
            is_sound = b.andi(is_sound, is_small);

            let (goes_back, negated) = (b.cmpi(CmpIPredicate::Slt, stride, zero), b.subi(zero, stride));
            let (steps, distance) = (b.add_const(size, -1), b.select(goes_back, negated, stride));
            let reach = MulUIExtended::build(b, steps, distance);
            let (reach, overflow) = (reach.low(b), reach.high(b));
            let room = b.select(goes_back, room_before, room_after);
            let conditions = [b.cmpi(CmpIPredicate::Eq, overflow, zero), b.cmpi(CmpIPredicate::Ule, reach, room)];
            fits = conditions.into_iter().fold(fits, |all, condition| b.andi(all, condition));

            let left = b.subi(room, reach);
            (room_before, room_after) = (b.select(goes_back, left, room_before), b.select(goes_back, room_after, left));
        }
        let is_empty = self.is_empty(b);
        let is_harmless = b.ori(is_empty, fits);
        b.andi(is_sound, is_harmless)
    }
}
