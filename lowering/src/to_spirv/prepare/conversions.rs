//! Conversions between floats and `i64` in a shader.
//!
//! NVIDIA's driver merges a conversion to `i64` and a truncation into one conversion, which saturates
//! where the two would wrap. Any binary may meet that driver, so the conversion is made of shifts, which
//! leave it nothing to merge. Where only 32 bits go in or come out, no `i64` remains at all.

use spirula_dialects::arith::{self, ArithBuild, CmpIPredicate};
use spirula_dialects::eval::{self, Cast, IntOp, Operation};
use spirula_ir::prelude::*;

use super::may_have_i64;

const CONVERSIONS: [OpKind; 4] = [arith::FPToSI::KIND, arith::FPToUI::KIND, arith::SIToFP::KIND, arith::UIToFP::KIND];

/// Rewrites the conversions inside `root`, where `index` stands for `index_type`.
pub(super) fn rewrite(m: &mut Module, root: Op, index_type: Type) {
    if !may_have_i64(m) {
        return;
    }
    let is_wide = |m: &Module, value| m.element_type(m.ty(value)) == Type::I64;
    for op in m.find_kinds(root, CONVERSIONS) {
        let b = &mut Builder::before(m, op);
        if is_wide(b, b.result(op, 0)) {
            to_integer(b, op, index_type);
        } else if is_wide(b, b.operand(op, 0)) {
            skip_extension(b, op, index_type);
        }
    }
}

fn fits_word(m: &Module, value: Value, index_type: Type) -> bool {
    let lane = m.element_type(m.ty(value));
    m.int_width(if lane == Type::INDEX { index_type } else { lane }).is_some_and(|width| width <= 32)
}

/// Converts the word that an `i64` was extended from.
fn skip_extension(b: &mut Builder, op: Op, index_type: Type) {
    let (extended, ty) = (b.operand(op, 0), b.ty(b.result(op, 0)));
    let (source, is_signed) = match eval::producer(b, extended) {
        Some((Operation::Cast(Cast::ExtU | Cast::IndexU), &[source])) => (source, false),
        Some((Operation::Cast(Cast::ExtS | Cast::IndexS), &[source])) if b.is::<arith::SIToFP>(op) => (source, true),
        _ => return,
    };
    if fits_word(b, source, index_type) {
        let word = b.with_element_type(ty, Type::I32);
        let word = b.resize(source, word, is_signed);
        let float = if is_signed { b.sitofp(word, ty) } else { b.uitofp(word, ty) };
        b.replace(op, &[float]);
        if let Some(unused) = b.defining_op(extended).filter(|&extension| b.is_dead(extension)) {
            b.erase(unused);
        }
    }
}

fn to_integer(b: &mut Builder, op: Op, index_type: Type) {
    let (mut float, result) = (b.operand(op, 0), b.result(op, 0));
    let ty = b.ty(result);
    let is_double = b.element_type(b.ty(float)) == Type::F64;
    if !is_double {
        let single = b.with_element_type(ty, Type::F32);
        float = b.extf(float, single);
    }
    let users: Vec<Op> = b.users(result).collect();
    let truncates = |&user: &Op| {
        matches!(b.kind(user), arith::TruncI::KIND | arith::IndexCast::KIND | arith::IndexCastUI::KIND)
            && fits_word(b, b.result(user, 0), index_type)
    };
    if is_double || !users.iter().all(truncates) {
        let integer = integer_part(b, float, 64);
        return b.replace(op, &[integer]);
    }
    let low_word = integer_part(b, float, 32);
    for user in users {
        let truncated = b.resize(low_word, b.ty(b.result(user, 0)), b.is::<arith::IndexCast>(user));
        b.replace(user, &[truncated]);
    }
    b.erase(op);
}

/// The low `width` bits of a float's integer part, from its significand and exponent. The float is no wider.
fn integer_part(b: &mut Builder, float: Value, width: u32) -> Value {
    let ty = b.ty(float);
    let format = b.float_kind(b.element_type(ty)).expect("the operand is a float");
    let [own, wanted] = [format.width(), width].map(|bits| {
        let lane = b.int_type(bits);
        b.with_element_type(ty, lane)
    });
    let (fraction_bits, last_bit) = (i64::from(format.fraction_bits()), i64::from(width) - 1);
    let bits = b.bitcast(float, own);
    let bits = b.resize(bits, wanted, true);
    let fraction = b.with_const(IntOp::And, bits, (1 << fraction_bits) - 1);
    let significand = b.with_const(IntOp::Or, fraction, 1 << fraction_bits);
    let exponent = b.with_const(IntOp::ShrU, bits, fraction_bits);
    let exponent = b.with_const(IntOp::And, exponent, 2 * i64::from(format.bias()) + 1);

    // One of the two shifts is by nothing.
    let (zero, up) = (b.const_zero(wanted), b.add_const(exponent, -i64::from(format.bias()) - fraction_bits));
    let [left, right] = [up, b.subi(zero, up)].map(|places| {
        let places = b.maxsi(places, zero);
        b.with_const(IntOp::MinS, places, last_bit)
    });
    let raised = b.shli(significand, left);
    let shifted = b.shrui(raised, right);
    let has_no_low_bits = b.with_const(CmpIPredicate::Sgt, up, last_bit);
    let magnitude = b.select(has_no_low_bits, zero, shifted);
    let sign = b.with_const(IntOp::ShrS, bits, last_bit);
    let flipped = b.xori(magnitude, sign);
    b.subi(flipped, sign)
}
