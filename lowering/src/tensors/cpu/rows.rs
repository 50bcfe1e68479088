//! Runs neighbouring kernels on a few rows at a time, so that a norm or a softmax reads each row from memory once.
//!
//! ```text
//! for r { s[r] = sum(x[r]) }               for block of 8 rows {
//! for r { y[r] = x[r] / s[r] }       =>      for r in block { s[r] = sum(x[r]) }
//!                                            for r in block { y[r] = x[r] / s[r] }
//!                                          }
//! ```
//!
//! A reduction along rows starts such a loop, and kernels next to it join if they keep to the same rows.

use rustc_hash::FxHashMap;
use spirula_dialects::rt::Parallelism;
use spirula_dialects::shapes::Mixed;
use spirula_dialects::{func, memref, scf};
use spirula_ir::prelude::*;
use spirula_ir::rewrite::Effects;

use super::functions::Outliner;
use super::nests;
use crate::tensors::kernel::{AffineAccess, Kernel, allocation_of};

/// So many rows hide each other's latencies, and usually fit the first cache.
const MAX_BLOCK_ROWS: i64 = 8;
/// Fewer blocks could not be shared evenly among threads.
const MIN_BLOCKS: i64 = 16;

/// The loops over blocks of rows that have been built.
#[derive(Default)]
pub(super) struct RowLoops {
    loops: FxHashMap<Op, Rows>,
}

/// What some kernels touch.
struct Rows {
    count: i64,
    uses: Vec<Use>,
}

struct Use {
    allocation: Value,
    is_write: bool,
    /// The elements of a row, if the access stays within those of its own.
    pitch: Option<i64>,
}

impl Rows {
    /// `None` unless the kernel's first loop runs over rows, and all that it touches is known.
    fn of(m: &Module, kernel: &Kernel) -> Option<Rows> {
        let count = kernel.loops.first().filter(|first| !first.is_reduction)?.size.number();
        let mut ops = kernel.stages().flat_map(|stage| m.ops(stage.body));
        (count >= MIN_BLOCKS && ops.all(|op| m.has(op, Traits::PURE) || m.has(op, Traits::TERMINATOR))).then_some(())?;
        let pitch = |AffineAccess { at, .. }: &AffineAccess| {
            let number = |it: Mixed| Some(it.number()).filter(|&number| number >= 0);
            let mut inner = kernel.loops.iter().zip(&at.strides).skip(1);
            let last = inner.try_fold(number(at.offset)?, |last, (each, &stride)| {
                last.checked_add((number(each.size)? - 1).max(0).checked_mul(number(stride)?)?)
            })?;
            number(at.strides[0]).filter(|&pitch| last < pitch)
        };
        let reads =
            kernel.loads().map(|(_, access)| access).chain(kernel.outer_accesses().skip(kernel.stores().count()));
        let describe = |(access, is_write): (&AffineAccess, bool)| {
            let allocation = allocation_of(m, access.buffer);
            // A fresh allocation shares no memory with an argument or a global.
            let is_foreign = match m.definition(allocation) {
                Definition::Argument(block, _) => {
                    m.prev_block(block).is_none() && m.is::<func::Func>(m.block_op(block)?)
                }
                Definition::Result(op, _) => m.is::<memref::GetGlobal>(op),
            };
            let is_known = m.defined_by::<memref::Alloc>(allocation).is_some() || is_foreign && !is_write;
            is_known.then(|| Use { allocation, is_write, pitch: pitch(access) })
        };
        let accesses = reads.map(|access| (access, false)).chain(kernel.stores().map(|access| (access, true)));
        Some(Rows { count, uses: accesses.map(describe).collect::<Option<_>>()? })
    }

    /// Whether no row of one depends on another row of the other.
    fn can_merge(&self, other: &Rows) -> bool {
        let is_safe = |x: &Use, y: &Use| {
            x.allocation != y.allocation || !x.is_write && !y.is_write || x.pitch.is_some() && x.pitch == y.pitch
        };
        self.count == other.count && self.uses.iter().all(|x| other.uses.iter().all(|y| is_safe(x, y)))
    }
}

/// The first op from `start` on, in one direction, that touches memory other than to allocate or free it.
fn neighbour(m: &Module, start: Option<Op>, step: fn(&Module, Op) -> Option<Op>) -> Option<Op> {
    let is_aside =
        |op: Op| matches!(m.kind(op), memref::Alloc::KIND | memref::Dealloc::KIND) || !m.may_have(op, Effects::all());
    std::iter::successors(start, |&op| step(m, op)).find(|&op| !is_aside(op))
}

impl RowLoops {
    /// Builds a reduction in blocks of rows, with `build` for one block. Says whether it could.
    pub fn start(&mut self, b: &mut Builder, kernel: &Kernel, build: impl FnOnce(&mut Builder, Kernel)) -> bool {
        let rows = Rows::of(b, kernel).filter(|_| kernel.parallel_loops().len() == 1);
        rows.map(|rows| self.add(b, kernel.clone(), rows, build)).is_some()
    }

    /// Builds an element-wise kernel in the blocks of a neighbour. Says whether it could.
    pub fn join(&mut self, b: &mut Builder, kernel: &Kernel) -> bool {
        let own_op = b.block_op(kernel.main.body).expect("a body has its op");
        let sides =
            [neighbour(b, b.prev_op(own_op), Module::prev_op), neighbour(b, b.next_op(own_op), Module::next_op)];
        let size = kernel.loops.first().map_or(0, |first| first.size.number());
        let found = sides.into_iter().flatten().filter_map(|op| self.loops.get(&op)).find_map(|other| {
            (size > 0 && size % other.count == 0 && kernel.reduction_loops().is_empty()).then_some(())?;
            let mut kernel = kernel.clone();
            if size > other.count {
                kernel.split(b, 0, size / other.count);
            }
            Rows::of(b, &kernel).filter(|rows| rows.can_merge(other)).map(|rows| (kernel, rows))
        });
        found.map(|(kernel, rows)| self.add(b, kernel, rows, nests::build)).is_some()
    }

    fn add(&mut self, b: &mut Builder, mut kernel: Kernel, rows: Rows, build: impl FnOnce(&mut Builder, Kernel)) {
        let most = MAX_BLOCK_ROWS.min(rows.count / MIN_BLOCKS);
        let length = (1..=most).rev().find(|length| rows.count % length == 0).unwrap_or(1);
        let each = b.at(b.point, |b| {
            let block = nests::enter(b, 0, rows.count / length, Parallelism::THREADS_ONLY);
            let each = b.block_op(b.block()).expect("the builder is in the loop");
            kernel.split(b, 0, length);
            kernel.fix_first_loop(b, block);
            kernel.flatten(b);
            build(b, kernel);
            each
        });
        self.loops.insert(each, rows);
    }

    /// Merges neighbouring loops, and moves each that is left into a function.
    pub fn finish(mut self, m: &mut Module, root: Op, outliner: &mut Outliner) {
        if self.loops.is_empty() {
            return;
        }
        let order: Vec<Op> = m.descendants(root).filter(|op| self.loops.contains_key(op)).collect();
        for &first in &order {
            let second = self.loops.get(&first).and_then(|rows| {
                let second = neighbour(m, m.next_op(first), Module::next_op)?;
                rows.can_merge(self.loops.get(&second)?).then_some(second)
            });
            if let Some(second) = second {
                merge(m, scf::For(first), scf::For(second));
                let uses = self.loops.remove(&first).expect("it was found").uses;
                self.loops.get_mut(&second).expect("it was found").uses.extend(uses);
            }
        }
        for each in order.into_iter().filter(|each| self.loops.contains_key(each)) {
            outliner.call(&mut Builder::new(m, m.after(each), m.loc(each)), "rows", |b| _ = b.insert(each));
        }
    }
}

/// Moves the body of a loop to the start of a later one's. What is freed between them is then freed after both.
fn merge(m: &mut Module, first: scf::For, second: scf::For) {
    let between = std::iter::successors(m.next_op(first), |&op| m.next_op(op)).take_while(|&op| op != second.0);
    for free in between.filter(|&op| m.is::<memref::Dealloc>(op)).collect::<Vec<_>>() {
        m.move_op(free, m.after(second));
    }
    let (start, counter) = (m.start_of(m.body(second)), second.induction_var(m));
    let body = m.body(first);
    scf::inline_at(&mut Builder::before(m, first), body, start, &[counter]);
    m.erase(first);
}
