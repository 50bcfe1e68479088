//! What several loop passes build.

use spirula_dialects::arith::{ArithBuild, CmpIPredicate};
use spirula_dialects::memref::MemRefBuild;
use spirula_dialects::scf::{self, ScfBuild};
use spirula_ir::prelude::*;

use crate::analysis::ranges::Facts;

/// Whether a loop runs at least once.
pub(super) fn has_trips(b: &mut Builder, facts: &mut Facts, each: scf::For) -> Option<Value> {
    let scf::Steps { lower, upper, step } = each.steps(b);
    let (Some(..=64), false) = (b.int_width(b.ty(step)), each.unsigned_cmp(b)) else { return None };
    let mut conditions = vec![b.cmpi(CmpIPredicate::Slt, lower, upper), b.with_const(CmpIPredicate::Sgt, step, 0)];
    conditions.retain(|&condition| !facts.holds(b, condition));
    Some(conditions.into_iter().fold(b.const_bool(true), |all, condition| b.andi(all, condition)))
}

/// Whether each index is below the size of its dimension.
pub(super) fn is_in_bounds(b: &mut Builder, memref: Value, indices: &[Value]) -> Value {
    indices.iter().enumerate().fold(b.const_bool(true), |all, (dim, &index)| {
        let size = b.dim(memref, dim);
        let is_inside = b.cmpi(CmpIPredicate::Ult, index, size);
        b.andi(all, is_inside)
    })
}

/// Builds ops that run only if a condition holds. Otherwise their values are zero.
pub(super) fn guarded(
    b: &mut Builder,
    condition: Value,
    types: &[Type],
    build: impl FnOnce(&mut Builder) -> Values,
) -> Values {
    if b.constant(condition) == Some(Attr::TRUE) {
        return build(b);
    }
    b.if_else(condition, types, |b| build(b), |b| types.iter().map(|&ty| b.const_zero(ty)).collect())
}

/// Builds a copy of a loop's body for one count, and returns what that yields.
pub(in crate::cpu) fn copy_iteration(
    b: &mut Builder,
    each: scf::For,
    copy: &mut Mapping,
    count: Value,
    carried: &[Value],
) -> Values {
    let body = b.body(each);
    copy.insert(each.induction_var(b), count);
    copy.insert_all(each.iter_args(b).iter().copied(), carried.iter().copied());
    for op in b.ops_before_terminator(body).collect::<Vec<_>>() {
        b.clone_op(op, copy);
    }
    copy.values(scf::yielded(b, body))
}
