//! The `emitc` dialect, by the rules of C++: its statements here, and its expressions in the other files.
//!
//! A pointer, an array and an lvalue are each a [`View`](super::views::View). Opaque text is understood as far as
//! `convert-to-emitc` writes it.

mod library;
mod literals;
mod numbers;
mod places;

use spirula_dialects::emitc;
use spirula_dialects::eval::signed;
use spirula_ir::prelude::*;

pub(super) use self::numbers::CNumber;
use super::control::always;
use super::machine::Machine;
use super::steps::{Decoder, Handler, Step, following, step};

pub(super) fn decoder(kind: OpKind) -> Option<Decoder> {
    Some(match kind {
        emitc::Expression::KIND => {
            |machine, op| Ok(always(op, machine.jump_into(machine.m.body(op), machine.m.operands(op))))
        }
        emitc::Constant::KIND | emitc::Literal::KIND => literals::constant,
        emitc::CallOpaque::KIND => library::call,
        _ => return None,
    })
}

pub(super) fn handler(kind: OpKind) -> Option<Handler> {
    match kind {
        emitc::Do::KIND => Some(|machine, op| {
            machine.thread.next = first_of_do(machine.m, op);
            Ok(())
        }),
        emitc::Switch::KIND => Some(switch),
        _ => numbers::handler(kind).or_else(|| places::handler(kind)),
    }
}

/// The op that starts the condition of an `emitc.do`, whose body has no terminator to lead there.
pub(super) fn condition_of_do(m: &Module, op: emitc::Do) -> Op {
    m.entry_block(op.condition_region(m)).and_then(|block| m.first_op(block)).expect("the loop has a condition")
}

fn first_of_do(m: &Module, op: Op) -> Op {
    m.first_op(m.body(op)).unwrap_or_else(|| condition_of_do(m, emitc::Do(op)))
}

/// The step of `end`, which ends the condition of the `emitc.do` `op`.
pub(super) fn end_of_condition(m: &Module, end: Op, op: Op) -> Step {
    let (again, past, condition) = (first_of_do(m, op), following(m, op), m.operand(end, 0));
    step(move |machine| {
        machine.thread.next = if machine.decision(end, condition)? == 0 { past } else { again };
        machine.poll(end)
    })
}

fn switch(machine: &mut Machine, op: Op) -> Result<()> {
    let (m, selector) = (machine.m, machine.m.operand(op, 0));
    let (bits, ty) = (machine.decision(op, selector)?, CNumber::of_value(m, op, selector)?);
    let key = if ty.is_signed { signed(bits, ty.number.width()) as i64 } else { bits as i64 };
    let case = emitc::Switch(op).cases(m).iter().position(|&case| case == key);
    machine.jump_into_region(op, m.region(op, case.map_or(0, |case| case + 1))).take(&mut machine.thread);
    Ok(())
}
