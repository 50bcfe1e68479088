//! Speculation: runs both arms of a branch on data, loads and stores included.
//!
//! ```text
//! for i { if b[i] > 0 { a[i] = c[i] } }    =>    for i { a[i] = select(b[i] > 0, c[i], a[i]) }
//! ```
//!
//! Where both arms end by storing to one place, one store is left. In a loop that is independent
//! whichever way its branches go, any other store writes back what is there if it should not happen.

use spirula_dialects::arith::ArithBuild;
use spirula_dialects::interfaces::is_speculatable;
use spirula_dialects::{memref, rt, scf};
use spirula_ir::prelude::*;

use super::Nest;
use crate::analysis::accesses::{ArrayRef, is_always_in_bounds, moved_value};
use crate::analysis::branches::tests_data;
use crate::analysis::ranges::Hoisting;
use crate::transform::if_conversion::if_convert;
use crate::transform::versioning::version;

/// Longer arms are better skipped when all lanes agree.
const MAX_OPS: usize = 24;

/// Flattens the short branches directly in each loop whose accesses are in bounds either way.
pub(super) fn speculate_accesses(nest: &mut Nest) {
    for each in nest.loops() {
        if nest.m.find_all::<rt::Check>(each.0).is_empty() {
            speculate_in(nest, each);
        }
    }
}

fn speculate_in(nest: &mut Nest, each: scf::For) {
    let m = &*nest.m;
    let may_write_back = nest.proven_loops.contains(&each.0) && rt::is_independent(m, each);
    let is_candidate = |&branch: &scf::If| {
        m.descendants(branch).nth(MAX_OPS).is_none()
            && is_plain(m, branch.0)
            && m.descendants(branch).any(|op| is_scalar_access(m, op))
    };
    let mut branches: Vec<scf::If> = m.ops(m.body(each)).filter_map(|op| m.cast(op)).filter(is_candidate).collect();
    let mut test = Hoisting::new(each);
    branches.retain(|&branch| {
        let inside = nest.accesses_in(branch);
        let is_known = inside.len() == nest.m.descendants(branch).filter(|&op| is_scalar_access(nest.m, op)).count();
        let needs_write_back = inside.iter().any(|access| access.is_write) && twin_stores(nest, branch).is_none();
        let all_in_bounds = |test: &mut Hoisting| {
            inside.iter().try_for_each(|access| is_always_in_bounds(nest.m, nest.facts, test, access))
        };
        is_known && (may_write_back || !needs_write_back) && test.attempt(all_in_bounds).is_some()
    });
    if let Some(passes) = test.finish(nest.m) {
        version(nest.m, each, passes);
    }
    for branch in branches {
        nest.m.find_all(branch.0).into_iter().rev().chain([branch]).for_each(|inner| flatten(nest, inner));
    }
}

/// Whether an op only computes, loads and stores, and branches on data.
fn is_plain(m: &Module, op: Op) -> bool {
    match m.cast::<scf::If>(op) {
        // A test of indices is there to keep accesses in bounds, and is decided by partitioning.
        Some(branch) => tests_data(m, branch.condition(m)) && m.children(op).all(|inner| is_plain(m, inner)),
        None => is_speculatable(m, op) && m.regions(op).is_empty() || is_scalar_access(m, op),
    }
}

/// The store that each arm ends with, if they go to one place and there are no others.
fn twin_stores(nest: &Nest, branch: scf::If) -> Option<[Op; 2]> {
    let m = &*nest.m;
    let only_store = |arm: Block| {
        let mut from_store_on =
            m.ops(arm).filter(|&op| is_scalar_access(m, op)).skip_while(|&op| !m.is::<memref::Store>(op));
        m.ops(arm).all(|op| m.regions(op).is_empty()).then_some(())?;
        let store = from_store_on.next().filter(|_| from_store_on.next().is_none())?;
        nest.access(store).filter(|access| access.subscripts.is_some())
    };
    let (first, second) = (only_store(branch.then_block(m))?, only_store(branch.else_block(m)?)?);
    (first.memref == second.memref && first.subscripts == second.subscripts).then_some([first.op, second.op])
}

fn is_scalar_access(m: &Module, op: Op) -> bool {
    matches!(m.kind(op), memref::Load::KIND | memref::Store::KIND) && m.is_scalar(m.ty(moved_value(m, op)))
}

fn flatten(nest: &mut Nest, branch: scf::If) {
    let (twins, mut written_back) = (twin_stores(nest, branch), Vec::new());
    let b = &mut Builder::before(nest.m, branch);
    let chosen = if_convert(b, branch, |b, store, happens| {
        let otherwise = match twins {
            Some([first, _]) if store.0 == first => return,
            Some([first, _]) => b.operand(first, 0),
            None => {
                let load = memref::Load::build(b, store.memref(b), &store.indices(b)).0;
                written_back.push((load, store));
                b.result(load, 0)
            }
        };
        let chosen = b.select(happens, store.value(b), otherwise);
        b.set_operand(store, 0, chosen);
    });
    twins.into_iter().for_each(|[first, _]| b.erase(first));
    for (op, store) in written_back {
        let load =
            ArrayRef { op, is_write: false, ..nest.access(store).expect("the arms' accesses are known").clone() };
        nest.add(load);
    }
    nest.replace(branch, &chosen);
}
