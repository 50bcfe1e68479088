//! What a widened loop carries from one trip to the next.
//!
//! A reduction whose order is free keeps a partial result in each lane of one register, and the
//! lanes meet only after the loop. A sum or product of floats takes each lane in turn.
//! Any other value is carried as a scalar, from which each strip makes the vector of what its iterations get.

use spirula_dialects::arith::{self, ArithBuild};
use spirula_dialects::eval::{self, Cast, IntOp, Operation};
use spirula_dialects::memref::MemRefBuild;
use spirula_dialects::vector::{CombiningKind, VectorBuild};
use spirula_ir::prelude::*;

use super::Widener;
use super::byte_sums::sum_bytes;
use super::narrow::{Reading, narrowest};
use crate::analysis::ranges::Interval;
use crate::analysis::recurrences::Recurrence;
use crate::analysis::reductions::{Reduction, lane_bits};
use crate::cpu::CpuTarget;

/// The condition of a sum that counts the iterations in which it holds.
fn counted_condition(m: &Module, reduction: Reduction) -> Option<Value> {
    let is = |value, bits| arith::constant_bits(m, value) == Some(bits);
    let condition = match eval::producer(m, reduction.term).filter(|_| m.is::<arith::AddI>(reduction.op))? {
        (Operation::Cast(Cast::ExtU | Cast::IndexU), &[condition]) => condition,
        (Operation::Select, &[condition, yes, no]) if is(yes, 1) && is(no, 0) => condition,
        _ => return None,
    };
    Some(condition).filter(|&it| m.ty(it) == Type::I1)
}

/// The factors of a term that is a 32-bit product of 16-bit numbers. One instruction adds up two such products.
fn dot_factors(m: &Module, reduction: Reduction) -> Option<[Value; 2]> {
    let is_extended = |value, signed: Type| match eval::producer(m, value) {
        Some((Operation::Cast(Cast::ExtS), &[source])) => [Type::I8, signed].contains(&m.ty(source)),
        Some((Operation::Cast(Cast::ExtU), &[source])) => m.ty(source) == Type::I8,
        _ => false,
    };
    let is_narrow = |&factor: &Value| match eval::producer(m, factor) {
        Some((Operation::Int(IntOp::Add | IntOp::Sub), terms)) => terms.iter().all(|&it| is_extended(it, Type::I8)),
        _ => is_extended(factor, Type::I16),
    };
    let is_sum = reduction.kind == CombiningKind::Add && m.ty(reduction.term) == Type::I32;
    eval::operands_if(m, reduction.term, IntOp::Mul).filter(|factors| is_sum && factors.iter().all(is_narrow))
}

/// A vector of partial results that holds no term yet; `None` if the reduction stays a scalar.
pub(super) fn empty_partial(b: &mut Builder, target: &CpuTarget, reduction: Reduction, lanes: i64) -> Option<Value> {
    let counts_bits = target.has_shuffles && counted_condition(b, reduction).is_some();
    let ty = Some(b.ty(reduction.term)).filter(|_| !reduction.is_ordered(b) && !counts_bits)?;
    let lanes = if dot_factors(b, reduction).is_some() { lanes / 2 } else { lanes };
    let (operation, ty) =
        (Operation::of(b, reduction.op, 0)?, b.vector_type(&[lanes.min(target.lanes(lane_bits(ty)?.into()))], ty));
    b.neutral(operation, ty)
}

/// Every other lane of a vector, from `first`, or one of its halves.
fn half(b: &mut Builder, vector: Value, which: i64, alternates: bool) -> Value {
    let length = b.element_count(b.ty(vector)).unwrap_or(0) / 2;
    let picks: Ints =
        (0..length).map(|lane| if alternates { 2 * lane + which } else { which * length + lane }).collect();
    b.shuffle(vector, vector, &picks)
}

impl Widener<'_> {
    /// Combines the terms of the active lanes with a partial result or a scalar.
    pub(super) fn reduce(&mut self, b: &mut Builder, reduction: Reduction, so_far: Value) -> Value {
        let (operation, ty) = (Operation::of(b, reduction.op, 0).expect("it is elementwise"), b.ty(so_far));
        let kept = b.as_vector(ty).map(|vector| vector.lanes());
        if let Some(condition) = counted_condition(b, reduction).filter(|_| kept.is_none()) {
            let holds = self.vector(b, condition);
            let (counted, ones) = (self.masked(b, holds), self.vector_type(b, Type::I32));
            let ones = b.extui(counted, ones);
            let count = b.reduction(CombiningKind::Add, ones, None);
            let count = b.resize(count, ty, false);
            return b.addi(so_far, count);
        }
        let factors = dot_factors(b, reduction).filter(|_| self.mask.is_none());
        let sums_bytes = factors.is_none() && self.sums_bytes(b, reduction, kept.unwrap_or(1));
        let is_plain = factors.is_none() && !sums_bytes;
        let narrow = kept.filter(|_| is_plain).and_then(|kept| self.narrow_sums(b, reduction, self.lanes() / kept));
        let mut terms = match (factors, narrow) {
            (Some(factors), _) => self.products(b, factors),
            (_, Some((bits, _))) => self.truncated(b, reduction.term, bits),
            _ if sums_bytes => self.truncated(b, reduction.term, 8),
            _ => self.vector(b, reduction.term),
        };
        terms = self.active_terms(b, operation, terms).0;
        if sums_bytes {
            terms = sum_bytes(b, terms, b.ty(reduction.term));
        }
        let mut alternates = factors.is_some();
        if reduction.is_ordered(b) && self.tools.target.has_shuffles {
            // Lanes come out of memory faster than out of a register.
            let buffer = self.tools.scratch.spill(b, terms);
            return (0..self.lanes()).fold(so_far, |total, lane| {
                let lane = b.const_index(lane);
                let term = b.load(buffer, &[lane]);
                b.apply(operation, &[total, term])
            });
        } else if kept.is_none() {
            return b.reduction(reduction.kind, terms, Some(so_far));
        }
        while b.element_count(b.ty(terms)) > kept {
            let halves = [0, 1].map(|which| half(b, terms, which, alternates));
            (terms, alternates) = (b.apply(operation, &halves), false);
        }
        if let Some((_, reading)) = narrow {
            terms = b.resize(terms, ty, reading == Reading::Signed);
        }
        b.apply(operation, &[so_far, terms])
    }

    /// The 32-bit products of factors that fit 16 bits, in the form that shows it.
    fn products(&mut self, b: &mut Builder, factors: [Value; 2]) -> Value {
        let ty = self.vector_type(b, Type::I32);
        let [x, y] = factors.map(|factor| {
            let narrow = self.truncated(b, factor, 16);
            b.extsi(narrow, ty)
        });
        b.muli(x, y)
    }

    /// Whether the terms of a sum are bytes, and so many that their sums by eight fill `kept` lanes.
    fn sums_bytes(&mut self, m: &Module, reduction: Reduction, kept: i64) -> bool {
        let Some(width @ 16..) = m.int_width(m.ty(reduction.term)) else { return false };
        self.tools.target.has_shuffles
            && m.is::<arith::AddI>(reduction.op)
            && 8 * self.lanes() >= (kept * i64::from(width)).max(CpuTarget::BASELINE.vector_bits)
            && self.interval(m, reduction.term).is_within(Interval::new(0, u8::MAX))
            && self.is_cheap(m, reduction.term, 8)
    }

    /// The terms with the operation's identity in the lanes that are not active, and that identity.
    fn active_terms(&self, b: &mut Builder, operation: Operation, terms: Value) -> (Value, Value) {
        let neutral = b.neutral(operation, b.ty(terms)).expect("reductions have identities");
        (self.mask.map_or(terms, |mask| b.select(mask, terms, neutral)), neutral)
    }

    /// What each iteration of a strip gets if the first gets `first`, and what the last hands on.
    pub(super) fn running_values(&mut self, b: &mut Builder, recurrence: Recurrence, first: Value) -> (Value, Value) {
        let (lanes, source) = (self.lanes(), recurrence.source().expect("it is no reduction"));
        let shifted =
            |b: &mut Builder, low, high, by: i64| b.shuffle(low, high, &(lanes - by..2 * lanes - by).collect::<Ints>());
        let (firsts, sources) = (self.splat(b, first), self.vector(b, source));
        let Recurrence::Scan(scan) = recurrence else {
            return (shifted(b, firsts, sources, 1), b.extract(sources, &[lanes - 1]));
        };
        let operation = Operation::of(b, scan.op, 0).expect("it is elementwise");
        let (terms, neutral) = self.active_terms(b, operation, sources);
        // Each round doubles the blocks within which the prefixes are complete.
        let prefixes = (0..lanes.ilog2()).map(|round| 1 << round).fold(terms, |prefixes, block: i64| {
            let picks: Ints =
                (0..lanes).map(|lane| if lane & block == 0 { lanes + lane } else { (lane & -block) - 1 }).collect();
            let earlier = b.shuffle(prefixes, neutral, &picks);
            b.apply(operation, &[earlier, prefixes])
        });
        let total = b.extract(prefixes, &[lanes - 1]);
        let before =
            if b.is::<arith::AddI>(scan.op) { b.subi(prefixes, terms) } else { shifted(b, neutral, prefixes, 1) };
        (b.apply(operation, &[firsts, before]), b.apply(operation, &[first, total]))
    }

    /// The narrower lanes in which `count` terms of a sum can be added up.
    fn narrow_sums(&mut self, m: &Module, reduction: Reduction, count: i64) -> Option<(u32, Reading)> {
        let width = m.int_width(m.ty(reduction.term)).filter(|_| m.is::<arith::AddI>(reduction.op))?;
        let term = self.interval(m, reduction.term);
        let (bits, reading) = narrowest(term.times(0).hull(term.times(count.into())), width)?;
        (self.tools.target.has_shuffles && self.is_cheap(m, reduction.term, bits)).then_some((bits, reading))
    }
}
