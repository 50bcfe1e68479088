//! Cleaning up the new loops and conditionals.

use spirula_dialects::arith::{self, CmpIPredicate, Overflow};
use spirula_dialects::interfaces::{remove_unused_carried, simplify_carried};
use spirula_dialects::scf;
use spirula_ir::prelude::*;

/// `created` has inner and earlier ops first, so going backwards reaches users before definitions.
pub(super) fn tidy(b: &mut Builder, created: &[Op]) {
    for &op in created.iter().rev() {
        if b.is_erased(op) {
            continue;
        }
        if b.regions(op).is_empty() {
            // Of a comparison and its opposite, which follows it, often only one is needed.
            erase_if_dead(b, b.prev_op(op).filter(|&test| b.is::<arith::CmpI>(test)));
            erase_if_dead(b, Some(op));
            continue;
        }
        remove_unused_carried(b, op);
        if let Some(op) = b.cast::<scf::While>(op) {
            simplify_carried(b, op.0);
            if let Some(counting) = Counting::of(b, op) {
                counting.rewrite(b, op);
            }
        } else if let Some(op) = b.cast::<scf::If>(op) {
            tidy_if(b, op);
        }
    }
}

fn erase_if_dead(b: &mut Builder, op: Option<Op>) {
    if let Some(op) = op.filter(|&op| !b.is_erased(op) && b.is_dead(op)) {
        b.erase(op);
    }
}

fn tidy_if(b: &mut Builder, op: scf::If) {
    let is_idle = |b: &Builder, block| op.results(b).is_empty() && b.ops(block).nth(1).is_none();
    let (then, otherwise) = (op.then_block(b), op.else_block(b));
    match (is_idle(b, then), otherwise.filter(|&block| is_idle(b, block))) {
        (true, Some(_)) => b.erase(op),
        (false, Some(otherwise)) => b.erase_block(otherwise),
        _ => {}
    }
}

/// How a `while` loop counts up to a fixed bound.
struct Counting {
    /// The counter's position among the carried values.
    position: usize,
    upper: Value,
    step: Value,
    is_unsigned: bool,
}

impl Counting {
    fn of(m: &Module, op: scf::While) -> Option<Counting> {
        let (before, after, end) = (op.before_block(m), op.after_block(m), op.condition_op(m));
        let test =
            m.defined_by::<arith::CmpI>(end.condition(m)).filter(|test| m.parent_block(*test) == Some(before))?;
        let is_idle =
            |inner: Op| inner == test.0 || inner == end.0 || m.has(inner, Traits::CONSTANT) || m.is_dead(inner);
        let forwarded = end.args(m);
        let is_argument =
            |&value: &Value| matches!(m.definition(value), Definition::Argument(block, _) if block == before);
        if !m.ops(before).all(is_idle) || !forwarded.iter().all(is_argument) {
            return None;
        }
        let (counter, upper, is_unsigned) = match test.predicate(m) {
            CmpIPredicate::Slt => (test.lhs(m), test.rhs(m), false),
            CmpIPredicate::Ult => (test.lhs(m), test.rhs(m), true),
            CmpIPredicate::Sgt => (test.rhs(m), test.lhs(m), false),
            CmpIPredicate::Ugt => (test.rhs(m), test.lhs(m), true),
            _ => return None,
        };
        let position = m.arguments(before).iter().position(|&argument| argument == counter)?;
        let inner = m.arguments(after)[forwarded.iter().position(|&value| value == counter)?];
        let next = m.defined_by::<arith::AddI>(scf::yielded(m, after)[position])?;
        let step = match *m.operands(next) {
            [counter, step] | [step, counter] if counter == inner => step,
            _ => return None,
        };
        let stride = m.constant_int(step).filter(|&stride| stride > 0)?;
        // The counter of an `scf.for` must not wrap. An `index` may have as few as 32 bits.
        let bits = if m.ty(counter) == Type::INDEX { 32 } else { m.int_width(m.ty(counter))?.min(64) };
        let has_room = |upper: i64| upper >= 0 && upper.checked_add(stride).is_some_and(|end| end >> (bits - 1) == 0);
        let promise = if is_unsigned { Overflow::NUW } else { Overflow::NSW };
        let cannot_wrap =
            stride == 1 || next.overflow(m).contains(promise) || m.constant_int(upper).is_some_and(has_room);
        (cannot_wrap && !is_argument(&upper)).then_some(Counting { position, upper, step, is_unsigned })
    }

    /// The counter stays a carried value too, until it is known whether its final value is used.
    fn rewrite(self, b: &mut Builder, op: scf::While) {
        let (before, after, inits) = (op.before_block(b), op.after_block(b), op.inits(b));
        let position_of = |value| b.arguments(before).iter().position(|&argument| argument == value);
        let sources: Vec<usize> = op.condition_op(b).args(b).into_iter().filter_map(position_of).collect();
        let constants = b.ops(before).filter(|&inner| b.has(inner, Traits::CONSTANT));
        let own_step = b.defining_op(self.step).filter(|&step| b.contains(op, step));
        for constant in constants.chain(own_step).collect::<Vec<_>>() {
            b.move_op(constant, Point::Before(op.0));
        }
        b.go_before(op);
        let (lower, next) = (inits[self.position], b.defining_op(scf::yielded(b, after)[self.position]));
        let types = b.types_of([&lower].into_iter().chain(&inits));
        let counted = scf::For::build(b, lower, self.upper, self.step, &inits, &types[1..]);
        if self.is_unsigned {
            b.set_attr(counted, key!("unsignedCmp"), Attr::UNIT);
        }
        b.fill_region(counted.region(b), &types, |b, arguments| {
            let argument = |&source: &usize| arguments[if source == self.position { 0 } else { source + 1 }];
            b.inline_block(after, b.point, &sources.iter().map(argument).collect::<Values>());
        });
        b.replace(op, &sources.iter().map(|&source| b.result(counted, source)).collect::<Values>());
        remove_unused_carried(b, counted.0);
        erase_if_dead(b, next);
    }
}
