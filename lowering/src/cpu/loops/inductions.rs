//! `replace-inductions`: computes induction variables from the counter, so that no iteration needs the one before.
//!
//! ```text
//! for i in 0..n { a[p] = x;  p += 3 }    =>    for i in 0..n { a[p + 3 * i] = x };  p += 3 * n
//! ```

use spirula_dialects::arith::{self, ArithBuild};
use spirula_dialects::eval::{self, IntOp};
use spirula_dialects::scf;
use spirula_ir::prelude::*;

use crate::analysis::ranges::Ranges;
use crate::transform::hoist_invariants;

/// Computes each value that grows by a fixed amount per iteration from the loop's counter. A loop
/// whose bounds are a fixed distance apart counts from zero afterwards, so that its trips are known.
pub fn replace_inductions(m: &mut Module, root: Op) -> Result<()> {
    let mut ranges = Ranges::default();
    let fixed_span = |each: scf::For| {
        let (lower, upper) = (each.lower_bound(m), each.upper_bound(m));
        (m.ty(lower) == Type::INDEX && m.constant_int(lower).is_none() && !each.unsigned_cmp(m)).then_some(())?;
        Some((each, i64::try_from((ranges.sum(m, upper) - ranges.sum(m, lower)).as_constant()?).ok()?))
    };
    for (each, span) in m.find_all(root).into_iter().filter_map(fixed_span).collect::<Vec<_>>() {
        count_from_zero(&mut Builder::before(m, each), each, span);
    }
    m.walk(root, |m, op| {
        let Some(each) = m.cast::<scf::For>(op) else { return };
        if m.constant_int(each.step(m)).is_some_and(|step| step > 0) && !each.unsigned_cmp(m) {
            // What an inner loop adds up to may be fixed in this one.
            hoist_invariants(m, op);
            for position in 0..m.results(each).len() {
                replace_induction(&mut Builder::before(m, each), each, position);
            }
        }
    });
    Ok(())
}

fn count_from_zero(b: &mut Builder, each: scf::For, span: i64) {
    let (lower, counter) = (each.lower_bound(b), each.induction_var(b));
    for (position, bound) in [0, span].into_iter().enumerate() {
        let bound = b.const_index(bound);
        b.set_operand(each, position, bound);
    }
    b.point = b.start_of(b.body(each));
    let shifted = arith::AddI::build(b, lower, counter);
    let count = shifted.result(b);
    b.replace_uses_if(counter, count, |m, at| m.user(at) != shifted.0);
}

fn replace_induction(b: &mut Builder, each: scf::For, position: usize) -> Option<()> {
    let (body, carried) = (b.body(each), each.iter_args(b)[position]);
    let [x, y] = eval::operands_if(b, scf::yielded(b, body)[position], IntOp::Add)?;
    let (growth, ty) = (if x == carried { y } else { x }, b.ty(carried));
    ([x, y].contains(&carried) && !b.is_defined_inside(growth, each) && b.int_width(ty).is_some()).then_some(())?;

    let (scf::Steps { lower, upper, step }, initial) = (each.steps(b), each.init_args(b)[position]);
    let after = |b: &mut Builder, trips: Value| {
        let trips = b.resize(trips, ty, false);
        let grown = b.muli(trips, growth);
        b.addi(initial, grown)
    };
    let end = b.maxsi(lower, upper);
    let span = b.subi(end, lower);
    let trips = if b.constant_int(step) == Some(1) { span } else { b.ceildivui(span, step) };
    let last = after(b, trips);
    b.point = b.start_of(body);
    let distance = b.subi(each.induction_var(b), lower);
    let trips = b.divui(distance, step);
    let current = after(b, trips);
    b.replace_all_uses(carried, current);
    b.replace_all_uses(b.result(each, position), last);
    Some(())
}
