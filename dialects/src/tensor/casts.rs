//! Ops that show the same elements under another type.

use spirula_ir::prelude::*;

use super::*;

const NUMBERS: TypeConstraint = TypeConstraint::new("a tensor of integers or floats", |m, ty| {
    m.is_tensor(ty) && (m.is_integer(m.element_type(ty)) || m.is_float(m.element_type(ty)))
});

const CONVERSION: &str = "$source attr-dict `:` type($source) `to` type($dest)";

ops! {
    OPS;

    /// The same tensor, with more or less of its shape in the type.
    Cast = "tensor.cast" (source: ANY_TENSOR) -> (dest: ANY_TENSOR)
        { traits: NO_EFFECTS, syntax: CONVERSION, names: named!("cast"), verify: verify_cast, fold: fold_cast }

    /// The same bits, as elements of another type of that width.
    Bitcast = "tensor.bitcast" (source: NUMBERS) -> (dest: NUMBERS)
        { traits: NO_EFFECTS, syntax: CONVERSION, verify: verify_bitcast, fold: fold_bitcast }
}

/// The ranked tensor that a [`Cast`] made this one from.
pub fn cast_source(m: &Module, tensor: Value) -> Option<Value> {
    Some(m.defined_by::<Cast>(tensor)?.source(m)).filter(|&source| m.shape(m.ty(source)).is_some())
}

/// Whether type `a` states every size that `b` states, so that a cast from `a` to `b` cannot fail.
pub fn knows_as_much(m: &Module, a: Type, b: Type) -> bool {
    match (m.type_data(a), m.type_data(b)) {
        (TypeData::Tensor(a), TypeData::Tensor(b)) => {
            let is_implied = |(&a, &b): (&i64, &i64)| a == b || b == DYNAMIC;
            a.encoding == b.encoding && a.shape.len() == b.shape.len() && a.shape.iter().zip(&b.shape).all(is_implied)
        }
        _ => m.shape(b).is_none(),
    }
}

/// As [`cast_source`], if the cast gives a ranked tensor and only forgets what the source's type knows.
pub fn forgetful_cast_source(m: &Module, tensor: Value) -> Option<Value> {
    let ty = m.ty(tensor);
    m.shape(ty).and(cast_source(m, tensor)).filter(|&source| knows_as_much(m, m.ty(source), ty))
}

fn verify_cast(m: &Module, op: Cast) -> Result<()> {
    let (source, dest) = (m.ty(op.source(m)), m.ty(op.dest(m)));
    let is_compatible = m.element_type(source) == m.element_type(dest) && m.shapes_agree(source, dest);
    ensure!(m, op, is_compatible, "cannot cast '{}' to '{}'", m.show(source), m.show(dest));
    Ok(())
}

fn verify_bitcast(m: &Module, op: Bitcast) -> Result<()> {
    let (source, dest) = (m.ty(op.source(m)), m.ty(op.dest(m)));
    let width = |ty| m.bit_width(m.element_type(ty));
    let is_compatible = width(source) == width(dest) && m.shapes_agree(source, dest);
    ensure!(m, op, is_compatible, "cannot cast the bits of '{}' to '{}'", m.show(source), m.show(dest));
    Ok(())
}

/// Steps over an earlier cast, unless that checks a size that this one does not.
fn fold_cast(m: &mut Module, op: Cast) -> Option<Folded> {
    let (source, ty) = (op.source(m), m.ty(op.dest(m)));
    if m.ty(source) == ty {
        return Some(source.into());
    }
    let original = m.defined_by::<Cast>(source)?.source(m);
    let checks_nothing_more = [m.ty(original), ty].into_iter().any(|it| knows_as_much(m, it, m.ty(source)));
    (checks_nothing_more && m.shapes_agree(m.ty(original), ty)).then(|| {
        m.set_operand(op, 0, original);
        Folded::InPlace
    })
}

fn fold_bitcast(m: &mut Module, op: Bitcast) -> Option<Folded> {
    let source = op.source(m);
    if m.ty(source) == m.ty(op.dest(m)) {
        return Some(source.into());
    }
    let original = m.defined_by::<Bitcast>(source)?.source(m);
    (m.shape(m.ty(original)) == m.shape(m.ty(source))).then(|| {
        m.set_operand(op, 0, original);
        Folded::InPlace
    })
}
