//! The range of one loop counter.

use spirula_ir::prelude::*;

use crate::shapes::Mixed;

/// A counter that goes from `lower` up to, but not including, `upper`.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Steps<T> {
    /// The first value.
    pub lower: T,
    /// The bound.
    pub upper: T,
    /// What each trip adds.
    pub step: T,
}

impl<T: Copy> Steps<T> {
    /// The range with each of its parts converted.
    pub fn map<U>(self, mut convert: impl FnMut(T) -> U) -> Steps<U> {
        Steps { lower: convert(self.lower), upper: convert(self.upper), step: convert(self.step) }
    }

    /// One range for each position of three lists.
    pub(super) fn zip([lower, upper, step]: [&[T]; 3]) -> Vec<Steps<T>> {
        lower.iter().zip(upper).zip(step).map(|((&lower, &upper), &step)| Steps { lower, upper, step }).collect()
    }

    /// The lower bounds, the upper bounds and the steps of several ranges.
    pub(super) fn unzip(ranges: &[Steps<T>]) -> [Vec<T>; 3] {
        [0, 1, 2].map(|part| ranges.iter().map(|range| [range.lower, range.upper, range.step][part]).collect())
    }
}

impl Steps<i128> {
    fn trip_count(self) -> Option<u64> {
        let span = self.upper - self.lower;
        if span <= 0 { Some(0) } else { (self.step > 0).then(|| ((span - 1) / self.step + 1) as u64) }
    }
}

impl Steps<Value> {
    /// The number of trips, if constants decide it.
    pub fn trip_count(self, m: &Module, is_unsigned: bool) -> Option<u64> {
        if self.lower == self.upper {
            return Some(0);
        }
        let known = |value| match m.constant_int(value)? {
            negative @ ..0 if is_unsigned => {
                let width = m.int_width(m.ty(value)).filter(|&width| width <= 64)?;
                Some(i128::from(negative) + (1 << width))
            }
            other => Some(i128::from(other)),
        };
        Steps { upper: known(self.upper)?, lower: known(self.lower)?, step: known(self.step).unwrap_or(0) }.trip_count()
    }
}

impl Steps<Mixed> {
    /// The number of trips, if the static parts decide it.
    pub fn trip_count(self) -> Option<u64> {
        let known = |part| if let Mixed::Static(value) = part { Some(i128::from(value)) } else { None };
        Steps { lower: known(self.lower)?, upper: known(self.upper)?, step: known(self.step).unwrap_or(0) }.trip_count()
    }
}
