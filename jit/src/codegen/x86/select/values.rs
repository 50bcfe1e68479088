//! Which registers hold a value.
//!
//! A vector of any length is a list of registers, whose spare lanes hold anything. A scalar float is a
//! vector of one lane. Any other scalar is in a general register, in which an `i1` is exactly 0 or 1.

use iced_x86::Code;
use smallvec::{SmallVec, smallvec};
use spirula_dialects::arith;
use spirula_dialects::eval::Number;
use spirula_ir::{Type, Value};

use super::super::machine::*;
use super::super::opcodes;
use super::Selector;
use crate::codegen::types::scalar_bytes;

pub(super) type Regs = SmallVec<[Reg; 4]>;

/// How a vector lies in registers. A mask lies as the lanes that it was made from or is meant for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Shape {
    /// The bytes of a lane.
    pub lane: usize,
    pub length: usize,
    /// The bytes of each register: the fewest that hold the vector, up to the widest that there is.
    pub register: usize,
}

impl Shape {
    pub(super) fn bytes(self) -> usize {
        self.lane * self.length
    }

    pub(super) fn lanes_per_register(self) -> usize {
        self.register / self.lane
    }

    pub(super) fn registers(self) -> usize {
        self.bytes().div_ceil(self.register)
    }

    /// How many bytes of a register belong to the vector.
    pub(super) fn bytes_in(self, register: usize) -> usize {
        self.register.min(self.bytes() - register * self.register)
    }
}

/// A value in its registers.
#[derive(Clone)]
pub(super) struct Lanes {
    pub regs: Regs,
    pub shape: Shape,
    /// Whether a mask's registers hold its opposite. Most users can take that at no cost.
    pub is_negated: bool,
}

impl Lanes {
    pub(super) fn new(regs: Regs, shape: Shape) -> Lanes {
        Lanes { regs, shape, is_negated: false }
    }

    /// The register that holds a byte, and the byte's place in it.
    pub(super) fn byte(&self, byte: usize) -> (Reg, usize) {
        (self.regs[byte / self.shape.register], byte % self.shape.register)
    }

    /// Makes each register from the one of this vector.
    pub(super) fn map(&self, make: impl FnMut(Reg) -> Reg) -> Lanes {
        Lanes::new(self.regs.iter().copied().map(make).collect(), self.shape)
    }

    /// Makes each register from those of two vectors.
    pub(super) fn zip(&self, other: &Lanes, mut make: impl FnMut(Reg, Reg) -> Reg) -> Lanes {
        Lanes::new(self.regs.iter().zip(&other.regs).map(|(&x, &y)| make(x, y)).collect(), self.shape)
    }
}

impl Selector<'_> {
    pub(super) fn shape_with(&self, lane: usize, length: usize) -> Shape {
        Shape { lane, length, register: (lane * length).next_power_of_two().clamp(16, self.isa.vector_bytes()) }
    }

    /// The shape of a value that is not a mask.
    pub(super) fn shape(&self, value: Value) -> Shape {
        let ty = self.m.ty(value);
        let (element, length) = self.m.as_vector(ty).map_or((ty, 1), |vector| (vector.element, vector.lanes()));
        self.shape_with(scalar_bytes(self.m, element).expect("the survey refuses other types"), length as usize)
    }

    pub(super) fn number(&self, value: Value) -> Option<Number> {
        Number::of(self.m, self.m.ty(value))
    }

    pub(super) fn is_mask(&self, value: Value) -> bool {
        self.m.as_vector(self.m.ty(value)).is_some_and(|vector| vector.element == Type::I1)
    }

    /// Whether a value is in a general register.
    pub(super) fn is_integer(&self, value: Value) -> bool {
        let ty = self.m.ty(value);
        self.m.as_vector(ty).is_none() && !self.m.is_float(ty)
    }

    pub(super) fn define(&mut self, value: Value, lanes: Lanes) {
        if !self.m.has_one_use(value) {
            lanes.regs.iter().for_each(|&reg| self.b.share(reg));
        }
        self.values.insert(value, lanes);
    }

    pub(super) fn define_scalar(&mut self, value: Value, reg: Reg) {
        self.define(value, Lanes::new(smallvec![reg], self.shape(value)));
    }

    /// The register of a scalar. Integers narrower than 32 bits are computed in 32.
    pub(super) fn reg(&mut self, value: Value) -> Reg {
        let Lanes { regs, shape, .. } = self.lanes(value);
        regs[0].sized(if self.is_integer(value) { shape.lane.max(4) } else { 16 })
    }

    /// The registers of a value that is not a mask.
    pub(super) fn lanes(&mut self, value: Value) -> Lanes {
        if let Some(lanes) = self.values.get(&value) {
            return lanes.clone();
        }
        let shape = self.shape(value);
        let reg = match self.stack_buffers.get(&value) {
            Some(&address) => {
                let args = [Arg::Out(INTEGERS, 8), Arg::Memory(address)];
                self.b.constant(Step::new(Effect::None, Code::Lea_r64_m, &args))
            }
            None if self.is_integer(value) => self.b.integer(self.constant_lane(value, 0) as u64, shape.lane.max(4)),
            None => {
                let lanes: Vec<u128> = (0..shape.length).map(|lane| self.constant_lane(value, lane)).collect();
                let constant = self.constant(shape, |lane| lanes[lane.min(shape.length - 1)]);
                self.values.extend((!self.is_mask(value)).then(|| (value, constant.clone())));
                return constant;
            }
        };
        Lanes::new(smallvec![reg], shape)
    }

    /// A lane of a constant. Poison is zero.
    pub(super) fn constant_lane(&self, value: Value, lane: usize) -> u128 {
        let dense = self.m.constant(value).and_then(|constant| self.m.as_dense(constant));
        dense.map(|dense| dense.bits(lane)).or_else(|| arith::constant_bits(self.m, value)).unwrap_or(0)
    }

    /// The vector whose lanes, spare ones included, have these bits.
    pub(super) fn constant(&mut self, shape: Shape, bits: impl Fn(usize) -> u128) -> Lanes {
        let register = |register: usize| {
            let lanes = register * shape.lanes_per_register()..(register + 1) * shape.lanes_per_register();
            self.constant_bytes(lanes.flat_map(|lane| bits(lane).to_le_bytes().into_iter().take(shape.lane)).collect())
        };
        Lanes::new((0..shape.registers()).map(register).collect(), shape)
    }

    /// One register of a shape, with these bits in each lane.
    pub(super) fn splat(&mut self, shape: Shape, bits: u128) -> Reg {
        self.constant(Shape { length: 1, ..shape }, |_| bits).regs[0]
    }

    pub(super) fn constant_bytes(&mut self, data: Vec<u8>) -> Reg {
        let bytes = data.len();
        if data.iter().all(|&byte| byte == 0) {
            return self.zeros(bytes);
        }
        let args = [Arg::Out(VECTORS, bytes), Arg::Memory(self.b.pooled(data))];
        self.b.constant(Step::new(Effect::Load(bytes), opcodes::LOAD.code(self.isa, bytes), &args))
    }

    pub(super) fn zeros(&mut self, bytes: usize) -> Reg {
        let clear = self.clear_result();
        self.b.constant(Step::sequence(Effect::None, smallvec![clear])).sized(bytes)
    }

    /// Sets the whole register of a step's result to zero.
    pub(super) fn clear_result(&self) -> Instruction {
        Instruction::new(opcodes::XOR.code(self.isa, 16), &[Arg::Out(VECTORS, 16); 3])
    }

    pub(super) fn is_zero(&self, value: Value) -> bool {
        arith::constant_bits(self.m, value) == Some(0)
    }

    /// Gives a block the parameters for a value, and returns them. A mask takes the shape that suits `source`.
    pub(super) fn parameters(&mut self, block: Label, value: Value, source: Value) -> Lanes {
        let shape = if self.is_mask(value) { self.natural_mask_shape(source) } else { self.shape(value) };
        let (class, bytes) = match self.is_integer(value) {
            true => (INTEGERS, shape.lane.max(4)),
            false if self.is_mask(value) && self.isa.has_masks() => (MASKS, 8),
            false => (VECTORS, shape.register),
        };
        Lanes::new((0..shape.registers()).map(|_| self.b.parameter(block, class, bytes)).collect(), shape)
    }

    /// The registers of values, as the arguments for these parameters.
    pub(super) fn arguments(&mut self, values: &[Value], parameters: &[Lanes]) -> Regs {
        let registers = |(&value, parameter): (&Value, &Lanes)| match self.is_mask(value) {
            true => self.plain_mask(value, parameter.shape.lane).regs,
            false => self.lanes(value).regs,
        };
        values.iter().zip(parameters).flat_map(registers).collect()
    }

    pub(super) fn define_all(&mut self, values: impl IntoIterator<Item = Value>, lanes: &[Lanes]) {
        values.into_iter().zip(lanes).for_each(|(value, lanes)| self.define(value, lanes.clone()));
    }
}
