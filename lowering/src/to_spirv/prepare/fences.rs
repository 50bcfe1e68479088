//! Orders memory around the atomics through which threads can pass data.
//!
//! In MLIR an atomic update both releases and acquires. On a GPU that costs a fence, which is many times
//! dearer than the update. A thread can tell only if it uses an update's result, and then touches memory
//! that another thread touched before its own update. So a kernel's atomics are relaxed, and get fences
//! only then:
//!
//! ```text
//! memref.store %sum, %partial[%block]            memref.store %sum, %partial[%block]
//!                                                spirv.MemoryBarrier <Device>, <Release|...>
//! %done = memref.atomic_rmw addi %one, %count => %done = memref.atomic_rmw addi %one, %count
//!                                                spirv.MemoryBarrier <Device>, <Acquire|...>
//! scf.if %is_last { memref.load %partial[%i] }   scf.if %is_last { memref.load %partial[%i] }
//! ```

use rustc_hash::{FxHashMap, FxHashSet};
use spirula_dialects::gpu::{self, AddressSpace};
use spirula_dialects::interfaces::RegionFlow;
use spirula_dialects::spirv::{self, MemorySemantics, Scope};
use spirula_dialects::{memref, rt};
use spirula_ir::prelude::*;

use super::guards::is_inert;
use crate::analysis::aliasing::may_share;
use crate::to_spirv::Environment;

const ATOMICS: [OpKind; 3] = [memref::AtomicRmw::KIND, memref::GenericAtomicRmw::KIND, rt::CompareExchange::KIND];

/// An op's use of memory that other threads can reach.
struct SharedAccess {
    op: Op,
    root: Value,
    writes: bool,
    /// Its place in program order. All of a loop has one place, as it may run again.
    place: usize,
    is_in_loop: bool,
}

impl SharedAccess {
    fn may_precede(&self, other: &SharedAccess) -> bool {
        self.place < other.place || self.place == other.place && self.is_in_loop
    }
}

/// Adds the fences that a kernel needs. Its memrefs are not flat yet.
pub(super) fn order_atomics(m: &mut Module, kernel: gpu::Func, environment: &Environment, is_aliased: bool) {
    if !m.may_contain_any(&ATOMICS) {
        return;
    }
    let mut accesses = Vec::new();
    collect(m, kernel.0, false, &mut 0, &mut accesses);
    let is_argument = |root| m.defining_block(root) == Some(m.body(kernel)) && m.defining_op(root).is_none();
    let overlap = |a, b| a == b || (is_aliased || !(is_argument(a) && is_argument(b))) && may_share(m, a, b);
    let atomics: Vec<&SharedAccess> = accesses.iter().filter(|it| ATOMICS.contains(&m.kind(it.op))).collect();
    let (mut seen, mut ordered) = (FxHashSet::default(), FxHashSet::default());
    for first_acquire in atomics.iter().filter(|it| m.has_used_results(it.op) && seen.insert(it.root)) {
        let releases: Vec<_> = atomics.iter().filter(|it| overlap(it.root, first_acquire.root)).collect();
        let last_release = releases[releases.len() - 1];
        // One atomic op orders nothing against itself.
        let others = || accesses.iter().filter(|it| releases.len() > 1 || it.op != first_acquire.op);
        let before = roots(others().filter(|it| it.may_precede(last_release)));
        let after = roots(others().filter(|it| first_acquire.may_precede(it)));
        let conflicts = |(&a, &writes_a)| after.iter().any(|(&b, &writes_b)| (writes_a || writes_b) && overlap(a, b));
        if before.iter().any(conflicts) {
            ordered.extend(releases.iter().map(|it| it.op));
        }
    }
    for atomic in atomics.into_iter().filter(|it| ordered.contains(&it.op)) {
        add_fences(m, atomic, environment.shared_memory());
    }
}

/// Each buffer of some accesses, and whether one of them writes it.
fn roots<'a>(accesses: impl Iterator<Item = &'a SharedAccess>) -> FxHashMap<Value, bool> {
    let mut roots = FxHashMap::default();
    accesses.for_each(|access| *roots.entry(access.root).or_default() |= access.writes);
    roots
}

fn collect(m: &Module, parent: Op, is_in_loop: bool, place: &mut usize, accesses: &mut Vec<SharedAccess>) {
    for op in m.children(parent) {
        *place += usize::from(!is_in_loop);
        let writes = m.has(op, Traits::WRITES);
        if writes || m.has(op, Traits::READS) {
            let buffers = m.operands(op).iter().filter(|&&operand| m.is_memref(m.ty(operand)));
            let shared = buffers.map(|&buffer| memref::view_root(m, buffer)).filter(|&root| !is_private(m, root));
            accesses.extend(shared.map(|root| SharedAccess { op, root, writes, place: *place, is_in_loop }));
        }
        collect(m, op, is_in_loop || RegionFlow::of(m, op).is_some_and(RegionFlow::is_loop), place, accesses);
    }
}

fn is_private(m: &Module, root: Value) -> bool {
    let is_allocated = m.defining_op(root).is_some_and(|op| m.is::<memref::Alloca>(op) || m.is::<memref::Alloc>(op));
    match AddressSpace::of(m, m.ty(root)) {
        AddressSpace::Global => is_allocated,
        space => space == AddressSpace::Private,
    }
}

fn add_fences(m: &mut Module, atomic: &SharedAccess, memory: MemorySemantics) {
    let is_local = AddressSpace::of(m, m.ty(atomic.root)) == AddressSpace::Workgroup;
    let scope = if is_local { Scope::Workgroup } else { Scope::Device };
    // Its checks stay directly before it.
    let with_checks = std::iter::successors(Some(atomic.op), |&op| m.prev_op(op).filter(|&op| is_inert(m, op)));
    let first = with_checks.last().unwrap_or(atomic.op);
    let b = &mut Builder::new(m, Point::Before(first), m.loc(atomic.op));
    spirv::MemoryBarrier::build(b, scope, MemorySemantics::RELEASE | memory);
    if b.has_used_results(atomic.op) {
        b.point = b.after(atomic.op);
        spirv::MemoryBarrier::build(b, scope, MemorySemantics::ACQUIRE | memory);
    }
}
