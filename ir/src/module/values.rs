//! Values and their use lists.

use std::ops::Range;

use super::{Block, Module, Op, RESULT, Region, Use, UseData, Value, ValueData, Values};
use crate::table::Handle;
use crate::{Loc, OpView, Type, Types};

/// What defines a value.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Definition {
    /// The op's result at this position.
    Result(Op, usize),
    /// The block's argument at this position.
    Argument(Block, usize),
}

/// Consecutive results of one op.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct ValueRange {
    pub(super) start: u32,
    pub(super) end: u32,
}

impl ValueRange {
    /// The value at `index`.
    #[inline]
    pub fn get(self, index: usize) -> Option<Value> {
        (index < self.len()).then(|| Value::at(self.start as usize + index))
    }

    /// Whether there are no values.
    #[inline]
    pub fn is_empty(self) -> bool {
        self.start == self.end
    }

    /// The values as a list.
    pub fn to_values(self) -> Values {
        let mut values = Values::new();
        self.for_each(|value| values.push(value));
        values
    }

    /// The values at these positions.
    pub fn slice(self, range: Range<usize>) -> ValueRange {
        assert!(range.start <= range.end && range.end <= self.len());
        ValueRange { start: self.start + range.start as u32, end: self.start + range.end as u32 }
    }
}

impl Iterator for ValueRange {
    type Item = Value;
    #[inline]
    fn next(&mut self) -> Option<Value> {
        let value = self.get(0)?;
        self.start += 1;
        Some(value)
    }
    #[inline]
    fn size_hint(&self) -> (usize, Option<usize>) {
        let len = (self.end - self.start) as usize;
        (len, Some(len))
    }
}

impl DoubleEndedIterator for ValueRange {
    fn next_back(&mut self) -> Option<Value> {
        let value = self.get(self.len().checked_sub(1)?);
        self.end -= 1;
        value
    }
}

impl ExactSizeIterator for ValueRange {}

#[inline]
pub(super) fn type_bit(ty: Type) -> u64 {
    1 << ty.index().min(63)
}

impl Module {
    /// A value's type.
    #[inline]
    pub fn ty(&self, value: Value) -> Type {
        self.values[value].ty
    }

    /// The types of several values.
    pub fn types_of(&self, values: impl IntoIterator<Item = impl std::borrow::Borrow<Value>>) -> Types {
        let mut types = Types::new();
        values.into_iter().for_each(|value| types.push(self.ty(*value.borrow())));
        types
    }

    /// Changes a value's type in place. The caller keeps its uses valid.
    #[inline]
    pub fn set_type(&mut self, value: Value, ty: Type) {
        self.value_types |= type_bit(ty);
        self.values[value].ty = ty;
    }

    /// False if no value here ever had this type, so that a pass can skip its walk.
    pub fn may_have_values_of(&self, ty: Type) -> bool {
        self.value_types & type_bit(ty) != 0
    }

    /// What defines a value.
    #[inline]
    pub fn definition(&self, value: Value) -> Definition {
        let data = &self.values[value];
        if data.position == RESULT {
            let op = Op::at(data.owner as usize);
            Definition::Result(op, value.index().wrapping_sub(self.ops[op].first_result as usize))
        } else {
            Definition::Argument(Block::at(data.owner as usize), data.position as usize)
        }
    }

    /// The op whose result the value is.
    #[inline]
    pub fn defining_op(&self, value: Value) -> Option<Op> {
        let data = &self.values[value];
        (data.position == RESULT).then(|| Op::at(data.owner as usize))
    }

    /// The op whose result the value is, if it is a `T`.
    #[inline]
    pub fn defined_by<T: OpView>(&self, value: Value) -> Option<T> {
        self.cast(self.defining_op(value)?)
    }

    /// The block in which a value is defined.
    #[inline]
    pub fn defining_block(&self, value: Value) -> Option<Block> {
        match self.definition(value) {
            Definition::Result(op, _) => self.parent_block(op),
            Definition::Argument(block, _) => Some(block),
        }
    }

    /// The region in which a value is defined.
    pub fn defining_region(&self, value: Value) -> Option<Region> {
        self.block_region(self.defining_block(value)?)
    }

    /// Whether a value is defined within one of `op`'s regions, at any depth.
    pub fn is_defined_inside(&self, value: Value, op: impl Into<Op>) -> bool {
        let owner = self.defining_region(value).and_then(|region| self.region_op(region));
        owner.is_some_and(|owner| self.contains(op, owner))
    }

    /// Where a value came from.
    pub fn value_loc(&self, value: Value) -> Loc {
        match self.definition(value) {
            Definition::Result(op, _) => self.loc(op),
            Definition::Argument(block, index) => self.blocks[block].argument_locs[index],
        }
    }

    /// A value's uses, the latest first.
    #[inline]
    pub fn uses(&self, value: Value) -> impl Iterator<Item = Use> {
        std::iter::successors(self.values[value].first_use, |&at| self.next_use(at))
    }

    #[inline]
    pub(crate) fn next_use(&self, at: Use) -> Option<Use> {
        self.uses[at].next
    }

    /// The op of each use; an op that uses the value twice comes twice.
    #[inline]
    pub fn users(&self, value: Value) -> impl Iterator<Item = Op> {
        self.uses(value).map(|at| self.user(at))
    }

    /// The op that a use belongs to.
    #[inline]
    pub fn user(&self, at: Use) -> Op {
        self.uses[at].user
    }

    /// Which of its op's operands a use is.
    #[inline]
    pub fn operand_index(&self, at: Use) -> usize {
        at.index() - self.ops[self.user(at)].first_operand as usize
    }

    /// Whether anything uses the value.
    #[inline]
    pub fn is_used(&self, value: Value) -> bool {
        self.values[value].first_use.is_some()
    }

    /// Whether exactly one operand uses the value.
    #[inline]
    pub fn has_one_use(&self, value: Value) -> bool {
        self.values[value].first_use.is_some_and(|at| self.uses[at].next.is_none())
    }

    /// Whether anything uses a result of the op.
    #[inline]
    pub fn has_used_results(&self, op: impl Into<Op>) -> bool {
        self.results(op).any(|result| self.is_used(result))
    }

    /// Points one use at another value.
    #[inline]
    pub fn set_use(&mut self, at: Use, value: Value) {
        self.unlink_use(at);
        self.operands[at.index()] = value;
        self.link_use(at, value);
    }

    /// Replaces the operand at `index`.
    #[inline]
    pub fn set_operand(&mut self, op: impl Into<Op>, index: usize, value: Value) {
        let data = &self.ops[op.into()];
        assert!(index < data.operand_count as usize, "the op has this operand");
        self.set_use(Use::at(data.first_operand as usize + index), value);
    }

    /// Makes every use of `old` use `new`.
    #[inline]
    pub fn replace_all_uses(&mut self, old: Value, new: Value) {
        self.replace_uses_if(old, new, |_, _| true);
    }

    /// Makes the uses of `old` that `select` picks use `new`.
    #[inline]
    pub fn replace_uses_if(&mut self, old: Value, new: Value, mut select: impl FnMut(&Module, Use) -> bool) {
        let mut next = self.values[old].first_use.filter(|_| old != new);
        while let Some(at) = next {
            next = self.uses[at].next;
            if select(self, at) {
                self.set_use(at, new);
            }
        }
    }

    #[inline]
    pub(super) fn new_value(&mut self, ty: Type, owner: usize, position: u32) -> Value {
        self.value_types |= type_bit(ty);
        self.values.push(ValueData { ty, owner: owner as u32, position, first_use: None })
    }

    #[inline(always)]
    pub(super) fn push_use(&mut self, user: Op, value: Value) {
        let next = self.lead_uses(Use::at(self.uses.len()), value);
        self.uses.push(UseData { user, prev: None, next });
        self.operands.push(value);
    }

    #[inline]
    pub(super) fn link_use(&mut self, at: Use, value: Value) {
        let next = self.lead_uses(at, value);
        let link = &mut self.uses[at];
        (link.prev, link.next) = (None, next);
    }

    /// Makes `at` a value's first use, and returns the one that was.
    #[inline]
    fn lead_uses(&mut self, at: Use, value: Value) -> Option<Use> {
        self.values[value].first_use.replace(at).inspect(|&next| self.uses[next].prev = Some(at))
    }

    #[inline]
    pub(super) fn unlink_use(&mut self, at: Use) {
        let UseData { prev, next, .. } = self.uses[at];
        match prev {
            Some(prev) => self.uses[prev].next = next,
            None => self.values[self.operands[at.index()]].first_use = next,
        }
        if let Some(next) = next {
            self.uses[next].prev = prev;
        }
    }
}
