//! `cpu-unconditional-stores`: if-conversion of scalar branches on data, stores and checks included.
//!
//! ```text
//! if x < y { check(n < size);  a[n] = x;  n + 1 }    =>    check(x >= y || n < size)
//! else { n }                                               select(x < y, a[n], spare) = x;  select(x < y, n + 1, n)
//! ```
//!
//! A branch on data may be mispredicted every other time. Running its arms in vain, with their stores sent to a
//! spare cell, costs a few cycles always, and no more ever. But later loads then wait for the stores' addresses, so a
//! branch that is known to be rare stays.

use spirula_dialects::arith::ArithBuild;
use spirula_dialects::memref::{self, MemRefBuild};
use spirula_dialects::{func, rt, scf};
use spirula_ir::prelude::*;

use crate::analysis::branches::{improves_element, tests_data};
use crate::analysis::trips::{is_in_loop, is_rare};
use crate::transform::if_conversion::{if_convert, speculation_cost};

/// What a branch may cost if it runs in vain, in simple ops. With their moves and tests, so many take
/// about 5 cycles, which pays if one run in three is mispredicted.
const MAX_COST: usize = 11;
/// A store needs a select of its buffer and one of its index.
const STORE_COST: usize = 3;
/// A check needs its condition weakened.
const CHECK_COST: usize = 2;

/// Replaces each cheap branch on data in the scalar loops inside `root`, outer branches with the inner ones.
/// The code must be expanded to the core. It comes after widening, which has masks for the same purpose.
pub fn remove_data_branches(m: &mut Module, root: Op) -> Result<()> {
    for branch in m.find_all::<scf::If>(root) {
        if !m.is_erased(branch)
            && m.has_one_use(branch.condition(m))
            && cost(m, branch.0, MAX_COST).is_some()
            && tests_data(m, branch.condition(m))
            && is_in_loop(m, branch.0)
            && !is_rare(m, branch.0)
            && let Some(function) = m.enclosing::<func::Func>(branch.0)
        {
            let b = &mut Builder::before(m, branch);
            if branch.else_block(b).is_none() && improves_element(b, branch) {
                make_rare(b, branch);
            } else {
                flatten(b, branch, function.0);
            }
        }
    }
    Ok(())
}

/// What an op costs if it runs in vain; `None` if it must not, or that is more than `budget`.
fn cost(m: &Module, op: Op, budget: usize) -> Option<usize> {
    let cost = match m.kind(op) {
        memref::Store::KIND if m.operands(op).len() == 3 && m.is_scalar(m.ty(m.operand(op, 0))) => STORE_COST,
        rt::Check::KIND => CHECK_COST,
        scf::If::KIND
            if !rt::is_likely(m, op)
                && m.results(op).all(|it| m.int_width(m.ty(it)).is_some_and(|bits| bits <= 64)) =>
        {
            let add = |total: usize, inner| Some(total + cost(m, inner, budget.checked_sub(total + 1)?)?);
            m.children(op).try_fold(m.results(op).len(), add)?
        }
        _ => speculation_cost(m, op)?,
    };
    (cost <= budget).then_some(cost)
}

/// Moves the only arm of a branch out of the usual path.
fn make_rare(b: &mut Builder, branch: scf::If) {
    let (skips, ops) = (b.not(branch.condition(b)), b.ops_before_terminator(branch.then_block(b)).collect::<Vec<_>>());
    b.set_operand(branch, 0, skips);
    b.fill_region(branch.else_region(b), &[], |b, _| {
        ops.into_iter().for_each(|op| b.move_op(op, b.point));
        scf::Yield::build(b, &[])
    });
    rt::mark_likely(b, branch.0);
}

fn flatten(b: &mut Builder, branch: scf::If, function: Op) {
    let stores = b.find_all::<memref::Store>(branch.0);
    let mut conditions: Vec<Option<Value>> = vec![None; stores.len()];
    for inner in b.find_all::<scf::If>(branch.0).into_iter().rev().chain([branch]) {
        let results = if_convert(b, inner, |b, store, happens| {
            let position = stores.iter().position(|&it| it == store).expect("no store is new");
            conditions[position] = Some(conditions[position].map_or(happens, |so_far| b.andi(so_far, happens)));
        });
        b.replace(inner, &results);
    }
    for (store, happens) in stores.into_iter().zip(conditions.into_iter().flatten()) {
        b.go_before(store);
        let (buffer, index) = (b.operand(store, 1), b.operand(store, 2));
        let (element, space) = (b.element_type(b.ty(buffer)), b.memory_space(b.ty(buffer)));
        let [cell_type, any_type] = [1, DYNAMIC].map(|length| b.memref_type(&[length], element, None, space));
        let spare = b.at(b.start_of(b.body(function)), |b| b.alloca(cell_type, &[]));
        let [buffer, spare] = [buffer, spare].map(|it| b.memref_cast(it, any_type));
        let first = b.const_index(0);
        let (buffer, index) = (b.select(happens, buffer, spare), b.select(happens, index, first));
        b.set_operands(store, &[b.operand(store, 0), buffer, index]);
    }
}
