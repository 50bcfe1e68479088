//! `unroll-short-loops` and `cpu-unroll-tight-loops`. A short loop is unrolled fully: its indices become constants, and
//! what does not depend on the outer counter can move out.
//!
//! ```text
//! for k in 0..2 { s += a[i + k] * w[k] }    =>    s += a[i] * w[0];  s += a[i + 1] * w[1]
//! ```

use spirula_dialects::arith::ArithBuild;
use spirula_dialects::eval::IntOp;
use spirula_dialects::scf::ScfBuild;
use spirula_dialects::{gpu, memref, rt, scf};
use spirula_ir::prelude::*;

use super::edits::copy_iteration;
use crate::analysis::ranges::Ranges;
use crate::analysis::trips::{self, is_short, max_short_trips};
use crate::analysis::uniformity::is_repeatable;

/// The most ops that unrolling may leave in the place of one loop.
pub(super) const MAX_UNROLLED_OPS: u64 = 256;
/// A private array of up to this many elements moves to registers once its indices are constants.
pub(crate) const MAX_PRIVATE_ELEMENTS: u64 = 16;
/// That is worth so many times as much code.
const PRIVATE_ARRAY_WORTH: u64 = 4;

/// Where no lanes depend on it, unrolling saves only the counting, which is worth this much code.
const MAX_UNROLLED_SCALAR_OPS: u64 = 96;
/// Counting and jumping take a fair part of the time of a body with at most this many ops.
const MAX_TIGHT_OPS: usize = 10;
const TIGHT_FACTOR: i64 = 4;
/// Compiling the copies takes about as long as they save in so many trips.
const MIN_TIGHT_RUNS: i128 = 1 << 20;

/// Unrolls the short loops inside the kernels and the longer loops of `root`.
pub fn unroll_short_loops(m: &mut Module, root: Op) -> Result<()> {
    let ranges = &mut Ranges::default();
    m.walk(root, |m, op| {
        let Some(each) = m.cast::<scf::For>(op) else { return };
        let long = m.ancestors(op).filter_map(|outer| m.cast::<scf::For>(outer)).find(|&outer| !is_short(m, outer));
        let is_in_kernel = m.enclosing::<gpu::Func>(op).is_some();
        let is_for_lanes = is_in_kernel || long.is_some_and(|long| rt::is_independent(m, long));
        let Some(trips) = (is_in_kernel || long.is_some()).then(|| exact_trips(m, ranges, each)).flatten() else {
            return;
        };
        let budget = match trips {
            ..=MAX_PRIVATE_ELEMENTS if is_for_lanes && indexes_private_array(m, each) => {
                PRIVATE_ARRAY_WORTH * MAX_UNROLLED_OPS
            }
            _ if trips > max_short_trips(m, each) => return,
            _ if is_for_lanes => MAX_UNROLLED_OPS,
            _ if !trips::is_rare(m, op) && (trips < 4 || !rt::may_run_in_lockstep(m, each)) => MAX_UNROLLED_SCALAR_OPS,
            _ => return,
        };
        let is_plain = |op| !trips::is_loop(m, op) && !m.is::<gpu::Barrier>(op) && !m.has(op, Traits::ALLOCATES);
        if m.descendants(op).nth((budget / trips.max(1)) as usize).is_none() && m.descendants(op).all(is_plain) {
            let (inits, b) = (each.init_args(m), &mut Builder::before(m, op));
            let results = copy_iterations(b, each, each.lower_bound(b), trips, &inits);
            b.replace(each, &results);
            ranges.forget_sums();
        }
    });
    Ok(())
}

/// Unrolls the long loops of a few ops that get no lanes, and in which no trip waits for the one before.
pub fn unroll_tight_loops(m: &mut Module, root: Op) -> Result<()> {
    let ranges = &mut Ranges::default();
    let mut loops = m.find_all::<scf::For>(root);
    loops.retain(|&each| {
        let is_simple = |op| {
            m.regions(op).is_empty() && (is_repeatable(m, op) || m.is::<memref::Store>(op) || m.is::<rt::Check>(op))
        };
        let mut body = m.ops_before_terminator(m.body(each));
        let is_tight = body.by_ref().take(MAX_TIGHT_OPS).all(is_simple) && body.next().is_none();
        let is_scalar = || std::iter::once(each.0).chain(m.ancestors(each)).all(|it| rt::lanes(m, it).is_none());
        is_tight
            && trips::is_regular(m, each)
            && m.results(each).is_empty()
            && is_scalar()
            && !trips::is_rare(m, each.0)
            && trips::max_trips(m, ranges, each) >= trips::MIN_HOT_TRIPS
            && trips::max_runs(m, ranges, each.0, MIN_TIGHT_RUNS) == MIN_TIGHT_RUNS
    });
    loops.into_iter().for_each(|each| unroll_by(&mut Builder::before(m, each), each, TIGHT_FACTOR));
    Ok(())
}

/// How often a loop runs whose bounds are a constant apart.
fn exact_trips(m: &Module, ranges: &mut Ranges, each: scf::For) -> Option<u64> {
    each.trip_count(m).or_else(|| {
        let scf::Steps { lower, upper, step } = each.steps(m);
        (m.int_width(m.ty(step))? <= 64 && ranges.is_signed_loop(m, each)).then_some(())?;
        let span = u64::try_from((ranges.sum(m, upper) - ranges.sum(m, lower)).as_constant()?).ok()?;
        Some(span.div_ceil(u64::try_from(m.constant_int(step)?).ok().filter(|&step| step > 0)?))
    })
}

fn indexes_private_array(m: &Module, each: scf::For) -> bool {
    m.descendants(each).filter_map(|op| memref::accessed_element(m, op)).any(|(array, indices)| {
        m.defined_by::<memref::Alloca>(array).is_some()
            && m.element_count(m.ty(array)).is_some_and(|count| count as u64 <= MAX_PRIVATE_ELEMENTS)
            && indices.iter().any(|&index| m.is_defined_inside(index, each))
    })
}

/// Puts a loop ahead of a regular one that takes `factor` of its iterations at once, a power of two, and leaves it the
/// rest.
pub(in crate::cpu) fn unroll_by(b: &mut Builder, each: scf::For, factor: i64) {
    let (lower, upper, step) = (each.lower_bound(b), each.upper_bound(b), each.step(b));
    let all = trips::trip_count(b, lower, upper, step);
    let (done, long_step) = (b.with_const(IntOp::And, all, -factor), b.mul_const(step, factor));
    let (end, inits) = (trips::counter_after(b, each, done, all), each.init_args(b));
    let carried = b.for_loop(lower, end, long_step, &inits, |b, first, carried| {
        copy_iterations(b, each, first, factor as u64, carried)
    });
    each.restart(b, end, upper, &carried);
}

fn copy_iterations(b: &mut Builder, each: scf::For, first: Value, trips: u64, inits: &[Value]) -> Values {
    let (mut copy, mut count, mut carried) = (Mapping::new(), first, Values::from(inits));
    for _ in 0..trips {
        carried = copy_iteration(b, each, &mut copy, count, &carried);
        count = b.addi(count, each.step(b));
    }
    carried
}
