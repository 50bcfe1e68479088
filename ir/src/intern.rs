//! Interning: equal data gets one handle, so that comparing handles compares the data.

use std::any::Any;
use std::fmt::Debug;
use std::hash::{BuildHasher, Hash, Hasher};
use std::ops::Index;
use std::sync::Arc;

use hashbrown::HashTable;
use rustc_hash::FxBuildHasher;

use crate::table::{Handle, Table, handles};
use crate::{Key, Module, Printer};

#[derive(Clone)]
pub(crate) struct Interner<H, T> {
    entries: Table<H, T>,
    /// Each handle with its hash, so that growing never hashes the data again.
    index: HashTable<(H, u32)>,
}

/// Spreads a stored hash over the high bits too, which the table uses as tags.
fn widen(hash: u32) -> u64 {
    u64::from(hash).wrapping_mul(0x9E37_79B9_7F4A_7C15)
}

impl<H: Handle, T> Interner<H, T> {
    pub fn with_capacity(capacity: usize) -> Self {
        let mut entries = Table::default();
        entries.reserve(capacity);
        Self { entries, index: HashTable::with_capacity(capacity) }
    }

    #[inline]
    pub fn find(&self, hash: u64, is_it: impl Fn(&T) -> bool) -> Option<H> {
        let found = self.index.find(widen(hash as u32), |&(handle, _)| is_it(&self.entries[handle]));
        found.map(|&(handle, _)| handle)
    }

    pub fn handles(&self) -> impl Iterator<Item = H> + use<H, T> {
        (0..self.entries.len()).map(H::from_index)
    }

    pub fn insert(&mut self, hash: u64, data: T) -> H {
        let handle = self.entries.push(data);
        self.index.insert_unique(widen(hash as u32), (handle, hash as u32), |&(_, hash)| widen(hash));
        handle
    }

    #[inline]
    pub fn intern(&mut self, data: T) -> H
    where
        T: Hash + Eq,
    {
        let hash = FxBuildHasher.hash_one(&data);
        self.find(hash, |known| *known == data).unwrap_or_else(|| self.insert(hash, data))
    }
}

impl<H: Handle, T> Index<H> for Interner<H, T> {
    type Output = T;
    #[inline]
    fn index(&self, handle: H) -> &T {
        &self.entries[handle]
    }
}

handles! {
    /// An interned string: a symbol, an attribute's name, or the content of a string attribute.
    Name;
}

#[derive(Clone)]
pub(crate) struct NameData {
    /// The text, with replacement characters if the bytes are not UTF-8.
    text: Box<str>,
    /// The bytes in that case, as MLIR strings hold any.
    raw: Option<Box<[u8]>>,
    key: u64,
}

impl NameData {
    #[inline]
    fn bytes(&self) -> &[u8] {
        self.raw.as_deref().unwrap_or(self.text.as_bytes())
    }
}

impl Module {
    /// Interns a string.
    pub fn name(&mut self, text: impl AsRef<[u8]>) -> Name {
        let bytes = text.as_ref();
        self.find_name(bytes).unwrap_or_else(|| {
            let (text, raw) = match str::from_utf8(bytes) {
                Ok(text) => (text.into(), None),
                Err(_) => (String::from_utf8_lossy(bytes).into(), Some(bytes.into())),
            };
            let data = NameData { text, raw, key: Key::hash_of(bytes) };
            self.names.insert(FxBuildHasher.hash_one(bytes), data)
        })
    }

    /// The name with this text, if the module has ever interned it.
    pub fn find_name(&self, text: impl AsRef<[u8]>) -> Option<Name> {
        let bytes = text.as_ref();
        self.names.find(FxBuildHasher.hash_one(bytes), |known| known.bytes() == bytes)
    }

    /// A name's text. Bytes that are not UTF-8 read as U+FFFD; [`Module::bytes`] has them whole.
    #[inline]
    pub fn str(&self, name: Name) -> &str {
        &self.names[name].text
    }

    /// A name's exact bytes.
    #[inline]
    pub fn bytes(&self, name: Name) -> &[u8] {
        self.names[name].bytes()
    }

    #[inline]
    pub(crate) fn key_hash(&self, name: Name) -> u64 {
        self.names[name].key
    }
}

/// What a Rust struct needs to be a dialect's type or attribute.
pub trait Payload: Any + Debug + Hash + Eq + Clone + Send + Sync {}
impl<T: Any + Debug + Hash + Eq + Clone + Send + Sync> Payload for T {}

/// A dialect's own type or attribute, with its Rust type erased.
#[derive(Clone, Debug)]
pub struct Extension {
    pub(crate) name: &'static str,
    pub(crate) value: Arc<dyn Any + Send + Sync>,
    pub(crate) print: fn(&dyn Any, &mut Printer),
}

impl Extension {
    /// The full name, such as `spirv.ptr`.
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// The value, if it is a `T`.
    pub fn get<T: Any>(&self) -> Option<&T> {
        self.value.downcast_ref()
    }

    pub(crate) fn hash_of(name: &str, value: &impl Hash) -> u64 {
        FxBuildHasher.hash_one((name, value))
    }
}

// Extensions are interned by their payload, so within a module equal ones share an allocation.
impl PartialEq for Extension {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.value, &other.value)
    }
}
impl Eq for Extension {}
impl Hash for Extension {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.name.hash(state);
    }
}
