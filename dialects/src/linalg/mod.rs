//! The `linalg` dialect: loop nests over whole tensors or memrefs.
//!
//! Nearly all its ops have one [`Structured`] form: an indexing map for each operand, a type for each loop, and a body
//! that works on one element of each operand. [`Generic`] spells that form out. A named op, such as `linalg.matmul`,
//! is a row of a table that gives it. Only [`Softmax`], [`Pack`], [`UnPack`] and the Winograd ops stand apart.

mod attrs;
mod build;
mod canonicalize;
mod formula;
mod generic;
mod named;
mod packing;
mod payload;
mod shorthands;
mod structured;
mod syntax;
mod table;
mod whole;

use spirula_ir::prelude::*;

pub use self::attrs::*;
pub use self::build::LinalgBuild;
pub use self::generic::*;
pub use self::named::*;
pub use self::packing::*;
pub use self::shorthands::*;
pub use self::structured::{Iterators, Mismatch, Structured, element_of};
pub use self::whole::*;
use crate::shapes::are_distinct_dims;

/// The `linalg` dialect.
pub static DIALECT: Dialect = Dialect {
    ops: &[generic::OPS, named::OPS, packing::OPS, shorthands::OPS, table::OPS, whole::OPS],
    enums: &[ElementwiseKind::DEF, IteratorType::DEF, TypeFn::DEF],
    constant: Some(crate::complex::materialize),
    ..Dialect::new("linalg")
};

/// The map from `loops` counters to those at `dims`.
pub fn projection(loops: usize, dims: impl IntoIterator<Item = usize>) -> AffineMap {
    AffineMap::new(loops as u32, 0, dims.into_iter().map(|dim| AffineExpr::Dim(dim as u32)))
}

/// The counter that each result of a map is, if each is one and no two are the same.
pub fn projected_dims(map: &AffineMap) -> Option<Vec<usize>> {
    let dims: Ints = map.results.iter().map(|result| result.as_dim().map(i64::from)).collect::<Option<_>>()?;
    are_distinct_dims(&dims, map.dims as usize).then(|| dims.iter().map(|&dim| dim as usize).collect())
}
