//! Conversion instructions.

use super::*;

instructions! {
    /// A float as an integer, rounded toward zero.
    [(operand: ANY_REAL_ELEMENTS) -> (result: INT_ELEMENTS)] { traits: PURE, syntax: CAST, verify: verify_shape }
    { ConvertFToS = "spirv.ConvertFToS", ConvertFToU = "spirv.ConvertFToU" }

    /// An integer as a float.
    [(operand: INT_ELEMENTS) -> (result: ANY_REAL_ELEMENTS)] { traits: PURE, syntax: CAST, verify: verify_shape }
    { ConvertSToF = "spirv.ConvertSToF", ConvertUToF = "spirv.ConvertUToF" }

    /// An integer, extended or truncated to another width.
    [(operand: INT_ELEMENTS) -> (result: INT_ELEMENTS)]
    { traits: PURE, fold: fold_lanes, syntax: CAST, verify: verify_resize }
    { SConvert = "spirv.SConvert", UConvert = "spirv.UConvert" }

    /// A float in another format.
    [(operand: ANY_REAL_ELEMENTS) -> (result: ANY_REAL_ELEMENTS)] { traits: PURE, syntax: CAST, verify: verify_resize }
    { FConvert = "spirv.FConvert" }

    /// The nearest value that a normal f16 can hold. MLIR 22 lacks this op.
    [(operand: F32S) => (result: F32S)] { traits: PURE | SAME_TYPE, syntax: UNARY }
    { QuantizeToF16 = "spirv.QuantizeToF16" }

    /// The same bits as another type. Lane 0 holds the lowest.
    [(operand: LANES_OR_POINTER) -> (result: LANES_OR_POINTER)]
    { traits: PURE, fold: fold_bitcast, syntax: CAST, verify: verify_bitcast }
    { Bitcast = "spirv.Bitcast" }

    /// A physical pointer's address.
    [(pointer: POINTER) -> (result: UNSIGNED)] { traits: PURE, syntax: CAST, verify: verify_address }
    { ConvertPtrToU = "spirv.ConvertPtrToU" }

    /// The physical pointer with an address.
    [(operand: UNSIGNED) -> (result: POINTER)] { traits: PURE, syntax: CAST, verify: verify_address }
    { ConvertUToPtr = "spirv.ConvertUToPtr" }

    /// Moves a pointer into or out of the `Generic` storage class.
    [(pointer: POINTER) -> (result: POINTER)] { traits: PURE, syntax: CAST, verify: verify_generic_cast }
    { PtrCastToGeneric = "spirv.PtrCastToGeneric", GenericCastToPtr = "spirv.GenericCastToPtr",
      GenericCastToPtrExplicit = "spirv.GenericCastToPtrExplicit" }

    /// The float that the bits of a bf16 stand for.
    [(operand: INT16S) -> (result: F32S)] { traits: SAME_SHAPE, syntax: CAST }
    { IntelConvertBf16ToF = "spirv.INTEL.ConvertBF16ToF" Core(ConvertBF16ToFINTEL) }

    /// The bits of the nearest bf16.
    [(operand: F32S) -> (result: INT16S)] { traits: SAME_SHAPE, syntax: CAST }
    { IntelConvertFToBf16 = "spirv.INTEL.ConvertFToBF16" Core(ConvertFToBF16INTEL) }
}

/// The element type of a cast's operand or result, and what must agree between the two.
fn split(m: &Module, ty: Type) -> (Type, i64, Option<CooperativeMatrixType>) {
    let matrix = m.type_as::<CooperativeMatrixType>(ty).map(|&it| CooperativeMatrixType { element: Type::NONE, ..it });
    (component_type(m, ty, 0).unwrap_or(ty), lanes(m, ty), matrix)
}

fn verify_shape(m: &Module, op: Op) -> Result<()> {
    let (from, to) = (split(m, operand_type(m, op, 0)), split(m, result_type(m, op)));
    ensure!(m, op, (from.1, from.2) == (to.1, to.2), "requires the same shape for all operands and results");
    Ok(())
}

fn verify_resize(m: &Module, op: Op) -> Result<()> {
    let width = |ty| m.bit_width(split(m, ty).0);
    let differ = width(operand_type(m, op, 0)) != width(result_type(m, op));
    ensure!(m, op, differ, "expected different bit widths for operand type and result type");
    verify_shape(m, op)
}

fn verify_bitcast(m: &Module, op: Op) -> Result<()> {
    let (from, to) = (operand_type(m, op, 0), result_type(m, op));
    ensure!(m, op, from != to, "result type must be different from operand type");
    let bits = |ty| m.bit_width(m.element_type(ty)).map(|width| i64::from(width) * lanes(m, ty));
    match (bits(from), bits(to)) {
        (Some(from), Some(to)) => {
            ensure!(m, op, from == to, "mismatch in result type bitwidth {to} and operand type bitwidth {from}");
        }
        (from, to) => ensure!(m, op, from == to, "cannot convert between a pointer and a non-pointer type"),
    }
    Ok(())
}

fn verify_address(m: &Module, op: Op) -> Result<()> {
    let pointer = as_pointer(m, operand_type(m, op, 0)).or(as_pointer(m, result_type(m, op)));
    let is_physical = match m.enclosing::<SpirvModule>(op).map(|module| module.addressing_model(m)) {
        Some(AddressingModel::Logical) => false,
        Some(AddressingModel::PhysicalStorageBuffer64) => {
            pointer.is_some_and(|it| it.storage == StorageClass::PhysicalStorageBuffer)
        }
        _ => true,
    };
    ensure!(m, op, is_physical, "needs a physical pointer");
    Ok(())
}

fn verify_generic_cast(m: &Module, op: Op) -> Result<()> {
    let (from, to) = (pointer(m, m.operand(op, 0)), pointer(m, m.result(op, 0)));
    let (specific, generic) = if m.is::<PtrCastToGeneric>(op) { (from, to) } else { (to, from) };
    let is_specific =
        matches!(specific.storage, StorageClass::Workgroup | StorageClass::CrossWorkgroup | StorageClass::Function);
    let fits = is_specific && generic.storage == StorageClass::Generic;
    ensure!(m, op, fits, "converts between the Generic storage class and Workgroup, CrossWorkgroup or Function");
    ensure!(m, op, from.pointee == to.pointee, "pointer operand's pointee type must be the same as the result's");
    Ok(())
}
