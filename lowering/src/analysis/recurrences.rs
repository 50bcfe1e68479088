//! The values that a loop carries in ways that lanes can follow.

use rustc_hash::FxHashSet;
use spirula_dialects::{rt, scf};
use spirula_ir::prelude::*;

use super::reductions::{Reduction, combination, lane_bits, reduction};
use super::uniformity::is_repeatable;

/// How a carried value gets from one iteration to the next.
#[derive(Clone, Copy)]
pub(crate) enum Recurrence {
    Reduction(Reduction),
    /// A reduction, in any order, whose running result the iterations use.
    Scan(Reduction),
    /// It is replaced with this value.
    Previous(Value),
}

impl Recurrence {
    /// The value that must be known in all lanes before the carried one is.
    pub fn source(self) -> Option<Value> {
        match self {
            Recurrence::Reduction(_) => None,
            Recurrence::Scan(scan) => Some(scan.term),
            Recurrence::Previous(next) => Some(next),
        }
    }
}

/// What a loop carries, if each source comes before all uses of its carried value.
pub(crate) fn recurrences(m: &Module, each: scf::For) -> Option<Vec<Recurrence>> {
    let all = classify(m, each)?;
    let is_in_order = || schedule(m, each, &all).is_some_and(|ops| m.ops_before_terminator(m.body(each)).eq(ops));
    (all.iter().all(|it| it.source().is_none()) || is_in_order()).then_some(all)
}

/// Moves the uses of carried values behind their sources, if that gives the loop [`recurrences`].
pub(crate) fn order_recurrences(m: &mut Module, each: scf::For) {
    let all = classify(m, each).filter(|all| all.iter().any(|it| it.source().is_some()));
    if let Some((ops, end)) = all.and_then(|all| schedule(m, each, &all)).zip(m.terminator(m.body(each))) {
        ops.into_iter().for_each(|op| m.move_op(op, Point::Before(end)));
    }
}

fn classify(m: &Module, each: scf::For) -> Option<Vec<Recurrence>> {
    let recurrence = |(&carried, &next): (&Value, &Value)| {
        if let Some(reduction) = reduction(m, carried, next) {
            return Some(Recurrence::Reduction(reduction));
        }
        lane_bits(m.ty(next))?;
        Some(
            combination(m, carried, next)
                .filter(|it| !it.is_ordered(m))
                .map_or(Recurrence::Previous(next), Recurrence::Scan),
        )
    };
    each.iter_args(m).iter().zip(scf::yielded(m, m.body(each))).map(recurrence).collect()
}

/// The ops of the body, each as early as its operands and the effects before it allow. `None` if a source needs its
/// own carried value.
fn schedule(m: &Module, each: scf::For, all: &[Recurrence]) -> Option<Vec<Op>> {
    let body = m.body(each);
    let mut waiting: Vec<(Value, Value)> =
        each.iter_args(m).iter().zip(all).filter_map(|(&carried, it)| Some((carried, it.source()?))).collect();
    let mut unknown: FxHashSet<Value> =
        m.ops(body).flat_map(|op| m.results(op)).chain(waiting.iter().map(|it| it.0)).collect();
    let release = |waiting: &mut Vec<(Value, Value)>, unknown: &mut FxHashSet<Value>| {
        while let Some(at) = waiting.iter().position(|it| !unknown.contains(&it.1)) {
            unknown.remove(&waiting.swap_remove(at).0);
        }
    };
    let (mut order, mut left): (Vec<Op>, Vec<Op>) = (Vec::new(), m.ops_before_terminator(body).collect());
    release(&mut waiting, &mut unknown);
    while !left.is_empty() {
        let (done, mut passed_read, mut passed_effect) = (order.len(), false, false);
        left.retain(|&op| {
            let inside = || std::iter::once(op).chain(m.descendants(op));
            let is_plain = |it| !m.is::<rt::Check>(it) && (is_repeatable(m, it) || m.is::<scf::If>(it));
            let has_effect = !inside().all(|it| is_plain(it) || m.has(it, Traits::TERMINATOR));
            let reads = inside().any(|it| m.has(it, Traits::READS));
            // Even a pure op may rely on a check before it, as a division does.
            let must_wait = passed_effect
                || has_effect && passed_read
                || inside().any(|it| m.operands(it).iter().any(|operand| unknown.contains(operand)));
            if must_wait {
                (passed_read, passed_effect) = (passed_read || reads, passed_effect || has_effect);
            } else {
                order.push(op);
                m.results(op).for_each(|result| _ = unknown.remove(&result));
                release(&mut waiting, &mut unknown);
            }
            must_wait
        });
        (order.len() > done).then_some(())?;
    }
    waiting.is_empty().then_some(order)
}
