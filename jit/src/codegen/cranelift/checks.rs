//! The ways in which generated code stops early.
//!
//! A routine returns a status first: zero, or a [`Stop`] with the op that caused it. Callers pass a
//! failure on, so nothing unwinds and no signal is raised.

use cranelift_codegen::ir::{self, InstBuilder, types};
use spirula_dialects::rt;
use spirula_ir::{Op, Value};

use super::memory::{Address, UNALIGNED};
use super::translator::Translator;
use super::values::WORD;
use crate::runtime::{Context, Stop};

impl Translator<'_> {
    pub(super) fn check(&mut self, check: rt::Check) {
        let details = &self.m.operands(check)[1..];
        self.stop_unless(check.ok(self.m), check.0, Stop::Check, details);
    }

    /// Stops unless `condition` holds, and then leaves `details` for the message.
    pub(super) fn stop_unless(&mut self, condition: Value, op: Op, reason: Stop, details: &[Value]) {
        let (passed, failed) = (self.new_block(), self.new_block());
        self.branch(condition, (passed, &[]), (failed, &[]));
        self.enter_cold(failed);
        for (position, &detail) in details.iter().take(Context::MAX_DETAILS).enumerate() {
            let detail = self.scalar(detail);
            self.store(detail, Address::new(self.context).plus(Context::DETAILS + position * 8));
        }
        self.stop(op, reason);
        self.enter(passed);
    }

    pub(super) fn stop_if_zero(&mut self, tested: ir::Value, op: Op, reason: Stop) {
        let (passed, failed) = (self.new_block(), self.new_block());
        self.ins().brif(tested, passed, &[], failed, &[]);
        self.enter_cold(failed);
        self.stop(op, reason);
        self.enter(passed);
    }

    pub(super) fn stop(&mut self, op: Op, reason: Stop) {
        let status = self.word(reason.at(op) as usize);
        self.fail(status);
    }

    /// Passes on the status of a call, if it failed.
    pub(super) fn propagate(&mut self, status: ir::Value) {
        let (passed, exit) = (self.new_block(), self.failure_exit());
        self.ins().brif(status, exit, &[status.into()], passed, &[]);
        self.enter(passed);
    }

    /// Goes wherever code can repeat, if the embedder may want to cancel it.
    pub(super) fn poll_cancellation(&mut self, op: Op) {
        if !self.options.interruptible {
            return;
        }
        let (context, unchanging) = (self.context, UNALIGNED.with_readonly().with_can_move());
        let address = self.ins().load(WORD, unchanging, context, Context::GO_ON as i32);
        let go_on = self.ins().atomic_load(types::I8, UNALIGNED, address);
        self.stop_if_zero(go_on, op, Stop::Cancelled);
    }
}
