//! The ops at which threads meet: barriers and reductions of a workgroup, and the ops of a subgroup.

use spirula_dialects::arith::AtomicRmwKind;
use spirula_dialects::gpu::{self, SUBGROUP_OPS, ShuffleMode};
use spirula_dialects::rt;
use spirula_ir::prelude::*;

use super::datum::{Datum, Scalar};
use super::machine::Machine;
use super::steps::{Handler, following};
use super::thread::{State, Thread};

pub(super) fn handler(kind: OpKind) -> Option<Handler> {
    (is_for_workgroup(kind) || SUBGROUP_OPS.contains(&kind)).then_some(wait)
}

fn wait(machine: &mut Machine, op: Op) -> Result<()> {
    machine.running_grid(op)?;
    (machine.thread.state, machine.thread.next) = (State::Waiting, op);
    Ok(())
}

fn is_for_workgroup(kind: OpKind) -> bool {
    matches!(kind, gpu::Barrier::KIND | gpu::AllReduce::KIND)
}

impl Machine<'_> {
    /// Runs `work` with `thread` as the current one.
    pub(super) fn as_thread<T>(&mut self, thread: &mut Thread, work: impl FnOnce(&mut Self) -> T) -> T {
        std::mem::swap(&mut self.thread, thread);
        let result = work(self);
        std::mem::swap(&mut self.thread, thread);
        result
    }

    /// How far a thread has come, for comparing it with another.
    fn progress(&self, thread: &Thread) -> impl Iterator<Item = (u32, u64)> {
        let frames = thread.frames.iter().map(|frame| (self.order[frame.op], frame.iteration));
        frames.chain([(self.order[thread.next], 0)])
    }

    /// Lets a waiting thread go on, with these results of its op.
    fn release(&self, thread: &mut Thread, results: impl IntoIterator<Item = Datum>) {
        let op = thread.next;
        (thread.state, thread.next) = (State::Running, following(self.m, op));
        self.m.results(op).zip(results).for_each(|(result, datum)| thread.set(self.slot(result), datum));
    }

    pub(super) fn run_workgroup(&mut self, threads: &mut [Thread]) -> Result<()> {
        loop {
            threads
                .chunks_mut(self.options.subgroup_size as usize)
                .try_for_each(|subgroup| self.run_subgroup(subgroup))?;
            let Some(waiting) = threads.iter().find(|thread| thread.state == State::Waiting) else { return Ok(()) };
            if let Some(absent) = threads.iter().find(|other| !other.is_level_with(waiting)) {
                return Err(self.divergence(waiting, absent));
            }
            let op = waiting.next;
            let (now, grid) = (self.tick(), self.running_grid(op)?);
            grid.last_barrier = now;
            grid.ordering.get_mut().barrier(now);
            let total = self.m.cast(op).map(|reduction| self.all_reduce(reduction, threads)).transpose()?;
            threads.iter_mut().for_each(|thread| self.release(thread, total.clone()));
        }
    }

    fn divergence(&self, waiting: &Thread, absent: &Thread) -> Diagnostic {
        let name = |thread: &Thread| {
            self.grid.as_ref().map_or_else(String::new, |grid| grid.name_thread(grid.group, thread.number))
        };
        let fate = match absent.state {
            State::Done => "has ended here",
            _ if absent.next == waiting.next => "waits here too, but in another iteration or call",
            _ => "waits here",
        };
        let message = format!("barrier divergence: {} waits for {}, which never comes", name(waiting), name(absent));
        Diagnostic::error(self.m.loc(waiting.next), message)
            .label(self.m.loc(absent.next), format!("{} {fate}", name(absent)))
            .help("all threads of a block must reach each gpu.barrier and gpu.all_reduce together")
    }

    /// Runs the threads of a subgroup until each is done, or waits for the whole workgroup.
    fn run_subgroup(&mut self, lanes: &mut [Thread]) -> Result<()> {
        loop {
            lanes.iter_mut().try_for_each(|lane| self.as_thread(lane, Self::run))?;
            // The lanes that are furthest behind go first, so that they catch up with the others.
            let waiting =
                lanes.iter().filter(|lane| lane.state == State::Waiting && !is_for_workgroup(self.m.kind(lane.next)));
            let Some(last) = waiting.min_by(|a, b| self.progress(a).cmp(self.progress(b))) else { return Ok(()) };
            let (op, value) = (last.next, self.slot(self.m.operand(last.next, 0)));
            let given: Vec<_> =
                lanes.iter().map(|lane| lane.is_level_with(last).then(|| lane[value].clone())).collect();
            if self.m.attr(op, rt::SUBGROUP_BARRIER).is_some() {
                let (active, now) =
                    (given.iter().rfold(0, |bits, it| bits << 1 | u64::from(it.is_some())), self.tick());
                self.running_grid(op)?.ordering.get_mut().subgroup_barrier(lanes[0].number, active, now);
            }
            for (number, lane) in lanes.iter_mut().enumerate().filter(|(number, _)| given[*number].is_some()) {
                let results = self.as_thread(lane, |machine| machine.exchange(op, number, &given))?;
                self.release(lane, results);
            }
        }
    }

    /// The results of a subgroup op in `lane`, which is the current thread. `given` has each active lane's value.
    fn exchange(&mut self, op: Op, lane: usize, given: &[Option<Datum>]) -> Result<Vec<Datum>> {
        let m = self.m;
        let operand = |at| self.decision(op, m.operand(op, at)).map(|bits| i64::from(bits as i32));
        let own = lane as i64;
        let (source, is_valid) = match m.kind(op) {
            gpu::SubgroupReduce::KIND => return Ok(vec![self.reduce_lanes(gpu::SubgroupReduce(op), lane, given)?]),
            gpu::SubgroupBroadcast::KIND if m.operands(op).len() > 1 => (operand(1)?, true),
            gpu::SubgroupBroadcast::KIND => (given.iter().take_while(|it| it.is_none()).count() as i64, true),
            gpu::Rotate::KIND => {
                let (offset, width) = (gpu::Rotate(op).offset(m), gpu::Rotate(op).width(m));
                (own & -width | (own + offset) & (width - 1), own < width)
            }
            _ => {
                let source = match gpu::Shuffle(op).mode(m) {
                    ShuffleMode::Xor => own ^ operand(1)?,
                    ShuffleMode::Down => own + operand(1)?,
                    ShuffleMode::Up => own - operand(1)?,
                    ShuffleMode::Idx => operand(1)?,
                };
                let is_valid = (0..operand(2)?.min(self.options.subgroup_size.into())).contains(&source);
                (if is_valid { source } else { own }, is_valid)
            }
        };
        let value = given.get(source as usize).cloned().flatten().unwrap_or_else(|| {
            let poison = self.poison(op, "a lane that does not take part in this op");
            match &given[lane] {
                Some(Datum::Vector(lanes)) => Datum::Vector(vec![poison; lanes.len()].into()),
                _ => poison.into(),
            }
        });
        Ok(vec![value, Scalar::new(is_valid).into()])
    }

    /// Combines two values of the type of the op's result, lane by lane.
    fn merge(&mut self, op: Op, kind: Option<AtomicRmwKind>, a: &Datum, b: &Datum) -> Result<Datum> {
        let operation = kind
            .and_then(AtomicRmwKind::operation)
            .ok_or_else(|| self.m.op_error(op, "cannot combine values of this type"))?;
        let lanes =
            a.lanes().iter().zip(b.lanes()).map(|(&a, &b)| self.combine(op, operation, self.m.result(op, 0), &[a, b]));
        let lanes = lanes.collect::<Result<Vec<_>>>()?;
        Ok(if let Datum::Vector(_) = a { Datum::Vector(lanes.into()) } else { lanes[0].into() })
    }

    /// A whole subgroup is combined in the order of its lanes, and a cluster as a butterfly.
    fn reduce_lanes(&mut self, op: gpu::SubgroupReduce, lane: usize, given: &[Option<Datum>]) -> Result<Datum> {
        let m = self.m;
        let kind = op.op(m).on(m, m.ty(op.value(m)));
        let mut merge = |a: Option<Datum>, b: Option<Datum>| match (a, b) {
            (Some(a), Some(b)) => self.merge(op.0, kind, &a, &b).map(Some),
            (a, b) => Ok(a.or(b)),
        };
        let mut totals = given.to_vec();
        match op.cluster_size(m) {
            None => totals[lane] = given.iter().cloned().try_fold(None, &mut merge)?,
            Some(size) => {
                for distance in (0..size.max(1).ilog2()).map(|level| (op.cluster_stride(m) as usize) << level) {
                    let pair = |at: usize| merge(totals[at].clone(), totals.get(at ^ distance).cloned().flatten());
                    totals = (0..totals.len()).map(pair).collect::<Result<_>>()?;
                }
            }
        }
        Ok(totals.swap_remove(lane).expect("the lane takes part"))
    }

    /// Combines as a tree, as every device does: the upper half of the values with the lower half, again and again.
    fn all_reduce(&mut self, op: gpu::AllReduce, threads: &mut [Thread]) -> Result<Datum> {
        let m = self.m;
        let mut values: Vec<_> = threads.iter().map(|thread| thread[self.slot(op.value(m))].clone()).collect();
        while values.len() > 1 {
            let upper = values.split_off(values.len().next_power_of_two() / 2);
            for ((value, other), thread) in values.iter_mut().zip(upper).zip(&mut *threads) {
                *value = match op.op(m) {
                    Some(operation) => self.merge(op.0, operation.on(m, m.ty(op.value(m))), value, &other)?,
                    None => self.as_thread(thread, |machine| machine.run_combiner(op, [value.clone(), other]))?,
                };
            }
        }
        Ok(values.swap_remove(0))
    }

    /// Has the current thread, which waits at `op`, run its region.
    fn run_combiner(&mut self, op: gpu::AllReduce, sides: [Datum; 2]) -> Result<Datum> {
        self.thread.state = State::Running;
        self.enter(op.0, op.body(self.m), sides)?;
        self.run()?;
        ensure!(self.m, op, self.thread.state == State::Done, "cannot wait for other threads in its region");
        (self.thread.state, self.thread.next) = (State::Waiting, op.0);
        Ok(self.handed_out.swap_remove(0))
    }
}
