//! The loops of a control flow graph as they nest, which decides what threads of a GPU do together.
//!
//! Threads meet at a convergent op if they are in the same trip of each cycle around it. Lifting keeps that, as it
//! finds the same cycles, and places each block once.

use rustc_hash::{FxHashMap, FxHashSet};
use spirula_ir::dominance::reverse_postorder;
use spirula_ir::prelude::*;

use super::loops::components_among;

/// The cycles of a region. A cycle is a largest set of blocks that all reach each other. The cycles inside it are those
/// that remain without the blocks at which it is entered.
#[derive(Default)]
pub struct Cycles {
    /// The reachable blocks. Each cycle's stand together, and only an edge that starts another trip leads backwards.
    pub order: Vec<Block>,
    /// For each cycle, one of its entries and the cycle around it.
    cycles: Vec<(Block, Option<usize>)>,
    /// The innermost cycle of each block that is in one.
    innermost: FxHashMap<Block, usize>,
    entries: FxHashSet<Block>,
}

/// What an edge does to the cycles that a thread is in.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Crossing {
    /// How many it leaves.
    pub left: usize,
    /// Whether it then starts another trip of the innermost that remains.
    pub repeats: bool,
    /// A block that stands for the cycle that it enters, if it enters one.
    pub entered: Option<Block>,
}

impl Cycles {
    /// Finds the cycles of a region that has blocks.
    pub fn of(m: &Module, region: Region) -> Cycles {
        let (mut found, blocks) = (Cycles::default(), reverse_postorder(m, region));
        let reachable: FxHashSet<Block> = blocks.iter().copied().collect();
        let mut pending: Vec<_> = components_among(m, &blocks).into_iter().map(|it| (it, None)).collect();
        while let Some(((members, is_cycle), outer)) = pending.pop() {
            let (placed, cycle) = if is_cycle {
                let (inside, cycle) = (members.iter().copied().collect::<FxHashSet<_>>(), Some(found.cycles.len()));
                let is_outside = |source| reachable.contains(&source) && !inside.contains(&source);
                let (entries, rest): (Vec<_>, Vec<_>) =
                    members.iter().partition(|&&it| m.predecessors(it).any(is_outside));
                found.cycles.push((entries[0], outer));
                found.entries.extend(&entries);
                pending.extend(components_among(m, &rest).into_iter().map(|it| (it, cycle)));
                (entries, cycle)
            } else {
                (members, outer)
            };
            found.innermost.extend(placed.iter().filter_map(|&block| Some((block, cycle?))));
            found.order.extend(placed);
        }
        found
    }

    fn around(&self, block: Block) -> impl Iterator<Item = usize> {
        std::iter::successors(self.innermost.get(&block).copied(), |&cycle| self.cycles[cycle].1)
    }

    /// What the edge from one block to another does.
    pub fn crossing(&self, from: Block, to: Block) -> Crossing {
        let (is_entry, own) = (self.entries.contains(&to), self.innermost.get(&to).copied());
        let repeats = is_entry && self.around(from).any(|cycle| Some(cycle) == own);
        let entered = own.filter(|_| is_entry && !repeats).map(|cycle| self.cycles[cycle]);
        let kept = entered.map_or(own, |(_, outer)| outer);
        let left = self.around(from).take_while(|&cycle| Some(cycle) != kept).count();
        Crossing { left, repeats, entered: entered.map(|(entry, _)| entry) }
    }
}
