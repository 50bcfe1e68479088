//! What no check at run time can make safe.

use spirula_dialects::{func, memref, ub};
use spirula_ir::prelude::*;

const WAY_OUT: &str = "pass --unchecked to run it without checks";

/// Refuses the ops and attributes of `rt`, with which a program could get around its checks. Call
/// it on a program that is not trusted, before any lowering.
pub fn refuse_runtime_ops(m: &Module, root: Op) -> Result<()> {
    let has_runtime_ops = m.may_contain_dialect("rt");
    let is_marked = |op| {
        m.discardable_attrs(op)
            .is_some_and(|all| m.entries(all).iter().any(|&(name, _)| m.str(name).starts_with("rt.")))
    };
    match m.descendants(root).find(|&op| has_runtime_ops && m.def(op).dialect() == "rt" || is_marked(op)) {
        Some(op) => Err(m.op_error(op, "belongs to a lowered program, whose checks cannot be trusted").help(WAY_OUT)),
        None => Ok(()),
    }
}

pub(super) fn no_rule(m: &Module, op: Op) -> Diagnostic {
    m.op_error(op, "deals with memory, and has no rule for checking that")
        .help("lower it to other ops first, or give it a CheckRule")
}

pub(super) fn refuse_unsafe_memrefs(m: &mut Module, root: Op) -> Result<()> {
    let holds_memrefs = |ty| m.is_memref(ty) && m.is_memref(m.element_type(ty));
    if m.all_types().any(holds_memrefs)
        && let Some(op) = m.descendants(root).find(|&op| m.operand_types(op).into_iter().any(holds_memrefs))
    {
        return Err(m.op_error(op, "uses a memref of memrefs, whose elements cannot be checked").help(WAY_OUT));
    }
    for poison in m.find_all::<ub::Poison>(root) {
        let ty = m.ty(m.result(poison, 0));
        if (m.is_memref(ty) || m.as_function(ty).is_some()) && m.has_used_results(poison) {
            return Err(m.op_error(poison, "makes a pointer to nothing, which cannot be checked").help(WAY_OUT));
        }
    }
    m.find_all::<memref::Alloca>(root).into_iter().try_for_each(|alloca| confine(m, alloca))
}

/// Refuses a stack buffer that is returned, and moves one that might be to the heap.
fn confine(m: &mut Module, alloca: memref::Alloca) -> Result<()> {
    let Some(function) = m.enclosing::<func::Func>(alloca.0) else { return Ok(()) };
    if !m.signature(function).results.iter().any(|&ty| m.is_memref(ty)) {
        return Ok(());
    }
    let mut views = vec![alloca.memref(m)];
    let mut may_escape = false;
    while let Some(view) = views.pop() {
        for user in m.users(view) {
            if m.is::<func::Return>(user) {
                let error = m.op_error(user, "returns a buffer that lives on this function's stack");
                return Err(error.label(m.loc(alloca), "it is made here").help("use 'memref.alloc'"));
            }
            may_escape |= m.has(user, Traits::TERMINATOR);
            for result in m.results(user).filter(|&result| m.is_memref(m.ty(result))) {
                match memref::view_source(m, result) {
                    Some(source) => views.extend((source == view).then_some(result)),
                    None => may_escape = true,
                }
            }
            may_escape |= !m.regions(user).is_empty() && !m.is::<memref::GenericAtomicRmw>(user);
        }
    }
    if may_escape {
        m.set_def(alloca, memref::Alloc::DEF);
    }
    Ok(())
}
