//! The `unrealized_conversion_cast`s that a partial conversion leaves.

use spirula_dialects::eval::{Cast, Evaluator, Number};
use spirula_dialects::{shapes, spirv, vector};
use spirula_ir::prelude::*;

use super::datum::{Datum, Lanes};
use super::machine::Machine;
use super::views::View;

/// Integers keep their signed values and floats theirs, as far as they fit. Memrefs and pointers keep their memory.
pub(super) fn convert(machine: &mut Machine, op: Op) -> Result<()> {
    let m = machine.m;
    let refusal = || m.op_error(op, "cannot be interpreted between these types");
    if m.operands(op).len() != m.results(op).len() {
        return Err(refusal());
    }
    for (&source, result) in m.operands(op).iter().zip(m.results(op)) {
        let (from, to) = (m.ty(source), m.ty(result));
        let is_pointer = |ty| spirv::pointee(m, ty).is_some();
        if from == to || m.is_memref(from) && is_pointer(to) {
            machine.set(result, machine.get(source).clone());
        } else if is_pointer(from) && m.is_memref(to) {
            let view = machine.view(op, source)?;
            let layout = shapes::strides(m, to).zip(m.shape(to).filter(|shape| !shape.contains(&DYNAMIC)));
            let stated =
                layout.map(|(it, sizes)| View { offset: it.offset, ..view.reshaped(sizes.into(), it.strides) });
            machine.set(result, stated.filter(View::is_within_allocation).map_or(Datum::MemRef(view), Datum::from));
        } else {
            let numbers = Number::of(m, from).zip(Number::of(m, to));
            let evaluator = match numbers.filter(|_| vector::lane_count(m, from) == vector::lane_count(m, to)) {
                Some((from @ Number::Int(_), to @ Number::Int(_))) => Evaluator::new(Cast::IndexS.into(), from, to),
                Some((from @ Number::Float(_), to @ Number::Float(_))) => Evaluator::new(Cast::ExtF.into(), from, to),
                _ => return Err(refusal()),
            };
            let lanes = machine.get(source).clone();
            let lanes = lanes.lanes().iter().map(|&lane| machine.evaluate(op, &evaluator, &[lane]));
            let lanes = lanes.collect::<Result<Lanes>>()?;
            machine.set_lanes(result, &lanes);
        }
    }
    Ok(())
}
