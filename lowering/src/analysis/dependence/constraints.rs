//! Whether linear constraints have a solution in integers, by Fourier-Motzkin elimination.
//!
//! "No" is certain. Whatever is too large to work with is left out, which can only turn it into "maybe".

use num_integer::gcd;

/// The most unknowns of a system.
pub(super) const MAX_VARIABLES: usize = 23;
/// The most rows that the elimination of one variable may make.
const MAX_NEW_ROWS: usize = 64;
/// Numbers up to this can be negated, and multiplied in 128 bits.
const MAX_NUMBER: i128 = 1 << 60;

/// `constant + factors[0] * x0 + factors[1] * x1 + ...`
#[derive(Clone, Copy, Default)]
pub(super) struct Row {
    constant: i64,
    factors: [i64; MAX_VARIABLES],
}

fn narrow(number: i128) -> Option<i64> {
    (-MAX_NUMBER..=MAX_NUMBER).contains(&number).then_some(number as i64)
}

impl Row {
    pub fn constant(constant: i128) -> Option<Row> {
        Some(Row { constant: narrow(constant)?, ..Row::default() })
    }

    pub fn plus_term(mut self, variable: usize, factor: i128) -> Option<Row> {
        let total = self.factors.get_mut(variable)?;
        *total = narrow(i128::from(*total) + factor)?;
        Some(self)
    }

    /// `self * own + other * others`
    fn combined(&self, own: i64, other: &Row, others: i64) -> Option<Row> {
        let combine = |x: i64, y: i64| narrow(i128::from(x) * i128::from(own) + i128::from(y) * i128::from(others));
        let mut row = Row { constant: combine(self.constant, other.constant)?, ..Row::default() };
        for (variable, factor) in row.factors.iter_mut().enumerate() {
            *factor = combine(self.factors[variable], other.factors[variable])?;
        }
        Some(row)
    }

    /// The greatest common divisor of the factors; 0 if there is no variable.
    fn divisor(&self) -> i64 {
        self.factors.iter().filter(|&&factor| factor != 0).fold(0, |divisor, &factor| gcd(divisor, factor))
    }

    /// Rounds the constant down, which is what makes an inequality hold for integers alone.
    fn divided(self, divisor: i64) -> Row {
        if divisor == 1 {
            return self;
        }
        Row { constant: self.constant.div_euclid(divisor), factors: self.factors.map(|factor| factor / divisor) }
    }
}

/// Rows that must be zero, and rows that must not be negative.
#[derive(Clone, Default)]
pub(super) struct System {
    pub equalities: Vec<Row>,
    pub inequalities: Vec<Row>,
}

impl System {
    pub fn may_be_solvable(mut self) -> bool {
        while let Some(equality) = self.equalities.pop() {
            match equality.divisor() {
                0 if equality.constant == 0 => {}
                divisor if divisor != 0 && equality.constant % divisor == 0 => {
                    self.substitute(equality.divided(divisor))
                }
                _ => return false,
            }
        }
        let mut rows = self.inequalities;
        loop {
            let Some(tight) = tightened(rows) else { return false };
            let Some(variable) = cheapest_variable(&tight) else { return true };
            rows = eliminated(tight, variable);
        }
    }

    /// Solves an equality for a variable, and puts that into all other rows.
    fn substitute(&mut self, equality: Row) {
        let Some(variable) = equality.factors.iter().position(|factor| factor.abs() == 1) else {
            return self
                .inequalities
                .extend([1, -1].into_iter().filter_map(|sign| equality.combined(sign, &equality, 0)));
        };
        for rows in [&mut self.equalities, &mut self.inequalities] {
            rows.retain_mut(|row| {
                let multiple = -row.factors[variable] * equality.factors[variable];
                multiple == 0 || row.combined(1, &equality, multiple).map(|new| *row = new).is_some()
            });
        }
    }
}

/// Only the strongest of parallel inequalities, in lowest terms; `None` if one is plainly false.
fn tightened(rows: Vec<Row>) -> Option<Vec<Row>> {
    let mut kept: Vec<Row> = Vec::with_capacity(rows.len());
    for row in rows {
        match row.divisor() {
            0 if row.constant < 0 => return None,
            0 => {}
            divisor => {
                let row = row.divided(divisor);
                match kept.iter_mut().find(|other| other.factors == row.factors) {
                    Some(parallel) => parallel.constant = parallel.constant.min(row.constant),
                    None => kept.push(row),
                }
            }
        }
    }
    Some(kept)
}

/// The variable whose elimination makes the fewest rows, unless none is left or that is too many.
fn cheapest_variable(rows: &[Row]) -> Option<usize> {
    let new_rows = |variable: usize| {
        let [lower, upper] =
            [1, -1].map(|sign| rows.iter().filter(|row| row.factors[variable].signum() == sign).count());
        (lower + upper > 0 && lower * upper <= MAX_NEW_ROWS).then_some((lower * upper, variable))
    };
    (0..MAX_VARIABLES).filter_map(new_rows).min().map(|(_, variable)| variable)
}

/// Replaces the bounds of a variable with the demand that each lower one is below each upper one.
fn eliminated(rows: Vec<Row>, variable: usize) -> Vec<Row> {
    let (mut others, bounds): (Vec<Row>, Vec<Row>) = rows.into_iter().partition(|row| row.factors[variable] == 0);
    for lower in bounds.iter().filter(|row| row.factors[variable] > 0) {
        for upper in bounds.iter().filter(|row| row.factors[variable] < 0) {
            others.extend(lower.combined(-upper.factors[variable], upper, lower.factors[variable]));
        }
    }
    others
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each system of two equalities or inequalities from a small set, inside a box, against a search.
    #[test]
    fn no_solution_is_missed() {
        let numbers = [-3, -1, 0, 2, 4];
        let sums: Vec<[i128; 3]> =
            numbers.iter().flat_map(|&c| numbers.iter().flat_map(move |&x| numbers.map(|y| [c, x, y]))).collect();
        let row = |[c, x, y]: [i128; 3]| Row::constant(c).and_then(|it| it.plus_term(0, x)?.plus_term(1, y)).unwrap();
        let mut refuted = 0;
        for (&zero, &nonnegative) in sums.iter().flat_map(|zero| sums.iter().map(move |other| (zero, other))) {
            let inequalities = [nonnegative, [0, 1, 0], [3, -1, 0], [0, 0, 1], [3, 0, -1]].map(row).to_vec();
            if !(System { equalities: vec![row(zero)], inequalities }).may_be_solvable() {
                let at = |[c, f, g]: [i128; 3], point: i128| c + f * (point % 4) + g * (point / 4);
                assert!(
                    (0..16).all(|point| at(zero, point) != 0 || at(nonnegative, point) < 0),
                    "{zero:?} {nonnegative:?}"
                );
                refuted += 1;
            }
        }
        assert!(refuted > sums.len() * sums.len() / 3);
    }
}
