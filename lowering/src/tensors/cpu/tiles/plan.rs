//! Chooses the register tile of a reduction: which loop lies along the lanes, which along the rows,
//! how many of each, and which operands are packed.
//!
//! Each choice is priced in cycles. A step of the reduction takes as long as its loads, its
//! arithmetic or one addition's latency, whichever is longest. So the best tile is the largest that
//! fits the registers, unless its edges waste more than it gains.

use spirula_dialects::eval::{self, Cast, IntOp, Operation};
use spirula_dialects::scf;
use spirula_dialects::shapes::{self, Mixed};
use spirula_ir::prelude::*;

use crate::cpu::{CpuLevel, CpuTarget};
use crate::tensors::cpu::widen::can_widen;
use crate::tensors::generic::computing_ops;
use crate::tensors::kernel::{AffineAccess, Kernel};

/// The vector loads, and the vector operations, that start in one cycle.
const PORTS: f64 = 2.0;
/// What a load that may straddle two cache lines counts as.
const UNALIGNED_LOADS: f64 = 1.5;
/// The cycles from one step of a sum to the next, with one to spare.
const LATENCY: f64 = 5.0;
/// What a byte of a panel adds to a step, as it streams from the second cache.
const CYCLES_PER_STREAMED_BYTE: f64 = 1.0 / 128.0;
/// Entering and leaving a tile, and what each of its registers and each computed row adds to that.
const TILE_CYCLES: f64 = 30.0;
const REGISTER_CYCLES: f64 = 3.0;
const ROW_CYCLES: f64 = 10.0;
/// Moving one element as part of a vector, and by itself.
const CONTIGUOUS_CYCLES: f64 = 0.3;
const STRIDED_CYCLES: f64 = 1.5;
/// One step of one point in plain loops.
const PLAIN_CYCLES: f64 = 1.0;
/// Each row needs an address, and those have to fit the integer registers.
const MAX_ROWS: i64 = 8;
const MAX_VECTORS: i64 = 8;
/// A panel that fewer tiles read than these does not repay packing it at run time.
const MIN_PANEL_READERS: i64 = 4;
/// The most tiles in one piece of work, if they share a panel and if they do not.
const MAX_BLOCK_TILES: i64 = 32;
const MAX_SWEEP_TILES: i64 = 4;
/// An operand that is read from memory where it lies is read in so many runs at once, each this long.
/// The prefetchers follow that, and not a walk down a column.
const STREAMS: i64 = 16;
const STREAM_BYTES: i64 = 2048;

/// A tile is `rows` by `vectors` registers of `lanes` results each.
#[derive(Clone)]
pub(crate) struct TilePlan {
    /// The loop along the lanes. A *panel* is one tile's width of it.
    pub column: usize,
    /// The loops whose points are the rows of tiles. They do not change the operand that rows share.
    pub row_loops: Vec<usize>,
    /// How many of those, from the last, one tile runs across.
    pub run_loops: usize,
    pub rows: i64,
    pub vectors: i64,
    pub lanes: i64,
    /// For each of the kernel's loads, whether it is copied into panels.
    pub is_packed: Vec<bool>,
    /// Two where an instruction adds up neighbouring products, and otherwise one.
    pub terms_per_step: i64,
    /// The tiles and the panels of one piece of work.
    pub block_tiles: i64,
    pub block_panels: i64,
    /// If given, all tiles of a piece take so many steps before any goes on.
    pub block_depth: Option<i64>,
    /// Whether the last panel is moved back to be whole, and so stores some results again.
    pub overlaps_panels: bool,
}

impl TilePlan {
    pub fn width(&self) -> i64 {
        self.vectors * self.lanes
    }

    /// The row loops that select a tile, and those that it runs across.
    pub fn split_rows(&self) -> (&[usize], &[usize]) {
        self.row_loops.split_at(self.row_loops.len() - self.run_loops)
    }

    /// The parallel loops that are neither rows nor columns.
    pub fn batch_loops(&self, kernel: &Kernel) -> impl Iterator<Item = usize> {
        kernel.parallel_loops().filter(|each| *each != self.column && !self.row_loops.contains(each))
    }

    pub fn varies_by_row(&self, access: &AffineAccess) -> bool {
        self.split_rows().1.iter().any(|&each| access.at.depends_on(each))
    }

    /// Whether an access is contiguous from one row of a tile to the next, and not along a row.
    pub fn lies_along_rows(&self, access: &AffineAccess) -> bool {
        let is_contiguous = |each: usize| matches!(access.at.strides[each], Mixed::Static(0 | 1));
        self.rows >= CpuTarget::BASELINE.lanes(32)
            && matches!(self.split_rows().1, &[row] if is_contiguous(row))
            && !is_contiguous(self.column)
    }

    /// Whether the last panel may be narrower than the others.
    pub fn has_edge(&self, kernel: &Kernel) -> bool {
        !self.overlaps_panels
            && !matches!(kernel.loops[self.column].size, Mixed::Static(size) if size % self.width() == 0)
    }

    fn tiles(&self, kernel: &Kernel) -> i64 {
        let (upper, run) = self.split_rows();
        kernel
            .likely_points(upper.iter().copied())
            .saturating_mul(ceil_div(kernel.likely_points(run.iter().copied()), self.rows))
    }

    /// The cheapest plan, unless plain loops are cheaper still.
    pub fn choose(m: &Module, kernel: &Kernel, is_constant: &[bool], target: &CpuTarget) -> Option<TilePlan> {
        let &[result] = scf::yielded(m, kernel.main.body) else { return None };
        let is_empty = kernel.loops.iter().any(|each| each.size == 0.into());
        (!kernel.reduction_loops().is_empty() && !is_empty && can_widen(m, kernel)).then_some(())?;
        let model = CostModel { m, kernel, is_constant, target };
        let lanes = target.lanes(i64::from(m.bit_width(m.ty(result))?).max(32));
        let mut best = (PLAIN_CYCLES * kernel.likely_points(0..kernel.loops.len()) as f64, None);
        for column in kernel.parallel_loops() {
            let others = || kernel.parallel_loops().filter(|&each| each != column);
            let sharing = |(_, shared): (Value, &AffineAccess)| {
                Vec::from_iter(others().filter(|&each| !shared.at.depends_on(each)))
            };
            let mut choices: Vec<Vec<usize>> = kernel.loads().map(sharing).chain([others().collect()]).collect();
            choices.dedup();
            for row_loops in choices {
                let (is_packed, all) = (is_constant.to_vec(), row_loops.len());
                let mut plan = TilePlan {
                    column,
                    row_loops,
                    run_loops: 0,
                    rows: 1,
                    vectors: 1,
                    lanes,
                    is_packed,
                    terms_per_step: if model.can_pair(column) { 2 } else { 1 },
                    block_tiles: 1,
                    block_panels: 1,
                    block_depth: None,
                    overlaps_panels: false,
                };
                for run_loops in [all.min(1)].into_iter().chain((all > 1).then_some(all)) {
                    plan.run_loops = run_loops;
                    model.try_sizes(&mut plan, &mut best);
                }
            }
        }
        best.1.map(|plan| model.with_blocks(plan))
    }
}

fn ceil_div(dividend: i64, divisor: i64) -> i64 {
    (dividend as u64).div_ceil(divisor as u64) as i64
}

struct CostModel<'a> {
    m: &'a Module,
    kernel: &'a Kernel,
    is_constant: &'a [bool],
    target: &'a CpuTarget,
}

impl CostModel<'_> {
    fn bytes(&self, element: Value) -> i64 {
        shapes::element_bytes(self.m, self.m.ty(element)).map_or(1, |bytes| bytes as i64)
    }

    /// Whether the kernel sums products of narrow integers, whose factors come in pairs for tiles with this column.
    fn can_pair(&self, column: usize) -> bool {
        let (m, kernel, last) = (self.m, self.kernel, self.kernel.loops.len() - 1);
        let is_narrow = |factor: Value| match eval::producer(m, factor) {
            Some((Operation::Cast(Cast::ExtS), &[source])) => matches!(m.ty(source), Type::I8 | Type::I16),
            Some((Operation::Cast(Cast::ExtU), &[source])) => m.ty(source) == Type::I8,
            _ => false,
        };
        let is_product =
            |term: Value| eval::operands_if::<2>(m, term, IntOp::Mul).is_some_and(|it| it.into_iter().all(is_narrow));
        let sum = scf::yielded(m, kernel.main.body)[0];
        let has_pairs = |(_, access): (Value, &AffineAccess)| {
            access.at.depends_on(last) && (access.at.depends_on(column) || access.at.strides[last] == 1.into())
        };
        self.target.level > CpuLevel::Baseline
            && m.ty(sum) == Type::I32
            && eval::operands_if::<2>(m, sum, IntOp::Add).is_some_and(|terms| terms.into_iter().any(is_product))
            && kernel.combiners(m).is_some()
            && matches!(kernel.loops[last].size, Mixed::Static(size) if size % 2 == 0)
            && kernel.loads().all(has_pairs)
    }

    /// Tries each size of tile for the plan's loops, and notes any that beats the best so far.
    fn try_sizes(&self, plan: &mut TilePlan, best: &mut (f64, Option<TilePlan>)) {
        let (kernel, run) = (self.kernel, self.kernel.likely_points(plan.split_rows().1.iter().copied()));
        for vectors in 1..=MAX_VECTORS.min(ceil_div(kernel.likely_size(plan.column), plan.lanes)) {
            for rows in 1..=MAX_ROWS.min(run).min(self.target.vector_registers / vectors) {
                (plan.vectors, plan.rows) = (vectors, rows);
                let is_reused = plan.tiles(kernel) >= MIN_PANEL_READERS;
                for (position, (_, access)) in kernel.loads().enumerate() {
                    let is_shared = !plan.row_loops.iter().any(|&each| access.at.depends_on(each));
                    plan.is_packed[position] = match access.at.strides[plan.column] {
                        Mixed::Static(0) => false,
                        Mixed::Static(1) if plan.terms_per_step == 1 => {
                            self.is_constant[position] || is_shared && is_reused
                        }
                        _ => true,
                    };
                }
                if let Some(cycles) = self.cycles(plan).filter(|&cycles| cycles < best.0) {
                    *best = (cycles, Some(plan.clone()));
                }
            }
        }
    }

    /// `None` if the tile needs more registers than there are.
    fn cycles(&self, plan: &TilePlan) -> Option<f64> {
        let (kernel, accumulators) = (self.kernel, plan.rows * plan.vectors);
        // One register holds what is being loaded, and one is left to the code generator.
        let (mut registers, mut loads, mut streamed_bytes, mut moving) = (accumulators + 2, 0.0, 0, 0.0);
        let mut conversions = 0;
        let mut is_masked = false;
        for (position, (element, access)) in kernel.loads().enumerate() {
            let (by_row, by_lane) = (plan.varies_by_row(access), access.at.depends_on(plan.column));
            let rows = if by_row { plan.rows } else { 1 };
            // A pair is spread over the lanes in a register, and not as it is loaded.
            let steps = i64::from(self.m.users(element).any(|op| is_cast(self.m, op)))
                + i64::from(!by_lane && plan.terms_per_step > 1);
            conversions += steps * rows * if by_lane { plan.vectors } else { 1 };
            if !by_lane {
                loads += rows as f64;
                continue;
            }
            registers += if plan.rows > rows { plan.vectors } else { 0 };
            streamed_bytes += rows * plan.width() * self.bytes(element);
            loads += (rows * plan.vectors) as f64 * if plan.is_packed[position] { 1.0 } else { UNALIGNED_LOADS };
            is_masked |= !plan.is_packed[position] && plan.has_edge(kernel);
            if plan.is_packed[position] && !self.is_constant[position] {
                moving += kernel.footprint(access) as f64 * moving_cycles(access, plan.column);
            }
        }
        // Of the ops that each register takes, all but the last need another.
        let operations =
            computing_ops(self.m, kernel.main.body).filter(|&op| !is_cast(self.m, op)).count().max(1) as i64;
        registers += i64::from(operations > 1) + if is_masked && !self.target.has_masks { plan.vectors } else { 0 };
        (registers <= self.target.vector_registers).then_some(())?;

        let issuing = loads.max((accumulators * operations + conversions) as f64) / PORTS;
        let step = issuing.max(LATENCY) / plan.terms_per_step as f64 + streamed_bytes as f64 * CYCLES_PER_STREAMED_BYTE;
        let computed_rows = if plan.run_loops > 1 { plan.rows as f64 } else { 0.0 };
        let steps = kernel.likely_points(kernel.reduction_loops()) as f64;
        // Rows at computed places each cost an addition now and then.
        let tile = steps * (step + computed_rows / 32.0)
            + TILE_CYCLES
            + accumulators as f64 * REGISTER_CYCLES
            + computed_rows * ROW_CYCLES;
        let panels = ceil_div(kernel.likely_size(plan.column), plan.width());
        let tiles = kernel.likely_points(plan.batch_loops(kernel)) as f64 * plan.tiles(kernel) as f64 * panels as f64;
        let per_result: f64 =
            kernel.outer_accesses().map(|access| moving_cycles(access, plan.column) - CONTIGUOUS_CYCLES).sum();
        Some(tiles * tile + moving + per_result * kernel.likely_points(kernel.parallel_loops()) as f64)
    }

    /// Sizes the pieces of work, so that the rows of one stay in the second cache while panels pass by.
    fn with_blocks(&self, mut plan: TilePlan) -> TilePlan {
        let kernel = self.kernel;
        let (mut panel_bytes, mut row_bytes) = (0i64, 0i64);
        for (element, access) in kernel.loads() {
            let steps = kernel.reduction_loops().filter(|&each| access.at.depends_on(each));
            let bytes = kernel.likely_points(steps).saturating_mul(self.bytes(element));
            if plan.varies_by_row(access) {
                // Windows overlap, so rows hold no more than their share of the buffer.
                let share = self
                    .m
                    .element_count(self.m.ty(access.buffer))
                    .map(|count| count * self.bytes(element) / plan.tiles(kernel));
                row_bytes = row_bytes.saturating_add(bytes.saturating_mul(plan.rows).min(share.unwrap_or(i64::MAX)));
            } else if access.at.depends_on(plan.column) {
                panel_bytes = panel_bytes.saturating_add(bytes.saturating_mul(kernel.likely_size(plan.column)));
            }
        }
        let (tiles, panels) = (plan.tiles(kernel), ceil_div(kernel.likely_size(plan.column), plan.width()));
        let evenly = |count: i64, most: i64| ceil_div(count, ceil_div(count, most));
        if let Some(bytes) = self.streamed_element(&plan).filter(|_| panels > 1) {
            let tile_bytes = plan.rows * plan.vectors * self.target.vector_bits / 8;
            let fitting = self.target.l1_bytes / 2 / (tiles * tile_bytes);
            let run = fitting.min(STREAM_BYTES / (plan.width() * bytes)).max(1);
            let is_static = matches!(kernel.loops[plan.column].size, Mixed::Static(_));
            (plan.block_tiles, plan.block_panels) = (tiles, if is_static { evenly(panels, run) } else { run });
            plan.block_depth = Some(STREAMS);
        } else if matches!(kernel.loops[plan.column].size, Mixed::Static(_)) && panel_bytes <= self.target.l1_bytes / 2
        {
            // All panels stay in the first cache, so each tile goes through them, and its rows are read once.
            (plan.block_tiles, plan.block_panels) = (evenly(tiles, MAX_SWEEP_TILES), panels);
            plan.overlaps_panels = panels > 1 && plan.has_edge(kernel) && kernel.is_repeatable(self.m);
        } else {
            let fitting = self.target.l2_bytes * 3 / 4 / row_bytes.max(1);
            plan.block_tiles = evenly(tiles, fitting.clamp(MAX_SWEEP_TILES, MAX_BLOCK_TILES));
        }
        plan
    }

    /// The bytes in an element of the operand that a few tiles read straight from memory, if there is one.
    fn streamed_element(&self, plan: &TilePlan) -> Option<i64> {
        let kernel = self.kernel;
        let is_streamed = |&((element, access), &is_packed): &((Value, &AffineAccess), &bool)| {
            let bytes = kernel.footprint(access).saturating_mul(self.bytes(element));
            !is_packed && access.at.depends_on(plan.column) && bytes >= self.target.l2_bytes
        };
        let is_skinny =
            kernel.reduction_loops().len() == 1 && plan.tiles(kernel) < MIN_PANEL_READERS && plan.terms_per_step == 1;
        let ((element, _), _) = kernel.loads().zip(&plan.is_packed).find(is_streamed).filter(|_| is_skinny)?;
        Some(self.bytes(element))
    }
}

/// What it costs to move one element of an access, going along a loop.
fn moving_cycles(access: &AffineAccess, each: usize) -> f64 {
    if matches!(access.at.strides[each], Mixed::Static(0 | 1)) { CONTIGUOUS_CYCLES } else { STRIDED_CYCLES }
}

fn is_cast(m: &Module, op: Op) -> bool {
    matches!(Operation::of(m, op, 0), Some(Operation::Cast(_)))
}
