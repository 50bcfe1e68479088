//! The folds that change no bit of any result.

use spirula_ir::prelude::*;

use super::*;

/// The real part (0) or the imaginary part (1) of a number that was put together from its parts.
fn known_part(m: &Module, number: Value, part: usize) -> Option<Folded> {
    match m.defined_by::<Create>(number) {
        Some(create) => Some(m.operand(create, part).into()),
        None => Some(m.as_array(m.constant(number)?)?[part].into()),
    }
}

pub(super) fn fold(m: &Module, op: Op) -> Option<Folded> {
    let (first, ty) = (m.operand(op, 0), m.ty(m.result(op, 0)));
    let undone = || m.defining_op(first).filter(|&earlier| m.kind(earlier) == m.kind(op)).map(|it| m.operand(it, 0));
    match m.kind(op) {
        Re::KIND => known_part(m, first, 0),
        Im::KIND => known_part(m, first, 1),
        Neg::KIND | Conj::KIND => undone().map(Folded::from),
        Bitcast::KIND => [Some(first), undone()].into_iter().flatten().find(|&it| m.ty(it) == ty).map(Folded::from),
        Create::KIND => {
            let whole = m.defined_by::<Re>(first)?.complex(m);
            (m.defined_by::<Im>(m.operand(op, 1))?.complex(m) == whole).then(|| whole.into())
        }
        _ => None,
    }
}
