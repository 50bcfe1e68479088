//! The simpler forms of `scf` ops.

mod branches;
mod loops;
mod parallel;

use spirula_ir::prelude::*;

pub(super) use self::branches::{canonicalize_execute_region, canonicalize_if, canonicalize_switch, fold_if};
pub(super) use self::loops::{canonicalize_for, canonicalize_while};
pub(super) use self::parallel::{canonicalize_forall, canonicalize_parallel};
use super::{ExecuteRegion, For, If, IndexSwitch};

/// If it is known which of an op's blocks runs, and that it runs once or not at all, puts that
/// block's ops in the op's place. Returns whether it did.
pub fn inline_if_decided(b: &mut Builder, op: Op) -> bool {
    match b.kind(op) {
        If::KIND => branches::take_known_arm(b, If(op)),
        IndexSwitch::KIND => branches::take_known_case(b, IndexSwitch(op)),
        ExecuteRegion::KIND => branches::take_only_block(b, ExecuteRegion(op)),
        For::KIND => loops::take_only_trip(b, For(op)),
        _ => false,
    }
}

/// Moves a block's ops, but for its terminator, before `op`. Returns the terminator's operands.
pub fn inline_before(b: &mut Builder, block: Block, op: impl Into<Op>, arguments: &[Value]) -> Values {
    inline_at(b, block, Point::Before(op.into()), arguments)
}

/// As [`inline_before`], to any place.
pub fn inline_at(b: &mut Builder, block: Block, point: Point, arguments: &[Value]) -> Values {
    let end = b.last_op(block).expect("the block has a terminator");
    b.inline_block(block, point, arguments);
    let yielded = Values::from(b.operands(end));
    b.erase(end);
    yielded
}

/// Replaces `op` with the ops of one of its blocks.
fn replace_with_block(b: &mut Builder, op: impl Into<Op> + Copy, block: Block, arguments: &[Value]) {
    let yielded = inline_before(b, block, op, arguments);
    b.replace(op, &yielded);
}

/// Whether a block holds nothing but its terminator.
fn is_bare(m: &Module, block: Block) -> bool {
    m.first_op(block) == m.last_op(block)
}
