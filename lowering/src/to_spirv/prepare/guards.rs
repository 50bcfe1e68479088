//! Keeps a thread harmless after one of its checks has failed.
//!
//! It cannot stop, as the others may wait for it at a barrier. So it skips what would do harm, takes
//! zero for what it would have read, and goes on.

use spirula_dialects::arith::{ArithBuild, CmpIPredicate};
use spirula_dialects::eval::Operation;
use spirula_dialects::memref::MemRefBuild;
use spirula_dialects::rt::{self, Fault};
use spirula_dialects::scf::{self, ScfBuild, Steps};
use spirula_dialects::{cf, gpu};
use spirula_ir::prelude::*;

use super::accesses::unread;

/// Whether an op reads or writes elements. One that gives a buffer could not be skipped.
fn is_access(m: &Module, op: Op) -> bool {
    let is_buffer = |value| m.is_memref(m.ty(value));
    m.operands(op).iter().copied().any(is_buffer)
        && !m.results(op).any(is_buffer)
        && (m.has(op, Traits::READS) || m.has(op, Traits::WRITES))
}

/// Whether an op may stand between a check and what it guards.
pub(super) fn is_inert(m: &Module, op: Op) -> bool {
    m.is::<rt::Check>(op) || m.has(op, Traits::NO_EFFECTS)
}

fn following(m: &Module, op: impl Into<Op>) -> impl Iterator<Item = Op> {
    std::iter::successors(m.next_op(op), |&op| m.next_op(op))
}

/// The checks from `first` up to the next op with effects, and that op if it is an access that they
/// guard.
pub(super) fn group(m: &Module, first: rt::Check) -> (Vec<rt::Check>, Option<Op>) {
    let mut checks = vec![first];
    let end = following(m, first).find(|&op| {
        checks.extend(m.cast::<rt::Check>(op));
        !is_inert(m, op)
    });
    let guarded = end.filter(|&op| is_access(m, op) && checks.iter().any(|check| check.fault(m).guards_next_op()));
    (checks, guarded)
}

/// Runs an access only if `ok`, and else what `instead` builds.
pub(super) fn skip_unless(b: &mut Builder, op: Op, ok: Value, instead: impl FnOnce(&mut Builder)) {
    let (types, results) = (b.result_types(op), b.results(op));
    let uses: Vec<Vec<Use>> = results.map(|result| b.uses(result).collect()).collect();
    b.point = b.after(op);
    let run = |b: &mut Builder| {
        b.insert(op);
        results.to_values()
    };
    let merged = b.if_else(ok, &types, run, |b| {
        instead(b);
        types.iter().map(|&ty| unread(b, ty)).collect()
    });
    for (uses, value) in uses.into_iter().zip(merged) {
        uses.into_iter().for_each(|at| b.set_use(at, value));
    }
}

/// Makes the division after a failed check divide by one. A GPU would not trap, but its result could
/// be outside the range from which other checks were proved.
pub(super) fn defuse_division(b: &mut Builder, check: rt::Check) {
    if !matches!(check.fault(b), Fault::DivisionByZero | Fault::DivisionOverflow) {
        return;
    }
    let divides = |op| matches!(Operation::of(b, op, 0), Some(Operation::Int(int)) if int.divides());
    let division = following(b, check).take_while(|&op| is_inert(b, op)).find(|&op| divides(op));
    if let Some(division) = division {
        let (ok, divisor) = (check.ok(b), b.operand(division, 1));
        b.go_before(division);
        let one = b.const_like(divisor, 1);
        let safe = b.select(ok, divisor, one);
        b.set_operand(division, 1, safe);
    }
}

/// Skips every access of a thread that has made a bad view or cast. Accesses are checked only
/// against their view, so through a bad one they could reach any memory.
pub(super) struct Quarantine {
    /// The thread's own `memref<i1>` that says whether all its views are good.
    is_sound: Value,
    accesses: Vec<Op>,
}

impl Quarantine {
    /// Makes each check of a view among `ops` record its failure. Most kernels have none.
    pub fn plan(m: &mut Module, kernel: gpu::Func, ops: &[Op]) -> Option<Self> {
        let checks = ops.iter().filter_map(|&op| m.cast::<rt::Check>(op));
        let of_views: Vec<rt::Check> = checks.filter(|check| !check.fault(m).guards_next_op()).collect();
        if of_views.is_empty() {
            return None;
        }
        let accesses = m.descendants(kernel).filter(|&op| is_access(m, op)).collect();
        let ty = m.memref_type(&[], Type::I1, None, None);
        let b = &mut Builder::new(m, m.start_of(m.body(kernel)), m.loc(kernel));
        let (is_sound, yes) = (b.alloca(ty, &[]), b.const_bool(true));
        b.store(yes, is_sound, &[]);
        for check in of_views {
            b.go_before(check);
            let (so_far, ok) = (b.load(is_sound, &[]), check.ok(b));
            let still = b.andi(so_far, ok);
            b.store(still, is_sound, &[]);
        }
        Some(Self { is_sound, accesses })
    }

    /// Guards the accesses. This comes after their own checks, which must find them in place.
    pub fn apply(self, m: &mut Module) {
        for op in self.accesses {
            let b = &mut Builder::before(m, op);
            let ok = b.load(self.is_sound, &[]);
            skip_unless(b, op, ok, |_| {});
        }
    }
}

/// Makes each loop whose step may not be positive assert that it is, and else run no trips.
pub(super) fn check_steps(m: &mut Module, root: Op) {
    for op in m.find_all::<scf::For>(root) {
        let Steps { lower, upper, step } = op.steps(m);
        if m.constant_int(step).is_some_and(|step| step > 0) {
            continue;
        }
        let b = &mut Builder::before(m, op);
        let (above, not_below) = if op.unsigned_cmp(b) {
            (CmpIPredicate::Ugt, CmpIPredicate::Uge)
        } else {
            (CmpIPredicate::Sgt, CmpIPredicate::Sge)
        };
        let (advances, is_empty) = (b.with_const(above, step, 0), b.cmpi(not_below, lower, upper));
        let (ok, message) = (b.ori(advances, is_empty), b.name("the step of a loop must be positive"));
        cf::Assert::build(b, ok, message);
        let upper = b.select(advances, upper, lower);
        b.set_operand(op, 1, upper);
    }
}
