//! The ops that run a body for each point of a box, in row-major order: structured ops, `tensor.generate` and
//! `tensor.pad`.

use std::ops::Range;
use std::rc::Rc;

use spirula_dialects::linalg::{self, Structured};
use spirula_dialects::rt::Fault;
use spirula_dialects::tensor;
use spirula_ir::prelude::*;

use super::{Datum, Handler, Machine, Scalar, Step, View, step};

/// Such an op while it runs.
pub(crate) struct Sweep {
    op: Op,
    ranges: Ints,
    point: Ints,
    work: Work,
}

enum Work {
    /// The body gets the operands' elements. A scalar operand has no view.
    Structured { form: Rc<Structured>, views: Vec<Option<Rc<View>>> },
    /// The body gets the point, and yields that element of `tensor`, unless it lies in the box `given`.
    Elements { tensor: Rc<View>, given: Option<Vec<Range<i64>>> },
}

pub(super) fn decode(m: &Module, op: Op) -> Option<Step> {
    let form = Rc::new(Structured::of(m, op)?);
    Some(step(move |machine| start_structured(machine, &form)))
}

pub(super) fn handler(kind: OpKind) -> Option<Handler> {
    Some(match kind {
        tensor::Generate::KIND => |machine, op| {
            let tensor = machine.new_result(op, machine.m.operands(op))?;
            start_elements(machine, op, tensor, None)
        },
        tensor::Pad::KIND => pad,
        linalg::Yield::KIND | tensor::Yield::KIND => end_of_body,
        linalg::Index::KIND => |machine, op| {
            let sweep = machine.thread.sweeps.last().expect("the op stands in a structured one");
            machine.finish(op, Scalar::index(sweep.point[linalg::Index(op).dim(machine.m) as usize]))
        },
        _ => return None,
    })
}

fn start_structured(machine: &mut Machine, form: &Rc<Structured>) -> Result<()> {
    let (m, op) = (machine.m, form.op);
    let mut views = Vec::new();
    for (position, (operand, &argument)) in form.operands().zip(m.arguments(form.body)).enumerate() {
        views.push(if m.ty(operand) == m.ty(argument) {
            machine.set(argument, machine.get(operand).clone());
            None
        } else if position < form.inputs.len() {
            Some(machine.view(op, operand)?)
        } else {
            Some(machine.destination(op, operand)?)
        });
    }
    let shapes: Vec<&[i64]> = views.iter().map(|view| view.as_ref().map_or(&[][..], |view| &view.sizes)).collect();
    let ranges = form.ranges_for(&shapes).map_err(|mismatch| machine.fault(op, mismatch.as_fault()))?;
    machine.set_all(m.results(op), views[form.inputs.len()..].iter().flatten().cloned().map(Datum::MemRef));
    start(machine, op, ranges, Work::Structured { form: form.clone(), views })
}

fn pad(machine: &mut Machine, op: Op) -> Result<()> {
    let (source, [low, high]) = (machine.operand_view(op, 0)?, tensor::Pad(op).amounts(machine.m));
    let (low, high) = (machine.numbers(op, &low)?, machine.numbers(op, &high)?);
    if let Some(amount) = low.iter().chain(&high).find(|&&amount| amount < 0) {
        return Err(machine.fault(op, format!("cannot pad with {amount} elements")));
    }
    let given: Vec<_> =
        low.iter().zip(&source.sizes).map(|(&first, &size)| first..first.saturating_add(size)).collect();
    let sizes = given.iter().zip(high).map(|(given, high)| given.end.saturating_add(high)).collect();
    let tensor = machine.new_tensor(op, machine.m.result(op, 0), sizes)?;
    machine.move_scalars(op, &source, &tensor.window(&low, &source.sizes))?;
    start_elements(machine, op, tensor, Some(given))
}

fn start_elements(machine: &mut Machine, op: Op, tensor: Rc<View>, given: Option<Vec<Range<i64>>>) -> Result<()> {
    machine.finish_shaped(op, tensor.clone())?;
    start(machine, op, tensor.sizes.clone(), Work::Elements { tensor, given })
}

fn start(machine: &mut Machine, op: Op, ranges: Ints, work: Work) -> Result<()> {
    let mut sweep = Box::new(Sweep { op, point: Ints::from_elem(0, ranges.len()), ranges, work });
    if sweep.ranges.contains(&0) || !(sweep.needs_body() || sweep.advance()) {
        return Ok(());
    }
    machine.push_frame(op)?;
    enter_body(machine, sweep)
}

fn enter_body(machine: &mut Machine, sweep: Box<Sweep>) -> Result<()> {
    let (m, op, body) = (machine.m, sweep.op, machine.m.body(sweep.op));
    match &sweep.work {
        Work::Structured { form, views } => {
            for ((view, map), &argument) in views.iter().zip(&form.maps).zip(m.arguments(body)) {
                if let Some(view) = view.as_ref().filter(|_| m.is_used(argument)) {
                    machine.read_element(op, view, sweep.position(machine, map, view)?, argument)?;
                }
            }
            machine.go_to(body, []);
        }
        Work::Elements { .. } => machine.go_to(body, sweep.point.iter().map(|&index| Scalar::index(index).into())),
    }
    machine.thread.sweeps.push(sweep);
    machine.poll(op)
}

fn end_of_body(machine: &mut Machine, end: Op) -> Result<()> {
    let mut sweep = machine.thread.sweeps.pop().expect("the thread is in the op");
    let (op, yielded) = (sweep.op, machine.m.operands(end));
    match &sweep.work {
        Work::Structured { form, views } => {
            for ((view, map), &value) in views[form.inputs.len()..].iter().zip(form.output_maps()).zip(yielded) {
                let view = view.as_ref().ok_or_else(|| machine.m.op_error(op, "cannot write to a vector"))?;
                machine.write_element(op, view, sweep.position(machine, map, view)?, value)?;
            }
        }
        Work::Elements { tensor, .. } => {
            machine.write_element(op, tensor, tensor.position(&sweep.point), yielded[0])?
        }
    }
    if !sweep.advance() {
        machine.leave(end, &[]);
        return Ok(());
    }
    machine.thread.frame().iteration += 1;
    enter_body(machine, sweep)
}

impl Sweep {
    fn needs_body(&self) -> bool {
        let Work::Elements { given: Some(given), .. } = &self.work else { return true };
        !given.iter().zip(&self.point).all(|(given, index)| given.contains(index))
    }

    /// Moves to the next point that needs the body, and says whether there is one.
    fn advance(&mut self) -> bool {
        loop {
            let has_moved = self.point.iter_mut().zip(&self.ranges).rev().any(|(counter, &range)| {
                *counter = if *counter + 1 < range { *counter + 1 } else { 0 };
                *counter > 0
            });
            if !has_moved || self.needs_body() {
                return has_moved;
            }
        }
    }

    /// Where the element that `map` picks at this point lies.
    fn position(&self, machine: &Machine, map: &AffineMap, view: &View) -> Result<i64> {
        let mut element = view.offset;
        for (dim, ((expression, &size), &stride)) in map.results.iter().zip(&view.sizes).zip(&view.strides).enumerate()
        {
            let index = expression.evaluate(&self.point, &[]).ok_or_else(|| machine.undefined_expression(self.op))?;
            if !(0..size).contains(&index) {
                return Err(machine.fault(self.op, Fault::Index.describe(&[index, size, dim as i64])));
            }
            element = element.wrapping_add(index.wrapping_mul(stride));
        }
        Ok(element.wrapping_mul(view.element.scalars))
    }
}
