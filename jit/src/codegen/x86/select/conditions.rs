//! Scalar conditions as tests of the flags, so that a comparison fuses with its branch or move.

use iced_x86::Code;
use spirula_dialects::arith::{self, CmpFPredicate, CmpIPredicate};
use spirula_dialects::eval::{self, IntOp, Operation};
use spirula_dialects::vector;
use spirula_ir::Value;

use super::super::machine::*;
use super::super::opcodes;
use super::Selector;
use super::scalars::{COMPARE, sized};

/// How many `andi`s deep the condition of a likely branch is taken apart.
const MAX_CONJUNCTION_DEPTH: usize = 8;

/// An instruction that sets the flags, and what they must then show.
pub(super) struct Test {
    pub instruction: Instruction,
    pub condition: Condition,
}

impl Test {
    pub(super) fn new(instruction: Instruction, condition: Condition) -> Test {
        Test { instruction, condition }
    }

    pub(super) fn negated_if(self, negates: bool) -> Test {
        Test { condition: if negates { !self.condition } else { self.condition }, ..self }
    }
}

impl Selector<'_> {
    /// Whether a scalar is computed in the innermost loop. One from further out is cheaper to test as it is.
    fn is_near(&mut self, value: Value) -> bool {
        let reg = self.reg(value);
        self.b.is_near(reg)
    }

    /// Jumps to `target` if the condition is false. A branch that is predicted well tests each term of
    /// a conjunction by itself, which needs no register.
    pub(super) fn jump_unless(&mut self, condition: Value, target: Label, arguments: &[Reg], is_predictable: bool) {
        let mut terms = vec![(condition, if is_predictable { MAX_CONJUNCTION_DEPTH } else { 0 })];
        while let Some((term, depth)) = terms.pop() {
            match eval::operands_if(self.m, term, IntOp::And).filter(|_| depth > 0 && self.is_near(term)) {
                Some([first, second]) => terms.extend([(second, depth - 1), (first, depth - 1)]),
                None => {
                    let test = self.test(term);
                    self.b.jump_if(test.instruction, !test.condition, target, arguments);
                }
            }
        }
    }

    /// The test of an `i1`.
    pub(super) fn test(&mut self, mut condition: Value) -> Test {
        let (m, mut is_negated) = (self.m, false);
        while let Some([inner, one]) = eval::operands_if(m, condition, IntOp::Xor)
            && arith::constant_bits(m, one) == Some(1)
        {
            (condition, is_negated) = (inner, !is_negated);
        }
        let fused = match (eval::producer(m, condition), m.defined_by::<vector::Reduction>(condition)) {
            _ if !self.is_near(condition) => None,
            (Some((operation @ (Operation::CmpI(_) | Operation::CmpF(_)), &[x, y])), _) => {
                Some(self.test_comparison(operation, x, y))
            }
            (_, Some(reduction)) => self.test_mask(reduction),
            _ => None,
        };
        let test = fused.unwrap_or_else(|| {
            let reg = self.reg(condition);
            self.test_bits(reg, 1)
        });
        test.negated_if(is_negated)
    }

    /// Tests whether any of these bits is set.
    pub(super) fn test_bits(&mut self, reg: Reg, bits: u64) -> Test {
        let instruction = match u32::try_from(bits) {
            Ok(bits) => Instruction::new(Code::Test_rm32_imm32, &[reg.sized(4).source(), Arg::imm32(bits as i32, 4)]),
            Err(_) => Instruction::new(Code::Test_rm64_r64, &[reg.sized(8).source(), Arg::In(self.b.integer(bits, 8))]),
        };
        Test::new(instruction, !Condition::EQUAL)
    }

    pub(super) fn test_comparison(&mut self, operation: Operation, x: Value, y: Value) -> Test {
        let Operation::CmpI(predicate) = operation else { return self.test_floats(operation, x, y) };
        let (predicate, x, y) =
            if self.m.constant(x).is_some() { (predicate.swapped(), y, x) } else { (predicate, x, y) };
        let condition = match predicate {
            CmpIPredicate::Eq => Condition::EQUAL,
            CmpIPredicate::Ne => !Condition::EQUAL,
            CmpIPredicate::Slt => Condition::LESS,
            CmpIPredicate::Sge => !Condition::LESS,
            CmpIPredicate::Sgt => Condition::GREATER,
            CmpIPredicate::Sle => !Condition::GREATER,
            CmpIPredicate::Ult => Condition::BELOW,
            CmpIPredicate::Uge => !Condition::BELOW,
            CmpIPredicate::Ugt => Condition::ABOVE,
            CmpIPredicate::Ule => !Condition::ABOVE,
        };
        if matches!(predicate, CmpIPredicate::Eq | CmpIPredicate::Ne)
            && let Some([source, bits]) = eval::operands_if(self.m, x, IntOp::And).filter(|_| self.is_zero(y))
            && let Some(bits) = self.immediate(bits).and_then(|bits| u64::try_from(bits).ok())
        {
            let source = self.reg(source);
            return self.test_bits(source, bits).negated_if(predicate == CmpIPredicate::Eq);
        }
        let x = self.reg(x);
        Test::new(self.compare_with(x, y), condition)
    }

    /// A NaN sets the flags for "below", "equal" and "parity" at once.
    fn test_floats(&mut self, operation: Operation, x: Value, y: Value) -> Test {
        use CmpFPredicate::*;
        let (condition, first, second) = match operation {
            Operation::CmpF(Ogt) => (Condition::ABOVE, x, y),
            Operation::CmpF(Olt) => (Condition::ABOVE, y, x),
            Operation::CmpF(Ule) => (!Condition::ABOVE, x, y),
            Operation::CmpF(Uge) => (!Condition::ABOVE, y, x),
            Operation::CmpF(Oge) => (!Condition::BELOW, x, y),
            Operation::CmpF(Ole) => (!Condition::BELOW, y, x),
            Operation::CmpF(Ult) => (Condition::BELOW, x, y),
            Operation::CmpF(Ugt) => (Condition::BELOW, y, x),
            Operation::CmpF(Ueq) => (Condition::EQUAL, x, y),
            Operation::CmpF(One) => (!Condition::EQUAL, x, y),
            Operation::CmpF(Uno) => (Condition::PARITY, x, y),
            Operation::CmpF(Ord) => (!Condition::PARITY, x, y),
            _ => {
                let mask = self.compare(operation, x, y);
                return self.test_any(&mask);
            }
        };
        let lane = self.shape(x).lane;
        let args = [Arg::In(self.reg(first)), Arg::Source(self.reg(second), lane)];
        Test::new(Instruction::new(opcodes::compare_scalars(lane).code(self.isa, 16), &args), condition)
    }

    pub(super) fn compare_with(&mut self, x: Reg, y: Value) -> Instruction {
        match self.immediate(y) {
            Some(y) => Instruction::new(sized(COMPARE.immediate, x.bytes), &[x.source(), Arg::imm32(y, x.bytes)]),
            None => {
                let y = self.reg(y);
                self.compare_registers(x, y)
            }
        }
    }

    pub(super) fn compare_registers(&self, x: Reg, y: Reg) -> Instruction {
        match self.b.fresh_load(x) {
            Some(_) => Instruction::new(sized(COMPARE.in_memory, x.bytes), &[x.source(), Arg::In(y)]),
            None => Instruction::new(sized(COMPARE.register, x.bytes), &[Arg::In(x), y.source()]),
        }
    }

    /// The outcome of a test, as 0 or 1.
    pub(super) fn outcome(&mut self, test: Test) -> Reg {
        let (byte, word) = (Arg::Out(INTEGERS, 1), Arg::Out(INTEGERS, 4));
        let set = Instruction::new(test.condition.set(), &[byte]);
        let instructions = [test.instruction, set, Instruction::new(Code::Movzx_r32_rm8, &[word, byte])];
        self.b.value(Step::sequence(Effect::None, instructions.into_iter().collect()))
    }

    /// One of two integers, by a test.
    pub(super) fn choose(&mut self, test: Test, chosen: Reg, other: Reg) -> Reg {
        let choice =
            Instruction::new(test.condition.conditional_move(other.bytes), &[Arg::InOut(other), chosen.source()]);
        self.b.value(Step::sequence(Effect::None, [test.instruction, choice].into_iter().collect()))
    }
}
