//! A nest under its test, with what is known about its accesses.

use rustc_hash::{FxHashMap, FxHashSet};
use spirula_dialects::interfaces::Wiring;
use spirula_dialects::{memref, rt, scf, shapes};
use spirula_ir::prelude::*;

use super::guard::runs_once;
use crate::analysis::accesses::{ArrayRef, IndexedAccess};
use crate::analysis::dependence::{Distance, may_conflict, may_meet};
use crate::analysis::ranges::{Atom, Facts, Linear};
use crate::analysis::strides::{Stride, stride};
use crate::analysis::trips::{constant_step, is_rare, is_short, max_trips};
use crate::cpu::CpuTarget;
use crate::cpu::remarks::note_obstacle;

/// Loops whose memrefs are disjoint. An edit that copies an access, or replaces a value that a subscript may
/// hold, goes through here, which keeps the subscripts true.
pub(super) struct Nest<'a> {
    pub m: &'a mut Module,
    pub facts: &'a mut Facts,
    pub target: &'a CpuTarget,
    /// A loop around all others that runs once.
    pub scope: scf::For,
    /// The loops over strips and tiles that the steps have made. They get no lanes.
    pub strip_loops: FxHashSet<Op>,
    /// The loops that the analysis, rather than the user, found to be independent.
    pub proven_loops: FxHashSet<Op>,
    /// Whether remarks are wanted.
    pub explains: bool,
    /// All accesses, but for those in copies that stand by for rare inputs.
    accesses: FxHashMap<Op, ArrayRef>,
}

impl<'a> Nest<'a> {
    pub fn new(
        m: &'a mut Module,
        facts: &'a mut Facts,
        target: &'a CpuTarget,
        scope: scf::For,
        accesses: Vec<ArrayRef>,
    ) -> Self {
        let accesses = accesses.into_iter().map(|access| (access.op, access)).collect();
        Nest {
            m,
            facts,
            target,
            scope,
            strip_loops: FxHashSet::default(),
            proven_loops: FxHashSet::default(),
            explains: false,
            accesses,
        }
    }

    /// Notes why a loop gets no threads or no lanes, if remarks are wanted.
    pub fn explain(&mut self, each: scf::For, reason: impl FnOnce(&Module) -> String) {
        if self.explains {
            let reason = reason(self.m);
            note_obstacle(self.m, each, &reason);
        }
    }

    /// The loops that usually run, outer ones first.
    pub fn loops(&self) -> Vec<scf::For> {
        let mut loops = self.m.find_all::<scf::For>(self.scope.0);
        loops.retain(|&each| !is_rare(self.m, each.0) && !runs_once(self.m, each));
        loops
    }

    /// The loop of the nest whose body directly holds a loop.
    pub fn parent(&self, each: scf::For) -> Option<scf::For> {
        self.m.parent_op(each).and_then(|op| self.m.cast(op)).filter(|&parent| parent != self.scope)
    }

    /// Whether a loop holds none that will stay a loop.
    pub fn is_leaf(&self, each: scf::For) -> bool {
        let m = &*self.m;
        !m.descendants(each).any(|op| m.is::<scf::While>(op) || m.cast(op).is_some_and(|inner| !is_short(m, inner)))
    }

    pub fn max_trips(&mut self, each: scf::For) -> i128 {
        max_trips(self.m, &mut self.facts.ranges, each)
    }

    pub fn access(&self, op: impl Into<Op>) -> Option<&ArrayRef> {
        self.accesses.get(&op.into())
    }

    /// The accesses that an op is or holds, in order.
    pub fn accesses_in(&self, op: impl Into<Op>) -> Vec<ArrayRef> {
        let op = op.into();
        std::iter::once(op).chain(self.m.descendants(op)).filter_map(|op| self.access(op)).cloned().collect()
    }

    pub fn stride(&mut self, access: &ArrayRef, each: scf::For) -> Stride {
        stride(self.m, &mut self.facts.ranges, access, each)
    }

    /// Whether an access is in another cache line in each iteration of a loop.
    pub fn leaves_cache_line(&mut self, access: &ArrayRef, each: scf::For) -> bool {
        let Stride::Elements(elements) = self.stride(access, each) else { return true };
        elements.saturating_abs().saturating_mul(self.element_bytes(access)) >= self.target.cache_line_bytes.into()
    }

    pub fn element_bytes(&self, access: &ArrayRef) -> i128 {
        shapes::element_bytes(self.m, self.m.element_type(self.m.ty(access.memref))).unwrap_or(1).into()
    }

    /// Whether lanes along a loop could load and store all of some accesses whole.
    pub fn are_contiguous(&mut self, accesses: &[ArrayRef], each: scf::For) -> bool {
        accesses.iter().all(|access| access.lanes == 1 && self.stride(access, each).is_contiguous())
    }

    /// Whether a loop's work may be done in another order as far as its dependences allow: all its accesses
    /// are known, and nothing in it can fail.
    pub fn is_reorderable(&self, each: scf::For) -> bool {
        self.knows_all_accesses(each) && !self.may_fail(each.0)
    }

    pub fn knows_all_accesses(&self, each: scf::For) -> bool {
        self.m.descendants(each).all(|op| self.access(op).is_some() || IndexedAccess::of(self.m, op).is_none())
    }

    /// Whether an op or one inside it may end the program with an error.
    pub fn may_fail(&self, op: Op) -> bool {
        let m = &*self.m;
        std::iter::once(op).chain(m.descendants(op)).any(|op| match m.kind(op) {
            scf::For::KIND => constant_step(m, scf::For(op)).is_none(),
            kind => matches!(kind, rt::Check::KIND | memref::Alloc::KIND),
        })
    }

    /// Whether one of `first` and one of `second` may depend on each other at these distances, in one run of `scope`.
    pub fn may_depend(&mut self, scope: scf::For, [first, second]: [&[ArrayRef]; 2], distances: &[Distance]) -> bool {
        let (m, facts) = (&*self.m, &mut *self.facts);
        let mut pairs = first.iter().flat_map(|first| second.iter().map(move |second| [first, second]));
        pairs.any(|pair| may_conflict(m, scope, pair[0], pair[1]) && may_meet(m, facts, scope, pair, distances))
    }

    /// Whether a dependence may lead from `first` to `second` in a later iteration of `each`, at these distances
    /// in the loops inside it.
    pub fn may_carry(&mut self, each: scf::For, accesses: [&[ArrayRef]; 2], inner: &[Distance]) -> bool {
        !rt::is_independent(self.m, each)
            && self.may_depend(each, accesses, &[&[Distance::later(each)], inner].concat())
    }

    /// Whether no iteration of a loop touches memory that another writes.
    pub fn is_independent(&mut self, each: scf::For) -> bool {
        let accesses = self.accesses_in(each);
        !self.may_carry(each, [&accesses; 2], &[])
    }

    /// Whether two accesses to one memref can touch the same element while a loop runs.
    pub fn may_meet(&mut self, each: scf::For, first: &ArrayRef, second: &ArrayRef) -> bool {
        may_meet(self.m, self.facts, each, [first, second], &[])
    }

    /// Records a new access.
    pub fn add(&mut self, access: ArrayRef) {
        self.accesses.insert(access.op, access);
    }

    /// Records a new load or store of a buffer that a step has made.
    pub fn add_own(&mut self, op: Op) {
        let (memref, indices) = memref::accessed_element(self.m, op).expect("the op is a load or a store");
        let subscripts = Some(indices.iter().map(|&index| self.facts.ranges.sum(self.m, index)).collect());
        let is_write = self.m.has(op, Traits::WRITES);
        self.add(ArrayRef { op, nest: self.scope, memref, is_write, subscripts, is_confined: true, lanes: 1 });
    }

    /// Copies an op to a place.
    pub fn copy(&mut self, op: impl Into<Op>, point: Point, mapping: &mut Mapping) -> Op {
        let op = op.into();
        let copy = self.m.clone_op(op, mapping);
        self.m.move_op(copy, point);
        let m = &*self.m;
        let inner = m.descendants(op).zip(m.descendants(copy));
        for (original, op) in std::iter::once((op, copy)).chain(inner) {
            if let Some(access) = self.accesses.get(&original) {
                let access = ArrayRef { op, ..mapped(m, self.facts, access, mapping) };
                self.accesses.insert(op, access);
            }
        }
        copy
    }

    /// Lets the ops inside `root` use other values.
    pub fn substitute(&mut self, root: impl Into<Op>, old: &[Value], new: &[Value]) {
        let (root, mut mapping) = (root.into(), Mapping::new());
        for (&old, &new) in old.iter().zip(new) {
            let definition = self.m.defining_op(new);
            self.m.replace_uses_if(old, new, |m, at| {
                let user = m.user(at);
                user != root && Some(user) != definition && m.contains(root, user)
            });
            mapping.insert(old, new);
        }
        self.facts.ranges.forget_sums();
        for access in self.accesses_in(root) {
            let access = mapped(self.m, self.facts, &access, &mapping);
            self.add(access);
        }
    }

    /// Replaces an op with values.
    pub fn replace(&mut self, op: impl Into<Op>, values: &[Value]) {
        let op = op.into();
        self.rename_integers(&self.m.results(op).to_values(), values);
        self.m.replace(op, values);
    }

    /// Lets a loop carry one more value. Returns that, and the terminator that has yet to yield the next.
    pub fn carry(&mut self, each: scf::For, initial: Value) -> (Value, Op) {
        let b = &mut Builder::before(self.m, each);
        let (mut wiring, ty, old) = (Wiring::of(b, each.0).remove(0), b.ty(initial), b.results(each).to_values());
        wiring.widen(b, &[ty]);
        Wiring::send_more(b, each.0, &[initial]);
        self.rename_integers(&old, &self.m.results(each).to_values());
        (each.iter_args(self.m)[wiring.width - 1], wiring.senders[1])
    }

    /// Lets a branch give one more result, which its arms yield as these values.
    pub fn add_result(&mut self, branch: scf::If, values: [Value; 2]) -> Value {
        let b = &mut Builder::before(self.m, branch);
        if branch.else_block(b).is_none() {
            b.fill_region(branch.else_region(b), &[], |b, _| scf::Yield::build(b, &[]));
        }
        let (mut wiring, old) = (Wiring::of(b, branch.0).remove(0), b.results(branch).to_values());
        wiring.widen(b, &[b.ty(values[0])]);
        wiring.senders.iter().zip(values).for_each(|(&sender, value)| Wiring::send_more(b, sender, &[value]));
        self.rename_integers(&old, &self.m.results(branch).to_values());
        self.m.result(branch, old.len())
    }

    fn rename_integers(&mut self, old: &[Value], new: &[Value]) {
        if old.iter().any(|&value| self.m.int_width(self.m.ty(value)).is_some()) {
            self.substitute(self.scope, old, new);
        }
    }

    /// Gives up the subscripts inside `root` that hold a value from inside `other`, which they cannot see.
    pub fn forget_subscripts(&mut self, root: scf::For, other: scf::For) {
        for access in self.accesses_in(root) {
            if !access.subscripts.iter().flatten().all(|sum| sum.is_fixed_in(self.m, other)) {
                self.add(ArrayRef { subscripts: None, ..access });
            }
        }
    }
}

/// An access in terms of the values that `mapping` gives.
fn mapped(m: &Module, facts: &mut Facts, access: &ArrayRef, mapping: &Mapping) -> ArrayRef {
    let mut access = ArrayRef { memref: mapping.value(access.memref), ..access.clone() };
    for subscript in access.subscripts.iter_mut().flatten() {
        let terms = std::mem::take(&mut subscript.terms);
        for (atom, factor) in terms {
            let new = match (atom, mapping.get(atom.value())) {
                (_, None) => Linear::from(atom),
                (Atom::Value(_), Some(value)) => facts.ranges.sum(m, value),
                (Atom::Size(_, dim), Some(memref)) => facts.ranges.size(m, memref, dim),
            };
            *subscript = std::mem::take(subscript) + new * factor;
        }
    }
    access.subscripts.take_if(|subscripts| !subscripts.iter().all(Linear::is_within_limits));
    access
}
