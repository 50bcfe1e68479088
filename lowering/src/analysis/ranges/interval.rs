//! Ranges of signed integers.

use spirula_dialects::eval::IntOp;

/// The integers from `low` to `high`, both included. The ends are wide, so that arithmetic on the
/// values of 64-bit types shows where it would overflow.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Interval {
    /// The least.
    pub low: i128,
    /// The greatest.
    pub high: i128,
}

impl Interval {
    /// From `low` to `high`.
    pub fn new(low: impl Into<i128>, high: impl Into<i128>) -> Interval {
        Interval { low: low.into(), high: high.into() }
    }

    /// All signed integers of a width from 1 to 64.
    pub fn of_width(width: u32) -> Interval {
        Interval::new(-1i128 << (width - 1), (1i128 << (width - 1)) - 1)
    }

    /// Whether all of `self` lies in `outer`.
    pub fn is_within(self, outer: Interval) -> bool {
        self.low >= outer.low && self.high <= outer.high
    }

    /// The least interval that holds both.
    pub fn hull(self, other: Interval) -> Interval {
        Interval::new(self.low.min(other.low), self.high.max(other.high))
    }

    /// The sums of a number from each.
    pub fn plus(self, other: Interval) -> Interval {
        Interval::new(self.low.saturating_add(other.low), self.high.saturating_add(other.high))
    }

    /// The products with a number.
    pub fn times(self, factor: i128) -> Interval {
        let (a, b) = (self.low.saturating_mul(factor), self.high.saturating_mul(factor));
        Interval::new(a.min(b), a.max(b))
    }

    /// The absolute values.
    pub(crate) fn magnitudes(self) -> Interval {
        Interval::new(self.low.max(-self.high).max(0), self.high.max(-self.low))
    }

    fn constant(self) -> Option<i128> {
        (self.low == self.high).then_some(self.low)
    }

    /// What an op of this width gives, before it wraps; `None` if anything is possible.
    pub(crate) fn apply(op: IntOp, a: Interval, b: Interval, width: u32) -> Option<Interval> {
        let both_nonnegative = a.low >= 0 && b.low >= 0;
        let shift = b.constant().filter(|shift| (0..width.into()).contains(shift));
        let ones_up_to = |high: i128| (high as u128 + 1).next_power_of_two() as i128 - 1;
        let as_unsigned = if a.low >= 0 { a } else { Interval::new(0, (1i128 << width) - 1) };
        Some(match op {
            IntOp::Add => a.plus(b),
            IntOp::Sub => a.plus(b.times(-1)),
            IntOp::Mul => a.times(b.low).hull(a.times(b.high)),
            IntOp::Shl => a.times(1 << shift?),
            IntOp::ShrS => Interval::new(a.low >> shift?, a.high >> shift?),
            IntOp::ShrU => Interval::new(as_unsigned.low >> shift?, as_unsigned.high >> shift?),
            IntOp::DivU if b.low > 0 => Interval::new(as_unsigned.low / b.high, as_unsigned.high / b.low),
            IntOp::DivS | IntOp::FloorDivS if a.low >= 0 && b.low > 0 => Interval::new(a.low / b.high, a.high / b.low),
            IntOp::DivS if b.low > 0 => Interval::new((a.low / b.low).min(0), (a.high / b.low).max(0)),
            IntOp::DivU | IntOp::DivS | IntOp::FloorDivS | IntOp::CeilDivU | IntOp::CeilDivS if both_nonnegative => {
                Interval::new(0, a.high)
            }
            IntOp::DivU if a.low >= 0 => Interval::new(0, a.high),
            IntOp::RemU if b.low >= 0 => Interval::new(0, as_unsigned.high.min((b.high - 1).max(0))),
            IntOp::RemS if b.low > 0 => Interval::new(a.low.clamp(1 - b.high, 0), a.high.clamp(0, b.high - 1)),
            IntOp::RemU | IntOp::RemS if a.low >= 0 => Interval::new(0, a.high),
            IntOp::And | IntOp::MinU if !both_nonnegative => {
                Interval::new(0, [a, b].into_iter().find(|it| it.low >= 0)?.high)
            }
            IntOp::And => Interval::new(0, a.high.min(b.high)),
            IntOp::Or if both_nonnegative => Interval::new(a.low.max(b.low), ones_up_to(a.high.max(b.high))),
            IntOp::Xor if both_nonnegative => Interval::new(0, ones_up_to(a.high.max(b.high))),
            IntOp::MinS | IntOp::MinU => Interval::new(a.low.min(b.low), a.high.min(b.high)),
            IntOp::MaxS | IntOp::MaxU if both_nonnegative || op == IntOp::MaxS => {
                Interval::new(a.low.max(b.low), a.high.max(b.high))
            }
            _ => return None,
        })
    }
}
