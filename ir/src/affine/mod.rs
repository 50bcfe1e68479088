//! Affine maps and integer sets. They are plain values, cheap to clone, that need no module.

mod expr;

use std::sync::Arc;

pub use self::expr::{AffineExpr, AffineOp};

/// `(d0, d1)[s0] -> (d0 + s0, d1)`
#[derive(Clone, PartialEq, Eq, Hash, Debug)]
pub struct AffineMap {
    /// The number of dimensions.
    pub dims: u32,
    /// The number of symbols.
    pub symbols: u32,
    /// The expression of each result.
    pub results: Arc<[AffineExpr]>,
}

impl AffineMap {
    /// A map from its parts.
    pub fn new(dims: u32, symbols: u32, results: impl IntoIterator<Item = AffineExpr>) -> AffineMap {
        AffineMap { dims, symbols, results: results.into_iter().collect() }
    }

    /// `(d0, d1) -> (d0, d1)`
    pub fn identity(dims: u32) -> AffineMap {
        AffineMap::new(dims, 0, (0..dims).map(AffineExpr::Dim))
    }

    /// `() -> (value)`
    pub fn constant(value: i64) -> AffineMap {
        AffineMap::new(0, 0, [AffineExpr::Constant(value)])
    }

    /// The number of operands that it takes: dimensions, then symbols.
    pub fn inputs(&self) -> usize {
        self.dims as usize + self.symbols as usize
    }

    /// Whether each result is the dimension at its position, and each dimension has one.
    pub fn is_identity(&self) -> bool {
        self.results.iter().cloned().eq((0..self.dims).map(AffineExpr::Dim))
    }

    /// The only result, if it is a constant.
    pub fn as_constant(&self) -> Option<i64> {
        if let [only] = &*self.results { only.as_constant() } else { None }
    }

    /// The results for these inputs; `None` on overflow or a divisor that is not positive.
    pub fn evaluate(&self, inputs: &[i64]) -> Option<crate::Ints> {
        let (dims, symbols) = inputs.split_at_checked(self.dims as usize)?;
        self.results.iter().map(|result| result.evaluate(dims, symbols)).collect()
    }
}

/// `(d0)[s0] : (d0 - s0 >= 0, d0 == 0)`
#[derive(Clone, PartialEq, Eq, Hash, Debug)]
pub struct IntegerSet {
    /// The inputs, and one expression for each constraint.
    pub map: AffineMap,
    /// For each constraint, whether it is `== 0` rather than `>= 0`.
    pub is_equality: Arc<[bool]>,
}
