//! An index as a sum of multiples, modulo its width.
//!
//! Unlike the sums of [`ranges`](super::ranges), this one holds even where an op wraps around, as addresses
//! wrap too. It says how far apart two accesses are, but nothing about their order.

use smallvec::SmallVec;
use spirula_dialects::eval::{self, IntOp, Operation};
use spirula_ir::prelude::*;

/// How many ops of an index are looked through.
const MAX_OPS: usize = 12;

/// `constant + Σ factor · value`, modulo 2^64.
#[derive(Clone, Default, Debug)]
pub struct WrappingSum {
    /// Each value once, with its factor, in a fixed order.
    pub terms: SmallVec<[(Value, i64); 4]>,
    /// The rest.
    pub constant: i64,
}

impl WrappingSum {
    /// The sum that an `index` is.
    pub fn of(m: &Module, index: Value) -> WrappingSum {
        let mut sum = WrappingSum::default();
        sum.add(m, index, 1, &mut { MAX_OPS });
        sum.terms.retain(|term| term.1 != 0);
        sum.terms.sort_unstable_by_key(|term| term.0.index());
        sum
    }

    /// How much greater `other` is, if that is a constant.
    pub fn distance_to(&self, other: &WrappingSum) -> Option<i64> {
        (self.terms == other.terms).then(|| other.constant.wrapping_sub(self.constant))
    }

    fn add(&mut self, m: &Module, value: Value, factor: i64, budget: &mut usize) {
        if let Some(constant) = m.constant_int(value) {
            self.constant = self.constant.wrapping_add(constant.wrapping_mul(factor));
        } else if let Some(parts) = parts(m, value).filter(|_| *budget > 0) {
            *budget -= 1;
            parts.into_iter().flatten().for_each(|(part, times)| self.add(m, part, factor.wrapping_mul(times), budget));
        } else if let Some(term) = self.terms.iter_mut().find(|term| term.0 == value) {
            term.1 = term.1.wrapping_add(factor);
        } else {
            self.terms.push((value, factor));
        }
    }
}

/// The one or two multiples that a value is the sum of.
fn parts(m: &Module, value: Value) -> Option<[Option<(Value, i64)>; 2]> {
    let (Operation::Int(int), &[x, y]) = eval::producer(m, value)? else { return None };
    Some(match (int, m.constant_int(y)) {
        (IntOp::Add, _) => [Some((x, 1)), Some((y, 1))],
        (IntOp::Sub, _) => [Some((x, 1)), Some((y, -1))],
        (IntOp::Mul, Some(constant)) => [Some((x, constant)), None],
        (IntOp::Shl, Some(amount @ 0..64)) => [Some((x, 1 << amount)), None],
        _ => return None,
    })
}
