//! Contractions and outer products, as multiplications of whole vectors in the result's shape.

use spirula_dialects::arith::ArithBuild;
use spirula_dialects::vector::{self, CombiningKind, VectorBuild, shape_of};
use spirula_ir::prelude::*;

use super::limits::{self, MAX_PRODUCTS};
use super::reductions::{accumulate, reduce_all};
use super::rows::{sort_dims, stretch, with_lanes, with_type};

pub(super) fn outer_product(b: &mut Builder, op: vector::OuterProduct, mask: Option<Value>) -> Result<Value> {
    let (kind, ty, shape) = (op.kind(b), b.ty(op.result(b)), shape_of(b, op.result(b)));
    limits::check_arithmetic(b, op.0, op.lhs(b))?;
    let (lhs, rhs) = (stretch(b, op.lhs(b), &shape, |dim| dim == 0), b.broadcast(op.rhs(b), ty));
    let Some(acc) = op.acc(b) else { return Ok(b.combine_lanes(CombiningKind::Mul, lhs, rhs)) };
    if kind == CombiningKind::Add && b.is_float(b.element_type(ty)) {
        // The op is defined to round once.
        let fused = b.vector_fma(lhs, rhs, acc);
        return Ok(mask.map_or(fused, |mask| b.select(mask, fused, acc)));
    }
    let product = b.combine_lanes(CombiningKind::Mul, lhs, rhs);
    Ok(accumulate(b, kind, acc, product, mask))
}

/// An operand of a contraction, with its reduced dimensions first.
struct Factor {
    value: Value,
    /// The iterator that each of the operand's dimensions runs along, in any order.
    iterators: Vec<usize>,
}

/// The iterators of a contraction.
struct Space {
    sizes: Shape,
    /// Those that the result lacks, outermost first.
    reduced: Vec<usize>,
    /// That of each of the result's dimensions.
    kept: Vec<usize>,
}

impl Space {
    fn shape(&self, iterators: &[usize]) -> Shape {
        iterators.iter().map(|&iterator| self.sizes[iterator]).collect()
    }

    fn factor(&self, b: &mut Builder, value: Value, iterators: Vec<usize>) -> Factor {
        let rank = |dim: usize| self.reduced.iter().chain(&self.kept).position(|&it| it == iterators[dim]);
        Factor { value: sort_dims(b, value, rank), iterators }
    }

    /// A factor at one position of the reduced iterators, in the result's shape.
    fn slice(&self, b: &mut Builder, factor: &Factor, position: &[i64]) -> Value {
        let own = self.reduced.iter().zip(position).filter(|(iterator, _)| factor.iterators.contains(iterator));
        let slice = b.extract(factor.value, &own.map(|(_, &at)| at).collect::<Ints>());
        stretch(b, slice, &self.shape(&self.kept), |dim| factor.iterators.contains(&self.kept[dim]))
    }
}

/// Products are rounded, and join the accumulator in the order of the reduced iterators.
pub(super) fn contraction(b: &mut Builder, op: vector::Contraction, mask: Option<Value>) -> Result<Value> {
    let (kind, acc, [lhs_iterators, rhs_iterators, kept]) = (op.kind(b), op.acc(b), op.iterators(b));
    let sizes = op.iteration_shape(b);
    let products = sizes.iter().fold(1i64, |count, &size| count.saturating_mul(size));
    if products > MAX_PRODUCTS {
        let message = format!("forms {products} products, and at most {MAX_PRODUCTS} are supported");
        return Err(b.op_error(op, message).help("loop over smaller tiles"));
    }
    limits::check_arithmetic(b, op.0, acc)?;
    let space = Space { reduced: (0..sizes.len()).filter(|it| !kept.contains(it)).collect(), sizes, kept };
    let (lhs, rhs) = (widen(b, op, op.lhs(b))?, widen(b, op, op.rhs(b))?);
    let (lhs, rhs) = (space.factor(b, lhs, lhs_iterators), space.factor(b, rhs, rhs_iterators));
    if b.as_vector(b.ty(acc)).is_none() {
        let products = b.combine_lanes(CombiningKind::Mul, lhs.value, rhs.value);
        return Ok(reduce_all(b, kind, products, Some(acc), mask));
    }
    let mask = mask.map(|mask| space.factor(b, mask, (0..space.sizes.len()).collect()));
    let start = b.extract(acc, &[]);
    let total = vector::positions(&space.shape(&space.reduced)).fold(start, |total, position| {
        let (lhs, rhs) = (space.slice(b, &lhs, &position), space.slice(b, &rhs, &position));
        let product = b.combine_lanes(CombiningKind::Mul, lhs, rhs);
        let mask = mask.as_ref().map(|mask| space.slice(b, mask, &position));
        accumulate(b, kind, total, product, mask)
    });
    Ok(with_type(b, total, b.ty(acc)))
}

/// An operand of a contraction in the element type of its accumulator.
fn widen(b: &mut Builder, op: vector::Contraction, operand: Value) -> Result<Value> {
    let [from, to] = [operand, op.acc(b)].map(|value| b.element_type(b.ty(value)));
    let (ty, is_wider) = (with_lanes(b, operand, to), b.bit_width(from) < b.bit_width(to));
    match () {
        () if from == to => Ok(operand),
        () if is_wider && b.is_float(from) && b.is_float(to) => Ok(b.extf(operand, ty)),
        () if is_wider && b.is_signless(from) && b.is_signless(to) => Ok(b.extsi(operand, ty)),
        () => Err(b.op_error(op, format!("cannot widen {} to its accumulator's {}", b.show(from), b.show(to)))),
    }
}
