//! The kinds of attribute that ops declare: what each accepts, its Rust value, and its syntax.

use std::marker::PhantomData;

use super::{Attr, AttrData, DialectAttr, SymbolPath};
use crate::{AffineMap, IntegerSet, Ints, Module, Name, Parser, Printer, Result, Type};

type Syntax = (fn(&mut Parser) -> Result<Attr>, fn(&mut Printer, Attr));

/// The part of an [`AttrKind`] that the verifier, parser and printer read.
#[derive(Clone, Copy)]
pub struct AttrConstraint {
    /// What it accepts, for messages.
    pub summary: &'static str,
    /// Whether it accepts an attribute.
    pub accepts: fn(&Module, Attr) -> bool,
    pub(crate) syntax: Option<Syntax>,
    pub(crate) is_unit: bool,
}

impl AttrConstraint {
    /// A constraint whose attributes are written in full.
    pub const fn new(summary: &'static str, accepts: fn(&Module, Attr) -> bool) -> AttrConstraint {
        AttrConstraint { summary, accepts, syntax: None, is_unit: false }
    }

    /// Gives the attribute a shorter form in its op's syntax. The full `#...` form is still read.
    pub const fn syntax(self, parse: fn(&mut Parser) -> Result<Attr>, print: fn(&mut Printer, Attr)) -> AttrConstraint {
        AttrConstraint { syntax: Some((parse, print)), ..self }
    }
}

/// A kind of attribute, as named in [`ops!`](crate::ops).
pub trait AttrKind {
    /// What accessors return and builders take.
    type Value;
    /// What the kind accepts, and how it is written.
    const CONSTRAINT: AttrConstraint;
    /// The value of an attribute, if it is of this kind.
    fn read(m: &Module, attr: Attr) -> Option<Self::Value>;
    /// The attribute of a value.
    fn make(m: &mut Module, value: Self::Value) -> Attr;
}

impl<T: DialectAttr> AttrKind for T {
    type Value = T;
    const CONSTRAINT: AttrConstraint = AttrConstraint::new(T::NAME, |m, attr| m.attr_as::<T>(attr).is_some())
        .syntax(crate::AttrDef::of::<T>().parse, |p, attr| p.stripped_attr(attr));
    fn read(m: &Module, attr: Attr) -> Option<T> {
        m.attr_as(attr).cloned()
    }
    fn make(m: &mut Module, value: T) -> Attr {
        m.dialect_attr(value)
    }
}

/// Declares [`AttrKind`]s from a function that reads the value and one that makes the attribute.
///
/// ```
/// # use spirula_ir::*;
/// attr_kinds! {
///     /// A power of two.
///     pub Alignment: i64 = "a power of two" {
///         read: |m, attr| m.as_int(attr).filter(|value| value.count_ones() == 1),
///         make: |m, value| m.int_attr(Type::I64, value),
///         syntax: (|p| p.typed_attr(Type::I64), |p, attr| p.attr_without_type(attr)),
///     }
/// }
/// ```
#[macro_export]
macro_rules! attr_kinds {
    ($($(#[$doc:meta])* $vis:vis $name:ident: $value:ty = $summary:literal {
        read: $read:expr, make: $make:expr $(, syntax: ($parse:expr, $print:expr $(,)?))? $(,)?
    })*) => {$(
        $(#[$doc])*
        $vis struct $name;

        impl $crate::AttrKind for $name {
            type Value = $value;
            const CONSTRAINT: $crate::AttrConstraint =
                $crate::AttrConstraint::new($summary, |m, attr| <$name as $crate::AttrKind>::read(m, attr).is_some())
                    $(.syntax($parse, $print))?;
            #[inline]
            fn read(m: &$crate::Module, attr: $crate::Attr) -> Option<$value> {
                let read: fn(&$crate::Module, $crate::Attr) -> Option<$value> = $read;
                read(m, attr)
            }
            #[inline]
            fn make(m: &mut $crate::Module, value: $value) -> $crate::Attr {
                let make: fn(&mut $crate::Module, $value) -> $crate::Attr = $make;
                make(m, value)
            }
        }
    )*};
}

fn int_of(m: &Module, attr: Attr, ty: Type) -> Option<i64> {
    m.as_int(attr).filter(|_| m.attr_type(attr) == Some(ty))
}

fn array_of(m: &Module, attr: Attr, ty: Type) -> Option<Ints> {
    match m.attr_data(attr) {
        AttrData::DenseArray { element, values } if *element == ty => Some(values.clone()),
        _ => None,
    }
}

fn without_type(p: &mut Printer, attr: Attr) {
    p.attr_without_type(attr);
}

fn bracketed_array(p: &mut Parser, element: Type) -> Result<Attr> {
    let values: Ints = p.list("[", "]", |p| p.dense_array_element(element))?;
    Ok(p.dense_array(element, &values))
}

attr_kinds! {
    /// Any attribute.
    pub AnyAttr: Attr = "any attribute" { read: |_, attr| Some(attr), make: |_, attr| attr }
    /// An attribute that stands for a value of some type.
    pub TypedAttr: Attr = "an attribute with a type" {
        read: |m, attr| m.attr_type(attr).map(|_| attr), make: |_, attr| attr
    }
    /// A dense, sparse or resource constant.
    pub ElementsAttr: Attr = "a constant vector or tensor" {
        read: |m, attr| m.shape(m.attr_type(attr)?).map(|_| attr), make: |_, attr| attr
    }
    /// `true` or `false`.
    pub BoolAttr: bool = "a bool" {
        read: |_, attr| (attr == Attr::TRUE || attr == Attr::FALSE).then_some(attr == Attr::TRUE),
        make: |_, value| if value { Attr::TRUE } else { Attr::FALSE },
    }
    /// An `i32`.
    pub I32Attr: i64 = "a 32-bit signless integer" {
        read: |m, attr| int_of(m, attr, Type::I32), make: |m, value| m.int_attr(Type::I32, value),
        syntax: (|p| p.typed_attr(Type::I32), without_type),
    }
    /// An `i64`.
    pub I64Attr: i64 = "a 64-bit signless integer" {
        read: |m, attr| int_of(m, attr, Type::I64), make: |m, value| m.int_attr(Type::I64, value),
        syntax: (|p| p.typed_attr(Type::I64), without_type),
    }
    /// An `index`.
    pub IndexAttr: i64 = "an index" {
        read: |m, attr| int_of(m, attr, Type::INDEX), make: |m, value| m.int_attr(Type::INDEX, value),
        syntax: (|p| p.typed_attr(Type::INDEX), without_type),
    }
    /// A string.
    pub StrAttr: Name = "a string" {
        read: Module::as_string, make: |m, text| m.intern_attr(AttrData::String { text, ty: None }),
        syntax: (|p| p.typed_attr(Type::NONE), without_type),
    }
    /// A string that op syntax shows as `@name`.
    pub SymbolNameAttr: Name = "a string" {
        read: Module::as_string, make: StrAttr::make,
        syntax: (
            |p| p.symbol().map(|name| StrAttr::make(p, name)),
            |p, attr| p.module().as_string(attr).map_or((), |name| p.symbol(name)),
        ),
    }
    /// `@name`
    pub FlatSymbolRefAttr: Name = "a flat symbol reference" {
        read: |m, attr| if let &[name] = m.as_symbol_ref(attr)? { Some(name) } else { None },
        make: |m, name| m.symbol_ref(&[name]),
    }
    /// `@outer::@inner`
    pub SymbolRefAttr: SymbolPath = "a symbol reference" {
        read: |m, attr| m.as_symbol_ref(attr).map(SymbolPath::from), make: |m, path| m.symbol_ref(&path)
    }
    /// A type.
    pub TypeAttr: Type = "a type" { read: Module::as_type, make: Module::type_attr }
    /// A function type.
    pub FunctionTypeAttr: Type = "a function type" {
        read: |m, attr| m.as_type(attr).filter(|&ty| m.as_function(ty).is_some()), make: Module::type_attr
    }
    /// A dictionary.
    pub DictionaryAttr: Attr = "a dictionary" {
        read: |m, attr| matches!(m.attr_data(attr), AttrData::Dictionary(_)).then_some(attr), make: |_, attr| attr
    }
    /// `affine_map<...>`
    pub AffineMapAttr: AffineMap = "an affine map" {
        read: |m, attr| if let AttrData::AffineMap(map) = m.attr_data(attr) { Some(map.clone()) } else { None },
        make: |m, map| m.intern_attr(AttrData::AffineMap(map)),
    }
    /// `affine_set<...>`
    pub IntegerSetAttr: IntegerSet = "an integer set" {
        read: |m, attr| if let AttrData::IntegerSet(set) = m.attr_data(attr) { Some(set.clone()) } else { None },
        make: |m, set| m.intern_attr(AttrData::IntegerSet(set)),
    }
    /// `array<i64: 1, 2>`, which op syntax shows as `[1, 2]`.
    pub DenseI64ArrayAttr: Ints = "an i64 dense array" {
        read: |m, attr| array_of(m, attr, Type::I64), make: |m, values| m.dense_array(Type::I64, &values),
        syntax: (|p| bracketed_array(p, Type::I64), |p, attr| p.stripped_attr(attr)),
    }
    /// `array<i32: 1, 2>`, which op syntax shows as `[1, 2]`.
    pub DenseI32ArrayAttr: Ints = "an i32 dense array" {
        read: |m, attr| array_of(m, attr, Type::I32), make: |m, values| m.dense_array(Type::I32, &values),
        syntax: (|p| bracketed_array(p, Type::I32), |p, attr| p.stripped_attr(attr)),
    }
    /// `array<i1: true, false>`, which op syntax shows as `[true, false]`. The values are 0 and 1.
    pub DenseBoolArrayAttr: Ints = "an i1 dense array" {
        read: |m, attr| array_of(m, attr, Type::I1), make: |m, values| m.dense_array(Type::I1, &values),
        syntax: (|p| bracketed_array(p, Type::I1), |p, attr| p.stripped_attr(attr)),
    }
}

/// A flag that is set by being there. Declare it in `flags(...)`.
pub struct UnitAttr;

impl AttrKind for UnitAttr {
    type Value = ();
    const CONSTRAINT: AttrConstraint =
        AttrConstraint { is_unit: true, ..AttrConstraint::new("a unit attribute", |_, attr| attr == Attr::UNIT) };
    fn read(_: &Module, attr: Attr) -> Option<()> {
        (attr == Attr::UNIT).then_some(())
    }
    fn make(_: &mut Module, (): ()) -> Attr {
        Attr::UNIT
    }
}

/// A flag that the generic form shows as `false` when it is not set. Declare it in `defaults(...)`.
pub struct UnitProp;

impl AttrKind for UnitProp {
    type Value = bool;
    const CONSTRAINT: AttrConstraint = AttrConstraint {
        is_unit: true,
        ..AttrConstraint::new("a unit attribute or a bool", |m, attr| Self::read(m, attr).is_some())
    };
    fn read(m: &Module, attr: Attr) -> Option<bool> {
        BoolAttr::read(m, attr).or((attr == Attr::UNIT).then_some(true))
    }
    fn make(_: &mut Module, is_set: bool) -> Attr {
        if is_set { Attr::UNIT } else { Attr::FALSE }
    }
}

/// `[a, b]`, whose elements are all a `K`.
pub struct ArrayOf<K>(PhantomData<K>);

/// `[a, b]`, of any elements.
pub type ArrayAttr = ArrayOf<AnyAttr>;

impl<K: AttrKind> AttrKind for ArrayOf<K> {
    type Value = Vec<K::Value>;
    const CONSTRAINT: AttrConstraint = AttrConstraint::new("an array of the declared kind of element", |m, attr| {
        m.as_array(attr).is_some_and(|elements| elements.iter().all(|&element| (K::CONSTRAINT.accepts)(m, element)))
    });
    fn read(m: &Module, attr: Attr) -> Option<Self::Value> {
        m.as_array(attr)?.iter().map(|&element| K::read(m, element)).collect()
    }
    fn make(m: &mut Module, values: Self::Value) -> Attr {
        let elements = values.into_iter().map(|value| K::make(m, value)).collect();
        m.intern_attr(AttrData::Array(elements))
    }
}
