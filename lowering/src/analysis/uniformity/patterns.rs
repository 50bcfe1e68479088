//! Values whose lanes lie at constant but uneven offsets from the first, as those of `t % 4` and `t / 4` do.

use spirula_dialects::arith::CmpIPredicate;
use spirula_dialects::eval::{self, Cast, IntOp, Operation};
use spirula_ir::prelude::*;

use super::{Guard, MAX_STRIDE, Variations, is_wide, reads_signed};
use crate::analysis::ranges::operand_factors;

/// The stride of offsets that are even.
pub(crate) fn stride_of(offsets: &[i64]) -> Option<i64> {
    offsets.get(1).copied().filter(|&stride| offsets.iter().zip(0..).all(|(&offset, lane)| offset == lane * stride))
}

/// The least and the greatest of some offsets.
pub(crate) fn extremes(offsets: &[i64]) -> [i64; 2] {
    offsets.iter().fold([0, 0], |[least, most], &offset| [least.min(offset), most.max(offset)])
}

impl Variations {
    /// How far each lane of a value is from the first, if those are constants.
    pub fn offsets(&self, value: Value) -> Option<Ints> {
        let even = self.of(value).stride().map(|stride| (0..self.lanes).map(|lane| lane * stride).collect());
        even.or_else(|| self.pattern(value).map(Ints::from))
    }

    /// The offsets of a stepping value that has no stride.
    pub fn pattern(&self, value: Value) -> Option<&[i64]> {
        self.patterns.get(&value).map(|offsets| &offsets[..])
    }

    /// The offsets of an op's result, from those of its operands.
    pub(super) fn derive_pattern(&self, m: &Module, op: Op) -> Option<(Ints, Guard)> {
        let result = m.results(op).next().filter(|_| m.results(op).len() == 1 && self.lanes > 2)?;
        let (operation, operands) = eval::producer(m, result)?;
        (is_wide(m, *operands.last()?) && (is_wide(m, result) || operation.gives_bool())).then_some(())?;
        let offsets: Vec<Ints> = operands.iter().map(|&operand| self.offsets(operand)).collect::<Option<_>>()?;
        let constant = operands.get(1).and_then(|&operand| m.constant_int(operand));
        let is_same = |offsets: &Ints| stride_of(offsets) == Some(0);
        let (signed, width) = (reads_signed(m, op), |value| m.int_width(m.ty(value)));
        let (derived, guard): (Ints, _) = match (operation, &offsets[..], constant) {
            (_, [x, y], _) if let Some([a, b]) = operand_factors(m, result) => {
                let sum = |(x, y): (&i64, &i64)| x.checked_mul(a)?.checked_add(y.checked_mul(b)?);
                (x.iter().zip(y).map(sum).collect::<Option<_>>()?, Guard::None)
            }
            (Operation::Int(op), [x, _], Some(constant)) => {
                let [least, most] = extremes(x);
                let change = |offset| Some(on_low_bits(op, offset, constant)? - on_low_bits(op, 0, constant)?);
                let block = (most as u64 + 1).next_power_of_two() as i64;
                (
                    x.iter().copied().map(change).collect::<Option<_>>().filter(|_| least == 0)?,
                    Guard::Aligned { block, signed },
                )
            }
            (Operation::Cast(Cast::ExtS | Cast::ExtU | Cast::IndexS | Cast::IndexU | Cast::Trunc), [x], _) => {
                let widens = width(result) > width(operands[0]);
                (x.clone(), if widens { Guard::Extremes { signed } } else { Guard::None })
            }
            (Operation::CmpI(CmpIPredicate::Eq | CmpIPredicate::Ne), ..) => return None,
            (Operation::CmpI(_), [x, y], _) if is_same(x) || is_same(y) => {
                (Ints::from_elem(0, x.len()), Guard::Extremes { signed })
            }
            (Operation::Select, [condition, x, y], _) if is_same(condition) => {
                (x.clone(), if x == y { Guard::None } else { Guard::Selects(true) })
            }
            _ => return None,
        };
        derived.iter().all(|offset| offset.unsigned_abs() <= MAX_STRIDE as u64).then_some((derived, guard))
    }
}

/// What an op makes of the low bits of a number that is not negative, if the other bits have no say in that.
fn on_low_bits(op: IntOp, low: i64, constant: i64) -> Option<i64> {
    use IntOp::*;
    let is_power = constant > 0 && constant.count_ones() == 1;
    Some(match op {
        And => low & constant,
        Or => low | constant,
        Xor => low ^ constant,
        DivS | DivU if is_power => low / constant,
        RemS | RemU if is_power => low % constant,
        ShrS | ShrU if (0..32).contains(&constant) => low >> constant,
        _ => return None,
    })
}
