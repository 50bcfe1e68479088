//! Sums over [records](super::lanes) that the optimizer regroups: of bytes, and through inner loops.

use super::control::{assigned, declared, typed};
use super::lanes::Records;
use super::types::{I32, Scalar, Ty, list};
use super::writer::{Val, Writer};

impl Writer {
    /// Adds up bytes, or the magnitudes or squares of their differences. It may leave some out.
    pub(super) fn sum_bytes(&mut self, sources: &[Records; 2]) {
        let ty = Ty::of(Scalar::Int(self.dice.pick(&[16, 32, 32, 32, 64])));
        let start = self.value(ty);
        let total = self.each_trip(sources[0].trips, &[start], |w, counter, so_far| {
            let [x, y] = sources.each_ref().map(|source| {
                let (element, is_signed) = (w.load_record(source, counter), w.dice.one_in(6));
                let byte = w.convert(element, Ty::of(Scalar::Int(8)));
                w.resize(byte, ty, is_signed)
            });
            let name = w.dice.pick(&["arith.subi", "arith.subi", "arith.subi", "arith.addi"]);
            let difference = w.binary(name, x, y);
            let term = match w.dice.below(5) {
                0 => x,
                1 => w.unary("math.absi", difference),
                2 => w.binary("arith.muli", difference, difference),
                _ => w.select_sign(difference),
            };
            let mut next = w.binary("arith.addi", so_far[0], term);
            if w.dice.one_in(4) {
                let counts = w.any_comparison_of(x, y);
                next = w.select(counts, next, so_far[0]);
            }
            vec![next]
        });
        self.publish_all(&total);
    }

    /// `x < 0 ? -x : x`, or the like with another comparison.
    fn select_sign(&mut self, x: Val) -> Val {
        let zero = self.constant(x.ty, 0);
        let negated = self.binary("arith.subi", zero, x);
        let other = self.dice.pick(&[zero, zero, negated]);
        let (holds, [first, second]) =
            (self.any_comparison_of(x, other), self.dice.pick(&[[x, negated], [negated, x]]));
        self.select(holds, first, second)
    }

    /// Folds the digits of each element into one total, which an `scf.while` carries along with what is left of them.
    pub(super) fn sum_digits(&mut self, source: &Records) {
        let start = self.value(I32);
        let total = self.each_trip(source.trips, &[start], |w, counter, so_far| {
            let element = w.load_record(source, counter);
            let (number, base) = (w.fingerprint(element), w.dice.pick(&[10, 16, 1000]));
            let [before, after, results] = [(); 3].map(|()| w.fresh_all(&[I32; 2]));
            let (starts, sum) = (assigned(&before, &[number, so_far[0]]), w.dice.below(2));
            w.open(format!("{} = scf.while ({starts}) : (i32, i32) -> (i32, i32) {{", list(&results)));
            let has_digits = w.nested(|w| w.compare_with("ne", before[0], 0));
            w.line(format!("scf.condition({has_digits}) {}", typed(&[before[1 - sum], before[sum]])));
            w.reopen("} do {");
            w.line(format!("^bb0({}):", declared(&after)));
            w.nested(|w| {
                let [rest, digit] = ["arith.divui", "arith.remui"].map(|it| w.with_constant(it, after[1 - sum], base));
                let next = w.combine(after[sum], digit);
                w.line(format!("scf.yield {}", typed(&[rest, next])));
            });
            w.close("}");
            vec![results[sum]]
        });
        self.publish_all(&total);
    }
}
