//! Folds and canonical forms of the ops that move lanes. Most follow from the op's [`LaneMap`].

use spirula_ir::prelude::*;

use super::shape::*;
use super::*;
use crate::shapes::row_major_strides;
use crate::ub;

/// Folding looks at each lane, so it leaves larger vectors alone unless their lanes are all equal.
const MAX_FOLDED_LANES: usize = 1024;

/// How many ops one fold of `vector.extract` looks through.
const MAX_TRACE: usize = 64;

/// The scalar that every lane of a value is, if a broadcast says so.
fn splat_source(m: &Module, value: Value) -> Option<Value> {
    let source = m.defined_by::<Broadcast>(value).map_or(value, |broadcast| broadcast.source(m));
    (!is_vector(m, source)).then_some(source)
}

/// The operands that supply an op's lanes, as opposed to positions.
fn lane_sources(m: &Module, op: Op) -> &[Value] {
    match m.kind(op) {
        Extract::KIND => &m.operands(op)[..1],
        Insert::KIND => &m.operands(op)[..2],
        _ => m.operands(op),
    }
}

/// What all of `values` give, if they give the same.
fn common<T: PartialEq>(values: &[Value], get: impl Fn(Value) -> Option<T>) -> Option<T> {
    let first = get(*values.first()?)?;
    values[1..].iter().all(|&value| get(value).as_ref() == Some(&first)).then_some(first)
}

/// The bits of a lane of a constant.
fn constant_lane(m: &Module, lane: Lane) -> Option<u128> {
    let attr = m.constant(lane.value)?;
    let fits = m.bit_width(element_of(m, lane.value))? <= 128;
    m.scalar_bits(attr).or_else(|| m.as_dense(attr).filter(|_| fits).map(|dense| dense.bits(lane.index)))
}

/// The first of the lanes that `origin` gives for `0..count`, if the rest follow it in order.
fn run_of(count: usize, origin: impl Fn(usize) -> Option<Lane>) -> Option<Lane> {
    let first = origin(0).filter(|_| count <= MAX_FOLDED_LANES)?;
    (1..count).all(|index| origin(index) == Some(Lane::new(first.value, first.index + index))).then_some(first)
}

/// Folds an op that moves lanes to a constant, or to a value that has the same lanes already.
pub(super) fn rearrangement(m: &mut Module, op: Op) -> Option<Folded> {
    let (result, sources) = (m.result(op, 0), lane_sources(m, op));
    let ty = m.ty(result);
    if let Some(bits) = common(sources, |source| m.splat_bits(m.constant(source)?)) {
        return Some(m.splat_attr(ty, bits).into());
    }
    if sources.iter().all(|&source| ub::is_poison(m, source)) {
        return m.constant(sources[0]).map(Folded::from);
    }
    let (map, count) = (LaneMap::of(m, result)?, lane_count(m, ty));
    let earlier = |index| {
        let lane = map.origin(index)?;
        LaneMap::of(m, lane.value).map_or(Some(lane), |map| map.origin(lane.index))
    };
    let is_whole = |first: &Lane| m.ty(first.value) == ty;
    let same = run_of(count, |index| map.origin(index)).filter(is_whole);
    if let Some(first) = same.or_else(|| run_of(count, earlier).filter(is_whole)) {
        return Some(first.value.into());
    }
    if count > MAX_FOLDED_LANES {
        return None;
    }
    let bits: Vec<u128> = (0..count).map(|index| constant_lane(m, map.origin(index)?)).collect::<Option<_>>()?;
    Some(if m.is_scalar(ty) { m.scalar_attr(ty, bits[0]) } else { m.dense_attr(ty, bits) }.into())
}

/// Turns an op whose lanes repeat one scalar or one vector into a broadcast of that.
pub(super) fn make_broadcast(b: &mut Builder, op: Op) -> bool {
    let scalar = common(lane_sources(b, op), |source| splat_source(b, source));
    let Some(source) = scalar.or_else(|| repeated_vector(b, op)) else { return false };
    let ty = b.ty(b.result(op, 0));
    let repeated = b.broadcast(source, ty);
    b.replace(op, &[repeated]);
    true
}

/// What an op's result is a broadcast of, if the op rearranges a broadcast or inserts every lane.
fn repeated_vector(m: &Module, op: Op) -> Option<Value> {
    let (result, first) = (m.result(op, 0), m.operand(op, 0));
    let earlier = m.defined_by::<Broadcast>(first).filter(|_| !m.is::<Insert>(op));
    let source = earlier.map(|earlier| earlier.source(m)).or(m.is::<Insert>(op).then_some(first))?;
    let (shape, count) = (shape_of(m, result), lane_count(m, m.ty(result)));
    if count > MAX_FOLDED_LANES || !is_vector(m, result) || !can_stretch(&dims(m, source), &dims(m, result)) {
        return None;
    }
    let (map, wanted) = (LaneMap::of(m, result)?, LaneMap::broadcast(m, source, shape));
    let through = if earlier.is_some() { Some(LaneMap::of(m, first)?) } else { None };
    let origin = |index| match (map.origin(index)?, &through) {
        (lane, Some(through)) if lane.value == first => through.origin(lane.index),
        (lane, _) => Some(lane),
    };
    (0..count).all(|index| origin(index) == wanted.origin(index)).then_some(source)
}

/// Folds an op of one operand that two in a row do as one.
fn skip_same_kind(m: &mut Module, op: Op) -> Option<Folded> {
    let source = m.operand(op, 0);
    if m.ty(source) == m.ty(m.result(op, 0)) {
        return Some(source.into());
    }
    let earlier = m.defining_op(source).filter(|&earlier| m.kind(earlier) == m.kind(op))?;
    m.set_operand(op, 0, m.operand(earlier, 0));
    Some(Folded::InPlace)
}

pub(super) fn broadcast(m: &mut Module, op: Op) -> Option<Folded> {
    // A constant that is not a splat stays small by staying as it is.
    let source = m.constant(m.operand(op, 0));
    let is_uniform = source.is_some_and(|attr| m.as_dense(attr).is_none_or(|dense| dense.is_splat()));
    skip_same_kind(m, op).or_else(|| is_uniform.then(|| rearrangement(m, op))?)
}

pub(super) fn shape_cast(m: &mut Module, op: Op) -> Option<Folded> {
    skip_same_kind(m, op).or_else(|| rearrangement(m, op))
}

pub(super) fn bitcast(m: &mut Module, op: BitCast) -> Option<Folded> {
    skip_same_kind(m, op.0).or_else(|| {
        let (bits, ty) = (m.splat_bits(m.constant(op.source(m))?)?, m.ty(op.result(m)));
        let [from, to] = [op.source(m), op.result(m)].map(|value| m.bit_width(element_of(m, value)));
        let (from, to) = (from.filter(|&from| from > 0)?, to.filter(|&to| to <= 128)?);
        let repeated = (0..to / from).fold(0, |all, part| all | bits << (part * from));
        to.is_multiple_of(from).then(|| m.splat_attr(ty, repeated).into())
    })
}

pub(super) fn transpose(m: &mut Module, op: Transpose) -> Option<Folded> {
    let permutation = op.permutation(m);
    if permutation.is_sorted() {
        return Some(op.vector(m).into());
    }
    let Some(earlier) = m.defined_by::<Transpose>(op.vector(m)) else { return rearrangement(m, op.0) };
    let first = earlier.permutation(m);
    let both: Ints = permutation.iter().map(|&dim| first[dim as usize]).collect();
    let both = m.dense_array(Type::I64, &both);
    m.set_attr(op, key!("permutation"), both);
    m.set_operand(op, 0, earlier.vector(m));
    Some(Folded::InPlace)
}

pub(super) fn to_elements(m: &mut Module, op: ToElements) -> Option<Folded> {
    let map = LaneMap::of(m, op.source(m))?;
    let scalar = |index| map.origin(index).filter(|lane| !is_vector(m, lane.value)).map(|lane| lane.value.into());
    (0..m.results(op).len()).map(scalar).collect::<Option<_>>().map(Folded::Many)
}

/// Gives `vector.extract` or `vector.insert` a position, and these operands before it.
fn set_position(m: &mut Module, op: Op, sources: &[Value], position: &[i64], dynamic: &[Value]) -> Folded {
    let position = m.dense_array(Type::I64, position);
    m.set_attr(op, key!("static_position"), position);
    m.set_operands(op, &sources.iter().chain(dynamic).copied().collect::<Values>());
    Folded::InPlace
}

/// Moves the constants among an op's dynamic positions, if in range, into its static ones.
fn constant_position(m: &mut Module, op: Op, mut position: Ints) -> Option<Folded> {
    let sources = Values::from_slice(lane_sources(m, op));
    let (shape, given) = (shape_of(m, *sources.last()?), &m.operands(op)[sources.len()..]);
    let mut dynamic = Values::new();
    for ((at, size), &value) in position.iter_mut().zip(shape).filter(|(at, _)| **at == DYNAMIC).zip(given) {
        match m.constant_int(value).filter(|constant| (0..size).contains(constant)) {
            Some(constant) => *at = constant,
            None => dynamic.push(value),
        }
    }
    (dynamic.len() < given.len()).then(|| set_position(m, op, &sources, &position, &dynamic))
}

pub(super) fn extract(m: &mut Module, op: Extract) -> Option<Folded> {
    let result = op.result(m);
    if let Some(scalar) = splat_source(m, op.source(m)).filter(|&scalar| m.ty(scalar) == m.ty(result)) {
        return Some(scalar.into());
    }
    constant_position(m, op.0, op.static_position(m))
        .or_else(|| rearrangement(m, op.0))
        .or_else(|| trace_extract(m, op))
}

/// Follows the extracted lanes back through the ops that moved them, while they stay together.
fn trace_extract(m: &mut Module, op: Extract) -> Option<Folded> {
    let result = op.result(m);
    let (ty, inner) = (m.ty(result), shape_of(m, result));
    let count = lane_count(m, ty);
    let mut first = LaneMap::of(m, result)?.origin(0)?;
    let mut earliest = None;
    for step in 0.. {
        // Moving part of the way would start another fold, and so walk a chain of any length.
        if step == MAX_TRACE {
            return None;
        }
        let map = LaneMap::of(m, first.value);
        let Some(run) = map.and_then(|map| run_of(count, |index| map.origin(first.index + index))) else { break };
        first = run;
        if m.ty(run.value) == ty {
            return Some(run.value.into());
        }
        if is_vector(m, run.value) && shape_of(m, run.value).ends_with(&inner) && run.index.is_multiple_of(count) {
            earliest = Some(run);
        }
    }
    let Lane { value, index } = earliest?;
    let shape = shape_of(m, value);
    let position = position_of((index / count) as i64, &shape[..shape.len() - inner.len()]);
    Some(set_position(m, op.0, &[value], &position, &[]))
}

pub(super) fn insert(m: &mut Module, op: Insert) -> Option<Folded> {
    let position = op.static_position(m);
    let overwritten = m.defined_by::<Insert>(op.dest(m)).filter(|earlier| {
        earlier.static_position(m) == position && earlier.dynamic_position(m) == op.dynamic_position(m)
    });
    if let Some(earlier) = overwritten {
        m.set_operand(op, 1, earlier.dest(m));
        return Some(Folded::InPlace);
    }
    constant_position(m, op.0, position).or_else(|| rearrangement(m, op.0))
}

/// Turns a chain of inserts that sets every lane into one `vector.from_elements`.
pub(super) fn collect_inserts(b: &mut Builder, op: Insert) -> bool {
    let result = op.result(b);
    let (ty, strides) = (b.ty(result), row_major_strides(&shape_of(b, result)));
    let continues = b.has_one_use(result) && b.users(result).all(|user| b.is::<Insert>(user));
    if continues || lane_count(b, ty) > MAX_FOLDED_LANES || !(FIXED_VECTOR.accepts)(b, ty) {
        return make_broadcast(b, op.0);
    }
    let mut lanes = vec![None; lane_count(b, ty)];
    let earlier = |link: &Insert| b.defined_by::<Insert>(link.dest(b)).filter(|_| b.has_one_use(link.dest(b)));
    for link in std::iter::successors(Some(op), earlier) {
        let position = link.static_position(b);
        if position.len() < strides.len() || position.iter().any(|&at| at < 0) {
            break;
        }
        let lane: i64 = position.iter().zip(&strides).map(|(at, stride)| at * stride).sum();
        lanes[lane as usize].get_or_insert(link.value_to_store(b));
    }
    let Some(elements) = lanes.into_iter().collect::<Option<Values>>() else { return make_broadcast(b, op.0) };
    let vector = b.from_elements(&elements, ty);
    b.replace(op, &[vector]);
    true
}
