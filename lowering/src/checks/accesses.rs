//! The checks of ops that touch memory.
//!
//! A scalar access is checked in each dimension. A vector access is checked against the allocation,
//! as real programs let it run past the end of a row.

use spirula_dialects::arith::{ArithBuild, CmpIPredicate};
use spirula_dialects::gpu::MatrixTransfer;
use spirula_dialects::memref::{self, MemRefBuild};
use spirula_dialects::rt::{self, Fault, RtBuild};
use spirula_dialects::scf::ScfBuild;
use spirula_dialects::shapes::MAX_UNRANKED_RANK;
use spirula_dialects::vector::{self, CombiningKind, MaskedAccess, VectorBuild};
use spirula_ir::prelude::*;

use super::Checks;

pub(super) fn check_element(b: &mut Builder, op: Op) {
    let (memref, indices) = memref::accessed_element(b, op).expect("the op accesses an element");
    check_indices(b, op, memref, &Values::from_slice(indices));
}

pub(super) fn check_exchange(b: &mut Builder, op: Op) {
    let exchange = rt::CompareExchange(op);
    let (memref, indices) = (exchange.memref(b), exchange.indices(b));
    check_indices(b, op, memref, &indices);
}

fn check_indices(b: &mut Builder, op: Op, memref: Value, indices: &[Value]) {
    let mut checks = Checks::default();
    for (dim, &index) in indices.iter().enumerate() {
        let (size, dim) = (b.dim(memref, dim), b.const_index(dim as i64));
        checks.require(b.cmpi(CmpIPredicate::Ult, index, size), Fault::Index, &[index, size, dim]);
    }
    checks.build(b);
    if let Some(description) = b.attr(op, rt::ACCESS) {
        b.remove_attr(op, rt::ACCESS);
        let check = b.prev_op(op).filter(|&it| b.is::<rt::Check>(it) && b.attr(it, key!("reason")).is_none());
        check.into_iter().for_each(|check| b.set_attr(check, key!("reason"), description));
    }
}

pub(super) fn check_vector(b: &mut Builder, op: Op) {
    let (vector, base, indices) = match b.cast::<vector::Store>(op) {
        Some(store) => (store.value_to_store(b), store.base(b), store.indices(b)),
        None => (b.result(op, 0), vector::Load(op).base(b), vector::Load(op).indices(b)),
    };
    if b.element_type(b.ty(base)) == b.ty(vector) {
        return check_indices(b, op, base, &indices);
    }
    Run::of(b, base, &indices, lane_count(b, vector)).check(b);
}

/// A matrix is checked as the run from its first element to its last.
pub(super) fn check_matrix(b: &mut Builder, op: Op) {
    let transfer = MatrixTransfer::of(b, op).expect("the op loads or stores a matrix");
    let (operands, [lines, length]) = (Values::from_slice(&b.operands(op)[transfer.position..]), transfer.lines(b));
    let span = (lines - 1).saturating_mul(transfer.lead).saturating_add(length);
    Run::of(b, operands[0], &operands[1..], span).check(b);
}

fn lane_count(m: &Module, vector: Value) -> i64 {
    m.element_count(m.ty(vector)).unwrap_or(1)
}

pub(super) fn check_masked(b: &mut Builder, op: Op) {
    let access = MaskedAccess::of(b, op);
    let run = Run::of(b, access.base, &access.start, lane_count(b, access.lanes));
    let ty = b.ty(access.mask);
    let ty = b.with_element_type(ty, Type::INDEX);
    if let Some(distances) = access.distances {
        let (is_bool, distances) = (b.element_type(b.ty(distances)) == Type::I1, b.resize(distances, ty, true));
        if is_bool {
            // The access must read a set bit as -1, as the check does.
            b.set_operand(op, 1 + access.start.len(), distances);
        }
        let (is_safe, positions) = run.safe_lanes(b, distances, access.mask);
        let (zeros, one) = (b.const_zero(ty), b.const_index(1));
        let strays = b.select(is_safe, zeros, positions);
        let (fits, stray) =
            (b.reduction(CombiningKind::And, is_safe, None), b.reduction(CombiningKind::MaxUI, strays, None));
        return b.check(fits, Fault::Access, &[stray, run.length, one]);
    }
    let whole_fits = run.fits(b);
    let each_lane = |b: &mut Builder| {
        let lanes = b.element_count(ty).unwrap_or(1);
        let distances = b.step(lanes);
        let mut touched = access.mask;
        if b.is::<vector::CompressStore>(op) {
            let ones = b.resize(touched, ty, false);
            let count = b.reduction(CombiningKind::Add, ones, None);
            let counts = b.broadcast(count, ty);
            touched = b.cmpi(CmpIPredicate::Ult, distances, counts);
        }
        let (is_safe, _) = run.safe_lanes(b, distances, touched);
        Values::from_elem(b.reduction(CombiningKind::And, is_safe, None), 1)
    };
    let fits = b.if_else(whole_fits, &[Type::I1], |b| Values::from_elem(b.const_bool(true), 1), each_lane);
    b.check(fits[0], Fault::Access, &[run.position, run.length, run.lanes]);
}

/// Neighbouring scalars of an allocation.
#[derive(Clone, Copy)]
struct Run {
    position: Value,
    lanes: Value,
    length: Value,
}

impl Run {
    fn of(b: &mut Builder, base: Value, indices: &[Value], lanes: i64) -> Run {
        let place = rt::Locate::build(b, base, indices);
        Run { position: place.position(b), lanes: b.const_index(lanes), length: place.length(b) }
    }

    fn check(self, b: &mut Builder) {
        let fits = self.fits(b);
        b.check(fits, Fault::Access, &[self.position, self.length, self.lanes]);
    }

    fn fits(self, b: &mut Builder) -> Value {
        let beyond_first = b.add_const(self.lanes, -1);
        let ends = [self.position, b.addi(self.position, beyond_first)];
        let [first, last] = ends.map(|end| b.cmpi(CmpIPredicate::Ult, end, self.length));
        b.andi(first, last)
    }

    /// Which lanes are inactive or in bounds, and where each lies.
    fn safe_lanes(self, b: &mut Builder, distances: Value, mask: Value) -> (Value, Value) {
        let ty = b.ty(distances);
        let [starts, lengths] = [self.position, self.length].map(|scalar| b.broadcast(scalar, ty));
        let positions = b.addi(starts, distances);
        let (is_inside, is_inactive) = (b.cmpi(CmpIPredicate::Ult, positions, lengths), b.not(mask));
        (b.ori(is_inside, is_inactive), positions)
    }
}

pub(super) fn check_copy(b: &mut Builder, op: Op) {
    let &[.., first, second] = b.operands(op) else { return };
    let memrefs = if b.is::<memref::Copy>(op) { [first, second] } else { [second, first] };
    let ranks = memrefs.map(|memref| b.shape(b.ty(memref)).map(<[i64]>::len));
    if ranks.contains(&None) {
        let [source, target] = memrefs.map(|memref| memref::Rank::build(b, memref).result(b));
        let agree = b.cmpi(CmpIPredicate::Eq, source, target);
        b.check(agree, Fault::Rank, &[source, target]);
    }
    let mut checks = Checks::default();
    for dim in 0..ranks[0].or(ranks[1]).unwrap_or(MAX_UNRANKED_RANK) {
        let ([source, target], dim) = (memrefs.map(|memref| b.dim(memref, dim)), b.const_index(dim as i64));
        checks.require(b.cmpi(CmpIPredicate::Eq, source, target), Fault::CopySize, &[source, target, dim]);
    }
    checks.build(b);
}
