//! Reading regions and blocks, and giving the names of values and blocks their meaning.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::file::Located;
use super::scan::sigil_name_length;
use super::{Group, OpState, Parser};
use crate::table::Handle;
use crate::verify::LEAVES_AS_RESULT;
use crate::{Attr, Block, Diagnostic, Loc, Module, OpDef, Point, Region, Result, Type, Types, Value};

/// A use of a value as written: `%name` or `%name#1`. It gets its meaning once its type is known.
#[derive(Clone, Copy, Debug)]
pub struct Operand {
    start: u32,
    length: u32,
    pub(super) member: u32,
}

impl Operand {
    pub(super) const NONE: Operand = Operand { start: 0, length: 0, member: 0 };

    /// Where it is written.
    pub fn loc(self) -> Loc {
        Loc::at_offset(self.start as usize)
    }

    /// The `%name` that starts at `start`, if it has a name.
    #[inline]
    pub(super) fn at(bytes: &[u8], start: usize) -> Option<Operand> {
        let length = sigil_name_length(&bytes[start..]);
        (length > 1).then_some(Operand { start: start as u32, length: length as u32, member: 0 })
    }

    pub(super) fn with_member(self, member: u32) -> Operand {
        Operand { member, ..self }
    }

    pub(super) fn end(self) -> usize {
        (self.start + self.length) as usize
    }

    fn name(self, text: &str) -> &str {
        &text[self.start as usize..][..self.length as usize]
    }
}

/// An argument that an op's own syntax gives the entry block of its region.
#[derive(Clone, Copy, Debug)]
pub struct Argument {
    /// The name as written.
    pub name: Operand,
    /// The type.
    pub ty: Type,
    /// The dictionary that followed the type, for the op to keep.
    pub attrs: Option<Attr>,
    location: Option<usize>,
}

impl Argument {
    /// An argument whose type the op knows.
    pub fn new(name: Operand, ty: Type) -> Argument {
        Argument { name, ty, attrs: None, location: None }
    }
}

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

    pub fn enter(&mut self) {
        self.regions.push(RegionScope { outer_names: self.names.len(), ..RegionScope::default() });
    }
}

impl<'a> Parser<'a> {
    /// Reads `%name` or `%name#1`.
    #[inline]
    pub fn operand(&mut self) -> Result<Operand> {
        if !self.at("%") {
            return Err(self.missing_operand());
        }
        let (start, length) = (self.position as u32, self.sigil_name_length()?);
        self.advance(length);
        let mut member = 0;
        if self.at("#") && self.peek(1).is_ascii_digit() {
            self.position += 1;
            member = self.integer()?;
        }
        Ok(Operand { start, length: length as u32, member })
    }

    /// Reads the `%name` of a definition.
    #[inline]
    pub(super) fn new_name(&mut self) -> Result<Operand> {
        let name = self.operand()?;
        match self.text.as_bytes().get(name.end()) {
            Some(b'#') => Err(Diagnostic::error(name.loc(), "result number not allowed in argument list")),
            _ => Ok(name),
        }
    }

    /// Whether a list of operands goes on here. A number after `[` is meant as one, and gets its error.
    #[inline]
    pub(crate) fn at_operand(&self) -> bool {
        self.at("%") || self.peek(0).is_ascii_digit() && self.text[..self.position].ends_with('[')
    }

    #[cold]
    fn missing_operand(&self) -> Diagnostic {
        let error = self.expected("SSA operand");
        let advice = "a number needs a name here, as in '%c0 = arith.constant 0 : index'";
        if self.peek(0).is_ascii_digit() { error.help(advice) } else { error }
    }

    /// Reads any number of operands, with commas between them.
    pub fn operand_list(&mut self) -> Result<SmallVec<[Operand; 4]>> {
        if self.at_operand() { self.separated(Parser::operand) } else { Ok(SmallVec::new()) }
    }

    /// Reads `%name: type {attrs} loc(...)`, where the last two may be left out.
    pub fn typed_argument(&mut self) -> Result<Argument> {
        let (name, ty, attrs) = (self.new_name()?, self.colon_type()?, self.optional_dictionary()?);
        Ok(Argument { name, ty, attrs, location: self.trailing_location()? })
    }

    /// Reads `%name loc(...)`, where the location may be left out. The op knows the type.
    pub fn argument(&mut self, ty: Type) -> Result<Argument> {
        Ok(Argument { name: self.new_name()?, ty, attrs: None, location: self.trailing_location()? })
    }

    /// Reads `(%argument = %value, ...)`. The arguments' types are still to be set.
    pub fn assignments(&mut self) -> Result<SmallVec<[(Argument, Operand); 4]>> {
        self.list("(", ")", |p| Ok((p.within("", "=", |p| p.argument(Type::NONE))?, p.operand()?)))
    }

    /// Whether two operands name the same value.
    pub fn is_same_operand(&self, a: Operand, b: Operand) -> bool {
        a.member == b.member && a.name(self.text) == b.name(self.text)
    }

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
    fn block_entry(&mut self) -> Result<&mut (Block, Option<Loc>)> {
        if !self.at("^") {
            return Err(self.expected("block name"));
        }
        let (loc, name) = (self.loc(), self.take(self.sigil_name_length()?));
        let scope = self.scopes.regions.last_mut().ok_or_else(|| Diagnostic::error(loc, "a block needs a region"))?;
        Ok(scope.blocks.entry(name).or_insert_with(|| (self.module.create_block(&[]), Some(loc))))
    }

    /// Reads `^name`.
    pub fn successor(&mut self) -> Result<Block> {
        Ok(self.block_entry()?.0)
    }

    fn add_arguments(&mut self, block: Block, arguments: &[Argument]) -> Result<()> {
        for (index, argument) in arguments.iter().enumerate() {
            let value = self.add_argument(block, argument.ty, argument.name.loc());
            self.define(argument.name, value, 1)?;
            self.aliases.locations.extend(argument.location.map(|start| (Located::Argument(block, index), start)));
        }
        Ok(())
    }

    /// Reads `^name(%argument: type, ...):`.
    fn block_header(&mut self, region: Region) -> Result<Block> {
        let (loc, (block, awaited)) = (self.loc(), self.block_entry()?);
        let block = awaited.take().map(|_| *block).ok_or_else(|| Diagnostic::error(loc, "redefinition of block"))?;
        self.move_block(block, region, None);
        if self.at("(") {
            let arguments: SmallVec<[Argument; 4]> = self.list("(", ")", Parser::typed_argument)?;
            self.add_arguments(block, &arguments)?;
        }
        self.expect(":").map(|()| block)
    }

    /// Reads `{ ... }`. Its entry block gets `arguments`; with none, it may declare its own.
    pub fn region(&mut self, arguments: &[Argument]) -> Result<Region> {
        self.expect("{")?;
        let region = self.create_region();
        if self.at("^") && !arguments.is_empty() {
            return Err(self.error("invalid block name in region with named arguments"));
        }
        self.scopes.enter();
        self.nested(|p| p.blocks_into(region, arguments))?;
        self.leave_scope().map(|()| region)
    }

    /// As [`Parser::region`], but the region sees no outer name, and may define them again.
    pub fn shadowing_region(&mut self, arguments: &[Argument]) -> Result<Region> {
        let outer = std::mem::take(&mut self.scopes);
        let region = self.region(arguments).and_then(|region| self.check_all_defined().map(|()| region));
        self.scopes = outer;
        region
    }

    fn blocks_into(&mut self, region: Region, arguments: &[Argument]) -> Result<()> {
        if arguments.is_empty() && self.eat("}") {
            return Ok(());
        }
        let mut block = if self.at("^") { self.block_header(region)? } else { self.append_block(region, &[]) };
        self.add_arguments(block, arguments)?;
        while !self.eat("}") {
            if self.at("^") { block = self.block_header(region)? } else { self.op_into(block)? }
        }
        Ok(())
    }

    /// Reads one op with no names for its results, as a region that hands them to a `terminator`.
    /// Returns their types too.
    pub fn wrapped_op(&mut self, terminator: &'static OpDef) -> Result<(Region, Types)> {
        let (op, region) = (self.nested(Parser::unnamed_op)?, self.create_region());
        let (end, loc, results) =
            (Point::End(self.append_block(region, &[])), self.module.loc(op), self.results(op).to_values());
        let last = self.create_op(terminator, loc, &results, &[]);
        [op, last].into_iter().for_each(|op| self.move_op(op, end));
        Ok((region, self.result_types(op)))
    }

    /// Reads a region of the op, in which the op's `implicit_terminator` may be left out.
    #[inline]
    pub fn terminated_region(&mut self, state: &mut OpState, group: impl Group, arguments: &[Argument]) -> Result<()> {
        let region = self.region(arguments)?;
        if let Some(terminator) = state.def().implicit_terminator {
            self.ensure_terminator(region, terminator(), state.loc());
        }
        state.add_region(group, region);
        Ok(())
    }

    /// Gives a region a block if it has none, and ends its last block with a `terminator` if it
    /// ends with no terminator.
    pub fn ensure_terminator(&mut self, region: Region, terminator: &'static OpDef, loc: Loc) {
        let block = self.blocks(region).next_back().unwrap_or_else(|| self.append_block(region, &[]));
        if self.terminator(block).is_none() {
            let op = self.create_op(terminator, loc, &[], &[]);
            self.set_segment_sizes(op, terminator.operands.iter().map(|_| 0));
            for index in 0..self.regions(op).len() {
                let inner = self.module.region(op, index);
                self.append_block(inner, &[]);
            }
            self.move_op(op, Point::End(block));
        }
    }
}
