//! Expands the math functions that a target lacks into their [formulas](spirula_dialects::eval::formula).
//!
//! They use no memory and branch only for huge angles, so they run well on lanes.

use spirula_dialects::arith::{ArithBuild, FastMath, constant_bits};
use spirula_dialects::eval::{Function, Operation};
use spirula_dialects::math;
use spirula_ir::prelude::*;

use super::numbers::{Emitter, in_single_precision, is_expandable};
use super::{Rule, Support};

/// Which math functions a target has, for `f32` and `f64`. Narrower floats are computed as `f32`.
#[derive(Clone, Copy)]
pub struct MathSupport {
    /// Whether its own version of a function is used.
    pub native: fn(Function, FloatKind) -> bool,
    /// Whether it has a rough version, which is used for ops with the fast-math flag `afn`.
    pub approximate: fn(Function, FloatKind) -> bool,
    /// Whether `math.fma` is sure to round only once.
    pub fuses: bool,
}

impl MathSupport {
    /// Cranelift has no math functions, and so every result is that of the evaluator.
    pub const CPU: MathSupport = MathSupport { native: |_, _| false, approximate: |_, _| false, fuses: true };

    /// Most functions of `GLSL.std.450` are rough, or undefined at the edges of their domains.
    pub const SPIRV: MathSupport = MathSupport {
        native: |function, format| match function {
            Function::Exp | Function::Exp2 => format == FloatKind::F32,
            Function::Rsqrt => format.width() >= 32,
            _ => false,
        },
        approximate: |function, format| {
            format == FloatKind::F32
                && matches!(function, Function::Log | Function::Log2 | Function::Sin | Function::Cos)
        },
        fuses: false,
    };

    /// Whether an op with these flags stays as it is.
    pub fn has(&self, function: Function, format: FloatKind, flags: FastMath) -> bool {
        (self.native)(function, format) || ((self.approximate)(function, format) && flags.contains(FastMath::AFN))
    }
}

pub(super) fn rule(kind: OpKind) -> Option<Rule> {
    match Operation::of_kind(kind, 0)? {
        _ if kind == math::Sincos::KIND => Some(sine_and_cosine),
        Operation::Function(_) => Some(function),
        _ => None,
    }
}

/// Common subexpression elimination later shares the reduction of the angle.
fn sine_and_cosine(b: &mut Builder, op: Op, _: &Support) -> Result<bool> {
    let (angle, flags) = (b.operand(op, 0), FastMath::of(b, op));
    let sides = [Function::Sin, Function::Cos].map(|side| Operation::from(side).create(b, &[angle], b.ty(angle)));
    for side in sides {
        let built = b.defining_op(side).expect("it was just built");
        flags.set(b, built);
    }
    b.replace(op, &sides);
    Ok(true)
}

fn function(b: &mut Builder, op: Op, support: &Support) -> Result<bool> {
    let ty = b.ty(b.result(op, 0));
    let (Some(Operation::Function(function)), Some(format)) =
        (Operation::of(b, op, 0), b.float_kind(b.element_type(ty)))
    else {
        return Ok(false);
    };
    if !is_expandable(b, ty) || support.math.has(function, format, FastMath::of(b, op)) {
        return Ok(false);
    }
    let operands = Values::from_slice(b.operands(op));
    let is_square = function == Function::Pow && constant_bits(b, operands[1]) == Some(format.round(2.0));
    let result = if is_square && format.width() >= 32 {
        Some(b.mulf(operands[0], operands[0]))
    } else {
        Emitter::new(b, &operands, support.math.fuses).emit(&operands, |terms| {
            Some(if format.width() < 32 {
                in_single_precision(function.into(), terms)
            } else {
                function.formula(terms)
            })
        })
    };
    Ok(result.inspect(|&result| b.replace(op, &[result])).is_some())
}
