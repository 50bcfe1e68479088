//! The state of a running program, and the loop that runs one thread of it.

use std::rc::Rc;
use std::time::Duration;

use rustc_hash::FxHashMap;
use spirula_dialects::eval::Evaluator;
use spirula_dialects::{arith, index};
use spirula_ir::prelude::*;

use super::allocation::{Allocation, Budget};
use super::control::Counting;
use super::datum::{Data, Datum, Poison, Scalar};
use super::kernels::Grid;
use super::views::View;
use super::{
    accesses, affine, collectives, control, elementwise, host, kernels, memrefs, parallel, vector_accesses, vectors,
    views,
};
use crate::options::Options;
use crate::runtime::host::{Environment, HostFunction};

/// The most lanes that a vector may have.
const MAX_LANES: i64 = 1 << 20;

/// Runs one op. The thread is set to go on with the op that follows it.
pub(super) type Handler = fn(&mut Machine, Op) -> Result<()>;

/// How an op is run. The two most common ways are worked out ahead.
#[derive(Clone, Copy)]
enum Step {
    Constant(u128),
    OnScalars(Evaluator),
    Other(Handler),
}

/// An op whose region a thread is in, or a call that it has not returned from.
#[derive(Clone)]
pub(super) struct Frame {
    pub op: Op,
    /// How many iterations are done, if the op is a loop.
    pub iteration: u64,
    pub counting: Option<Counting>,
    /// Where the values of the op's own function start.
    pub base: usize,
    /// How many stack allocations the thread had before.
    pub allocations: usize,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(super) enum State {
    Running,
    /// Its next op needs other threads.
    Waiting,
    /// It has left the function or the region that it was started in.
    Done,
}

/// The host's thread, or one of a kernel. It keeps its own stack, so that it can wait at any depth.
pub(super) struct Thread {
    pub state: State,
    pub next: Op,
    pub frames: Vec<Frame>,
    /// The values of each function that is running; the innermost one's start at `base`.
    pub values: Vec<Datum>,
    pub base: usize,
    pub stack_allocations: Vec<Rc<Allocation>>,
    /// What it returned or yielded when it was done.
    pub handed_out: Data,
    /// Its position in its workgroup, counted along x first.
    pub number: u32,
}

impl Thread {
    pub fn new(next: Op) -> Self {
        let (frames, values, stack_allocations, handed_out) = Default::default();
        Self { state: State::Running, next, frames, values, base: 0, stack_allocations, handed_out, number: 0 }
    }
}

pub(super) struct Machine<'a> {
    pub m: &'a Module,
    pub options: &'a Options,
    pub environment: Environment,
    /// The thread whose turn it is.
    pub thread: Thread,
    /// The launch that it belongs to, unless it is the host's.
    pub grid: Option<Grid>,
    /// Counts workgroups and their barriers, over all launches.
    pub clock: u32,
    pub kernel_time: Duration,
    pub budget: Budget,
    pub constants: FxHashMap<Op, Datum>,
    pub globals: FxHashMap<Op, Rc<View>>,
    pub host_functions: FxHashMap<Op, Rc<HostFunction>>,
    pub symbols: SymbolTables,
    steps: SideTable<Op, Step>,
    /// Each op's position in its function's text.
    pub order: SideTable<Op, u32>,
    /// Each value's position among those of its function.
    slots: SideTable<Value, u32>,
    /// How many values each function has, once it is prepared.
    slot_counts: FxHashMap<Op, usize>,
    poisons: Vec<(Op, &'static str)>,
    known_poisons: FxHashMap<(Op, &'static str), Poison>,
}

fn unsupported(machine: &mut Machine, op: Op) -> Result<()> {
    Err(machine.m.op_error(op, "cannot be interpreted"))
}

fn step_of(m: &Module, op: Op) -> Step {
    let is_countable =
        |value: Value| m.as_vector(m.ty(value)).is_none_or(|it| it.scalable == 0 && it.lanes() <= MAX_LANES);
    if !m.has_used_results(op) && m.has(op, Traits::CONSTANT) {
        return Step::Other(|_, _| Ok(()));
    } else if !m.results(op).all(|result| is_countable(result) && !m.is_tensor(m.ty(result))) {
        return Step::Other(|machine, op| {
            Err(machine.m.op_error(
                op,
                format!("cannot be interpreted on tensors, scalable vectors or more than {MAX_LANES} lanes"),
            ))
        });
    }
    let kind = m.kind(op);
    if m.results(op).len() == 1 && m.is_scalar(m.ty(m.result(op, 0))) {
        if matches!(kind, arith::Constant::KIND | index::Constant::KIND | index::BoolConstant::KIND) {
            return m
                .slot(op, 0)
                .and_then(|value| m.scalar_bits(value))
                .map_or(Step::Other(unsupported), Step::Constant);
        } else if let Some(evaluator) = Evaluator::of(m, op, 0) {
            return Step::OnScalars(evaluator);
        }
    }
    let families = [
        elementwise::handler,
        control::handler,
        parallel::handler,
        affine::handler,
        memrefs::handler,
        views::handler,
        accesses::handler,
        vectors::handler,
        vector_accesses::handler,
        kernels::handler,
        collectives::handler,
        host::handler,
    ];
    Step::Other(families.iter().find_map(|handler| handler(kind)).unwrap_or(unsupported))
}

impl<'a> Machine<'a> {
    pub fn new(m: &'a Module, options: &'a Options) -> Self {
        Self {
            m,
            options,
            environment: Environment::new(options, Default::default()),
            thread: Thread::new(m.root()),
            grid: None,
            clock: 0,
            kernel_time: Duration::ZERO,
            budget: Budget::new(options.memory_limit),
            constants: FxHashMap::default(),
            globals: FxHashMap::default(),
            host_functions: FxHashMap::default(),
            symbols: SymbolTables::new(),
            steps: SideTable::with_default(Step::Other(unsupported)),
            order: SideTable::new(),
            slots: SideTable::new(),
            slot_counts: FxHashMap::default(),
            poisons: Vec::new(),
            known_poisons: FxHashMap::default(),
        }
    }

    /// Makes `function` ready to run, and says how many values it has.
    pub fn prepare(&mut self, function: Op) -> usize {
        if let Some(&count) = self.slot_counts.get(&function) {
            return count;
        }
        let (m, mut count) = (self.m, 0);
        for (position, op) in std::iter::once(function).chain(m.descendants(function)).enumerate() {
            (self.steps[op], self.order[op]) = (step_of(m, op), position as u32);
            let blocks = m.regions(op).iter().flat_map(|&region| m.blocks(region));
            for value in blocks.flat_map(|block| m.arguments(block).iter().copied()).chain(m.results(op)) {
                self.slots[value] = count;
                count += 1;
            }
        }
        self.slot_counts.insert(function, count as usize);
        count as usize
    }

    /// Runs the current thread until it waits or is done.
    pub fn run(&mut self) -> Result<()> {
        let m = self.m;
        while self.thread.state == State::Running {
            let op = self.thread.next;
            self.thread.next = m.next_op(op).unwrap_or(op);
            match self.steps[op] {
                Step::Constant(bits) => self.set(m.result(op, 0), Scalar::new(bits)),
                Step::OnScalars(evaluator) => {
                    let mut operands = [Scalar::default(); 3];
                    for (scalar, &operand) in operands.iter_mut().zip(m.operands(op)) {
                        *scalar = self.get(operand).scalar();
                    }
                    let result = self.evaluate(op, &evaluator, operands)?;
                    self.set(m.result(op, 0), result);
                }
                Step::Other(handler) => handler(self, op)?,
            }
        }
        Ok(())
    }

    /// What a value is in `thread`.
    #[inline]
    pub fn get_in<'t>(&self, thread: &'t Thread, value: Value) -> &'t Datum {
        &thread.values[thread.base + self.slots[value] as usize]
    }

    #[inline]
    pub fn get(&self, value: Value) -> &Datum {
        self.get_in(&self.thread, value)
    }

    pub fn get_all(&self, values: &[Value]) -> Data {
        values.iter().map(|&value| self.get(value).clone()).collect()
    }

    #[inline]
    pub fn set(&mut self, value: Value, datum: impl Into<Datum>) {
        self.thread.values[self.thread.base + self.slots[value] as usize] = datum.into();
    }

    pub fn set_all(&mut self, values: impl IntoIterator<Item = Value>, data: impl IntoIterator<Item = Datum>) {
        values.into_iter().zip(data).for_each(|(value, datum)| self.set(value, datum));
    }

    /// Sets a scalar from its one lane, or a vector from all.
    pub fn set_lanes(&mut self, value: Value, lanes: &[Scalar]) {
        let is_vector = self.m.as_vector(self.m.ty(value)).is_some();
        self.set(value, if is_vector { Datum::Vector(lanes.into()) } else { lanes[0].into() });
    }

    /// Gives an op its first result, and is done with it.
    #[inline]
    pub fn finish(&mut self, op: Op, result: impl Into<Datum>) -> Result<()> {
        self.set(self.m.result(op, 0), result);
        Ok(())
    }

    /// As [`Self::finish`], from the result's lanes.
    pub fn finish_lanes(&mut self, op: Op, lanes: &[Scalar]) -> Result<()> {
        self.set_lanes(self.m.result(op, 0), lanes);
        Ok(())
    }

    /// The poison that `op` makes because of `cause`.
    pub fn poison(&mut self, op: Op, cause: &'static str) -> Scalar {
        let poison = *self.known_poisons.entry((op, cause)).or_insert_with(|| {
            self.poisons.push((op, cause));
            Poison::new(self.poisons.len() as u32).expect("one was just added")
        });
        Scalar { bits: 0, poison: Some(poison) }
    }

    /// The bits of `scalar`, which `op` uses as `purpose`, and so must not be poison.
    #[inline]
    pub fn defined(&self, op: Op, scalar: Scalar, purpose: &str) -> Result<u128> {
        scalar.poison.map_or(Ok(scalar.bits), |poison| Err(self.poisoned(op, poison, purpose)))
    }

    #[cold]
    fn poisoned(&self, op: Op, poison: Poison, purpose: &str) -> Diagnostic {
        let (origin, cause) = self.poisons[poison.get() as usize - 1];
        self.fault(op, format!("poison reaches {purpose}")).label(self.m.loc(origin), format!("it comes from {cause}"))
    }

    /// The bits of a value that decides where control goes.
    #[inline]
    pub fn decision(&self, op: Op, value: Value) -> Result<u128> {
        self.defined(op, self.get(value).scalar(), "a branch")
    }

    /// An `index` that is part of an address or a size.
    #[inline]
    pub fn index(&self, op: Op, value: Value) -> Result<i64> {
        self.defined(op, self.get(value).scalar(), "an address").map(|bits| bits as i64)
    }

    #[inline]
    pub fn indices(&self, op: Op, values: &[Value]) -> Result<Ints> {
        // Collecting results costs more than all the rest of a load.
        let mut indices = Ints::new();
        for &value in values {
            indices.push(self.index(op, value)?);
        }
        Ok(indices)
    }

    #[inline]
    pub fn view(&self, op: Op, value: Value) -> Result<Rc<View>> {
        match self.get(value) {
            Datum::MemRef(view) => Ok(view.clone()),
            other => self.defined(op, other.scalar(), "an address").and(Err(self.m.op_error(op, "needs a memref"))),
        }
    }

    /// An error of the program at `op`. In a kernel, it names the thread.
    #[cold]
    pub fn fault(&self, op: Op, message: impl std::fmt::Display) -> Diagnostic {
        let place = self.grid.as_ref().map(|grid| format!(", in {}", grid.name_thread(grid.group, self.thread.number)));
        Diagnostic::error(self.m.loc(op), format!("{message}{}", place.unwrap_or_default()))
    }

    /// Ends a run that was cancelled. Every loop and call comes by here.
    #[inline]
    pub fn poll(&self, op: Op) -> Result<()> {
        match &self.options.cancel {
            Some(token) if token.is_cancelled() => Err(Diagnostic::error(self.m.loc(op), "the call was cancelled")),
            _ => Ok(()),
        }
    }

    /// The op that the symbol in the attribute `key` of `op` names.
    pub fn symbol(&mut self, op: Op, key: Key) -> Op {
        let path = self.m.attr(op, key).and_then(|attr| self.m.as_symbol_ref(attr));
        path.and_then(|path| self.symbols.lookup(self.m, op, path)).expect("the module verifies")
    }
}
