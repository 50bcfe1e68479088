//! A [group](super::groups) of accesses across lanes, as wide accesses and shuffles.
//!
//! Where the lanes' elements follow each other closely, one access covers those of all lanes.
//! Otherwise each lane's elements are one short row, and the rows are transposed. Where some elements
//! of the span must not be touched, the access has a mask with a lane for each element.

use rustc_hash::FxHashMap;
use spirula_dialects::arith::{ArithBuild, CmpIPredicate};
use spirula_dialects::memref::MemRefBuild;
use spirula_dialects::vector::VectorBuild;
use spirula_ir::prelude::*;

use super::{Group, Widener};
use crate::analysis::addresses::WrappingSum;
use crate::analysis::uniformity::{Variation, extremes};
use crate::cpu::CpuTarget;
use crate::cpu::instructions::Transfer;

/// Up to this stride in bytes, loading everything between the lanes' elements beats loading each.
pub(super) const MAX_SKIPPED_BYTES: i64 = 16;
/// The shortest row that moves as cheaply as a lane of 32 bits.
const MIN_ROW_BYTES: i64 = 4;

/// How many lanes may share an element of a masked span. Each costs a shuffle of the mask.
const MAX_OWNERS: usize = 4;

/// How a group of accesses is widened.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::cpu) enum Arrangement {
    /// One access for all lanes.
    Span,
    /// Likewise, under a mask.
    MaskedSpan,
    /// One access for each lane.
    Rows,
}

impl Group {
    /// The arrangement for lanes at these offsets; `None` if each member is best taken alone.
    pub fn arrangement(&self, target: &CpuTarget, offsets: Option<&[i64]>, is_masked: bool) -> Option<Arrangement> {
        let (width, is_load) = (self.width(), self.first.value.is_none());
        let is_close = |offsets: &&[i64]| {
            let ([least, most], gaps) = (extremes(offsets), offsets.len() as i64 - 1);
            most - least <= gaps * (width + 1).max(MAX_SKIPPED_BYTES / self.element_bytes)
        };
        let span = offsets.filter(is_close).and_then(|offsets| {
            if is_load && !is_masked {
                return Some(Arrangement::Span);
            }
            // A store may write nothing but its own elements, and each only once.
            let layers = self.owners(offsets, if is_load { MAX_OWNERS } else { 1 })?;
            if !is_masked && layers[0].iter().all(Option::is_some) {
                return Some(Arrangement::Span);
            }
            let can_mask =
                Transfer::Masked.is_native(target, 8 * self.element_bytes as u32) && (is_load || target.has_masks);
            can_mask.then_some(Arrangement::MaskedSpan)
        });
        let has_rows = width > 1 && (width * self.element_bytes) % MIN_ROW_BYTES == 0;
        let may_have_rows = is_load || !is_masked && self.members.len() as i64 == width;
        span.or((has_rows && may_have_rows).then_some(Arrangement::Rows))
    }

    /// For each element of the span, a lane and a member that access it. Those that share an element are in further
    /// layers; `None` if that takes too many.
    fn owners(&self, offsets: &[i64], max_layers: usize) -> Option<Vec<Vec<Option<[i64; 2]>>>> {
        let ([least, most], lowest, mut layers) =
            (extremes(offsets), self.lowest(), Vec::<Vec<Option<[i64; 2]>>>::new());
        for (lane, offset) in (0..).zip(offsets) {
            for (member, &(_, distance)) in (0..).zip(&self.members) {
                let at = (offset - least + distance - lowest) as usize;
                let free = layers.iter().position(|layer| layer[at].is_none()).unwrap_or(layers.len());
                (free < max_layers).then_some(())?;
                layers.resize(layers.len().max(free + 1), vec![None; (most - least + self.width()) as usize]);
                layers[free][at] = Some([lane, member]);
            }
        }
        Some(layers)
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
        let arrangement = group.arrangement(&self.tools.target, offsets, self.mask.is_some());
        let span = offsets.filter(|_| arrangement != Some(Arrangement::Rows));
        let mask = span.filter(|_| arrangement == Some(Arrangement::MaskedSpan)).map(|it| self.span_mask(b, group, it));
        match (arrangement, span, group.first.value) {
            (None, ..) => return group.members.iter().filter_map(|&(op, _)| self.scattered(b, op)).collect(),
            (_, Some(offsets), None) => return self.load_span(b, group, offsets, mask),
            (_, None, None) => return self.load_rows(b, group),
            (_, Some(offsets), Some(_)) => self.store_span(b, group, offsets, mask),
            (_, None, Some(_)) => self.store_rows(b, group),
        }
        Values::new()
    }

    /// The elements of a span that an active lane accesses, and more that are false to fill whole vectors.
    fn span_mask(&mut self, b: &mut Builder, group: &Group, offsets: &[i64]) -> Value {
        // The mask moves as integers of the elements' size, so that it comes out in their registers.
        let (lanes, element) = (self.lanes(), b.int_type(8 * group.element_bytes as u32));
        let (ty, zeros) = (self.vector_type(b, element), self.zeros(b, element));
        let active = match self.mask {
            Some(mask) => b.extsi(mask, ty),
            None => b.const_int(ty, -1),
        };
        let layer = |owners: Vec<Option<[i64; 2]>>| {
            let mut picks: Ints = owners.iter().map(|owner| owner.map_or(lanes, |[lane, _]| lane)).collect();
            picks.resize(picks.len().next_multiple_of(lanes as usize), lanes);
            b.shuffle(active, zeros, &picks)
        };
        let layers: Values = group.owners(offsets, MAX_OWNERS).into_iter().flatten().map(layer).collect();
        let any = layers.into_iter().reduce(|x, y| b.ori(x, y)).expect("the span has an arrangement");
        b.with_const(CmpIPredicate::Slt, any, 0)
    }

    /// The index of the lowest element of all lanes.
    fn span_start(&self, b: &mut Builder, group: &Group, offsets: &[i64]) -> Value {
        b.add_const(self.first(group.first.index), extremes(offsets)[0] + group.lowest())
    }

    fn load_span(&mut self, b: &mut Builder, group: &Group, offsets: &[i64], mask: Option<Value>) -> Values {
        let ([least, most], buffer) = (extremes(offsets), self.first(group.first.buffer));
        let (start, element) = (self.span_start(b, group, offsets), b.element_type(b.ty(buffer)));
        let total = mask.and_then(|mask| b.element_count(b.ty(mask))).unwrap_or(most - least + group.width());
        // Nothing past the last element may be read, so what does not fill a vector is loaded with an overlap.
        let unit = self.lanes().min(1 << total.ilog2());
        let whole = total / unit * unit;
        let mut load = |offset, length| {
            let (ty, start) = (b.vector_type(&[length], element), b.add_const(start, offset));
            let Some(mask) = mask else { return b.vector_load(ty, buffer, &[start]) };
            let zeros = b.const_zero(ty);
            b.masked_load(buffer, &[start], mask, zeros)
        };
        let (head, pitch) = (load(0, whole), total / self.lanes());
        let tail = if whole == total { head } else { load(total - unit, unit) };
        if whole == total
            && pitch.count_ones() == 1
            && offsets.iter().zip(0..).all(|(it, lane)| it - least == lane * pitch)
        {
            return self.columns(b, group, head, pitch);
        }
        let member = |&(_, distance): &(Op, i64)| {
            let positions = offsets.iter().map(|offset| offset - least + distance - group.lowest());
            let picks: Ints = positions.map(|at| if at < whole { at } else { whole + at - (total - unit) }).collect();
            b.shuffle(head, tail, &picks)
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
        let table = concatenate(b, rows);
        self.columns(b, group, table, pitch)
    }

    /// The members of a group, from a table with a row for each lane. `pitch` is a power of two.
    fn columns(&self, b: &mut Builder, group: &Group, table: Value, pitch: i64) -> Values {
        // A shuffle reads two registers. Where any two will do, halving the table shares the work among the columns.
        let ways = if self.tools.target.has_masks && group.element_bytes >= 4 { 2 } else { pitch };
        let mut parts = FxHashMap::default();
        let member = |&(_, distance): &(Op, i64)| {
            let (column, mut part, mut count) = (distance - group.lowest(), table, 1);
            while count < pitch {
                let picks = (column / count % ways..self.lanes() * pitch / count).step_by(ways as usize);
                count *= ways;
                part = *parts
                    .entry([count, column % count])
                    .or_insert_with(|| b.shuffle(part, part, &picks.collect::<Ints>()));
            }
            part
        };
        group.members.iter().map(member).collect()
    }

    fn store_span(&mut self, b: &mut Builder, group: &Group, offsets: &[i64], mask: Option<Value>) {
        let columns = group.members.iter().map(|&(store, _)| self.vector(b, b.operand(store, 0))).collect();
        let (all, owners) = (concatenate(b, columns), group.owners(offsets, 1).expect("the span has an arrangement"));
        let mut picks: Ints =
            owners[0].iter().map(|it| it.map_or(-1, |[lane, member]| member * self.lanes() + lane)).collect();
        picks.resize(picks.len().next_multiple_of(self.lanes() as usize), -1);
        let (span, buffer, start) =
            (b.shuffle(all, all, &picks), self.first(group.first.buffer), self.span_start(b, group, offsets));
        match mask {
            Some(mask) => b.masked_store(span, buffer, &[start], mask),
            None => b.vector_store(span, buffer, &[start]),
        }
    }

    fn store_rows(&mut self, b: &mut Builder, group: &Group) {
        let (lanes, width, buffer) = (self.lanes(), group.width(), self.first(group.first.buffer));
        let mut members = group.members.clone();
        members.sort_by_key(|member| member.1);
        let columns = members.iter().map(|&(store, _)| self.vector(b, b.operand(store, 0))).collect();
        let (all, starts) = (concatenate(b, columns), self.row_starts(b, group));
        let picks: Ints = (0..lanes).flat_map(|lane| (0..width).map(move |column| column * lanes + lane)).collect();
        let transposed = b.shuffle(all, all, &picks);
        for (position, start) in (0..).zip(starts) {
            let piece =
                b.shuffle(transposed, transposed, &(position * width..(position + 1) * width).collect::<Ints>());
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
