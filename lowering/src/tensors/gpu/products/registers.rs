//! A small tile of sums in each thread's registers. Each takes its terms in the order of the loops.

use spirula_dialects::arith::ArithBuild;
use spirula_dialects::gpu::AddressSpace;
use spirula_dialects::memref::MemRefBuild;
use spirula_dialects::scf::{self, ScfBuild};
use spirula_ir::prelude::*;

use super::{Factor, Multiplier, Tile, Tiling};
use crate::tensors::gpu::GpuLimits;
use crate::tensors::gpu::launch::{self, RUN};
use crate::tensors::kernel::{Counters, Source, Stage};

/// The threads along a side of a tile, and the elements of each, for a side of at least some length.
const SHAPES: [(i64, [i64; 2]); 5] = [(1024, [16, 8]), (96, [16, 4]), (24, [8, 4]), (12, [4, 4]), (4, [2, 4])];
/// The most elements that a thread fetches for one slice, and so keeps in registers.
const MAX_FETCHED: i64 = 16;

pub(super) struct Registers {
    /// Along the rows and along the columns.
    threads: [i64; 2],
    /// The rows and the columns of each thread. They come in runs, which it reads from workgroup memory at once.
    per_thread: [i64; 2],
    depth: i64,
}

impl Registers {
    /// The tile for a product that likely has these numbers of rows and columns.
    pub fn plan(m: &Module, factors: &[Factor], lengths: [i64; 2], limits: GpuLimits) -> Option<Registers> {
        let [rows, columns] = lengths.map(|length| SHAPES.iter().find(|it| length >= it.0).map(|it| it.1));
        let (mut threads, per_thread) = ([rows?[0], columns?[0]], [rows?[1], columns?[1]]);
        if threads[0] * threads[1] > limits.threads.into() {
            threads[0] /= 2;
        }
        let mut plan = Registers { threads, per_thread, depth: 16 };
        let fits = |plan: &Registers| plan.slice_bytes(m, factors, 4) <= limits.shared_bytes.into();
        let fetched = |plan: &Registers| factors.iter().map(|factor| plan.tiling().share_of(factor)).sum::<i64>();
        while plan.depth > 4 && !(fits(&plan) && fetched(&plan) <= MAX_FETCHED) {
            plan.depth /= 2;
        }
        Some(plan).filter(fits)
    }

    fn elements(&self) -> i64 {
        self.per_thread[0] * self.per_thread[1]
    }

    /// The thread's place along each side.
    fn places(&self, b: &mut Builder, tile: &Tile) -> [Value; 2] {
        launch::divide(b, tile.thread, self.threads[1]).into()
    }

    /// The counters of one of the thread's elements, and whether it exists.
    fn element(&self, b: &mut Builder, tile: &Tile, element: Value) -> (Counters, Value) {
        let (places, own): (_, [Value; 2]) =
            (self.places(b, tile), launch::divide(b, element, self.per_thread[1]).into());
        let place = [0, 1].map(|side| {
            let (run, within) = launch::divide(b, own[side], RUN);
            let run = launch::offset(b, run, self.threads[side], places[side]);
            launch::offset(b, run, RUN, within)
        });
        tile.element(b, place)
    }

    fn start(&self, b: &mut Builder, tile: &Tile) -> Values {
        let kernel = tile.kernel;
        let start = |element| {
            if let Some(Source::Scalar(start)) = kernel.starts[0] {
                return start;
            }
            let element = b.const_index(element);
            let (counters, exists) = self.element(b, tile, element);
            // Another thread may be writing the element that this one repeats.
            let ty = b.ty(scf::yielded(b, kernel.main.body)[0]);
            let unused = b.const_zero(ty);
            launch::when(b, exists, &[unused], |b| kernel.start(b, &counters).into_iter().flatten().collect())[0]
        };
        (0..self.elements()).map(start).collect()
    }

    /// Has each of the thread's elements take one term of the slices.
    fn step(&self, b: &mut Builder, tile: &Tile, buffers: &[Value], term: Value, sums: &[Value]) -> Values {
        let (factors, places, mut operands) = (&tile.product.factors, self.places(b, tile), Vec::new());
        for (factor, &buffer) in factors.iter().zip(buffers) {
            let first = b.mul_const(places[factor.side], RUN);
            let first = launch::offset(b, term, self.strides(factor)[1], first);
            let load = |element| {
                let slot = b.add_const(first, element / RUN * self.threads[factor.side] * RUN + element % RUN);
                b.load(buffer, &[slot])
            };
            operands.push(Values::from_iter((0..self.per_thread[factor.side]).map(load)));
        }
        let columns = self.per_thread[1] as usize;
        let take_term = |(element, &sum): (usize, &Value)| {
            let mut stage: Stage = tile.kernel.main.clone();
            let loads = stage.bindings.iter_mut().filter(|(_, source)| source.access().is_some());
            for ((_, source), (factor, values)) in loads.zip(factors.iter().zip(&operands)) {
                *source = Source::Scalar(values[[element / columns, element % columns][factor.side]]);
            }
            stage.run(b, &[], &[Some(sum)])[0]
        };
        sums.iter().enumerate().map(take_term).collect()
    }

    /// Stores the results in a loop, so that a long epilogue is not repeated for each.
    fn finish(&self, b: &mut Builder, tile: &Tile, sums: &[Value]) {
        let element = b.ty(sums[0]);
        let ty = AddressSpace::Private.buffer_type(b, &[self.elements()], element);
        let results = b.alloca(ty, &[]);
        for (index, &sum) in (0..).zip(sums) {
            let index = b.const_index(index);
            b.store(sum, results, &[index]);
        }
        let [zero, count, one] = [0, self.elements(), 1].map(|number| b.const_index(number));
        b.for_each(zero, count, one, |b, element| {
            let (counters, exists) = self.element(b, tile, element);
            launch::only_if(b, exists, |b| {
                let result = b.load(results, &[element]);
                tile.kernel.finish(b, &counters, &[result]);
            });
        });
    }
}

impl Multiplier for Registers {
    fn tiling(&self) -> Tiling {
        let lengths = [0, 1].map(|side| self.threads[side] * self.per_thread[side]);
        Tiling { lengths, depth: self.depth, threads: self.threads[0] * self.threads[1] }
    }

    /// The padding spreads the terms over the banks of workgroup memory.
    fn strides(&self, factor: &Factor) -> [i64; 2] {
        [1, self.tiling().lengths[factor.side] + RUN]
    }

    fn needs_padding(&self) -> bool {
        false
    }

    fn compute(&self, b: &mut Builder, tile: &Tile) {
        let starts = self.start(b, tile);
        let sums = tile.for_each_slice(b, &starts, |b, slices, sums| {
            let [zero, one] = [0, 1].map(|number| b.const_index(number));
            b.for_loop(zero, slices.terms, one, sums, |b, term, sums| self.step(b, tile, &slices.buffers, term, sums))
        });
        self.finish(b, tile, &sums);
    }
}
