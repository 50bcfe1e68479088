//! Finds what the entry points reach, and settles all that routines share, so that each can then
//! be compiled on its own.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use spirula_dialects::{arith, func, gpu, memref, rt, scf};
use spirula_ir::{Blob, DenseElements, Diagnostic, Module, Name, Op, Result, SymbolTables, Type, Value};
use spirula_lowering::TripCounts;
use spirula_lowering::cpu::CpuLevel;

use super::Request;
use super::types::{function_type, requested_alignment, value_bytes};
use crate::runtime::Globals;
use crate::runtime::host::{self, HostFunction};

/// Optimizing an op takes about as long as running it this many times unoptimized.
const RUNS_THAT_PAY_FOR_OPTIMIZING: f32 = 500.0;

pub(super) struct Plan {
    /// A routine's position is its name in relocations.
    pub routines: Vec<Routine>,
    /// The wrapper of each entry point.
    pub entries: Vec<usize>,
    /// What each op that names a symbol refers to.
    pub targets: FxHashMap<Op, Target>,
    /// Whether the device keeps copies of host buffers.
    pub mirrors_memory: bool,
    /// Whether a closure gets a memref as a Rust slice, which no other thread may touch meanwhile.
    pub lends_memory: bool,
}

/// One piece of machine code.
pub(super) enum Routine {
    Function(Function),
    /// Stands for an external function or a leaf whose address is taken.
    Import {
        declaration: Op,
        target: Target,
    },
    /// Lets the runtime call `callee`. One that takes a part passes its bounds first.
    Wrapper {
        callee: usize,
        function: Op,
        takes_part: bool,
    },
}

impl Routine {
    pub(super) fn is_leaf(&self) -> bool {
        matches!(self, Self::Function(function) if function.is_leaf)
    }

    /// The function that it is made from.
    pub(super) fn origin(&self) -> Op {
        match *self {
            Self::Function(ref function) => function.op,
            Self::Import { declaration: function, .. } | Self::Wrapper { function, .. } => function,
        }
    }
}

pub(super) struct Function {
    pub op: Op,
    pub allocas: Vec<Op>,
    /// Whether the generator for x86-64 compiles it. It then takes and gives its values in an array of words.
    pub is_leaf: bool,
    /// Whether it runs other routines.
    pub calls: bool,
    /// The number of its ops.
    pub size: usize,
    /// Whether it may run for longer than optimizing it takes.
    pub is_hot: bool,
    /// Whether it may run more than once.
    repeats: bool,
    callees: Vec<usize>,
}

#[derive(Clone)]
pub(super) enum Target {
    Routine(usize),
    Host(Arc<HostFunction>),
    /// A global's data, or a C function.
    Address(usize),
    Kernel(usize),
}

pub(super) fn survey(m: &Module, request: &Request) -> Result<(Plan, Globals)> {
    let mirrors_memory = request.launcher.as_ref().is_some_and(|launcher| launcher.mirrors_memory());
    let mut survey = Survey {
        trips: TripCounts::default(),
        m,
        request,
        symbols: SymbolTables::default(),
        known: FxHashMap::default(),
        globals: Globals::default(),
        plan: Plan {
            routines: Vec::new(),
            entries: Vec::new(),
            targets: FxHashMap::default(),
            mirrors_memory,
            lends_memory: false,
        },
    };
    for &function in request.entries {
        let wrapper = survey.wrapper(function, false, !request.runs_once)?;
        survey.plan.entries.push(wrapper);
    }
    let mut next = 0;
    while let Some(routine) = survey.plan.routines.get(next) {
        if let Routine::Function(function) = routine {
            survey.scan(next, function.op)?;
        }
        next += 1;
    }
    survey.spread_heat();
    Ok((survey.plan, survey.globals))
}

struct Survey<'a> {
    m: &'a Module,
    request: &'a Request<'a>,
    symbols: SymbolTables,
    trips: TripCounts,
    /// By the op that defines the symbol.
    known: FxHashMap<Op, Target>,
    globals: Globals,
    plan: Plan,
}

impl Survey<'_> {
    fn scan(&mut self, routine: usize, function: Op) -> Result<()> {
        let m = self.m;
        let (mut allocas, mut callees, mut calls) = (Vec::new(), Vec::new(), false);
        let (mut size, mut work) = (0, 0.0);
        // How often the ops of each enclosing op may run, innermost last.
        let mut nest = vec![(function, if has_cycle(m, function) { f32::INFINITY } else { 1.0 })];
        for op in m.descendants(function) {
            if m.is::<arith::Constant>(op) && !m.has_used_results(op) {
                continue;
            }
            let parent = m.parent_op(op);
            while nest.pop_if(|enclosing| Some(enclosing.0) != parent).is_some() {}
            let runs = nest.last().map_or(1.0, |enclosing| enclosing.1);
            (size, work) = (size + 1, work + runs);
            if !m.regions(op).is_empty() {
                nest.push((op, runs * max_runs(m, &mut self.trips, op)));
            }
            self.check_types(op, m.results(op).chain(block_arguments(m, op)).map(|value| m.ty(value)))?;

            let target = match m.kind(op) {
                func::Call::KIND => {
                    let callee = self.symbol(op, func::Call(op).callee(m))?;
                    self.callee(callee, runs > 1.0).map_err(|error| used_at(m, error, op))?
                }
                func::Constant::KIND => {
                    let callee = self.symbol(op, func::Constant(op).value(m))?;
                    Target::Routine(self.addressable(callee).map_err(|error| used_at(m, error, op))?)
                }
                rt::Spread::KIND => {
                    let callee = self.symbol(op, rt::Spread(op).callee(m))?;
                    Target::Routine(self.wrapper(callee, true, true)?)
                }
                memref::GetGlobal::KIND => {
                    let global = self.symbol(op, memref::GetGlobal(op).name(m))?;
                    self.global(global)?
                }
                gpu::LaunchFunc::KIND => self.kernel(gpu::LaunchFunc(op))?,
                kind => {
                    calls |= kind == func::CallIndirect::KIND;
                    allocas.extend((kind == memref::Alloca::KIND).then_some(op));
                    continue;
                }
            };
            if let Target::Routine(callee) = target {
                callees.push(callee);
                calls = true;
            }
            self.plan.targets.insert(op, target);
        }
        self.check_types(function, block_arguments(m, function).map(|value| m.ty(value)))?;
        if let Routine::Function(function) = &mut self.plan.routines[routine] {
            let is_hot = work > size as f32 * RUNS_THAT_PAY_FOR_OPTIMIZING;
            *function = Function { allocas, calls, size, is_hot, callees, ..*function };
        }
        Ok(())
    }

    fn check_types(&self, op: Op, mut types: impl Iterator<Item = Type>) -> Result<()> {
        match types.find(|&ty| value_bytes(self.m, ty).is_none()) {
            Some(ty) => Err(self.m.op_error(op, format!("has the type {}, which cannot run", self.m.show(ty)))),
            None => Ok(()),
        }
    }

    fn symbol(&mut self, user: Op, name: Name) -> Result<Op> {
        let m = self.m;
        let found = self.symbols.lookup(m, user, &[name]);
        found.ok_or_else(|| m.op_error(user, format!("names @{}, which does not exist", m.str(name))))
    }

    /// Notes a use of `function`.
    fn callee(&mut self, function: Op, repeats: bool) -> Result<Target> {
        let m = self.m;
        if let Some(target) = self.known.get(&function) {
            if let &Target::Routine(routine) = target
                && let Routine::Function(function) = &mut self.plan.routines[routine]
            {
                function.repeats = true;
            }
            return Ok(target.clone());
        }
        let ty = function_type(m, function);
        self.check_types(function, ty.inputs.iter().chain(&ty.results).copied())?;
        let target = if m.has_body(function) {
            let (allocas, callees) = (Vec::new(), Vec::new());
            let is_leaf = rt::is_leaf(m, function) && self.request.options.cpu_level() > CpuLevel::Baseline;
            let unscanned =
                Function { op: function, is_leaf, allocas, calls: false, size: 0, is_hot: false, repeats, callees };
            Target::Routine(self.add(Routine::Function(unscanned)))
        } else if let Some(address) =
            rt::c_symbol(m, function).and_then(|name| self.request.options.symbols.foreign(name))
        {
            Target::Address(address)
        } else {
            let definition = host::resolve(m, function, self.request.options)?;
            self.plan.lends_memory |= definition.takes_slices();
            Target::Host(Arc::new(definition))
        };
        self.known.insert(function, target.clone());
        Ok(target)
    }

    /// Notes a use of `function` that needs machine code with an address.
    fn routine(&mut self, function: Op, repeats: bool) -> Result<usize> {
        Ok(match self.callee(function, repeats)? {
            Target::Routine(routine) => routine,
            target => self.add(Routine::Import { declaration: function, target }),
        })
    }

    /// As [`Survey::routine`], for a caller that knows only the function's type.
    fn addressable(&mut self, function: Op) -> Result<usize> {
        let routine = self.routine(function, true)?;
        let stand_in = Routine::Import { declaration: function, target: Target::Routine(routine) };
        Ok(if self.plan.routines[routine].is_leaf() { self.add(stand_in) } else { routine })
    }

    fn wrapper(&mut self, function: Op, takes_part: bool, repeats: bool) -> Result<usize> {
        let callee = self.routine(function, repeats)?;
        Ok(self.add(Routine::Wrapper { callee, function, takes_part }))
    }

    fn add(&mut self, routine: Routine) -> usize {
        self.plan.routines.push(routine);
        self.plan.routines.len() - 1
    }

    fn global(&mut self, global: Op) -> Result<Target> {
        if let Some(target) = self.known.get(&global) {
            return Ok(target.clone());
        }
        let m = self.m;
        let op = memref::Global(global);
        let initial = op.initial_value(m);
        if initial.is_none() && m.visibility(op) == "public" {
            return Err(m.op_error(op, "is external, and nothing defines it"));
        }
        let ty = op.ty(m);
        let element = value_bytes(m, m.element_type(ty)).unwrap_or(0);
        let bytes = m.element_count(ty).unwrap_or(0) as u128 * element as u128;
        let elements = initial.and_then(|initial| m.densify(initial, 0));
        let (alignment, limit) = (requested_alignment(m, global), self.request.options.memory_limit);
        let can_share = |data: &&Blob| {
            let is_whole = bytes > 0 && data.len() as u128 == bytes;
            m.attr(op, rt::READ_ONLY).is_some() && is_whole && data.as_ptr().addr().is_multiple_of(Blob::ALIGNMENT)
        };
        let data = elements.as_ref().map(DenseElements::blob);
        let placed = match data.filter(can_share) {
            Some(data) => self.globals.share(data, limit),
            None => self.globals.place(bytes, alignment, data.map_or(&[], |data| data), op.constant(m), limit),
        };
        let target = Target::Address(placed.map_err(|error| error.at(m.loc(op)))?);
        self.known.insert(global, target.clone());
        Ok(target)
    }

    fn kernel(&self, launch: gpu::LaunchFunc) -> Result<Target> {
        let m = self.m;
        let found = self.request.launcher.as_ref().and_then(|launcher| launcher.find(m, launch));
        found.map(Target::Kernel).ok_or_else(|| m.op_error(launch, "names a kernel that the device has not loaded"))
    }

    /// Whatever a repeated function calls is repeated too, and any of them may be hot.
    fn spread_heat(&mut self) {
        let routines = &mut self.plan.routines;
        let repeats = |routine: &Routine| matches!(routine, Routine::Function(function) if function.repeats);
        let mut pending: Vec<usize> = (0..routines.len()).filter(|&routine| repeats(&routines[routine])).collect();
        while let Some(routine) = pending.pop() {
            if let Routine::Function(function) = &mut routines[routine] {
                function.is_hot = true;
                pending.append(&mut function.callees);
            }
        }
    }
}

fn used_at(m: &Module, error: Diagnostic, user: Op) -> Diagnostic {
    error.label(m.loc(user), "it is used here")
}

fn block_arguments(m: &Module, op: Op) -> impl Iterator<Item = Value> {
    m.regions(op).iter().flat_map(|&region| m.blocks(region)).flat_map(|block| m.arguments(block)).copied()
}

/// Whether a branch of the function goes back to a block that is written earlier.
fn has_cycle(m: &Module, function: Op) -> bool {
    let mut earlier = rustc_hash::FxHashSet::default();
    let mut blocks = m.blocks(m.region(function, 0)).filter(|&block| !m.block_successors(block).is_empty());
    blocks.any(|block| {
        earlier.insert(block);
        m.block_successors(block).iter().any(|successor| earlier.contains(successor))
    })
}

/// An upper estimate of how often one run of `op` runs its regions.
fn max_runs(m: &Module, trips: &mut TripCounts, op: Op) -> f32 {
    match m.kind(op) {
        scf::If::KIND => 1.0,
        scf::For::KIND => trips.max(m, scf::For(op)).max(1) as f32,
        _ => f32::INFINITY,
    }
}
