//! Reducing an angle of any size to a quadrant and a small rest.

use std::f64::consts::FRAC_2_PI;

use super::coefficients::{HALF_PI, HALF_PI_SHORT, TWO_OVER_PI};
use super::pair::Pair;
use super::term::Term;
use crate::arith::CmpIPredicate;
use crate::eval::{Cast, IntOp};

/// The angle `quadrant * π / 2 + rest`, give or take whole turns.
#[derive(Clone, Copy)]
pub(super) struct Angle<'m> {
    /// An integer as wide as `rest`, of which the low two bits count.
    pub quadrant: Term<'m>,
    /// At most about `π / 4` from zero.
    pub rest: Term<'m>,
}

impl<'m> Angle<'m> {
    /// Reduces `x`, which is not negative.
    pub fn of(x: Term<'m>) -> Self {
        let (parts, exact_bits) =
            if x.machine.fuses() { (&HALF_PI, x.pick(17, 30)) } else { (&HALF_PI_SHORT, x.pick(9, 20)) };
        let rounder = 1.5 * x.integer_threshold();
        let quadrant = x.mul_add(FRAC_2_PI, rounder);
        let count = quadrant - rounder;
        let rest = x.constants(parts).iter().fold(x, |rest, part| count.mul_add(-part, rest));

        let huge = x.above(f64::from(1 << exact_bits)) & x.below(f64::INFINITY);
        let usual = [quadrant.bits(), rest];
        let handles = x.machine.rarely(huge, &|| reduce_huge(x), usual);
        Self { quadrant: Term { handle: handles[0], ..usual[0] }, rest: Term { handle: handles[1], ..rest } }
    }
}

/// The quadrant and the rest of a finite `x` above 1, by the method of Payne and Hanek.
///
/// Only three words of `2 / π` matter for `x * 2 / π` modulo 4: those before add whole turns, those after too little.
fn reduce_huge(x: Term) -> [Term; 2] {
    let (width, fraction_bits) = (x.width(), x.fraction_bits());
    let significand = (x.bits() & ((1u128 << fraction_bits) - 1)) | (1u128 << fraction_bits);
    let first_bit = (x.bits() >> fraction_bits) + (64 - 2 - x.format().bias() - fraction_bits as i32);
    let [top, middle, bottom] = window(first_bit);

    let (middle_low, bottom_high) = (significand * middle, significand.binary(IntOp::MulHighU, bottom));
    let low = middle_low + bottom_high;
    let carry = low.compare(CmpIPredicate::Ult, bottom_high).resize(width, false);
    let high = significand * top + significand.binary(IntOp::MulHighU, middle) + carry;

    // Below the two bits of the quadrant is a fraction. Read as signed, it is measured from the nearest quadrant.
    let quadrant = (high + (1u128 << (width - 3))) >> (width - 2);
    let (high, low) = ((high << 2) | (low >> (width - 2)), low << 2);

    // It is converted in three pieces that floats hold exactly.
    let piece = width * 2 / 3;
    let spare = width - piece;
    let second = ((high << piece) >> spare) | (low >> (width + spare - piece));
    let third = (low << (piece - spare)) >> spare;
    let weight = |at: usize| 1.0 / (1u128 << (piece * (at as u32 + 1))) as f64;
    let pieces = [high.binary(IntOp::ShrS, spare), second, third];
    let [first, second, third] = std::array::from_fn(|at| pieces[at].cast(Cast::SignedToFloat, x.number) * weight(at));
    let head = Pair::sum(first, second);
    let fraction = Pair::sum(head.high, head.low + third);
    [quadrant, (fraction * Pair::constant(&HALF_PI, x)).rounded()]
}

/// The three words of [`TWO_OVER_PI`] that start at bit `first_bit`, each as wide as it.
///
/// Selecting among constants needs no memory, so it works in any function on any target.
fn window(first_bit: Term) -> [Term; 3] {
    let width = first_bit.width();
    let per_entry = (64 / width) as usize;
    let word = |at: usize| TWO_OVER_PI[at / per_entry] >> (64 - width * (at % per_entry + 1) as u32);
    let mut words: Vec<Term> = (0..first_bit.pick(9, 20)).map(|at| first_bit.with_bits(word(at).into())).collect();
    for stage in (0..first_bit.pick(3, 5)).rev() {
        let skipped = 1 << stage;
        let skip = (first_bit & (width << stage)).differs(0);
        let shifted = |at: usize| words.get(at + skipped).map_or(words[at], |&later| words[at].unless(skip, later));
        words = (0..words.len().min(skipped + 3)).map(shifted).collect();
    }
    let shift = first_bit & (width - 1);
    std::array::from_fn(|at| (words[at] << shift) | ((words[at + 1] >> 1) >> (shift ^ (width - 1))))
}
