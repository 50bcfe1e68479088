//! The simpler forms of `cf` ops.
//!
//! Threads meet at a convergent op if they are in the same trip of each loop around it. Where a module has such ops,
//! these patterns therefore leave every block in the loops that it was in.

use spirula_ir::prelude::*;

use super::{Assert, Br, CfBuild, CondBr, Jump, Switch, redirect};
use crate::arith::ArithBuild;
use crate::gpu::may_have_subgroup_ops;

pub(super) fn canonicalize_assert(b: &mut Builder, op: Assert) -> bool {
    let holds = b.constant(op.arg(b)) == Some(Attr::TRUE);
    if holds {
        b.erase(op);
    }
    holds
}

fn replace_with_jump(b: &mut Builder, branch: impl Into<Op>, jump: &Jump) -> bool {
    b.br(jump);
    b.erase(branch);
    true
}

/// The only branch into the block of `op`, if that has one, with the position of its successor.
fn only_way_in(m: &Module, op: impl Into<Op>) -> Option<(Op, usize)> {
    match *m.incoming(m.parent_block(op)?) {
        [Edge { branch, successor }] => Some((branch, successor as usize)),
        _ => None,
    }
}

/// The `cf.br` that is all that a block holds, if nothing else uses the block's arguments.
fn pass_through(m: &Module, block: Block) -> Option<Br> {
    let branch = m.cast::<Br>(m.first_op(block)?)?;
    m.arguments(block).iter().all(|&argument| m.users(argument).all(|user| user == branch.0)).then_some(branch)
}

/// Where a jump leads if its block only passes it on.
fn shortcut(m: &Module, jump: &Jump) -> Option<Jump> {
    // A chain must end within reach, or it could be a cycle that would be followed forever.
    const REACH: usize = 16;
    let branch = pass_through(m, jump.target)?;
    // The block may head a loop, which would become one with a loop that starts in the next block.
    if m.may_contain_trait(Traits::CONVERGENT) && m.incoming(jump.target).len() > 1 {
        return None;
    }
    if std::iter::successors(Some(branch), |branch| pass_through(m, branch.dest(m))).nth(REACH).is_some() {
        return None;
    }
    let passed = |value| match m.definition(value) {
        Definition::Argument(block, index) if block == jump.target => jump.arguments[index],
        _ => value,
    };
    Some(Jump { target: branch.dest(m), arguments: branch.dest_operands(m).into_iter().map(passed).collect() })
}

/// Redirects a branch's successors past the blocks that only pass control on.
fn take_shortcuts(b: &mut Builder, branch: Op) -> bool {
    redirect(b, branch, |b, jump| shortcut(b, jump))
}

pub(super) fn canonicalize_br(b: &mut Builder, op: Br) -> bool {
    absorb_successor(b, op) || take_shortcuts(b, op.0)
}

/// A block that only this branch leads to joins the branch's.
fn absorb_successor(b: &mut Builder, op: Br) -> bool {
    let (block, Jump { target, arguments }) = (b.block(), Jump::of(b, op, 0));
    // Only the head of a chain absorbs, so that no op is moved twice.
    let is_head = only_way_in(b, op).is_none_or(|(branch, _)| !b.is::<Br>(branch));
    let absorbs = is_head && target != block && b.incoming(target).len() == 1;
    if absorbs {
        b.erase(op);
        b.inline_block(target, Point::End(block), &arguments);
    }
    absorbs
}

pub(super) fn canonicalize_cond_br(b: &mut Builder, op: CondBr) -> bool {
    // Without an edge that is never taken, a path out of a loop may no longer be part of it.
    match known_condition(b, op).filter(|_| !may_have_subgroup_ops(b)) {
        Some(holds) => replace_with_jump(b, op, &Jump::of(b, op, usize::from(!holds))),
        None => take_shortcuts(b, op.0) || join_equal_targets(b, op) || propagate_condition(b, op),
    }
}

/// The condition's value, if it is constant or the only way here has tested it.
fn known_condition(m: &Module, op: CondBr) -> Option<bool> {
    let condition = op.condition(m);
    match m.constant(condition) {
        Some(Attr::TRUE) => Some(true),
        Some(Attr::FALSE) => Some(false),
        _ => {
            let (branch, successor) = only_way_in(m, op)?;
            (branch != op.0 && m.cast::<CondBr>(branch)?.condition(m) == condition).then_some(successor == 0)
        }
    }
}

/// A branch to one block either way becomes a `cf.br`, with a `select` for each argument that differs.
fn join_equal_targets(b: &mut Builder, op: CondBr) -> bool {
    let (condition, mut jump, other) = (op.condition(b), Jump::of(b, op, 0), Jump::of(b, op, 1));
    if jump.target != other.target || jump != other && b.incoming(jump.target).len() > 2 {
        return false;
    }
    for (argument, if_false) in jump.arguments.iter_mut().zip(other.arguments) {
        if *argument != if_false {
            *argument = b.select(condition, *argument, if_false);
        }
    }
    replace_with_jump(b, op, &jump)
}

/// In a block that only one side of the branch leads to, the condition is a constant.
fn propagate_condition(b: &mut Builder, op: CondBr) -> bool {
    // A bounded search stays linear when thousands of ops test one condition.
    const REACH: usize = 64;
    let condition = op.condition(b);
    let side_of = |user: Op| {
        let block = b.parent_block(user).filter(|&block| b.incoming(block).len() == 1 && block != b.block())?;
        b.successors(op).iter().position(|&target| target == block)
    };
    let known: Vec<_> = b.uses(condition).take(REACH).filter_map(|at| Some((at, side_of(b.user(at))?))).collect();
    for &(at, side) in &known {
        let value = b.const_bool(side == 0);
        b.set_operand(b.user(at), b.operand_index(at), value);
    }
    !known.is_empty()
}

pub(super) fn canonicalize_switch(b: &mut Builder, op: Switch) -> bool {
    if may_have_subgroup_ops(b) {
        return take_shortcuts(b, op.0);
    }
    let (flag, default, mut cases) = (op.flag(b), Jump::of(b, op, 0), op.cases(b));
    let all = cases.len();
    let earlier = only_way_in(b, op).filter(|&(branch, _)| branch != op.0);
    let earlier = earlier.and_then(|(branch, way)| Some((b.cast::<Switch>(branch)?, way)));
    let mut known = b.constant(flag).and_then(|attr| b.scalar_bits(attr));
    match earlier.filter(|(earlier, _)| earlier.flag(b) == flag) {
        Some((earlier, 0)) => {
            let excluded: rustc_hash::FxHashSet<u128> = earlier.case_bits(b).collect();
            cases.retain(|(bits, _)| !excluded.contains(bits));
        }
        Some((earlier, way)) => known = earlier.case_bits(b).nth(way - 1),
        None => {}
    }
    if let Some(known) = known {
        let taken = cases.iter().find(|&&(bits, _)| bits == known).map_or(&default, |(_, jump)| jump);
        return replace_with_jump(b, op, taken);
    }
    // Of cases with one value, the first holds.
    let mut seen = rustc_hash::FxHashSet::default();
    cases.retain(|(bits, jump)| seen.insert(*bits) && *jump != default);
    if cases.is_empty() {
        replace_with_jump(b, op, &default)
    } else if cases.len() < all {
        b.switch(flag, &default, &cases);
        b.erase(op);
        true
    } else {
        take_shortcuts(b, op.0)
    }
}
