//! Calls, branches, and the regions that run at most once.

use rustc_hash::FxHashMap;
use spirula_dialects::{affine, cf, emitc, func, gpu, memref, rt, scf, spirv, ub, vector};
use spirula_ir::prelude::*;

use super::datum::{Datum, Scalar};
use super::jumps::Jump;
use super::loops;
use super::machine::Machine;
use super::parallel;
use super::steps::{Decoder, Handler, Step, following, handled, step};
use super::thread::State;

/// How deep calls and loops may nest while the program runs.
const MAX_FRAMES: usize = 1 << 18;

pub(super) fn decoder(kind: OpKind) -> Option<Decoder> {
    Some(match kind {
        func::Call::KIND | spirv::FunctionCall::KIND | emitc::Call::KIND => direct_call,
        cf::Br::KIND | spirv::Branch::KIND => |machine, op| Ok(always(op, machine.jump_along(op, 0))),
        cf::CondBr::KIND | spirv::BranchConditional::KIND => {
            |machine, op| Ok(either(machine, op, [0, 1].map(|at| machine.jump_along(op, at))))
        }
        cf::Switch::KIND => |machine, op| Ok(switch(machine, op, cf::Switch(op).case_bits(machine.m))),
        spirv::Switch::KIND => {
            |machine, op| Ok(switch(machine, op, spirv::Switch(op).case_bits(machine.m).map(u128::from)))
        }
        scf::If::KIND | emitc::If::KIND => |machine, op| {
            Ok(either(machine, op, [0, 1].map(|at| machine.jump_into_region(op, machine.m.region(op, at)))))
        },
        scf::ExecuteRegion::KIND | vector::Mask::KIND | spirv::Selection::KIND | spirv::Loop::KIND => {
            |machine, op| Ok(always(op, machine.jump_into_region(op, machine.m.region(op, 0))))
        }
        scf::Yield::KIND | affine::Yield::KIND | vector::Yield::KIND | spirv::Merge::KIND | emitc::Yield::KIND => {
            end_of_region
        }
        _ => return None,
    })
}

pub(super) fn handler(kind: OpKind) -> Option<Handler> {
    Some(match kind {
        func::Constant::KIND => |machine, op| {
            let function = machine.symbol(op, key!("value"));
            machine.finish(op, Datum::Function(function))
        },
        func::CallIndirect::KIND => call_indirect,
        rt::Spread::KIND => spread,
        memref::AllocaScope::KIND => |machine, op| machine.enter(op, machine.m.region(op, 0), []),
        func::Return::KIND
        | gpu::Return::KIND
        | gpu::Terminator::KIND
        | gpu::Yield::KIND
        | spirv::Return::KIND
        | spirv::ReturnValue::KIND
        | emitc::Return::KIND
        | memref::AllocaScopeReturn::KIND => |machine, op| {
            machine.leave(op, machine.m.operands(op));
            Ok(())
        },
        cf::Assert::KIND => |machine, op| match machine.decision(op, machine.m.operand(op, 0))? {
            0 => Err(machine.fault(op, format!("assertion failed: {}", machine.m.str(cf::Assert(op).msg(machine.m))))),
            _ => Ok(()),
        },
        rt::Check::KIND => check,
        ub::Unreachable::KIND | spirv::Unreachable::KIND => {
            |machine, op| Err(machine.fault(op, "unreachable code was reached"))
        }
        scf::IndexSwitch::KIND => |machine, op| {
            let key = machine.decision(op, machine.m.operand(op, 0))? as i64;
            machine.jump_into_region(op, scf::IndexSwitch(op).region_for(machine.m, key)).take(&mut machine.thread);
            Ok(())
        },
        _ => return None,
    })
}

impl Machine<'_> {
    /// To a region of `op` that takes no arguments and needs no frame, or past `op` if the region is empty.
    pub(super) fn jump_into_region(&self, op: Op, region: Region) -> Jump {
        self.m.entry_block(region).map_or_else(|| self.jump_past(op, &[]), |block| self.jump_into(block, &[]))
    }

    /// Goes on at the start of `block`.
    pub(super) fn go_to(&mut self, block: Block, arguments: impl IntoIterator<Item = Datum>) {
        self.set_all(self.m.arguments(block).iter().copied(), arguments);
        self.thread.next = self.m.first_op(block).expect("the block has a terminator");
    }

    #[inline]
    pub(super) fn push_frame(&mut self, op: Op) -> Result<()> {
        self.thread.push_frame(op);
        if self.thread.frames.len() > MAX_FRAMES { Err(self.fault(op, "stack overflow")) } else { self.poll(op) }
    }

    /// Goes on in a region of `op`, with a frame that [`Self::leave`] ends.
    pub(super) fn enter(&mut self, op: Op, region: Region, arguments: impl IntoIterator<Item = Datum>) -> Result<()> {
        self.go_to(self.m.entry_block(region).expect("the region has a block"), arguments);
        self.push_frame(op)
    }

    /// Has `op` call `function`.
    pub(super) fn call(&mut self, op: Op, function: Op, arguments: &[Datum]) -> Result<()> {
        let Some(entry) = self.m.entry_block(self.m.region(function, 0)) else {
            return self.call_host(op, function, arguments);
        };
        self.push_frame(op)?;
        let count = self.slot_count(function);
        self.thread.open_window(count);
        self.go_to(entry, arguments.iter().cloned());
        Ok(())
    }

    /// Frees what the innermost frame has put on the stack, if `end` ends the scope of that.
    #[inline]
    pub(super) fn end_scope(&mut self, end: Op) {
        let kept = self.thread.frame().allocations;
        if self.thread.stack_allocations.len() > kept {
            self.free_stack(end, kept);
        }
    }

    fn free_stack(&mut self, end: Op, kept: usize) {
        if self.m.parent_op(end).is_some_and(|owner| self.m.has(owner, Traits::ALLOCATION_SCOPE)) {
            self.thread.stack_allocations.drain(kept..).for_each(|allocation| allocation.free(end));
        }
    }

    /// Leaves the innermost frame at `end`, and gives the op that entered it its results.
    pub(super) fn leave(&mut self, end: Op, results: &[Value]) {
        self.end_scope(end);
        let frame = self.thread.frames.pop().expect("the thread is in a function");
        if self.thread.frames.is_empty() || self.m.is::<gpu::AllReduce>(frame.op) {
            (self.thread.state, self.handed_out) = (State::Done, self.get_all(results));
            return;
        }
        let inner = std::mem::replace(&mut self.thread.window, frame.window).start;
        for (&value, result) in results.iter().zip(self.m.results(frame.op)) {
            self.thread.copy_from_window(inner, self.slot(value), self.slot(result));
        }
        self.thread.next = following(self.m, frame.op);
    }
}

pub(super) fn always(op: Op, jump: Jump) -> Step {
    step(move |machine| {
        jump.take(&mut machine.thread);
        machine.poll(op)
    })
}

/// The step that decides by the op's first operand.
fn either(machine: &Machine, op: Op, [if_true, if_false]: [Jump; 2]) -> Step {
    let condition = machine.slot(machine.m.operand(op, 0));
    step(move |machine| {
        if machine.decision_at(op, condition)? == 0 { &if_false } else { &if_true }.take(&mut machine.thread);
        machine.poll(op)
    })
}

/// The step that takes the successor after the first for each of `cases`, and else the first.
fn switch(machine: &Machine, op: Op, cases: impl Iterator<Item = u128>) -> Step {
    let mut jumps = FxHashMap::default();
    for (bits, at) in cases.zip(1..) {
        jumps.entry(bits).or_insert_with(|| machine.jump_along(op, at));
    }
    let default = machine.jump_along(op, 0);
    step(move |machine| {
        let flag = machine.decision(op, machine.m.operand(op, 0))?;
        jumps.get(&flag).unwrap_or(&default).take(&mut machine.thread);
        machine.poll(op)
    })
}

fn end_of_region(machine: &mut Machine, end: Op) -> Result<Step> {
    let (m, owner) = (machine.m, machine.m.parent_op(end).expect("the op has its parent"));
    Ok(match m.kind(owner) {
        scf::For::KIND | affine::For::KIND | emitc::For::KIND => loops::end_of_counted_body(machine, end, owner)?,
        scf::While::KIND => loops::end_of_while_body(machine, end, owner),
        emitc::Do::KIND => super::emitc::end_of_condition(m, end, owner),
        affine::Parallel::KIND => handled(parallel::end_of_affine_body, end),
        _ => always(end, machine.jump_past(owner, m.operands(end))),
    })
}

fn direct_call(machine: &mut Machine, op: Op) -> Result<Step> {
    let (m, callee) = (machine.m, machine.symbol(op, key!("callee")));
    let Some(entry) = m.entry_block(m.region(callee, 0)) else {
        return Ok(step(move |machine| machine.call_host(op, callee, &machine.get_all(machine.m.operands(op)))));
    };
    let (count, jump) = (machine.slot_count(callee), machine.jump_into(entry, m.operands(op)));
    Ok(step(move |machine| {
        let caller = machine.thread.window.start;
        machine.push_frame(op)?;
        machine.thread.open_window(count);
        jump.take_from_window(&mut machine.thread, caller);
        Ok(())
    }))
}

pub(super) fn call_indirect(machine: &mut Machine, op: Op) -> Result<()> {
    let (&callee, arguments) = machine.m.operands(op).split_first().expect("the op has a callee");
    match *machine.get(callee) {
        Datum::Function(function) if machine.m.signature(function).inputs.len() == arguments.len() => {
            machine.call(op, function, &machine.get_all(arguments))
        }
        _ => {
            machine.decision(op, callee).and(Err(machine.m.op_error(op, "needs a function that takes these arguments")))
        }
    }
}

/// The whole range is one part.
fn spread(machine: &mut Machine, op: Op) -> Result<()> {
    let count = machine.decision(op, machine.m.operand(op, 0))? as i64;
    let mut arguments = machine.get_all(machine.m.operands(op));
    (arguments[0], arguments[1]) = (Scalar::index(0).into(), Scalar::index(count).into());
    let callee = machine.symbol(op, key!("callee"));
    if count > 0 { machine.call(op, callee, &arguments) } else { Ok(()) }
}

fn check(machine: &mut Machine, op: Op) -> Result<()> {
    let (m, check) = (machine.m, rt::Check(op));
    if machine.decision(op, check.ok(m))? != 0 {
        return Ok(());
    }
    Err(machine.fault(op, check.describe(m, &machine.indices(op, &check.details(m))?)))
}
