//! Unrolling. That of a short loop is full: its indices become constants, and what does not depend on
//! the outer counter can move out.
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
use crate::analysis::trips::{self, MAX_SHORT_TRIPS, is_short};

/// The most ops that unrolling may leave in the place of one loop.
pub(super) const MAX_UNROLLED_OPS: u64 = 256;
/// A private array of up to this many elements moves to registers once its indices are constants.
const MAX_PRIVATE_ELEMENTS: u64 = 16;
/// That is worth so many times as much code.
const PRIVATE_ARRAY_WORTH: u64 = 4;

/// Unrolls the short loops inside the kernels and independent loops of `root`.
pub fn unroll_short_loops(m: &mut Module, root: Op) -> Result<()> {
    let ranges = &mut Ranges::default();
    m.walk(root, |m, op| {
        let Some(each) = m.cast::<scf::For>(op) else { return };
        let long = m.ancestors(op).filter_map(|outer| m.cast::<scf::For>(outer)).find(|&outer| !is_short(m, outer));
        let is_in_kernel = m.enclosing::<gpu::Func>(op).is_some();
        let is_for_lanes = is_in_kernel || long.is_some_and(|long| rt::is_independent(m, long));
        let Some(trips) = is_for_lanes.then(|| exact_trips(m, ranges, each)).flatten() else { return };
        let budget = match trips {
            ..=MAX_PRIVATE_ELEMENTS if is_in_kernel && indexes_private_array(m, each) => {
                PRIVATE_ARRAY_WORTH * MAX_UNROLLED_OPS
            }
            ..=MAX_SHORT_TRIPS => MAX_UNROLLED_OPS,
            _ => return,
        };
        let is_plain = |inner| {
            !matches!(m.kind(inner), scf::For::KIND | scf::While::KIND | gpu::Barrier::KIND)
                && !m.has(inner, Traits::ALLOCATES)
        };
        if m.descendants(op).nth((budget / trips.max(1)) as usize).is_none() && m.descendants(op).all(is_plain) {
            let (inits, b) = (each.init_args(m), &mut Builder::before(m, op));
            let results = copy_iterations(b, each, each.lower_bound(b), trips, &inits);
            b.replace(each, &results);
            ranges.forget_sums();
        }
    });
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
    b.set_operands(each, &[&[end, upper, step], &carried[..]].concat());
}

fn copy_iterations(b: &mut Builder, each: scf::For, first: Value, trips: u64, inits: &[Value]) -> Values {
    let (mut copy, mut count, mut carried) = (Mapping::new(), first, Values::from(inits));
    for _ in 0..trips {
        carried = copy_iteration(b, each, &mut copy, count, &carried);
        count = b.addi(count, each.step(b));
    }
    carried
}
