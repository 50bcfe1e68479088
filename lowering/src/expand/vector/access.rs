//! Turns every vector access into 1-D loads, stores, gathers and scatters of consecutive elements.

use spirula_dialects::arith::ArithBuild;
use spirula_dialects::memref::MemRefBuild;
use spirula_dialects::scf::ScfBuild;
use spirula_dialects::shapes;
use spirula_dialects::vector::{self, MaskedAccess, VectorBuild, shape_of};
use spirula_ir::prelude::*;

use super::rows::{lanes_of, shaped_like, stack, with_lanes, with_type};
use super::{combination, limits, transfer};

/// Expands `vector.mask`, and leaves no vector access but 1-D `load`, `store`, `maskedload`,
/// `maskedstore`, `gather`, `scatter` and `compressstore`, whose lanes count elements of the allocation.
///
/// # Errors
/// If a vector is scalable or too large, or is read from a tensor.
pub(crate) fn lower_accesses(m: &mut Module, root: Op) -> Result<()> {
    limits::check_vectors(m, root)?;
    for mask in m.find_all::<vector::Mask>(root) {
        unmask(&mut Builder::before(m, mask), mask)?;
    }
    m.find_kinds(root, ACCESSES).into_iter().try_for_each(|op| lower_access(&mut Builder::before(m, op), op, None))
}

pub(super) const ACCESSES: [OpKind; 10] = [
    vector::Load::KIND,
    vector::Store::KIND,
    vector::MaskedLoad::KIND,
    vector::MaskedStore::KIND,
    vector::Gather::KIND,
    vector::Scatter::KIND,
    vector::ExpandLoad::KIND,
    vector::CompressStore::KIND,
    vector::TransferRead::KIND,
    vector::TransferWrite::KIND,
];

/// Hands the mask of a `vector.mask` to the op inside it.
fn unmask(b: &mut Builder, op: vector::Mask) -> Result<()> {
    let (mask, passthru) = (op.mask(b), op.passthru(b));
    if let Some(inner) = op.masked_op(b) {
        b.go_before(inner);
        if ACCESSES.contains(&b.kind(inner)) {
            lower_access(b, inner, Some(Masking { mask, passthru }))?;
        } else {
            let value = combination(b, inner, Some(mask))?;
            b.replace(inner, &[value]);
        }
    } else if let Some(passthru) = passthru {
        let terminator = op.terminator(b);
        let chosen = b.select(mask, b.operand(terminator, 0), passthru);
        b.set_operand(terminator, 0, chosen);
    }
    op.unwrap(b);
    Ok(())
}

/// What a `vector.mask` adds to the access inside it.
#[derive(Clone, Copy)]
pub(super) struct Masking {
    pub mask: Value,
    pub passthru: Option<Value>,
}

/// The lanes that both masks set.
pub(super) fn both(b: &mut Builder, first: Option<Value>, second: Option<Value>) -> Option<Value> {
    first.into_iter().chain(second).reduce(|first, second| b.andi(first, second))
}

fn lower_access(b: &mut Builder, op: Op, masking: Option<Masking>) -> Result<()> {
    if b.operands(op).iter().any(|&operand| b.is_tensor(b.ty(operand))) {
        return Err(b.op_error(op, "can be compiled only on a memref").help("bufferize the program first"));
    }
    let result = match b.kind(op) {
        vector::TransferRead::KIND => Some(transfer::read(b, vector::TransferRead(op), masking)?),
        vector::TransferWrite::KIND => transfer::write(b, vector::TransferWrite(op), masking).map(|()| None)?,
        vector::Load::KIND | vector::Store::KIND => {
            let loaded = b.results(op).get(0);
            let (lanes, base) = loaded.map_or_else(|| (b.operand(op, 0), 1), |loaded| (loaded, 0));
            let (base, start) = (b.operand(op, base), Values::from_slice(&b.operands(op)[base + 1..]));
            let rank = if b.element_type(b.ty(base)) == b.ty(lanes) { 0 } else { shape_of(b, lanes).len() };
            if rank == 1 {
                return Ok(());
            }
            VectorAccess { base, dims: trailing(start.len(), rank), start, distances: None, mask: None }
                .apply(b, op, lanes)
        }
        _ => {
            let Some((access, lanes)) = masked_access(b, op, masking)? else { return Ok(()) };
            access.apply(b, op, lanes)
        }
    };
    b.replace(op, result.as_slice());
    Ok(())
}

/// The last `count` of `rank` dimensions.
fn trailing(rank: usize, count: usize) -> Ints {
    (rank.saturating_sub(count) as i64..rank as i64).collect()
}

/// Describes one of the six ops with a mask operand, unless it is in its final form.
fn masked_access(b: &mut Builder, op: Op, masking: Option<Masking>) -> Result<Option<(VectorAccess, Value)>> {
    let MaskedAccess { base, start, mut distances, mask, lanes } = MaskedAccess::of(b, op);
    let shape = shape_of(b, lanes);
    distances.map_or(Ok(()), |distances| limits::check_arithmetic(b, op, distances))?;
    if matches!(b.kind(op), vector::ExpandLoad::KIND | vector::CompressStore::KIND) {
        ensure!(b, op, shape == shape_of(b, mask), "can be compiled only with a mask in the shape of its vector");
        let is_word = matches!(b.element_type(b.ty(lanes)), Type::I32 | Type::I64 | Type::F32 | Type::F64);
        if b.is::<vector::CompressStore>(op)
            && is_word
            && shape.len() == 1
            && masking.is_none()
            && is_contiguous(b, base)
        {
            return Ok(None);
        }
        distances = Some(set_before(b, mask));
    } else if shape.len() == 1 && masking.is_none() && (shape[0] == 1 && distances.is_none() || is_contiguous(b, base))
    {
        return Ok(None);
    }
    let fits = distances.is_some() || shape.len() <= start.len();
    ensure!(b, op, fits, "can be compiled only with a memref of at least the rank of its vector");
    let mask = both(b, Some(mask), masking.map(|masking| masking.mask));
    let dims = trailing(start.len(), if distances.is_some() { 1 } else { shape.len() });
    Ok(Some((VectorAccess { base, start, dims, distances, mask }, lanes)))
}

/// For each lane, how many lanes before it the mask sets.
pub(super) fn set_before(b: &mut Builder, mask: Value) -> Value {
    let (mut count, mut counts) = (b.const_int(Type::I32, 0), Values::new());
    for lane in lanes_of(b, mask) {
        counts.push(count);
        let step = b.extui(lane, Type::I32);
        count = b.addi(count, step);
    }
    let ty = with_lanes(b, mask, Type::I32);
    b.from_elements(&counts, ty)
}

/// Whether neighbours in a memref's last dimension are neighbours in memory.
fn is_contiguous(m: &Module, base: Value) -> bool {
    shapes::strides(m, m.ty(base)).is_some_and(|it| it.strides.last().is_none_or(|&last| last == 1))
}

/// The elements of a memref that the lanes of a vector go to or come from.
pub(super) struct VectorAccess {
    pub base: Value,
    pub start: Values,
    /// The memref's dimension, in rising order, that each leading one of the vector's runs along.
    /// The vector's further dimensions are those of the memref's elements.
    pub dims: Ints,
    /// If given, each lane lies this far along the last dimension instead.
    pub distances: Option<Value>,
    pub mask: Option<Value>,
}

/// The part of an access that one op makes.
struct Piece {
    position: Ints,
    indices: Values,
    distances: Option<Value>,
    mask: Option<Value>,
}

impl VectorAccess {
    /// Reads or writes as `op` does, whose vector operand or else result is `lanes`.
    fn apply(&self, b: &mut Builder, op: Op, lanes: Value) -> Option<Value> {
        if b.results(op).is_empty() {
            self.write(b, lanes);
            return None;
        }
        Some(self.read(b, b.ty(lanes), self.mask.map(|_| lanes)))
    }

    /// Whether the access is made of scalar loads or stores, whose elements may be vectors.
    fn is_elementwise(&self, m: &Module) -> bool {
        self.mask.is_none() && self.dims.is_empty() || m.as_vector(m.element_type(m.ty(self.base))).is_some()
    }

    /// Cuts an access of `shape` into rows where these are consecutive in memory, or else into
    /// single elements. Returns the pieces, and the shape of each.
    fn pieces(&self, b: &mut Builder, shape: &[i64]) -> (Vec<Piece>, Shape) {
        let along_last = self.dims.last().is_none_or(|&dim| dim as usize + 1 == self.start.len());
        let (outer, inner) = match shape.split_last() {
            _ if self.is_elementwise(b) => (&shape[..self.dims.len()], Shape::new()),
            Some((&row, outer)) if along_last && is_contiguous(b, self.base) => (outer, Shape::from_elem(row, 1)),
            _ => (shape, Shape::from_elem(1, 1)),
        };
        let piece = |position: Ints| {
            let (mut indices, mut distances) =
                (self.start.clone(), self.distances.map(|all| b.extract(all, &position)));
            if let Some(distance) = distances.take_if(|_| outer.len() == shape.len()) {
                let (last, distance) = (indices.len() - 1, b.index_cast(distance, Type::INDEX));
                indices[last] = b.addi(indices[last], distance);
            } else if distances.is_none() {
                for (&dim, &at) in self.dims.iter().zip(&position) {
                    indices[dim as usize] = b.add_const(indices[dim as usize], at);
                }
            }
            let mask = self.mask.map(|mask| part(b, mask, &position, &inner));
            Piece { position, indices, distances, mask }
        };
        (vector::positions(outer).map(piece).collect(), inner)
    }

    /// Reads a vector of type `ty`. An access with a mask takes the other lanes from `rest`.
    pub(super) fn read(&self, b: &mut Builder, ty: Type, rest: Option<Value>) -> Value {
        let (pieces, inner) = self.pieces(b, &Shape::from_slice(b.shape(ty).unwrap_or(&[])));
        let read = |Piece { position, indices, distances, mask }| match mask.zip(rest) {
            Some((mask, rest)) if inner.is_empty() => {
                let rest = b.extract(rest, &position);
                let load = |b: &mut Builder| Values::from_elem(b.load(self.base, &indices), 1);
                b.if_else(mask, &[b.ty(rest)], load, |_| Values::from_elem(rest, 1))[0]
            }
            Some((mask, rest)) => {
                let rest = part(b, rest, &position, &inner);
                match distances {
                    Some(distances) => b.gather(self.base, &indices, distances, mask, rest),
                    None => b.masked_load(self.base, &indices, mask, rest),
                }
            }
            None if inner.is_empty() => b.load(self.base, &indices),
            None => {
                let row = shaped_like(b, self.base, &inner);
                b.vector_load(row, self.base, &indices)
            }
        };
        let parts: Values = pieces.into_iter().map(read).collect();
        stack(b, &parts, ty)
    }

    pub(super) fn write(&self, b: &mut Builder, value: Value) {
        let (pieces, inner) = self.pieces(b, &shape_of(b, value));
        for Piece { position, indices, distances, mask } in pieces {
            if inner.is_empty() {
                let element = b.extract(value, &position);
                let element = with_type(b, element, b.element_type(b.ty(self.base)));
                match mask {
                    Some(mask) => _ = b.if_then(mask, |b| b.store(element, self.base, &indices)),
                    None => b.store(element, self.base, &indices),
                }
                continue;
            }
            let row = part(b, value, &position, &inner);
            match (mask, distances) {
                (Some(mask), Some(distances)) => b.scatter(row, self.base, &indices, distances, mask),
                (Some(mask), None) => b.masked_store(row, self.base, &indices, mask),
                (None, _) => b.vector_store(row, self.base, &indices),
            }
        }
    }
}

/// What lies at a position of a vector, in a shape with as many lanes.
fn part(b: &mut Builder, source: Value, position: &[i64], shape: &[i64]) -> Value {
    let part = b.extract(source, position);
    b.reshape(part, shape)
}
