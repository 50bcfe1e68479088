//! `linalg.generic` and the named ops that work element by element or reduce.

use super::{MAX_ELEMENTS, Shaped, Tensor, typed, types};
use crate::generate::types::{I1, I32, INDEX, Ty, list};
use crate::generate::writer::{Val, Writer};

/// An operand of a generic op, with the expression that indexes each of its dimensions.
type Indexed = (Tensor, Vec<String>);

fn counters(dims: impl IntoIterator<Item = usize>) -> Vec<String> {
    dims.into_iter().map(|dim| format!("d{dim}")).collect()
}

impl Writer {
    /// Writes what computes one element. With [`kernels`](crate::Features::kernels), a GPU computes that exactly.
    pub(super) fn in_body<T>(&mut self, contents: impl FnOnce(&mut Writer) -> T) -> T {
        self.nested(|w| {
            w.scope.on_device = w.features.kernels;
            contents(w)
        })
    }

    /// Writes a generic op with these iterator types. `body` gets an element of each operand.
    fn generic_op(
        &mut self,
        (inputs, outputs): (&[Indexed], &[Indexed]),
        iterators: &[&str],
        body: impl FnOnce(&mut Writer, &[Val]) -> Vec<Val>,
    ) -> Vec<Tensor> {
        let (loops, operands) = (list(counters(0..iterators.len())), [inputs, outputs].concat());
        let maps = list(operands.iter().map(|(_, indices)| format!("affine_map<({loops}) -> ({})>", list(indices))));
        let tensors: Vec<Tensor> = operands.into_iter().map(|(tensor, _)| tensor).collect();
        let (inputs, outputs) = tensors.split_at(inputs.len());
        let results: Vec<Tensor> = outputs.iter().map(|output| self.fresh_tensor(&output.ty)).collect();
        let ins = if inputs.is_empty() { String::new() } else { format!(" ins({})", typed(inputs)) };
        let attrs = format!("indexing_maps = [{maps}], iterator_types = {iterators:?}");
        self.open(format!("{} = linalg.generic {{{attrs}}}{ins} outs({}) {{", list(&results), typed(outputs)));
        let elements: Vec<Val> = tensors.iter().map(|tensor| self.fresh(tensor.ty.element)).collect();
        self.reopen(format!("^bb0({}):", list(elements.iter().map(|element| format!("{element}: {}", element.ty)))));
        let yielded = self.in_body(|w| body(w, &elements));
        self.line(format!("linalg.yield {} : {}", list(&yielded), list(yielded.iter().map(|value| value.ty))));
        self.close(format!("}} -> ({})", types(&results)));
        results
    }

    /// An input for loops of these ranges: read as it is, transposed, broadcast, shifted or strided.
    fn any_input(&mut self, ranges: &[usize]) -> Indexed {
        let mut dims = if self.dice.one_in(2) { (0..ranges.len()).collect() } else { self.shuffled(ranges.len()) };
        dims.retain(|_| !self.dice.one_in(6));
        let index = |dim: usize| match self.dice.below(16) {
            0 if ranges[dim] > 0 => (ranges[dim] + 2, format!("d{dim} + 1")),
            1 if (1..6).contains(&ranges[dim]) => (2 * ranges[dim], format!("d{dim} * 2")),
            2 if !ranges.contains(&0) => (1, "0".into()),
            _ => (ranges[dim], format!("d{dim}")),
        };
        let (sizes, indices): (Vec<usize>, _) = dims.into_iter().map(index).unzip();
        let alike = self.scope.tensors.iter().rev().find(|it| it.ty.sizes == sizes).map(|it| it.ty.element);
        let element = alike.unwrap_or_else(|| self.any_scalar());
        (self.tensor_sized(element, &sizes), indices)
    }

    /// A value of type `ty` that depends on all of `elements`, and maybe on the point and on any tensor.
    fn combination(&mut self, elements: &[Val], ty: Ty, loops: usize) -> Val {
        let mut terms = elements.to_vec();
        if loops > 0 && self.dice.one_in(4) {
            let dim = self.dice.below(loops);
            let index = self.op(INDEX, format!("linalg.index {dim} : index"));
            let table = self.dice.one_in(2).then(|| self.find_tensor(|ty| ty.count() > 0)).flatten();
            terms.push(table.map_or(index, |table| self.look_up(&table, &[index])));
        }
        let start = self.value(ty);
        terms.into_iter().fold(start, |so_far, term| {
            let term = self.convert(term, ty);
            self.operate(term, so_far)
        })
    }

    /// A tensor whose elements depend on those that `old` has at the same place.
    pub(super) fn updated(&mut self, old: Tensor) -> Tensor {
        let (rank, element) = (old.ty.rank(), old.ty.element);
        let inputs = Vec::from_iter(self.dice.one_in(2).then(|| self.any_input(&old.ty.sizes)));
        let body = |w: &mut Writer, elements: &[Val]| vec![w.combination(elements, element, rank)];
        self.generic_op((&inputs, &[(old, counters(0..rank))]), &vec!["parallel"; rank], body).remove(0)
    }

    /// Its outputs may be tensors that it reads too, and at other places.
    pub(super) fn generic(&mut self) -> Tensor {
        let first = self.any_tensor();
        if self.dice.one_in(3) {
            return self.updated(first);
        }
        let (ranges, rank) = (first.ty.sizes.clone(), first.ty.rank());
        let mut inputs = vec![(first, counters(0..rank))];
        inputs.extend((0..self.dice.below(3)).map(|_| self.any_input(&ranges)).collect::<Vec<_>>());
        let output = |_| {
            let dims = if self.dice.one_in(3) { self.shuffled(rank) } else { (0..rank).collect() };
            let element = if self.dice.one_in(2) { inputs[0].0.ty.element } else { self.any_scalar() };
            let ty = self.shaped(element, &ranges).select(&dims);
            (self.output(&ty), counters(dims))
        };
        let outputs: Vec<Indexed> = (0..1 + usize::from(ranges.len() == 2 && ranges[0] % 2 == 1)).map(output).collect();
        let mut results = self.generic_op((&inputs, &outputs), &vec!["parallel"; rank], |w, elements| {
            let (read, written) = elements.split_at(inputs.len());
            written.iter().map(|old| w.combination(read, old.ty, rank)).collect()
        });
        let first = results.remove(0);
        self.scope.tensors.extend(results);
        first
    }

    /// A tensor of small whole numbers, whose sums and products are exact in any order.
    pub(super) fn exact_tensor(&mut self, element: Ty, sizes: &[usize]) -> Tensor {
        let source = self.tensor_sized(element, sizes);
        if !element.is_float() {
            return source;
        }
        let (rank, output) = (sizes.len(), self.empty(&source.ty));
        let operands = [source, output].map(|tensor| (tensor, counters(0..rank)));
        let small = |w: &mut Writer, elements: &[Val]| {
            let bits = w.fingerprint(elements[0]);
            let small = w.with_constant("arith.remsi", bits, 7);
            vec![w.cast("sitofp", small, element)]
        };
        self.generic_op(operands.split_at(1), &vec!["parallel"; rank], small).remove(0)
    }

    /// A type in which sums of some hundreds of products of [exact](Self::exact_tensor) numbers are exact too.
    pub(super) fn accumulator_type(&mut self) -> Ty {
        Some(self.any_scalar()).filter(|ty| *ty != INDEX && (!ty.is_float() || ty.width() >= 32)).unwrap_or(I32)
    }

    pub(super) fn named_pointwise(&mut self) -> Tensor {
        let x = self.any_tensor();
        let (ty, element) = (x.ty.clone(), x.ty.element);
        let y = self.tensor_of(&ty);
        let operation = self.dice.pick(match element.is_float() {
            true => &["addf", "subf", "mulf", "maximumf"],
            false => &["addi", "subi", "muli", "xori"],
        });
        let choice = self.dice.below(6);
        if choice == 0 {
            let compare = if element.is_float() { "cmpf olt" } else { "cmpi slt" };
            let less = self.tensor_op(&ty.with(I1), format!("arith.{compare}, {x}, {y} : {ty}"));
            return self.tensor_op(&ty, format!("arith.select {less}, {y}, {x} : {}, {ty}", less.ty));
        } else if choice == 1 || element == INDEX {
            return self.tensor_op(&ty, format!("arith.{operation} {x}, {y} : {ty}"));
        }
        let (output, name) = (self.output(&ty), self.dice.pick(&["add", "mul", "max", "min"]));
        let (ins, outs) = (format!("ins({x}, {y} : {ty}, {ty})"), format!("outs({output} : {ty})"));
        let op = match choice {
            2 => format!("linalg.map {{ arith.{operation} }} {ins} {outs}"),
            3 => format!("linalg.copy ins({x} : {ty}) {outs} -> {ty}"),
            _ => format!("linalg.{name} {ins} {outs} -> {ty}"),
        };
        self.tensor_op(&ty, op)
    }

    /// Transposes a tensor, or broadcasts it.
    pub(super) fn transposition(&mut self) -> Tensor {
        let input = self.any_tensor();
        let (name, ty, dims) = if self.dice.one_in(2) || input.ty.count() > MAX_ELEMENTS / 4 || input.ty.rank() > 3 {
            let order = self.shuffled(input.ty.rank());
            ("transpose", input.ty.select(&order), format!("permutation = {order:?}"))
        } else {
            let (mut ty, added) = (input.ty.clone(), self.dice.below(input.ty.rank() + 1));
            ty.sizes.insert(added, self.dice.within(1..5));
            ty.dynamic.insert(added, self.dice.one_in(4));
            ("broadcast", ty, format!("dimensions = [{added}]"))
        };
        let output = self.output(&ty);
        self.tensor_op(&ty, format!("linalg.{name} ins({input} : {}) outs({output} : {ty}) {dims}", input.ty))
    }

    pub(super) fn reduction(&mut self) -> Tensor {
        let (mut sizes, element) = (self.small_tensor().ty.sizes, self.accumulator_type());
        // One long dimension gives the op enough points for partial sums and lanes.
        if sizes.iter().product::<usize>() <= 60 && self.scope.repeats == 0 && self.dice.one_in(2) {
            let long = self.dice.below(sizes.len());
            sizes[long] = self.dice.pick(&[31, 64, 67, 130, 259]);
        }
        let input = self.exact_tensor(element, &sizes);
        let (kept, reduced): (Vec<usize>, Vec<usize>) = (0..sizes.len()).partition(|_| self.dice.one_in(2));
        let ty = input.ty.select(&kept);
        let init = self.exact_tensor(element, &ty.sizes);
        let init = self.cast_to(init, &ty);
        let name = self.dice.pick(match element.is_float() {
            true => &["arith.addf", "arith.addf", "arith.maximumf", "arith.minimumf"],
            false => &["arith.addi", "arith.xori", "arith.maxsi", "arith.minui"],
        });
        if self.dice.one_in(2) {
            let operands = format!("ins({input} : {}) outs({init} : {ty})", input.ty);
            return self.tensor_op(&ty, format!("linalg.reduce {{ {name} }} {operands} dimensions = {reduced:?}"));
        }
        let iterators: Vec<&str> =
            (0..sizes.len()).map(|dim| if kept.contains(&dim) { "parallel" } else { "reduction" }).collect();
        let operands = [(input, counters(0..sizes.len())), (init, counters(kept))];
        self.generic_op(operands.split_at(1), &iterators, |w, elements| vec![w.binary(name, elements[1], elements[0])])
            .remove(0)
    }

    /// Puts a tensor into a memref, adds to that in place, and makes a tensor of it again.
    pub(super) fn through_memref(&mut self) -> Tensor {
        let source = self.any_tensor();
        let Shaped { element, .. } = source.ty;
        let (buffer, sizes) = (format!("%buffer{}", self.fresh_id()), self.dynamic_sizes(&source.ty));
        let memref = format!("memref<{}>", source.ty.contents());
        self.line(format!("{buffer} = memref.alloc({sizes}) : {memref}"));
        self.line(format!(
            "bufferization.materialize_in_destination {source} in writable {buffer} : ({}, {memref}) -> ()",
            source.ty
        ));
        if element != INDEX {
            self.line(format!("linalg.add ins({buffer}, {buffer} : {memref}, {memref}) outs({buffer} : {memref})"));
        }
        let promise = self.dice.pick(&["restrict", "restrict writable"]);
        self.tensor_op(&source.ty, format!("bufferization.to_tensor {buffer} {promise} : {memref} to {}", source.ty))
    }
}
