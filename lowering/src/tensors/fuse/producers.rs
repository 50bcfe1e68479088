//! Which producers a structured op takes in, and how.

use smallvec::SmallVec;
use spirula_dialects::arith::{self, ArithBuild};
use spirula_dialects::eval::{Cast, FloatOp, Operation};
use spirula_dialects::linalg::{self, IteratorType, LinalgBuild, Structured};
use spirula_dialects::shapes::{self, shape_of};
use spirula_dialects::tensor::{self, TensorBuild};
use spirula_ir::prelude::*;

use crate::tensors::constants::elements_of;
use crate::tensors::generic::{
    Draft, LinearIndex, Operand, Purity, build_index, computing_ops, copy_body, counter, is_one_to_one,
    producer_counters, substitute,
};

/// A body stops growing at this many ops, and an op at this many inputs, past which registers run out.
const MAX_BODY_OPS: usize = 192;
const MAX_INPUTS: usize = 16;
/// A producer of at most so many simple ops is computed again sooner than it is stored and loaded.
const MAX_REPEATED_OPS: usize = 2;
/// An input that is read so many times is converted once beforehand.
const MIN_CONVERSION_REUSE: i64 = 8;
/// How far a producer that may fail is moved, in ops.
const MAX_FAULT_DISTANCE: usize = 256;

pub(super) fn is_reshape(m: &Module, op: Op) -> bool {
    matches!(m.kind(op), tensor::ExpandShape::KIND | tensor::CollapseShape::KIND)
}

/// The ops that use a tensor, itself or reshaped. One may be listed twice.
pub(super) fn readers(m: &Module, tensor: Value) -> SmallVec<[Op; 4]> {
    let through =
        |user: Op| if is_reshape(m, user) { readers(m, m.result(user, 0)) } else { SmallVec::from_elem(user, 1) };
    m.users(tensor).flat_map(through).collect()
}

/// The scalar that is every element of a constant tensor.
pub(super) fn splat(b: &mut Builder, tensor: Value) -> Option<Value> {
    let element = b.element_type(b.ty(tensor));
    let is_number =
        b.is_float(element) || element == Type::INDEX || b.is_signless(element) && b.int_width(element)? <= 128;
    let bits = elements_of(b, tensor).filter(|dense| is_number && dense.is_splat())?.bits(0);
    Some(b.const_bits(element, bits))
}

/// An op that is taking in its producers.
pub(super) struct Fusion {
    draft: Draft,
    /// Whether producers with other readers may be taken in too.
    may_duplicate: bool,
    /// The producers for which this op was the last reader.
    spent: Vec<Op>,
}

impl Fusion {
    pub fn new(draft: Draft, may_duplicate: bool) -> Fusion {
        Fusion { draft, may_duplicate, spent: Vec::new() }
    }

    /// Takes in producers until none is left that pays, and says whether there were any.
    pub fn absorb_all(&mut self, b: &mut Builder) -> bool {
        let (mut changed, mut next) = (false, 0);
        while let Some(input) = self.draft.inputs.get(next).cloned() {
            let twin =
                self.draft.inputs[..next].iter().find(|it| it.value == input.value && it.indices == input.indices);
            let replacement = match twin.map(|twin| twin.element) {
                _ if !b.is_used(input.element) => None,
                Some(element) => Some(element),
                None => b.at(b.start_of(self.draft.body), |b| self.absorb(b, &input)),
            };
            let Some(replacement) = replacement else {
                next += 1;
                continue;
            };
            let is_replaced =
                |it: &mut Operand| it.value == input.value && it.indices == input.indices && it.element != replacement;
            self.draft
                .inputs
                .extract_if(.., is_replaced)
                .for_each(|twin| b.replace_all_uses(twin.element, replacement));
            // An earlier input may have lost a reader.
            (changed, next) = (true, 0);
        }
        changed
    }

    /// Has an op of its own convert each input that this one would convert again and again, as a
    /// product of `f16` matrices would, unless the target `multiplies_halves`. Says whether there were any.
    pub fn widen_beforehand(&mut self, b: &mut Builder, multiplies_halves: bool) -> bool {
        let ranges = &self.draft.ranges;
        let is_reused = |input: &Operand| {
            let is_unused = |&dim: &usize| {
                !input.indices.iter().any(|it| it.any_leaf(&mut |leaf| leaf.as_dim() == Some(dim as u32)))
            };
            (0..ranges.len()).filter(is_unused).any(|dim| ranges[dim] == DYNAMIC || ranges[dim] >= MIN_CONVERSION_REUSE)
        };
        let conversion = |input: &Operand| {
            let cast =
                b.users(input.element).next().filter(|&op| b.has_one_use(input.element) && b.is::<arith::ExtF>(op))?;
            let is_computed = b.is_tensor(b.ty(input.value)) && b.constant(input.value).is_none();
            let is_native = multiplies_halves && b.ty(input.element) == Type::F16;
            (is_computed && !is_native && is_reused(input)).then(|| (input.clone(), cast))
        };
        let is_reduction = self.draft.iterators.contains(&IteratorType::Reduction);
        let conversions: Vec<_> = self.draft.inputs.iter().filter(|_| is_reduction).filter_map(conversion).collect();
        for (input, cast) in &conversions {
            let (sizes, ty) = (b.sizes(input.value), b.ty(b.result(*cast, 0)));
            let empty = b.empty(&sizes, ty);
            let wide = b.linalg_copy(input.value, empty);
            let element = self.draft.read(b, wide, input.indices.clone());
            b.replace(*cast, &[element]);
        }
        !conversions.is_empty()
    }

    /// Replaces the op. The builder stands before it.
    pub fn commit(self, b: &mut Builder) -> Op {
        let op = self.draft.commit(b);
        self.spent.into_iter().for_each(|producer| erase_with_reshapes(b, producer));
        op
    }

    /// What the body can use in place of an input's element. The builder stands at its start.
    fn absorb(&mut self, b: &mut Builder, input: &Operand) -> Option<Value> {
        if !b.is_tensor(b.ty(input.value)) {
            return Some(input.value);
        }
        let op = b.defining_op(input.value)?;
        if b.is::<arith::Constant>(op) {
            return splat(b, input.value);
        }
        // An index that divides is checked only as its element is read.
        input.indices.iter().all(|index| LinearIndex::of(index, self.draft.ranges.len()).is_some()).then_some(())?;
        if is_reshape(b, op) {
            let (source, indices) = (b.operand(op, 0), indices_before_reshape(b, op, &input.indices)?);
            let keeps_ranges = self.keeps_ranges(b, source, &indices, |counter| input.indices.contains(counter));
            return keeps_ranges.then(|| self.draft.read(b, source, indices));
        }
        let producer = Structured::of(b, op).filter(|form| form.outputs.len() == 1)?;
        let counters = producer_counters(b, &producer, &input.indices)?;
        let mut operands = Vec::new();
        for (position, (operand, map)) in producer.operands().zip(&producer.maps).enumerate() {
            if producer.reads(b, position) {
                let indices: Vec<AffineExpr> = map.results.iter().map(|index| substitute(index, &counters)).collect();
                let was_counter = |counter: &AffineExpr| {
                    map.results
                        .iter()
                        .zip(&indices)
                        .all(|(before, after)| after != counter || before.as_dim().is_some())
                };
                let is_linear = map.results.iter().all(|index| LinearIndex::of(index, counters.len()).is_some());
                (is_linear && self.keeps_ranges(b, operand, &indices, was_counter)).then_some(())?;
                operands.push((b.arguments(producer.body)[position], operand, indices));
            }
        }
        let is_last_reader = readers(b, input.value).iter().all(|it| *it == self.draft.op || self.spent.contains(it));
        self.pays(b, &producer, input, is_last_reader).then_some(())?;

        let mut mapping = Mapping::new();
        for (element, operand, indices) in operands {
            mapping.insert(element, self.draft.read(b, operand, indices));
        }
        if is_last_reader && !self.is_read_otherwise(b, input) {
            self.spent.push(op);
        }
        Some(copy_body(b, producer.body, &mut mapping, |b, dim| build_index(b, &counters[dim], counter))[0])
    }

    /// Whether the op uses the tensor of an input in some further way.
    fn is_read_otherwise(&self, m: &Module, input: &Operand) -> bool {
        let origin = |value: Value| {
            let source =
                |&value: &Value| m.defining_op(value).filter(|&op| is_reshape(m, op)).map(|op| m.operand(op, 0));
            std::iter::successors(Some(value), source).last()
        };
        let is_other_input =
            |it: &&Operand| m.is_used(it.element) && (it.value, &it.indices) != (input.value, &input.indices);
        let others = self.draft.inputs.iter().filter(is_other_input).chain(self.draft.outputs.iter().map(|it| &it.0));
        let captured = m.captured_values(self.draft.op);
        others.map(|it| it.value).chain(captured).any(|value| origin(value) == Some(input.value))
    }

    /// A dimension that a counter alone indexes tells that loop's range, so it must have that size.
    /// `is_known` says for which counters that follows from the op as it was.
    fn keeps_ranges(
        &self,
        m: &Module,
        tensor: Value,
        indices: &[AffineExpr],
        is_known: impl Fn(&AffineExpr) -> bool,
    ) -> bool {
        indices.iter().zip(shape_of(m, tensor)).all(|(index, &size)| match index.as_dim() {
            Some(dim) if size != DYNAMIC && self.draft.ranges[dim as usize] != DYNAMIC => {
                size == self.draft.ranges[dim as usize]
            }
            Some(_) => is_known(index),
            None => true,
        })
    }

    fn pays(&self, m: &Module, producer: &Structured, input: &Operand, is_last_reader: bool) -> bool {
        let ops: Vec<Op> = computing_ops(m, producer.body).collect();
        if ops.is_empty() {
            return true;
        }
        let has_room = m.ops(self.draft.body).count() + ops.len() <= MAX_BODY_OPS
            && self.draft.inputs.len() + producer.inputs.len() <= MAX_INPUTS;
        // An op in a loop would compute it again in each trip.
        if !has_room || m.parent_block(producer.op) != m.parent_block(self.draft.op) {
            return false;
        }
        if !self.draft.visits_once(m, input) {
            return widens_constant(m, producer, &ops);
        }
        if self.draft.iterators.contains(&IteratorType::Reduction) && ends_reduction(m, producer) {
            return false;
        }
        let is_only_reading = is_last_reader && !self.is_read_otherwise(m, input);
        match Purity::inside(m, producer.op) {
            Purity::Pure => is_only_reading || self.may_duplicate && is_worth_repeating(m, producer, &ops),
            Purity::Faulting => is_only_reading && is_unobserved_between(m, producer.op, self.draft.op),
            Purity::Reading | Purity::Effectful => false,
        }
    }
}

/// Erases an op whose result only reshapes use, or ops that go the same way.
fn erase_with_reshapes(b: &mut Builder, op: Op) {
    let reshapes: Vec<Op> = b.users(b.result(op, 0)).filter(|&user| is_reshape(b, user)).collect();
    reshapes.into_iter().for_each(|reshape| erase_with_reshapes(b, reshape));
    if !b.has_used_results(op) {
        b.erase(op);
    }
}

/// The indices into a reshape's source, if they are linear.
fn indices_before_reshape(m: &Module, op: Op, indices: &[AffineExpr]) -> Option<Vec<AffineExpr>> {
    let (groups, zero) = (shapes::groups(m, op), AffineExpr::Constant(0));
    let [source, result] = [m.operand(op, 0), m.result(op, 0)].map(|tensor| shape_of(m, tensor));
    if m.is::<tensor::ExpandShape>(op) {
        let join = |group: std::ops::Range<usize>| {
            let mut proper = group.filter(|&dim| result[dim] != 1);
            let first = proper.next().map_or(zero.clone(), |dim| indices[dim].clone());
            // With a constant among them, what is left could pass for a counter that spans the whole.
            let is_sound = |dim: usize| result[dim] != DYNAMIC && indices[dim].as_constant().is_none();
            proper.try_fold(first, |outer, dim| {
                (is_sound(dim) && outer.as_constant().is_none()).then(|| outer * result[dim] + indices[dim].clone())
            })
        };
        return groups.into_iter().map(join).collect();
    }
    let mut split = vec![zero; source.len()];
    for (group, index) in groups.into_iter().zip(indices) {
        let mut proper = group.clone().filter(|&dim| source[dim] != 1);
        split[proper.next().unwrap_or(group.start)] = index.clone();
        proper.next().is_none().then_some(())?;
    }
    Some(split)
}

/// Weights stay in their narrow type, as loading half the bytes repays the conversion.
fn widens_constant(m: &Module, producer: &Structured, ops: &[Op]) -> bool {
    let widens = |op: Op| {
        let casts = [Cast::ExtF, Cast::ExtS, Cast::ExtU, Cast::SignedToFloat, Cast::UnsignedToFloat];
        let width = |value: Value| m.bit_width(m.ty(value));
        matches!(Operation::of(m, op, 0), Some(Operation::Cast(cast)) if casts.contains(&cast))
            && width(m.operand(op, 0)) < width(m.result(op, 0))
    };
    ops.iter().all(|&op| widens(op)) && producer.inputs.iter().all(|&input| m.constant(input).is_some())
}

fn reads_once(m: &Module, form: &Structured, position: usize) -> bool {
    is_one_to_one(&form.maps[position].results, &form.static_ranges(m), shape_of(m, m.operand(form.op, position)))
}

/// The operands that are as large as an op's loops.
fn streamed_operands(m: &Module, form: &Structured) -> impl Iterator<Item = Value> {
    (0..form.maps.len()).filter(|&at| form.reads(m, at) && reads_once(m, form, at)).map(|at| m.operand(form.op, at))
}

/// Whether an element-wise op can be the epilogue of a reduction, where it costs no pass over memory.
fn ends_reduction(m: &Module, form: &Structured) -> bool {
    streamed_operands(m, form).any(|source| {
        let reduces = m.defining_op(source).and_then(|op| Structured::of(m, op)).is_some_and(|it| !it.is_parallel());
        reduces && readers(m, source).iter().all(|&reader| reader == form.op)
    })
}

/// Whether all readers of a producer are better off computing it themselves.
fn is_worth_repeating(m: &Module, producer: &Structured, ops: &[Op]) -> bool {
    let is_simple = |&op: &Op| match Operation::of(m, op, 0) {
        Some(Operation::Function(_) | Operation::Float(FloatOp::Div | FloatOp::Rem | FloatOp::Sqrt)) => false,
        Some(Operation::Int(operation)) => !operation.divides(),
        Some(_) => true,
        None => m.is::<linalg::Index>(op),
    };
    let can_take_it =
        |at: Use| Structured::of(m, m.user(at)).is_some_and(|form| reads_once(m, &form, m.operand_index(at)));
    ops.len() <= MAX_REPEATED_OPS
        && ops.iter().all(is_simple)
        && streamed_operands(m, producer).count() <= 1
        && !ends_reduction(m, producer)
        && m.uses(m.result(producer.op, 0)).all(can_take_it)
}

/// Whether nothing that a program can see happens between two ops of a block, and the second too only computes or
/// fails.
fn is_unobserved_between(m: &Module, first: Op, last: Op) -> bool {
    let ops = std::iter::successors(m.next_op(first), |&op| m.next_op(op)).take(MAX_FAULT_DISTANCE);
    ops.take_while(|&op| Purity::of(m, op) < Purity::Effectful).any(|op| op == last)
}
