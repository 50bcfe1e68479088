//! Adds up the bytes of each 64-bit lane, by a formula that the x86 code generator takes as one instruction.

use spirula_dialects::arith::ArithBuild;
use spirula_dialects::eval::{self, IntOp};
use spirula_dialects::vector::VectorBuild;
use spirula_ir::prelude::*;

const EVEN_BYTES: i64 = 0x00FF_00FF_00FF_00FF;
const EACH_HALFWORD: i64 = 0x0001_0001_0001_0001;

/// The sum of each eight unsigned bytes, in the lanes of `lane`. Those between the sums are zero.
pub(super) fn sum_bytes(b: &mut Builder, bytes: Value, lane: Type) -> Value {
    let (count, bits) = (b.element_count(b.ty(bytes)).unwrap_or(0), b.int_width(lane).unwrap_or(64));
    let (ty, result) = (b.vector_type(&[count / 8], Type::I64), b.vector_type(&[count * 8 / i64::from(bits)], lane));
    let words = b.vector_bitcast(bytes, ty);
    let halves = [words, b.with_const(IntOp::ShrU, words, 8)].map(|it| b.with_const(IntOp::And, it, EVEN_BYTES));
    let pairs = b.addi(halves[0], halves[1]);
    let running = b.mul_const(pairs, EACH_HALFWORD);
    let sums = b.with_const(IntOp::ShrU, running, 48);
    b.vector_bitcast(sums, result)
}

/// The vector of 64-bit lanes whose bytes a value adds up, if that formula made it.
pub fn summed_bytes(m: &Module, sums: Value) -> Option<Value> {
    let with = |value, int: IntOp, constant: i64| {
        eval::operands_if(m, value, int).filter(|&[_, it]| m.constant_int(it) == Some(constant)).map(|[other, _]| other)
    };
    let pairs = with(with(sums, IntOp::ShrU, 48)?, IntOp::Mul, EACH_HALFWORD)?;
    let [even, odd] = eval::operands_if(m, pairs, IntOp::Add)?.map(|half| with(half, IntOp::And, EVEN_BYTES));
    with(odd?, IntOp::ShrU, 8).filter(|&words| even == Some(words))
}
