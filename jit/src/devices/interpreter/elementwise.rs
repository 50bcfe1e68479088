//! Constants, poison, and the ops that work lane by lane.

use spirula_dialects::eval::{Evaluator, NoValue, Number, Operation};
use spirula_dialects::{arith, complex, index, rt, ub, vector};
use spirula_ir::prelude::*;

use super::datum::{Datum, Lanes, Scalar};
use super::emitc::CNumber;
use super::machine::Machine;
use super::specialized::scalar_step;
use super::steps::{Decoder, Handler, Step, handled, step};
use super::unset;

pub(super) fn decoder(kind: OpKind) -> Option<Decoder> {
    Some(match kind {
        arith::Constant::KIND | index::Constant::KIND | index::BoolConstant::KIND => constant,
        arith::CmpI::KIND | arith::CmpF::KIND | index::Cmp::KIND => elementwise,
        _ => Operation::of_kind(kind, 0).map(|_| elementwise)?,
    })
}

pub(super) fn handler(kind: OpKind) -> Option<Handler> {
    Some(match kind {
        ub::Poison::KIND => |machine, op| {
            let lanes =
                vec![
                    machine.poison(op, if machine.is_shader { "this variable, which is not set" } else { "this op" });
                    vector::lane_count(machine.m, machine.m.ty(machine.m.result(op, 0)))
                ];
            machine.finish_lanes(op, &lanes)
        },
        complex::Create::KIND => |machine, op| {
            let parts = [0, 1].map(|part| machine.get(machine.m.operand(op, part)).scalar());
            machine.finish_lanes(op, &parts)
        },
        complex::Re::KIND | complex::Im::KIND => |machine, op| {
            // Poison is one lane that stands for both.
            let parts = machine.get(machine.m.operand(op, 0)).lanes();
            machine.finish(op, parts[if machine.m.is::<complex::Re>(op) { 0 } else { parts.len() - 1 }])
        },
        index::SizeOf::KIND => |machine, op| machine.finish(op, Scalar::index(64)),
        builtin::UnrealizedConversionCast::KIND => super::casts::convert,
        _ => return None,
    })
}

impl Machine<'_> {
    /// One lane of an elementwise op.
    pub(super) fn evaluate(&mut self, op: Op, evaluator: &Evaluator, operands: &[Scalar]) -> Result<Scalar> {
        let [a, b, c] = std::array::from_fn(|at| operands.get(at).copied().unwrap_or_default());
        if let Some(poison) = a.poison.or(b.poison).or(c.poison) {
            match evaluator.operation {
                Operation::Select if a.poison.is_none() => return Ok(if a.bits == 0 { c } else { b }),
                Operation::Int(int) if int.divides() && self.defined(op, b, "a divisor")? == 0 => {}
                _ => {
                    let partly = self.is_shader.then(|| unset::evaluate(evaluator, [a, b, c], poison)).flatten();
                    return Ok(partly.unwrap_or(Scalar { bits: 0, poison: Some(poison) }));
                }
            }
        }
        match evaluator.apply([a.bits, b.bits, c.bits]) {
            Ok(bits) => Ok(Scalar::new(bits)),
            Err(NoValue::Poison(cause)) => Ok(self.poison(op, cause)),
            Err(NoValue::DivisionOverflow) => Err(self.fault(op, rt::Fault::DivisionOverflow.describe(&[]))),
            Err(undefined) => Err(self.fault(op, undefined)),
        }
    }

    /// Computes one result of an elementwise op. An operand that is a scalar stands for each lane.
    pub(super) fn on_lanes(&mut self, op: Op, result: Value, evaluator: &Evaluator) -> Result<()> {
        let (data, absent) = (self.get_all(self.m.operands(op)), [Scalar::default()]);
        let [a, b, c] = std::array::from_fn(|at| data.get(at).map_or(&absent[..], Datum::lanes));
        let mut lanes = Lanes::new();
        for lane in 0..a.len().max(b.len()) {
            let of = |operand: &[Scalar]| operand[lane.min(operand.len() - 1)];
            lanes.push(self.evaluate(op, evaluator, &[of(a), of(b), of(c)])?);
        }
        self.set_lanes(result, &lanes);
        Ok(())
    }

    /// `operation` on scalars of the type of `like`'s lanes.
    pub(super) fn combine(&mut self, op: Op, operation: Operation, like: Value, operands: &[Scalar]) -> Result<Scalar> {
        let number = self.number(op, like)?;
        self.evaluate(op, &Evaluator::new(operation, number, number), operands)
    }

    /// The type of a value's lanes, or of a memref's scalars.
    pub(super) fn number(&self, op: Op, value: Value) -> Result<Number> {
        let lane = self.m.element_type(self.m.element_type(self.m.ty(value)));
        Number::of(self.m, lane)
            .or_else(|| CNumber::of(self.m, lane).map(|ty| ty.number))
            .ok_or_else(|| self.m.op_error(op, format!("cannot be interpreted on {}", self.m.show(lane))))
    }

    /// The bits of each scalar of a constant vector or tensor. A complex element has two.
    pub(super) fn elements(&self, op: Op, constant: Attr) -> Result<impl Iterator<Item = Scalar> + use<>> {
        let m = self.m;
        let refusal = || m.op_error(op, "has a constant that cannot be interpreted");
        let missing = || m.require_resources(m.root()).err().unwrap_or_else(refusal);
        let dense = m.densify(constant, 1 << 30).ok_or_else(missing)?;
        let (count, part) = (m.element_count(dense.ty).unwrap_or(0), complex::part_type(m, m.element_type(dense.ty)));
        Number::of(m, part.unwrap_or(dense.ty)).ok_or_else(refusal)?;
        let parts = 1 + usize::from(part.is_some());
        let bytes = dense.stride() / parts;
        let scalar = move |at: usize| little_endian(&dense.element(at / parts)[at % parts * bytes..][..bytes]);
        Ok((0..count as usize * parts).map(scalar).map(Scalar::new))
    }
}

fn constant(machine: &mut Machine, op: Op) -> Result<Step> {
    let (m, result) = (machine.m, machine.slot(machine.m.result(op, 0)));
    let value = m.slot(op, 0).expect("the op has a value");
    if !m.is_scalar(m.ty(m.result(op, 0))) {
        let lanes = Datum::Vector(machine.elements(op, value)?.collect());
        return Ok(step(move |machine| {
            machine.thread.set(result, lanes.clone());
            Ok(())
        }));
    }
    let bits = m.scalar_bits(value).ok_or_else(|| m.op_error(op, "cannot be interpreted"))?;
    Ok(step(move |machine| {
        machine.thread.set_scalar(result, Scalar::new(bits));
        Ok(())
    }))
}

fn elementwise(machine: &mut Machine, op: Op) -> Result<Step> {
    let m = machine.m;
    let ty = m.ty(m.result(op, 0));
    match Evaluator::of(m, op, 0) {
        Some(only) if m.results(op).len() == 1 && m.is_scalar(ty) => return Ok(scalar_step(machine, op, only)),
        None if m.is::<arith::Select>(op) && m.as_vector(ty).is_none() => return Ok(handled(select_whole, op)),
        _ => {}
    }
    let results = m.results(op).enumerate().map(|(at, result)| Some((result, Evaluator::of(m, op, at)?)));
    let results: Vec<_> =
        results.collect::<Option<_>>().ok_or_else(|| m.op_error(op, "cannot be interpreted on these types"))?;
    Ok(step(move |machine| results.iter().try_for_each(|(result, evaluator)| machine.on_lanes(op, *result, evaluator))))
}

/// Selects one of two values of any type.
pub(super) fn select_whole(machine: &mut Machine, op: Op) -> Result<()> {
    let m = machine.m;
    let condition = machine.get(m.operand(op, 0)).scalar();
    let chosen = machine.get(m.operand(op, if condition.bits == 0 { 2 } else { 1 })).clone();
    machine.finish(op, if condition.poison.is_some() { condition.into() } else { chosen })
}
