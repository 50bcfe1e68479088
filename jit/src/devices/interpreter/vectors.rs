//! The ops of `vector` that move and combine lanes. Floats are combined in the order of their lanes.

use spirula_dialects::eval::{Cast, Evaluator, FloatOp, Operation};
use spirula_dialects::shapes;
use spirula_dialects::vector::{self, CombiningKind, LaneMap, lane_count, positions, shape_of};
use spirula_ir::prelude::*;

use super::datum::{Datum, Scalar};
use super::machine::Machine;
use super::steps::Handler;

pub(super) fn handler(kind: OpKind) -> Option<Handler> {
    Some(match kind {
        vector::Broadcast::KIND
        | vector::Shuffle::KIND
        | vector::Interleave::KIND
        | vector::Deinterleave::KIND
        | vector::Transpose::KIND
        | vector::ShapeCast::KIND
        | vector::FromElements::KIND
        | vector::ToElements::KIND
        | vector::ExtractStridedSlice::KIND
        | vector::InsertStridedSlice::KIND => rearrange,
        vector::Extract::KIND | vector::Insert::KIND => extract_or_insert,
        vector::BitCast::KIND => bitcast,
        vector::Step::KIND => |machine, op| {
            let count = lane_count(machine.m, machine.m.ty(machine.m.result(op, 0))) as i64;
            machine.finish_lanes(op, &(0..count).map(Scalar::index).collect::<Vec<_>>())
        },
        vector::ConstantMask::KIND => {
            |machine, op| box_mask(machine, op, &vector::ConstantMask(op).mask_dim_sizes(machine.m))
        }
        vector::CreateMask::KIND => |machine, op| box_mask(machine, op, &machine.indices(op, machine.m.operands(op))?),
        vector::Fma::KIND => fma,
        vector::Reduction::KIND | vector::MultiDimReduction::KIND => reduce,
        vector::Scan::KIND => scan,
        vector::OuterProduct::KIND => outer_product,
        vector::Contraction::KIND => contract,
        _ => return None,
    })
}

/// The number of the lane at `position` in a vector of `shape`.
pub(super) fn lane_at(shape: &[i64], position: impl IntoIterator<Item = i64>) -> usize {
    shape.iter().zip(position).fold(0, |lane, (&size, at)| lane * size + at) as usize
}

impl Machine<'_> {
    fn lanes(&self, value: Value) -> Vec<Scalar> {
        self.get(value).lanes().to_vec()
    }

    pub(super) fn active_lanes(&self, op: Op, mask: Value) -> Result<Vec<bool>> {
        self.get(mask).lanes().iter().map(|&lane| Ok(self.defined(op, lane, "a mask")? != 0)).collect()
    }

    fn masking_op(&self, op: Op) -> Option<vector::Mask> {
        self.m.cast(self.m.parent_op(op)?)
    }

    /// The mask of the `vector.mask` around `op`, if there is one.
    pub(super) fn outer_mask(&self, op: Op) -> Result<Option<Vec<bool>>> {
        self.masking_op(op).map(|masking| self.active_lanes(op, masking.mask(self.m))).transpose()
    }

    /// What the `vector.mask` around `op` gives for the lanes that it turns off.
    pub(super) fn outer_passthru(&self, op: Op) -> Option<Datum> {
        Some(self.get(self.masking_op(op)?.passthru(self.m)?).clone())
    }

    /// Combines two lanes of the type that the first result of `op` has.
    fn join(&mut self, op: Op, kind: CombiningKind, sides: [Scalar; 2]) -> Result<Scalar> {
        let result = self.m.result(op, 0);
        let operation = kind
            .operation(self.m, self.m.ty(result))
            .ok_or_else(|| self.m.op_error(op, "cannot combine lanes of this type"))?;
        self.combine(op, operation, result, &sides)
    }
}

fn rearrange(machine: &mut Machine, op: Op) -> Result<()> {
    let m = machine.m;
    for result in m.results(op) {
        let map = LaneMap::of(m, result).ok_or_else(|| m.op_error(op, "cannot be interpreted on these vectors"))?;
        let lane = |index| match map.origin(index) {
            Some(origin) => machine.get(origin.value).lanes()[origin.index],
            None => machine.poison(op, "a lane that this op leaves open"),
        };
        let lanes: Vec<_> = (0..lane_count(m, m.ty(result))).map(lane).collect();
        machine.set_lanes(result, &lanes);
    }
    Ok(())
}

fn extract_or_insert(machine: &mut Machine, op: Op) -> Result<()> {
    let m = machine.m;
    let at = usize::from(m.is::<vector::Insert>(op));
    let (whole, statics) =
        (m.operand(op, at), m.slot_value::<DenseI64ArrayAttr>(op, 0).expect("the op has a position"));
    let (shape, position) =
        (shape_of(m, whole), machine.numbers(op, &shapes::mixed(&statics, &m.operands(op)[at + 1..]))?);
    if !position.iter().zip(&shape).all(|(at, &size)| (0..size).contains(at)) {
        let poison = machine.poison(op, "a position outside the vector");
        return machine.finish_lanes(op, &vec![poison; lane_count(m, m.ty(m.result(op, 0)))]);
    }
    let count = shape[position.len()..].iter().product::<i64>() as usize;
    let (start, mut lanes) = (lane_at(&shape, position) * count, machine.lanes(whole));
    if at == 0 {
        return machine.finish_lanes(op, &lanes[start..start + count]);
    }
    lanes[start..start + count].copy_from_slice(machine.get(m.operand(op, 0)).lanes());
    machine.finish_lanes(op, &lanes)
}

/// The lanes are one string of bits, lowest first.
fn bitcast(machine: &mut Machine, op: Op) -> Result<()> {
    let (source, result) = (machine.m.operand(op, 0), machine.m.result(op, 0));
    let (from, to) = (machine.number(op, source)?.width() as usize, machine.number(op, result)?.width() as usize);
    let mut lanes = vec![Scalar::default(); lane_count(machine.m, machine.m.ty(result))];
    let old = machine.get(source).lanes();
    for bit in 0..old.len() * from {
        let (old, new) = (old[bit / from], &mut lanes[bit / to]);
        *new =
            Scalar { bits: new.bits | (old.bits >> (bit % from) & 1) << (bit % to), poison: new.poison.or(old.poison) };
    }
    machine.finish_lanes(op, &lanes)
}

fn box_mask(machine: &mut Machine, op: Op, sizes: &[i64]) -> Result<()> {
    let is_set = |lane: Ints| sizes.iter().enumerate().all(|(dim, &size)| lane.get(dim).copied().unwrap_or(0) < size);
    let lanes: Vec<_> = positions(&shape_of(machine.m, machine.m.result(op, 0))).map(is_set).map(Scalar::new).collect();
    machine.finish_lanes(op, &lanes)
}

fn fma(machine: &mut Machine, op: Op) -> Result<()> {
    let [a, b, mut sums] = [0, 1, 2].map(|at| machine.lanes(machine.m.operand(op, at)));
    for (lane, sum) in sums.iter_mut().enumerate() {
        *sum = machine.combine(op, FloatOp::Fma.into(), machine.m.result(op, 0), &[a[lane], b[lane], *sum])?;
    }
    machine.finish_lanes(op, &sums)
}

fn reduce(machine: &mut Machine, op: Op) -> Result<()> {
    let m = machine.m;
    let (source, result) = (m.operand(op, 0), m.result(op, 0));
    let kind = m.attr_value::<CombiningKind>(op, key!("kind")).expect("the op has a kind");
    let reduced = m.cast::<vector::MultiDimReduction>(op).map(|it| it.reduction_dims(m));
    let mut totals = match m.operands(op).get(1) {
        Some(&acc) => machine.lanes(acc),
        None => {
            let neutral = kind
                .operation(m, m.ty(result))
                .zip(machine.number(op, result).ok())
                .and_then(|(it, number)| it.neutral(number));
            vec![Scalar::new(neutral.ok_or_else(|| m.op_error(op, "has no neutral value"))?)]
        }
    };
    let (lanes, mask, shape) = (machine.lanes(source), machine.outer_mask(op)?, shape_of(m, result));
    for (lane, position) in
        positions(&shape_of(m, source)).enumerate().filter(|(lane, _)| mask.as_ref().is_none_or(|mask| mask[*lane]))
    {
        let is_kept = |dim: usize| reduced.as_ref().is_some_and(|reduced| !reduced.contains(&(dim as i64)));
        let total =
            &mut totals[lane_at(&shape, (0..position.len()).filter(|&dim| is_kept(dim)).map(|dim| position[dim]))];
        *total = machine.join(op, kind, [*total, lanes[lane]])?;
    }
    machine.finish_lanes(op, &totals)
}

fn scan(machine: &mut Machine, op: Op) -> Result<()> {
    let (m, scan) = (machine.m, vector::Scan(op));
    let (along, kind, others) = (scan.reduction_dim(m) as usize, scan.kind(m), shape_of(m, scan.initial_value(m)));
    let (mut lanes, mut previous) = (machine.lanes(scan.source(m)), machine.lanes(scan.initial_value(m)));
    let mut totals = previous.clone();
    for (lane, mut position) in lanes.iter_mut().zip(positions(&shape_of(m, scan.source(m)))) {
        let is_first = position.remove(along) == 0;
        let row = lane_at(&others, position);
        let next = if scan.inclusive(m) { *lane } else { std::mem::replace(&mut previous[row], *lane) };
        totals[row] = if is_first { next } else { machine.join(op, kind, [totals[row], next])? };
        *lane = totals[row];
    }
    machine.set_lanes(scan.accumulated_value(m), &totals);
    machine.finish_lanes(op, &lanes)
}

fn outer_product(machine: &mut Machine, op: Op) -> Result<()> {
    let (m, product) = (machine.m, vector::OuterProduct(op));
    let (lhs, rhs, acc) =
        (machine.lanes(product.lhs(m)), machine.lanes(product.rhs(m)), product.acc(m).map(|acc| machine.lanes(acc)));
    let (kind, result, mask) = (product.kind(m), product.result(m), machine.outer_mask(op)?);
    let is_fused = kind == CombiningKind::Add && m.is_float(m.element_type(m.ty(result)));
    let lane = |lane: usize| {
        let (a, b) = (lhs[lane / rhs.len()], rhs[lane % rhs.len()]);
        let product = machine.join(op, CombiningKind::Mul, [a, b])?;
        match acc.as_ref().map(|acc| acc[lane]) {
            None => Ok(product),
            Some(acc) if mask.as_ref().is_some_and(|mask| !mask[lane]) => Ok(acc),
            Some(acc) if is_fused => machine.combine(op, FloatOp::Fma.into(), result, &[a, b, acc]),
            Some(acc) => machine.join(op, kind, [acc, product]),
        }
    };
    let lanes: Vec<_> = (0..lhs.len() * rhs.len()).map(lane).collect::<Result<_>>()?;
    machine.finish_lanes(op, &lanes)
}

/// The lanes of a contraction's operand, in the type of its result.
fn widened(machine: &mut Machine, op: Op, operand: Value) -> Result<Vec<Scalar>> {
    let (from, to) = (machine.number(op, operand)?, machine.number(op, machine.m.result(op, 0))?);
    let extension =
        Evaluator::new(Operation::Cast(if to.format().is_some() { Cast::ExtF } else { Cast::ExtS }), from, to);
    machine.lanes(operand).into_iter().map(|lane| machine.evaluate(op, &extension, &[lane])).collect()
}

fn contract(machine: &mut Machine, op: Op) -> Result<()> {
    let (m, contraction) = (machine.m, vector::Contraction(op));
    let (lhs, rhs) = (widened(machine, op, contraction.lhs(m))?, widened(machine, op, contraction.rhs(m))?);
    let (mut totals, mask) = (machine.lanes(contraction.acc(m)), machine.outer_mask(op)?);
    let (shapes, iterators) = ([0, 1, 2].map(|at| shape_of(m, m.operand(op, at))), contraction.iterators(m));
    for (_, point) in positions(&contraction.iteration_shape(m))
        .enumerate()
        .filter(|(lane, _)| mask.as_ref().is_none_or(|mask| mask[*lane]))
    {
        let [a, b, total] =
            [0, 1, 2].map(|at| lane_at(&shapes[at], iterators[at].iter().map(|&iterator| point[iterator])));
        let product = machine.join(op, CombiningKind::Mul, [lhs[a], rhs[b]])?;
        totals[total] = machine.join(op, contraction.kind(m), [totals[total], product])?;
        machine.poll(op)?;
    }
    machine.finish_lanes(op, &totals)
}
