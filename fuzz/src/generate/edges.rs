//! Loops that try operations on every pair of a few special values.
//!
//! Elsewhere a NaN or an equal operand meets a given operation only by luck. Here the counter picks them, so that they
//! also reach the code that runs, and not only the folder.

use super::types::{I32, INDEX, Scalar, Ty};
use super::writer::{Val, Writer};

/// How many values each operand takes; a power of two.
const VALUES: usize = 4;

impl Writer {
    pub fn edge_pairs(&mut self) {
        let ty = self.any_type();
        let edges = self.edges_of(ty).map(|bits| self.constant(ty, bits));
        let [zero, end, one] = [0, VALUES * VALUES, 1].map(|bound| self.constant(INDEX, bound as u128));
        let (counter, so_far, result, start) = (self.fresh(INDEX), self.fresh(I32), self.fresh(I32), self.value(I32));
        self.open(format!(
            "{result} = scf.for {counter} = {zero} to {end} step {one} iter_args({so_far} = {start}) -> (i32) {{"
        ));
        self.nested(|w| {
            w.repeat(VALUES * VALUES);
            let low = w.with_constant("arith.andi", counter, VALUES as u128 - 1);
            let high = w.with_constant("arith.shrui", counter, VALUES.ilog2().into());
            let (x, y) = (w.one_of(&edges, low), w.one_of(&edges, high));
            w.publish(so_far);
            for _ in 0..3 {
                let (computed, compared) = (w.operate(x, y), w.any_comparison_of(x, y));
                w.publish_all(&[computed, compared]);
            }
            let digest = w.digest();
            w.line(format!("scf.yield {digest} : i32"));
        });
        self.close("}");
        self.publish(result);
    }

    fn edges_of(&mut self, ty: Ty) -> [u128; VALUES] {
        let (top, any) = (1 << (ty.width() - 1), ty.sample(&mut self.dice));
        match ty.scalar {
            Scalar::Float(kind) => {
                let extreme = self.dice.pick(&[0.0, f64::INFINITY, f64::NEG_INFINITY]);
                [kind.round(f64::NAN), top, kind.round(extreme), any]
            }
            _ => [self.dice.pick(&[0, 1, top - 1]), top, u128::MAX, any],
        }
    }

    fn one_of(&mut self, values: &[Val], position: Val) -> Val {
        (1..).zip(&values[1..]).fold(values[0], |picked, (at, &value)| {
            let is_it = self.compare_with("eq", position, at);
            self.select(is_it, value, picked)
        })
    }
}
