//! Masks that set a box of leading lanes.

use spirula_dialects::arith::{ArithBuild, CmpIPredicate};
use spirula_dialects::vector::{self, VectorBuild, shape_of};
use spirula_ir::prelude::*;

use super::rows::stack;
use super::{Support, constant, lane_numbers, replaced};

pub(super) fn constant_mask(b: &mut Builder, op: Op, _: &Support) -> Result<bool> {
    let (result, sizes) = (b.result(op, 0), vector::ConstantMask(op).mask_dim_sizes(b));
    let (ty, shape) = (b.ty(result), shape_of(b, result));
    let is_set = |position: Ints| sizes.iter().enumerate().all(|(dim, size)| position.get(dim).unwrap_or(&0) < size);
    let lanes = b.dense_attr(ty, vector::positions(&shape).map(|position| is_set(position).into()));
    let mask = constant(b, lanes);
    replaced(b, op, mask)
}

pub(super) fn create_mask(b: &mut Builder, op: Op, _: &Support) -> Result<bool> {
    let (result, bounds) = (b.result(op, 0), Values::from_slice(b.operands(op)));
    let mut outer = shape_of(b, result);
    let lanes = outer.pop().unwrap_or(1);
    let row = leading_lanes(b, bounds[outer.len()], lanes);
    let empty = b.const_int(b.ty(row), 0);
    let row_at = |position: Ints| {
        position.iter().zip(&bounds).fold(row, |row, (&at, &bound)| {
            let at = b.const_index(at);
            let is_inside = b.cmpi(CmpIPredicate::Slt, at, bound);
            b.select(is_inside, row, empty)
        })
    };
    let rows: Values = vector::positions(&outer).map(row_at).collect();
    let mask = stack(b, &rows, b.ty(result));
    replaced(b, op, mask)
}

/// The mask that sets the first `count` of `lanes` lanes.
fn leading_lanes(b: &mut Builder, count: Value, lanes: i64) -> Value {
    // Clamped, the count fits 32 bits, of which a register compares twice as many.
    let (none, all) = (b.const_index(0), b.const_index(lanes));
    let count = b.maxsi(count, none);
    let count = b.minsi(count, all);
    let count = b.index_cast(count, Type::I32);
    lanes_below(b, count, lanes)
}

/// The mask that sets each of `lanes` lanes whose number is below an `i32`.
pub(crate) fn lanes_below(b: &mut Builder, count: Value, lanes: i64) -> Value {
    let ty = b.vector_type(&[lanes], Type::I32);
    let (numbers, counts) = (lane_numbers(b, ty), b.broadcast(count, ty));
    b.cmpi(CmpIPredicate::Slt, numbers, counts)
}
