//! Parallel loops, which run in row-major order. Their results hold the reductions so far.

use std::ops::Range;

use spirula_dialects::affine;
use spirula_dialects::eval::Number;
use spirula_dialects::scf::{self, Steps};
use spirula_dialects::shapes::Mixed;
use spirula_ir::prelude::*;

use super::datum::{Datum, Scalar};
use super::machine::Machine;
use super::races::Time;
use super::steps::Handler;
use super::tensors;

pub(super) fn handler(kind: OpKind) -> Option<Handler> {
    Some(match kind {
        scf::Parallel::KIND | scf::Forall::KIND | affine::Parallel::KIND => start,
        scf::InParallel::KIND => |machine, end| {
            machine.m.children(end).try_for_each(|insertion| tensors::parallel_insert_slice(machine, insertion))?;
            advance(machine, end)
        },
        scf::Reduce::KIND => |machine, op| reduce_from(machine, op, 0),
        scf::ReduceReturn::KIND => end_of_reduction,
        _ => return None,
    })
}

/// A parallel loop that is running.
#[derive(Clone)]
pub(super) struct ParallelLoop {
    pub op: Op,
    dimensions: Vec<Steps<i64>>,
    point: Ints,
    /// When the iterations before this one ran.
    pub earlier: Range<Time>,
}

impl ParallelLoop {
    pub fn name_iteration(&self) -> String {
        format!("iteration ({})", self.point.iter().map(i64::to_string).collect::<Vec<_>>().join(", "))
    }

    /// Moves to the next point, and says whether there is one.
    fn advance(&mut self) -> bool {
        self.point.iter_mut().zip(&self.dimensions).rev().any(|(counter, steps)| {
            let next = counter.checked_add(steps.step).filter(|&next| next < steps.upper);
            *counter = next.unwrap_or(steps.lower);
            next.is_some()
        })
    }
}

fn dimensions(machine: &Machine, op: Op) -> Result<Vec<Steps<i64>>> {
    let m = machine.m;
    let known = |[lower, upper, step]: [Mixed; 3]| {
        machine.numbers(op, &[lower, upper, step]).map(|it| Steps { lower: it[0], upper: it[1], step: it[2] })
    };
    match m.kind(op) {
        scf::Parallel::KIND => scf::Parallel(op)
            .dimensions(m)
            .iter()
            .map(|it| known([it.lower, it.upper, it.step].map(Mixed::from)))
            .collect(),
        scf::Forall::KIND => {
            scf::Forall(op).dimensions(m).iter().map(|it| known([it.lower, it.upper, it.step])).collect()
        }
        _ => {
            let (lower, upper) = (affine::Parallel(op).lower_bounds(m), affine::Parallel(op).upper_bounds(m));
            let (starts, limits) = (machine.results_of(op, &lower.applied)?, machine.results_of(op, &upper.applied)?);
            let ranges = lower.ranges().zip(upper.ranges()).zip(affine::Parallel(op).steps(m));
            let steps = ranges.map(|((from, to), step)| Steps {
                lower: starts[from].iter().fold(i64::MIN, |best, &start| best.max(start)),
                upper: limits[to].iter().fold(i64::MAX, |best, &limit| best.min(limit)),
                step,
            });
            Ok(steps.collect())
        }
    }
}

fn counters(values: impl IntoIterator<Item = i64>) -> impl Iterator<Item = Datum> {
    values.into_iter().map(|value| Scalar::index(value).into())
}

fn start(machine: &mut Machine, op: Op) -> Result<()> {
    let m = machine.m;
    if let Some(parallel) = m.cast::<scf::Parallel>(op) {
        machine.set_all(m.results(op), machine.get_all(&parallel.init_vals(m)));
    } else if let Some(forall) = m.cast::<scf::Forall>(op) {
        // The body sees the shared outputs as they were before the loop, and its insertions go to the results.
        let shared = m.arguments(m.body(op)).iter().rev().zip(m.results(op).rev());
        for ((&argument, result), output) in shared.zip(forall.outputs(m).into_iter().rev()) {
            let copy = machine.copied(op, &*machine.view(op, output)?)?;
            machine.set_all([argument, result], [machine.get(output).clone(), Datum::MemRef(copy)]);
        }
    } else if let Some(parallel) = m.cast::<affine::Parallel>(op) {
        for (result, kind) in m.results(op).zip(parallel.reductions(m)) {
            let neutral = kind
                .operation()
                .zip(Number::of(m, m.ty(result)))
                .and_then(|(operation, number)| operation.neutral(number));
            machine.set(
                result,
                Scalar::new(neutral.ok_or_else(|| m.op_error(op, "has a reduction with no neutral value"))?),
            );
        }
    }
    let dimensions = dimensions(machine, op)?;
    if dimensions.iter().any(|it| it.lower >= it.upper) {
        return Ok(());
    } else if let Some(backward) = dimensions.iter().find(|it| it.step <= 0) {
        return Err(machine.backward_loop(op, backward.step));
    }
    let (point, now): (Ints, _) = (dimensions.iter().map(|it| it.lower).collect(), machine.tick());
    machine.thread.loops.push(ParallelLoop { op, dimensions, point: point.clone(), earlier: now..now });
    machine.thread.depth += 1;
    machine.enter(op, m.region(op, 0), counters(point))
}

/// Goes on with the next point of the loop whose body ends with `end`, or after the loop.
fn advance(machine: &mut Machine, end: Op) -> Result<()> {
    let now = machine.tick();
    let running = machine.thread.loops.last_mut().expect("the thread is in the loop");
    if !running.advance() {
        machine.thread.loops.pop();
        machine.thread.depth -= 1;
        machine.leave(end, &[]);
        return Ok(());
    }
    running.earlier.end = now;
    let (body, point) = (machine.m.body(running.op), Ints::from_slice(&running.point));
    machine.end_scope(end);
    machine.thread.frame().iteration += 1;
    machine.go_to(body, counters(point));
    machine.poll(end)
}

/// Runs the regions of an `scf.reduce`, from the one at `position` on.
fn reduce_from(machine: &mut Machine, reduce: Op, position: usize) -> Result<()> {
    let (m, owner) = (machine.m, machine.thread.frame().op);
    let Some(&region) = m.regions(reduce).get(position) else { return advance(machine, reduce) };
    let sides = machine.get_all(&[m.result(owner, position), m.operand(reduce, position)]);
    machine.go_to(m.entry_block(region).expect("the region has a block"), sides);
    Ok(())
}

fn end_of_reduction(machine: &mut Machine, end: Op) -> Result<()> {
    let (m, owner) = (machine.m, machine.thread.frame().op);
    let reduce = m.parent_op(end).expect("the op has its parent");
    let position = m.regions(reduce).iter().take_while(|&&region| Some(region) != m.parent_region(end)).count();
    machine.set(m.result(owner, position), machine.get(m.operand(end, 0)).clone());
    reduce_from(machine, reduce, position + 1)
}

pub(super) fn end_of_affine_body(machine: &mut Machine, end: Op) -> Result<()> {
    let (m, owner) = (machine.m, machine.thread.frame().op);
    for ((result, &yielded), kind) in m.results(owner).zip(m.operands(end)).zip(affine::Parallel(owner).reductions(m)) {
        let sides = [result, yielded].map(|side| machine.get(side).scalar());
        let combined =
            kind.operation().map_or(Ok(sides[1]), |operation| machine.combine(end, operation, result, &sides))?;
        machine.set(result, combined);
    }
    advance(machine, end)
}
