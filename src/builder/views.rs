//! Arrays with any offset and strides: parts and transposes of others, made with no copy.

use spirula_dialects::memref::{self, MemRefBuild};
use spirula_dialects::shapes::{Mixed, Slice};
use spirula_ir::{AffineExpr, AffineMap, Builder, DYNAMIC, Module, Type, Value};

use super::control::values_of;
use super::{Body, Buf, Element, Indices};

/// How the elements of a [`Buf`] lie: [`RowMajor`] or [`AnyStrides`].
pub trait Layout: Copy {
    #[doc(hidden)]
    fn memref_type(m: &mut Module, element: Type, rank: usize) -> Type;
}

/// The elements follow each other, so that the compiler knows which are neighbours.
#[derive(Clone, Copy, Debug)]
pub struct RowMajor;

/// The offset and the strides are known only at run time.
#[derive(Clone, Copy, Debug)]
pub struct AnyStrides;

impl Layout for RowMajor {
    fn memref_type(m: &mut Module, element: Type, rank: usize) -> Type {
        m.memref_type(&vec![DYNAMIC; rank], element, None, None)
    }
}

impl Layout for AnyStrides {
    fn memref_type(m: &mut Module, element: Type, rank: usize) -> Type {
        let like = RowMajor::memref_type(m, element, rank);
        memref::dynamic_type(m, like, rank)
    }
}

/// An array with any offset and strides.
pub type Strided<'k, T, const RANK: usize = 1> = Buf<'k, T, RANK, AnyStrides>;

impl Body {
    /// Takes an array with any offset and strides as the next argument, such as a transposed `View`.
    #[track_caller]
    pub fn strided<T: Element, const RANK: usize>(&self) -> Strided<'_, T, RANK> {
        self.array_argument()
    }
}

impl<'k, T: Element, const RANK: usize, L: Layout> Buf<'k, T, RANK, L> {
    /// The same elements, for a callee or a kernel that takes any strides.
    #[track_caller]
    pub fn strided(self) -> Strided<'k, T, RANK> {
        self.view(|_| self.memref)
    }

    /// The part that has these sizes, from `start` on.
    #[track_caller]
    pub fn slice(self, start: impl Indices<'k, RANK>, sizes: impl Indices<'k, RANK>) -> Strided<'k, T, RANK> {
        let lists = [values_of(start.into_indices(self.body)), values_of(sizes.into_indices(self.body))];
        let [start, sizes] = lists.map(|list| list.into_iter().map(Mixed::Dynamic).collect());
        self.view(|b| Slice::contiguous(start, sizes).subview(b, self.memref, &[false; RANK]))
    }

    /// The same elements, where dimension `n` is this array's dimension `order[n]`.
    ///
    /// # Panics
    /// If `order` does not name each dimension once.
    #[track_caller]
    pub fn transpose(self, order: [usize; RANK]) -> Strided<'k, T, RANK> {
        let (permutation, source) = (permutation(&order, RANK), self.strided().memref);
        self.view(|b| memref::Transpose::build(b, source, permutation, b.ty(source)).result(b))
    }

    #[track_caller]
    fn view(self, build: impl FnOnce(&mut Builder) -> Value) -> Strided<'k, T, RANK> {
        self.body.memref(|b| {
            let view = build(b);
            let like = b.ty(view);
            let ty = memref::dynamic_type(b, like, RANK);
            b.memref_cast(view, ty)
        })
    }
}

#[track_caller]
pub(super) fn permutation(order: &[usize], rank: usize) -> AffineMap {
    let is_permutation = order.len() == rank && (0..rank).all(|dimension| order.contains(&dimension));
    assert!(is_permutation, "{order:?} is no order of {rank} dimensions");
    dimensions(rank, order.iter().copied())
}

/// The map that picks these of `rank` indices.
pub(super) fn dimensions(rank: usize, picked: impl IntoIterator<Item = usize>) -> AffineMap {
    AffineMap::new(rank as u32, 0, picked.into_iter().map(|dimension| AffineExpr::Dim(dimension as u32)))
}
