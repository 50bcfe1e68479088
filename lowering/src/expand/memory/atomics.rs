//! Atomic updates that a target has no instruction for.

use spirula_dialects::arith::{ArithBuild, AtomicRmwKind, CmpIPredicate};
use spirula_dialects::memref::{self, MemRefBuild};
use spirula_dialects::rt;
use spirula_dialects::scf::ScfBuild;
use spirula_ir::prelude::*;

use crate::expand::Support;

pub(super) fn expand_atomic(b: &mut Builder, op: Op, support: &Support) -> Result<bool> {
    use AtomicRmwKind::*;
    let (kind, value) = (memref::AtomicRmw(op).kind(b), memref::AtomicRmw(op).value(b));
    let is_native = match kind {
        Assign | AddI | AndI | OrI | XOrI | MinS | MaxS | MinU | MaxU => true,
        AddF if support.memory.float_atomic_add => true,
        _ => support.memory.all_atomics,
    };
    if !is_native {
        retry_until_unchanged(b, op, |b, old| b.rmw(kind, old, value));
    }
    Ok(!is_native)
}

pub(super) fn expand_generic_atomic(b: &mut Builder, op: Op, _: &Support) -> Result<bool> {
    retry_until_unchanged(b, op, |b, old| {
        let (body, point) = (b.body(op), b.point);
        let terminator = b.last_op(body).expect("the body has a terminator");
        b.inline_block(body, point, &[old]);
        let new = b.operand(terminator, 0);
        b.erase(terminator);
        new
    });
    Ok(true)
}

/// Replaces an atomic with a loop that stores the update if no other thread came in between.
pub(crate) fn retry_until_unchanged(b: &mut Builder, op: Op, update: impl FnOnce(&mut Builder, Value) -> Value) {
    let (memref, indices) = memref::accessed_element(b, op).expect("an atomic has an element");
    let indices = Values::from_slice(indices);
    let guess = b.load(memref, &indices);
    let attempt = |b: &mut Builder, expected: &[Value]| {
        let desired = update(b, expected[0]);
        let found = rt::CompareExchange::build(b, expected[0], desired, memref, &indices).result(b);
        // Floats are compared by their bits, or a NaN would never match.
        let [found_bits, expected_bits] = [found, expected[0]].map(|number| bits_of(b, number));
        (b.cmpi(CmpIPredicate::Ne, found_bits, expected_bits), Values::from_elem(found, 1))
    };
    let old = b.while_loop(&[guess], attempt, |_, found| found.into());
    b.replace(op, &old);
}

fn bits_of(b: &mut Builder, number: Value) -> Value {
    let Some(kind) = b.float_kind(b.ty(number)) else { return number };
    let ty = b.int_type(kind.width());
    b.bitcast(number, ty)
}
