//! How long the buffer of a `memref.alloca` must last.

use rustc_hash::FxHashSet;
use spirula_dialects::{func, scf};
use spirula_ir::{Module, Op, Traits, Value};

/// Whether the buffer may still be in use when `alloca` runs again, because a loop around it carries it on.
/// Otherwise each run can take the place of the last.
pub(super) fn is_carried_around(m: &Module, alloca: Op) -> bool {
    let is_loop_around = |op: Op| !m.is::<scf::If>(op) && m.ancestors(alloca).any(|outer| outer == op);
    let top = m.ancestors(alloca).take_while(|&outer| !m.is::<func::Func>(outer)).last().unwrap_or(alloca);
    let is_in_entry_block = m.parent_region(top).and_then(|body| m.entry_block(body)) == m.parent_block(top);
    if top == alloca && is_in_entry_block {
        return false;
    }
    let (mut seen, mut pending) = (FxHashSet::default(), vec![m.result(alloca, 0)]);
    while let Some(buffer) = pending.pop() {
        for user in m.users(buffer).filter(|&user| !m.is::<func::Return>(user)) {
            let mut taker = user;
            if !m.successors(user).is_empty() {
                if !is_in_entry_block {
                    return true;
                }
            } else if m.has(user, Traits::TERMINATOR) {
                taker = m.parent_op(user).expect("a terminator ends a region");
                if is_loop_around(taker) {
                    return true;
                }
            }
            let entries = m.regions(taker).iter().filter_map(|&region| m.entry_block(region));
            let given = entries.flat_map(|block| m.arguments(block)).copied().chain(m.results(taker));
            pending.extend(given.filter(|&value: &Value| m.is_memref(m.ty(value)) && seen.insert(value)));
        }
    }
    false
}
