//! Gives every value of a checked kernel some one number.
//!
//! In SPIR-V a branch on poison is undefined, so such an index could pass its check and then reach any
//! memory. Some ops that give poison in MLIR are even undefined themselves.

use spirula_dialects::arith::{self, ArithBuild, CmpFPredicate, constant_bits};
use spirula_dialects::eval::IntOp;
use spirula_dialects::gpu::AddressSpace;
use spirula_dialects::memref::{self, MemRefBuild};
use spirula_dialects::scf::ScfBuild;
use spirula_dialects::{ub, vector};
use spirula_ir::prelude::*;

use super::accesses::unread;
use crate::to_spirv::patterns::INITIAL_VALUE;

/// A variable up to this long gets an initial value, which lets a driver keep it in registers. A longer
/// one gets a loop, as drivers make a store of each element of that value.
const MAX_INITIAL_ELEMENTS: i64 = 256;

/// Rewrites the ops inside `root`, all of whose types the target has.
pub(super) fn define_all_values(m: &mut Module, root: Op, index_bits: u32) {
    m.walk(root, |m, op| {
        let b = &mut Builder::before(m, op);
        match b.kind(op) {
            ub::Poison::KIND => {
                let zero = unread(b, b.ty(b.result(op, 0)));
                b.replace(op, &[zero]);
            }
            arith::ShLI::KIND | arith::ShRUI::KIND | arith::ShRSI::KIND => wrap_shift(b, op, index_bits),
            arith::FPToSI::KIND | arith::FPToUI::KIND => clamp_conversion(b, op),
            vector::Extract::KIND => clamp_lane(b, op, 0),
            vector::Insert::KIND => clamp_lane(b, op, 1),
            memref::Alloca::KIND => zero_variable(b, op, index_bits),
            _ => {}
        }
    });
}

fn wrap_shift(b: &mut Builder, op: Op, index_bits: u32) {
    let amount = b.operand(op, 1);
    let lane = b.element_type(b.ty(amount));
    let width = b.int_width(lane).filter(|_| lane != Type::INDEX).unwrap_or(index_bits);
    if constant_bits(b, amount).is_none_or(|bits| bits >= width.into()) {
        let wrapped = b.with_const(IntOp::And, amount, i64::from(width) - 1);
        b.set_operand(op, 1, wrapped);
    }
}

/// Moves the operand to the nearest float that fits the result, and NaN to the least.
fn clamp_conversion(b: &mut Builder, op: Op) {
    let (number, is_signed) = (b.operand(op, 0), b.is::<arith::FPToSI>(op));
    let (ty, integer) = (b.ty(number), b.element_type(b.ty(b.result(op, 0))));
    let Some((format, width)) = b.float_kind(b.element_type(ty)).zip(b.int_width(integer)) else { return };
    let end = format.round(2f64.powi((width - u32::from(is_signed)) as i32));
    let (end, most) = (format.to_f64(end), format.to_f64(end - 1));
    let least = match (is_signed, end.is_finite()) {
        (false, _) => 0.0,
        (true, true) => -end,
        (true, false) => -most,
    };
    let bounds = [(CmpFPredicate::Ogt, least), (CmpFPredicate::Olt, most)];
    let clamped = bounds.into_iter().fold(number, |number, (is_within, bound)| {
        let bound = b.const_float(ty, bound);
        let is_within = b.cmpf(is_within, number, bound);
        b.select(is_within, number, bound)
    });
    b.set_operand(op, 0, clamped);
}

/// Keeps a position, if one follows the vector at operand `vector`, within its lanes.
fn clamp_lane(b: &mut Builder, op: Op, vector: usize) {
    if let &[lanes, position] = &b.operands(op)[vector..] {
        let last = b.element_count(b.ty(lanes)).unwrap_or(1) - 1;
        let clamped = b.with_const(IntOp::MinU, position, last);
        b.set_operand(op, vector + 1, clamped);
    }
}

/// Workgroup memory is left to [`zeroing`](super::zeroing).
fn zero_variable(b: &mut Builder, op: Op, index_bits: u32) {
    let (variable, ty) = (b.result(op, 0), b.ty(b.result(op, 0)));
    let (element, count) = (b.element_type(ty), b.element_count(ty).unwrap_or(0));
    if AddressSpace::of(b, ty) == AddressSpace::Workgroup || b.attr(op, INITIAL_VALUE).is_some() || count == 0 {
        return;
    }
    if count <= MAX_INITIAL_ELEMENTS {
        let stored = if element == Type::INDEX { b.int_type(index_bits) } else { element };
        let tensor = b.tensor_type(&[count], stored);
        let zeros = b.splat_attr(tensor, 0);
        b.set_attr(op, INITIAL_VALUE, zeros);
    } else {
        b.point = b.after(op);
        let ([first, end, step], zero) = ([0, count, 1].map(|index| b.const_index(index)), unread(b, element));
        b.for_each(first, end, step, |b, index| b.store(zero, variable, &[index]));
    }
}
