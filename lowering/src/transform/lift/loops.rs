//! Finding the loops of a control flow graph, and giving each a single entry.

use std::collections::BTreeSet;

use rustc_hash::{FxHashMap, FxHashSet};
use spirula_dialects::arith::ArithBuild;
use spirula_dialects::cf::{self, CfBuild, Jump};
use spirula_dialects::ub;
use spirula_ir::prelude::*;

use crate::transform::components::{components, is_cycle};

/// A set of blocks that all reach each other, and that is entered only at its header.
pub(super) struct Loop {
    /// How many edges lead from inside to the header.
    pub back_edges: usize,
    /// The edge that leaves the loop, if there is just one.
    pub only_exit: Option<Edge>,
}

/// The loops of one region, by their headers.
#[derive(Default)]
pub(super) struct Loops {
    pub by_header: FxHashMap<Block, Loop>,
    /// For each block in a loop, the header of the innermost that it is in and does not head.
    pub parents: FxHashMap<Block, Block>,
}

impl Loops {
    /// A loop's inner loops are the cycles that remain without its header.
    pub fn find(b: &mut Builder, region: Region) -> Result<Loops> {
        let mut loops = Loops::default();
        let mut pending = vec![(b.blocks(region).collect::<Vec<_>>(), None, 0)];
        while let Some((blocks, parent, depth)) = pending.pop() {
            for (mut members, _) in components_among(b, &blocks).into_iter().filter(|&(_, is_cycle)| is_cycle) {
                let header = single_entry(b, region, &members);
                members.retain(|&member| member != header);
                ensure!(b, end_of(b, header), depth < MAX_NESTING, "is in loops that nest deeper than {MAX_NESTING}");
                loops.parents.extend(parent.map(|parent| (header, parent)));
                loops.parents.extend(members.iter().map(|&member| (member, header)));
                loops.by_header.insert(header, Loop { back_edges: 0, only_exit: None });
                pending.push((members, Some(header), depth + 1));
            }
        }
        loops.count_edges(b, region);
        Ok(loops)
    }

    /// The headers of the loops that a block is in, innermost first.
    fn around(&self, block: Block) -> impl Iterator<Item = Block> {
        let innermost =
            if self.by_header.contains_key(&block) { Some(block) } else { self.parents.get(&block).copied() };
        std::iter::successors(innermost, |header| self.parents.get(header).copied())
    }

    fn count_edges(&mut self, m: &Module, region: Region) {
        let mut exits: FxHashMap<Block, (Edge, usize)> = FxHashMap::default();
        for block in m.blocks(region) {
            for (successor, target) in (0..).zip(m.block_successors(block)) {
                let is_back_edge = self.around(block).any(|header| header == *target);
                let stays_in = if is_back_edge { Some(target) } else { self.parents.get(target) };
                for left in self.around(block).take_while(|header| Some(header) != stays_in) {
                    exits.entry(left).or_insert((Edge { branch: end_of(m, block), successor }, 0)).1 += 1;
                }
                if let Some(repeated) = self.by_header.get_mut(target).filter(|_| is_back_edge) {
                    repeated.back_edges += 1;
                }
            }
        }
        for (header, found) in &mut self.by_header {
            found.only_exit = exits.get(header).filter(|(_, count)| *count == 1).map(|&(edge, _)| edge);
        }
    }
}

fn end_of(m: &Module, block: Block) -> Op {
    m.last_op(block).expect("the block has a terminator")
}

/// The largest sets of `blocks` that all reach each other by way of `blocks` alone, and whether each is a cycle. A set
/// comes after all that it leads to.
pub(super) fn components_among(m: &Module, blocks: &[Block]) -> Vec<(Vec<Block>, bool)> {
    let positions: FxHashMap<Block, usize> = blocks.iter().copied().zip(0..).collect();
    let successors =
        |&block| m.block_successors(block).iter().filter_map(|next| positions.get(next).copied()).collect();
    let edges: Vec<Vec<usize>> = blocks.iter().map(successors).collect();
    let describe = |set: Vec<usize>| (set.iter().map(|&position| blocks[position]).collect(), is_cycle(&edges, &set));
    components(&edges).into_iter().map(describe).collect()
}

/// The block at which a cycle is entered. If there are several, all edges to them are led through a
/// new block, which is told where to go on.
fn single_entry(b: &mut Builder, region: Region, members: &[Block]) -> Block {
    let inside: FxHashSet<Block> = members.iter().copied().collect();
    let is_entry = |&block: &Block| b.predecessors(block).any(|source| !inside.contains(&source));
    let entries: Vec<Block> = members.iter().copied().filter(is_entry).collect();
    if let [only] = entries[..] {
        return only;
    }
    let arguments = entries.iter().flat_map(|&entry| b.arguments(entry));
    let types: Types = std::iter::once(Type::I32).chain(b.types_of(arguments)).collect();
    let dispatcher = b.append_block(region, &types);
    let (mut cases, mut shares, mut first) = (Vec::new(), FxHashMap::default(), 1);
    for (number, &entry) in (0..).zip(&entries) {
        let own = first..first + b.arguments(entry).len();
        first = own.end;
        cases.push((number as u128, Jump::new(entry, &b.arguments(dispatcher)[own.clone()])));
        shares.insert(entry, (number, own));
    }
    let branches: BTreeSet<Op> = entries.iter().flat_map(|&entry| b.incoming(entry)).map(|edge| edge.branch).collect();
    for branch in branches {
        b.go_before(branch);
        cf::redirect(b, branch, |b, jump| {
            let (number, own) = shares.get(&jump.target)?;
            let mut arguments = Values::from_elem(b.const_int(Type::I32, *number), 1);
            arguments.extend(types[1..own.start].iter().map(|&ty| ub::Poison::build(b, ty).result(b)));
            arguments.extend_from_slice(&jump.arguments);
            arguments.extend(types[own.end..].iter().map(|&ty| ub::Poison::build(b, ty).result(b)));
            Some(Jump { target: dispatcher, arguments })
        });
    }
    let ((_, last), selector) = (cases.pop().expect("a reachable cycle has an entry"), b.arguments(dispatcher)[0]);
    b.at(Point::End(dispatcher), |b| b.switch(selector, &last, &cases));
    dispatcher
}
