//! The edits that make one op simpler, or remove it.

use spirula_dialects::arith::ArithBuild;
use spirula_dialects::cf::{CfBuild, Jump};
use spirula_dialects::interfaces::{RegionFlow, Wiring, remove_unused_carried};
use spirula_dialects::scf;
use spirula_ir::prelude::*;

#[derive(Clone, Copy)]
pub(super) struct Edit {
    /// Whether it is worth trying on an op.
    pub suits: fn(&Module, Op) -> bool,
    /// Gives `None` if it cannot be done.
    pub apply: fn(&mut Builder, Op) -> Option<()>,
}

/// Those that remove most come first.
pub(super) const EDITS: &[Edit] = &[
    Edit { suits: |m, op| is_statement(m, op) && m.results(op).is_empty(), apply: |b, op| replace(b, op, one) },
    Edit { suits: |m, op| is_statement(m, op) && !m.regions(op).is_empty(), apply: |b, op| replace(b, op, one) },
    Edit { suits: |m, op| m.successors(op).len() > 1, apply: |b, op| always_branch_to(b, op, 0) },
    Edit { suits: |m, op| m.successors(op).len() > 1, apply: |b, op| always_branch_to(b, op, 1) },
    Edit { suits: has_flow, apply: |b, op| run_once(b, op, 0) },
    Edit { suits: has_flow, apply: |b, op| run_once(b, op, 1) },
    Edit { suits: is_statement, apply: |b, op| replace(b, op, one) },
    Edit { suits: is_statement, apply: |b, op| replace(b, op, |b, op, ty| operands_of_type(b, op, ty).next()) },
    Edit { suits: is_statement, apply: |b, op| replace(b, op, |b, op, ty| operands_of_type(b, op, ty).next_back()) },
    Edit { suits: is_statement, apply: |b, op| replace(b, op, |b, _, ty| number(b, ty, 0)) },
    Edit { suits: has_flow, apply: stop_carrying },
    Edit { suits: |m, op| m.discardable_attrs(op).is_some(), apply: drop_attributes },
];

fn is_statement(m: &Module, op: Op) -> bool {
    !m.has(op, Traits::TERMINATOR) && (!m.has(op, Traits::CONSTANT) || m.is_dead(op))
}

fn has_flow(m: &Module, op: Op) -> bool {
    RegionFlow::of(m, op).is_some()
}

/// A constant, if the type is a number or a vector of them.
fn number(b: &mut Builder, ty: Type, value: i64) -> Option<Value> {
    let lane = if b.as_vector(ty).is_some() { b.element_type(ty) } else { ty };
    if b.is_float(lane) {
        return Some(b.const_float(ty, value as f64));
    }
    (lane == Type::INDEX || b.is_signless(lane) && b.int_width(lane) <= Some(128)).then(|| b.const_int(ty, value))
}

/// Of all constants, 1 is the least likely to make a division or a loop undefined.
fn one(b: &mut Builder, _: Op, ty: Type) -> Option<Value> {
    number(b, ty, 1)
}

fn operands_of_type(m: &Module, op: Op, ty: Type) -> impl DoubleEndedIterator<Item = Value> {
    m.operands(op).iter().copied().filter(move |&operand| m.ty(operand) == ty)
}

/// Erases an op, with a stand-in for each result that is used.
fn replace(b: &mut Builder, op: Op, stand_in: fn(&mut Builder, Op, Type) -> Option<Value>) -> Option<()> {
    let used: Values = b.results(op).filter(|&result| b.is_used(result)).collect();
    let stand_ins: Values = used.iter().map(|&result| stand_in(b, op, b.ty(result))).collect::<Option<_>>()?;
    used.into_iter().zip(stand_ins).for_each(|(result, value)| b.replace_all_uses(result, value));
    b.erase(op);
    Some(())
}

fn always_branch_to(b: &mut Builder, op: Op, successor: usize) -> Option<()> {
    let region = b.parent_region(op)?;
    b.br(&Jump::of(b, op, successor));
    b.erase(op);
    b.erase_unreachable_blocks(region);
    Some(())
}

/// Replaces an op with one run of one of its regions. A counter is 0 there.
fn run_once(b: &mut Builder, op: Op, region: usize) -> Option<()> {
    let block = b.only_block(*b.regions(op).get(region)?)?;
    let (types, yielded) = (b.types_of(b.arguments(block)), b.types_of(scf::yielded(b, block)));
    let first_result =
        yielded.len().checked_sub(b.results(op).len()).filter(|&at| yielded[at..] == *b.result_types(op))?;
    let wiring = Wiring::of(b, op).into_iter().find(|wiring| wiring.block == Some(block) && wiring.senders[0] == op);
    let inits = wiring.map_or(Values::new(), |wiring| wiring.sent(b, op).into());
    let others = types[..types.len() - inits.len()].iter().map(|&ty| number(b, ty, 0));
    let arguments: Values = others.chain(inits.iter().copied().map(Some)).collect::<Option<_>>()?;
    let results = scf::inline_before(b, block, op, &arguments);
    b.replace(op, &results[first_result..]);
    Some(())
}

/// Removes the values that pass through an op and do not reach any use after it.
fn stop_carrying(b: &mut Builder, op: Op) -> Option<()> {
    for wiring in Wiring::of(b, op).into_iter().filter(|wiring| wiring.senders.first() == Some(&op)) {
        for position in (0..wiring.width)
            .filter(|&at| wiring.results.is_none_or(|op| !b.is_used(b.result(op, at))))
            .collect::<Vec<_>>()
        {
            let (argument, init) = (wiring.argument(b, position)?, wiring.sent(b, op)[position]);
            b.replace_all_uses(argument, init);
        }
    }
    remove_unused_carried(b, op).then_some(())
}

fn drop_attributes(b: &mut Builder, op: Op) -> Option<()> {
    b.set_discardable_attrs(op, None);
    Some(())
}
