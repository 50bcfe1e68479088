//! The one set of patterns from the core to the `spirv` dialect.

mod arith;
mod branches;
mod floats;
mod functions;
mod gpu;
mod math;
mod matrices;
mod memory;
mod structured;
mod subgroups;
mod vector;

use spirula_dialects::spirv;
use spirula_ir::convert::{Conversion, Patterns};
use spirula_ir::prelude::*;

pub(super) use self::matrices::elementwise_instruction;
pub(super) use self::memory::INITIAL_VALUE;
use super::BasicTypeConverter;

/// A conversion to SPIR-V in progress: what each of its patterns is given.
pub type Lowering<'a> = Conversion<'a, BasicTypeConverter>;

/// Patterns for a conversion to SPIR-V.
pub type SpirvPatterns = Patterns<BasicTypeConverter>;

/// Adds the patterns for one dialect's ops.
type Group = fn(&mut SpirvPatterns);

const GROUPS: &[(&str, Group)] = &[
    ("arith", arith::add),
    ("ub", arith::add_undefined),
    ("math", math::add),
    ("vector", vector::add),
    ("memref", memory::add),
    ("scf", structured::add),
    ("cf", branches::add),
    ("func", functions::add),
    ("gpu", gpu::add),
    ("gpu", subgroups::add),
    ("gpu", matrices::add),
];

/// The patterns for the core ops of each dialect that `select` picks by its name. Add those of your
/// own dialect to convert it along with them.
pub fn patterns(select: impl Fn(&str) -> bool) -> SpirvPatterns {
    let mut patterns = Patterns::new();
    GROUPS.iter().filter(|(dialect, _)| select(dialect)).for_each(|(_, add)| add(&mut patterns));
    patterns
}

/// Adds patterns that each pass an op and the instruction that it becomes to `$lower`.
macro_rules! direct {
    ($patterns:ident by $lower:path: $($from:ty => $to:ident),* $(,)?) => {
        $($patterns.add_for(<$from>::KIND, |cx, op| $lower(cx, op, spirv::$to::DEF));)*
    };
}
use direct;

/// Turns an op into the instruction with the same operands. Its hints mean nothing to SPIR-V.
#[inline]
fn instruction(cx: &mut Lowering, op: Op, def: &'static OpDef) -> Result<()> {
    cx.rename(op, def)?;
    cx.set_discardable_attrs(op, None);
    Ok(())
}

/// Replaces an op that has one result.
fn finish(cx: &mut Lowering, op: impl Into<Op>, value: Value) -> Result<()> {
    cx.replace(op, &[value]);
    Ok(())
}

/// An integer or boolean constant, or a vector of one.
pub(super) fn constant(b: &mut Builder, ty: Type, value: i64) -> Value {
    let attr = if b.is_scalar(ty) { b.int_attr(ty, value) } else { b.splat_attr(ty, value as u128) };
    spirv::Constant::build(b, attr, ty).constant(b)
}

/// An instruction whose result has the type of its first operand.
pub(super) fn binary<T: OpView>(b: &mut Builder, lhs: Value, rhs: Value) -> Value {
    b.create_value(T::def(), &[lhs, rhs], b.ty(lhs))
}

/// An instruction that gives a boolean for each lane of its operands.
pub(super) fn test<T: OpView>(b: &mut Builder, operands: &[Value]) -> Value {
    let ty = b.ty(operands[0]);
    let ty = like(b, ty, Type::I1);
    b.create_value(T::def(), operands, ty)
}

/// `element`, or a vector of it as long as `ty`.
fn like(m: &mut Module, ty: Type, element: Type) -> Type {
    if m.is_scalar(ty) { element } else { m.with_element_type(ty, element) }
}

fn select(b: &mut Builder, condition: Value, then: Value, otherwise: Value) -> Value {
    b.create_value(spirv::Select::DEF, &[condition, then, otherwise], b.ty(then))
}

/// A vector of type `ty` with `scalar` in every lane.
fn splat(b: &mut Builder, scalar: Value, ty: Type) -> Value {
    let lanes = Values::from_elem(scalar, b.element_count(ty).unwrap_or(1) as usize);
    b.create_value(spirv::CompositeConstruct::DEF, &lanes, ty)
}

/// One component of a vector or struct.
pub(super) fn extract(b: &mut Builder, composite: Value, index: usize) -> Value {
    spirv::CompositeExtract::build(b, composite, [index as i64].into_iter().collect()).component(b)
}

/// Extends or truncates integers, booleans among them, to the type `to`.
pub(super) fn resize(b: &mut Builder, value: Value, to: Type, is_signed: bool) -> Value {
    let from = b.ty(value);
    if from == to {
        value
    } else if b.element_type(from) == Type::I1 {
        let (set, clear) = (constant(b, to, if is_signed { -1 } else { 1 }), constant(b, to, 0));
        select(b, value, set, clear)
    } else if b.element_type(to) == Type::I1 {
        let one = constant(b, from, 1);
        let low_bit = binary::<spirv::BitwiseAnd>(b, value, one);
        test::<spirv::IEqual>(b, &[low_bit, one])
    } else {
        b.create_value(if is_signed { spirv::SConvert::DEF } else { spirv::UConvert::DEF }, &[value], to)
    }
}
