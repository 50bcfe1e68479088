//! Attributes: constant data on ops. They are interned, so two are equal exactly when their
//! handles are.

mod dense;
mod enums;
pub mod kinds;
mod resources;

use std::hash::BuildHasher;
use std::sync::Arc;

use num_bigint::BigInt;
use rustc_hash::FxBuildHasher;
use smallvec::SmallVec;

pub use self::dense::{DenseElements, little_endian};
pub use self::enums::{EnumDef, EnumForm};
pub use self::kinds::{AttrConstraint, AttrKind};
pub use self::resources::Blob;
pub(crate) use self::resources::{ELIDED, Resource};
use crate::intern::{Extension, Payload};
use crate::table::{Handle, handles};
use crate::{AffineMap, IntegerSet, Ints, Location, Module, Name, Parser, Printer, Result, Signedness, Type};

/// A longer `array<i32>` has its running sums stored.
const MAX_SUMMED_ARRAY: usize = 32;

handles! {
    /// An attribute.
    Attr;
}

impl Attr {
    /// `unit`
    pub const UNIT: Attr = Attr::at(0);
    /// `false`
    pub const FALSE: Attr = Attr::at(1);
    /// `true`
    pub const TRUE: Attr = Attr::at(2);
}

/// An attribute's name with its hash, so that finding it compares no strings. Make it a `const`,
/// or use [`key!`](crate::key).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Key {
    pub(crate) hash: u64,
    /// The name as it is written.
    pub name: &'static str,
}

impl Key {
    /// The key of a name.
    pub const fn new(name: &'static str) -> Key {
        Key { hash: Key::hash_of(name.as_bytes()), name }
    }

    /// FNV-1a, as the hash must be computable in constants.
    pub(crate) const fn hash_of(mut bytes: &[u8]) -> u64 {
        let mut hash = 0xCBF2_9CE4_8422_2325u64;
        while let [byte, rest @ ..] = bytes {
            (hash, bytes) = ((hash ^ *byte as u64).wrapping_mul(0x100_0000_01B3), rest);
        }
        hash
    }
}

/// The [`Key`] of a name, hashed at compile time.
#[macro_export]
macro_rules! key {
    ($name:expr) => {
        const { $crate::Key::new($name) }
    };
}

/// The names in `@outer::@inner`, outermost first.
pub type SymbolPath = SmallVec<[Name; 2]>;

/// What an [`Attr`] is.
#[derive(Clone, PartialEq, Eq, Hash, Debug)]
#[allow(missing_docs, reason = "each variant explains its fields")]
pub enum AttrData {
    /// `unit`
    Unit,
    /// `7 : i32`, of at most 128 bits. The value is sign-extended, but zero-extended for `i1` and
    /// unsigned types.
    Integer { ty: Type, value: i128 },
    /// An integer of more than 128 bits.
    WideInteger { ty: Type, value: Arc<BigInt> },
    /// `1.5 : f32`, as the bits of its format.
    Float { ty: Type, bits: u128 },
    /// `"text"`, rarely with a type.
    String { text: Name, ty: Option<Type> },
    /// A type.
    Type(Type),
    /// `[a, b]`
    Array(SmallVec<[Attr; 4]>),
    /// `{name = a}`, sorted by name.
    Dictionary(Vec<(Name, Attr)>),
    /// `@outer::@inner`
    SymbolRef(SymbolPath),
    /// `affine_map<...>`
    AffineMap(AffineMap),
    /// `affine_set<...>`
    IntegerSet(IntegerSet),
    /// `strided<[strides], offset: n>`; each number may be [`DYNAMIC`](crate::DYNAMIC).
    Strided { offset: i64, strides: Ints },
    /// `array<i32: 1, 2>`. A float's value is its bits.
    DenseArray { element: Type, values: Ints },
    /// `dense<...> : type`, of numbers.
    Dense(DenseElements),
    /// `dense<["a", "b"]> : type`; one string stands for all.
    DenseStrings { ty: Type, strings: Vec<Name> },
    /// `sparse<indices, values> : type`, with two dense attributes.
    Sparse { ty: Type, indices: Attr, values: Attr },
    /// `dense_resource<key> : type`; see [`Module::resource`].
    Resource { ty: Type, key: Name },
    /// `loc(...)`
    Location(Location),
    /// `distinct[id]<referenced>`
    Distinct { id: u64, referenced: Attr },
    /// A dialect's enumeration or set of flags.
    Enum(&'static EnumDef, u32),
    /// A registered dialect's attribute; see [`Module::attr_as`].
    Dialect(Extension),
    /// An attribute of a dialect that is not registered, kept as text.
    Opaque { dialect: Name, body: Name, ty: Option<Type> },
}

impl AttrData {
    /// For a number or an enumeration: a word that tells its type from all others, and its bits.
    #[inline(always)]
    fn as_scalar(&self) -> Option<(usize, u128)> {
        // An address is even, as a definition holds pointers.
        match *self {
            AttrData::Integer { ty, value } => Some((2 * ty.index() + 1, value as u128)),
            AttrData::Float { ty, bits } => Some((2 * ty.index() + 1, bits)),
            AttrData::Enum(def, bits) => Some((std::ptr::from_ref(def).addr(), bits.into())),
            _ => None,
        }
    }
}

/// A Rust struct that is a dialect's attribute. List it in the [`Dialect`](crate::Dialect) as
/// `AttrDef::of::<T>()`. It is an [`AttrKind`] too, so ops can declare it.
pub trait DialectAttr: Payload {
    /// The full name, such as `spirv.vce`.
    const NAME: &'static str;
    /// Reads and checks what follows the name, angle brackets included.
    fn parse(p: &mut Parser) -> Result<Self>;
    /// Writes what follows the name.
    fn print(&self, p: &mut Printer);
}

impl Module {
    pub(crate) fn intern_common_attrs(&mut self) {
        assert_eq!(self.intern_attr(AttrData::Unit), Attr::UNIT);
        assert_eq!([0, 1].map(|value| self.int_attr(Type::I1, value)), [Attr::FALSE, Attr::TRUE]);
    }

    /// What an attribute is.
    #[inline]
    pub fn attr_data(&self, attr: Attr) -> &AttrData {
        &self.attrs[attr]
    }

    /// The attribute that `data` describes. Integers, dictionaries and dense elements have a normal
    /// form, which their own constructors make.
    #[inline(always)]
    pub fn intern_attr(&mut self, data: AttrData) -> Attr {
        // Passes ask for scalars all the time, and the derived hash and comparison are slow to dispatch.
        let Some(scalar) = data.as_scalar() else { return self.intern_other_attr(data) };
        let hash = FxBuildHasher.hash_one(scalar);
        self.attrs
            .find(hash, |known| known.as_scalar() == Some(scalar))
            .unwrap_or_else(|| self.attrs.insert(hash, data))
    }

    fn intern_other_attr(&mut self, data: AttrData) -> Attr {
        match data {
            AttrData::Dialect(extension) => unreachable!("'{}' goes through dialect_attr", extension.name),
            AttrData::DenseArray { element: Type::I32, ref values } if values.len() > MAX_SUMMED_ARRAY => {
                let sums = values.iter().scan(0, |sum, &value| Some(*sum + value).inspect(|&next| *sum = next));
                let sums = std::iter::once(0).chain(sums).collect();
                let attr = self.attrs.intern(data);
                self.running_sums.insert(attr, sums);
                attr
            }
            builtin => self.attrs.intern(builtin),
        }
    }

    /// The sum of the first `count` elements of an `array<i32>`, in constant time. Such an array holds the
    /// sizes of segments, and this is where one starts.
    pub(crate) fn sum_of_first(&self, sizes: Attr, count: usize) -> i64 {
        match self.attr_data(sizes) {
            AttrData::DenseArray { element: Type::I32, values } if values.len() > MAX_SUMMED_ARRAY => {
                self.running_sums[&sizes][count.min(values.len())]
            }
            AttrData::DenseArray { element: Type::I32, values } => values.iter().take(count).sum(),
            _ => 0,
        }
    }

    /// The attribute that a dialect's struct describes.
    pub fn dialect_attr<T: DialectAttr>(&mut self, value: T) -> Attr {
        let hash = Extension::hash_of(T::NAME, &value);
        let known = self.attrs.find(hash, |data| matches!(data, AttrData::Dialect(it) if it.get() == Some(&value)));
        known.unwrap_or_else(|| {
            let print =
                |value: &dyn std::any::Any, p: &mut Printer| value.downcast_ref().map_or((), |it| T::print(it, p));
            self.attrs.insert(hash, AttrData::Dialect(Extension { name: T::NAME, value: Arc::new(value), print }))
        })
    }

    /// A dialect's struct, if the attribute is a `T`.
    pub fn attr_as<T: DialectAttr>(&self, attr: Attr) -> Option<&T> {
        if let AttrData::Dialect(extension) = self.attr_data(attr) { extension.get() } else { None }
    }

    /// An integer or `index` attribute; `value` wraps to the type's width.
    pub fn int_attr(&mut self, ty: Type, value: impl Into<i128>) -> Attr {
        let value = value.into();
        match self.int_width(ty).expect("an integer attribute has an integer type") {
            ..=128 => self.intern_attr(AttrData::Integer { ty, value: self.wrap_int(ty, value) }),
            _ => self.intern_attr(AttrData::WideInteger { ty, value: Arc::new(value.into()) }),
        }
    }

    /// The normal form of an integer of a type; see [`AttrData::Integer`].
    #[inline]
    pub fn wrap_int(&self, ty: Type, value: i128) -> i128 {
        let spare = 128u32.saturating_sub(self.int_width(ty).unwrap_or(128));
        match value.checked_shl(spare) {
            None => 0,
            Some(high) if ty == Type::I1 || self.signedness(ty) == Some(Signedness::Unsigned) => {
                (high as u128 >> spare) as i128
            }
            Some(high) => high >> spare,
        }
    }

    /// A float attribute; `value` is rounded to the type.
    pub fn float_attr(&mut self, ty: Type, value: f64) -> Attr {
        let bits = self.float_kind(ty).expect("a float attribute has a float type").round(value);
        self.intern_attr(AttrData::Float { ty, bits })
    }

    /// An integer, `index` or float attribute, from its bits.
    pub fn scalar_attr(&mut self, ty: Type, bits: u128) -> Attr {
        match self.float_kind(ty) {
            Some(kind) => self.intern_attr(AttrData::Float { ty, bits: bits & (u128::MAX >> (128 - kind.width())) }),
            None => self.int_attr(ty, bits as i128),
        }
    }

    /// A string attribute.
    pub fn string_attr(&mut self, text: impl AsRef<[u8]>) -> Attr {
        let text = self.name(text);
        self.intern_attr(AttrData::String { text, ty: None })
    }

    /// A type as an attribute.
    pub fn type_attr(&mut self, ty: Type) -> Attr {
        self.intern_attr(AttrData::Type(ty))
    }

    /// `[a, b]`
    pub fn array_attr(&mut self, elements: &[Attr]) -> Attr {
        self.intern_attr(AttrData::Array(SmallVec::from_slice(elements)))
    }

    /// `array<element: values>`
    pub fn dense_array(&mut self, element: Type, values: &[i64]) -> Attr {
        self.intern_attr(AttrData::DenseArray { element, values: values.into() })
    }

    /// `@outer::@inner`
    pub fn symbol_ref(&mut self, path: &[Name]) -> Attr {
        self.intern_attr(AttrData::SymbolRef(path.into()))
    }

    /// A dictionary of entries with distinct names.
    pub fn dictionary(&mut self, mut entries: Vec<(Name, Attr)>) -> Attr {
        entries.sort_by_key(|&(name, _)| self.bytes(name));
        self.intern_attr(AttrData::Dictionary(entries))
    }

    /// A dictionary with one entry set or removed; `None` stands for the empty one.
    pub fn with_entry(&mut self, dictionary: Option<Attr>, name: Name, attr: Option<Attr>) -> Option<Attr> {
        let old = dictionary.map_or(&[][..], |dictionary| self.entries(dictionary));
        let (before, after) = old.split_at(old.partition_point(|entry| self.bytes(entry.0) < self.bytes(name)));
        let after = &after[usize::from(after.first().is_some_and(|entry| entry.0 == name))..];
        let entries = [before, attr.map(|attr| (name, attr)).as_slice(), after].concat();
        (!entries.is_empty()).then(|| self.intern_attr(AttrData::Dictionary(entries)))
    }

    /// The entries of a dictionary; none for another attribute.
    pub fn entries(&self, dictionary: Attr) -> &[(Name, Attr)] {
        if let AttrData::Dictionary(entries) = self.attr_data(dictionary) { entries } else { &[] }
    }

    /// A dictionary's entry.
    pub fn lookup(&self, dictionary: Attr, key: Key) -> Option<Attr> {
        self.entries(dictionary).iter().find(|entry| self.key_hash(entry.0) == key.hash).map(|entry| entry.1)
    }

    /// An integer attribute's value, if it fits. `true` is 1.
    #[inline]
    pub fn as_int(&self, attr: Attr) -> Option<i64> {
        if let AttrData::Integer { value, .. } = self.attr_data(attr) { (*value).try_into().ok() } else { None }
    }

    /// A float attribute's value.
    pub fn as_float(&self, attr: Attr) -> Option<f64> {
        let &AttrData::Float { ty, bits } = self.attr_data(attr) else { return None };
        Some(self.float_kind(ty)?.to_f64(bits))
    }

    /// The bits of an integer or float attribute of at most 128 bits, zero-extended.
    #[inline]
    pub fn scalar_bits(&self, attr: Attr) -> Option<u128> {
        match *self.attr_data(attr) {
            AttrData::Float { bits, .. } => Some(bits),
            AttrData::Integer { ty, value } => Some(value as u128 & u128::MAX.unbounded_shr(128 - self.int_width(ty)?)),
            _ => None,
        }
    }

    /// A string attribute's text.
    pub fn as_string(&self, attr: Attr) -> Option<Name> {
        if let AttrData::String { text, .. } = self.attr_data(attr) { Some(*text) } else { None }
    }

    /// The type that a type attribute holds.
    pub fn as_type(&self, attr: Attr) -> Option<Type> {
        if let AttrData::Type(ty) = self.attr_data(attr) { Some(*ty) } else { None }
    }

    /// An array attribute's elements.
    pub fn as_array(&self, attr: Attr) -> Option<&[Attr]> {
        if let AttrData::Array(elements) = self.attr_data(attr) { Some(elements) } else { None }
    }

    /// The names in a symbol reference.
    pub fn as_symbol_ref(&self, attr: Attr) -> Option<&[Name]> {
        if let AttrData::SymbolRef(path) = self.attr_data(attr) { Some(path) } else { None }
    }

    /// The type of the value that an attribute stands for, if it stands for one.
    #[inline]
    pub fn attr_type(&self, attr: Attr) -> Option<Type> {
        match *self.attr_data(attr) {
            AttrData::Integer { ty, .. }
            | AttrData::WideInteger { ty, .. }
            | AttrData::Float { ty, .. }
            | AttrData::Dense(DenseElements { ty, .. })
            | AttrData::DenseStrings { ty, .. }
            | AttrData::Sparse { ty, .. }
            | AttrData::Resource { ty, .. } => Some(ty),
            AttrData::String { ty, .. } | AttrData::Opaque { ty, .. } => ty.or(Some(Type::NONE)),
            _ => None,
        }
    }
}
