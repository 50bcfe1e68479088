//! Loads, stores and atomics across lanes.

use smallvec::smallvec;
use spirula_dialects::arith::{ArithBuild, AtomicRmwKind};
use spirula_dialects::memref::{self, MemRefBuild};
use spirula_dialects::vector::{CombiningKind, VectorBuild};
use spirula_ir::prelude::*;

use super::mirror::reversed;
use super::{Group, Widener, copy_with};
use crate::analysis::ranges::Interval;
use crate::analysis::reductions::combining_kind;
use crate::analysis::uniformity::{Variation, Variations};
use crate::cpu::kernels::is_on_own_stack;

/// A load, store or atomic of one element of a flat buffer that all lanes share.
#[derive(Clone, Copy)]
pub(in crate::cpu) struct FlatAccess {
    pub buffer: Value,
    pub index: Value,
    /// What is stored, or combined with the element.
    pub value: Option<Value>,
}

impl FlatAccess {
    /// `None` for an access that has no vector form; a vector of booleans is packed, unlike a buffer.
    pub fn of(m: &Module, variations: &Variations, op: Op) -> Option<FlatAccess> {
        let access = match (m.kind(op), m.operands(op)) {
            (memref::Load::KIND, &[buffer, index]) => FlatAccess { buffer, index, value: None },
            (memref::Store::KIND | memref::AtomicRmw::KIND, &[value, buffer, index]) => {
                FlatAccess { buffer, index, value: Some(value) }
            }
            _ => return None,
        };
        (variations.is_uniform(access.buffer) && m.element_type(m.ty(access.buffer)) != Type::I1).then_some(access)
    }
}

/// How to combine the lanes' operands of an atomic, if they aim at one element and one update can
/// do for all. Float sums keep their order, which takes memory that no other thread sees.
pub(super) fn combines_lanes(m: &Module, variations: &Variations, op: Op) -> Option<CombiningKind> {
    let (kind, access) = (m.cast::<memref::AtomicRmw>(op)?.kind(m), FlatAccess::of(m, variations, op)?);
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
            FlatAccess::of(b, self.variations, op).filter(|_| combining.is_some() || !b.is::<memref::AtomicRmw>(op));
        let Some(access) = access else { return self.serially(b, op) };
        let expected = |this: &mut Self, b: &mut Builder| match (access.value, combining) {
            (Some(value), Some(kind)) => smallvec![this.combined_atomic(b, memref::AtomicRmw(op), access, value, kind)],
            _ => this.contiguous(b, op, access).into_iter().collect(),
        };
        let otherwise = |this: &mut Self, b: &mut Builder| match this.tools.target.has_gathers && combining.is_none() {
            true => this.scattered(b, op).into_iter().collect(),
            false => this.serially(b, op),
        };
        self.if_likely(b, self.pending_test(access.index), &b.result_types(op), expected, otherwise)
    }

    /// Widens a group of loads or stores, and binds their results.
    pub(super) fn grouped_access(&mut self, b: &mut Builder, group: &Group) {
        let (index, members) = (group.first.index, group.members.iter());
        let results: Values = members.flat_map(|member| b.results(member.0)).collect();
        let offsets = self.variations.offsets(index);
        let (expected, otherwise) = (
            |this: &mut Self, b: &mut Builder| this.group(b, group, offsets.as_deref()),
            |this: &mut Self, b: &mut Builder| this.group(b, group, None),
        );
        let loaded = self.if_likely(b, self.pending_test(index), &b.types_of(&results), expected, otherwise);
        self.bind(&results, &loaded);
    }

    /// An access whose speculation holds. It is one instruction if its lanes are neighbours, or all the same.
    fn contiguous(
        &mut self,
        b: &mut Builder,
        op: Op,
        FlatAccess { buffer, index, value }: FlatAccess,
    ) -> Option<Value> {
        let stride = self.variations.of(index).stride();
        let Some(stride) = stride.filter(|&it| it == 0 || it == 1 || it == -1 && self.mask.is_none()) else {
            return self.scattered(b, op);
        };
        let element = b.element_type(b.ty(buffer));
        let (ty, buffer) = (self.vector_type(b, element), self.first(buffer));
        let start = [if stride < 0 { self.last(b, index) } else { self.first(index) }];
        let in_order = |b: &mut Builder, vector| if stride < 0 { reversed(b, vector) } else { vector };
        let Some(value) = value else {
            return Some(match (stride, self.mask) {
                (0, _) => {
                    let scalar = b.load(buffer, &start);
                    self.splat(b, scalar)
                }
                (_, Some(mask)) => {
                    let zeros = self.zeros(b, element);
                    b.masked_load(buffer, &start, mask, zeros)
                }
                (_, None) => {
                    let loaded = b.vector_load(ty, buffer, &start);
                    in_order(b, loaded)
                }
            });
        };
        match (stride, self.mask) {
            (0, _) if self.variations.is_uniform(value) => b.store(self.first(value), buffer, &start),
            (0, _) => _ = self.serially(b, op),
            (_, mask) => {
                let vector = self.vector(b, value);
                let vector = in_order(b, vector);
                match mask {
                    Some(mask) => b.masked_store(vector, buffer, &start, mask),
                    None => b.vector_store(vector, buffer, &start),
                }
            }
        }
        None
    }

    /// An access of each lane's element by itself: with scalar addresses if the lanes step evenly, and
    /// otherwise as a gather or a scatter.
    pub(super) fn scattered(&mut self, b: &mut Builder, op: Op) -> Option<Value> {
        let FlatAccess { buffer, index, value } = FlatAccess::of(b, self.variations, op).expect("it has a vector form");
        let element = b.element_type(b.ty(buffer));
        let (ty, buffer, stored) =
            (self.vector_type(b, element), self.first(buffer), value.map(|it| self.vector(b, it)));
        if self.mask.is_none() && self.variations.of(index) != Variation::Varying && self.pending_test(index).is_none()
        {
            let mut elements = Values::new();
            for lane in 0..self.lanes() {
                let at = [self.lane(b, index, lane)];
                match stored.map(|vector| b.extract(vector, &[lane])) {
                    Some(element) => b.store(element, buffer, &at),
                    None => elements.push(b.load(buffer, &at)),
                }
            }
            return stored.is_none().then(|| b.from_elements(&elements, ty));
        }
        let (base, offsets) = match self.scaled_offsets(b, index) {
            (base, offsets, 1) => (base, offsets),
            _ => (b.const_index(0), self.whole_index(b, index)),
        };
        let mask = self.mask.unwrap_or_else(|| {
            let yes = b.const_bool(true);
            self.splat(b, yes)
        });
        let Some(stored) = stored else {
            let zeros = self.zeros(b, element);
            return Some(b.gather(buffer, &[base], offsets, mask, zeros));
        };
        b.scatter(stored, buffer, &[base], offsets, mask);
        None
    }

    /// Updates the element once. The result is unused, so any vector can stand for it.
    fn combined_atomic(
        &mut self,
        b: &mut Builder,
        op: memref::AtomicRmw,
        access: FlatAccess,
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

    /// The lanes of an `index`, as signed 32-bit integers if those hold them.
    pub(super) fn whole_index(&mut self, b: &mut Builder, index: Value) -> Value {
        let fits = self.interval(b, index).is_within(Interval::of_width(32));
        self.truncated(b, index, if fits { 32 } else { 64 })
    }
}
