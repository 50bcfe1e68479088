//! The extended instruction sets: `GLSL.std.450` for shaders and `OpenCL.std` for kernels.

use super::*;

instructions! {
    /// GLSL's function of one float or vector.
    [(operand: REALS) => (result: REALS)] { traits: PURE | SAME_TYPE, syntax: UNARY }
    { GlCeil = "spirv.GL.Ceil" Glsl(Ceil), GlFAbs = "spirv.GL.FAbs" Glsl(FAbs),
      GlFSign = "spirv.GL.FSign" Glsl(FSign), GlFloor = "spirv.GL.Floor" Glsl(Floor),
      GlFract = "spirv.GL.Fract" Glsl(Fract), GlInverseSqrt = "spirv.GL.InverseSqrt" Glsl(InverseSqrt),
      GlNormalize = "spirv.GL.Normalize" Glsl(Normalize), GlRound = "spirv.GL.Round" Glsl(Round),
      GlRoundEven = "spirv.GL.RoundEven" Glsl(RoundEven), GlSqrt = "spirv.GL.Sqrt" Glsl(Sqrt) }

    /// GLSL's function of one float or vector. MLIR 22 lacks this op.
    [(operand: REALS) => (result: REALS)] { traits: PURE | SAME_TYPE, syntax: UNARY }
    { GlTrunc = "spirv.GL.Trunc" Glsl(Trunc), GlRadians = "spirv.GL.Radians" Glsl(Radians),
      GlDegrees = "spirv.GL.Degrees" Glsl(Degrees) }

    /// GLSL's transcendental function.
    [(operand: SHORT_REALS) => (result: SHORT_REALS)] { traits: PURE | SAME_TYPE, syntax: UNARY }
    { GlAcos = "spirv.GL.Acos" Glsl(Acos), GlAcosh = "spirv.GL.Acosh" Glsl(Acosh),
      GlAsin = "spirv.GL.Asin" Glsl(Asin), GlAsinh = "spirv.GL.Asinh" Glsl(Asinh),
      GlAtan = "spirv.GL.Atan" Glsl(Atan), GlAtanh = "spirv.GL.Atanh" Glsl(Atanh), GlCos = "spirv.GL.Cos" Glsl(Cos),
      GlCosh = "spirv.GL.Cosh" Glsl(Cosh), GlExp = "spirv.GL.Exp" Glsl(Exp), GlExp2 = "spirv.GL.Exp2" Glsl(Exp2),
      GlLog = "spirv.GL.Log" Glsl(Log), GlLog2 = "spirv.GL.Log2" Glsl(Log2), GlSin = "spirv.GL.Sin" Glsl(Sin),
      GlSinh = "spirv.GL.Sinh" Glsl(Sinh), GlTan = "spirv.GL.Tan" Glsl(Tan), GlTanh = "spirv.GL.Tanh" Glsl(Tanh) }

    /// GLSL's transcendental function of two floats. MLIR 22 has only `Pow`.
    [(lhs: SHORT_REALS, rhs: SHORT_REALS) => (result: SHORT_REALS)] { traits: PURE | SAME_TYPE, syntax: OF_RESULT_TYPE }
    { GlPow = "spirv.GL.Pow" Glsl(Pow), GlAtan2 = "spirv.GL.Atan2" Glsl(Atan2) }

    /// GLSL's function of two floats or vectors.
    [(lhs: REALS, rhs: REALS) => (result: REALS)] { traits: PURE | SAME_TYPE, syntax: OF_RESULT_TYPE }
    { GlFMin = "spirv.GL.FMin" Glsl(FMin), GlFMax = "spirv.GL.FMax" Glsl(FMax),
      GlCross = "spirv.GL.Cross" Glsl(Cross), GlReflect = "spirv.GL.Reflect" Glsl(Reflect) }

    /// GLSL's function of two floats or vectors. MLIR 22 lacks this op.
    [(lhs: REALS, rhs: REALS) => (result: REALS)] { traits: PURE | SAME_TYPE, syntax: OF_RESULT_TYPE }
    { GlNMin = "spirv.GL.NMin" Glsl(NMin), GlNMax = "spirv.GL.NMax" Glsl(NMax), GlStep = "spirv.GL.Step" Glsl(Step) }

    /// GLSL's function of three floats or vectors.
    [(x: REALS, y: REALS, z: REALS) => (result: REALS)] { traits: PURE | SAME_TYPE, syntax: OF_RESULT_TYPE }
    { GlFClamp = "spirv.GL.FClamp" Glsl(FClamp), GlFma = "spirv.GL.Fma" Glsl(Fma) }

    /// GLSL's function of three floats or vectors. MLIR 22 lacks this op.
    [(x: REALS, y: REALS, z: REALS) => (result: REALS)] { traits: PURE | SAME_TYPE, syntax: OF_RESULT_TYPE }
    { GlNClamp = "spirv.GL.NClamp" Glsl(NClamp), GlSmoothStep = "spirv.GL.SmoothStep" Glsl(SmoothStep),
      GlFaceForward = "spirv.GL.FaceForward" Glsl(FaceForward) }

    /// `x * (1 - a) + y * a`
    [(x: REALS, y: REALS, a: REALS) => (result: REALS)]
    { traits: PURE | SAME_TYPE,
      syntax: "attr-dict $x `:` type($x) `,` $y `:` type($y) `,` $a `:` type($a) `->` type($result)" }
    { GlFMix = "spirv.GL.FMix" Glsl(FMix) }

    /// The direction of a ray that a surface has bent. MLIR 22 lacks this op.
    [(incident: REALS, normal: REALS, eta: REAL) => (result: REALS)]
    { traits: PURE, relations: &[Relation::Same(&["incident", "normal", "result"])], syntax: ARROW }
    { GlRefract = "spirv.GL.Refract" Glsl(Refract) }

    /// The Euclidean length.
    [(operand: REALS) => (result: REAL)]
    { traits: PURE, relations: &[Relation::Derived("operand", "result", lane_of)], syntax: ARROW }
    { GlLength = "spirv.GL.Length" Glsl(Length) }

    /// The length of the difference.
    [(p0: REALS, p1: REALS) => (result: REAL)]
    { traits: PURE | SAME_OPERAND_TYPES, relations: &[Relation::Derived("p0", "result", lane_of)], syntax: ARROW }
    { GlDistance = "spirv.GL.Distance" Glsl(Distance) }

    /// `x` times two to the power of `exp`.
    [(x: REALS, exp: INTS) => (result: REALS)]
    { traits: PURE | SAME_SHAPE, relations: &[Relation::Same(&["x", "result"])],
      syntax: "attr-dict $x `:` type($x) `,` $exp `:` type($exp) `->` type($result)" }
    { GlLdexp = "spirv.GL.Ldexp" Glsl(Ldexp) }

    /// A struct of the significand and exponent, or of the fraction and whole part. MLIR 22 lacks the latter.
    [(operand: REALS) -> (result: STRUCT)] { traits: PURE, syntax: CHANGE, verify: verify_parts }
    { GlFrexpStruct = "spirv.GL.FrexpStruct" Glsl(FrexpStruct), GlModfStruct = "spirv.GL.ModfStruct" Glsl(ModfStruct) }

    /// The determinant. MLIR 22 lacks this op.
    [(matrix: MATRIX) => (result: REAL)]
    { traits: PURE, relations: &[Relation::Derived("matrix", "result", element_of)], syntax: ARROW,
      verify: verify_square }
    { GlDeterminant = "spirv.GL.Determinant" Glsl(Determinant) }

    /// The inverse. MLIR 22 lacks this op.
    [(operand: MATRIX) => (result: MATRIX)] { traits: PURE | SAME_TYPE, syntax: UNARY, verify: verify_square }
    { GlMatrixInverse = "spirv.GL.MatrixInverse" Glsl(MatrixInverse) }

    /// GLSL's function of one integer.
    [(operand: INTS) => (result: INTS)] { traits: PURE | SAME_TYPE, syntax: UNARY }
    { GlSAbs = "spirv.GL.SAbs" Glsl(SAbs), GlSSign = "spirv.GL.SSign" Glsl(SSign),
      GlFindILsb = "spirv.GL.FindILsb" Glsl(FindILsb) }

    /// The position of the highest bit that differs from the sign, or from 0; -1 if none does.
    [(operand: I32S) => (result: I32S)] { traits: PURE | SAME_TYPE, syntax: UNARY }
    { GlFindSMsb = "spirv.GL.FindSMsb" Glsl(FindSMsb), GlFindUMsb = "spirv.GL.FindUMsb" Glsl(FindUMsb) }

    /// The lesser or greater integer.
    [(lhs: INTS, rhs: INTS) => (result: INTS)] { traits: PURE | SAME_TYPE, syntax: OF_RESULT_TYPE }
    { GlSMin = "spirv.GL.SMin" Glsl(SMin), GlSMax = "spirv.GL.SMax" Glsl(SMax), GlUMin = "spirv.GL.UMin" Glsl(UMin),
      GlUMax = "spirv.GL.UMax" Glsl(UMax) }

    /// `x`, held between `y` and `z`.
    [(x: INTS, y: INTS, z: INTS) => (result: INTS)] { traits: PURE | SAME_TYPE, syntax: OF_RESULT_TYPE }
    { GlSClamp = "spirv.GL.SClamp" Glsl(SClamp), GlUClamp = "spirv.GL.UClamp" Glsl(UClamp) }

    /// Two floats in one word. MLIR 22 has only `Half`.
    [(operand: F32_PAIR) -> (result: INT32)] { traits: PURE, syntax: CHANGE }
    { GlPackHalf2x16 = "spirv.GL.PackHalf2x16" Glsl(PackHalf2x16),
      GlPackSnorm2x16 = "spirv.GL.PackSnorm2x16" Glsl(PackSnorm2x16),
      GlPackUnorm2x16 = "spirv.GL.PackUnorm2x16" Glsl(PackUnorm2x16) }

    /// The two floats in a word. MLIR 22 has only `Half`.
    [(operand: INT32) -> (result: F32_PAIR)] { traits: PURE, syntax: CHANGE }
    { GlUnpackHalf2x16 = "spirv.GL.UnpackHalf2x16" Glsl(UnpackHalf2x16),
      GlUnpackSnorm2x16 = "spirv.GL.UnpackSnorm2x16" Glsl(UnpackSnorm2x16),
      GlUnpackUnorm2x16 = "spirv.GL.UnpackUnorm2x16" Glsl(UnpackUnorm2x16) }

    /// Four floats in one word. MLIR 22 has only `Snorm`.
    [(operand: F32_QUAD) -> (result: INT32)] { traits: PURE, syntax: CHANGE }
    { GlPackSnorm4x8 = "spirv.GL.PackSnorm4x8" Glsl(PackSnorm4x8),
      GlPackUnorm4x8 = "spirv.GL.PackUnorm4x8" Glsl(PackUnorm4x8) }

    /// The four floats in a word. MLIR 22 has only `Snorm`.
    [(operand: INT32) -> (result: F32_QUAD)] { traits: PURE, syntax: CHANGE }
    { GlUnpackSnorm4x8 = "spirv.GL.UnpackSnorm4x8" Glsl(UnpackSnorm4x8),
      GlUnpackUnorm4x8 = "spirv.GL.UnpackUnorm4x8" Glsl(UnpackUnorm4x8) }

    /// The f64 with the bits of two words. MLIR 22 lacks this op.
    [(operand: INT32_PAIR) -> (result: DOUBLE)] { traits: PURE, syntax: CHANGE }
    { GlPackDouble2x32 = "spirv.GL.PackDouble2x32" Glsl(PackDouble2x32) }

    /// The two words of an f64. MLIR 22 lacks this op.
    [(operand: DOUBLE) -> (result: INT32_PAIR)] { traits: PURE, syntax: CHANGE }
    { GlUnpackDouble2x32 = "spirv.GL.UnpackDouble2x32" Glsl(UnpackDouble2x32) }

    /// OpenCL C's function of one float.
    [(operand: REALS) => (result: REALS)] { traits: PURE | SAME_TYPE, syntax: UNARY }
    { ClAcos = "spirv.CL.acos" OpenCl(acos), ClAcosh = "spirv.CL.acosh" OpenCl(acosh),
      ClAsin = "spirv.CL.asin" OpenCl(asin), ClAsinh = "spirv.CL.asinh" OpenCl(asinh),
      ClAtan = "spirv.CL.atan" OpenCl(atan), ClAtanh = "spirv.CL.atanh" OpenCl(atanh),
      ClCeil = "spirv.CL.ceil" OpenCl(ceil), ClCos = "spirv.CL.cos" OpenCl(cos),
      ClCosh = "spirv.CL.cosh" OpenCl(cosh), ClErf = "spirv.CL.erf" OpenCl(erf), ClExp = "spirv.CL.exp" OpenCl(exp),
      ClFabs = "spirv.CL.fabs" OpenCl(fabs), ClFloor = "spirv.CL.floor" OpenCl(floor),
      ClLog = "spirv.CL.log" OpenCl(log), ClRint = "spirv.CL.rint" OpenCl(rint),
      ClRound = "spirv.CL.round" OpenCl(round), ClRsqrt = "spirv.CL.rsqrt" OpenCl(rsqrt),
      ClSin = "spirv.CL.sin" OpenCl(sin), ClSinh = "spirv.CL.sinh" OpenCl(sinh),
      ClSqrt = "spirv.CL.sqrt" OpenCl(sqrt), ClTan = "spirv.CL.tan" OpenCl(tan),
      ClTanh = "spirv.CL.tanh" OpenCl(tanh) }

    /// OpenCL C's function of one float. MLIR 22 lacks this op.
    [(operand: REALS) => (result: REALS)] { traits: PURE | SAME_TYPE, syntax: UNARY }
    { ClExp2 = "spirv.CL.exp2" OpenCl(exp2), ClLog2 = "spirv.CL.log2" OpenCl(log2),
      ClTrunc = "spirv.CL.trunc" OpenCl(trunc) }

    /// The count of leading zeros. MLIR 22 lacks this op.
    [(operand: INTS) => (result: INTS)] { traits: PURE | SAME_TYPE, syntax: UNARY }
    { ClClz = "spirv.CL.clz" OpenCl(clz) }

    /// OpenCL C's function of two floats.
    [(lhs: REALS, rhs: REALS) => (result: REALS)] { traits: PURE | SAME_TYPE, syntax: OF_RESULT_TYPE }
    { ClAtan2 = "spirv.CL.atan2" OpenCl(atan2), ClFmax = "spirv.CL.fmax" OpenCl(fmax),
      ClFmin = "spirv.CL.fmin" OpenCl(fmin), ClPow = "spirv.CL.pow" OpenCl(pow) }

    /// OpenCL C's function of three floats.
    [(x: REALS, y: REALS, z: REALS) => (result: REALS)] { traits: PURE | SAME_TYPE, syntax: OF_RESULT_TYPE }
    { ClFma = "spirv.CL.fma" OpenCl(fma), ClMix = "spirv.CL.mix" OpenCl(mix) }

    /// The magnitude.
    [(operand: INTS) => (result: INTS)] { traits: PURE | SAME_TYPE, syntax: UNARY }
    { ClSAbs = "spirv.CL.s_abs" OpenCl(s_abs) }

    /// The lesser or greater integer.
    [(lhs: INTS, rhs: INTS) => (result: INTS)] { traits: PURE | SAME_TYPE, syntax: OF_RESULT_TYPE }
    { ClSMax = "spirv.CL.s_max" OpenCl(s_max), ClSMin = "spirv.CL.s_min" OpenCl(s_min),
      ClUMax = "spirv.CL.u_max" OpenCl(u_max), ClUMin = "spirv.CL.u_min" OpenCl(u_min) }

    /// Prints as C's `printf` does. The result is 0, or -1 on failure.
    [(format: POINTER, arguments[*]: VALUE) -> (result: INT)]
    { syntax: "$format ($arguments^)? attr-dict `:` type($format) (`,` type($arguments)^)? `->` type($result)" }
    { ClPrintf = "spirv.CL.printf" OpenCl(printf) }
}

const CHANGE: &str = "attr-dict $operand `:` type($operand) `->` type($result)";

fn verify_parts(m: &Module, op: Op) -> Result<()> {
    let (operand, parts) = (operand_type(m, op, 0), result_type(m, op));
    ensure!(m, op, component_count(m, parts) == Some(2), "result type must be a struct type with two members");
    ensure!(
        m,
        op,
        component_type(m, parts, 0) == Some(operand),
        "member zero of the result must have the operand's type"
    );
    let fits = |second| match m.kind(op) {
        GlFrexpStruct::KIND => (INT32S.accepts)(m, second) && lanes(m, second) == lanes(m, operand),
        _ => second == operand,
    };
    ensure!(m, op, component_type(m, parts, 1).is_some_and(fits), "member one of the result does not suit the operand");
    Ok(())
}

fn verify_square(m: &Module, op: Op) -> Result<()> {
    let (_, rows, columns) = dimensions(m, operand_type(m, op, 0));
    ensure!(m, op, rows == columns, "needs a square matrix");
    Ok(())
}
