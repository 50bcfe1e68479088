//! Masks: comparisons, logic and selection.
//!
//! AVX-512 keeps a bit for each lane in a mask register, and AVX2 all ones in each true lane of a
//! vector register. Either way a mask has one register for each of the vector that it was made
//! from, until a user needs lanes of another size.

use iced_x86::Code::*;
use spirula_dialects::arith::{self, CmpFPredicate, CmpIPredicate};
use spirula_dialects::eval::{self, Cast, IntOp, Operation};
use spirula_dialects::scf;
use spirula_dialects::vector::{self};
use spirula_ir::{Definition, Value};

use super::super::machine::*;
use super::super::opcodes::{self, Arithmetic, Comparison, Opcode};
use super::Selector;
use super::values::{Lanes, Shape};

/// How many ops are looked through for the comparison that a mask comes from.
const MAX_SEARCH_DEPTH: usize = 6;

#[derive(Clone, Copy)]
pub(super) enum Logic {
    And,
    /// The second without the first.
    AndNot,
    Or,
    Xor,
}

pub(super) fn negated(mask: Lanes) -> Lanes {
    Lanes { is_negated: !mask.is_negated, ..mask }
}

impl Selector<'_> {
    /// The shape in which a mask is likely to be made, even if it is not built yet.
    pub(super) fn natural_mask_shape(&self, mask: Value) -> Shape {
        self.shape_with(self.natural_lane(mask, MAX_SEARCH_DEPTH).unwrap_or(4), self.shape(mask).length)
    }

    fn natural_lane(&self, mask: Value, depth: usize) -> Option<usize> {
        if let Some(lanes) = self.values.get(&mask) {
            return Some(lanes.shape.lane);
        }
        let (m, depth) = (self.m, depth.checked_sub(1)?);
        let handed = |op, at: usize| scf::yielded(m, m.body(op)).get(at).map_or(&[][..], std::slice::from_ref);
        let sources = match (eval::producer(m, mask), m.definition(mask)) {
            (Some((Operation::CmpI(_) | Operation::CmpF(_), operands)), _) => {
                return Some(self.shape(operands[0]).lane);
            }
            (Some((_, operands)), _) => operands,
            (_, Definition::Result(op, at)) if m.is::<scf::If>(op) => handed(op, at),
            (_, Definition::Argument(block, at)) => {
                let each = m.cast::<scf::While>(m.block_op(block)?).filter(|it| it.after_block(m) == block)?;
                handed(each.0, 1 + at)
            }
            _ => return None,
        };
        sources.iter().filter(|&&it| self.is_mask(it)).find_map(|&it| self.natural_lane(it, depth))
    }

    /// A mask in whatever shape it has.
    pub(super) fn own_mask(&mut self, mask: Value) -> Lanes {
        self.mask(mask, self.natural_mask_shape(mask).lane)
    }

    /// A mask for lanes of a size.
    pub(super) fn mask(&mut self, mask: Value, lane: usize) -> Lanes {
        let shape = self.shape_with(lane, self.shape(mask).length);
        if let Some(broadcast) = self.m.defined_by::<vector::Broadcast>(mask) {
            return self.uniform_mask(self.m.operand(broadcast, 0), shape);
        }
        let Some(own) = self.values.get(&mask).cloned() else {
            let lanes: Vec<bool> = (0..shape.length).map(|lane| self.constant_lane(mask, lane) != 0).collect();
            return self.constant_mask(shape, |lane| lanes.get(lane) == Some(&true));
        };
        let resized = match (self.isa.has_masks(), lane.cmp(&own.shape.lane)) {
            (_, std::cmp::Ordering::Equal) => return own,
            (true, _) => self.regroup(&own, shape),
            (false, _) => self.resize(&own, lane, Cast::ExtS),
        };
        Lanes { is_negated: own.is_negated, ..resized }
    }

    /// As [`Selector::mask`], and not negated.
    pub(super) fn plain_mask(&mut self, mask: Value, lane: usize) -> Lanes {
        let mask = self.mask(mask, lane);
        if !mask.is_negated {
            return mask;
        }
        let all = self.constant_mask(mask.shape, |_| true);
        self.logic(Logic::Xor, &mask, &all)
    }

    /// As [`Selector::plain_mask`], and with no spare lane set.
    pub(super) fn exact_mask(&mut self, value: Value, lane: usize) -> Lanes {
        let mut mask = self.plain_mask(value, lane);
        let (shape, last) = (mask.shape, mask.regs.len() - 1);
        if shape.bytes_in(last) < shape.register {
            let real = self.constant_mask(shape, |lane| lane < shape.length);
            mask.regs[last] = self.logic_of_registers(Logic::And, mask.regs[last], real.regs[last]);
        }
        mask
    }

    fn constant_mask(&mut self, shape: Shape, is_set: impl Fn(usize) -> bool) -> Lanes {
        if !self.isa.has_masks() {
            return self.constant(shape, |lane| if is_set(lane) { u128::MAX } else { 0 });
        }
        let count = shape.lanes_per_register();
        let register = |register: usize| {
            let bits = (0..count).fold(0u64, |bits, lane| bits | u64::from(is_set(register * count + lane)) << lane);
            let args = [Arg::Out(MASKS, 8), Arg::Memory(self.b.pooled(bits.to_le_bytes().into()))];
            self.b.constant(Step::new(Effect::None, VEX_Kmovq_kr_km64, &args))
        };
        Lanes::new((0..shape.registers()).map(register).collect(), shape)
    }

    /// The mask that has a scalar `i1` in each lane.
    pub(super) fn uniform_mask(&mut self, condition: Value, shape: Shape) -> Lanes {
        let bit = self.reg(condition).sized(8);
        let bits = self.negative(bit);
        let reg = if self.isa.has_masks() {
            self.b.pure(VEX_Kmovq_kr_r64, &[Arg::Out(MASKS, 8), Arg::In(bits)])
        } else {
            let first = self.move_to_vector(bits, 8);
            self.apply(opcodes::broadcast(8), shape.register, &[Arg::Source(first, 8)])
        };
        Lanes::new(std::iter::repeat_n(reg, shape.registers()).collect(), shape)
    }

    /// One register of a mask that sets the first `count` lanes.
    pub(super) fn leading_lanes(&mut self, count: Reg, shape: Shape) -> Reg {
        if self.isa.has_masks() {
            let all = self.b.integer(u64::MAX, 8);
            let bits = self.b.pure(VEX_Bzhi_r64_rm64_r64, &[Arg::Out(INTEGERS, 8), all.source(), Arg::In(count)]);
            return self.b.pure(VEX_Kmovq_kr_r64, &[Arg::Out(MASKS, 8), Arg::In(bits)]);
        }
        // A window that slides over ones and then zeros.
        let edge = self.b.pooled([[0xff; 32], [0; 32]].concat()).plus(32);
        let (edge, back) = (self.pointer(edge), self.negative(count));
        self.apply(opcodes::LOAD, shape.register, &[Arg::Memory(Address::of(edge).indexed(back, shape.lane))])
    }

    /// Deals the bits of mask registers out to those of another shape.
    fn regroup(&mut self, mask: &Lanes, shape: Shape) -> Lanes {
        let (mut regs, mut count, wanted) =
            (mask.regs.clone(), mask.shape.lanes_per_register(), shape.lanes_per_register());
        while count < wanted && regs.len() > 1 {
            let code =
                [VEX_Kunpckbw_kr_kr_kr, VEX_Kunpckwd_kr_kr_kr, VEX_Kunpckdq_kr_kr_kr][count.ilog2() as usize - 3];
            let join = |pair: &[Reg]| {
                self.b.pure(code, &[Arg::Out(MASKS, 8), Arg::In(pair[pair.len() - 1]), Arg::In(pair[0])])
            };
            (regs, count) = (regs.chunks(2).map(join).collect(), 2 * count);
        }
        let register = |register: usize| match (regs[register * wanted / count], register * wanted % count) {
            (reg, 0) => reg,
            (reg, skipped) => {
                self.b.pure(VEX_Kshiftrq_kr_kr_imm8, &[Arg::Out(MASKS, 8), Arg::In(reg), Arg::imm8(skipped)])
            }
        };
        Lanes::new((0..shape.registers()).map(register).collect(), shape)
    }

    pub(super) fn compare(&mut self, operation: Operation, x: Value, y: Value) -> Lanes {
        use {CmpFPredicate as F, CmpIPredicate as I};
        let (x, y) = (self.lanes(x), self.lanes(y));
        let lane = x.shape.lane;
        let predicate = match operation {
            Operation::CmpI(predicate) => predicate,
            Operation::CmpF(predicate) => {
                // The quiet predicates, in the order of their numbers.
                const NUMBERS: [(F, usize); 16] = [
                    (F::Oeq, 0x00),
                    (F::Uno, 0x03),
                    (F::Une, 0x04),
                    (F::Ord, 0x07),
                    (F::Ueq, 0x08),
                    (F::AlwaysFalse, 0x0b),
                    (F::One, 0x0c),
                    (F::AlwaysTrue, 0x0f),
                    (F::Olt, 0x11),
                    (F::Ole, 0x12),
                    (F::Uge, 0x15),
                    (F::Ugt, 0x16),
                    (F::Ult, 0x19),
                    (F::Ule, 0x1a),
                    (F::Oge, 0x1d),
                    (F::Ogt, 0x1e),
                ];
                let number = NUMBERS.iter().find(|row| row.0 == predicate).expect("all are listed").1;
                return self.compare_lanes(opcodes::compare_floats(lane), &x, &y, Some(number));
            }
            _ => unreachable!("only comparisons come here"),
        };
        if self.isa.has_masks() {
            let number = match predicate {
                I::Eq => 0,
                I::Slt | I::Ult => 1,
                I::Sle | I::Ule => 2,
                I::Ne => 4,
                I::Sge | I::Uge => 5,
                I::Sgt | I::Ugt => 6,
            };
            let comparison = if predicate.is_signed() { Comparison::Signed } else { Comparison::Unsigned };
            return self.compare_lanes(opcodes::compare_integers(comparison, lane), &x, &y, Some(number));
        }
        // Lowering has made unsigned comparisons signed.
        let (comparison, x, y) = match predicate {
            I::Eq | I::Ne => (Comparison::Equal, &x, &y),
            I::Sgt | I::Sle => (Comparison::Greater, &x, &y),
            _ => (Comparison::Greater, &y, &x),
        };
        let mask = self.compare_lanes(opcodes::compare_integers(comparison, lane), x, y, None);
        Lanes { is_negated: matches!(predicate, I::Ne | I::Sle | I::Sge), ..mask }
    }

    pub(super) fn compare_lanes(&mut self, opcode: Opcode, x: &Lanes, y: &Lanes, predicate: Option<usize>) -> Lanes {
        let bytes = x.shape.register;
        let out = if self.isa.has_masks() { Arg::Out(MASKS, 8) } else { Arg::Out(VECTORS, bytes) };
        x.zip(y, |x, y| {
            let args = [out, Arg::In(x), y.source()].into_iter().chain(predicate.map(Arg::imm8));
            self.b.pure(opcode.code(self.isa, bytes), &args.collect::<Vec<_>>())
        })
    }

    pub(super) fn mask_logic(&mut self, int: IntOp, x: Value, y: Value) -> Option<Lanes> {
        if int == IntOp::Xor && arith::constant_bits(self.m, y) == Some(1) {
            return Some(negated(self.own_mask(x)));
        }
        // The narrower lanes take fewer registers. A constant or a broadcast fits any.
        let lane =
            |mask: Value| self.values.get(&mask).filter(|_| self.m.defined_by::<vector::Broadcast>(mask).is_none());
        let lane = [x, y].into_iter().filter_map(lane).map(|mask| mask.shape.lane).min().unwrap_or(4);
        let (second, x, y) = (y, self.mask(x, lane), self.mask(y, lane));
        Some(match int {
            IntOp::And => self.compare_under_mask(&x, second).unwrap_or_else(|| self.both(x, y)),
            IntOp::Or => negated(self.both(negated(x), negated(y))),
            IntOp::Xor => Lanes { is_negated: x.is_negated != y.is_negated, ..self.logic(Logic::Xor, &x, &y) },
            _ => return None,
        })
    }

    fn both(&mut self, x: Lanes, y: Lanes) -> Lanes {
        match (x.is_negated, y.is_negated) {
            (false, false) => self.logic(Logic::And, &x, &y),
            (true, false) => self.logic(Logic::AndNot, &x, &y),
            (false, true) => self.logic(Logic::AndNot, &y, &x),
            (true, true) => negated(self.logic(Logic::Or, &x, &y)),
        }
    }

    fn logic(&mut self, logic: Logic, x: &Lanes, y: &Lanes) -> Lanes {
        x.zip(y, |x, y| self.logic_of_registers(logic, x, y))
    }

    pub(super) fn logic_of_registers(&mut self, logic: Logic, x: Reg, y: Reg) -> Reg {
        let (for_masks, for_vectors) = match logic {
            Logic::And => (VEX_Kandq_kr_kr_kr, opcodes::AND),
            Logic::AndNot => (VEX_Kandnq_kr_kr_kr, opcodes::AND_NOT),
            Logic::Or => (VEX_Korq_kr_kr_kr, opcodes::OR),
            Logic::Xor => (VEX_Kxorq_kr_kr_kr, opcodes::XOR),
        };
        match x.vreg.class() {
            MASKS => self.b.pure(for_masks, &[Arg::Out(MASKS, 8), Arg::In(x), Arg::In(y)]),
            _ => self.binary(for_vectors, x, y),
        }
    }

    /// A choice between two vectors that are not masks, or two scalar floats.
    pub(super) fn select(&mut self, condition: Value, chosen: Value, other: Value) -> Lanes {
        let (x, y) = (self.lanes(chosen), self.lanes(other));
        let comparison = eval::producer(self.m, condition).filter(|(operation, operands)| {
            matches!(operation, Operation::CmpF(_)) && self.m.ty(operands[0]) == self.m.ty(chosen)
        });
        if let Some((Operation::CmpF(predicate), &[left, right])) = comparison
            && let Some(extremum) = self.extremum(predicate, [left, right], [chosen, other])
        {
            return extremum;
        }
        let mask = match comparison {
            _ if self.is_mask(condition) => self.mask(condition, x.shape.lane),
            Some((operation, operands)) => self.compare(operation, operands[0], operands[1]),
            None => self.uniform_mask(condition, x.shape),
        };
        // A blend costs AVX2 up to three times as much as this.
        match (self.is_zero(other), self.is_zero(chosen)) {
            _ if self.isa.has_masks() => {
                let (chosen, other) = if mask.is_negated { (other, chosen) } else { (chosen, other) };
                self.predicated(&mask, chosen, other).unwrap_or_else(|| self.blend(&mask, &x, &y))
            }
            (true, _) => self.both(mask, x),
            (_, true) => self.both(negated(mask), y),
            _ => self.blend(&mask, &x, &y),
        }
    }

    /// The one instruction for `a < b ? a : b` and its like, which has the same rules for NaN and for zeros.
    fn extremum(&mut self, predicate: CmpFPredicate, [a, b]: [Value; 2], [x, y]: [Value; 2]) -> Option<Lanes> {
        let (less, greater, chosen, other) = match predicate {
            CmpFPredicate::Olt => (a, b, x, y),
            CmpFPredicate::Ogt => (b, a, x, y),
            CmpFPredicate::Uge => (a, b, y, x),
            CmpFPredicate::Ule => (b, a, y, x),
            _ => return None,
        };
        let arithmetic = match [chosen, other] {
            pair if pair == [less, greater] => Arithmetic::Least,
            pair if pair == [greater, less] => Arithmetic::Greatest,
            _ => return None,
        };
        let (chosen, other) = (self.lanes(chosen), self.lanes(other));
        Some(self.float_binary(arithmetic, &chosen, &other))
    }

    pub(super) fn blend(&mut self, mask: &Lanes, chosen: &Lanes, other: &Lanes) -> Lanes {
        let (chosen, other) = if mask.is_negated { (other, chosen) } else { (chosen, other) };
        let (shape, mut masks) = (chosen.shape, mask.regs.iter());
        chosen.zip(other, |chosen, other| {
            let mask = *masks.next().expect("one for each register");
            let mask = if self.isa.has_masks() { Arg::Mask(mask, false) } else { Arg::In(mask) };
            self.apply(opcodes::blend(shape.lane), shape.register, &[Arg::In(other), chosen.source(), mask])
        })
    }
}
