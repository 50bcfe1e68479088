//! Positions that are known only at run time, as choices between positions that are constant.

use spirula_dialects::arith::{ArithBuild, CmpIPredicate};
use spirula_dialects::shapes::{self, Mixed};
use spirula_dialects::vector::{self, VectorBuild, shape_of};
use spirula_ir::prelude::*;

use super::assemble::move_lanes;
use super::rows::{stack, with_type};
use super::{Support, VectorSupport, replaced};

/// Whether an op's position in `vector` needs expanding.
fn is_rich(m: &Module, vector: Value, position: &[i64], support: &Support) -> bool {
    position.contains(&DYNAMIC) && !support.vectors.has_shape(&shape_of(m, vector))
}

pub(super) fn extract(b: &mut Builder, op: Op, support: &Support) -> Result<bool> {
    let extract = vector::Extract(op);
    let (source, position) = (extract.source(b), extract.static_position(b));
    let is_wrapped = position.len() == shape_of(b, source).len() && b.as_vector(b.ty(extract.result(b))).is_some();
    if !is_wrapped && !is_rich(b, source, &position, support) {
        return move_lanes(b, op, support);
    }
    let position = shapes::mixed(&position, &extract.dynamic_position(b));
    let value = position.iter().fold(source, |source, &at| row_at(b, source, at, support.vectors));
    let value = with_type(b, value, b.ty(extract.result(b)));
    replaced(b, op, value)
}

pub(super) fn insert(b: &mut Builder, op: Op, support: &Support) -> Result<bool> {
    let insert = vector::Insert(op);
    let (dest, position) = (insert.dest(b), insert.static_position(b));
    if !is_rich(b, dest, &position, support) {
        return move_lanes(b, op, support);
    }
    let position = shapes::mixed(&position, &insert.dynamic_position(b));
    let mut outer = Values::from_elem(dest, 1);
    for (depth, &at) in position[..position.len() - 1].iter().enumerate() {
        outer.push(row_at(b, outer[depth], at, support.vectors));
    }
    let steps = outer.into_iter().zip(position).rev();
    let value = steps.fold(insert.value_to_store(b), |row, (dest, at)| with_row(b, dest, at, row, support.vectors));
    replaced(b, op, value)
}

fn is_at(b: &mut Builder, position: Value, candidate: i64) -> Value {
    let candidate = b.const_index(candidate);
    b.cmpi(CmpIPredicate::Eq, position, candidate)
}

/// What lies at a position in the leading dimension.
fn row_at(b: &mut Builder, source: Value, at: Mixed, support: VectorSupport) -> Value {
    let shape = shape_of(b, source);
    match at {
        Mixed::Static(at) => b.extract(source, &[at]),
        Mixed::Dynamic(at) if support.has_shape(&shape) => b.extract_at(source, at),
        Mixed::Dynamic(at) => {
            let first = b.extract(source, &[0]);
            (1..shape[0]).fold(first, |chosen, candidate| {
                let (is_it, row) = (is_at(b, at, candidate), b.extract(source, &[candidate]));
                b.select(is_it, row, chosen)
            })
        }
    }
}

/// `dest` with `row` at a position in the leading dimension.
fn with_row(b: &mut Builder, dest: Value, at: Mixed, row: Value, support: VectorSupport) -> Value {
    let shape = shape_of(b, dest);
    match at {
        Mixed::Static(at) => b.insert_into(row, dest, &[at]),
        Mixed::Dynamic(at) if support.has_shape(&shape) => b.insert_at(row, dest, at),
        Mixed::Dynamic(at) => {
            let choose = |candidate| {
                let (is_it, old) = (is_at(b, at, candidate), b.extract(dest, &[candidate]));
                b.select(is_it, row, old)
            };
            let rows: Values = (0..shape[0]).map(choose).collect();
            stack(b, &rows, b.ty(dest))
        }
    }
}
