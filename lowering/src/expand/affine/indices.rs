//! The arithmetic of affine expressions.

use spirula_dialects::affine::{Applied, DelinearizeIndex, LinearizeIndex};
use spirula_dialects::arith::{ArithBuild, CmpIPredicate};
use spirula_dialects::eval::IntOp;
use spirula_dialects::scf;
use spirula_dialects::shapes::Mixed;
use spirula_ir::prelude::*;

/// An index, and whether it is known not to be negative, which makes dividing it cheaper.
#[derive(Clone, Copy)]
struct Index {
    value: Value,
    is_nonnegative: bool,
}

impl Index {
    fn of(m: &Module, value: Value) -> Index {
        let is_nonnegative = |value| m.constant_int(value).is_some_and(|constant| constant >= 0);
        let counts_up_from_nonnegative = || {
            let Definition::Argument(block, 0) = m.definition(value) else { return false };
            m.block_op(block)
                .and_then(|op| m.cast::<scf::For>(op))
                .is_some_and(|it| is_nonnegative(it.lower_bound(m)) && !it.unsigned_cmp(m))
        };
        Index { value, is_nonnegative: is_nonnegative(value) || counts_up_from_nonnegative() }
    }
}

/// Builds each result of a map.
pub(super) fn results_of(b: &mut Builder, applied: &Applied) -> Values {
    applied.map.results.iter().map(|result| build(b, applied, result).value).collect()
}

/// The least or the greatest of one value or more.
pub(super) fn extreme(b: &mut Builder, choice: IntOp, candidates: &[Value]) -> Value {
    candidates[1..].iter().fold(candidates[0], |best, &candidate| b.apply(choice.into(), &[best, candidate]))
}

fn build(b: &mut Builder, applied: &Applied, expr: &AffineExpr) -> Index {
    let value = match expr {
        AffineExpr::Binary(op, operands) => {
            let subtracted =
                operands.1.as_binary_with_constant(AffineOp::Mul).filter(|it| *op == AffineOp::Add && it.1 == -1);
            let (lhs, rhs) =
                (build(b, applied, &operands.0), build(b, applied, subtracted.map_or(&operands.1, |it| it.0)));
            if subtracted.is_none() {
                return binary(b, *op, lhs, rhs);
            }
            b.subi(lhs.value, rhs.value)
        }
        AffineExpr::Constant(constant) => b.const_index(*constant),
        leaf => applied.operand(leaf).expect("other leaves are inputs"),
    };
    Index::of(b, value)
}

/// Affine expressions do not overflow, and a modulus is positive.
fn binary(b: &mut Builder, op: AffineOp, lhs: Index, rhs: Index) -> Index {
    let (x, y, is_nonnegative) = (lhs.value, rhs.value, lhs.is_nonnegative && rhs.is_nonnegative);
    let value = match op {
        AffineOp::Add => b.addi(x, y),
        AffineOp::Mul => b.muli(x, y),
        AffineOp::FloorDiv if is_nonnegative => b.divui(x, y),
        AffineOp::FloorDiv => b.floordivsi(x, y),
        AffineOp::CeilDiv => b.ceildivsi(x, y),
        AffineOp::Mod if lhs.is_nonnegative => b.remui(x, y),
        AffineOp::Mod => match b.constant_int(y).filter(|&modulus| modulus > 0 && modulus.count_ones() == 1) {
            Some(modulus) => b.with_const(IntOp::And, x, modulus - 1),
            None => {
                let remainder = b.remsi(x, y);
                let (is_negative, corrected) = (b.with_const(CmpIPredicate::Slt, remainder, 0), b.addi(remainder, y));
                b.select(is_negative, corrected, remainder)
            }
        },
    };
    Index { value, is_nonnegative: is_nonnegative || op == AffineOp::Mod }
}

pub(super) fn delinearize(b: &mut Builder, op: Op) -> Result<()> {
    let mut rest = Index::of(b, b.operand(op, 0));
    let mut digits = Values::new();
    for radix in DelinearizeIndex(op).radices(b).into_iter().rev() {
        let radix = Index { value: radix.value(b), is_nonnegative: true };
        digits.push(binary(b, AffineOp::Mod, rest, radix).value);
        rest = binary(b, AffineOp::FloorDiv, rest, radix);
    }
    digits.push(rest.value);
    digits.reverse();
    b.replace(op, &digits);
    Ok(())
}

pub(super) fn linearize(b: &mut Builder, op: Op) -> Result<()> {
    let (digits, radices) = (LinearizeIndex(op).multi_index(b), LinearizeIndex(op).radices(b));
    let step = |index: Mixed, (&digit, radix): (&Value, Mixed)| index.times(b, radix).plus(b, digit.into());
    let index = digits[1..].iter().zip(radices).fold(digits[0].into(), step).value(b);
    b.replace(op, &[index]);
    Ok(())
}
