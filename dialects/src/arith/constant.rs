//! `arith.constant`.

use spirula_ir::prelude::*;

use crate::ub;

ops! {
    OPS;

    /// A number, or a vector or tensor of numbers.
    Constant = "arith.constant" () => (result: ANY) attrs(value: TypedAttr)
        { traits: PURE | CONSTANT, relations: &[Relation::Same(&["value", "result"])],
          syntax: "attr-dict $value", names: name, verify: verify }
}

/// Builds the constant that an op folded to: an `arith.constant`, or `ub.poison`.
pub fn materialize(b: &mut Builder, value: Attr, ty: Type) -> Option<Value> {
    if let Some(poison) = ub::materialize(b, value, ty) {
        return Some(poison);
    }
    (b.attr_type(value) == Some(ty) && flaw(b, value, ty).is_none()).then(|| {
        let constant = b.create(Constant::DEF, &[], &[ty]);
        b.set_slot(constant, 0, Some(value));
        b.result(constant, 0)
    })
}

/// The bits of a constant scalar, or of every lane of a constant splat.
#[inline]
pub fn constant_bits(m: &Module, value: Value) -> Option<u128> {
    m.splat_bits(m.constant(value)?)
}

/// Why `value` cannot be an `arith.constant` of type `ty`, if it cannot.
fn flaw(m: &Module, value: Attr, ty: Type) -> Option<&'static str> {
    if m.is_scalar(ty) {
        let is_number = !matches!(m.attr_data(value), AttrData::String { .. } | AttrData::Opaque { .. });
        if m.is_integer(ty) && !m.is_signless(ty) {
            return Some("integer return type must be signless");
        } else if is_number {
            return None;
        }
    } else if m.as_vector(ty).is_some_and(|vector| vector.scalable != 0)
        && !m.as_dense(value).is_some_and(|it| it.is_splat())
    {
        return Some(
            "initializing scalable vectors with elements attribute is not supported unless it's a vector splat",
        );
    } else if m.shape(ty).is_some() && !matches!(m.attr_data(value), AttrData::String { .. } | AttrData::Opaque { .. })
    {
        return None;
    }
    Some("value must be an integer, float, or elements attribute")
}

fn verify(m: &Module, op: Constant) -> Result<()> {
    flaw(m, op.value(m), m.ty(op.result(m))).map_or(Ok(()), |flaw| Err(m.op_error(op, flaw)))
}

fn name(m: &Module, op: Constant, hints: &mut NameHints) {
    let result = op.result(m);
    let width = m.int_width(m.ty(result)).unwrap_or(0);
    match m.attr_data(op.value(m)) {
        AttrData::Integer { ty: Type::I1, value } => hints.suggest(result, if *value == 0 { "false" } else { "true" }),
        AttrData::Integer { ty: Type::INDEX, value } => hints.suggest(result, format_args!("c{value}")),
        AttrData::Integer { value, .. } => hints.suggest(result, format_args!("c{value}_i{width}")),
        AttrData::WideInteger { value, .. } => hints.suggest(result, format_args!("c{value}_i{width}")),
        _ => hints.suggest(result, "cst"),
    }
}

/// Names each result as its op's declaration does.
pub(crate) fn declared_names(m: &Module, op: Op, hints: &mut NameHints) {
    for (result, declared) in m.results(op).zip(m.def(op).results) {
        hints.suggest(result, declared.name);
    }
}
