//! Vectors, memrefs and tensors.

use smallvec::SmallVec;

use super::{Type, TypeData};
use crate::{Attr, AttrData, Module};

/// Stands for a size, stride or offset that is known only at run time.
pub const DYNAMIC: i64 = i64::MIN;

/// A short list of integers.
pub type Ints = SmallVec<[i64; 4]>;

/// The size of each dimension, outermost first; some may be [`DYNAMIC`].
pub type Shape = Ints;

/// `vector<2x[4]xf32>`
#[derive(Clone, PartialEq, Eq, Hash, Debug)]
pub struct VectorType {
    /// The sizes, all positive. Empty for rank 0.
    pub shape: Shape,
    /// Bit `n` is set if dimension `n` is scalable.
    pub scalable: u64,
    /// The type of the lanes.
    pub element: Type,
}

impl VectorType {
    /// Whether a dimension's size is a multiple of the one written.
    pub fn is_scalable_dim(&self, dim: usize) -> bool {
        dim < 64 && self.scalable >> dim & 1 != 0
    }

    /// The number of lanes; `i64::MAX` if it is more than that.
    pub fn lanes(&self) -> i64 {
        self.shape.iter().fold(1, |lanes, &size| lanes.saturating_mul(size))
    }
}

/// `memref<?x4xf32, layout, space>`
#[derive(Clone, PartialEq, Eq, Hash, Debug)]
pub struct MemRefType {
    /// The sizes.
    pub shape: Shape,
    /// The type of the elements.
    pub element: Type,
    /// A strided layout or an affine map; `None` for the identity, which is row-major.
    pub layout: Option<Attr>,
    /// The memory space; `None` for the default.
    pub space: Option<Attr>,
}

/// `tensor<?x4xf32, encoding>`
#[derive(Clone, PartialEq, Eq, Hash, Debug)]
pub struct TensorType {
    /// The sizes.
    pub shape: Shape,
    /// The type of the elements.
    pub element: Type,
    /// Any attribute.
    pub encoding: Option<Attr>,
}

impl Module {
    /// A vector of a fixed shape.
    pub fn vector_type(&mut self, shape: &[i64], element: Type) -> Type {
        self.intern_type(TypeData::Vector(VectorType { shape: shape.into(), scalable: 0, element }))
    }

    /// A tensor with no encoding.
    pub fn tensor_type(&mut self, shape: &[i64], element: Type) -> Type {
        self.intern_type(TypeData::Tensor(TensorType { shape: shape.into(), element, encoding: None }))
    }

    /// A ranked memref. An identity map and memory space 0 count as none.
    pub fn memref_type(&mut self, shape: &[i64], element: Type, layout: Option<Attr>, space: Option<Attr>) -> Type {
        let layout = layout.filter(|&it| !matches!(self.attr_data(it), AttrData::AffineMap(map) if map.is_identity()));
        let space = self.without_default_space(space);
        self.intern_type(TypeData::MemRef(MemRefType { shape: shape.into(), element, layout, space }))
    }

    /// `memref<*xT, space>`
    pub fn unranked_memref_type(&mut self, element: Type, space: Option<Attr>) -> Type {
        let space = self.without_default_space(space);
        self.intern_type(TypeData::UnrankedMemRef { element, space })
    }

    fn without_default_space(&self, space: Option<Attr>) -> Option<Attr> {
        space.filter(|&space| self.as_int(space) != Some(0))
    }

    /// The description of a vector type.
    #[inline]
    pub fn as_vector(&self, ty: Type) -> Option<&VectorType> {
        if let TypeData::Vector(vector) = self.type_data(ty) { Some(vector) } else { None }
    }

    /// The description of a ranked memref type.
    #[inline]
    pub fn as_memref(&self, ty: Type) -> Option<&MemRefType> {
        if let TypeData::MemRef(memref) = self.type_data(ty) { Some(memref) } else { None }
    }

    /// Whether the type is a memref, ranked or not.
    #[inline]
    pub fn is_memref(&self, ty: Type) -> bool {
        matches!(self.type_data(ty), TypeData::MemRef(_) | TypeData::UnrankedMemRef { .. })
    }

    /// Whether it is a ranked memref with the identity layout.
    pub fn is_row_major(&self, ty: Type) -> bool {
        self.as_memref(ty).is_some_and(|memref| memref.layout.is_none())
    }

    /// Whether it is a memref with the identity layout and no dynamic size.
    pub fn is_static_row_major(&self, ty: Type) -> bool {
        self.as_memref(ty).is_some_and(|memref| memref.layout.is_none() && !memref.shape.contains(&DYNAMIC))
    }

    /// Whether the type is a tensor, ranked or not.
    #[inline]
    pub fn is_tensor(&self, ty: Type) -> bool {
        matches!(self.type_data(ty), TypeData::Tensor(_) | TypeData::UnrankedTensor { .. })
    }

    /// The memory space of a memref, unless it is the default.
    pub fn memory_space(&self, ty: Type) -> Option<Attr> {
        match self.type_data(ty) {
            TypeData::MemRef(MemRefType { space, .. }) | TypeData::UnrankedMemRef { space, .. } => *space,
            _ => None,
        }
    }

    /// The sizes of a vector, or of a ranked memref or tensor.
    #[inline]
    pub fn shape(&self, ty: Type) -> Option<&[i64]> {
        match self.type_data(ty) {
            TypeData::Vector(VectorType { shape, .. })
            | TypeData::MemRef(MemRefType { shape, .. })
            | TypeData::Tensor(TensorType { shape, .. }) => Some(shape),
            _ => None,
        }
    }

    /// The number of elements, if the shape is static and the number fits.
    pub fn element_count(&self, ty: Type) -> Option<i64> {
        self.shape(ty)?.iter().try_fold(1i64, |count, &size| count.checked_mul(size).filter(|_| size != DYNAMIC))
    }

    /// The element type of a vector, memref or tensor; any other type is its own.
    #[inline]
    pub fn element_type(&self, ty: Type) -> Type {
        match self.type_data(ty) {
            TypeData::Vector(VectorType { element, .. })
            | TypeData::MemRef(MemRefType { element, .. })
            | TypeData::Tensor(TensorType { element, .. })
            | TypeData::UnrankedMemRef { element, .. }
            | TypeData::UnrankedTensor { element } => *element,
            _ => ty,
        }
    }

    /// The type of the same shape with another element type; for an unshaped type, `element`.
    #[inline]
    pub fn with_element_type(&mut self, ty: Type, element: Type) -> Type {
        if self.element_type(ty) == ty { element } else { self.reshape_element(ty, element) }
    }

    fn reshape_element(&mut self, ty: Type, new: Type) -> Type {
        let mut data = self.type_data(ty).clone();
        if let TypeData::Vector(VectorType { element, .. })
        | TypeData::MemRef(MemRefType { element, .. })
        | TypeData::Tensor(TensorType { element, .. })
        | TypeData::UnrankedMemRef { element, .. }
        | TypeData::UnrankedTensor { element } = &mut data
        {
            *element = new;
        }
        self.intern_type(data)
    }

    /// Whether two types could have the same shape at run time. Two unshaped types do.
    pub fn shapes_agree(&self, a: Type, b: Type) -> bool {
        let scalable = |ty| self.as_vector(ty).map_or(0, |vector| vector.scalable);
        let sizes_agree = |(&a, &b): (&i64, &i64)| a == b || a == DYNAMIC || b == DYNAMIC;
        match (self.shape(a), self.shape(b)) {
            (Some(x), Some(y)) => x.len() == y.len() && x.iter().zip(y).all(sizes_agree) && scalable(a) == scalable(b),
            _ => (self.element_type(a) == a) == (self.element_type(b) == b),
        }
    }
}
