//! Copying ops and regions within a module.

use rustc_hash::FxHashMap;

use super::{Block, Module, Op, Point, Region, Value, Values};
use crate::{Loc, Type};

/// Which copy stands for which original. Whatever is not mapped stands for itself.
#[derive(Clone, Default, Debug)]
pub struct Mapping {
    values: FxHashMap<Value, Value>,
    blocks: FxHashMap<Block, Block>,
}

impl Mapping {
    /// A mapping that maps nothing.
    pub fn new() -> Mapping {
        Mapping::default()
    }

    /// Lets `to` stand for `from`.
    pub fn insert(&mut self, from: Value, to: Value) {
        self.values.insert(from, to);
    }

    /// Lets each of `to` stand for the value of `from` at its position.
    pub fn insert_all(&mut self, from: impl IntoIterator<Item = Value>, to: impl IntoIterator<Item = Value>) {
        self.values.extend(from.into_iter().zip(to));
    }

    /// The value that stands for `from`, if it is mapped.
    pub fn get(&self, from: Value) -> Option<Value> {
        self.values.get(&from).copied()
    }

    /// The value that stands for `from`.
    pub fn value(&self, from: Value) -> Value {
        self.get(from).unwrap_or(from)
    }

    /// The values that stand for `from`.
    pub fn values(&self, from: &[Value]) -> Values {
        from.iter().map(|&value| self.value(value)).collect()
    }

    /// Lets the block `to` stand for `from`.
    pub fn insert_block(&mut self, from: Block, to: Block) {
        self.blocks.insert(from, to);
    }

    /// The block that stands for `from`.
    pub fn block(&self, from: Block) -> Block {
        self.blocks.get(&from).copied().unwrap_or(from)
    }

    /// Forgets everything, and keeps the memory.
    pub fn clear(&mut self) {
        self.values.clear();
        self.blocks.clear();
    }
}

impl Module {
    /// Copies an op with all that it holds, into no block, and maps its results to the copy's.
    pub fn clone_op(&mut self, op: impl Into<Op>, mapping: &mut Mapping) -> Op {
        let op = op.into();
        let copy = self.clone_without_regions(op, mapping);
        for index in 0..self.regions(op).len() {
            self.clone_region(self.region(op, index), self.region(copy, index), mapping);
        }
        copy
    }

    /// Copies an op into no block, with its regions left empty, and maps its results to the copy's.
    pub fn clone_without_regions(&mut self, op: impl Into<Op>, mapping: &mut Mapping) -> Op {
        let op = op.into();
        let copy = self.create_like(op, self.loc(op), &mapping.values(self.operands(op)), &self.result_types(op));
        for index in 0..self.successors(op).len() {
            self.add_successor(copy, mapping.block(self.successors(op)[index]));
        }
        for _ in 0..self.regions(op).len() {
            self.add_region(copy);
        }
        mapping.insert_all(self.results(op), self.results(copy));
        copy
    }

    /// Creates an op with the kind and the attributes of `model`, and no regions or successors.
    #[inline]
    pub(crate) fn create_like(&mut self, model: Op, loc: Loc, operands: &[Value], results: &[Type]) -> Op {
        let def = self.def(model);
        let copy = self.create_bare(def, loc, operands, results);
        for index in 0..def.slot_count() {
            self.set_slot(copy, index, self.slot(model, index));
        }
        self.ops[copy].discardable = self.ops[model].discardable;
        copy
    }

    /// Copies the blocks of `from` to the end of `to`, and maps their arguments and results.
    pub fn clone_region(&mut self, from: Region, to: Region, mapping: &mut Mapping) {
        let blocks: smallvec::SmallVec<[Block; 4]> = self.blocks(from).collect();
        for &block in &blocks {
            let copy = self.append_block(to, &[]);
            mapping.insert_block(block, copy);
            for argument in Values::from(self.arguments(block)) {
                mapping.insert(argument, self.add_argument(copy, self.ty(argument), self.value_loc(argument)));
            }
        }
        // A block may use a value that a later block defines. Copying in an order in which
        // definitions come first needs no second pass to repair such uses.
        let order = if blocks.len() > 1 { crate::dominance::definitions_first(self, from).into() } else { blocks };
        for block in order {
            let (mut next, end) = (self.first_op(block), Point::End(mapping.block(block)));
            while let Some(op) = next {
                let copy = self.clone_op(op, mapping);
                self.move_op(copy, end);
                next = self.next_op(op);
            }
        }
    }
}
