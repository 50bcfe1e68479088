//! Casts, which change how many lanes a register holds.

use cranelift_codegen::ir::{self, InstBuilder, types};
use spirula_dialects::arith;
use spirula_ir::{Op, Value};

use super::VectorShape;
use crate::codegen::cranelift::arithmetic::Sign;
use crate::codegen::cranelift::translator::Translator;
use crate::codegen::cranelift::values::Registers;

impl Translator<'_> {
    /// The result of a cast, if whole registers can make it.
    pub(super) fn cast_registers(&mut self, op: Op) -> Option<Registers> {
        let m = self.m;
        let (source, sign, to) = (m.operand(op, 0), Sign::of(m.kind(op)), self.result_shape(op));
        let from = self.shape_of(source);
        Some(match m.kind(op) {
            arith::ExtSI::KIND
            | arith::ExtUI::KIND
            | arith::TruncI::KIND
            | arith::IndexCast::KIND
            | arith::IndexCastUI::KIND => {
                if to.is_mask {
                    let registers = self.registers(source);
                    self.mask_from_low_bits(&registers)
                } else if from.is_mask {
                    let mask = self.vector_as(source, to.mask());
                    if sign == Sign::Signed { mask } else { self.low_bits_from_mask(&mask) }
                } else {
                    let registers = self.registers(source);
                    self.resize_lanes(registers, from, to.lane, sign)
                }
            }
            arith::SIToFP::KIND if from.lane == types::I32 && !from.is_mask && to.lane == types::F64 => {
                self.map_halves(source, to, |t, pair| {
                    // Cranelift has one instruction for these two, and none for the upper half.
                    let long = t.ins().swiden_low(pair);
                    t.ins().fcvt_from_sint(types::F64X2, long)
                })
            }
            arith::SIToFP::KIND | arith::UIToFP::KIND if !from.is_mask && from.lane.bits() <= to.lane.bits() => {
                let registers = self.registers(source);
                let integers = self.resize_lanes(registers, from, to.lane.as_int(), sign);
                let is_signed = sign == Sign::Signed || from.lane.bits() < 32;
                let convert = |x| match is_signed {
                    true => self.ins().fcvt_from_sint(to.register(), x),
                    false => self.ins().fcvt_from_uint(to.register(), x),
                };
                integers.into_iter().map(convert).collect()
            }
            arith::FPToSI::KIND | arith::FPToUI::KIND
                if from.lane == types::F32 && !to.is_mask && to.lane.bits() <= 32 =>
            {
                let floats = self.registers(source).into_iter();
                let integers =
                    floats.map(|x| self.saturating_conversion(x, types::I32X4, to.lane.bits(), sign)).collect();
                self.resize_lanes(integers, from.with_lane(types::I32), to.lane, sign)
            }
            arith::ExtF::KIND => self.map_halves(source, to, |t, pair| t.ins().fvpromote_low(pair)),
            arith::TruncF::KIND => {
                let pairs: Registers = self.registers(source).into_iter().map(|x| self.ins().fvdemote(x)).collect();
                let join = |two: &[ir::Value]| self.pick_lanes(two[0], two[two.len() - 1], |lane| [0, 1, 4, 5][lane]);
                pairs.chunks(2).map(join).collect()
            }
            arith::Bitcast::KIND if !to.is_mask => self.vector_bitcast(op),
            _ => return None,
        })
    }

    /// Makes each register of a vector with lanes twice as wide from the lower half of one.
    fn map_halves(
        &mut self,
        source: Value,
        to: VectorShape,
        widen: impl Fn(&mut Self, ir::Value) -> ir::Value,
    ) -> Registers {
        let registers = self.registers(source);
        let half = |half: usize| {
            let register = registers[half / 2];
            let pair = if half.is_multiple_of(2) { register } else { self.high_half(register) };
            widen(self, pair)
        };
        (0..to.registers()).map(half).collect()
    }

    pub(super) fn vector_bitcast(&mut self, op: Op) -> Registers {
        let ty = self.result_shape(op).register();
        self.registers(self.m.operand(op, 0)).into_iter().map(|register| self.reinterpret(register, ty)).collect()
    }

    /// Extends or truncates integer lanes to the type `lane`, by one doubling or halving at a time.
    pub(super) fn resize_lanes(
        &mut self,
        mut registers: Registers,
        mut shape: VectorShape,
        lane: ir::Type,
        sign: Sign,
    ) -> Registers {
        while shape.lane.bits() < lane.bits() {
            shape = shape.with_lane(shape.lane.double_width().expect("a wider type exists"));
            let widen = |half: usize| match (sign, half % 2, registers[half / 2]) {
                (Sign::Signed, 0, register) => self.ins().swiden_low(register),
                (Sign::Signed, _, register) => self.ins().swiden_high(register),
                (Sign::Unsigned, 0, register) => self.ins().uwiden_low(register),
                (Sign::Unsigned, _, register) => self.ins().uwiden_high(register),
            };
            registers = (0..shape.registers()).map(widen).collect();
        }
        while shape.lane.bits() > lane.bits() {
            shape = shape.with_lane(shape.lane.half_width().expect("a narrower type exists"));
            registers = registers.chunks(2).map(|two| self.narrow(two[0], two[two.len() - 1], shape)).collect();
        }
        registers
    }

    /// Joins two registers into one of shape `to`, which keeps the low half of each lane.
    fn narrow(&mut self, low: ir::Value, high: ir::Value, to: VectorShape) -> ir::Value {
        if to.is_mask && to.lane.bits() < 32 {
            // Saturation leaves 0 and -1 as they are.
            return self.ins().snarrow(low, high);
        }
        let (low, high) = (self.reinterpret(low, to.register()), self.reinterpret(high, to.register()));
        self.pick_lanes(low, high, |lane| 2 * lane)
    }

    /// Moves the upper 64 bits of a register down.
    pub(super) fn high_half(&mut self, register: ir::Value) -> ir::Value {
        let lanes = self.type_of(register).lane_count() as usize;
        self.pick_lanes(register, register, |lane| (lane + lanes / 2) % lanes)
    }

    pub(super) fn mask_from_low_bits(&mut self, integers: &[ir::Value]) -> Registers {
        self.low_bits_from_mask(integers).into_iter().map(|bit| self.ins().ineg(bit)).collect()
    }

    pub(super) fn low_bits_from_mask(&mut self, mask: &[ir::Value]) -> Registers {
        let one = self.constant(self.type_of(mask[0]), 1);
        mask.iter().map(|&register| self.ins().band(register, one)).collect()
    }
}
