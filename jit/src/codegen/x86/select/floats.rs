//! Arithmetic on floats, in vectors and as scalars.

use spirula_dialects::arith;
use spirula_dialects::eval::{self, FloatOp, Operation};
use spirula_ir::Value;

use super::super::machine::*;
use super::super::opcodes::{self, Arithmetic, Opcode};
use super::Selector;
use super::values::{Lanes, Shape};

/// The predicate that holds if an operand is NaN.
const UNORDERED: usize = 3;
/// In the immediate of a rounding, this keeps it from signalling that it was inexact.
const QUIETLY: usize = 8;
/// In the immediate of [`opcodes::range`], this keeps the sign of the operand that it picks.
const SIGN_OF_RESULT: usize = 4;

/// The instruction for a shape, and how much memory it can take as its last operand.
fn form(arithmetic: Arithmetic, shape: Shape) -> (Opcode, usize) {
    let opcode = opcodes::float(arithmetic, shape.lane, shape.length == 1).expect("the table has it");
    (opcode, if shape.length == 1 { shape.lane } else { shape.register })
}

impl Selector<'_> {
    pub(super) fn float(&mut self, float: FloatOp, operands: &[Value], result: Value) -> Option<Lanes> {
        let (x, y) = (self.lanes(operands[0]), self.lanes(operands[operands.len() - 1]));
        let (shape, sign_bit) = (x.shape, 1 << (8 * x.shape.lane - 1));
        let mut with_bits = |opcode, x: &Lanes, bits| {
            let bits = self.splat(shape, bits);
            x.map(|x| self.binary(opcode, x, bits))
        };
        Some(match float {
            FloatOp::Neg => with_bits(opcodes::XOR, &x, sign_bit),
            FloatOp::Abs => with_bits(opcodes::AND, &x, sign_bit - 1),
            FloatOp::CopySign => {
                let (size, sign) = (with_bits(opcodes::AND, &x, sign_bit - 1), with_bits(opcodes::AND, &y, sign_bit));
                size.zip(&sign, |size, sign| self.binary(opcodes::OR, size, sign))
            }
            FloatOp::Add | FloatOp::Sub | FloatOp::Mul | FloatOp::Div => {
                self.float_binary(Arithmetic::Plain(float), &x, &y)
            }
            FloatOp::Sqrt if shape.length == 1 => self.float_binary(Arithmetic::Plain(float), &x, &x),
            FloatOp::Sqrt => x.map(|x| self.apply(form(Arithmetic::Plain(float), shape).0, x.bytes, &[x.source()])),
            FloatOp::RoundEven | FloatOp::Floor | FloatOp::Ceil | FloatOp::Trunc => {
                let modes = [FloatOp::RoundEven, FloatOp::Floor, FloatOp::Ceil, FloatOp::Trunc];
                let mode = Arg::imm8(QUIETLY | modes.iter().position(|&mode| mode == float)?);
                x.map(|x| self.apply(opcodes::round(shape.lane), x.bytes, &[x.source(), mode]))
            }
            FloatOp::Maximum | FloatOp::Minimum => {
                let format = self.number(result)?.format()?;
                let constant = arith::constant_bits(self.m, operands[1]).map(|bits| format.to_f64(bits));
                self.ordered_extremum(float == FloatOp::Maximum, &x, &y, constant)
            }
            FloatOp::MaxNum | FloatOp::MinNum if self.isa.has_masks() => {
                let [x, y] = [operands[0], operands[1]].map(|operand| self.quiet(operand));
                self.range(float == FloatOp::MaxNum, &x?, &y?)
            }
            FloatOp::Fma => self.fused_multiply_add(operands),
            _ => return None,
        })
    }

    pub(super) fn float_binary(&mut self, arithmetic: Arithmetic, x: &Lanes, y: &Lanes) -> Lanes {
        let (opcode, memory) = form(arithmetic, x.shape);
        let commutes = matches!(arithmetic, Arithmetic::Plain(float) if Operation::from(float).is_commutative());
        x.zip(y, |x, y| {
            let (x, y) = if commutes { self.memory_last(x, y) } else { (x, y) };
            self.apply(opcode, x.bytes, &[Arg::In(x), Arg::Source(y, memory)])
        })
    }

    /// `maximumf` or `minimumf`. The processor's own give their second operand for a NaN, and for two zeros.
    fn ordered_extremum(&mut self, is_maximum: bool, x: &Lanes, y: &Lanes, constant: Option<f64>) -> Lanes {
        let arithmetic = if is_maximum { Arithmetic::Greatest } else { Arithmetic::Least };
        let or_x = self.float_binary(arithmetic, y, x);
        match constant {
            Some(constant) if constant != 0.0 && !constant.is_nan() => return or_x,
            // Adding 0 changes nothing but -0.
            Some(zero) if is_maximum && zero.to_bits() == 0 => {
                return self.float_binary(Arithmetic::Plain(FloatOp::Add), &or_x, y);
            }
            _ => {}
        }
        let number = if self.isa.has_masks() {
            self.range(is_maximum, x, y)
        } else {
            let or_y = self.float_binary(arithmetic, x, y);
            or_x.zip(&or_y, |x, y| self.binary(if is_maximum { opcodes::AND } else { opcodes::OR }, x, y))
        };
        let has_nan = self.compare_lanes(opcodes::compare_floats(x.shape.lane), x, y, Some(UNORDERED));
        let nan = self.float_binary(Arithmetic::Plain(FloatOp::Add), x, y);
        self.blend(&has_nan, &nan, &number)
    }

    fn range(&mut self, is_maximum: bool, x: &Lanes, y: &Lanes) -> Lanes {
        let (opcode, mode) = (opcodes::range(x.shape.lane), Arg::imm8(SIGN_OF_RESULT | usize::from(is_maximum)));
        x.zip(y, |x, y| self.apply(opcode, x.bytes, &[Arg::In(x), y.sized(x.bytes).source(), mode]))
    }

    /// A value with each signalling NaN made quiet, as arithmetic leaves it.
    fn quiet(&mut self, value: Value) -> Option<Lanes> {
        use FloatOp::*;
        let (lanes, producer) = (self.lanes(value), eval::producer(self.m, value));
        if let Some((Operation::Float(Add | Sub | Mul | Div | Sqrt | Fma | MaxNum | MinNum), _)) = producer {
            return Some(lanes);
        }
        let one = self.number(value)?.format()?.round(1.0);
        let ones = self.constant(lanes.shape, |_| one);
        Some(self.float_binary(Arithmetic::Plain(Mul), &lanes, &ones))
    }

    /// The instruction overwrites one operand, which should be one that nothing needs afterwards.
    fn fused_multiply_add(&mut self, operands: &[Value]) -> Lanes {
        let [x, y, addend] = [0, 1, 2].map(|position| self.lanes(operands[position]));
        let (shape, mut addends) = (x.shape, addend.regs.iter());
        x.zip(&y, |x, y| {
            let addend = *addends.next().expect("one for each register");
            let dies = |position: usize, reg: Reg| {
                self.m.has_one_use(operands[position]) && self.b.is_near(reg) && !self.b.is_in_memory(reg)
            };
            let (arithmetic, overwritten, (second, third)) = match [dies(0, x), dies(1, y), dies(2, addend)] {
                [true, _, false] => (Arithmetic::FmaIntoFactor, x, (y, addend)),
                [_, true, false] => (Arithmetic::FmaIntoFactor, y, (x, addend)),
                _ => (Arithmetic::FmaIntoAddend, addend, self.memory_last(x, y)),
            };
            let (opcode, memory) = form(arithmetic, shape);
            let args = [Arg::InOut(overwritten), Arg::In(second), Arg::Source(third, memory)];
            self.b.pure(opcode.code(self.isa, shape.register), &args)
        })
    }
}
