//! Copying ops and regions, within a module or into a new one.

use rustc_hash::FxHashMap;

use super::{Block, Module, Op, OpData, Point, Region, Value, Values};
use crate::{Loc, Type, dominance};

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
        Copier::within(self).op(op.into(), mapping)
    }

    /// Copies an op into no block, with its regions left empty, and maps its results to the copy's.
    pub fn clone_without_regions(&mut self, op: impl Into<Op>, mapping: &mut Mapping) -> Op {
        Copier::within(self).shell(op.into(), mapping)
    }

    /// Creates an op with the kind and the attributes of `model`, and no regions or successors.
    #[inline(always)]
    pub(crate) fn create_like(&mut self, model: Op, loc: Loc, operands: &[Value], results: &[Type]) -> Op {
        Copier::within(self).create_like(model, loc, operands, results)
    }

    /// Copies the blocks of `from` to the end of `to`, and maps their arguments and results.
    pub fn clone_region(&mut self, from: Region, to: Region, mapping: &mut Mapping) {
        Copier::within(self).region(from, to, mapping);
    }

    /// A module with copies of just `symbols`, in that order, and of the symbol tables around them.
    /// No other op is looked at. The symbols must use no value from outside.
    ///
    /// Types, attributes, names and locations keep their handles; ops, blocks and values get new ones.
    pub fn extract(&self, symbols: &[Op]) -> Module {
        let mut part = Module {
            names: self.names.clone(),
            types: self.types.clone(),
            attrs: self.attrs.clone(),
            running_sums: self.running_sums.clone(),
            resources: self.resources.clone(),
            source: self.source.clone(),
            ..Module::new(self.registry.clone())
        };
        let (mut copier, mut mapping) = (Copier { original: Some(self), to: &mut part }, Mapping::new());
        let mut bodies = FxHashMap::default();
        for &symbol in symbols {
            let copy = copier.op(symbol, &mut mapping);
            copier.place(symbol, copy, &mut bodies);
        }
        part
    }
}

struct Copier<'a> {
    /// Where the originals are, unless that is `to`.
    original: Option<&'a Module>,
    to: &'a mut Module,
}

impl<'a> Copier<'a> {
    #[inline]
    fn within(module: &'a mut Module) -> Self {
        Self { original: None, to: module }
    }

    #[inline]
    fn source(&self) -> &Module {
        self.original.unwrap_or(self.to)
    }

    fn op(&mut self, op: Op, mapping: &mut Mapping) -> Op {
        let copy = self.shell(op, mapping);
        for index in 0..self.source().regions(op).len() {
            self.region(self.source().region(op, index), self.to.region(copy, index), mapping);
        }
        copy
    }

    fn shell(&mut self, op: Op, mapping: &mut Mapping) -> Op {
        let m = self.source();
        let (loc, operands, results) = (m.loc(op), mapping.values(m.operands(op)), m.result_types(op));
        let copy = self.create_like(op, loc, &operands, &results);
        for index in 0..self.source().successors(op).len() {
            let successor = mapping.block(self.source().successors(op)[index]);
            self.to.add_successor(copy, successor);
        }
        for _ in 0..self.source().regions(op).len() {
            self.to.add_region(copy);
        }
        mapping.insert_all(self.source().results(op), self.to.results(copy));
        copy
    }

    #[inline(always)]
    fn create_like(&mut self, model: Op, loc: Loc, operands: &[Value], results: &[Type]) -> Op {
        let &OpData { def, first_slot, slot_count, discardable, .. } = &self.source().ops[model];
        let copy = self.to.push_op(def, loc, operands, results);
        for index in 0..usize::from(slot_count) {
            self.to.slots.push(self.source().slots[first_slot as usize + index]);
        }
        self.to.ops[copy].discardable = discardable;
        copy
    }

    fn region(&mut self, from: Region, to: Region, mapping: &mut Mapping) {
        let blocks: smallvec::SmallVec<[Block; 4]> = self.source().blocks(from).collect();
        for &block in &blocks {
            let copy = self.to.append_block(to, &[]);
            mapping.insert_block(block, copy);
            for argument in Values::from(self.source().arguments(block)) {
                let (ty, loc) = (self.source().ty(argument), self.source().value_loc(argument));
                mapping.insert(argument, self.to.add_argument(copy, ty, loc));
            }
        }
        // A block may use a value that a later block defines. Copying in an order in which
        // definitions come first needs no second pass to repair such uses.
        let order = if blocks.len() > 1 { dominance::definitions_first(self.source(), from).into() } else { blocks };
        for block in order {
            let (mut next, end) = (self.source().first_op(block), Point::End(mapping.block(block)));
            while let Some(op) = next {
                let copy = self.op(op, mapping);
                self.to.move_op(copy, end);
                next = self.source().next_op(op);
            }
        }
    }

    /// Puts `copy` into the copy of the symbol table that holds `op`. `bodies` has those made so far.
    fn place(&mut self, op: Op, copy: Op, bodies: &mut FxHashMap<Op, Block>) {
        let Some(table) = self.source().parent_op(op) else { return self.to.set_root(copy) };
        if !bodies.contains_key(&table) {
            let shell = self.shell(table, &mut Mapping::new());
            let body = self.to.append_block(self.to.region(shell, 0), &[]);
            self.place(table, shell, bodies);
            bodies.insert(table, body);
        }
        self.to.move_op(copy, Point::End(bodies[&table]));
    }
}
