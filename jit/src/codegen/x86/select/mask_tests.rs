//! From a mask to a scalar: whether any or all of its lanes are set, how many are, and their bits.

use iced_x86::Code::*;
use spirula_dialects::eval::{self, Cast};
use spirula_dialects::vector::{self, CombiningKind};

use super::super::machine::*;
use super::Selector;
use super::conditions::Test;
use super::masks::{Logic, negated};
use super::scalars::{AND, OR, XOR};
use super::values::{Lanes, Shape};

impl Selector<'_> {
    /// A reduction of a mask to whether any lane is set, or all are; or the sum of a mask's lanes as integers.
    pub(super) fn reduce_mask(&mut self, op: vector::Reduction) -> Option<Reg> {
        if let Some(test) = self.test_mask(op) {
            return Some(self.outcome(test));
        }
        let [mask] = eval::operands_if(self.m, op.vector(self.m), Cast::ExtU)?;
        let mask = self.exact_mask(mask, self.natural_mask_shape(mask).lane);
        let counts: Vec<Reg> = mask.regs.iter().map(|&reg| self.count_lanes(reg, mask.shape)).collect();
        counts.into_iter().reduce(|x, y| self.sum(x, y))
    }

    /// How many lanes one register of a mask sets.
    pub(super) fn count_lanes(&mut self, reg: Reg, shape: Shape) -> Reg {
        let (mut bits, lanes) = (self.lane_bits(reg, shape), shape.lanes_per_register());
        // The bits of a mask register beyond its lanes may hold anything.
        if self.isa.has_masks() && lanes < 64 {
            let real = self.b.integer((1 << lanes) - 1, 8);
            bits = self.arithmetic(AND, bits, real);
        }
        self.b.pure(Popcnt_r64_rm64, &[Arg::Out(INTEGERS, 8), bits.source()])
    }

    pub(super) fn test_mask(&mut self, op: vector::Reduction) -> Option<Test> {
        let (source, asks_all) = (op.vector(self.m), op.kind(self.m) == CombiningKind::And);
        let mask = self.is_mask(source).then(|| self.own_mask(source))?;
        Some(self.test_any(&if asks_all { negated(mask) } else { mask }).negated_if(asks_all))
    }

    /// Tests whether any lane is set.
    pub(super) fn test_any(&mut self, mask: &Lanes) -> Test {
        let (shape, merge) = (mask.shape, if mask.is_negated { Logic::And } else { Logic::Or });
        let (full, partial) = mask.regs.split_at(shape.length / shape.lanes_per_register());
        let merged = full.iter().copied().reduce(|x, y| self.logic_of_registers(merge, x, y));
        let parts = [
            (merged, shape.lanes_per_register()),
            (partial.first().copied(), shape.length % shape.lanes_per_register()),
        ];
        let mut set: Option<(Reg, u64)> = None;
        for (reg, lanes) in parts.into_iter().filter_map(|(reg, lanes)| Some((reg?, lanes))) {
            // AVX2 has a bit for each byte.
            let (mut bits, count) = match self.isa.has_masks() {
                true => (self.lane_bits(reg, shape), lanes),
                false => (self.lane_bits(reg, Shape { lane: 1, ..shape }), lanes * shape.lane),
            };
            let mut real = u64::MAX >> (64 - count);
            if mask.is_negated {
                bits = self.with_immediate(XOR, bits, -1);
            }
            if let Some((earlier, all)) = set {
                let kept = self.b.integer(real, 8);
                let kept = self.arithmetic(AND, bits, kept);
                (bits, real) = (self.arithmetic(OR, kept, earlier), all);
            }
            set = Some((bits, real));
        }
        let (bits, real) = set.expect("a vector has a lane");
        self.test_bits(bits, real)
    }

    /// A bit for each lane of one register of a mask. AVX2 has this for lanes of 1, 4 and 8 bytes.
    pub(super) fn lane_bits(&mut self, reg: Reg, shape: Shape) -> Reg {
        let code = match (shape.lane, shape.register) {
            _ if self.isa.has_masks() => VEX_Kmovq_r64_kr,
            (1, 16) => VEX_Vpmovmskb_r64_xmm,
            (1, _) => VEX_Vpmovmskb_r64_ymm,
            (4, 16) => VEX_Vmovmskps_r64_xmm,
            (4, _) => VEX_Vmovmskps_r64_ymm,
            (8, 16) => VEX_Vmovmskpd_r64_xmm,
            (8, _) => VEX_Vmovmskpd_r64_ymm,
            _ => {
                let odd_bytes = self.b.integer(0x5555_5555, 8);
                let bytes = self.lane_bits(reg, Shape { lane: 1, ..shape });
                return self
                    .b
                    .pure(VEX_Pext_r64_r64_rm64, &[Arg::Out(INTEGERS, 8), Arg::In(bytes), odd_bytes.source()]);
            }
        };
        self.b.pure(code, &[Arg::Out(INTEGERS, 8), Arg::In(reg)])
    }
}
