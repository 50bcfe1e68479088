//! Maps, reductions and products of tensors. Each is one `linalg` op.

use std::ops;

use spirula_dialects::arith::ArithBuild;
use spirula_dialects::linalg::{self, IteratorType, LinalgBuild};
use spirula_dialects::shapes::{Mixed, MixedList};
use spirula_dialects::tensor::TensorBuild;
use spirula_ir::{AffineExpr, AffineMap, Types, Value};

use super::{Size, Tensor, filled, mixed};
use crate::builder::control::values_of;
use crate::builder::views::{dimensions, permutation};
use crate::builder::{Body, Carried, Element, Host, IntoVal, Number, Val};

impl Body {
    /// A `linalg.generic` on operands with their maps, of which the last is the output. `element` gets an element of
    /// each, and gives the output's new one. It is a reduction along the loops that the output's map leaves out.
    #[track_caller]
    fn generic<'k, C: Carried<'k>, T: Element>(
        &'k self,
        operands: Vec<(Value, AffineMap)>,
        element: impl FnOnce(C) -> Val<'k, T>,
    ) -> Tensor<'k, T> {
        let (values, maps): (Vec<Value>, Vec<AffineMap>) = operands.into_iter().unzip();
        let types: Types = self.build(|b| values.iter().map(|&value| b.element_type(b.ty(value))).collect());
        let (block, _) = self.block(&types, linalg::Yield::DEF, |elements| values_of(element(elements)));
        let (inputs, output) = values.split_at(values.len() - 1);
        let kept = &maps[inputs.len()];
        let iterator = |dim| {
            if kept.results.contains(&AffineExpr::Dim(dim)) { IteratorType::Parallel } else { IteratorType::Reduction }
        };
        let iterators = (0..kept.dims).map(iterator).collect();
        self.tensor_from(|b| {
            let op = linalg::Generic::build(b, inputs, output, maps, iterators, &[b.ty(output[0])]);
            let region = op.region(b);
            b.move_block(block, region, None);
            b.result(op, 0)
        })
    }

    /// A tensor with these sizes, each element of which comes from one element of each input.
    #[track_caller]
    fn pointwise<'k, C: Carried<'k>, T: Element>(
        &'k self,
        sizes: &[Mixed],
        mut inputs: Vec<(Value, AffineMap)>,
        element: impl FnOnce(C) -> Val<'k, T>,
    ) -> Tensor<'k, T> {
        inputs.push((self.build(|b| b.empty(sizes, T::TYPE)), AffineMap::identity(sizes.len() as u32)));
        self.generic(inputs, element)
    }
}

impl Host {
    /// A tensor whose elements are computed from their indices.
    #[track_caller]
    pub fn generate<'k, T: Element>(
        &'k self,
        sizes: impl IntoIterator<Item = impl Into<Size<'k>>>,
        element: impl FnOnce(&[Val<'k, usize>]) -> Val<'k, T>,
    ) -> Tensor<'k, T> {
        let sizes = mixed(sizes);
        let index = |dim| self.value(|b| linalg::Index::build(b, dim as i64).result(b));
        self.pointwise(&sizes, Vec::new(), |()| element(&(0..sizes.len()).map(index).collect::<Vec<_>>()))
    }
}

impl<'k, T: Element> Tensor<'k, T> {
    #[track_caller]
    fn sizes(self) -> MixedList {
        self.body.build(|b| b.sizes(self.value))
    }

    /// Computes a new element from each.
    #[track_caller]
    pub fn map<U: Element>(self, element: impl FnOnce(Val<'k, T>) -> Val<'k, U>) -> Tensor<'k, U> {
        self.body.pointwise(&self.sizes(), vec![(self.value, AffineMap::identity(self.rank() as u32))], element)
    }

    /// Computes a new element from each pair.
    ///
    /// The shapes are matched from their last dimensions, as in NumPy. A tensor is repeated along a dimension that it
    /// lacks, or whose size is the Rust number 1.
    #[track_caller]
    pub fn zip<U: Element, V: Element>(
        self,
        other: Tensor<'k, U>,
        element: impl FnOnce(Val<'k, T>, Val<'k, U>) -> Val<'k, V>,
    ) -> Tensor<'k, V> {
        let operands = [(self.value, self.sizes()), (other.value, other.sizes())];
        let rank = self.rank().max(other.rank());
        let mut sizes = MixedList::from_elem(1.into(), rank);
        let is_one = |size: &Mixed| matches!(size, Mixed::Static(1));
        for (_, own) in &operands {
            for (size, own) in sizes.iter_mut().rev().zip(own.iter().rev()).filter(|(_, own)| !is_one(own)) {
                if is_one(size) || matches!(size, Mixed::Dynamic(_)) {
                    *size = *own;
                }
            }
        }
        let with_map = |(value, own): (Value, MixedList)| {
            let index = |(own, dim): (&Mixed, usize)| match is_one(own) && !is_one(&sizes[dim]) {
                true => AffineExpr::Constant(0),
                false => AffineExpr::Dim(dim as u32),
            };
            (value, AffineMap::new(rank as u32, 0, own.iter().zip(rank - own.len()..).map(index)))
        };
        self.body.pointwise(&sizes, operands.map(with_map).into(), |(left, right)| element(left, right))
    }

    /// The same elements, where dimension `n` is this tensor's dimension `order[n]`.
    #[track_caller]
    pub fn transpose(self, order: &[usize]) -> Self {
        let (own, output) = (self.sizes(), permutation(order, self.rank()));
        let sizes: MixedList = order.iter().map(|&dimension| own[dimension]).collect();
        let empty = self.body.build(|b| b.empty(&sizes, T::TYPE));
        self.body.generic(vec![(self.value, AffineMap::identity(output.dims)), (empty, output)], |element| element)
    }

    /// Folds one dimension away. `combine` gets the total so far and an element, in an order that is left open.
    #[track_caller]
    pub fn reduce<U: Element>(
        self,
        dimension: usize,
        initial: impl IntoVal<'k, U>,
        combine: impl FnOnce(Val<'k, U>, Val<'k, T>) -> Val<'k, U>,
    ) -> Tensor<'k, U> {
        self.expect_dimension(dimension);
        let (mut sizes, rank, initial) = (self.sizes(), self.rank(), initial.into_val(self.body).value);
        sizes.remove(dimension);
        let totals = self.body.build(|b| filled(b, &sizes, initial));
        let kept = dimensions(rank, (0..rank).filter(|&other| other != dimension));
        let operands = vec![(self.value, AffineMap::identity(rank as u32)), (totals, kept)];
        self.body.generic(operands, |(element, total)| combine(total, element))
    }
}

impl<'k, T: Number> Tensor<'k, T> {
    /// The sums along a dimension.
    #[track_caller]
    pub fn sum(self, dimension: usize) -> Self {
        self.reduce(dimension, self.body.value::<T>(|b| b.const_bits(T::TYPE, 0)), |sum, element| sum + element)
    }

    /// The product of two matrices, or of each pair in two stacks of them.
    ///
    /// # Panics
    /// Unless both have rank 2, or both rank 3.
    #[track_caller]
    pub fn matmul(self, other: Self) -> Self {
        let def = match (self.rank(), other.rank()) {
            (2, 2) => linalg::Matmul::DEF,
            (3, 3) => linalg::BatchMatmul::DEF,
            (left, right) => panic!("tensors of rank {left} and {right} have no matrix product"),
        };
        let (mut sizes, last) = (self.sizes(), self.rank() - 1);
        self.body.tensor_from(|b| {
            sizes[last] = b.size(other.value, last);
            let zero = b.const_bits(T::TYPE, 0);
            let zeros = filled(b, &sizes, zero);
            let product = b.named(def, &[self.value, other.value], zeros, &[]);
            b.result(product, 0)
        })
    }
}

macro_rules! operators {
    ($($operator:ident $method:ident),*) => {$(
        impl<'k, T: Number> ops::$operator for Tensor<'k, T> {
            type Output = Self;
            #[track_caller]
            fn $method(self, rhs: Self) -> Self {
                self.zip(rhs, ops::$operator::$method)
            }
        }
    )*};
}

operators!(Add add, Sub sub, Mul mul, Div div);
