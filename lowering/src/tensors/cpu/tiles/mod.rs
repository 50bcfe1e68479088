//! The one generator of products, convolutions and poolings: loops around a tile of registers.
//!
//! ```text
//! for (batch, block, panel) in parallel            a block's rows stay in the second cache
//!   for tile in block
//!     acc[0..rows][0..vectors] = start
//!     for k in the reductions                      each step loads rows + vectors operands,
//!       acc[r][v] += a[r, k] * panel[k, v]         and does rows * vectors operations
//!     for (r, lane) in tile: store epilogue(acc)
//! ```
//!
//! Operands that vary by row are read where they lie, so a convolution needs no copy of its
//! windows. There is one tile for all edges too: one that would pass the last row computes some
//! rows again, and only what is new is stored.

mod constants;
mod packing;
mod plan;
mod registers;

use spirula_dialects::arith::{ArithBuild, CmpIPredicate};
use spirula_dialects::memref::MemRefBuild;
use spirula_dialects::rt::Parallelism;
use spirula_dialects::scf::{self, ScfBuild};
use spirula_dialects::shapes::{Mixed, MixedList};
use spirula_ir::prelude::*;

pub(super) use self::constants::Constants;
pub(super) use self::packing::Panels;
use self::packing::{columns_of, panel_count};
pub(super) use self::plan::TilePlan;
use self::registers::{Rows, Stream, Tile};
use super::nests::enter;
use crate::tensors::kernel::{AffineAccess, Counters, Kernel};

/// `panels` has an entry for each of the flat kernel's loads.
pub(super) fn build(b: &mut Builder, kernel: &Kernel, plan: &TilePlan, panels: &[Option<Panels>]) {
    // An op with an empty loop reads nothing, so no check has shown that its indices are in bounds.
    let has_points = kernel.loops.iter().fold(b.const_bool(true), |all, each| {
        let size = each.size.value(b);
        let is_positive = b.with_const(CmpIPredicate::Sgt, size, 0);
        b.andi(all, is_positive)
    });
    for ((_, source), panels) in kernel.loads().zip(panels) {
        if let Some(panels) = panels.as_ref().filter(|panels| !panels.is_constant) {
            b.if_then(has_points, |b| panels.fill(b, kernel, source, plan));
        }
    }
    let task = Task::enter(b, kernel, plan, panels);
    let Some(depth) = plan.block_depth else {
        return task.for_each_tile(b, |b, tile| {
            let starts = tile.start(b);
            let results = tile.reduce(b, None, &starts);
            tile.spill(b, &results);
            tile.finish(b);
        });
    };
    task.for_each_tile(b, |b, tile| {
        let starts = tile.start(b);
        tile.spill(b, &starts);
    });
    b.at(b.point, |b| {
        let size = kernel.loops[kernel.loops.len() - 1].size;
        let blocks = size.div_ceil(b, depth);
        let block = enter(b, 0, blocks, Parallelism::SERIAL);
        let steps = piece(b, block, depth, size);
        task.for_each_tile(b, |b, tile| {
            let so_far = tile.reload(b);
            let results = tile.reduce(b, Some(steps), &so_far);
            tile.spill(b, &results);
        });
    });
    task.for_each_tile(b, |b, tile| tile.finish(b));
}

/// One thread's piece of work: a block of tiles, in a group of panels.
struct Task<'a> {
    kernel: &'a Kernel,
    plan: &'a TilePlan,
    packed: &'a [Option<Panels>],
    /// The counters of the loops that are neither rows nor columns.
    batch: Counters,
    /// The sizes of the loops that select a tile, and then the tiles of one run.
    tile_grid: MixedList,
    run_length: Mixed,
    /// The first tile and the first panel, and how many of each.
    tiles: (Value, Value),
    panels: (Value, Value),
    /// Room for one tile, or for all if the reduction is done in blocks.
    spill: Value,
}

impl<'a> Task<'a> {
    /// Builds the loop over tasks, and leaves the builder in it.
    fn enter(b: &mut Builder, kernel: &'a Kernel, plan: &'a TilePlan, packed: &'a [Option<Panels>]) -> Task<'a> {
        let ((upper, run), batch) = (plan.split_rows(), Vec::from_iter(plan.batch_loops(kernel)));
        let run_length = product(b, &sizes(kernel, run));
        let mut tile_grid = sizes(kernel, upper);
        tile_grid.push(run_length.div_ceil(b, plan.rows));
        let (tiles, panels) = (product(b, &tile_grid), panel_count(b, kernel, plan));
        let mut task_grid = sizes(kernel, &batch);
        task_grid.extend([tiles.div_ceil(b, plan.block_tiles), panels.div_ceil(b, plan.block_panels)]);
        let tasks = product(b, &task_grid);
        let task = enter(b, 0, tasks, Parallelism::THREADS_ONLY);

        let element = b.ty(scf::yielded(b, kernel.main.body)[0]);
        let spilled_tiles = if plan.block_depth.is_some() { plan.block_tiles * plan.block_panels } else { 1 };
        let ty = b.memref_type(&[spilled_tiles * plan.rows * plan.width()], element, None, None);
        let (spill, task) = (b.alloca(ty, &[]), digits(b, task, &task_grid));
        let tiles = piece(b, task[batch.len()], plan.block_tiles, tiles);
        let panels = piece(b, task[batch.len() + 1], plan.block_panels, panels);
        Task {
            kernel,
            plan,
            packed,
            batch: batch.into_iter().zip(task).collect(),
            tile_grid,
            run_length,
            tiles,
            panels,
            spill,
        }
    }

    fn for_each_tile(&self, b: &mut Builder, body: impl FnOnce(&mut Builder, Tile)) {
        let (kernel, plan) = (self.kernel, self.plan);
        b.at(b.point, |b| {
            let nth_tile = enter(b, 0, self.tiles.1, Parallelism::SERIAL);
            let tile = b.addi(self.tiles.0, nth_tile);
            let (tile, upper) = (digits(b, tile, &self.tile_grid), plan.split_rows().0);
            let outer: Counters =
                self.batch.iter().copied().chain(upper.iter().copied().zip(tile.iter().copied())).collect();
            let rows = Rows::new(b, plan, self.run_length, tile[upper.len()]);
            let stream = |((_, access), panels): ((Value, &AffineAccess), &Option<Panels>)| {
                let packed =
                    panels.as_ref().map(|panels| AffineAccess { buffer: panels.buffer, at: panels.at.clone() });
                Stream::new(
                    b,
                    kernel,
                    plan,
                    (packed.unwrap_or_else(|| access.clone()), panels.is_some()),
                    &outer,
                    &rows,
                )
            };
            let streams: Vec<Stream> = kernel.loads().zip(self.packed).map(stream).collect();

            let nth_panel = enter(b, 0, self.panels.1, Parallelism::SERIAL);
            let panel = b.addi(self.panels.0, nth_panel);
            let columns = columns_of(b, kernel, plan, panel);
            let earlier = b.mul_const(nth_tile, plan.block_panels);
            let earlier = b.addi(earlier, nth_panel);
            let spill_start =
                b.mul_const(earlier, if plan.block_depth.is_some() { plan.rows * plan.width() } else { 0 });
            let (spill, task) = ((self.spill, spill_start), b.defining_block(self.spill).expect("it lies in the task"));
            body(b, Tile { kernel, plan, outer, rows, panel, columns, streams, spill, task });
        });
    }
}

/// Where the n-th piece of a range starts and how long it is, if all but the last have this length.
fn piece(b: &mut Builder, nth: Value, length: i64, total: Mixed) -> (Value, Value) {
    let (first, whole) = (b.mul_const(nth, length), b.const_index(length));
    if length == 1 || matches!(total, Mixed::Static(total) if total % length == 0) {
        return (first, whole);
    }
    let total = total.value(b);
    let left = b.subi(total, first);
    (first, b.minsi(left, whole))
}

fn sizes(kernel: &Kernel, loops: &[usize]) -> MixedList {
    loops.iter().map(|&each| kernel.loops[each].size).collect()
}

fn product(b: &mut Builder, sizes: &[Mixed]) -> Mixed {
    sizes.iter().fold(1.into(), |product: Mixed, &size| product.times(b, size))
}

/// The indices of the point of a grid that has this number in row-major order.
fn digits(b: &mut Builder, mut number: Value, sizes: &[Mixed]) -> Values {
    let mut digits = Values::from_elem(number, sizes.len());
    for dim in (1..sizes.len()).rev() {
        let size = sizes[dim].value(b);
        let rest = b.divui(number, size);
        let whole = b.muli(rest, size);
        (digits[dim], digits[0], number) = (b.subi(number, whole), rest, rest);
    }
    digits
}
