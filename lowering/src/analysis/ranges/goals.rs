//! Conditions as inequalities.

use smallvec::{SmallVec, smallvec};
use spirula_dialects::arith::CmpIPredicate;
use spirula_dialects::eval::{self, IntOp, Operation};
use spirula_dialects::memref::{self, Slice};
use spirula_dialects::{rt, scf, shapes};
use spirula_ir::prelude::*;

use super::values::is_analysable;
use super::{Linear, Ranges};

/// Sums that must not be negative.
pub(super) type Goals = SmallVec<[Linear; 2]>;

/// A comparison of two integers, turned so that it says `lesser < greater` or `lesser <= greater`.
#[derive(Clone, Copy)]
pub(crate) struct Order {
    pub lesser: Value,
    pub greater: Value,
    pub is_strict: bool,
    pub is_signed: bool,
}

impl Order {
    pub fn of(predicate: CmpIPredicate, a: Value, b: Value) -> Option<Order> {
        use CmpIPredicate::*;
        let (lesser, greater) = match predicate {
            Slt | Sle | Ult | Ule => (a, b),
            Sgt | Sge | Ugt | Uge => (b, a),
            Eq | Ne => return None,
        };
        Some(Order {
            lesser,
            greater,
            is_strict: matches!(predicate, Slt | Ult | Sgt | Ugt),
            is_signed: predicate.is_signed(),
        })
    }
}

/// The comparison of analysable integers that a condition is.
pub(super) fn comparison(m: &Module, condition: Value) -> Option<(CmpIPredicate, Value, Value)> {
    let (Operation::CmpI(predicate), &[a, b]) = eval::producer(m, condition)? else { return None };
    is_analysable(m, a).then_some((predicate, a, b))
}

/// A weaker condition's part that implies it: the `x` of `if x { true } else { .. }`.
pub(super) fn shortcut(m: &Module, condition: Value) -> Option<Value> {
    let branch = m.defined_by::<scf::If>(condition).filter(|&branch| m.results(branch).len() == 1)?;
    (m.constant(scf::yielded(m, branch.then_block(m))[0]) == Some(Attr::TRUE)).then(|| branch.condition(m))
}

impl Ranges {
    /// How far the order is from failing, if the integers are read as signed.
    pub(super) fn slack(&mut self, m: &Module, order: Order) -> Linear {
        self.sum(m, order.greater) - self.sum(m, order.lesser) - i128::from(order.is_strict)
    }

    /// Inequalities that together imply a condition that is no `and` or `or`.
    pub(super) fn goals(&mut self, m: &Module, condition: Value) -> Option<Goals> {
        if let Some(query) = m.defined_by::<rt::IsWithinAllocation>(condition) {
            return self.subview_goals(m, query.memref(m));
        }
        let (predicate, a, b) = comparison(m, condition)?;
        if predicate == CmpIPredicate::Eq {
            let difference = self.sum(m, a) - self.sum(m, b);
            return Some(smallvec![difference.clone(), difference * -1]);
        }
        if predicate == CmpIPredicate::Ne {
            return Some(smallvec![self.sum(m, a) - self.sum(m, b) - 1]);
        }
        let order = Order::of(predicate, a, b)?;
        if let Some(place) = m.defined_by::<rt::Locate>(order.greater) {
            return self.access_goals(m, place, order);
        }
        let slack = self.slack(m, order);
        Some(if order.is_signed { smallvec![slack] } else { smallvec![slack, self.sum(m, order.lesser)] })
    }

    /// A scalar that lies some way after an element is in the allocation if it is in the same row.
    fn access_goals(&mut self, m: &Module, place: rt::Locate, order: Order) -> Option<Goals> {
        let (start, distance) = match eval::operands_if(m, order.lesser, IntOp::Add) {
            Some([start, distance]) => (start, m.constant_int(distance).filter(|&distance| distance >= 0)?),
            None => (order.lesser, 0),
        };
        let (memref, indices) = (place.memref(m), place.indices(m));
        let is_dense = shapes::strides(m, m.ty(memref))?.strides.last() == Some(&1);
        if [start, order.greater] != [place.position(m), place.length(m)] || (distance > 0 && !is_dense) {
            return None;
        }
        let mut goals = Goals::new();
        for (dim, &index) in indices.iter().enumerate() {
            let (index, beyond) = (self.sum(m, index), if dim + 1 == indices.len() { distance } else { 0 });
            goals.extend([self.size(m, memref, dim) - index.clone() - i128::from(beyond) - 1, index]);
        }
        Some(goals)
    }

    /// A subview is in the allocation if it is in its source.
    fn subview_goals(&mut self, m: &Module, view: Value) -> Option<Goals> {
        let subview = m.defined_by::<memref::SubView>(memref::cast_source(m, view).unwrap_or(view))?;
        let (slice, mut goals) = (Slice::of(m, subview.0), Goals::new());
        for (dim, step) in slice.strides.iter().enumerate() {
            let step = i128::from(step.known(m)?);
            (1..=Linear::MAX_FACTOR).contains(&step).then_some(())?;
            let (first, size) = (self.mixed_sum(m, slice.offsets[dim]), self.mixed_sum(m, slice.sizes[dim]));
            let last = first.clone() + (size.clone() - 1) * step;
            goals.extend([self.size(m, subview.source(m), dim) - last - 1, first, size]);
        }
        Some(goals)
    }
}
