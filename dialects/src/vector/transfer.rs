//! Transfers: accesses that may permute dimensions, and stop at the edges of a memref or tensor.

use spirula_ir::prelude::*;

use super::access::verify_index_count;
use super::shape::*;
use super::{is_masked, uniform_mask};
use crate::interfaces::DestinationStyle;
use crate::memref;
use crate::tensor::{RANKED_TENSOR, TENSOR_OR_MEMREF};

ops! {
    OPS;

    /// Reads a vector from `base[indices]` on. Lanes beyond an edge, and those that the mask leaves
    /// out, are `padding`.
    TransferRead = "vector.transfer_read" (base: TENSOR_OR_MEMREF, indices[*]: INDEX, padding: ANY, mask[?]: MASK)
        -> (vector: ANY_VECTOR) attrs(permutation_map: AffineMapAttr, in_bounds: ArrayOf<BoolAttr>)
        { traits: READS | PURE_ON_TENSORS, relations: &[Relation::Derived("base", "padding", |m, ty| Some(m.element_type(ty)))],
          parse: parse_read, print: print_transfer, verify: verify_transfer, fold: fold_read }

    /// Writes a vector from `base[indices]` on, but for lanes beyond an edge and those that the mask
    /// leaves out. For a tensor, it gives the changed tensor.
    TransferWrite = "vector.transfer_write" (value_to_store: ANY_VECTOR, base: TENSOR_OR_MEMREF, indices[*]: INDEX, mask[?]: MASK)
        -> (result[?]: RANKED_TENSOR) attrs(permutation_map: AffineMapAttr, in_bounds: ArrayOf<BoolAttr>)
        { traits: WRITES | PURE_ON_TENSORS, interfaces: &[&DestinationStyle], parse: parse_write, print: print_transfer,
          verify: verify_transfer, fold: fold_transfer, canonicalize: drop_dead_write }
}

const PERMUTATION_MAP: Key = Key::new("permutation_map");
const IN_BOUNDS: Key = Key::new("in_bounds");

/// What a read and a write have in common.
#[derive(Clone, PartialEq, Eq, Debug)]
pub struct Transfer {
    /// The memref or tensor.
    pub base: Value,
    /// Where the transfer starts.
    pub indices: Values,
    /// The vector that is read or written.
    pub vector: Value,
    /// The lanes that take part. Its dimensions are in [`Transfer::memory_order`].
    pub mask: Option<Value>,
    /// The dimension of `base` that each of the vector's runs along; `None` where it repeats. If the
    /// elements of `base` are vectors, their dimensions are left out.
    pub dims: Vec<Option<usize>>,
    /// For each of `dims`, whether it is known to stay within `base`.
    pub in_bounds: Vec<bool>,
}

impl Transfer {
    /// The parts of a `vector.transfer_read` or `vector.transfer_write`.
    pub fn of(m: &Module, op: Op) -> Transfer {
        let (read, write) = (TransferRead(op), TransferWrite(op));
        let (base, indices, vector, mask) = match m.kind(op) {
            TransferRead::KIND => (read.base(m), read.indices(m), read.vector(m), read.mask(m)),
            _ => (write.base(m), write.indices(m), write.value_to_store(m), write.mask(m)),
        };
        // Both ops declare the same attributes.
        Transfer { base, indices, vector, mask, dims: map_dims(&read.permutation_map(m)), in_bounds: read.in_bounds(m) }
    }

    /// The vector's dimensions that do not repeat, in the order that they have in `base`.
    pub fn memory_order(&self) -> Vec<usize> {
        memory_order(&self.dims)
    }

    pub(super) fn mask_type(&self, m: &mut Module) -> Type {
        mask_type(m, &self.dims, m.ty(self.vector))
    }
}

fn map_dims(map: &AffineMap) -> Vec<Option<usize>> {
    map.results.iter().map(|result| Some(result.as_dim()? as usize)).collect()
}

fn memory_order(dims: &[Option<usize>]) -> Vec<usize> {
    let mut order: Vec<usize> = (0..dims.len()).filter(|&dim| dims[dim].is_some()).collect();
    order.sort_by_key(|&dim| dims[dim]);
    order
}

fn mask_type(m: &mut Module, dims: &[Option<usize>], vector: Type) -> Type {
    let sizes = type_dims(m, vector);
    let ordered: Dims = memory_order(dims).into_iter().filter_map(|dim| sizes.get(dim).copied()).collect();
    vector_of(m, if ordered.is_empty() { &[Dim::ONE] } else { &ordered }, Type::I1)
}

/// The map that runs the vector along the last dimensions of `base`.
fn default_map(m: &Module, base: Type, vector: Type) -> Option<AffineMap> {
    let (rank, shape) = (m.shape(base)?.len(), m.shape(vector)?);
    if rank == 0 && shape == [1] && m.as_vector(m.element_type(base)).is_none() {
        return Some(AffineMap::constant(0));
    }
    let first = rank.checked_sub(shape.len().checked_sub(type_dims(m, m.element_type(base)).len())?)?;
    Some(AffineMap::new(rank as u32, 0, (first as u32..rank as u32).map(AffineExpr::Dim)))
}

fn parse_read(p: &mut Parser, state: &mut OpState) -> Result<()> {
    parse_place(p, state)?;
    p.expect(",")?;
    state.add_operand("padding", p.operand()?);
    let [base, vector] = parse_tail(p, state)?;
    state.add_type("vector", vector);
    complete(p, state, base, vector)
}

fn parse_write(p: &mut Parser, state: &mut OpState) -> Result<()> {
    state.add_operand("value_to_store", p.operand()?);
    p.expect(",")?;
    parse_place(p, state)?;
    let [vector, base] = parse_tail(p, state)?;
    state.add_type("value_to_store", vector);
    state.add_types("result", p.is_tensor(base).then_some(base));
    complete(p, state, base, vector)
}

/// Reads `%base[%i, %j]`.
fn parse_place(p: &mut Parser, state: &mut OpState) -> Result<()> {
    state.add_operand("base", p.operand()?);
    state.add_operands("indices", p.within("[", "]", Parser::operand_list)?);
    Ok(())
}

/// Reads the mask, the attributes and the two types.
fn parse_tail(p: &mut Parser, state: &mut OpState) -> Result<[Type; 2]> {
    if p.eat(",") {
        state.add_operand("mask", p.operand()?);
    }
    p.attr_dict(state)?;
    let first = p.colon_type()?;
    p.expect(",")?;
    Ok([first, p.ty()?])
}

/// Fills in what the syntax may leave out.
fn complete(p: &mut Parser, state: &mut OpState, base: Type, vector: Type) -> Result<()> {
    if !(TENSOR_OR_MEMREF.accepts)(p, base) || p.as_vector(vector).is_none() {
        return Err(state.error("needs the types of a ranked memref or tensor, and of a vector"));
    }
    let map = match state.attr(PERMUTATION_MAP) {
        Some(given) => AffineMapAttr::read(p, given),
        None => default_map(p, base, vector),
    };
    let map = map.ok_or_else(|| state.error("needs an affine map as its 'permutation_map'"))?;
    if state.attr(IN_BOUNDS).is_none() {
        state.set_attr(IN_BOUNDS, ArrayOf::<BoolAttr>::make(p, vec![false; map.results.len()]));
    }
    if !state.operands("mask").is_empty() {
        state.add_type("mask", mask_type(p, &map_dims(&map), vector));
    }
    state.add_type("base", base);
    state.set_attr(PERMUTATION_MAP, AffineMapAttr::make(p, map));
    Ok(())
}

fn print_transfer(p: &mut Printer, op: Op) {
    let m = p.module();
    let Transfer { base, indices, vector, mask, dims, in_bounds } = Transfer::of(m, op);
    let read = m.cast::<TransferRead>(op);
    p.list(" ", "", read.is_none().then_some(vector).into_iter().chain([base]), Printer::value);
    p.list("[", "]", indices.iter().copied(), Printer::value);
    for operand in read.map(|read| read.padding(m)).into_iter().chain(mask) {
        p.write(", ");
        p.value(operand);
    }
    let is_default = dims.iter().rev().zip(1..).all(|(&dim, back)| dim.is_some_and(|dim| dim + back == indices.len()));
    let implied = [is_default.then_some(PERMUTATION_MAP), (!in_bounds.contains(&true)).then_some(IN_BOUNDS)];
    p.attr_dict(op, &implied.into_iter().flatten().collect::<Vec<_>>());
    let typed = if read.is_some() { [base, vector] } else { [vector, base] };
    p.list(" : ", "", typed.map(|value| m.ty(value)), Printer::ty);
}

/// The bits in a scalar, or in the last dimension of a vector.
fn row_bits(m: &Module, ty: Type) -> i128 {
    let lanes = type_dims(m, ty).last().map_or(1, |dim| dim.size);
    i128::from(lanes) * i128::from(m.bit_width(m.element_type(ty)).unwrap_or(0))
}

fn verify_transfer(m: &mut Module, op: Op) -> Result<()> {
    let (transfer, map) = (Transfer::of(m, op), TransferRead(op).permutation_map(m));
    let (element, vector, is_read) = (element_of(m, transfer.base), m.ty(transfer.vector), m.is::<TransferRead>(op));
    verify_index_count(m, op, transfer.base, &transfer.indices)?;
    let is_whole =
        row_bits(m, vector).checked_rem(row_bits(m, element)) == Some(0) || element == m.element_type(vector);
    ensure!(m, op, is_whole, "cannot fill the rows of {} with elements of {}", m.show(vector), m.show(element));

    let (rank, results) = (transfer.indices.len(), type_dims(m, vector).len().checked_sub(type_dims(m, element).len()));
    let results =
        results.ok_or_else(|| m.op_error(op, "needs a vector of at least the rank of its base's elements"))?;
    let fits = map.symbols == 0 && map.dims as usize == rank && map.results.len() == results;
    ensure!(m, op, fits, "expects its permutation map to have {rank} dimensions, no symbols and {results} results");
    let is_plain = |it: &AffineExpr| it.as_dim().is_some() || is_read && it.as_constant() == Some(0);
    let is_distinct = transfer.memory_order().windows(2).all(|pair| transfer.dims[pair[0]] != transfer.dims[pair[1]]);
    let zero = if is_read { " or 0" } else { "" };
    ensure!(
        m,
        op,
        map.results.iter().all(is_plain) && is_distinct,
        "needs distinct dimensions{zero} as its map's results"
    );
    ensure!(m, op, transfer.in_bounds.len() == results, "needs {results} entries in 'in_bounds'");

    let Some(mask) = transfer.mask else { return Ok(()) };
    ensure!(m, op, m.as_vector(element).is_none(), "takes no mask if its base's elements are vectors");
    let expected = transfer.mask_type(m);
    expect_type(m, op, "mask", mask, expected)
}

/// Drops a cast of the memref and a mask that sets every lane, and notes what stays in bounds.
fn fold_transfer(m: &mut Module, op: Op) -> Option<Folded> {
    let transfer = Transfer::of(m, op);
    if transfer.mask.is_some_and(|mask| uniform_mask(m, mask) == Some(true)) {
        m.set_operand_group(op, "mask", &[]);
        return Some(Folded::InPlace);
    }
    let (shape, sizes) = (shape_of(m, transfer.base), dims(m, transfer.vector));
    let fits = |dim: usize, along: usize| {
        let end = m.constant_int(transfer.indices[along]).and_then(|start| start.checked_add(sizes[dim].size));
        !sizes[dim].is_scalable && shape[along] != DYNAMIC && end.is_some_and(|end| end <= shape[along])
    };
    let stays = |dim: usize| transfer.in_bounds[dim] || transfer.dims[dim].is_some_and(|along| fits(dim, along));
    let all_stay = transfer.memory_order().into_iter().all(stays);
    let in_bounds: Vec<bool> = (0..transfer.dims.len()).map(|dim| all_stay || stays(dim)).collect();
    if in_bounds == transfer.in_bounds {
        return memref::fold_casts(m, op);
    }
    let in_bounds = ArrayOf::<BoolAttr>::make(m, in_bounds);
    m.set_attr(op, IN_BOUNDS, in_bounds);
    Some(Folded::InPlace)
}

/// The write to a tensor that gives a transfer its base, if both cover the same elements alike.
fn write_before(m: &Module, op: Op) -> Option<TransferWrite> {
    let later = Transfer::of(m, op);
    let write = m.defined_by::<TransferWrite>(later.base).filter(|_| !is_masked(m, op))?;
    let earlier = Transfer::of(m, write.0);
    let is_alike = m.ty(later.vector) == m.ty(earlier.vector);
    (is_alike && earlier == Transfer { base: earlier.base, vector: earlier.vector, ..later }).then_some(write)
}

/// A read of what was just written to a tensor is the vector that was written.
fn fold_read(m: &mut Module, op: TransferRead) -> Option<Folded> {
    let written = write_before(m, op.0).filter(|_| op.mask(m).is_none() && !op.in_bounds(m).contains(&false));
    written.map(|write| write.value_to_store(m).into()).or_else(|| fold_transfer(m, op.0))
}

/// Drops a write to a tensor that nothing reads, and steps over one that is overwritten.
fn drop_dead_write(b: &mut Builder, op: TransferWrite) -> bool {
    if op.result(b).is_some_and(|tensor| !b.is_used(tensor)) {
        b.erase(op);
    } else if let Some(overwritten) = write_before(b, op.0) {
        b.set_operand(op, 1, overwritten.base(b));
    } else {
        return false;
    }
    true
}
