//! Compares a result with the array that it should be.

use super::Array;
use super::dtype::Kind;
use crate::{Error, Result};

impl Array {
    /// Checks that each float is within `tolerance` times the sum of the expected element's size and the root mean
    /// square of all expected elements. Integers must be equal, unless a tolerance is given.
    pub fn compare(&self, expected: &Array, tolerance: Option<f64>) -> Result<()> {
        let (name, other) = (&self.name, &expected.name);
        if self.header.shape != expected.header.shape {
            let (shape, wanted) = (&self.header.shape, &expected.header.shape);
            return Err(Error::new(format!("{name} has the shape {shape:?}, but {other} has {wanted:?}")));
        }
        let (dtype, wanted) = (self.header.dtype, expected.header.dtype);
        if (dtype.kind == Kind::Complex) != (wanted.kind == Kind::Complex) {
            return Err(Error::new(format!("{name} holds {dtype}, but {other} holds {wanted}")));
        }
        let tolerance = tolerance.unwrap_or(dtype.tolerance());
        let scale = expected.root_mean_square();
        let excess = |at: usize| {
            let (got, wanted) = (self.number(at), expected.number(at));
            let (distance, size) = ((got - wanted).abs(), wanted.abs());
            let is_same = match self.integer(at).zip(expected.integer(at)) {
                // The program's integers have no sign.
                Some((got, wanted)) => got == wanted || self.scalar(at) == expected.scalar(at),
                None => got == wanted || got.is_nan() && wanted.is_nan(),
            };
            let is_near = tolerance > 0.0 && size.is_finite() && distance <= tolerance * (size + scale);
            (!is_same && !is_near).then_some((at, if distance.is_nan() { f64::INFINITY } else { distance }))
        };
        let worst = |a: (usize, f64), b: (usize, f64)| if b.1 > a.1 { b } else { a };
        let Some((at, _)) = (0..self.scalar_count()).filter_map(excess).reduce(worst) else { return Ok(()) };
        let (count, total) = ((0..self.scalar_count()).filter_map(excess).count(), self.scalar_count());
        let element = at / dtype.scalars();
        let (index, got, wanted) = (self.index_of(element), self.show(element), expected.show(element));
        let error = Error::new(format!(
            "{name} differs from {other} in {count} of {total} numbers, most at {index:?}: it is {got}, not {wanted}"
        ));
        Err(if tolerance > 0.0 { error.help(format!("the tolerance is {tolerance:e}")) } else { error })
    }

    /// That of the finite numbers.
    fn root_mean_square(&self) -> f64 {
        let sizes = || (0..self.scalar_count()).map(|at| self.number(at).abs()).filter(|size| size.is_finite());
        // Squares of large numbers would overflow.
        let largest = sizes().fold(f64::MIN_POSITIVE, f64::max);
        largest * (sizes().map(|size| (size / largest).powi(2)).sum::<f64>() / sizes().count().max(1) as f64).sqrt()
    }

    fn index_of(&self, mut element: usize) -> Vec<usize> {
        let mut index = self.header.shape.clone();
        for coordinate in index.iter_mut().rev() {
            (*coordinate, element) = (element % *coordinate, element / *coordinate);
        }
        index
    }
}
