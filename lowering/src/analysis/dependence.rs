//! Whether the iterations of a loop touch each other's memory.
//!
//! Distinct memrefs are known to be disjoint by now, and subscripts are in bounds. So two accesses
//! meet only if their subscripts agree in every dimension, and one dimension is enough to part them.

use spirula_dialects::scf;
use spirula_ir::prelude::*;

use super::accesses::Access;
use super::ranges::{Atom, Facts, Form, Interval, Linear};
use super::trips::{is_innermost, small_step};

/// A loop's test has at most this many parts.
const MOST_GAPS: usize = 8;

/// What it takes for a loop's iterations to run side by side.
#[derive(Default)]
pub(crate) struct Independence {
    /// Sums that are the same in all iterations, each with the interval that it must stay out of.
    pub gaps: Vec<(Linear, Interval)>,
    /// The one count whose iteration has to keep its place.
    pub exception: Option<Linear>,
    /// The safe dependence distance, if iterations that are further apart may still meet. Lanes allow
    /// that, and threads do not.
    pub safe_lanes: Option<i64>,
}

impl Independence {
    fn avoid(&mut self, gap: Linear, interval: Interval) {
        let mirrored = (gap.clone() * -1, interval.times(-1));
        if !self.gaps.iter().any(|known| *known == mirrored || (&known.0, known.1) == (&gap, interval)) {
            self.gaps.push((gap, interval));
        }
    }
}

/// Two accesses in one dimension, each with how many elements it covers.
type Pair<'a> = [(&'a Linear, i128); 2];

/// Asks about the accesses of one loop.
pub(crate) struct Dependences<'a> {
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
    /// `None` if the iterations may depend on each other through memory. A distance that only the run
    /// can tell is tested against `wanted_lanes`.
    pub fn independence(&mut self, accesses: &[&Access], wanted_lanes: i64) -> Option<Independence> {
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
                    needs.avoid(difference, Interval::new(0, 0));
                } else if let Some(count) = pairs.clone().find_map(|pair| self.crossing(pair)) {
                    (*needs.exception.get_or_insert_with(|| count.clone()) == count).then_some(())?;
                } else {
                    let (lead, too_close) = pairs.find_map(|pair| self.lead(pair, write, other, wanted_lanes))?;
                    needs.avoid(lead, too_close);
                    needs.safe_lanes = Some(wanted_lanes);
                }
            }
        }
        (needs.gaps.len() <= MOST_GAPS).then_some(needs)
    }

    /// Whether two accesses to one memref never meet, in the same iteration or in different ones.
    pub fn never_meet(&mut self, first: &Access, second: &Access) -> bool {
        dimensions(first, second).any(|pair| self.are_apart(pair))
    }

    fn varies(&self, atom: Atom) -> bool {
        self.m.is_defined_inside(atom.value(), self.each)
    }

    fn is_fixed(&self, sum: &Linear) -> bool {
        sum.is_fixed_in(self.m, self.each)
    }

    fn counter(&self) -> Atom {
        Atom::Value(self.each.induction_var(self.m))
    }

    fn are_apart(&mut self, [(first, first_lanes), (second, second_lanes)]: Pair) -> bool {
        let gap = first.clone() - second.clone();
        // An atom that varies may have one value in the first access and another in the second.
        let varying = first.terms.iter().chain(&second.terms).filter(|term| self.varies(term.0));
        let divisor = varying.chain(&gap.terms).fold(0, |divisor, term| num_integer::gcd(divisor, term.1));
        if divisor > 1 && (second_lanes..=divisor - first_lanes).contains(&gap.constant.rem_euclid(divisor)) {
            return true;
        }
        (self.is_fixed(first) || self.is_fixed(second))
            && (self.facts.is_natural(self.m, &(gap.clone() - second_lanes))
                || self.facts.is_natural(self.m, &(gap * -1 - first_lanes)))
    }

    /// Whether both stay in a band that moves on by at least its width in each iteration.
    fn keep_to_own_bands(&mut self, pair: Pair) -> bool {
        let Some((start, width)) = self.band(pair[0].0) else { return false };
        let [first, second] =
            pair.map(|(sum, _)| self.facts.ranges.sum_interval(self.m, &(sum.clone() - start.clone())).low);
        let shift = Some(first.min(second)).filter(|&shift| shift != 0 && shift.abs() <= Linear::LARGEST_FACTOR);
        shift.into_iter().chain([0]).any(|shift| {
            pair.into_iter().all(|(sum, lanes)| {
                let place = sum.clone() - start.clone() - shift;
                self.facts.is_natural(self.m, &place) && self.facts.is_natural(self.m, &(width.clone() - place - lanes))
            })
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

    /// How far `other` runs ahead of `write` when both follow the counter, and the leads at which
    /// the lanes of one vector would see each other's accesses in the wrong order.
    fn lead(
        &mut self,
        [(written, write_lanes), (touched, other_lanes)]: Pair,
        write: &Access,
        other: &Access,
        lanes: i64,
    ) -> Option<(Linear, Interval)> {
        let (m, counter) = (self.m, self.counter());
        let (factor, step) = (written.factor(counter), small_step(m, self.each)?);
        let is_parallel = factor != 0 && factor == touched.factor(counter) && write_lanes.max(other_lanes) == 1;
        let blocks = [write, other].map(|access| m.parent_block(access.op));
        let is_ordered = blocks[0] == blocks[1] || blocks.contains(&Some(m.body(self.each)));
        let only_counter_varies = [written, touched].iter().all(|sum| self.is_fixed(&sum.without(counter)));
        if !(is_parallel && is_ordered && only_counter_varies && is_innermost(m, self.each)) {
            return None;
        }

        let lead = (touched.clone() - written.clone()) * factor.signum();
        let reach = factor.abs() * i128::from(step * lanes);
        // All lanes do one op before any does the next, so the access that comes first may be ahead.
        let other_is_first = m.descendants(self.each).find(|&op| op == write.op || op == other.op) == Some(other.op);
        let too_close = if other_is_first { Interval::new(-reach, -1) } else { Interval::new(1, reach) };
        (!self.facts.ranges.sum_interval(m, &lead).is_within(too_close)).then_some((lead, too_close))
    }

    /// The count at which a subscript that follows the counter passes one that never changes.
    fn crossing(&self, [(first, first_lanes), (second, second_lanes)]: Pair) -> Option<Linear> {
        let (gap, counter) = (first.clone() - second.clone(), self.counter());
        let (direction, rest) = (gap.factor(counter), gap.without(counter));
        let is_simple = direction.abs() == 1 && first_lanes.max(second_lanes) == 1 && self.is_fixed(&rest);
        (is_simple && (self.is_fixed(first) || self.is_fixed(second))).then(|| rest * -direction)
    }
}
