//! Simplifying regions that have several blocks.

use rustc_hash::FxHashSet;

use super::twins::merge_twin_blocks;
use crate::{Block, Builder, Definition, Module, Op, Region, Value, Values};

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
        let mut changed = self.stop_passing_dead_values(region, &live);
        let mut next_block = self.entry_block(region);
        while let Some(block) = next_block {
            let dead: Vec<Op> = self.ops(block).rev().filter(|op| !live.ops.contains(op)).collect();
            dead.iter().for_each(|&op| self.erase(op));
            let kept: Vec<bool> = self.arguments(block).iter().map(|it| live.values.contains(it)).collect();
            if kept.contains(&false) {
                self.retain_arguments(block, |index| kept[index]);
                changed = true;
            }
            changed |= !dead.is_empty();
            next_block = self.next_block(block);
        }
        changed
    }

    /// Removes what the branches of a region pass for arguments that are not `live`, and returns whether
    /// there was any.
    fn stop_passing_dead_values(&mut self, region: Region, live: &Liveness) -> bool {
        let is_live = |argument: &Value| live.values.contains(argument);
        let shrinking = self.blocks(region).filter(|&block| !self.arguments(block).iter().all(is_live));
        let mut branches: Vec<Op> = shrinking.flat_map(|block| self.incoming(block)).map(|edge| edge.branch).collect();
        branches.sort_unstable();
        branches.dedup();
        for &branch in &branches {
            self.edit_successor_operands(branch, |m, passed| {
                for (values, &target) in passed.iter_mut().zip(m.successors(branch)) {
                    let mut arguments = m.arguments(target).iter();
                    values.retain(|_| arguments.next().is_some_and(is_live));
                }
            });
            self.modified(branch);
        }
        !branches.is_empty()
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
