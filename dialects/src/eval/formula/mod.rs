//! The one definition of each math function that cannot be rounded exactly at a fair cost.
//!
//! A formula is a sequence of exactly defined steps in `f32` or `f64`. Given a [`Machine`] that computes them, it
//! folds and interprets its op; given one that builds ops, it expands it. So all three give the same bits.
//! `docs/semantics.md` states the error bounds.

mod coefficients;
mod error_function;
mod exponential;
mod logarithm;
mod pair;
mod power;
mod quadrant;
mod term;
mod trigonometric;

pub use pair::Pair;
pub use term::{Machine, Operand, Term};

use spirula_ir::FloatKind;

use super::{Evaluator, Function, Number, Operation};

impl Function {
    /// The function's value at `operands`, which are all `f32` or all `f64`.
    pub fn formula<'m>(self, operands: &[Term<'m>]) -> Term<'m> {
        let x = operands[0];
        match self {
            Self::Acos => trigonometric::acos(x),
            Self::Acosh => logarithm::acosh(x),
            Self::Asin => trigonometric::asin(x),
            Self::Asinh => logarithm::asinh(x),
            Self::Atan => trigonometric::atan(x),
            Self::Atan2 => trigonometric::atan2(x, operands[1]),
            Self::Atanh => logarithm::atanh(x),
            Self::Cbrt => power::cbrt(x),
            Self::Cos => trigonometric::cos(x),
            Self::Cosh => exponential::cosh(x),
            Self::Erf => error_function::erf(x),
            Self::Erfc => error_function::erfc(x),
            Self::Exp => exponential::exp(x),
            Self::Exp2 => exponential::exp2(x),
            Self::ExpM1 => exponential::expm1(x),
            Self::Log => logarithm::log(x),
            Self::Log10 => logarithm::log10(x),
            Self::Log1p => logarithm::log1p(x),
            Self::Log2 => logarithm::log2(x),
            Self::Pow => power::pow(x, operands[1]),
            Self::Rsqrt => power::rsqrt(x),
            Self::Sin => trigonometric::sin(x),
            Self::Sinh => exponential::sinh(x),
            Self::Tan => trigonometric::tan(x),
            Self::Tanh => exponential::tanh(x),
        }
    }
}

/// The machine that computes each step at once. Its handles are the bits of the numbers.
pub(super) struct Calculator {
    pub fuses: bool,
}

impl Calculator {
    /// The bits of `function` at the one or two `operands`.
    pub fn evaluate(&self, function: Function, format: FloatKind, operands: [u128; 2]) -> u128 {
        function.formula(&operands.map(|handle| Term { machine: self, number: Number::Float(format), handle })).handle
    }
}

impl Machine for Calculator {
    fn constant(&self, _: Number, bits: u128) -> u128 {
        bits
    }

    fn apply(&self, operation: Operation, operands: &[Term], result: Number) -> u128 {
        if let (Operation::Float(super::FloatOp::Fma), false, &[a, b, c]) = (operation, self.fuses, operands) {
            return (a * b + c).handle;
        }
        let bits: [u128; 3] = std::array::from_fn(|at| operands.get(at).map_or(0, |term| term.handle));
        Evaluator::new(operation, operands[0].number, result).apply(bits).expect("every step of a formula is defined")
    }

    fn fuses(&self) -> bool {
        self.fuses
    }

    fn rarely<'m>(&self, condition: Term<'m>, rare: &dyn Fn() -> [Term<'m>; 2], usual: [Term<'m>; 2]) -> [u128; 2] {
        (if condition.handle == 0 { usual } else { rare() }).map(|term| term.handle)
    }
}

#[cfg(test)]
mod accuracy;
