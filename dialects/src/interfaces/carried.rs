//! Simplifying the values that pass through any op with a [`RegionFlow`](super::RegionFlow).

use smallvec::{SmallVec, smallvec};
use spirula_ir::prelude::*;

use super::Wiring;

/// How many positions a search looks at, which keeps ops with thousands of results linear.
const REACH: usize = 32;

/// Replaces each result or carried value of an op that is always one value from outside, or always
/// equal to another, and removes those that are unused. Returns whether it changed anything.
pub fn simplify_carried(b: &mut Builder, op: Op) -> bool {
    let mut wirings = Wiring::of(b, op);
    let mut changed = false;
    for wiring in &wirings {
        for position in 0..wiring.width {
            let outputs = wiring.outputs(b, position);
            let same = match only_source(b, op, &wirings, wiring, position) {
                Some(source) => SmallVec::from_buf([source; 2]),
                None => earlier_twin(b, wiring, position).map_or(SmallVec::new(), |twin| wiring.outputs(b, twin)),
            };
            for (output, value) in outputs.into_iter().zip(same) {
                changed |= b.is_used(output);
                b.replace_all_uses(output, value);
            }
        }
    }
    wirings.iter_mut().fold(changed, |changed, wiring| changed | remove_unused(b, wiring))
}

/// Removes the results and carried values of an op that nothing uses, and returns whether there were any.
pub fn remove_unused_carried(b: &mut Builder, op: Op) -> bool {
    Wiring::of(b, op).iter_mut().rev().fold(false, |changed, wiring| changed | remove_unused(b, wiring))
}

fn remove_unused(b: &mut Builder, wiring: &mut Wiring) -> bool {
    let is_needed = |position| {
        // An argument that is only handed back to itself serves nothing.
        let is_returned = |output| wiring.inputs(b, position).any(|input| input == output) && b.has_one_use(output);
        wiring.outputs(b, position).into_iter().any(|output| b.is_used(output) && !is_returned(output))
    };
    let kept: SmallVec<[bool; 16]> = (0..wiring.width).map(is_needed).collect();
    let changed = kept.contains(&false);
    if changed {
        wiring.retain(b, &kept);
    }
    changed
}

/// The value from outside `op` that is all that ever arrives at a position, by whatever way.
fn only_source(m: &Module, op: Op, wirings: &[Wiring], wiring: &Wiring, position: usize) -> Option<Value> {
    let mut source = None;
    let mut reached: SmallVec<[(&Wiring, usize); 8]> = smallvec![(wiring, position)];
    for next in 0..REACH {
        let Some(&(wiring, position)) = reached.get(next) else { return source };
        for input in wiring.inputs(m, position) {
            match wirings.iter().find_map(|other| Some((other, other.position_of(m, input)?))) {
                Some(found) if reached.iter().any(|&(it, at)| it.block == found.0.block && at == found.1) => {}
                Some(found) => reached.push(found),
                None if *source.get_or_insert(input) != input || m.is_defined_inside(input, op) => return None,
                None => {}
            }
        }
    }
    None
}

/// An earlier position at which every sender hands on the same as at this one.
fn earlier_twin(m: &Module, wiring: &Wiring, position: usize) -> Option<usize> {
    let sent: SmallVec<[&[Value]; 2]> = wiring.senders.iter().map(|&sender| wiring.sent(m, sender)).collect();
    let is_twin = |&earlier: &usize| !sent.is_empty() && sent.iter().all(|values| values[earlier] == values[position]);
    (position.saturating_sub(REACH)..position).find(is_twin)
}
