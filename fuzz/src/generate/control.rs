//! Conditionals, loops and calls.

use super::memory::{Buffer, Permission};
use super::types::{I32, INDEX, Scalar, Ty, list};
use super::writer::{Counter, Scope, Val, Writer};

/// A function that has been written, and that later statements may call too.
#[derive(Clone)]
pub(super) struct Function {
    id: usize,
    inputs: Vec<Ty>,
    results: Vec<Ty>,
    /// The most runs of a caller's place that it is cheap enough for.
    repeats: usize,
    on_device: bool,
    is_unordered: bool,
}

/// `%a, %b : i32, f32`
pub(super) fn typed(values: &[Val]) -> String {
    format!("{} : {}", list(values), list(values.iter().map(|value| value.ty)))
}

/// `%a: i32, %b: f32`
pub(super) fn declared(values: &[Val]) -> String {
    list(values.iter().map(|value| format!("{value}: {}", value.ty)))
}

pub(super) fn assigned(arguments: &[Val], values: &[Val]) -> String {
    list(arguments.iter().zip(values).map(|(argument, value)| format!("{argument} = {value}")))
}

impl Writer {
    /// The types that a region hands on. The last is an `i32`, for the digest of its other values.
    pub fn passed_types(&mut self) -> Vec<Ty> {
        (0..self.dice.below(3)).map(|_| self.any_type()).chain([I32]).collect()
    }

    pub fn fresh_all(&mut self, types: &[Ty]) -> Vec<Val> {
        types.iter().map(|&ty| self.fresh(ty)).collect()
    }

    pub fn values(&mut self, types: &[Ty]) -> Vec<Val> {
        types.iter().map(|&ty| self.value(ty)).collect()
    }

    pub fn publish_all(&mut self, values: &[Val]) {
        values.iter().for_each(|&value| self.publish(value));
    }

    /// Values of [`Writer::passed_types`], on which all of the region's values have an effect.
    fn passed_values(&mut self, types: &[Ty]) -> Vec<Val> {
        let mut values = self.values(&types[..types.len() - 1]);
        values.push(self.digest());
        values
    }

    /// Writes statements, and ends the block with `terminator`.
    pub fn body_ending_in(&mut self, terminator: &str, types: &[Ty]) {
        self.body();
        let values = self.passed_values(types);
        self.line(format!("{terminator} {}", typed(&values)));
    }

    fn arm(&mut self, types: &[Ty], is_uniform: bool) {
        self.nested(|w| {
            w.scope.workgroup = w.scope.workgroup.filter(|_| is_uniform);
            if w.dice.one_in(4) {
                let values = w.values(types);
                w.line(format!("scf.yield {}", typed(&values)));
            } else {
                w.body_ending_in("scf.yield", types);
            }
        });
    }

    pub fn conditional(&mut self) {
        let uniform = self.uniform_condition();
        let condition = uniform.unwrap_or_else(|| self.condition());
        if self.dice.one_in(4) {
            self.open(format!("scf.if {condition} {{"));
            self.nested(|w| {
                w.scope.workgroup = None;
                w.body();
                w.store();
            });
            return self.close("}");
        }
        let types = self.passed_types();
        let results = self.fresh_all(&types);
        self.open(format!("{} = scf.if {condition} -> ({}) {{", list(&results), list(&types)));
        self.arm(&types, uniform.is_some());
        self.reopen("} else {");
        self.arm(&types, uniform.is_some());
        self.close("}");
        self.publish_all(&results);
    }

    pub fn switch(&mut self) {
        let (key, types) = (self.sound_index(6), self.passed_types());
        let results = self.fresh_all(&types);
        self.line(format!("{} = scf.index_switch {key} -> {}", list(&results), list(&types)));
        let cases: Vec<String> =
            [4, 0, 1, 3].iter().filter(|_| self.dice.one_in(2)).map(|case| format!("case {case}")).collect();
        for head in cases.iter().map(String::as_str).chain(["default"]) {
            self.open(format!("{head} {{"));
            self.arm(&types, false);
            self.close("}");
        }
        self.publish_all(&results);
    }

    pub fn counted_loop(&mut self) {
        let most = if self.scope.repeats == 0 { self.dice.pick(&[3, 9, 40]) } else { self.dice.within(1..7) };
        let (start, stride, is_known) =
            (self.dice.pick(&[0, 0, 0, 1, 5]), self.dice.pick(&[1, 1, 1, 2, 3]), self.dice.one_in(2));
        let upper = if is_known { self.constant(INDEX, most as u128) } else { self.sound_index(most + 1) };
        let ty = self.dice.pick(&[INDEX, INDEX, INDEX, I32, Ty::of(Scalar::Int(8))]);
        let (lower, upper, step) = (self.constant(ty, start), self.resize(upper, ty, true), self.constant(ty, stride));
        let (counter, types) = (self.fresh(ty), self.passed_types());
        let (inits, carried, results) = (self.values(&types), self.fresh_all(&types), self.fresh_all(&types));
        let (order, carried_text) = (if self.dice.one_in(6) { "unsigned " } else { "" }, assigned(&carried, &inits));
        let range = format!("{order}{counter} = {lower} to {upper} step {step}");
        self.open(format!(
            "{} = scf.for {range} iter_args({carried_text}) -> ({}) : {ty} {{",
            list(&results),
            list(&types)
        ));
        self.nested(|w| {
            w.repeat(most);
            w.scope.workgroup = w.scope.workgroup.filter(|_| is_known);
            w.add_counter(counter, most);
            let (&sum, others) = carried.split_last().expect("a digest is carried");
            w.publish_all(others);
            w.body();
            // A plain sum is a reduction, which may be vectorized.
            let mut next = w.passed_values(&types);
            let digest = next.pop().expect("a digest is carried");
            next.push(if w.dice.one_in(2) { w.binary("arith.addi", sum, digest) } else { w.mix(sum, digest) });
            w.line(format!("scf.yield {}", typed(&next)));
        });
        self.close("}");
        self.publish_all(&results);
    }

    /// An `scf.parallel` that reads buffers and reduces integers, which gives one result in any order.
    pub fn parallel_sum(&mut self) {
        let trips = if self.scope.repeats == 0 { self.dice.pick(&[0, 1, 7, 33, 600]) } else { self.dice.below(5) };
        let [lower, upper, step] =
            [0, trips, self.dice.pick(&[1, 1, 3])].map(|bound| self.constant(INDEX, bound as u128));
        let (start, counter, [total, x, y]) = (self.value(I32), self.fresh(INDEX), [I32; 3].map(|ty| self.fresh(ty)));
        self.open(format!(
            "{total} = scf.parallel ({counter}) = ({lower}) to ({upper}) step ({step}) init ({start}) -> i32 {{"
        ));
        self.nested(|w| {
            w.repeat(trips);
            w.scope.is_unordered = true;
            w.scope.buffers.retain(Buffer::can_read_anywhere);
            w.scope.buffers.iter_mut().for_each(|buffer| buffer.access = Permission::ReadOnly);
            w.add_counter(counter, trips.max(1));
            w.body();
            let (term, name) = (w.digest(), w.dice.pick(&["arith.addi", "arith.xori", "arith.maxui"]));
            w.open(format!("scf.reduce({term} : i32) {{"));
            w.reopen(format!("^bb0({}):", declared(&[x, y])));
            let combined = w.binary(name, x, y);
            w.line(format!("scf.reduce.return {combined} : i32"));
            w.close("}");
        });
        self.close("}");
        self.publish(total);
    }

    /// Lets statements use a number from 0 to below `bound`, as an index and as data.
    pub fn add_counter(&mut self, counter: Val, bound: usize) {
        let (value, data) = (self.resize(counter, INDEX, true), self.resize(counter, I32, true));
        self.scope.counters.push(Counter { value, bound });
        self.scope.values.push(data);
    }

    /// A loop that ends when its data say so, or after a few trips.
    pub fn while_loop(&mut self) {
        let (most, inward, outward) = (self.dice.within(1..7), self.passed_types(), self.passed_types());
        let (zero, counter, next_counter, trips) =
            (self.constant(I32, 0), self.fresh(I32), self.fresh(I32), self.fresh(I32));
        let (inits, carried) = (self.values(&inward), self.fresh_all(&inward));
        let (forwarded, results) = (self.fresh_all(&outward), self.fresh_all(&outward));
        let signature = format!("(i32, {}) -> (i32, {})", list(&inward), list(&outward));
        self.open(format!(
            "{trips}, {} = scf.while ({counter} = {zero}, {}) : {signature} {{",
            list(&results),
            assigned(&carried, &inits)
        ));
        let enter = |w: &mut Writer, counter, values: &[Val]| {
            w.repeat(most + 1);
            w.scope.workgroup = None;
            w.add_counter(counter, most + 1);
            w.publish_all(values);
        };
        self.nested(|w| {
            enter(w, counter, &carried);
            let mut goes_on = w.compare_with("slt", counter, most as u128);
            if !w.dice.one_in(3) {
                w.body();
                let wants_more = w.condition();
                goes_on = w.binary("arith.andi", goes_on, wants_more);
            }
            let values = [vec![counter], w.passed_values(&outward)].concat();
            w.line(format!("scf.condition({goes_on}) {}", typed(&values)));
        });
        self.reopen("} do {");
        self.reopen(format!("^bb0({next_counter}: i32, {}):", declared(&forwarded)));
        self.nested(|w| {
            enter(w, next_counter, &forwarded);
            w.body();
            let values = [vec![w.with_constant("arith.addi", next_counter, 1)], w.passed_values(&inward)].concat();
            w.line(format!("scf.yield {}", typed(&values)));
        });
        self.close("}");
        self.publish_all(&[&results[..], &[trips]].concat());
    }

    pub fn call(&mut self) {
        let Scope { on_device, is_unordered, repeats, .. } = self.scope;
        let is_fit =
            |it: &&Function| (it.on_device, it.is_unordered) == (on_device, is_unordered) && it.repeats >= repeats;
        let known = self.dice.pick_from(self.functions.iter().filter(is_fit)).cloned().filter(|_| self.dice.one_in(2));
        if let Some(known) = known {
            return self.call_with(known, &[]);
        }
        let buffers: Vec<Buffer> =
            (0..self.dice.below(3)).filter_map(|_| self.any_buffer(Buffer::can_read_anywhere)).collect();
        let function = self.function(&buffers, |_| {});
        self.call_with(function, &buffers);
    }

    pub fn call_with(&mut self, Function { id, inputs, results, .. }: Function, buffers: &[Buffer]) {
        let (arguments, returned) = (self.values(&inputs), self.fresh_all(&results));
        let names = list(arguments.iter().map(Val::to_string).chain(buffers.iter().map(Buffer::to_string)));
        let types = list(inputs.iter().map(Ty::to_string).chain(buffers.iter().map(Buffer::ty)));
        self.line(format!("{} = func.call @f{id}({names}) : ({types}) -> ({})", list(&returned), list(&results)));
        self.publish_all(&returned);
    }

    /// Writes a function that takes some numbers, and then `buffers`, which may alias. It begins
    /// with what `opening` writes.
    pub fn function(&mut self, buffers: &[Buffer], opening: fn(&mut Writer)) -> Function {
        let (id, inputs, results) = (self.fresh_id(), self.passed_types(), self.passed_types());
        self.apart(|w| {
            let arguments = w.fresh_all(&inputs);
            w.scope.buffers = buffers.iter().map(|buffer| buffer.renamed(w.fresh_id())).collect();
            let memrefs: String = w.scope.buffers.iter().map(|buffer| format!(", {buffer}: {}", buffer.ty())).collect();
            let attributes = if w.dice.one_in(3) { "attributes {no_inline} " } else { "" };
            w.open(format!(
                "func.func private @f{id}({}{memrefs}) -> ({}) {attributes}{{",
                declared(&arguments),
                list(&results)
            ));
            w.publish_all(&arguments);
            opening(w);
            if w.dice.one_in(3) {
                w.blocks("return", &results)
            } else {
                w.body_ending_in("return", &results)
            }
            w.close("}");
        });
        let Scope { on_device, is_unordered, repeats, .. } = self.scope;
        let function = Function { id, inputs, results, repeats, on_device, is_unordered };
        if buffers.is_empty() {
            self.functions.push(function.clone());
        }
        function
    }
}
