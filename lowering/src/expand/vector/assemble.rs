//! Builds a scalar or a 1-D vector from lanes of others, with as few ops as it can.

use spirula_dialects::arith::ArithBuild;
use spirula_dialects::vector::{self, Lane, LaneMap, POISON_INDEX, VectorBuild, lane_count};
use spirula_ir::prelude::*;

use super::Support;

/// Turns an op that moves lanes between vectors that stay whole into those that the core has.
pub(super) fn move_lanes(b: &mut Builder, op: Op, support: &Support) -> Result<bool> {
    let stays_whole = |value| b.as_vector(b.ty(value)).is_none_or(|vector| support.vectors.has_shape(&vector.shape));
    if is_core(b, op) || !b.operands(op).iter().copied().chain(b.results(op)).all(stays_whole) {
        return Ok(false);
    }
    let results = b.results(op);
    let assemble_result = |result| {
        let (map, ty) = (LaneMap::of(b, result)?, b.ty(result));
        let origins: Vec<_> = (0..lane_count(b, ty)).map(|lane| map.origin(lane)).collect();
        Some(assemble(b, &origins, ty))
    };
    let results = results.map(assemble_result).collect::<Option<Values>>();
    Ok(results.inspect(|results| b.replace(op, results)).is_some())
}

/// Whether an op moves one scalar into or out of a 1-D vector.
fn is_core(m: &Module, op: Op) -> bool {
    match m.kind(op) {
        vector::Broadcast::KIND => m.as_vector(m.ty(m.operand(op, 0))).is_none(),
        vector::Extract::KIND => matches!(*vector::Extract(op).static_position(m), [at] if at != POISON_INDEX),
        vector::Insert::KIND => matches!(*vector::Insert(op).static_position(m), [at] if at != POISON_INDEX),
        _ => false,
    }
}

/// The value of type `ty` that has these lanes, each of a scalar or a 1-D vector, or else poison.
pub(super) fn assemble(b: &mut Builder, origins: &[Option<Lane>], ty: Type) -> Value {
    // A lane that is poison may be anything.
    let Some(&any) = origins.iter().flatten().next() else { return b.const_zero(ty) };
    let lanes: &[Lane] = &origins.iter().map(|lane| lane.unwrap_or(any)).collect::<Vec<_>>();
    let first = lanes[0];
    let in_place = |value| lanes.iter().enumerate().filter(|&(index, lane)| *lane == Lane::new(value, index)).count();
    if b.ty(first.value) == ty && in_place(first.value) == lanes.len() {
        return first.value;
    }
    if lanes.iter().all(|&lane| lane == first) {
        let scalar = scalar(b, first);
        return b.broadcast(scalar, ty);
    }
    if let Some(sources) = few_vectors(b, lanes) {
        return shuffle_all(b, lanes, &sources);
    }
    let ends = [first.value, lanes[lanes.len() - 1].value];
    let Some(base) = ends.into_iter().find(|&value| b.ty(value) == ty && 2 * in_place(value) >= lanes.len()) else {
        let elements: Values = lanes.iter().map(|&lane| scalar(b, lane)).collect();
        return b.from_elements(&elements, ty);
    };
    let changed = lanes.iter().enumerate().filter(|&(index, lane)| *lane != Lane::new(base, index));
    changed.fold(base, |vector, (index, &lane)| {
        let element = scalar(b, lane);
        b.insert_into(element, vector, &[index as i64])
    })
}

fn scalar(b: &mut Builder, Lane { value, index }: Lane) -> Value {
    if b.as_vector(b.ty(value)).is_none() {
        value
    } else if let Some(list) = b.defined_by::<vector::FromElements>(value) {
        b.operand(list, index)
    } else {
        b.extract(value, &[index as i64])
    }
}

/// The vectors that hold the lanes, if shuffling them beats moving each lane by itself.
fn few_vectors(m: &Module, lanes: &[Lane]) -> Option<Values> {
    // Each source costs a shuffle of the whole result.
    let most = (lanes.len() / 2).clamp(2, 8);
    let mut sources = Values::new();
    for lane in lanes {
        if !sources.contains(&lane.value) {
            m.as_vector(m.ty(lane.value)).filter(|_| sources.len() < most)?;
            sources.push(lane.value);
        }
    }
    Some(sources)
}

/// Shuffles the lanes of each source in turn into their places.
fn shuffle_all(b: &mut Builder, lanes: &[Lane], sources: &[Value]) -> Value {
    let mut done = sources[0];
    let mut mask: Ints = lanes.iter().map(|lane| if lane.value == done { lane.index as i64 } else { 0 }).collect();
    if sources.len() == 1 {
        return b.shuffle(done, done, &mask);
    }
    for &source in &sources[1..] {
        let skipped = lane_count(b, b.ty(done));
        for (entry, lane) in mask.iter_mut().zip(lanes).filter(|(_, lane)| lane.value == source) {
            *entry = (skipped + lane.index) as i64;
        }
        done = b.shuffle(done, source, &mask);
        mask = (0..lanes.len() as i64).collect();
    }
    done
}
