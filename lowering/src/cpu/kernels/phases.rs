//! Splits a workgroup's code at its barriers into phases, each a loop over the threads.
//!
//! Between the phases stays what is the same for all threads: uniform values, and the loops and
//! branches that hold barriers. A value of one thread that outlives its phase is computed again if
//! it follows cheaply from the thread's ids, and is kept in a [`Slot`] otherwise.

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;
use spirula_dialects::arith::ArithBuild;
use spirula_dialects::interfaces::is_speculatable;
use spirula_dialects::{gpu, rt, scf, ub};
use spirula_ir::prelude::*;

use super::converge::{barrier_holders, converge};
use super::enter_loop;
use super::ids::{ThreadIds, Workgroup};
use super::slots::{Slot, Slots};
use crate::analysis::uniformity::{Variations, is_repeatable};

/// A value is kept in a slot once computing it again would take more ops than this.
const MAX_RECOMPUTED_OPS: usize = 16;

/// Puts the ops that follow `group_end`, which are those of one thread, into loops over all threads.
pub(super) fn split(b: &mut Builder, group_end: Op, group: &Workgroup, threads: &ThreadIds) {
    let body = b.parent_block(group_end).expect("the op lies in a block");
    let holder = b.block_op(body).expect("the workgroup's code lies in a loop");
    let has_barriers = b.descendants(holder).any(|op| b.is::<gpu::Barrier>(op));
    if has_barriers {
        converge(b, body);
    }
    let mut splitter = Splitter {
        group,
        threads,
        variations: has_barriers.then(|| Variations::across_threads(b, body)),
        holders: barrier_holders(b, holder),
        slots: Slots::new(body, group.most_threads),
        homes: FxHashMap::default(),
        recipes: Vec::new(),
        maybe_dead: Vec::new(),
        read_back: Vec::new(),
        open: Phase::default(),
    };
    splitter.ops_from(b, b.next_op(group_end), &[]);
    splitter.recipes.into_iter().rev().for_each(|op| b.erase(op));
}

/// Where a later phase finds a value.
#[derive(Clone, Copy)]
enum Home {
    /// It repeats the value's op, and this many in all.
    Recomputed(usize),
    /// In a slot, which is free again when the block at this depth has no use left for the value.
    Kept(Slot, Option<usize>),
}

/// The ops that will go into the next loop over threads. They are still in their block.
#[derive(Default)]
struct Phase {
    ops: Vec<Op>,
    /// How many of the last ops only store what a terminator or a loop is handed.
    handed: usize,
    results: FxHashSet<Value>,
    /// Whether an op that reads memory or can fail must not be moved before these.
    has_effects: bool,
    /// Whether a barrier follows them.
    is_finished: bool,
}

struct Splitter<'a> {
    group: &'a Workgroup,
    threads: &'a ThreadIds,
    /// `None` if there is no barrier, and so no need for anything between phases.
    variations: Option<Variations>,
    holders: FxHashSet<Op>,
    slots: Slots,
    homes: FxHashMap<Value, Home>,
    /// Ops that stay only to be copied into phases, or to name a slot.
    recipes: Vec<Op>,
    /// For each open block, its values in slots whose uses have become fewer.
    maybe_dead: Vec<Vec<Value>>,
    /// Slots through which the closing phase passes uniform values.
    read_back: Vec<Slot>,
    open: Phase,
}

impl Splitter<'_> {
    /// Splits the rest of a block, whose terminator's last operands go to `handed_to`.
    fn ops_from(&mut self, b: &mut Builder, first: Option<Op>, handed_to: &[Option<Slot>]) {
        self.maybe_dead.push(Vec::new());
        for op in std::iter::successors(first, |&op| b.next_op(op)).collect::<Vec<_>>() {
            b.go_before(op);
            if b.is::<gpu::Barrier>(op) {
                self.open.is_finished = true;
                b.erase(op);
            } else if b.has(op, Traits::TERMINATOR) {
                self.hand_over(b, op, handed_to);
            } else if self.holders.contains(&op) {
                self.control_flow(b, op);
            } else {
                self.plain_op(b, op);
            }
        }
        self.maybe_dead.pop();
    }

    fn is_uniform(&self, value: Value) -> bool {
        self.variations.as_ref().is_some_and(|variations| variations.is_uniform(value))
    }

    fn plain_op(&mut self, b: &mut Builder, op: Op) {
        let all_ops = || std::iter::once(op).chain(b.descendants(op));
        let is_harmless = |op| !b.regions(op).is_empty() || is_repeatable(b, op) || b.has(op, Traits::TERMINATOR);
        let is_uniform = |op| b.operands(op).iter().copied().chain(b.results(op)).all(|value| self.is_uniform(value));
        let runs_once = self.variations.is_some()
            && all_ops().all(|op| is_uniform(op) && (is_harmless(op) || b.is::<rt::Check>(op)));
        if runs_once {
            let must_wait = self.open.has_effects && !b.has(op, Traits::PURE);
            if must_wait || all_ops().flat_map(|op| b.operands(op)).any(|value| self.open.results.contains(value)) {
                self.close_phase(b);
            }
            return name_invocation(b, op, self.group.origin);
        }
        if let Some(ops) = self.recomputed_ops(b, op) {
            self.homes.extend(b.results(op).map(|result| (result, Home::Recomputed(ops))));
            return self.recipes.push(op);
        }
        let has_effects = !all_ops().all(is_harmless);
        if self.open.is_finished {
            self.close_phase(b);
        }
        self.open.has_effects |= has_effects;
        self.open.ops.push(op);
        self.open.results.extend(b.results(op));
    }

    fn recomputed_ops(&self, m: &Module, op: Op) -> Option<usize> {
        let cost = |operand: &Value| match self.homes.get(operand) {
            Some(&Home::Recomputed(ops)) => Some(ops),
            Some(Home::Kept(..)) => None,
            None => (!self.open.results.contains(operand)).then_some(0),
        };
        let ops = m.operands(op).iter().map(cost).sum::<Option<usize>>()? + 1;
        let is_wanted = self.variations.is_some() || m.is::<gpu::ThreadId>(op);
        (is_wanted && ops <= MAX_RECOMPUTED_OPS && m.regions(op).is_empty() && is_speculatable(m, op)).then_some(ops)
    }

    /// Splits the blocks of a loop or branch that all threads go through together. Values of one
    /// thread pass through slots in place of its operands, arguments and results.
    fn control_flow(&mut self, b: &mut Builder, op: Op) {
        let (results, first) = (b.results(op).to_values(), b.body(op));
        let result_slots = self.slots_for(b, &results);
        let entry_slots = match b.kind(op) {
            scf::While::KIND => self.slots_for(b, &Values::from(b.arguments(first))),
            scf::For::KIND => result_slots.clone(),
            _ => Vec::new(),
        };
        self.hand_over(b, op, &entry_slots);
        self.lodge(b.arguments(first), &entry_slots, None);
        self.ops_from(b, b.first_op(first), &result_slots);
        if b.is::<scf::While>(op) {
            self.lodge(b.arguments(scf::While(op).after_block(b)), &result_slots, None);
            self.ops_from(b, b.first_op(scf::While(op).after_block(b)), &entry_slots);
            entry_slots.into_iter().flatten().for_each(|slot| self.slots.release(slot));
        } else if let Some(otherwise) = b.regions(op).get(1).and_then(|&region| b.entry_block(region)) {
            self.ops_from(b, b.first_op(otherwise), &result_slots);
        }
        self.lodge(&results, &result_slots, Some(self.maybe_dead.len() - 1));
        self.release_dead(b);
    }

    fn slots_for(&mut self, b: &mut Builder, values: &[Value]) -> Vec<Option<Slot>> {
        values.iter().map(|&value| (!self.is_uniform(value)).then(|| self.slots.take(b, b.ty(value)))).collect()
    }

    /// Notes that the last of `values` are in `slots`.
    fn lodge(&mut self, values: &[Value], slots: &[Option<Slot>], depth: Option<usize>) {
        for (&value, slot) in values.iter().rev().zip(slots.iter().rev()) {
            if let Some(slot) = *slot {
                self.homes.insert(value, Home::Kept(slot, depth));
                depth.inspect(|&depth| self.maybe_dead[depth].push(value));
            }
        }
    }

    /// Stores the last operands of `op` in `slots`, and ends the phase. No barrier concerns these
    /// stores, so they need no phase of their own.
    fn hand_over(&mut self, b: &mut Builder, op: Op, slots: &[Option<Slot>]) {
        let (start, own) = (b.operands(op).len() - slots.len(), self.open.ops.len());
        for (position, slot) in (start..).zip(slots) {
            let (Some(slot), value) = (*slot, b.operand(op, position)) else { continue };
            let placeholder = b.create_value(ub::Poison::DEF, &[], b.ty(value));
            b.set_operand(op, position, placeholder);
            if !matches!(self.homes.get(&value), Some(&Home::Kept(home, _)) if home == slot) {
                let before = b.prev_op(op).expect("the placeholder is there");
                slot.store(b, self.threads.linear, value);
                self.open.ops.extend(
                    std::iter::successors(b.next_op(before), |&new| b.next_op(new)).take_while(|&new| new != op),
                );
            }
        }
        self.open.handed = self.open.ops.len() - own;
        self.close_phase(b);
    }

    /// Builds the loop of the open phase at the builder's place.
    fn close_phase(&mut self, b: &mut Builder) {
        let Phase { ops, handed, .. } = std::mem::take(&mut self.open);
        let Some(&first) = ops.first() else { return };
        let (outside, outer_loc) = (b.point, b.loc);
        b.loc = b.loc(first);
        let (mut locals, invocation, innermost) = self.enter_threads(b);
        let thread = self.local(b, self.threads.linear, None, &mut locals);
        // What is handed over is all read first, since two values may be swapping slots.
        let (own, handing_over) = ops.split_at(ops.len() - handed);
        for group in own.chunks(1).chain([handing_over]) {
            for user in
                group.iter().flat_map(|&op| std::iter::once(op).chain(b.descendants(op))).collect::<SmallVec<[Op; 8]>>()
            {
                for position in 0..b.operands(user).len() {
                    let local = self.local(b, b.operand(user, position), Some(thread), &mut locals);
                    b.set_operand(user, position, local);
                }
            }
            for &op in group {
                b.insert(op);
                name_invocation(b, op, invocation);
            }
        }
        for result in ops.iter().flat_map(|&op| b.results(op)).collect::<Vec<_>>() {
            if b.users(result).any(|user| !b.contains(innermost, user)) {
                self.keep(b, result, thread, innermost, outside);
            }
        }
        (b.point, b.loc) = (outside, outer_loc);
        self.release_dead(b);
    }

    /// Builds the loops over threads, and leaves the builder in the innermost. Returns their
    /// counters as the thread ids, the thread's global id, and that loop.
    fn enter_threads(&self, b: &mut Builder) -> (Mapping, [Value; 3], Op) {
        let (mut locals, mut innermost) = (Mapping::new(), None);
        for axis in [2, 1, 0] {
            let (id, [first, end]) = (self.threads.along[axis], self.group.threads[axis]);
            if axis == 0 || b.defined_by::<gpu::ThreadId>(id).is_some() {
                let op = enter_loop(b, first, end);
                if b.defined_by::<gpu::ThreadId>(id).is_some() {
                    locals.insert(id, op.induction_var(b));
                }
                if self.group.is_parallel && (axis == 0 || self.group.private_copies.is_none()) {
                    let lanes = self.group.private_copies.unwrap_or(rt::Parallelism::ANY_LANES);
                    rt::Parallelism::lockstep(lanes).set(b, op);
                }
                innermost = Some(op.0);
            }
        }
        let invocation = [0, 1, 2].map(|axis| b.addi(self.group.origin[axis], locals.value(self.threads.along[axis])));
        (locals, invocation, innermost.expect("there is a loop along x"))
    }

    /// A value as the thread that the builder's loop is at sees it.
    fn local(&mut self, b: &mut Builder, value: Value, thread: Option<Value>, locals: &mut Mapping) -> Value {
        match (self.homes.get(&value).filter(|_| locals.get(value).is_none()), thread) {
            (Some(Home::Recomputed(_)), _) => {
                let op = b.defining_op(value).expect("only results are computed again");
                for operand in Values::from(b.operands(op)) {
                    self.local(b, operand, thread, locals);
                }
                b.clone_op(op, locals);
            }
            (Some(&Home::Kept(slot, depth)), Some(thread)) => {
                locals.insert(value, slot.load(b, thread));
                depth.inspect(|&depth| self.maybe_dead[depth].push(value));
            }
            _ => {}
        }
        locals.value(value)
    }

    /// Stores a result of a phase, and gives the uses after `phase` a value that stands for it.
    fn keep(&mut self, b: &mut Builder, result: Value, thread: Value, phase: Op, after: Point) {
        let slot = self.slots.take(b, b.ty(result));
        b.at(b.after_definition(result), |b| slot.store(b, thread, result));
        let later = b.at(after, |b| {
            if self.is_uniform(result) {
                let first_thread = b.const_index(0);
                return slot.load(b, first_thread);
            }
            // Unlike a poison, this op folds into nothing that is built from it.
            let name = b.create(builtin::UnrealizedConversionCast::DEF, &[], &[b.ty(result)]);
            self.recipes.push(name);
            b.result(name, 0)
        });
        b.replace_uses_if(result, later, |m, at| !m.contains(phase, m.user(at)));
        let (is_uniform, depth) = (self.is_uniform(result), self.maybe_dead.len() - 1);
        match (is_uniform, &mut self.variations) {
            (false, Some(variations)) => {
                variations.set_varying(later);
                self.homes.insert(later, Home::Kept(slot, Some(depth)));
            }
            _ => self.read_back.push(slot),
        }
    }

    fn release_dead(&mut self, m: &Module) {
        self.read_back.drain(..).for_each(|slot| self.slots.release(slot));
        for value in self.maybe_dead.last_mut().map(std::mem::take).unwrap_or_default() {
            if let Some(&Home::Kept(slot, _)) = self.homes.get(&value).filter(|_| !m.is_used(value)) {
                self.homes.remove(&value);
                self.slots.release(slot);
            }
        }
    }
}

/// Tells the checks in `op` which thread to name if they fail.
fn name_invocation(b: &mut Builder, op: Op, invocation: [Value; 3]) {
    for check in b.cast::<rt::Check>(op).into_iter().chain(b.find_all(op)) {
        b.set_operand_group(check, "invocation", &invocation);
    }
}
