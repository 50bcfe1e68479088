//! Where each lane of a result comes from, for the ops that only move lanes.
//!
//! Folding and the splitting of vectors both read a [`LaneMap`], so the meaning of these ops is
//! written only here.

use std::ops::Range;

use spirula_ir::prelude::*;

use super::shape::{position_of, shape_of};
use super::*;
use crate::shapes::row_major_strides;

/// One lane of a value, counted in row-major order. A scalar has only lane 0.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Lane {
    /// The vector or scalar.
    pub value: Value,
    /// The number of the lane.
    pub index: usize,
}

impl Lane {
    /// Lane `index` of `value`.
    pub fn new(value: Value, index: usize) -> Lane {
        Lane { value, index }
    }
}

/// For each lane of an op's result, the lane of an operand that it copies.
#[derive(Clone, Debug)]
pub struct LaneMap(Form);

#[derive(Clone, Debug)]
enum Form {
    /// The lane at a position in `shape` is the source's lane `offset + position · strides`.
    Strided {
        source: Value,
        shape: Shape,
        strides: Ints,
        offset: i64,
    },
    /// `dest`, of `shape`, with the box of `sizes` at `offsets` taken from `patch`.
    Patched {
        dest: Value,
        shape: Shape,
        patch: Value,
        sizes: Shape,
        offsets: Ints,
    },
    /// Rows of `row_lanes` lanes, picked from two sources of which the first has `first_rows`.
    Picked {
        sources: [Value; 2],
        first_rows: usize,
        row_lanes: usize,
        rows: Ints,
    },
    Alternating([Value; 2]),
    Listed(Values),
    Poison,
}

impl LaneMap {
    /// The map of a value, if its op moves lanes between vectors of fixed length, and at positions
    /// that are known.
    pub fn of(m: &Module, value: Value) -> Option<LaneMap> {
        let Definition::Result(op, number) = m.definition(value) else { return None };
        let is_countable =
            |&value: &Value| m.as_vector(m.ty(value)).is_none_or(|it| it.scalable == 0 && it.lanes() < i64::MAX);
        if !is_countable(&value) || !m.operands(op).iter().take(2).all(is_countable) {
            return None;
        }
        Form::of(m, op, number as i64, shape_of(m, value)).map(LaneMap)
    }

    /// The map that repeats `source` to fill `shape`.
    pub(super) fn broadcast(m: &Module, source: Value, shape: Shape) -> LaneMap {
        let sizes = shape_of(m, source);
        let mut strides = Ints::from_elem(0, shape.len() - sizes.len());
        strides.extend(
            sizes.iter().zip(row_major_strides(&sizes)).map(|(&size, stride)| if size == 1 { 0 } else { stride }),
        );
        LaneMap(Form::Strided { source, shape, strides, offset: 0 })
    }

    /// If the result is a vector with a patch in it, that vector, and a range that spans the patch.
    pub fn patched_lanes(&self) -> Option<(Value, Range<usize>)> {
        let Form::Patched { dest, shape, sizes, offsets, .. } = &self.0 else { return None };
        let strides = row_major_strides(shape);
        let first = dot(offsets, &strides);
        let last = first + dot(sizes, &strides) - strides.iter().sum::<i64>();
        Some((*dest, first as usize..last as usize + 1))
    }

    /// What the result's lane `index` copies; `None` if it is poison.
    pub fn origin(&self, index: usize) -> Option<Lane> {
        Some(match &self.0 {
            Form::Strided { source, shape, strides, offset } => {
                Lane::new(*source, (offset + dot(&position_of(index as i64, shape), strides)) as usize)
            }
            Form::Patched { dest, shape, patch, sizes, offsets } => {
                let position = position_of(index as i64, shape);
                let inside = position.iter().zip(offsets).zip(sizes).try_fold(0, |lane, ((at, offset), &size)| {
                    (0..size).contains(&(at - offset)).then(|| lane * size + at - offset)
                });
                inside.map_or(Lane::new(*dest, index), |lane| Lane::new(*patch, lane as usize))
            }
            Form::Picked { sources, first_rows, row_lanes, rows } => {
                let row = usize::try_from(rows[index / row_lanes]).ok()?;
                let (source, row) = row.checked_sub(*first_rows).map_or((sources[0], row), |row| (sources[1], row));
                Lane::new(source, row * row_lanes + index % row_lanes)
            }
            Form::Alternating(sources) => Lane::new(sources[index % 2], index / 2),
            Form::Listed(elements) => Lane::new(elements[index], 0),
            Form::Poison => return None,
        })
    }
}

impl Form {
    /// The form of the op's result `number`, which has `shape`.
    fn of(m: &Module, op: Op, number: i64, shape: Shape) -> Option<Form> {
        let source = *m.operands(op).first()?;
        let source_strides = || row_major_strides(&shape_of(m, source));
        let run = |offset, stride| {
            let shape = Shape::from_elem(shape.iter().product(), 1);
            Form::Strided { source, shape, strides: Ints::from_elem(stride, 1), offset }
        };
        Some(match m.kind(op) {
            ShapeCast::KIND => run(0, 1),
            Deinterleave::KIND => run(number, 2),
            ToElements::KIND => run(number, 1),
            Extract::KIND => match Extract(op).static_position(m) {
                position if position.contains(&POISON_INDEX) => Form::Poison,
                position if position.contains(&DYNAMIC) => return None,
                position => run(dot(&position, &source_strides()), 1),
            },
            Broadcast::KIND => LaneMap::broadcast(m, source, shape).0,
            Transpose::KIND => {
                let strides = source_strides();
                let strides = Transpose(op).permutation(m).iter().map(|&dim| strides[dim as usize]).collect();
                Form::Strided { source, shape, strides, offset: 0 }
            }
            ExtractStridedSlice::KIND => {
                let strides = source_strides();
                Form::Strided { source, shape, offset: dot(&ExtractStridedSlice(op).offsets(m), &strides), strides }
            }
            Insert::KIND => match Insert(op).static_position(m) {
                position if position.contains(&POISON_INDEX) => Form::Poison,
                position if position.contains(&DYNAMIC) => return None,
                position => Form::patched(m, op, shape, position),
            },
            InsertStridedSlice::KIND => Form::patched(m, op, shape, InsertStridedSlice(op).offsets(m).into()),
            Shuffle::KIND => Form::Picked {
                sources: [source, m.operand(op, 1)],
                first_rows: *shape_of(m, source).first().unwrap_or(&1) as usize,
                row_lanes: shape[1..].iter().product::<i64>() as usize,
                rows: Shuffle(op).mask(m),
            },
            Interleave::KIND => Form::Alternating([source, m.operand(op, 1)]),
            FromElements::KIND => Form::Listed(Values::from_slice(m.operands(op))),
            _ => return None,
        })
    }

    /// The form of an op that puts its first operand into its second.
    fn patched(m: &Module, op: Op, shape: Shape, mut offsets: Ints) -> Form {
        let patch = m.operand(op, 0);
        let mut sizes = shape_of(m, patch);
        sizes.insert_many(0, std::iter::repeat_n(1, shape.len() - sizes.len()));
        offsets.resize(shape.len(), 0);
        Form::Patched { dest: m.operand(op, 1), shape, patch, sizes, offsets }
    }
}

fn dot(position: &[i64], strides: &[i64]) -> i64 {
    position.iter().zip(strides).map(|(at, stride)| at * stride).sum()
}
