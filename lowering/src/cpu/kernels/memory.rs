//! Workgroup and private memory, as stack buffers of the loop over workgroups.

use rustc_hash::FxHashMap;
use spirula_dialects::arith::ArithBuild;
use spirula_dialects::gpu::{self, AddressSpace};
use spirula_dialects::memref::{self, MemRefBuild};
use spirula_dialects::shapes;
use spirula_ir::prelude::*;

use super::ids::{ThreadIds, Workgroup};

/// The alignment of each thread's part of a buffer that threads have side by side.
const PRIVATE_ALIGNMENT: i64 = 16;
/// The padding after each row of interleaved elements: a cache line of 32-bit ones.
const ROW_PADDING: i64 = 16;

/// Whether a buffer is on the stack of the function that uses it, where no other thread runs while
/// that one does. Workgroup and private memory are.
pub(in crate::cpu) fn is_on_own_stack(m: &Module, buffer: Value) -> bool {
    m.defined_by::<memref::Alloca>(memref::view_root(m, buffer)).is_some()
}

/// Replaces the atomics on workgroup and private memory with a load and a store. It comes after
/// widening, since the lanes of an atomic may aim at one element.
pub fn make_local_atomics_plain(m: &mut Module, root: Op) {
    for op in m.find_all::<memref::AtomicRmw>(root) {
        if is_on_own_stack(m, op.memref(m)) {
            op.make_plain(m);
        }
    }
}

/// The buffers of a kernel that exist once per workgroup or once per thread, in every spelling.
#[derive(Default)]
pub(super) struct LocalBuffers {
    shared: Values,
    private: Values,
    /// Results of `gpu.dynamic_shared_memory`, and further reads of a global, each with the first.
    aliases: Vec<(Value, Value)>,
    dynamic: Option<Value>,
    /// A stack allocation whose size is known only at run time.
    unsized_private: Option<Op>,
}

impl LocalBuffers {
    pub fn of(m: &Module, kernel: gpu::Func) -> Result<LocalBuffers> {
        let (shared, private) = (kernel.workgroup_attributions(m), kernel.private_attributions(m));
        let mut found = LocalBuffers { shared, private, ..LocalBuffers::default() };
        let mut globals = FxHashMap::default();
        for op in m.descendants(kernel) {
            let Some(buffer) = m.results(op).next().filter(|&result| m.is_memref(m.ty(result))) else { continue };
            let (kind, space) = (m.kind(op), AddressSpace::of(m, m.ty(buffer)));
            let first = match kind {
                gpu::DynamicSharedMemory::KIND => *found.dynamic.get_or_insert(buffer),
                memref::GetGlobal::KIND if space != AddressSpace::Global => {
                    *globals.entry(memref::GetGlobal(op).name(m)).or_insert(buffer)
                }
                memref::Alloc::KIND if space == AddressSpace::Workgroup => buffer,
                memref::Alloca::KIND => buffer,
                _ => continue,
            };
            match (space, m.operands(op).is_empty()) {
                _ if first != buffer => found.aliases.push((buffer, first)),
                _ if kind == gpu::DynamicSharedMemory::KIND => {}
                (AddressSpace::Workgroup, true) => found.shared.push(buffer),
                (AddressSpace::Workgroup, false) => {
                    return Err(m
                        .op_error(op, "allocates workgroup memory of a size that is not a constant")
                        .help("use gpu.dynamic_shared_memory"));
                }
                (_, true) => found.private.push(buffer),
                (_, false) => found.unsized_private = Some(op),
            }
        }
        Ok(found)
    }

    pub fn has_shared(&self) -> bool {
        !self.shared.is_empty() || self.dynamic.is_some()
    }

    pub fn has_private(&self) -> bool {
        !self.private.is_empty()
    }

    /// Allocates the buffers at the start of `body`. The builder stands after the thread ids.
    pub fn place(
        self,
        b: &mut Builder,
        body: Block,
        group: &Workgroup,
        threads: &ThreadIds,
        has_barriers: bool,
        dynamic_bytes: Value,
    ) -> Result<()> {
        if let Some(op) = self.unsized_private.filter(|_| has_barriers) {
            return Err(b.op_error(op, "needs a constant size in a kernel with barriers or subgroup ops"));
        }
        self.aliases.iter().for_each(|&(alias, first)| replace_buffer(b, alias, first));
        for &buffer in &self.shared {
            let placed = allocate(b, body, b.ty(buffer), &[]);
            replace_buffer(b, buffer, placed);
        }
        if let Some(buffer) = self.dynamic {
            for size in b.users(buffer).filter(|&user| b.is::<memref::Dim>(user)).collect::<Vec<_>>() {
                b.replace(size, &[dynamic_bytes]);
            }
            let placed = allocate(b, body, b.ty(buffer), &[dynamic_bytes]);
            replace_buffer(b, buffer, placed);
        }
        let (owner, owners) = match group.private_copies.filter(|_| group.most_threads > 1) {
            Some(copies) => {
                let last_copy = b.const_index(copies - 1);
                (b.andi(threads.along[0], last_copy), copies)
            }
            None => (threads.linear, group.most_threads),
        };
        for &buffer in &self.private {
            let has_only_element_accesses =
                b.users(buffer).all(|user| b.is::<memref::Load>(user) || b.is::<memref::Store>(user));
            let lay_out = if has_only_element_accesses { interleave } else { slice };
            lay_out(b, body, buffer, owner, owners);
        }
        Ok(())
    }
}

/// Allocates a buffer once per workgroup.
pub(super) fn allocate(b: &mut Builder, body: Block, ty: Type, sizes: &[Value]) -> Value {
    b.at(b.start_of(body), |b| b.alloca(ty, sizes))
}

/// As [`allocate`], for `length` elements in the memory space `space`.
pub(super) fn allocate_array(b: &mut Builder, body: Block, length: i64, element: Type, space: Option<Attr>) -> Value {
    let ty = b.memref_type(&[length], element, None, space);
    allocate(b, body, ty, &[])
}

fn replace_buffer(b: &mut Builder, old: Value, new: Value) {
    for free in b.users(old).filter(|&user| b.is::<memref::Dealloc>(user)).collect::<Vec<_>>() {
        b.erase(free);
    }
    b.replace_all_uses(old, new);
    if let Some(op) = b.defining_op(old) {
        b.erase(op);
    }
}

/// Lays the threads' copies of each element side by side, so that lanes access them as a vector.
fn interleave(b: &mut Builder, body: Block, buffer: Value, owner: Value, owners: i64) {
    // A large power of two would put all of a thread's elements into one set of the cache.
    let pitch = if owners >= 4 * ROW_PADDING { owners + ROW_PADDING } else { owners };
    let (ty, pitch_value) = (b.ty(buffer), b.const_index(pitch));
    let length = b.element_count(ty).unwrap_or(0).saturating_mul(pitch);
    let all = allocate_array(b, body, length, b.element_type(ty), b.memory_space(ty));
    for access in b.users(buffer).collect::<Vec<_>>() {
        let position = b.operands(access).len() - 1;
        let index = b.at(Point::Before(access), |b| {
            let row = b.muli(b.operand(access, position), pitch_value);
            b.addi(row, owner)
        });
        b.set_operand(access, position, index);
    }
    replace_buffer(b, buffer, all);
}

/// Gives each thread a contiguous part of one buffer.
fn slice(b: &mut Builder, body: Block, buffer: Value, owner: Value, owners: i64) {
    let ty = b.ty(buffer);
    let element_bytes = shapes::element_bytes(b, b.element_type(ty)).unwrap_or(1) as i64;
    let bytes = b.element_count(ty).unwrap_or(0).saturating_mul(element_bytes);
    let pitch = bytes.saturating_add(PRIVATE_ALIGNMENT - 1) & -PRIVATE_ALIGNMENT;
    let all = allocate_array(b, body, pitch.saturating_mul(owners), Type::I8, b.memory_space(ty));
    let pitch = b.const_index(pitch);
    let shift = b.muli(owner, pitch);
    let own = memref::View::build(b, all, shift, &[], ty);
    replace_buffer(b, buffer, b.result(own, 0));
}
