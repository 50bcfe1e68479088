//! Reading ops.

use std::ops::Range;

use super::{Block, Module, NestingData, Op, Region, Value, ValueRange};
use crate::declare::{Arity, ValueDef};
use crate::{AttrData, Key, Loc, OpDef, OpKind, OpView, Traits, Type, Types, builtin};

impl Module {
    /// The op's declaration.
    #[inline]
    pub fn def(&self, op: impl Into<Op>) -> &'static OpDef {
        self.ops[op.into()].def
    }

    /// What kind of op this is, to `match` against `SomeOp::KIND`.
    #[inline]
    pub fn kind(&self, op: impl Into<Op>) -> OpKind {
        self.def(op).kind
    }

    /// Whether the op is a `T`.
    #[inline]
    pub fn is<T: OpView>(&self, op: Op) -> bool {
        std::ptr::eq(self.def(op), T::def())
    }

    /// The typed view of an op, if it is a `T`.
    #[inline]
    pub fn cast<T: OpView>(&self, op: Op) -> Option<T> {
        self.is::<T>(op).then(|| T::assume(op))
    }

    /// Whether the op has all of `traits`.
    #[inline]
    pub fn has(&self, op: impl Into<Op>, traits: Traits) -> bool {
        self.def(op).traits.contains(traits)
    }

    /// The full name, such as `arith.addi`; also of an unregistered op.
    pub fn op_name(&self, op: impl Into<Op>) -> &str {
        let op = op.into();
        match self.cast::<builtin::Unregistered>(op) {
            Some(unknown) => self.str(unknown.name(self)),
            None => self.def(op).name,
        }
    }

    /// Where the op came from.
    #[inline]
    pub fn loc(&self, op: impl Into<Op>) -> Loc {
        self.ops[op.into()].loc
    }

    /// Whether the op, or an op around it, was erased.
    #[inline]
    pub fn is_erased(&self, op: impl Into<Op>) -> bool {
        self.ops[op.into()].erased
    }

    /// All operands, in order.
    #[inline]
    pub fn operands(&self, op: impl Into<Op>) -> &[Value] {
        let data = &self.ops[op.into()];
        &self.operands[data.first_operand as usize..][..data.operand_count as usize]
    }

    /// The operand at `index`.
    #[inline]
    pub fn operand(&self, op: impl Into<Op>, index: usize) -> Value {
        self.operands(op)[index]
    }

    /// All results, in order. The range does not borrow the module.
    #[inline]
    pub fn results(&self, op: impl Into<Op>) -> ValueRange {
        let data = &self.ops[op.into()];
        ValueRange { start: data.first_result, end: data.first_result + data.result_count }
    }

    /// The result at `index`.
    #[inline]
    pub fn result(&self, op: impl Into<Op>, index: usize) -> Value {
        self.results(op).get(index).expect("the op has this result")
    }

    /// The types of all operands.
    pub fn operand_types(&self, op: impl Into<Op>) -> Types {
        self.types_of(self.operands(op).iter().copied())
    }

    /// The types of all results.
    pub fn result_types(&self, op: impl Into<Op>) -> Types {
        self.types_of(self.results(op))
    }

    /// The positions of the operands that the declaration's `group`-th operand names.
    #[inline]
    pub fn operand_range(&self, op: Op, group: usize) -> Range<usize> {
        let data = &self.ops[op];
        if group < data.def.leading_operands.into() { group..group + 1 } else { self.later_operand_range(op, group) }
    }

    fn later_operand_range(&self, op: Op, group: usize) -> Range<usize> {
        let data = &self.ops[op];
        if data.def.variable_operands == 1 {
            let length = (data.operand_count as usize + 1).saturating_sub(data.def.operands.len());
            if group == data.def.leading_operands.into() {
                group..group + length
            } else {
                group + length - 1..group + length
            }
        } else if data.def.has_segments() {
            let sizes = self.segment_sizes(op);
            let start = sizes[..group].iter().sum::<i64>() as usize;
            start..start + sizes[group] as usize
        } else {
            evenly_shared(data.def.operands, data.operand_count as usize, group)
        }
    }

    /// The operands that the declaration's `group`-th operand names.
    #[inline]
    pub fn operand_group(&self, op: Op, group: usize) -> &[Value] {
        &self.operands(op)[self.operand_range(op, group)]
    }

    /// The results that the declaration's `group`-th result names.
    #[inline]
    pub fn result_group(&self, op: Op, group: usize) -> ValueRange {
        let (results, declared) = (self.results(op), self.def(op).results);
        if declared.len() == 1 { results } else { results.slice(evenly_shared(declared, results.len(), group)) }
    }

    pub(crate) fn segment_sizes(&self, op: Op) -> &[i64] {
        match self.slot(op, self.def(op).attrs.len()).map(|attr| self.attr_data(attr)) {
            Some(AttrData::DenseArray { element: Type::I32, values }) => values,
            _ => &[],
        }
    }

    #[inline]
    fn nesting(&self, op: Op) -> Option<&NestingData> {
        self.ops[op].nesting.map(|nesting| &self.nestings[nesting])
    }

    /// The op's regions.
    #[inline]
    pub fn regions(&self, op: impl Into<Op>) -> &[Region] {
        self.nesting(op.into()).map_or(&[], |nesting| &nesting.regions)
    }

    /// The region at `index`.
    #[inline]
    pub fn region(&self, op: impl Into<Op>, index: usize) -> Region {
        self.regions(op)[index]
    }

    /// The entry block of the op's first region, which must have one.
    pub fn body(&self, op: impl Into<Op>) -> Block {
        self.entry_block(self.region(op, 0)).expect("the op has a body")
    }

    /// The blocks that a terminator may branch to.
    #[inline]
    pub fn successors(&self, op: impl Into<Op>) -> &[Block] {
        self.nesting(op.into()).map_or(&[], |nesting| &nesting.successors)
    }

    /// The values that a branch passes to its successor at `index`.
    pub fn successor_operands(&self, op: impl Into<Op>, index: usize) -> &[Value] {
        let op = op.into();
        self.def(op).branch.map_or(&[], |branch| &self.operands(op)[(branch.operands)(self, op, index)])
    }

    /// The block that holds the op.
    #[inline]
    pub fn parent_block(&self, op: impl Into<Op>) -> Option<Block> {
        self.ops[op.into()].parent
    }

    /// The region that holds the op.
    #[inline]
    pub fn parent_region(&self, op: impl Into<Op>) -> Option<Region> {
        self.block_region(self.parent_block(op)?)
    }

    /// The op whose region holds this one.
    #[inline]
    pub fn parent_op(&self, op: impl Into<Op>) -> Option<Op> {
        self.region_op(self.parent_region(op)?)
    }

    /// The ops around this one, innermost first.
    pub fn ancestors(&self, op: impl Into<Op>) -> impl Iterator<Item = Op> {
        std::iter::successors(self.parent_op(op), |&inner| self.parent_op(inner))
    }

    /// The closest `T` around this op.
    pub fn enclosing<T: OpView>(&self, op: Op) -> Option<T> {
        self.ancestors(op).find_map(|outer| self.cast(outer))
    }

    /// Whether `inner` is `outer` or lies inside it.
    pub fn contains(&self, outer: impl Into<Op>, inner: impl Into<Op>) -> bool {
        let (outer, inner) = (outer.into(), inner.into());
        inner == outer || self.ancestors(inner).any(|op| op == outer)
    }

    /// The op after this one in its block.
    #[inline]
    pub fn next_op(&self, op: impl Into<Op>) -> Option<Op> {
        self.ops[op.into()].next
    }

    /// The op before this one in its block.
    #[inline]
    pub fn prev_op(&self, op: impl Into<Op>) -> Option<Op> {
        self.ops[op.into()].prev
    }

    /// False if no op of this kind was ever created here, so that a pass can skip its walk.
    pub fn may_contain(&self, kind: OpKind) -> bool {
        let (word, bit) = self.filter_position(kind.0);
        self.created[word] & bit != 0
    }

    /// False if no op of any of these kinds was ever created here.
    pub fn may_contain_any(&self, kinds: &[OpKind]) -> bool {
        kinds.iter().any(|&kind| self.may_contain(kind))
    }

    /// False if no op of this dialect was ever created here.
    pub fn may_contain_dialect(&self, name: &str) -> bool {
        self.may_contain(OpKind(Key::hash_of(name.as_bytes())))
    }

    /// False if no op with this trait was ever created here.
    pub fn may_contain_trait(&self, wanted: Traits) -> bool {
        self.created_traits.contains(wanted)
    }

    #[inline]
    pub(super) fn note_created(&mut self, def: &OpDef) {
        self.created_traits |= def.traits;
        for hash in [def.kind.0, def.dialect_hash] {
            let (word, bit) = self.filter_position(hash);
            self.created[word] |= bit;
        }
    }

    #[inline]
    fn filter_position(&self, hash: u64) -> (usize, u64) {
        ((hash >> 32) as usize % self.created.len(), 1 << (hash % 64))
    }
}

/// The range of one group, where all groups of variable length are equally long.
fn evenly_shared(groups: &[ValueDef], total: usize, group: usize) -> Range<usize> {
    let variable_in = |groups: &[ValueDef]| groups.iter().filter(|def| def.arity != Arity::One).count();
    let (variable, variable_before) = (variable_in(groups), variable_in(&groups[..group]));
    let each = (total + variable).saturating_sub(groups.len()).checked_div(variable).unwrap_or(0);
    let start = group - variable_before + variable_before * each;
    start..start + if groups[group].arity == Arity::One { 1 } else { each }
}
