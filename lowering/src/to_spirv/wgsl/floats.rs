//! WGSL has one kind of float comparison, no test for NaN, and no way to forbid reordering and fusing.
//!
//! So NaN is told by its bits. A result that must round by itself is xor-ed with a zero that no compiler
//! can know, without which drivers would undo the cancellations that the math formulas rest on.

use spirula_dialects::spirv::{self, BuiltIn};
use spirula_ir::prelude::*;

use super::{bitcast, redirect_uses};
use crate::to_spirv::patterns::{binary, constant, resize, test};
use crate::to_spirv::{Environment, builtin_component};

const INFINITY_BITS: i64 = f32::INFINITY.to_bits() as i64;

pub(super) fn legalize(m: &mut Module, function: spirv::Func, environment: &Environment) -> Result<()> {
    let rounded: Vec<Op> = m.descendants(function).filter(|&op| must_round(m, op)).collect();
    if !rounded.is_empty() {
        let zero = unknown_zero(&mut Builder::new(m, m.start_of(m.body(function)), m.loc(function)), environment)?;
        for op in rounded {
            let result = m.result(op, 0);
            redirect_uses(m, result, |b| {
                let bits = bitcast(b, result, Type::I32);
                let same = binary::<spirv::BitwiseXor>(b, bits, zero);
                bitcast(b, same, Type::F32)
            });
        }
    }
    m.walk(function, |m, op| rewrite_test(&mut Builder::before(m, op), op));
    Ok(())
}

/// Whether an op may not be fused, and has a user that a driver could fuse it with.
fn must_round(m: &Module, op: Op) -> bool {
    let takes_bits = |user| m.is::<spirv::Store>(user) || m.is::<spirv::Bitcast>(user);
    m.attr(op, key!("no_contraction")).is_some()
        && !m.is::<spirv::FNegate>(op)
        && !m.users(m.result(op, 0)).all(takes_bits)
}

/// 1 if the workgroup lies outside its grid.
fn unknown_zero(b: &mut Builder, environment: &Environment) -> Result<Value> {
    let id = builtin_component(b, environment, BuiltIn::WorkgroupId, 0)?;
    let count = builtin_component(b, environment, BuiltIn::NumWorkgroups, 0)?;
    let is_outside = test::<spirv::UGreaterThanEqual>(b, &[id, count]);
    Ok(resize(b, is_outside, Type::I32, false))
}

fn rewrite_test(b: &mut Builder, op: Op) {
    use spirv::*;
    let less_or_greater = [FOrdLessThan::DEF, FOrdGreaterThan::DEF];
    match b.kind(op) {
        FOrdNotEqual::KIND => compare(b, op, &less_or_greater, false),
        FUnordNotEqual::KIND => compare(b, op, &less_or_greater, true),
        FUnordEqual::KIND => compare(b, op, &[FOrdEqual::DEF], true),
        FUnordLessThan::KIND => compare(b, op, &[FOrdLessThan::DEF], true),
        FUnordLessThanEqual::KIND => compare(b, op, &[FOrdLessThanEqual::DEF], true),
        FUnordGreaterThan::KIND => compare(b, op, &[FOrdGreaterThan::DEF], true),
        FUnordGreaterThanEqual::KIND => compare(b, op, &[FOrdGreaterThanEqual::DEF], true),
        IsNan::KIND => compare(b, op, &[], true),
        _ => {}
    }
}

/// Replaces a test of floats with one that holds if any of `ordered` does, or if `or_nan` and an operand is NaN.
fn compare(b: &mut Builder, op: Op, ordered: &[&'static OpDef], or_nan: bool) {
    let mut operands = Values::from_slice(b.operands(op));
    let mut tests: Values = ordered.iter().map(|def| b.create_value(def, &operands, Type::I1)).collect();
    operands.dedup();
    for operand in operands.into_iter().filter(|_| or_nan) {
        let (bits, all_but_sign) = (bitcast(b, operand, Type::I32), constant(b, Type::I32, i32::MAX.into()));
        let sizes = [binary::<spirv::BitwiseAnd>(b, bits, all_but_sign), constant(b, Type::I32, INFINITY_BITS)];
        tests.push(test::<spirv::UGreaterThan>(b, &sizes));
    }
    let any = tests[1..].iter().fold(tests[0], |any, &next| binary::<spirv::LogicalOr>(b, any, next));
    b.replace(op, &[any]);
}
