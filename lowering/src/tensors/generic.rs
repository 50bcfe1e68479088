//! Questions about a structured op's maps and body, and a form in which such an op is edited.

use smallvec::SmallVec;
use spirula_dialects::arith::ArithBuild;
use spirula_dialects::linalg::{self, Iterators, LinalgBuild, Structured};
use spirula_dialects::shapes::{Mixed, MixedList, shape_of};
use spirula_dialects::tensor::TensorBuild;
use spirula_dialects::{affine, cf, rt, scf};
use spirula_ir::prelude::*;
use spirula_ir::rewrite::Effects;

/// An index of the form `offset + factors[0] * d0 + factors[1] * d1 + ...`.
pub(super) struct LinearIndex {
    pub offset: i64,
    pub factors: Ints,
}

impl LinearIndex {
    /// `None` if the expression divides, or its numbers overflow.
    pub fn of(index: &AffineExpr, loops: usize) -> Option<LinearIndex> {
        let mut linear = LinearIndex { offset: 0, factors: Ints::from_elem(0, loops) };
        linear.add(index, 1).map(|()| linear)
    }

    fn add(&mut self, term: &AffineExpr, factor: i64) -> Option<()> {
        match term {
            AffineExpr::Constant(constant) => self.offset = self.offset.checked_add(constant.checked_mul(factor)?)?,
            &AffineExpr::Dim(dim) => self.factors[dim as usize] = self.factors[dim as usize].checked_add(factor)?,
            AffineExpr::Binary(AffineOp::Add, terms) => self.add(&terms.0, factor).and(self.add(&terms.1, factor))?,
            _ => {
                let (scaled, scale) = term.as_binary_with_constant(AffineOp::Mul)?;
                self.add(scaled, factor.checked_mul(scale)?)?;
            }
        }
        Some(())
    }
}

/// Whether no two points of the loops get the same element through this map.
pub(super) fn is_elementwise_map(map: &AffineMap) -> bool {
    (0..map.dims).all(|dim| map.results.contains(&AffineExpr::Dim(dim)))
}

/// Whether loops of these ranges reach each element of a shape exactly once.
pub(super) fn is_one_to_one(indices: &[AffineExpr], ranges: &[i64], shape: &[i64]) -> bool {
    let mut is_seen: SmallVec<[bool; 8]> = ranges.iter().map(|&range| range == 1).collect();
    let covers = |(index, &size): (&AffineExpr, &i64)| {
        let Some(LinearIndex { offset: 0, factors }) = LinearIndex::of(index, ranges.len()) else { return false };
        let mut loops: SmallVec<[usize; 4]> =
            (0..ranges.len()).filter(|&it| factors[it] != 0 && ranges[it] != 1).collect();
        loops.sort_by_key(|&it| factors[it]);
        // The counters must be the digits of the index.
        let digit = |span: i64, &it: &usize| span.checked_mul(ranges[it]).filter(|_| factors[it] == span);
        loops.iter().all(|&it| !std::mem::replace(&mut is_seen[it], true))
            && (index.as_dim().is_some() || size != DYNAMIC && loops.iter().try_fold(1, digit) == Some(size))
    };
    indices.iter().zip(shape).all(covers) && !is_seen.contains(&false)
}

/// Whether an op writes every element of the output at this position, and reads none.
pub(super) fn overwrites(m: &Module, form: &Structured, position: usize) -> bool {
    let shape = m.shape(m.ty(m.operand(form.op, position))).unwrap_or_default();
    !form.reads(m, position) && is_one_to_one(&form.maps[position].results, &form.static_ranges(m), shape)
}

/// The ops of a body that compute something.
pub(super) fn computing_ops(m: &Module, body: Block) -> impl Iterator<Item = Op> {
    m.ops_before_terminator(body).filter(|&op| !m.has(op, Traits::CONSTANT))
}

/// Whether an op only moves or repeats elements, as a transpose, a broadcast or a fill does.
pub(super) fn is_copy(m: &Module, form: &Structured) -> bool {
    form.outputs.len() == 1 && computing_ops(m, form.body).next().is_none() && overwrites(m, form, form.inputs.len())
}

/// The point at which an element-wise op computes the element at some indices.
pub(super) fn producer_counters(m: &Module, producer: &Structured, indices: &[AffineExpr]) -> Option<Vec<AffineExpr>> {
    let (map, ranges) = (&producer.output_maps()[0], producer.static_ranges(m));
    let is_plain = map.results.iter().all(|index| index.as_dim().is_some() || index.as_constant().is_some());
    (is_plain && is_one_to_one(&map.results, &ranges, shape_of(m, producer.outputs[0]))).then_some(())?;
    let position = |dim: u32| map.results.iter().position(|index| index.as_dim() == Some(dim));
    Some((0..map.dims).map(|dim| position(dim).map_or(AffineExpr::Constant(0), |at| indices[at].clone())).collect())
}

/// An index with these expressions in place of the counters.
pub(super) fn substitute(index: &AffineExpr, counters: &[AffineExpr]) -> AffineExpr {
    index.substitute(&mut |leaf| leaf.as_dim().map_or(leaf, |dim| &counters[dim as usize]).clone())
}

/// The range of each loop. The builder stands before the op.
pub(super) fn ranges(b: &mut Builder, form: &Structured) -> MixedList {
    let known = form.static_ranges(b);
    let range = |(known, (operand, dim))| match known {
        DYNAMIC => b.size(b.operand(form.op, operand), dim),
        known => Mixed::Static(known),
    };
    known.into_iter().zip(form.range_sources()).map(range).collect()
}

/// The value of an index, where `counter` gives that of each loop's counter.
pub(super) fn build_index(
    b: &mut Builder,
    index: &AffineExpr,
    mut counter: impl FnMut(&mut Builder, usize) -> Value,
) -> Value {
    let mut operands = Values::new();
    let renumbered = index.substitute(&mut |leaf| match leaf.as_dim() {
        Some(dim) => {
            operands.push(counter(b, dim as usize));
            AffineExpr::Dim(operands.len() as u32 - 1)
        }
        None => leaf.clone(),
    });
    match renumbered {
        AffineExpr::Dim(position) => operands[position as usize],
        AffineExpr::Constant(constant) => b.const_index(constant),
        other => affine::Apply::build(b, &operands, AffineMap::new(operands.len() as u32, 0, [other])).result(b),
    }
}

/// A `linalg.index`.
pub(super) fn counter(b: &mut Builder, dim: usize) -> Value {
    linalg::Index::build(b, dim as i64).result(b)
}

/// Copies the ops of a body to the builder's place, and gives what it yields. `mapping` has its
/// arguments, and `counter` gives the value of each loop's counter.
pub(super) fn copy_body(
    b: &mut Builder,
    body: Block,
    mapping: &mut Mapping,
    mut counter: impl FnMut(&mut Builder, usize) -> Value,
) -> Values {
    for op in b.ops_before_terminator(body).collect::<Vec<_>>() {
        match b.cast::<linalg::Index>(op) {
            Some(index) => mapping.insert(index.result(b), counter(b, index.dim(b) as usize)),
            None => _ = b.clone_op(op, mapping),
        }
    }
    mapping.values(scf::yielded(b, body))
}

/// What a body may do besides computing.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Purity {
    Pure,
    /// It may end the program with an error.
    Faulting,
    /// It may also read buffers.
    Reading,
    /// The order of its iterations can be seen.
    Effectful,
}

impl Purity {
    pub fn of(m: &Module, op: Op) -> Purity {
        let own = match (m.kind(op), m.own_effects(op)) {
            (cf::Assert::KIND | rt::Check::KIND, _) => Purity::Faulting,
            (_, effects) if effects.is_empty() => Purity::Pure,
            (_, Effects::READ) => Purity::Reading,
            _ => Purity::Effectful,
        };
        own.max(Purity::inside(m, op))
    }

    pub fn inside(m: &Module, op: Op) -> Purity {
        m.children(op).map(|child| Purity::of(m, child)).max().unwrap_or(Purity::Pure)
    }
}

/// An operand of a [`Draft`].
#[derive(Clone)]
pub(super) struct Operand {
    pub value: Value,
    pub indices: Vec<AffineExpr>,
    /// What the body gets for it.
    pub element: Value,
}

/// A structured op on tensors that is being edited. Its body changes in place, and
/// [`commit`](Self::commit) makes a new op of it.
pub(super) struct Draft {
    pub op: Op,
    pub body: Block,
    pub inputs: Vec<Operand>,
    /// Each with its position among the op's results.
    pub outputs: Vec<(Operand, usize)>,
    pub iterators: Iterators,
    /// Where the types tell them; otherwise [`DYNAMIC`].
    pub ranges: Ints,
    /// A tensor and a dimension that has the range of each loop.
    range_sources: Vec<(Value, usize)>,
}

impl Draft {
    pub fn of(m: &Module, form: &Structured) -> Draft {
        let operand = |((value, map), &element): ((Value, &AffineMap), &Value)| Operand {
            value,
            indices: map.results.to_vec(),
            element,
        };
        let mut inputs: Vec<Operand> =
            form.operands().zip(&form.maps).zip(m.arguments(form.body)).map(operand).collect();
        let outputs = inputs.split_off(form.inputs.len()).into_iter().zip(0..).collect();
        let range_sources = form.range_sources().into_iter().map(|(at, dim)| (m.operand(form.op, at), dim)).collect();
        let (iterators, ranges) = (form.iterators.clone(), form.static_ranges(m));
        Draft { op: form.op, body: form.body, inputs, outputs, iterators, ranges, range_sources }
    }

    /// Whether the loops reach each element of an operand exactly once.
    pub fn visits_once(&self, m: &Module, operand: &Operand) -> bool {
        is_one_to_one(&operand.indices, &self.ranges, m.shape(m.ty(operand.value)).unwrap_or_default())
    }

    /// Gives the body the elements of a tensor, unless it has them already.
    pub fn read(&mut self, m: &mut Module, value: Value, indices: Vec<AffineExpr>) -> Value {
        if !m.is_tensor(m.ty(value)) {
            return value;
        }
        if let Some(same) = self.inputs.iter().find(|input| input.value == value && input.indices == indices) {
            return same.element;
        }
        let element = m.add_argument(self.body, m.element_type(m.ty(value)), m.loc(self.op));
        self.inputs.push(Operand { value, indices, element });
        element
    }

    /// Replaces the op. The builder stands before it.
    pub fn commit(mut self, b: &mut Builder) -> Op {
        self.inputs.retain(|input| b.is_used(input.element));
        let operands = || self.inputs.iter().chain(self.outputs.iter().map(|(output, _)| output));
        let loops = self.ranges.len();
        // A loop that no operand spans any more gets its range from a tensor that is never read.
        let is_spanned = |&dim: &usize| operands().any(|it| it.indices.contains(&AffineExpr::Dim(dim as u32)));
        let unspanned: Vec<usize> = (0..loops).filter(|dim| !is_spanned(dim)).collect();
        let range = |&dim: &usize| match self.ranges[dim] {
            DYNAMIC => b.size(self.range_sources[dim].0, self.range_sources[dim].1),
            known => Mixed::Static(known),
        };
        let sizes: MixedList = unspanned.iter().map(range).collect();

        let mut inputs: Values = self.inputs.iter().map(|input| input.value).collect();
        let mut maps: Vec<_> = operands().map(|it| AffineMap::new(loops as u32, 0, it.indices.clone())).collect();
        let mut elements: Vec<_> = operands().map(|operand| Some(operand.element)).collect();
        if !unspanned.is_empty() {
            maps.insert(inputs.len(), linalg::projection(loops, unspanned));
            elements.insert(inputs.len(), None);
            inputs.push(b.empty(&sizes, Type::I8));
        }
        let outputs: Values = self.outputs.iter().map(|(output, _)| output.value).collect();
        let generic = b.generic(&inputs, &outputs, &maps, &self.iterators, |b, arguments| {
            for (old, &new) in elements.into_iter().zip(arguments) {
                old.into_iter().for_each(|old| b.replace_all_uses(old, new));
            }
            b.ops_before_terminator(self.body).collect::<Vec<_>>().into_iter().for_each(|op| _ = b.insert(op));
            self.outputs.iter().map(|&(_, position)| scf::yielded(b, self.body)[position]).collect()
        });
        for (&(_, position), new) in self.outputs.iter().zip(Module::results(b, generic)) {
            b.replace_all_uses(b.result(self.op, position), new);
        }
        b.erase(self.op);
        b.go_before(generic);
        generic.0
    }
}
