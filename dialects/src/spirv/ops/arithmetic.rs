//! Arithmetic and bit instructions.

use super::*;

instructions! {
    /// Integer arithmetic, modulo 2^width.
    [(operand1: INT_ELEMENTS, operand2: INT_ELEMENTS) => (result: INT_ELEMENTS)]
    { traits: PURE | SAME_TYPE | COMMUTATIVE, fold: fold_lanes, syntax: OF_RESULT_TYPE }
    { IAdd = "spirv.IAdd", IMul = "spirv.IMul" }

    /// The difference, modulo 2^width.
    [(operand1: INT_ELEMENTS, operand2: INT_ELEMENTS) => (result: INT_ELEMENTS)]
    { traits: PURE | SAME_TYPE, fold: fold_lanes, syntax: OF_RESULT_TYPE }
    { ISub = "spirv.ISub" }

    /// The quotient, rounded toward zero.
    [(operand1: INT_ELEMENTS, operand2: INT_ELEMENTS) => (result: INT_ELEMENTS)]
    { traits: NO_EFFECTS | SAME_TYPE, fold: fold_lanes, syntax: OF_RESULT_TYPE }
    { SDiv = "spirv.SDiv", UDiv = "spirv.UDiv" }

    /// The remainder: `Rem` has the sign of the dividend, and `Mod` that of the divisor.
    [(operand1: INTS, operand2: INTS) => (result: INTS)]
    { traits: NO_EFFECTS | SAME_TYPE, fold: fold_lanes, syntax: OF_RESULT_TYPE }
    { SMod = "spirv.SMod", SRem = "spirv.SRem", UMod = "spirv.UMod" }

    /// Zero minus the operand.
    [(operand: INT_ELEMENTS) => (result: INT_ELEMENTS)]
    { traits: PURE | SAME_TYPE, fold: fold_lanes, syntax: OF_RESULT_TYPE }
    { SNegate = "spirv.SNegate" }

    /// A struct of the result's low half, and of its carry or high half.
    [(operand1: INTS, operand2: INTS) -> (result: STRUCT)]
    { traits: PURE | COMMUTATIVE, relations: HALVES, syntax: WIDE, verify: verify_halves }
    { IAddCarry = "spirv.IAddCarry", SMulExtended = "spirv.SMulExtended", UMulExtended = "spirv.UMulExtended" }

    /// A struct of the difference and its borrow.
    [(operand1: INTS, operand2: INTS) -> (result: STRUCT)]
    { traits: PURE, relations: HALVES, syntax: WIDE, verify: verify_halves }
    { ISubBorrow = "spirv.ISubBorrow" }

    /// Float arithmetic.
    [(operand1: REAL_ELEMENTS, operand2: REAL_ELEMENTS) => (result: REAL_ELEMENTS)]
    { traits: PURE | SAME_TYPE | COMMUTATIVE, syntax: OF_RESULT_TYPE }
    { FAdd = "spirv.FAdd", FMul = "spirv.FMul" }

    /// Float arithmetic.
    [(operand1: REAL_ELEMENTS, operand2: REAL_ELEMENTS) => (result: REAL_ELEMENTS)]
    { traits: PURE | SAME_TYPE, syntax: OF_RESULT_TYPE }
    { FSub = "spirv.FSub", FDiv = "spirv.FDiv" }

    /// The remainder: `Rem` has the sign of the dividend, and `Mod` that of the divisor.
    [(operand1: REALS, operand2: REALS) => (result: REALS)]
    { traits: PURE | SAME_TYPE, syntax: OF_RESULT_TYPE }
    { FMod = "spirv.FMod", FRem = "spirv.FRem" }

    /// The operand with its sign flipped.
    [(operand: REAL_ELEMENTS) => (result: REAL_ELEMENTS)]
    { traits: PURE | SAME_TYPE, syntax: OF_RESULT_TYPE }
    { FNegate = "spirv.FNegate" }

    /// Each lane times one scalar.
    [(vector: REAL_VECTOR, scalar: REAL) => (result: REAL_VECTOR)]
    { traits: PURE, relations: &[Relation::Same(&["vector", "result"]), Relation::Derived("vector", "scalar", lane_of)],
      syntax: "operands attr-dict `:` `(` type(operands) `)` `->` type($result)" }
    { VectorTimesScalar = "spirv.VectorTimesScalar" }

    /// The sum of the lanes' products.
    [(vector1: ANY_REAL_VECTOR, vector2: ANY_REAL_VECTOR) => (result: ANY_REAL)]
    { traits: PURE | SAME_OPERAND_TYPES, relations: &[Relation::Derived("vector1", "result", lane_of)],
      syntax: "operands attr-dict `:` type($vector1) `->` type($result)" }
    { Dot = "spirv.Dot" }

    /// The sum of the products of the lanes, or of the bytes packed in a word, after extending them.
    [(vector1: INTS, vector2: INTS) -> (result: INT) optional(format: EnumAttr<PackedVectorFormat>)]
    { traits: PURE | SAME_OPERAND_TYPES, verify: verify_integer_dot,
      syntax: "$vector1 `,` $vector2 (`,` $format^)? attr-dict `:` type($vector1) `->` type($result)" }
    { SDot = "spirv.SDot", UDot = "spirv.UDot", SUDot = "spirv.SUDot" }

    /// An integer dot product, added to an accumulator with saturation.
    [(vector1: INTS, vector2: INTS, accumulator: INT) => (result: INT) optional(format: EnumAttr<PackedVectorFormat>)]
    { traits: PURE, verify: verify_integer_dot,
      relations: &[Relation::Same(&["vector1", "vector2"]), Relation::Same(&["accumulator", "result"])],
      syntax: "$vector1 `,` $vector2 `,` $accumulator (`,` $format^)? attr-dict `:` type($vector1) `->` type($result)" }
    { SDotAccSat = "spirv.SDotAccSat", UDotAccSat = "spirv.UDotAccSat", SUDotAccSat = "spirv.SUDotAccSat" }

    /// `x * y + z`, rounded once. MLIR 22 lacks this op.
    [(x: REALS, y: REALS, z: REALS) => (result: REALS)] { traits: PURE | SAME_TYPE, syntax: OF_RESULT_TYPE }
    { KhrFma = "spirv.KHR.Fma" Core(FmaKHR) }

    /// The value, across which no arithmetic is rearranged. MLIR 22 lacks this op.
    [(operand: REALS) => (result: REALS)] { traits: PURE | SAME_TYPE, syntax: OF_RESULT_TYPE }
    { ExtArithmeticFence = "spirv.EXT.ArithmeticFence" Core(ArithmeticFenceEXT) }

    /// Combines the operands bit by bit.
    [(operand1: INTS, operand2: INTS) => (result: INTS)]
    { traits: PURE | SAME_TYPE | COMMUTATIVE, fold: fold_lanes, syntax: OF_RESULT_TYPE }
    { BitwiseAnd = "spirv.BitwiseAnd", BitwiseOr = "spirv.BitwiseOr", BitwiseXor = "spirv.BitwiseXor" }

    /// A function of the operand's bits.
    [(operand: INTS) => (result: INTS)]
    { traits: PURE | SAME_TYPE, fold: fold_lanes, syntax: UNARY }
    { Not = "spirv.Not", BitCount = "spirv.BitCount", BitReverse = "spirv.BitReverse" }

    /// Shifts by an unsigned amount. The result is undefined from the width on.
    [(operand1: INTS, operand2: INTS) => (result: INTS)]
    { traits: PURE | SAME_SHAPE, fold: fold_lanes, relations: &[Relation::Same(&["operand1", "result"])],
      syntax: "operands attr-dict `:` type($operand1) `,` type($operand2)" }
    { ShiftLeftLogical = "spirv.ShiftLeftLogical", ShiftRightArithmetic = "spirv.ShiftRightArithmetic",
      ShiftRightLogical = "spirv.ShiftRightLogical" }

    /// `base`, with the `count` bits from `offset` on replaced by the low bits of `insert`.
    [(base: INTS, insert: INTS, offset: INT, count: INT) => (result: INTS)]
    { traits: PURE, relations: &[Relation::Same(&["base", "insert", "result"])], syntax: BIT_FIELD }
    { BitFieldInsert = "spirv.BitFieldInsert" }

    /// The `count` bits from `offset` on, extended to the full width.
    [(base: INTS, offset: INT, count: INT) => (result: INTS)]
    { traits: PURE, relations: &[Relation::Same(&["base", "result"])], syntax: BIT_FIELD }
    { BitFieldSExtract = "spirv.BitFieldSExtract", BitFieldUExtract = "spirv.BitFieldUExtract" }
}

const BIT_FIELD: &str = "operands attr-dict `:` type($base) `,` type($offset) `,` type($count)";
const WIDE: &str = "attr-dict operands `:` type($result)";
const HALVES: &[Relation] = &[
    Relation::Derived("result", "operand1", |m, pair| component_type(m, pair, 0)),
    Relation::Derived("result", "operand2", |m, pair| component_type(m, pair, 1)),
];

fn verify_halves(m: &Module, op: Op) -> Result<()> {
    ensure!(
        m,
        op,
        component_count(m, result_type(m, op)) == Some(2),
        "expected result struct type containing two members"
    );
    let same = operand_type(m, op, 0) == operand_type(m, op, 1);
    ensure!(m, op, same, "expected all operand types and struct member types are the same");
    Ok(())
}

fn verify_integer_dot(m: &Module, op: Op) -> Result<()> {
    let (factor, is_packed) = (operand_type(m, op, 0), m.slot(op, 0).is_some());
    if m.as_vector(factor).is_some() {
        ensure!(m, op, !is_packed, "takes no packed vector format for vector operands");
    } else {
        ensure!(m, op, is_packed, "requires Packed Vector Format attribute for integer vector operands");
        ensure!(m, op, m.int_width(factor) == Some(32), "requires packed operands to be 32 bits wide");
    }
    let factor_bits = if is_packed { Some(8) } else { m.int_width(m.element_type(factor)) };
    let result_bits = m.int_width(result_type(m, op));
    ensure!(m, op, factor_bits <= result_bits, "result type has insufficient bit-width for the operand type");
    Ok(())
}
