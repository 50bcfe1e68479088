//! Tensors through loops, branches and calls.

use super::slices::Slice;
use super::{Shaped, Tensor, typed, types};
use crate::generate::types::{INDEX, list};
use crate::generate::writer::{Counter, Val, Writer};

impl Writer {
    fn some_tensors(&mut self) -> Vec<Tensor> {
        let mut tensors = vec![self.any_tensor()];
        for _ in 0..self.dice.below(3) {
            // Those of one type can change places, or be one and the same.
            let like_first = tensors[0].ty.clone();
            tensors.push(if self.dice.one_in(2) { self.tensor_of(&like_first) } else { self.any_tensor() });
        }
        tensors
    }

    fn fresh_like(&mut self, tensors: &[Tensor]) -> Vec<Tensor> {
        tensors.iter().map(|tensor| self.fresh_tensor(&tensor.ty)).collect()
    }

    /// Writes statements that see `given`, and returns tensors of the types of `wanted`.
    fn tensor_body(&mut self, given: &[Tensor], wanted: &[Tensor]) -> Vec<Tensor> {
        self.scope.tensors.extend_from_slice(given);
        let count = self.dice.below(4);
        self.tensor_statements(count);
        wanted.iter().map(|tensor| self.tensor_of(&tensor.ty)).collect()
    }

    /// Puts all but the last of an op's results in scope, and returns that.
    fn last_of(&mut self, mut results: Vec<Tensor>) -> Tensor {
        let last = results.pop().expect("the op has results");
        self.scope.tensors.extend(results);
        last
    }

    /// Writes the body of a loop of `trips` trips.
    fn in_loop<T>(&mut self, counter: Val, trips: usize, contents: impl FnOnce(&mut Writer) -> T) -> T {
        self.nested(|w| {
            w.repeat(trips);
            w.scope.counters.push(Counter { value: counter, bound: trips.max(1) });
            contents(w)
        })
    }

    /// `%counter = %zero to %trips step %one`
    fn counting(&mut self, counter: Val, trips: usize) -> String {
        let (zero, one, end) = (self.constant(INDEX, 0), self.constant(INDEX, 1), self.hidden(trips));
        format!("{counter} = {zero} to {end} step {one}")
    }

    pub(super) fn tensor_loop(&mut self) -> Tensor {
        let (inits, trips, counter) = (self.some_tensors(), self.dice.pick(&[0, 1, 2, 2, 3, 3, 4]), self.fresh(INDEX));
        let (results, carried) = (self.fresh_like(&inits), self.fresh_like(&inits));
        let assigned = list(carried.iter().zip(&inits).map(|(argument, init)| format!("{argument} = {init}")));
        if self.dice.one_in(4) {
            return self.tensor_while(results, carried, assigned, trips);
        }
        let counting = self.counting(counter, trips);
        self.open(format!("{} = scf.for {counting} iter_args({assigned}) -> ({}) {{", list(&results), types(&results)));
        let next = self.in_loop(counter, trips, |w| w.tensor_body(&carried, &carried));
        self.line(format!("scf.yield {}", typed(&next)));
        self.close("}");
        self.last_of(results)
    }

    fn tensor_while(&mut self, results: Vec<Tensor>, tested: Vec<Tensor>, assigned: String, trips: usize) -> Tensor {
        let (zero, end, [last, count, counter]) =
            (self.constant(INDEX, 0), self.hidden(trips), [(); 3].map(|()| self.fresh(INDEX)));
        let (all_types, carried) = (format!("index, {}", types(&results)), self.fresh_like(&results));
        self.open(format!(
            "{last}, {} = scf.while ({count} = {zero}, {assigned}) : ({all_types}) -> ({all_types}) {{",
            list(&results)
        ));
        let goes_on = self.compare("slt", count, end);
        self.line(format!("scf.condition({goes_on}) {count}, {} : {all_types}", list(&tested)));
        self.reopen("} do {");
        self.reopen(format!("^bb0({counter}: index, {}):", declared(&carried)));
        let next = self.in_loop(counter, trips, |w| w.tensor_body(&carried, &carried));
        let stepped = self.with_constant("arith.addi", counter, 1);
        self.line(format!("scf.yield {stepped}, {} : {all_types}", list(next)));
        self.close("}");
        self.last_of(results)
    }

    /// A loop whose tensor is longer after each trip.
    pub(super) fn growing_loop(&mut self) -> Tensor {
        let (piece, trips, counter) = (self.small_tensor(), self.dice.below(4), self.fresh(INDEX));
        let mut ty = piece.ty.clone();
        ty.dynamic[0] = true;
        let init = self.cast_to(piece.clone(), &ty);
        ty.sizes[0] *= trips + 1;
        let (result, carried, counting) =
            (self.fresh_tensor(&ty), self.fresh_tensor(&ty), self.counting(counter, trips));
        self.open(format!("{result} = scf.for {counting} iter_args({carried} = {init}) -> ({ty}) {{"));
        let added = self.in_loop(counter, trips, |w| w.updated(piece));
        let longer = self.join(&[carried, added], 0, &ty);
        self.line(format!("scf.yield {longer} : {ty}"));
        self.close("}");
        result
    }

    pub(super) fn tensor_branch(&mut self) -> Tensor {
        let (like, condition) = (self.some_tensors(), self.unknown_condition());
        if self.dice.one_in(4) {
            let (first, other) = (&like[0], self.tensor_of(&like[0].ty));
            return self.tensor_op(&first.ty, format!("arith.select {condition}, {first}, {other} : {}", first.ty));
        }
        let results = self.fresh_like(&like);
        self.open(format!("{} = scf.if {condition} -> ({}) {{", list(&results), types(&results)));
        for end in ["} else {", "}"] {
            let yielded = self.nested(|w| w.tensor_body(&like, &like));
            self.line(format!("scf.yield {}", typed(&yielded)));
            if end == "}" { self.close(end) } else { self.reopen(end) }
        }
        self.last_of(results)
    }

    fn unknown_condition(&mut self) -> Val {
        let index = self.index_below(4);
        self.compare_with("ult", index, 2)
    }

    /// Calls a new function once or twice. That may return its arguments, and may branch between two blocks.
    pub(super) fn tensor_call(&mut self) -> Tensor {
        let (mut arguments, name) = (self.some_tensors(), format!("@tensors{}", self.fresh_id()));
        let (parameters, all_types) = (self.fresh_like(&arguments), types(&arguments));
        self.apart(|w| {
            w.open(format!("func.func private {name}({}) -> ({all_types}) {{", declared(&parameters)));
            let mut returned = w.tensor_body(&parameters, &parameters);
            if w.dice.one_in(3) {
                let (condition, merged) = (w.unknown_condition(), w.fresh_like(&parameters));
                w.line(format!("cf.cond_br {condition}, ^other, ^end({})", typed(&returned)));
                w.reopen("^other:");
                let other = w.nested(|w| w.tensor_body(&returned, &parameters));
                w.line(format!("cf.br ^end({})", typed(&other)));
                w.reopen(format!("^end({}):", declared(&merged)));
                returned = w.tensor_body(&merged, &parameters);
            }
            w.line(format!("return {}", typed(&returned)));
            w.close("}");
        });
        for _ in 0..self.dice.within(1..3) {
            let results = self.fresh_like(&arguments);
            self.line(format!(
                "{} = func.call {name}({}) : ({all_types}) -> ({all_types})",
                list(&results),
                list(&arguments)
            ));
            arguments = results;
        }
        self.last_of(arguments)
    }

    /// Each trip replaces its own tile along the first dimension. The rows after the last whole tile stay.
    pub(super) fn tiled_forall(&mut self) -> Tensor {
        let (whole, height, counter) = (self.small_tensor(), self.dice.within(1..4), self.fresh(INDEX));
        let (trips, is_dynamic) = ((whole.ty.sizes[0] / height).min(4), self.dice.one_in(2));
        if whole.ty.count() == 0 || trips == 0 {
            return whole;
        }
        let (result, shared, count) =
            (self.fresh_tensor(&whole.ty), self.fresh_tensor(&whole.ty), self.entry(trips, is_dynamic));
        self.open(format!(
            "{result} = scf.forall ({counter}) in ({count}) shared_outs({shared} = {whole}) -> ({}) {{",
            whole.ty
        ));
        let (tile, lists) = self.in_loop(counter, trips, |w| {
            let mut ty: Shaped = whole.ty.clone();
            (ty.sizes[0], ty.dynamic[0]) = (height, false);
            let (first, sizes) = (w.with_constant("arith.muli", counter, height as u128), list(w.size_entries(&ty)));
            let lists =
                format!("[{first}{}] [{sizes}] [1{}]", ", 0".repeat(ty.rank() - 1), ", 1".repeat(ty.rank() - 1));
            let old = [w.take_slice(&shared, &Slice { lists: lists.clone(), ty })];
            let tile = w.tensor_body(&old, &old).remove(0);
            (if w.dice.one_in(2) { w.updated(tile) } else { tile }, lists)
        });
        self.open("scf.forall.in_parallel {");
        self.line(format!("tensor.parallel_insert_slice {tile} into {shared}{lists} : {} into {}", tile.ty, whole.ty));
        self.close("}");
        self.close("}");
        result
    }
}

/// `%a: A, %b: B`
fn declared(tensors: &[Tensor]) -> String {
    list(tensors.iter().map(|tensor| format!("{tensor}: {}", tensor.ty)))
}
