//! `cpu-prefetch-descents`: fetches both of the elements that a loop's next trip may load.
//!
//! ```text
//! while .. { x = a[i];  i = select(x < key, 2 * i, 2 * i + 1) }
//!   =>  while .. { x = a[i];  i = select(..);  prefetch a[2 * i];  prefetch a[2 * i + 1] }    // of the old i
//! ```
//!
//! A search through a tree or by halving waits for one cache miss after another. With a branch the processor would
//! run ahead on a guess, but with a select it has no address until the load is back.

use spirula_dialects::interfaces::is_speculatable;
use spirula_dialects::{memref, scf, shapes};
use spirula_ir::prelude::*;

use crate::analysis::addresses::WrappingSum;
use crate::analysis::branches::tests_data;
use crate::analysis::trips::is_rare;
use crate::cpu::CpuTarget;
use crate::cpu::vectorize::copy_with;

/// The most values that are followed back from an index, through both trips.
const MAX_VALUES: usize = 32;
/// A longer trip hides the wait by itself.
const MAX_LOOP_OPS: usize = 64;
/// The element is about to be used.
const NEAREST_CACHE: i64 = 3;

/// Adds prefetches to each scalar `scf.while` in which data picks a distant place for the next load. The code must be
/// expanded to the core.
pub fn prefetch_descents(m: &mut Module, root: Op, target: &CpuTarget) -> Result<()> {
    for descent in m.find_all::<scf::While>(root) {
        let is_innermost = |op| m.regions(op).is_empty() || m.is::<scf::If>(op);
        if m.descendants(descent).nth(MAX_LOOP_OPS).is_some()
            || !m.descendants(descent).all(is_innermost)
            || is_rare(m, descent.0)
        {
            continue;
        }
        let mut loads = m.find_all::<memref::Load>(descent.0);
        loads.retain(|load| !m.is_defined_inside(load.memref(m), descent) && may_miss(m, load.memref(m), target));
        let b = &mut Builder::before(m, m.terminator(descent.after_block(m)).expect("the body has a terminator"));
        loads.into_iter().find_map(|load| prefetch(b, descent, load));
    }
    Ok(())
}

fn may_miss(m: &Module, buffer: Value, target: &CpuTarget) -> bool {
    let size = m.element_count(m.ty(buffer)).zip(shapes::element_bytes(m, m.element_type(m.ty(buffer))));
    size.is_none_or(|(count, bytes)| count.saturating_mul(bytes as i64) > target.l1_bytes)
}

/// What it builds in vain is left unused.
fn prefetch(b: &mut Builder, descent: scf::While, load: memref::Load) -> Option<()> {
    let &[buffer, index] = b.operands(load) else { return None };
    let mut forecast = |trip, outcome| Forecast { descent, outcome, budget: MAX_VALUES }.value(b, index, trip);
    let places = [forecast(Trip::This, true)?, forecast(Trip::Next, true)?, forecast(Trip::Next, false)?];
    let [current, first, second] = places.map(|place| WrappingSum::of(b, place));
    // The processor follows small steps by itself.
    let is_distant = [&first, &second].iter().all(|next| current.distance_to(next).is_none());
    (is_distant && first.distance_to(&second) != Some(0)).then_some(())?;
    places[1..].iter().for_each(|&next| _ = memref::Prefetch::build(b, buffer, &[next], false, NEAREST_CACHE, true));
    Some(())
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Trip {
    This,
    Next,
}

/// Computes values at the end of a trip, as they would be if each select on data went one way.
struct Forecast {
    descent: scf::While,
    outcome: bool,
    budget: usize,
}

impl Forecast {
    /// `None` if it takes a load, or too many ops.
    fn value(&mut self, b: &mut Builder, value: Value, trip: Trip) -> Option<Value> {
        if !b.is_defined_inside(value, self.descent) {
            return Some(value);
        }
        self.budget = self.budget.checked_sub(1)?;
        let (before, after) = (b.body(self.descent), self.descent.after_block(b));
        let (op, position) = match b.definition(value) {
            Definition::Argument(block, _) if block == after && trip == Trip::This => return Some(value),
            Definition::Argument(block, at) if block == after => {
                return self.value(b, scf::yielded(b, before)[1 + at], trip);
            }
            Definition::Argument(_, at) if trip == Trip::Next => {
                return self.value(b, scf::yielded(b, after)[at], Trip::This);
            }
            Definition::Argument(..) => {
                let handed = scf::yielded(b, before)[1..].iter().position(|&it| it == value)?;
                return Some(b.arguments(after)[handed]);
            }
            Definition::Result(op, position) => (op, position),
        };
        if let Some(branch) = b.cast::<scf::If>(op) {
            // An arm that hands on what the trip got ends the descent.
            let [then, otherwise] =
                [branch.then_block(b), branch.else_block(b)?].map(|it| scf::yielded(b, it)[position]);
            return self.value(b, if b.defining_op(then).is_some() { then } else { otherwise }, trip);
        }
        let operands = Values::from(b.operands(op));
        if b.is::<spirula_dialects::arith::Select>(op) && tests_data(b, operands[0]) {
            return self.value(b, operands[if self.outcome { 1 } else { 2 }], trip);
        }
        (b.regions(op).is_empty() && is_speculatable(b, op)).then_some(())?;
        let operands: Values = operands.into_iter().map(|it| self.value(b, it, trip)).collect::<Option<_>>()?;
        let copy = copy_with(b, op, &operands);
        Some(b.result(copy, position))
    }
}
