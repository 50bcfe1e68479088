//! What the passes of this module ask of an `scf.for`.

use spirula_dialects::arith::{self, ArithBuild, CmpIPredicate};
use spirula_dialects::eval::Operation;
use spirula_dialects::scf::{self, ScfBuild};
use spirula_dialects::vector::CombiningKind;
use spirula_ir::prelude::*;

/// A value that a loop carries only to combine one term with it in each iteration.
#[derive(Clone, Copy)]
pub(super) struct Reduction {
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
pub(super) fn reductions(m: &Module, op: scf::For) -> Option<Vec<Reduction>> {
    let body = m.body(op);
    let reduction = |(&so_far, &next): (&Value, &Value)| {
        let op = m.defining_op(next).filter(|&op| m.parent_block(op) == Some(body))?;
        let (kind, &[left, right]) = (combining_kind(m, Operation::of(m, op, 0)?, m.ty(next))?, m.operands(op)) else {
            return None;
        };
        let is_chain = m.results(op).len() == 1
            && m.has_one_use(so_far)
            && m.has_one_use(next)
            && (left == so_far || right == so_far);
        (is_chain && lane_bits(m.ty(next)) > Some(1)).then_some(Reduction {
            op,
            kind,
            term: if left == so_far { right } else { left },
        })
    };
    m.arguments(body)[1..].iter().zip(scf::yielded(m, body)).map(reduction).collect()
}

/// The kind of a vector reduction that does what an operation does.
pub(super) fn combining_kind(m: &Module, operation: Operation, ty: Type) -> Option<CombiningKind> {
    CombiningKind::ALL.iter().copied().find(|kind| kind.operation(m, ty) == Some(operation))
}

/// The width of a type that can be a vector's lane.
pub(super) fn lane_bits(ty: Type) -> Option<u32> {
    Some(match ty {
        Type::I1 => 1,
        Type::I8 => 8,
        Type::I16 => 16,
        Type::I32 | Type::F32 => 32,
        Type::I64 | Type::F64 | Type::INDEX => 64,
        _ => return None,
    })
}

/// Whether a loop counts up by a known step, as threads and lanes need.
pub(super) fn is_regular(m: &Module, op: scf::For) -> bool {
    let is_wide = matches!(m.ty(op.step(m)), Type::INDEX | Type::I64 | Type::I32);
    is_wide && !op.unsigned_cmp(m) && m.constant_int(op.step(m)).is_some_and(|step| (1..1 << 24).contains(&step))
}

/// Builds an empty loop, and leaves the builder in its body.
pub(super) fn enter(b: &mut Builder, lower: Value, upper: Value) -> scf::For {
    let step = b.const_index(1);
    let op = b.for_each(lower, upper, step, |_, _| {});
    b.point = b.before_terminator(b.body(op));
    op
}

/// How often a loop with constant bounds runs.
pub(super) fn constant_trip_count(m: &Module, op: scf::For) -> Option<i64> {
    op.trip_count(m)?.try_into().ok()
}

/// A loop's counter after `done` of its `trips`; or its upper bound after all of them, since the
/// first value that the counter does not take may be past the largest integer.
pub(super) fn counter_after(b: &mut Builder, op: scf::For, done: Value, trips: Value) -> Value {
    let distance = b.muli(done, op.step(b));
    let (counter, is_inside) = (b.addi(op.lower_bound(b), distance), b.cmpi(CmpIPredicate::Ult, done, trips));
    b.select(is_inside, counter, op.upper_bound(b))
}

/// How often a loop with a positive step runs, as an unsigned number of the bounds' type.
pub(super) fn trip_count(b: &mut Builder, lower: Value, upper: Value, step: Value) -> Value {
    let end = b.maxsi(lower, upper);
    let distance = b.subi(end, lower);
    if b.constant_int(step) == Some(1) {
        return distance;
    }
    let [zero, one] = [0, 1].map(|value| b.const_int(b.ty(lower), value));
    let short = b.subi(distance, one);
    let later = b.divui(short, step);
    let (count, is_empty) = (b.addi(later, one), b.cmpi(CmpIPredicate::Eq, distance, zero));
    b.select(is_empty, zero, count)
}
