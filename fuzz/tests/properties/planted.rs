//! The harness can fail: each of these miscompiles is caught, and blamed on the pass that has it.

use spirula::dialects::arith::{self, ArithBuild, CmpFPredicate, CmpIPredicate};
use spirula::dialects::{gpu, memref, rt, scf, vector};
use spirula::ir::prelude::*;
use spirula::ir::rewrite::{Pattern, Patterns};
use spirula::lowering::transform;
use spirula_fuzz::{Campaign, Failure, Features, Harness, Program, programs};

fn pipeline_with(miscompile: Pattern) -> Pipeline {
    let patterns = Patterns::new().with(miscompile);
    let planted = move |m: &mut Module, root| {
        patterns.apply_once(m, root);
        Ok(())
    };
    Pipeline::new().pass("cse", transform::cse).pass("planted", planted).pass("licm", transform::licm)
}

fn harness_with(miscompile: Pattern) -> Harness {
    Harness::new().with_pipeline("pipeline", pipeline_with(miscompile))
}

/// How the miscompile first shows in 2,000 programs.
fn caught(miscompile: Pattern) -> Failure {
    caught_by(&harness_with(miscompile))
}

fn caught_by(harness: &Harness) -> Failure {
    let campaign = Campaign { programs: Program::from_seed, seed: 1, cases: 2000, jobs: 1, keep_going: false };
    let (seed, failure) = campaign.run(harness, |_| {}).1.pop_first().expect("it went unnoticed");
    assert_eq!(failure.finding.culprit, Some("planted"), "{failure}");
    println!("caught at seed {seed}: {failure}");
    failure
}

/// Turns each `T` into an op of another kind.
fn mistake<T: OpView>(other: &'static OpDef) -> Pattern {
    Pattern::new(move |b, op: T| {
        b.set_def(op, other);
        true
    })
}

fn set_predicate<K: AttrKind>(b: &mut Builder, op: Op, predicate: K::Value) -> bool {
    let predicate = K::make(b, predicate);
    b.set_attr(op, key!("predicate"), predicate);
    true
}

#[test]
fn a_comparison_that_includes_its_bound() {
    caught(Pattern::new(|b, op: arith::CmpI| {
        op.predicate(b) == CmpIPredicate::Ugt && set_predicate::<CmpIPredicate>(b, op.0, CmpIPredicate::Uge)
    }));
}

#[test]
fn a_comparison_that_forgets_nan() {
    caught(Pattern::new(|b, op: arith::CmpF| {
        op.predicate(b) == CmpFPredicate::Ult && set_predicate::<CmpFPredicate>(b, op.0, CmpFPredicate::Olt)
    }));
}

#[test]
fn a_dropped_barrier() {
    let failure = caught(Pattern::new(|b, op: gpu::Barrier| {
        let follows_load = b.prev_op(op).is_some_and(|previous| b.is::<memref::Load>(previous));
        follows_load.then(|| b.erase(op)).is_some()
    }));
    assert!(failure.finding.detail.contains("race"), "{failure}");
}

#[test]
fn a_dropped_check() {
    for is_in_kernel in [false, true] {
        let drop_check = Pattern::new(move |b, op: rt::Check| {
            (b.enclosing::<gpu::Launch>(op.0).is_some() == is_in_kernel).then(|| b.erase(op)).is_some()
        });
        let failure = caught_by(&Harness::new().with_checked_pipeline("checks", pipeline_with(drop_check)));
        assert_eq!(failure.finding.detail.contains("in thread"), is_in_kernel, "{failure}");
    }
}

#[test]
fn a_subgroup_op_hoisted_out_of_its_branch() {
    caught(Pattern::new(|b, op: scf::If| {
        let arm: Vec<Op> = b.ops(op.then_block(b)).filter(|&inner| !b.has(inner, Traits::TERMINATOR)).collect();
        let is_vote = |&inner: &Op| b.is::<gpu::SubgroupReduce>(inner);
        let hoists = arm.iter().any(is_vote) && arm.iter().all(|inner| is_vote(inner) || b.has(*inner, Traits::PURE));
        hoists.then(|| arm.into_iter().for_each(|inner| b.move_op(inner, Point::Before(op.0)))).is_some()
    }));
}

#[test]
fn a_mask_that_ignores_the_data() {
    caught(Pattern::new(|b, op: vector::MaskedLoad| {
        let Some(both) = b.defined_by::<arith::AndI>(op.mask(b)) else { return false };
        b.set_operand(op, b.operands(op).len() - 2, both.lhs(b));
        true
    }));
}

#[test]
fn a_loop_that_always_runs_once() {
    caught(Pattern::new(|b, op: scf::For| {
        let steps = op.steps(b);
        let least = b.add_const(steps.lower, 1);
        let upper = b.maxsi(steps.upper, least);
        b.set_operand(op, 1, upper);
        true
    }));
}

#[test]
fn a_division_hoisted_above_its_guard() {
    caught(Pattern::new(|b, op: arith::DivUI| {
        let guard = b.parent_op(op).filter(|&outer| b.is::<scf::If>(outer) && b.prev_op(op).is_none());
        guard.inspect(|&guard| b.move_op(op, Point::Before(guard))).is_some()
    }));
}

#[test]
fn an_update_that_is_not_atomic() {
    caught(Pattern::new(|b, op: memref::AtomicRmw| {
        use memref::MemRefBuild;
        let (buffer, indices, kind, value) = (op.memref(b), op.indices(b), op.kind(b), op.value(b));
        let old = b.load(buffer, &indices);
        let new = b.rmw(kind, old, value);
        b.store(new, buffer, &indices);
        b.replace(op, &[old]);
        true
    }));
}

#[test]
fn a_load_that_overlooks_a_store_through_a_view() {
    caught(Pattern::new(|b, op: memref::Load| {
        let is_operand = |earlier: Op| b.results(earlier).any(|result| b.operands(op).contains(&result));
        let is_barrier = |earlier: Op| {
            is_operand(earlier)
                || b.descendants(earlier).chain([earlier]).any(|it| b.operands(it).contains(&op.memref(b)))
        };
        let earlier = std::iter::successors(b.prev_op(op), |&it| b.prev_op(it));
        let is_shared = b.memory_space(b.ty(op.memref(b))).is_some();
        let highest = earlier.take_while(|&it| !is_barrier(it)).last().filter(|_| !is_shared);
        highest.inspect(|&highest| b.move_op(op, Point::Before(highest))).is_some()
    }));
}

#[test]
fn a_maximum_that_drops_nan() {
    caught(mistake::<arith::MaximumF>(arith::MaxNumF::DEF));
}

#[test]
fn a_division_that_rounds_the_wrong_way() {
    caught(mistake::<arith::FloorDivSI>(arith::DivSI::DEF));
}

#[test]
fn a_failure_shrinks_to_a_few_ops() {
    let harness = harness_with(mistake::<arith::SubI>(arith::AddI::DEF));
    let report = harness.search(programs(Features::default()), 100).unwrap_err();
    assert!(report.program.text.contains("arith.subi") && report.program.text.lines().count() < 30, "{report}");
    assert!(spirula::parse(report.to_string().as_str()).is_ok());
}
