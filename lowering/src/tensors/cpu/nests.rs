//! A kernel as a nest of scalar loops. The parallel ones are marked, and later passes spread them
//! over threads and lanes.

use spirula_dialects::arith::ArithBuild;
use spirula_dialects::eval::IntOp;
use spirula_dialects::memref::MemRefBuild;
use spirula_dialects::rt::Parallelism;
use spirula_dialects::scf::ScfBuild;
use spirula_dialects::shapes::Mixed;
use spirula_ir::prelude::*;

use super::transpose::{self, Matrix, transpose};
use crate::tensors::kernel::{Counters, Kernel};

/// For a loop that is meant for the lanes, inside one that is meant for the threads.
pub(super) const LANES: Parallelism = Parallelism::lockstep(Parallelism::ANY_LANES);

/// The sides of a block that is transposed: whole squares, and at most a cache line by a few vectors.
const MIN_BLOCK: i64 = 8;
const MAX_BLOCK: [i64; 2] = [16, 64];

pub(super) fn build(b: &mut Builder, mut kernel: Kernel) {
    let blocks = crossed_loop(&kernel).and_then(|crossed| {
        let last = kernel.loops.len() - 1;
        kernel.reorder(&Vec::from_iter((0..last).filter(|&each| each != crossed).chain([crossed, last])));
        enter_blocks(b, &mut kernel)
    });
    let counters = blocks.unwrap_or_else(|| enter_loops(b, &kernel, kernel.parallel_loops(), Parallelism::INDEPENDENT));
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
pub(crate) fn step(b: &mut Builder, kernel: &Kernel, counters: &[(usize, Value)], so_far: &[Value]) -> Values {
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
pub(crate) type Body<'a> = &'a dyn Fn(&mut Builder, &[(usize, Value)], &[Value]) -> Values;

/// Builds some loops of a kernel, which carry values through `body`, inside those that have `counters`.
pub(crate) fn reduce(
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

/// The loop along which some operand's elements are neighbours, if the innermost loop goes across those.
fn crossed_loop(kernel: &Kernel) -> Option<usize> {
    let last = kernel.loops.len().checked_sub(1).filter(|_| kernel.reduction_loops().is_empty())?;
    let crossed =
        kernel.loads().filter(|(_, access)| access.at.depends_on(last) && access.at.strides[last] != 1.into());
    crossed.filter_map(|(_, access)| access.at.strides.iter().position(|&stride| stride == 1.into())).next()
}

/// Enters the loops of a kernel whose last but one is [crossed](crossed_loop), block by block. The
/// operands that lie that way are transposed to the stack, and the kernel then reads them there.
fn enter_blocks(b: &mut Builder, kernel: &mut Kernel) -> Option<Counters> {
    let (row, column) = (kernel.loops.len() - 2, kernel.loops.len() - 1);
    let side = |each: usize, most: i64| {
        Some(kernel.loops[each].size.number().min(most) / MIN_BLOCK * MIN_BLOCK).filter(|&it| it > 0)
    };
    let block = [side(row, MAX_BLOCK[0])?, side(column, MAX_BLOCK[1])?];
    let mut counters = enter_loops(b, kernel, 0..row, Parallelism::THREADS_ONLY);
    // The last block is moved back to end with the loop, and skips what the one before it has done.
    let [(first_row, done_rows), (first_column, done_columns)] =
        [(row, block[0]), (column, block[1])].map(|(each, side)| {
            let size = kernel.loops[each].size.number();
            let nth = enter(b, 0, (size + side - 1) / side, Parallelism::THREADS_ONLY);
            let start = b.mul_const(nth, side);
            let first = if size % side == 0 { start } else { b.with_const(IntOp::MinS, start, size - side) };
            (first, b.subi(start, first))
        });
    counters.extend([(row, first_row), (column, first_column)]);
    for access in kernel.loads_mut() {
        if access.at.strides[row] == 1.into()
            && access.at.depends_on(column)
            && transpose::side(b, access.buffer).is_some()
        {
            let (element, zero) = (b.element_type(b.ty(access.buffer)), b.const_index(0));
            let ty = b.memref_type(&[block[0] * block[1]], element, None, None);
            let source = Matrix {
                buffer: access.buffer,
                start: access.at.value(b, &counters),
                row_stride: access.at.strides[column],
            };
            let target = Matrix { buffer: b.alloca(ty, &[]), start: zero, row_stride: block[1].into() };
            transpose(b, source, [block[1], block[0]], target);

            access.at.strides.fill(0.into());
            (access.buffer, access.at.strides[row], access.at.strides[column]) =
                (target.buffer, block[1].into(), 1.into());
            let corner = access.at.advance(b, 0.into(), &counters).value(b);
            access.at.offset = b.subi(zero, corner).into();
        }
    }
    counters.push((row, enter(b, done_rows, block[0], Parallelism::SERIAL)));
    counters.push((column, enter(b, done_columns, block[1], LANES)));
    Some(counters)
}
