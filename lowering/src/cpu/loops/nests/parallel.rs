//! Marks the loops whose iterations may run on threads or lanes, under a test or in pieces if it takes that.
//!
//! ```text
//! for i in 0..n { a[i] += a[k] }    =>    for each piece of 0..k, k..k + 1, k + 1..n {
//!                                           for i in piece { a[i] += a[k] } {rt.parallel}
//!                                         }
//! ```

use spirula_dialects::arith::{ArithBuild, CmpIPredicate};
use spirula_dialects::eval::IntOp;
use spirula_dialects::interfaces::Wiring;
use spirula_dialects::rt::{self, Parallelism};
use spirula_dialects::scf;
use spirula_ir::prelude::*;

use super::Nest;
use super::reshape::{enclose, set_bounds, steps};
use crate::analysis::dependence::{Cut, Independence, independence};
use crate::analysis::faults::checks_that_restart;
use crate::analysis::trips::{has_unit_step, is_short};
use crate::cpu::remarks::line_of;
use crate::transform::versioning::version;

pub(super) fn mark_parallel_loops(nest: &mut Nest) {
    // All are analysed before any is copied.
    let mut found = Vec::new();
    for each in nest.loops() {
        if !rt::is_independent(nest.m, each) {
            let accesses = nest.accesses_in(each);
            match independence(nest.m, nest.facts, each, &accesses, nest.target.max_lanes()) {
                Ok(needs) => found.push((each, needs)),
                Err([write, other]) => nest.explain(each, |m| {
                    let (write, other) = (line_of(m, write), line_of(m, other));
                    format!("the store at {write} and the access at {other} may meet in different iterations")
                }),
            }
        }
    }
    for (each, needs) in found {
        // The error must be that of the earliest iteration. Threads see to that by themselves.
        let allows_lanes = !nest.strip_loops.contains(&each.0) && checks_that_restart(nest.m, each).is_some();
        let lanes = if allows_lanes { needs.safe_lanes.unwrap_or(Parallelism::ANY_LANES) } else { 1 };
        let parallelism = Parallelism { threads: needs.safe_lanes.is_none(), lanes };
        if needs.safe_lanes.is_some() && allows_lanes {
            nest.explain(each, |_| "some of its iterations must keep their order".to_owned());
        } else if !allows_lanes {
            nest.explain(each, |_| "checks remain in it, which must fail in order".to_owned());
        }
        let is_worth_cutting = has_unit_step(nest.m, each) && !is_short(nest.m, each);
        if parallelism != Parallelism::SERIAL && (needs.cuts.is_empty() || is_worth_cutting) {
            provide(nest, each, needs);
            parallelism.set(nest.m, each);
            nest.proven_loops.insert(each.0);
        }
    }
}

/// Puts a loop under the test that it needs, and cuts it.
fn provide(nest: &mut Nest, each: scf::For, Independence { gaps, cuts, .. }: Independence) {
    let b = &mut Builder::before(nest.m, each);
    let all_avoided = gaps.into_iter().fold(b.const_bool(true), |all, (gap, avoided)| {
        let above_start = (gap - avoided.low).build(b);
        let is_outside = b.with_const(CmpIPredicate::Ugt, above_start, (avoided.high - avoided.low) as i64);
        b.andi(all, is_outside)
    });
    if b.constant(all_avoided) != Some(Attr::TRUE) {
        version(b, each, all_avoided);
    }
    if !cuts.is_empty() {
        run_in_pieces(nest, each, &cuts);
    }
}

/// Runs a loop from each cut to the next, with no code copied. The cuts may come in any order.
fn run_in_pieces(nest: &mut Nest, each: scf::For, cuts: &[Cut]) {
    let b = &mut Builder::before(nest.m, each);
    let build = |cut: &Cut| match cut {
        Cut::At(count) => count.build(b),
        Cut::AtHalf(sum) => {
            let sum = sum.build(b);
            b.with_const(IntOp::ShrS, sum, 1)
        }
    };
    let cuts: Values = cuts.iter().map(build).collect();
    let [lower, upper, one] = steps(b, each);
    let [zero, count] = [0, cuts.len() as i64 + 1].map(|number| b.const_index(number));
    let pieces = enclose(b, each, [zero, count, one]);
    let (start, terminator) = nest.carry(pieces, lower);
    let b = &mut Builder::before(nest.m, each);
    let end = cuts.into_iter().fold(upper, |end, cut| {
        let (is_ahead, nearer) = (b.cmpi(CmpIPredicate::Sgt, cut, start), b.minsi(cut, end));
        b.select(is_ahead, nearer, end)
    });
    // The original bounds stay in sight of range analysis.
    let (first, beyond) = (b.maxsi(start, lower), b.minsi(end, upper));
    set_bounds(b, each, first, beyond);
    Wiring::send_more(b, terminator, &[end]);
}
