//! Flat tables indexed by 32-bit handles.

use std::marker::PhantomData;
use std::ops::{Index, IndexMut};

/// A `Copy` index into one of a module's tables.
pub trait Handle: Copy + Eq {
    /// The handle of the entry at `index`.
    fn from_index(index: usize) -> Self;
    /// The position in the table, counted from 0 in order of creation.
    fn index(self) -> usize;
}

/// Declares handle types. They store the index plus one, so that `Option` of one stays 4 bytes.
macro_rules! handles {
    ($($(#[$doc:meta])* $name:ident;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(std::num::NonZeroU32);

        impl $name {
            #[inline]
            pub(crate) const fn at(index: usize) -> Self {
                assert!(index < u32::MAX as usize, "a module's table is full");
                Self(std::num::NonZeroU32::MIN.saturating_add(index as u32))
            }
        }

        impl $crate::table::Handle for $name {
            #[inline]
            fn from_index(index: usize) -> Self {
                Self::at(index)
            }
            #[inline]
            fn index(self) -> usize {
                self.0.get() as usize - 1
            }
        }

        impl std::fmt::Debug for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                write!(f, "{}({})", stringify!($name), self.0.get() - 1)
            }
        }
    )*};
}
pub(crate) use handles;

/// Owns entries and hands out their handles. Entries are never removed, so a handle is never reused.
#[derive(Clone)]
pub(crate) struct Table<H, T> {
    entries: Vec<T>,
    handle: PhantomData<H>,
}

impl<H, T> Default for Table<H, T> {
    fn default() -> Self {
        Self { entries: Vec::new(), handle: PhantomData }
    }
}

impl<H: Handle, T> Table<H, T> {
    #[inline]
    pub fn push(&mut self, entry: T) -> H {
        self.entries.push(entry);
        H::from_index(self.entries.len() - 1)
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn reserve(&mut self, additional: usize) {
        self.entries.reserve(additional);
    }
}

impl<H: Handle, T> Index<H> for Table<H, T> {
    type Output = T;
    #[inline]
    fn index(&self, handle: H) -> &T {
        &self.entries[handle.index()]
    }
}

impl<H: Handle, T> IndexMut<H> for Table<H, T> {
    #[inline]
    fn index_mut(&mut self, handle: H) -> &mut T {
        &mut self.entries[handle.index()]
    }
}

/// Data that a pass keeps beside ops, values or blocks. Every handle reads as the default until
/// it is written.
///
/// It covers only the span of handles written, so a table for one function of a large module is
/// small, unless the function mixes old and new handles.
#[derive(Clone, Debug)]
pub struct SideTable<H, T> {
    first: usize,
    entries: Vec<T>,
    default: T,
    handle: PhantomData<H>,
}

impl<H, T: Default> Default for SideTable<H, T> {
    fn default() -> Self {
        Self::with_default(T::default())
    }
}

impl<H, T> SideTable<H, T> {
    /// An empty table.
    pub fn new() -> Self
    where
        T: Default,
    {
        Self::default()
    }

    /// An empty table whose unwritten entries read as `default`.
    pub fn with_default(default: T) -> Self {
        Self { first: 0, entries: Vec::new(), default, handle: PhantomData }
    }

    /// Resets every entry, and keeps the memory.
    pub fn clear(&mut self) {
        self.entries.clear();
    }
}

impl<H, T: Clone> SideTable<H, T> {
    #[cold]
    fn cover(&mut self, index: usize) {
        const STEP: usize = 64;
        if self.entries.is_empty() {
            self.first = index;
        }
        if index < self.first {
            // Doubling keeps a run of descending writes linear.
            let added = (self.first - index).max(self.entries.len()).min(self.first);
            self.entries.splice(0..0, std::iter::repeat_n(self.default.clone(), added));
            self.first -= added;
        } else {
            self.entries.resize(index - self.first + STEP, self.default.clone());
        }
    }
}

impl<H: Handle, T> Index<H> for SideTable<H, T> {
    type Output = T;
    #[inline]
    fn index(&self, handle: H) -> &T {
        self.entries.get(handle.index().wrapping_sub(self.first)).unwrap_or(&self.default)
    }
}

impl<H: Handle, T: Clone> IndexMut<H> for SideTable<H, T> {
    #[inline]
    fn index_mut(&mut self, handle: H) -> &mut T {
        if handle.index().wrapping_sub(self.first) >= self.entries.len() {
            self.cover(handle.index());
        }
        &mut self.entries[handle.index() - self.first]
    }
}
