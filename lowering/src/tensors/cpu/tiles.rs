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

use rustc_hash::FxHashMap;
use spirula_dialects::arith::ArithBuild;
use spirula_dialects::memref::MemRefBuild;
use spirula_dialects::rt::Parallelism;
use spirula_dialects::scf::{self, ScfBuild};
use spirula_dialects::shapes::{Mixed, MixedList};
use spirula_dialects::vector::{self, VectorBuild};
use spirula_ir::prelude::*;

use super::nests::{self, enter};
use super::packing::{Panels, columns_of, divide_up, panel_count};
use super::tile_plan::TilePlan;
use super::widen;
use crate::tensors::kernel::{Access, Counters, Kernel, Linear, Source};

/// So many steps share their address arithmetic and one branch.
const UNROLLED_STEPS: i64 = 4;
/// A loop of at most so many steps, such as a window's row, is unrolled whole.
const MAX_UNROLLED_STEPS: i64 = 7;

/// `panels` has an entry for each of the flat kernel's loads.
pub(super) fn build(b: &mut Builder, kernel: &Kernel, plan: &TilePlan, panels: &[Option<Panels>]) {
    for ((_, source), panels) in kernel.loads().zip(panels) {
        panels.iter().filter(|panels| !panels.is_constant).for_each(|panels| panels.fill(b, kernel, source, plan));
    }
    let (upper, run) = plan.split_rows();
    let batch: Vec<usize> =
        kernel.parallel_loops().filter(|each| *each != plan.column && !plan.row_loops.contains(each)).collect();
    let run_length = product(b, &sizes(kernel, run));
    let mut tile_grid = sizes(kernel, upper);
    tile_grid.push(divide_up(b, run_length, plan.rows));
    let (tiles, panel_count) = (product(b, &tile_grid), panel_count(b, kernel, plan));
    let mut task_grid = sizes(kernel, &batch);
    task_grid.extend([divide_up(b, tiles, plan.block_tiles), if plan.sweeps_panels { 1.into() } else { panel_count }]);

    let tasks = product(b, &task_grid);
    let task = enter(b, 0, tasks, Parallelism::THREADS_ONLY);
    let element = b.ty(scf::yielded(b, kernel.main.body)[0]);
    let ty = b.memref_type(&[plan.rows * plan.width()], element, None, None);
    let (spill, task) = (b.alloca(ty, &[]), digits(b, task, &task_grid));
    let first_tile = b.mul_const(task[batch.len()], plan.block_tiles);
    let (full_end, tiles) = (b.add_const(first_tile, plan.block_tiles), tiles.value(b));
    let end_tile = b.minsi(full_end, tiles);
    let tile = enter(b, first_tile, end_tile, Parallelism::SERIAL);
    let tile = digits(b, tile, &tile_grid);
    let outer: Counters =
        batch.into_iter().zip(task.iter().copied()).chain(upper.iter().copied().zip(tile.iter().copied())).collect();
    let rows = Rows::new(b, plan, run_length, tile[upper.len()]);
    let stream = |((_, access), panels): ((Value, &Access), &Option<Panels>)| {
        let (buffer, at) = panels.as_ref().map_or((access.buffer, &access.at), |panels| (panels.buffer, &panels.at));
        Stream::new(b, kernel, plan, (buffer, at.clone(), panels.is_some()), &outer, &rows)
    };
    let streams: Vec<Stream> = kernel.loads().zip(panels).map(stream).collect();
    let panel = if plan.sweeps_panels { enter(b, 0, panel_count, Parallelism::SERIAL) } else { task[task.len() - 1] };
    let columns = columns_of(b, kernel, plan, panel);
    Tile { kernel, plan, outer, rows, panel, columns, streams, spill }.build(b);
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

/// The rows of one tile, as positions in the run of loops that it goes across.
struct Rows {
    /// The position of the tile's first row.
    first: Value,
    /// Which of the tile's rows are its own to store.
    own: [Value; 2],
    /// The last position, if rows may lie past it.
    limit: Option<Value>,
}

impl Rows {
    fn new(b: &mut Builder, plan: &TilePlan, run_length: Mixed, tile: Value) -> Rows {
        let (first, zero, all) = (b.mul_const(tile, plan.rows), b.const_index(0), b.const_index(plan.rows));
        match run_length {
            Mixed::Static(length) if length % plan.rows == 0 => Rows { first, own: [zero, all], limit: None },
            Mixed::Static(length) => {
                let latest = b.const_index(length - plan.rows);
                let shifted = b.minsi(first, latest);
                Rows { first: shifted, own: [b.subi(first, shifted), all], limit: None }
            }
            Mixed::Dynamic(length) => {
                let left = b.subi(length, first);
                Rows { first, own: [zero, b.minsi(left, all)], limit: Some(b.add_const(length, -1)) }
            }
        }
    }

    /// The counters of the run's loops for a row of the tile.
    fn counters(&self, b: &mut Builder, kernel: &Kernel, plan: &TilePlan, row: Value, is_own: bool) -> Counters {
        let (position, run) = (b.addi(self.first, row), plan.split_rows().1);
        let position = self.limit.filter(|_| !is_own).map_or(position, |limit| b.minsi(position, limit));
        run.iter().copied().zip(digits(b, position, &sizes(kernel, run))).collect()
    }
}

/// One operand of a tile.
struct Stream {
    buffer: Value,
    at: Linear,
    is_packed: bool,
    /// Its position in the first panel, at the first step.
    start: Mixed,
    /// What each row adds to that; just one entry if they all read the same.
    rows: MixedList,
}

impl Stream {
    fn new(
        b: &mut Builder,
        kernel: &Kernel,
        plan: &TilePlan,
        (buffer, at, is_packed): (Value, Linear, bool),
        outer: &Counters,
        rows: &Rows,
    ) -> Stream {
        let mut start = at.advance(b, at.offset, outer);
        let distances = match *plan.split_rows().1 {
            ref run if !run.iter().any(|&each| at.depends_on(each)) => MixedList::from_elem(0.into(), 1),
            [only] if rows.limit.is_none() => {
                start = at.advance(b, start, &[(only, rows.first)]);
                (0..plan.rows).map(|row| at.strides[only].times(b, row.into())).collect()
            }
            _ => {
                let distance = |row: i64| {
                    let row = b.const_index(row);
                    let counters = rows.counters(b, kernel, plan, row, false);
                    at.advance(b, 0.into(), &counters)
                };
                (0..plan.rows).map(distance).collect()
            }
        };
        Stream { buffer, at, is_packed, start, rows: distances }
    }
}

struct Tile<'a> {
    kernel: &'a Kernel,
    plan: &'a TilePlan,
    /// The counters of the loops that select the tile, but for its run and its panel.
    outer: Counters,
    rows: Rows,
    panel: Value,
    /// The panel's first column, and how many it has.
    columns: (Value, Value),
    streams: Vec<Stream>,
    /// Where the registers go on their way from and to scalar code, which later passes widen again.
    spill: Value,
}

impl Tile<'_> {
    fn build(&self, b: &mut Builder) {
        let (kernel, plan) = (self.kernel, self.plan);
        let (registers, element) = (0..plan.rows * plan.vectors, b.element_type(b.ty(self.spill)));
        let ty = b.vector_type(&[plan.lanes], element);
        let starts: Values = match kernel.starts[0] {
            Some(Source::Scalar(start)) => Values::from_elem(b.broadcast(start, ty), registers.end as usize),
            _ => {
                // What no result starts from must not be a number that is slow to compute with.
                if plan.has_edge(kernel) || self.rows.own.iter().any(|&it| b.constant(it).is_none()) {
                    let zeros = b.const_zero(ty);
                    self.spill_all(b, &vec![zeros; registers.end as usize]);
                }
                self.for_each_result(b, |b, counters, place| {
                    let start = kernel.start(b, counters)[0].expect("a reduction has a start");
                    b.store(start, self.spill, &[place]);
                });
                let reload = |register: i64| {
                    let place = b.const_index(register * plan.lanes);
                    b.vector_load(ty, self.spill, &[place])
                };
                registers.map(reload).collect()
            }
        };
        let origin = |stream: &Stream| {
            stream.at.advance(
                b,
                stream.start,
                &[(plan.column, if stream.is_packed { self.panel } else { self.columns.0 })],
            )
        };
        let origins: MixedList = self.streams.iter().map(origin).collect();
        let masks = self.masks(b);
        let (first, last) = (kernel.reduction_loops().start, kernel.loops.len() - 1);
        let results = nests::reduce(b, kernel, first..last, &[], &starts, &|b, counters, so_far| {
            let origins: MixedList =
                self.streams.iter().zip(&origins).map(|(it, &origin)| it.at.advance(b, origin, counters)).collect();
            self.innermost_loop(b, &origins, &masks, so_far)
        });
        self.spill_all(b, &results);
        self.for_each_result(b, |b, counters, place| {
            let result = b.load(self.spill, &[place]);
            kernel.finish(b, counters, &[result]);
        });
    }

    fn spill_all(&self, b: &mut Builder, registers: &[Value]) {
        for (register, &vector) in (0..).zip(registers) {
            let place = b.const_index(register * self.plan.lanes);
            b.vector_store(vector, self.spill, &[place]);
        }
    }

    /// Builds loops over the tile's own results. `body` gets a result's counters, and its place in the spill.
    fn for_each_result(&self, b: &mut Builder, body: impl FnOnce(&mut Builder, &[(usize, Value)], Value)) {
        b.at(b.point, |b| {
            let row = enter(b, self.rows.own[0], self.rows.own[1], Parallelism::SERIAL);
            let mut counters = self.outer.clone();
            counters.extend(self.rows.counters(b, self.kernel, self.plan, row, true));
            let row_start = b.mul_const(row, self.plan.width());
            let lane = enter(b, 0, self.columns.1, Parallelism::lockstep(Parallelism::ANY_LANES));
            counters.extend([(self.plan.column, self.columns.0), (self.plan.column, lane)]);
            let place = b.addi(row_start, lane);
            body(b, &counters, place);
        });
    }

    /// The lanes of each vector that exist, if an operand that is not padded may lack some.
    fn masks(&self, b: &mut Builder) -> Values {
        let plan = self.plan;
        let is_unpadded = |stream: &Stream| !stream.is_packed && stream.at.depends_on(plan.column);
        let needed = if plan.has_edge(self.kernel) && self.streams.iter().any(is_unpadded) { plan.vectors } else { 0 };
        let mask = |vector: i64| {
            let (count, ty) =
                (b.add_const(self.columns.1, -vector * plan.lanes), b.vector_type(&[plan.lanes], Type::I1));
            vector::CreateMask::build(b, &[count], ty).result(b)
        };
        (0..needed).map(mask).collect()
    }

    fn innermost_loop(&self, b: &mut Builder, origins: &[Mixed], masks: &[Value], so_far: &[Value]) -> Values {
        let each = self.kernel.loops.len() - 1;
        let unrolled = match self.kernel.loops[each].size {
            Mixed::Static(size) if size <= MAX_UNROLLED_STEPS => size,
            _ => UNROLLED_STEPS,
        };
        let (size, step) = (self.kernel.loops[each].size.value(b), b.const_index(unrolled));
        let (left_over, zero) = (b.remui(size, step), b.const_index(0));
        let whole = b.subi(size, left_over);
        let mut so_far = Values::from(so_far);
        for (start, end, steps) in [(zero, whole, unrolled), (whole, size, 1)] {
            if b.constant_int(start).is_some() && b.constant_int(start) == b.constant_int(end) {
                continue;
            }
            let stride = b.const_index(steps);
            so_far = b.for_loop(start, end, stride, &so_far, |b, counter, so_far| {
                let at_counter = |(stream, &origin): (&Stream, &Mixed)| {
                    let position = stream.at.advance(b, origin, &[(each, counter)]);
                    stream.rows.iter().map(|&row| position.plus(b, row)).collect()
                };
                let rows: Vec<MixedList> = self.streams.iter().zip(origins).map(at_counter).collect();
                (0..steps).fold(so_far.into(), |so_far: Values, step| self.step(b, &rows, step, masks, &so_far))
            });
        }
        so_far
    }

    /// One step of all registers, `ahead` steps after the one whose positions are in `rows`.
    fn step(&self, b: &mut Builder, rows: &[MixedList], ahead: i64, masks: &[Value], so_far: &[Value]) -> Values {
        let (plan, each) = (self.plan, self.kernel.loops.len() - 1);
        // Each operand is loaded just before its first use, so few are live at once.
        let mut loaded = FxHashMap::default();
        let mut next = Values::new();
        for (register, &so_far) in so_far.iter().enumerate() {
            let operand = |(position, stream): (usize, &Stream)| {
                let row = (register / plan.vectors as usize).min(stream.rows.len() - 1);
                let vector = stream.at.depends_on(plan.column).then_some(register % plan.vectors as usize);
                *loaded.entry((position, row, vector)).or_insert_with(|| {
                    let later = stream.at.strides[each].times(b, ahead.into());
                    let distance = later.plus(b, (vector.unwrap_or(0) as i64 * plan.lanes).into());
                    let place = rows[position][row].plus(b, distance).value(b);
                    let Some(vector) = vector else { return b.load(stream.buffer, &[place]) };
                    let element = b.element_type(b.ty(stream.buffer));
                    let ty = b.vector_type(&[plan.lanes], element);
                    match masks.get(vector).filter(|_| !stream.is_packed) {
                        Some(&mask) => {
                            let zeros = b.const_zero(ty);
                            b.masked_load(stream.buffer, &[place], mask, zeros)
                        }
                        None => b.vector_load(ty, stream.buffer, &[place]),
                    }
                })
            };
            let operands: Values = self.streams.iter().enumerate().map(operand).collect();
            next.extend(widen::step(b, self.kernel, plan.lanes, &operands, &[so_far]));
        }
        next
    }
}
