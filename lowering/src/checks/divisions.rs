//! The checks of integer divisions and remainders.

use smallvec::SmallVec;
use spirula_dialects::arith::{ArithBuild, CmpIPredicate};
use spirula_dialects::eval::{IntOp, Operation};
use spirula_dialects::rt::Fault;
use spirula_dialects::vector::{CombiningKind, VectorBuild};
use spirula_ir::prelude::*;

use super::Checks;

/// For a division or remainder, whether the least integer by -1 overflows it.
fn can_overflow(m: &Module, op: Op) -> Option<bool> {
    match Operation::of(m, op, 0)? {
        Operation::Int(IntOp::DivS | IntOp::CeilDivS | IntOp::FloorDivS) => Some(true),
        Operation::Int(IntOp::DivU | IntOp::CeilDivU | IntOp::RemS | IntOp::RemU) => Some(false),
        _ => None,
    }
}

/// Whether an op is an integer division or remainder, of any rounding, that some operands make undefined.
pub(crate) fn may_be_undefined_division(m: &Module, op: Op) -> bool {
    let may_be_undefined = m.has(op, Traits::NO_EFFECTS) && !m.has(op, Traits::PURE);
    may_be_undefined && can_overflow(m, op).is_some() && !m.is_tensor(m.ty(m.result(op, 0)))
}

pub(super) fn check_division(b: &mut Builder, op: Op) {
    let mut checks = Checks::default();
    division_conditions(b, op).into_iter().for_each(|(ok, fault)| checks.require(ok, fault, &[]));
    checks.build(b);
}

/// Builds what must hold for a division to be defined, each condition with the fault that it rules out.
pub(crate) fn division_conditions(b: &mut Builder, op: Op) -> SmallVec<[(Value, Fault); 2]> {
    let (dividend, divisor, mut conditions) = (b.operand(op, 0), b.operand(op, 1), SmallVec::new());
    if b.constant_int(divisor).is_some_and(|divisor| divisor > 1) {
        return conditions;
    }
    let is_not_zero = b.with_const(CmpIPredicate::Ne, divisor, 0);
    conditions.push((in_all_lanes(b, is_not_zero), Fault::DivisionByZero));
    if can_overflow(b, op) == Some(true) {
        // Only the least integer is negative like its negation, whatever the width of `index`.
        let zero = b.const_like(dividend, 0);
        let negated = b.subi(zero, dividend);
        let both = b.andi(dividend, negated);
        let (is_not_least, is_not_minus_one) =
            (b.cmpi(CmpIPredicate::Sge, both, zero), b.with_const(CmpIPredicate::Ne, divisor, -1));
        let fits = b.ori(is_not_minus_one, is_not_least);
        conditions.push((in_all_lanes(b, fits), Fault::DivisionOverflow));
    }
    conditions
}

fn in_all_lanes(b: &mut Builder, condition: Value) -> Value {
    let Some(lanes) = b.as_vector(b.ty(condition)).map(VectorType::lanes) else { return condition };
    let row = b.reshape(condition, &[lanes]);
    b.reduction(CombiningKind::And, row, None)
}
