//! A kernel as a nest of scalar loops. The parallel ones are marked, and later passes spread them
//! over threads and lanes.

use spirula_dialects::arith::ArithBuild;
use spirula_dialects::rt::Parallelism;
use spirula_dialects::scf::ScfBuild;
use spirula_dialects::shapes::Mixed;
use spirula_ir::prelude::*;

use crate::tensors::kernel::{Counters, Kernel};

/// The most cache lines that a transposing loop keeps in use at once.
const MAX_OPEN_LINES: i64 = 64;

pub(super) fn build(b: &mut Builder, mut kernel: Kernel) {
    if kernel.reduction_loops().is_empty() {
        block_transposition(b, &mut kernel);
    }
    let counters = enter_loops(b, &kernel, kernel.parallel_loops(), Parallelism::INDEPENDENT);
    let starts = kernel.start(b, &counters);
    let results = match kernel.reduction_loops() {
        none if none.is_empty() => kernel.main.run(b, &counters, &starts),
        loops => {
            let starts: Values = starts.into_iter().flatten().collect();
            reduce(b, &kernel, loops, &counters, &starts, &|b, counters, so_far| step(b, &kernel, counters, so_far))
        }
    };
    kernel.finish(b, &counters, &results);
}

/// One scalar step of the reductions.
pub(super) fn step(b: &mut Builder, kernel: &Kernel, counters: &[(usize, Value)], so_far: &[Value]) -> Values {
    kernel.main.run(b, counters, &Vec::from_iter(so_far.iter().copied().map(Some)))
}

/// Builds a loop from `start` up to `end`, leaves the builder in its body, and gives its counter.
pub(super) fn enter(
    b: &mut Builder,
    start: impl Into<Mixed>,
    end: impl Into<Mixed>,
    parallelism: Parallelism,
) -> Value {
    let (start, end, one) = (start.into().value(b), end.into().value(b), b.const_index(1));
    let op = b.for_each(start, end, one, |_, _| {});
    parallelism.set(b, op);
    b.point = b.before_terminator(b.body(op));
    op.induction_var(b)
}

/// [Enters](enter) some loops of a kernel.
pub(super) fn enter_loops(
    b: &mut Builder,
    kernel: &Kernel,
    loops: impl IntoIterator<Item = usize>,
    parallelism: Parallelism,
) -> Counters {
    loops.into_iter().map(|each| (each, enter(b, 0, kernel.loops[each].size, parallelism))).collect()
}

/// What the body of a nest that carries values does with them.
pub(super) type Body<'a> = &'a dyn Fn(&mut Builder, &[(usize, Value)], &[Value]) -> Values;

/// Builds some loops of a kernel, which carry values through `body`, inside those that have `counters`.
pub(super) fn reduce(
    b: &mut Builder,
    kernel: &Kernel,
    mut loops: std::ops::Range<usize>,
    counters: &[(usize, Value)],
    carried: &[Value],
    body: Body,
) -> Values {
    let Some(each) = loops.next() else { return body(b, counters, carried) };
    let (zero, size, one) = (b.const_index(0), kernel.loops[each].size.value(b), b.const_index(1));
    b.for_loop(zero, size, one, carried, |b, counter, carried| {
        reduce(b, kernel, loops, &[counters, &[(each, counter)]].concat(), carried, body)
    })
}

/// Where the innermost loop reads across rows, has the loop along those rows run just outside a
/// short piece of it. Each cache line is then used up before it is evicted.
fn block_transposition(b: &mut Builder, kernel: &mut Kernel) {
    let Some(last) = kernel.loops.len().checked_sub(1) else { return };
    let crossed = kernel.loads().filter(|(_, access)| access.at.depends_on(last));
    let along_row = crossed.filter_map(|(_, access)| access.at.strides.iter().position(|&stride| stride == 1.into()));
    let Some(row) = along_row.min().filter(|&row| row != last) else { return };
    let size = kernel.loops[last].size.known(b).filter(|&size| size > MAX_OPEN_LINES);
    let piece = size.and_then(|size| {
        (MAX_OPEN_LINES / 4..=MAX_OPEN_LINES).rev().filter(|piece| piece % 8 == 0).find(|piece| size % piece == 0)
    });
    piece.into_iter().for_each(|piece| kernel.split(b, last, piece));
    let inner = kernel.loops.len() - 1;
    kernel.reorder(&Vec::from_iter((0..inner).filter(|&each| each != row).chain([row, inner])));
}
