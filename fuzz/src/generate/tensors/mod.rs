//! Programs on tensors. The generator knows every size, also those that the types and the compiler do not.
//!
//! A tensor often stays in scope after an op has changed it, and is read later, so that bufferization has to tell
//! the updates that may happen in place from those that may not.

mod control;
mod creation;
mod products;
mod slices;
mod structured;

use std::fmt::{self, Display};

use super::types::{I32, INDEX, Ty, list};
use super::writer::{Val, Writer};

/// No statement makes a tensor with more elements, so that the interpreter stays quick.
const MAX_ELEMENTS: usize = 2000;

/// The type of a tensor, with the sizes that it has at run time.
#[derive(Clone, PartialEq, Eq)]
pub(super) struct Shaped {
    element: Ty,
    sizes: Vec<usize>,
    /// Which sizes the type leaves open.
    dynamic: Vec<bool>,
}

impl Shaped {
    fn fixed(element: Ty, sizes: &[usize]) -> Shaped {
        Shaped { element, sizes: sizes.to_vec(), dynamic: vec![false; sizes.len()] }
    }

    fn with(&self, element: Ty) -> Shaped {
        Shaped { element, ..self.clone() }
    }

    /// The type that has these of its dimensions, in this order.
    fn select(&self, dims: &[usize]) -> Shaped {
        let (sizes, dynamic) = dims.iter().map(|&dim| (self.sizes[dim], self.dynamic[dim])).unzip();
        Shaped { element: self.element, sizes, dynamic }
    }

    fn rank(&self) -> usize {
        self.sizes.len()
    }

    fn count(&self) -> usize {
        self.sizes.iter().product()
    }

    /// What stands between the angle brackets.
    fn contents(&self) -> String {
        let size = |(size, &is_dynamic): (&usize, &bool)| if is_dynamic { "?x".into() } else { format!("{size}x") };
        format!("{}{}", self.sizes.iter().zip(&self.dynamic).map(size).collect::<String>(), self.element)
    }
}

impl Display for Shaped {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "tensor<{}>", self.contents())
    }
}

/// An SSA value that is a tensor.
#[derive(Clone)]
pub(super) struct Tensor {
    id: usize,
    ty: Shaped,
}

impl Display for Tensor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "%t{}", self.id)
    }
}

/// `%a, %b : A, B`
fn typed(tensors: &[Tensor]) -> String {
    format!("{} : {}", list(tensors), types(tensors))
}

fn types(tensors: &[Tensor]) -> String {
    list(tensors.iter().map(|tensor| &tensor.ty))
}

type Statement = fn(&mut Writer) -> Tensor;

impl Writer {
    /// Declares the zero that no compiler can know.
    pub fn start_tensors(&mut self) {
        self.top_level += "memref.global @zero : memref<index> = dense<0>\n";
    }

    /// Writes up to `count` statements that make tensors; at least one.
    pub fn tensor_statements(&mut self, count: usize) {
        for _ in 0..count {
            let tensor = self.tensor_statement();
            self.scope.tensors.push(tensor);
            let Some(left) = self.budget.checked_sub(1) else { return };
            self.budget = left;
        }
    }

    fn tensor_statement(&mut self) -> Tensor {
        let nests = usize::from(self.budget > 0 && self.scope.depth < 3);
        let (is_rare, only_ours) = (usize::from(self.scope.repeats < 4), usize::from(self.features.unusual_numbers));
        let menu: &[(usize, Statement)] = &[
            (1, Writer::any_new_tensor),
            (5, Writer::extract_slice),
            (6, Writer::insert_slice),
            (3, Writer::insert_element),
            (2, Writer::transfer),
            (4, Writer::reshape),
            (2, Writer::pad),
            (2, Writer::concat),
            (8, Writer::generic),
            (4, Writer::named_pointwise),
            (3, Writer::transposition),
            (3, Writer::reduction),
            (1, Writer::through_memref),
            (3 * is_rare, Writer::product),
            (3 * is_rare, Writer::convolution),
            (2 * only_ours, Writer::repack),
            (only_ours, Writer::gather_and_scatter),
            (4 * nests, Writer::tensor_loop),
            (nests, Writer::growing_loop),
            (2 * nests, Writer::tensor_branch),
            (2 * nests, Writer::tensor_call),
            (2 * nests, Writer::tiled_forall),
        ];
        self.dice.weighted(menu)(self)
    }

    /// Lets the output depend on the latest tensor, and on some older ones.
    pub fn observe_tensors(&mut self) {
        let mut observed = Vec::from_iter(self.scope.tensors.last().cloned());
        for _ in 0..self.dice.below(3) {
            observed.push(self.any_tensor());
        }
        for tensor in observed {
            let start = self.constant(I32, 1);
            let checksum = self.checksum(&tensor, Vec::new(), start);
            self.publish(checksum);
        }
    }

    /// Mixes into `so_far` the sizes and elements of the part of a tensor that starts with `indices`.
    fn checksum(&mut self, tensor: &Tensor, mut indices: Vec<Val>, so_far: Val) -> Val {
        if indices.len() == tensor.ty.rank() {
            let element = self.extract(tensor, &indices);
            let print = self.fingerprint(element);
            return self.mix(so_far, print);
        }
        let [zero, one, dim] = [0, 1, indices.len()].map(|number| self.constant(INDEX, number as u128));
        let size = self.op(INDEX, format!("tensor.dim {tensor}, {dim} : {}", tensor.ty));
        let (result, counter, carried) = (self.fresh(I32), self.fresh(INDEX), self.fresh(I32));
        self.open(format!(
            "{result} = scf.for {counter} = {zero} to {size} step {one} iter_args({carried} = {so_far}) -> i32 {{"
        ));
        indices.push(counter);
        let next = self.checksum(tensor, indices, carried);
        self.line(format!("scf.yield {next} : i32"));
        self.close("}");
        let print = self.fingerprint(size);
        self.mix(result, print)
    }

    fn extract(&mut self, tensor: &Tensor, indices: &[Val]) -> Val {
        self.op(tensor.ty.element, format!("tensor.extract {tensor}[{}] : {}", list(indices), tensor.ty))
    }

    fn fresh_tensor(&mut self, ty: &Shaped) -> Tensor {
        Tensor { id: self.fresh_id(), ty: ty.clone() }
    }

    /// Writes an op whose one result has this type.
    fn tensor_op(&mut self, ty: &Shaped, op: impl Display) -> Tensor {
        let result = self.fresh_tensor(ty);
        self.line(format!("{result} = {op}"));
        result
    }

    /// An `index` with this value, which the compiler mostly cannot know.
    fn hidden(&mut self, number: usize) -> Val {
        let known = self.constant(INDEX, number as u128);
        if self.dice.one_in(4) {
            return known;
        }
        let cell = self.fresh_id();
        self.line(format!("%cell{cell} = memref.get_global @zero : memref<index>"));
        let zero = self.op(INDEX, format!("memref.load %cell{cell}[] : memref<index>"));
        self.binary("arith.addi", zero, known)
    }

    /// An entry of a list such as `[4, %size]`.
    fn entry(&mut self, number: usize, is_dynamic: bool) -> String {
        if is_dynamic { self.hidden(number).to_string() } else { number.to_string() }
    }

    /// Every size of a type, as such entries.
    fn size_entries(&mut self, ty: &Shaped) -> Vec<String> {
        ty.sizes.iter().zip(&ty.dynamic).map(|(&size, &is_dynamic)| self.entry(size, is_dynamic)).collect()
    }

    /// The values of a type's dynamic sizes.
    fn dynamic_sizes(&mut self, ty: &Shaped) -> String {
        list(self.size_entries(ty).into_iter().filter(|entry| entry.starts_with('%')))
    }

    /// An index below `bound`: a loop's counter, or any number.
    fn index_below(&mut self, bound: usize) -> Val {
        let fitting = self.scope.counters.iter().filter(|counter| counter.bound <= bound).copied();
        match self.dice.pick_from(fitting).filter(|_| !self.dice.one_in(4)) {
            Some(counter) => counter.value,
            None => {
                let number = self.dice.below(bound);
                self.hidden(number)
            }
        }
    }

    fn any_size(&mut self) -> usize {
        self.dice.weighted(&[(1, 0), (5, 1), (6, 2), (6, 3), (6, 4), (4, 5), (4, 6), (3, 7), (3, 8), (1, 12), (1, 17)])
    }

    /// A type of these sizes, which leaves some of them open.
    fn shaped(&mut self, element: Ty, sizes: &[usize]) -> Shaped {
        let may_be_dynamic = self.dice.one_in(2);
        let dynamic = sizes.iter().map(|_| may_be_dynamic && self.dice.one_in(2)).collect();
        Shaped { element, sizes: sizes.to_vec(), dynamic }
    }

    fn any_shaped(&mut self) -> Shaped {
        let rank = self.dice.pick(&[0, 1, 1, 1, 2, 2, 2, 2, 3, 3, 4]);
        let mut sizes: Vec<usize> = (0..rank).map(|_| self.any_size()).collect();
        while sizes.iter().product::<usize>() > MAX_ELEMENTS / 4 {
            sizes.pop();
        }
        let element = self.any_scalar();
        self.shaped(element, &sizes)
    }

    /// The dimensions of a rank, in any order.
    fn shuffled(&mut self, rank: usize) -> Vec<usize> {
        let mut dims: Vec<usize> = (0..rank).collect();
        (1..rank).for_each(|last| dims.swap(last, self.dice.below(last + 1)));
        dims
    }

    /// A tensor in scope that `fits`, mostly a recent one. Half the time, nothing later will use it.
    fn find_tensor(&mut self, fits: impl Fn(&Shaped) -> bool) -> Option<Tensor> {
        let recent = if self.dice.one_in(3) { usize::MAX } else { 2 };
        let tensors = &self.scope.tensors;
        let position =
            self.dice.pick_from((0..tensors.len()).rev().filter(|&at| fits(&tensors[at].ty)).take(recent))?;
        Some(if self.dice.one_in(2) { self.scope.tensors.remove(position) } else { tensors[position].clone() })
    }

    fn any_tensor(&mut self) -> Tensor {
        self.find_tensor(|_| true).unwrap_or_else(|| self.any_new_tensor())
    }

    /// A tensor that has dimensions, and leaves room for one a few times as large.
    fn small_tensor(&mut self) -> Tensor {
        self.find_tensor(|ty| ty.rank() > 0 && ty.count() <= MAX_ELEMENTS / 8).unwrap_or_else(|| {
            let (element, sizes) = (self.any_scalar(), [self.any_size(), self.dice.within(1..7)]);
            let ty = self.shaped(element, &sizes);
            self.tensor_of(&ty)
        })
    }

    /// A tensor of exactly this type: one in scope, a slice of one, one that depends on one, or a new one.
    fn tensor_of(&mut self, ty: &Shaped) -> Tensor {
        let holds = |whole: &Shaped| {
            whole.element == ty.element
                && whole.rank() == ty.rank()
                && whole.sizes.iter().zip(&ty.sizes).all(|(a, b)| a >= b)
        };
        let is_alike = |other: &Shaped| (other.element, &other.sizes) == (ty.element, &ty.sizes);
        if let Some(alike) = (!self.dice.one_in(6)).then(|| self.find_tensor(is_alike)).flatten() {
            self.cast_to(alike, ty)
        } else if let Some(whole) = self.find_tensor(holds) {
            self.slice_of(&whole, ty)
        } else if let Some(source) = self.dice.one_in(2).then(|| self.find_tensor(|it| it.count() > 0)).flatten() {
            self.sampled_from(&source, ty)
        } else {
            self.new_tensor(ty)
        }
    }

    /// A tensor of these sizes, some of which its type leaves open.
    fn tensor_sized(&mut self, element: Ty, sizes: &[usize]) -> Tensor {
        let ty = self.shaped(element, sizes);
        self.tensor_of(&ty)
    }

    /// What an op writes all of: a tensor with no elements yet, or one that may be needed later.
    fn output(&mut self, ty: &Shaped) -> Tensor {
        if self.dice.one_in(2) { self.empty(ty) } else { self.tensor_of(ty) }
    }

    fn cast_to(&mut self, tensor: Tensor, ty: &Shaped) -> Tensor {
        if tensor.ty == *ty {
            tensor
        } else {
            self.tensor_op(ty, format!("tensor.cast {tensor} : {} to {ty}", tensor.ty))
        }
    }
}
