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

    /// Adds entries, whose handles follow those so far.
    pub fn extend(&mut self, entries: impl IntoIterator<Item = T>) {
        self.entries.extend(entries);
    }

    /// Empties the table, and gives what it held.
    pub fn take(&mut self) -> Vec<T> {
        std::mem::take(&mut self.entries)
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

/// How many entries of a [`SideTable`] are allocated together.
const PAGE: usize = 128;

/// Data that a pass keeps beside ops, values or blocks. Every handle reads as the default until
/// it is written.
///
/// It allocates only around the handles written, so a table for one function of a large module is small.
#[derive(Clone, Debug)]
pub struct SideTable<H, T> {
    /// The number of the first of `pages`.
    first: usize,
    pages: Vec<Option<Box<[T; PAGE]>>>,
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
        Self { first: 0, pages: Vec::new(), default, handle: PhantomData }
    }

    /// Resets every entry.
    pub fn clear(&mut self) {
        self.pages.clear();
    }
}

impl<H, T: Clone> SideTable<H, T> {
    #[cold]
    fn cover(&mut self, page: usize) {
        if self.pages.is_empty() {
            self.first = page;
        }
        if page < self.first {
            // Doubling keeps a run of descending writes linear.
            let added = (self.first - page).max(self.pages.len()).min(self.first);
            self.pages.resize(self.pages.len() + added, None);
            self.pages.rotate_right(added);
            self.first -= added;
        } else {
            self.pages.resize(page - self.first + 1, None);
        }
    }
}

#[cold]
fn filled_page<T: Clone>(default: &T) -> Box<[T; PAGE]> {
    vec![default.clone(); PAGE].try_into().unwrap_or_else(|_| unreachable!("the lengths are equal"))
}

impl<H: Handle, T> Index<H> for SideTable<H, T> {
    type Output = T;
    #[inline]
    fn index(&self, handle: H) -> &T {
        match self.pages.get((handle.index() / PAGE).wrapping_sub(self.first)) {
            Some(Some(page)) => &page[handle.index() % PAGE],
            _ => &self.default,
        }
    }
}

impl<H: Handle, T: Clone> IndexMut<H> for SideTable<H, T> {
    #[inline]
    fn index_mut(&mut self, handle: H) -> &mut T {
        let page = handle.index() / PAGE;
        if page.wrapping_sub(self.first) >= self.pages.len() {
            self.cover(page);
        }
        &mut self.pages[page - self.first].get_or_insert_with(|| filled_page(&self.default))[handle.index() % PAGE]
    }
}
