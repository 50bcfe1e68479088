//! A [group](super::groups) of accesses across lanes, as wide accesses and shuffles.
//!
//! Where the lanes' elements follow each other closely, one access covers those of all lanes.
//! Otherwise each lane's elements are one short row, and the rows are transposed.

use spirula_dialects::arith::ArithBuild;
use spirula_dialects::memref::MemRefBuild;
use spirula_dialects::vector::VectorBuild;
use spirula_ir::prelude::*;

use super::{Group, Widener};
use crate::analysis::addresses::WrappingSum;
use crate::analysis::uniformity::{Variation, extremes};

/// Up to this stride in bytes, loading everything between the lanes' elements beats loading each.
const MAX_SKIPPED_BYTES: i64 = 16;
/// The shortest row that moves as cheaply as a lane of 32 bits.
const MIN_ROW_BYTES: i64 = 4;

/// How a group of accesses is widened.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::cpu) enum Arrangement {
    /// One access for all lanes.
    Span,
    /// One access for each lane.
    Rows,
}

impl Group {
    /// The arrangement for lanes at these offsets; `None` if each member is best taken alone.
    pub fn arrangement(&self, offsets: Option<&[i64]>, is_masked: bool) -> Option<Arrangement> {
        let (width, is_load) = (self.width(), self.first.value.is_none());
        // A store may write nothing but its own elements.
        (is_load || !is_masked && self.members.len() as i64 == width).then_some(())?;
        let is_close = |offsets: &&[i64]| {
            let ([least, most], gaps) = (extremes(offsets), offsets.len() as i64 - 1);
            match is_load {
                true => most - least <= gaps * (width + 1).max(MAX_SKIPPED_BYTES / self.element_bytes),
                false => most - least == gaps * width && (0..=gaps).all(|row| offsets.contains(&(least + row * width))),
            }
        };
        let has_rows = width > 1 && (width * self.element_bytes) % MIN_ROW_BYTES == 0;
        offsets
            .filter(is_close)
            .filter(|_| !is_masked)
            .map(|_| Arrangement::Span)
            .or(has_rows.then_some(Arrangement::Rows))
    }
}

/// Joins vectors of one length, in pairs.
fn concatenate(b: &mut Builder, mut parts: Values) -> Value {
    while parts.len() > 1 {
        let join = |pair: &[Value]| match *pair {
            [low, high] => {
                let length: i64 = pair.iter().filter_map(|&part| b.element_count(b.ty(part))).sum();
                b.shuffle(low, high, &(0..length).collect::<Ints>())
            }
            _ => pair[0],
        };
        parts = parts.chunks(2).map(join).collect();
    }
    parts[0]
}

impl Widener<'_> {
    /// Widens a group that has an arrangement. Loads give their results, in the order of the members.
    pub(super) fn group(&mut self, b: &mut Builder, group: &Group, offsets: Option<&[i64]>) -> Values {
        let arrangement = group.arrangement(offsets, self.mask.is_some());
        let span = offsets.filter(|_| arrangement == Some(Arrangement::Span));
        match (arrangement, span, group.first.value) {
            (None, ..) => group.members.iter().filter_map(|&(op, _)| self.scattered(b, op)).collect(),
            (_, Some(offsets), None) => self.load_span(b, group, offsets),
            (_, None, None) => self.load_rows(b, group),
            (_, _, Some(_)) => {
                self.store_group(b, group, span);
                Values::new()
            }
        }
    }

    /// The index of the lowest element of all lanes.
    fn span_start(&self, b: &mut Builder, group: &Group, offsets: &[i64]) -> Value {
        b.add_const(self.first(group.first.index), extremes(offsets)[0] + group.lowest())
    }

    fn load_span(&mut self, b: &mut Builder, group: &Group, offsets: &[i64]) -> Values {
        let ([least, most], buffer) = (extremes(offsets), self.first(group.first.buffer));
        let (start, total) = (self.span_start(b, group, offsets), most - least + group.width());
        // Nothing past the last element may be read, so what does not fill a vector is loaded with an overlap.
        let unit = self.lanes().min(1 << total.ilog2());
        let (whole, element) = (total / unit * unit, b.element_type(b.ty(buffer)));
        let [head, tail] = [(0, whole), (total - unit, unit)].map(|(offset, length)| {
            let (ty, start) = (b.vector_type(&[length], element), b.add_const(start, offset));
            b.vector_load(ty, buffer, &[start])
        });
        let member = |&(_, distance): &(Op, i64)| {
            let positions = offsets.iter().map(|offset| offset - least + distance - group.lowest());
            let picks: Ints = positions.map(|at| if at < whole { at } else { whole + at - (total - unit) }).collect();
            b.shuffle(head, if whole == total { head } else { tail }, &picks)
        };
        group.members.iter().map(member).collect()
    }

    fn load_rows(&mut self, b: &mut Builder, group: &Group) -> Values {
        let (buffer, width) = (self.first(group.first.buffer), group.width());
        let (element, pitch) = (b.element_type(b.ty(buffer)), (width as u64).next_power_of_two() as i64);
        let ty = b.vector_type(&[width], element);
        let padding: Ints = (0..pitch).map(|at| if at < width { at } else { -1 }).collect();
        let starts = self.row_starts(b, group);
        let load = |start: Value| {
            let row = b.vector_load(ty, buffer, &[start]);
            if pitch == width { row } else { b.shuffle(row, row, &padding) }
        };
        let rows = starts.into_iter().map(load).collect();
        let all = concatenate(b, rows);
        let member = |&(_, distance): &(Op, i64)| {
            b.shuffle(
                all,
                all,
                &(0..self.lanes()).map(|lane| lane * pitch + distance - group.lowest()).collect::<Ints>(),
            )
        };
        group.members.iter().map(member).collect()
    }

    fn store_group(&mut self, b: &mut Builder, group: &Group, span: Option<&[i64]>) {
        let (lanes, width, buffer) = (self.lanes(), group.width(), self.first(group.first.buffer));
        let mut members = group.members.clone();
        members.sort_by_key(|member| member.1);
        let columns = members.iter().map(|&(store, _)| self.vector(b, b.operand(store, 0))).collect();
        let all = concatenate(b, columns);
        let row = |lane: i64| (0..width).map(move |column| column * lanes + lane);
        let mut order: Ints = (0..lanes).collect();
        let starts = match span {
            Some(offsets) => {
                order.sort_by_key(|&lane| offsets[lane as usize]);
                Values::from_elem(self.span_start(b, group, offsets), 1)
            }
            None => self.row_starts(b, group),
        };
        let picks: Ints = order.into_iter().flat_map(row).collect();
        let (transposed, length) = (b.shuffle(all, all, &picks), (picks.len() / starts.len()) as i64);
        for (position, start) in (0..).zip(starts) {
            let piece =
                b.shuffle(transposed, transposed, &(position * length..(position + 1) * length).collect::<Ints>());
            b.vector_store(piece, buffer, &[start]);
        }
    }

    /// The index of each lane's lowest element. A lane that is not active gets 0: the row of an active
    /// lane lies in the buffer, so one at its start does too.
    fn row_starts(&mut self, b: &mut Builder, group: &Group) -> Values {
        let (index, lowest) = (group.first.index, group.lowest());
        if self.mask.is_none() && self.variations.of(index) != Variation::Varying && self.pending_test(index).is_none()
        {
            let start = |lane| {
                let at = self.lane(b, index, lane);
                b.add_const(at, lowest)
            };
            return (0..self.lanes()).map(start).collect();
        }
        let (mut base, mut offsets, mut scale) = self.scaled_offsets(b, index);
        base = b.add_const(base, lowest);
        if let Some(mask) = self.mask {
            let (whole, zero) = (self.whole_index(b, index), b.const_index(0));
            let (moved, zeros) = (b.add_const(whole, lowest), b.const_like(whole, 0));
            (base, offsets, scale) = (zero, b.select(mask, moved, zeros), 1);
        }
        // Lanes come out of memory faster than out of a register.
        let buffer = self.tools.scratch.spill(b, offsets);
        let start = |lane| {
            let lane = b.const_index(lane);
            let offset = b.load(buffer, &[lane]);
            let offset = b.resize(offset, Type::INDEX, true);
            let distance = b.mul_const(offset, scale);
            b.addi(base, distance)
        };
        (0..self.lanes()).map(start).collect()
    }

    /// An index as `base + scale * offsets`, with as much as possible in the scalars.
    pub(super) fn scaled_offsets(&mut self, b: &mut Builder, index: Value) -> (Value, Value, i64) {
        let sum = WrappingSum::of(b, index);
        let (uniform, varying): (Vec<_>, Vec<_>) =
            sum.terms.iter().partition(|term| self.variations.is_uniform(term.0));
        let &[&(offsets, scale)] = &varying[..] else { return (b.const_index(0), self.whole_index(b, index), 1) };
        let mut base = b.const_index(sum.constant);
        for &(term, factor) in uniform {
            let multiple = b.mul_const(self.first(term), factor);
            base = b.addi(base, multiple);
        }
        (base, self.whole_index(b, offsets), scale)
    }
}
