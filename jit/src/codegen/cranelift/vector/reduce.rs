//! Reductions of a vector to a scalar.

use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use cranelift_codegen::ir::{self, InstBuilder, Opcode, types};
use smallvec::smallvec;
use spirula_dialects::arith::FastMath;
use spirula_dialects::vector::{self, CombiningKind};
use spirula_ir::Value;

use crate::codegen::cranelift::translator::Translator;
use crate::codegen::cranelift::values::Registers;

impl Translator<'_> {
    pub(super) fn reduction(&mut self, op: vector::Reduction) -> Registers {
        let m = self.m;
        let (kind, source) = (op.kind(m), op.vector(m));
        let shape = self.shape_of(source);
        let rounds = shape.lane.is_float() && matches!(kind, CombiningKind::Add | CombiningKind::Mul);
        let keeps_order = rounds && !op.fastmath(m).contains(FastMath::REASSOC);

        let mut terms: Registers = op.acc(m).map(|start| self.scalar(start)).into_iter().collect();
        let mut lanes_done = 0;
        if shape.is_mask && matches!(kind, CombiningKind::And | CombiningKind::Or) {
            terms.push(if kind == CombiningKind::And { self.all_lanes(source) } else { self.any_lane(source) });
            lanes_done = shape.length;
        } else if !shape.is_mask && !keeps_order {
            let full = shape.length / shape.lanes_per_register();
            let registers = self.registers(source);
            let combined = registers[..full].iter().copied().reduce(|x, y| self.combine(kind, x, y));
            terms.extend(combined.map(|register| self.reduce_register(kind, register)));
            lanes_done = full * shape.lanes_per_register();
        }
        terms.extend((lanes_done..shape.length).map(|lane| self.lane(source, lane)));
        smallvec![terms.into_iter().reduce(|x, y| self.combine(kind, x, y)).expect("a vector has a lane")]
    }

    fn reduce_register(&mut self, kind: CombiningKind, mut register: ir::Value) -> ir::Value {
        let lanes = self.type_of(register).lane_count() as usize;
        for distance in (0..lanes.ilog2()).rev().map(|level| 1 << level) {
            let partners = self.pick_lanes(register, register, |lane| lane ^ distance);
            register = self.combine(kind, register, partners);
        }
        self.lane_of_register(register, 0)
    }

    fn combine(&mut self, kind: CombiningKind, x: ir::Value, y: ir::Value) -> ir::Value {
        let is_float = self.type_of(x).lane_type().is_float();
        let opcode = match kind {
            CombiningKind::Add if is_float => Opcode::Fadd,
            CombiningKind::Mul if is_float => Opcode::Fmul,
            CombiningKind::Add => Opcode::Iadd,
            CombiningKind::Mul => Opcode::Imul,
            CombiningKind::And => Opcode::Band,
            CombiningKind::Or => Opcode::Bor,
            CombiningKind::Xor => Opcode::Bxor,
            CombiningKind::MinSI => Opcode::Smin,
            CombiningKind::MinUI => Opcode::Umin,
            CombiningKind::MaxSI => Opcode::Smax,
            CombiningKind::MaxUI => Opcode::Umax,
            CombiningKind::MinimumF | CombiningKind::MinNumF => Opcode::Fmin,
            CombiningKind::MaximumF | CombiningKind::MaxNumF => Opcode::Fmax,
        };
        if matches!(kind, CombiningKind::MinNumF | CombiningKind::MaxNumF) {
            let (x, y) = (self.number_or(x, y), self.number_or(y, x));
            return self.binary(opcode, x, y);
        }
        self.binary(opcode, x, y)
    }

    /// `x`, or `fallback` where that is a NaN.
    fn number_or(&mut self, x: ir::Value, fallback: ir::Value) -> ir::Value {
        let is_number = self.ins().fcmp(FloatCC::Ordered, x, x);
        if self.type_of(x).is_vector() {
            self.blend(is_number, x, fallback)
        } else {
            self.ins().select(is_number, x, fallback)
        }
    }

    pub(super) fn all_lanes(&mut self, mask: Value) -> ir::Value {
        let (bits, all) = self.merged_bits(mask, Opcode::Band);
        self.ins().icmp_imm_u(IntCC::Equal, bits, all)
    }

    fn any_lane(&mut self, mask: Value) -> ir::Value {
        let (bits, _) = self.merged_bits(mask, Opcode::Bor);
        self.ins().icmp_imm_u(IntCC::NotEqual, bits, 0)
    }

    /// Merges the registers of a mask by `band` or `bor`. Gives one bit for each lane of the merged
    /// register, and the value that has all of those bits.
    fn merged_bits(&mut self, mask: Value, merge: Opcode) -> (ir::Value, i64) {
        let (mut registers, shape) = self.vector(mask);
        let last = registers.len() - 1;
        let (used, width) = (shape.lanes_in(last), shape.lanes_per_register());
        if used < width {
            // A copy of a real lane changes neither merge.
            registers[last] = self.pick_lanes(registers[last], registers[last], |lane| lane % used);
        }
        while registers.len() > 1 {
            let pair = |two: &[ir::Value]| if let [x, y] = *two { self.binary(merge, x, y) } else { two[0] };
            registers = registers.chunks(2).map(pair).collect();
        }
        (self.ins().vhigh_bits(types::I32, registers[0]), (1 << width) - 1)
    }
}
