//! Puts together the accesses of an iteration to neighbouring elements.
//!
//! The colours of a pixel, the parts of a complex number and the fields of a struct are each far
//! from those of the next lane. As a group they are a few wide accesses and some shuffles.
//!
//! ```text
//! r = load image[3 * i]              r = load image[3 * i]
//! x = r * 77                         g = load image[3 * i + 1]
//! g = load image[3 * i + 1]    =>    x = r * 77
//! y = g * 150                        y = g * 150
//! ```
//!
//! A load may move down as far as its first user, and up unless that passes a check. A store only moves down.

use smallvec::{SmallVec, smallvec};
use spirula_dialects::arith::ArithBuild;
use spirula_dialects::{memref, rt, scf, shapes};
use spirula_ir::prelude::*;

use super::FlatAccess;
use crate::analysis::addresses::WrappingSum;
use crate::analysis::uniformity::{Variations, is_repeatable};

/// The most bytes from a group's first element to the end of its last: a register of AVX2.
const MAX_SPAN_BYTES: i64 = 32;
/// How many ops are searched for the other members of a group.
const WINDOW: usize = 256;

/// Groups the accesses of a loop that may run on lanes.
pub(super) fn group_accesses(m: &mut Module, each: scf::For) {
    let (variations, mut grouped) = (Variations::across_iterations(m, each, 2), SideTable::<Op, bool>::new());
    for op in m.descendants(each).collect::<Vec<_>>() {
        if let Some(group) = Group::alone(m, &variations, op).filter(|_| !grouped[op]) {
            // Lanes that depend on each other rely on the order of the ops, also where an element is another lane's.
            let stride = variations.of(group.first.index).stride();
            let period = (!rt::is_independent(m, each)).then_some(stride.unwrap_or(1));
            let members = gather(&mut Builder::before(m, op), group, period, &grouped);
            members.into_iter().for_each(|member| grouped[member] = true);
        }
    }
}

/// Loads or stores of one buffer whose indices differ by small constants, and that are not contiguous across lanes.
pub(in crate::cpu) struct Group {
    /// Each op, with how far its element is from that of the first.
    pub members: SmallVec<[(Op, i64); 4]>,
    pub first: FlatAccess,
    pub sum: WrappingSum,
    pub element_bytes: i64,
}

impl Group {
    pub fn alone(m: &Module, variations: &Variations, op: Op) -> Option<Group> {
        let first = FlatAccess::of(m, variations, op).filter(|_| !m.is::<memref::AtomicRmw>(op))?;
        let element_bytes = shapes::element_bytes(m, m.element_type(m.ty(first.buffer)))? as i64;
        let is_contiguous = variations.of(first.index).stride().is_some_and(|stride| stride.abs() <= 1);
        let group =
            || Group { members: smallvec![(op, 0)], first, sum: WrappingSum::of(m, first.index), element_bytes };
        (!is_contiguous).then(group)
    }

    /// An access and those right after it that belong to it.
    pub fn starting_at(m: &Module, variations: &Variations, op: Op) -> Option<Group> {
        let mut group = Group::alone(m, variations, op)?;
        let mut following = std::iter::successors(m.next_op(op), |&op| m.next_op(op));
        while let Some(member) = following.next().and_then(|next| Some((next, group.admits(m, next)?))) {
            group.members.push(member);
        }
        Some(group)
    }

    /// How far the element of any access is from that of the first member, if that is a constant.
    fn distance_to(&self, m: &Module, op: Op) -> Option<i64> {
        let (buffer, &[index]) = memref::accessed_element(m, op)? else { return None };
        self.sum.distance_to(&WrappingSum::of(m, index)).filter(|_| buffer == self.first.buffer)
    }

    /// The distance of an op that can join.
    fn admits(&self, m: &Module, op: Op) -> Option<i64> {
        let distance = (m.kind(op) == m.kind(self.members[0].0)).then(|| self.distance_to(m, op))??;
        let is_near = |member: &(Op, i64)| distance.abs_diff(member.1) < (MAX_SPAN_BYTES / self.element_bytes) as u64;
        let overwrites = self.first.value.is_some() && self.members.iter().any(|member| member.1 == distance);
        (self.members.iter().all(is_near) && !overwrites).then_some(distance)
    }

    /// The distance of the lowest element.
    pub fn lowest(&self) -> i64 {
        self.members.iter().map(|member| member.1).min().unwrap_or(0)
    }

    /// How many elements there are from the lowest to the highest.
    pub fn width(&self) -> i64 {
        self.members.iter().map(|member| member.1 - self.lowest() + 1).max().unwrap_or(1)
    }
}

/// Finds the later members of a group, and moves all together. Returns them. Accesses keep their order if they are to
/// one element, or a multiple of `period` apart.
fn gather(b: &mut Builder, mut group: Group, period: Option<i64>, grouped: &SideTable<Op, bool>) -> SmallVec<[Op; 4]> {
    let meet = |x: i64, y: i64| x == y || period.is_some_and(|it| x.abs_diff(y).is_multiple_of(it.unsigned_abs()));
    let (first, stores) = (group.members[0].0, group.first.value.is_some());
    // Once some op keeps the members from moving further down, they meet in front of it.
    let (mut meeting, mut overwritten) = (None, Ints::new());
    for op in std::iter::successors(b.next_op(first), |&op| b.next_op(op)).take(WINDOW) {
        let meets_member = |distance| group.members.iter().any(|member| meet(member.1, distance));
        let is_overwritten = |distance| overwritten.iter().any(|&stored| meet(stored, distance));
        if let Some(distance) = group.admits(b, op).filter(|&distance| !grouped[op] && !is_overwritten(distance)) {
            group.members.push((op, distance));
            continue;
        }
        match (b.kind(op), group.distance_to(b, op)) {
            (rt::Check::KIND, _) if meeting.is_some() => break,
            (memref::Load::KIND, distance) if stores && distance.is_none_or(meets_member) => break,
            (memref::Store::KIND, Some(distance)) if !stores => {
                overwritten.push(distance);
                meeting = meeting.or(meets_member(distance).then_some(op));
            }
            (kind, _) if kind != rt::Check::KIND && !is_repeatable(b, op) => break,
            _ if stores && !b.is::<memref::Load>(op) && b.has(op, Traits::READS) => break,
            _ => {}
        }
        let is_loaded = |&value: &Value| group.members.iter().any(|member| Some(member.0) == b.defining_op(value));
        meeting = meeting.or(b.operands(op).iter().any(is_loaded).then_some(op));
    }
    if let [_, .., (last, _)] = group.members[..] {
        let place = meeting.unwrap_or_else(|| b.next_op(last).expect("a block ends in a terminator"));
        // A load that moves up cannot wait for its own index.
        for &(member, distance) in group.members.iter().filter(|_| !stores) {
            b.go_before(first);
            let index = b.add_const(group.first.index, distance);
            b.set_operand(member, 1, index);
        }
        group.members.iter().for_each(|&(member, _)| b.move_op(member, Point::Before(place)));
    }
    group.members.iter().map(|member| member.0).collect()
}
