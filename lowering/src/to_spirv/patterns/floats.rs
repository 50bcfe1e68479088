//! Tells a driver what it may do to an instruction that computes with floats.

use spirula_dialects::arith::FastMath;
use spirula_dialects::spirv::{Enumerant, FPFastMathMode};
use spirula_ir::prelude::*;

use super::{Lowering, instruction};

const MODES: [(FastMath, FPFastMathMode); 7] = [
    (FastMath::NNAN, FPFastMathMode::NOT_NAN),
    (FastMath::NINF, FPFastMathMode::NOT_INF),
    (FastMath::NSZ, FPFastMathMode::NSZ),
    (FastMath::ARCP, FPFastMathMode::ALLOW_RECIP),
    (FastMath::CONTRACT, FPFastMathMode::ALLOW_CONTRACT),
    (FastMath::REASSOC, FPFastMathMode::ALLOW_REASSOC),
    (FastMath::FAST, FPFastMathMode::ALLOW_TRANSFORM),
];

/// As [`instruction`], for an op that may take or give floats. Only its own mode keeps a driver from
/// assuming that a conversion, or a function of `GLSL.std.450`, meets no NaN, infinity or -0.
pub(super) fn computation(cx: &mut Lowering, op: Op, def: &'static OpDef) -> Result<()> {
    let is_float = |value| cx.is_float(cx.element_type(cx.ty(value)));
    if !cx.types.has_float_modes || !(is_float(cx.operand(op, 0)) || is_float(cx.result(op, 0))) {
        return instruction(cx, op, def);
    }
    let flags = FastMath::of(cx, op);
    let mode: FPFastMathMode = MODES.into_iter().filter(|entry| flags.contains(entry.0)).map(|entry| entry.1).collect();
    instruction(cx, op, def)?;
    let mode = mode.to_attr(cx);
    cx.set_attr(op, key!("fp_fast_math_mode"), mode);
    Ok(())
}

/// As [`computation`], for arithmetic. Without modes, a driver may fuse and reorder whatever lacks
/// `NoContraction`, so only an op that allows both goes without.
pub(super) fn float_arithmetic(cx: &mut Lowering, op: Op, def: &'static OpDef) -> Result<()> {
    if cx.types.has_float_modes {
        return computation(cx, op, def);
    }
    let is_free = FastMath::of(cx, op).contains(FastMath::CONTRACT | FastMath::REASSOC);
    let decorations = (!is_free && !cx.types.environment.is_opencl()).then_some(cx.types.no_contraction);
    cx.rename(op, def)?;
    cx.set_discardable_attrs(op, decorations);
    Ok(())
}
