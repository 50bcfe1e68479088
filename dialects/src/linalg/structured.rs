//! The one form in which passes see a generic op and every named one.

use std::fmt;

use smallvec::SmallVec;
use spirula_ir::prelude::*;

use super::formula::Formula;
use super::payload::Payload;
use super::{Index, IteratorType, WindowSteps, Yield, projection};
use crate::interfaces::{DestinationStyle, ensure_types};
use crate::rt::Fault;
use crate::tensor::TENSOR_OR_MEMREF;

pub(super) const INDEXING_MAPS: Key = Key::new("indexing_maps");
pub(super) const ITERATOR_TYPES: Key = Key::new("iterator_types");

/// The type of each loop, outermost first.
pub type Iterators = SmallVec<[IteratorType; 8]>;

/// The interface that makes an op structured. Its first two declared operands are its inputs and its outputs.
pub(super) struct Form {
    /// Its maps, unless it declares and has `indexing_maps`.
    pub indexing: Indexing,
    /// Its body, if its syntax leaves that out.
    pub payload: Option<Payload>,
}

#[derive(Clone, Copy)]
pub(super) enum Indexing {
    /// Each operand is read at the output's index, or is a scalar.
    Pointwise,
    Formula(Formula),
    Computed(fn(&Module, Op) -> Vec<AffineMap>),
}

impl Indexing {
    /// The maps of an op that does not list them.
    pub fn maps(self, m: &Module, op: Op) -> Vec<AffineMap> {
        match self {
            Indexing::Pointwise => pointwise_maps(m, &m.operand_types(op)),
            Indexing::Formula(formula) => {
                let steps = |key| declared::<WindowSteps>(m, op, key).unwrap_or_default();
                formula.maps(&steps(key!("strides")), &steps(key!("dilations")))
            }
            Indexing::Computed(maps) => maps(m, op),
        }
    }
}

/// The maps of [`Indexing::Pointwise`] for operands of these types.
pub(super) fn pointwise_maps(m: &Module, types: &[Type]) -> Vec<AffineMap> {
    let loops = types.last().map_or(0, |&output| indexed_shape(m, output).len());
    types.iter().map(|&ty| projection(loops, 0..if indexed_shape(m, ty).is_empty() { 0 } else { loops })).collect()
}

/// An attribute that the op declares. One of that name that it does not declare means nothing.
pub(super) fn declared<K: AttrKind>(m: &Module, op: Op, key: Key) -> Option<K::Value> {
    m.slot_value::<K>(op, m.def(op).attrs.iter().position(|attr| attr.key == key)?)
}

/// The sizes that an operand's map indexes. A vector counts as a scalar.
fn indexed_shape(m: &Module, ty: Type) -> &[i64] {
    m.shape(ty).filter(|_| m.as_vector(ty).is_none()).unwrap_or_default()
}

/// What the body gets for an operand of this type: an element of a tensor or memref, or else the operand itself.
pub fn element_of(m: &Module, ty: Type) -> Type {
    if (TENSOR_OR_MEMREF.accepts)(m, ty) { m.element_type(ty) } else { ty }
}

/// A nest of loops that runs `body` once for each point.
///
/// Each map takes the point to an index of its operand. The body gets those elements, first of the inputs and then of
/// the outputs, and yields the outputs' new ones. The loops' ranges follow from the operands' shapes.
#[derive(Clone, Debug)]
pub struct Structured {
    /// The op.
    pub op: Op,
    /// The tensors, memrefs and scalars that it reads.
    pub inputs: Values,
    /// The memrefs that it updates, or the tensors that its results are updated copies of.
    pub outputs: Values,
    /// One for each input, then one for each output.
    pub maps: Vec<AffineMap>,
    /// One for each loop.
    pub iterators: Iterators,
    /// The block that ends in a [`Yield`].
    pub body: Block,
}

/// A size of an operand that does not fit the loops' ranges.
#[derive(Clone, Copy, Debug)]
pub struct Mismatch {
    operand: usize,
    dim: usize,
    size: i64,
    /// The least and the greatest index that the loops reach.
    reached: (i64, i64),
}

impl Mismatch {
    /// What a failed check says of it at run time.
    pub fn as_fault(self) -> String {
        let Mismatch { dim, size, reached: (first, last), .. } = self;
        match first {
            ..0 => Fault::Index.describe(&[first, size, dim as i64]),
            _ => Fault::Shape.describe(&[size, last.saturating_add(1), dim as i64]),
        }
    }
}

impl fmt::Display for Mismatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Mismatch { operand, dim, size, reached: (first, last) } = *self;
        write!(f, "dimension {dim} of operand {operand} has size {size}, but ")?;
        if first < 0 {
            write!(f, "is indexed with {first}")
        } else {
            write!(f, "the loops need {}", i128::from(last) + 1)
        }
    }
}

impl Structured {
    /// The form of an op, if it has one.
    pub fn of(m: &Module, op: Op) -> Option<Structured> {
        let form = m.def(op).interface::<Form>()?;
        let maps =
            declared::<ArrayOf<AffineMapAttr>>(m, op, INDEXING_MAPS).unwrap_or_else(|| form.indexing.maps(m, op));
        let iterators = match declared::<ArrayOf<IteratorType>>(m, op, ITERATOR_TYPES) {
            Some(listed) => listed.into(),
            None => maps.last().map(iterators_into).unwrap_or_default(),
        };
        let [inputs, outputs] = [0, 1].map(|group| Values::from_slice(m.operand_group(op, group)));
        Some(Structured { op, inputs, outputs, maps, iterators, body: m.body(op) })
    }

    /// The inputs, then the outputs.
    pub fn operands(&self) -> impl Iterator<Item = Value> {
        self.inputs.iter().chain(&self.outputs).copied()
    }

    /// The maps of the outputs.
    pub fn output_maps(&self) -> &[AffineMap] {
        &self.maps[self.inputs.len()..]
    }

    /// Whether its operands are tensors and scalars, not memrefs.
    pub fn is_on_tensors(&self, m: &Module) -> bool {
        !self.operands().any(|operand| m.is_memref(m.ty(operand)))
    }

    /// Whether no loop is a reduction.
    pub fn is_parallel(&self) -> bool {
        !self.iterators.contains(&IteratorType::Reduction)
    }

    /// Whether the body uses the elements of the operand at this position.
    pub fn reads(&self, m: &Module, operand: usize) -> bool {
        m.is_used(m.arguments(self.body)[operand])
    }

    /// Whether the body asks for the loops' counters.
    pub fn uses_indices(&self, m: &Module) -> bool {
        m.ops(self.body).any(|op| m.is::<Index>(op))
    }

    /// The outputs' new elements.
    pub fn yielded(&self, m: &Module) -> Values {
        Values::from_slice(m.last_op(self.body).map_or(&[], |end| m.operands(end)))
    }

    /// Each dimension that a loop's counter alone indexes, as the operand's position and the dimension.
    pub fn dims_of_loop(&self, counter: usize) -> impl Iterator<Item = (usize, usize)> {
        let is_counter = move |index: &AffineExpr| index.as_dim() == Some(counter as u32);
        self.maps.iter().enumerate().flat_map(move |(operand, map)| {
            map.results
                .iter()
                .enumerate()
                .filter(move |(_, index)| is_counter(index))
                .map(move |(dim, _)| (operand, dim))
        })
    }

    /// For each loop, the first of its [`dims_of_loop`](Self::dims_of_loop). The size of that is its range.
    pub fn range_sources(&self) -> Vec<(usize, usize)> {
        (0..self.iterators.len())
            .map(|counter| self.dims_of_loop(counter).next().expect("the op is verified"))
            .collect()
    }

    /// The range of each loop, where the type of any operand tells it; otherwise [`DYNAMIC`].
    pub fn static_ranges(&self, m: &Module) -> Ints {
        let shapes = self.static_shapes(m);
        let range = |counter| self.dims_of_loop(counter).map(|(operand, dim)| shapes[operand][dim]).max();
        (0..self.iterators.len()).map(|counter| range(counter).unwrap_or(DYNAMIC)).collect()
    }

    fn static_shapes<'m>(&self, m: &'m Module) -> Vec<&'m [i64]> {
        self.operands().map(|operand| indexed_shape(m, m.ty(operand))).collect()
    }

    /// The range of each loop for operands of these shapes, if they fit each other. Only the first and the last point
    /// are checked, which covers all others unless an index falls as one counter rises and rises with another.
    pub fn ranges_for(&self, shapes: &[&[i64]]) -> Result<Ints, Mismatch> {
        let ranges: Ints = self.range_sources().into_iter().map(|(operand, dim)| shapes[operand][dim]).collect();
        if ranges.contains(&DYNAMIC) {
            return Ok(ranges);
        }
        let corners = [Ints::from_elem(0, ranges.len()), ranges.iter().map(|range| range - 1).collect()];
        for (operand, (map, shape)) in self.maps.iter().zip(shapes).enumerate() {
            for (dim, (index, &size)) in map.results.iter().zip(*shape).enumerate().filter(|(_, it)| *it.1 != DYNAMIC) {
                let [first, last] = corners.each_ref().map(|point| index.evaluate(point, &[]).unwrap_or(i64::MAX));
                let (reached, fits) = match index.as_dim() {
                    Some(_) => ((0, last), last + 1 == size),
                    None => {
                        let (least, greatest) = (first.min(last), first.max(last));
                        ((least, greatest), ranges.contains(&0) || (least >= 0 && greatest < size))
                    }
                };
                if !fits {
                    return Err(Mismatch { operand, dim, size, reached });
                }
            }
        }
        Ok(ranges)
    }

    fn verify_maps(&self, m: &Module) -> Result<()> {
        let (op, shapes, loops) = (self.op, self.static_shapes(m), self.iterators.len());
        let (needed, found) = (shapes.len(), self.maps.len());
        ensure!(m, op, found == needed, "has {needed} operands, but indexing maps for {found}");
        for (operand, (map, shape)) in self.maps.iter().zip(&shapes).enumerate() {
            let takes_loops = map.dims as usize == loops && map.symbols == 0;
            ensure!(m, op, takes_loops, "needs indexing map {operand} to take {loops} dimensions and no symbols");
            let (rank, results) = (shape.len(), map.results.len());
            ensure!(
                m,
                op,
                rank == results,
                "has an operand {operand} of rank {rank}, but its map gives {results} indices"
            );
        }
        if let Some(counter) = (0..loops).find(|&counter| self.dims_of_loop(counter).next().is_none()) {
            return Err(m.op_error(op, format!("gives loop {counter} no range: no map has d{counter} as a result")));
        }
        self.ranges_for(&shapes).map(drop).map_err(|it| m.op_error(op, format!("has shapes that disagree: {it}")))
    }

    fn verify_body(&self, m: &Module) -> Result<()> {
        let elements: Types = self.operands().map(|operand| element_of(m, m.ty(operand))).collect();
        ensure_types(m, self.op, "block arguments", m.arguments(self.body), "its operands' elements", &elements)?;
        let ends_well = m.last_op(self.body).is_some_and(|end| m.is::<Yield>(end));
        ensure!(m, self.op, ends_well, "expects its region to end with 'linalg.yield'");
        let outputs = &elements[self.inputs.len()..];
        ensure_types(m, self.op, "yielded values", &self.yielded(m), "its outputs' elements", outputs)
    }
}

/// The loops of an op whose output has this map: those that do not index it are reductions.
fn iterators_into(output: &AffineMap) -> Iterators {
    let iterator = |counter| {
        let is_used = output.results.iter().any(|index| index.any_leaf(&mut |leaf| leaf.as_dim() == Some(counter)));
        if is_used { IteratorType::Parallel } else { IteratorType::Reduction }
    };
    (0..output.dims).map(iterator).collect()
}

/// Checks what holds for every structured op.
pub(super) fn verify(m: &Module, op: Op) -> Result<()> {
    let form = Structured::of(m, op).expect("only structured ops use this hook");
    let types = m.operand_types(op);
    let is_mixed = types.iter().any(|&ty| m.is_tensor(ty)) && types.iter().any(|&ty| m.is_memref(ty));
    ensure!(m, op, !is_mixed, "needs only tensors or only memrefs as its operands");
    let is_unranked = |&ty: &Type| (m.is_tensor(ty) || m.is_memref(ty)) && m.shape(ty).is_none();
    ensure!(m, op, !types.iter().any(is_unranked), "needs operands of known rank");
    DestinationStyle::verify(m, op)?;
    form.verify_maps(m)?;
    form.verify_body(m)
}
