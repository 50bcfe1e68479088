//! Keeps float divisors in the range where a GPU divides accurately.
//!
//! Vulkan lets a driver multiply by the reciprocal, which is subnormal for an `f32` above 2^126. The quotient of two
//! such numbers may then be zero. Scaling both sides by a power of two changes no quotient:
//!
//! ```text
//!                              %scale = 0.25 if |%y| > 2^126, else 1
//! %q = arith.divf %x, %y  =>   %q = arith.divf (%x * %scale), (%y * %scale)
//! ```

use spirula_dialects::arith::{self, ArithBuild, CmpFPredicate, FastMath, constant_bits};
use spirula_dialects::math::{self, MathBuild};
use spirula_ir::FloatKind;
use spirula_ir::prelude::*;

use crate::expand::complex;

/// Scales the operands of each division and `atan2` inside `root`. The other math formulas have no large divisors.
pub(super) fn scale(m: &mut Module, root: Op) -> Result<()> {
    complex::to_standard(m, root)?;
    if !m.may_contain(arith::DivF::KIND) && !m.may_contain(math::Atan2::KIND) {
        return Ok(());
    }
    let divides = |&op: &Op| matches!(m.kind(op), arith::DivF::KIND | math::Atan2::KIND);
    for op in m.descendants(root).filter(divides).collect::<Vec<_>>() {
        scale_operands(&mut Builder::before(m, op), op);
    }
    Ok(())
}

/// `atan2` divides by the larger of its operands.
fn scale_operands(b: &mut Builder, op: Op) {
    let (operands, is_angle) = ([0, 1].map(|at| b.operand(op, at)), b.is::<math::Atan2>(op));
    let ty = b.ty(operands[1]);
    let Some(format) = b.float_kind(b.element_type(ty)) else { return };
    // Emulated formats divide as `f32`, so only those with its range can reach the limit.
    let has_limit =
        matches!(format, FloatKind::F16 | FloatKind::F32 | FloatKind::F64 | FloatKind::BF16 | FloatKind::TF32);
    let limit = 2f64.powi(format.bias() - 1);
    let is_at_most = |at: usize, most| constant_bits(b, operands[at]).is_some_and(|it| format.to_f64(it).abs() <= most);
    // A dividend of at most 1 makes the quotient subnormal too.
    let is_harmless = !is_angle && (is_at_most(1, limit) || is_at_most(0, 1.0));
    let may_be_rough = [FastMath::ARCP, FastMath::AFN].into_iter().any(|flag| FastMath::of(b, op).contains(flag));
    if !has_limit || is_harmless || may_be_rough {
        return;
    }
    let (limit, quarter, one) = (b.const_float(ty, limit), b.const_float(ty, 0.25), b.const_float(ty, 1.0));
    let mut factor = one;
    for &divisor in &operands[usize::from(!is_angle)..] {
        let size = b.absf(divisor);
        let is_large = b.cmpf(CmpFPredicate::Ogt, size, limit);
        factor = b.select(is_large, quarter, factor);
    }
    let scaled = operands.map(|operand| b.mulf(operand, factor));
    b.set_operands(op, &scaled);
}
