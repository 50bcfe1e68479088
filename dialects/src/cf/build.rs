//! Building branches, and joining a region's blocks to those around it.

use spirula_ir::prelude::*;

use super::{Br, CondBr, Switch};

/// Where a branch goes, and what it passes.
#[derive(Clone, PartialEq, Eq, Debug)]
pub struct Jump {
    /// The block that runs next.
    pub target: Block,
    /// Its arguments.
    pub arguments: Values,
}

impl Jump {
    /// A jump to `target` with these arguments.
    pub fn new(target: Block, arguments: &[Value]) -> Jump {
        Jump { target, arguments: arguments.into() }
    }

    /// The jump of a branch to its successor at `index`.
    pub fn of(m: &Module, branch: impl Into<Op> + Copy, index: usize) -> Jump {
        Jump::new(m.successors(branch)[index], m.successor_operands(branch, index))
    }

    /// The jumps of a branch to all its successors.
    pub fn all(m: &Module, branch: Op) -> Vec<Jump> {
        (0..m.successors(branch).len()).map(|index| Jump::of(m, branch, index)).collect()
    }
}

/// Replaces the jumps of a branch for which `change` gives another, and returns whether there were any.
pub fn redirect(b: &mut Builder, branch: Op, mut change: impl FnMut(&mut Builder, &Jump) -> Option<Jump>) -> bool {
    let (mut jumps, mut changed) = (Jump::all(b, branch), false);
    for (index, jump) in jumps.iter_mut().enumerate() {
        if let Some(other) = change(b, jump) {
            b.set_successor(branch, index, other.target);
            (*jump, changed) = (other, true);
        }
    }
    if changed {
        pass_arguments(b, branch, &jumps);
        b.modified(branch);
    }
    changed
}

/// Has a branch pass the arguments of `jumps`, of which there is one for each successor.
fn pass_arguments<'j>(m: &mut Module, branch: Op, jumps: impl IntoIterator<Item = &'j Jump>) {
    m.edit_successor_operands(branch, |_, passed| {
        passed.iter_mut().zip(jumps).for_each(|(values, jump)| values.clone_from(&jump.arguments));
    });
}

/// Builds the ops of `cf`.
pub trait CfBuild {
    /// An unconditional branch.
    fn br(&mut self, jump: &Jump) -> Br;
    /// A branch on an `i1`.
    fn cond_br(&mut self, condition: Value, if_true: &Jump, if_false: &Jump) -> CondBr;
    /// A branch on an integer. Each case has the bits of its value.
    fn switch(&mut self, flag: Value, default: &Jump, cases: &[(u128, Jump)]) -> Switch;
}

impl CfBuild for Builder<'_> {
    fn br(&mut self, jump: &Jump) -> Br {
        Br::build(self, &jump.arguments, jump.target)
    }

    fn cond_br(&mut self, condition: Value, if_true: &Jump, if_false: &Jump) -> CondBr {
        CondBr::build(self, condition, &if_true.arguments, &if_false.arguments, if_true.target, if_false.target)
    }

    fn switch(&mut self, flag: Value, default: &Jump, cases: &[(u128, Jump)]) -> Switch {
        let targets: Vec<Block> = cases.iter().map(|(_, jump)| jump.target).collect();
        let op = Switch::build(self, flag, &[], &[], Ints::new(), default.target, &targets);
        pass_arguments(self, op.0, std::iter::once(default).chain(cases.iter().map(|(_, jump)| jump)));
        let ty = self.ty(flag);
        if let Some(values) = super::switch::case_values(self, ty, cases.iter().map(|&(bits, _)| bits).collect()) {
            self.set_attr(op, super::switch::CASE_VALUES, values);
        }
        op
    }
}

/// Replaces `op` with the blocks of `region`, whose entry has no arguments. What they yield
/// stands for the op's results. The region around the op must allow several blocks.
///
/// This moves the ops that follow `op`, so replace the ops of a block from last to first.
pub fn inline_region(b: &mut Builder, region: Region, op: Op) {
    let (before, outer) = (b.parent_block(op), b.parent_region(op));
    let (before, outer) = before.zip(outer).expect("the op is in a region");
    let (after, loc) = (b.split_block(op), b.loc(op));
    let results: Values = b.result_types(op).into_iter().map(|ty| b.add_argument(after, ty, loc)).collect();
    let entry = b.entry_block(region).expect("the region has a block");
    while let Some(block) = b.entry_block(region) {
        if let Some(end) = b.last_op(block).filter(|&end| b.has(end, Traits::RETURN_LIKE)) {
            b.go_before(end);
            b.br(&Jump::new(after, b.operands(end)));
            b.erase(end);
        }
        b.move_block(block, outer, Some(after));
    }
    (b.point, b.loc) = (Point::End(before), loc);
    b.br(&Jump::new(entry, &[]));
    b.replace(op, &results);
}
