//! Brings affine expressions to one form, in which like terms have met.

use smallvec::SmallVec;
use spirula_ir::prelude::*;

/// For each dimension, its least and its greatest value, if they are known.
type Ranges<'a> = &'a [Option<[i64; 2]>];

/// `expr` as a sum of dimensions, then symbols, then other terms, then a constant. It stays if a factor would overflow.
pub(super) fn normalized(expr: &AffineExpr, ranges: Ranges) -> AffineExpr {
    with_simple_terms(expr, ranges).and_then(|simple| Sum::of(&simple)).map_or_else(|| expr.clone(), Sum::into_expr)
}

/// The factor of each input of `map` in `expr`, and then its constant; `None` if it is not linear.
pub(super) fn coefficients(expr: &AffineExpr, map: &AffineMap) -> Option<Ints> {
    let sum = Sum::of(expr)?;
    let mut row = Ints::from_elem(0, map.inputs());
    for (term, factor) in sum.terms {
        let position = if let AffineExpr::Symbol(position) = term { map.dims + position } else { term.as_dim()? };
        row[position as usize] = factor;
    }
    row.push(sum.constant);
    Some(row)
}

/// `expr` with the operands of each product, quotient and remainder in normal form.
fn with_simple_terms(expr: &AffineExpr, ranges: Ranges) -> Option<AffineExpr> {
    let AffineExpr::Binary(op, operands) = expr else { return Some(expr.clone()) };
    let (lhs, rhs) = (with_simple_terms(&operands.0, ranges)?, with_simple_terms(&operands.1, ranges)?);
    Some(match (op, rhs.as_constant()) {
        (AffineOp::Add, _) | (AffineOp::Mul, Some(_)) => AffineExpr::binary(*op, lhs, rhs),
        (_, Some(divisor @ 1..)) => Sum::of(&lhs)?.divided(*op, divisor, ranges),
        _ => AffineExpr::binary(*op, Sum::of(&lhs)?.into_expr(), Sum::of(&rhs)?.into_expr()),
    })
}

/// A constant plus multiples of distinct terms that are neither sums nor multiples.
#[derive(Clone, Default)]
struct Sum {
    terms: SmallVec<[(AffineExpr, i64); 4]>,
    constant: i64,
}

impl Sum {
    fn of(expr: &AffineExpr) -> Option<Sum> {
        let mut sum = Sum::default();
        sum.add(expr, 1)?;
        sum.terms.retain(|term| term.1 != 0);
        Some(sum)
    }

    fn add(&mut self, expr: &AffineExpr, factor: i64) -> Option<()> {
        if let Some((lhs, rhs)) = expr.as_binary(AffineOp::Add) {
            self.add(lhs, factor)?;
            self.add(rhs, factor)?;
        } else if let Some((lhs, inner)) = expr.as_binary_with_constant(AffineOp::Mul) {
            self.add(lhs, factor.checked_mul(inner)?)?;
        } else if let Some(constant) = expr.as_constant() {
            self.constant = self.constant.checked_add(constant.checked_mul(factor)?)?;
        } else if let Some(known) = self.terms.iter_mut().find(|known| known.0 == *expr) {
            known.1 = known.1.checked_add(factor)?;
        } else {
            self.terms.push((expr.clone(), factor));
        }
        Some(())
    }

    /// Its least and its greatest value.
    fn range(&self, ranges: Ranges) -> Option<[i64; 2]> {
        self.terms.iter().try_fold([self.constant; 2], |[least, greatest], (term, factor)| {
            let [low, high] = term_range(term, ranges)?;
            let (a, b) = (low.checked_mul(*factor)?, high.checked_mul(*factor)?);
            Some([least.checked_add(a.min(b))?, greatest.checked_add(a.max(b))?])
        })
    }

    /// The quotient or the remainder.
    fn divided(mut self, op: AffineOp, divisor: i64, ranges: Ranges) -> AffineExpr {
        // Multiples of the divisor pass through a quotient, and the rest may be too small to matter.
        let (whole, terms): (SmallVec<[_; 4]>, _) = self.terms.iter().cloned().partition(|term| term.1 % divisor == 0);
        let rest = Sum { terms, constant: self.constant };
        if op != AffineOp::CeilDiv
            && rest.range(ranges).is_some_and(|[least, greatest]| least >= 0 && greatest < divisor)
        {
            let quotient =
                Sum { terms: whole.into_iter().map(|(term, factor)| (term, factor / divisor)).collect(), constant: 0 };
            return if op == AffineOp::Mod { rest } else { quotient }.into_expr();
        } else if op == AffineOp::Mod {
            return self.into_expr() % divisor;
        }
        let factors = self.terms.iter().map(|term| term.1).chain([self.constant]);
        let common = factors.fold(divisor, |common, factor| num_integer::gcd(common, factor.rem_euclid(common)));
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

fn term_range(term: &AffineExpr, ranges: Ranges) -> Option<[i64; 2]> {
    if let Some((_, modulus @ 1..)) = term.as_binary_with_constant(AffineOp::Mod) {
        Some([0, modulus - 1])
    } else if let Some((dividend, divisor @ 1..)) = term.as_binary_with_constant(AffineOp::FloorDiv) {
        Some(Sum::of(dividend)?.range(ranges)?.map(|bound| bound.div_euclid(divisor)))
    } else {
        ranges[term.as_dim()? as usize]
    }
}
