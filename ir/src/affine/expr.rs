//! Affine expressions. The operators simplify as they build, to the forms that MLIR prints.

use std::ops::{Add, Mul, Neg, Rem, Sub};
use std::sync::Arc;

/// A binary operator of an affine expression.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum AffineOp {
    /// `+`
    Add,
    /// `*`
    Mul,
    /// `mod`, which is never negative.
    Mod,
    /// `floordiv`
    FloorDiv,
    /// `ceildiv`
    CeilDiv,
}

impl AffineOp {
    /// The result; `None` on overflow, division by zero, or a modulus that is not positive.
    pub fn apply(self, a: i64, b: i64) -> Option<i64> {
        let inexact = || a.wrapping_rem(b) != 0;
        match self {
            AffineOp::Add => a.checked_add(b),
            AffineOp::Mul => a.checked_mul(b),
            AffineOp::Mod => (b > 0).then(|| a.rem_euclid(b)),
            AffineOp::FloorDiv => Some(a.checked_div(b)? - i64::from(inexact() && (a < 0) != (b < 0))),
            AffineOp::CeilDiv => Some(a.checked_div(b)? + i64::from(inexact() && (a < 0) == (b < 0))),
        }
    }
}

/// An expression over the dimensions and symbols of an affine map.
#[derive(Clone, PartialEq, Eq, Hash, Debug)]
pub enum AffineExpr {
    /// `d0`
    Dim(u32),
    /// `s0`
    Symbol(u32),
    /// An integer.
    Constant(i64),
    /// An operator with its two operands. Build one with the operators, or [`AffineExpr::binary`].
    Binary(AffineOp, Arc<(AffineExpr, AffineExpr)>),
}

use AffineExpr::{Binary, Constant, Dim, Symbol};

impl From<i64> for AffineExpr {
    fn from(value: i64) -> AffineExpr {
        Constant(value)
    }
}

impl AffineExpr {
    /// The value, if it is a constant.
    pub fn as_constant(&self) -> Option<i64> {
        if let Constant(value) = self { Some(*value) } else { None }
    }

    /// The position, if it is a dimension.
    pub fn as_dim(&self) -> Option<u32> {
        if let Dim(position) = self { Some(*position) } else { None }
    }

    /// The operands, if it is this operator.
    pub fn as_binary(&self, op: AffineOp) -> Option<(&AffineExpr, &AffineExpr)> {
        match self {
            Binary(found, operands) if *found == op => Some((&operands.0, &operands.1)),
            _ => None,
        }
    }

    /// The operands, if it is this operator with a constant on the right.
    pub fn as_binary_with_constant(&self, op: AffineOp) -> Option<(&AffineExpr, i64)> {
        self.as_binary(op).and_then(|(lhs, rhs)| Some((lhs, rhs.as_constant()?)))
    }

    /// Whether `test` holds for some dimension, symbol or constant in it.
    pub fn any_leaf(&self, test: &mut impl FnMut(&AffineExpr) -> bool) -> bool {
        match self {
            Binary(_, operands) => operands.1.any_leaf(test) || operands.0.any_leaf(test),
            leaf => test(leaf),
        }
    }

    /// Whether it uses no dimension.
    pub fn is_symbolic(&self) -> bool {
        !self.any_leaf(&mut |leaf| matches!(leaf, Dim(_)))
    }

    /// The expression with each dimension, symbol and constant replaced, and simplified again.
    pub fn substitute(&self, replace: &mut impl FnMut(&AffineExpr) -> AffineExpr) -> AffineExpr {
        match self {
            Binary(op, operands) => {
                AffineExpr::binary(*op, operands.0.substitute(replace), operands.1.substitute(replace))
            }
            leaf => replace(leaf),
        }
    }

    /// The value for these inputs; see [`AffineOp::apply`].
    pub fn evaluate(&self, dims: &[i64], symbols: &[i64]) -> Option<i64> {
        match self {
            Dim(position) => dims.get(*position as usize).copied(),
            Symbol(position) => symbols.get(*position as usize).copied(),
            Constant(value) => Some(*value),
            Binary(op, operands) => op.apply(operands.0.evaluate(dims, symbols)?, operands.1.evaluate(dims, symbols)?),
        }
    }

    /// A number that divides the expression for all inputs; 0 if the expression is 0.
    pub fn known_divisor(&self) -> u64 {
        let Binary(op, operands) = self else { return self.as_constant().map_or(1, i64::unsigned_abs) };
        let (a, b) = (operands.0.known_divisor(), operands.1.known_divisor());
        match op {
            AffineOp::Mul => a.checked_mul(b).unwrap_or(1),
            AffineOp::Add | AffineOp::Mod => num_integer::gcd(a, b),
            _ if operands.1.as_constant().is_some() && b != 0 && a.is_multiple_of(b) => a / b,
            _ => 1,
        }
    }

    fn is_multiple_of(&self, divisor: i64) -> bool {
        self.known_divisor().is_multiple_of(divisor.unsigned_abs())
    }

    /// `self floordiv divisor`
    pub fn floor_div(self, divisor: impl Into<AffineExpr>) -> AffineExpr {
        AffineExpr::binary(AffineOp::FloorDiv, self, divisor.into())
    }

    /// `self ceildiv divisor`
    pub fn ceil_div(self, divisor: impl Into<AffineExpr>) -> AffineExpr {
        AffineExpr::binary(AffineOp::CeilDiv, self, divisor.into())
    }

    /// `lhs op rhs`, simplified.
    pub fn binary(op: AffineOp, lhs: AffineExpr, rhs: AffineExpr) -> AffineExpr {
        let simplified = match (op, &lhs, &rhs) {
            (_, &Constant(a), &Constant(b)) => op.apply(a, b).map(Constant),
            (AffineOp::Add, ..) => simplify_add(&lhs, &rhs),
            (AffineOp::Mul, ..) => simplify_mul(&lhs, &rhs),
            (AffineOp::Mod, _, &Constant(modulus @ 1..)) => simplify_mod(&lhs, modulus),
            (AffineOp::FloorDiv | AffineOp::CeilDiv, _, &Constant(by)) if by != 0 => simplify_div(op, &lhs, by),
            _ => None,
        };
        simplified.unwrap_or_else(|| {
            let is_reversed = matches!((&lhs, &rhs), (Dim(a), Dim(b)) | (Symbol(a), Symbol(b)) if a > b);
            let swap = is_reversed && matches!(op, AffineOp::Add | AffineOp::Mul);
            Binary(op, Arc::new(if swap { (rhs, lhs) } else { (lhs, rhs) }))
        })
    }
}

fn simplify_add(lhs: &AffineExpr, rhs: &AffineExpr) -> Option<AffineExpr> {
    if lhs.as_constant().is_some() || (!rhs.is_symbolic() && lhs.is_symbolic()) {
        return Some(rhs.clone() + lhs.clone());
    }
    let trailing_constant = lhs.as_binary_with_constant(AffineOp::Add);
    match (rhs.as_constant(), trailing_constant) {
        (Some(0), _) => return Some(lhs.clone()),
        (Some(b), Some((rest, a))) => return Some(rest.clone() + a.checked_add(b)?),
        _ => {}
    }
    let [(left_term, a), (right_term, b)] =
        [lhs, rhs].map(|it| it.as_binary_with_constant(AffineOp::Mul).unwrap_or((it, 1)));
    if left_term == right_term {
        return Some(left_term.clone() * a.checked_add(b)?);
    }
    if let Some((rest, constant)) = trailing_constant {
        return Some(rest.clone() + rhs.clone() + constant);
    }
    // `e - (e floordiv q) * q` is `e mod q`.
    let (quotient, factor) = match (rhs.as_binary_with_constant(AffineOp::Mul)?.0.as_binary(AffineOp::Mul), b) {
        (Some((quotient, factor)), -1) => (quotient, factor.clone()),
        (_, ..0) => (right_term, Constant(b.checked_neg()?)),
        _ => return None,
    };
    (quotient.as_binary(AffineOp::FloorDiv)? == (lhs, &factor)).then(|| lhs.clone() % factor)
}

fn simplify_mul(lhs: &AffineExpr, rhs: &AffineExpr) -> Option<AffineExpr> {
    if lhs.as_constant().is_some() || !rhs.is_symbolic() {
        return lhs.is_symbolic().then(|| rhs.clone() * lhs.clone());
    }
    match (rhs.as_constant(), lhs.as_binary_with_constant(AffineOp::Mul)) {
        (Some(1), _) => Some(lhs.clone()),
        (Some(0), _) => Some(Constant(0)),
        (Some(b), Some((rest, a))) => Some(rest.clone() * a.checked_mul(b)?),
        (None, Some((rest, a))) => Some(rest.clone() * rhs.clone() * a),
        _ => None,
    }
}

fn simplify_div(op: AffineOp, lhs: &AffineExpr, divisor: i64) -> Option<AffineExpr> {
    if divisor == 1 {
        return Some(lhs.clone());
    }
    if let Some((rest, factor)) = lhs.as_binary_with_constant(AffineOp::Mul) {
        return (factor.checked_rem(divisor)? == 0).then(|| rest.clone() * (factor / divisor));
    }
    let (a, b) = lhs.as_binary(AffineOp::Add).filter(|_| op == AffineOp::FloorDiv)?;
    let splits = a.is_multiple_of(divisor) || b.is_multiple_of(divisor);
    splits.then(|| a.clone().floor_div(divisor) + b.clone().floor_div(divisor))
}

fn simplify_mod(lhs: &AffineExpr, modulus: i64) -> Option<AffineExpr> {
    if lhs.is_multiple_of(modulus) {
        return Some(Constant(0));
    }
    let rest = match (lhs.as_binary(AffineOp::Add), lhs.as_binary_with_constant(AffineOp::Mod)) {
        (Some((a, b)), _) if a.is_multiple_of(modulus) => b,
        (Some((a, b)), _) if b.is_multiple_of(modulus) => a,
        (_, Some((rest, inner @ 1..))) if inner % modulus == 0 => rest,
        _ => return None,
    };
    Some(rest.clone() % modulus)
}

macro_rules! operators {
    ($($operator:ident $method:ident |$lhs:ident, $rhs:ident| $body:expr;)*) => {$(
        impl<T: Into<AffineExpr>> $operator<T> for AffineExpr {
            type Output = AffineExpr;
            fn $method(self, other: T) -> AffineExpr {
                let ($lhs, $rhs): (AffineExpr, AffineExpr) = (self, other.into());
                $body
            }
        }
    )*};
}

operators! {
    Add add |lhs, rhs| AffineExpr::binary(AffineOp::Add, lhs, rhs);
    Sub sub |lhs, rhs| AffineExpr::binary(AffineOp::Add, lhs, rhs.neg());
    Mul mul |lhs, rhs| AffineExpr::binary(AffineOp::Mul, lhs, rhs);
    Rem rem |lhs, rhs| AffineExpr::binary(AffineOp::Mod, lhs, rhs);
}

impl Neg for AffineExpr {
    type Output = AffineExpr;
    fn neg(self) -> AffineExpr {
        AffineExpr::binary(AffineOp::Mul, self, Constant(-1))
    }
}
