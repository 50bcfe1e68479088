//! The inner loops of sorts and selections over [records](super::lanes), whose elements may be kept in registers.

use super::lanes::Records;
use super::types::INDEX;
use super::writer::Writer;

impl Writer {
    /// Finds the place of the best element, and loads that again in each trip. A faulty search starts past the end.
    pub(super) fn select_best(&mut self, records: &Records) {
        let length = records.stride * records.trips;
        let start = if self.commits_fault() { length } else { self.dice.below(length) };
        let start = self.constant(INDEX, start as u128);
        let place = self.each_trip(length, &[start], |w, counter, best| {
            let [new, old] = [counter, best[0]].map(|at| w.load_record(records, at));
            let (is_better, half) = (w.any_comparison_of(new, old), w.with_constant("arith.shrui", counter, 1));
            let (candidate, next) = (w.dice.pick(&[counter, counter, counter, half]), w.fresh(INDEX));
            if w.dice.one_in(2) {
                return vec![w.select(is_better, candidate, best[0])];
            }
            w.advance_if(is_better, [best[0], next], |w| {
                if w.dice.one_in(4) {
                    w.store_record(old, records, half);
                }
                candidate
            });
            vec![next]
        });
        self.publish_all(&place);
    }

    /// Keeps the best element in memory, at a fixed place or at one that data picks. A second test may guard that.
    pub(super) fn keep_best(&mut self, source: &Records, target: &Records) {
        let (fixed, start) = (self.dice.below(target.trips), self.value(target.element));
        let fixed = self.constant(INDEX, fixed as u128);
        self.each_trip(2, &[], |w, _, _| {
            if !w.dice.one_in(3) {
                w.store_record(start, target, fixed);
            }
            w.each_trip(source.trips, &[], |w, counter, _| {
                let element = w.load_record(source, counter);
                let (new, bits) = (w.convert(element, target.element), w.fingerprint(element));
                let picked = w.with_constant("arith.remui", bits, target.trips as u128);
                let picked = w.resize(picked, INDEX, true);
                let place = w.dice.pick(&[fixed, fixed, picked]);
                let beats = |w: &mut Writer| {
                    let old = w.load_record(target, place);
                    w.any_comparison_of(new, old)
                };
                let guard = w.dice.one_in(2).then(|| w.compare_with("slt", bits, 0));
                let is_better = if let Some(guard) = guard { w.short_circuit(guard, false, beats) } else { beats(w) };
                w.open(format!("scf.if {is_better} {{"));
                w.store_record(new, target, place);
                w.close("}");
                Vec::new()
            })
        });
    }

    /// Keeps the best two elements.
    pub(super) fn keep_best_two(&mut self, source: &Records) {
        let inits = self.values(&[source.element; 2]);
        let best = self.each_trip(source.stride * source.trips, &inits, |w, counter, best| {
            let element = w.load_record(source, counter);
            let [is_first, is_second] = [best[0], best[1]].map(|old| w.any_comparison_of(element, old));
            let second = w.select(is_second, element, best[1]);
            vec![w.select(is_first, element, best[0]), w.select(is_first, best[0], second)]
        });
        self.publish_all(&best);
    }

    /// Swaps each element with the next if the two compare in some way, or stores to some of those places.
    pub(super) fn exchange_neighbours(&mut self, records: &Records) {
        let reach = self.dice.pick(&[1, 1, 1, 2]);
        self.each_trip(records.stride * records.trips - reach, &[], |w, here, _| {
            let [next, far] = [1, reach].map(|by| w.with_constant("arith.addi", here, by as u128));
            let [x, y] = [here, next].map(|at| w.load_record(records, at));
            for _ in 0..w.dice.within(1..3) {
                let is_swapped = w.any_comparison_of(x, y);
                w.open(format!("scf.if {is_swapped} {{"));
                w.store_record(y, records, here);
                if w.dice.one_in(4) {
                    w.reopen("} else {");
                }
                let place = w.dice.pick(&[next, next, far]);
                w.store_record(x, records, place);
                w.close("}");
            }
            Vec::new()
        });
    }
}
