//! Loops over [records](super::lanes) that data steers: chains of table lookups, dispatch on a key, rare events, and
//! descents through a tree.

use super::control::declared;
use super::lanes::Records;
use super::types::{I32, INDEX, Scalar, Ty};
use super::writer::{Val, Writer};

impl Writer {
    /// A place in `records` that follows from data, so that it needs a check. A faulty one is at times past the end.
    fn place_from(&mut self, data: Val, records: &Records, divisor: Val) -> Val {
        let bits = self.fingerprint(data);
        let excess = if self.commits_fault() { 3 } else { 0 };
        let length = self.with_constant("arith.addi", divisor, (records.trips + excess) as u128 - 1);
        let place = self.binary("arith.remui", bits, length);
        self.resize(place, INDEX, true)
    }

    /// The number 1, as the result of a division that no analysis sees through and no loop changes.
    fn hidden_one(&mut self, seed: Val) -> Val {
        let odd = self.with_constant("arith.ori", seed, 1);
        self.binary("arith.divui", odd, odd)
    }

    /// `target[i] = a[b[a[i]]]`, or the like. It may scatter or count into `target` instead.
    pub(super) fn chain_lookups(&mut self, sources: &[Records], target: &Records) {
        let seed = self.value(I32);
        self.each_trip(target.trips, &[], |w, counter, _| {
            let (mut value, one) = (w.load_record(&sources[0], counter), w.hidden_one(seed));
            for _ in 0..w.dice.within(1..4) {
                let table = w.dice.pick(sources);
                let place = w.place_from(value, &table, one);
                value = w.load_record(&table, place);
            }
            let (mut kept, mut place) = (w.convert(value, target.element), counter);
            if w.dice.one_in(2) {
                place = w.place_from(value, target, one);
                kept = w.convert(counter, target.element);
            }
            if w.dice.one_in(3) {
                let old = w.load_record(target, place);
                kept = w.combine(old, kept);
            }
            w.store_record(kept, target, place);
            Vec::new()
        });
    }

    /// Compares a key with a row of constants, and does something else for each outcome.
    pub(super) fn dispatch(&mut self, source: &Records, target: &Records) {
        let (start, key_type) = (self.value(I32), Ty::of(Scalar::Int(self.dice.pick(&[8, 32, 64]))));
        let fixed_key = self.dice.one_in(4).then(|| self.value(I32));
        let state = self.each_trip(source.trips, &[start], |w, counter, state| {
            let element = w.load_record(source, counter);
            let bits = w.fingerprint(element);
            let key = fixed_key.unwrap_or_else(|| w.with_constant("arith.remsi", bits, 12));
            let (key, cases) = (w.resize(key, key_type, true), w.dice.within(4..9));
            vec![w.decide(key, cases, state[0], (target, counter))]
        });
        self.publish_all(&state);
    }

    fn decide(&mut self, key: Val, cases: usize, state: Val, (target, counter): (&Records, Val)) -> Val {
        if cases == 0 {
            let tag = self.any_constant(I32);
            let next = self.mix(state, tag);
            let kept = self.convert(next, target.element);
            self.store_record(kept, target, counter);
            return next;
        }
        let (predicate, constant) = (self.dice.pick(&["eq", "eq", "eq", "ne", "slt", "uge"]), self.dice.below(10));
        let (holds, next) = (self.compare_with(predicate, key, constant as u128), self.fresh(I32));
        let first = if predicate == "eq" { 0 } else { self.dice.below(cases) };
        self.open(format!("{next} = scf.if {holds} -> i32 {{"));
        for (cases, is_last) in [(first, false), (cases - 1 - first, true)] {
            let handed = self.nested(|w| w.decide(key, cases, state, (target, counter)));
            self.line(format!("scf.yield {handed} : i32"));
            if is_last { self.close("}") } else { self.reopen("} else {") }
        }
        next
    }

    /// A short tree of branches on data, most of whose arms store to this trip's element.
    pub(super) fn classify(&mut self, source: &Records, target: &Records) {
        let (depth, pivot) = (self.dice.within(1..4), self.value(source.element));
        self.each_trip(target.trips, &[], |w, counter, _| {
            w.classify_within(depth, [source, target], [counter, pivot]);
            Vec::new()
        });
    }

    fn classify_within(&mut self, depth: usize, records @ [source, target]: [&Records; 2], values: [Val; 2]) {
        let ([counter, pivot], read) = (values, self.dice.pick(&[source, source, target]));
        let element = self.load_record(read, counter);
        if depth == 0 {
            let kept = self.convert(element, target.element);
            return self.store_record(kept, target, counter);
        }
        let pivot = self.convert(pivot, element.ty);
        let holds = self.any_comparison_of(element, pivot);
        let shallow = self.dice.below(2);
        self.open(format!("scf.if {holds} {{"));
        self.nested(|w| w.classify_within((depth - 1) * shallow, records, values));
        if !self.dice.one_in(4) {
            self.reopen("} else {");
            self.nested(|w| w.classify_within((depth - 1) * (1 - shallow), records, values));
        }
        self.close("}");
    }

    /// Writes to `target` only where an element beats the one that it keeps there, or is equal to a given one.
    pub(super) fn note_events(&mut self, source: &Records, target: &Records) {
        let (zero, keeps_record) = (self.constant(INDEX, 0), self.dice.one_in(2));
        let last = self.constant(INDEX, source.trips as u128 - 1);
        let wanted = self.load_record(source, last);
        let wanted = self.fingerprint(wanted);
        let count = self.each_trip(source.trips, &[zero], |w, counter, count| {
            let element = w.load_record(source, counter);
            let (kept, bits, next) = (w.convert(element, target.element), w.fingerprint(element), w.fresh(INDEX));
            let happens = if keeps_record {
                let record = w.load_record(target, zero);
                w.any_comparison_of(kept, record)
            } else {
                w.compare("eq", bits, wanted)
            };
            w.advance_if(happens, [count[0], next], |w| {
                w.nested(|w| {
                    let (before, more) = (w.load_record(target, zero), w.with_constant("arith.addi", count[0], 1));
                    w.store_record(before, target, count[0]);
                    w.store_record(kept, target, zero);
                    more
                })
            });
            vec![next]
        });
        self.publish_all(&count);
    }

    /// Goes from the root of an implicit tree to a leaf, left or right as each node compares with a key.
    pub(super) fn descend(&mut self, source: &Records) {
        let (root, key) = (self.constant(INDEX, 1), self.value(source.element));
        let [node, same, leaf] = [(); 3].map(|()| self.fresh(INDEX));
        self.open(format!("{leaf} = scf.while ({node} = {root}) : (index) -> index {{"));
        let is_inside = self.nested(|w| w.compare_with("slt", node, (source.stride * source.trips) as u128));
        self.line(format!("scf.condition({is_inside}) {node} : index"));
        self.reopen("} do {");
        self.line(format!("^bb0({}):", declared(&[same])));
        let child = self.nested(|w| {
            let (element, left) = (w.load_record(source, same), w.with_constant("arith.muli", same, 2));
            let (goes_right, right) = (w.any_comparison_of(element, key), w.with_constant("arith.addi", left, 1));
            w.select(goes_right, right, left)
        });
        self.line(format!("scf.yield {child} : index"));
        self.close("}");
        self.publish(leaf);
    }
}
