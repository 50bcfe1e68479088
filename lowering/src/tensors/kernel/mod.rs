//! A structured op on buffers, with the ops before and after it that share its loops, as a code
//! generator sees them.
//!
//! Shapes, views and indexing maps are gone: each operand is an offset and a stride for each loop.
//! So a transposed product, a convolution and a reshaped sum differ only in numbers, and loops can
//! be split, merged and reordered freely.

mod grouping;
mod reading;

use smallvec::SmallVec;
use spirula_dialects::arith::ArithBuild;
use spirula_dialects::eval::{self, FloatOp, Number, Operation};
use spirula_dialects::memref::{self, MemRefBuild, Slice};
use spirula_dialects::shapes::{Mixed, MixedList};
use spirula_dialects::{arith, linalg, math, rt, scf};
use spirula_ir::prelude::*;

pub(crate) use self::grouping::{allocation_of, element_users, for_each_kernel, is_large};

/// The [`Loop::guess`] when nothing tells otherwise.
const ASSUMED_SIZE: i64 = 256;

/// One loop of a [`Kernel`].
#[derive(Clone, Copy)]
pub(crate) struct Loop {
    /// It is static wherever it is known.
    pub size: Mixed,
    /// What a size that only run time knows is taken to be.
    pub guess: i64,
    pub is_reduction: bool,
}

/// The counters of some loops, by their positions in [`Kernel::loops`], outermost first.
pub(crate) type Counters = SmallVec<[(usize, Value); 8]>;

/// A number that grows by a fixed stride with each loop's counter.
#[derive(Clone, PartialEq)]
pub(crate) struct Linear {
    pub offset: Mixed,
    pub strides: MixedList,
}

impl Linear {
    pub fn depends_on(&self, each: usize) -> bool {
        self.strides[each] != Mixed::Static(0)
    }

    /// `start`, plus the part that these counters add.
    pub fn advance(&self, b: &mut Builder, start: Mixed, counters: &[(usize, Value)]) -> Mixed {
        counters.iter().fold(start, |sum, &(each, counter)| {
            let distance = self.strides[each].times(b, counter.into());
            sum.plus(b, distance)
        })
    }

    /// The number where the loops that are not listed are at their start.
    pub fn value(&self, b: &mut Builder, counters: &[(usize, Value)]) -> Value {
        self.advance(b, self.offset, counters).value(b)
    }
}

/// The elements of a buffer that the loops reach.
#[derive(Clone)]
pub(crate) struct AffineAccess {
    pub buffer: Value,
    /// Counted in elements from the start of the allocation, as a memref's layout is.
    pub at: Linear,
}

/// Where a body gets one of its values.
#[derive(Clone)]
pub(crate) enum Source {
    Scalar(Value),
    Element(AffineAccess),
    Counter(Linear),
    /// What the main stage has made so far of its output at this position.
    Result(usize),
}

/// The body of one structured op.
#[derive(Clone)]
pub(crate) struct Stage {
    pub body: Block,
    /// The arguments that it uses, and its `linalg.index`es.
    pub bindings: Vec<(Value, Source)>,
    /// Where each value that it yields goes, unless nothing would read it there.
    pub stores: Vec<Option<AffineAccess>>,
}

/// For each point of the parallel loops: start, run `main` over the reductions, then run `epilogue`.
///
/// No point reads what another one writes.
#[derive(Clone)]
pub(crate) struct Kernel {
    /// The parallel loops and then the reductions, each in the order that suits memory. None has size 1.
    pub loops: Vec<Loop>,
    /// What each result of `main` starts as; `None` if it is written without being read.
    pub starts: Vec<Option<Source>>,
    pub main: Stage,
    pub epilogue: Option<Stage>,
}

impl Kernel {
    pub fn parallel_loops(&self) -> std::ops::Range<usize> {
        0..self.loops.iter().filter(|each| !each.is_reduction).count()
    }

    pub fn reduction_loops(&self) -> std::ops::Range<usize> {
        self.parallel_loops().end..self.loops.len()
    }

    /// A loop's size, or a guess at it.
    pub fn likely_size(&self, each: usize) -> i64 {
        if let Mixed::Static(size) = self.loops[each].size { size } else { self.loops[each].guess }
    }

    /// How many points some loops likely have together.
    pub fn likely_points(&self, loops: impl IntoIterator<Item = usize>) -> i64 {
        loops.into_iter().fold(1, |points, each| points.saturating_mul(self.likely_size(each)))
    }

    /// How many positions an access likely has, counting again those that windows share.
    pub fn footprint(&self, access: &AffineAccess) -> i64 {
        self.likely_points((0..self.loops.len()).filter(|&each| access.at.depends_on(each)))
    }

    /// What each step of the main stage loads, with the value of its body that stands for it.
    pub fn loads(&self) -> impl Iterator<Item = (Value, &AffineAccess)> {
        self.main.bindings.iter().filter_map(|(value, source)| Some((*value, source.access()?)))
    }

    /// The accesses of [`loads`](Self::loads), to be changed.
    pub fn loads_mut(&mut self) -> impl Iterator<Item = &mut AffineAccess> {
        self.main.bindings.iter_mut().filter_map(|(_, source)| source.access_mut())
    }

    /// What is read or written once for each point of the parallel loops.
    pub fn outer_accesses(&self) -> impl Iterator<Item = &AffineAccess> {
        let later = self.epilogue.iter().flat_map(|stage| stage.bindings.iter().map(|(_, source)| source));
        self.stores().chain(self.starts.iter().flatten().chain(later).filter_map(Source::access))
    }

    /// Whether running a point again changes nothing, as no result starts from what it overwrites.
    pub fn is_repeatable(&self, m: &Module) -> bool {
        let is_written =
            |read: &AffineAccess| self.stores().any(|it| allocation_of(m, it.buffer) == allocation_of(m, read.buffer));
        !self.outer_accesses().skip(self.stores().count()).any(is_written)
    }

    pub fn stores(&self) -> impl Iterator<Item = &AffineAccess> {
        self.stages().flat_map(|stage| stage.stores.iter().flatten())
    }

    pub fn stages(&self) -> impl Iterator<Item = &Stage> {
        self.epilogue.iter().chain([&self.main])
    }

    fn linears(&mut self) -> impl Iterator<Item = &mut Linear> {
        fn of_source(source: &mut Source) -> Option<&mut Linear> {
            match source {
                Source::Element(AffineAccess { at, .. }) | Source::Counter(at) => Some(at),
                Source::Scalar(_) | Source::Result(_) => None,
            }
        }
        let staged = self.epilogue.iter_mut().chain([&mut self.main]).flat_map(|Stage { bindings, stores, .. }| {
            let stores = stores.iter_mut().flatten().map(|access| &mut access.at);
            bindings.iter_mut().filter_map(|(_, source)| of_source(source)).chain(stores)
        });
        self.starts.iter_mut().flatten().filter_map(of_source).chain(staged)
    }

    /// Keeps these loops, in this order.
    pub fn reorder(&mut self, order: &[usize]) {
        self.loops = order.iter().map(|&each| self.loops[each]).collect();
        self.linears().for_each(|linear| linear.strides = order.iter().map(|&each| linear.strides[each]).collect());
    }

    /// Splits a loop whose static size is a multiple of `inner`. The inner loop follows the outer one.
    pub fn split(&mut self, b: &mut Builder, each: usize, inner: i64) {
        self.loops.insert(each + 1, Loop { size: inner.into(), ..self.loops[each] });
        self.loops[each].size = (self.loops[each].size.number() / inner).into();
        for linear in self.linears() {
            let stride = linear.strides[each];
            linear.strides.insert(each, stride.times(b, inner.into()));
        }
    }

    /// Leaves the part of the kernel for one count of its first loop.
    pub fn fix_first_loop(&mut self, b: &mut Builder, counter: Value) {
        self.linears().for_each(|linear| linear.offset = linear.advance(b, linear.offset, &[(0, counter)]));
        self.reorder(&Vec::from_iter(1..self.loops.len()));
    }

    /// Puts the loops in the order of the memory that they write or reduce, and merges those that
    /// go through all their operands as one loop would.
    fn normalize(&mut self, b: &mut Builder) {
        let distance = |access: Option<&AffineAccess>, each: usize| {
            std::cmp::Reverse(access.map(|access| access.at.strides[each].number().unsigned_abs()))
        };
        // An image, and not its filter: that one is packed into whatever order suits.
        let weight = |access: &&AffineAccess| {
            let loops =
                (0..self.loops.len()).filter(|&each| self.loops[each].size != 1.into() && access.at.depends_on(each));
            (
                b.defined_by::<memref::GetGlobal>(allocation_of(b, access.buffer)).is_none(),
                loops.count(),
                self.footprint(access),
            )
        };
        let largest = self.loads().map(|(_, access)| access).max_by_key(weight);
        let (written, reduced) = (self.stores().next(), largest.filter(|_| self.combiners(b).is_some()));
        let mut order: Vec<usize> = (0..self.loops.len()).filter(|&each| self.loops[each].size != 1.into()).collect();
        order.sort_by_key(|&each| match self.loops[each].is_reduction {
            true => (true, distance(reduced, each)),
            false => (false, distance(written, each)),
        });
        self.reorder(&order);
        for inner in (1..self.loops.len()).rev() {
            let (outer, Loop { size, is_reduction, .. }) = (self.loops[inner - 1], self.loops[inner]);
            let is_seamless = |linear: &mut Linear| match (linear.strides[inner], size) {
                (Mixed::Static(0), _) => !linear.depends_on(inner - 1),
                (Mixed::Static(stride), Mixed::Static(size)) => {
                    linear.strides[inner - 1] == stride.wrapping_mul(size).into()
                }
                (Mixed::Static(1), size) => linear.strides[inner - 1] == size,
                _ => false,
            };
            if outer.is_reduction == is_reduction && self.linears().all(is_seamless) {
                self.loops[inner].size = outer.size.times(b, size).folded_size(b);
                self.reorder(&Vec::from_iter((0..self.loops.len()).filter(|&each| each != inner - 1)));
            }
        }
    }

    /// For each result, the operation by which it takes in one term at each step, if those may be regrouped.
    pub fn combiners(&self, m: &Module) -> Option<SmallVec<[Operation; 2]>> {
        let yielded = scf::yielded(m, self.main.body);
        let so_far = &m.arguments(self.main.body)[m.arguments(self.main.body).len() - yielded.len()..];
        let combiner = |(&so_far, &next): (&Value, &Value)| {
            let (operation, terms) = match eval::producer(m, next)? {
                (Operation::Float(FloatOp::Fma), operands) => (FloatOp::Add.into(), &operands[2..]),
                other => other,
            };
            let is_associative = operation.is_commutative() && operation.neutral(Number::of(m, m.ty(next))?).is_some();
            (is_associative && terms.contains(&so_far) && m.has_one_use(so_far) && m.has_one_use(next))
                .then_some(operation)
        };
        so_far.iter().zip(yielded).map(combiner).collect()
    }

    /// Lets a sum of products round once for each term. `linalg` leaves that open, as it does the order.
    fn contract(&self, b: &mut Builder) {
        if self.reduction_loops().is_empty() || self.combiners(b).is_none() {
            return;
        }
        for sum in Values::from(scf::yielded(b, self.main.body)) {
            let Some(add) = b.defined_by::<arith::AddF>(sum).filter(|_| matches!(b.ty(sum), Type::F32 | Type::F64))
            else {
                continue;
            };
            let [first, second] = [0, 1].map(|position| b.operand(add, position));
            let is_product = |term: Value| {
                b.defined_by::<arith::MulF>(term).is_some_and(|it| b.parent_block(it) == Some(self.main.body))
            };
            let Some((product, so_far)) = [(first, second), (second, first)].into_iter().find(|it| is_product(it.0))
            else {
                continue;
            };
            let multiply = b.defining_op(product).expect("it is a product");
            let operands = [b.operand(multiply, 0), b.operand(multiply, 1), so_far];
            let fused = b.at(Point::Before(add.0), |b| b.create_value(math::Fma::DEF, &operands, b.ty(sum)));
            b.replace(add, &[fused]);
            if b.is_dead(multiply) {
                b.erase(multiply);
            }
        }
    }

    /// Lets each access go through a buffer of one dimension that shows its whole allocation.
    pub fn flatten(&mut self, b: &mut Builder) {
        let mut flat = Mapping::new();
        let mut flatten = |access: &mut AffineAccess| {
            let buffer = flat.get(access.buffer).unwrap_or_else(|| flat_view(b, access.buffer));
            flat.insert(std::mem::replace(&mut access.buffer, buffer), buffer);
        };
        for Stage { bindings, stores, .. } in self.epilogue.iter_mut().chain([&mut self.main]) {
            bindings
                .iter_mut()
                .filter_map(|(_, source)| source.access_mut())
                .chain(stores.iter_mut().flatten())
                .for_each(&mut flatten);
        }
        self.starts.iter_mut().flatten().filter_map(Source::access_mut).for_each(flatten);
    }

    /// The start of each result at a point of the parallel loops, of a [flat](Self::flatten) kernel.
    pub fn start(&self, b: &mut Builder, counters: &[(usize, Value)]) -> Vec<Option<Value>> {
        self.starts.iter().map(|start| Some(start.as_ref()?.value(b, counters, &[]))).collect()
    }

    /// Stores the final results of a point, and runs the epilogue on them.
    pub fn finish(&self, b: &mut Builder, counters: &[(usize, Value)], results: &[Value]) {
        let known: Vec<_> = results.iter().copied().map(Some).collect();
        let later = self.epilogue.as_ref().map(|epilogue| (epilogue, epilogue.run(b, counters, &known)));
        for (stage, values) in [(&self.main, Values::from(results))].into_iter().chain(later) {
            for (access, value) in
                stage.stores.iter().zip(values).filter_map(|(access, value)| Some((access.as_ref()?, value)))
            {
                let position = access.at.value(b, counters);
                b.store(value, access.buffer, &[position]);
            }
        }
    }
}

/// The whole allocation of a buffer, in one dimension.
pub(crate) fn flat_view(b: &mut Builder, buffer: Value) -> Value {
    let (ty, zero) = (b.ty(buffer), b.const_index(0));
    let length = rt::Locate::build(b, buffer, &vec![zero; b.shape(ty).map_or(0, <[i64]>::len)]).length(b);
    let [offsets, sizes, strides] = [0.into(), length.into(), 1.into()].map(|it: Mixed| MixedList::from_elem(it, 1));
    let flat = memref::view_type(b, ty, &[DYNAMIC], None);
    Slice { offsets, sizes, strides }.reinterpret(b, buffer, flat)
}

impl Source {
    pub fn access(&self) -> Option<&AffineAccess> {
        if let Source::Element(access) = self { Some(access) } else { None }
    }

    fn access_mut(&mut self) -> Option<&mut AffineAccess> {
        if let Source::Element(access) = self { Some(access) } else { None }
    }

    fn value(&self, b: &mut Builder, counters: &[(usize, Value)], results: &[Option<Value>]) -> Value {
        match self {
            Source::Scalar(value) => *value,
            Source::Element(AffineAccess { buffer, at }) => {
                let position = at.value(b, counters);
                b.load(*buffer, &[position])
            }
            Source::Counter(linear) => linear.value(b, counters),
            Source::Result(position) => results[*position].expect("a result that is read has a start"),
        }
    }
}

impl Stage {
    /// Builds the body for one point, and gives what it yields.
    pub fn run(&self, b: &mut Builder, counters: &[(usize, Value)], results: &[Option<Value>]) -> Values {
        let mut mapping = Mapping::new();
        for (value, source) in &self.bindings {
            mapping.insert(*value, source.value(b, counters, results));
        }
        for op in b.ops_before_terminator(self.body).filter(|&op| !b.is::<linalg::Index>(op)).collect::<Vec<_>>() {
            b.clone_op(op, &mut mapping);
        }
        mapping.values(scf::yielded(b, self.body))
    }
}
