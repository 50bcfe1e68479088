//! An operation together with the types and flags that decide its result.

use std::fmt;

use spirula_ir::FloatKind;

use super::formula::Calculator;
use super::integer::signed;
use super::{Cast, FloatOp, Number, Operation, float, integer};
use crate::arith::RoundingMode;

/// Why an operation has no result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NoValue {
    /// The result is poison, because of this. That is a fault only once the result is used.
    Poison(&'static str),
    /// Undefined behaviour: the divisor is zero.
    DivisionByZero,
    /// Undefined behaviour: the least integer is divided by -1.
    DivisionOverflow,
    /// There is a result, but it is not implemented for this type: f80 and f128 have no math functions.
    Unsupported,
}

impl fmt::Display for NoValue {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(match self {
            Self::Poison(cause) => cause,
            Self::DivisionByZero => "division by zero",
            Self::DivisionOverflow => "signed division overflows",
            Self::Unsupported => "this op is not implemented for floats of more than 64 bits",
        })
    }
}

/// What an op's attributes add to its [`Operation`]. A broken promise makes the result poison.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Flags {
    /// The promise `nsw`.
    pub no_signed_wrap: bool,
    /// The promise `nuw`.
    pub no_unsigned_wrap: bool,
    /// The promise `exact`.
    pub exact: bool,
    /// The promise `nnan`.
    pub no_nans: bool,
    /// The promise `ninf`.
    pub no_infinities: bool,
    /// How a cast to a narrower float rounds, if not to the nearest even number.
    pub rounding: Option<RoundingMode>,
}

/// Computes one element of one result of an elementwise op.
///
/// Every scalar is the `u128` that holds its bits, with zeros above them.
#[derive(Clone, Copy, Debug)]
pub struct Evaluator {
    /// What it computes.
    pub operation: Operation,
    /// The type of the first operand.
    pub input: Number,
    /// The type of the last operand.
    pub last_input: Number,
    /// The type of the result.
    pub output: Number,
    /// The op's promises and rounding mode.
    pub flags: Flags,
}

impl Evaluator {
    /// An evaluator with no flags, whose operands are all `input`s.
    #[inline]
    pub fn new(operation: Operation, input: Number, output: Number) -> Self {
        Self { operation, input, last_input: input, output, flags: Flags::default() }
    }

    /// The result for `operands`, of which those that the operation does not have must be zero.
    ///
    /// It is always inlined, so that a caller who knows the operation and the types gets code for those alone.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn apply(&self, operands: [u128; 3]) -> Result<u128, NoValue> {
        let [a, b, c] = operands;
        let result = match (self.operation, self.input) {
            (Operation::Int(op), Number::Int(width)) => return integer::apply(op, width, self.flags, a, b),
            (Operation::CmpI(predicate), Number::Int(width)) => {
                return Ok(integer::compare(predicate, width, a, b).into());
            }
            (Operation::Select, _) => return Ok(if a == 0 { c } else { b }),
            (Operation::Cast(cast), _) => self.cast(cast, a, b)?,
            (Operation::CmpF(predicate), Number::Float(format)) => predicate.holds(float::order(format, a, b)).into(),
            (Operation::Float(FloatOp::PowI), Number::Float(format)) => {
                let power =
                    |format, [base, _]: [u128; 2]| float::integer_power(format, base, b, self.last_input.width());
                float::in_working_format(format, [a, 0], power)
            }
            (Operation::Float(op), Number::Float(format)) => float::apply(op, format, operands)?,
            (Operation::Function(function), Number::Float(format)) if format.width() <= 64 => {
                float::in_working_format(format, [a, b], |format, operands| {
                    Calculator { fuses: true }.evaluate(function, format, operands)
                })
            }
            _ => return Err(NoValue::Unsupported),
        };
        if self.flags.no_nans || self.flags.no_infinities {
            self.check_finite(&[(self.input, a), (self.last_input, b), (self.input, c), (self.output, result)])?;
        }
        Ok(result)
    }

    fn check_finite(&self, numbers: &[(Number, u128)]) -> Result<(), NoValue> {
        for (format, bits) in numbers.iter().filter_map(|&(number, bits)| Some((number.format()?, bits))) {
            if self.flags.no_nans && float::is_nan(format, bits) {
                return Err(NoValue::Poison("NaN in an op marked `nnan`"));
            }
            if self.flags.no_infinities && float::is_infinite(format, bits) {
                return Err(NoValue::Poison("infinity in an op marked `ninf`"));
            }
        }
        Ok(())
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn cast(&self, cast: Cast, bits: u128, scale: u128) -> Result<u128, NoValue> {
        use Number::{Float, Int};
        let nearest = RoundingMode::ToNearestEven;
        let rounding = self.flags.rounding.unwrap_or(nearest);
        let power_of_two = |format: FloatKind| {
            let exponent =
                float::convert(self.last_input.format().unwrap_or(format), FloatKind::F8E8M0FNU, nearest, scale);
            float::convert(FloatKind::F8E8M0FNU, format, nearest, exponent)
        };
        let result = match (cast, self.input, self.output) {
            (Cast::ExtU | Cast::IndexU | Cast::Bits, ..) => bits,
            (Cast::ExtS | Cast::IndexS, Int(from), _) => signed(bits, from) as u128,
            (Cast::Trunc, Int(from), Int(to)) => {
                self.flags.check_wrap(to, bits, || Some(signed(bits, from)), || Some(bits))?
            }
            (Cast::ExtF | Cast::TruncF, Float(from), Float(to)) => float::convert(from, to, rounding, bits),
            (Cast::ScalingExtF, Float(from), Float(to)) => {
                float::apply(FloatOp::Mul, to, [float::convert(from, to, nearest, bits), power_of_two(to), 0])?
            }
            (Cast::ScalingTruncF, Float(from), Float(to)) => {
                float::convert(from, to, rounding, float::apply(FloatOp::Div, from, [bits, power_of_two(from), 0])?)
            }
            (Cast::SignedToFloat, Int(from), Float(to)) => {
                float::from_integer(to, signed(bits, from) < 0, signed(bits, from).unsigned_abs())
            }
            (Cast::UnsignedToFloat, Int(_), Float(to)) => float::from_integer(to, false, bits),
            (Cast::FloatToSigned | Cast::FloatToUnsigned, Float(from), Int(to)) => {
                float::to_integer(from, bits, to, cast == Cast::FloatToSigned)?
            }
            _ => return Err(NoValue::Unsupported),
        };
        Ok(result & self.output.mask())
    }
}
