//! Folding that does not commit to a width of `index`.

use spirula_ir::prelude::*;

use super::Constant;
use crate::arith::constant_bits;
use crate::eval::{self, Evaluator, Number, Operation, operands_if};

/// The result for constant `operands`, if it is the same, as far as both widths hold it, with 32 bits and with 64.
fn at_either_width(m: &Module, op: Op, operands: [u128; 2]) -> Option<u128> {
    let wide = Evaluator::of(m, op, 0)?;
    let narrowed = |number, value| if m.ty(value) == Type::INDEX { Number::Int(32) } else { number };
    let narrow =
        Evaluator::new(wide.operation, narrowed(wide.input, m.operand(op, 0)), narrowed(wide.output, m.result(op, 0)));
    let [a, b] = operands;
    let result = wide.apply([a, b, 0]).ok()?;
    let mask = narrow.input.mask();
    (narrow.apply([a & mask, b & mask, 0]) == Ok(result & narrow.output.mask())).then_some(result)
}

pub(super) fn fold(m: &mut Module, op: Op) -> Option<Folded> {
    let constant = |at| m.operands(op).get(at).map_or(Some(0), |&operand| constant_bits(m, operand));
    match constant(0).zip(constant(1)) {
        Some((a, b)) => {
            let result = at_either_width(m, op, [a, b])?;
            Some(m.scalar_attr(m.ty(m.result(op, 0)), result).into())
        }
        None => eval::fold(m, op),
    }
}

/// `(x + c) + d` is `x + (c + d)`, and so for every associative op.
pub(super) fn regroup_constants(b: &mut Builder, op: Op) -> bool {
    let regrouped = || {
        let Operation::Int(int) = Operation::of(b, op, 0)? else { return None };
        let outer = constant_bits(b, b.operand(op, 1)).filter(|_| int.is_associative())?;
        let [x, inner] = operands_if(b, b.operand(op, 0), int)?;
        Some((x, at_either_width(b, op, [constant_bits(b, inner)?, outer])?))
    };
    let Some((x, constant)) = regrouped() else { return false };
    let constant = Constant::build(b, constant as i64).result(b);
    b.set_operands(op, &[x, constant]);
    true
}
