//! Conversions between types of number.

use std::cmp::Ordering;

use spirula_ir::prelude::*;

use super::{FastMath, Overflow, RoundingMode, canonicalize};
use crate::eval::fold;

const INDEX_CASTABLE: TypeConstraint =
    TypeConstraint::new("a signless integer or index, or a container of them", |m, ty| {
        is_ranked_if_memref(m, ty) && (INT_OR_INDEX.accepts)(m, m.element_type(ty))
    });

const BITCASTABLE: TypeConstraint =
    TypeConstraint::new("a signless integer or float, or a container of them", |m, ty| {
        is_ranked_if_memref(m, ty) && (m.is_signless(m.element_type(ty)) || m.is_float(m.element_type(ty)))
    });

fn is_ranked_if_memref(m: &Module, ty: Type) -> bool {
    !matches!(m.type_data(ty), TypeData::UnrankedMemRef { .. })
}

/// Declares a list of casts that have no attributes.
macro_rules! casts {
    ($list:ident; $($(#[$doc:meta])* $op:ident = $name:literal: $from:ident -> $to:ident, $verify:ident;)*) => {
        ops! {
            $list;
            $($(#[$doc])* $op = $name (input: $from) -> (out: $to)
                { traits: PURE | ELEMENTWISE | SAME_SHAPE, syntax: "$input attr-dict `:` type($input) `to` type($out)",
                  verify: $verify, fold: fold, canonicalize: canonicalize })*
        }
    };
}

casts! {
    PLAIN;

    /// The operand with zeros added above it.
    ExtUI = "arith.extui": SIGNLESS_LIKE -> SIGNLESS_LIKE, verify_widens;
    /// The operand with its sign repeated above it.
    ExtSI = "arith.extsi": SIGNLESS_LIKE -> SIGNLESS_LIKE, verify_widens;
    /// The float nearest to an unsigned integer.
    UIToFP = "arith.uitofp": SIGNLESS_LIKE -> FLOAT_LIKE, verify_shape;
    /// The float nearest to a signed integer.
    SIToFP = "arith.sitofp": SIGNLESS_LIKE -> FLOAT_LIKE, verify_shape;
    /// A float rounded toward zero, as an unsigned integer; poison if that does not fit.
    FPToUI = "arith.fptoui": FLOAT_LIKE -> SIGNLESS_LIKE, verify_shape;
    /// A float rounded toward zero, as a signed integer; poison if that does not fit.
    FPToSI = "arith.fptosi": FLOAT_LIKE -> SIGNLESS_LIKE, verify_shape;
    /// An integer as `index`, or the reverse: cut short, or extended with its sign.
    IndexCast = "arith.index_cast": INDEX_CASTABLE -> INDEX_CASTABLE, verify_index_cast;
    /// An integer as `index`, or the reverse: cut short, or extended with zeros.
    IndexCastUI = "arith.index_castui": INDEX_CASTABLE -> INDEX_CASTABLE, verify_index_cast;
    /// The same bits, as another type.
    Bitcast = "arith.bitcast": BITCASTABLE -> BITCASTABLE, verify_bitcast;
}

ops! {
    FLAGGED;

    /// The low bits of the operand.
    TruncI = "arith.trunci" (input: SIGNLESS_LIKE) -> (out: SIGNLESS_LIKE)
        defaults(overflow = "overflowFlags": Overflow = Overflow::NONE)
        { traits: PURE | ELEMENTWISE | SAME_SHAPE,
          syntax: "$input (`overflow` `` $overflow^)? attr-dict `:` type($input) `to` type($out)",
          verify: verify_narrows, fold: fold, canonicalize: canonicalize }

    /// The same number in a wider format.
    ExtF = "arith.extf" (input: FLOAT_LIKE) -> (out: FLOAT_LIKE) optional(fastmath: FastMath)
        { traits: PURE | ELEMENTWISE | SAME_SHAPE,
          syntax: "$input (`fastmath` `` $fastmath^)? attr-dict `:` type($input) `to` type($out)",
          verify: verify_widens, fold: fold }

    /// The operand rounded to a narrower format.
    TruncF = "arith.truncf" (input: FLOAT_LIKE) -> (out: FLOAT_LIKE) optional(roundingmode: RoundingMode, fastmath: FastMath)
        { traits: PURE | ELEMENTWISE | SAME_SHAPE,
          syntax: "$input ($roundingmode^)? (`fastmath` `` $fastmath^)? attr-dict `:` type($input) `to` type($out)",
          verify: verify_narrows, fold: fold }

    /// The operand in a wider format, times the power of two that `scale`'s exponent gives.
    ScalingExtF = "arith.scaling_extf" (input: FLOAT_LIKE, scale: FLOAT_LIKE) -> (out: FLOAT_LIKE) optional(fastmath: FastMath)
        { traits: PURE | ELEMENTWISE,
          syntax: "$input `,` $scale (`fastmath` `` $fastmath^)? attr-dict `:` type($input) `,` type($scale) `to` type($out)",
          verify: verify_widens, fold: fold }

    /// The operand divided by the power of two that `scale`'s exponent gives, rounded to a narrower format.
    ScalingTruncF = "arith.scaling_truncf" (input: FLOAT_LIKE, scale: FLOAT_LIKE) -> (out: FLOAT_LIKE)
        optional(roundingmode: RoundingMode, fastmath: FastMath)
        { traits: PURE | ELEMENTWISE,
          syntax: "$input `,` $scale ($roundingmode^)? (`fastmath` `` $fastmath^)? attr-dict \
                   `:` type($input) `,` type($scale) `to` type($out)",
          verify: verify_narrows, fold: fold }
}

fn end_types(m: &Module, op: Op) -> (Type, Type) {
    (m.ty(m.operand(op, 0)), m.ty(m.result(op, 0)))
}

/// Refuses a cast unless `is_allowed`, and one between different kinds of container.
pub(crate) fn verify_cast(m: &Module, op: Op, is_allowed: bool) -> Result<()> {
    let (from, to) = end_types(m, op);
    let same_container =
        || m.is_memref(from) == m.is_memref(to) && (!m.is_tensor(from) || m.shape(from) == m.shape(to));
    ensure!(
        m,
        op,
        is_allowed && same_container(),
        "operand type '{}' and result type '{}' are cast incompatible",
        m.show(from),
        m.show(to)
    );
    Ok(())
}

fn verify_shape(m: &Module, op: Op) -> Result<()> {
    verify_cast(m, op, true)
}

/// Requires that the operand's elements have the `wanted` width relative to the result's.
fn verify_widths(m: &Module, op: Op, wanted: Ordering) -> Result<()> {
    let (from, to) = end_types(m, op);
    verify_cast(m, op, m.bit_width(m.element_type(from)).cmp(&m.bit_width(m.element_type(to))) == wanted)
}

fn verify_widens(m: &Module, op: Op) -> Result<()> {
    verify_widths(m, op, Ordering::Less).map_err(|error| error.help("the result must have more bits than the operand"))
}

fn verify_narrows(m: &Module, op: Op) -> Result<()> {
    verify_widths(m, op, Ordering::Greater)
        .map_err(|error| error.help("the result must have fewer bits than the operand"))
}

fn verify_bitcast(m: &Module, op: Op) -> Result<()> {
    verify_widths(m, op, Ordering::Equal).map_err(|error| error.help("both types must have the same number of bits"))
}

pub(crate) fn verify_index_cast(m: &Module, op: Op) -> Result<()> {
    let (from, to) = end_types(m, op);
    verify_cast(m, op, (m.element_type(from) == Type::INDEX) != (m.element_type(to) == Type::INDEX))
        .map_err(|error| error.help("exactly one of the types must be `index`"))
}
