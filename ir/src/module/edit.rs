//! Creating, changing, moving and erasing ops.
//!
//! These edits tell no listener. Inside a rewrite pattern, use the [`Builder`](crate::Builder)'s
//! methods of the same names, which do.

use smallvec::SmallVec;

use super::{Block, Edge, Module, Nesting, NestingData, Op, OpData, RESULT, Region, Use, Value, Values};
use crate::table::Handle;
use crate::{Ints, Loc, OpDef, Type};

/// A place to put ops. Ops put there one after another keep their order.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Point {
    /// Directly before an op.
    Before(Op),
    /// At the end of a block.
    End(Block),
}

impl Module {
    /// The place directly after an op.
    pub fn after(&self, op: impl Into<Op>) -> Point {
        let data = &self.ops[op.into()];
        data.next.map_or_else(|| Point::End(data.parent.expect("the op is in a block")), Point::Before)
    }

    /// The place before a block's first op.
    pub fn start_of(&self, block: Block) -> Point {
        self.first_op(block).map_or(Point::End(block), Point::Before)
    }

    /// The place before a block's terminator, or its end if it has none.
    pub fn before_terminator(&self, block: Block) -> Point {
        self.terminator(block).map_or(Point::End(block), Point::Before)
    }

    /// The first place where a value can be used.
    pub fn after_definition(&self, value: Value) -> Point {
        match self.definition(value) {
            super::Definition::Result(op, _) => self.after(op),
            super::Definition::Argument(block, _) => self.start_of(block),
        }
    }

    /// The block that a place is in.
    #[inline]
    pub fn block_of(&self, point: Point) -> Block {
        match point {
            Point::Before(op) => self.parent_block(op).expect("the op is in a block"),
            Point::End(block) => block,
        }
    }

    /// Creates an op in no block, with default attributes and an empty region for each declared one.
    ///
    /// An op with several operands of variable length also needs [`Module::set_operand_groups`].
    #[inline]
    pub fn create_op(&mut self, def: &'static OpDef, loc: Loc, operands: &[Value], results: &[Type]) -> Op {
        let op = self.create_bare(def, loc, operands, results);
        for (index, attr) in def.attrs.iter().enumerate() {
            let default = attr.default_attr(self);
            self.set_slot(op, index, default);
        }
        for _ in def.regions.iter().filter(|region| !region.variadic) {
            self.add_region(op);
        }
        op
    }

    /// Creates an op with no attributes and no regions.
    #[inline]
    pub(crate) fn create_bare(&mut self, def: &'static OpDef, loc: Loc, operands: &[Value], results: &[Type]) -> Op {
        let op = self.push_op(def, loc, operands, results);
        for _ in 0..def.slot_count() {
            self.slots.push(None);
        }
        op
    }

    /// Creates an op whose slots the caller pushes next.
    #[inline(always)]
    pub(super) fn push_op(&mut self, def: &'static OpDef, loc: Loc, operands: &[Value], results: &[Type]) -> Op {
        self.note_created(def);
        let op = self.ops.push(OpData {
            def,
            first_operand: self.operands.len() as u32,
            operand_count: operands.len() as u32,
            first_result: self.values.len() as u32,
            result_count: results.len() as u32,
            first_slot: self.slots.len() as u32,
            discardable: None,
            nesting: None,
            parent: None,
            prev: None,
            next: None,
            loc,
            slot_count: def.slot_count() as u16,
            erased: false,
        });
        for &value in operands {
            self.push_use(op, value);
        }
        for &ty in results {
            self.new_value(ty, op.index(), RESULT);
        }
        op
    }

    /// Gives an op new results. Nothing may use the old ones afterwards.
    #[inline]
    pub fn reset_results(&mut self, op: impl Into<Op>, types: &[Type]) {
        let op = op.into();
        (self.ops[op].first_result, self.ops[op].result_count) = (self.values.len() as u32, types.len() as u32);
        for &ty in types {
            self.new_value(ty, op.index(), RESULT);
        }
    }

    /// Gives each of two ops the results of the other, with their uses. Unlike a replacement of those uses, it keeps
    /// what an analysis knows about the values true.
    pub fn swap_results(&mut self, first: impl Into<Op>, second: impl Into<Op>) {
        let ops = [first.into(), second.into()];
        let [a, b] = ops.map(|op| (self.ops[op].first_result, self.ops[op].result_count));
        for (op, results) in ops.into_iter().zip([b, a]) {
            (self.ops[op].first_result, self.ops[op].result_count) = results;
            for result in self.results(op) {
                self.values[result].owner = op.index() as u32;
            }
        }
    }

    /// Turns an op into one of another kind, in place. Its operands, results and regions stay, as
    /// do the attributes that both kinds declare.
    #[inline]
    pub fn set_def(&mut self, op: impl Into<Op>, def: &'static OpDef) {
        let op = op.into();
        self.note_created(def);
        let (data, count) = (&mut self.ops[op], def.slot_count());
        let old = std::mem::replace(&mut data.def, def);
        data.slot_count = count as u16;
        if count > 0 {
            self.carry_slots(op, old);
        }
    }

    fn carry_slots(&mut self, op: Op, old: &OpDef) {
        let (def, first) = (self.def(op), self.slots.len() as u32);
        for index in 0..def.slot_count() {
            let attr = match old.slot_of(def.slot_key(index).hash) {
                Some(old_index) => self.slot(op, old_index),
                None => def.attrs.get(index).and_then(|attr| attr.default_attr(self)),
            };
            self.slots.push(attr);
        }
        self.ops[op].first_slot = first;
    }

    /// Changes where an op claims to come from.
    pub fn set_loc(&mut self, op: impl Into<Op>, loc: Loc) {
        self.ops[op.into()].loc = loc;
    }

    /// Replaces all operands. Use [`Module::set_operand_groups`] if a group's length changes in an
    /// op with several of variable length.
    pub fn set_operands(&mut self, op: impl Into<Op>, operands: &[Value]) {
        let op = op.into();
        let OpData { first_operand, operand_count, .. } = self.ops[op];
        self.drop_operands(op);
        if operands.len() <= operand_count as usize {
            for (index, &value) in (first_operand as usize..).zip(operands) {
                self.operands[index] = value;
                self.link_use(Use::at(index), value);
            }
        } else {
            self.ops[op].first_operand = self.operands.len() as u32;
            operands.iter().for_each(|&value| self.push_use(op, value));
        }
        self.ops[op].operand_count = operands.len() as u32;
    }

    /// Replaces all operands, given for each declared operand.
    pub fn set_operand_groups(&mut self, op: impl Into<Op>, groups: &[&[Value]]) {
        let op = op.into();
        self.set_operands(op, &groups.iter().flat_map(|group| group.iter().copied()).collect::<Values>());
        self.set_segment_sizes(op, groups.iter().map(|group| group.len()));
    }

    /// Replaces the operands that the declaration calls `name`.
    pub fn set_operand_group(&mut self, op: impl Into<Op>, name: &str, values: &[Value]) {
        let op = op.into();
        let group = self.def(op).operands.iter().position(|operand| operand.name == name);
        self.replace_group(op, group.expect("the op declares this operand"), values);
    }

    pub(crate) fn replace_group(&mut self, op: Op, replaced: usize, values: &[Value]) {
        let group = |index| if index == replaced { values } else { self.operand_group(op, index) };
        let groups: SmallVec<[Values; 4]> = (0..self.def(op).operands.len()).map(|index| group(index).into()).collect();
        self.set_operand_groups(op, &groups.iter().map(|group| &group[..]).collect::<SmallVec<[_; 4]>>());
    }

    #[inline]
    pub(crate) fn set_segment_sizes(&mut self, op: Op, sizes: impl Iterator<Item = usize>) {
        let def = self.def(op);
        if def.has_segments() {
            let sizes = self.dense_array(Type::I32, &sizes.map(|size| size as i64).collect::<Ints>());
            self.set_slot(op, def.attrs.len(), Some(sizes));
        }
    }

    #[inline]
    fn drop_operands(&mut self, op: Op) {
        let count = std::mem::take(&mut self.ops[op].operand_count) as usize;
        let first = self.ops[op].first_operand as usize;
        (first..first + count).for_each(|index| self.unlink_use(Use::at(index)));
    }

    fn nesting_of(&mut self, op: Op) -> Nesting {
        *self.ops[op].nesting.get_or_insert_with(|| self.nestings.push(NestingData::default()))
    }

    /// Adds an empty region after the op's others.
    pub fn add_region(&mut self, op: impl Into<Op>) -> Region {
        let region = self.create_region();
        self.attach_region(op.into(), region);
        region
    }

    /// Adds a region that belongs to no op after the op's others.
    pub fn attach_region(&mut self, op: Op, region: Region) {
        let nesting = self.nesting_of(op);
        self.nestings[nesting].regions.push(region);
        self.regions[region].parent = Some(op);
    }

    /// Adds a successor after the op's others.
    pub fn add_successor(&mut self, op: impl Into<Op>, block: Block) {
        let op = op.into();
        let nesting = self.nesting_of(op);
        let data = &mut self.nestings[nesting];
        let incoming = &mut self.blocks[block].incoming;
        data.edge_positions.push(incoming.len() as u32);
        incoming.push(Edge { branch: op, successor: data.successors.len() as u32 });
        data.successors.push(block);
    }

    /// Redirects the successor at `index`.
    pub fn set_successor(&mut self, op: impl Into<Op>, index: usize, block: Block) {
        let op = op.into();
        let nesting = self.nesting_of(op);
        self.unlink_edge(nesting, index);
        let data = &mut self.nestings[nesting];
        let incoming = &mut self.blocks[block].incoming;
        (data.successors[index], data.edge_positions[index]) = (block, incoming.len() as u32);
        incoming.push(Edge { branch: op, successor: index as u32 });
    }

    /// Replaces the values that a branch passes to its successor at `index`.
    pub fn set_successor_operands(&mut self, op: impl Into<Op>, index: usize, values: &[Value]) {
        self.edit_successor_operands(op, |_, passed| passed[index] = values.into());
    }

    /// Replaces the values that pass along each of some edges, with one edit for each branch.
    pub fn set_edge_operands(&mut self, mut edges: Vec<(Edge, Values)>) {
        edges.sort_by_key(|(edge, _)| edge.branch);
        for edges in edges.chunk_by_mut(|a, b| a.0.branch == b.0.branch) {
            self.edit_successor_operands(edges[0].0.branch, |_, passed| {
                edges.iter_mut().for_each(|(edge, values)| passed[edge.successor as usize] = std::mem::take(values));
            });
        }
    }

    /// Edits the values that a branch passes to each successor. For a switch, one edit takes as long as
    /// any number of them together.
    pub fn edit_successor_operands(&mut self, op: impl Into<Op>, edit: impl FnOnce(&Module, &mut [Values])) {
        let op = op.into();
        let passed = (0..self.successors(op).len()).map(|index| self.successor_operands(op, index).into());
        let mut passed: SmallVec<[Values; 2]> = passed.collect();
        edit(self, &mut passed);
        (self.def(op).branch.expect("the op is a branch").set_operands)(self, op, &passed);
    }

    fn unlink_edge(&mut self, nesting: Nesting, index: usize) {
        let data = &self.nestings[nesting];
        let (incoming, position) = (&mut self.blocks[data.successors[index]].incoming, data.edge_positions[index]);
        incoming.swap_remove(position as usize);
        if let Some(&Edge { branch, successor }) = incoming.get(position as usize) {
            let moved = self.nesting_of(branch);
            self.nestings[moved].edge_positions[successor as usize] = position;
        }
    }

    /// Puts an op at `point`, taking it out of its block if it is in one.
    #[inline]
    pub fn move_op(&mut self, op: impl Into<Op>, point: Point) {
        let op = op.into();
        if point == Point::Before(op) {
            return;
        }
        self.detach(op);
        self.attach(op, point);
    }

    /// Puts an op that is in no block at `point`.
    #[inline(always)]
    pub(crate) fn attach(&mut self, op: Op, point: Point) {
        let block = self.block_of(point);
        let (prev, next) = match point {
            Point::Before(next) => (self.ops[next].prev.replace(op), Some(next)),
            Point::End(_) => (self.blocks[block].last.replace(op), None),
        };
        match prev {
            Some(prev) => self.ops[prev].next = Some(op),
            None => self.blocks[block].first = Some(op),
        }
        let data = &mut self.ops[op];
        (data.parent, data.prev, data.next) = (Some(block), prev, next);
    }

    /// Takes an op out of its block, and keeps it whole.
    #[inline]
    pub fn detach(&mut self, op: impl Into<Op>) {
        let data = &mut self.ops[op.into()];
        let Some(block) = data.parent.take() else { return };
        // The op keeps its own links, so that a walk that stands on it can go on.
        let (prev, next) = (data.prev, data.next);
        match prev {
            Some(prev) => self.ops[prev].next = next,
            None => self.blocks[block].first = next,
        }
        match next {
            Some(next) => self.ops[next].prev = prev,
            None => self.blocks[block].last = prev,
        }
    }

    /// Erases an op with all that it holds. Whatever uses its results must be erased or changed too.
    #[inline]
    pub fn erase(&mut self, op: impl Into<Op>) {
        let op = op.into();
        self.detach(op);
        self.drop_references(op);
    }

    fn drop_references(&mut self, op: Op) {
        self.drop_operands(op);
        self.ops[op].erased = true;
        let Some(nesting) = self.ops[op].nesting else { return };
        for index in 0..self.nestings[nesting].successors.len() {
            self.unlink_edge(nesting, index);
        }
        self.nestings[nesting].successors.clear();
        for region in self.nestings[nesting].regions.clone() {
            let mut next_block = self.entry_block(region);
            while let Some(block) = next_block {
                let mut next = self.first_op(block);
                while let Some(inner) = next {
                    self.drop_references(inner);
                    next = self.next_op(inner);
                }
                next_block = self.next_block(block);
            }
        }
    }
}
