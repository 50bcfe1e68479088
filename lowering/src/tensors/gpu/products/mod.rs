//! A product or a convolution, as tiles in workgroup memory.
//!
//! The parallel loops fall into rows, columns and a batch, such that each load depends on rows or on
//! columns but not on both. A workgroup computes a tile of rows by columns:
//!
//! ```text
//! for each slice of the reductions:
//!     the threads store the slice of each load in workgroup memory; barrier
//!     they begin to fetch the next slice
//!     for k in the slice:  acc[i][j] = body(a[k][row i], b[k][column j], acc[i][j])
//!     barrier
//! ```
//!
//! The sums are in each thread's [registers], or in each subgroup's [matrices]. An edge tile repeats the last row or
//! column, so only the final stores are guarded.

mod matrices;
mod registers;
mod slices;

use spirula_dialects::arith::ArithBuild;
use spirula_dialects::eval::IntOp;
use spirula_dialects::shapes;
use spirula_ir::prelude::*;

use self::matrices::Matrices;
use self::registers::Registers;
use super::GpuLimits;
use super::launch::{self, Collapsed, Position};
use crate::tensors::generic::computing_ops;
use crate::tensors::kernel::{AffineAccess, Counters, Kernel, Source};

/// A shorter reduction does not repay the barriers.
const MIN_TERMS: i64 = 8;
/// The body is repeated for each element of a thread's tile, so it must be short.
const MAX_BODY_OPS: usize = 8;

/// A load of the main stage.
struct Factor {
    /// The value of the body that stands for it.
    binding: Value,
    access: AffineAccess,
    /// 0 if it depends on the rows, and 1 if on the columns.
    side: usize,
    /// Whether it reads neighbouring elements along the reductions, and not along its side.
    is_along_terms: bool,
}

/// The sizes of what a workgroup computes.
#[derive(Clone, Copy)]
struct Tiling {
    /// The rows and the columns.
    lengths: [i64; 2],
    /// The terms of one slice.
    depth: i64,
    threads: i64,
}

impl Tiling {
    /// How many elements of a factor's slice each thread fetches.
    fn share_of(&self, factor: &Factor) -> i64 {
        self.lengths[factor.side] * self.depth / self.threads
    }

    /// How many elements a factor's slice takes up, with these distances between its rows or columns and its terms.
    fn room_for(&self, factor: &Factor, [within, term]: [i64; 2]) -> i64 {
        (self.lengths[factor.side] * within).max(self.depth * term)
    }
}

/// What holds the sums of a tile, and adds to them.
trait Multiplier {
    fn tiling(&self) -> Tiling;
    /// In a factor's slice, the distance between two rows or columns, and that between two terms.
    fn strides(&self, factor: &Factor) -> [i64; 2];
    /// Whether it takes in whole slices, so that the terms past the last must be zero.
    fn needs_padding(&self) -> bool;
    /// Computes a tile, and stores it.
    fn compute(&self, b: &mut Builder, tile: &Tile);

    /// The workgroup memory of the slices. A device may keep a narrow element in a word.
    fn slice_bytes(&self, m: &Module, factors: &[Factor], least_element: u64) -> i64 {
        let bytes = |factor: &Factor| shapes::element_bytes(m, m.ty(factor.binding)).unwrap_or(8).max(least_element);
        factors.iter().map(|it| self.tiling().room_for(it, self.strides(it)) * bytes(it) as i64).sum()
    }
}

pub(super) struct Product {
    /// The rows, and the columns, along which the result has its neighbours.
    sides: [Collapsed; 2],
    batch: Collapsed,
    terms: Collapsed,
    factors: Vec<Factor>,
    multiplier: Box<dyn Multiplier>,
}

impl Product {
    /// `None` unless the kernel uses each loaded element for several rows or several columns.
    pub fn plan(b: &mut Builder, kernel: &Kernel, limits: GpuLimits) -> Option<Product> {
        let uses_counters = kernel.main.bindings.iter().any(|(_, source)| matches!(source, Source::Counter(_)));
        let is_short = computing_ops(b, kernel.main.body).count() <= MAX_BODY_OPS;
        let has_terms = kernel.likely_points(kernel.reduction_loops()) >= MIN_TERMS;
        (!uses_counters && is_short && has_terms && kernel.starts.len() == 1).then_some(())?;

        let mut loads: Vec<&AffineAccess> = kernel.loads().map(|(_, access)| access).collect();
        loads.sort_by_key(|access| std::cmp::Reverse(kernel.footprint(access)));
        let &[first, second, ..] = &loads[..] else { return None };
        let only_in = |own: &AffineAccess, other: &AffineAccess| {
            Vec::from_iter(
                kernel.parallel_loops().filter(|&each| own.at.depends_on(each) && !other.at.depends_on(each)),
            )
        };
        let mut loops = [only_in(first, second), only_in(second, first)];
        loops.sort_by_key(|loops| loops.last().copied());
        let factor = |(binding, access): (Value, &AffineAccess)| {
            let side = (0..2).find(|&side| !loops[1 - side].iter().any(|&each| access.at.depends_on(each)))?;
            let is_along_terms = launch::unit_stride_loop(&access.at.strides, kernel.parallel_loops()).is_none();
            Some(Factor { binding, access: access.clone(), side, is_along_terms })
        };
        let factors: Vec<Factor> = kernel.loads().map(factor).collect::<Option<_>>()?;

        let lengths = loops.each_ref().map(|loops| kernel.likely_points(loops.iter().copied()));
        let multiplier: Box<dyn Multiplier> = match Matrices::plan(b, kernel, &factors, lengths, limits) {
            Some(matrices) => Box::new(matrices),
            None => Box::new(Registers::plan(b, &factors, lengths, limits)?),
        };
        let batch = kernel.parallel_loops().filter(|each| !loops.iter().any(|side| side.contains(each)));
        let (batch, terms) = (Collapsed::new(b, kernel, batch), Collapsed::new(b, kernel, kernel.reduction_loops()));
        let sides = loops.map(|loops| Collapsed::new(b, kernel, loops));
        Some(Product { sides, batch, terms, factors, multiplier })
    }

    pub fn build(&self, b: &mut Builder, kernel: &Kernel) {
        let tiling = self.multiplier.tiling();
        let tiles = [0, 1].map(|side| self.sides[side].count.div_ceil(b, tiling.lengths[side]));
        let groups = self.batch.count.times(b, tiles[0]).times(b, tiles[1]);
        launch::launch(b, "product", groups, tiling.threads, |b, Position { group, thread }| {
            let (rest, column) = launch::divide(b, group, tiles[1]);
            let (batch, row) = launch::divide(b, rest, tiles[0]);
            let batch = self.batch.counters(b, kernel, batch);
            let starts = [(row, 0), (column, 1)].map(|(tile, side)| b.mul_const(tile, tiling.lengths[side]));
            self.multiplier.compute(b, &Tile { kernel, product: self, tiling, batch, starts, thread });
        });
    }
}

/// What a workgroup works on.
struct Tile<'a> {
    kernel: &'a Kernel,
    product: &'a Product,
    tiling: Tiling,
    batch: Counters,
    /// Its first row and its first column.
    starts: [Value; 2],
    thread: Value,
}

impl Tile<'_> {
    /// The counters of the first of a `run` of rows or columns. A run beyond the last counts as the last.
    fn counters(&self, b: &mut Builder, side: usize, within: Value, run: i64) -> Counters {
        let (mut point, points) = (b.addi(self.starts[side], within), &self.product.sides[side]);
        if !points.count.is_multiple_of(b, self.tiling.lengths[side]) {
            let last = points.count.plus(b, (-run).into()).value(b);
            point = b.apply(IntOp::MinU.into(), &[point, last]);
        }
        points.counters(b, self.kernel, point)
    }

    /// The counters of the element in a row and a column of the tile, and whether it exists.
    fn element(&self, b: &mut Builder, place: [Value; 2]) -> (Counters, Value) {
        let (mut counters, mut exists) = (self.batch.clone(), b.const_bool(true));
        for (side, within) in place.into_iter().enumerate() {
            counters.extend(self.counters(b, side, within, 1));
            let point = b.addi(self.starts[side], within);
            let is_inside = launch::is_inside(b, point, self.product.sides[side].count, self.tiling.lengths[side]);
            exists = b.andi(exists, is_inside);
        }
        (counters, exists)
    }
}
