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
    /// Computes the tree in nearly linear time, whatever the shape of the graph.
    pub fn new(m: &Module, region: Region) -> DominatorTree {
        let order = reverse_postorder(m, region);
        let positions: FxHashMap<Block, u32> = order.iter().copied().zip(0..).collect();
        let parents = immediate_dominators(m, &order, &positions);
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

const NONE: usize = usize::MAX;

/// The position of each block's immediate dominator, by the algorithm of Lengauer and Tarjan.
fn immediate_dominators(m: &Module, order: &[Block], positions: &FxHashMap<Block, u32>) -> Vec<u32> {
    // The algorithm knows blocks by their number in a depth-first preorder.
    let (mut numbers, mut visited, mut parents) = (vec![NONE; order.len()], Vec::new(), Vec::new());
    let mut pending = Vec::from_iter(order.first().map(|_| (0, 0)));
    while let Some((position, parent)) = pending.pop() {
        if numbers[position] == NONE {
            let successors = m.block_successors(order[position]).iter();
            pending.extend(successors.map(|next| (positions[next] as usize, visited.len())));
            numbers[position] = visited.len();
            visited.push(position);
            parents.push(parent);
        }
    }
    let count = visited.len();
    let mut forest =
        Forest { links: vec![NONE; count], best: (0..count).collect(), semis: (0..count).collect(), path: Vec::new() };
    // Each block heads a linked list of those that it is the semidominator of.
    let (mut first_waiting, mut next_waiting, mut dominators) = (vec![NONE; count], vec![NONE; count], vec![0; count]);
    for node in (1..count).rev() {
        for source in m.predecessors(order[visited[node]]).filter_map(|source| positions.get(&source)) {
            let best = forest.best_above(numbers[*source as usize]);
            forest.semis[node] = forest.semis[node].min(forest.semis[best]);
        }
        next_waiting[node] = std::mem::replace(&mut first_waiting[forest.semis[node]], node);
        forest.links[node] = parents[node];
        let mut waiting = std::mem::replace(&mut first_waiting[parents[node]], NONE);
        while waiting != NONE {
            let best = forest.best_above(waiting);
            dominators[waiting] = if forest.semis[best] < forest.semis[waiting] { best } else { parents[node] };
            waiting = next_waiting[waiting];
        }
    }
    for node in (1..count).filter(|&node| dominators[node] != forest.semis[node]).collect::<Vec<_>>() {
        dominators[node] = dominators[dominators[node]];
    }
    numbers.into_iter().map(|node| visited[dominators[node]] as u32).collect()
}

/// The part of the depth-first tree that has been handled, with its paths compressed.
struct Forest {
    links: Vec<usize>,
    /// The node with the lowest semidominator between each node and the one that it links to.
    best: Vec<usize>,
    semis: Vec<usize>,
    path: Vec<usize>,
}

impl Forest {
    /// The node with the lowest semidominator on the way from `node` up to, but not including, its root.
    fn best_above(&mut self, node: usize) -> usize {
        let mut top = node;
        while self.links[top] != NONE && self.links[self.links[top]] != NONE {
            self.path.push(top);
            top = self.links[top];
        }
        while let Some(lower) = self.path.pop() {
            let upper = self.links[lower];
            if self.semis[self.best[upper]] < self.semis[self.best[lower]] {
                self.best[lower] = self.best[upper];
            }
            self.links[lower] = self.links[upper];
        }
        self.best[node]
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::builtin::Unregistered;
    use crate::{Builder, Loc, Point, Registry};

    /// On every graph of four blocks, a block dominates those that cannot be reached without it.
    #[test]
    fn the_tree_agrees_with_the_definition() {
        for edges in 0..1 << 12 {
            let mut m = Module::new(Registry::default());
            let region = m.create_region();
            let blocks = [(); 4].map(|()| m.append_block(region, &[]));
            for (source, &block) in blocks.iter().enumerate() {
                let targets: Vec<Block> =
                    (1..4).filter(|target| edges >> (3 * source + target - 1) & 1 == 1).map(|it| blocks[it]).collect();
                let name = m.name("test.branch");
                Unregistered::build(
                    &mut Builder::new(&mut m, Point::End(block), Loc::UNKNOWN),
                    &[],
                    name,
                    &targets,
                    &[],
                );
            }
            let tree = DominatorTree::new(&m, region);
            for &avoided in tree.blocks() {
                let reached = postorder_from(&m, blocks[..1].iter().copied(), &mut FxHashSet::from_iter([avoided]));
                assert!(
                    blocks.iter().all(|&block| tree.dominates(avoided, block) != reached.contains(&block)),
                    "{edges:b}"
                );
            }
        }
    }
}
