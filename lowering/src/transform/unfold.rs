//! Writing the richer `scf` ops with `scf.for` and `scf.if`.
//!
//! ```text
//! parallel (i, j) { body }    =>    for i { for j { body } }
//! ```

use smallvec::smallvec;
use spirula_dialects::arith::{ArithBuild, CmpIPredicate};
use spirula_dialects::scf::{self, ScfBuild, Steps};
use spirula_dialects::shapes::Slice;
use spirula_dialects::tensor::{self, TensorBuild};
use spirula_ir::prelude::*;

/// A switch tests for this many runs of consecutive cases one by one, and searches among more.
const MAX_TESTED_RANGES: usize = 8;

/// Replaces an `scf.parallel` or an `scf.forall` with a nest of loops, and returns those, outermost
/// first. The builder stands before the op.
pub fn parallel_to_loops(b: &mut Builder, op: Op) -> Result<Vec<scf::For>> {
    let (dimensions, mut carried) = match b.cast::<scf::Parallel>(op) {
        Some(parallel) => (parallel.dimensions(b), parallel.init_vals(b)),
        None => {
            let dimensions = scf::Forall(op).dimensions(b).into_iter();
            (dimensions.map(|steps| steps.map(|bound| bound.value(b))).collect(), scf::Forall(op).outputs(b))
        }
    };
    let depth = b.ancestors(op).count() + dimensions.len();
    ensure!(b, op, depth <= MAX_NESTING, "would become loops that nest deeper than {MAX_NESTING}");
    let mut loops = Vec::new();
    let mut results = Values::new();
    // Each loop yields the results of the next; `end` is the terminator that takes them.
    let mut end = None;
    for Steps { lower, upper, step } in dimensions {
        let types = b.types_of([&lower].into_iter().chain(&carried));
        let inner = scf::For::build(b, lower, upper, step, &carried, &types[1..]);
        let inner_results = inner.results(b).to_values();
        match end {
            Some(end) => b.set_operands(end, &inner_results),
            None => results = inner_results,
        }
        let inner_end = b.fill_region(inner.region(b), &types, |b, _| scf::Yield::build(b, &[]));
        (carried, end, b.point) = (inner.iter_args(b).into(), Some(inner_end), Point::Before(inner_end.0));
        loops.push(inner);
    }
    let (body, counters) = (b.body(op), loops.iter().map(|it| it.induction_var(b)).collect::<Values>());
    let terminator = b.last_op(body).expect("the body has a terminator");
    let shared = if b.is::<scf::Forall>(op) { &carried[..] } else { &[] };
    b.inline_block(body, b.point, &[&counters, shared].concat());
    match b.cast::<scf::Reduce>(terminator).zip(end) {
        Some((reduce, end)) => {
            let combined = reduce.inline(b, &carried);
            b.set_operands(end, &combined);
        }
        None => {
            let updated = insert_in_turn(b, terminator, &carried)?;
            match end {
                Some(end) => b.set_operands(end, &updated),
                None => results = updated,
            }
            b.erase(terminator);
        }
    }
    b.go_before(op);
    b.replace(op, &results);
    Ok(loops)
}

/// The shared outputs after the insertions that stand in a loop's `terminator`, one after the other.
fn insert_in_turn(b: &mut Builder, terminator: Op, shared: &[Value]) -> Result<Values> {
    let mut updated = Values::from_slice(shared);
    for op in b.children(terminator).filter(|_| b.is::<scf::InParallel>(terminator)).collect::<Vec<_>>() {
        let insertion = b.cast::<tensor::ParallelInsertSlice>(op);
        let output = insertion.and_then(|it| shared.iter().position(|&output| output == it.dest(b)));
        let output = output.ok_or_else(|| b.op_error(op, "cannot be lowered to a sequential loop"))?;
        updated[output] = b.insert_slice(b.operand(op, 0), updated[output], &Slice::of(b, op));
    }
    Ok(updated)
}

/// Replaces an `scf.index_switch` with a binary search by `scf.if`, which nests only as deep as the
/// logarithm of the number of cases. The builder stands before the op.
pub fn switch_to_ifs(b: &mut Builder, op: scf::IndexSwitch) {
    let mut cases: Vec<(i64, Region)> = op.cases(b).into_iter().zip(op.case_regions(b)).collect();
    cases.sort_unstable();
    let (key, types) = (op.arg(b), b.result_types(op));
    let runs = cases.chunk_by(|case, next| case.0.checked_add(1) == Some(next.0));
    let is_listed = is_in_any(b, key, &runs.map(|run| [run[0].0, run[run.len() - 1].0]).collect::<Vec<_>>());
    let default = op.default_region(b);
    let results = match cases[..] {
        [] => take_region(b, default),
        _ => b.if_else(is_listed, &types, |b| search(b, key, &cases, &types), |b| take_region(b, default)),
    };
    b.replace(op, &results);
}

/// Whether `key` lies in one of these sorted ranges, which include their ends.
fn is_in_any(b: &mut Builder, key: Value, ranges: &[[i64; 2]]) -> Value {
    if ranges.len() > MAX_TESTED_RANGES {
        let (low, high) = ranges.split_at(ranges.len() / 2);
        let is_low = b.with_const(CmpIPredicate::Slt, key, high[0][0]);
        let among = |ranges| move |b: &mut Builder| smallvec![is_in_any(b, key, ranges)];
        return b.if_else(is_low, &[Type::I1], among(low), among(high))[0];
    }
    let mut is_listed = b.const_bool(false);
    for &[first, last] in ranges {
        let is_inside = if first == last {
            b.with_const(CmpIPredicate::Eq, key, first)
        } else {
            let (from, to) =
                (b.with_const(CmpIPredicate::Sge, key, first), b.with_const(CmpIPredicate::Sle, key, last));
            b.andi(from, to)
        };
        is_listed = b.ori(is_listed, is_inside);
    }
    is_listed
}

/// Runs the one of `cases` that `key` is known to be.
fn search(b: &mut Builder, key: Value, cases: &[(i64, Region)], types: &[Type]) -> Values {
    if let [(_, only)] = *cases {
        return take_region(b, only);
    }
    let (low, high) = cases.split_at(cases.len() / 2);
    let is_low = b.with_const(CmpIPredicate::Slt, key, high[0].0);
    b.if_else(is_low, types, |b| search(b, key, low, types), |b| search(b, key, high, types))
}

/// Moves the ops of a region to the builder's place, and returns what it yielded.
fn take_region(b: &mut Builder, region: Region) -> Values {
    let block = b.entry_block(region).expect("each case has a block");
    scf::inline_at(b, block, b.point, &[])
}
