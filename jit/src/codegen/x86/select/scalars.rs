//! Arithmetic in general registers. Lowering has widened to 32 bits whatever reads the bits above a narrow integer.

use iced_x86::Code::{self, *};
use smallvec::smallvec;
use spirula_dialects::arith;
use spirula_dialects::eval::{self, IntOp, Operation};
use spirula_ir::Value;

use super::super::machine::*;
use super::Selector;

/// The 32-bit forms of an instruction that overwrites its first operand.
#[derive(Clone, Copy)]
pub(super) struct Forms {
    pub register: Code,
    /// The one whose first operand may be memory.
    pub in_memory: Code,
    pub immediate: Code,
}

impl Forms {
    pub(super) fn of(int: IntOp) -> Option<Forms> {
        Some(match int {
            IntOp::Add => ADD,
            IntOp::Sub => SUBTRACT,
            IntOp::And => AND,
            IntOp::Or => OR,
            IntOp::Xor => XOR,
            _ => return None,
        })
    }
}

const ADD: Forms = Forms { register: Add_r32_rm32, in_memory: Add_rm32_r32, immediate: Add_rm32_imm32 };
pub(super) const SUBTRACT: Forms = Forms { register: Sub_r32_rm32, in_memory: Sub_rm32_r32, immediate: Sub_rm32_imm32 };
pub(super) const AND: Forms = Forms { register: And_r32_rm32, in_memory: And_rm32_r32, immediate: And_rm32_imm32 };
pub(super) const OR: Forms = Forms { register: Or_r32_rm32, in_memory: Or_rm32_r32, immediate: Or_rm32_imm32 };
pub(super) const XOR: Forms = Forms { register: Xor_r32_rm32, in_memory: Xor_rm32_r32, immediate: Xor_rm32_imm32 };
pub(super) const COMPARE: Forms = Forms { register: Cmp_r32_rm32, in_memory: Cmp_rm32_r32, immediate: Cmp_rm32_imm32 };

/// The form for 4 or 8 bytes of a 32-bit instruction.
pub(super) fn sized(code: Code, bytes: usize) -> Code {
    nth_code(code, bytes / 8)
}

/// The operand and the distance of a rotation to the left that is written as two shifts.
pub(super) fn rotation(m: &spirula_ir::Module, x: Value, y: Value, bits: usize) -> Option<(Value, usize)> {
    [[x, y], [y, x]].into_iter().find_map(|[left, right]| {
        let ([source, up], [same, down]) =
            (eval::operands_if(m, left, IntOp::Shl)?, eval::operands_if(m, right, IntOp::ShrU)?);
        let (up, down) = (arith::constant_bits(m, up)?, arith::constant_bits(m, down)?);
        (source == same && up > 0 && down > 0 && up + down == bits as u128).then_some((source, up as usize))
    })
}

impl Selector<'_> {
    /// A constant that fits an instruction.
    pub(super) fn immediate(&self, value: Value) -> Option<i32> {
        let bits = arith::constant_bits(self.m, value)?;
        if self.shape(value).lane < 8 { Some(bits as i32) } else { i32::try_from(bits as i64).ok() }
    }

    pub(super) fn scalar_operation(&mut self, operation: Operation, operands: &[Value], result: Value) -> Option<Reg> {
        let int = match operation {
            Operation::Int(int) => int,
            Operation::Select => {
                let (test, chosen, other) = (self.test(operands[0]), self.reg(operands[1]), self.reg(operands[2]));
                // What a loop carries should stay in its register, so that is the one to overwrite.
                let [is_chosen_carried, is_other_carried] = [1, 2].map(|at| self.m.defining_op(operands[at]).is_none());
                return Some(match is_chosen_carried && !is_other_carried {
                    true => self.choose(test.negated_if(true), other, chosen),
                    false => self.choose(test, chosen, other),
                });
            }
            _ => {
                let test = self.test_comparison(operation, operands[0], operands[1]);
                return Some(self.outcome(test));
            }
        };
        let (mut first, mut last) = (operands[0], operands[operands.len() - 1]);
        let is_overwritten = |value| self.m.has_one_use(value) && self.m.constant(value).is_none();
        if operation.is_commutative() && !is_overwritten(first) && self.m.constant(last).is_none() {
            (first, last) = (last, first);
        }
        let (x, y, constant) = (self.reg(first), self.reg(last), self.immediate(last));
        let (bytes, out) = (x.bytes, Arg::Out(INTEGERS, x.bytes));
        if let (IntOp::Or | IntOp::Xor, 4 | 8) = (int, self.shape(result).lane)
            && let Some((source, left)) = rotation(self.m, first, last, 8 * bytes)
        {
            let args = [out, self.reg(source).source(), Arg::imm8(8 * bytes - left)];
            return Some(self.b.pure(sized(VEX_Rorx_r32_rm32_imm8, bytes), &args));
        }
        let mut unary = |code| self.b.pure(sized(code, bytes), &[out, x.source()]);
        Some(match (int, constant) {
            (IntOp::CountOnes, _) => unary(Popcnt_r32_rm32),
            (IntOp::LeadingZeros, _) => unary(Lzcnt_r32_rm32),
            (IntOp::TrailingZeros, _) => unary(Tzcnt_r32_rm32),
            (IntOp::Add, Some(constant)) => self.offset(x, constant),
            (IntOp::Sub, Some(constant @ 1..)) => self.offset(x, -constant),
            (IntOp::Add, None) => self.sum(x, y),
            (IntOp::Mul, Some(constant)) => self.multiple(x, constant.into()),
            (IntOp::Mul, None) => self.b.pure(sized(Imul_r32_rm32, bytes), &[Arg::InOut(x), y.source()]),
            (IntOp::Shl | IntOp::ShrU | IntOp::ShrS, _) => {
                let (fixed, variable) = match int {
                    IntOp::Shl => (Shl_rm32_imm8, VEX_Shlx_r32_rm32_r32),
                    IntOp::ShrU => (Shr_rm32_imm8, VEX_Shrx_r32_rm32_r32),
                    _ => (Sar_rm32_imm8, VEX_Sarx_r32_rm32_r32),
                };
                match constant {
                    Some(amount) => self.b.pure(sized(fixed, bytes), &[Arg::InOut(x), Arg::imm8(amount as usize % 64)]),
                    None => self.b.pure(sized(variable, bytes), &[out, x.source(), Arg::In(y)]),
                }
            }
            (IntOp::MulHighS | IntOp::MulHighU, _) => {
                let code = sized(if int == IntOp::MulHighS { Imul_rm32 } else { Mul_rm32 }, bytes);
                self.b.pure(code, &[y.source(), Arg::FixedIn(x, RAX), Arg::FixedOut(RDX), Arg::Clobber(RAX)])
            }
            (IntOp::DivS | IntOp::DivU | IntOp::RemS | IntOp::RemU, _) => self.divide(int, x, y),
            (_, Some(constant)) => self.with_immediate(Forms::of(int)?, x, constant),
            (_, None) => self.arithmetic(Forms::of(int)?, x, y),
        })
    }

    pub(super) fn arithmetic(&mut self, forms: Forms, x: Reg, y: Reg) -> Reg {
        self.b.pure(sized(forms.register, x.bytes), &[Arg::InOut(x), y.source()])
    }

    pub(super) fn with_immediate(&mut self, forms: Forms, x: Reg, y: i32) -> Reg {
        self.b.pure(sized(forms.immediate, x.bytes), &[Arg::InOut(x), Arg::imm32(y, x.bytes)])
    }

    pub(super) fn negative(&mut self, x: Reg) -> Reg {
        self.b.pure(sized(Neg_rm32, x.bytes), &[Arg::InOut(x)])
    }

    /// What an address adds up to, in `bytes`. Unlike an addition it overwrites no operand.
    pub(super) fn effective(&mut self, address: Address, bytes: usize) -> Reg {
        self.b.pure(sized(Lea_r32_m, bytes), &[Arg::Out(INTEGERS, bytes), Arg::Memory(address)])
    }

    fn offset(&mut self, x: Reg, constant: i32) -> Reg {
        self.effective(Address::new(Base::Reg(x), constant), x.bytes)
    }

    pub(super) fn sum(&mut self, x: Reg, y: Reg) -> Reg {
        let (x, y) = self.memory_last(x, y);
        match self.b.fresh_load(y) {
            Some(_) => self.arithmetic(ADD, x, y),
            None => self.effective(Address::of(x).indexed(y, 1), x.bytes),
        }
    }

    /// A counter's next value. It stays at the bottom of the loop, where it can take over the counter's register.
    pub(super) fn advance(&mut self, counter: Reg, step: Value) -> Reg {
        let (code, step) = match self.immediate(step) {
            Some(step) => (ADD.immediate, Arg::imm32(step, counter.bytes)),
            None => (ADD.register, self.reg(step).source()),
        };
        self.b.value(Step::new(Effect::Read, sized(code, counter.bytes), &[Arg::InOut(counter), step]))
    }

    pub(super) fn multiple(&mut self, x: Reg, factor: i64) -> Reg {
        let bytes = x.bytes;
        match (factor, i32::try_from(factor)) {
            (1, _) => x,
            (-1, _) => self.negative(x),
            (2 | 3 | 5 | 9, _) => self.effective(Address::of(x).indexed(x, factor as usize - 1), bytes),
            (4 | 8, _) => self.effective(Address::new(Base::Zero, 0).indexed(x, factor as usize), bytes),
            (1.., _) if factor.count_ones() == 1 => {
                self.b.pure(sized(Shl_rm32_imm8, bytes), &[Arg::InOut(x), Arg::imm8(factor.ilog2() as usize)])
            }
            (_, Ok(factor)) => {
                let args = [Arg::Out(INTEGERS, bytes), x.source(), Arg::imm32(factor, bytes)];
                self.b.pure(sized(Imul_r32_rm32_imm32, bytes), &args)
            }
            _ => {
                let factor = self.b.integer(factor as u64, bytes);
                self.b.pure(sized(Imul_r32_rm32, bytes), &[Arg::InOut(factor), x.source()])
            }
        }
    }

    fn divide(&mut self, int: IntOp, x: Reg, y: Reg) -> Reg {
        let (wanted, other) = if matches!(int, IntOp::DivS | IntOp::DivU) { (RAX, RDX) } else { (RDX, RAX) };
        let (extend, code) = match int {
            IntOp::DivS | IntOp::RemS => (Instruction::new(sized(Cdq, x.bytes), &[]), Idiv_rm32),
            _ => (Instruction::new(Xor_r32_rm32, &[Arg::Named(RDX, 4); 2]), Div_rm32),
        };
        let args = [y.source(), Arg::FixedIn(x, RAX), Arg::FixedOut(wanted), Arg::Clobber(other)];
        let instructions = smallvec![extend, Instruction::new(sized(code, x.bytes), &args)];
        self.b.value(Step { writes_early: true, ..Step::sequence(Effect::Read, instructions) })
    }
}
