//! Writing affine expressions, maps and sets.

use super::Printer;
use crate::{AffineExpr, AffineMap, AffineOp, IntegerSet, Value};

/// The values that stand for the dimensions and the symbols, where they are written in their place.
type Inputs<'v> = Option<(&'v [Value], &'v [Value])>;

impl Printer<'_> {
    /// Writes `(d0)[s0] -> (d0 + s0)`.
    pub fn affine_map(&mut self, map: &AffineMap) {
        self.affine_inputs(map);
        self.list(" -> (", ")", &*map.results, |p, result| p.affine_expr(result, None, false));
    }

    /// Writes `(d0)[s0] : (d0 - s0 >= 0)`.
    pub fn integer_set(&mut self, set: &IntegerSet) {
        self.affine_inputs(&set.map);
        self.list(" : (", ")", set.map.results.iter().zip(&*set.is_equality), |p, (constraint, &is_equality)| {
            p.affine_expr(constraint, None, false);
            p.write(if is_equality { " == 0" } else { " >= 0" });
        });
    }

    /// Writes `%i + symbol(%n), 4`: a map's results, with its operands in place of its inputs.
    pub fn affine_map_of_values(&mut self, map: &AffineMap, operands: &[Value]) {
        let (dims, symbols) = operands.split_at(map.dims as usize);
        self.separated(&*map.results, |p, result| p.affine_expr_of_values(result, dims, symbols));
    }

    /// Writes `%i + symbol(%n)`.
    pub fn affine_expr_of_values(&mut self, expr: &AffineExpr, dims: &[Value], symbols: &[Value]) {
        self.affine_expr(expr, Some((dims, symbols)), false);
    }

    fn affine_inputs(&mut self, map: &AffineMap) {
        self.list("(", ")", 0..map.dims, |p, position| write!(p, "d{position}"));
        if map.symbols > 0 {
            self.list("[", "]", 0..map.symbols, |p, position| write!(p, "s{position}"));
        }
    }

    /// `is_tight` asks for parentheses around an operator.
    fn affine_expr(&mut self, expr: &AffineExpr, inputs: Inputs, is_tight: bool) {
        match (expr, inputs) {
            (&AffineExpr::Constant(value), _) => self.integer(value),
            (&AffineExpr::Dim(position), None) => write!(self, "d{position}"),
            (&AffineExpr::Symbol(position), None) => write!(self, "s{position}"),
            (&AffineExpr::Dim(position), Some((dims, _))) => self.value(dims[position as usize]),
            (&AffineExpr::Symbol(position), Some((_, symbols))) => {
                self.list("symbol(", ")", [symbols[position as usize]], Printer::value)
            }
            (AffineExpr::Binary(op, operands), _) => {
                self.write(if is_tight { "(" } else { "" });
                self.affine_operator(*op, &operands.0, &operands.1, inputs);
                self.write(if is_tight { ")" } else { "" });
            }
        }
    }

    fn affine_operator(&mut self, op: AffineOp, lhs: &AffineExpr, rhs: &AffineExpr, inputs: Inputs) {
        let spelling = match op {
            AffineOp::Add => return self.affine_sum(lhs, rhs, inputs),
            AffineOp::Mul if rhs.as_constant() == Some(-1) => {
                self.write("-");
                return self.affine_expr(lhs, inputs, true);
            }
            AffineOp::Mul => " * ",
            AffineOp::Mod => " mod ",
            AffineOp::FloorDiv => " floordiv ",
            AffineOp::CeilDiv => " ceildiv ",
        };
        self.affine_expr(lhs, inputs, true);
        self.write(spelling);
        self.affine_expr(rhs, inputs, true);
    }

    /// Writes a negative term as a subtraction.
    fn affine_sum(&mut self, lhs: &AffineExpr, rhs: &AffineExpr, inputs: Inputs) {
        self.affine_expr(lhs, inputs, false);
        match (rhs.as_binary_with_constant(AffineOp::Mul), rhs.as_constant()) {
            (Some((term, factor @ ..0)), _) => {
                self.write(" - ");
                self.affine_expr(term, inputs, factor < -1 || term.as_binary(AffineOp::Add).is_some());
                if factor < -1 {
                    write!(self, " * {}", factor.unsigned_abs());
                }
            }
            (_, Some(value @ ..0)) => write!(self, " - {}", value.unsigned_abs()),
            _ => {
                self.write(" + ");
                self.affine_expr(rhs, inputs, false);
            }
        }
    }
}
