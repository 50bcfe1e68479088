//! Between vectors and their lanes: constants, splats, and taking apart and putting together.

use cranelift_codegen::ir::{self, InstBuilder, types};
use spirula_dialects::{arith, vector};
use spirula_ir::Value;

use super::VectorShape;
use crate::codegen::cranelift::arithmetic::Sign;
use crate::codegen::cranelift::translator::Translator;
use crate::codegen::cranelift::values::Registers;

impl Translator<'_> {
    /// The registers of a vector, with the shape that they have.
    pub(super) fn vector(&mut self, value: Value) -> (Registers, VectorShape) {
        let registers = self.registers(value);
        let shape = self.shape_of(value).with_lane(self.type_of(registers[0]).lane_type());
        (registers, shape)
    }

    /// The registers of a vector in the given shape, which for a mask may have any lane width.
    pub(in crate::codegen::cranelift) fn vector_as(&mut self, value: Value, shape: VectorShape) -> Registers {
        if self.m.defined_by::<arith::Constant>(value).is_some() {
            return self.vector_constant(value, shape);
        }
        let (registers, own) = self.vector(value);
        self.resize_lanes(registers, own, shape.lane, Sign::Signed)
    }

    pub(in crate::codegen::cranelift) fn vector_constant(&mut self, value: Value, shape: VectorShape) -> Registers {
        let m = self.m;
        let dense = m.constant(value).and_then(|attr| m.as_dense(attr));
        let bits = |lane: usize| dense.map_or(0, |dense| dense.bits(lane.min(shape.length - 1)));
        if dense.is_none_or(|dense| dense.is_splat()) {
            let bits = if shape.is_mask { bits(0).wrapping_neg() } else { bits(0) };
            return Registers::from_elem(self.constant(shape.register(), bits), shape.registers());
        }
        self.constant_lanes(shape, |lane| if shape.is_mask { bits(lane).wrapping_neg() } else { bits(lane) })
    }

    pub(super) fn constant_lanes(&mut self, shape: VectorShape, bits: impl Fn(usize) -> u128) -> Registers {
        let register = |register: usize| {
            let first = register * shape.lanes_per_register();
            if shape.has_vector_registers() {
                self.register_constant(shape.register(), |lane| bits(first + lane))
            } else {
                self.constant(shape.lane, bits(first))
            }
        };
        (0..shape.registers()).map(register).collect()
    }

    pub(in crate::codegen::cranelift) fn register_constant(
        &mut self,
        ty: ir::Type,
        bits: impl Fn(usize) -> u128,
    ) -> ir::Value {
        let lane_bytes = ty.lane_type().bytes() as usize;
        let bytes: [u8; 16] = std::array::from_fn(|byte| (bits(byte / lane_bytes) >> (byte % lane_bytes * 8)) as u8);
        let constant = self.cursor.func.dfg.constants.insert(bytes[..].into());
        self.ins().vconst(ty, constant)
    }

    /// The scalar that every lane of `value` holds, if its definition shows one.
    pub(super) fn uniform_lane(&mut self, value: Value) -> Option<ir::Value> {
        let m = self.m;
        if let Some(bits) = arith::constant_bits(m, value) {
            return Some(self.constant(self.element_type(m.ty(value)), bits));
        }
        let source = m.operand(m.defined_by::<vector::Broadcast>(value)?, 0);
        m.is_scalar(m.ty(source)).then(|| self.scalar(source))
    }

    /// One lane as a scalar. A lane that came from a scalar does not pass through a vector register.
    pub(super) fn lane(&mut self, value: Value, lane: usize) -> ir::Value {
        let m = self.m;
        if let Some(elements) = m.defined_by::<vector::FromElements>(value) {
            return self.scalar(m.operand(elements, lane));
        }
        if let Some(dense) = m.constant(value).and_then(|attr| m.as_dense(attr)) {
            return self.constant(self.element_type(m.ty(value)), dense.bits(lane));
        }
        self.uniform_lane(value).unwrap_or_else(|| {
            let shape = self.shape_of(value).with_lane(self.type_of(self.nth_register(value, 0)).lane_type());
            let register = self.nth_register(value, lane / shape.lanes_per_register());
            let scalar = self.lane_of_register(register, lane % shape.lanes_per_register());
            if !shape.is_mask {
                return scalar;
            }
            let byte = self.resize_integer(scalar, types::I8, Sign::Unsigned);
            self.ins().band_imm_u(byte, 1)
        })
    }

    pub(super) fn lane_of_register(&mut self, register: ir::Value, lane: usize) -> ir::Value {
        if self.type_of(register).is_vector() { self.ins().extractlane(register, lane as u8) } else { register }
    }

    /// A scalar as a lane of `shape` holds it.
    pub(super) fn as_lane(&mut self, scalar: ir::Value, shape: VectorShape) -> ir::Value {
        if !shape.is_mask {
            return scalar;
        }
        let wide = self.resize_integer(scalar, shape.lane, Sign::Unsigned);
        self.ins().ineg(wide)
    }

    pub(super) fn with_lane(&mut self, register: ir::Value, lane: usize, scalar: ir::Value) -> ir::Value {
        if self.type_of(register).is_vector() { self.ins().insertlane(register, scalar, lane as u8) } else { scalar }
    }

    pub(super) fn splat(&mut self, scalar: ir::Value, shape: VectorShape) -> Registers {
        let lane = self.as_lane(scalar, shape);
        let register = if shape.has_vector_registers() { self.ins().splat(shape.register(), lane) } else { lane };
        Registers::from_elem(register, shape.registers())
    }

    /// Puts a vector together from the scalars that `scalar` makes.
    pub(super) fn assemble(
        &mut self,
        shape: VectorShape,
        mut scalar: impl FnMut(&mut Self, usize) -> ir::Value,
    ) -> Registers {
        let mut registers = Registers::new();
        for lane in 0..shape.length {
            let scalar = scalar(self, lane);
            let scalar = self.as_lane(scalar, shape);
            let register = match lane % shape.lanes_per_register() {
                0 if !shape.has_vector_registers() => scalar,
                // Not every backend moves narrow scalars with `scalar_to_vector`.
                0 if shape.lane.bits() < 32 => self.ins().splat(shape.register(), scalar),
                0 => self.ins().scalar_to_vector(shape.register(), scalar),
                within => {
                    let started = registers.pop().expect("lane 0 started it");
                    self.with_lane(started, within, scalar)
                }
            };
            registers.push(register);
        }
        registers
    }

    /// The register whose n-th lane is the lane `source(n)` of `low` followed by `high`.
    pub(super) fn pick_lanes(&mut self, low: ir::Value, high: ir::Value, source: impl Fn(usize) -> usize) -> ir::Value {
        let ty = self.type_of(low);
        let lane_bytes = ty.lane_type().bytes() as usize;
        let bytes: [u8; 16] =
            std::array::from_fn(|byte| (source(byte / lane_bytes) * lane_bytes + byte % lane_bytes) as u8);
        let pattern = self.cursor.func.dfg.immediates.push(bytes[..].into());
        let (low, high) = (self.reinterpret(low, types::I8X16), self.reinterpret(high, types::I8X16));
        let picked = self.ins().shuffle(low, high, pattern);
        self.reinterpret(picked, ty)
    }

    /// The lanes of `chosen` where `mask` is set, and of `other` elsewhere.
    pub(super) fn blend(&mut self, mask: ir::Value, chosen: ir::Value, other: ir::Value) -> ir::Value {
        let mask = self.reinterpret(mask, self.type_of(chosen));
        self.ins().bitselect(mask, chosen, other)
    }
}
