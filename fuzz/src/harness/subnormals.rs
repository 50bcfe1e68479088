//! Finding out whether a program's result may depend on subnormal numbers, which Vulkan lets a driver flush to zero.

use spirula::dialects::arith::{ArithBuild, CmpFPredicate};
use spirula::dialects::math::MathBuild;
use spirula::dialects::vector::{CombiningKind, ShapeCast, VectorBuild};
use spirula::dialects::{cf, func, gpu};
use spirula::ir::prelude::*;

use super::execute::{PATIENCE, Run};

const ALARM: &str = "a subnormal number is used";

/// Whether an op that may run in a kernel gets a subnormal operand, when the program is interpreted.
pub(super) fn kernels_meet_one(module: &Module) -> bool {
    let mut m = module.clone();
    m.walk(module.root(), |m, op| {
        let is_in_helper = m.enclosing::<func::Func>(op).is_some_and(|function| m.symbol_text(function) != "main");
        if is_in_helper || m.enclosing::<gpu::Launch>(op).is_some() {
            for operand in Values::from_slice(m.operands(op)) {
                assert_not_subnormal(&mut Builder::before(m, op), operand);
            }
        }
    });
    Run::interpreted(m, PATIENCE).is_ok_and(|run| run.error.is_some_and(|error| error.contains(ALARM)))
}

fn assert_not_subnormal(b: &mut Builder, value: Value) {
    let ty = b.ty(value);
    let Some(format) = b.float_kind(b.element_type(ty)).filter(|_| !b.is_memref(ty)) else { return };
    let least_normal = format.to_f64(1 << format.fraction_bits());
    let (size, zero, least_normal) = (b.absf(value), b.const_float(ty, 0.0), b.const_float(ty, least_normal));
    let (is_zero, is_larger) = (b.cmpf(CmpFPredicate::Oeq, size, zero), b.cmpf(CmpFPredicate::Uge, size, least_normal));
    let mut holds = b.ori(is_zero, is_larger);
    if let Some(lanes) = b.as_vector(ty).map(VectorType::lanes) {
        let row = b.vector_type(&[lanes], Type::I1);
        let row = ShapeCast::build(b, holds, row).result(b);
        holds = b.reduction(CombiningKind::And, row, None);
    }
    let message = b.name(ALARM);
    cf::Assert::build(b, holds, message);
}

#[test]
fn only_a_product_that_underflows_counts() {
    let squaring = |number: &str| {
        let text = format!(
            "func.func @main() {{
               %one = arith.constant 1 : index
               gpu.launch blocks(%a, %b, %c) in (%d = %one, %e = %one, %f = %one)
                          threads(%g, %h, %i) in (%j = %one, %k = %one, %l = %one) {{
                 %x = arith.constant dense<[[0.0, 1.0], [0x7FC00000, {number}]]> : vector<2x2xf32>
                 %square = arith.mulf %x, %x : vector<2x2xf32>
                 %bits = arith.bitcast %square : vector<2x2xf32> to vector<2x2xi32>
                 gpu.terminator
               }}
               return
             }}"
        );
        kernels_meet_one(&spirula::parse(text).unwrap())
    };
    assert!(squaring("1.0e-20"));
    assert!(!squaring("1.0e-18"));
}
