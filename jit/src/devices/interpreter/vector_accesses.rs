//! The ops that read or write a vector's lanes in memory.
//!
//! Each works out where every lane lies, if it takes part. Lanes are checked against the allocation, not the memref.

use std::rc::Rc;

use smallvec::SmallVec;
use spirula_dialects::affine;
use spirula_dialects::eval::signed;
use spirula_dialects::vector::{self, MaskedAccess, positions, shape_of};
use spirula_ir::prelude::*;

use super::accesses::lane_offsets;
use super::datum::{Datum, Lanes, Scalar};
use super::machine::Machine;
use super::steps::Handler;
use super::vectors::lane_at;
use super::views::View;

pub(super) fn handler(kind: OpKind) -> Option<Handler> {
    Some(match kind {
        vector::Load::KIND | affine::VectorLoad::KIND => |machine, op| {
            let (view, places) = box_of(machine, op, 0, machine.m.result(op, 0))?;
            machine.load_lanes(op, &view, &places, |_| Scalar::default())
        },
        vector::Store::KIND | affine::VectorStore::KIND => |machine, op| {
            let (view, places) = box_of(machine, op, 1, machine.m.operand(op, 0))?;
            machine.store_lanes(op, &view, &places, machine.m.operand(op, 0))
        },
        vector::MaskedLoad::KIND | vector::ExpandLoad::KIND | vector::Gather::KIND => masked,
        vector::MaskedStore::KIND | vector::CompressStore::KIND | vector::Scatter::KIND => masked,
        vector::TransferRead::KIND => transfer_read,
        vector::TransferWrite::KIND => transfer_write,
        _ => return None,
    })
}

/// The position of each lane that takes part.
type LanePositions = SmallVec<[Option<i64>; 16]>;

impl Machine<'_> {
    fn load_lanes(
        &mut self,
        op: Op,
        view: &View,
        places: &LanePositions,
        absent: impl Fn(usize) -> Scalar,
    ) -> Result<()> {
        let mut lanes = Lanes::new();
        for (lane, &place) in places.iter().enumerate() {
            lanes.push(place.map_or_else(|| Ok(absent(lane)), |position| self.load_lane(op, view, position))?);
        }
        self.finish_lanes(op, &lanes)
    }

    /// Stores to a memref, or gives `op` the changed tensor as its result.
    fn store_into(&mut self, op: Op, base: Value, places: &LanePositions, value: Value) -> Result<()> {
        let view = self.destination(op, base)?;
        self.store_lanes(op, &view, places, value)?;
        self.set_all(self.m.results(op), [Datum::MemRef(view)]);
        Ok(())
    }

    fn store_lanes(&self, op: Op, view: &View, places: &LanePositions, value: Value) -> Result<()> {
        let mut lanes = places.iter().zip(self.get(value).lanes());
        lanes.try_for_each(|(place, &lane)| place.map_or(Ok(()), |position| self.store(op, view, position, lane)))
    }
}

/// Where the lanes of `value` lie if they fill a box of elements that starts at the position `first`.
fn box_places(m: &Module, base: Value, view: &View, first: i64, value: Value) -> LanePositions {
    if m.as_vector(m.element_type(m.ty(base))).is_some() {
        return lane_offsets(m, m.ty(value)).into_iter().map(|offset| Some(first.wrapping_add(offset))).collect();
    }
    let strides = view.strides.iter().rev().copied().chain(std::iter::repeat(1));
    let mut places = LanePositions::from_elem(Some(first), 1);
    // From the innermost dimension out, each repeats the box so far.
    for (&size, stride) in shape_of(m, value).iter().rev().zip(strides) {
        for earlier in 0..places.len() * (size as usize - 1) {
            places.push(places[earlier].map(|position| position.wrapping_add(stride)));
        }
    }
    places
}

/// The memref that is operand `at` of a plain load or store, and the places of the lanes of `value`.
fn box_of(machine: &Machine, op: Op, at: usize, value: Value) -> Result<(Rc<View>, LanePositions)> {
    let (view, first) = machine.first_element(op, at)?;
    let places = box_places(machine.m, machine.m.operand(op, at), &view, first, value);
    Ok((view, places))
}

fn masked(machine: &mut Machine, op: Op) -> Result<()> {
    let m = machine.m;
    let MaskedAccess { base, start, distances, mask, lanes } = MaskedAccess::of(m, op);
    let view = machine.view(op, base)?;
    let first = view.position(&machine.indices(op, &start)?);
    let (own, outer) = (machine.active_lanes(op, mask)?, machine.outer_mask(op)?);
    let mut places = box_places(m, base, &view, first, lanes);
    let along_row =
        |distance: i64| first.wrapping_add(distance.wrapping_mul(view.strides.last().copied().unwrap_or(1)));
    let mut packed = (0..).map(along_row);
    for (lane, place) in places.iter_mut().enumerate() {
        *place = match (distances, m.kind(op)) {
            _ if !own[lane] || outer.as_ref().is_some_and(|outer| !outer[lane]) => None,
            (Some(distances), _) => {
                let distance = machine.defined(op, machine.get(distances).lanes()[lane], "an address")?;
                Some(along_row(signed(distance, machine.number(op, distances)?.width()) as i64))
            }
            (_, vector::ExpandLoad::KIND | vector::CompressStore::KIND) => packed.next(),
            _ => *place,
        };
    }
    if m.has(op, Traits::WRITES) {
        return machine.store_into(op, base, &places, lanes);
    }
    let others = machine.get(lanes).clone();
    machine.load_lanes(op, &view, &places, |lane| others.lanes()[lane])
}

/// What reading and writing transfers share.
struct Transfer {
    base: Value,
    indices: Values,
    map: AffineMap,
    in_bounds: Vec<bool>,
    mask: Option<Value>,
    vector: Value,
}

impl Transfer {
    /// The memref, the place of each lane, and for each whether the masks let it through.
    fn places(&self, machine: &Machine, op: Op) -> Result<(Rc<View>, LanePositions, Vec<bool>)> {
        let m = machine.m;
        let (view, start) = (machine.view(op, self.base)?, machine.indices(op, &self.indices)?);
        let (shape, within) = (shape_of(m, self.vector), lane_offsets(m, m.element_type(m.ty(self.base))));
        let masks = [self.mask.map(|mask| machine.active_lanes(op, mask)).transpose()?, machine.outer_mask(op)?];
        // A mask has the vector's dimensions in the memref's order, without those that are broadcast.
        let mut moving: Vec<(usize, usize)> =
            self.map.results.iter().enumerate().filter_map(|(own, it)| Some((it.as_dim()? as usize, own))).collect();
        moving.sort_unstable();
        let mask_shape: Ints = moving.iter().map(|&(_, own)| shape[own]).collect();

        let (mut places, mut active) = (LanePositions::new(), Vec::new());
        for point in positions(&shape[..self.map.results.len()]) {
            let mut indices = start.clone();
            moving.iter().for_each(|&(dim, own)| indices[dim] = indices[dim].wrapping_add(point[own]));
            let is_inside =
                moving.iter().all(|&(dim, own)| self.in_bounds[own] || (0..view.sizes[dim]).contains(&indices[dim]));
            let bit = lane_at(&mask_shape, moving.iter().map(|&(_, own)| point[own]));
            let is_active = masks.iter().flatten().all(|mask| mask[bit]);
            places.extend(
                within
                    .iter()
                    .map(|&offset| (is_inside && is_active).then(|| view.position(&indices).wrapping_add(offset))),
            );
            active.resize(places.len(), is_active);
        }
        Ok((view, places, active))
    }
}

fn transfer_read(machine: &mut Machine, op: Op) -> Result<()> {
    let (m, read) = (machine.m, vector::TransferRead(op));
    let (map, in_bounds) = (read.permutation_map(m), read.in_bounds(m));
    let transfer = Transfer {
        base: read.base(m),
        indices: read.indices(m),
        map,
        in_bounds,
        mask: read.mask(m),
        vector: read.vector(m),
    };
    let (view, places, active) = transfer.places(machine, op)?;
    let (padding, passed) = (machine.get(read.padding(m)).clone(), machine.outer_passthru(op));
    machine.load_lanes(op, &view, &places, |lane| match &passed {
        Some(passed) if !active[lane] => passed.lanes()[lane],
        _ => padding.lanes()[lane % padding.lanes().len()],
    })
}

fn transfer_write(machine: &mut Machine, op: Op) -> Result<()> {
    let (m, write) = (machine.m, vector::TransferWrite(op));
    let (map, in_bounds, vector) = (write.permutation_map(m), write.in_bounds(m), write.value_to_store(m));
    let transfer =
        Transfer { base: write.base(m), indices: write.indices(m), map, in_bounds, mask: write.mask(m), vector };
    let places = transfer.places(machine, op)?.1;
    machine.store_into(op, write.base(m), &places, vector)
}
