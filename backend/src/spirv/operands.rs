//! Where an instruction's operands are in its op.

use rspirv::grammar::{INSTRUCTION_TABLE, OperandKind, OperandQuantifier};
use smallvec::{SmallVec, smallvec};
use spirula_dialects::spirv::{Decoration, Instruction, Opcode};
use spirula_ir::Key;

/// The scope of a memory access that makes a pointer available or visible. MLIR has no place for
/// it, so it is an attribute that the op does not declare.
pub const ACCESS_SCOPE: Key = Key::new("access_scope");

/// One operand of an instruction, after its result. It comes from the op's next operand or its
/// next attribute.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Field {
    /// The id of an operand.
    Value,
    /// The ids of the remaining operands, if any.
    Values,
    /// The id of a 32-bit constant that holds an enumeration attribute.
    Constant,
    /// A word that holds an integer or enumeration attribute, unless it is absent.
    Literal,
    /// The remaining words, which hold an array attribute.
    Literals,
    /// Memory access flags and their operands, which are two attributes, unless they are absent.
    Access,
    /// The id of a type attribute.
    Type,
    /// The storage class of the result.
    ResultStorage,
}

/// The fields of an instruction.
pub fn fields(instruction: Instruction) -> SmallVec<[Field; 8]> {
    use Field::*;
    let opcode = match instruction {
        // The grammar does not tell these ids from those of values.
        Instruction::Core(Opcode::CooperativeMatrixLengthKHR) => return smallvec![Type],
        Instruction::Core(Opcode::CooperativeMatrixLoadKHR) => return smallvec![Value, Constant, Value, Access],
        Instruction::Core(Opcode::CooperativeMatrixStoreKHR) => {
            return smallvec![Value, Value, Constant, Value, Access];
        }
        Instruction::Core(opcode) => opcode,
        Instruction::Glsl(_) | Instruction::OpenCl(_) => return smallvec![Values],
    };
    let fields = INSTRUCTION_TABLE.get(opcode).operands.iter().filter_map(|operand| {
        Some(match (operand.kind, operand.quantifier) {
            (OperandKind::IdResultType | OperandKind::IdResult, _) => return None,
            (OperandKind::IdRef, OperandQuantifier::One) => Value,
            (OperandKind::IdRef, _) => Values,
            (OperandKind::IdScope | OperandKind::IdMemorySemantics, _) => Constant,
            (OperandKind::MemoryAccess, _) => Access,
            (OperandKind::StorageClass, _) => ResultStorage,
            (_, OperandQuantifier::ZeroOrMore) => Literals,
            _ => Literal,
        })
    });
    fields.collect()
}

/// How many operands a decoration takes.
pub fn decoration_operands(decoration: Decoration) -> usize {
    rspirv::dr::Operand::Decoration(decoration).additional_operands().len()
}
