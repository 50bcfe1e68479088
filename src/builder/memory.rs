//! Buffers, and their elements.

use std::marker::PhantomData;

use spirula_dialects::arith::AtomicRmwKind;
use spirula_dialects::memref::{self, MemRefBuild};
use spirula_ir::{Builder, Module, Type, Value, Values};

use super::numbers::{Class, Element, Integer, Number};
use super::{Body, Carried, IntoVal, Layout, RowMajor, Val};

/// An array of `T` with `RANK` dimensions. It is row-major, unless it is [`Strided`](super::Strided).
#[derive(Clone, Copy)]
pub struct Buf<'k, T, const RANK: usize = 1, L = RowMajor> {
    pub(super) body: &'k Body,
    pub(super) memref: Value,
    element: PhantomData<(T, L)>,
}

impl<'k, T: Element, const RANK: usize, L: Layout> Carried<'k> for Buf<'k, T, RANK, L> {
    fn append_to(self, values: &mut Values) {
        values.push(self.memref);
    }
    fn append_types(m: &mut Module, types: &mut Vec<Option<Type>>) {
        types.push(Some(L::memref_type(m, T::TYPE, RANK)));
    }
    fn take_from(body: &'k Body, values: &mut dyn Iterator<Item = Value>) -> Self {
        Buf { body, memref: values.next().expect("one Rust type describes both sides"), element: PhantomData }
    }
}

/// A position in a [`Buf`]: one index, or an array or tuple of one for each dimension.
pub trait Indices<'k, const RANK: usize> {
    /// The indices in `body`.
    #[track_caller]
    fn into_indices(self, body: &'k Body) -> [Val<'k, usize>; RANK];
}

impl<'k> Indices<'k, 1> for usize {
    fn into_indices(self, body: &'k Body) -> [Val<'k, usize>; 1] {
        [self].into_indices(body)
    }
}

impl<'k> Indices<'k, 1> for Val<'k, usize> {
    fn into_indices(self, body: &'k Body) -> [Val<'k, usize>; 1] {
        [self].into_indices(body)
    }
}

impl<'k, I: IntoVal<'k, usize>, const RANK: usize> Indices<'k, RANK> for [I; RANK] {
    fn into_indices(self, body: &'k Body) -> [Val<'k, usize>; RANK] {
        self.map(|index| index.into_val(body))
    }
}

/// A tuple may mix values and Rust numbers, as an array cannot.
macro_rules! tuples {
    ($($rank:literal: $($part:ident $index:tt)*;)*) => {$(
        impl<'k, $($part: IntoVal<'k, usize>),*> Indices<'k, $rank> for ($($part,)*) {
            fn into_indices(self, body: &'k Body) -> [Val<'k, usize>; $rank] {
                [$(self.$index.into_val(body)),*]
            }
        }
    )*};
}

tuples!(2: A 0 B 1; 3: A 0 B 1 C 2; 4: A 0 B 1 C 2 D 3;);

impl Body {
    #[track_caller]
    pub(super) fn memref<T, const RANK: usize, L>(
        &self,
        build: impl FnOnce(&mut Builder) -> Value,
    ) -> Buf<'_, T, RANK, L> {
        Buf { body: self, memref: self.build(build), element: PhantomData }
    }

    /// Takes a buffer of any length as the next argument.
    #[track_caller]
    pub fn buffer<T: Element>(&self) -> Buf<'_, T> {
        self.array()
    }

    /// Takes a row-major array of any sizes as the next argument.
    #[track_caller]
    pub fn array<T: Element, const RANK: usize>(&self) -> Buf<'_, T, RANK> {
        self.array_argument()
    }

    #[track_caller]
    pub(super) fn array_argument<T: Element, const RANK: usize, L: Layout>(&self) -> Buf<'_, T, RANK, L> {
        self.memref(|b| {
            let ty = L::memref_type(b, T::TYPE, RANK);
            self.add_argument(b, ty)
        })
    }
}

impl<'k, T: Element, L: Layout> Buf<'k, T, 1, L> {
    /// The number of elements.
    #[track_caller]
    pub fn len(self) -> Val<'k, usize> {
        self.size(0)
    }
}

impl<'k, T: Element, const RANK: usize, L: Layout> Buf<'k, T, RANK, L> {
    /// The size of a dimension, counted from the outermost.
    ///
    /// # Panics
    /// If the array has no such dimension.
    #[track_caller]
    pub fn size(self, dimension: usize) -> Val<'k, usize> {
        assert!(dimension < RANK, "an array of rank {RANK} has no dimension {dimension}");
        self.body.value(|b| b.dim(self.memref, dimension))
    }

    #[track_caller]
    fn position(self, at: impl Indices<'k, RANK>) -> [Value; RANK] {
        at.into_indices(self.body).map(|index| index.value)
    }

    /// Reads an element.
    #[track_caller]
    pub fn get(self, at: impl Indices<'k, RANK>) -> Val<'k, T> {
        let at = self.position(at);
        self.body.value(|b| b.load(self.memref, &at))
    }

    /// Writes an element.
    #[track_caller]
    pub fn set(self, at: impl Indices<'k, RANK>, value: impl IntoVal<'k, T>) {
        let (at, value) = (self.position(at), value.into_val(self.body).value);
        self.body.build(|b| b.store(value, self.memref, &at));
    }
}

macro_rules! atomics {
    ($($(#[$doc:meta])* $method:ident = $signed:ident $unsigned:ident $float:ident;)*) => {$(
        $(#[$doc])*
        #[track_caller]
        pub fn $method(self, at: impl Indices<'k, RANK>, value: impl IntoVal<'k, T>) -> Val<'k, T> {
            let (at, value) = (self.position(at), value.into_val(self.body).value);
            let kind = match T::CLASS {
                Class::Signed => AtomicRmwKind::$signed,
                Class::Unsigned => AtomicRmwKind::$unsigned,
                Class::Float => AtomicRmwKind::$float,
            };
            self.body.value(|b| memref::AtomicRmw::build(b, value, self.memref, &at, kind).result(b))
        }
    )*};
}

impl<'k, T: Number, const RANK: usize, L: Layout> Buf<'k, T, RANK, L> {
    atomics! {
        /// Adds to an element atomically, and returns what it held.
        fetch_add = AddI AddI AddF;
        /// Lowers an element to `value` atomically, and returns what it held.
        fetch_min = MinS MinU MinNumF;
        /// Raises an element to `value` atomically, and returns what it held.
        fetch_max = MaxS MaxU MaxNumF;
        /// Replaces an element atomically, and returns what it held.
        swap = Assign Assign Assign;
    }
}

impl<'k, T: Integer, const RANK: usize, L: Layout> Buf<'k, T, RANK, L> {
    atomics! {
        /// Keeps only the given bits of an element atomically, and returns what it held.
        fetch_and = AndI AndI AndI;
        /// Sets bits of an element atomically, and returns what it held.
        fetch_or = OrI OrI OrI;
        /// Flips bits of an element atomically, and returns what it held.
        fetch_xor = XOrI XOrI XOrI;
    }
}
