//! Finds the neighbouring ops that make one [`Kernel`]: a fill or a broadcast, the reduction that
//! starts from it, and the element-wise op that reads the result.

use spirula_dialects::arith::ArithBuild;
use spirula_dialects::linalg::Structured;
use spirula_dialects::scf::ScfBuild;
use spirula_dialects::shapes::{Mixed, shape_of};
use spirula_dialects::{func, gpu, memref, rt, scf};
use spirula_ir::prelude::*;
use spirula_ir::rewrite::Effects;

use super::reading::{Reader, is_regular};
use super::{AffineAccess, Kernel, Source};
use crate::analysis::aliasing::{are_apart, has_nested_strides, may_share};
use crate::tensors::generic::{Purity, is_copy, is_one_to_one, producer_counters, substitute};
use crate::tensors::marks;

/// An op of at most so many points is not worth a call. It stays, to become plain loops.
const MAX_PLAIN_POINTS: i64 = 512;

/// Replaces the structured ops of host code with what `generate` builds for each kernel, and for
/// the builder's place. Irregular ops stay, and those that are not wanted.
///
/// Where buffers may overlap, the kernel runs only if a test shows that they do not.
pub(crate) fn for_each_kernel(
    m: &mut Module,
    root: Op,
    is_wanted: fn(&Module, &Structured) -> bool,
    mut generate: impl FnMut(&mut Builder, Kernel) -> Result<()>,
) -> Result<()> {
    let mut forms = Vec::new();
    let mut walk = m.descendants(root);
    while let Some(op) = walk.next() {
        if let Some(form) = Structured::of(m, op) {
            forms.extend(
                (is_wanted(m, &form) && is_regular(m, &form) && m.enclosing::<func::Func>(op).is_some())
                    .then_some(form),
            );
            walk.skip_regions();
        } else if m.is::<gpu::Launch>(op) || m.is::<gpu::GpuModule>(op) {
            walk.skip_regions();
        }
    }
    // Reductions go first, to take their neighbours.
    forms.sort_by_key(Structured::is_parallel);
    let mut taken = rustc_hash::FxHashSet::default();
    for form in forms {
        if taken.contains(&form.op) {
            continue;
        }
        let b = &mut Builder::before(m, form.op);
        let mut group = Group::of(b, &form);
        if !form.is_parallel() {
            group.take_starts(b, &form, |op| !taken.contains(&op));
            group.take_epilogue(b, &form, |op| !taken.contains(&op));
        }
        taken.extend(group.ops.iter().copied());
        group.replace(b, &mut generate)?;
    }
    Ok(())
}

pub(crate) fn is_large(m: &Module, form: &Structured) -> bool {
    let ranges = form.static_ranges(m);
    ranges.contains(&DYNAMIC)
        || ranges.iter().fold(1i64, |points, &range| points.saturating_mul(range)) > MAX_PLAIN_POINTS
}

/// The first memref from which views with the same element positions lead to this one.
pub(crate) fn allocation_of(m: &Module, buffer: Value) -> Value {
    let source = |&view: &Value| memref::view_source(m, view).filter(|_| m.defined_by::<memref::View>(view).is_none());
    std::iter::successors(Some(buffer), source).last().unwrap_or(buffer)
}

fn is_same(m: &Module, first: &AffineAccess, second: &AffineAccess) -> bool {
    first.at == second.at && allocation_of(m, first.buffer) == allocation_of(m, second.buffer)
}

#[derive(Clone)]
struct Group {
    kernel: Kernel,
    /// In the order in which they stand.
    ops: Vec<Op>,
    reader: Reader,
    /// The pairs of buffers that must not overlap for the kernel to be right.
    hazards: Vec<[Value; 2]>,
}

/// The next op in one direction that reads or writes memory, or does anything else that matters.
fn neighbour(m: &Module, op: Op, step: fn(&Module, Op) -> Option<Op>) -> Option<Structured> {
    let is_aside = |op: Op| {
        matches!(m.kind(op), memref::Dealloc::KIND | rt::Check::KIND) || !m.may_have(op, Effects::READ | Effects::WRITE)
    };
    let next = std::iter::successors(step(m, op), |&op| step(m, op)).find(|&op| !is_aside(op))?;
    Structured::of(m, next).filter(|form| form.is_parallel() && is_regular(m, form))
}

/// The buffers that a body loads from by itself.
fn captured_buffers(m: &Module, op: Op) -> impl Iterator<Item = Value> {
    m.captured_values(op).into_iter().filter(|&value| m.is_memref(m.ty(value)))
}

impl Group {
    fn of(b: &mut Builder, form: &Structured) -> Group {
        let mut reader = Reader::default();
        let kernel = reader.kernel(b, form);
        let hazards = own_hazards(b, form.op, &kernel);
        Group { kernel, ops: vec![form.op], reader, hazards }
    }

    /// Notes that two buffers must not overlap. `None` if it is better to give up the fusion that needs it.
    fn require_apart(&mut self, m: &Module, pair: [Value; 2]) -> Option<()> {
        if may_share(m, pair[0], pair[1]) {
            let is_hopeless = memref::view_root(m, pair[0]) == memref::view_root(m, pair[1]);
            (!is_hopeless && !marks::has_disjoint_operands(m, self.ops[0])).then(|| self.hazards.push(pair))?;
        }
        Some(())
    }

    /// Applies a fusion, unless it gives up.
    fn attempt(&mut self, fuse: impl FnOnce(&mut Group) -> Option<()>) -> bool {
        let mut fused = self.clone();
        fuse(&mut fused).map(|()| *self = fused).is_some()
    }

    fn take_starts(&mut self, b: &mut Builder, form: &Structured, is_free: impl Fn(Op) -> bool) {
        while let Some(start) = neighbour(b, self.ops[0], Module::prev_op).filter(|start| is_free(start.op))
            && self.attempt(|group| group.take_start(b, form, &start))
        {}
    }

    fn take_start(&mut self, b: &mut Builder, form: &Structured, start: &Structured) -> Option<()> {
        let position = form.outputs.iter().position(|&output| is_copy(b, start) && output == start.outputs[0])?;
        let (output, indices) = (form.outputs[position], &form.output_maps()[position].results);
        let mut ranges = form.static_ranges(b);
        self.kernel.loops.iter().zip(&mut ranges).filter(|it| it.0.is_reduction).for_each(|(_, range)| *range = 1);
        let is_unchanged = self.kernel.starts[position].as_ref()?.access().is_some_and(|it| it.buffer == output);
        (is_unchanged && is_one_to_one(indices, &ranges, shape_of(b, output))).then_some(())?;
        let value = start.yielded(b)[0];
        let source = match b.arguments(start.body).iter().position(|&element| element == value) {
            Some(at) => {
                let counters = producer_counters(b, start, indices)?;
                let indices: Vec<_> = start.maps[at].results.iter().map(|index| substitute(index, &counters)).collect();
                self.reader.source(b, b.operand(start.op, at), &indices, ranges.len())
            }
            None => match b.defining_op(value).filter(|_| b.is_defined_inside(value, start.op)) {
                Some(constant) => {
                    let copy = b.clone_op(constant, &mut Mapping::new());
                    Source::Scalar(b.result(copy, 0))
                }
                None => Source::Scalar(value),
            },
        };
        if let Some(access) = source.access() {
            form.outputs.iter().try_for_each(|&output| self.require_apart(b, [output, access.buffer]))?;
        }
        self.kernel.starts[position] = Some(source);
        self.ops.insert(0, start.op);
        Some(())
    }

    fn take_epilogue(&mut self, b: &mut Builder, form: &Structured, is_free: impl Fn(Op) -> bool) {
        let is_pure = Purity::inside(b, form.op) == Purity::Pure;
        if let Some(next) = neighbour(b, form.op, Module::next_op).filter(|next| is_pure && is_free(next.op)) {
            b.point = Point::Before(next.op);
            self.attempt(|group| group.append(b, form, &next));
        }
    }

    fn append(&mut self, b: &mut Builder, main: &Structured, form: &Structured) -> Option<()> {
        let mut next = self.reader.kernel(b, form);
        self.hazards.extend(own_hazards(b, form.op, &next));
        // As an epilogue it reads its outputs as it does its inputs.
        let starts = std::mem::take(&mut next.starts);
        for (_, source) in &mut next.main.bindings {
            if let Source::Result(position) = *source {
                *source = starts[position].clone()?;
            }
        }
        let results: Vec<Value> = self.kernel.stores().map(|access| allocation_of(b, access.buffer)).collect();
        let link = |(binding, (_, source)): (usize, &(Value, Source))| {
            let allocation = allocation_of(b, source.access()?.buffer);
            Some((results.iter().position(|&result| result == allocation)?, binding))
        };
        let (result, binding) = next.main.bindings.iter().enumerate().find_map(link)?;
        let position = b.arguments(form.body).iter().position(|&it| it == next.main.bindings[binding].0)?;
        let is_plain = |index: &AffineExpr| index.as_dim().is_some() || index.as_constant().is_some();
        let span_one_view =
            b.operand(form.op, position) == main.outputs[result] && form.maps[position].results.iter().all(is_plain);
        align(b, (&mut self.kernel, result), (&mut next, binding), span_one_view)?;

        let (mut epilogue, written) = (next.main, Vec::from_iter(self.kernel.stores().cloned()));
        let mut reads: Values = captured_buffers(b, form.op).collect();
        for (_, source) in &mut epilogue.bindings {
            let Some(access) = source.access() else { continue };
            match written.iter().position(|result| is_same(b, result, access)) {
                Some(result) => *source = Source::Result(result),
                None => reads.push(access.buffer),
            }
        }
        let earlier_reads = self.kernel.loads().map(|(_, access)| access).chain(self.kernel.outer_accesses());
        let earlier: Vec<AffineAccess> = earlier_reads.cloned().collect();
        for store in epilogue.stores.iter().flatten() {
            let mut others = earlier.iter().filter(|access| !is_same(b, store, access));
            others.try_for_each(|access| self.require_apart(b, [store.buffer, access.buffer]))?;
        }
        self.ops.push(form.op);
        for (position, result) in written.iter().enumerate() {
            reads.iter().try_for_each(|&read| self.require_apart(b, [result.buffer, read]))?;
            let is_overwritten = epilogue.stores.iter().flatten().any(|store| is_same(b, store, result));
            if is_overwritten || self.is_only_user(b, allocation_of(b, result.buffer)) {
                self.kernel.main.stores[position] = None;
            }
        }
        self.kernel.epilogue = Some(epilogue);
        Some(())
    }

    /// Whether a buffer is made for these ops, and no others see its elements.
    fn is_only_user(&self, m: &Module, allocation: Value) -> bool {
        let is_local = m
            .defined_by::<memref::Alloc>(allocation)
            .is_some_and(|it| m.parent_block(it) == m.parent_block(self.ops[0]));
        is_local && element_users(m, allocation).iter().all(|user| self.ops.contains(user))
    }

    fn replace(self, b: &mut Builder, generate: &mut impl FnMut(&mut Builder, Kernel) -> Result<()>) -> Result<()> {
        let Group { mut kernel, ops, hazards, .. } = self;
        let last = ops[ops.len() - 1];
        let between = std::iter::successors(Some(ops[0]), |&op| b.next_op(op)).take_while(|&op| op != last);
        for free in between.filter(|&op| b.is::<memref::Dealloc>(op)).collect::<Vec<_>>() {
            b.move_op(free, b.after(last));
        }
        b.point = Point::Before(last);
        let mut is_safe = b.const_bool(true);
        for [first, second] in hazards {
            let holds = are_apart(b, first, second);
            is_safe = b.andi(is_safe, holds);
        }
        let is_foreign =
            |store: &&AffineAccess| !marks::has_disjoint_operands(b, last) && !b.is_row_major(b.ty(store.buffer));
        for store in kernel.stores().filter(is_foreign).collect::<Vec<_>>() {
            let is_one_to_one = has_nested_strides(b, store.buffer);
            is_safe = b.andi(is_safe, is_one_to_one);
        }
        let branch = (b.constant(is_safe) != Some(Attr::TRUE)).then(|| b.if_then(is_safe, |_| {}));
        if let Some(branch) = branch {
            b.fill_region(branch.else_region(b), &[], |b, _| {
                ops.iter().for_each(|&op| _ = b.clone_op(op, &mut Mapping::new()));
                scf::Yield::build(b, &[]);
            });
            b.point = b.start_of(b.body(branch));
        }
        kernel.normalize(b);
        kernel.contract(b);
        generate(b, kernel)?;
        ops.into_iter().for_each(|op| b.erase(op));
        Ok(())
    }
}

/// The ops that may see the elements of a buffer, through any view.
pub(crate) fn element_users(m: &Module, buffer: Value) -> Vec<Op> {
    let through = |user: Op| match m.results(user).next().filter(|&view| memref::view_source(m, view) == Some(buffer)) {
        Some(view) => element_users(m, view),
        None if matches!(m.kind(user), memref::Dealloc::KIND | memref::Dim::KIND) => Vec::new(),
        None => vec![user],
    };
    m.users(buffer).flat_map(through).collect()
}

/// What one op needs in order to run its points in any order.
fn own_hazards(m: &Module, op: Op, kernel: &Kernel) -> Vec<[Value; 2]> {
    let mut hazards = Vec::new();
    for store in kernel.stores().filter(|_| !marks::has_disjoint_operands(m, op)) {
        let is_in_step =
            |access: &&AffineAccess| kernel.loops.iter().all(|each| !each.is_reduction) && is_same(m, store, access);
        let loads = kernel.loads().map(|(_, access)| access).filter(|access| !is_in_step(access));
        let stores = kernel.stores().filter(|&other| !std::ptr::eq(other, store));
        let others = loads.chain(stores).map(|access| access.buffer).chain(captured_buffers(m, op));
        hazards.extend(others.filter(|&other| may_share(m, store.buffer, other)).map(|other| [store.buffer, other]));
    }
    hazards
}

/// Splits and orders the loops of an element-wise kernel to be those of `main`, such that one of its
/// bindings reads just what `main` stores as one of its results.
///
/// Sizes that only run time knows are taken to agree if both ops are known to `span_one_view`.
fn align(
    b: &mut Builder,
    (main, result): (&mut Kernel, usize),
    (next, binding): (&mut Kernel, usize),
    span_one_view: bool,
) -> Option<()> {
    let written = |main: &Kernel| main.main.stores[result].clone();
    let read = |next: &Kernel| next.main.bindings[binding].1.access().cloned();
    let is_proper = |kernel: &Kernel, each: usize| kernel.loops[each].size != 1.into();
    for kernel in [&mut *main, &mut *next] {
        kernel.reorder(&Vec::from_iter((0..kernel.loops.len()).filter(|&each| is_proper(kernel, each))));
    }
    let order = loop {
        let (written, read) = (written(main)?.at, read(next)?.at);
        let partner = |each: usize| read.strides.iter().position(|&stride| stride == written.strides[each]);
        let pairs =
            (0..main.loops.len()).filter(|&each| !main.loops[each].is_reduction).map(|each| (each, partner(each)));
        let sizes = |(own, other): (usize, Option<usize>)| match (main.loops[own].size, next.loops[other?].size) {
            (Mixed::Static(size), Mixed::Static(other_size)) if size != other_size => {
                Some((own, size, other?, other_size))
            }
            _ => None,
        };
        match pairs.clone().find_map(sizes) {
            Some((own, size, _, smaller)) if smaller > 0 && size > smaller && size % smaller == 0 => {
                main.split(b, own, smaller)
            }
            Some((_, smaller, other, size)) if smaller > 0 && size > smaller && size % smaller == 0 => {
                next.split(b, other, smaller)
            }
            Some(_) => return None,
            None => break pairs.map(|(own, other)| Some((own, other?))).collect::<Option<Vec<_>>>()?,
        }
    };
    let has_one_size = |&(own, other): &(usize, usize)| main.loops[own].size == next.loops[other].size;
    let is_matched =
        order.len() == next.loops.len() && (0..order.len()).all(|each| order.iter().any(|it| it.1 == each));
    (is_matched && (span_one_view || order.iter().all(has_one_size))).then_some(())?;
    for linear in next.linears() {
        let stride = |own: usize| order.iter().find(|it| it.0 == own).map_or(0.into(), |it| linear.strides[it.1]);
        linear.strides = (0..main.loops.len()).map(stride).collect();
    }
    is_same(b, &written(main)?, &read(next)?).then_some(())
}
