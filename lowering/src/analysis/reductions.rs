//! The values that a loop carries only to combine one term with them in each iteration.

use spirula_dialects::arith;
use spirula_dialects::eval::Operation;
use spirula_dialects::scf;
use spirula_dialects::vector::CombiningKind;
use spirula_ir::prelude::*;

/// A value that a loop carries only to combine one term with it in each iteration.
#[derive(Clone, Copy)]
pub(crate) struct Reduction {
    /// The op that combines them.
    pub op: Op,
    pub kind: CombiningKind,
    pub term: Value,
}

impl Reduction {
    /// Whether the result depends on how the terms are grouped.
    pub fn is_ordered(self, m: &Module) -> bool {
        matches!(m.kind(self.op), arith::AddF::KIND | arith::MulF::KIND)
    }
}

/// What a loop carries, if all of it is reductions.
pub(crate) fn reductions(m: &Module, op: scf::For) -> Option<Vec<Reduction>> {
    op.iter_args(m).iter().zip(scf::yielded(m, m.body(op))).map(|(&so_far, &next)| reduction(m, so_far, next)).collect()
}

pub(super) fn reduction(m: &Module, so_far: Value, next: Value) -> Option<Reduction> {
    combination(m, so_far, next).filter(|_| m.has_one_use(so_far) && m.has_one_use(next))
}

/// How the next value is the carried one combined with a term, whoever else uses the two.
pub(super) fn combination(m: &Module, so_far: Value, next: Value) -> Option<Reduction> {
    let op = m.defining_op(next).filter(|&op| m.parent_block(op) == m.defining_block(so_far))?;
    let (kind, &[left, right]) = (combining_kind(m, Operation::of(m, op, 0)?, m.ty(next))?, m.operands(op)) else {
        return None;
    };
    let is_chain = m.results(op).len() == 1 && (left == so_far || right == so_far) && lane_bits(m.ty(next)) > Some(1);
    is_chain.then_some(Reduction { op, kind, term: if left == so_far { right } else { left } })
}

/// The kind of a vector reduction that does what an operation does.
pub(crate) fn combining_kind(m: &Module, operation: Operation, ty: Type) -> Option<CombiningKind> {
    CombiningKind::ALL.iter().copied().find(|kind| kind.operation(m, ty) == Some(operation))
}

/// The width of a type that can be a vector's lane.
pub(crate) fn lane_bits(ty: Type) -> Option<u32> {
    Some(match ty {
        Type::I1 => 1,
        Type::I8 => 8,
        Type::I16 | Type::F16 => 16,
        Type::I32 | Type::F32 => 32,
        Type::I64 | Type::F64 | Type::INDEX => 64,
        _ => return None,
    })
}
