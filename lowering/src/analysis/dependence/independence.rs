//! What it takes for the iterations of a loop to run side by side, where they may depend on each other.

use spirula_dialects::rt::Parallelism;
use spirula_dialects::{memref, scf};
use spirula_ir::prelude::*;

use super::{Distance, Pair, dimensions, may_conflict, may_meet};
use crate::analysis::accesses::ArrayRef;
use crate::analysis::ranges::{Atom, Facts, Interval, Linear};
use crate::analysis::trips::{constant_step, is_innermost};

/// A loop's test has at most this many parts.
const MAX_GAPS: usize = 8;
/// Each piece of a loop has a start and a tail of its own.
const MAX_CUTS: usize = 4;
/// No register holds fewer 32-bit lanes.
const MIN_LANES: i128 = 4;

/// What it takes for a loop's iterations to run side by side.
#[derive(Default)]
pub(crate) struct Independence {
    /// Sums that are the same in all iterations, each with the interval that it must stay out of.
    pub gaps: Vec<(Linear, Interval)>,
    /// Where the loop must be cut into pieces that run one after another.
    pub cuts: Vec<Cut>,
    /// The safe dependence distance, if iterations that are further apart may still meet. Lanes allow
    /// that, and threads do not.
    pub safe_lanes: Option<i64>,
}

/// The first count of a piece of a loop.
#[derive(PartialEq)]
pub(crate) enum Cut {
    At(Linear),
    /// Half of the sum, rounded down.
    AtHalf(Linear),
}

impl Independence {
    fn avoid(&mut self, gap: Linear, interval: Interval) {
        let mirrored = (gap.clone() * -1, interval.times(-1));
        if !self.gaps.iter().any(|known| *known == mirrored || (&known.0, known.1) == (&gap, interval)) {
            self.gaps.push((gap, interval));
        }
    }
}

/// What the accesses of a loop need for its iterations to run side by side, or else a write and an access that
/// forbid it. A distance that only the run can tell is tested against `wanted_lanes`.
pub(crate) fn independence(
    m: &Module,
    facts: &mut Facts,
    each: scf::For,
    accesses: &[ArrayRef],
    wanted_lanes: i64,
) -> Result<Independence, [Op; 2]> {
    let mut remedies = Remedies { m, facts, each, accesses, wanted_lanes, needs: Independence::default() };
    for write in accesses.iter().filter(|access| access.is_write) {
        for other in accesses.iter().filter(|other| may_conflict(m, each, write, other)) {
            let orders = [[write, other], [other, write]];
            let orders = &orders[..if write.op == other.op { 1 } else { 2 }];
            if orders.iter().any(|&pair| may_meet(m, remedies.facts, each, pair, &[Distance::later(each)])) {
                remedies.separate(write, other).ok_or([write.op, other.op])?;
            }
        }
    }
    Ok(remedies.needs)
}

/// Looks for ways to keep apart the accesses that may meet.
struct Remedies<'a> {
    m: &'a Module,
    facts: &'a mut Facts,
    each: scf::For,
    /// In the order of the program.
    accesses: &'a [ArrayRef],
    wanted_lanes: i64,
    needs: Independence,
}

impl Remedies<'_> {
    fn separate(&mut self, write: &ArrayRef, other: &ArrayRef) -> Option<()> {
        let mut pairs = dimensions(write, other).filter(|[(_, first), (_, second)]| *first.max(second) == 1);
        if let Some(difference) = pairs.clone().find_map(|pair| self.fixed_difference(pair)) {
            self.needs.avoid(difference, Interval::new(0, 0));
        } else if let Some(cuts) = pairs.clone().find_map(|pair| self.crossing(pair)) {
            for cut in cuts {
                if !self.needs.cuts.contains(&cut) {
                    self.needs.cuts.push(cut);
                }
            }
        } else {
            // Lanes store in their order, so a scatter may overwrite itself.
            let (m, each) = (self.m, self.each);
            let moves = |store: memref::Store| store.indices(m).iter().any(|&index| m.is_defined_inside(index, each));
            let is_scatter = write.op == other.op && m.cast(write.op).is_some_and(moves) && is_innermost(m, each);
            let lanes = is_scatter.then_some(Parallelism::ANY_LANES);
            let lanes = lanes.or_else(|| pairs.find_map(|pair| self.safe_lanes(pair, write, other)))?;
            self.needs.safe_lanes = Some(self.needs.safe_lanes.map_or(lanes, |so_far| so_far.min(lanes)));
        }
        (self.needs.gaps.len() <= MAX_GAPS && self.needs.cuts.len() <= MAX_CUTS).then_some(())
    }

    fn is_fixed(&self, sum: &Linear) -> bool {
        sum.is_fixed_in(self.m, self.each)
    }

    /// A subscript's factor of the counter and its rest, if that never changes.
    fn line(&self, subscript: &Linear) -> Option<(i128, Linear)> {
        let counter = Atom::Value(self.each.induction_var(self.m));
        Some((subscript.factor(counter), subscript.without(counter))).filter(|(_, rest)| self.is_fixed(rest))
    }

    /// How far apart two subscripts are that never change, if only the run can tell.
    fn fixed_difference(&self, [(first, _), (second, _)]: Pair) -> Option<Linear> {
        let is_fixed = self.is_fixed(first) && self.is_fixed(second);
        Some(first.clone() - second.clone()).filter(|gap| is_fixed && gap.as_constant().is_none())
    }

    /// Index-set splitting: the cuts around the count at which one subscript passes the other, if they
    /// move towards each other or only one moves. No dependence is left within a piece.
    fn crossing(&mut self, [(first, _), (second, _)]: Pair) -> Option<Vec<Cut>> {
        let ((first_factor, first), (second_factor, second)) = (self.line(first)?, self.line(second)?);
        let approach = first_factor - second_factor;
        let count = (second - first) * approach.signum();
        match (first_factor.abs(), second_factor.abs(), approach.abs()) {
            (_, 0, 1) | (0, _, 1) => Some(vec![Cut::At(count.clone()), Cut::At(count + 1)]),
            // The two counts of each dependence add up to `count`.
            (1, 1, 2) => {
                let fits = self.facts.ranges.sum_interval(self.m, &count).is_within(Interval::of_width(63));
                fits.then(|| vec![Cut::AtHalf(count + 2)])
            }
            _ => None,
        }
    }

    /// How many lanes see two accesses in their right order, if both follow the counter.
    fn safe_lanes(&mut self, [(written, _), (touched, _)]: Pair, write: &ArrayRef, other: &ArrayRef) -> Option<i64> {
        let m = self.m;
        let ((factor, written), (other_factor, touched)) = (self.line(written)?, self.line(touched)?);
        let blocks = [write, other].map(|access| m.parent_block(access.op));
        let is_ordered = blocks[0] == blocks[1] || blocks.contains(&Some(m.body(self.each)));
        (factor != 0 && factor == other_factor && is_ordered && is_innermost(m, self.each)).then_some(())?;

        // All lanes do one op before any does the next. That is wrong only where the later op runs ahead.
        let comes_first = self.accesses.iter().find(|access| [write.op, other.op].contains(&access.op))?;
        let lead = (touched - written) * if comes_first.op == write.op { factor.signum() } else { -factor.signum() };
        let stride = factor.abs() * i128::from(constant_step(m, self.each)?);
        let known = self.facts.ranges.sum_interval(m, &lead);
        if known.high <= 0 {
            return Some(Parallelism::ANY_LANES);
        }
        if known.low == known.high || known.low >= stride * i128::from(self.wanted_lanes) {
            return Some(known.low / stride).filter(|&lanes| lanes >= MIN_LANES)?.try_into().ok();
        }
        self.needs.avoid(lead, Interval::new(1, stride * i128::from(self.wanted_lanes - 1)));
        Some(self.wanted_lanes)
    }
}
