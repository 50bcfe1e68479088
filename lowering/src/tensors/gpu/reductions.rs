//! Shares the terms of each result among threads, which then combine their partial results.
//!
//! ```text
//! for k { sum += x[row, k] }   =>   for k = lane to K step lanes { part += x[row, k] }
//!                                   shared[thread] = part; barrier; lane 0 adds the row's parts
//! ```
//!
//! Where that leaves a GPU too few threads, several workgroups share a result. They store their parts,
//! and a second launch reduces those.

use smallvec::SmallVec;
use spirula_dialects::arith::{ArithBuild, CmpIPredicate};
use spirula_dialects::eval::{IntOp, Operation};
use spirula_dialects::memref::MemRefBuild;
use spirula_dialects::scf::{self, ScfBuild};
use spirula_dialects::shapes::{self, Mixed};
use spirula_ir::prelude::*;

use super::launch::{self, Collapsed, MAX_REPEATED_OPS, Position, RUN, THREADS};
use crate::tensors::bufferize::allocate;
use crate::tensors::cpu::nests;
use crate::tensors::generic::computing_ops;
use crate::tensors::kernel::Kernel;

/// About as many threads as the largest GPUs run at once.
const WANTED_THREADS: i64 = 1 << 18;
/// A thread with fewer terms spends more on combining than it saves.
const MIN_TERMS: i64 = 16;
/// A second launch costs about as much as this many steps of a thread.
const MIN_SPLIT_TERMS: i64 = 256;
/// How many workgroups may share a result.
const MAX_SPLITS: i64 = 2048;
/// How many parts one thread combines between two barriers.
const FAN_IN: i64 = 16;
/// With this many results, a subgroup's worth of threads for each is enough.
const MANY_ROWS: i64 = 1024;

pub(super) struct Reduction {
    combiners: SmallVec<[Operation; 2]>,
    types: Types,
    /// The threads of a workgroup that share a result: a power of two.
    lanes: i64,
    /// The most workgroups that share a result.
    max_splits: i64,
    /// How many terms in a row a thread takes at each step, so that their loads are one vector or under way together.
    run: i64,
}

/// The threads that should share `terms` neighbouring terms for each of `rows` results.
fn lanes_for(rows: i64, terms: i64) -> i64 {
    let most = if rows >= MANY_ROWS { 32 } else { THREADS };
    1 << (terms / MIN_TERMS).clamp(1, most).ilog2()
}

impl Reduction {
    /// `None` if a thread for each result does as well, or if the terms must be taken in order.
    pub fn plan(b: &mut Builder, kernel: &Kernel) -> Option<Reduction> {
        let innermost = kernel.reduction_loops().last()?;
        let (combiners, types) = (kernel.combiners(b)?, b.types_of(scf::yielded(b, kernel.main.body)));
        let (rows, terms) =
            (kernel.likely_points(kernel.parallel_loops()), kernel.likely_points(kernel.reduction_loops()));
        let largest = kernel.loads().map(|(_, access)| access).max_by_key(|access| kernel.footprint(access));
        let is_along_rows = largest.is_some_and(|access| access.at.strides[innermost] == Mixed::Static(1));
        let lanes = if is_along_rows || rows < THREADS / 4 { lanes_for(rows, terms) } else { 1 };

        let is_dynamic = kernel.reduction_loops().any(|each| kernel.loops[each].size.known(b).is_none());
        let may_be_long = if is_dynamic { rows < THREADS } else { terms / lanes >= MIN_SPLIT_TERMS };
        let max_splits = if may_be_long { (WANTED_THREADS / rows.max(1) / lanes).clamp(1, MAX_SPLITS) } else { 1 };
        let is_short = computing_ops(b, kernel.main.body).count() <= MAX_REPEATED_OPS;
        let run = if is_short && launch::has_whole_runs(b, kernel, innermost) { RUN } else { 1 };
        (lanes > 1 || max_splits > 1).then_some(Reduction { combiners, types, lanes, max_splits, run })
    }

    pub fn build(&self, b: &mut Builder, mut kernel: Kernel) {
        let end = kernel.loops.len();
        if self.run > 1 {
            kernel.split(b, end - 1, self.run);
        }
        let kernel = &kernel;
        let rows = Collapsed::new(b, kernel, kernel.parallel_loops());
        let terms = Collapsed::new(b, kernel, kernel.reduction_loops().start..end);
        let step = |b: &mut Builder, row, term, so_far: &[Value]| {
            let counters = [rows.counters(b, kernel, row), terms.counters(b, kernel, term)].concat();
            let run = launch::unroll(b, kernel, end..kernel.loops.len(), counters.into());
            run.iter().fold(so_far.into(), |so_far: Values, counters| nests::step(b, kernel, counters, &so_far))
        };
        let finish = |b: &mut Builder, row, totals: &[Value]| {
            let counters = rows.counters(b, kernel, row);
            let starts: Values = kernel.start(b, &counters).into_iter().flatten().collect();
            let results = self.combine(b, &starts, totals);
            kernel.finish(b, &counters, &results);
        };
        if self.max_splits == 1 {
            return self.launch(
                b,
                self.lanes,
                rows.count,
                &|b, row, lane, neutral| {
                    strided(b, [lane.into(), terms.count, self.lanes.into()], neutral, |b, term, so_far| {
                        step(b, row, term, so_far)
                    })
                },
                &finish,
            );
        }

        let wanted = terms.count.div_ceil(b, self.lanes * MIN_TERMS / self.run).value(b);
        let splits = [(IntOp::MinS, self.max_splits), (IntOp::MaxS, 1)]
            .into_iter()
            .fold(wanted, |it, (bound, by)| b.with_const(bound, it, by));
        let splits = b.constant_int(splits).map_or(splits.into(), Mixed::Static);
        let (part_count, stride) = (splits.times(b, rows.count), splits.times(b, self.lanes.into()));
        let (shape, sizes) = shapes::unmix(&[part_count]);
        let allocate_parts = |&element| {
            let ty = b.memref_type(&shape, element, None, None);
            allocate(b, ty, &sizes)
        };
        let parts: Values = self.types.iter().map(allocate_parts).collect();

        // The part of split `s` and row `r` has the number `s * rows + r`.
        self.launch(
            b,
            self.lanes,
            part_count,
            &|b, part, lane, neutral| {
                let (split, row) = launch::divide(b, part, rows.count);
                let first = launch::offset(b, split, self.lanes, lane);
                strided(b, [first.into(), terms.count, stride], neutral, |b, term, so_far| step(b, row, term, so_far))
            },
            &|b, part, totals| totals.iter().zip(&parts).for_each(|(&total, &buffer)| b.store(total, buffer, &[part])),
        );
        let most_splits = splits.known(b).unwrap_or(self.max_splits);
        let lanes = lanes_for(kernel.likely_points(kernel.parallel_loops()), most_splits);
        // Few threads are left, so each has all its loads under way at once.
        let loads = (most_splits / lanes).clamp(1, MIN_TERMS);
        self.launch(
            b,
            lanes,
            rows.count,
            &|b, row, lane, neutral| {
                strided(b, [lane.into(), splits, (lanes * loads).into()], neutral, |b, first, so_far| {
                    (0..loads).fold(so_far.into(), |so_far: Values, load| {
                        let wanted = b.add_const(first, load * lanes);
                        let exists = launch::is_inside(b, wanted, splits, lanes * loads);
                        let split = b.select(exists, wanted, first);
                        let part = rows.count.times(b, split.into()).plus(b, row.into()).value(b);
                        let next = self.take_in(b, &so_far, &parts, part);
                        next.into_iter().zip(so_far).map(|(next, so_far)| b.select(exists, next, so_far)).collect()
                    })
                })
            },
            &finish,
        );
        parts.into_iter().for_each(|buffer| b.dealloc(buffer));
    }

    fn combine(&self, b: &mut Builder, left: &[Value], right: &[Value]) -> Values {
        self.combiners
            .iter()
            .zip(left.iter().zip(right))
            .map(|(&combiner, (&x, &y))| b.apply(combiner, &[x, y]))
            .collect()
    }

    /// Combines each result with an element of its buffer.
    fn take_in(&self, b: &mut Builder, so_far: &[Value], buffers: &[Value], index: Value) -> Values {
        let parts: Values = buffers.iter().map(|&buffer| b.load(buffer, &[index])).collect();
        self.combine(b, so_far, &parts)
    }

    /// Launches `lanes` threads for each row. Each gets its `partial` results from its row, its lane and
    /// the neutral numbers. One of them then has the row's totals to `finish`.
    fn launch(
        &self,
        b: &mut Builder,
        lanes: i64,
        rows: Mixed,
        partial: &impl Fn(&mut Builder, Value, Value, &[Value]) -> Values,
        finish: &impl Fn(&mut Builder, Value, &[Value]),
    ) {
        let rows_per_group = THREADS / lanes;
        let groups = rows.div_ceil(b, rows_per_group);
        launch::launch(b, "reduce", groups, THREADS, |b, Position { group, thread }| {
            let (own_row, lane) = launch::divide(b, thread, lanes);
            let row = launch::offset(b, group, rows_per_group, own_row);
            let is_inside = launch::is_inside(b, row, rows, rows_per_group);
            let neutral = |(&combiner, &ty)| b.neutral(combiner, ty).expect("a combiner has a neutral number");
            let neutral: Values = self.combiners.iter().zip(&self.types).map(neutral).collect();
            let mut results = launch::when(b, is_inside, &neutral, |b| partial(b, row, lane, &neutral));
            let mut holders = lanes;
            while holders > 1 {
                let fewer = (holders / FAN_IN).max(1);
                results = self.gather(b, &results, [thread, lane], holders, fewer);
                holders = fewer;
            }
            let is_first = b.with_const(CmpIPredicate::Eq, lane, 0);
            let finishes = b.andi(is_first, is_inside);
            launch::only_if(b, finishes, |b| finish(b, row, &results));
        });
    }

    /// Leaves in the first `fewer` lanes of each row what its first `holders` lanes have.
    fn gather(&self, b: &mut Builder, own: &[Value], [thread, lane]: [Value; 2], holders: i64, fewer: i64) -> Values {
        let shared: Values = self.types.iter().map(|&ty| launch::workgroup_buffer(b, THREADS, ty)).collect();
        own.iter().zip(&shared).for_each(|(&part, &buffer)| b.store(part, buffer, &[thread]));
        launch::barrier(b);
        let gathers = b.with_const(CmpIPredicate::Ult, lane, fewer);
        launch::when(b, gathers, own, |b| {
            strided(b, [fewer, holders, fewer].map(Mixed::Static), own, |b, distance, so_far| {
                let other = b.addi(thread, distance);
                self.take_in(b, so_far, &shared, other)
            })
        })
    }
}

/// A loop from a start up to an end, by a step.
fn strided(
    b: &mut Builder,
    bounds: [Mixed; 3],
    inits: &[Value],
    body: impl FnOnce(&mut Builder, Value, &[Value]) -> Values,
) -> Values {
    let [start, end, step] = bounds.map(|bound| bound.value(b));
    b.for_loop(start, end, step, inits, body)
}
