//! Dialects, and the set of them that a module may use.

use std::sync::Arc;

use super::{OpDef, OpKind};
use crate::{Attr, Builder, DialectAttr, DialectType, EnumDef, Module, Name, Op, Parser, Result, Type, Value, builtin};

/// A dialect's type, as the parser finds it.
#[derive(Clone, Copy)]
pub struct TypeDef {
    /// The full name.
    pub name: &'static str,
    /// Reads what follows the name.
    pub parse: fn(&mut Parser) -> Result<Type>,
}

impl TypeDef {
    /// The entry for a [`DialectType`].
    pub const fn of<T: DialectType>() -> TypeDef {
        TypeDef { name: T::NAME, parse: |p| T::parse(p).map(|value| p.dialect_type(value)) }
    }
}

/// A dialect's attribute, as the parser finds it.
#[derive(Clone, Copy)]
pub struct AttrDef {
    /// The full name.
    pub name: &'static str,
    /// Reads what follows the name.
    pub parse: fn(&mut Parser) -> Result<Attr>,
}

impl AttrDef {
    /// The entry for a [`DialectAttr`].
    pub const fn of<T: DialectAttr>() -> AttrDef {
        AttrDef { name: T::NAME, parse: |p| T::parse(p).map(|value| p.dialect_attr(value)) }
    }
}

/// A named group of ops, types and attributes. Write it as
/// `Dialect { ops: &[OPS], ..Dialect::new("toy") }`.
#[allow(clippy::type_complexity, reason = "a hook reads best with its signature spelt out")]
pub struct Dialect {
    /// The prefix of its names.
    pub name: &'static str,
    /// The list of each [`ops!`](crate::ops).
    pub ops: &'static [&'static [&'static OpDef]],
    /// Its types.
    pub types: &'static [TypeDef],
    /// Its attributes, but for enumerations.
    pub attrs: &'static [AttrDef],
    /// Its enumerations that have a name.
    pub enums: &'static [&'static EnumDef],
    /// Builds the constant that one of its ops folded to.
    pub constant: Option<fn(&mut Builder, Attr, Type) -> Option<Value>>,
    /// Checks an attribute whose name has this dialect's prefix, on any op.
    pub verify_attr: Option<fn(&mut Module, Op, Name, Attr) -> Result<()>>,
    /// Checks such an attribute on a function's argument, at a position.
    pub verify_argument_attr: Option<fn(&mut Module, Op, usize, Name, Attr) -> Result<()>>,
}

impl Dialect {
    /// A dialect with nothing in it.
    pub const fn new(name: &'static str) -> Dialect {
        Dialect {
            name,
            ops: &[],
            types: &[],
            attrs: &[],
            enums: &[],
            constant: None,
            verify_attr: None,
            verify_argument_attr: None,
        }
    }

    /// Every op of the dialect.
    pub fn all_ops(&self) -> impl Iterator<Item = &'static OpDef> + use<> {
        self.ops.iter().flat_map(|list| list.iter().copied())
    }
}

/// The dialects that a module may use. It always has `builtin`.
#[derive(Clone)]
pub struct Registry(Arc<[&'static Dialect]>);

impl Default for Registry {
    fn default() -> Registry {
        Registry::new(&[])
    }
}

impl Registry {
    /// `builtin` and these dialects.
    pub fn new(dialects: &[&'static Dialect]) -> Registry {
        Registry(std::iter::once(&builtin::DIALECT).chain(dialects.iter().copied()).collect())
    }

    /// This registry with one more dialect.
    pub fn with(&self, dialect: &'static Dialect) -> Registry {
        Registry(self.0.iter().copied().chain([dialect]).collect())
    }

    /// Every dialect.
    pub fn dialects(&self) -> &[&'static Dialect] {
        &self.0
    }

    /// The dialect with this name.
    pub fn dialect(&self, name: &str) -> Option<&'static Dialect> {
        self.0.iter().copied().find(|dialect| dialect.name == name)
    }

    /// The op with this full name. The search is linear in its dialect's ops.
    pub fn op(&self, name: &str) -> Option<&'static OpDef> {
        let kind = OpKind::of(name);
        self.dialect(name.split_once('.')?.0)?.all_ops().find(|def| def.kind == kind && def.name == name)
    }
}

impl std::fmt::Debug for Registry {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_list().entries(self.0.iter().map(|dialect| dialect.name)).finish()
    }
}
