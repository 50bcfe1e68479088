//! Folds masks into the instructions that they choose between, which AVX-512 does at no cost.
//!
//! ```text
//! select(m, a * b, c)       =>    vmulps c{m}, a, b
//! s + select(m, x, 0)       =>    vpaddd s{m}, s, x
//! m & (a < b)               =>    vpcmpltd k{m}, a, b
//! ```

use spirula_dialects::eval::{self, Cast, FloatOp, IntOp, Operation};
use spirula_ir::Value;

use super::super::machine::*;
use super::super::opcodes;
use super::Selector;
use super::values::{Lanes, Regs};

impl Selector<'_> {
    /// `chosen` in the lanes of a mask and `other` in the rest, if the instructions that give `chosen` can obey that.
    pub(super) fn predicated(&mut self, mask: &Lanes, chosen: Value, other: Value) -> Option<Lanes> {
        self.is_predicable(chosen).then_some(())?;
        let (lanes, others, zeroes) = (self.values.get(&chosen)?.clone(), self.lanes(other), self.is_zero(other));
        let register = |((&reg, &mask), &other): ((&Reg, &Reg), &Reg)| {
            let mut instruction = self.sole_instruction(reg)?;
            if !zeroes {
                instruction.args[0] = Arg::InOut(other.sized(lanes.shape.register));
            }
            instruction.args.push(Arg::Mask(mask, zeroes));
            Some(self.b.pure(instruction.code, &instruction.args))
        };
        let regs: Option<Regs> = lanes.regs.iter().zip(&mask.regs).zip(&others.regs).map(register).collect();
        Some(Lanes::new(regs?, lanes.shape))
    }

    /// Whether a vector has no other use, and its last instruction works on lanes of its own size.
    fn is_predicable(&self, value: Value) -> bool {
        use {FloatOp as F, IntOp::*};
        let (m, shape) = (self.m, self.shape(value));
        let is_whole = match eval::producer(m, value).filter(|_| m.has_one_use(value) && shape.length > 1) {
            Some((Operation::Cast(Cast::Bits), &[source])) => return self.is_predicable(source),
            Some((Operation::Int(Add | Sub | Mul | MinS | MinU | MaxS | MaxU), _)) => true,
            Some((Operation::Float(F::Add | F::Sub | F::Mul | F::Div | F::Sqrt), _)) => true,
            Some((Operation::Int(And | Or | Xor), _)) => shape.lane == 4,
            // A select is a minimum, a maximum, or has a mask already.
            Some((Operation::Select, _)) => true,
            _ => false,
        };
        is_whole && self.isa.has_masks()
    }

    /// The one instruction that gives a register in the innermost loop, if it has no mask and overwrites no operand.
    fn sole_instruction(&self, reg: Reg) -> Option<Instruction> {
        let step = self.b.definition(reg).filter(|step| step.effect == Effect::None && self.b.is_near(reg))?;
        let [instruction] = &step.instructions[..] else { return None };
        let is_plain =
            matches!(instruction.args[0], Arg::Out(..)) && !step.args().any(|it| matches!(it, Arg::Mask(..)));
        is_plain.then(|| instruction.clone())
    }

    /// `x + y` or the like, where `y` is zero outside of a mask.
    pub(super) fn accumulate_under_mask(&mut self, int: IntOp, x: Value, y: Value) -> Option<Lanes> {
        let lane = self.shape(x).lane;
        let keeps = matches!(int, IntOp::Add | IntOp::Sub) || matches!(int, IntOp::Or | IntOp::Xor) && lane == 4;
        let [mask, term, zero] = eval::operands_if(self.m, y, Operation::Select)?;
        let is_local =
            self.m.has_one_use(y) && self.m.defining_block(y) == self.m.parent_block(self.m.users(y).next()?);
        (keeps && self.isa.has_masks() && is_local && self.is_zero(zero) && self.is_mask(mask)).then_some(())?;
        let (mask, opcode) = (Some(self.mask(mask, lane)).filter(|it| !it.is_negated)?, opcodes::integer(int, lane)?);
        let (x, term, mut masks) = (self.lanes(x), self.lanes(term), mask.regs.iter());
        Some(x.zip(&term, |x, term| {
            let mask = Arg::Mask(*masks.next().expect("one for each register"), false);
            self.b.pure(opcode.code(self.isa, x.bytes), &[Arg::InOut(x), Arg::In(x), term.source(), mask])
        }))
    }

    /// The lanes of a mask in which a comparison holds too.
    pub(super) fn compare_under_mask(&mut self, mask: &Lanes, comparison: Value) -> Option<Lanes> {
        let (Operation::CmpI(_) | Operation::CmpF(_), _) = eval::producer(self.m, comparison)? else { return None };
        let own = self.values.get(&comparison).filter(|own| own.shape == mask.shape)?.clone();
        (self.isa.has_masks() && self.m.has_one_use(comparison) && !mask.is_negated).then_some(())?;
        let register = |(&reg, &mask): (&Reg, &Reg)| {
            let mut instruction = self.sole_instruction(reg)?;
            instruction.args.push(Arg::Mask(mask, false));
            Some(self.b.pure(instruction.code, &instruction.args))
        };
        let regs: Option<Regs> = own.regs.iter().zip(&mask.regs).map(register).collect();
        Some(Lanes::new(regs?, own.shape))
    }
}
