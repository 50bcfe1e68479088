//! Brings affine expressions to one form, in which like terms have met.

use smallvec::SmallVec;
use spirula_ir::prelude::*;

/// A constant plus multiples of distinct terms that are neither sums nor multiples.
#[derive(Default)]
struct Sum {
    terms: SmallVec<[(AffineExpr, i64); 4]>,
    constant: i64,
}

/// `expr` as a sum of dimensions, then symbols, then other terms, then a constant. It stays if a factor would overflow.
pub(super) fn normalized(expr: &AffineExpr) -> AffineExpr {
    Sum::of(expr).map_or_else(|| expr.clone(), Sum::into_expr)
}

fn gcd(a: i64, b: i64) -> i64 {
    if b == 0 { a } else { gcd(b, a.rem_euclid(b)) }
}

impl Sum {
    fn of(expr: &AffineExpr) -> Option<Sum> {
        let mut sum = Sum::default();
        sum.add(expr, 1)?;
        sum.terms.retain(|term| term.1 != 0);
        Some(sum)
    }

    fn add(&mut self, expr: &AffineExpr, factor: i64) -> Option<()> {
        let AffineExpr::Binary(op, operands) = expr else { return self.add_term(expr.clone(), factor) };
        let (lhs, rhs) = &**operands;
        match (op, rhs.as_constant()) {
            (AffineOp::Add, _) => self.add(lhs, factor).and(self.add(rhs, factor)),
            (AffineOp::Mul, Some(inner)) => self.add(lhs, factor.checked_mul(inner)?),
            (_, Some(divisor @ 1..)) => self.add_parts(Sum::of(lhs)?.divided(*op, divisor), factor),
            _ => self.add_parts(AffineExpr::binary(*op, normalized(lhs), normalized(rhs)), factor),
        }
    }

    /// Adds an expression whose terms are in normal form already.
    fn add_parts(&mut self, expr: AffineExpr, factor: i64) -> Option<()> {
        if let Some((lhs, rhs)) = expr.as_binary(AffineOp::Add) {
            self.add_parts(lhs.clone(), factor).and(self.add_parts(rhs.clone(), factor))
        } else if let Some((lhs, inner)) = expr.as_binary_with_constant(AffineOp::Mul) {
            self.add_parts(lhs.clone(), factor.checked_mul(inner)?)
        } else {
            self.add_term(expr, factor)
        }
    }

    fn add_term(&mut self, term: AffineExpr, factor: i64) -> Option<()> {
        if let Some(constant) = term.as_constant() {
            self.constant = self.constant.checked_add(constant.checked_mul(factor)?)?;
        } else if let Some(known) = self.terms.iter_mut().find(|known| known.0 == term) {
            known.1 = known.1.checked_add(factor)?;
        } else {
            self.terms.push((term, factor));
        }
        Some(())
    }

    /// The quotient or the remainder, with common factors cancelled.
    fn divided(mut self, op: AffineOp, divisor: i64) -> AffineExpr {
        let factors = self.terms.iter().map(|term| term.1).chain([self.constant]);
        let common = factors.fold(divisor, |common, factor| gcd(common, factor.rem_euclid(common)));
        if op == AffineOp::Mod {
            return self.into_expr() % divisor;
        }
        self.terms.iter_mut().for_each(|term| term.1 /= common);
        self.constant /= common;
        AffineExpr::binary(op, self.into_expr(), (divisor / common).into())
    }

    fn into_expr(mut self) -> AffineExpr {
        self.terms.sort_by_key(|term| match term.0 {
            AffineExpr::Dim(position) => (0, position),
            AffineExpr::Symbol(position) => (1, position),
            _ => (2, 0),
        });
        self.terms.into_iter().fold(AffineExpr::Constant(0), |sum, (term, factor)| sum + term * factor) + self.constant
    }
}
