//! Keeping subnormal numbers, which Vulkan lets a driver flush to zero, out of the programs that run on one.

use spirula::dialects::arith::{ArithBuild, CmpFPredicate};
use spirula::dialects::math::MathBuild;
use spirula::dialects::vector::{self, CombiningKind, VectorBuild};
use spirula::dialects::{cf, func, gpu};
use spirula::ir::prelude::*;

use super::execute::{PATIENCE, Run};
use super::{Case, Finding};

const ALARM: &str = "a subnormal number is used";

impl Case {
    /// If a kernel meets a subnormal number, a variant whose kernels replace each with zero before they use it. That
    /// has one result, whether or not a device flushes.
    pub(super) fn without_subnormals(&self) -> Result<Option<Case>, Finding> {
        let flushed = kernels_meet_one(&self.lowered)?.then(|| guard_floats(&self.lowered, flush));
        flushed.map(|module| Case::of(module, &self.language, self.features, PATIENCE)).transpose()
    }
}

fn kernels_meet_one(module: &Module) -> Result<bool, Finding> {
    let run = Run::interpreted(guard_floats(module, assert_not_subnormal), PATIENCE)?;
    Ok(run.error.is_some_and(|error| error.contains(ALARM)))
}

/// A copy in which the ops that may run in a kernel take each float operand from `guard`. That is also told
/// which lanes are below the least normal number.
fn guard_floats(module: &Module, guard: fn(&mut Builder, Value, Value) -> Value) -> Module {
    let mut m = module.clone();
    let may_run_in_kernel = |m: &Module, op: Op| {
        let is_in_helper = m.enclosing::<func::Func>(op).is_some_and(|function| m.symbol_text(function) != "main");
        is_in_helper || m.enclosing::<gpu::Launch>(op).is_some()
    };
    for reduction in m.find_all::<vector::Reduction>(m.root()) {
        if may_run_in_kernel(&m, reduction.0) && m.is_float(m.ty(m.result(reduction, 0))) {
            unroll(&mut Builder::before(&mut m, reduction), reduction);
        }
    }
    for op in m.descendants(m.root()).filter(|&op| may_run_in_kernel(&m, op)).collect::<Vec<_>>() {
        let b = &mut Builder::before(&mut m, op);
        for (position, operand) in Values::from_slice(b.operands(op)).into_iter().enumerate() {
            let ty = b.ty(operand);
            let Some(format) = b.float_kind(b.element_type(ty)).filter(|_| !b.is_memref(ty)) else { continue };
            let (size, least_normal) = (b.absf(operand), b.const_float(ty, format.to_f64(1 << format.fraction_bits())));
            let is_tiny = b.cmpf(CmpFPredicate::Olt, size, least_normal);
            let guarded = guard(b, operand, is_tiny);
            b.set_operand(op, position, guarded);
        }
    }
    m
}

/// Makes each partial result of a reduction an operand, so that it is guarded too.
fn unroll(b: &mut Builder, op: vector::Reduction) {
    let (source, start) = (b.operand(op, 0), b.operands(op).get(1).copied());
    let operation = op.kind(b).operation(b, b.ty(b.result(op, 0))).expect("the module is verified");
    let lanes: Values =
        (0..b.element_count(b.ty(source)).unwrap_or(1)).map(|lane| b.extract(source, &[lane])).collect();
    let total = start.into_iter().chain(lanes).reduce(|total, lane| b.apply(operation, &[total, lane]));
    b.replace(op, total.as_slice());
}

/// Zeros lose their sign too, since a device may give either one for a subnormal number.
fn flush(b: &mut Builder, value: Value, is_tiny: Value) -> Value {
    let zero = b.const_float(b.ty(value), 0.0);
    b.select(is_tiny, zero, value)
}

fn assert_not_subnormal(b: &mut Builder, value: Value, is_tiny: Value) -> Value {
    let zero = b.const_float(b.ty(value), 0.0);
    let (is_zero, is_normal) = (b.cmpf(CmpFPredicate::Oeq, value, zero), b.not(is_tiny));
    let mut holds = b.ori(is_zero, is_normal);
    if let Some(lanes) = b.as_vector(b.ty(value)).map(VectorType::lanes) {
        let row = b.reshape(holds, &[lanes]);
        holds = b.reduction(CombiningKind::And, row, None);
    }
    let message = b.name(ALARM);
    cf::Assert::build(b, holds, message);
    value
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
        kernels_meet_one(&spirula::parse(text).unwrap()).unwrap()
    };
    assert!(squaring("1.0e-20"));
    assert!(!squaring("1.0e-18"));
}
