//! Turns a function's selections and loops into regions, innermost first.
//!
//! A binary lets a block leave several constructs at once, as `break` and `continue` do, and lets a
//! value be used after the construct that defines it. A region allows neither. So every way out
//! goes through the region's merge block, which yields flags that say where to go next, and the
//! values that are needed there.

use rustc_hash::FxHashMap;
use spirula_dialects::spirv;
use spirula_ir::dominance::DominatorTree;
use spirula_ir::prelude::*;

/// How deeply constructs may nest, which leaves room in the text for the types inside them.
const MAX_DEPTH: usize = MAX_NESTING - 50;

/// What a merge instruction declares. A block that nothing reaches is `None`.
pub struct Construct {
    pub loc: Loc,
    pub is_loop: bool,
    pub control: Attr,
    pub header: Block,
    pub merge: Option<Block>,
    pub continuation: Option<Block>,
}

impl Construct {
    fn targets(&self) -> impl Iterator<Item = Block> {
        self.merge.into_iter().chain(self.continuation)
    }

    fn error(&self, message: &str) -> Diagnostic {
        Diagnostic::error(
            self.loc,
            format!("the {} declared here {message}", if self.is_loop { "loop" } else { "selection" }),
        )
    }
}

/// Nests the blocks of a function's body. Each construct is listed after those around it.
pub fn nest(b: &mut Builder, body: Region, prelude_end: Op, constructs: &[Construct]) -> Result<()> {
    let mut nester = Nester { b, prelude_end, constants: FxHashMap::default(), blocks: SideTable::new() };
    (nester.b.blocks(body).enumerate().collect::<Vec<_>>())
        .into_iter()
        .for_each(|(at, it)| nester.blocks[it].position = at);
    constructs.iter().flat_map(Construct::targets).for_each(|target| nester.blocks[target].outer_uses += 1);
    for construct in constructs.iter().rev() {
        construct.targets().for_each(|target| nester.blocks[target].outer_uses -= 1);
        nester.b.loc = construct.loc;
        nester.collapse(construct)?;
    }
    join_chains(b, body, &[]);
    Ok(())
}

#[derive(Clone, Default)]
struct BlockState {
    /// Its place in the binary.
    position: usize,
    /// How many constructs that are still to come have it as their merge block or continue target.
    outer_uses: usize,
    /// How deeply the ops in it nest.
    depth: usize,
}

struct Nester<'b, 'm> {
    b: &'b mut Builder<'m>,
    prelude_end: Op,
    constants: FxHashMap<(Type, Option<Attr>), Value>,
    blocks: SideTable<Block, BlockState>,
}

impl Nester<'_, '_> {
    /// A constant at the start of the function, or an undefined value.
    fn constant(&mut self, ty: Type, value: Option<Attr>) -> Value {
        *self.constants.entry((ty, value)).or_insert_with(|| {
            self.b.at(Point::Before(self.prelude_end), |b| match value {
                Some(value) => spirv::Constant::build(b, value, ty).constant(b),
                None => spirv::Undef::build(b, ty).result(b),
            })
        })
    }

    fn undefined_arguments(&mut self, block: Block) -> Values {
        self.b.types_of(self.b.arguments(block)).into_iter().map(|ty| self.constant(ty, None)).collect()
    }

    fn branch_at_end(&mut self, block: Block, target: Block, values: &[Value]) {
        self.b.at(Point::End(block), |b| spirv::Branch::build(b, values, target));
    }

    /// Replaces a construct with an op at the end of its header, and a branch to what follows it.
    fn collapse(&mut self, construct: &Construct) -> Result<()> {
        let header = construct.header;
        let def = if construct.is_loop { spirv::Loop::DEF } else { spirv::Selection::DEF };
        let op = self.b.create_op(def, construct.loc, &[], &[]);
        self.b.set_slot(op, 0, Some(construct.control));
        let region = self.b.region(op, 0);
        let entry = self.b.append_block(region, &[]);
        let first = if construct.is_loop { self.move_loop_header(header, region, entry) } else { entry };
        if let Some(end) = self.b.last_op(header) {
            self.b.move_op(end, Point::End(entry));
        }
        self.b.move_op(op, Point::End(header));

        let exits = self.gather(construct, region, first)?;
        let latch = construct.is_loop.then(|| self.close_loop(construct, region, first));
        let merge = self.b.append_block(region, &[]);
        let mut yielded = self.funnel(region, merge, &exits);
        let routed = yielded.len();
        let escaping = self.export(op, merge, &mut yielded);
        self.b.at(Point::End(merge), |b| spirv::Merge::build(b, &yielded));
        let types = self.b.types_of(&yielded);
        self.b.reset_results(op, &types);
        let results = self.b.results(op).to_values();
        for (value, &result) in escaping.into_iter().zip(&results[routed..]) {
            self.b.replace_uses_if(value, result, |m, at| !m.contains(op, m.user(at)));
        }
        self.dispatch(header, &exits, &results[..routed]);
        join_chains(self.b, region, &[Some(first), latch, Some(merge)]);
        Ok(())
    }

    /// Moves what a loop's header holds into the region. The block itself stays, as other
    /// constructs may name it, and passes its arguments on.
    fn move_loop_header(&mut self, header: Block, region: Region, entry: Block) -> Block {
        let outer = Values::from_slice(self.b.arguments(header));
        let types = self.b.types_of(&outer);
        let inner = self.b.append_block(region, &types);
        for (index, &argument) in outer.iter().enumerate() {
            let replacement = self.b.arguments(inner)[index];
            self.b.replace_all_uses(argument, replacement);
        }
        while let Some(op) = self.b.first_op(header) {
            self.b.move_op(op, Point::End(inner));
        }
        self.branch_at_end(entry, inner, &outer);
        inner
    }

    /// Moves the construct's blocks into its region, and returns the blocks that they leave it for.
    fn gather(&mut self, construct: &Construct, region: Region, first: Block) -> Result<Vec<Block>> {
        let (mut members, mut exits, mut pending) = (Vec::new(), Vec::new(), vec![first]);
        while let Some(block) = pending.pop() {
            for next in self.b.block_successors(block).to_vec() {
                if next == construct.header && construct.is_loop || self.b.block_region(next) == Some(region) {
                } else if next == construct.header {
                    return Err(construct.error("branches back to its header"));
                } else if Some(next) == construct.merge || self.blocks[next].outer_uses > 0 {
                    exits.extend(Some(next).filter(|next| !exits.contains(next)));
                } else {
                    self.b.move_block(next, region, None);
                    members.push(next);
                    pending.push(next);
                }
            }
        }
        members.sort_by_key(|&block| self.blocks[block].position);
        members.iter().for_each(|&block| self.b.move_block(block, region, None));
        if members
            .iter()
            .flat_map(|&block| self.b.predecessors(block))
            .any(|from| self.b.block_region(from) != Some(region))
        {
            return Err(construct.error("is entered other than through its header"));
        }
        let depth = 1 + members.iter().map(|&block| self.blocks[block].depth).max().unwrap_or(0);
        self.blocks[construct.header].depth = depth;
        if depth > MAX_DEPTH {
            return Err(construct.error(&format!("holds others that nest more than {MAX_DEPTH} deep")));
        }
        // The last exit needs no flag, and is where the code around the construct goes on.
        exits.sort_by_key(|&exit| Some(exit) == construct.merge);
        Ok(exits)
    }

    fn edges_within(&self, region: Region, target: Block) -> Vec<Edge> {
        self.b
            .incoming(target)
            .iter()
            .copied()
            .filter(|edge| self.b.parent_region(edge.branch) == Some(region))
            .collect()
    }

    /// Points the back edges at the inner header, and returns the continue block, which it makes
    /// if the header is its own or nothing reaches it.
    fn close_loop(&mut self, construct: &Construct, region: Region, first: Block) -> Block {
        let declared = construct.continuation.filter(|&it| self.b.block_region(it) == Some(region));
        let back_edges = self.edges_within(region, construct.header);
        let latch = declared.unwrap_or_else(|| {
            let types = if back_edges.is_empty() { Types::new() } else { self.b.types_of(self.b.arguments(first)) };
            let latch = self.b.append_block(region, &types);
            let values =
                if types.is_empty() { self.undefined_arguments(first) } else { self.b.arguments(latch).into() };
            self.branch_at_end(latch, first, &values);
            latch
        });
        self.b.move_block(latch, region, None);
        for edge in back_edges {
            self.b.set_successor(edge.branch, edge.successor as usize, if declared.is_some() { first } else { latch });
        }
        latch
    }

    /// Sends every edge that leaves the region to its merge block. Returns what that then has: a
    /// flag for each exit but the last, and the arguments of each.
    fn funnel(&mut self, region: Region, merge: Block, exits: &[Block]) -> Values {
        let edges: Vec<_> = exits
            .iter()
            .enumerate()
            .flat_map(|(exit, &it)| self.edges_within(region, it).into_iter().map(move |edge| (exit, edge)))
            .collect();
        let mut sent = Vec::new();
        for (taken, edge @ Edge { branch, successor }) in edges {
            let flag = |exit| if exit == taken { Attr::TRUE } else { Attr::FALSE };
            let mut passed: Values =
                (0..exits.len() - 1).map(|exit| self.constant(Type::I1, Some(flag(exit)))).collect();
            for (exit, &block) in exits.iter().enumerate() {
                match exit == taken {
                    true => passed.extend_from_slice(self.b.successor_operands(branch, successor as usize)),
                    false => passed.extend(self.undefined_arguments(block)),
                }
            }
            self.b.set_successor(branch, successor as usize, merge);
            sent.push((edge, passed));
        }
        let received = match &mut sent[..] {
            [] => Values::new(),
            // What a lone edge passes dominates the merge block, which so needs no arguments.
            [(_, passed)] => std::mem::take(passed),
            [(_, passed), ..] => self
                .b
                .types_of(&passed[..])
                .into_iter()
                .map(|ty| self.b.add_argument(merge, ty, Loc::UNKNOWN))
                .collect(),
        };
        self.b.set_edge_operands(sent);
        received
    }

    /// Adds the values that are used after the construct to `yielded`, and returns them.
    fn export(&mut self, op: Op, merge: Block, yielded: &mut Values) -> Vec<Value> {
        let tree = DominatorTree::new(self.b, self.b.region(op, 0));
        let mut escaping = Vec::new();
        // Users come before their operands, as a user that is copied out makes those escape.
        for &block in tree.blocks().iter().rev() {
            let results = self.b.ops(block).flat_map(|inner| self.b.results(inner));
            for value in self.b.arguments(block).iter().copied().chain(results).collect::<Vec<_>>().into_iter().rev() {
                if self.b.users(value).all(|user| self.b.contains(op, user)) {
                    continue;
                }
                // A shader's phis cannot hold pointers, so an address is computed again.
                if let Some(chain) = self.b.defined_by::<spirv::AccessChain>(value) {
                    let after = self.b.after(op);
                    let copy = self.b.at(after, |b| b.clone_op(chain, &mut Mapping::new()));
                    let copy = self.b.result(copy, 0);
                    self.b.replace_uses_if(value, copy, |m, at| !m.contains(op, m.user(at)));
                } else {
                    escaping.push(value);
                    yielded.push(if tree.dominates(block, merge) {
                        value
                    } else {
                        self.carry(value, block, merge, &tree)
                    });
                }
            }
        }
        escaping
    }

    /// Passes a value of `block` to the merge block on the edges that have it.
    fn carry(&mut self, value: Value, block: Block, merge: Block, tree: &DominatorTree) -> Value {
        let ty = self.b.ty(value);
        let mut sent = Vec::new();
        for edge @ Edge { branch, successor } in self.b.incoming(merge).to_vec() {
            let has_it = self.b.parent_block(branch).is_some_and(|from| tree.dominates(block, from));
            let mut passed = Values::from_slice(self.b.successor_operands(branch, successor as usize));
            passed.push(if has_it { value } else { self.constant(ty, None) });
            sent.push((edge, passed));
        }
        self.b.set_edge_operands(sent);
        self.b.add_argument(merge, ty, Loc::UNKNOWN)
    }

    /// Ends the header with branches to the exit that the flags name.
    fn dispatch(&mut self, header: Block, exits: &[Block], results: &[Value]) {
        let (flags, mut arguments) = results.split_at(exits.len().saturating_sub(1));
        let mut from = header;
        for (index, &exit) in exits.iter().enumerate() {
            let passed = arguments.split_off(..self.b.arguments(exit).len()).unwrap_or_default();
            match flags.get(index) {
                Some(&flag) => {
                    let next = self.block_after(from);
                    self.b.at(Point::End(from), |b| spirv::BranchConditional::build(b, flag, passed, &[], exit, next));
                    from = next;
                }
                None => return self.branch_at_end(from, exit, passed),
            }
        }
        let dead_end = self.block_after(header);
        self.branch_at_end(header, dead_end, &[]);
        self.b.at(Point::End(dead_end), spirv::Unreachable::build);
    }

    fn block_after(&mut self, block: Block) -> Block {
        let (region, next) =
            (self.b.block_region(block).expect("the block is in the function"), self.b.next_block(block));
        let new = self.b.create_block(&[]);
        self.b.move_block(new, region, next);
        self.blocks[new].position = self.blocks[block].position;
        new
    }
}

/// Joins each block with the one that it alone goes to, unless that is one of `kept`.
fn join_chains(b: &mut Builder, region: Region, kept: &[Option<Block>]) {
    let mut next = b.entry_block(region);
    while let Some(block) = next {
        let joinable = b.terminator(block).and_then(|end| b.cast::<spirv::Branch>(end)).filter(|branch| {
            let target = branch.target(b);
            // An entry block may not end with `spirv.Unreachable`.
            let is_dead_end = b.terminator(target).is_some_and(|end| b.is::<spirv::Unreachable>(end));
            b.incoming(target).len() == 1 && target != block && !kept.contains(&Some(target)) && !is_dead_end
        });
        match joinable {
            Some(branch) => {
                let (target, values) = (branch.target(b), branch.target_operands(b));
                b.erase(branch);
                b.inline_block(target, Point::End(block), &values);
            }
            None => next = b.next_block(block),
        }
    }
}
