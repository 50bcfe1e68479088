//! Simplifying regions that have several blocks.

use rustc_hash::FxHashSet;

use super::twins::merge_twin_blocks;
use crate::{Block, Builder, Definition, Edge, Module, Op, Region, Value, Values};

/// What the greedy driver does to regions with several blocks. It always erases unreachable blocks.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum RegionSimplification {
    /// Nothing more.
    Disabled,
    /// It removes block arguments and ops that only feed each other.
    Normal,
    /// It also replaces a block argument with the value that every branch passes for it, and merges the
    /// blocks of a function that do the same.
    Aggressive,
}

pub(super) fn simplify(b: &mut Builder, region: Region, level: RegionSimplification) -> bool {
    if level == RegionSimplification::Disabled {
        return false;
    }
    let mut changed = b.erase_unreachable_blocks(region);
    if level == RegionSimplification::Aggressive {
        changed |= merge_twin_blocks(b, region);
        changed |= forward_uniform_arguments(b, region);
    }
    changed | b.erase_dead_values(region)
}

impl Builder<'_> {
    /// Erases the blocks that no path from the entry reaches, and returns whether there were any.
    pub fn erase_unreachable_blocks(&mut self, region: Region) -> bool {
        let mut pending: Vec<Block> = self.entry_block(region).into_iter().collect();
        let mut reached: FxHashSet<Block> = pending.iter().copied().collect();
        while let Some(block) = pending.pop() {
            pending.extend(self.block_successors(block).iter().filter(|&&next| reached.insert(next)));
        }
        pending.extend(self.blocks(region).filter(|block| !reached.contains(block)));
        pending.iter().for_each(|&block| self.erase_block(block));
        !pending.is_empty()
    }

    /// Erases the ops and block arguments of a region that no effect depends on, even if they form
    /// a cycle. Returns whether there were any.
    pub fn erase_dead_values(&mut self, region: Region) -> bool {
        let live = Liveness::of(self, region);
        let mut changed = false;
        let mut next_block = self.entry_block(region);
        while let Some(block) = next_block {
            let dead: Vec<Op> = self.ops(block).rev().filter(|op| !live.ops.contains(op)).collect();
            dead.iter().for_each(|&op| self.erase(op));
            let kept: Vec<bool> = self.arguments(block).iter().map(|it| live.values.contains(it)).collect();
            if kept.contains(&false) {
                self.retain_block_arguments(block, &kept);
                changed = true;
            }
            changed |= !dead.is_empty();
            next_block = self.next_block(block);
        }
        changed
    }

    /// Removes the arguments that are not `kept`, from a block and from the branches to it.
    fn retain_block_arguments(&mut self, block: Block, kept: &[bool]) {
        for index in 0..self.incoming(block).len() {
            let Edge { branch, successor } = self.incoming(block)[index];
            let passed = self.successor_operands(branch, successor as usize).iter().zip(kept);
            let passed: Values = passed.filter_map(|(&value, &keep)| keep.then_some(value)).collect();
            self.set_successor_operands(branch, successor as usize, &passed);
            self.modified(branch);
        }
        self.retain_arguments(block, |index| kept[index]);
    }
}

/// Whether all that reaches a block's arguments is known: branches that say what they pass.
pub(super) fn has_known_inputs(m: &Module, block: Block) -> bool {
    m.prev_block(block).is_some() && m.incoming(block).iter().all(|edge| m.def(edge.branch).branch.is_some())
}

/// The values that the branches to a block pass for its argument at `index`.
fn inputs(m: &Module, block: Block, index: usize) -> impl Iterator<Item = Value> {
    m.incoming(block)
        .iter()
        .filter_map(move |edge| m.successor_operands(edge.branch, edge.successor as usize).get(index))
        .copied()
}

fn forward_uniform_arguments(b: &mut Builder, region: Region) -> bool {
    let mut changed = false;
    for block in b.blocks(region).filter(|&block| has_known_inputs(b, block)).collect::<Vec<_>>() {
        for (index, argument) in Values::from(b.arguments(block)).into_iter().enumerate() {
            let others = || inputs(b, block, index).filter(|&input| input != argument);
            let only = others().next().filter(|&first| others().all(|input| input == first));
            if let Some(only) = only.filter(|_| b.is_used(argument)) {
                b.replace_all_uses(argument, only);
                changed = true;
            }
        }
    }
    changed
}

/// The ops directly in a region that must stay, and the values that they need.
#[derive(Default)]
struct Liveness {
    ops: FxHashSet<Op>,
    values: FxHashSet<Value>,
    pending: Vec<Value>,
}

impl Liveness {
    fn of(m: &Module, region: Region) -> Liveness {
        let mut live = Liveness::default();
        for block in m.blocks(region) {
            if !has_known_inputs(m, block) {
                live.pending.extend(m.arguments(block));
            }
            m.ops(block).filter(|&op| !m.is_removable(op)).for_each(|op| live.keep(m, op));
        }
        while let Some(value) = live.pending.pop() {
            if m.defining_region(value) == Some(region) && live.values.insert(value) {
                match m.definition(value) {
                    Definition::Result(op, _) => live.keep(m, op),
                    Definition::Argument(block, index) => live.pending.extend(inputs(m, block, index)),
                }
            }
        }
        live
    }

    fn keep(&mut self, m: &Module, op: Op) {
        if !self.ops.insert(op) {
            return;
        }
        // What a branch passes on is needed only if the argument that takes it is.
        let (operands, mut start) = (m.operands(op), 0);
        if let Some(branch) = m.def(op).branch {
            for passed in (0..m.successors(op).len()).map(|index| (branch.operands)(m, op, index)) {
                self.pending.extend(&operands[start.min(passed.start)..passed.start]);
                start = start.max(passed.end);
            }
        }
        self.pending.extend(&operands[start..]);
        self.pending.extend(m.descendants(op).flat_map(|inner| m.operands(inner)));
    }
}
