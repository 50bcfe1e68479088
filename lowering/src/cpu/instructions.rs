//! Which operations the x86 code generator has instructions for. The others get a formula, or go lane by lane.

use spirula_dialects::arith::{self, CmpIPredicate};
use spirula_dialects::eval::{Cast, IntOp, Number, Operation};
use spirula_ir::prelude::*;

use super::target::{CpuLevel, CpuTarget};

/// An elementwise op, as far as it decides which instructions can carry it out.
#[derive(Clone, Copy)]
pub(super) struct Form {
    pub operation: Operation,
    /// The type of the last operand, and of the result.
    pub input: Number,
    pub output: Number,
    pub is_vector: bool,
    /// The bits of the last operand, if it is a constant.
    pub constant: Option<u128>,
}

impl Form {
    /// The form of an op's last result. Of two, the first is a plain product.
    pub fn of(m: &Module, op: Op) -> Option<Form> {
        let position = m.results(op).len().checked_sub(1)?;
        let (operation, ty) = (Operation::of(m, op, position)?, m.ty(m.result(op, position)));
        let &last = m.operands(op).last()?;
        Some(Form {
            operation,
            input: Number::of(m, m.ty(last))?,
            output: Number::of(m, ty)?,
            is_vector: m.as_vector(ty).is_some(),
            constant: arith::constant_bits(m, last),
        })
    }

    /// Whether the generator for leaves takes it as it is.
    pub fn is_native(self, target: &CpuTarget) -> bool {
        if self.is_vector { self.has_vector_instruction(target) } else { self.has_scalar_instruction() }
    }

    /// A narrow integer has anything in the rest of its register.
    fn has_scalar_instruction(self) -> bool {
        use IntOp::*;
        let width = self.input.width();
        match self.operation {
            Operation::Int(Add | Sub | Mul | And | Or | Xor | Shl) => true,
            Operation::Int(ShrS | ShrU | LeadingZeros | TrailingZeros | CountOnes) => width >= 32,
            Operation::Int(DivS | DivU | RemS | RemU) => width >= 32 && self.constant.is_none_or(|bits| bits == 0),
            Operation::Int(MulHighS | MulHighU) => width == 64,
            Operation::Int(_) | Operation::Cast(Cast::UnsignedToFloat | Cast::FloatToUnsigned) => false,
            Operation::CmpI(_) => width >= 32 || width == 1,
            _ => true,
        }
    }

    fn has_vector_instruction(self, target: &CpuTarget) -> bool {
        use IntOp::*;
        let (width, is_avx512, is_constant) =
            (self.input.width(), target.level == CpuLevel::Avx512, self.constant.is_some());
        match (self.operation, width) {
            (Operation::Int(And | Or | Xor), _) => true,
            (_, 1) => false,
            (Operation::Int(Add | Sub | CountOnes), _) | (Operation::Int(Mul), 16..) => true,
            (Operation::Int(MulHighS | MulHighU), _) => width == 16 || width == 32,
            (Operation::Int(MinS | MinU | MaxS | MaxU | Abs), _) => width < 64 || is_avx512,
            (Operation::Int(Shl | ShrU), 8) => is_constant,
            (Operation::Int(Shl | ShrU | ShrS), 16) => is_constant || is_avx512,
            (Operation::Int(Shl | ShrU), _) | (Operation::Int(ShrS), 32) => true,
            (Operation::Int(ShrS), 64) | (Operation::Int(LeadingZeros), 32..) => is_avx512,
            (Operation::Int(_) | Operation::Cast(Cast::FloatToUnsigned), _) => false,
            (Operation::CmpI(predicate), _) => {
                is_avx512 || predicate.is_signed() || matches!(predicate, CmpIPredicate::Eq | CmpIPredicate::Ne)
            }
            (Operation::Cast(Cast::SignedToFloat), _) => width == 32 || is_avx512,
            (Operation::Cast(Cast::UnsignedToFloat), _) => is_avx512,
            (Operation::Cast(Cast::FloatToSigned), _) => self.output.width() == 32 || is_avx512,
            (Operation::Cast(_), _) => self.output != Number::BOOL,
            _ => true,
        }
    }
}

/// The ways in which the lanes of an access can lie, other than all together and all active.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Transfer {
    /// Next to each other, under a mask.
    Masked,
    Gather,
    Scatter,
}

impl Transfer {
    /// Whether the generator for leaves has it for elements of this width.
    pub fn is_native(self, target: &CpuTarget, bits: u32) -> bool {
        match self {
            Transfer::Masked if target.has_masks => bits >= 8,
            Transfer::Scatter => target.has_masks && bits >= 32,
            _ => target.has_gathers && bits >= 32,
        }
    }
}
