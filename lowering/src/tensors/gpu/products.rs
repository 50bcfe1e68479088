//! A product or a convolution, as tiles in workgroup memory and in registers.
//!
//! The parallel loops fall into rows, columns and a batch, such that each load depends on rows or on
//! columns but not on both. A workgroup computes a tile of rows by columns, and each thread a smaller one:
//!
//! ```text
//! for each slice of the reductions:
//!     the threads store the slice of each load in workgroup memory; barrier
//!     they begin to fetch the next slice
//!     for k in the slice:  acc[i][j] = body(a[k][row i], b[k][column j], acc[i][j])
//!     barrier
//! ```
//!
//! Each element takes its terms in the order of the loops. An edge tile repeats the last row or column,
//! so only the final stores are guarded.

use spirula_dialects::arith::{ArithBuild, CmpIPredicate};
use spirula_dialects::eval::IntOp;
use spirula_dialects::gpu::{AddressSpace, GpuBuild};
use spirula_dialects::memref::MemRefBuild;
use spirula_dialects::scf::{self, ScfBuild};
use spirula_dialects::shapes::{self, Mixed};
use spirula_ir::prelude::*;

use super::GpuLimits;
use super::launch::{self, Collapsed, Position};
use crate::tensors::generic::computing_ops;
use crate::tensors::kernel::{Access, Counters, Kernel, Source, Stage};

/// The threads along a side of a tile, and the elements of each, for a side of at least some length.
const SHAPES: [(i64, [i64; 2]); 5] = [(1024, [16, 8]), (96, [16, 4]), (24, [8, 4]), (12, [4, 4]), (4, [2, 4])];
/// A thread's rows come in runs of this many, which a GPU reads from workgroup memory at once.
const RUN: i64 = 4;
/// A shorter reduction does not repay the barriers.
const MIN_TERMS: i64 = 8;
/// The body is repeated for each element of a thread's tile, so it must be short.
const MAX_BODY_OPS: usize = 8;
/// The most elements that a thread fetches for one slice, and so keeps in registers.
const MAX_FETCHED: i64 = 16;

/// The rows or the columns.
struct Side {
    points: Collapsed,
    threads: i64,
    per_thread: i64,
}

impl Side {
    fn length(&self) -> i64 {
        self.threads * self.per_thread
    }

    /// The distance between two steps of a slice in workgroup memory. The padding spreads them over its banks.
    fn pitch(&self) -> i64 {
        self.length() + RUN
    }

    /// Where in the tile a thread's element lies.
    fn within_tile(&self, b: &mut Builder, thread: Value, element: Value) -> Value {
        let (run, within) = launch::divide(b, element, RUN);
        let run = launch::offset(b, run, self.threads, thread);
        launch::offset(b, run, RUN, within)
    }
}

/// A load of the main stage.
struct Factor {
    /// The value of the body that stands for it.
    binding: Value,
    access: Access,
    side: usize,
    /// Whether it reads neighbouring elements along the reductions, and not along its side.
    is_along_terms: bool,
}

pub(super) struct Product {
    /// The rows, and the columns, along which the result has its neighbours.
    sides: [Side; 2],
    batch: Collapsed,
    terms: Collapsed,
    factors: Vec<Factor>,
    /// The terms of one slice.
    depth: i64,
}

/// What a workgroup works on.
struct Tile {
    batch: Counters,
    /// Its first row and its first column.
    starts: [Value; 2],
    thread: Value,
    /// The thread's place along each side.
    places: [Value; 2],
}

impl Product {
    /// `None` unless the kernel uses each loaded element for several rows or several columns.
    pub fn plan(b: &mut Builder, kernel: &Kernel, limits: GpuLimits) -> Option<Product> {
        let uses_counters = kernel.main.bindings.iter().any(|(_, source)| matches!(source, Source::Counter(_)));
        let is_short = computing_ops(b, kernel.main.body).count() <= MAX_BODY_OPS;
        let has_terms = kernel.likely_points(kernel.reduction_loops()) >= MIN_TERMS;
        (!uses_counters && is_short && has_terms && kernel.starts.len() == 1).then_some(())?;

        let mut loads: Vec<&Access> = kernel.loads().map(|(_, access)| access).collect();
        loads.sort_by_key(|access| std::cmp::Reverse(kernel.footprint(access)));
        let &[first, second, ..] = &loads[..] else { return None };
        let only_in = |own: &Access, other: &Access| {
            Vec::from_iter(
                kernel.parallel_loops().filter(|&each| own.at.depends_on(each) && !other.at.depends_on(each)),
            )
        };
        let mut loops = [only_in(first, second), only_in(second, first)];
        loops.sort_by_key(|loops| loops.last().copied());
        let factor = |(binding, access): (Value, &Access)| {
            let side = (0..2).find(|&side| !loops[1 - side].iter().any(|&each| access.at.depends_on(each)))?;
            let is_along_terms = launch::unit_stride_loop(&access.at.strides, kernel.parallel_loops()).is_none();
            Some(Factor { binding, access: access.clone(), side, is_along_terms })
        };
        let factors: Vec<Factor> = kernel.loads().map(factor).collect::<Option<_>>()?;

        let shape = |loops: &Vec<usize>| SHAPES.iter().find(|it| kernel.likely_points(loops.iter().copied()) >= it.0);
        let mut shapes = [shape(&loops[0])?.1, shape(&loops[1])?.1];
        if shapes[0][0] * shapes[1][0] > limits.threads.into() {
            shapes[0][0] /= 2;
        }
        let batch = kernel.parallel_loops().filter(|each| !loops.iter().any(|side| side.contains(each)));
        let (batch, terms) = (Collapsed::new(b, kernel, batch), Collapsed::new(b, kernel, kernel.reduction_loops()));
        let sides = [0, 1].map(|side| {
            let [threads, per_thread] = shapes[side];
            Side { points: Collapsed::new(b, kernel, loops[side].iter().copied()), threads, per_thread }
        });
        let mut product = Product { sides, batch, terms, factors, depth: 16 };
        while product.depth > 4 && !product.fits(b, limits) {
            product.depth /= 2;
        }
        (product.shared_bytes(b) <= limits.shared_bytes.into()).then_some(product)
    }

    fn threads(&self) -> i64 {
        self.sides[0].threads * self.sides[1].threads
    }

    /// How many elements of a factor's slice each thread fetches.
    fn share_of(&self, factor: &Factor) -> i64 {
        self.sides[factor.side].length() * self.depth / self.threads()
    }

    fn shared_bytes(&self, m: &Module) -> i64 {
        let bytes = |factor: &Factor| shapes::element_bytes(m, m.ty(factor.binding)).unwrap_or(8).max(4) as i64;
        self.factors.iter().map(|factor| self.sides[factor.side].pitch() * self.depth * bytes(factor)).sum()
    }

    fn fits(&self, m: &Module, limits: GpuLimits) -> bool {
        self.factors.iter().map(|factor| self.share_of(factor)).sum::<i64>() <= MAX_FETCHED
            && self.shared_bytes(m) <= limits.shared_bytes.into()
    }

    pub fn build(&self, b: &mut Builder, kernel: &Kernel) {
        let tiles = self.sides.each_ref().map(|side| launch::divide_up(b, side.points.count, side.length()));
        let groups = self.batch.count.times(b, tiles[0]).times(b, tiles[1]);
        launch::launch(b, "product", groups, self.threads(), |b, Position { group, thread }| {
            let (rest, column) = launch::divide(b, group, tiles[1]);
            let (batch, row) = launch::divide(b, rest, tiles[0]);
            let tile = Tile {
                batch: self.batch.counters(b, kernel, batch),
                starts: [(row, 0), (column, 1)].map(|(tile, side)| b.mul_const(tile, self.sides[side].length())),
                thread,
                places: launch::divide(b, thread, self.sides[1].threads).into(),
            };
            let sums = self.accumulate(b, kernel, &tile);
            self.finish(b, kernel, &tile, &sums);
        });
    }

    /// The counters of a row or a column of the tile. One beyond the last counts as the last.
    fn counters(&self, b: &mut Builder, kernel: &Kernel, tile: &Tile, side: usize, within: Value) -> Counters {
        let (point, side) = (b.addi(tile.starts[side], within), &self.sides[side]);
        let point = clamped(b, point, side.points.count, side.length());
        side.points.counters(b, kernel, point)
    }

    /// The counters of one of the thread's elements, and whether it exists.
    fn element(&self, b: &mut Builder, kernel: &Kernel, tile: &Tile, element: Value) -> (Counters, Value) {
        let (mut counters, mut exists) = (tile.batch.clone(), b.const_bool(true));
        let own: [Value; 2] = launch::divide(b, element, self.sides[1].per_thread).into();
        for (index, side) in self.sides.iter().enumerate() {
            let within = side.within_tile(b, tile.places[index], own[index]);
            counters.extend(self.counters(b, kernel, tile, index, within));
            let point = b.addi(tile.starts[index], within);
            let is_inside = launch::is_inside(b, point, side.points.count, side.length());
            exists = b.andi(exists, is_inside);
        }
        (counters, exists)
    }

    fn elements(&self) -> i64 {
        self.sides[0].per_thread * self.sides[1].per_thread
    }

    /// The row or column, and the term, of each element of a factor's slice that the thread fetches.
    fn fetched(&self, b: &mut Builder, tile: &Tile, factor: &Factor) -> Vec<(Value, Value)> {
        let place = |turn| {
            let number = b.add_const(tile.thread, turn * self.threads());
            if factor.is_along_terms {
                launch::divide(b, number, self.depth)
            } else {
                let (term, within) = launch::divide(b, number, self.sides[factor.side].length());
                (within, term)
            }
        };
        (0..self.share_of(factor)).map(place).collect()
    }

    /// Gives the thread's elements once they have all their terms.
    fn accumulate(&self, b: &mut Builder, kernel: &Kernel, tile: &Tile) -> Values {
        let starts = self.start(b, kernel, tile);
        let (mut slices, mut fetches) = (Values::new(), Vec::new());
        for factor in &self.factors {
            let pitch = self.sides[factor.side].pitch();
            let slice = launch::workgroup_buffer(b, pitch * self.depth, b.ty(factor.binding));
            slices.push(slice);
            for (within, term) in self.fetched(b, tile, factor) {
                let counters = [self.counters(b, kernel, tile, factor.side, within), tile.batch.clone()].concat();
                let start = factor.access.at.advance(b, factor.access.at.offset, &counters);
                fetches.push(Fetch {
                    access: &factor.access,
                    start,
                    term,
                    slice,
                    slot: launch::offset(b, term, pitch, within),
                });
            }
        }
        let fetch_all = |b: &mut Builder, first_term| -> Values {
            fetches.iter().map(|fetch| self.fetch(b, kernel, fetch, first_term)).collect()
        };

        let (zero, count, depth) = (b.const_index(0), self.terms.count.value(b), b.const_index(self.depth));
        let has_terms = b.cmpi(CmpIPredicate::Sgt, count, zero);
        launch::when(b, has_terms, &starts, |b| {
            let carried = [fetch_all(b, zero), starts.clone()].concat();
            let results = b.for_loop(zero, count, depth, &carried, |b, first_term, carried| {
                let (fetched, sums) = carried.split_at(fetches.len());
                fetches.iter().zip(fetched).for_each(|(fetch, &value)| b.store(value, fetch.slice, &[fetch.slot]));
                b.barrier();
                let next_term = b.addi(first_term, depth);
                let mut next = fetch_all(b, next_term);
                let is_whole = self.terms.count.known(b).is_some_and(|terms| terms % self.depth == 0);
                let left = b.subi(count, first_term);
                let (steps, one) = (if is_whole { depth } else { b.minsi(left, depth) }, b.const_index(1));
                next.extend(
                    b.for_loop(zero, steps, one, sums, |b, term, sums| self.step(b, kernel, tile, &slices, term, sums)),
                );
                b.barrier();
                next
            });
            results[fetches.len()..].into()
        })
    }

    fn start(&self, b: &mut Builder, kernel: &Kernel, tile: &Tile) -> Values {
        let start = |element| {
            if let Some(Source::Scalar(start)) = kernel.starts[0] {
                return start;
            }
            let element = b.const_index(element);
            let (counters, exists) = self.element(b, kernel, tile, element);
            // Another thread may be writing the element that this one repeats.
            let ty = b.ty(scf::yielded(b, kernel.main.body)[0]);
            let unused = b.const_zero(ty);
            launch::when(b, exists, &[unused], |b| kernel.start(b, &counters).into_iter().flatten().collect())[0]
        };
        (0..self.elements()).map(start).collect()
    }

    fn fetch(&self, b: &mut Builder, kernel: &Kernel, fetch: &Fetch, first_term: Value) -> Value {
        let (term, last) = (b.addi(first_term, fetch.term), self.terms.count.plus(b, (-1).into()).value(b));
        let term = b.minsi(term, last);
        let counters = self.terms.counters(b, kernel, term);
        let position = fetch.access.at.advance(b, fetch.start, &counters).value(b);
        b.load(fetch.access.buffer, &[position])
    }

    /// Has each of the thread's elements take one term of the slices.
    fn step(
        &self,
        b: &mut Builder,
        kernel: &Kernel,
        tile: &Tile,
        slices: &[Value],
        term: Value,
        sums: &[Value],
    ) -> Values {
        let mut operands = Vec::new();
        for (factor, &slice) in self.factors.iter().zip(slices) {
            let side = &self.sides[factor.side];
            let first = b.mul_const(tile.places[factor.side], RUN);
            let first = launch::offset(b, term, side.pitch(), first);
            let load = |element| {
                let slot = b.add_const(first, element / RUN * side.threads * RUN + element % RUN);
                b.load(slice, &[slot])
            };
            operands.push(Values::from_iter((0..side.per_thread).map(load)));
        }
        let columns = self.sides[1].per_thread as usize;
        let take_term = |(element, &sum): (usize, &Value)| {
            let mut stage: Stage = kernel.main.clone();
            let loads = stage.bindings.iter_mut().filter(|(_, source)| source.access().is_some());
            for ((_, source), (factor, values)) in loads.zip(self.factors.iter().zip(&operands)) {
                *source = Source::Scalar(values[[element / columns, element % columns][factor.side]]);
            }
            stage.run(b, &[], &[Some(sum)])[0]
        };
        sums.iter().enumerate().map(take_term).collect()
    }

    /// Stores the results in a loop, so that a long epilogue is not repeated for each.
    fn finish(&self, b: &mut Builder, kernel: &Kernel, tile: &Tile, sums: &[Value]) {
        let element = b.ty(sums[0]);
        let ty = AddressSpace::Private.buffer_type(b, &[self.elements()], element);
        let results = b.alloca(ty, &[]);
        for (index, &sum) in (0..).zip(sums) {
            let index = b.const_index(index);
            b.store(sum, results, &[index]);
        }
        let [zero, count, one] = [0, self.elements(), 1].map(|number| b.const_index(number));
        b.for_each(zero, count, one, |b, element| {
            let (counters, exists) = self.element(b, kernel, tile, element);
            launch::only_if(b, exists, |b| {
                let result = b.load(results, &[element]);
                kernel.finish(b, &counters, &[result]);
            });
        });
    }
}

/// One element that a thread brings into workgroup memory for each slice.
struct Fetch<'a> {
    access: &'a Access,
    /// Its position at the first term.
    start: Mixed,
    /// Its term within the slice.
    term: Value,
    slice: Value,
    slot: Value,
}

/// The last of `count` points in place of any beyond it, where they come in parts of `part`.
fn clamped(b: &mut Builder, point: Value, count: Mixed, part: i64) -> Value {
    if count.known(b).is_some_and(|count| count % part == 0) {
        return point;
    }
    let last = count.plus(b, (-1).into()).value(b);
    b.apply(IntOp::MinU.into(), &[point, last])
}
