//! Reading one op, in custom or generic form.

use smallvec::SmallVec;

use super::file::Located;
use super::{OpState, Operand, Parser};
use crate::builtin::Unregistered;
use crate::kinds::StrAttr;
use crate::{AttrData, AttrKind, Block, Diagnostic, Loc, Op, OpDef, Part, Point, Region, Result, Values};

/// Each `%name:count` before the `=`.
type ResultNames = SmallVec<[(Operand, u32); 2]>;

impl<'a> Parser<'a> {
    /// Reads an op, and adds it to the end of a block.
    pub fn op_into(&mut self, block: Block) -> Result<()> {
        if self.repeated_op_into(block)? {
            return Ok(());
        }
        let mut names = ResultNames::new();
        if self.at("%") {
            self.result_names(&mut names)?;
        }
        let op = self.unnamed_op()?;
        self.move_op(op, Point::End(block));
        self.name_results(op, &names)
    }

    /// Reads an op that has no `%name =` before it. It is in no block yet.
    pub fn unnamed_op(&mut self) -> Result<Op> {
        let mut state = self.spare_states.pop().unwrap_or_else(|| Box::new(OpState::new()));
        let op = if self.at("\"") { self.generic_op(&mut state) } else { self.custom_op(&mut state) }?;
        self.spare_states.push(state);
        let location = self.trailing_location()?;
        self.aliases.locations.extend(location.map(|start| (Located::Op(op), start)));
        Ok(op)
    }

    fn result_names(&mut self, names: &mut ResultNames) -> Result<()> {
        self.separated::<(), ()>(|p| {
            let (name, loc) = (p.new_name()?, p.loc());
            match if p.eat(":") { p.integer()? } else { 1 } {
                0 => Err(Diagnostic::error(loc, "expected named operation to have at least 1 result")),
                count => Ok(count),
            }
            .map(|count| names.push((name, count)))
        })?;
        self.expect("=")
    }

    fn name_results(&mut self, op: Op, names: &ResultNames) -> Result<()> {
        let (mut results, named) = (self.results(op), names.iter().map(|name| name.1 as usize).sum::<usize>());
        if let Some((first, _)) = names.first().filter(|_| named != results.len()) {
            return Err(Diagnostic::error(
                first.loc(),
                format!("operation defines {} results but was provided {named} to bind", results.len()),
            ));
        }
        for &(name, count) in names {
            self.define(name, results.get(0).expect("the counts agree"), count)?;
            results = results.slice(count as usize..results.len());
        }
        Ok(())
    }

    fn custom_op(&mut self, state: &mut OpState) -> Result<Op> {
        let loc = self.loc();
        let def = self.custom_op_name()?;
        state.reset(def, loc);
        let outer = std::mem::replace(&mut self.default_dialect, def.default_dialect);
        match (def.parse, &def.prepared().format) {
            (Some(parse), _) => parse(self, state)?,
            (_, Some(format)) => format.parse(self, state)?,
            _ => return Err(state.error("has no custom assembly form")),
        }
        self.default_dialect = outer;
        self.finish_op(state).inspect(|&op| self.offer_model(op, state))
    }

    #[inline]
    fn custom_op_name(&mut self) -> Result<&'static OpDef> {
        let (loc, name) = (self.loc(), self.keyword().map_err(|_| self.expected("operation name"))?);
        match self.op_names.get(name) {
            Some(&def) => Ok(def),
            None => self.new_op_name(loc, name),
        }
    }

    #[inline(never)]
    fn new_op_name(&mut self, loc: Loc, name: &'a str) -> Result<&'static OpDef> {
        if let Some(def) = self.registry().op(name) {
            self.op_names.insert(name, def);
            return Ok(def);
        }
        let unprefixed = self.registry().dialect(self.default_dialect).filter(|_| !name.contains('.'));
        let found = unprefixed.and_then(|it| it.all_ops().find(|def| def.name[it.name.len() + 1..] == *name));
        found.ok_or_else(|| self.unknown_op(loc, name, false))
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
        if let Some(def) = self.op_names.get(text).copied().or_else(|| self.registry().op(text)) {
            self.op_names.insert(def.name, def);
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
