//! Variables and the other places that hold values, and reading and writing them.

use spirula_ir::prelude::*;

use super::types::*;

ops! {
    OPS;

    /// A local variable. An empty opaque value leaves it uninitialized.
    Variable = "emitc.variable" () -> (result: PLACE) attrs(value: Initializer)
        { traits: ALLOCATES, verify: verify_variable }

    /// The value that a place holds now.
    Load = "emitc.load" (operand: LVALUE) => (result: ANY)
        { traits: READS, relations: &[Relation::Derived("operand", "result", |m, ty| held_type(m, ty))],
          syntax: "$operand attr-dict `:` type($operand)" }

    /// Gives a place a value.
    Assign = "emitc.assign" (var: LVALUE, value: VALUE)
        { traits: WRITES, relations: &[Relation::Derived("var", "value", |m, ty| held_type(m, ty))],
          syntax: "$value `:` type($value) `to` $var `:` type($var) attr-dict", verify: verify_assign }

    /// C's `[]`.
    Subscript = "emitc.subscript" (value: INDEXABLE, indices[*]: VALUE) -> (result: LVALUE)
        { syntax: "$value `[` $indices `]` attr-dict `:` functional-type(operands, results)", verify: verify_subscript }

    /// C's `.`.
    Member = "emitc.member" (operand: OBJECT) -> (result: PLACE) attrs(member: StrAttr) {}

    /// C's `->`.
    MemberOfPtr = "emitc.member_of_ptr" (operand: OBJECT_POINTER) -> (result: PLACE) attrs(member: StrAttr) {}

    /// C's prefix `&`.
    AddressOf = "emitc.address_of" (reference: LVALUE) => (result: POINTER)
        { relations: &[Relation::Derived("reference", "result", pointer_to)],
          syntax: "$reference `:` qualified(type($reference)) attr-dict" }

    /// C's prefix `*`.
    Dereference = "emitc.dereference" (pointer: POINTER) => (result: LVALUE)
        { relations: &[Relation::Derived("pointer", "result", place_at)],
          syntax: "$pointer `:` qualified(type($pointer)) attr-dict" }

    /// The address of a place, for `&`, or the value at a pointer, for `*`.
    Apply = "emitc.apply" (operand: VALUE_OR_LVALUE) -> (result: VALUE)
        attrs(applicable_operator = "applicableOperator": StrAttr)
        { syntax: "$applicable_operator `(` $operand `)` attr-dict `:` functional-type($operand, results)",
          verify: verify_apply }
}

const INDEXABLE: TypeConstraint = TypeConstraint::new("an array, a pointer or an opaque type", |m, ty| {
    is::<ArrayType>(m, ty) || is::<PointerType>(m, ty) || is::<OpaqueType>(m, ty)
});
const OBJECT: TypeConstraint = TypeConstraint::new("an lvalue of an opaque type", |m, ty| {
    held_type(m, ty).is_some_and(|it| is::<OpaqueType>(m, it))
});
const OBJECT_POINTER: TypeConstraint = TypeConstraint::new("an lvalue of a pointer or an opaque type", |m, ty| {
    held_type(m, ty).is_some_and(|it| is::<OpaqueType>(m, it) || is::<PointerType>(m, it))
});

fn pointer_to(m: &mut Module, lvalue: Type) -> Option<Type> {
    held_type(m, lvalue).map(|held| m.dialect_type(PointerType(held)))
}

fn place_at(m: &mut Module, pointer: Type) -> Option<Type> {
    let &PointerType(pointee) = m.type_as(pointer)?;
    (PLAIN_VALUE.accepts)(m, pointee).then(|| m.dialect_type(LValueType(pointee)))
}

/// Checks that the op's result can start as `value`.
pub(super) fn verify_initializer(m: &Module, op: Op, value: Attr) -> Result<()> {
    let Some(given) = m.attr_type(value) else { return Ok(()) };
    ensure!(m, op, m.as_string(value).is_none(), "takes text only as #emitc.opaque");
    let result = m.ty(m.result(op, 0));
    let wanted = held_type(m, result).unwrap_or(result);
    let fits = given == wanted || given == Type::INDEX && is_pointer_wide(m, wanted);
    ensure!(m, op, fits, "needs a value of type {}, not {}", m.show(wanted), m.show(given));
    Ok(())
}

fn verify_variable(m: &Module, op: Variable) -> Result<()> {
    verify_initializer(m, op.0, op.value(m))
}

fn verify_assign(m: &Module, op: Assign) -> Result<()> {
    ensure!(m, op, m.defining_op(op.var(m)).is_some(), "cannot assign to a block argument");
    Ok(())
}

fn verify_subscript(m: &Module, op: Subscript) -> Result<()> {
    let (ty, indices) = (m.ty(op.value(m)), op.indices(m));
    let array = m.type_as::<ArrayType>(ty).map(|array| (array.shape.len(), array.element));
    let Some((rank, element)) = array.or(m.type_as::<PointerType>(ty).map(|it| (1, it.0))) else { return Ok(()) };
    ensure!(m, op, indices.len() == rank, "needs {rank} indices, but has {}", indices.len());
    ensure!(m, op, indices.iter().all(|&index| is_integer(m, m.ty(index))), "needs integers as indices");
    ensure!(m, op, held_type(m, m.ty(op.result(m))) == Some(element), "must give an lvalue of {}", m.show(element));
    Ok(())
}

fn verify_apply(m: &Module, op: Apply) -> Result<()> {
    let (operand, result) = (m.ty(op.operand(m)), m.ty(op.result(m)));
    match m.str(op.applicable_operator(m)) {
        "&" => ensure!(
            m,
            op,
            is::<LValueType>(m, operand) && is::<PointerType>(m, result),
            "turns an lvalue into a pointer"
        ),
        "*" => ensure!(m, op, is::<PointerType>(m, operand), "applies '*' only to a pointer"),
        _ => return Err(m.op_error(op, "applies only '&' and '*'")),
    }
    Ok(())
}
