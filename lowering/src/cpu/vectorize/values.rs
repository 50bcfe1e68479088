//! The two forms of a value across lanes, a first lane with a stride or a vector, and the ops that
//! compute them.

use smallvec::smallvec;
use spirula_dialects::arith::{self, ArithBuild};
use spirula_dialects::vector::{CombiningKind, VectorBuild};
use spirula_ir::prelude::*;

use super::{Widener, copy_with};
use crate::analysis::uniformity::{Variation, has_safe_divisor, is_division};

/// A value that steps evenly from lane to lane.
#[derive(Clone, Copy)]
pub(super) struct Stepped {
    pub first: Value,
    /// The second lane, where the stride is not a constant.
    pub second: Option<Value>,
    /// The test of the speculation, if it is one. Where the test fails, the other fields mean nothing.
    pub test: Option<Value>,
}

impl Stepped {
    fn exact(first: Value) -> Stepped {
        Stepped { first, second: None, test: None }
    }
}

impl Widener<'_> {
    pub(super) fn stepped(&self, value: Value) -> Stepped {
        self.stepped.get(&value).copied().unwrap_or(Stepped::exact(value))
    }

    pub(super) fn first(&self, value: Value) -> Value {
        self.stepped(value).first
    }

    fn stride(&self, b: &mut Builder, value: Value) -> Value {
        match self.stepped(value) {
            Stepped { first, second: Some(second), .. } => b.subi(second, first),
            _ => b.const_int(b.ty(value), self.variations.of(value).stride().unwrap_or(0)),
        }
    }

    /// A lane of a value that steps evenly, whose speculation must hold. `lane` is an `index`.
    pub(super) fn lane_at(&self, b: &mut Builder, value: Value, lane: Value) -> Value {
        if self.variations.of(value).stride() == Some(0) {
            return self.first(value);
        }
        let lane = b.resize(lane, b.ty(value), true);
        let stride = self.stride(b, value);
        let distance = b.muli(lane, stride);
        b.addi(self.first(value), distance)
    }

    pub(super) fn lane(&self, b: &mut Builder, value: Value, lane: i64) -> Value {
        if let Some(offsets) = self.variations.pattern(value) {
            return b.add_const(self.first(value), offsets[lane as usize]);
        }
        let lane = b.const_index(lane);
        self.lane_at(b, value, lane)
    }

    pub(super) fn last(&self, b: &mut Builder, value: Value) -> Value {
        self.lane(b, value, self.lanes() - 1)
    }

    pub(super) fn vector_type(&self, m: &mut Module, lane: Type) -> Type {
        m.vector_type(&[self.lanes()], lane)
    }

    pub(super) fn vector_type_of(&self, m: &mut Module, scalar: Value) -> Type {
        self.vector_type(m, m.ty(scalar))
    }

    pub(super) fn splat(&self, b: &mut Builder, scalar: Value) -> Value {
        let ty = self.vector_type_of(b, scalar);
        match b.constant(scalar).and_then(|attr| b.scalar_bits(attr)) {
            Some(bits) => b.const_bits(ty, bits),
            None => b.broadcast(scalar, ty),
        }
    }

    /// A vector of zeros, for lanes whose value does not matter.
    pub(super) fn zeros(&self, b: &mut Builder, lane: Type) -> Value {
        let ty = self.vector_type(b, lane);
        b.const_zero(ty)
    }

    /// Any value as a vector.
    pub(super) fn vector(&mut self, b: &mut Builder, value: Value) -> Value {
        if let Some(&vector) = self.vectors.get(&value) {
            return vector;
        }
        let ty = b.ty(value);
        let expand = |this: &mut Self, b: &mut Builder| smallvec![this.expand_steps(b, value, ty)];
        let vector = match self.pending_test(value).zip(b.defining_op(value)) {
            None => self.expand_steps(b, value, ty),
            // Vectors divide slowly or not at all, so there the speculation is worth a branch.
            Some((test, op)) if is_division(b, op) && !self.tools.target.has_shuffles => {
                self.unless_surprised(b, Some(test), op, expand)[0]
            }
            Some((test, op)) if self.is_slow(b, op) => {
                self.if_likely(b, Some(test), &[ty], expand, |this, b| this.lanewise(b, op))[0]
            }
            Some((_, op)) => self.lanewise(b, op)[0],
        };
        self.define_vector(value, vector);
        vector
    }

    fn define_vector(&mut self, value: Value, vector: Value) {
        self.vectors.insert(value, vector);
        self.vector_log.push(value);
    }

    /// Whether an op on vectors costs more than a branch and a broadcast.
    fn is_slow(&mut self, m: &Module, op: Op) -> bool {
        let (operand, result) = (m.operand(op, 0), m.result(op, 0));
        let narrows = m.int_width(m.ty(operand)) > m.int_width(m.ty(result)).max(Some(32));
        is_division(m, op) && !has_safe_divisor(m, op) || narrows && !self.is_cheap(m, operand, 32)
    }

    /// A stepping value as a vector, in lanes that may be narrower than it is.
    pub(super) fn expand_steps(&self, b: &mut Builder, value: Value, lane: Type) -> Value {
        let resized =
            |b: &mut Builder, scalar| if b.ty(scalar) == lane { scalar } else { b.resize(scalar, lane, false) };
        let first = resized(b, self.first(value));
        let (first, known) = (self.splat(b, first), self.variations.offsets(value));
        if self.variations.of(value).stride() == Some(0) {
            return first;
        }
        let ty = b.ty(first);
        let attr =
            b.dense_attr(ty, (0..self.lanes()).map(|lane| known.as_ref().map_or(lane, |it| it[lane as usize]) as u128));
        let mut distances = arith::Constant::build(b, attr).result(b);
        if known.is_none() {
            let stride = self.stride(b, value);
            let stride = resized(b, stride);
            let strides = self.splat(b, stride);
            distances = b.muli(distances, strides);
        }
        b.addi(first, distances)
    }

    /// The condition of a select: a scalar if it is uniform.
    pub(super) fn condition(&mut self, b: &mut Builder, value: Value) -> Value {
        if self.variations.is_uniform(value) { self.first(value) } else { self.vector(b, value) }
    }

    /// Builds an op on vectors, and returns its results.
    pub(super) fn lanewise(&mut self, b: &mut Builder, op: Op) -> Values {
        self.narrowed(b, op).map_or_else(|| self.wide(b, op), |result| smallvec![result])
    }

    /// As [`Widener::lanewise`], in the op's own types.
    pub(super) fn wide(&mut self, b: &mut Builder, op: Op) -> Values {
        let mut operands = Values::from(b.operands(op));
        for (index, operand) in operands.iter_mut().enumerate() {
            let is_condition = index == 0 && b.is::<arith::Select>(op);
            *operand = if is_condition { self.condition(b, *operand) } else { self.vector(b, *operand) };
        }
        if let Some(mask) = self.mask.filter(|_| is_division(b, op) && !has_safe_divisor(b, op)) {
            let one = b.const_int(b.ty(operands[1]), 1);
            operands[1] = b.select(mask, operands[1], one);
        }
        let copy = copy_with(b, op, &operands);
        for result in b.results(copy) {
            let ty = self.vector_type_of(b, result);
            b.set_type(result, ty);
        }
        b.results(copy).to_values()
    }

    /// The types of the values that stand for block arguments or results.
    pub(super) fn carried_types(&self, m: &mut Module, targets: &[Value]) -> Types {
        let wide_type = |&target: &Value| match self.variations.of(target) {
            Variation::Varying => self.vector_type_of(m, target),
            Variation::Stepping(_) => m.ty(target),
        };
        targets.iter().map(wide_type).collect()
    }

    /// Each value in the form that the block argument or result at its position has.
    pub(super) fn carry(&mut self, b: &mut Builder, values: &[Value], targets: &[Value]) -> Values {
        let convert = |(&value, &target): (&Value, &Value)| match self.variations.of(target) {
            Variation::Varying => self.vector(b, value),
            Variation::Stepping(_) => self.first(value),
        };
        values.iter().zip(targets).map(convert).collect()
    }

    pub(super) fn vectors(&mut self, b: &mut Builder, values: &[Value]) -> Values {
        values.iter().map(|&value| self.vector(b, value)).collect()
    }

    /// Lets `wide`, in the form that [`Widener::carry`] gives, stand for `targets`.
    pub(super) fn bind(&mut self, targets: &[Value], wide: &[Value]) {
        for (&target, &wide) in targets.iter().zip(wide) {
            match self.variations.of(target) {
                Variation::Varying => self.define_vector(target, wide),
                Variation::Stepping(_) => _ = self.stepped.insert(target, Stepped::exact(wide)),
            }
        }
    }

    /// The lanes that count and in which `condition` holds.
    pub(super) fn masked(&self, b: &mut Builder, condition: Value) -> Value {
        self.mask.map_or(condition, |mask| b.andi(mask, condition))
    }
}

pub(super) fn any(b: &mut Builder, mask: Value) -> Value {
    b.reduction(CombiningKind::Or, mask, None)
}
