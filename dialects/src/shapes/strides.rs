//! The offset and strides that a memref's type implies.

use spirula_ir::{AffineExpr, AffineOp, Attr, AttrData, DYNAMIC, Ints, Module, Type};

/// A layout in which the element at `i, j, ...` lies at `offset + i * strides[0] + j * strides[1] + ...`.
/// Each number may be [`DYNAMIC`].
#[derive(Clone, PartialEq, Eq, Debug)]
pub struct Strides {
    /// The position of the first element.
    pub offset: i64,
    /// For each dimension, the distance between neighbours.
    pub strides: Ints,
}

impl Strides {
    /// The `strided<...>` attribute.
    pub fn into_attr(self, m: &mut Module) -> Attr {
        m.intern_attr(AttrData::Strided { offset: self.offset, strides: self.strides })
    }

    /// Adds `factor * term`; `None` if the term is not linear in the dimensions.
    fn add_term(&mut self, term: &AffineExpr, factor: i64) -> Option<()> {
        let number = |expr: &AffineExpr| expr.as_constant().unwrap_or(DYNAMIC);
        if let Some(dim) = term.as_dim() {
            let stride = self.strides.get_mut(dim as usize)?;
            *stride = plus(*stride, factor);
        } else if let Some((lhs, rhs)) = term.as_binary(AffineOp::Add) {
            self.add_term(lhs, factor)?;
            self.add_term(rhs, factor)?;
        } else if term.is_symbolic() {
            self.offset = plus(self.offset, times(number(term), factor));
        } else {
            let (lhs, rhs) = term.as_binary(AffineOp::Mul)?;
            let (scale, rest) = if rhs.is_symbolic() { (rhs, lhs) } else { (lhs, rhs) };
            self.add_term(rest, times(factor, number(scale)))?;
        }
        Some(())
    }
}

/// The layout of a ranked memref, unless it is an affine map that no strides describe.
pub fn strides(m: &Module, ty: Type) -> Option<Strides> {
    let memref = m.as_memref(ty)?;
    match memref.layout.map(|layout| m.attr_data(layout)) {
        None => Some(Strides { offset: 0, strides: row_major_strides(&memref.shape) }),
        Some(AttrData::Strided { offset, strides }) => Some(Strides { offset: *offset, strides: strides.clone() }),
        Some(AttrData::AffineMap(map)) if map.results.len() == 1 => {
            let mut layout = Strides { offset: 0, strides: Ints::from_elem(0, memref.shape.len()) };
            layout.add_term(&map.results[0], 1).map(|()| layout)
        }
        Some(_) => None,
    }
}

/// The strides of the identity layout. As in MLIR, those outside an empty dimension are dynamic.
pub fn row_major_strides(shape: &[i64]) -> Ints {
    let mut strides = Ints::from_elem(1, shape.len());
    for dim in (1..shape.len()).rev() {
        strides[dim - 1] = if shape[dim] > 0 { times(strides[dim], shape[dim]) } else { DYNAMIC };
    }
    strides
}

/// The sum; [`DYNAMIC`] if either number is, or on overflow.
pub fn plus(a: i64, b: i64) -> i64 {
    a.checked_add(b).filter(|_| a != DYNAMIC && b != DYNAMIC).unwrap_or(DYNAMIC)
}

/// The product; 0 if either number is, else [`DYNAMIC`] if either is, or on overflow.
pub fn times(a: i64, b: i64) -> i64 {
    a.checked_mul(b).unwrap_or(DYNAMIC)
}
