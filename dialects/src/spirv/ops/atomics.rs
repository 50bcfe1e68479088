//! Atomic instructions and barriers. An atomic's result is what the memory held before.

use super::*;

type ScopeAttr = EnumAttr<Scope>;
type SemanticsAttr = EnumAttr<MemorySemantics>;

instructions! {
    /// Combines an integer in memory with a value.
    [(pointer: POINTER, value: INT) => (result: INT) attrs(memory_scope: ScopeAttr, semantics: SemanticsAttr)]
    { relations: UPDATE, syntax: ATOMIC, verify: verify_semantics }
    { AtomicIAdd = "spirv.AtomicIAdd", AtomicISub = "spirv.AtomicISub", AtomicAnd = "spirv.AtomicAnd",
      AtomicOr = "spirv.AtomicOr", AtomicXor = "spirv.AtomicXor", AtomicSMin = "spirv.AtomicSMin",
      AtomicSMax = "spirv.AtomicSMax", AtomicUMin = "spirv.AtomicUMin", AtomicUMax = "spirv.AtomicUMax" }

    /// Combines a float in memory with a value. MLIR 22 has only the sum.
    [(pointer: POINTER, value: REAL) => (result: REAL) attrs(memory_scope: ScopeAttr, semantics: SemanticsAttr)]
    { relations: UPDATE, syntax: ATOMIC, verify: verify_semantics }
    { ExtAtomicFAdd = "spirv.EXT.AtomicFAdd" Core(AtomicFAddEXT),
      ExtAtomicFMin = "spirv.EXT.AtomicFMin" Core(AtomicFMinEXT),
      ExtAtomicFMax = "spirv.EXT.AtomicFMax" Core(AtomicFMaxEXT) }

    /// Steps an integer in memory by one.
    [(pointer: POINTER) => (result: INT) attrs(memory_scope: ScopeAttr, semantics: SemanticsAttr)]
    { relations: &[RESULT], syntax: ATOMIC, verify: verify_semantics }
    { AtomicIIncrement = "spirv.AtomicIIncrement", AtomicIDecrement = "spirv.AtomicIDecrement" }

    /// Replaces a number in memory.
    [(pointer: POINTER, value: NUMBER) => (result: NUMBER) attrs(memory_scope: ScopeAttr, semantics: SemanticsAttr)]
    { relations: UPDATE, syntax: ATOMIC }
    { AtomicExchange = "spirv.AtomicExchange" }

    /// Replaces an integer in memory with `value` if it equals `comparator`.
    [(pointer: POINTER, value: INT, comparator: INT) => (result: INT)
     attrs(memory_scope: ScopeAttr, equal_semantics: SemanticsAttr, unequal_semantics: SemanticsAttr)]
    { relations: &[RESULT, OPERAND, Relation::Derived("pointer", "comparator", pointee_of)],
      syntax: "$memory_scope $equal_semantics $unequal_semantics operands attr-dict `:` type($pointer)" }
    { AtomicCompareExchange = "spirv.AtomicCompareExchange",
      AtomicCompareExchangeWeak = "spirv.AtomicCompareExchangeWeak" }

    /// Reads a number. MLIR 22 lacks this op.
    [(pointer: POINTER) => (result: NUMBER) attrs(memory_scope: ScopeAttr, semantics: SemanticsAttr)]
    { relations: &[RESULT], syntax: ATOMIC, verify: verify_semantics }
    { AtomicLoad = "spirv.AtomicLoad" }

    /// Writes a number. MLIR 22 lacks this op.
    [(pointer: POINTER, value: NUMBER) attrs(memory_scope: ScopeAttr, semantics: SemanticsAttr)]
    { relations: &[OPERAND], syntax: ATOMIC, verify: verify_semantics }
    { AtomicStore = "spirv.AtomicStore" }

    /// Waits for the other invocations of a scope, and orders memory accesses.
    [() attrs(execution_scope: ScopeAttr, memory_scope: ScopeAttr, memory_semantics: SemanticsAttr)]
    { syntax: "$execution_scope `,` $memory_scope `,` $memory_semantics attr-dict", verify: verify_semantics }
    { ControlBarrier = "spirv.ControlBarrier" }

    /// Orders memory accesses.
    [() attrs(memory_scope: ScopeAttr, memory_semantics: SemanticsAttr)]
    { syntax: "$memory_scope `,` $memory_semantics attr-dict", verify: verify_semantics }
    { MemoryBarrier = "spirv.MemoryBarrier" }
}

const ATOMIC: &str = "$memory_scope $semantics operands attr-dict `:` type($pointer)";
const RESULT: Relation = Relation::Derived("pointer", "result", pointee_of);
const OPERAND: Relation = Relation::Derived("pointer", "value", pointee_of);
const UPDATE: &[Relation] = &[RESULT, OPERAND];

/// Whether an op is an atomic access through its first operand.
pub fn is_atomic(m: &Module, op: Op) -> bool {
    let def = m.def(op);
    !def.operands.is_empty() && def.attrs.first().is_some_and(|attr| attr.key == key!("memory_scope"))
}

/// Checks an op whose last attribute is its memory semantics.
fn verify_semantics(m: &Module, op: Op) -> Result<()> {
    let orderings = MemorySemantics::ACQUIRE
        | MemorySemantics::RELEASE
        | MemorySemantics::ACQUIRE_RELEASE
        | MemorySemantics::SEQUENTIALLY_CONSISTENT;
    let semantics = m.slot_value::<SemanticsAttr>(op, m.def(op).attrs.len() - 1);
    let is_clear = semantics.is_none_or(|it| (it & orderings).bits().count_ones() <= 1);
    ensure!(
        m,
        op,
        is_clear,
        "expected at most one of these four memory constraints to be set: \
        `Acquire`, `Release`, `AcquireRelease` or `SequentiallyConsistent`"
    );
    Ok(())
}
