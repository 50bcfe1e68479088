//! Loops, and the ways to stop early.

use iced_x86::{Code, OpKind};
use spirula_dialects::scf;
use spirula_ir::{Op, Result, Value};

use super::super::machine::*;
use super::Selector;
use super::branches::Edge;
use super::conditions::Test;
use super::scalars::{AND, SUBTRACT};
use super::values::{Lanes, Regs};
use crate::codegen::latch::Latch;
use crate::runtime::{Context, Stop};

impl Selector<'_> {
    /// One test before the loop, and then one at the bottom of each trip.
    pub(super) fn for_loop(&mut self, op: scf::For) -> Result<()> {
        let m = self.m;
        let (body, exit) = (m.body(op), self.b.new_block());
        let results = self.all_parameters(exit, m.results(op), scf::yielded(m, body));
        let (header, end) = self.start_for_loop(op, exit, &results);
        self.block(body)?;
        self.finish_for_loop(op, header, end, exit, &results);
        Ok(())
    }

    /// Enters the loop's body. Returns its block, and the value that the latch compares with.
    #[inline(never)]
    fn start_for_loop(&mut self, op: scf::For, exit: Label, results: &[Lanes]) -> (Label, Reg) {
        let m = self.m;
        let (lower, upper, step) = (self.reg(op.lower_bound(m)), self.reg(op.upper_bound(m)), op.step(m));
        let initial = self.arguments(&op.init_args(m), results);
        if !Latch::surely_runs(m, op) {
            let (less, _) = order(m, op);
            let runs = Test::new(self.compare_with(lower, op.upper_bound(m)), less);
            self.b.jump_if(runs.instruction, !runs.condition, exit, &initial);
        }
        self.b.open_scope();
        if self.options.checked() && m.constant_int(step).is_none_or(|step| step <= 0) {
            let (step, (_, greater)) = (self.reg(step), order(m, op));
            let zero = self.b.integer(0, step.bytes);
            self.stop_unless(Test::new(self.compare_registers(step, zero), greater), op.0, Stop::Step);
        }
        let end = match Latch::of(m, op) {
            Latch::Until { step } => {
                let (shortfall, within_step) =
                    (self.arithmetic(SUBTRACT, lower, upper), self.b.integer(step as u64 - 1, lower.bytes));
                let overshoot = self.arithmetic(AND, shortfall, within_step);
                self.sum(upper, overshoot)
            }
            Latch::Below | Latch::RoomBefore => upper,
        };
        let header = self.b.open_loop();
        self.b.jump(header, &[lower].into_iter().chain(initial).collect::<Regs>());
        let arguments = m.arguments(m.body(op));
        let counter = self.parameters(header, arguments[0], arguments[0]);
        self.define(arguments[0], counter);
        for (&argument, result) in arguments[1..].iter().zip(results) {
            let carried = result.map(|reg| self.b.parameter(header, reg.vreg.class(), reg.bytes));
            self.define(argument, carried);
        }
        self.b.enter(header);
        self.poll_cancellation(op.0);
        (header, end)
    }

    #[inline(never)]
    fn finish_for_loop(&mut self, op: scf::For, header: Label, end: Reg, exit: Label, results: &[Lanes]) {
        let m = self.m;
        let (carried, counter) = (self.arguments(scf::yielded(m, m.body(op)), results), self.reg(op.induction_var(m)));
        let room = matches!(Latch::of(m, op), Latch::RoomBefore).then(|| self.arithmetic(SUBTRACT, end, counter));
        let next = self.advance(counter, op.step(m));
        let again = match (Latch::of(m, op), room) {
            (_, Some(room)) => Test::new(self.compare_with(room, op.step(m)), Condition::ABOVE),
            (Latch::Below, _) => Test::new(self.compare_with(next, op.upper_bound(m)), order(m, op).0),
            _ => Test::new(self.compare_registers(next, end), !Condition::EQUAL),
        };
        let repeated: Regs = [next].into_iter().chain(carried.iter().copied()).collect();
        self.b.jump_if(again.instruction, again.condition, header, &repeated);
        self.b.jump(exit, &carried);
        self.b.close_loop();
        self.b.close_scope();
        self.b.enter(exit);
        self.define_all(m.results(op), results);
    }

    pub(super) fn while_loop(&mut self, op: scf::While) -> Result<()> {
        let m = self.m;
        let (before, after, exit) = (op.before_block(m), op.after_block(m), self.b.new_block());
        let results = self.all_parameters(exit, m.results(op), &scf::yielded(m, before)[1..]);
        let header = self.b.open_loop();
        let carried = self.all_parameters(header, m.arguments(before).iter().copied(), scf::yielded(m, after));
        let initial = self.arguments(m.operands(op), &carried);
        self.b.jump(header, &initial);
        self.b.enter(header);
        self.define_all(m.arguments(before).iter().copied(), &carried);
        self.poll_cancellation(op.0);

        let (&goes_on, forwarded) = self.block(before)?.split_first().expect("the condition comes first");
        self.leave_unless(goes_on, forwarded, Edge { target: exit, parameters: &results }, true)?;
        for (&argument, &value) in m.arguments(after).iter().zip(forwarded) {
            let lanes = if self.is_mask(value) { self.own_mask(value) } else { self.lanes(value) };
            self.define(argument, lanes);
        }
        self.b.open_scope();
        let next = self.block(after)?;
        self.take(Edge { target: header, parameters: &carried }, next);
        self.b.close_scope();
        self.b.close_loop();
        self.b.enter(exit);
        self.define_all(m.results(op), &results);
        Ok(())
    }

    /// Stops unless `ok` holds, and then leaves `details` for the message.
    pub(super) fn check(&mut self, ok: Value, op: Op, reason: Stop, details: &[Value]) {
        let failed = self.b.new_cold_block();
        self.jump_unless(ok, failed, &[], true);
        self.failure(failed, op, reason, details);
    }

    pub(super) fn stop_unless(&mut self, test: Test, op: Op, reason: Stop) {
        let failed = self.b.new_cold_block();
        self.b.jump_if(test.instruction, !test.condition, failed, &[]);
        self.failure(failed, op, reason, &[]);
    }

    /// Fills the block that a failed test goes to, and goes on beside it.
    fn failure(&mut self, failed: Label, op: Op, reason: Stop, details: &[Value]) {
        let passed = self.b.new_block();
        self.b.jump(passed, &[]);
        self.b.enter(failed);
        let context = Address::of(self.load_integer(CONTEXT, 8));
        for (position, &detail) in details.iter().take(Context::MAX_DETAILS).enumerate() {
            self.store(detail, context.plus(Context::DETAILS + position * 8));
        }
        let status = self.b.integer(reason.at(op), 8);
        self.b.jump(self.exit, &[status]);
        self.b.enter(passed);
    }

    /// Goes wherever code can repeat, if the embedder may want to cancel it.
    fn poll_cancellation(&mut self, op: Op) {
        if !self.options.interruptible {
            return;
        }
        // Neither pointer ever changes, so they are loaded in front of the loops.
        let mut unchanging = |address| self.b.pure(Code::Mov_r64_rm64, &[Arg::Out(INTEGERS, 8), Arg::Memory(address)]);
        let context = Address::of(unchanging(CONTEXT));
        let go_on = Address::of(unchanging(context.plus(Context::GO_ON)));
        let compare =
            Instruction::new(Code::Cmp_rm8_imm8, &[Arg::Memory(go_on), Arg::Immediate(OpKind::Immediate8, 0)]);
        self.stop_unless(Test::new(compare, !Condition::EQUAL), op, Stop::Cancelled);
    }
}

/// "Less" and "greater", as a loop reads its bounds.
fn order(m: &spirula_ir::Module, op: scf::For) -> (Condition, Condition) {
    if op.unsigned_cmp(m) { (Condition::BELOW, Condition::ABOVE) } else { (Condition::LESS, Condition::GREATER) }
}
