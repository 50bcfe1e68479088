//! Reading regions and blocks.

use smallvec::SmallVec;

use super::file::Located;
use super::{Argument, Group, OpState, Parser};
use crate::{Block, Diagnostic, Loc, OpDef, Point, Region, Result, Types};

impl Parser<'_> {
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
