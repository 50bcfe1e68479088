//! The loops that run in order: `scf.for`, `affine.for`, `emitc.for` and `scf.while`.

use spirula_dialects::eval::{mask, signed};
use spirula_dialects::{affine, emitc, scf};
use spirula_ir::prelude::*;

use super::datum::Scalar;
use super::emitc::CNumber;
use super::jumps::Jump;
use super::machine::Machine;
use super::steps::{Decoder, Step, step};
use super::thread::Slot;

pub(super) fn decoder(kind: OpKind) -> Option<Decoder> {
    Some(match kind {
        scf::For::KIND => |machine, op| start_for(machine, op, scf::For(op).unsigned_cmp(machine.m)),
        emitc::For::KIND => |machine, op| {
            let counter = CNumber::of(machine.m, machine.m.ty(machine.m.operand(op, 0)));
            start_for(machine, op, counter.is_some_and(|counter| !counter.is_signed))
        },
        affine::For::KIND => start_affine_for,
        scf::While::KIND => |machine, op| {
            let before = machine.jump_into(machine.m.body(op), machine.m.operands(op));
            Ok(step(move |machine| {
                before.take(&mut machine.thread);
                machine.push_frame(op)
            }))
        },
        scf::Condition::KIND => condition,
        _ => return None,
    })
}

/// How the counter of a loop goes on.
#[derive(Clone, Copy, Default)]
pub(super) struct Counting {
    /// The distance from the counter to its limit.
    left: u128,
    step: u128,
}

/// The ways out of the op that starts a counted loop, or out of the one that ends its body.
struct Exits {
    counter: Slot,
    mask: u128,
    into_body: Jump,
    past_loop: Jump,
}

impl Exits {
    fn of(machine: &Machine, op: Op, carried: &[Value]) -> Result<Self> {
        let body = machine.m.body(op);
        let counter = machine.m.arguments(body)[0];
        Ok(Self {
            counter: machine.slot(counter),
            mask: machine.number(op, counter)?.mask(),
            into_body: machine.jump_into(body, carried),
            past_loop: machine.jump_past(op, carried),
        })
    }

    /// Starts the loop `op`, or skips it unless `first` is below `limit`.
    #[inline]
    fn start(&self, machine: &mut Machine, op: Op, runs: bool, [first, limit, step]: [u128; 3]) -> Result<()> {
        if !runs {
            self.past_loop.take(&mut machine.thread);
            return Ok(());
        }
        self.into_body.take(&mut machine.thread);
        machine.thread.set_scalar(self.counter, Scalar::new(first));
        machine.push_frame(op)?;
        machine.thread.frame().counting = Counting { left: limit.wrapping_sub(first) & self.mask, step };
        Ok(())
    }
}

impl Machine<'_> {
    pub(super) fn backward_loop(&self, op: Op, step: impl std::fmt::Display) -> Diagnostic {
        self.fault(op, format!("the loop's step is {step}, and must be positive"))
    }
}

/// The step of a loop whose operands are its bounds, its step, and what it carries.
fn start_for(machine: &Machine, op: Op, is_unsigned: bool) -> Result<Step> {
    let m = machine.m;
    let width = machine.number(op, m.operand(op, 0))?.width();
    let [first, limit, stride] = [0, 1, 2].map(|at| machine.slot(m.operand(op, at)));
    let exits = Exits::of(machine, op, &m.operands(op)[3..])?;
    Ok(step(move |machine| {
        let bound = |slot| machine.decision_at(op, slot);
        let (first, limit, stride) = (bound(first)?, bound(limit)?, bound(stride)?);
        let runs = if is_unsigned { first < limit } else { signed(first, width) < signed(limit, width) };
        if runs && (stride == 0 || (!is_unsigned && signed(stride, width) < 0)) {
            return Err(machine.backward_loop(op, signed(stride, width)));
        }
        exits.start(machine, op, runs, [first, limit, stride])
    }))
}

fn start_affine_for(machine: &mut Machine, op: Op) -> Result<Step> {
    let (m, view) = (machine.m, affine::For(op));
    let (lower, upper, stride) = (view.lower_bound(m), view.upper_bound(m), view.step(m));
    let exits = Exits::of(machine, op, &view.inits(m))?;
    Ok(step(move |machine| {
        let first = machine.results_of(op, &lower)?.into_iter().fold(i64::MIN, i64::max);
        let limit = machine.results_of(op, &upper)?.into_iter().fold(i64::MAX, i64::min);
        exits.start(machine, op, first < limit, [first, limit, stride].map(|number| number as u128 & mask(64)))
    }))
}

/// The step of `end`, which ends the body of the counted loop `op`.
pub(super) fn end_of_counted_body(machine: &Machine, end: Op, op: Op) -> Result<Step> {
    let exits = Exits::of(machine, op, machine.m.operands(end))?;
    Ok(step(move |machine| {
        machine.end_scope(end);
        let thread = &mut machine.thread;
        let frame = thread.frame();
        let Counting { left, step } = frame.counting;
        if left <= step {
            thread.frames.pop();
            exits.past_loop.take(thread);
            return Ok(());
        }
        (frame.counting.left, frame.iteration) = (left - step, frame.iteration + 1);
        exits.into_body.take(thread);
        let counter = thread[exits.counter].scalar().bits;
        thread.set_scalar(exits.counter, Scalar::new(counter.wrapping_add(step) & exits.mask));
        machine.poll(end)
    }))
}

/// The step of `end`, which ends the second region of the `scf.while` `op`.
pub(super) fn end_of_while_body(machine: &Machine, end: Op, op: Op) -> Step {
    let before = machine.jump_into(machine.m.body(op), machine.m.operands(end));
    step(move |machine| {
        machine.thread.frame().iteration += 1;
        before.take(&mut machine.thread);
        machine.poll(end)
    })
}

fn condition(machine: &mut Machine, op: Op) -> Result<Step> {
    let m = machine.m;
    let (&holds, values) = m.operands(op).split_first().expect("the op has a condition");
    let (holds, owner) = (machine.slot(holds), m.parent_op(op).expect("the op has its parent"));
    let (after, past) = (machine.jump_into(scf::While(owner).after_block(m), values), machine.jump_past(owner, values));
    Ok(step(move |machine| {
        if machine.decision_at(op, holds)? == 0 {
            machine.thread.frames.pop();
            past.take(&mut machine.thread);
        } else {
            after.take(&mut machine.thread);
        }
        Ok(())
    }))
}
