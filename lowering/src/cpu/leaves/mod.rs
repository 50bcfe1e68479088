//! `cpu-outline-leaves`: moves vectors and hot loops into leaf functions, which x86-64 compiles at full width.
//!
//! A leaf has loops, branches, arithmetic, accesses and checks, but no calls, heap or printing. A
//! function that is such a thing as a whole just gets the mark. In any other, each run of such ops
//! that holds a hot loop, or a loop with vectors, becomes one:
//!
//! ```text
//! func @main() {                       func @main() {
//!   %a = memref.alloc()                  %a = memref.alloc()
//!   %s = scf.for ... vector.load %a      %s = call @main_leaf(%a)
//!   vector.print %s               =>     vector.print %s
//! }                                    }
//!                                      func @main_leaf(%a) attributes {rt.leaf} { scf.for ... }
//! ```
//!
//! The ops of each leaf are then [legalized](legalize).

mod division;
mod formulas;
mod legalize;

use spirula_dialects::eval::Operation;
use spirula_dialects::{arith, cf, func, memref, rt, scf, shapes, ub, vector};
use spirula_ir::prelude::*;

use super::expand::{converts_f16, expand_number_extrema, expand_outside_leaves};
use super::outline::outline;
use super::target::{CpuLevel, CpuTarget};
use crate::analysis::ranges::Ranges;
use crate::analysis::trips::{MIN_HOT_TRIPS, max_trips};

/// How much of the machine stack a leaf's `memref.alloca`s may take. Embedders' threads often have small stacks.
const STACK_BUDGET: u64 = 64 << 10;
/// The alignment of a leaf's stack buffers: a cache line.
const STACK_ALIGNMENT: i64 = 64;
/// A longer vector spends its life on the stack, whatever the registers' width.
const MAX_LANES: i64 = 4096;

/// Makes the leaves inside `root`, which must be expanded to the core for the same target.
pub fn outline_leaves(m: &mut Module, root: Op, target: &CpuTarget) -> Result<()> {
    let is_in_use = |ty| m.may_have_values_of(ty) && (m.as_vector(ty).is_some() || ty == Type::F16);
    let has_loops = m.may_contain(scf::For::KIND) || m.may_contain(scf::While::KIND);
    if !has_loops && !m.all_types().any(is_in_use) {
        return expand_number_extrema(m, root, target);
    }
    let (mut leaves, mut symbols, mut ranges) = (Vec::new(), SymbolTables::new(), Ranges::default());
    for function in m.find_symbols::<func::Func>(root).into_iter().filter(|_| target.level != CpuLevel::Baseline) {
        let Some(body) = m.entry_block(m.region(function, 0)) else { continue };
        let whole = Summary::of_block(m, &mut ranges, body);
        let is_whole = m.next_block(body).is_none() && m.arguments(body).iter().all(|&it| fits(m, m.ty(it)));
        if is_whole && whole.is_possible() && whole.gains && whole.stack_bytes <= STACK_BUDGET {
            leaves.push(function.0);
        } else if whole.gains_in_loop || m.next_block(body).is_some() {
            let mut finder =
                Finder { function: function.0, symbols: &mut symbols, ranges: &mut ranges, leaves: &mut leaves };
            finder.visit(&mut Builder::before(m, function), function.0);
        }
    }
    leaves.iter().for_each(|&leaf| rt::mark_leaf(m, leaf));
    expand_number_extrema(m, root, target)?;
    expand_outside_leaves(m, root, target)?;
    leaves.into_iter().try_for_each(|leaf| legalize::legalize(m, leaf, target))
}

/// What some ops, with all that they hold, mean for a leaf.
#[derive(Clone, Copy, Default)]
struct Summary {
    /// Whether one of them cannot be in a leaf.
    is_barred: bool,
    /// Whether one is faster in a leaf, and whether such a one is in a loop.
    gains: bool,
    gains_in_loop: bool,
    /// How often the busiest block may run, up to what counts as hot.
    trips: i128,
    stack_bytes: u64,
    /// Whether a region gives a buffer as its result, which could be a stack buffer that must outlive its trip.
    yields_buffer: bool,
}

impl Summary {
    fn of(m: &Module, ranges: &mut Ranges, op: Op) -> Summary {
        let blocks = m.regions(op).iter().filter_map(|&region| m.entry_block(region));
        let inside = blocks.map(|block| Summary::of_block(m, ranges, block)).fold(Summary::default(), Summary::and);
        let mut types = m.results(op).chain(m.operands(op).iter().copied()).map(|value| m.ty(value));
        let stack_bytes = m.cast::<memref::Alloca>(op).and_then(|alloca| {
            let ty = m.ty(m.result(alloca, 0));
            let bytes = shapes::element_bytes(m, m.element_type(ty))? as u64 * m.element_count(ty)? as u64;
            Some(bytes.max(1).next_multiple_of(STACK_ALIGNMENT as u64))
        });
        let trips = match m.kind(op) {
            scf::For::KIND => max_trips(m, ranges, scf::For(op)),
            scf::While::KIND => MIN_HOT_TRIPS,
            _ => 1,
        };
        let trips = (trips * inside.trips.max(1)).min(MIN_HOT_TRIPS);
        let is_hot = trips == MIN_HOT_TRIPS;
        inside.and(Summary {
            trips,
            is_barred: !is_leaf_op(m, op) || !types.clone().all(|ty| fits(m, ty)),
            yields_buffer: m.has(op, Traits::TERMINATOR) && types.clone().any(|ty| m.is_memref(ty)),
            gains: is_hot
                || converts_f16(m, op)
                || !m.has(op, Traits::CONSTANT) && types.any(|ty| m.as_vector(ty).is_some()),
            gains_in_loop: is_hot || inside.gains && !m.is::<scf::If>(op),
            stack_bytes: stack_bytes.unwrap_or(0),
        })
    }

    fn of_block(m: &Module, ranges: &mut Ranges, block: Block) -> Summary {
        m.ops(block).map(|op| Summary::of(m, ranges, op)).fold(Summary::default(), Summary::and)
    }

    fn and(self, other: Summary) -> Summary {
        Summary {
            is_barred: self.is_barred || other.is_barred,
            gains: self.gains || other.gains,
            gains_in_loop: self.gains_in_loop || other.gains_in_loop,
            trips: self.trips.max(other.trips),
            stack_bytes: self.stack_bytes.saturating_add(other.stack_bytes),
            yields_buffer: self.yields_buffer || other.yields_buffer,
        }
    }

    fn is_possible(self) -> bool {
        !self.is_barred && (self.stack_bytes == 0 || !self.yields_buffer)
    }
}

/// Whether a leaf has registers for a type.
fn fits(m: &Module, ty: Type) -> bool {
    let is_short = m.as_vector(ty).is_none_or(|vector| vector.shape.len() == 1 && vector.lanes() <= MAX_LANES);
    let element = m.element_type(ty);
    is_short && m.is_scalar(element) && m.int_width(element).is_none_or(|width| width <= 64)
}

fn is_leaf_op(m: &Module, op: Op) -> bool {
    match m.kind(op) {
        scf::For::KIND => m.int_width(m.ty(m.operand(op, 0))) >= Some(32),
        memref::Alloca::KIND => {
            let alignment = m.attr(op, key!("alignment")).and_then(|alignment| m.as_int(alignment));
            let is_small = m.element_count(m.ty(m.result(op, 0))).is_some_and(|count| count < 1 << 40);
            is_small && alignment.is_none_or(|alignment| alignment <= STACK_ALIGNMENT)
        }
        scf::If::KIND | scf::While::KIND | scf::Yield::KIND | scf::Condition::KIND | func::Return::KIND => true,
        arith::Constant::KIND | ub::Poison::KIND | rt::Check::KIND | cf::Assert::KIND => true,
        memref::Load::KIND | memref::Store::KIND | memref::AtomicRmw::KIND | rt::CompareExchange::KIND => true,
        memref::View::KIND | memref::Cast::KIND | memref::MemorySpaceCast::KIND | memref::GetGlobal::KIND => true,
        memref::ExtractAlignedPointerAsIndex::KIND | rt::FromAddress::KIND => true,
        vector::Print::KIND => false,
        _ if m.def(op).dialect() == "vector" => true,
        _ => Operation::of(m, op, 0).is_some() && !m.is_memref(m.ty(m.result(op, 0))) || m.is::<arith::Select>(op),
    }
}

/// Finds the leaves in a function that is not one.
struct Finder<'a> {
    function: Op,
    symbols: &'a mut SymbolTables,
    ranges: &'a mut Ranges,
    leaves: &'a mut Vec<Op>,
}

impl Finder<'_> {
    fn visit(&mut self, b: &mut Builder, op: Op) {
        let blocks: Vec<Block> = b.regions(op).iter().flat_map(|&region| b.blocks(region)).collect();
        for block in blocks {
            // A stack buffer at this level may be used after the run, so it stays.
            let is_movable = |op: &Op| !b.is::<memref::Alloca>(*op) || !b.operands(*op).is_empty();
            let ops = b.ops_before_terminator(block).filter(is_movable);
            let ops: Vec<(Op, Summary)> = ops.map(|op| (op, Summary::of(b, self.ranges, op))).collect();
            for run in ops.chunk_by(|x, y| x.1.is_possible() && y.1.is_possible()) {
                if !run[0].1.is_possible() {
                    self.visit(b, run[0].0);
                } else if run.iter().any(|(_, summary)| summary.gains_in_loop) {
                    let (first, last) = (run.iter().position(|it| it.1.gains), run.iter().rposition(|it| it.1.gains));
                    self.make_leaf(b, &run[first.unwrap_or(0)..=last.unwrap_or(0)]);
                }
            }
        }
    }

    fn make_leaf(&mut self, b: &mut Builder, run: &[(Op, Summary)]) {
        let ops: Vec<Op> = run.iter().map(|&(op, _)| op).collect();
        if run.iter().map(|it| it.1).fold(Summary::default(), Summary::and).stack_bytes > STACK_BUDGET {
            let buffers: Vec<memref::Alloca> = ops.iter().flat_map(|&op| b.find_all(op)).collect();
            buffers.into_iter().for_each(|buffer| b.move_op(buffer, Point::Before(ops[0])));
        }
        let (leaf, _) = outline(b, self.function, ("leaf", self.symbols), &ops);
        self.leaves.push(leaf.0);
    }
}
