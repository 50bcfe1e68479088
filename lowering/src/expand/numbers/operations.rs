//! Chooses the formula for each elementwise operation that a target lacks.

use smallvec::SmallVec;
use spirula_dialects::arith::{ArithBuild, CmpIPredicate, FastMath, RoundingMode, constant_bits};
use spirula_dialects::eval::formula::Term;
use spirula_dialects::eval::{Cast, FloatOp, IntOp, Number, Operation, signed};
use spirula_dialects::{arith, math};
use spirula_ir::prelude::*;

use super::support::working_width;
use super::{Emitter, NumberSupport, casts, floats, integers, is_expandable};
use crate::expand::{Rule, Support};

pub(super) fn rule(kind: OpKind) -> Option<Rule> {
    match (kind, Operation::of_kind(kind, 0)) {
        (arith::CmpI::KIND | arith::CmpF::KIND, _) => Some(expand),
        (math::Sincos::KIND, _) | (_, None | Some(Operation::Function(_) | Operation::Select)) => None,
        (_, Some(Operation::Cast(Cast::ExtS | Cast::ExtU | Cast::Trunc | Cast::IndexS | Cast::IndexU))) => None,
        _ => Some(expand),
    }
}

/// Whether the target has an operation as it is, other than a cast.
#[inline]
fn is_native(operation: Operation, number: Number, support: &NumberSupport) -> bool {
    use {FloatOp as F, IntOp as I};
    let is_common = match operation {
        Operation::Int(I::And | I::Or | I::Xor) | Operation::CmpI(CmpIPredicate::Eq | CmpIPredicate::Ne) => true,
        Operation::Int(I::CeilDivS | I::CeilDivU | I::FloorDivS | I::Carry | I::Pow) => false,
        Operation::Float(F::MaxNum | F::MinNum) => support.number_extrema,
        Operation::Float(F::Rem | F::Clamp | F::Round | F::PowI) => false,
        Operation::Float(F::IsNan | F::IsInf | F::IsFinite | F::IsNormal) | Operation::Cast(_) => false,
        _ => number != Number::BOOL,
    };
    is_common && support.has(number) && !(support.lacks)(operation, number)
}

/// What a formula may want to know about its op.
pub(super) struct Context<'t, 'b, 'm> {
    pub emitter: &'t Emitter<'b, 'm>,
    pub support: &'t NumberSupport,
    pub output: Number,
    pub rounding: RoundingMode,
    flags: FastMath,
    /// The bits of the last operand, if it is a constant.
    constant: Option<u128>,
}

fn expand(b: &mut Builder, op: Op, support: &Support) -> Result<bool> {
    // Of two results, the first is a plain sum or product.
    let last = b.results(op).len() - 1;
    let (Some(operation), Some(input)) = (Operation::of(b, op, last), Number::of(b, b.ty(b.operand(op, 0)))) else {
        return Ok(false);
    };
    if is_native(operation, input, &support.numbers) { Ok(false) } else { replace(b, op, operation, support) }
}

#[inline(never)]
fn replace(b: &mut Builder, op: Op, operation: Operation, support: &Support) -> Result<bool> {
    let last = b.results(op).len() - 1;
    let (input_type, ty) = (b.ty(b.operand(op, 0)), b.ty(b.result(op, last)));
    let operands = Values::from_slice(b.operands(op));
    let is_ready = operands.iter().all(|&operand| is_expandable(b, b.ty(operand))) && is_expandable(b, ty);
    let Some(output) = Number::of(b, ty).filter(|_| is_ready) else { return Ok(false) };
    let result = if b.element_type(input_type) == Type::INDEX && depends_on_width(operation) {
        Some(on_fixed_width(b, operation, &operands, support.numbers.index_bits))
    } else {
        let (flags, constant) = (FastMath::of(b, op), operands.last().and_then(|&last| constant_bits(b, last)));
        let rounding = b.attr_value::<RoundingMode>(op, key!("roundingmode")).unwrap_or(RoundingMode::ToNearestEven);
        let emitter = &Emitter::new(b, &operands, support.math.fuses);
        let context = Context { emitter, support: &support.numbers, output, rounding, flags, constant };
        emitter.emit(&operands, |terms| context.formula(operation, terms))
    };
    let Some(result) = result else { return Ok(false) };
    let first = Operation::of(b, op, 0).filter(|_| last == 1).map(|first| b.apply(first, &operands));
    b.replace(op, &first.into_iter().chain([result]).collect::<Values>());
    Ok(true)
}

fn depends_on_width(operation: Operation) -> bool {
    use IntOp::*;
    matches!(operation, Operation::Int(MulHighS | MulHighU | LeadingZeros | TrailingZeros | CountOnes))
}

/// An operation on `index`, carried out on the integers of its width.
fn on_fixed_width(b: &mut Builder, operation: Operation, operands: &[Value], bits: u32) -> Value {
    let (ty, lane) = (b.ty(operands[0]), b.int_type(bits));
    let fixed = b.with_element_type(ty, lane);
    let operands: Values = operands.iter().map(|&operand| b.index_cast(operand, fixed)).collect();
    let result = b.apply(operation, &operands);
    b.index_cast(result, ty)
}

/// A float operation carried out in `f32`, and rounded to the operands' format.
pub(in crate::expand) fn in_single_precision<'t>(operation: Operation, terms: &[Term<'t>]) -> Term<'t> {
    let widened = |term: &Term<'t>| if term.number.format().is_some() { term.reformat(FloatKind::F32) } else { *term };
    let wide: SmallVec<[Term; 3]> = terms.iter().map(widened).collect();
    match operation.gives_bool() {
        true => terms[0].derive(operation, &wide, Number::BOOL),
        false => terms[0].derive(operation, &wide, Number::F32).reformat(terms[0].format()),
    }
}

/// An integer operation carried out on `wide` bits.
pub(crate) fn on_more_bits<'t>(int: IntOp, terms: &[Term<'t>], wide: u32) -> Term<'t> {
    use IntOp::*;
    let is_signed = matches!(int, DivS | CeilDivS | FloorDivS | RemS | ShrS | MinS | MaxS | MulHighS | Pow | Abs);
    let width = terms[0].width();
    let operand = |at: usize| terms[at].resize(wide, is_signed);
    let result = match int {
        MulHighS | MulHighU => (operand(0) << (wide - width)).binary(int, operand(1)),
        LeadingZeros => operand(0).unary(int) - (wide - width),
        TrailingZeros => (operand(0) | (1u128 << width)).unary(int),
        Abs | CountOnes => operand(0).unary(int),
        _ => operand(0).binary(int, operand(1)),
    };
    result.resize(width, false)
}

impl<'t> Context<'t, '_, '_> {
    /// The result of `operation` in other terms; `None` if it needs none.
    fn formula(&self, operation: Operation, terms: &[Term<'t>]) -> Option<Term<'t>> {
        let (a, b) = (terms[0], terms[terms.len() - 1]);
        match operation {
            Operation::Cast(cast) => casts::formula(self, cast, a, b),
            Operation::Int(IntOp::Carry) => Some(integers::carry(a, b)),
            Operation::Int(int) if a.number == Number::BOOL || !self.support.has(a.number) => {
                Some(on_more_bits(int, terms, working_width(a.width())))
            }
            Operation::Int(int) => self.integer(int, terms),
            Operation::CmpI(predicate) => {
                let [a, b] = [a, b].map(|side| side.resize(working_width(side.width()), predicate.is_signed()));
                Some(a.compare(predicate, b))
            }
            Operation::Float(float) => self.float(float, terms),
            _ => Some(in_single_precision(operation, terms)),
        }
    }

    fn integer(&self, int: IntOp, terms: &[Term<'t>]) -> Option<Term<'t>> {
        let (a, b) = (terms[0], terms[terms.len() - 1]);
        let constant = self.constant.map(|bits| signed(bits, b.width()));
        Some(match (int, constant) {
            (IntOp::CeilDivU, _) => integers::ceil_div_unsigned(a, b),
            (IntOp::FloorDivS, Some(divisor @ 1..)) if divisor.count_ones() == 1 => {
                a.binary(IntOp::ShrS, divisor.ilog2())
            }
            (IntOp::FloorDivS, Some(1..)) => integers::floor_div_by_positive(a, b),
            (IntOp::FloorDivS | IntOp::CeilDivS, _) => integers::rounding_div_signed(a, b, int == IntOp::CeilDivS),
            (IntOp::DivS, _) => integers::on_magnitudes(IntOp::DivU, a, b, a ^ b),
            (IntOp::RemS, _) => integers::on_magnitudes(IntOp::RemU, a, b, a),
            (IntOp::DivU | IntOp::RemU, _) => {
                integers::long_division(self.emitter, a, b)[usize::from(int == IntOp::RemU)]
            }
            (IntOp::MulHighS | IntOp::MulHighU, _) => integers::multiply_high(a, b, int == IntOp::MulHighS),
            (IntOp::Pow, _) => self.power(a, b, a.like(1)).unless(b.below(0) & a.abs().differs(1), 0),
            (IntOp::Abs, _) => a.unless(a.below(0), -a),
            (IntOp::LeadingZeros | IntOp::TrailingZeros | IntOp::CountOnes, _) if a.width() < 32 => {
                on_more_bits(int, terms, working_width(a.width()))
            }
            (IntOp::TrailingZeros, _) => integers::trailing_zeros(a),
            (IntOp::LeadingZeros | IntOp::CountOnes, _) if a.width() > 32 => integers::count_by_halves(int, a),
            _ => return None,
        })
    }

    /// `base` to the power of the magnitude of `exponent`.
    fn power(&self, base: Term<'t>, exponent: Term<'t>, one: Term<'t>) -> Term<'t> {
        match self.constant {
            Some(bits) => integers::unrolled_squaring(base, signed(bits, exponent.width()).unsigned_abs(), one),
            None => integers::repeated_squaring(self.emitter, base, exponent, one),
        }
    }

    fn float(&self, float: FloatOp, terms: &[Term<'t>]) -> Option<Term<'t>> {
        let (a, b) = (terms[0], terms[terms.len() - 1]);
        let is_emulated = !self.support.has(a.number);
        Some(match float {
            FloatOp::IsNan => a.is_nan(),
            FloatOp::IsInf | FloatOp::IsFinite | FloatOp::IsNormal => floats::classify(float, a),
            FloatOp::Fma if is_emulated => {
                let needs_range = a.format().bias() > 63 && self.support.f64;
                floats::fused_multiply_add([a, terms[1], b], if needs_range { FloatKind::F64 } else { FloatKind::F32 })
            }
            _ if is_emulated || (float == FloatOp::PowI && a.width() < 32) => in_single_precision(float.into(), terms),
            FloatOp::Maximum | FloatOp::Minimum | FloatOp::MaxNum | FloatOp::MinNum => {
                floats::extremum(float, a, b, self.constant.map(|bits| a.format().to_f64(bits)), self.flags)
            }
            FloatOp::Clamp => a.binary(FloatOp::Minimum, b).binary(FloatOp::Maximum, terms[1]),
            FloatOp::Round => floats::round_half_away(a),
            FloatOp::CopySign => floats::copy_sign(a, b),
            FloatOp::Rem => floats::remainder(self.emitter, a, b),
            FloatOp::PowI => {
                let power = self.power(a, b, a.like(1.0));
                power.unless(b.below(0), 1.0 / power)
            }
            _ => return None,
        })
    }
}
