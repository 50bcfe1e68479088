//! Reduces the `vector` dialect to the few ops on 1-D vectors that a target has.
//!
//! It takes three steps. `lower_accesses` leaves only 1-D loads and stores, which bounds checks
//! and flat buffers understand. The rules turn what computes into elementwise ops and ops that move
//! lanes. `split` then cuts every vector into pieces that the target has, which makes most moves
//! of lanes vanish.

mod access;
mod assemble;
mod bits;
mod limits;
mod masks;
mod positions;
mod print;
mod products;
mod reductions;
mod rows;
mod scalarize;
mod split;
mod transfer;

use spirula_dialects::{arith, math, vector};
use spirula_ir::prelude::*;

pub(crate) use self::access::lower_accesses;
pub use self::limits::{MAX_LANES, MAX_PIECES, MAX_PRODUCTS};
pub(crate) use self::masks::lanes_below;
pub(crate) use self::print::print_with_formats;
pub(crate) use self::reductions::reduce_by_halves;
pub(crate) use self::rows::{lanes_of, with_lanes};
pub(crate) use self::scalarize::scalarize;
pub(crate) use self::split::split;
use super::{Rule, Support};

/// The vectors that a target has.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum VectorSupport {
    /// 1-D vectors of any length, with loads, stores, reductions and bitcasts.
    AnyLength,
    /// 1-D vectors of two to this many lanes, with elementwise ops and ops that move lanes.
    UpTo(usize),
}

impl VectorSupport {
    /// What the code generator for the CPU takes.
    pub const CPU: VectorSupport = VectorSupport::AnyLength;
    /// What every SPIR-V target has.
    pub const SPIRV: VectorSupport = VectorSupport::UpTo(4);
    /// No vectors at all.
    pub const SCALAR: VectorSupport = VectorSupport::UpTo(1);

    /// Whether the target has vectors of this shape.
    fn has_shape(self, shape: &[i64]) -> bool {
        match (self, shape) {
            (VectorSupport::AnyLength, [_]) => true,
            (VectorSupport::UpTo(most), &[lanes]) => (2..=most).contains(&(lanes as usize)),
            _ => false,
        }
    }
}

pub(super) fn rule(kind: OpKind) -> Option<Rule> {
    Some(match kind {
        vector::Contraction::KIND | vector::OuterProduct::KIND | vector::MultiDimReduction::KIND => unmasked,
        vector::Reduction::KIND => reductions::reduction,
        vector::Scan::KIND => reductions::scan,
        vector::CreateMask::KIND => masks::create_mask,
        vector::ConstantMask::KIND => masks::constant_mask,
        vector::Extract::KIND => positions::extract,
        vector::Insert::KIND => positions::insert,
        vector::Broadcast::KIND
        | vector::Deinterleave::KIND
        | vector::ExtractStridedSlice::KIND
        | vector::InsertStridedSlice::KIND
        | vector::Interleave::KIND
        | vector::ShapeCast::KIND
        | vector::ToElements::KIND
        | vector::Transpose::KIND => assemble::move_lanes,
        vector::BitCast::KIND => bits::bitcast,
        vector::Print::KIND => print::print,
        vector::Fma::KIND => fma,
        vector::Step::KIND => step,
        _ => return None,
    })
}

/// The result of an op that combines lanes, of which only those that `mask` sets take part.
fn combination(b: &mut Builder, op: Op, mask: Option<Value>) -> Result<Value> {
    match b.kind(op) {
        vector::Contraction::KIND => products::contraction(b, vector::Contraction(op), mask),
        vector::OuterProduct::KIND => products::outer_product(b, vector::OuterProduct(op), mask),
        vector::MultiDimReduction::KIND => reductions::multi_reduction(b, vector::MultiDimReduction(op), mask),
        _ => reductions::masked_reduction(b, vector::Reduction(op), mask),
    }
}

/// Ends a rule that has built the value of an op's only result.
fn replaced(b: &mut Builder, op: Op, value: Value) -> Result<bool> {
    b.replace(op, &[value]);
    Ok(true)
}

fn unmasked(b: &mut Builder, op: Op, _: &Support) -> Result<bool> {
    let value = combination(b, op, None)?;
    replaced(b, op, value)
}

fn fma(b: &mut Builder, op: Op, _: &Support) -> Result<bool> {
    let fma = vector::Fma(op);
    let value = math::Fma::build(b, fma.lhs(b), fma.rhs(b), fma.acc(b)).result(b);
    replaced(b, op, value)
}

fn step(b: &mut Builder, op: Op, _: &Support) -> Result<bool> {
    let value = lane_numbers(b, b.ty(b.result(op, 0)));
    replaced(b, op, value)
}

/// The constant 0, 1, 2 and so on, of a vector type.
fn lane_numbers(b: &mut Builder, ty: Type) -> Value {
    let count = vector::lane_count(b, ty) as u128;
    let numbers = b.dense_attr(ty, 0..count);
    constant(b, numbers)
}

fn constant(b: &mut Builder, value: Attr) -> Value {
    arith::Constant::build(b, value).result(b)
}
