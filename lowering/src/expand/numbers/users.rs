//! Has the ops of other dialects that compute with numbers do so in types that the target has.

use spirula_dialects::arith::{ArithBuild, AtomicRmwKind};
use spirula_dialects::eval::Number;
use spirula_dialects::{gpu, memref, scf, vector};
use spirula_ir::prelude::*;

use super::is_expandable;
use super::support::working_width;
use crate::expand::{Rule, Support};

pub(super) fn rule(kind: OpKind) -> Option<Rule> {
    match kind {
        scf::For::KIND => Some(loop_counter),
        vector::Print::KIND | gpu::Printf::KIND => Some(printed),
        gpu::SubgroupReduce::KIND => Some(subgroup_reduction),
        memref::AtomicRmw::KIND => Some(atomic_update),
        _ => None,
    }
}

/// The type in which to compute with `value`, if its own is emulated.
fn working_type(b: &mut Builder, value: Value, support: &Support) -> Option<Type> {
    let ty = b.ty(value);
    let is_arithmetic =
        is_expandable(b, ty) && b.signedness(b.element_type(ty)).is_none_or(|it| it == Signedness::Signless);
    let lane = match Number::of(b, ty).filter(|&number| !support.numbers.has(number) && is_arithmetic)? {
        Number::Int(width) => b.int_type(working_width(width)),
        Number::Float(_) => Type::F32,
    };
    Some(b.with_element_type(ty, lane))
}

fn converted(b: &mut Builder, value: Value, ty: Type, is_signed: bool) -> Value {
    let widths = [b.ty(value), ty].map(|ty| b.float_kind(b.element_type(ty)).map(FloatKind::width));
    match widths {
        [Some(from), Some(to)] if from < to => b.extf(value, ty),
        [Some(_), _] => b.truncf(value, ty),
        _ => b.resize(value, ty, is_signed),
    }
}

fn widen_operand(b: &mut Builder, op: Op, position: usize, ty: Type, is_signed: bool) {
    let wide = converted(b, b.operand(op, position), ty, is_signed);
    b.set_operand(op, position, wide);
}

/// Gives `value` the wider type `ty`. Its users get it converted back.
fn widen_definition(b: &mut Builder, value: Value, ty: Type) {
    let (narrow, users): (Type, Vec<Use>) = (b.ty(value), b.uses(value).collect());
    b.set_type(value, ty);
    let back = b.at(b.after_definition(value), |b| converted(b, value, narrow, false));
    users.into_iter().for_each(|at| b.set_use(at, back));
}

fn loop_counter(b: &mut Builder, op: Op, support: &Support) -> Result<bool> {
    let (counter, is_signed) = (b.arguments(b.body(op))[0], !scf::For(op).unsigned_cmp(b));
    let Some(ty) = working_type(b, counter, support).or((b.ty(counter) == Type::I1).then_some(Type::I32)) else {
        return Ok(false);
    };
    (0..3).for_each(|position| widen_operand(b, op, position, ty, is_signed));
    widen_definition(b, counter, ty);
    Ok(true)
}

fn printed(b: &mut Builder, op: Op, support: &Support) -> Result<bool> {
    let mut changed = false;
    for position in 0..b.operands(op).len() {
        if let Some(ty) = working_type(b, b.operand(op, position), support) {
            widen_operand(b, op, position, ty, true);
            changed = true;
        }
    }
    Ok(changed)
}

fn subgroup_reduction(b: &mut Builder, op: Op, support: &Support) -> Result<bool> {
    use gpu::AllReduceOperation::{MaxSI, MinSI};
    let Some(ty) = working_type(b, b.operand(op, 0), support) else { return Ok(false) };
    widen_operand(b, op, 0, ty, matches!(gpu::SubgroupReduce(op).op(b), MinSI | MaxSI));
    widen_definition(b, b.result(op, 0), ty);
    Ok(true)
}

/// Only bitwise updates are the same on the integer that holds an emulated number.
fn atomic_update(b: &mut Builder, op: Op, support: &Support) -> Result<bool> {
    use AtomicRmwKind::{AndI, Assign, OrI, XOrI};
    let update = memref::AtomicRmw(op);
    let (kind, value) = (update.kind(b), update.value(b));
    if matches!(kind, AndI | Assign | OrI | XOrI) || working_type(b, value, support).is_none() {
        return Ok(false);
    }
    let general = memref::GenericAtomicRmw::build(b, update.memref(b), &update.indices(b));
    b.fill_region(general.atomic_body(b), &[b.ty(value)], |b, old| {
        let new = b.rmw(kind, old[0], value);
        memref::AtomicYield::build(b, new);
    });
    b.replace_with(op, general);
    Ok(true)
}
