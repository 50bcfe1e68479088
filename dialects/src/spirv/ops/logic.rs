//! Comparisons, and instructions on bools.

use super::*;

instructions! {
    /// Compares integers.
    [(operand1: INTS, operand2: INTS) => (result: BOOLS)]
    { traits: PURE | SAME_OPERAND_TYPES | COMMUTATIVE, fold: fold_lanes, relations: VERDICT, syntax: COMPARISON }
    { IEqual = "spirv.IEqual", INotEqual = "spirv.INotEqual" }

    /// Orders integers, read as signed or as unsigned.
    [(operand1: INTS, operand2: INTS) => (result: BOOLS)]
    { traits: PURE | SAME_OPERAND_TYPES, fold: fold_lanes, relations: VERDICT, syntax: COMPARISON }
    { SLessThan = "spirv.SLessThan", SLessThanEqual = "spirv.SLessThanEqual",
      SGreaterThan = "spirv.SGreaterThan", SGreaterThanEqual = "spirv.SGreaterThanEqual",
      ULessThan = "spirv.ULessThan", ULessThanEqual = "spirv.ULessThanEqual",
      UGreaterThan = "spirv.UGreaterThan", UGreaterThanEqual = "spirv.UGreaterThanEqual" }

    /// Compares floats. A NaN makes an ordered comparison false, and an unordered one true.
    [(operand1: REALS, operand2: REALS) => (result: BOOLS)]
    { traits: PURE | SAME_OPERAND_TYPES | COMMUTATIVE, relations: VERDICT, syntax: COMPARISON }
    { FOrdEqual = "spirv.FOrdEqual", FOrdNotEqual = "spirv.FOrdNotEqual", Ordered = "spirv.Ordered",
      FUnordEqual = "spirv.FUnordEqual", FUnordNotEqual = "spirv.FUnordNotEqual", Unordered = "spirv.Unordered" }

    /// Orders floats. A NaN makes an ordered comparison false, and an unordered one true.
    [(operand1: REALS, operand2: REALS) => (result: BOOLS)]
    { traits: PURE | SAME_OPERAND_TYPES, relations: VERDICT, syntax: COMPARISON }
    { FOrdLessThan = "spirv.FOrdLessThan", FOrdLessThanEqual = "spirv.FOrdLessThanEqual",
      FOrdGreaterThan = "spirv.FOrdGreaterThan", FOrdGreaterThanEqual = "spirv.FOrdGreaterThanEqual",
      FUnordLessThan = "spirv.FUnordLessThan", FUnordLessThanEqual = "spirv.FUnordLessThanEqual",
      FUnordGreaterThan = "spirv.FUnordGreaterThan", FUnordGreaterThanEqual = "spirv.FUnordGreaterThanEqual" }

    /// Classifies a float.
    [(operand: REALS) => (result: BOOLS)]
    { traits: PURE, relations: &[Relation::Derived("operand", "result", bools_like)], syntax: UNARY }
    { IsNan = "spirv.IsNan", IsInf = "spirv.IsInf", IsFinite = "spirv.IsFinite" }

    /// Combines bools.
    [(operand1: BOOLS, operand2: BOOLS) => (result: BOOLS)]
    { traits: PURE | SAME_TYPE | COMMUTATIVE, fold: fold_lanes, syntax: COMPARISON }
    { LogicalAnd = "spirv.LogicalAnd", LogicalOr = "spirv.LogicalOr", LogicalEqual = "spirv.LogicalEqual",
      LogicalNotEqual = "spirv.LogicalNotEqual" }

    /// The opposite.
    [(operand: BOOLS) => (result: BOOLS)]
    { traits: PURE | SAME_TYPE, fold: fold_lanes, canonicalize: invert_equality, syntax: UNARY }
    { LogicalNot = "spirv.LogicalNot" }

    /// Combines the lanes of a vector of bools. MLIR 22 lacks this op.
    [(vector: BOOLS) => (result: I1)]
    { traits: PURE, syntax: "$vector attr-dict `:` type($vector)" }
    { Any = "spirv.Any", All = "spirv.All" }

    /// One of two values, as a whole or lane by lane.
    [(condition: BOOLS, true_value: VALUE, false_value: VALUE) => (result: VALUE)]
    { traits: PURE, fold: fold_lanes, relations: &[Relation::Same(&["true_value", "false_value", "result"])],
      syntax: "operands attr-dict `:` type($condition) `,` type($result)", verify: verify_select }
    { Select = "spirv.Select" }

    /// Promises that a condition holds.
    [(condition: I1)] { syntax: "$condition attr-dict" }
    { KhrAssumeTrue = "spirv.KHR.AssumeTrue" Core(AssumeTrueKHR) }

    /// The value, which is likely to equal `expected`. MLIR 22 lacks this op.
    [(value: LANES, expected: LANES) => (result: LANES)]
    { traits: PURE | SAME_TYPE, syntax: "operands attr-dict `:` type($result)" }
    { KhrExpect = "spirv.KHR.Expect" Core(ExpectKHR) }

    /// Compares two pointers. MLIR 22 lacks these ops.
    [(operand1: POINTER, operand2: POINTER) => (result: I1)] { traits: PURE | SAME_OPERAND_TYPES, syntax: COMPARISON }
    { PtrEqual = "spirv.PtrEqual", PtrNotEqual = "spirv.PtrNotEqual" }

    /// How many objects the first pointer lies after the second. MLIR 22 lacks this op.
    [(operand1: POINTER, operand2: POINTER) -> (result: INT)]
    { traits: PURE | SAME_OPERAND_TYPES, syntax: "operands attr-dict `:` type($operand1) `->` type($result)" }
    { PtrDiff = "spirv.PtrDiff" }
}

const COMPARISON: &str = "$operand1 `,` $operand2 `:` type($operand1) attr-dict";
const VERDICT: &[Relation] = &[Relation::Derived("operand1", "result", bools_like)];

fn bools_like(m: &mut Module, ty: Type) -> Option<Type> {
    Some(m.with_element_type(ty, Type::I1))
}

fn verify_select(m: &Module, op: Op) -> Result<()> {
    let conditions = lanes(m, operand_type(m, op, 0));
    let fits = conditions == 1 || conditions == lanes(m, result_type(m, op));
    ensure!(m, op, fits, "result should be a vector with the same number of elements as the condition");
    Ok(())
}
