//! Merging blocks that differ at most in the values that they use from outside.

use rustc_hash::FxHashMap;

use super::Effects;
use super::regions::has_known_inputs;
use crate::{Attr, Block, Builder, Edge, Module, Op, OpKind, Region, Traits, Type, Types, Value, Values};

/// All that twins have in common.
#[derive(PartialEq, Eq, Hash)]
struct Shape {
    arguments: Types,
    ops: Vec<OpShape>,
    successors: Vec<Block>,
}

#[derive(PartialEq, Eq, Hash)]
struct OpShape {
    kind: OpKind,
    attrs: Vec<Option<Attr>>,
    operands: Vec<Source>,
    results: Types,
}

#[derive(PartialEq, Eq, Hash)]
enum Source {
    /// The n-th value that the block defines.
    Own(usize),
    Outside(Type),
}

impl Shape {
    /// `None` for a block that cannot be merged with any other.
    fn of(m: &Module, block: Block) -> Option<Shape> {
        let own = || m.arguments(block).iter().copied().chain(m.ops(block).flat_map(|op| m.results(op)));
        let escapes = |value| m.users(value).any(|user| m.parent_block(user) != Some(block));
        // A branch cannot pass on its own result.
        let has_results = |edge: &Edge| !m.results(edge.branch).is_empty();
        // Threads that took different twins would meet in the merged block. What a callee does is not known here.
        let has_convergent_ops = m.may_contain_trait(Traits::CONVERGENT);
        let may_converge =
            |op| m.has(op, Traits::CONVERGENT) || has_convergent_ops && Effects::of_traits(m.def(op).traits).is_all();
        let is_unique = |op| !m.regions(op).is_empty() || !m.has(op, Traits::TERMINATOR) && may_converge(op);
        if !has_known_inputs(m, block)
            || m.incoming(block).iter().any(has_results)
            || m.ops(block).any(is_unique)
            || own().any(escapes)
        {
            return None;
        }
        let positions: FxHashMap<Value, usize> = own().zip(0..).collect();
        let source = |value: &Value| positions.get(value).map_or(Source::Outside(m.ty(*value)), |&at| Source::Own(at));
        let op_shape = |op| OpShape {
            kind: m.kind(op),
            attrs: [m.slots(op), &[m.discardable_attrs(op)]].concat(),
            operands: m.operands(op).iter().map(source).collect(),
            results: m.result_types(op),
        };
        Some(Shape {
            arguments: m.types_of(m.arguments(block)),
            ops: m.ops(block).map(op_shape).collect(),
            successors: m.block_successors(block).to_vec(),
        })
    }
}

/// Merges the twins in a function's body, and returns whether there were any. Other regions may
/// give a meaning to each of their blocks.
pub(super) fn merge_twin_blocks(b: &mut Builder, region: Region) -> bool {
    if !b.region_op(region).is_some_and(|owner| b.has(owner, Traits::FUNCTION)) {
        return false;
    }
    let mut changed = false;
    for candidates in groups_of_twins(b, b.blocks(region)) {
        // An earlier merge may have added operands to their branches.
        for twins in groups_of_twins(b, candidates.into_iter()) {
            merge(b, &twins);
            changed = true;
        }
    }
    changed
}

fn groups_of_twins(m: &Module, blocks: impl Iterator<Item = Block>) -> Vec<Vec<Block>> {
    let (mut groups, mut positions) = (Vec::new(), FxHashMap::default());
    for (shape, block) in blocks.filter_map(|block| Some((Shape::of(m, block)?, block))) {
        let position = *positions.entry(shape).or_insert(groups.len());
        groups.resize(groups.len().max(position + 1), Vec::new());
        groups[position].push(block);
    }
    groups.retain(|group| group.len() > 1);
    groups
}

/// Each operand in a block, as its op, its position there and its value.
fn operands(m: &Module, block: Block) -> Vec<(Op, usize, Value)> {
    let of_op = |op| m.operands(op).iter().enumerate().map(move |(position, &value)| (op, position, value));
    m.ops(block).flat_map(of_op).collect()
}

/// Keeps the first twin, with an argument for each value from outside in which they differ.
fn merge(b: &mut Builder, twins: &[Block]) {
    let (kept, used): (Block, Vec<_>) = (twins[0], twins.iter().map(|&twin| operands(b, twin)).collect());
    let mut passed = vec![Values::new(); twins.len()];
    for (at, &(op, position, value)) in used[0].iter().enumerate() {
        if b.defining_block(value) != Some(kept) && used.iter().any(|twin| twin[at].2 != value) {
            let (ty, loc) = (b.ty(value), b.value_loc(value));
            let argument = b.add_argument(kept, ty, loc);
            b.set_operand(op, position, argument);
            passed.iter_mut().zip(&used).for_each(|(values, twin)| values.push(twin[at].2));
        }
    }
    for (&twin, added) in twins.iter().zip(passed) {
        for Edge { branch, successor } in b.incoming(twin).to_vec() {
            let values = [b.successor_operands(branch, successor as usize), &added].concat();
            b.set_successor(branch, successor as usize, kept);
            b.set_successor_operands(branch, successor as usize, &values);
            b.modified(branch);
        }
    }
    twins[1..].iter().for_each(|&twin| b.erase_block(twin));
}
