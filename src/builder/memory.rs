//! A kernel's buffers.

use std::marker::PhantomData;

use spirula_dialects::arith::AtomicRmwKind;
use spirula_dialects::gpu::AddressSpace;
use spirula_dialects::memref::{self, MemRefBuild};
use spirula_ir::{AttrKind, Builder, DYNAMIC, Type, Value};

use super::numbers::{Class, Element, Integer, Number};
use super::{IntoVal, Kernel, Val};

/// A row-major array of `T` with `RANK` dimensions.
#[derive(Clone, Copy)]
pub struct Buf<'k, T, const RANK: usize = 1> {
    kernel: &'k Kernel,
    memref: Value,
    element: PhantomData<T>,
}

/// A position in a [`Buf`]: one index, or an array or tuple of one for each dimension.
pub trait Indices<'k, const RANK: usize> {
    /// The indices in `kernel`.
    #[track_caller]
    fn into_indices(self, kernel: &'k Kernel) -> [Val<'k, usize>; RANK];
}

impl<'k> Indices<'k, 1> for usize {
    fn into_indices(self, kernel: &'k Kernel) -> [Val<'k, usize>; 1] {
        [self].into_indices(kernel)
    }
}

impl<'k> Indices<'k, 1> for Val<'k, usize> {
    fn into_indices(self, kernel: &'k Kernel) -> [Val<'k, usize>; 1] {
        [self].into_indices(kernel)
    }
}

impl<'k, I: IntoVal<'k, usize>, const RANK: usize> Indices<'k, RANK> for [I; RANK] {
    fn into_indices(self, kernel: &'k Kernel) -> [Val<'k, usize>; RANK] {
        self.map(|index| index.into_val(kernel))
    }
}

/// A tuple may mix values and Rust numbers, as an array cannot.
macro_rules! tuples {
    ($($rank:literal: $($part:ident $index:tt)*;)*) => {$(
        impl<'k, $($part: IntoVal<'k, usize>),*> Indices<'k, $rank> for ($($part,)*) {
            fn into_indices(self, kernel: &'k Kernel) -> [Val<'k, usize>; $rank] {
                [$(self.$index.into_val(kernel)),*]
            }
        }
    )*};
}

tuples!(2: A 0 B 1; 3: A 0 B 1 C 2; 4: A 0 B 1 C 2 D 3;);

impl Kernel {
    #[track_caller]
    fn memref<T, const RANK: usize>(&self, build: impl FnOnce(&mut Builder) -> Value) -> Buf<'_, T, RANK> {
        Buf { kernel: self, memref: self.build(build), element: PhantomData }
    }

    /// Takes a buffer of any length as the next argument.
    #[track_caller]
    pub fn buffer<T: Element>(&self) -> Buf<'_, T> {
        self.array()
    }

    /// Takes an array of any sizes as the next argument.
    #[track_caller]
    pub fn array<T: Element, const RANK: usize>(&self) -> Buf<'_, T, RANK> {
        self.memref(|b| {
            let ty = b.memref_type(&[DYNAMIC; RANK], T::TYPE, None, None);
            self.add_argument(b, ty)
        })
    }

    /// An array that the threads of a workgroup share. It starts with no defined contents.
    #[track_caller]
    pub fn shared<T: Element, const RANK: usize>(&self, shape: [u32; RANK]) -> Buf<'_, T, RANK> {
        self.memref(|b| {
            let (ty, loc) = (fixed_type(b, &shape, T::TYPE, AddressSpace::Workgroup), b.loc);
            self.function.add_workgroup_attribution(b, ty, loc)
        })
    }

    /// An array of each thread's own. It starts with no defined contents.
    #[track_caller]
    pub fn private<T: Element, const RANK: usize>(&self, shape: [u32; RANK]) -> Buf<'_, T, RANK> {
        self.memref(|b| {
            let (ty, loc) = (fixed_type(b, &shape, T::TYPE, AddressSpace::Private), b.loc);
            self.function.add_private_attribution(b, ty, loc)
        })
    }
}

fn fixed_type<const RANK: usize>(b: &mut Builder, shape: &[u32; RANK], element: Type, space: AddressSpace) -> Type {
    let space = AddressSpace::make(b, space);
    b.memref_type(&shape.map(i64::from), element, None, Some(space))
}

impl<'k, T: Element> Buf<'k, T> {
    /// The number of elements.
    #[track_caller]
    pub fn len(self) -> Val<'k, usize> {
        self.size(0)
    }
}

impl<'k, T: Element, const RANK: usize> Buf<'k, T, RANK> {
    /// The size of a dimension, counted from the outermost.
    ///
    /// # Panics
    /// If the array has no such dimension.
    #[track_caller]
    pub fn size(self, dimension: usize) -> Val<'k, usize> {
        assert!(dimension < RANK, "an array of rank {RANK} has no dimension {dimension}");
        self.kernel.value(|b| b.dim(self.memref, dimension))
    }

    #[track_caller]
    fn position(self, at: impl Indices<'k, RANK>) -> [Value; RANK] {
        at.into_indices(self.kernel).map(|index| index.value)
    }

    /// Reads an element.
    #[track_caller]
    pub fn get(self, at: impl Indices<'k, RANK>) -> Val<'k, T> {
        let at = self.position(at);
        self.kernel.value(|b| b.load(self.memref, &at))
    }

    /// Writes an element.
    #[track_caller]
    pub fn set(self, at: impl Indices<'k, RANK>, value: impl IntoVal<'k, T>) {
        let (at, value) = (self.position(at), value.into_val(self.kernel).value);
        self.kernel.build(|b| b.store(value, self.memref, &at));
    }
}

macro_rules! atomics {
    ($($(#[$doc:meta])* $method:ident = $signed:ident $unsigned:ident $float:ident;)*) => {$(
        $(#[$doc])*
        #[track_caller]
        pub fn $method(self, at: impl Indices<'k, RANK>, value: impl IntoVal<'k, T>) -> Val<'k, T> {
            let (at, value) = (self.position(at), value.into_val(self.kernel).value);
            let kind = match T::CLASS {
                Class::Signed => AtomicRmwKind::$signed,
                Class::Unsigned => AtomicRmwKind::$unsigned,
                Class::Float => AtomicRmwKind::$float,
            };
            self.kernel.value(|b| memref::AtomicRmw::build(b, value, self.memref, &at, kind).result(b))
        }
    )*};
}

impl<'k, T: Number, const RANK: usize> Buf<'k, T, RANK> {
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

impl<'k, T: Integer, const RANK: usize> Buf<'k, T, RANK> {
    atomics! {
        /// Keeps only the given bits of an element atomically, and returns what it held.
        fetch_and = AndI AndI AndI;
        /// Sets bits of an element atomically, and returns what it held.
        fetch_or = OrI OrI OrI;
        /// Flips bits of an element atomically, and returns what it held.
        fetch_xor = XOrI XOrI XOrI;
    }
}
