//! Cuts vectors into pieces that the target has: rows, parts of rows, or single lanes.

use std::cell::Cell;
use std::ops::Range;

use spirula_dialects::arith;
use spirula_dialects::gpu;
use spirula_dialects::vector::{Lane, LaneMap, lane_count};
use spirula_ir::prelude::*;

use super::assemble::assemble;
use super::{MAX_PIECES, VectorSupport, constant, scalarize};
use crate::expand::{Retyper, Retyping, Rewritten, retype};

/// Leaves only the vectors and vector accesses that the target has. Buffers must be flat by now.
pub(crate) fn split(m: &mut Module, root: Op, support: &VectorSupport) -> Result<()> {
    if *support != VectorSupport::AnyLength {
        scalarize::scalarize_accesses(m, root);
    }
    retype(m, root, &Split { support: *support, pieces: Cell::new(0) })
}

/// How a vector is cut: each row into pieces of `width` lanes, of which the last may have fewer.
#[derive(Clone, Copy)]
struct Cut {
    lanes: usize,
    row: usize,
    width: usize,
}

impl Cut {
    /// The lanes of each piece.
    fn pieces(self) -> impl Iterator<Item = Range<usize>> {
        (0..self.lanes).step_by(self.row).flat_map(move |row| {
            (row..row + self.row).step_by(self.width).map(move |start| start..(start + self.width).min(row + self.row))
        })
    }

    fn count(self) -> usize {
        self.find(self.lanes).0
    }

    /// The piece that holds a lane, and the lane's number in it.
    fn find(self, lane: usize) -> (usize, usize) {
        let (row, column) = (lane / self.row, lane % self.row);
        (row * self.row.div_ceil(self.width) + column / self.width, column % self.width)
    }
}

struct Split {
    support: VectorSupport,
    /// How many pieces the results so far have.
    pieces: Cell<usize>,
}

impl Retyping for Split {
    fn part_types(&self, m: &mut Module, ty: Type) -> Option<Types> {
        let (cut, element) = (self.cut(m, ty)?, m.element_type(ty));
        let piece_type = |lanes: Range<usize>| {
            if lanes.len() == 1 { element } else { m.vector_type(&[lanes.len() as i64], element) }
        };
        Some(cut.pieces().map(piece_type).collect())
    }

    fn rewrite(&self, cx: &mut Retyper, op: Op) -> Result<Rewritten> {
        self.pieces
            .set(self.pieces.get() + cx.results(op).map(|result| self.cut_of(cx, result).count()).sum::<usize>());
        if self.pieces.get() > MAX_PIECES {
            let message = format!("takes the module's vectors past {MAX_PIECES} pieces on this target");
            return Err(cx.op_error(op, message).help("loop over smaller vectors"));
        }
        if cx.has(op, Traits::ELEMENTWISE) || is_lanewise(cx.kind(op)) {
            repeat_for_pieces(cx, op);
        } else if let Some(constant) = cx.cast::<arith::Constant>(op) {
            self.split_constant(cx, constant)?;
        } else if cx.results(op).get(0).is_some_and(|result| LaneMap::of(cx, result).is_some()) {
            cx.results(op).for_each(|result| self.move_lanes(cx, result));
        } else {
            return Err(cx.op_error(op, "cannot be compiled with a vector of this shape for this target"));
        }
        Ok(Rewritten::Replaced)
    }
}

impl Split {
    /// How values of a type are cut; `None` if they stay whole.
    fn cut(&self, m: &Module, ty: Type) -> Option<Cut> {
        let vector = m.as_vector(ty).filter(|vector| !self.support.has_shape(&vector.shape))?;
        let row = vector.shape.last().map_or(1, |&row| row as usize);
        let width = if let VectorSupport::UpTo(most) = self.support { most.min(row) } else { row };
        Some(Cut { lanes: vector.lanes() as usize, row, width })
    }

    /// As [`Split::cut`], with a value that stays whole as its only piece.
    fn cut_of(&self, m: &Module, value: Value) -> Cut {
        let lanes = lane_count(m, m.ty(value));
        self.cut(m, m.ty(value)).unwrap_or(Cut { lanes, row: lanes, width: lanes })
    }

    fn split_constant(&self, cx: &mut Retyper, op: arith::Constant) -> Result<()> {
        let (result, value) = (op.result(cx), op.value(cx));
        let dense = cx.densify(value, usize::MAX).ok_or_else(|| cx.op_error(op, "has no data"))?;
        let mut pieces = Values::new();
        for (lanes, ty) in self.cut_of(cx, result).pieces().zip(part_types(cx, result)) {
            let same = pieces.last().copied().filter(|&last| dense.is_splat() && cx.ty(last) == ty);
            pieces.push(same.unwrap_or_else(|| {
                let attr = match lanes.len() {
                    1 => cx.scalar_attr(ty, dense.bits(lanes.start)),
                    _ => cx.dense_from_bytes(ty, lanes.flat_map(|lane| dense.element(lane)).copied().collect()),
                };
                constant(cx, attr)
            }));
        }
        cx.define(result, &pieces);
        Ok(())
    }

    /// Defines the result of an op that only moves lanes.
    fn move_lanes(&self, cx: &mut Retyper, result: Value) {
        let map = LaneMap::of(cx, result).expect("the op moves lanes");
        let sources = cx.defining_op(result).map_or(&[][..], |op| cx.operands(op));
        let sources: Vec<_> = sources.iter().take(2).map(|&it| (it, self.cut_of(cx, it), cx.parts(it))).collect();
        // Only the first two operands can be vectors.
        let in_piece = |lane: Lane| {
            sources.iter().find(|source| source.0 == lane.value).map_or(lane, |(_, cut, parts)| {
                let (piece, index) = cut.find(lane.index);
                Lane::new(parts[piece], index)
            })
        };
        let patched = map.patched_lanes().map(|(dest, lanes)| (cx.parts(dest), lanes));
        let (mut pieces, mut previous) = (Values::new(), Vec::new());
        for (lanes, ty) in self.cut_of(cx, result).pieces().zip(part_types(cx, result)) {
            // A chain of inserts costs little if the lanes of untouched pieces are never looked at.
            if let Some((old, patch)) = &patched
                && (lanes.end <= patch.start || lanes.start >= patch.end)
            {
                pieces.push(old[pieces.len()]);
                continue;
            }
            let origins: Vec<Option<Lane>> = lanes.map(|lane| map.origin(lane).map(in_piece)).collect();
            let repeated = pieces.last().copied().filter(|_| origins == previous);
            pieces.push(repeated.unwrap_or_else(|| assemble(cx, &origins, ty)));
            previous = origins;
        }
        cx.define(result, &pieces);
    }
}

/// Whether an op that is not elementwise still treats each lane of a vector by itself.
fn is_lanewise(kind: OpKind) -> bool {
    matches!(kind, gpu::Shuffle::KIND | gpu::Rotate::KIND | gpu::SubgroupBroadcast::KIND | gpu::SubgroupReduce::KIND)
}

/// Copies an op for each piece of its vectors. Scalar operands go to every copy, and scalar results
/// come from the first.
fn repeat_for_pieces(cx: &mut Retyper, op: Op) {
    let operands: Vec<Values> = cx.operands(op).iter().map(|&operand| cx.parts(operand)).collect();
    let types: Vec<Types> = cx.results(op).map(|result| part_types(cx, result)).collect();
    let (def, mut copies) = (cx.def(op), Vec::new());
    for piece in 0..types.iter().map(Types::len).max().unwrap_or(0) {
        let operands: Values = operands.iter().map(|parts| parts[piece % parts.len()]).collect();
        let types: Types = types.iter().map(|types| types[piece % types.len()]).collect();
        let copy = cx.create(def, &operands, &types);
        for slot in 0..cx.slots(op).len() {
            let attr = cx.slot(op, slot);
            cx.set_slot(copy, slot, attr);
        }
        copies.push(copy);
    }
    for (number, (result, types)) in cx.results(op).zip(&types).enumerate() {
        let pieces: Values = copies[..types.len()].iter().map(|&copy| cx.result(copy, number)).collect();
        cx.define(result, &pieces);
    }
}

fn part_types(cx: &mut Retyper, value: Value) -> Types {
    let ty = cx.ty(value);
    cx.part_types(ty)
}
