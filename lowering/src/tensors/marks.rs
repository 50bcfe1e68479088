//! What bufferization knows and later passes could not find out again. It is always right to drop a mark.

use spirula_dialects::rt;
use spirula_ir::prelude::*;

const TEMPORARY: Key = Key::new("rt.temporary");
const DISJOINT: Key = Key::new("rt.disjoint");

/// Notes that the compiler made an allocation, so nothing uses it once it is freed.
pub(super) fn note_temporary(m: &mut Module, allocation: Op) {
    m.set_attr(allocation, TEMPORARY, Attr::UNIT);
}

pub(super) fn is_temporary(m: &Module, allocation: Op) -> bool {
    m.attr(allocation, TEMPORARY).is_some()
}

/// Notes that no point of a structured op reads or writes what another one writes.
pub(super) fn note_disjoint_operands(m: &mut Module, op: Op) {
    m.set_attr(op, DISJOINT, Attr::UNIT);
}

pub(super) fn has_disjoint_operands(m: &Module, op: Op) -> bool {
    m.attr(op, DISJOINT).is_some()
}

/// Drops all marks, as a program that has any is not trusted.
pub(super) fn clear(m: &mut Module, root: Op) {
    m.walk(root, |m, op| {
        if m.discardable_attrs(op).is_some() {
            [TEMPORARY, DISJOINT, rt::READ_ONLY].into_iter().for_each(|mark| m.remove_attr(op, mark));
        }
    });
}
