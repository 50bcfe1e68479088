//! Keeps expansion away from code that is C++ already.
//!
//! Expansion would give signed, unsigned and 16-bit float values a signless type, which means
//! something else to an `emitc` op.

use spirula_dialects::{emitc, func};
use spirula_ir::builtin::ModuleOp;
use spirula_ir::prelude::*;

use super::names::referenced_symbols;

fn is_emitc(m: &Module, op: Op) -> bool {
    m.def(op).dialect() == "emitc"
}

/// Runs `expand` while the finished code of each module under `root` is out of it.
pub(super) fn set_aside(m: &mut Module, root: Op, expand: impl FnOnce(&mut Module) -> Result<()>) -> Result<()> {
    if !m.may_contain_dialect("emitc") {
        return expand(m);
    }
    let referenced = referenced_symbols(m, root);
    let is_finished = |&op: &Op| {
        let is_top = m.parent_op(op).is_some_and(|parent| m.is::<ModuleOp>(parent));
        let is_free_standing = |function: func::Func| {
            let FunctionType { inputs, results } = m.signature(function);
            !referenced.contains(&function.sym_name(m))
                && inputs.iter().chain(results).all(|&ty| emitc::spell_type(m, ty).is_some())
        };
        is_top
            && (is_emitc(m, op) && !m.regions(op).is_empty()
                || m.cast(op).is_some_and(is_free_standing) && m.descendants(op).any(|it| is_emitc(m, it)))
            && m.descendants(op).all(|inner| is_emitc(m, inner) || m.is::<func::Return>(inner))
    };
    let finished: Vec<Op> = m.descendants(root).filter(is_finished).collect();
    let take_out = |&op: &Op| {
        let nothing = m.name("");
        let marker = emitc::Verbatim::build(&mut Builder::before(m, op), &[], nothing).0;
        m.detach(op);
        marker
    };
    let markers: Vec<Op> = finished.iter().map(take_out).collect();
    let outcome = check_mixed_code(m, root).and_then(|()| expand(m));
    for (op, marker) in finished.into_iter().zip(markers) {
        m.move_op(op, Point::Before(marker));
        m.erase(marker);
    }
    outcome
}

/// Checks that expansion keeps the types of the `emitc` ops that stand among others.
fn check_mixed_code(m: &Module, root: Op) -> Result<()> {
    let would_change = |ty: &Type| [Type::F16, Type::BF16].contains(ty) || m.is_integer(*ty) && !m.is_signless(*ty);
    for op in m.descendants(root).filter(|&op| is_emitc(m, op)) {
        if let Some(ty) = m.operand_types(op).into_iter().chain(m.result_types(op)).find(would_change) {
            let error =
                m.op_error(op, format!("uses {}, which the conversion of the code around it would change", m.show(ty)));
            return Err(error.help("move it into an 'emitc.func' that holds only emitc ops"));
        }
    }
    Ok(())
}
