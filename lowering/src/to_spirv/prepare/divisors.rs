//! Keeps float divisors in the range where a GPU divides accurately.
//!
//! Vulkan lets a driver multiply by the reciprocal, which is subnormal for an `f32` above 2^126. The quotient of two
//! such numbers may then be zero. Scaling both sides by a power of two changes no quotient:
//!
//! ```text
//!                              %scale = 0.25 if |%y| > 2^126, else 1
//! %q = arith.divf %x, %y  =>   %q = arith.divf (%x * %scale), (%y * %scale)
//! ```

use rustc_hash::FxHashMap;
use spirula_dialects::arith::{self, ArithBuild, CmpFPredicate, FastMath, constant_bits};
use spirula_dialects::eval::{self, Cast, FloatOp, Operation};
use spirula_dialects::math::{self, MathBuild};
use spirula_ir::FloatKind;
use spirula_ir::prelude::*;

use crate::expand::complex;

/// How many definitions are followed to bound a divisor.
const MAX_DEPTH: u32 = 3;

/// Scales the operands of each division and `atan2` inside `root`. The other math formulas have no large divisors.
pub(super) fn scale(m: &mut Module, root: Op) -> Result<()> {
    complex::to_standard(m, root)?;
    let mut constants = FxHashMap::default();
    for op in m.find_kinds(root, [arith::DivF::KIND, math::Atan2::KIND]) {
        let Some(limit) = exceeded_limit(m, op) else { continue };
        let (ty, b) = (m.ty(m.result(op, 0)), &mut Builder::before(m, op));
        let home = b.constant_home(op);
        let numbers = *constants.entry((home, ty)).or_insert_with(|| {
            let start = b.start_of(home);
            b.at(start, |b| [limit, 0.25, 1.0].map(|number| b.const_float(ty, number)))
        });
        scale_operands(b, op, numbers);
    }
    Ok(())
}

/// The operands that an op divides by. For `atan2`, that is whichever is the larger.
fn divisors(m: &Module, op: Op) -> &[Value] {
    &m.operands(op)[usize::from(!m.is::<math::Atan2>(op))..]
}

/// The largest divisor that is safe, if the op may have a larger one and must then be accurate.
fn exceeded_limit(m: &Module, op: Op) -> Option<f64> {
    use FloatKind::{BF16, F16, F32, F64, TF32};
    // Emulated formats divide as `f32`, so only those with its range can reach the limit.
    let format =
        m.float_kind(m.element_type(m.ty(m.result(op, 0)))).filter(|it| matches!(it, F16 | F32 | F64 | BF16 | TF32))?;
    let (limit, bound) = (2f64.powi(format.bias() - 1), |value| magnitude(m, value, format, MAX_DEPTH));
    // A dividend of at most 1 makes the quotient subnormal too.
    let is_harmless = divisors(m, op).iter().all(|&divisor| bound(divisor) <= limit)
        || m.is::<arith::DivF>(op) && bound(m.operand(op, 0)) <= 1.0;
    let may_be_rough = [FastMath::ARCP, FastMath::AFN].into_iter().any(|flag| FastMath::of(m, op).contains(flag));
    (!is_harmless && !may_be_rough).then_some(limit)
}

/// About the most that a float can be from zero while it is finite. Roots and counts are the usual divisors.
fn magnitude(m: &Module, value: Value, format: FloatKind, depth: u32) -> f64 {
    if let Some(bits) = constant_bits(m, value) {
        return format.to_f64(bits).abs();
    }
    let of = |operand| magnitude(m, operand, format, depth - 1);
    match eval::producer(m, value).filter(|_| depth > 0) {
        Some((Operation::Float(FloatOp::Sqrt), _)) => 2f64.powi(format.bias() / 2 + 1),
        Some((Operation::Cast(Cast::SignedToFloat | Cast::UnsignedToFloat), &[integer])) => {
            m.int_width(m.element_type(m.ty(integer))).map_or(f64::INFINITY, |width| f64::from(width).exp2())
        }
        Some((Operation::Float(FloatOp::Add | FloatOp::Sub), &[a, b])) => of(a) + of(b),
        _ => f64::INFINITY,
    }
}

fn scale_operands(b: &mut Builder, op: Op, [limit, quarter, one]: [Value; 3]) {
    let mut factor = one;
    for divisor in Values::from_slice(divisors(b, op)) {
        let size = b.absf(divisor);
        let is_large = b.cmpf(CmpFPredicate::Ogt, size, limit);
        factor = b.select(is_large, quarter, factor);
    }
    let scaled = [0, 1].map(|at| b.mulf(b.operand(op, at), factor));
    b.set_operands(op, &scaled);
}
