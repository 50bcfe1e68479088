//! The `vector` dialect: values of many lanes, in any number of dimensions.

mod access;
mod arrange;
mod build;
mod combining;
mod contract;
mod elements;
mod fold;
mod lanes;
mod mask;
mod print;
mod reduce;
mod shape;
mod slice;
mod transfer;

use spirula_ir::prelude::*;

pub use self::access::*;
pub use self::arrange::*;
pub use self::build::VectorBuild;
pub use self::combining::CombiningKind;
pub use self::contract::*;
pub use self::elements::*;
pub use self::lanes::{Lane, LaneMap};
pub use self::mask::*;
pub use self::print::*;
pub use self::reduce::*;
pub use self::shape::{lane_count, positions, shape_of};
pub use self::slice::*;
pub use self::transfer::*;

/// The dialect's ops and attributes.
pub static DIALECT: Dialect = Dialect {
    ops: &[
        access::OPS,
        arrange::OPS,
        contract::OPS,
        elements::OPS,
        mask::OPS,
        print::OPS,
        reduce::OPS,
        slice::OPS,
        transfer::OPS,
    ],
    enums: &[CombiningKind::DEF, IteratorType::DEF, Punctuation::DEF],
    constant: Some(crate::arith::materialize),
    ..Dialect::new("vector")
};
