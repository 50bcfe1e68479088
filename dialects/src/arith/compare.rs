//! Comparisons, and selecting by their results.

use spirula_ir::prelude::*;

use super::{CmpFPredicate, CmpIPredicate, FastMath, canonicalize};
use crate::eval::fold;

ops! {
    OPS;

    /// Compares two integers.
    CmpI = "arith.cmpi" (lhs: INT_LIKE, rhs: INT_LIKE) => (result: BOOL_LIKE) attrs(predicate: CmpIPredicate)
        { traits: PURE | ELEMENTWISE | SAME_OPERAND_TYPES, relations: &[Relation::Derived("lhs", "result", bool_of_same_shape)],
          syntax: "$predicate `,` $lhs `,` $rhs attr-dict `:` type($lhs)", fold: fold, canonicalize: canonicalize }

    /// Compares two floats.
    CmpF = "arith.cmpf" (lhs: FLOAT_LIKE, rhs: FLOAT_LIKE) => (result: BOOL_LIKE) attrs(predicate: CmpFPredicate)
        defaults(fastmath: FastMath = FastMath::NONE)
        { traits: PURE | ELEMENTWISE | SAME_OPERAND_TYPES, relations: &[Relation::Derived("lhs", "result", bool_of_same_shape)],
          syntax: "$predicate `,` $lhs `,` $rhs (`fastmath` `` $fastmath^)? attr-dict `:` type($lhs)", fold: fold }

    /// One of two values: whole if the condition is an `i1`, and lane by lane if it has their shape.
    Select = "arith.select" (condition: BOOL_LIKE, true_value: ANY, false_value: ANY) => (result: ANY)
        { traits: PURE | ELEMENTWISE, relations: &[Relation::Same(&["true_value", "false_value", "result"])],
          interfaces: &[&convert::PartByPart(|m, op| m.ty(m.operand(op, 0)) == Type::I1)],
          parse: parse_select, print: print_select, verify: verify_select, fold: fold, canonicalize: canonicalize }
}

/// `i1`, or the vector or tensor of `i1` that has the shape of `ty`.
pub(crate) fn bool_of_same_shape(m: &mut Module, ty: Type) -> Option<Type> {
    Some(if m.is_memref(ty) { Type::I1 } else { m.with_element_type(ty, Type::I1) })
}

fn verify_select(m: &mut Module, op: Select) -> Result<()> {
    let condition = m.ty(op.condition(m));
    if condition != Type::I1 {
        let wanted = bool_of_same_shape(m, m.ty(op.result(m))).unwrap_or(Type::I1);
        ensure!(
            m,
            op,
            condition == wanted,
            "expected condition type to have the same shape as the result type, expected '{}', but got '{}'",
            m.show(wanted),
            m.show(condition)
        );
    }
    Ok(())
}

fn parse_select(p: &mut Parser, state: &mut OpState) -> Result<()> {
    for (at, operand) in ["condition", "true_value", "false_value"].into_iter().enumerate() {
        if at > 0 {
            p.expect(",")?;
        }
        state.add_operand(operand, p.operand()?);
    }
    p.attr_dict(state)?;
    let first = p.colon_type()?;
    let (condition, result) = if p.eat(",") { (first, p.ty()?) } else { (Type::I1, first) };
    state.add_type("condition", condition);
    state.add_type("result", result);
    Ok(())
}

fn print_select(p: &mut Printer, op: Select) {
    let m = p.module();
    p.write(" ");
    p.values(m.operands(op));
    p.attr_dict(op, &[]);
    p.write(" : ");
    let types = [m.ty(op.condition(m)), m.ty(op.result(m))];
    p.types(&types[usize::from(types[0] == Type::I1)..]);
}
