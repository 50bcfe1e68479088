//! Calls, branches, and the regions that run in order.

use spirula_dialects::eval::{mask, signed};
use spirula_dialects::{affine, cf, func, gpu, memref, rt, scf, ub, vector};
use spirula_ir::prelude::*;

use super::datum::{Data, Datum, Scalar};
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
        thread.frames.push(Frame {
            op,
            iteration: 0,
            counting: None,
            base: thread.base,
            allocations: thread.stack_allocations.len(),
        });
        if thread.frames.len() > MAX_FRAMES { Err(self.fault(op, "stack overflow")) } else { self.poll(op) }
    }

    /// Goes on in a region of `op`, unless that is empty.
    pub(super) fn enter(&mut self, op: Op, region: Region, arguments: impl IntoIterator<Item = Datum>) -> Result<()> {
        let Some(block) = self.m.entry_block(region) else { return Ok(()) };
        self.jump(block, arguments);
        self.push_frame(op)
    }

    /// Has `op` call `function`.
    pub(super) fn call(&mut self, op: Op, function: Op, arguments: Data) -> Result<()> {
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
    pub(super) fn leave(&mut self, end: Op, results: Data) {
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
    Err(machine.fault(op, check.describe(m, &machine.indices(op, &check.details(m))?)))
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

/// The values that the counter of a loop takes.
#[derive(Clone, Copy)]
pub(super) struct Counting {
    first: u128,
    step: u128,
    trips: u128,
    mask: u128,
}

impl Counting {
    /// From `first` up to `limit` in `width` bits; `None` unless `first` is below it. The step is not zero.
    pub fn new(first: u128, limit: u128, step: u128, width: u32, is_unsigned: bool) -> Option<Self> {
        let runs = if is_unsigned { first < limit } else { signed(first, width) < signed(limit, width) };
        runs.then(|| Self {
            first,
            step,
            trips: (limit.wrapping_sub(first) & mask(width)).div_ceil(step),
            mask: mask(width),
        })
    }

    #[inline]
    fn at(&self, iteration: u64) -> Option<Scalar> {
        let iteration = u128::from(iteration);
        (iteration < self.trips).then(|| Scalar::new(self.first.wrapping_add(iteration * self.step) & self.mask))
    }
}

fn start_loop(machine: &mut Machine, op: Op) -> Result<()> {
    let (m, view) = (machine.m, scf::For(op));
    let (width, is_unsigned) = (machine.number(op, view.step(m))?.width(), view.unsigned_cmp(m));
    let [first, limit, step] = [0, 1, 2].map(|at| machine.decision(op, m.operand(op, at)));
    let (first, limit, step) = (first?, limit?, step?);
    let counting = Counting::new(first, limit, step.max(1), width, is_unsigned);
    if counting.is_some() && (step == 0 || (!is_unsigned && signed(step, width) < 0)) {
        return Err(machine.backward_loop(op, signed(step, width)));
    }
    machine.start_counting(op, counting, &m.operands(op)[3..])
}

impl Machine<'_> {
    pub(super) fn backward_loop(&self, op: Op, step: impl std::fmt::Display) -> Diagnostic {
        self.fault(op, format!("the loop's step is {step}, and must be positive"))
    }

    /// Starts a loop that carries `inits`; with no `counting`, it is skipped.
    pub(super) fn start_counting(&mut self, op: Op, counting: Option<Counting>, inits: &[Value]) -> Result<()> {
        let inits = self.get_all(inits);
        let Some(first) = counting.and_then(|counting| counting.at(0)) else {
            self.set_all(self.m.results(op), inits);
            return Ok(());
        };
        self.enter(op, self.m.region(op, 0), [first.into()].into_iter().chain(inits))?;
        self.frame().counting = counting;
        Ok(())
    }
}

fn end_of_region(machine: &mut Machine, end: Op) -> Result<()> {
    let (m, frame) = (machine.m, machine.frame());
    let (owner, counter) = (frame.op, frame.counting.as_ref().and_then(|counting| counting.at(frame.iteration + 1)));
    if let Some(counter) = counter {
        let (&first, carried) = m.arguments(m.body(owner)).split_first().expect("the loop has a counter");
        if !carried.is_empty() {
            machine.set_all(carried.iter().copied(), machine.get_all(m.operands(end)));
        }
        machine.set(first, counter);
        return machine.repeat(end, []);
    }
    match m.kind(owner) {
        scf::While::KIND => return machine.repeat(end, machine.get_all(m.operands(end))),
        affine::Parallel::KIND => return super::parallel::end_of_affine_body(machine, end, owner),
        _ => machine.leave(end, machine.get_all(m.operands(end))),
    }
    Ok(())
}
