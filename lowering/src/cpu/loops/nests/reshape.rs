//! The edits of loops that the steps are made of. None asks whether it is legal, or whether it pays.

use spirula_dialects::arith::ArithBuild;
use spirula_dialects::interfaces::is_speculatable;
use spirula_dialects::memref::{self, MemRefBuild};
use spirula_dialects::scf;
use spirula_ir::prelude::*;

use super::Nest;
use crate::analysis::ranges::{Atom, End, Form, Interval, Linear, Ranges};
use crate::analysis::trips::has_unit_step;

/// The most ops that are copied to compute a value in another place.
const MAX_SLICE_OPS: usize = 16;

/// Whether a few values like this one can be added up without overflow.
pub(super) fn is_moderate(m: &Module, ranges: &mut Ranges, value: Value) -> bool {
    ranges.interval(m, value).is_within(Interval::of_width(60))
}

/// Builds a loop that hands on what it carries.
pub(super) fn empty_loop(b: &mut Builder, [lower, upper, step]: [Value; 3], inits: &[Value]) -> scf::For {
    let types = b.types_of([&lower].into_iter().chain(inits));
    let each = scf::For::build(b, lower, upper, step, inits, &types[1..]);
    b.fill_region(each.region(b), &types, |b, arguments| _ = scf::Yield::build(b, &arguments[1..]));
    each
}

/// A loop's lower bound, upper bound and step.
pub(super) fn steps(m: &Module, each: scf::For) -> [Value; 3] {
    [each.lower_bound(m), each.upper_bound(m), each.step(m)]
}

pub(super) fn set_bounds(m: &mut Module, each: scf::For, lower: Value, upper: Value) {
    m.set_operand(each, 0, lower);
    m.set_operand(each, 1, upper);
}

pub(super) fn set_inits(m: &mut Module, each: scf::For, inits: &[Value]) {
    each.restart(m, each.lower_bound(m), each.upper_bound(m), inits);
}

pub(super) fn set_yields(m: &mut Module, each: scf::For, values: &[Value]) {
    m.set_operands(m.last_op(m.body(each)).expect("a loop has a terminator"), values);
}

pub(super) fn body_ops(m: &Module, each: scf::For) -> Vec<Op> {
    m.ops_before_terminator(m.body(each)).collect()
}

pub(super) fn end_of(m: &Module, each: scf::For) -> Point {
    m.before_terminator(m.body(each))
}

/// Puts a loop inside a new one, which carries the same values.
pub(super) fn enclose(b: &mut Builder, each: scf::For, steps: [Value; 3]) -> scf::For {
    b.go_before(each);
    let outer = empty_loop(b, steps, &each.init_args(b));
    b.swap_results(each, outer);
    let results = b.results(each).to_values();
    b.move_op(each, end_of(b, outer));
    let carried = Values::from(outer.iter_args(b));
    set_inits(b, each, &carried);
    set_yields(b, outer, &results);
    outer
}

/// The part of a loop's body that [`Nest::distribute`] moves to a new loop. It must use nothing that the loop carries.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Leaving {
    Before(Op),
    From(Op),
}

impl Nest<'_> {
    /// Whether a loop can be cut into strips with no fear of overflow.
    pub fn can_strip_mine(&mut self, each: scf::For) -> bool {
        let (m, ranges) = (&*self.m, &mut self.facts.ranges);
        has_unit_step(m, each) && steps(m, each).into_iter().all(|bound| is_moderate(m, ranges, bound))
    }

    /// Lets a loop run `length` iterations at a time, inside a new loop over those strips, which it returns.
    pub fn strip_mine(&mut self, each: scf::For, length: i64) -> scf::For {
        let b = &mut Builder::before(self.m, each);
        let ([lower, upper, _], length) = (steps(b, each), b.const_index(length));
        let strips = enclose(b, each, [lower, upper, length]);
        b.go_before(each);
        let start = strips.induction_var(b);
        let full = b.addi(start, length);
        let end = b.minsi(full, upper);
        set_bounds(b, each, start, end);
        self.strip_loops.insert(strips.0);
        strips
    }

    /// The ops inside `each` that compute some values from `counters` and from what is fixed, in order.
    /// `None` if they need anything else, or could not run in another place.
    pub fn slice(&self, each: scf::For, values: &[Value], counters: &[Value]) -> Option<Vec<Op>> {
        let mut ops = Vec::new();
        values.iter().try_for_each(|&value| self.extend_slice(each, value, counters, &mut ops, MAX_SLICE_OPS))?;
        Some(ops)
    }

    fn extend_slice(
        &self,
        each: scf::For,
        value: Value,
        counters: &[Value],
        ops: &mut Vec<Op>,
        depth: usize,
    ) -> Option<()> {
        let m = &*self.m;
        if !m.is_defined_inside(value, each) || counters.contains(&value) {
            return Some(());
        }
        let op = m.defining_op(value).filter(|&op| m.regions(op).is_empty() && is_speculatable(m, op))?;
        if !ops.contains(&op) {
            let depth = depth.checked_sub(1).filter(|_| ops.len() < MAX_SLICE_OPS)?;
            m.operands(op).iter().try_for_each(|&operand| self.extend_slice(each, operand, counters, ops, depth))?;
            ops.push(op);
        }
        Some(())
    }

    /// Whether a value rises (1), falls (-1) or stays (0) as a loop counts. `None` if that is not sure.
    pub fn trend(&mut self, each: scf::For, value: Value) -> Option<i128> {
        self.slice(each, &[value], &[each.induction_var(self.m)])?;
        let sum = self.facts.ranges.sum(self.m, value);
        self.trend_of_sum(each, &sum)
    }

    fn trend_of_sum(&mut self, each: scf::For, sum: &Linear) -> Option<i128> {
        let agree = |first: i128, second: i128| (first * second >= 0).then(|| (first + second).signum());
        let mut total = 0;
        for &(atom, factor) in &sum.terms {
            let trend = match self.facts.ranges.form(self.m, atom) {
                _ if atom == Atom::Value(each.induction_var(self.m)) => 1,
                _ if !self.m.is_defined_inside(atom.value(), each) => 0,
                Form::Extreme { is_signed: true, operands: [x, y], .. } => {
                    agree(self.trend(each, x)?, self.trend(each, y)?)?
                }
                _ => return None,
            };
            total = agree(total, trend * factor.signum())?;
        }
        Some(total)
    }

    /// Builds, before a loop, the least or the greatest that a value with a [trend](Self::trend) is in it.
    /// `counts` are the loop's first count and its last.
    pub fn extreme(&mut self, each: scf::For, value: Value, end: End, counts: [Value; 2]) -> Option<Value> {
        let is_last = (self.trend(each, value)? > 0) == (end == End::High);
        let (counter, mut mapping) = (each.induction_var(self.m), Mapping::new());
        mapping.insert(counter, counts[usize::from(is_last)]);
        for op in self.slice(each, &[value], &[counter])? {
            self.copy(op, Point::Before(each.0), &mut mapping);
        }
        Some(mapping.value(value))
    }

    /// Makes two loops of one that has at most `trips` iterations, and returns them in order. A value that the
    /// second needs from the first is computed again if it is an index, and else handed over in a stack buffer.
    ///
    /// If that is not possible it gives `None`, and leaves the loops invalid.
    pub fn distribute(&mut self, each: scf::For, leaving: Leaving, trips: i64) -> Option<[scf::For; 2]> {
        let (Leaving::Before(cut) | Leaving::From(cut)) = leaving;
        let ops = body_ops(self.m, each);
        let (before, from) = ops.split_at(ops.iter().position(|&op| op == cut)?);
        let leaves_first = leaving == Leaving::Before(cut);
        let b = &mut Builder::before(self.m, each);
        if !leaves_first {
            b.point = b.after(each);
        }
        let (new, marks) = (empty_loop(b, steps(b, each), &[]), b.discardable_attrs(each));
        b.set_discardable_attrs(new, marks);
        for &op in if leaves_first { before } else { from } {
            b.move_op(op, end_of(b, new));
        }
        let counters = [each, new].map(|it| it.induction_var(b));
        self.substitute(new, &counters[..1], &counters[1..]);

        let loops @ [first, second] = if leaves_first { [new, each] } else { [each, new] };
        let mut needed = self.m.captured_values(second.0);
        needed.retain(|&value| self.m.is_defined_inside(value, first));
        let start = Point::Before(self.m.first_op(self.m.body(second))?);
        let handed: Values = needed.iter().map(|&it| self.hand_over(loops, it, start, trips)).collect::<Option<_>>()?;
        self.substitute(second, &needed, &handed);
        self.forget_subscripts(second, first);
        Some(loops)
    }

    /// Builds, at `start` in the second loop, what a value was in the same iteration of the first.
    fn hand_over(&mut self, [first, second]: [scf::For; 2], value: Value, start: Point, trips: i64) -> Option<Value> {
        let (ty, counter) = (self.m.ty(value), first.induction_var(self.m));
        if let Some(slice) = self.slice(first, &[value], &[counter]).filter(|_| !self.m.is_float(ty)) {
            let mut mapping = Mapping::new();
            mapping.insert(counter, second.induction_var(self.m));
            slice.into_iter().for_each(|op| _ = self.copy(op, start, &mut mapping));
            return Some(mapping.value(value));
        }
        self.m.is_scalar(ty).then_some(())?;
        let b = &mut Builder::before(self.m, first);
        let buffer_type = b.memref_type(&[trips], ty, None, None);
        let buffer = b.alloca(buffer_type, &[]);
        b.point = end_of(b, first);
        let position = b.subi(counter, first.lower_bound(b));
        let store = memref::Store::build(b, value, buffer, &[position]).0;
        b.point = start;
        let position = b.subi(second.induction_var(b), second.lower_bound(b));
        let load = memref::Load::build(b, buffer, &[position]).0;
        [store, load].into_iter().for_each(|op| self.add_own(op));
        Some(self.m.result(load, 0))
    }
}
