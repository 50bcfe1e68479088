//! Reading affine expressions, maps and sets.

use super::{Operand, Parser};
use crate::{AffineExpr, AffineMap, AffineOp, Diagnostic, IntegerSet, Result};

/// Expressions are trees, which are walked and dropped recursively.
const MAX_OPERATORS: usize = 500;

/// What the names in an expression stand for.
struct Inputs<'a, 'v> {
    declared: Vec<(&'a str, AffineExpr)>,
    /// Where an expression may name values: those used as dimensions, and as symbols.
    values: Option<[&'v mut Vec<Operand>; 2]>,
    operators: usize,
}

impl<'a> Parser<'a> {
    /// Reads `(d0)[s0] -> (d0 + s0)`.
    pub fn affine_map(&mut self) -> Result<AffineMap> {
        let (mut inputs, dims, symbols) = self.affine_inputs()?;
        self.expect("->")?;
        let results: Vec<_> = self.list("(", ")", |p| p.affine_result(&mut inputs))?;
        Ok(AffineMap::new(dims, symbols, results))
    }

    /// Reads `(d0)[s0] : (d0 - s0 >= 0)`.
    pub fn integer_set(&mut self) -> Result<IntegerSet> {
        let (mut inputs, dims, symbols) = self.affine_inputs()?;
        self.expect(":")?;
        let mut constraints: Vec<(AffineExpr, bool)> = self.list("(", ")", |p| {
            let lhs = p.affine_result(&mut inputs)?;
            let relation = ["=", ">", "<"].into_iter().find(|first| p.eat(first)).filter(|_| p.eat("="));
            let relation = relation
                .ok_or_else(|| p.expected("'== affine-expr' or '>= affine-expr' at end of affine constraint"))?;
            let rhs = p.affine_result(&mut inputs)?;
            Ok((if relation == "<" { rhs - lhs } else { lhs - rhs }, relation == "="))
        })?;
        if constraints.is_empty() {
            constraints.push((0.into(), true));
        }
        let is_equality = constraints.iter().map(|constraint| constraint.1).collect();
        Ok(IntegerSet { map: AffineMap::new(dims, symbols, constraints.into_iter().map(|it| it.0)), is_equality })
    }

    /// Reads `[%i + symbol(%n), 4]` between any brackets: a map, and its dimension and symbol operands.
    pub fn affine_map_of_values(&mut self, open: &str, close: &str) -> Result<(AffineMap, Vec<Operand>)> {
        let (mut dims, mut symbols) = (Vec::new(), Vec::new());
        let results: Vec<_> = self.list(open, close, |p| p.affine_expr_of_values(&mut dims, &mut symbols))?;
        let map = AffineMap::new(dims.len() as u32, symbols.len() as u32, results);
        dims.append(&mut symbols);
        Ok((map, dims))
    }

    /// Reads `%i + symbol(%n)`. Values that are not in `dims` or `symbols` yet are added there.
    pub fn affine_expr_of_values(&mut self, dims: &mut Vec<Operand>, symbols: &mut Vec<Operand>) -> Result<AffineExpr> {
        self.affine_result(&mut Inputs { declared: Vec::new(), values: Some([dims, symbols]), operators: 0 })
    }

    fn affine_inputs(&mut self) -> Result<(Inputs<'a, 'static>, u32, u32)> {
        let mut declared = Vec::new();
        let mut declare = |p: &mut Self, open, close, leaf: fn(u32) -> AffineExpr| {
            let first = declared.len();
            p.list::<(), ()>(open, close, |p| {
                let (loc, name) = (p.loc(), p.keyword()?);
                if declared.iter().any(|&(known, _)| known == name) {
                    return Err(Diagnostic::error(loc, format!("redefinition of identifier '{name}'")));
                }
                declared.push((name, leaf((declared.len() - first) as u32)));
                Ok(())
            })?;
            Ok((declared.len() - first) as u32)
        };
        let dims: Result<u32> = declare(self, "(", ")", AffineExpr::Dim);
        let (dims, symbols) = (dims?, if self.at("[") { declare(self, "[", "]", AffineExpr::Symbol)? } else { 0 });
        Ok((Inputs { declared, values: None, operators: 0 }, dims, symbols))
    }

    fn affine_result(&mut self, inputs: &mut Inputs) -> Result<AffineExpr> {
        inputs.operators = 0;
        self.affine_sum(inputs)
    }

    fn affine_sum(&mut self, inputs: &mut Inputs) -> Result<AffineExpr> {
        let mut sum = self.affine_product(inputs)?;
        while let Some(sign) = ["+", "-"].into_iter().find(|sign| self.eat(sign)) {
            let term = self.affine_product(inputs)?;
            sum = if sign == "+" { sum + term } else { sum - term };
        }
        Ok(sum)
    }

    fn affine_product(&mut self, inputs: &mut Inputs) -> Result<AffineExpr> {
        const OPERATORS: [(&str, AffineOp); 4] = [
            ("*", AffineOp::Mul),
            ("mod", AffineOp::Mod),
            ("floordiv", AffineOp::FloorDiv),
            ("ceildiv", AffineOp::CeilDiv),
        ];
        let mut product = self.affine_operand(inputs)?;
        loop {
            let loc = self.loc();
            let Some((word, op)) = OPERATORS.into_iter().find(|(word, _)| self.eat(word)) else { return Ok(product) };
            let factor = self.affine_operand(inputs)?;
            if !(factor.is_symbolic() || (op == AffineOp::Mul && product.is_symbolic())) {
                return Err(Diagnostic::error(
                    loc,
                    format!("non-affine expression: an operand of '{word}' has to be either a constant or symbolic"),
                ));
            }
            product = AffineExpr::binary(op, product, factor);
        }
    }

    fn affine_operand(&mut self, inputs: &mut Inputs) -> Result<AffineExpr> {
        match self.peek(0) {
            b'(' => return self.nested(|p| p.within("(", ")", |p| p.affine_sum(inputs))),
            b'-' if self.eat("-") => return Ok(-self.nested(|p| p.affine_operand(inputs))?),
            _ => inputs.operators += 1,
        }
        if inputs.operators > MAX_OPERATORS {
            return Err(self.error(format!("an affine expression is limited to {MAX_OPERATORS} terms")));
        }
        if self.at_number() { self.integer().map(AffineExpr::Constant) } else { self.affine_input(inputs) }
    }

    fn affine_input(&mut self, inputs: &mut Inputs) -> Result<AffineExpr> {
        let Some([dims, symbols]) = &mut inputs.values else {
            let (loc, name) = (self.loc(), self.keyword().map_err(|_| self.expected("affine expression"))?);
            let known = inputs.declared.iter().find(|known| known.0 == name).map(|known| known.1.clone());
            return known.ok_or_else(|| Diagnostic::error(loc, "use of undeclared identifier"));
        };
        let is_symbol = self.eat("symbol");
        let value = if is_symbol { self.within("(", ")", Parser::operand)? } else { self.operand()? };
        let position_in =
            |list: &[Operand]| list.iter().position(|&it| self.is_same_operand(it, value)).map(|at| at as u32);
        let known = position_in(dims).map(AffineExpr::Dim).or_else(|| position_in(symbols).map(AffineExpr::Symbol));
        Ok(known.unwrap_or_else(|| {
            let (list, leaf): (_, fn(u32) -> AffineExpr) =
                if is_symbol { (symbols, AffineExpr::Symbol) } else { (dims, AffineExpr::Dim) };
            list.push(value);
            leaf(list.len() as u32 - 1)
        }))
    }
}
