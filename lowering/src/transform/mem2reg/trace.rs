//! Following what each slot holds through a function.

use spirula_dialects::interfaces::{RegionFlow, Wiring};
use spirula_dialects::memref::Store;
use spirula_ir::dominance::DominatorTree;
use spirula_ir::prelude::*;

use super::slots::Slots;

/// What a slot holds at some place.
#[derive(Clone, Copy)]
pub(super) enum Content {
    /// Nothing was written to this slot.
    Unwritten(usize),
    /// The operand of a store. That stays right while values are replaced, as the value would not.
    Stored(Store),
    /// The argument of a join, for the slot at this position in it.
    Argument(usize, usize),
    /// The result of a join, for the slot at this position in it.
    Result(usize, usize),
}

pub(super) enum JoinPoint {
    Block(Block),
    Wiring(Wiring),
}

/// A place that some slots reach with several contents.
pub(super) struct Join {
    pub place: JoinPoint,
    pub slots: Vec<usize>,
    /// What the slots hold on each way in.
    pub arrivals: Vec<(Edge, Vec<Content>)>,
    /// The argument and the result of each slot, once they exist.
    pub received: Vec<(Option<Value>, Option<Value>)>,
}

pub(super) struct Trace {
    pub joins: Vec<Join>,
    /// What each load reads, definitions before uses.
    pub loads: Vec<(Op, Content)>,
}

impl Trace {
    /// Edits nothing, but that it gives a block to an empty region through which slots must pass.
    pub fn of(m: &mut Module, scope: Op, slots: &Slots) -> Trace {
        let contents = (0..slots.slots.len()).map(Content::Unwritten).collect();
        let mut tracer =
            Tracer { slots, contents, overwritten: Vec::new(), trace: Trace { joins: Vec::new(), loads: Vec::new() } };
        for index in 0..m.regions(scope).len() {
            tracer.region(m, m.region(scope, index), None);
        }
        tracer.trace
    }
}

struct Tracer<'s> {
    slots: &'s Slots,
    contents: Vec<Content>,
    /// What `contents` held before each change, to go back when the walk leaves a block.
    overwritten: Vec<(usize, Content)>,
    trace: Trace,
}

impl Tracer<'_> {
    fn set(&mut self, slot: usize, content: Content) {
        self.overwritten.push((slot, std::mem::replace(&mut self.contents[slot], content)));
    }

    fn go_back_to(&mut self, mark: usize) {
        for (slot, content) in self.overwritten.drain(mark..).rev() {
            self.contents[slot] = content;
        }
    }

    fn add_join(&mut self, place: JoinPoint, slots: Vec<usize>) -> usize {
        self.trace.joins.push(Join { place, slots, arrivals: Vec::new(), received: Vec::new() });
        self.trace.joins.len() - 1
    }

    fn arrive(&mut self, join: usize, branch: Op, successor: usize) {
        let join = &mut self.trace.joins[join];
        let contents = join.slots.iter().map(|&slot| self.contents[slot]).collect();
        join.arrivals.push((Edge { branch, successor: successor as u32 }, contents));
    }

    fn leave(&mut self, join: usize, content: fn(usize, usize) -> Content) {
        for column in 0..self.trace.joins[join].slots.len() {
            self.set(self.trace.joins[join].slots[column], content(join, column));
        }
    }

    /// Traces a region, whose yielding terminators lead to the join `exit`, and forgets its writes.
    fn region(&mut self, m: &mut Module, region: Region, exit: Option<usize>) {
        let mark = self.overwritten.len();
        match m.only_block(region) {
            Some(block) => self.block(m, block, exit),
            None => self.graph(m, region, exit),
        }
        self.go_back_to(mark);
    }

    #[inline(never)]
    fn graph(&mut self, m: &mut Module, region: Region, exit: Option<usize>) {
        let tree = DominatorTree::new(m, region);
        let merged = self.slots.merged_at_blocks(m, region, &tree).into_iter().zip(tree.blocks());
        let joins: Vec<Option<usize>> = merged
            .map(|(slots, &block)| (!slots.is_empty()).then(|| self.add_join(JoinPoint::Block(block), slots)))
            .collect();
        let join_at = |block| joins[tree.position(block)?];
        let mut path: Vec<(Block, usize)> = Vec::new();
        for block in tree.preorder() {
            while let Some((_, mark)) = path.pop_if(|(last, _)| !tree.dominates(*last, block)) {
                self.go_back_to(mark);
            }
            path.push((block, self.overwritten.len()));
            if let Some(join) = join_at(block) {
                self.leave(join, Content::Argument);
            }
            self.block(m, block, exit);
            for (successor, &target) in m.block_successors(block).iter().enumerate() {
                if let Some((join, branch)) = join_at(target).zip(m.last_op(block)) {
                    self.arrive(join, branch, successor);
                }
            }
        }
    }

    fn block(&mut self, m: &mut Module, block: Block, exit: Option<usize>) {
        let mut next = m.first_op(block);
        while let Some(op) = next {
            next = m.next_op(op);
            if !m.regions(op).is_empty() {
                self.nested(m, op);
            } else if let Some(exit) = exit.filter(|_| m.has(op, Traits::RETURN_LIKE)) {
                self.arrive(exit, op, 0);
            } else if !m.has(op, Traits::NO_EFFECTS) {
                self.access(m, op);
            }
        }
    }

    #[inline(never)]
    fn access(&mut self, m: &Module, op: Op) {
        match (self.slots.accessed.get(&op), m.cast::<Store>(op)) {
            (Some(&slot), Some(store)) => self.set(slot, Content::Stored(store)),
            (Some(&slot), None) => self.trace.loads.push((op, self.contents[slot])),
            (None, _) => {
                let fresh = self.slots.declared.get(&op).cloned().unwrap_or_default();
                fresh.for_each(|slot| self.set(slot, Content::Unwritten(slot)));
            }
        }
    }

    fn nested(&mut self, m: &mut Module, op: Op) {
        if m.has(op, Traits::ISOLATED) {
            return;
        }
        let joins = self.add_joins(m, op);
        if let Some((first, _)) = joins.filter(|_| RegionFlow::of(m, op) != Some(RegionFlow::Choice)) {
            self.arrive(first, op, 0);
        }
        for index in 0..m.regions(op).len() {
            // A loop's region starts at its own join, and ends at the other, if there are two.
            let ends = joins.map(|(first, last)| if index == 0 { (first, last) } else { (last, first) });
            if let Some((start, _)) = ends.filter(|_| RegionFlow::of(m, op) != Some(RegionFlow::Choice)) {
                self.leave(start, Content::Argument);
            }
            self.region(m, m.region(op, index), ends.map(|(_, end)| end));
        }
        if let Some((_, last)) = joins {
            self.leave(last, Content::Result);
        }
    }

    /// Adds a join for each wiring of an op in which slots are written. Returns the first and the last.
    #[inline(never)]
    fn add_joins(&mut self, m: &mut Module, op: Op) -> Option<(usize, usize)> {
        let written = self.slots.written_inside.get(&op)?;
        for index in 0..m.regions(op).len() {
            let region = m.region(op, index);
            if let Some(terminator) = m.def(op).implicit_terminator.filter(|_| m.entry_block(region).is_none()) {
                Builder::before(m, op).fill_region(region, &[], |b, _| b.create(terminator(), &[], &[]));
            }
        }
        let joins: Vec<usize> =
            Wiring::of(m, op).into_iter().map(|it| self.add_join(JoinPoint::Wiring(it), written.clone())).collect();
        joins.first().copied().zip(joins.last().copied())
    }
}
