//! Turns a guard on a loop's counter, such as `id < n`, into the loop's bounds.
//!
//! Any comparison of `counter + offset` with a bound holds on one interval of the circle that
//! integers wrap around on. The new code walks from each end of such an interval to the next, and
//! runs the loop on the stretches that lie inside all of them. That is exact for every predicate,
//! width and value, and copies no code.

use smallvec::smallvec;
use spirula_dialects::arith::{self, ArithBuild, CmpIPredicate};
use spirula_dialects::rt;
use spirula_dialects::scf::{self, ScfBuild};
use spirula_ir::prelude::*;

use crate::analysis::trips::constant_trip_count;
use crate::analysis::uniformity::is_repeatable;

/// Limits the search through a condition, whose terms may be shared many times over.
const MAX_TERMS: usize = 16;

/// Narrows each loop over the threads of a workgroup whose only effects are under one guard.
pub fn narrow_loops(m: &mut Module, root: Op) -> Result<()> {
    for op in m.find_all::<scf::For>(root) {
        let counts_threads = rt::is_lockstep(m, op.0) && m.results(op).is_empty() && m.ty(op.step(m)) == Type::INDEX;
        if let Some(guard) = sole_guard(m, op).filter(|_| counts_threads && m.constant_int(op.step(m)) == Some(1)) {
            narrow(&mut Builder::before(m, op), op, guard);
        }
    }
    Ok(())
}

fn sole_guard(m: &Module, op: scf::For) -> Option<scf::If> {
    let mut with_effects = m.ops(m.body(op)).filter(|&op| !is_repeatable(m, op));
    let guard = m.cast::<scf::If>(with_effects.next()?)?;
    let has_no_else = m.entry_block(guard.else_region(m)).is_none_or(|arm| m.first_op(arm) == m.last_op(arm));
    (has_no_else && m.results(guard).is_empty() && with_effects.next().is_none()).then_some(guard)
}

/// `counter + offsets`, cut to some width, compared with a bound.
struct Limit {
    offsets: Values,
    predicate: CmpIPredicate,
    bound: Value,
}

impl Limit {
    fn of(m: &Module, op: scf::For, term: Value) -> Option<Limit> {
        let compare = m.defined_by::<arith::CmpI>(term)?;
        let (mut moving, bound, predicate) =
            match [compare.lhs(m), compare.rhs(m)].map(|it| m.is_defined_inside(it, op)) {
                [true, false] => (compare.lhs(m), compare.rhs(m), compare.predicate(m)),
                [false, true] => (compare.rhs(m), compare.lhs(m), compare.predicate(m).swapped()),
                _ => return None,
            };
        let mut offsets = Values::new();
        while moving != op.induction_var(m) {
            let step = m.defining_op(moving).filter(|_| matches!(m.ty(moving), Type::INDEX | Type::I64 | Type::I32))?;
            moving = match (m.kind(step), m.operands(step)) {
                (arith::AddI::KIND, &[left, right]) => {
                    let (inner, offset) = if m.is_defined_inside(left, op) { (left, right) } else { (right, left) };
                    offsets.push(Some(offset).filter(|&offset| !m.is_defined_inside(offset, op))?);
                    inner
                }
                (arith::IndexCast::KIND | arith::IndexCastUI::KIND | arith::TruncI::KIND, &[wider])
                    if m.int_width(m.ty(wider)) == Some(64) =>
                {
                    wider
                }
                _ => return None,
            };
        }
        Some(Limit { offsets, predicate, bound })
    }

    /// Whether the comparison holds at `counter`, and for how many further values that stays so.
    fn stretch(&self, b: &mut Builder, counter: Value) -> (Value, Value) {
        use CmpIPredicate::*;
        let ty = b.ty(self.bound);
        let mut value = b.resize(counter, ty, false);
        for &offset in &self.offsets {
            let offset = b.resize(offset, ty, false);
            value = b.addi(value, offset);
        }
        let holds = b.cmpi(self.predicate, value, self.bound);
        let [largest, one] =
            [if self.predicate.is_signed() { i64::MAX >> (64 - b.int_width(ty).unwrap_or(64)) } else { -1 }, 1]
                .map(|value| b.const_int(ty, value));
        // The answer can change only after one of these two values.
        let below_bound = b.subi(self.bound, one);
        let edges = match self.predicate {
            Eq | Ne => [below_bound, self.bound],
            Slt | Ult | Sge | Uge => [below_bound, largest],
            Sle | Ule | Sgt | Ugt => [self.bound, largest],
        };
        let [first, second] = edges.map(|edge| b.subi(edge, value));
        let nearest = b.minui(first, second);
        (holds, b.resize(nearest, Type::INDEX, false))
    }
}

fn conjuncts(m: &Module, condition: Value, op: scf::For) -> Values {
    let (mut terms, mut next): (Values, _) = (smallvec![condition], 0);
    while next < terms.len() && terms.len() < MAX_TERMS {
        match m.defined_by::<arith::AndI>(terms[next]).filter(|_| m.is_defined_inside(terms[next], op)) {
            Some(both) => {
                terms[next] = both.lhs(m);
                terms.push(both.rhs(m));
            }
            None => next += 1,
        }
    }
    terms
}

fn narrow(b: &mut Builder, op: scf::For, guard: scf::If) {
    let (mut invariant, mut limits, mut others) = (Values::new(), Vec::new(), Values::new());
    for term in conjuncts(b, guard.condition(b), op) {
        match Limit::of(b, op, term) {
            Some(limit) => limits.push(limit),
            None if b.is_defined_inside(term, op) => others.push(term),
            None => invariant.push(term),
        }
    }
    if limits.is_empty() && invariant.is_empty() {
        return;
    }
    let (lower, upper, one) = (op.lower_bound(b), op.upper_bound(b), op.step(b));
    if let Some(trips) = constant_trip_count(b, op) {
        // The new bounds will not show how few trips there are.
        rt::Parallelism::lockstep(rt::Parallelism::of(b, op).lanes.min(trips)).set(b, op);
    }
    let yes = b.const_bool(true);
    let may_run = invariant.iter().fold(yes, |all, &term| b.andi(all, term));
    let start = b.select(may_run, lower, upper);
    b.while_loop(
        &[start],
        |b, at| (b.cmpi(CmpIPredicate::Slt, at[0], upper), Values::from(at)),
        |b, at| {
            let left = b.subi(upper, at[0]);
            let (mut runs, mut further) = (yes, b.subi(left, one));
            for limit in &limits {
                let (holds, unchanged_for) = limit.stretch(b, at[0]);
                (runs, further) = (b.andi(runs, holds), b.minui(further, unchanged_for));
            }
            let last = b.addi(at[0], further);
            let end = b.addi(last, one);
            b.if_then(runs, |b| _ = b.insert(op));
            b.set_operands(op, &[at[0], end, one]);
            smallvec![end]
        },
    );
    b.go_before(guard);
    let remaining = others.iter().fold(yes, |all, &term| b.andi(all, term));
    b.set_operand(guard, 0, remaining);
    scf::inline_if_decided(b, guard.0);
}
