//! Conditions inside a loop, as tests that run once before it.
//!
//! A condition holds in all iterations if it holds for the [`bounds`] of what varies. The test also
//! requires the values from outside to be of moderate size, so that its own arithmetic cannot overflow.

mod bounds;

use spirula_dialects::arith::{ArithBuild, CmpIPredicate};
use spirula_dialects::eval::{self, IntOp, Operation};
use spirula_ir::prelude::*;

use super::facts::LOGIC_DEPTH;
use super::goals::shortcut;
use super::{Atom, End, Facts, Interval, Linear};

/// A value from outside may be this large in magnitude.
const MODERATE: i128 = 1 << 36;
/// How many atoms may be replaced for one question.
const FUEL: u32 = 200;
/// A new requirement is compared with so many earlier ones, which keeps the time linear.
const MAX_COMPARED: usize = 32;

/// A test that is being built before a loop.
pub struct Hoisting {
    scope: Op,
    /// What the test requires so far.
    conditions: Vec<Value>,
    /// The sums that those conditions keep from being negative.
    required: Vec<Linear>,
    /// Each atom that the test has read, with what is known of it if the test passes.
    inputs: Vec<(Atom, Interval)>,
    fuel: u32,
}

impl Hoisting {
    /// An empty test before `scope`.
    pub fn new(scope: impl Into<Op>) -> Hoisting {
        Hoisting { scope: scope.into(), conditions: Vec::new(), required: Vec::new(), inputs: Vec::new(), fuel: 0 }
    }

    /// Whether an atom has one value in all iterations, and has it before the loop.
    pub fn is_invariant(&self, m: &Module, atom: Atom) -> bool {
        !m.is_defined_inside(atom.value(), self.scope)
    }

    /// The whole test; `None` if it requires nothing.
    pub fn finish(self, m: &mut Module) -> Option<Value> {
        let b = &mut Builder::before(m, self.scope);
        self.conditions.into_iter().reduce(|all, condition| b.andi(all, condition))
    }

    /// Tries something, and takes back what it required if it fails. What it built is left unused.
    pub fn attempt<T>(&mut self, work: impl FnOnce(&mut Hoisting) -> Option<T>) -> Option<T> {
        let (conditions, required, inputs) = (self.conditions.len(), self.required.len(), self.inputs.len());
        let found = work(self);
        if found.is_none() {
            self.conditions.truncate(conditions);
            self.required.truncate(required);
            self.inputs.truncate(inputs);
        }
        found
    }

    /// Extends the test so that it implies a condition at the place that `facts` describe, if it can.
    pub fn imply(&mut self, m: &mut Module, facts: &mut Facts, condition: Value) -> bool {
        self.attempt(|it| it.imply_within(m, facts, condition, LOGIC_DEPTH)).is_some()
    }

    fn imply_within(&mut self, m: &mut Module, facts: &mut Facts, condition: Value, depth: u32) -> Option<()> {
        if facts.holds(m, condition) {
            return Some(());
        }
        if self.is_invariant(m, Atom::Value(condition)) {
            return self.require_value(m, condition);
        }
        let depth = depth.checked_sub(1)?;
        match (eval::producer(m, condition), shortcut(m, condition)) {
            (Some((Operation::Int(IntOp::And), &[a, b])), _) => {
                [a, b].into_iter().try_for_each(|part| self.imply_within(m, facts, part, depth))
            }
            (Some((Operation::Int(IntOp::Or), &[a, b])), _) => {
                [a, b].into_iter().find_map(|part| self.attempt(|it| it.imply_within(m, facts, part, depth)))
            }
            (_, Some(part)) => self.imply_within(m, facts, part, depth),
            _ => facts
                .ranges
                .goals(m, condition)?
                .into_iter()
                .try_for_each(|goal| self.imply_nonnegative(m, facts, goal)),
        }
    }

    /// Extends the test with a condition that is defined before the loop.
    pub fn require_value(&mut self, m: &Module, condition: Value) -> Option<()> {
        if m.constant(condition) != Some(Attr::TRUE)
            && !self.conditions.iter().rev().take(MAX_COMPARED).any(|&it| it == condition)
        {
            self.conditions.push(condition);
        }
        (m.constant(condition) != Some(Attr::FALSE)).then_some(())
    }

    /// Extends the test so that a sum is never negative at the place that `facts` describe.
    pub fn imply_nonnegative(&mut self, m: &mut Module, facts: &mut Facts, goal: Linear) -> Option<()> {
        self.fuel = FUEL;
        self.attempt(|it| it.require(&mut Builder::before(m, it.scope), facts, goal))
    }

    /// An index that is never beyond the given end of a sum, if the test passes.
    pub fn extreme(&mut self, m: &mut Module, facts: &mut Facts, sum: Linear, end: End) -> Option<Value> {
        self.fuel = FUEL;
        let b = &mut Builder::before(m, self.scope);
        self.attempt(|it| {
            let bound = it.bound(b, facts, sum, end)?;
            it.build(b, facts, &bound).map(|(value, _)| value)
        })
    }

    fn require(&mut self, b: &mut Builder, facts: &mut Facts, goal: Linear) -> Option<()> {
        if facts.is_nonnegative(b, &goal) {
            return Some(());
        }
        let least = self.bound(b, facts, goal, End::Low)?;
        let is_weaker = |earlier: &Linear| (least.clone() - earlier.clone()).as_constant().is_some_and(|gap| gap >= 0);
        let interval = self.read(b, facts, &least);
        if interval.low >= 0 || self.required.iter().rev().take(MAX_COMPARED).any(is_weaker) {
            return Some(());
        }
        (interval.high >= 0).then_some(())?;
        let (value, _) = self.build(b, facts, &least)?;
        let condition = b.with_const(CmpIPredicate::Sge, value, 0);
        self.required.push(least);
        self.require_value(b, condition)
    }

    /// Lets a value that the test has computed stand in sums.
    fn input(&mut self, value: Value, interval: Interval, m: &Module) -> Linear {
        if let Some(constant) = m.constant_int(value) {
            return i128::from(constant).into();
        }
        self.inputs.push((Atom::Value(value), interval));
        Atom::Value(value).into()
    }

    /// The values that an invariant sum may have if the test passes, which now limits its atoms.
    fn read(&mut self, b: &mut Builder, facts: &mut Facts, sum: &Linear) -> Interval {
        sum.interval(|atom| self.read_atom(b, facts, atom))
    }

    fn read_atom(&mut self, b: &mut Builder, facts: &mut Facts, atom: Atom) -> Interval {
        if let Some(&(_, interval)) = self.inputs.iter().find(|input| input.0 == atom) {
            return interval;
        }
        let known = facts.ranges.atom_interval(b, atom);
        let interval = Interval::new(known.low.clamp(-MODERATE, MODERATE), known.high.clamp(-MODERATE, MODERATE));
        if interval != known {
            let above_least = (Linear::from(atom) - interval.low).build(b);
            self.conditions.push(b.with_const(CmpIPredicate::Ule, above_least, (interval.high - interval.low) as i64));
        }
        self.inputs.push((atom, interval));
        interval
    }

    /// Computes an invariant sum as an index, unless that might overflow.
    fn build(&mut self, b: &mut Builder, facts: &mut Facts, sum: &Linear) -> Option<(Value, Interval)> {
        let interval = Some(self.read(b, facts, sum)).filter(|interval| interval.is_within(Interval::of_width(64)))?;
        Some((sum.build(b), interval))
    }
}
