//! New tensors, and those that are larger than what they are made from.

use super::{Shaped, Tensor, types};
use crate::generate::types::{I32, INDEX, Ty, list};
use crate::generate::writer::{Val, Writer};

/// A constant lists no more elements.
const MAX_LISTED: usize = 150;

impl Writer {
    pub(super) fn any_new_tensor(&mut self) -> Tensor {
        let ty = self.any_shaped();
        self.new_tensor(&ty)
    }

    pub(super) fn empty(&mut self, ty: &Shaped) -> Tensor {
        let (name, sizes) =
            (self.dice.pick(&["tensor.empty", "tensor.empty", "bufferization.alloc_tensor"]), self.dynamic_sizes(ty));
        self.tensor_op(ty, format!("{name}({sizes}) : {ty}"))
    }

    pub(super) fn new_tensor(&mut self, ty: &Shaped) -> Tensor {
        let (element, fixed) = (ty.element, Shaped::fixed(ty.element, &ty.sizes));
        let made = match self.dice.below(8) {
            0 => {
                let (value, empty) = (self.value(element), self.empty(ty));
                self.tensor_op(ty, format!("linalg.fill ins({value} : {element}) outs({empty} : {ty}) -> {ty}"))
            }
            1 => {
                let (value, sizes) = (self.value(element), self.dynamic_sizes(ty));
                let sizes = if sizes.is_empty() { sizes } else { format!("[{sizes}]") };
                self.tensor_op(ty, format!("tensor.splat {value}{sizes} : {ty}"))
            }
            2 if (1..9).contains(&ty.count()) => {
                let elements: Vec<Val> = (0..ty.count()).map(|_| self.value(element)).collect();
                self.tensor_op(&fixed, format!("tensor.from_elements {} : {fixed}", list(elements)))
            }
            ..6 if (1..MAX_LISTED).contains(&ty.count()) => {
                let literal = self.nested_literal(element, &ty.sizes);
                self.tensor_op(&fixed, format!("arith.constant dense<{literal}> : {fixed}"))
            }
            _ => self.generate(ty, |w, indices| w.hash_of(indices, element)),
        };
        self.cast_to(made, ty)
    }

    fn nested_literal(&mut self, element: Ty, sizes: &[usize]) -> String {
        match sizes {
            [] => element.splat(element.ordinary_sample(&mut self.dice)),
            [count, inner @ ..] => {
                format!("[{}]", list((0..*count).map(|_| self.nested_literal(element, inner)).collect::<Vec<_>>()))
            }
        }
    }

    /// A number that differs from one index to the next.
    fn hash_of(&mut self, indices: &[Val], ty: Ty) -> Val {
        let bits = self.dice.bits().into();
        let seed = self.constant(I32, bits);
        let hash = indices.iter().fold(seed, |so_far, &index| {
            let index = self.fingerprint(index);
            self.mix(so_far, index)
        });
        let spread = self.with_constant("arith.muli", hash, 2_654_435_761);
        let high = self.with_constant("arith.shrsi", spread, 20);
        self.convert(high, ty)
    }

    /// Writes the region of a `tensor.generate` or `tensor.pad`, whose first line is `head`.
    fn element_region(
        &mut self,
        ty: &Shaped,
        head: String,
        element: impl FnOnce(&mut Writer, &[Val]) -> Val,
    ) -> Tensor {
        let (result, indices) = (self.fresh_tensor(ty), Vec::from_iter(ty.sizes.iter().map(|_| self.fresh(INDEX))));
        self.open(format!("{result} = {head} {{"));
        self.reopen(format!("^bb0({}):", list(indices.iter().map(|index| format!("{index}: index")))));
        let value = self.in_body(|w| element(w, &indices));
        self.line(format!("tensor.yield {value} : {}", ty.element));
        result
    }

    fn generate(&mut self, ty: &Shaped, element: impl FnOnce(&mut Writer, &[Val]) -> Val) -> Tensor {
        let sizes = self.dynamic_sizes(ty);
        let result = self.element_region(ty, format!("tensor.generate {sizes}"), element);
        self.close(format!("}} : {ty}"));
        result
    }

    /// A tensor of any type whose elements are looked up in `source`, which has some.
    pub(super) fn sampled_from(&mut self, source: &Tensor, ty: &Shaped) -> Tensor {
        self.generate(ty, |w, indices| {
            let element = w.look_up(source, indices);
            w.convert(element, ty.element)
        })
    }

    /// An element of `source`, which has some, at a place that depends on `indices`.
    pub(super) fn look_up(&mut self, source: &Tensor, indices: &[Val]) -> Val {
        let wrapped = |&size: &usize| {
            let shift = self.dice.below(size);
            let start = self.constant(INDEX, shift as u128);
            let used = indices.iter().filter(|_| !self.dice.one_in(3)).copied().collect::<Vec<_>>();
            let sum = used.into_iter().fold(start, |sum, index| self.binary("arith.addi", sum, index));
            self.with_constant("arith.remui", sum, size as u128)
        };
        let place: Vec<Val> = source.ty.sizes.iter().map(wrapped).collect();
        self.extract(source, &place)
    }

    pub(super) fn pad(&mut self) -> Tensor {
        let source = self.small_tensor();
        let (mut ty, mut sides) = (source.ty.clone(), [Vec::new(), Vec::new()]);
        for dim in 0..ty.rank() {
            for side in &mut sides {
                let amount = if ty.count() < super::MAX_ELEMENTS / 4 { self.dice.pick(&[0, 0, 1, 1, 2]) } else { 0 };
                let is_dynamic = self.dice.one_in(6);
                (ty.sizes[dim], ty.dynamic[dim]) = (ty.sizes[dim] + amount, ty.dynamic[dim] || is_dynamic);
                side.push(self.entry(amount, is_dynamic));
            }
        }
        let uniform = (!self.dice.one_in(4)).then(|| self.value(ty.element));
        let head = format!("tensor.pad {source} low[{}] high[{}]", list(&sides[0]), list(&sides[1]));
        let result =
            self.element_region(&ty, head, |w, indices| uniform.unwrap_or_else(|| w.hash_of(indices, ty.element)));
        self.close(format!("}} : {} to {ty}", source.ty));
        result
    }

    pub(super) fn concat(&mut self) -> Tensor {
        let mut inputs = vec![self.small_tensor()];
        let (mut sizes, element) = (inputs[0].ty.sizes.clone(), inputs[0].ty.element);
        let along = self.dice.below(sizes.len());
        for _ in 0..self.dice.within(1..3) {
            sizes[along] = self.dice.pick(&[inputs[0].ty.sizes[along], 1, 2]);
            inputs.push(self.tensor_sized(element, &sizes));
        }
        sizes[along] = inputs.iter().map(|input| input.ty.sizes[along]).sum();
        let ty = self.shaped(element, &sizes);
        self.join(&inputs, along, &ty)
    }

    pub(super) fn join(&mut self, inputs: &[Tensor], along: usize, ty: &Shaped) -> Tensor {
        self.tensor_op(ty, format!("tensor.concat dim({along}) {} : ({}) -> {ty}", list(inputs), types(inputs)))
    }
}
