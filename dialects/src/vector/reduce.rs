//! Ops that combine the lanes of one vector.

use spirula_ir::prelude::*;

use super::shape::*;
use super::{CombiningKind, VectorBuild, is_masked};
use crate::arith::{FastMath, declared_names};

ops! {
    OPS;

    /// Combines `acc`, if given, with each lane in order.
    Reduction = "vector.reduction" (vector: ANY_VECTOR, acc[?]: ANY) => (dest: ANY)
        attrs(kind: CombiningKind) defaults(fastmath: FastMath = FastMath::NONE)
        { traits: PURE,
          relations: &[Relation::Derived("vector", "dest", |m, ty| Some(m.element_type(ty))), Relation::Same(&["dest", "acc"])],
          syntax: "$kind `,` $vector (`,` $acc^)? (`fastmath` `` $fastmath^)? attr-dict `:` type($vector) `into` type($dest)",
          verify: verify_reduction, canonicalize: reduce_one_lane }

    /// Combines `acc` with the lanes along `reduction_dims`, which the result lacks.
    MultiDimReduction = "vector.multi_reduction" (source: VECTOR, acc: ANY) => (dest: ANY)
        attrs(kind: CombiningKind, reduction_dims: DenseI64ArrayAttr)
        { traits: PURE, relations: &[Relation::Same(&["acc", "dest"])],
          syntax: "$kind `,` $source `,` $acc attr-dict $reduction_dims `:` type($source) `to` type($dest)",
          verify: verify_multi_reduction, canonicalize: reduce_unit_dims }

    /// The running combination along one dimension, and its last slice. Unless it is `inclusive`,
    /// it starts at `initial_value` and leaves out each lane's own value.
    Scan = "vector.scan" (source: VECTOR, initial_value: ANY_VECTOR) => (dest: VECTOR, accumulated_value: ANY_VECTOR)
        attrs(kind: CombiningKind, reduction_dim: I64Attr, inclusive: BoolAttr)
        { traits: PURE,
          relations: &[Relation::Same(&["source", "dest"]), Relation::Same(&["initial_value", "accumulated_value"])],
          syntax: "$kind `,` $source `,` $initial_value attr-dict `:` type($source) `,` type($initial_value)",
          verify: verify_scan, names: declared_names }
}

fn verify_reduction(m: &Module, op: Reduction) -> Result<()> {
    let rank = dims(m, op.vector(m)).len();
    ensure!(m, op, rank <= 1, "takes a vector of rank 0 or 1, not {rank}; use 'vector.multi_reduction'");
    op.kind(m).verify(m, op, op.dest(m))
}

fn verify_multi_reduction(m: &mut Module, op: MultiDimReduction) -> Result<()> {
    let (source, reduced) = (dims(m, op.source(m)), op.reduction_dims(m));
    let kept: Dims = (0..).zip(source).filter(|(dim, _)| !reduced.contains(dim)).map(|(_, size)| size).collect();
    let expected = vector_or_scalar(m, &kept, element_of(m, op.source(m)));
    expect_type(m, op, "result", op.dest(m), expected)
}

fn verify_scan(m: &Module, op: Scan) -> Result<()> {
    let (mut shape, dim) = (shape_of(m, op.source(m)), op.reduction_dim(m));
    ensure!(m, op, (0..shape.len() as i64).contains(&dim), "scans dimension {dim} of a vector of rank {}", shape.len());
    shape.remove(dim as usize);
    let fits = shape == shape_of(m, op.initial_value(m));
    ensure!(m, op, fits, "needs an initial value in the shape of its source without dimension {dim}");
    op.kind(m).verify(m, op, op.dest(m))
}

/// Whether an op can become `arith` ops, which take neither a mask nor signed and unsigned types.
fn is_plain(m: &Module, op: Op) -> bool {
    let element = element_of(m, m.result(op, 0));
    !is_masked(m, op) && (m.is_signless(element) || !m.is_integer(element))
}

fn reduce_one_lane(b: &mut Builder, op: Reduction) -> bool {
    if dims(b, op.vector(b)).iter().any(|&dim| dim != Dim::ONE) || !is_plain(b, op.0) {
        return false;
    }
    let lane = b.reshape(op.vector(b), &[]);
    let result = op.acc(b).map_or(lane, |acc| b.combine_lanes(op.kind(b), acc, lane));
    b.replace(op, &[result]);
    true
}

fn reduce_unit_dims(b: &mut Builder, op: MultiDimReduction) -> bool {
    let (source, acc, kind) = (op.source(b), op.acc(b), op.kind(b));
    let keeps_lanes =
        (FIXED_VECTOR.accepts)(b, b.ty(source)) && lane_count(b, b.ty(source)) == lane_count(b, b.ty(acc));
    if !keeps_lanes || !is_plain(b, op.0) || kind.operation(b, b.ty(acc)).is_none() {
        return false;
    }
    let lanes = b.reshape(source, &shape_of(b, acc));
    let result = b.combine_lanes(kind, acc, lanes);
    b.replace(op, &[result]);
    true
}
