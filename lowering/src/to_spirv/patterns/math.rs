//! The `math` ops that are one instruction. Expansion writes the others in terms of these.

use spirula_dialects::{math, spirv};
use spirula_ir::prelude::*;

use super::floats::{computation, float_arithmetic};
use super::{Lowering, SpirvPatterns, binary, constant, direct, finish, instruction};

/// Adds patterns that turn each op into an instruction of `GLSL.std.450`, or else of `OpenCL.std`.
macro_rules! extended {
    ($patterns:ident: $($from:ty => $glsl:ident | $opencl:ident),* $(,)?) => {
        $($patterns.add_for(<$from>::KIND, |cx, op| {
            let is_opencl = cx.types.environment.is_opencl();
            computation(cx, op, if is_opencl { spirv::$opencl::DEF } else { spirv::$glsl::DEF })
        });)*
    };
}
pub(super) use extended;

pub(super) fn add(patterns: &mut SpirvPatterns) {
    extended!(patterns:
        math::AbsF => GlFAbs | ClFabs, math::AbsI => GlSAbs | ClSAbs,
        math::Floor => GlFloor | ClFloor, math::Ceil => GlCeil | ClCeil,
        math::Trunc => GlTrunc | ClTrunc, math::RoundEven => GlRoundEven | ClRint,
        math::Sqrt => GlSqrt | ClSqrt, math::Rsqrt => GlInverseSqrt | ClRsqrt,
        math::Exp => GlExp | ClExp, math::Exp2 => GlExp2 | ClExp2,
        math::Log => GlLog | ClLog, math::Log2 => GlLog2 | ClLog2,
        math::Sin => GlSin | ClSin, math::Cos => GlCos | ClCos, math::Tan => GlTan | ClTan,
        math::Asin => GlAsin | ClAsin, math::Acos => GlAcos | ClAcos,
        math::Atan => GlAtan | ClAtan, math::Atan2 => GlAtan2 | ClAtan2,
        math::Sinh => GlSinh | ClSinh, math::Cosh => GlCosh | ClCosh,
        math::Asinh => GlAsinh | ClAsinh, math::Acosh => GlAcosh | ClAcosh, math::Atanh => GlAtanh | ClAtanh,
    );
    direct!(patterns by computation: math::CtPop => BitCount, math::IsNaN => IsNan, math::IsInf => IsInf);
    patterns.add_for(math::Fma::KIND, multiply_add).add(count_leading_zeros);
}

fn multiply_add(cx: &mut Lowering, op: Op) -> Result<()> {
    float_arithmetic(cx, op, if cx.types.environment.is_opencl() { spirv::ClFma::DEF } else { spirv::GlFma::DEF })
}

fn count_leading_zeros(cx: &mut Lowering, op: math::CountLeadingZeros) -> Result<()> {
    if cx.types.environment.is_opencl() {
        return instruction(cx, op.0, spirv::ClClz::DEF);
    }
    let (ty, operands) = (cx.result_type(op)?, cx.converted_operands(op)?);
    ensure!(cx, op, cx.element_type(ty) == Type::I32, "exists only for 32 bits in a shader");
    // The highest bit of 0 is -1, which makes its count 32.
    let (highest, top) = (cx.create_value(spirv::GlFindUMsb::DEF, &operands, ty), constant(cx, ty, 31));
    let count = binary::<spirv::ISub>(cx, top, highest);
    finish(cx, op, count)
}
