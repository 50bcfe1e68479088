//! Whole arrays as values. The compiler fuses the ops on them, plans their memory, and makes loops or kernels of them.

mod compute;

use std::marker::PhantomData;

use spirula_dialects::arith;
use spirula_dialects::linalg::LinalgBuild;
use spirula_dialects::shapes::{Mixed, MixedList, Slice};
use spirula_dialects::tensor::TensorBuild;
use spirula_ir::{Builder, DYNAMIC, Ints, Module, Type, Value, Values};

use super::{Body, Carried, Element, Host, IntoVal, Val};

/// An array of `T` that never changes: each op on it gives another.
///
/// Its rank is known while the function is built, so a method panics if it is given a dimension that the tensor lacks.
/// Sizes that do not fit are an error when the module is compiled, or a fault when it runs.
#[derive(Clone, Copy)]
pub struct Tensor<'k, T> {
    body: &'k Body,
    value: Value,
    element: PhantomData<T>,
}

/// A size or a position: a Rust number, which the compiler can count on, or a value.
#[derive(Clone, Copy)]
pub struct Size<'k>(Mixed, PhantomData<&'k Body>);

impl From<usize> for Size<'_> {
    fn from(size: usize) -> Self {
        Self(Mixed::Static(static_size(size)), PhantomData)
    }
}

impl<'k> From<Val<'k, usize>> for Size<'k> {
    fn from(size: Val<'k, usize>) -> Self {
        Self(Mixed::Dynamic(size.value), PhantomData)
    }
}

/// A size beyond this is refused as too large, and must not pass for a negative one.
fn static_size(size: usize) -> i64 {
    size.try_into().unwrap_or(i64::MAX)
}

fn mixed<'k>(sizes: impl IntoIterator<Item = impl Into<Size<'k>>>) -> MixedList {
    sizes.into_iter().map(|size| size.into().0).collect()
}

impl<'k, T: Element> Carried<'k> for Tensor<'k, T> {
    fn append_to(self, values: &mut Values) {
        values.push(self.value);
    }
    fn append_types(_: &mut Module, types: &mut Vec<Option<Type>>) {
        types.push(None);
    }
    fn take_from(body: &'k Body, values: &mut dyn Iterator<Item = Value>) -> Self {
        Tensor { body, value: values.next().expect("one Rust type describes both sides"), element: PhantomData }
    }
}

impl Body {
    #[track_caller]
    fn tensor_from<T>(&self, build: impl FnOnce(&mut Builder) -> Value) -> Tensor<'_, T> {
        Tensor { body: self, value: self.build(build), element: PhantomData }
    }
}

impl Host {
    /// Takes a tensor as the next argument. A size of `None` is known only at run time.
    #[track_caller]
    pub fn tensor<T: Element>(&self, shape: impl IntoIterator<Item = impl Into<Option<usize>>>) -> Tensor<'_, T> {
        let shape: Ints = shape.into_iter().map(|size| size.into().map_or(DYNAMIC, static_size)).collect();
        self.tensor_from(|b| {
            let ty = b.tensor_type(&shape, T::TYPE);
            self.add_argument(b, ty)
        })
    }

    /// A tensor of these elements, in row-major order.
    ///
    /// # Panics
    /// If they do not fill the shape.
    #[track_caller]
    pub fn constant_tensor<T: Element>(&self, shape: &[usize], elements: &[T]) -> Tensor<'_, T> {
        let count = shape.iter().fold(1usize, |count, &size| count.saturating_mul(size));
        assert!(count == elements.len(), "{} elements do not have the shape {shape:?}", elements.len());
        self.tensor_from(|b| {
            let ty = b.tensor_type(&shape.iter().copied().map(static_size).collect::<Ints>(), T::TYPE);
            let dense = b.dense_attr(ty, elements.iter().map(|element| element.bits()));
            arith::materialize(b, dense, ty).expect("it has that type")
        })
    }

    /// A tensor whose elements are all `value`.
    #[track_caller]
    pub fn full<'k, T: Element>(
        &'k self,
        sizes: impl IntoIterator<Item = impl Into<Size<'k>>>,
        value: impl IntoVal<'k, T>,
    ) -> Tensor<'k, T> {
        let (sizes, value) = (mixed(sizes), value.into_val(self).value);
        self.tensor_from(|b| filled(b, &sizes, value))
    }
}

fn filled(b: &mut Builder, sizes: &[Mixed], value: Value) -> Value {
    let empty = b.empty(sizes, b.ty(value));
    b.fill(value, empty)
}

impl<'k, T: Element> Tensor<'k, T> {
    /// The value in the IR, for [`Body::raw`].
    pub fn raw(self) -> Value {
        self.value
    }

    /// The size of each dimension, where it is known already.
    pub fn shape(self) -> Vec<Option<usize>> {
        let m = &self.body.state.borrow().module;
        m.shape(m.ty(self.value)).into_iter().flatten().map(|&size| size.try_into().ok()).collect()
    }

    /// The number of dimensions.
    pub fn rank(self) -> usize {
        self.shape().len()
    }

    /// The size of a dimension, counted from the outermost.
    #[track_caller]
    pub fn size(self, dimension: usize) -> Val<'k, usize> {
        self.expect_dimension(dimension);
        self.body.value(|b| b.size(self.value, dimension).value(b))
    }

    #[track_caller]
    fn expect_dimension(self, dimension: usize) {
        assert!(dimension < self.rank(), "a tensor of rank {} has no dimension {dimension}", self.rank());
    }

    /// Reads the element that has an index in each dimension.
    #[track_caller]
    pub fn get(self, at: impl IntoIterator<Item = impl Into<Size<'k>>>) -> Val<'k, T> {
        let at = mixed(at);
        self.body.value(|b| {
            let at: Values = at.iter().map(|index| index.value(b)).collect();
            b.extract(self.value, &at)
        })
    }

    /// The part that has `length` positions along one dimension, from `start` on.
    #[track_caller]
    pub fn slice(self, dimension: usize, start: impl Into<Size<'k>>, length: impl Into<Size<'k>>) -> Self {
        self.expect_dimension(dimension);
        let (start, length, rank) = (start.into().0, length.into().0, self.rank());
        self.body.tensor_from(|b| {
            let mut slice = Slice::contiguous(MixedList::from_elem(0.into(), rank), b.sizes(self.value));
            (slice.offsets[dimension], slice.sizes[dimension]) = (start, length);
            b.extract_slice(self.value, &slice, &vec![false; rank])
        })
    }

    /// The same elements, in row-major order, under other sizes.
    #[track_caller]
    pub fn reshape(self, sizes: impl IntoIterator<Item = impl Into<Size<'k>>>) -> Self {
        let (sizes, rank) = (mixed(sizes), self.rank());
        let whole = |rank: usize| std::array::from_fn::<_, 1, _>(|_| 0..rank);
        self.body.tensor_from(|b| {
            let flat = match rank {
                0 => b.expand_shape(self.value, &[], &[1.into()]),
                1 => self.value,
                _ => b.collapse_shape(self.value, &whole(rank)),
            };
            // A last dimension of size 1 gives the expansion something to split, which checks the number of elements.
            let padded: MixedList =
                sizes.iter().copied().chain([1.into(), 1.into()]).take(sizes.len().max(2)).collect();
            let expanded = b.expand_shape(flat, &whole(padded.len()), &padded);
            match sizes.len() {
                0 => b.collapse_shape(expanded, &[]),
                1 => b.collapse_shape(expanded, &whole(2)),
                _ => expanded,
            }
        })
    }
}
