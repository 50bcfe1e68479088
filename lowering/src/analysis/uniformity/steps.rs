//! The stride of an op's result, from those of its operands. Where the op is not linear, the stride is speculative.

use smallvec::SmallVec;
use spirula_dialects::arith::{self, CmpIPredicate};
use spirula_ir::prelude::*;

use super::{Guard, MAX_STRIDE, Variations, is_decrement, is_division, is_wide, reads_signed, stride_of};
use crate::analysis::ranges::operand_factors;

impl Variations {
    /// The stride of the result of an op whose operands all step, and what it depends on.
    pub fn steps(&self, m: &Module, op: Op) -> Option<(Option<i64>, Guard)> {
        let is_even = m.operands(op).iter().all(|&operand| self.pattern(operand).is_none());
        let uneven = || self.derive_pattern(m, op).map(|(offsets, guard)| (stride_of(&offsets), guard));
        is_even.then(|| self.even_steps(m, op)).flatten().or_else(uneven)
    }

    fn even_steps(&self, m: &Module, op: Op) -> Option<(Option<i64>, Guard)> {
        let operands = m.operands(op);
        let is_lanewise = m.has(op, Traits::NO_EFFECTS | Traits::ELEMENTWISE) && m.results(op).len() == 1;
        if !is_lanewise || (is_division(m, op) && !self.is_uniform(operands[1])) {
            return None;
        }
        let strides: SmallVec<[Option<i64>; 3]> = operands.iter().map(|&value| self.of(value).stride()).collect();
        if strides.iter().all(|&stride| stride == Some(0)) {
            return Some((Some(0), Guard::None));
        }
        if !is_wide(m, m.result(op, 0)) && !m.is::<arith::CmpI>(op) || !is_wide(m, *operands.last()?) {
            return None;
        }
        match linear_stride(m, op, &strides) {
            Some(stride) => Some((stride, Guard::None)),
            None => {
                let strides: Ints = strides.into_iter().collect::<Option<_>>()?;
                self.speculate(m, op, &strides).map(|(stride, guard)| (Some(stride), guard))
            }
        }
    }

    fn speculate(&self, m: &Module, op: Op, strides: &[i64]) -> Option<(i64, Guard)> {
        let stepping = strides.iter().position(|&stride| stride != 0)?;
        let (stride, is_alone) = (strides[stepping], strides.iter().filter(|&&stride| stride != 0).count() == 1);
        let span = stride.abs() * (self.lanes - 1);
        let endpoints = Guard::Endpoints { signed: reads_signed(m, op) };
        let second = m.operands(op).get(1).and_then(|&value| m.constant_int(value));
        match m.kind(op) {
            arith::CmpI::KIND => match arith::CmpI(op).predicate(m) {
                CmpIPredicate::Eq | CmpIPredicate::Ne => Some((0, Guard::NeverEqual)),
                _ => Some((0, endpoints)),
            },
            arith::Select::KIND if strides[1] == strides[2] => Some((stride, Guard::None)),
            _ if !is_alone || span > MAX_STRIDE => None,
            arith::Select::KIND => Some((stride, Guard::Selects(stepping == 1))),
            arith::ExtSI::KIND | arith::ExtUI::KIND | arith::IndexCast::KIND | arith::IndexCastUI::KIND => {
                Some((stride, endpoints))
            }
            arith::MinSI::KIND | arith::MinUI::KIND | arith::MaxSI::KIND | arith::MaxUI::KIND => {
                Some((stride, endpoints))
            }
            _ if is_division(m, op) && second.is_some_and(|divisor| (-span..=span).contains(&divisor)) => None,
            arith::DivSI::KIND | arith::DivUI::KIND => Some((0, endpoints)),
            arith::RemSI::KIND | arith::RemUI::KIND => Some((stride, endpoints)),
            arith::ShRSI::KIND | arith::ShRUI::KIND if stepping == 0 => {
                second.is_none_or(|amount| span >> amount.clamp(0, 63) == 0).then_some((0, endpoints))
            }
            arith::AndI::KIND | arith::OrI::KIND | arith::XOrI::KIND => speculate_bits(m, op, stepping, stride, span),
            _ => None,
        }
    }
}

/// The stride of the result of an op that is linear modulo its width, which may be unknown.
fn linear_stride(m: &Module, op: Op, strides: &[Option<i64>]) -> Option<Option<i64>> {
    if let Some(factors) = operand_factors(m, m.result(op, 0)) {
        let mut terms = strides.iter().zip(factors).filter(|term| term.1 != 0);
        return Some(terms.try_fold(0i64, |sum, (&stride, factor)| sum.checked_add(stride?.checked_mul(factor)?)));
    }
    let width = |value| m.int_width(m.ty(value));
    Some(match (m.kind(op), strides) {
        // The factor is the same in all lanes, but known only at run time.
        (arith::MulI::KIND, [_, Some(0)] | [Some(0), _]) | (arith::ShLI::KIND, [_, Some(0)]) => None,
        (arith::TruncI::KIND | arith::IndexCast::KIND | arith::IndexCastUI::KIND, &[stride])
            if width(m.result(op, 0)) <= width(m.operand(op, 0)) =>
        {
            stride
        }
        _ => return None,
    })
}

fn speculate_bits(m: &Module, op: Op, stepping: usize, stride: i64, span: i64) -> Option<(i64, Guard)> {
    let other = m.operand(op, 1 - stepping);
    let (ones, block) = match m.constant_int(other) {
        Some(bits) => (bits & 1 == 1, 1 << bits.trailing_ones().max(bits.trailing_zeros()).min(30)),
        None => {
            (m.defining_op(other).is_some_and(|op| is_decrement(m, op)), (span as u64 + 1).next_power_of_two() as i64)
        }
    };
    let stride = match (m.kind(op), ones) {
        (arith::AndI::KIND, false) | (arith::OrI::KIND, true) => 0,
        (arith::XOrI::KIND, true) => -stride,
        _ => stride,
    };
    (block > span).then_some((stride, Guard::LowBits { stepping, block, ones }))
}
