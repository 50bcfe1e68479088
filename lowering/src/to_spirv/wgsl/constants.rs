//! WGSL refuses a constant expression that overflows, divides by zero or is not finite, even in code
//! that never runs. So such constants pass through a variable, which drivers see through.

use spirula_dialects::spirv::{self, StorageClass};
use spirula_ir::prelude::*;

use super::bitcast;

/// naga reads an undefined value as zero.
fn is_constant(m: &Module, value: Value) -> bool {
    m.defining_op(value).is_some_and(|op| m.is::<spirv::Constant>(op) || m.is::<spirv::Undef>(op))
}

/// Keeps WGSL from evaluating an op when it compiles.
pub(super) fn hide(b: &mut Builder, op: Op) {
    let bits_of = |b: &Builder, value| b.constant(value).and_then(|value| b.scalar_bits(value)).unwrap_or(0);
    let operands = Values::from_slice(b.operands(op));
    match (b.kind(op), &operands[..]) {
        (spirv::Constant::KIND, _) => {
            let value = b.result(op, 0);
            // The largest number's shortest digits lie above it, which some readers take for an overflow.
            if b.ty(value) == Type::F32 && (bits_of(b, value) as u32) << 1 >= f32::MAX.to_bits() << 1 {
                let bits = bitcast(b, value, Type::I32);
                let bits = through_variable(b, op, bits);
                let float = bitcast(b, bits, Type::F32);
                b.replace(op, &[float]);
            }
        }
        (spirv::Variable::KIND, _) => {}
        (kind, &[.., last]) if b.results(op).len() == 1 => {
            let is_undefined = match kind {
                spirv::UDiv::KIND | spirv::SDiv::KIND | spirv::UMod::KIND => bits_of(b, last) == 0,
                spirv::ShiftLeftLogical::KIND | spirv::ShiftRightLogical::KIND | spirv::ShiftRightArithmetic::KIND => {
                    bits_of(b, last) >= 32
                }
                _ => false,
            };
            if is_constant(b, last) && (is_undefined || operands.iter().all(|&it| is_constant(b, it))) {
                let hidden = through_variable(b, op, last);
                b.set_operand(op, operands.len() - 1, hidden);
            }
        }
        _ => {}
    }
}

/// Loads a constant, for `user`, from a new variable of its function.
fn through_variable(b: &mut Builder, user: Op, value: Value) -> Value {
    let (ty, attr) = (b.ty(value), b.constant(value).filter(|_| b.defined_by::<spirv::Constant>(value).is_some()));
    let function = b.enclosing::<spirv::Func>(user).expect("values are computed in functions");
    let variable = b.at(b.start_of(b.body(function)), |b| {
        let initializer = attr.map(|attr| spirv::Constant::build(b, attr, ty).constant(b));
        let pointer = spirv::pointer_to(b, ty, StorageClass::Function);
        spirv::Variable::build(b, initializer, StorageClass::Function, pointer).pointer(b)
    });
    b.create_value(spirv::Load::DEF, &[variable], ty)
}
