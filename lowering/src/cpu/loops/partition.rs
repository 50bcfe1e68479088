//! `partition-loops`: splits a loop into its edges and a middle, in which tests of its counter are decided.
//!
//! Clamped and guarded accesses then become plain ones, which lanes can load whole.
//!
//! ```text
//! for i in 0..n { b[i] = a[max(i - 1, 0)] }    =>    for i in 0..1 { b[i] = a[max(i - 1, 0)] }
//!                                                    for i in 1..n { b[i] = a[i - 1] }
//! ```

use spirula_dialects::arith::{ArithBuild, CmpIPredicate};
use spirula_dialects::eval::{self, IntOp, Operation};
use spirula_dialects::{rt, scf};
use spirula_ir::prelude::*;

use crate::analysis::ranges::{Atom, End, Facts, Form, Hoisting, Linear, Order};
use crate::analysis::trips::is_worth_copying;
use crate::analysis::trips::{has_unit_step, is_short};
use crate::transform::versioning::clear_marks;

/// An edge of at most this many iterations is too short for lanes.
const SHORT_EDGE: i128 = 16;
/// The most ops that a loop may have, as it is copied twice.
const MAX_OPS: usize = 400;

/// Partitions each innermost long loop inside `root` that may run on lanes.
pub fn partition_loops(m: &mut Module, root: Op) -> Result<()> {
    let facts = &mut Facts::default();
    for each in m.find_all::<scf::For>(root) {
        let is_long = |op| m.cast(op).is_some_and(|inner| rt::is_independent(m, op) && !is_short(m, inner));
        let is_candidate = rt::may_run_in_lockstep(m, each.0) && has_unit_step(m, each) && !is_short(m, each);
        let is_innermost = || m.descendants(each).nth(MAX_OPS).is_none() && !m.descendants(each).any(is_long);
        if is_candidate && is_innermost() && is_worth_copying(m, &mut facts.ranges, each) {
            let mut middle = Middle { each, limits: Vec::new(), decided: Vec::new() };
            m.descendants(each).for_each(|op| _ = middle.decide(m, facts, op));
            middle.split(m, facts);
        }
    }
    Ok(())
}

/// What an op is known to give.
#[derive(Clone, Copy)]
enum Outcome {
    Operand(usize),
    Truth(bool),
}

/// The iterations in which every decided op has its usual outcome.
struct Middle {
    each: scf::For,
    /// Sums that are not negative there. Each rises or falls by one with the counter.
    limits: Vec<Linear>,
    decided: Vec<(Op, Outcome)>,
}

impl Middle {
    fn counter(&self, m: &Module) -> Atom {
        Atom::Value(self.each.induction_var(m))
    }

    /// A value's sum in the middle, where the clamps that it is made of are gone.
    fn sum(&self, m: &Module, facts: &mut Facts, value: Value) -> Linear {
        self.decided.iter().rev().fold(facts.ranges.sum(m, value), |sum, &(op, outcome)| match outcome {
            Outcome::Operand(position) => {
                sum.replaced(Atom::Value(m.result(op, 0)), facts.ranges.sum(m, m.operand(op, position)))
            }
            Outcome::Truth(_) => sum,
        })
    }

    /// Narrows the middle to where a clamp or a comparison of the counter has one outcome, if it can.
    fn decide(&mut self, m: &Module, facts: &mut Facts, op: Op) -> Option<()> {
        let (operation, &[a, b]) = eval::producer(m, m.results(op).get(0)?)? else { return None };
        m.int_width(m.ty(a)).filter(|width| (2..=64).contains(width))?;
        let (counter, sums) = (self.counter(m), [a, b].map(|operand| self.sum(m, facts, operand)));
        let gap = sums[0].clone() - sums[1].clone();
        (gap.factor(counter).abs() == 1).then_some(())?;
        let (mut limits, outcome) = match operation {
            Operation::Int(op @ (IntOp::MinS | IntOp::MaxS | IntOp::MinU | IntOp::MaxU)) => {
                let moving = usize::from(sums[0].factor(counter) == 0);
                let is_greater = (moving == 0) == matches!(op, IntOp::MaxS | IntOp::MaxU);
                (vec![if is_greater { gap } else { gap * -1 }], Outcome::Operand(moving))
            }
            Operation::CmpI(predicate) => {
                let (limit, truth) = self.usual_side(m, facts, predicate, gap)?;
                (vec![limit], Outcome::Truth(truth))
            }
            _ => return None,
        };
        let is_unsigned = match operation {
            Operation::CmpI(predicate) => Order::of(predicate, a, b).is_some_and(|order| !order.is_signed),
            _ => matches!(operation, Operation::Int(IntOp::MinU | IntOp::MaxU)),
        };
        if is_unsigned {
            limits.extend(sums.into_iter().filter(|sum| !facts.is_nonnegative(m, sum)));
        }
        limits.iter().all(|limit| self.can_solve(m, facts, limit)).then_some(())?;
        limits.into_iter().for_each(|limit| self.add_limit(limit));
        self.decided.push((op, outcome));
        Some(())
    }

    /// The limit within which a comparison with this gap between its sides has its usual outcome.
    fn usual_side(
        &self,
        m: &Module,
        facts: &mut Facts,
        predicate: CmpIPredicate,
        gap: Linear,
    ) -> Option<(Linear, bool)> {
        use CmpIPredicate::*;
        let when_true = match predicate {
            Sgt | Ugt => gap - 1,
            Sge | Uge => gap,
            Slt | Ult => gap * -1 - 1,
            Sle | Ule => gap * -1,
            Eq | Ne => {
                let sides = [gap.clone() - 1, gap * -1 - 1];
                return sides
                    .into_iter()
                    .find(|side| self.cuts_little(m, facts, side))
                    .map(|side| (side, predicate == Ne));
            }
        };
        let when_false = when_true.clone() * -1 - 1;
        Some(if self.cuts_little(m, facts, &when_false) { (when_false, false) } else { (when_true, true) })
    }

    /// Whether a limit is known to leave out only a short edge.
    fn cuts_little(&self, m: &Module, facts: &mut Facts, limit: &Linear) -> bool {
        let counter = self.counter(m);
        let edge = if limit.factor(counter) > 0 { self.each.lower_bound(m) } else { self.each.upper_bound(m) };
        let at_edge = limit.replaced(counter, facts.ranges.sum(m, edge));
        facts.ranges.sum_interval(m, &at_edge).low >= -SHORT_EDGE
    }

    /// Whether all that changes in a limit is the counter, by one, and the counters of short loops.
    fn can_solve(&self, m: &Module, facts: &mut Facts, limit: &Linear) -> bool {
        let counter = self.counter(m);
        let is_bounded = |&(atom, _): &(Atom, i128)| {
            let has_fixed_bounds =
                |inner: scf::For| m.operands(inner)[..2].iter().all(|&bound| !m.is_defined_inside(bound, self.each));
            !m.is_defined_inside(atom.value(), self.each)
                || matches!(facts.ranges.form(m, atom), Form::Counter(inner) if has_fixed_bounds(inner))
        };
        limit.factor(counter).abs() <= 1
            && limit.constant.abs() < 1 << 40
            && limit.without(counter).terms.iter().all(is_bounded)
    }

    fn add_limit(&mut self, limit: Linear) {
        match self.limits.iter_mut().find(|known| ((*known).clone() - limit.clone()).as_constant().is_some()) {
            Some(known) => known.constant = known.constant.min(limit.constant),
            None => self.limits.push(limit),
        }
    }

    /// Leaves the loop only its middle, between copies that run the edges.
    fn split(self, m: &mut Module, facts: &mut Facts) -> Option<()> {
        let (each, counter, mut test) = (self.each, self.counter(m), Hoisting::new(self.each));
        (!self.decided.is_empty()).then_some(())?;
        let mut rooms = Vec::new();
        for limit in &self.limits {
            rooms.push((limit.factor(counter), test.extreme(m, facts, limit.without(counter), End::Low)?));
        }
        let is_short_edge = [1, -1].map(|direction| {
            self.limits
                .iter()
                .filter(|limit| limit.factor(counter) != -direction)
                .all(|limit| self.cuts_little(m, facts, limit))
        });
        let passes = test.finish(m);
        let b = &mut Builder::before(m, each);
        let [lower, start, end, upper] = bounds(b, each, &rooms, passes);

        let before = copy_for(b, each, [lower, start], &each.init_args(b), is_short_edge[0]);
        let operands: Values = [start, end, each.step(b)].into_iter().chain(b.results(before)).collect();
        b.set_operands(each, &operands);
        b.point = b.after(each);
        let after = copy_for(b, each, [end, upper], &b.results(each).to_values(), is_short_edge[1]);
        for (old, new) in b.results(each).zip(b.results(after)) {
            b.replace_uses_if(old, new, |m, at| m.user(at) != after);
        }
        b.go_before(each);
        for (op, outcome) in self.decided {
            let known = match outcome {
                Outcome::Operand(position) => b.operand(op, position),
                Outcome::Truth(truth) => b.const_bool(truth),
            };
            b.replace(op, &[known]);
        }
        Some(())
    }
}

/// Where the loop starts, where its middle starts and ends, and where it ends. Each room is a limit
/// without its counter, whose direction comes with it.
fn bounds(b: &mut Builder, each: scf::For, rooms: &[(i128, Value)], passes: Option<Value>) -> [Value; 4] {
    let (lower, upper, zero) = (each.lower_bound(b), each.upper_bound(b), b.const_index(0));
    let (mut start, mut end, mut exists) = (lower, upper, passes.unwrap_or_else(|| b.const_bool(true)));
    for &(direction, room) in rooms {
        let (first, beyond, holds) = (b.subi(zero, room), b.add_const(room, 1), b.cmpi(CmpIPredicate::Sge, room, zero));
        match direction {
            1 => start = b.maxsi(start, first),
            -1 => end = b.minsi(end, beyond),
            _ => exists = b.andi(exists, holds),
        }
    }
    let is_not_empty = b.cmpi(CmpIPredicate::Slt, start, end);
    let exists = b.andi(exists, is_not_empty);
    [lower, b.select(exists, start, lower), b.select(exists, end, lower), upper]
}

fn copy_for(b: &mut Builder, each: scf::For, bounds: [Value; 2], inits: &[Value], is_short: bool) -> Op {
    let copy = b.clone_op(each, &mut Mapping::new());
    let operands: Values = bounds.into_iter().chain([each.step(b)]).chain(inits.iter().copied()).collect();
    b.set_operands(copy, &operands);
    if is_short {
        clear_marks(b, copy);
    }
    copy
}
