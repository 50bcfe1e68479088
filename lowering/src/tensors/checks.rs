//! `add-shape-checks`: checks each op on tensors, and each structured op, once before it runs.
//!
//! ```text
//! %c = linalg.add ins(%a, %b : tensor<?xf32>, ...)     rt.check (size of %b) == (size of %a), shape
//!                                                      %c = linalg.add ins(%a, %b : ...)
//! ```
//!
//! What passes these checks stays in bounds, so the loops of a structured op need none. They are
//! added before ops are fused or dropped, and so each names the op that the program has.

use spirula_dialects::arith::{ArithBuild, CmpIPredicate, MulSIExtended};
use spirula_dialects::eval::{IntOp, Operation};
use spirula_dialects::linalg::Structured;
use spirula_dialects::rt::{Fault, RtBuild};
use spirula_dialects::scf;
use spirula_dialects::scf::ScfBuild;
use spirula_dialects::shapes::{self, MAX_SIZE, Mixed, Slice};
use spirula_dialects::tensor::{self, TensorBuild};
use spirula_ir::prelude::*;

use super::generic::{LinearIndex, ranges};

pub(super) fn add_shape_checks(m: &mut Module, root: Op) -> Result<()> {
    m.try_walk(root, |m, op| {
        let place = m.parent_op(op).filter(|&parent| m.is::<scf::InParallel>(parent)).unwrap_or(op);
        let b = &mut Builder::new(m, Point::Before(place), m.loc(op));
        match b.kind(op) {
            tensor::Extract::KIND => check_indices(b, op, 0),
            tensor::Insert::KIND => check_indices(b, op, 1),
            tensor::ExtractSlice::KIND => check_slice(b, op, b.operand(op, 0)),
            tensor::InsertSlice::KIND | tensor::ParallelInsertSlice::KIND => check_insertion(b, op),
            tensor::Empty::KIND => Values::from(b.operands(op)).into_iter().for_each(|size| check_size(b, size)),
            tensor::Dim::KIND => check_dimension(b, op),
            tensor::Cast::KIND => check_cast(b, op),
            tensor::ExpandShape::KIND => check_expansion(b, tensor::ExpandShape(op)),
            tensor::Reshape::KIND => check_reshape(b, op),
            _ => return Structured::of(b, op).map_or(Ok(()), |form| check_structured(b, &form)),
        }
        Ok(())
    })
}

fn check_equal(b: &mut Builder, fault: Fault, found: Mixed, needed: Mixed, dim: usize) {
    if found != needed {
        let [found, needed, dim] = [found, needed, Mixed::Static(dim as i64)].map(|it| it.value(b));
        let agree = b.cmpi(CmpIPredicate::Eq, found, needed);
        b.check(agree, fault, &[found, needed, dim]);
    }
}

fn check_size(b: &mut Builder, size: Value) {
    let fits = b.with_const(CmpIPredicate::Ule, size, MAX_SIZE);
    b.check(fits, Fault::AllocationSize, &[size]);
}

/// The operand at `position` is a tensor, and those after it are its indices.
fn check_indices(b: &mut Builder, op: Op, position: usize) {
    let operands = Values::from(&b.operands(op)[position..]);
    for (dim, &index) in operands[1..].iter().enumerate() {
        let (size, dim) = (b.size(operands[0], dim).value(b), b.const_index(dim as i64));
        let is_inside = b.cmpi(CmpIPredicate::Ult, index, size);
        b.check(is_inside, Fault::Index, &[index, size, dim]);
    }
}

/// `start + steps * stride`, and whether that is an index below `size` with nothing having overflowed.
/// `start` must be such an index for the answer to hold.
fn reach(b: &mut Builder, start: Value, steps: Value, stride: Value, size: Value) -> (Value, Value) {
    let (distance, is_exact) = match b.constant_int(stride) {
        Some(stride) => {
            let most = i64::MAX / 2 / stride.saturating_abs().max(1);
            (b.mul_const(steps, stride), b.with_const(CmpIPredicate::Ule, steps, most))
        }
        None => {
            let product = MulSIExtended::build(b, steps, stride);
            let (low, high) = (product.low(b), product.high(b));
            let sign = b.with_const(IntOp::ShrS, low, 63);
            (low, b.cmpi(CmpIPredicate::Eq, high, sign))
        }
    };
    let end = b.addi(start, distance);
    let is_inside = b.cmpi(CmpIPredicate::Ult, end, size);
    (end, b.andi(is_exact, is_inside))
}

fn check_slice(b: &mut Builder, op: Op, whole: Value) {
    let slice = Slice::of(b, op);
    for dim in 0..slice.sizes.len() {
        let parts = [slice.offsets[dim], slice.sizes[dim], slice.strides[dim], b.size(whole, dim)];
        let [offset, count, stride, size] = parts.map(|part| part.value(b));
        let (starts_inside, steps) = (b.cmpi(CmpIPredicate::Ult, offset, size), b.add_const(count, -1));
        check_size(b, count);
        let (end, ends_inside) = reach(b, offset, steps, stride, size);
        let (is_inside, is_at_most_at_end) =
            (b.andi(starts_inside, ends_inside), b.cmpi(CmpIPredicate::Ule, offset, size));
        let is_empty = b.with_const(CmpIPredicate::Eq, count, 0);
        let (fits, reached) = (b.select(is_empty, is_at_most_at_end, is_inside), b.select(starts_inside, end, offset));
        let dim = b.const_index(dim as i64);
        b.check(fits, Fault::Slice, &[reached, size, dim]);
    }
}

fn check_insertion(b: &mut Builder, op: Op) {
    let (part, sizes) = (b.operand(op, 0), shapes::without(&Slice::of(b, op).sizes, &tensor::dropped_dims(b, op)));
    for (dim, needed) in sizes.into_iter().enumerate() {
        let found = b.size(part, dim);
        check_equal(b, Fault::Shape, found, needed, dim);
    }
    check_slice(b, op, b.operand(op, 1));
}

fn rank_of(b: &mut Builder, tensor: Value) -> Value {
    match b.shape(b.ty(tensor)).map(<[i64]>::len) {
        Some(rank) => b.const_index(rank as i64),
        None => tensor::Rank::build(b, tensor).result(b),
    }
}

fn check_dimension(b: &mut Builder, op: Op) {
    let (rank, dimension) = (rank_of(b, b.operand(op, 0)), b.operand(op, 1));
    let exists = b.cmpi(CmpIPredicate::Ult, dimension, rank);
    b.check(exists, Fault::Dimension, &[dimension, rank]);
}

/// The size of a dimension that a tensor is known to have, even if it is unranked.
fn any_size(b: &mut Builder, tensor: Value, dim: usize) -> Mixed {
    if b.shape(b.ty(tensor)).is_some() {
        return b.size(tensor, dim);
    }
    let dim = b.const_index(dim as i64);
    tensor::Dim::build(b, tensor, dim).result(b).into()
}

fn check_cast(b: &mut Builder, op: Op) {
    let source = b.operand(op, 0);
    let Some(shape) = b.shape(b.ty(b.result(op, 0))).map(Ints::from_slice) else { return };
    let rank = rank_of(b, source);
    check_equal(b, Fault::Rank, rank.into(), Mixed::Static(shape.len() as i64), 0);
    for (dim, stated) in shape.into_iter().enumerate().filter(|&(_, stated)| stated != DYNAMIC) {
        let found = any_size(b, source, dim);
        check_equal(b, Fault::Size, found, stated.into(), dim);
    }
}

/// `count * size`, or -1 if either is negative or the product is more than any tensor has.
fn grow(b: &mut Builder, count: Value, size: Value) -> Value {
    let (zero, limit, invalid) = (b.const_index(0), b.const_index(i64::MAX), b.const_index(-1));
    let (product, is_small) = reach(b, zero, count, size, limit);
    let either = b.ori(count, size);
    let are_natural = b.with_const(CmpIPredicate::Sge, either, 0);
    let is_sound = b.andi(is_small, are_natural);
    b.select(is_sound, product, invalid)
}

fn check_count(b: &mut Builder, found: Value, needed: Value) {
    let agree = b.cmpi(CmpIPredicate::Eq, found, needed);
    b.check(agree, Fault::Reshape, &[found, needed]);
}

fn check_expansion(b: &mut Builder, op: tensor::ExpandShape) {
    if b.element_count(b.ty(op.result(b))).is_some() {
        return;
    }
    let sizes = op.mixed_output_shape(b);
    for (dim, group) in shapes::groups(b, op.0).into_iter().enumerate() {
        let mut needed = b.const_index(1);
        for size in &sizes[group] {
            let size = size.value(b);
            needed = grow(b, needed, size);
        }
        let found = b.size(op.src(b), dim).value(b);
        check_count(b, found, needed);
    }
}

fn check_reshape(b: &mut Builder, op: Op) {
    let (source, list) = (b.operand(op, 0), b.operand(op, 1));
    let listed = |b: &mut Builder, dim: Value| {
        let size = b.extract(list, &[dim]);
        b.resize(size, Type::INDEX, true)
    };
    let product = |b: &mut Builder, rank: Value, size: &dyn Fn(&mut Builder, Value) -> Value| {
        let (zero, one) = (b.const_index(0), b.const_index(1));
        b.for_loop(zero, rank, one, &[one], |b, dim, count| {
            let size = size(b, dim);
            Values::from_elem(grow(b, count[0], size), 1)
        })[0]
    };
    let (rank, new_rank) = (rank_of(b, source), b.size(list, 0).value(b));
    let found = match b.element_count(b.ty(source)) {
        Some(count) => b.const_index(count),
        None => product(b, rank, &|b, dim| tensor::Dim::build(b, source, dim).result(b)),
    };
    let needed = product(b, new_rank, &listed);
    check_count(b, found, needed);
    let shape = Ints::from_slice(b.shape(b.ty(b.result(op, 0))).unwrap_or_default());
    for (dim, stated) in shape.into_iter().enumerate().filter(|&(_, stated)| stated != DYNAMIC) {
        let position = b.const_index(dim as i64);
        let found = listed(b, position);
        check_equal(b, Fault::Size, found.into(), stated.into(), dim);
    }
}

fn check_structured(b: &mut Builder, form: &Structured) -> Result<()> {
    let ranges = ranges(b, form);
    let indexed =
        || form.operands().zip(&form.maps).flat_map(|(it, map)| (0..).zip(&*map.results).map(move |at| (it, at)));
    let (known, sources) = (form.static_ranges(b), form.range_sources());
    for (operand, (dim, index)) in indexed() {
        let gives_range = |&counter: &u32| {
            let (source, source_dim) = sources[counter as usize];
            known[counter as usize] == DYNAMIC && (b.operand(form.op, source), source_dim) == (operand, dim)
        };
        if let Some(counter) = index.as_dim().filter(|counter| !gives_range(counter)) {
            let size = b.size(operand, dim);
            check_equal(b, Fault::Shape, size, ranges[counter as usize], dim);
        }
    }
    for (operand, (dim, index)) in indexed().filter(|(_, (_, index))| index.as_dim().is_none()) {
        // An index that divides is checked where it is used, as such an op becomes plain loops.
        if let Some(index) = LinearIndex::of(index, ranges.len()) {
            check_linear_index(b, &index, &ranges, operand, dim);
        }
    }
    let can_fail = |op: Op| {
        let divides = matches!(Operation::of(b, op, 0), Some(Operation::Int(it)) if it.divides());
        divides || b.operands(op).iter().any(|&operand| b.is_memref(b.ty(operand)))
    };
    if b.descendants(form.op).any(can_fail) { crate::checks::add(b, form.op) } else { Ok(()) }
}

/// Checks the least and the greatest value of an index, unless some loop is empty.
fn check_linear_index(b: &mut Builder, index: &LinearIndex, ranges: &[Mixed], operand: Value, dim: usize) {
    let (size, dim) = (b.size(operand, dim).value(b), b.const_index(dim as i64));
    let ranges: Values = ranges.iter().map(|range| range.value(b)).collect();
    let is_idle = ranges.iter().fold(b.const_bool(false), |is_idle, &range| {
        let is_empty = b.with_const(CmpIPredicate::Eq, range, 0);
        b.ori(is_idle, is_empty)
    });
    for sign in [1, -1] {
        let mut extreme = b.const_index(index.offset);
        let mut is_inside = b.cmpi(CmpIPredicate::Ult, extreme, size);
        for (&factor, &range) in index.factors.iter().zip(&ranges).filter(|(factor, _)| factor.signum() == sign) {
            let (steps, factor) = (b.add_const(range, -1), b.const_index(factor));
            let (next, stays_inside) = reach(b, extreme, steps, factor, size);
            (extreme, is_inside) = (next, b.andi(is_inside, stays_inside));
        }
        let is_safe = b.ori(is_inside, is_idle);
        b.check(is_safe, Fault::Index, &[extreme, size, dim]);
    }
}
