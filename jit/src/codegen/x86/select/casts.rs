//! Casts, which change how many lanes a register holds, or the kind of register.

use iced_x86::Code::*;
use smallvec::smallvec;
use spirula_dialects::eval::{Cast, Number};
use spirula_ir::Value;

use super::super::machine::*;
use super::super::opcodes::{self, Opcode};
use super::Selector;
use super::scalars::AND;
use super::values::{Lanes, Regs};

/// The immediate of a conversion to `f16` that rounds to the nearest, and ties to even.
const TO_NEAREST: usize = 0;

impl Selector<'_> {
    pub(super) fn cast(&mut self, cast: Cast, source: Value, result: Value) -> Option<Lanes> {
        let (from, to, shape) = (self.number(source)?, self.number(result)?, self.shape(result));
        let (lane, x) = (self.shape(source).lane, self.lanes(source));
        let between_integers = matches!(cast, Cast::ExtS | Cast::ExtU | Cast::Trunc | Cast::IndexS | Cast::IndexU);
        let reg = match (self.is_integer(source), self.is_integer(result), cast) {
            // Lowering leaves a mask's extension only where a reduction counts its lanes.
            _ if self.is_mask(source) => return Some(Lanes::new(Regs::new(), shape)),
            (true, true, _) => self.resize_scalar(x.regs[0], from, to, matches!(cast, Cast::ExtS | Cast::IndexS)),
            (true, false, Cast::Bits) => self.move_to_vector(x.regs[0], lane),
            (false, true, Cast::Bits) => self.bits_of(source),
            (true, false, Cast::SignedToFloat) => {
                let args = [Arg::In(self.zeros(16)), x.regs[0].sized(lane).source()];
                self.apply(opcodes::integer_to_float(lane, shape.lane), 16, &args)
            }
            (false, true, Cast::FloatToSigned) => {
                let code = opcodes::float_to_integer(lane, shape.lane).code(self.isa, 16);
                self.b.pure(code, &[Arg::Out(INTEGERS, shape.lane), Arg::Source(x.regs[0], lane)])
            }
            (false, false, Cast::Bits) => return Some(x),
            (false, false, _) if between_integers => return Some(self.resize(&x, shape.lane, cast)),
            (false, false, _) => return Some(self.convert(opcodes::cast(cast, from, to)?, &x, shape.lane)),
            _ => return None,
        };
        Some(Lanes::new(smallvec![reg], shape))
    }

    fn resize_scalar(&mut self, x: Reg, from: Number, to: Number, is_signed: bool) -> Reg {
        let (code, bytes) = match (from.width(), is_signed) {
            _ if to == Number::BOOL => return self.with_immediate(AND, x.sized(4), 1),
            (width, _) if width >= to.width() => return x,
            (1, true) => return self.negative(x.sized(8)),
            (1, false) => return x,
            (width, false) if self.significant_bits(x) <= width => return x,
            (8, true) => (Movsx_r64_rm8, 8),
            (16, true) => (Movsx_r64_rm16, 8),
            (_, true) => (Movsxd_r64_rm32, 8),
            (8, false) => (Movzx_r32_rm8, 4),
            (16, false) => (Movzx_r32_rm16, 4),
            (_, false) => (Mov_r32_rm32, 4),
        };
        self.b.pure(code, &[Arg::Out(INTEGERS, bytes), x.sized(from.width() as usize / 8).source()])
    }

    /// How many bits of a general register may be set. A load and a 32-bit instruction clear the others.
    fn significant_bits(&self, x: Reg) -> u32 {
        let Some(step) = self.b.definition(x) else { return 64 };
        match (step.effect, step.instructions.last().and_then(|last| last.args.first())) {
            (Effect::Load(bytes), _) => 8 * bytes as u32,
            (Effect::None, Some(Arg::Out(_, 4) | Arg::InOut(Reg { bytes: 4, .. }))) => 32,
            _ => 64,
        }
    }

    /// Extends integer lanes as `cast` does, or keeps their low bytes.
    pub(super) fn resize(&mut self, x: &Lanes, lane: usize, cast: Cast) -> Lanes {
        let (from, shape) = (x.shape.lane, self.shape_with(lane, x.shape.length));
        if lane <= from {
            return self.pick_units(shape, lane, |at| Some(x.byte(at * from)));
        }
        let [from, to] = [from, lane].map(|bytes| Number::Int(8 * bytes as u32));
        self.convert(opcodes::cast(cast, from, to).expect("every extension has a row"), x, lane)
    }

    /// Applies an instruction to as many lanes at a time as fill a register on its wider side.
    fn convert(&mut self, opcode: Opcode, x: &Lanes, lane: usize) -> Lanes {
        let (from, length) = (x.shape.lane, x.shape.length);
        let wider = self.shape_with(from.max(lane), length);
        let (count, code) = (wider.lanes_per_register(), opcode.code(self.isa, wider.register));
        let part = |part: usize| {
            let (out, source) = (Arg::Out(VECTORS, (count * lane).max(16)), self.part(x, part * count, count));
            match lane < from && lane == 2 {
                true => self.b.pure(code, &[out, Arg::In(source), Arg::imm8(TO_NEAREST)]),
                false => self.b.pure(code, &[out, Arg::Source(source, count * from)]),
            }
        };
        let parts: Regs = (0..wider.registers()).map(part).collect();
        self.concatenate(&parts, count * lane, self.shape_with(lane, length))
    }

    /// Moves the low `bytes` of a general register into the first lane.
    pub(super) fn move_to_vector(&mut self, x: Reg, bytes: usize) -> Reg {
        match self.b.fresh_load(x).filter(|&(_, loaded)| loaded >= bytes) {
            Some((address, _)) => self.load_piece(address, bytes),
            None => self.apply(opcodes::to_first_lane(bytes), 16, &[x.sized(bytes.max(4)).source()]),
        }
    }

    /// Any scalar in a general register.
    pub(super) fn bits_of(&mut self, value: Value) -> Reg {
        let reg = self.reg(value);
        if self.is_integer(value) { reg } else { self.extract_integer(reg, 0, self.shape(value).lane) }
    }

    /// Moves the lane at a byte of a vector register to a general register.
    pub(super) fn extract_integer(&mut self, reg: Reg, byte: usize, lane: usize) -> Reg {
        if let Some((address, _)) = self.b.fresh_load(reg).filter(|&(_, loaded)| loaded >= byte + lane) {
            return self.load_integer(address.plus(byte), lane);
        }
        let (out, source) = (Arg::Out(INTEGERS, lane.max(4)), Arg::In(self.slice(reg, byte & !15, 16)));
        match byte % 16 / lane {
            0 => self.b.pure(opcodes::from_first_lane(lane).code(self.isa, 16), &[out, source]),
            position => self.b.pure(opcodes::extract(lane).code(self.isa, 16), &[out, source, Arg::imm8(position)]),
        }
    }
}
