//! Whether the iterations of a loop touch each other's memory.
//!
//! Distinct memrefs are known to be disjoint by now, and subscripts are in bounds. So two accesses
//! meet only if their subscripts agree in every dimension, and one dimension is enough to part them.

use spirula_dialects::scf;
use spirula_ir::prelude::*;

use super::accesses::Access;
use crate::ranges::{Atom, Facts, Form, Linear};

/// A loop is tested for at most this many pairs of rows being different.
const MOST_DIFFERENCES: usize = 4;

/// What it takes for a loop's iterations to be independent.
#[derive(Default)]
pub(super) struct Independence {
    /// Sums that are the same in all iterations, and must not be zero.
    pub differences: Vec<Linear>,
    /// The one count whose iteration has to keep its place.
    pub exception: Option<Linear>,
}

/// Two accesses in one dimension, each with how many elements it covers.
type Pair<'a> = [(&'a Linear, i128); 2];

/// Asks about the accesses of one loop.
pub(super) struct Dependences<'a> {
    pub m: &'a Module,
    pub facts: &'a mut Facts,
    pub each: scf::For,
}

fn dimensions<'a>(first: &'a Access, second: &'a Access) -> impl Iterator<Item = Pair<'a>> + Clone {
    let [firsts, seconds] = [first, second].map(|access| {
        let subscripts = access.subscripts.as_deref().unwrap_or_default();
        subscripts
            .iter()
            .enumerate()
            .map(move |(dim, sum)| (sum, if dim + 1 == subscripts.len() { access.lanes } else { 1 }))
    });
    firsts.zip(seconds).map(|(first, second)| [first, second])
}

impl Dependences<'_> {
    /// `None` if the iterations may depend on each other through memory.
    pub fn independence(&mut self, accesses: &[&Access]) -> Option<Independence> {
        let mut needs = Independence::default();
        let is_shared = |access: &&&Access| !self.m.is_defined_inside(access.memref, self.each);
        let shared: Vec<&Access> = accesses.iter().filter(is_shared).copied().collect();
        for write in shared.iter().filter(|access| access.is_write) {
            for other in shared.iter().filter(|other| other.memref == write.memref) {
                let mut pairs = dimensions(write, other);
                if pairs.clone().any(|pair| self.keep_to_own_bands(pair) || self.are_apart(pair)) {
                    continue;
                }
                if let Some(difference) = pairs.clone().find_map(|pair| self.fixed_difference(pair)) {
                    let is_known = |it: &Linear| *it == difference || it.clone() * -1 == difference;
                    if !needs.differences.iter().any(is_known) {
                        needs.differences.push(difference);
                    }
                } else {
                    let count = pairs.find_map(|pair| self.crossing(pair))?;
                    (*needs.exception.get_or_insert_with(|| count.clone()) == count).then_some(())?;
                }
            }
        }
        (needs.differences.len() <= MOST_DIFFERENCES).then_some(needs)
    }

    /// Whether two accesses to one memref never meet, in the same iteration or in different ones.
    pub fn never_meet(&mut self, first: &Access, second: &Access) -> bool {
        dimensions(first, second).any(|pair| self.are_apart(pair))
    }

    fn varies(&self, atom: Atom) -> bool {
        self.m.is_defined_inside(atom.value(), self.each)
    }

    fn is_fixed(&self, sum: &Linear) -> bool {
        !sum.terms.iter().any(|term| self.varies(term.0))
    }

    fn counter(&self) -> Atom {
        Atom::Value(self.each.induction_var(self.m))
    }

    fn are_apart(&mut self, [(first, first_lanes), (second, second_lanes)]: Pair) -> bool {
        let gap = first.clone() - second.clone();
        // An atom that varies may have one value in the first access and another in the second.
        let varying = first.terms.iter().chain(&second.terms).filter(|term| self.varies(term.0));
        let divisor = varying.chain(&gap.terms).fold(0, |divisor, term| greatest_common_divisor(divisor, term.1));
        if divisor > 1 && (second_lanes..=divisor - first_lanes).contains(&gap.constant.rem_euclid(divisor)) {
            return true;
        }
        (self.is_fixed(first) || self.is_fixed(second))
            && (self.facts.is_natural(self.m, &(gap.clone() - second_lanes))
                || self.facts.is_natural(self.m, &(gap * -1 - first_lanes)))
    }

    /// Whether both stay in a band that moves on by at least its width in each iteration.
    fn keep_to_own_bands(&mut self, pair: Pair) -> bool {
        let Some((mut start, width)) = self.band(pair[0].0) else { return false };
        let places = pair.map(|(sum, _)| self.facts.ranges.sum_interval(self.m, &(sum.clone() - start.clone())).low);
        if places.iter().all(|place| place.abs() <= Linear::LARGEST_FACTOR) {
            start = start + places[0].min(places[1]);
        }
        pair.into_iter().all(|(sum, lanes)| {
            let place = sum.clone() - start.clone();
            self.facts.is_natural(self.m, &place) && self.facts.is_natural(self.m, &(width.clone() - place - lanes))
        })
    }

    /// The start and the width of the band that a subscript suggests.
    fn band(&mut self, subscript: &Linear) -> Option<(Linear, Linear)> {
        let (counter, step) = (self.counter(), self.facts.ranges.sum(self.m, self.each.step(self.m)));
        let fixed = subscript.terms.iter().copied().filter(|term| !self.varies(term.0));
        let fixed = Linear { constant: 0, terms: fixed.collect() };
        let factor = subscript.factor(counter);
        if factor != 0 {
            return Some((fixed + Linear::from(counter) * factor, step * factor.abs()));
        }
        for &(atom, factor) in &subscript.terms {
            if let Some(row) = self.row_length(atom) {
                return Some((fixed + Linear::from(atom) * factor, row * factor.abs()));
            }
        }
        // The counter of a tile bounds the counter inside it.
        Some((fixed + counter, step))
    }

    /// The `n` of an atom that is `(counter + fixed) * n`, and does not wrap.
    fn row_length(&mut self, atom: Atom) -> Option<Linear> {
        let Form::Product(factors) = self.facts.ranges.form(self.m, atom) else { return None };
        let [first, second] = factors.map(|factor| self.facts.ranges.sum(self.m, factor));
        let (row, length) = if self.is_fixed(&second) { (first, second) } else { (second, first) };
        let counts_rows = row.factor(self.counter()) != 0 && self.is_fixed(&row.without(self.counter()));
        (counts_rows && self.is_fixed(&length)).then_some(length)
    }

    /// How far apart two subscripts are that never change, if only the run can tell.
    fn fixed_difference(&self, [(first, first_lanes), (second, second_lanes)]: Pair) -> Option<Linear> {
        let is_fixed = self.is_fixed(first) && self.is_fixed(second) && first_lanes.max(second_lanes) == 1;
        Some(first.clone() - second.clone()).filter(|gap| is_fixed && gap.as_constant().is_none())
    }

    /// The count at which a subscript that follows the counter passes one that never changes.
    fn crossing(&self, [(first, first_lanes), (second, second_lanes)]: Pair) -> Option<Linear> {
        let (gap, counter) = (first.clone() - second.clone(), self.counter());
        let (direction, rest) = (gap.factor(counter), gap.without(counter));
        let is_simple = direction.abs() == 1 && first_lanes.max(second_lanes) == 1 && self.is_fixed(&rest);
        (is_simple && (self.is_fixed(first) || self.is_fixed(second))).then(|| rest * -direction)
    }
}

fn greatest_common_divisor(mut a: i128, mut b: i128) -> i128 {
    while b != 0 {
        (a, b) = (b, a % b);
    }
    a.abs()
}
