//! The state of a running program.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::time::Duration;

use rustc_hash::FxHashMap;
use spirula_dialects::eval::signed;
use spirula_dialects::{gpu, spirv};
use spirula_ir::prelude::*;
use spirula_lowering::transform::Cycles;

use super::allocation::Budget;
use super::datum::{Data, Datum, Poison, Scalar};
use super::findings::Findings;
use super::kernels::Grid;
use super::races::Time;
use super::steps::BasicBlock;
use super::thread::{Slot, Thread};
use super::views::View;
use crate::runtime::host::{Environment, HostFunction};
use crate::runtime::{CancelToken, Launcher, Options};

/// The slot of a value whose function has not run yet.
const UNASSIGNED: Slot = Slot(u32::MAX);

pub(super) struct Machine<'a> {
    pub m: &'a Module,
    pub options: &'a Options,
    pub environment: Environment,
    /// The thread whose turn it is.
    pub thread: Thread,
    /// The launch that it belongs to, unless it is the host's.
    pub grid: Option<Grid>,
    /// Whether that launch runs a shader, whose undefined values are [tracked bit by bit](super::unset).
    pub is_shader: bool,
    /// Whether the result of any atomic is used, once a launch has asked.
    pub reads_atomics: Option<bool>,
    pub findings: RefCell<Findings>,
    /// The threads of the last launch, whose stacks the next one takes over.
    pub idle_threads: Vec<Thread>,
    /// What the thread that was done last returned or yielded.
    pub handed_out: Data,
    /// Counts workgroups, barriers and the iterations of parallel loops.
    pub clock: Cell<Time>,
    pub kernel_time: Duration,
    pub budget: Budget,
    pub globals: FxHashMap<Op, Datum>,
    pub host_functions: FxHashMap<Op, Rc<HostFunction>>,
    pub symbols: SymbolTables,
    /// The kernels that are SPIR-V binaries, once one is launched.
    pub binaries: Option<Rc<Launcher>>,
    /// The error that ended one of those, and the run with it.
    pub binary_error: Option<Error>,
    /// The basic block that starts at each op, once it has been reached.
    pub basic_blocks: SideTable<Op, Option<Rc<BasicBlock>>>,
    /// The cycles of the regions in which threads must count their trips, as they may have to meet.
    pub cycles: FxHashMap<Region, Cycles>,
    /// Each op's position in its function. A thread goes back to an earlier one only for another trip of a loop.
    pub order: SideTable<Op, u32>,
    slots: SideTable<Value, Slot>,
    /// How many slots each function, and each thread of a `gpu.launch`, needs.
    slot_counts: FxHashMap<Op, usize>,
    poisons: Vec<(Op, &'static str)>,
    known_poisons: FxHashMap<(Op, &'static str), Poison>,
}

/// `root`, and the ops in it.
fn ops_from(m: &Module, root: Op) -> impl Iterator<Item = Op> {
    std::iter::once(root).chain(m.descendants(root))
}

/// The values that `root` and the ops in it define.
fn values_from(m: &Module, root: Op) -> impl Iterator<Item = Value> {
    ops_from(m, root).flat_map(|op| {
        let blocks = m.regions(op).iter().flat_map(|&region| m.blocks(region));
        blocks.flat_map(|block| m.arguments(block).iter().copied()).chain(m.results(op))
    })
}

impl<'a> Machine<'a> {
    pub fn new(m: &'a Module, options: &'a Options, cancel: Option<&CancelToken>) -> Self {
        Self {
            m,
            options,
            environment: Environment::new(options, Default::default(), cancel),
            thread: Thread::new(m.root()),
            grid: None,
            is_shader: false,
            reads_atomics: None,
            findings: RefCell::default(),
            idle_threads: Vec::new(),
            handed_out: Data::new(),
            clock: Cell::new(0),
            kernel_time: Duration::ZERO,
            budget: Budget::new(options.memory_limit),
            globals: FxHashMap::default(),
            host_functions: FxHashMap::default(),
            symbols: SymbolTables::new(),
            binaries: None,
            binary_error: None,
            basic_blocks: SideTable::new(),
            cycles: FxHashMap::default(),
            order: SideTable::new(),
            slots: SideTable::with_default(UNASSIGNED),
            slot_counts: FxHashMap::default(),
            poisons: Vec::new(),
            known_poisons: FxHashMap::default(),
        }
    }

    /// How many slots a function needs, or a thread of a `gpu.launch` in a function that is running.
    #[inline]
    pub fn slot_count(&mut self, op: Op) -> usize {
        self.slot_counts.get(&op).copied().unwrap_or_else(|| self.prepare(op))
    }

    /// Numbers the ops and the values of a function, and says how many values it has.
    #[cold]
    fn prepare(&mut self, function: Op) -> usize {
        let m = self.m;
        self.number_ops(function, &mut 0);
        // What launches share with the host comes first, so that their many threads need no room for the rest.
        let launches = m.find_all::<gpu::Launch>(function);
        let shared = launches.iter().flat_map(|&launch| m.captured_values(launch).into_iter().chain(m.results(launch)));
        let shared = self.assign_slots(0, shared);
        for root in launches.into_iter().map(Op::from).chain([function]) {
            let count = self.assign_slots(shared, values_from(m, root));
            self.slot_counts.insert(root, count as usize);
        }
        self.slot_counts[&function]
    }

    fn number_ops(&mut self, op: Op, next: &mut u32) {
        let m = self.m;
        (self.order[op], *next) = (*next, *next + 1);
        // A shader's own loop may be left by a return from a region inside it, which no edge shows.
        let counts_trips = m.may_contain_trait(Traits::CONVERGENT) && !m.is::<spirv::Loop>(op);
        for &region in m.regions(op) {
            let cycles = (counts_trips && m.blocks(region).nth(1).is_some()).then(|| Cycles::of(m, region));
            let blocks = cycles.as_ref().map_or_else(|| m.blocks(region).collect(), |cycles| cycles.order.clone());
            self.cycles.extend(cycles.map(|cycles| (region, cycles)));
            blocks.into_iter().flat_map(|block| m.ops(block)).for_each(|inner| self.number_ops(inner, next));
        }
    }

    /// Gives the slots from `next` on to the values that have none, and returns the first that is left.
    fn assign_slots(&mut self, mut next: u32, values: impl Iterator<Item = Value>) -> u32 {
        for value in values {
            if self.slots[value] == UNASSIGNED {
                (self.slots[value], next) = (Slot(next), next + 1);
            }
        }
        next
    }

    #[inline]
    pub fn slot(&self, value: Value) -> Slot {
        self.slots[value]
    }

    #[inline]
    pub fn get(&self, value: Value) -> &Datum {
        &self.thread[self.slot(value)]
    }

    pub fn get_all(&self, values: &[Value]) -> Data {
        // Pushing is much quicker than collecting, for a small vector.
        let mut data = Data::new();
        values.iter().for_each(|&value| data.push(self.get(value).clone()));
        data
    }

    #[inline]
    pub fn set(&mut self, value: Value, datum: impl Into<Datum>) {
        self.thread.set(self.slots[value], datum.into());
    }

    pub fn set_all(&mut self, values: impl IntoIterator<Item = Value>, data: impl IntoIterator<Item = Datum>) {
        values.into_iter().zip(data).for_each(|(value, datum)| self.set(value, datum));
    }

    /// Sets a scalar from its one lane, or a vector or a complex number from all.
    pub fn set_lanes(&mut self, value: Value, lanes: &[Scalar]) {
        match self.m.as_vector(self.m.ty(value)) {
            None if lanes.len() == 1 => self.set(value, lanes[0]),
            _ => self.thread.set_vector(self.slots[value], lanes),
        }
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
            Poison::new(self.poisons.len() as u64).expect("one was just added")
        });
        Scalar { bits: 0, poison: Some(poison) }
    }

    /// The bits of `scalar`, which `op` uses as `purpose`, and so must not be poison.
    #[inline]
    pub fn defined(&self, op: Op, scalar: Scalar, purpose: &str) -> Result<u128> {
        match scalar.poison {
            None => Ok(scalar.bits),
            Some(poison) => Err(self.poisoned(op, poison, purpose)),
        }
    }

    #[cold]
    pub fn poisoned(&self, op: Op, poison: Poison, purpose: &str) -> Diagnostic {
        let (origin, cause) = self.poisons[poison.get() as usize - 1];
        let what = if self.is_shader { "an undefined value" } else { "poison" };
        self.fault(op, format!("{what} reaches {purpose}")).label(self.m.loc(origin), format!("it comes from {cause}"))
    }

    /// The bits of a value that decides where control goes.
    #[inline]
    pub fn decision(&self, op: Op, value: Value) -> Result<u128> {
        self.decision_at(op, self.slot(value))
    }

    #[inline]
    pub fn decision_at(&self, op: Op, slot: Slot) -> Result<u128> {
        self.defined(op, self.thread[slot].scalar(), "a branch")
    }

    /// An `index` that is part of an address or a size.
    #[inline]
    pub fn index(&self, op: Op, value: Value) -> Result<i64> {
        self.index_at(op, self.slot(value))
    }

    #[inline]
    pub fn index_at(&self, op: Op, slot: Slot) -> Result<i64> {
        self.defined(op, self.thread[slot].scalar(), "an address").map(|bits| bits as i64)
    }

    /// As [`Self::index`], for a signed integer of any width.
    pub fn signed_index(&self, op: Op, value: Value) -> Result<i64> {
        Ok(signed(self.defined(op, self.get(value).scalar(), "an address")?, self.number(op, value)?.width()) as i64)
    }

    #[inline]
    pub fn indices(&self, op: Op, values: &[Value]) -> Result<Ints> {
        let mut indices = Ints::new();
        for &value in values {
            indices.push(self.index(op, value)?);
        }
        Ok(indices)
    }

    #[inline]
    pub fn view(&self, op: Op, value: Value) -> Result<Rc<View>> {
        self.view_at(op, self.slot(value)).cloned()
    }

    #[inline]
    pub fn view_at(&self, op: Op, slot: Slot) -> Result<&Rc<View>> {
        match &self.thread[slot] {
            Datum::MemRef(view) => Ok(view),
            _ => Err(self.no_memref(op, slot)),
        }
    }

    #[cold]
    fn no_memref(&self, op: Op, slot: Slot) -> Diagnostic {
        self.index_at(op, slot).err().unwrap_or_else(|| self.m.op_error(op, "needs a memref"))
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
        match &self.environment.cancel {
            Some(token) if token.is_cancelled() => Err(self.cancelled(op)),
            _ => Ok(()),
        }
    }

    #[cold]
    fn cancelled(&self, op: Op) -> Diagnostic {
        CancelToken::error(self.environment.cancel.as_ref()).at(self.m.loc(op))
    }

    /// The op that the symbol in the attribute `key` of `op` names.
    pub fn symbol(&mut self, op: Op, key: Key) -> Op {
        let path = self.m.attr(op, key).and_then(|attr| self.m.as_symbol_ref(attr));
        path.and_then(|path| self.symbols.lookup(self.m, op, path)).expect("the module verifies")
    }
}
