//! Ops and dialects as static data.
//!
//! [`ops!`](crate::ops) makes one [`OpDef`] per op. Shared code reads it to parse, print, verify
//! and build the op.

mod branch;
pub mod constraints;
mod dialect;
mod lookup;
mod macros;
mod relations;
mod traits;

use std::any::Any;
use std::sync::OnceLock;

pub use self::branch::Branch;
pub use self::constraints::{RegionConstraint, TypeConstraint};
pub use self::dialect::{AttrDef, Dialect, Registry, TypeDef};
pub use self::lookup::{KindTable, PerKind};
pub use self::relations::Relation;
pub(crate) use self::relations::Rule;
pub use self::traits::Traits;
use crate::text::format::Format;
use crate::{
    Attr, AttrConstraint, Builder, Key, Module, NameHints, Op, OpState, Parser, Printer, Result, SymbolTables, Types,
    Value,
};

/// Identifies a kind of op. `SomeOp::KIND` is a constant, so it works as a `match` pattern.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Debug)]
pub struct OpKind(pub(crate) u64);

impl OpKind {
    /// The kind of the op with this full name.
    pub const fn of(name: &str) -> OpKind {
        OpKind(Key::hash_of(name.as_bytes()))
    }
}

/// A typed view of an op, which [`ops!`](crate::ops) declares.
pub trait OpView: Copy + Into<Op> {
    /// The declaration.
    fn def() -> &'static OpDef;
    /// Views an op that is known to be of this kind.
    fn assume(op: Op) -> Self;
}

/// How many values a declared operand or result names.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Arity {
    /// Exactly one.
    One,
    /// None or one: `name[?]`.
    Optional,
    /// Any number: `name[*]`.
    Variadic,
}

/// A declared operand or result.
pub struct ValueDef {
    /// The name of its accessor.
    pub name: &'static str,
    /// How many values it names.
    pub arity: Arity,
    /// The types that it accepts.
    pub constraint: &'static TypeConstraint,
}

/// What holds if an op is created without one of its attributes.
#[derive(Clone, Copy)]
pub enum Presence {
    /// The op is invalid.
    Required,
    /// The op does without.
    Optional,
    /// The first function makes a default, and the second recognizes it.
    Default(fn(&mut Module) -> Attr, fn(&Module, Attr) -> bool),
    /// The op does without, which means the same as the value that the function recognizes.
    Implied(fn(&Module, Attr) -> bool),
}

/// A declared attribute.
pub struct SlotDef {
    /// The name of its accessor, which op syntax refers to.
    pub name: &'static str,
    /// The name in text.
    pub key: Key,
    /// The attributes that it accepts.
    pub constraint: &'static AttrConstraint,
    /// Whether it may be left out.
    pub presence: Presence,
}

impl SlotDef {
    #[inline]
    pub(crate) fn default_attr(&self, m: &mut Module) -> Option<Attr> {
        if let Presence::Default(make, _) = self.presence { Some(make(m)) } else { None }
    }

    #[inline]
    pub(crate) fn is_default(&self, m: &Module, attr: Attr) -> bool {
        matches!(self.presence, Presence::Default(_, is_default) | Presence::Implied(is_default) if is_default(m, attr))
    }
}

/// A declared region.
pub struct RegionDef {
    /// The name of its accessor.
    pub name: &'static str,
    /// Whether it names any number of regions. Only the last may.
    pub variadic: bool,
    /// How many blocks it may have.
    pub constraint: RegionConstraint,
}

/// A declared successor.
pub struct SuccessorDef {
    /// The name of its accessor.
    pub name: &'static str,
    /// Whether it names any number of blocks. Only the last may.
    pub variadic: bool,
}

/// One declared piece of an op, by its position among those of its sort.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Part {
    /// An operand, or its types.
    Operand(usize),
    /// A result's types.
    Result(usize),
    /// An attribute.
    Attr(usize),
    /// A region.
    Region(usize),
    /// A successor.
    Successor(usize),
}

/// Hand-written syntax for a part of an op: `custom<Name>($a, type($b))` in its format.
///
/// Both functions get the parts that the format names. As the first element of an optional group,
/// a directive is absent if it reads nothing.
#[derive(Clone, Copy)]
pub struct Directive {
    /// The name between the angle brackets.
    pub name: &'static str,
    /// Reads the parts into the state.
    pub parse: fn(&mut Parser, &mut OpState, &[Part]) -> Result<()>,
    /// Writes the parts.
    pub print: fn(&mut Printer, Op, &[Part]),
}

/// What one result folds to.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum FoldResult {
    /// A value that exists already.
    Value(Value),
    /// A constant.
    Attr(Attr),
}

impl From<Value> for FoldResult {
    fn from(value: Value) -> FoldResult {
        FoldResult::Value(value)
    }
}

impl From<Attr> for FoldResult {
    fn from(attr: Attr) -> FoldResult {
        FoldResult::Attr(attr)
    }
}

/// What an op folds to. A folder creates no ops, and edits only the op that it is given.
#[derive(Clone, PartialEq, Eq, Debug)]
pub enum Folded {
    /// The op was made simpler where it stands.
    InPlace,
    /// What its only result is.
    One(FoldResult),
    /// What each of its results is.
    Many(Vec<FoldResult>),
}

impl From<Value> for Folded {
    fn from(value: Value) -> Folded {
        Folded::One(value.into())
    }
}

impl From<Attr> for Folded {
    fn from(attr: Attr) -> Folded {
        Folded::One(attr.into())
    }
}

/// What shared code works out from a declaration, on first use.
pub(crate) struct Prepared {
    pub rules: Vec<Rule>,
    pub format: Option<Format>,
}

/// The declaration of an op. The fields from `traits` on are those that [`ops!`](crate::ops) takes
/// between braces.
#[allow(clippy::type_complexity, reason = "a hook reads best with its signature spelt out")]
pub struct OpDef {
    /// The full name.
    pub name: &'static str,
    /// The name's hash.
    pub kind: OpKind,
    /// The operands.
    pub operands: &'static [ValueDef],
    /// The results.
    pub results: &'static [ValueDef],
    /// The attributes: required ones, then optional ones, then those with defaults, then flags.
    pub attrs: &'static [SlotDef],
    /// The regions.
    pub regions: &'static [RegionDef],
    /// The successors.
    pub successors: &'static [SuccessorDef],
    /// What holds for every op of this kind.
    pub traits: Traits,
    /// How the types of its parts depend on each other. They are verified, and fill in the types
    /// that its syntax and its builder leave out.
    pub relations: &'static [Relation],
    /// Computes the result types where `relations` cannot. It must not read the results, and it
    /// sees operands and attributes that meet their constraints, but no more.
    pub infer: Option<fn(&mut Module, Op) -> Result<Types>>,
    /// The syntax after the name, in MLIR's declarative assembly format.
    pub syntax: Option<&'static str>,
    /// The `custom<...>` directives that `syntax` uses.
    pub directives: &'static [Directive],
    /// Reads what follows the name, in place of `syntax`.
    pub parse: Option<fn(&mut Parser, &mut OpState) -> Result<()>>,
    /// Writes what follows the name, leading space included, in place of `syntax`.
    pub print: Option<fn(&mut Printer, Op)>,
    /// Suggests names for its results and for the arguments of its regions.
    pub names: Option<fn(&Module, Op, &mut NameHints)>,
    /// The dialect whose prefix ops directly in its regions may leave out.
    pub default_dialect: &'static str,
    /// The op that ends each of its blocks, and that its syntax may leave out.
    pub implicit_terminator: Option<fn() -> &'static OpDef>,
    /// The full names of the ops that it may stand directly in; empty for any.
    pub parents: &'static [&'static str],
    /// Which operands go to which successor.
    pub branch: Option<&'static Branch>,
    /// Checks what the declaration cannot say. Every op of the module meets its declaration by
    /// then, and the hooks of the ops around and before this one have passed.
    pub verify: Option<fn(&mut Module, Op) -> Result<()>>,
    /// Checks the symbols that it refers to, after every `verify` has passed.
    pub verify_symbols: Option<fn(&mut Module, Op, &mut SymbolTables) -> Result<()>>,
    /// Finds what its results are known to be.
    pub fold: Option<fn(&mut Module, Op) -> Option<Folded>>,
    /// Rewrites it into a simpler form, and says whether it did. The builder stands before the op.
    pub canonicalize: Option<fn(&mut Builder, Op) -> bool>,
    /// Structs that other crates define, to tell passes more; see [`OpDef::interface`].
    pub interfaces: &'static [&'static (dyn Any + Sync)],
    pub(crate) dialect_hash: u64,
    dialect_length: u8,
    pub(crate) variable_operands: u8,
    /// How many operands come before the first of variable length.
    pub(crate) leading_operands: u8,
    prepared: OnceLock<Box<Prepared>>,
}

/// The hidden attribute that holds each operand's length, where several may vary.
pub const OPERAND_SEGMENT_SIZES: Key = Key::new("operandSegmentSizes");

impl OpDef {
    /// A declaration with no traits and no hooks.
    pub const fn new(
        name: &'static str,
        operands: &'static [ValueDef],
        results: &'static [ValueDef],
        attrs: &'static [SlotDef],
        regions: &'static [RegionDef],
        successors: &'static [SuccessorDef],
    ) -> OpDef {
        let (mut variable_operands, mut leading_operands, mut rest) = (0, 0, operands);
        while let [operand, later @ ..] = rest {
            (variable_operands, rest) = (variable_operands + !matches!(operand.arity, Arity::One) as u8, later);
            leading_operands += (variable_operands == 0) as u8;
        }
        let mut dot = 0;
        while name.as_bytes()[dot] != b'.' {
            dot += 1;
        }
        OpDef {
            name,
            kind: OpKind::of(name),
            operands,
            results,
            attrs,
            regions,
            successors,
            traits: Traits::empty(),
            relations: &[],
            infer: None,
            syntax: None,
            directives: &[],
            parse: None,
            print: None,
            names: None,
            default_dialect: "",
            implicit_terminator: None,
            parents: &[],
            branch: None,
            verify: None,
            verify_symbols: None,
            fold: None,
            canonicalize: None,
            interfaces: &[],
            dialect_hash: Key::hash_of(name.as_bytes().split_at(dot).0),
            dialect_length: dot as u8,
            variable_operands,
            leading_operands,
            prepared: OnceLock::new(),
        }
    }

    /// The name of the op's dialect.
    #[inline]
    pub fn dialect(&self) -> &'static str {
        &self.name[..self.dialect_length.into()]
    }

    /// The name as it is written where ops of `default_dialect` may leave out their prefix.
    #[inline]
    pub(crate) fn name_within(&self, default_dialect: &str) -> &'static str {
        if self.dialect() != default_dialect {
            return self.name;
        }
        let short = &self.name[default_dialect.len() + 1..];
        if short.bytes().any(|byte| byte == b'.') { self.name } else { short }
    }

    /// The op's interface of type `T`, if it has one.
    #[inline]
    pub fn interface<T: Any>(&self) -> Option<&'static T> {
        self.interfaces.iter().find_map(|&interface| (interface as &dyn Any).downcast_ref())
    }

    /// The part that the declaration calls `name`.
    pub fn part(&self, name: &str) -> Option<Part> {
        let in_values = |values: &[ValueDef]| values.iter().position(|it| it.name == name);
        (in_values(self.operands).map(Part::Operand))
            .or_else(|| in_values(self.results).map(Part::Result))
            .or_else(|| self.attrs.iter().position(|it| it.name == name || it.key.name == name).map(Part::Attr))
            .or_else(|| self.regions.iter().position(|it| it.name == name).map(Part::Region))
            .or_else(|| self.successors.iter().position(|it| it.name == name).map(Part::Successor))
    }

    pub(crate) fn declared_part(&self, name: &str) -> Part {
        self.part(name).unwrap_or_else(|| panic!("'{}' declares nothing called '{name}'", self.name))
    }

    /// Checks that the op's syntax and relations are well formed.
    ///
    /// # Panics
    /// If they are not, as any first use of the op would.
    pub fn assert_well_formed(&self) {
        self.prepared();
        assert_eq!(self.parse.is_some(), self.print.is_some(), "'{}' needs both parse and print", self.name);
    }

    #[inline]
    pub(crate) fn prepared(&self) -> &Prepared {
        self.prepared.get_or_init(|| {
            Box::new(Prepared {
                rules: Rule::all_of(self),
                format: self.syntax.map(|text| Format::compile(self, text)),
            })
        })
    }

    #[inline]
    pub(crate) fn has_segments(&self) -> bool {
        self.variable_operands > 1 && !self.traits.contains(Traits::EQUAL_OPERAND_COUNTS)
    }

    #[inline]
    pub(crate) fn slot_count(&self) -> usize {
        self.attrs.len() + usize::from(self.has_segments())
    }

    pub(crate) fn slot_key(&self, index: usize) -> Key {
        self.attrs.get(index).map_or(OPERAND_SEGMENT_SIZES, |attr| attr.key)
    }

    #[inline]
    pub(crate) fn slot_of(&self, key_hash: u64) -> Option<usize> {
        let declared = self.attrs.iter().position(|attr| attr.key.hash == key_hash);
        declared.or((key_hash == OPERAND_SEGMENT_SIZES.hash && self.has_segments()).then_some(self.attrs.len()))
    }
}

impl std::fmt::Debug for OpDef {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.name)
    }
}

impl PartialEq for OpDef {
    fn eq(&self, other: &OpDef) -> bool {
        self.kind == other.kind
    }
}
