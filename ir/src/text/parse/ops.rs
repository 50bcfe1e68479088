//! Reading one op, in custom or generic form.

use smallvec::SmallVec;

use super::file::Located;
use super::repeats::Repeat;
use super::words::{first_below, position_of, word_at};
use super::{OpState, Operand, Parser};
use crate::builtin::Unregistered;
use crate::kinds::StrAttr;
use crate::text::is_word_byte;
use crate::{AttrData, AttrKind, Block, Diagnostic, Loc, Op, OpDef, Part, Point, Region, Result, Values};

/// The quick search for the end of an op's name gives up here.
const MAX_NAME_BYTES: usize = 64;

/// Each `%name:count` before the `=`.
type ResultNames = SmallVec<[(Operand, u32); 2]>;

impl<'a> Parser<'a> {
    /// Reads an op, and adds it to the end of a block.
    pub fn op_into(&mut self, block: Block) -> Result<()> {
        if self.position >= self.ahead.start && self.take_over_op(block) {
            return Ok(());
        }
        let mut names = ResultNames::new();
        if self.at("%") {
            self.result_names(&mut names)?;
        }
        let op = self.unnamed_op()?;
        self.attach(op, Point::End(block));
        self.name_results(op, &names)
    }

    /// Reads an op that has no `%name =` before it. It is in no block yet.
    #[inline(always)]
    pub fn unnamed_op(&mut self) -> Result<Op> {
        let op = if self.at("\"") { self.with_state(Parser::generic_op) } else { self.custom_op() }?;
        if let Some(start) = self.trailing_location()? {
            self.aliases.locations.push((Located::Op(op), start));
        }
        Ok(op)
    }

    #[inline(never)]
    fn with_state(&mut self, read: impl FnOnce(&mut Self, &mut OpState) -> Result<Op>) -> Result<Op> {
        let mut state = self.spare_states.pop().unwrap_or_else(|| Box::new(OpState::new()));
        let op = read(self, &mut state);
        self.spare_states.push(state);
        op
    }

    #[inline(always)]
    fn result_names(&mut self, names: &mut ResultNames) -> Result<()> {
        loop {
            let name = self.new_name()?;
            names.push((name, if self.at(":") { self.result_count()? } else { 1 }));
            if !self.eat(",") {
                return self.expect("=");
            }
        }
    }

    #[inline(never)]
    fn result_count(&mut self) -> Result<u32> {
        let loc = self.loc();
        match self.within(":", "", Parser::integer)? {
            0 => Err(Diagnostic::error(loc, "expected named operation to have at least 1 result")),
            count => Ok(count),
        }
    }

    #[inline(always)]
    fn name_results(&mut self, op: Op, names: &[(Operand, u32)]) -> Result<()> {
        let Some((first, _)) = names.first() else { return Ok(()) };
        let (mut results, named) = (self.results(op), names.iter().map(|name| name.1 as usize).sum::<usize>());
        if named != results.len() {
            return Err(Diagnostic::error(
                first.loc(),
                format!("operation defines {} results but was provided {named} to bind", results.len()),
            ));
        }
        for &(name, count) in names {
            self.scopes.define(self.module, self.text, name, results.get(0).expect("the counts agree"), count)?;
            results = results.slice(count as usize..results.len());
        }
        Ok(())
    }

    #[inline(always)]
    fn custom_op(&mut self) -> Result<Op> {
        let (loc, (def, length)) = (self.loc(), self.op_name_here()?);
        let fits_a_line = def.regions.is_empty() && def.successors.is_empty();
        let may_be_model = fits_a_line
            && self.repeats.is_some()
            && match self.repeated_op(def, loc, self.position + length)? {
                Repeat::Copied(op) => return Ok(op),
                Repeat::New => true,
                Repeat::Unfit => false,
            };
        self.advance(length);
        self.with_state(|p, state| {
            state.reset(def, loc);
            p.is_unrepeatable.set(false);
            let op = p.custom_syntax(state)?;
            if may_be_model {
                p.offer_model(op, state);
            }
            Ok(op)
        })
    }

    #[inline(always)]
    fn custom_syntax(&mut self, state: &mut OpState) -> Result<Op> {
        let def = state.def();
        let outer = std::mem::replace(&mut self.default_dialect, def.default_dialect);
        match (def.parse, &def.prepared().format) {
            (Some(parse), _) => parse(self, state)?,
            (_, Some(format)) => format.parse(self, state)?,
            _ => return Err(state.error("has no custom assembly form")),
        }
        self.default_dialect = outer;
        self.finish_op(state)
    }

    /// The op whose name comes next, and the length of that name.
    #[inline(always)]
    fn op_name_here(&mut self) -> Result<(&'static OpDef, usize)> {
        // A blank ends most names, and is quicker to find than the end of a word.
        let (rest, mut length) = (self.rest(), 0);
        while let Some(stops) = word_at(rest, length).map(|word| first_below(b' ' + 1, word)) {
            length += position_of(stops);
            if stops != 0 || length > MAX_NAME_BYTES {
                break;
            }
        }
        match self.known_op(&rest[..length]).filter(|_| !is_word_byte(self.peek(length))) {
            Some(def) => Ok((def, length)),
            None => self.uncommon_op_name(),
        }
    }

    #[inline(always)]
    fn known_op(&self, name: &[u8]) -> Option<&'static OpDef> {
        let is_in_scope = |def: &&OpDef| def.name.len() == name.len() || def.dialect() == self.default_dialect;
        self.op_names.get(name).copied().filter(is_in_scope)
    }

    #[inline(never)]
    fn uncommon_op_name(&mut self) -> Result<(&'static OpDef, usize)> {
        let name = self.peek_keyword().ok_or_else(|| self.expected("operation name"))?;
        if let Some(def) = self.known_op(name.as_bytes()) {
            return Ok((def, name.len()));
        }
        let unprefixed = || {
            let dialect = self.registry().dialect(self.default_dialect).filter(|_| !name.contains('.'))?;
            dialect.all_ops().find(|def| def.name[dialect.name.len() + 1..] == *name)
        };
        let def =
            self.registry().op(name).or_else(unprefixed).ok_or_else(|| self.unknown_op(self.loc(), name, false))?;
        self.op_names.insert(name.as_bytes(), def);
        Ok((def, name.len()))
    }

    fn unknown_op(&self, loc: Loc, name: &str, could_be_kept: bool) -> Diagnostic {
        let known = self.registry().dialects().iter().flat_map(|dialect| dialect.all_ops()).map(|def| def.name);
        let unknown = Diagnostic::error(loc, format!("custom op '{name}' is unknown"));
        match name.split_once('.') {
            Some((dialect, _)) if self.registry().dialect(dialect).is_none() => {
                self.unknown_dialect(loc, dialect, &format!("op '{name}'"), could_be_kept)
            }
            Some(_) => unknown.suggest(name, known),
            None => unknown.suggest(&format!("func.{name}"), known),
        }
    }

    /// Reads `"name"(operands)[successors] <{properties}> (regions) {attributes} : type`.
    #[inline(never)]
    fn generic_op(&mut self, state: &mut OpState) -> Result<Op> {
        self.generic_op_name(state)?;
        let uses: SmallVec<[Operand; 4]> = self.list("(", ")", Parser::operand)?;
        if self.at("[") {
            self.list::<(), ()>("[", "]", |p| p.successor().map(|block| state.add_successor(block)))?;
        }
        if self.at("<") {
            self.within("<", ">", |p| p.properties(state))?;
        }
        let regions: SmallVec<[Region; 4]> =
            if self.at("(") { self.list("(", ")", |p| p.region(&[]))? } else { SmallVec::new() };
        self.generic_op_end(state, &uses, &regions)
    }

    #[inline(never)]
    fn generic_op_name(&mut self, state: &mut OpState) -> Result<()> {
        let (loc, name) = (self.loc(), self.string()?);
        let text = self.str(name);
        let known = self.op_names.get(text.as_bytes()).copied().filter(|def| def.name.len() == text.len());
        if let Some(def) = known.or_else(|| self.registry().op(text)) {
            self.op_names.insert(def.name.as_bytes(), def);
            state.reset(def, loc);
            return Ok(());
        }
        let dialect = text.split('.').next().unwrap_or(text);
        if text.is_empty() || !self.options.allow_unregistered || self.registry().dialect(dialect).is_some() {
            return Err(self.unknown_op(loc, text, !self.options.allow_unregistered));
        }
        state.reset(Unregistered::DEF, loc);
        state.set_attr(Part::Attr(0), StrAttr::make(self, name));
        Ok(())
    }

    fn properties(&mut self, state: &mut OpState) -> Result<()> {
        let (loc, properties) = (self.loc(), self.attr()?);
        if state.def() == Unregistered::DEF {
            state.set_attr(Part::Attr(1), properties);
            return Ok(());
        }
        let AttrData::Dictionary(entries) = self.attr_data(properties) else {
            return Err(Diagnostic::error(loc, "expected a dictionary of properties"));
        };
        // As upstream does, drop what the op does not declare.
        let declared =
            entries.iter().filter_map(|&(name, attr)| Some((state.def().slot_of(self.key_hash(name))?, attr)));
        declared
            .collect::<SmallVec<[_; 8]>>()
            .into_iter()
            .for_each(|(index, attr)| state.set_attr(Part::Attr(index), attr));
        Ok(())
    }

    #[inline(never)]
    fn generic_op_end(&mut self, state: &mut OpState, uses: &[Operand], regions: &[Region]) -> Result<Op> {
        self.attr_dict(state)?;
        self.expect(":")?;
        let (loc, ty) = (self.loc(), self.ty()?);
        let signature = self.as_function(ty).ok_or_else(|| Diagnostic::error(loc, "expected function type"))?.clone();
        if signature.inputs.len() != uses.len() {
            return Err(Diagnostic::error(
                loc,
                format!("expected {} operand types but had {}", uses.len(), signature.inputs.len()),
            ));
        }
        let operands = uses
            .iter()
            .zip(signature.inputs)
            .map(|(&operand, ty)| self.resolve(operand, ty))
            .collect::<Result<Values>>()?;
        let op = self.create_from(state, &operands, &signature.results);
        regions.iter().for_each(|&region| self.attach_region(op, region));
        Ok(op)
    }
}
