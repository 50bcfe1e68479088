//! Which blocks of a region every path to another must pass.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::{Block, Module, Region};

/// The blocks that the entry reaches, each before its successors but for back edges.
pub fn reverse_postorder(m: &Module, region: Region) -> Vec<Block> {
    postorder_from(m, m.entry_block(region).into_iter(), &mut FxHashSet::default()).into_iter().rev().collect()
}

/// All blocks of a region: the reachable ones so that definitions precede uses, then the others.
pub fn definitions_first(m: &Module, region: Region) -> Vec<Block> {
    let mut seen = FxHashSet::default();
    let reachable = postorder_from(m, m.entry_block(region).into_iter(), &mut seen);
    let unreachable = postorder_from(m, m.blocks(region), &mut seen);
    reachable.into_iter().rev().chain(unreachable.into_iter().rev()).collect()
}

fn postorder_from(m: &Module, starts: impl Iterator<Item = Block>, seen: &mut FxHashSet<Block>) -> Vec<Block> {
    let (mut order, mut stack) = (Vec::new(), Vec::new());
    for start in starts {
        stack.extend(seen.insert(start).then(|| (start, m.block_successors(start).iter().rev())));
        while let Some((block, successors)) = stack.last_mut() {
            match successors.find(|&&next| seen.insert(next)) {
                Some(&next) => stack.push((next, m.block_successors(next).iter().rev())),
                None => {
                    order.push(*block);
                    stack.pop();
                }
            }
        }
    }
    order
}

/// The dominator tree of one region's reachable blocks.
#[derive(Clone, Debug, Default)]
pub struct DominatorTree {
    /// The blocks in reverse postorder; the other tables go by position in it.
    order: Vec<Block>,
    positions: FxHashMap<Block, u32>,
    parents: Vec<u32>,
    /// The first number and the count of each subtree, in a preorder of the tree.
    subtrees: Vec<(u32, u32)>,
}

impl DominatorTree {
    /// Computes the tree by the iteration of Cooper, Harvey and Kennedy.
    pub fn new(m: &Module, region: Region) -> DominatorTree {
        const UNKNOWN: u32 = u32::MAX;
        let order = reverse_postorder(m, region);
        let positions: FxHashMap<Block, u32> = order.iter().copied().zip(0..).collect();
        let mut parents: Vec<u32> = (0..order.len()).map(|at| if at == 0 { 0 } else { UNKNOWN }).collect();
        let (mut changed, mut sources) = (true, Vec::new());
        while std::mem::take(&mut changed) {
            for (at, &block) in order.iter().enumerate().skip(1) {
                sources.extend(m.predecessors(block).filter_map(|source| positions.get(&source).copied()));
                // Deepest first, so that many exits from one chain climb it once between them.
                sources.sort_unstable_by(|a, b| b.cmp(a));
                let common =
                    sources.drain(..).filter(|&source| parents[source as usize] != UNKNOWN).reduce(|mut a, mut b| {
                        while a != b {
                            (a, b) = (a.min(b), parents[a.max(b) as usize]);
                        }
                        a
                    });
                let common = common.expect("a block follows one of its predecessors");
                changed |= std::mem::replace(&mut parents[at], common) != common;
            }
        }
        let mut subtrees = vec![(0, 1); order.len()];
        for at in (1..order.len()).rev() {
            subtrees[parents[at] as usize].1 += subtrees[at].1;
        }
        let mut next_free = vec![1; order.len()];
        for at in 1..order.len() {
            let first = next_free[parents[at] as usize];
            next_free[parents[at] as usize] += subtrees[at].1;
            (subtrees[at].0, next_free[at]) = (first, first + 1);
        }
        DominatorTree { order, positions, parents, subtrees }
    }

    /// The reachable blocks in reverse postorder, so each after its dominators.
    pub fn blocks(&self) -> &[Block] {
        &self.order
    }

    /// The reachable blocks in a preorder of the tree, so each directly before those it dominates.
    pub fn preorder(&self) -> Vec<Block> {
        let mut blocks = self.order.clone();
        self.order.iter().zip(&self.subtrees).for_each(|(&block, &(number, _))| blocks[number as usize] = block);
        blocks
    }

    /// A reachable block's position in [`DominatorTree::blocks`].
    pub fn position(&self, block: Block) -> Option<usize> {
        self.positions.get(&block).map(|&at| at as usize)
    }

    /// The closest other block that dominates a reachable block.
    pub fn immediate_dominator(&self, block: Block) -> Option<Block> {
        self.position(block).filter(|&at| at > 0).map(|at| self.order[self.parents[at] as usize])
    }

    /// Whether every path to `b` passes `a`. A block dominates itself and all unreachable blocks.
    pub fn dominates(&self, a: Block, b: Block) -> bool {
        let Some(b) = self.position(b) else { return true };
        self.position(a).is_some_and(|a| self.subtrees[b].0.wrapping_sub(self.subtrees[a].0) < self.subtrees[a].1)
    }
}
