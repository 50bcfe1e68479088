//! The ops of `index` become those of `arith`.

use spirula_dialects::arith::{self, ArithBuild};
use spirula_dialects::eval::Operation;
use spirula_dialects::index;
use spirula_ir::prelude::*;

use crate::expand::{Rule, Support};

pub(super) fn rule(kind: OpKind) -> Option<Rule> {
    use index::*;
    match kind {
        Add::KIND
        | Sub::KIND
        | Mul::KIND
        | DivS::KIND
        | DivU::KIND
        | CeilDivS::KIND
        | CeilDivU::KIND
        | FloorDivS::KIND
        | RemS::KIND
        | RemU::KIND
        | MaxS::KIND
        | MaxU::KIND
        | MinS::KIND
        | MinU::KIND
        | Shl::KIND
        | ShrS::KIND
        | ShrU::KIND
        | And::KIND
        | Or::KIND
        | XOr::KIND
        | CastS::KIND
        | CastU::KIND
        | Cmp::KIND => Some(twin),
        Constant::KIND | BoolConstant::KIND => Some(|b, op, _| {
            b.set_def(op, arith::Constant::DEF);
            Ok(true)
        }),
        SizeOf::KIND => Some(|b, op, support| {
            let bits = b.const_index(support.numbers.index_bits.into());
            b.replace(op, &[bits]);
            Ok(true)
        }),
        _ => None,
    }
}

fn twin(b: &mut Builder, op: Op, _: &Support) -> Result<bool> {
    let (operands, ty) = (Values::from_slice(b.operands(op)), b.ty(b.result(op, 0)));
    // `arith` takes no signed or unsigned types, so those casts wait until `emulate` has made them signless.
    if [b.ty(operands[0]), ty].into_iter().any(|ty| b.is_integer(ty) && !b.is_signless(ty)) {
        return Ok(false);
    }
    let operation = Operation::of(b, op, 0).expect("the op is elementwise");
    let result = b.operation(operation, &operands, ty);
    b.replace(op, &[result]);
    Ok(true)
}
