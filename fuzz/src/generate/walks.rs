//! Loops over [records](super::lanes) that the optimizer gives another shape: searches, compaction, walks under a
//! compound condition, short loops over fields, and recurrences through memory.

use super::control::declared;
use super::lanes::Records;
use super::types::{I1, INDEX};
use super::writer::{Val, Writer};

impl Writer {
    /// Finds the first element that differs from, or is the same as, one near the end.
    pub(super) fn search(&mut self, records: &Records) {
        let length = records.stride * records.trips;
        let [start, at, end] =
            [self.dice.below(5), length - 1 - self.dice.below(5), length].map(|it| self.constant(INDEX, it as u128));
        let (wanted, [counter, same, found]) = (self.load_record(records, at), [(); 3].map(|()| self.fresh(INDEX)));
        self.open(format!("{found} = scf.while ({counter} = {start}) : (index) -> index {{"));
        self.nested(|w| {
            let (is_inside, goes_on) = (w.compare("slt", counter, end), w.fresh(I1));
            w.open(format!("{goes_on} = scf.if {is_inside} -> i1 {{"));
            let element = w.load_record(records, counter);
            let misses = w.any_comparison_of(element, wanted);
            w.line(format!("scf.yield {misses} : i1"));
            w.reopen("} else {");
            w.line(format!("scf.yield {is_inside} : i1"));
            w.close("}");
            w.line(format!("scf.condition({goes_on}) {counter} : index"));
        });
        self.reopen("} do {");
        self.line(format!("^bb0({}):", declared(&[same])));
        let next = self.with_constant("arith.addi", same, 1);
        self.line(format!("scf.yield {next} : index"));
        self.close("}");
        self.publish(found);
    }

    /// Packs the elements that pass a test into the start of `target`.
    pub(super) fn compact(&mut self, source: &Records, target: &Records) {
        let (zero, pivot) = (self.constant(INDEX, 0), self.value(source.element));
        let count = self.each_trip(source.trips, &[zero], |w, counter, count| {
            let element = w.load_record(source, counter);
            let (passes, next) = (w.any_comparison_of(element, pivot), w.fresh(INDEX));
            w.advance_if(passes, [count[0], next], |w| {
                let kept = w.dice.pick(&[element, counter]);
                let kept = w.convert(kept, target.element);
                w.store_record(kept, target, count[0]);
                w.with_constant("arith.addi", count[0], 1)
            });
            vec![next]
        });
        self.publish_all(&count);
    }

    /// Defines `next` as what `advance` gives where a condition holds, and as `count` elsewhere.
    pub(super) fn advance_if(&mut self, holds: Val, [count, next]: [Val; 2], advance: impl FnOnce(&mut Self) -> Val) {
        self.open(format!("{next} = scf.if {holds} -> index {{"));
        let more = advance(self);
        self.line(format!("scf.yield {more} : index"));
        self.reopen("} else {");
        self.line(format!("scf.yield {count} : index"));
        self.close("}");
    }

    /// Finds where the least or greatest element is: its first place or its last, as the comparison has it.
    pub(super) fn position_of_extreme(&mut self, records: &Records) {
        let inits = [self.value(records.element), self.constant(INDEX, 0)];
        let found = self.each_trip(records.stride * records.trips, &inits, |w, counter, best| {
            let element = w.load_record(records, counter);
            let is_better = w.any_comparison_of(element, best[0]);
            vec![w.select(is_better, element, best[0]), w.select(is_better, counter, best[1])]
        });
        self.publish_all(&found);
    }

    /// Walks up or down while `bound && data && data`, and writes as it goes. A faulty walk has too wide a bound.
    pub(super) fn walk(&mut self, source: &Records, target: &Records) {
        let (length, goes_up) = (source.trips, self.dice.one_in(2));
        let excess = if self.commits_fault() { source.stride.max(target.stride) * length } else { 0 } as i128;
        let (start, end) =
            (self.dice.below(length) as u128, if goes_up { length as i128 + excess } else { -1 - excess });
        let (start, pivot) = (self.constant(INDEX, start), self.value(source.element));
        let [counter, same, last] = [(); 3].map(|()| self.fresh(INDEX));
        self.open(format!("{last} = scf.while ({counter} = {start}) : (index) -> index {{"));
        self.nested(|w| {
            let mut goes_on = w.compare_with(if goes_up { "slt" } else { "sgt" }, counter, end as u128);
            for _ in 0..w.dice.below(3) {
                goes_on = w.short_circuit(goes_on, false, |w| {
                    let element = w.load_record(source, counter);
                    let differs = w.any_comparison_of(element, pivot);
                    w.short_circuit(differs, true, |w| w.compare_with("ne", counter, 40))
                });
            }
            w.line(format!("scf.condition({goes_on}) {counter} : index"));
        });
        self.reopen("} do {");
        self.line(format!("^bb0({}):", declared(&[same])));
        self.nested(|w| {
            let element = w.load_record(source, same);
            let (kept, hurries) = (w.convert(element, target.element), w.any_comparison_of(element, pivot));
            w.store_record(kept, target, same);
            let steps = [1, w.dice.within(1..4) as u128];
            let [near, far] =
                steps.map(|step| w.with_constant(if goes_up { "arith.addi" } else { "arith.subi" }, same, step));
            let next = w.select(hurries, far, near);
            w.line(format!("scf.yield {next} : index"));
        });
        self.close("}");
        self.publish(last);
    }

    /// `first || second` or `first && second`, as a branch.
    pub(super) fn short_circuit(&mut self, first: Val, is_or: bool, second: impl FnOnce(&mut Writer) -> Val) -> Val {
        let (settled, result) = (self.constant(I1, is_or.into()), self.fresh(I1));
        self.open(format!("{result} = scf.if {first} -> i1 {{"));
        if is_or {
            self.line(format!("scf.yield {settled} : i1"));
            self.reopen("} else {");
        }
        let second = self.nested(second);
        self.line(format!("scf.yield {second} : i1"));
        if !is_or {
            self.reopen("} else {");
            self.line(format!("scf.yield {settled} : i1"));
        }
        self.close("}");
        result
    }

    /// Updates the first fields of each record in an inner loop, also from a field that may have its new value by then.
    pub(super) fn each_field(&mut self, source: &Records, target: &Records) {
        let (fields, shared) = (self.dice.within(1..target.stride.min(5) + 1), self.dice.below(target.stride));
        self.each_trip(target.trips, &[], |w, record, _| {
            w.each_trip(fields, &[], |w, field, _| {
                let (start, shared) = (w.field_index(target, record, 0), w.field_index(target, record, shared));
                let (own, term) = (w.binary("arith.addi", start, field), w.load_record(source, record));
                let read = w.dice.pick(&[own, shared]);
                let (old, term) = (w.load_record(target, read), w.convert(term, target.element));
                let new = w.combine(old, term);
                w.store_record(new, target, own);
                Vec::new()
            })
        });
    }

    /// `target[i + 1] = target[i] + source[i] + ...`, or the like with other ops.
    pub(super) fn accumulate_in_place(&mut self, source: &Records, target: &Records) {
        self.each_trip(target.trips - 1, &[], |w, counter, _| {
            let (mut total, next) = (w.load_record(target, counter), w.with_constant("arith.addi", counter, 1));
            for at in [counter, next].into_iter().take(w.dice.within(1..3)) {
                let term = w.load_record(source, at);
                let term = w.convert(term, target.element);
                total = match total.ty.is_float() || w.dice.one_in(3) {
                    true => w.combine(total, term),
                    false => w.binary(if at == next { "arith.subi" } else { "arith.addi" }, total, term),
                };
            }
            w.store_record(total, target, next);
            Vec::new()
        });
    }
}
