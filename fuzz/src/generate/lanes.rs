//! Long loops over records, in the shapes that a vectorizer treats each in its own way: fields at a
//! stride, integers that could be narrower, nested masks, more live values than registers, and values
//! that go from one trip to the next.

use super::control::{assigned, typed};
use super::types::{I32, INDEX, Scalar, Ty, list};
use super::writer::{Val, Writer};

/// A buffer of `stride` elements for each trip.
#[derive(Clone)]
pub(super) struct Records {
    name: String,
    pub element: Ty,
    pub stride: usize,
    pub trips: usize,
}

impl Records {
    fn ty(&self) -> String {
        format!("memref<{}x{}>", self.stride * self.trips, self.element)
    }
}

/// What a loop does with a value that it carries.
#[derive(Clone, Copy)]
enum Carried {
    Reduction,
    Count,
    DotProduct,
    /// A running result that the trip uses too.
    Scan,
    /// A value of the trip before.
    Previous,
    /// The last term for which a condition held.
    LastMatch,
}

impl Writer {
    pub fn stream(&mut self) {
        let trips = self.dice.pick(&[7, 33, 64, 130, 257, 600]);
        let [first, second, target] = [(); 3].map(|()| self.records(trips));
        let sources = [first, second];
        let kinds: Vec<Carried> = (0..self.dice.below(3)).map(|_| self.any_carried()).collect();
        let types: Vec<Ty> = kinds.iter().map(|&kind| self.carried_type(kind)).collect();
        let inits = self.values(&types);
        let results = self.each_trip(trips, &inits, |w, counter, carried| {
            let fields: Vec<Val> = (0..w.dice.within(1..6)).map(|_| w.field(&sources, counter)).collect();
            let mut values = w.web(fields);
            let next: Vec<Val> =
                kinds.iter().zip(carried).map(|(&kind, &old)| w.carry(kind, old, &mut values)).collect();
            w.store_fields(&target, &sources, counter, &values);
            next
        });
        self.publish_all(&results);
        match self.dice.below(23) {
            0 => self.search(&sources[0]),
            1 => self.compact(&sources[0], &target),
            2 => self.position_of_extreme(&sources[1]),
            3 => self.walk(&sources[0], &target),
            4 => self.each_field(&sources[0], &target),
            5 => self.accumulate_in_place(&sources[0], &target),
            6 => self.pass_along(&sources[0], &target),
            7 | 8 => self.chain_lookups(&sources, &target),
            9 => self.dispatch(&sources[0], &target),
            10 => self.note_events(&sources[0], &target),
            11 => self.descend(&sources[1]),
            12 => self.select_best(&sources[1]),
            13 => self.exchange_neighbours(&target),
            14 | 15 => self.sum_bytes(&sources),
            16 => self.sum_digits(&sources[0]),
            17 | 18 => self.keep_best(&sources[0], &target),
            19 => self.keep_best_two(&sources[1]),
            20 | 21 => self.classify(&sources[0], &target),
            _ => {}
        }
        self.observe(&target);
        sources.iter().chain([&target]).for_each(|it| self.line(format!("memref.dealloc {} : {}", it.name, it.ty())));
    }

    /// Writes a loop, whose body returns what it carries on.
    pub(super) fn each_trip(
        &mut self,
        trips: usize,
        inits: &[Val],
        body: impl FnOnce(&mut Writer, Val, &[Val]) -> Vec<Val>,
    ) -> Vec<Val> {
        let types: Vec<Ty> = inits.iter().map(|init| init.ty).collect();
        let [zero, one, upper] = [0, 1, trips].map(|bound| self.constant(INDEX, bound as u128));
        let (counter, carried, results) = (self.fresh(INDEX), self.fresh_all(&types), self.fresh_all(&types));
        let head = format!("scf.for {counter} = {zero} to {upper} step {one}");
        let starts = assigned(&carried, inits);
        self.open(match inits {
            [] => format!("{head} {{"),
            _ => format!("{} = {head} iter_args({starts}) -> ({}) {{", list(&results), list(&types)),
        });
        self.nested(|w| {
            w.repeat(trips);
            w.scope.is_plain = true;
            let next = body(w, counter, &carried);
            if !next.is_empty() {
                w.line(format!("scf.yield {}", typed(&next)));
            }
        });
        self.close("}");
        results
    }

    /// A new buffer, full of scrambled numbers.
    fn records(&mut self, trips: usize) -> Records {
        let (narrow, any) = (Ty::of(Scalar::Int(self.dice.pick(&[8, 16, 32]))), self.any_scalar());
        let (element, stride) = (self.dice.pick(&[narrow, any]), self.dice.pick(&[1, 1, 1, 2, 3, 4, 5, 8, 11]));
        let records = Records { name: format!("%r{}", self.fresh_id()), element, stride, trips };
        self.line(format!("{} = memref.alloc() : {}", records.name, records.ty()));
        self.each_trip(stride * trips, &[], |w, counter, _| {
            let (number, factor, shift) = (w.resize(counter, I32, false), w.dice.bits() | 1, w.dice.pick(&[0, 9, 27]));
            let product = w.with_constant("arith.muli", number, factor.into());
            let scrambled = w.with_constant("arith.shrsi", product, shift);
            let value = w.convert(scrambled, element);
            w.store_record(value, &records, counter);
            Vec::new()
        });
        records
    }

    pub(super) fn load_record(&mut self, records: &Records, index: Val) -> Val {
        self.op(records.element, format!("memref.load {}[{index}] : {}", records.name, records.ty()))
    }

    pub(super) fn store_record(&mut self, value: Val, records: &Records, index: Val) {
        self.line(format!("memref.store {value}, {}[{index}] : {}", records.name, records.ty()));
    }

    pub(super) fn field_index(&mut self, records: &Records, record: Val, field: usize) -> Val {
        let start = self.with_constant("arith.muli", record, records.stride as u128);
        self.with_constant("arith.addi", start, field as u128)
    }

    /// A field of this trip's record, or of one that follows from the counter or from data in some other way.
    fn field(&mut self, sources: &[Records], counter: Val) -> Val {
        let records = self.dice.pick(sources);
        let (last, period) = (records.trips as u128 - 1, self.dice.pick(&[3, 7, 40]).min(records.trips as u128));
        let record = match self.dice.below(10) {
            0 => {
                let end = self.constant(INDEX, last);
                self.binary("arith.subi", end, counter)
            }
            1 => self.with_constant("arith.remui", counter, period),
            2 => self.with_constant("arith.divui", counter, period),
            3 => {
                let next = self.with_constant("arith.addi", counter, 2);
                self.with_constant("arith.minsi", next, last)
            }
            4 => {
                let data = self.load_record(&records, counter);
                let bits = self.fingerprint(data);
                let record = self.with_constant("arith.remui", bits, last + 1);
                self.resize(record, INDEX, true)
            }
            _ => counter,
        };
        let fields: Vec<usize> = (0..self.dice.within(1..4)).map(|_| self.dice.below(records.stride)).collect();
        let mut total = None;
        for field in fields {
            let index = self.field_index(&records, record, field);
            let loaded = self.load_record(&records, index);
            let value =
                if loaded.ty.is_float() || loaded.ty.width() >= 32 { loaded } else { self.convert(loaded, I32) };
            total = Some(total.map_or(value, |so_far| self.combine(so_far, value)));
        }
        total.expect("there is a field")
    }

    /// Computes more values from these, and at times so many that the registers run out.
    fn web(&mut self, mut values: Vec<Val>) -> Vec<Val> {
        for _ in 0..self.dice.pick(&[1, 3, 6, 40]) {
            let (x, y) = (self.dice.pick(&values), self.dice.pick(&values));
            let y = self.convert(y, x.ty);
            values.push(if x.ty == I32 && !self.dice.one_in(4) { self.bounded(x, y) } else { self.operate(x, y) });
        }
        values
    }

    /// An op that keeps small numbers small, so that ranges may show narrower lanes to be enough.
    fn bounded(&mut self, x: Val, y: Val) -> Val {
        let edge = self.dice.pick(&[1, 3, 127, 128, 255, 256, 32767, 32768, 65535, -128, -129, -32768i128]) as u128;
        let small = self.dice.within(1..18) as u128;
        let name = self.dice.pick(&["addi", "subi", "minsi", "maxsi", "minui", "maxui", "andi", "xori", "muli"]);
        match self.dice.below(7) {
            0 | 1 => self.binary(&format!("arith.{name}"), x, y),
            2 | 3 => self.with_constant(&format!("arith.{name}"), x, edge),
            4 => {
                let name = self.dice.pick(&["shrsi", "shrui", "shli", "divsi", "divui", "remsi", "remui"]);
                self.with_constant(&format!("arith.{name}"), x, small)
            }
            5 => self.unary("math.absi", x),
            _ => {
                let condition = self.any_comparison_of(x, y);
                self.select(condition, y, x)
            }
        }
    }

    fn some_value(&mut self, values: &[Val], ty: Ty) -> Val {
        let value = self.dice.pick(&values[values.len() / 2..]);
        self.convert(value, ty)
    }

    fn some_condition(&mut self, values: &[Val]) -> Val {
        let x = self.dice.pick(values);
        let y = self.some_value(values, x.ty);
        self.any_comparison_of(x, y)
    }

    fn any_carried(&mut self) -> Carried {
        use Carried::*;
        self.dice.pick(&[Reduction, Reduction, Count, DotProduct, Scan, Previous, LastMatch])
    }

    fn carried_type(&mut self, kind: Carried) -> Ty {
        match kind {
            Carried::Count => self.dice.pick(&[I32, INDEX]),
            Carried::DotProduct => I32,
            _ => self.any_scalar(),
        }
    }

    /// The next value of a carried one. What the trip may use of it joins `values`.
    fn carry(&mut self, kind: Carried, old: Val, values: &mut Vec<Val>) -> Val {
        let term = self.some_value(values, old.ty);
        match kind {
            Carried::Reduction => self.combine(old, term),
            Carried::Count => {
                let condition = self.some_condition(values);
                let one = self.resize(condition, old.ty, false);
                self.binary("arith.addi", old, one)
            }
            Carried::DotProduct => {
                let [x, y] = [(); 2].map(|()| {
                    let narrow = Ty::of(Scalar::Int(self.dice.pick(&[8, 16])));
                    let factor = self.some_value(values, narrow);
                    self.convert(factor, I32)
                });
                let product = self.binary("arith.muli", x, y);
                self.binary("arith.addi", old, product)
            }
            Carried::Scan => {
                let next = self.combine(old, term);
                values.push(self.dice.pick(&[old, next]));
                next
            }
            Carried::Previous => {
                values.push(old);
                term
            }
            Carried::LastMatch => {
                let condition = self.some_condition(values);
                self.select(condition, term, old)
            }
        }
    }

    /// Stores some or all fields of this trip's record, under up to three conditions.
    fn store_fields(&mut self, target: &Records, sources: &[Records], counter: Val, values: &[Val]) {
        let (mut values, depth) = (values.to_vec(), self.dice.pick(&[0, 0, 0, 1, 1, 3]));
        let (skips, all) = (self.dice.one_in(3), values.clone());
        for _ in 0..depth {
            let limit = self.dice.below(target.trips) as u128;
            let condition = if self.dice.one_in(3) {
                self.compare_with("ult", counter, limit)
            } else {
                self.some_condition(&values)
            };
            self.open(format!("scf.if {condition} {{"));
            values.push(self.field(sources, counter));
        }
        for field in (0..target.stride).filter(|field| !skips || field % 3 != 1) {
            let mut value = self.some_value(&values, target.element);
            // The first field keeps every value alive up to here.
            for &other in all.iter().filter(|_| field == 0 && all.len() > 20) {
                let other = self.convert(other, value.ty);
                value = self.combine(value, other);
            }
            let index = self.field_index(target, counter, field);
            self.store_record(value, target, index);
        }
        (0..depth).for_each(|_| self.close("}"));
    }

    /// Loads and stores the fields of a few neighbouring records in any order, so that trips depend on each other.
    fn pass_along(&mut self, source: &Records, target: &Records) {
        let reach = self.dice.pick(&[1, 2, 5]);
        self.each_trip(target.trips - reach, &[], |w, counter, _| {
            let first = w.load_record(source, counter);
            let mut value = w.convert(first, target.element);
            for _ in 0..w.dice.within(3..7) {
                let field = w.dice.pick(&[0, 0, reach]) * target.stride + w.dice.below(target.stride);
                let index = w.field_index(target, counter, field);
                if w.dice.one_in(2) {
                    w.store_record(value, target, index);
                } else {
                    let loaded = w.load_record(target, index);
                    value = w.combine(value, loaded);
                }
            }
            Vec::new()
        });
    }

    /// Lets the output depend on every element.
    fn observe(&mut self, records: &Records) {
        let start = self.constant(I32, 1);
        let digest = self.each_trip(records.stride * records.trips, &[start], |w, counter, so_far| {
            let element = w.load_record(records, counter);
            let print = w.fingerprint(element);
            vec![w.mix(so_far[0], print)]
        });
        self.publish_all(&digest);
    }
}
