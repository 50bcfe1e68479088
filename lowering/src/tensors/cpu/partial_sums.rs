//! A reduction along rows, with a partial result in each lane.
//!
//! ```text
//! for k in 0..n { s += x[k] }        for k in 0..n step 32 { p[0..32] += x[k..k + 32] }
//!                                    for k in the rest     { s += x[k] }
//!                                    s += p, folded in halves
//! ```
//!
//! How many partial results there are follows from the op. A narrower processor holds them in more
//! registers, and so adds the same numbers in the same order.

use smallvec::SmallVec;
use spirula_dialects::arith::ArithBuild;
use spirula_dialects::eval::{IntOp, Operation};
use spirula_dialects::memref::MemRefBuild;
use spirula_dialects::rt::Parallelism;
use spirula_dialects::scf::{self, ScfBuild};
use spirula_dialects::shapes::Mixed;
use spirula_dialects::vector::VectorBuild;
use spirula_ir::prelude::*;

use super::{nests, widen};
use crate::cpu::CpuTarget;
use crate::tensors::kernel::{AffineAccess, Kernel};

/// The bits of all partial results of one sum: enough independent additions to hide their latency.
const PARTIAL_BITS: i64 = 1024;
/// The fewest partial results, and the shortest row that is worth folding them for.
const MIN_PARTIALS: i64 = 8;
const MIN_ROW: i64 = 16;
/// The shortest row that is cut into pieces if it is the only one, and into how many.
const MIN_SHARED_ROW: i64 = 1 << 16;
const PIECES: i64 = 32;

pub(super) struct PartialSums {
    combiners: SmallVec<[Operation; 2]>,
    partials: i64,
    /// The bits of the widest result.
    bits: i64,
}

impl PartialSums {
    /// Applies if an operand that is read only once is read along its rows. One that `is_constant` can
    /// be packed for a tile instead, which then has nothing to fold.
    pub fn plan(m: &Module, kernel: &Kernel, is_constant: &[bool]) -> Option<PartialSums> {
        let row = kernel.reduction_loops().next_back().filter(|&row| kernel.likely_size(row) >= MIN_ROW)?;
        let is_packable =
            |position: usize| is_constant[position] && kernel.likely_points(kernel.parallel_loops()) >= MIN_ROW;
        let is_streamed = |(position, (_, access)): (usize, (Value, &AffineAccess))| {
            (0..kernel.loops.len()).all(|each| access.at.depends_on(each)) && !is_packable(position)
        };
        let is_along_rows = kernel.loads().all(|(_, access)| matches!(access.at.strides[row], Mixed::Static(0 | 1)));
        // Windows that slide by one element are better read a vector of them at a time.
        let slides = kernel.loads().any(|(_, access)| {
            access.at.depends_on(row) && kernel.parallel_loops().any(|each| access.at.strides[each] == 1.into())
        });
        (is_along_rows && !slides && kernel.loads().enumerate().any(is_streamed) && widen::can_widen(m, kernel))
            .then_some(())?;
        let widths = scf::yielded(m, kernel.main.body).iter().map(|&result| m.bit_width(m.ty(result)));
        let bits = i64::from(widths.max()??);
        let (size, most) = (kernel.likely_size(row), PARTIAL_BITS / bits.max(32));
        // Each term that is left over costs as much as a whole register of them.
        let counts = std::iter::successors(Some(most), |&count| (count > MIN_PARTIALS).then_some(count / 2));
        let partials = counts.min_by_key(|count| size / count + size % count)?;
        Some(PartialSums { combiners: kernel.combiners(m)?, partials, bits })
    }

    pub fn build(&self, b: &mut Builder, kernel: &Kernel, target: &CpuTarget) {
        let lanes = target.lanes(self.bits.max(32)).min(self.partials);
        let counters = nests::enter_loops(b, kernel, kernel.parallel_loops(), Parallelism::THREADS_ONLY);
        let starts: Values = kernel.start(b, &counters).into_iter().flatten().collect();
        let size = kernel.loops[kernel.loops.len() - 1].size;
        let totals = if kernel.loops.len() == 1 && size.known(b).is_none_or(|size| size >= MIN_SHARED_ROW) {
            self.total_in_pieces(b, kernel, lanes, &starts)
        } else {
            let size = size.value(b);
            self.total(b, kernel, lanes, &counters, size, &starts)
        };
        kernel.finish(b, &counters, &totals);
    }

    /// With no other loop to share out, the threads each take pieces of the row.
    fn total_in_pieces(&self, b: &mut Builder, kernel: &Kernel, lanes: i64, starts: &[Value]) -> Values {
        let cell = |&start: &Value| {
            let element = b.ty(start);
            let ty = b.memref_type(&[PIECES], element, None, None);
            b.alloca(ty, &[])
        };
        let (cells, size) = (Values::from_iter(starts.iter().map(cell)), kernel.loops[0].size.value(b));
        let raised = b.add_const(size, PIECES * self.partials - 1);
        let vectors = b.with_const(IntOp::DivU, raised, PIECES * self.partials);
        let length = b.mul_const(vectors, self.partials);
        b.at(b.point, |b| {
            let piece = nests::enter(b, 0, PIECES, Parallelism::THREADS_ONLY);
            let first = b.muli(piece, length);
            let first = b.minsi(first, size);
            let left = b.subi(size, first);
            let (count, neutral) = (b.minsi(left, length), self.neutral(b, starts, None));
            for (total, &cell) in self.total(b, kernel, lanes, &[(0, first)], count, &neutral).into_iter().zip(&cells) {
                b.store(total, cell, &[piece]);
            }
        });
        let [zero, end, one] = [0, PIECES, 1].map(|number| b.const_index(number));
        b.for_loop(zero, end, one, starts, |b, piece, so_far| {
            let add = |position: usize| {
                let total = b.load(cells[position], &[piece]);
                b.apply(self.combiners[position], &[so_far[position], total])
            };
            (0..so_far.len()).map(add).collect()
        })
    }

    /// What changes none of the results, which are like `models`: as scalars, or as vectors of so many lanes.
    fn neutral(&self, b: &mut Builder, models: &[Value], lanes: Option<i64>) -> Values {
        let neutral = |(&combiner, &model): (&Operation, &Value)| {
            let element = b.ty(model);
            let ty = lanes.map_or(element, |lanes| b.vector_type(&[lanes], element));
            b.neutral(combiner, ty).expect("a combiner has a neutral element")
        };
        self.combiners.iter().zip(models).map(neutral).collect()
    }

    /// Runs the reductions from `counters` on, with rows of this size.
    fn total(
        &self,
        b: &mut Builder,
        kernel: &Kernel,
        lanes: i64,
        counters: &[(usize, Value)],
        size: Value,
        starts: &[Value],
    ) -> Values {
        // The scalars come first, and then one vector of each result after another.
        let carried = [starts, &self.neutral(b, starts, Some(lanes)).repeat((self.partials / lanes) as usize)].concat();
        let (outer, row, results) = (kernel.reduction_loops().start, kernel.loops.len() - 1, starts.len());
        let carried = nests::reduce(b, kernel, outer..row, counters, &carried, &|b, counters, carried| {
            self.reduce_row(b, kernel, lanes, counters, size, carried)
        });
        let total = |position: usize| {
            let vectors: Values = carried[results..].iter().copied().skip(position).step_by(results).collect();
            let folded = fold_in_halves(b, self.combiners[position], vectors, lanes);
            b.apply(self.combiners[position], &[carried[position], folded])
        };
        (0..results).map(total).collect()
    }

    fn reduce_row(
        &self,
        b: &mut Builder,
        kernel: &Kernel,
        lanes: i64,
        counters: &[(usize, Value)],
        size: Value,
        carried: &[Value],
    ) -> Values {
        let (row, (scalars, vectors)) = (kernel.loops.len() - 1, carried.split_at(self.combiners.len()));
        let whole = b.with_const(IntOp::And, size, -self.partials);
        let [zero, one, step] = [0, 1, self.partials].map(|number| b.const_index(number));
        let vectors = b.for_loop(zero, whole, step, vectors, |b, counter, vectors| {
            let counters = [counters, &[(row, counter)]].concat();
            let mut next = Values::new();
            for (register, so_far) in (0..).zip(vectors.chunks(scalars.len())) {
                let load = |(element, access): (Value, &AffineAccess)| {
                    let (first, element) = (access.at.value(b, &counters), b.ty(element));
                    if !access.at.depends_on(row) {
                        return b.load(access.buffer, &[first]);
                    }
                    let (position, ty) = (b.add_const(first, register * lanes), b.vector_type(&[lanes], element));
                    b.vector_load(ty, access.buffer, &[position])
                };
                let loaded: Values = kernel.loads().map(load).collect();
                next.extend(widen::step(b, kernel, lanes, &loaded, so_far));
            }
            next
        });
        let mut carried = match whole == size || b.constant_int(size).is_some_and(|size| size % self.partials == 0) {
            true => scalars.into(),
            false => b.for_loop(whole, size, one, scalars, |b, counter, so_far| {
                nests::step(b, kernel, &[counters, &[(row, counter)]].concat(), so_far)
            }),
        };
        carried.extend(vectors);
        carried
    }
}

/// Combines the upper half of all lanes with the lower half, until one is left.
fn fold_in_halves(b: &mut Builder, combiner: Operation, mut vectors: Values, lanes: i64) -> Value {
    while vectors.len() > 1 {
        let (low, high) = vectors.split_at(vectors.len() / 2);
        vectors = low.iter().zip(high).map(|(&low, &high)| b.apply(combiner, &[low, high])).collect();
    }
    let halves = std::iter::successors(Some(lanes / 2), |&half| (half > 1).then_some(half / 2));
    let folded = halves.fold(vectors[0], |vector, half| {
        let swapped = b.shuffle(vector, vector, &Ints::from_iter((0..lanes).map(|lane| lane ^ half)));
        b.apply(combiner, &[vector, swapped])
    });
    VectorBuild::extract(b, folded, &[0])
}
