//! Giving the names of values and blocks their meaning.

use rustc_hash::FxHashMap;

use super::{Operand, Parser};
use crate::table::Handle;
use crate::verify::LEAVES_AS_RESULT;
use crate::{Block, Diagnostic, Loc, Module, Result, Type, Value};

/// A value's name as one word, as hashing and comparing names is a large part of parsing. It holds the
/// bytes of a short name, or else its top bit and the number of a long one.
type Spelling = u64;

#[derive(Default)]
struct RegionScope<'a> {
    /// How many names were defined before the region began.
    outer_names: usize,
    /// Each block by name, with the place of its first use while it is not defined.
    blocks: FxHashMap<&'a str, (Block, Option<Loc>)>,
}

#[derive(Default)]
pub(super) struct Scopes<'a> {
    /// The first value and the count of each name in scope.
    values: FxHashMap<Spelling, (Value, u32)>,
    /// The names in scope, in order of definition.
    names: Vec<Spelling>,
    long_names: FxHashMap<&'a [u8], Spelling>,
    /// The stand-in for each value that was used before its definition.
    awaited: FxHashMap<(&'a str, u32), Value>,
    regions: Vec<RegionScope<'a>>,
}

#[cold]
fn type_conflict(m: &Module, text: &str, operand: Operand, ty: Type, earlier: Value) -> Diagnostic {
    let (name, here, there) = (operand.name(text), m.show(ty), m.show(m.ty(earlier)));
    let message = format!("use of value '{name}' expects different type than prior uses: '{here}' vs '{there}'");
    let error = Diagnostic::error(operand.loc(), message).label(m.value_loc(earlier), "prior use here");
    let types = [ty, m.ty(earlier)];
    let needs_cast = types.contains(&Type::INDEX) && types.iter().any(|&ty| m.is_signless(ty));
    if needs_cast { error.help("'arith.index_cast' converts between integers and index") } else { error }
}

#[cold]
fn redefinition(m: &Module, text: &str, name: Operand, earlier: Value) -> Diagnostic {
    Diagnostic::error(name.loc(), format!("redefinition of SSA value '{}'", name.name(text)))
        .label(m.value_loc(earlier), "previously defined here")
}

impl<'a> Scopes<'a> {
    #[inline(always)]
    fn spelling(&mut self, text: &'a str, operand: Operand) -> Spelling {
        let (rest, length) = (&text.as_bytes()[operand.start as usize + 1..], operand.length as usize - 1);
        match rest.first_chunk() {
            Some(&word) if length <= 8 => u64::from_le_bytes(word) & u64::MAX >> (64 - 8 * length),
            _ => self.uncommon_spelling(&rest[..length]),
        }
    }

    #[inline(never)]
    fn uncommon_spelling(&mut self, name: &'a [u8]) -> Spelling {
        if name.len() <= 8 {
            return name.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte));
        }
        let next = 1 << 63 | self.long_names.len() as u64;
        *self.long_names.entry(name).or_insert(next)
    }

    #[inline(always)]
    pub fn resolve(&mut self, m: &mut Module, text: &'a str, operand: Operand, ty: Type) -> Result<Value> {
        let spelling = self.spelling(text, operand);
        let value = match self.values.get(&spelling) {
            Some(&(first, count)) if operand.member < count => {
                Value::from_index(first.index() + operand.member as usize)
            }
            Some(_) => return Err(Diagnostic::error(operand.loc(), "reference to invalid result number")),
            None => self.await_value(m, text, operand, ty),
        };
        if m.ty(value) == ty { Ok(value) } else { Err(type_conflict(m, text, operand, ty, value)) }
    }

    #[cold]
    fn await_value(&mut self, m: &mut Module, text: &'a str, operand: Operand, ty: Type) -> Value {
        *self.awaited.entry((operand.name(text), operand.member)).or_insert_with(|| {
            let holder = m.create_block(&[]);
            m.add_argument(holder, ty, operand.loc())
        })
    }

    /// Lets a name stand for `count` consecutive values.
    #[inline(always)]
    pub fn define(&mut self, m: &mut Module, text: &'a str, name: Operand, first: Value, count: u32) -> Result<()> {
        let spelling = self.spelling(text, name);
        if let Some((earlier, _)) = self.values.insert(spelling, (first, count)) {
            return Err(redefinition(m, text, name, earlier));
        }
        self.names.push(spelling);
        if self.awaited.is_empty() { Ok(()) } else { self.replace_stand_ins(m, text, name, first, count) }
    }

    #[cold]
    fn replace_stand_ins(
        &mut self,
        m: &mut Module,
        text: &'a str,
        name: Operand,
        first: Value,
        count: u32,
    ) -> Result<()> {
        for member in 0..count {
            let Some(stand_in) = self.awaited.remove(&(name.name(text), member)) else { continue };
            let value = Value::from_index(first.index() + member as usize);
            if m.ty(stand_in) != m.ty(value) {
                return Err(type_conflict(m, text, name, m.ty(value), stand_in));
            }
            m.replace_all_uses(stand_in, value);
        }
        Ok(())
    }

    /// Makes room for the names of a function of ordinary size.
    pub fn reserve(&mut self) {
        const NAMES: usize = 112;
        self.values.reserve(NAMES);
        self.names.reserve(NAMES);
    }

    /// Whether no value is in scope or awaited.
    pub fn is_empty(&self) -> bool {
        self.names.is_empty() && self.awaited.is_empty()
    }

    pub fn enter(&mut self) {
        self.regions.push(RegionScope { outer_names: self.names.len(), ..RegionScope::default() });
    }
}

impl Parser<'_> {
    /// The value that an operand names, which must have this type.
    #[inline]
    pub(super) fn resolve(&mut self, operand: Operand, ty: Type) -> Result<Value> {
        self.scopes.resolve(self.module, self.text, operand, ty)
    }

    /// Lets a name stand for `count` consecutive values.
    pub(super) fn define(&mut self, name: Operand, first: Value, count: u32) -> Result<()> {
        self.scopes.define(self.module, self.text, name, first, count)
    }

    pub(super) fn check_all_defined(&self) -> Result<()> {
        let first = self.scopes.awaited.iter().min_by_key(|&(_, &stand_in)| stand_in);
        let Some((&(name, _), &stand_in)) = first else { return Ok(()) };
        let error = Diagnostic::error(self.value_loc(stand_in), format!("use of undeclared SSA value name '{name}'"));
        let is_defined_elsewhere = self.text.contains(&format!("{name} ="));
        Err(if is_defined_elsewhere { error.help(LEAVES_AS_RESULT) } else { error })
    }

    pub(super) fn leave_scope(&mut self) -> Result<()> {
        let scope = self.scopes.regions.pop().expect("a scope was entered");
        if let Some(loc) = scope.blocks.values().filter_map(|entry| entry.1).min_by_key(|loc| loc.to_bits()) {
            return Err(Diagnostic::error(loc, "reference to an undefined block"));
        }
        // Clearing costs the table's capacity, which an earlier, larger function may have set.
        if scope.outer_names == 0 && self.scopes.names.len() * 16 >= self.scopes.values.capacity() {
            self.scopes.values.clear();
            self.scopes.names.clear();
        }
        for name in self.scopes.names.drain(scope.outer_names..) {
            self.scopes.values.remove(&name);
        }
        Ok(())
    }

    /// Reads `^name`, and returns its block with the place of a first use that awaits the definition.
    pub(super) fn block_entry(&mut self) -> Result<&mut (Block, Option<Loc>)> {
        if !self.at("^") {
            return Err(self.expected("block name"));
        }
        let (loc, name) = (self.loc(), self.take(self.sigil_name_length()?));
        let scope = self.scopes.regions.last_mut().ok_or_else(|| Diagnostic::error(loc, "a block needs a region"))?;
        Ok(scope.blocks.entry(name).or_insert_with(|| (self.module.create_block(&[]), Some(loc))))
    }
}
