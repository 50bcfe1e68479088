//! Which bits of a shader's numbers are undefined.
//!
//! In SPIR-V a variable that is not set, or a cast out of range, gives an arbitrary number. That does no harm once its
//! bits are shifted out, masked or replaced. So in a shader poison has only some of a number's bits, and the integer
//! ops work out which bits of their results it reaches, as a known-bits analysis does.

use spirula_dialects::arith::CmpIPredicate as Compare;
use spirula_dialects::eval::{Cast, Evaluator, IntOp, Operation};

use super::datum::{Poison, Scalar};

/// A number of at most 64 bits. Those in `unset` are undefined, and are zero in `bits`.
#[derive(Clone, Copy)]
struct Partial {
    bits: u64,
    unset: u64,
}

impl Partial {
    fn of(scalar: Scalar, mask: u64) -> Partial {
        let unset = !scalar.known_bits() & mask;
        Partial { bits: scalar.bits as u64 & !unset & mask, unset }
    }

    /// The bits that may be one.
    fn possible(self) -> u64 {
        self.bits | self.unset
    }

    /// The least and the greatest number that it may be, where `sign` is the sign bit or else zero.
    fn extremes(self, sign: u64) -> [u64; 2] {
        [self.bits | self.unset & sign, self.bits | self.unset & !sign]
    }
}

impl Scalar {
    /// The bits that are defined. Poison keeps them above its low 64.
    pub(super) fn known_bits(self) -> u64 {
        if self.poison.is_some() { (self.bits >> 64) as u64 } else { u64::MAX }
    }

    /// A number that `poison` has these bits of, if any.
    pub(super) fn partly(bits: u64, unset: u64, poison: Poison) -> Scalar {
        match unset {
            0 => Scalar::new(bits),
            _ => Scalar { bits: u128::from(!unset) << 64 | u128::from(bits & !unset), poison: Some(poison) },
        }
    }
}

/// The result of an op on numbers that `poison` has bits of. `None` if all of it counts as undefined.
pub(super) fn evaluate(evaluator: &Evaluator, operands: [Scalar; 3], poison: Poison) -> Option<Scalar> {
    let [input, output] = [evaluator.input, evaluator.output].map(|it| u64::try_from(it.mask()).ok());
    let (input, output) = (input?, output?);
    if evaluator.operation == Operation::Select {
        let [_, a, b] = operands.map(|it| Partial::of(it, output));
        return Some(Scalar::partly(a.bits, a.unset | b.unset | a.bits ^ b.bits, poison));
    }
    let [a, b, _] = operands.map(|it| Partial::of(it, input));
    let apply = |a: u64, b: u64| evaluator.apply([a.into(), b.into(), 0]).ok().map(|bits| bits as u64);
    let sign = |is_signed: bool| if is_signed { input ^ input >> 1 } else { 0 };
    let either = a.unset | b.unset;
    let unset = match evaluator.operation {
        Operation::Int(IntOp::And) => either & a.possible() & b.possible(),
        Operation::Int(IntOp::Or) => either & !(a.bits | b.bits),
        Operation::Int(IntOp::Xor) => either,
        // A carry is undefined where the sums of the extremes differ.
        Operation::Int(IntOp::Add) => either | apply(a.bits, b.bits)? ^ apply(a.possible(), b.possible())?,
        Operation::Int(IntOp::Sub) => either | apply(a.bits, b.possible())? ^ apply(a.possible(), b.bits)?,
        Operation::Int(IntOp::Mul) => {
            let lowest = |a: Partial, b: Partial| a.unset.trailing_zeros() + b.possible().trailing_zeros();
            u64::MAX.checked_shl(lowest(a, b).min(lowest(b, a))).unwrap_or(0)
        }
        // These only move bits about.
        Operation::Int(IntOp::Shl | IntOp::ShrS | IntOp::ShrU) if b.unset == 0 => apply(a.unset, b.bits)?,
        Operation::Int(IntOp::DivU | IntOp::RemU) if b.unset == 0 && b.bits.is_power_of_two() => {
            apply(a.unset, b.bits)?
        }
        Operation::Cast(Cast::ExtS | Cast::ExtU | Cast::Trunc | Cast::IndexS | Cast::IndexU | Cast::Bits) => {
            apply(a.unset, 0)?
        }
        // These are decided if the extremes agree.
        Operation::Int(order @ (IntOp::MinS | IntOp::MaxS | IntOp::MinU | IntOp::MaxU)) => {
            let [a, b] = [a, b].map(|it| it.extremes(sign(matches!(order, IntOp::MinS | IntOp::MaxS))));
            (apply(a[0], b[0]) == apply(a[1], b[1])).then_some(0)?
        }
        Operation::CmpI(Compare::Eq | Compare::Ne) => ((a.bits ^ b.bits) & !either != 0).then_some(0)?,
        Operation::CmpI(order) => {
            let is_signed = matches!(order, Compare::Slt | Compare::Sle | Compare::Sgt | Compare::Sge);
            let [a, b] = [a, b].map(|it| it.extremes(sign(is_signed)));
            (apply(a[0], b[1]) == apply(a[1], b[0])).then_some(0)?
        }
        _ => return None,
    };
    Some(Scalar::partly(apply(a.bits, b.bits)?, unset & output, poison))
}

#[test]
fn a_bit_counts_as_defined_only_if_no_undefined_one_changes_it() {
    use IntOp::*;
    use spirula_dialects::eval::Number;
    let (number, poison) = (Number::Int(3), Poison::MIN);
    let integers = [And, Or, Xor, Add, Sub, Mul, Shl, ShrS, ShrU, DivU, RemU, MinS, MaxS, MinU, MaxU];
    let comparisons = [Compare::Eq, Compare::Ne, Compare::Slt, Compare::Sge, Compare::Ule, Compare::Ugt];
    let evaluators = (integers.map(|it| Evaluator::new(it.into(), number, number)).into_iter())
        .chain(comparisons.map(|it| Evaluator::new(it.into(), number, Number::BOOL)));
    for evaluator in evaluators {
        let mut some_are_defined = false;
        for case in 0..1u64 << 12 {
            let [a, b, unset_a, unset_b] = [0, 3, 6, 9].map(|shift| case >> shift & 7);
            let operands = [Scalar::partly(a, unset_a, poison), Scalar::partly(b, unset_b, poison), Scalar::default()];
            let tracked = evaluate(&evaluator, operands, poison).filter(|_| unset_a | unset_b != 0);
            let Some((tracked, exact)) = tracked.zip(evaluator.apply([a.into(), b.into(), 0]).ok()) else { continue };
            assert_eq!(
                (tracked.bits ^ exact) as u64 & tracked.known_bits(),
                0,
                "{:?}, {case:04o}",
                evaluator.operation
            );
            some_are_defined |= tracked.known_bits() & evaluator.output.mask() as u64 != 0;
        }
        assert!(some_are_defined, "{:?}", evaluator.operation);
    }
}
