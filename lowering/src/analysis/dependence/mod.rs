//! Whether two runs of accesses can touch the same element, and in which order.
//!
//! Distinct memrefs are known to be disjoint by now, and subscripts are in bounds. So two accesses meet only
//! if their subscripts agree in every dimension. Those equations, the bounds of the loops, and the
//! [distances](Distance) that are asked about make a system of [constraints]. Branches add nothing to it,
//! so an answer holds whichever way they go.

mod constraints;
mod independence;

use smallvec::SmallVec;
use spirula_dialects::scf;
use spirula_ir::prelude::*;

use self::constraints::{MAX_VARIABLES, Row, System};
pub(crate) use self::independence::{Cut, Independence, independence};
use super::accesses::ArrayRef;
use super::ranges::{Atom, Facts, Form, Interval, Linear};
use super::trips::constant_step;

/// A bound beyond this says only that a value fits its type.
const MAX_USEFUL_BOUND: i128 = 1 << 30;

/// How a loop's counter at the second access compares with one at the first.
#[derive(Clone, Copy)]
pub(crate) struct Distance {
    pub loops: [scf::For; 2],
    pub order: std::cmp::Ordering,
}

impl Distance {
    /// The second access is in an earlier iteration.
    pub fn earlier(each: scf::For) -> Distance {
        Distance { loops: [each; 2], order: std::cmp::Ordering::Less }
    }

    /// Both are in the same iteration.
    pub fn same(each: scf::For) -> Distance {
        Distance { loops: [each; 2], order: std::cmp::Ordering::Equal }
    }

    /// The second access is in a later iteration.
    pub fn later(each: scf::For) -> Distance {
        Distance { loops: [each; 2], order: std::cmp::Ordering::Greater }
    }
}

/// Whether the order of two accesses may matter between iterations of `scope`, whatever their subscripts.
pub(crate) fn may_conflict(m: &Module, scope: scf::For, first: &ArrayRef, second: &ArrayRef) -> bool {
    first.memref == second.memref && (first.is_write || second.is_write) && !m.is_defined_inside(first.memref, scope)
}

/// Whether two accesses to one memref can touch the same element at these distances, during one run of `scope`.
pub(crate) fn may_meet(
    m: &Module,
    facts: &mut Facts,
    scope: scf::For,
    accesses: [&ArrayRef; 2],
    distances: &[Distance],
) -> bool {
    let mut runs = TwoRuns { m, facts, scope, variables: SmallVec::new(), system: System::default() };
    for pair in dimensions(accesses[0], accesses[1]) {
        runs.overlap(pair, accesses[0].nest);
    }
    distances.iter().for_each(|&distance| runs.keep_distance(distance));
    // Most questions are settled with no look at any bounds.
    if !runs.system.clone().may_be_solvable() {
        return false;
    }
    let mut bounded = 0;
    while let Some(&variable) = runs.variables.get(bounded) {
        runs.bound(variable);
        bounded += 1;
    }
    runs.system.may_be_solvable()
}

/// Two accesses in one dimension, each with how many elements it covers.
type Pair<'a> = [(&'a Linear, i128); 2];

fn dimensions<'a>(first: &'a ArrayRef, second: &'a ArrayRef) -> impl Iterator<Item = Pair<'a>> + Clone {
    let [firsts, seconds] = [first, second].map(|access| {
        let subscripts = access.subscripts.as_deref().unwrap_or_default();
        let covered = move |dim: usize| if dim + 1 == subscripts.len() { access.lanes } else { 1 };
        subscripts.iter().enumerate().map(move |(dim, sum)| (sum, covered(dim)))
    });
    firsts.zip(seconds).map(|(first, second)| [first, second])
}

/// An unknown of the system.
#[derive(Clone, Copy, PartialEq)]
enum Variable {
    /// An atom at the first access or at the second. One from outside the scope has a single value, that of run 0.
    Atom(Atom, usize),
    /// How many steps the counter with this position has taken.
    Steps(usize),
}

/// Builds the constraints on one run of each of two accesses.
struct TwoRuns<'a> {
    m: &'a Module,
    facts: &'a mut Facts,
    scope: scf::For,
    variables: SmallVec<[Variable; MAX_VARIABLES]>,
    system: System,
}

impl TwoRuns<'_> {
    fn position(&mut self, variable: Variable) -> Option<usize> {
        self.variables.iter().position(|&known| known == variable).or_else(|| {
            (self.variables.len() < MAX_VARIABLES).then(|| self.variables.push(variable))?;
            Some(self.variables.len() - 1)
        })
    }

    /// The sum of the first of `sums` at the first access, and the second at the second.
    fn row(&mut self, sums: [Linear; 2]) -> Option<Row> {
        let mut row = Row::constant(sums[0].constant + sums[1].constant)?;
        for (run, sum) in sums.iter().enumerate() {
            for &(atom, factor) in &sum.terms {
                let run = if self.m.is_defined_inside(atom.value(), self.scope) { run } else { 0 };
                row = row.plus_term(self.position(Variable::Atom(atom, run))?, factor)?;
            }
        }
        Some(row)
    }

    fn require_nonnegative(&mut self, sums: [Linear; 2]) {
        let row = self.row(sums);
        self.system.inequalities.extend(row);
    }

    fn require_zero(&mut self, sums: [Linear; 2]) {
        let row = self.row(sums);
        self.system.equalities.extend(row);
    }

    fn keep_distance(&mut self, Distance { loops, order }: Distance) {
        let m = self.m;
        let [first, second] = loops.map(|each| Linear::from(Atom::Value(each.induction_var(m))));
        let sign = order as i128;
        if sign == 0 {
            return self.require_zero([first * -1, second]);
        }
        let (first, second) = (first * -sign, second * sign);
        self.require_nonnegative([first.clone() - 1, second.clone()]);
        // A tile's counter keeps the tiles apart even if only the run can tell their size.
        let step = self.scope.step(m);
        if loops == [self.scope; 2] && m.constant_int(step).is_none() && !self.scope.unsigned_cmp(m) {
            let step = self.facts.ranges.sum(m, step);
            self.require_nonnegative([first - step, second]);
        }
    }

    /// Requires two accesses to share an index in one dimension.
    fn overlap(&mut self, pair @ [(first, first_lanes), (second, second_lanes)]: Pair, nest: scf::For) {
        let (first, second) = match self.delinearize(pair, nest) {
            Some([(first_row, first_column), (second_row, second_column)]) => {
                self.require_zero([first_row, second_row * -1]);
                (first_column, second_column)
            }
            None => (first.clone(), second.clone()),
        };
        if first_lanes.max(second_lanes) == 1 {
            return self.require_zero([first, second * -1]);
        }
        self.require_nonnegative([first.clone() + (first_lanes - 1), second.clone() * -1]);
        self.require_nonnegative([first * -1, second + (second_lanes - 1)]);
    }

    /// The row and the column of each subscript, if both are `base + row * length + column` with the column in its row.
    fn delinearize(&mut self, pair: Pair, nest: scf::For) -> Option<[(Linear, Linear); 2]> {
        let [firsts, seconds] = pair.map(|(sum, _)| self.as_rows(sum, nest));
        let alike =
            |first: &AsRows| Some([first.clone(), seconds.iter().find(|it| it.length == first.length)?.clone()]);
        firsts.iter().filter_map(alike).find_map(|[first, second]| {
            let is_common = |&(atom, factor): &(Atom, i128)| {
                second.rest.factor(atom) == factor && !self.m.is_defined_inside(atom.value(), self.scope)
            };
            let common = Linear { constant: 0, terms: first.rest.terms.iter().copied().filter(is_common).collect() };
            let columns = [(&first.rest, pair[0].1), (&second.rest, pair[1].1)];
            let fits =
                [Linear::default(), common].into_iter().any(|base| self.stay_in_a_row(columns, base, &first.length));
            fits.then_some([(first.row, first.rest), (second.row, second.rest)])
        })
    }

    /// Each way to read a subscript as a multiple of a fixed length, plus a rest.
    fn as_rows(&mut self, subscript: &Linear, nest: scf::For) -> Vec<AsRows> {
        let (m, mut found) = (self.m, Vec::new());
        for &(atom, factor) in subscript.terms.iter().filter(|&&(_, factor)| factor > 0) {
            let Form::Product([x, y]) = self.facts.ranges.form(m, atom) else { continue };
            if m.is_defined_inside(atom.value(), nest) || self.facts.ranges.atom_interval(m, atom).low >= 0 {
                for factors in [[x, y], [y, x]] {
                    let [row, length] = factors.map(|value| self.facts.ranges.sum(m, value));
                    if length.is_fixed_in(m, self.scope) {
                        found.push(AsRows { row, length: length * factor, rest: subscript.without(atom) });
                    }
                }
            }
        }
        found
    }

    /// Whether both columns lie within `length` elements from `base` on, or from a constant distance after it.
    fn stay_in_a_row(&mut self, columns: Pair, base: Linear, length: &Linear) -> bool {
        let m = self.m;
        let [first, second] =
            columns.map(|(sum, _)| self.facts.ranges.sum_interval(m, &(sum.clone() - base.clone())).low);
        let shift = Some(first.min(second)).filter(|&shift| shift != 0 && shift.abs() <= Linear::MAX_FACTOR);
        shift.into_iter().chain([0]).any(|shift| {
            columns.into_iter().all(|(sum, lanes)| {
                let column = sum.clone() - base.clone() - shift;
                self.facts.is_nonnegative(m, &column)
                    && self.facts.is_nonnegative(m, &(length.clone() - column - lanes))
            })
        })
    }

    /// Adds what the definition of a variable says about it.
    fn bound(&mut self, variable: Variable) {
        let Variable::Atom(atom, run) = variable else { return };
        let (m, own) = (self.m, Linear::from(atom));
        let in_run = |sum: Linear| if run == 0 { [sum, Linear::default()] } else { [Linear::default(), sum] };
        let Interval { low, high } = self.facts.ranges.atom_interval(m, atom);
        let mut limits: SmallVec<[Linear; 4]> = SmallVec::new();
        limits.extend((low.abs() <= MAX_USEFUL_BOUND).then(|| own.clone() - low));
        limits.extend((high.abs() <= MAX_USEFUL_BOUND).then(|| own.clone() * -1 + high));
        let facts = &mut *self.facts;
        match facts.ranges.form(m, atom) {
            Form::Counter(each) => {
                let [lower, upper] = [each.lower_bound(m), each.upper_bound(m)].map(|it| facts.ranges.sum(m, it));
                limits.extend([own.clone() - lower.clone(), upper - own.clone() - 1]);
                if let Some(step) = constant_step(m, each).filter(|&step| step > 1) {
                    let steps = self.position(variable).and_then(|counter| self.position(Variable::Steps(counter)));
                    let distance = self.row(in_run(own - lower));
                    let whole_steps = distance.zip(steps).and_then(|(row, steps)| row.plus_term(steps, (-step).into()));
                    self.system.equalities.extend(whole_steps);
                }
            }
            Form::Extreme { is_min, is_signed, operands } => {
                if is_signed || operands.iter().all(|&it| facts.ranges.interval(m, it).low >= 0) {
                    let sign = if is_min { 1 } else { -1 };
                    limits.extend(operands.map(|it| (facts.ranges.sum(m, it) - own.clone()) * sign));
                }
            }
            Form::Quotient(dividend, divisor) => {
                let divisor = divisor.as_constant().filter(|it| (1..=Linear::MAX_FACTOR).contains(it));
                if let Some(divisor) = divisor.filter(|_| facts.ranges.interval(m, dividend).low >= 0) {
                    let remainder = facts.ranges.sum(m, dividend) - own * divisor;
                    limits.extend(remainder.margins(Interval::new(0, divisor - 1)));
                }
            }
            Form::Reduced(most, provided) => {
                if facts.is_nonnegative(m, &most) && facts.is_nonnegative(m, &provided) {
                    limits.extend([own.clone(), most - own]);
                }
            }
            Form::Wrapping(sum, valid) => {
                if sum.margins(valid).iter().all(|margin| facts.is_nonnegative(m, margin)) {
                    self.require_zero(in_run(own - sum));
                }
            }
            Form::Select(..) | Form::Product(_) | Form::Opaque => {}
        }
        limits.into_iter().for_each(|limit| self.require_nonnegative(in_run(limit)));
    }
}

/// A subscript as `row * length + rest`.
#[derive(Clone)]
struct AsRows {
    row: Linear,
    length: Linear,
    rest: Linear,
}
