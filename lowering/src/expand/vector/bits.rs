//! `vector.bitcast`, row by row or else as shifts.

use spirula_dialects::arith::ArithBuild;
use spirula_dialects::vector::{self, VectorBuild, shape_of};
use spirula_ir::prelude::*;

use super::rows::{lanes_of, stack, with_lanes};
use super::{Support, VectorSupport, limits, replaced};

pub(super) fn bitcast(b: &mut Builder, op: Op, support: &Support) -> Result<bool> {
    let (source, result) = (b.operand(op, 0), b.result(op, 0));
    let (shape, ty) = (shape_of(b, result), b.ty(result));
    let [from, to] = [source, result].map(|value| b.element_type(b.ty(value)));
    let is_native = |element| [Type::I8, Type::I16, Type::I32, Type::I64, Type::F32, Type::F64].contains(&element);
    let value = match shape.split_last() {
        Some((&lanes, outer)) if support.vectors == VectorSupport::AnyLength && is_native(from) && is_native(to) => {
            if outer.is_empty() {
                return Ok(false);
            }
            let row_type = b.vector_type(&[lanes], to);
            let cast_row = |position: Ints| {
                let row = b.extract(source, &position);
                b.vector_bitcast(row, row_type)
            };
            let rows: Values = vector::positions(outer).map(cast_row).collect();
            stack(b, &rows, ty)
        }
        _ => {
            [source, result].into_iter().try_for_each(|value| limits::check_arithmetic(b, op, value))?;
            let widths = [from, to].map(|element| b.bit_width(element).unwrap_or(0));
            ensure!(b, op, !widths.contains(&0), "can be compiled only on lanes that have bits");
            let [from_bits, to_bits] = widths.map(|width| b.int_type(width));
            let mut bits = reinterpret(b, source, from_bits);
            if from_bits != to_bits {
                let lanes = lanes_of(b, bits);
                let count = vector::lane_count(b, ty);
                let regrouped: Values = (0..count).map(|lane| bits_of_lane(b, &lanes, widths, lane)).collect();
                let ty = b.with_element_type(ty, to_bits);
                bits = b.from_elements(&regrouped, ty);
            }
            reinterpret(b, bits, to)
        }
    };
    replaced(b, op, value)
}

/// The same bits in lanes of another type of the same width.
fn reinterpret(b: &mut Builder, source: Value, element: Type) -> Value {
    let ty = with_lanes(b, source, element);
    match b.element_type(b.ty(source)) {
        from if from == element => source,
        from if from == Type::INDEX || element == Type::INDEX => b.index_cast(source, ty),
        _ => b.bitcast(source, ty),
    }
}

/// Lane `number` of `to` bits, from the `lanes` of `from` bits that it overlaps.
fn bits_of_lane(b: &mut Builder, lanes: &[Value], [from, to]: [u32; 2], number: usize) -> Value {
    let (ty, start) = (b.int_type(to), number * to as usize);
    let mut all = b.const_int(ty, 0);
    let overlapped = start / from as usize..(start + to as usize).div_ceil(from as usize);
    for (source, &lane) in overlapped.clone().zip(&lanes[overlapped]) {
        let ahead = (source * from as usize) as i64 - start as i64;
        let skipped = b.const_int(b.ty(lane), (-ahead).max(0));
        let bits = b.shrui(lane, skipped);
        let bits = if from < to { b.extui(bits, ty) } else { b.trunci(bits, ty) };
        let place = b.const_int(ty, ahead.max(0));
        let bits = b.shli(bits, place);
        all = b.ori(all, bits);
    }
    all
}
