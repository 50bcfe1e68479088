//! Facts that hold for every op of a kind.

bitflags::bitflags! {
    /// Facts that hold for every op of a kind. The verifier checks those that it can.
    ///
    /// An op with none of `NO_EFFECTS`, `READS`, `WRITES`, `ALLOCATES`, `FREES` and
    /// `RECURSIVE_EFFECTS` may do anything.
    #[derive(Clone, Copy, PartialEq, Eq, Debug)]
    pub struct Traits: u32 {
        /// It touches no memory and has no other effect, but may be undefined, as a division is.
        const NO_EFFECTS = 1;
        /// It has no effects and is never undefined, so it may run where it otherwise would not.
        const PURE = 1 << 1 | Self::NO_EFFECTS.bits();
        /// It reads the memory of its buffer or pointer operands.
        const READS = 1 << 2;
        /// It writes the memory of its buffer or pointer operands.
        const WRITES = 1 << 3;
        /// Its result is fresh memory.
        const ALLOCATES = 1 << 4;
        /// It frees its operand.
        const FREES = 1 << 5;
        /// It has the effects of the ops inside it.
        const RECURSIVE_EFFECTS = 1 << 6;
        /// Its operands may be swapped.
        const COMMUTATIVE = 1 << 7;
        /// Its result is its first attribute.
        const CONSTANT = 1 << 8;
        /// It works on each lane alone. Shaped operands and results agree in shape.
        const ELEMENTWISE = 1 << 9;
        /// All operands and results have one type.
        const SAME_TYPE = 1 << 10;
        /// All operands have one type.
        const SAME_OPERAND_TYPES = 1 << 11;
        /// All operands and results have one shape, or all have none.
        const SAME_SHAPE = 1 << 12;
        /// Its operands of variable length are equally long, so it stores no segment sizes.
        const EQUAL_OPERAND_COUNTS = 1 << 13;
        /// It ends a block.
        const TERMINATOR = 1 << 14;
        /// It ends a block, and hands its operands to the op around it.
        const RETURN_LIKE = 1 << 15 | Self::TERMINATOR.bits();
        /// Its blocks need no terminator.
        const NO_TERMINATOR = 1 << 16;
        /// Its regions' entry blocks have no arguments.
        const NO_REGION_ARGUMENTS = 1 << 17;
        /// Its regions use no value from outside.
        const ISOLATED = 1 << 18;
        /// The order of the ops in its regions means nothing, so a use may precede its definition.
        const GRAPH = 1 << 19;
        /// It is named by its `sym_name` attribute.
        const SYMBOL = 1 << 20;
        /// The symbols directly inside it have distinct names, and references find them.
        const SYMBOL_TABLE = 1 << 21;
        /// It has a `function_type`, and a body unless it is a declaration; see [`function`](crate::function).
        const FUNCTION = 1 << 22 | Self::SYMBOL.bits();
        /// Stack allocations directly inside it end when it does.
        const ALLOCATION_SCOPE = 1 << 23;
        /// Values defined directly in its regions count as symbols of affine maps.
        const AFFINE_SCOPE = 1 << 24;
        /// Its syntax has no place for attributes that it does not declare, so with any it prints in generic form.
        const NO_ATTR_DICT = 1 << 25;
        /// Its `READS` and `WRITES` hold only if it has a memref operand, as tensors are values.
        const PURE_ON_TENSORS = 1 << 30;
        /// It hands values of any type on without computing with them, as a call or a loop does. So it can
        /// take the parts of a value in place of the value.
        const FORWARDS = 1 << 28;
        /// What it does depends on which threads of a GPU reach it together, so no pass may change that set.
        const CONVERGENT = 1 << 26;
    }
}
