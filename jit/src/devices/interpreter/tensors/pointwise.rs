//! Constant tensors, `arith` and `math` on tensors, and softmax.

use spirula_dialects::eval::{Evaluator, FloatOp, Function, Operation};
use spirula_dialects::rt::Fault;
use spirula_dialects::{arith, linalg, ub, vector};
use spirula_ir::prelude::*;

use super::{Datum, Handler, Lanes, Machine, Scalar, Step, handled, select_whole, step};

pub(super) fn handler(kind: OpKind) -> Option<Handler> {
    (kind == linalg::Softmax::KIND).then_some(softmax)
}

/// The step of a constant or an elementwise op whose result is a tensor.
pub(super) fn decode(machine: &mut Machine, op: Op) -> Option<Result<Step>> {
    let m = machine.m;
    m.results(op).next().filter(|&result| m.is_tensor(m.ty(result)))?;
    match m.kind(op) {
        arith::Constant::KIND => Some(constant(machine, op)),
        ub::Poison::KIND => Some(Ok(handled(poison, op))),
        arith::Select::KIND if m.ty(m.operand(op, 0)) == Type::I1 => Some(Ok(handled(select_whole, op))),
        arith::Select::KIND => Some(Ok(handled(select, op))),
        _ => {
            let evaluators = (0..m.results(op).len()).map(|result| Evaluator::of(m, op, result));
            let evaluators: Vec<Evaluator> = evaluators.collect::<Option<_>>()?;
            Some(Ok(step(move |machine| evaluate(machine, op, &evaluators))))
        }
    }
}

fn constant(machine: &mut Machine, op: Op) -> Result<Step> {
    let tensor = machine.new_result(op, &[])?;
    machine.initialize(op, &tensor, machine.elements(op, arith::Constant(op).value(machine.m))?)?;
    Ok(step(move |machine| machine.finish(op, Datum::MemRef(tensor.clone()))))
}

/// Elements that were never written are poison. A tensor whose shape is not static is poison as a whole.
fn poison(machine: &mut Machine, op: Op) -> Result<()> {
    let whole = match machine.m.element_count(machine.m.ty(machine.m.result(op, 0))) {
        Some(_) => Datum::MemRef(machine.new_result(op, &[])?),
        None => machine.poison(op, "this op").into(),
    };
    machine.finish(op, whole)
}

/// Gives `result` a tensor of the shape that all the op's operands must have. `compute` gets the number of an element,
/// and the position of a scalar in the result.
fn map_scalars(
    machine: &mut Machine,
    op: Op,
    result: Value,
    mut compute: impl FnMut(&mut Machine, i64, i64) -> Result<Scalar>,
) -> Result<()> {
    let sizes = machine.operand_view(op, 0)?.sizes.clone();
    for &operand in machine.m.operands(op) {
        machine.require_sizes(op, Fault::Shape, &machine.view(op, operand)?.sizes, &sizes)?;
    }
    let tensor = machine.new_tensor(op, result, sizes)?;
    for position in 0..tensor.length() {
        let scalar = compute(machine, position / tensor.element.scalars, position)?;
        machine.store(op, &tensor, position, scalar)?;
    }
    machine.set(result, Datum::MemRef(tensor));
    machine.poll(op)
}

fn evaluate(machine: &mut Machine, op: Op, evaluators: &[Evaluator]) -> Result<()> {
    let m = machine.m;
    let operands = m.operands(op).iter().map(|&operand| machine.view(op, operand)).collect::<Result<Vec<_>>>()?;
    m.results(op).zip(evaluators).try_for_each(|(result, evaluator)| {
        map_scalars(machine, op, result, |machine, _, position| {
            let scalars = operands.iter().map(|operand| machine.load_lane(op, operand, position));
            let scalars = scalars.collect::<Result<Lanes>>()?;
            machine.evaluate(op, evaluator, &scalars)
        })
    })
}

fn select(machine: &mut Machine, op: Op) -> Result<()> {
    let (conditions, sides) =
        (machine.operand_view(op, 0)?, [machine.operand_view(op, 2)?, machine.operand_view(op, 1)?]);
    map_scalars(machine, op, machine.m.result(op, 0), |machine, element, position| {
        let condition = machine.load_lane(op, &conditions, element)?;
        if condition.poison.is_some() {
            Ok(condition)
        } else {
            machine.load_lane(op, &sides[condition.bits as usize], position)
        }
    })
}

fn softmax(machine: &mut Machine, op: Op) -> Result<()> {
    let (m, like) = (machine.m, machine.m.operand(op, 0));
    ensure!(m, op, m.is_float(m.element_type(m.ty(like))), "can run only on floats");
    let (input, output) = (machine.view(op, like)?, machine.destination(op, m.operand(op, 1))?);
    machine.require_sizes(op, Fault::Shape, &output.sizes, &input.sizes)?;
    let (along, mut starts) = (linalg::Softmax(op).dimension(m) as usize, input.sizes.clone());
    let mut row_sizes = Ints::from_elem(1, starts.len());
    (row_sizes[along], starts[along]) = (starts[along], starts[along].min(1));
    let apply = |machine: &mut Machine, operation: Operation, operands: &[Scalar]| {
        machine.combine(op, operation, like, operands)
    };
    let reduce = |machine: &mut Machine, operation: FloatOp, row: &[Scalar]| {
        row[1..].iter().try_fold(row[0], |so_far, &next| apply(machine, operation.into(), &[so_far, next]))
    };
    for first in vector::positions(&starts) {
        let [from, to] = [&input, &output].map(|view| view.window(&first, &row_sizes));
        let mut row =
            from.positions().map(|position| machine.load_lane(op, &from, position)).collect::<Result<Lanes>>()?;
        let greatest = reduce(machine, FloatOp::MaxNum, &row)?;
        for x in &mut row {
            let shifted = apply(machine, FloatOp::Sub.into(), &[*x, greatest])?;
            *x = apply(machine, Function::Exp.into(), &[shifted])?;
        }
        let sum = reduce(machine, FloatOp::Add, &row)?;
        for (position, x) in to.positions().zip(row) {
            let share = apply(machine, FloatOp::Div.into(), &[x, sum])?;
            machine.store(op, &to, position, share)?;
        }
        machine.poll(op)?;
    }
    machine.set_all(m.results(op), [Datum::MemRef(output)]);
    Ok(())
}
