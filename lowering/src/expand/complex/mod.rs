//! Expands complex numbers.
//!
//! First each op becomes arithmetic on the two parts:
//!
//! ```mlir
//! %z = complex.conj %w : complex<f32>
//! ```
//!
//! ```mlir
//! %re = complex.re %w : complex<f32>
//! %im = complex.im %w : complex<f32>
//! %negated = arith.negf %im : f32
//! %z = complex.create %re, %negated : complex<f32>
//! ```
//!
//! Most of the `create`, `re` and `im` cancel. Once buffers are flat, the numbers that are left, such as those that
//! loops and calls carry, become vectors of two lanes.

mod formulas;

use spirula_dialects::arith::{self, ArithBuild};
use spirula_dialects::complex::{self, ComplexBuild, Parts, part_type};
use spirula_dialects::eval::IntOp;
use spirula_dialects::vector::VectorBuild;
use spirula_ir::prelude::*;

use super::{Retyper, Retyping, Rewritten, Rule, retype};

pub(super) fn rule(def: &OpDef) -> Option<Rule> {
    (def.dialect() == "complex").then_some(|b, op, _| Ok(expand_op(b, op)))
}

/// Leaves only `complex.create`, `complex.re` and `complex.im` of the dialect's ops inside `root`.
pub fn to_standard(m: &mut Module, root: Op) -> Result<()> {
    if !m.may_contain_dialect("complex") {
        return Ok(());
    }
    Builder::before(m, root).rewrite_all(root, &mut |b, op| Ok(b.def(op).dialect() == "complex" && expand_op(b, op)))
}

fn expand_op(b: &mut Builder, op: Op) -> bool {
    let (kind, ty) = (b.kind(op), b.ty(b.result(op, 0)));
    let value = match kind {
        complex::Create::KIND | complex::Re::KIND | complex::Im::KIND => return false,
        complex::Constant::KIND => {
            // A pair of integers can only be stored and passed on.
            if !part_type(b, ty).is_some_and(|part| b.is_float(part)) {
                return false;
            }
            let parts = complex::Constant(op).value(b);
            let [re, im] = [parts[0], parts[1]].map(|part| arith::Constant::build(b, part).result(b));
            b.complex(Parts { re, im })
        }
        complex::Bitcast::KIND => bitcast(b, b.operand(op, 0), ty),
        complex::Powi::KIND => {
            let (base, exponent) = (b.complex_parts(b.operand(op, 0)), b.operand(op, 1));
            let part = b.ty(base.re);
            let exponent = Parts { re: b.sitofp(exponent, part), im: b.const_zero(part) };
            let power = formulas::pow(b, base, exponent);
            b.complex(power)
        }
        _ => {
            let operands = Values::from_slice(b.operands(op));
            let operands: Vec<Parts> = operands.into_iter().map(|operand| b.complex_parts(operand)).collect();
            formulas::apply(b, kind, &operands)
        }
    };
    b.replace(op, &[value]);
    true
}

fn bitcast(b: &mut Builder, value: Value, to: Type) -> Value {
    let from = b.ty(value);
    let Some(part) = part_type(b, from).xor(part_type(b, to)) else { return value };
    let width = b.bit_width(part).expect("the op is verified");
    let (half, whole) = (b.int_type(width), b.int_type(2 * width));
    if part_type(b, to).is_some() {
        let low = b.bitcast(value, whole);
        let high = b.with_const(IntOp::ShrU, low, width.into());
        let [re, im] = [low, high].map(|bits| {
            let bits = b.trunci(bits, half);
            b.bitcast(bits, part)
        });
        return b.complex(Parts { re, im });
    }
    let Parts { re, im } = b.complex_parts(value);
    let [low, high] = [re, im].map(|part| {
        let bits = b.bitcast(part, half);
        b.extui(bits, whole)
    });
    let high = b.with_const(IntOp::Shl, high, width.into());
    let bits = b.ori(high, low);
    b.bitcast(bits, to)
}

/// Turns the complex values inside `root` into vectors of two lanes. Its ops must be expanded and its buffers flat.
pub fn to_vectors(m: &mut Module, root: Op) -> Result<()> {
    retype(m, root, &AsVector)
}

struct AsVector;

impl Retyping for AsVector {
    fn part_types(&self, m: &mut Module, ty: Type) -> Option<Types> {
        Some(Types::from_elem(m.vector_type(&[2], part_type(m, ty)?), 1))
    }

    fn rewrite(&self, cx: &mut Retyper, op: Op) -> Result<Rewritten> {
        let operands: Values = cx.operands(op).iter().map(|&operand| cx.part(operand)).collect();
        let value = match cx.kind(op) {
            complex::Create::KIND => {
                let ty = cx.part_types(cx.ty(cx.result(op, 0)))[0];
                let both_real = cx.broadcast(operands[0], ty);
                cx.insert_into(operands[1], both_real, &[1])
            }
            complex::Re::KIND => cx.extract(operands[0], &[0]),
            complex::Im::KIND => cx.extract(operands[0], &[1]),
            _ => return Err(cx.op_error(op, "cannot be compiled on these complex numbers")),
        };
        cx.define(cx.result(op, 0), &[value]);
        Ok(Rewritten::Replaced)
    }
}
