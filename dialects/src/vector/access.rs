//! Ops that move lanes between memory and a vector, without padding or permutation.

use spirula_ir::prelude::*;

use super::shape::*;
use super::{Step, VectorBuild, is_masked, uniform_mask};
use crate::memref::{self, Alignment};
use crate::shapes;
use crate::tensor::{RANKED_TENSOR, TENSOR_OR_MEMREF};

ops! {
    OPS;

    /// Reads the box of the vector's shape that starts at `indices`.
    Load = "vector.load" (base: MEMREF, indices[*]: INDEX) -> (result: ANY_VECTOR)
        optional(alignment: Alignment) implied(nontemporal: BoolAttr = false)
        { traits: READS, syntax: "$base `[` $indices `]` attr-dict `:` type($base) `,` type($result)",
          verify: verify_load, fold: memref::fold_casts }

    /// Writes a vector to the box that starts at `indices`.
    Store = "vector.store" (value_to_store: ANY_VECTOR, base: MEMREF, indices[*]: INDEX)
        optional(alignment: Alignment) implied(nontemporal: BoolAttr = false)
        { traits: WRITES, verify: verify_store, fold: memref::fold_casts,
          syntax: "$value_to_store `,` $base `[` $indices `]` attr-dict `:` type($base) `,` type($value_to_store)" }

    /// As `vector.load` for the lanes that the mask sets. The others come from `pass_thru`.
    MaskedLoad = "vector.maskedload" (base: MEMREF, indices[*]: INDEX, mask: MASK, pass_thru: VECTOR) => (result: VECTOR)
        optional(alignment: Alignment)
        { traits: READS, relations: PASS_THRU, syntax: MASKED_LOAD, verify: verify_masked, fold: memref::fold_casts,
          canonicalize: drop_uniform_mask }

    /// As `vector.store` for the lanes that the mask sets.
    MaskedStore = "vector.maskedstore" (base: MEMREF, indices[*]: INDEX, mask: MASK, value_to_store: VECTOR)
        optional(alignment: Alignment)
        { traits: WRITES, syntax: MASKED_STORE, verify: verify_masked, fold: memref::fold_casts,
          canonicalize: drop_uniform_mask }

    /// Reads consecutive elements into the lanes that the mask sets. The others come from `pass_thru`.
    ExpandLoad = "vector.expandload" (base: MEMREF, indices[*]: INDEX, mask: FIXED_MASK, pass_thru: VECTOR)
        => (result: VECTOR) optional(alignment: Alignment)
        { traits: READS, relations: PASS_THRU, syntax: MASKED_LOAD, verify: verify_packed,
          canonicalize: drop_uniform_mask }

    /// Writes the lanes that the mask sets to consecutive elements.
    CompressStore = "vector.compressstore" (base: MEMREF, indices[*]: INDEX, mask: FIXED_MASK, value_to_store: VECTOR)
        optional(alignment: Alignment)
        { traits: WRITES, syntax: MASKED_STORE, verify: verify_packed, canonicalize: drop_uniform_mask }

    /// Reads each lane that the mask sets from `indices[lane]` elements after `base[offsets]`. The
    /// others come from `pass_thru`.
    Gather = "vector.gather" (base: TENSOR_OR_MEMREF, offsets[*]: INDEX, indices: INT_VECTOR, mask: MASK, pass_thru: VECTOR)
        => (result: VECTOR) optional(alignment: Alignment)
        { traits: READS, relations: PASS_THRU, verify: verify_indexed, canonicalize: simplify_indexed,
          syntax: "$base `[` $offsets `]` `[` $indices `]` `,` $mask `,` $pass_thru attr-dict
                   `:` type($base) `,` type($indices) `,` type($mask) `,` type($pass_thru) `into` type($result)" }

    /// Writes each lane that the mask sets, in order, to `indices[lane]` elements after `base[offsets]`.
    Scatter = "vector.scatter" (base: TENSOR_OR_MEMREF, offsets[*]: INDEX, indices: INT_VECTOR, mask: MASK, value_to_store: VECTOR)
        -> (result[?]: RANKED_TENSOR) optional(alignment: Alignment)
        { traits: WRITES | PURE_ON_TENSORS, verify: verify_indexed, canonicalize: simplify_indexed,
          syntax: "$base `[` $offsets `]` `[` $indices `]` `,` $mask `,` $value_to_store attr-dict
                   `:` type($base) `,` type($indices) `,` type($mask) `,` type($value_to_store) (`->` type($result)^)?" }

    /// Views the trailing dimensions of a memref as those of its vector elements.
    TypeCast = "vector.type_cast" (memref: STATIC_MEMREF) -> (result: MEMREF)
        { traits: PURE, syntax: "$memref attr-dict `:` type($memref) `to` type($result)", verify: verify_type_cast }
}

const MASKED_LOAD: &str = "$base `[` $indices `]` `,` $mask `,` $pass_thru attr-dict
    `:` type($base) `,` type($mask) `,` type($pass_thru) `into` type($result)";
const MASKED_STORE: &str = "$base `[` $indices `]` `,` $mask `,` $value_to_store attr-dict
    `:` type($base) `,` type($mask) `,` type($value_to_store)";
const PASS_THRU: &[Relation] = &[Relation::Same(&["pass_thru", "result"])];

const STATIC_MEMREF: TypeConstraint = TypeConstraint::new("a memref of static shape", |m, ty| {
    m.as_memref(ty).is_some_and(|it| !it.shape.contains(&DYNAMIC))
});
const FIXED_MASK: TypeConstraint = TypeConstraint::new("a vector of i1 of fixed length", |m, ty| {
    (MASK.accepts)(m, ty) && (FIXED_VECTOR.accepts)(m, ty)
});
const INT_VECTOR: TypeConstraint = TypeConstraint::new("a vector of integers or index", |m, ty| {
    (VECTOR.accepts)(m, ty) && m.int_width(m.element_type(ty)).is_some()
});

/// The operands of an access with a mask. All six such ops declare them in this order.
#[derive(Clone)]
pub struct MaskedAccess {
    /// The memref.
    pub base: Value,
    /// Where the access starts.
    pub start: Values,
    /// For a gather or a scatter, each lane's distance from the start.
    pub distances: Option<Value>,
    /// The lanes that take part.
    pub mask: Value,
    /// What a load gives for the other lanes, or what a store writes.
    pub lanes: Value,
}

impl MaskedAccess {
    /// The operands of a masked, expanding or gathering load, or of the matching store.
    pub fn of(m: &Module, op: Op) -> MaskedAccess {
        let (operands, start) = (m.operands(op), m.operand_group(op, 1));
        let (distances, last) = operands[1 + start.len()..].split_at(operands.len() - start.len() - 3);
        let distances = distances.first().copied();
        MaskedAccess { base: operands[0], start: start.into(), distances, mask: last[0], lanes: last[1] }
    }
}

pub(super) fn verify_index_count(m: &Module, op: Op, base: Value, indices: &[Value]) -> Result<()> {
    let rank = shape_of(m, base).len();
    ensure!(m, op, indices.len() == rank, "needs {rank} indices, but has {}", indices.len());
    Ok(())
}

/// Whether `vector.load` and `vector.store` can move a vector of this type from and to `base`.
fn fits_plain_access(m: &Module, base: Value, vector: Value) -> std::result::Result<(), &'static str> {
    let dims = dims(m, vector);
    let is_one_lane = dims.iter().all(|&dim| dim == Dim::ONE);
    let is_contiguous =
        || shapes::strides(m, m.ty(base)).is_some_and(|it| it.strides.last().is_none_or(|&last| last == 1));
    if !is_one_lane && !is_contiguous() {
        Err("needs a memref whose last dimension has stride 1")
    } else if dims.len() > shape_of(m, base).len() {
        Err("needs a memref of at least the rank of its vector")
    } else if ![m.ty(vector), element_of(m, vector)].contains(&element_of(m, base)) {
        Err("needs a memref whose elements are its vector, or the lanes of it")
    } else {
        Ok(())
    }
}

fn verify_plain(m: &Module, op: Op, base: Value, indices: &[Value], vector: Value) -> Result<()> {
    fits_plain_access(m, base, vector).map_err(|fault| m.op_error(op, fault))?;
    verify_index_count(m, op, base, indices)
}

fn verify_load(m: &Module, op: Load) -> Result<()> {
    verify_plain(m, op.0, op.base(m), &op.indices(m), op.result(m))
}

fn verify_store(m: &Module, op: Store) -> Result<()> {
    verify_plain(m, op.0, op.base(m), &op.indices(m), op.value_to_store(m))
}

/// Checks an access whose mask matches its vector in the first `dims` dimensions.
fn verify_access(m: &Module, op: Op, dims: usize) -> Result<MaskedAccess> {
    let access = MaskedAccess::of(m, op);
    same_elements(m, op, &[access.base, access.lanes])?;
    verify_index_count(m, op, access.base, &access.start)?;
    let [mask, lanes] = [access.mask, access.lanes].map(|value| shape_of(m, value).into_iter().take(dims));
    ensure!(m, op, mask.eq(lanes), "needs a mask in the shape of its vector");
    Ok(access)
}

fn verify_masked(m: &Module, op: Op) -> Result<()> {
    verify_access(m, op, usize::MAX).map(drop)
}

fn verify_packed(m: &Module, op: Op) -> Result<()> {
    verify_access(m, op, 1).map(drop)
}

fn verify_indexed(m: &Module, op: Op) -> Result<()> {
    let access = verify_access(m, op, usize::MAX)?;
    let fits = access.distances.is_some_and(|distances| shape_of(m, distances) == shape_of(m, access.lanes));
    ensure!(m, op, fits, "needs indices in the shape of its vector");
    Ok(())
}

fn verify_type_cast(m: &Module, op: TypeCast) -> Result<()> {
    let types = [op.memref(m), op.result(m)].map(|value| m.ty(value));
    ensure!(m, op, types.iter().all(|&ty| is_row_major(m, ty)), "takes and gives memrefs with the identity layout");
    ensure!(m, op, m.memory_space(types[0]) == m.memory_space(types[1]), "cannot change the memory space");
    let [(from_sizes, from_scalar), (to_sizes, to_scalar)] = types.map(|ty| {
        let element = m.element_type(ty);
        let (outer, vector) = (m.shape(ty).unwrap_or(&[]), m.as_vector(element));
        vector.map_or((outer.to_vec(), element), |vector| ([outer, &vector.shape].concat(), vector.element))
    });
    ensure!(m, op, from_scalar == to_scalar, "cannot change the scalar type");
    ensure!(m, op, from_sizes == to_sizes, "must keep the sizes of the memref and its elements, taken together");
    Ok(())
}

fn is_row_major(m: &Module, ty: Type) -> bool {
    let (Some(memref), strides) = (m.as_memref(ty), shapes::strides(m, ty)) else { return false };
    memref.layout.is_none()
        || strides.is_some_and(|it| it.offset == 0 && *it.strides == *shapes::row_major_strides(&memref.shape))
}

/// Removes an access that touches no lane.
fn drop_idle(b: &mut Builder, op: Op, access: &MaskedAccess) -> bool {
    let is_idle = uniform_mask(b, access.mask) == Some(false) && !is_masked(b, op);
    if is_idle {
        let unchanged = if b.has(op, Traits::READS) { access.lanes } else { access.base };
        b.replace(op, &[unchanged][..b.results(op).len()]);
    }
    is_idle
}

fn drop_uniform_mask(b: &mut Builder, op: Op) -> bool {
    let access = MaskedAccess::of(b, op);
    let is_packed = matches!(b.kind(op), ExpandLoad::KIND | CompressStore::KIND);
    let is_plain =
        fits_plain_access(b, access.base, access.lanes).is_ok() && (!is_packed || dims(b, access.lanes).len() == 1);
    if uniform_mask(b, access.mask) != Some(true) || !is_plain {
        return drop_idle(b, op, &access);
    }
    let plain = match b.results(op).get(0) {
        Some(result) => Load::build(b, access.base, &access.start, b.ty(result)).0,
        None => Store::build(b, access.lanes, access.base, &access.start).0,
    };
    b.replace_with(op, plain);
    true
}

/// Whether the lanes of a 1-D vector are 0, 1, 2 and so on.
fn counts_up(m: &Module, distances: Value) -> bool {
    let [Dim { size: count, .. }] = *dims(m, distances) else { return false };
    let constant = m.constant(distances).and_then(|attr| m.as_dense(attr));
    let counts = |dense| (0..count).all(|lane| m.dense_int(dense, lane as usize) == lane.into());
    m.defined_by::<Step>(distances).is_some() || constant.is_some_and(counts)
}

fn simplify_indexed(b: &mut Builder, op: Op) -> bool {
    let access = MaskedAccess::of(b, op);
    let is_consecutive = access.distances.is_some_and(|distances| counts_up(b, distances));
    if !is_consecutive
        || is_masked(b, op)
        || fits_plain_access(b, access.base, access.lanes).is_err()
        || b.is_tensor(b.ty(access.base))
    {
        return drop_idle(b, op, &access);
    }
    let MaskedAccess { base, start, mask, lanes, .. } = access;
    if b.is::<Gather>(op) {
        let loaded = b.masked_load(base, &start, mask, lanes);
        b.replace(op, &[loaded]);
    } else {
        b.masked_store(lanes, base, &start, mask);
        b.erase(op);
    }
    true
}
