//! Loads, stores and atomics across lanes.

use smallvec::smallvec;
use spirula_dialects::arith::{self, ArithBuild, AtomicRmwKind};
use spirula_dialects::memref::{self, MemRefBuild};
use spirula_dialects::vector::{CombiningKind, VectorBuild};
use spirula_ir::prelude::*;

use super::mirror::reversed;
use super::{Widener, copy_with};
use crate::analysis::reductions::combining_kind;
use crate::analysis::uniformity::{Variation, Variations};
use crate::cpu::kernels::is_on_own_stack;

/// A load, store or atomic of one element of a flat buffer that all lanes share.
#[derive(Clone, Copy)]
pub(in crate::cpu) struct Access {
    pub buffer: Value,
    pub index: Value,
    /// What is stored, or combined with the element.
    pub value: Option<Value>,
}

impl Access {
    /// `None` for an access that has no vector form; a vector of booleans is packed, unlike a buffer.
    pub fn of(m: &Module, variations: &Variations, op: Op) -> Option<Access> {
        let access = match (m.kind(op), m.operands(op)) {
            (memref::Load::KIND, &[buffer, index]) => Access { buffer, index, value: None },
            (memref::Store::KIND | memref::AtomicRmw::KIND, &[value, buffer, index]) => {
                Access { buffer, index, value: Some(value) }
            }
            _ => return None,
        };
        (variations.is_uniform(access.buffer) && m.element_type(m.ty(access.buffer)) != Type::I1).then_some(access)
    }
}

/// How to combine the lanes' operands of an atomic, if they aim at one element and one update can
/// do for all. Float sums keep their order, which takes memory that no other thread sees.
pub(in crate::cpu) fn combines_lanes(m: &Module, variations: &Variations, op: Op) -> Option<CombiningKind> {
    let (kind, access) = (m.cast::<memref::AtomicRmw>(op)?.kind(m), Access::of(m, variations, op)?);
    let is_ordered = matches!(kind, AtomicRmwKind::AddF | AtomicRmwKind::MulF);
    let has_instruction = !matches!(kind, AtomicRmwKind::MinNumF | AtomicRmwKind::MaxNumF);
    let may_combine = variations.of(access.index).stride() == Some(0)
        && has_instruction
        && !m.has_used_results(op)
        && (!is_ordered || is_on_own_stack(m, access.buffer));
    combining_kind(m, kind.operation()?, m.ty(access.value?)).filter(|_| may_combine)
}

impl Widener<'_> {
    pub(super) fn access(&mut self, b: &mut Builder, op: Op) -> Values {
        let combining = combines_lanes(b, self.variations, op);
        let access =
            Access::of(b, self.variations, op).filter(|_| combining.is_some() || !b.is::<memref::AtomicRmw>(op));
        let Some(access) = access else { return self.serially(b, op) };
        self.unless_surprised(b, self.pending_test(access.index), op, |this, b| match (access.value, combining) {
            (None, _) => smallvec![this.load(b, access)],
            (Some(value), Some(kind)) => smallvec![this.combined_atomic(b, memref::AtomicRmw(op), access, value, kind)],
            (Some(value), None) => {
                this.store(b, op, access, value);
                Values::new()
            }
        })
    }

    fn load(&mut self, b: &mut Builder, Access { buffer, index, .. }: Access) -> Value {
        let (element, first) = (b.element_type(b.ty(buffer)), self.first(index));
        let (ty, buffer) = (self.vector_type(b, element), self.first(buffer));
        let variation = self.variations.of(index);
        match (variation.stride(), self.mask) {
            (Some(0), _) => {
                let scalar = b.load(buffer, &[first]);
                self.splat(b, scalar)
            }
            (Some(1), None) => b.vector_load(ty, buffer, &[first]),
            (Some(1), Some(mask)) => {
                let zeros = self.zeros(b, element);
                b.masked_load(buffer, &[first], mask, zeros)
            }
            (Some(-1), None) => {
                let last = self.last(b, index);
                let backwards = b.vector_load(ty, buffer, &[last]);
                reversed(b, backwards)
            }
            (_, None) if variation != Variation::Varying => {
                let load_lane = |lane| {
                    let at = self.lane(b, index, lane);
                    b.load(buffer, &[at])
                };
                let elements: Values = (0..self.lanes()).map(load_lane).collect();
                b.from_elements(&elements, ty)
            }
            _ => {
                let ((base, offsets, mask), zeros) = (self.addresses(b, index), self.zeros(b, element));
                b.gather(buffer, &[base], offsets, mask, zeros)
            }
        }
    }

    fn store(&mut self, b: &mut Builder, op: Op, Access { buffer, index, .. }: Access, value: Value) {
        let (buffer, first, variation) = (self.first(buffer), self.first(index), self.variations.of(index));
        if variation.stride() == Some(0) {
            match self.variations.is_uniform(value) {
                true => b.store(self.first(value), buffer, &[first]),
                false => _ = self.serially(b, op),
            }
            return;
        }
        let vector = self.vector(b, value);
        match (variation.stride(), self.mask) {
            (Some(1), None) => b.vector_store(vector, buffer, &[first]),
            (Some(1), Some(mask)) => b.masked_store(vector, buffer, &[first], mask),
            (Some(-1), None) => {
                let (backwards, last) = (reversed(b, vector), self.last(b, index));
                b.vector_store(backwards, buffer, &[last]);
            }
            (_, None) if variation != Variation::Varying => {
                for lane in 0..self.lanes() {
                    let (element, at) = (b.extract(vector, &[lane]), self.lane(b, index, lane));
                    b.store(element, buffer, &[at]);
                }
            }
            _ => {
                let (base, offsets, mask) = self.addresses(b, index);
                b.scatter(vector, buffer, &[base], offsets, mask);
            }
        }
    }

    /// Updates the element once. The result is unused, so any vector can stand for it.
    fn combined_atomic(
        &mut self,
        b: &mut Builder,
        op: memref::AtomicRmw,
        access: Access,
        value: Value,
        kind: CombiningKind,
    ) -> Value {
        let (buffer, index, mut terms) = (self.first(access.buffer), self.first(access.index), self.vector(b, value));
        if let Some((mask, neutral)) =
            self.mask.and_then(|mask| Some((mask, b.neutral(op.kind(b).operation()?, b.ty(terms))?)))
        {
            terms = b.select(mask, terms, neutral);
        }
        if is_on_own_stack(b, buffer) {
            let old = b.load(buffer, &[index]);
            let new = b.reduction(kind, terms, Some(old));
            b.store(new, buffer, &[index]);
        } else {
            let total = b.reduction(kind, terms, None);
            copy_with(b, op.0, &[total, buffer, index]);
        }
        terms
    }

    /// An index as a gather or scatter takes it: a scalar base, each lane's offset, and the mask.
    fn addresses(&mut self, b: &mut Builder, mut index: Value) -> (Value, Value, Value) {
        let mask = self.mask.unwrap_or_else(|| {
            let yes = b.const_bool(true);
            self.splat(b, yes)
        });
        if self.variations.of(index) != Variation::Varying {
            return (self.first(index), self.distances(b, index), mask);
        }
        let mut base = b.const_index(0);
        while let Some(sum) = b.defined_by::<arith::AddI>(index) {
            let terms = [sum.lhs(b), sum.rhs(b)];
            let Some(uniform) = terms.iter().position(|&term| self.variations.is_uniform(term)) else { break };
            (base, index) = (b.addi(base, self.first(terms[uniform])), terms[1 - uniform]);
        }
        let offsets = self.narrow_lanes(b, index).unwrap_or_else(|| self.vector(b, index));
        (base, offsets, mask)
    }

    /// The lanes of an `index` as signed 32-bit integers, if it was extended from what fits those.
    pub(super) fn narrow_lanes(&mut self, b: &mut Builder, index: Value) -> Option<Value> {
        let cast = b.defining_op(index).filter(|_| b.ty(index) == Type::INDEX)?;
        let source = *b.operands(cast).first()?;
        let ty = self.vector_type(b, Type::I32);
        match (b.kind(cast), b.ty(source)) {
            (arith::IndexCast::KIND, Type::I32) => Some(self.vector(b, source)),
            (arith::IndexCastUI::KIND, Type::I8 | Type::I16) => {
                let narrower = self.vector(b, source);
                Some(b.extui(narrower, ty))
            }
            _ => None,
        }
    }
}
