//! Runs both arms of a branch on data, loads and stores included.
//!
//! Where both arms end by storing to one place, one store is left. In a loop that is independent
//! whichever way its branches go, any other store writes back what is there if it should not happen.

use spirula_dialects::arith::ArithBuild;
use spirula_dialects::eval::{self, IntOp, Operation};
use spirula_dialects::interfaces::is_speculatable;
use spirula_dialects::memref::{self, MemRefBuild};
use spirula_dialects::scf;
use spirula_ir::prelude::*;

use super::edits::run_both_arms;
use crate::analysis::accesses::{Access, is_always_in_bounds, moved_value, replace_op};
use crate::analysis::ranges::{Facts, Hoisting};
use crate::transform::versioning::version;

/// Longer arms are better skipped when all lanes agree.
const MOST_OPS: usize = 24;

/// Flattens the short branches directly in a loop whose accesses are in bounds either way. It
/// has no checks.
pub(super) fn speculate_accesses(
    m: &mut Module,
    facts: &mut Facts,
    each: scf::For,
    accesses: &mut Vec<Access>,
    is_independent: bool,
) {
    let is_plain = |op| is_speculatable(m, op) && m.regions(op).is_empty() || is_scalar_access(m, op);
    let is_candidate = |branch: &scf::If| {
        let is_short = m.descendants(*branch).nth(MOST_OPS).is_none() && m.children(*branch).all(is_plain);
        is_short && m.children(*branch).any(|op| is_scalar_access(m, op)) && tests_data(m, branch.condition(m))
    };
    let mut branches: Vec<scf::If> = m.ops(m.body(each)).filter_map(|op| m.cast(op)).filter(is_candidate).collect();
    let mut test = Hoisting::new(each);
    branches.retain(|&branch| {
        let inside: Vec<&Access> = accesses.iter().filter(|access| m.parent_op(access.op) == Some(branch.0)).collect();
        let is_known = inside.len() == m.children(branch).filter(|&op| is_scalar_access(m, op)).count();
        let needs_write_back =
            inside.iter().any(|access| access.is_write) && twin_stores(m, branch, accesses).is_none();
        let all_in_bounds =
            |test: &mut Hoisting| inside.iter().try_for_each(|access| is_always_in_bounds(m, facts, test, access));
        is_known && (is_independent || !needs_write_back) && test.attempt(all_in_bounds).is_some()
    });
    if let Some(passes) = test.finish(m) {
        version(m, each, passes);
    }
    for branch in branches {
        let twins = twin_stores(m, branch, accesses);
        let chosen = flatten(&mut Builder::before(m, branch), branch, twins);
        replace_op(m, facts, branch.0, &chosen, accesses);
    }
}

/// The store that each arm ends with, if they go to one place and there are no others.
fn twin_stores(m: &Module, branch: scf::If, accesses: &[Access]) -> Option<[Op; 2]> {
    let only_store = |arm: Block| {
        let mut from_store_on =
            m.ops(arm).filter(|&op| is_scalar_access(m, op)).skip_while(|&op| !m.is::<memref::Store>(op));
        let store = from_store_on.next().filter(|_| from_store_on.next().is_none())?;
        accesses.iter().find(|access| access.op == store && access.subscripts.is_some())
    };
    let (first, second) = (only_store(branch.then_block(m))?, only_store(branch.else_block(m)?)?);
    (first.memref == second.memref && first.subscripts == second.subscripts).then_some([first.op, second.op])
}

fn is_scalar_access(m: &Module, op: Op) -> bool {
    matches!(m.kind(op), memref::Load::KIND | memref::Store::KIND) && m.is_scalar(m.ty(moved_value(m, op)))
}

/// A test of indices is there to keep accesses in bounds, and is decided by partitioning.
fn tests_data(m: &Module, mut condition: Value) -> bool {
    const DEPTH: usize = 4;
    for _ in 0..DEPTH {
        match eval::producer(m, condition) {
            Some((Operation::Int(IntOp::And | IntOp::Or | IntOp::Xor), &[first, _])) => condition = first,
            Some((Operation::CmpI(_), &[compared, _])) => return m.ty(compared) != Type::INDEX,
            _ => return true,
        }
    }
    false
}

/// Moves both arms before a branch, and returns what stands for its results.
fn flatten(b: &mut Builder, branch: scf::If, twins: Option<[Op; 2]>) -> Values {
    let condition = branch.condition(b);
    if let Some([first, second]) = twins {
        b.go_before(second);
        let (x, y) = (b.operand(first, 0), b.operand(second, 0));
        let chosen = b.select(condition, x, y);
        b.set_operand(second, 0, chosen);
        b.erase(first);
    } else {
        for store in b.find_all::<memref::Store>(branch.0) {
            b.go_before(store);
            let (memref, indices, new) = (store.memref(b), store.indices(b), store.value(b));
            let (old, is_then) = (b.load(memref, &indices), b.block() == branch.then_block(b));
            let chosen = if is_then { b.select(condition, new, old) } else { b.select(condition, old, new) };
            b.set_operand(store, 0, chosen);
        }
    }
    run_both_arms(b, branch)
}
