//! Calls, branches, and the regions that run in order.

use spirula_dialects::eval::{mask, signed};
use spirula_dialects::{affine, cf, func, gpu, memref, rt, scf, ub, vector};
use spirula_ir::prelude::*;

use super::datum::{Datum, Scalar};
use super::machine::{Frame, Handler, Machine, State};

/// How deep calls and regions may nest while the program runs.
const MAX_FRAMES: usize = 1 << 18;

pub(super) fn handler(kind: OpKind) -> Option<Handler> {
    Some(match kind {
        func::Call::KIND => |machine, op| {
            let callee = machine.symbol(op, key!("callee"));
            machine.call(op, callee, machine.get_all(machine.m.operands(op)))
        },
        func::Constant::KIND => |machine, op| {
            let function = machine.symbol(op, key!("value"));
            machine.finish(op, Datum::Function(function))
        },
        func::CallIndirect::KIND => call_indirect,
        rt::Spread::KIND => spread,
        func::Return::KIND | gpu::Return::KIND | gpu::Terminator::KIND => |machine, op| {
            machine.leave(op, machine.get_all(machine.m.operands(op)));
            Ok(())
        },
        cf::Br::KIND => |machine, op| machine.branch(op, 0),
        cf::CondBr::KIND => {
            |machine, op| machine.branch(op, usize::from(machine.decision(op, machine.m.operand(op, 0))? == 0))
        }
        cf::Switch::KIND => |machine, op| {
            let flag = machine.decision(op, machine.m.operand(op, 0))?;
            machine.branch(
                op,
                cf::Switch(op).case_bits(machine.m).position(|case| case == flag).map_or(0, |case| case + 1),
            )
        },
        cf::Assert::KIND => |machine, op| match machine.decision(op, machine.m.operand(op, 0))? {
            0 => Err(machine.fault(op, format!("assertion failed: {}", machine.m.str(cf::Assert(op).msg(machine.m))))),
            _ => Ok(()),
        },
        rt::Check::KIND => check,
        ub::Unreachable::KIND => |machine, op| Err(machine.fault(op, "unreachable code was reached")),
        scf::If::KIND => |machine, op| {
            let is_false = machine.decision(op, machine.m.operand(op, 0))? == 0;
            machine.enter(op, machine.m.region(op, is_false.into()), [])
        },
        scf::IndexSwitch::KIND => |machine, op| {
            let key = machine.decision(op, machine.m.operand(op, 0))? as i64;
            machine.enter(op, scf::IndexSwitch(op).region_for(machine.m, key), [])
        },
        scf::ExecuteRegion::KIND | memref::AllocaScope::KIND | vector::Mask::KIND => {
            |machine, op| machine.enter(op, machine.m.region(op, 0), [])
        }
        scf::While::KIND => {
            |machine, op| machine.enter(op, machine.m.region(op, 0), machine.get_all(machine.m.operands(op)))
        }
        scf::Condition::KIND => condition,
        scf::For::KIND => start_loop,
        scf::Yield::KIND | affine::Yield::KIND | memref::AllocaScopeReturn::KIND | vector::Yield::KIND => end_of_region,
        _ => return None,
    })
}

impl Machine<'_> {
    /// Goes on at the start of `block`.
    pub(super) fn jump(&mut self, block: Block, arguments: impl IntoIterator<Item = Datum>) {
        self.set_all(self.m.arguments(block).iter().copied(), arguments);
        self.thread.next = self.m.first_op(block).expect("the block has a terminator");
    }

    fn branch(&mut self, op: Op, successor: usize) -> Result<()> {
        self.jump(self.m.successors(op)[successor], self.get_all(self.m.successor_operands(op, successor)));
        self.poll(op)
    }

    fn push_frame(&mut self, op: Op) -> Result<()> {
        let thread = &mut self.thread;
        thread.frames.push(Frame { op, iteration: 0, base: thread.base, allocations: thread.stack_allocations.len() });
        if thread.frames.len() > MAX_FRAMES { Err(self.fault(op, "stack overflow")) } else { self.poll(op) }
    }

    /// Goes on in a region of `op`, unless that is empty.
    pub(super) fn enter(&mut self, op: Op, region: Region, arguments: impl IntoIterator<Item = Datum>) -> Result<()> {
        let Some(block) = self.m.entry_block(region) else { return Ok(()) };
        self.jump(block, arguments);
        self.push_frame(op)
    }

    /// Has `op` call `function`.
    pub(super) fn call(&mut self, op: Op, function: Op, arguments: Vec<Datum>) -> Result<()> {
        let Some(entry) = self.m.entry_block(self.m.region(function, 0)) else {
            return self.call_host(op, function, &arguments);
        };
        self.push_frame(op)?;
        let count = self.prepare(function);
        self.thread.base = self.thread.values.len();
        self.thread.values.resize(self.thread.base + count, Datum::default());
        self.jump(entry, arguments);
        Ok(())
    }

    /// Frees what the innermost frame has put on the stack, if `end` ends the scope of that.
    fn end_scope(&mut self, end: Op) {
        let kept = self.frame().allocations;
        let is_scope = || self.m.parent_op(end).is_some_and(|owner| self.m.has(owner, Traits::ALLOCATION_SCOPE));
        if self.thread.stack_allocations.len() > kept && is_scope() {
            self.thread.stack_allocations.drain(kept..).for_each(|allocation| allocation.free(end));
        }
    }

    pub(super) fn frame(&mut self) -> &mut Frame {
        self.thread.frames.last_mut().expect("the thread is in a function")
    }

    /// Starts the next iteration of the innermost loop, whose body ends with `end`.
    pub(super) fn repeat(&mut self, end: Op, arguments: impl IntoIterator<Item = Datum>) -> Result<()> {
        self.end_scope(end);
        let frame = self.frame();
        frame.iteration += 1;
        let owner = frame.op;
        self.jump(self.m.body(owner), arguments);
        self.poll(end)
    }

    /// Leaves the innermost region or function at `end`, and gives the op that entered it its results.
    pub(super) fn leave(&mut self, end: Op, results: Vec<Datum>) {
        self.end_scope(end);
        let frame = self.thread.frames.pop().expect("the thread is in a function");
        if self.thread.frames.is_empty() || self.m.is::<gpu::AllReduce>(frame.op) {
            (self.thread.state, self.thread.handed_out) = (State::Done, results);
            return;
        }
        if frame.base != self.thread.base {
            self.thread.values.truncate(self.thread.base);
            self.thread.base = frame.base;
        }
        self.set_all(self.m.results(frame.op), results);
        self.thread.next = self.m.next_op(frame.op).expect("the op is no terminator");
    }
}

fn call_indirect(machine: &mut Machine, op: Op) -> Result<()> {
    let (&callee, arguments) = machine.m.operands(op).split_first().expect("the op has a callee");
    match *machine.get(callee) {
        Datum::Function(function) => machine.call(op, function, machine.get_all(arguments)),
        _ => machine.decision(op, callee).and(Err(machine.m.op_error(op, "needs a function"))),
    }
}

/// The whole range is one part.
fn spread(machine: &mut Machine, op: Op) -> Result<()> {
    let count = machine.decision(op, machine.m.operand(op, 0))? as i64;
    let mut arguments = machine.get_all(machine.m.operands(op));
    (arguments[0], arguments[1]) = (Scalar::index(0).into(), Scalar::index(count).into());
    let callee = machine.symbol(op, key!("callee"));
    if count > 0 { machine.call(op, callee, arguments) } else { Ok(()) }
}

fn check(machine: &mut Machine, op: Op) -> Result<()> {
    let (m, check) = (machine.m, rt::Check(op));
    if machine.decision(op, check.ok(m))? != 0 {
        return Ok(());
    }
    Err(machine.fault(op, check.fault(m).describe(&machine.indices(op, &check.details(m))?)))
}

fn condition(machine: &mut Machine, op: Op) -> Result<()> {
    let (&condition, values) = machine.m.operands(op).split_first().expect("the op has a condition");
    let (values, owner) = (machine.get_all(values), machine.frame().op);
    match machine.decision(op, condition)? {
        0 => machine.leave(op, values),
        _ => machine.jump(scf::While(owner).after_block(machine.m), values),
    }
    Ok(())
}

/// Where the counter of an `scf.for` is on the way from `counter` to the upper bound, after `steps` more steps; `None` at the end.
fn advanced(machine: &Machine, op: Op, counter: Value, steps: u128) -> Result<Option<Datum>> {
    let m = machine.m;
    let width = m
        .int_width(m.ty(counter))
        .filter(|&width| width <= 128)
        .ok_or_else(|| m.op_error(op, "counts in too many bits"))?;
    let (at, upper, step) = (
        machine.decision(op, counter)?,
        machine.decision(op, m.operand(op, 1))?,
        machine.decision(op, m.operand(op, 2))?,
    );
    let is_unsigned = scf::For(op).unsigned_cmp(m);
    if if is_unsigned { at >= upper } else { signed(at, width) >= signed(upper, width) } {
        return Ok(None);
    } else if step == 0 || (!is_unsigned && signed(step, width) < 0) {
        return Err(machine.fault(op, format!("the loop's step is {}, and must be positive", signed(step, width))));
    }
    let (distance, left) = (step * steps, upper.wrapping_sub(at) & mask(width));
    Ok((distance < left).then(|| Scalar::new(at.wrapping_add(distance) & mask(width)).into()))
}

fn start_loop(machine: &mut Machine, op: Op) -> Result<()> {
    let operands = machine.m.operands(op);
    let first = advanced(machine, op, operands[0], 0)?;
    machine.start_counting(op, first, &operands[3..])
}

impl Machine<'_> {
    /// Starts a loop that carries `inits`, with its `counter`; with none, the loop is skipped.
    pub(super) fn start_counting(&mut self, op: Op, counter: Option<Datum>, inits: &[Value]) -> Result<()> {
        let inits = self.get_all(inits);
        let Some(counter) = counter else {
            self.set_all(self.m.results(op), inits);
            return Ok(());
        };
        self.enter(op, self.m.region(op, 0), [counter].into_iter().chain(inits))
    }
}

fn end_of_region(machine: &mut Machine, end: Op) -> Result<()> {
    let (m, owner) = (machine.m, machine.frame().op);
    let yielded = machine.get_all(m.operands(end));
    let counter = match m.kind(owner) {
        scf::While::KIND => return machine.repeat(end, yielded),
        affine::Parallel::KIND => return super::parallel::end_of_affine_body(machine, end, owner),
        scf::For::KIND => advanced(machine, owner, m.arguments(m.body(owner))[0], 1)?,
        affine::For::KIND => super::affine::next_counter(machine, owner)?,
        _ => None,
    };
    match counter {
        Some(counter) => return machine.repeat(end, [counter].into_iter().chain(yielded)),
        None => machine.leave(end, yielded),
    }
    Ok(())
}
