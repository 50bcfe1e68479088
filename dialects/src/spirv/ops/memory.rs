//! Variables, pointers, loads and stores.
//!
//! An access may be volatile, or go to a coherent variable, so it declares no effects and no pass
//! merges or drops it.

use super::*;

type AccessAttr = EnumAttr<MemoryAccess>;

attr_kinds! {
    /// The alignment of a memory access in bytes.
    pub Alignment: i64 = "a 32-bit integer that is a power of two" {
        read: |m, attr| I32Attr::read(m, attr).filter(|bytes| bytes.count_ones() == 1),
        make: I32Attr::make,
        syntax: (|p| p.typed_attr(Type::I32), |p, attr| p.attr_without_type(attr)),
    }
}

instructions! {
    /// Memory that lasts as long as its function runs.
    [(initializer[?]: ANY) -> (pointer: POINTER) attrs(storage_class: EnumAttr<StorageClass>)]
    { traits: ALLOCATES, parse: syntax::parse_variable, print: syntax::print_variable, verify: verify_variable }
    { Variable = "spirv.Variable" }

    /// Reads through a pointer.
    [(ptr: POINTER) => (value: VALUE) optional(memory_access: AccessAttr, alignment: Alignment)]
    { relations: POINTEE, parse: syntax::parse_load, print: syntax::print_load, verify: verify_access }
    { Load = "spirv.Load" }

    /// Writes through a pointer.
    [(ptr: POINTER, value: VALUE) optional(memory_access: AccessAttr, alignment: Alignment)]
    { relations: POINTEE, parse: syntax::parse_store, print: syntax::print_store, verify: verify_access }
    { Store = "spirv.Store" }

    /// Copies one object.
    [(target: POINTER, source: POINTER)
     optional(memory_access: AccessAttr, alignment: Alignment, source_memory_access: AccessAttr,
         source_alignment: Alignment)]
    { parse: syntax::parse_copy, print: syntax::print_copy, verify: verify_copy }
    { CopyMemory = "spirv.CopyMemory" }

    /// A pointer to a component of what `base_ptr` points to. An index into a struct is a constant.
    [(base_ptr: POINTER, indices[*]: INT) => (component_ptr: POINTER)]
    { traits: PURE, canonicalize: join_access_chains, infer: infer_chain, verify: verify_chain,
      syntax: "$base_ptr `[` $indices `]` attr-dict `:` type($base_ptr) `,` type($indices) `->` type(results)" }
    { AccessChain = "spirv.AccessChain" }

    /// Steps `base_ptr` by `element` objects, as in an array, and then goes on as `spirv.AccessChain`.
    [(base_ptr: POINTER, element: INT, indices[*]: INT) => (result: POINTER)]
    { traits: PURE, infer: infer_chain, verify: verify_chain,
      syntax: "$base_ptr `[` $element ($indices^)? `]` attr-dict \
               `:` type($base_ptr) `,` type($element) (`,` type($indices)^)? `->` type($result)" }
    { PtrAccessChain = "spirv.PtrAccessChain", InBoundsPtrAccessChain = "spirv.InBoundsPtrAccessChain" }

    /// The length of the run-time array that ends a struct. MLIR 22 lacks this op.
    [(structure: POINTER) => (result: I32) attrs(member: I32Attr)]
    { traits: PURE, syntax: "$structure `[` $member `]` attr-dict `:` type($structure)", verify: verify_array_length }
    { ArrayLength = "spirv.ArrayLength" }
}

const POINTEE: &[Relation] = &[Relation::Derived("ptr", "value", pointee_of)];

fn verify_variable(m: &Module, op: Variable) -> Result<()> {
    let pointer = pointer(m, op.pointer(m));
    ensure!(
        m,
        op,
        op.storage_class(m) == StorageClass::Function,
        "can only be used to model function-level variables. Use spirv.GlobalVariable for module-level variables"
    );
    ensure!(
        m,
        op,
        pointer.storage == StorageClass::Function,
        "storage class must match result pointer's storage class"
    );
    if let Some(value) = op.initializer(m) {
        let is_static = is_constant(m, value) || m.defined_by::<AddressOf>(value).is_some();
        ensure!(m, op, is_static, "initializer must be the result of a constant or spirv.GlobalVariable op");
    }
    for key in [key!("descriptor_set"), key!("binding"), key!("built_in")] {
        ensure!(
            m,
            op,
            m.attr(op, key).is_none(),
            "cannot have '{}' attribute (only allowed in spirv.GlobalVariable)",
            key.name
        );
    }
    Ok(())
}

/// Checks the memory access flags that are the op's attribute `slot`, and the alignment after them.
pub(super) fn verify_alignment(m: &Module, op: Op, slot: usize) -> Result<()> {
    let is_aligned = m.slot_value::<AccessAttr>(op, slot).is_some_and(|access| access.contains(MemoryAccess::ALIGNED));
    let has_alignment = m.slot(op, slot + 1).is_some();
    ensure!(m, op, has_alignment || !is_aligned, "missing alignment value");
    ensure!(
        m,
        op,
        is_aligned || !has_alignment,
        "invalid alignment specification without aligned memory access specification"
    );
    Ok(())
}

fn verify_access(m: &Module, op: Op) -> Result<()> {
    verify_alignment(m, op, 0)
}

fn verify_copy(m: &Module, op: CopyMemory) -> Result<()> {
    let same = pointer(m, op.target(m)).pointee == pointer(m, op.source(m)).pointee;
    ensure!(m, op, same, "both operands must be pointers to the same type");
    verify_alignment(m, op.0, 0).and(verify_alignment(m, op.0, 2))
}

fn infer_chain(m: &mut Module, op: Op) -> Result<Types> {
    let PointerType { mut pointee, storage } = pointer(m, m.operand(op, 0));
    for &index in m.operand_group(op, m.def(op).operands.len() - 1) {
        let member = match m.type_as::<StructType>(pointee) {
            Some(_) => literal(m, index).ok_or_else(|| {
                m.op_error(op, "index must be an integer spirv.Constant to access element of spirv.struct")
            })?,
            None => 0,
        };
        let component = u32::try_from(member).ok().and_then(|member| component_type(m, pointee, member));
        pointee = component
            .ok_or_else(|| m.op_error(op, format!("index {member} is out of bounds for {}", m.show(pointee))))?;
    }
    Ok(Types::from_elem(pointer_to(m, pointee, storage), 1))
}

fn verify_chain(m: &mut Module, op: Op) -> Result<()> {
    let expected = infer_chain(m, op)?[0];
    ensure!(m, op, result_type(m, op) == expected, "invalid result type: expected {}", m.show(expected));
    Ok(())
}

fn verify_array_length(m: &Module, op: ArrayLength) -> Result<()> {
    let members = m.type_as::<StructType>(pointer(m, op.structure(m)).pointee).map_or(&[][..], |it| &it.members);
    let is_array = members.last().is_some_and(|last| m.type_as::<RuntimeArrayType>(last.ty).is_some());
    ensure!(
        m,
        op,
        is_array && op.member(m) == members.len() as i64 - 1,
        "must name the run-time array that ends a struct"
    );
    Ok(())
}
