//! `plan-memory`: lets the temporaries of a function share one block, by their lifetimes.
//!
//! ```text
//! %a = memref.alloc()                  %block = memref.alloc() : memref<8192xi8>
//! %b = memref.alloc()                  %a = memref.view %block[0]
//! memref.dealloc %a                    %b = memref.view %block[4096]
//! %c = memref.alloc()                  %c = memref.view %block[0]
//! ```
//!
//! A new buffer gets the lowest gap that fits it, which is likely still in a cache. Tiny buffers
//! go on the stack, where later passes can keep them in registers, and unused ones are dropped.
//! Those of dynamic size stay on the heap.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use spirula_dialects::arith::ArithBuild;
use spirula_dialects::interfaces::RegionFlow;
use spirula_dialects::memref::{self, MemRefBuild};
use spirula_dialects::{func, shapes};
use spirula_ir::prelude::*;

use super::bufferize::allocate;
use super::kernel::element_users;
use super::marks;

/// Each buffer starts a cache line.
const ALIGNMENT: i64 = 64;
/// The largest `minStorageBufferOffsetAlignment` that Vulkan allows.
const BINDING_ALIGNMENT: i64 = 256;
/// Room between buffers, so that those of round sizes do not all compete for the same cache sets.
const STAGGER: i64 = 5 * ALIGNMENT;
/// The largest buffer that goes on the stack, and the most bytes that do in one function.
const MAX_STACK_BUFFER: i64 = 512;
const MAX_STACK_BYTES: i64 = 16 << 10;
/// A larger buffer is left to fail by itself, at its own op.
const MAX_PLANNED_BYTES: i64 = 1 << 32;

pub(super) fn plan_memory(m: &mut Module, root: Op, for_device: bool) -> Result<()> {
    for allocation in m.find_all::<memref::Alloc>(root) {
        if marks::is_temporary(m, allocation.0) && element_users(m, allocation.memref(m)).is_empty() {
            erase_if_unused(m, allocation.0);
        }
    }
    m.find_all::<func::Func>(root).into_iter().for_each(|function| plan_function(m, function, for_device));
    Ok(())
}

/// Erases the op that makes a buffer, with the views and frees of that, unless anything else uses them.
pub(super) fn erase_if_unused(m: &mut Module, op: Op) {
    let is_free = |m: &Module, user: Op| m.is::<memref::Dealloc>(user);
    let users = |m: &Module| Vec::from_iter(m.results(op).flat_map(|result| m.users(result)));
    for user in users(m) {
        if !m.is_erased(user) && m.results(user).len() == 1 && memref::view_source(m, m.result(user, 0)).is_some() {
            erase_if_unused(m, user);
        }
    }
    if users(m).into_iter().all(|user| is_free(m, user)) {
        users(m).into_iter().chain([op]).for_each(|op| m.erase(op));
    }
}

/// The bytes of a temporary that is made and freed in one block, and the op that frees it.
fn lifetime(m: &Module, allocation: memref::Alloc) -> Option<(i64, Op)> {
    let (buffer, ty) = (allocation.memref(m), m.ty(allocation.memref(m)));
    let is_plain = marks::is_temporary(m, allocation.0) && m.is_static_row_major(ty) && m.memory_space(ty).is_none();
    let bytes = m.element_count(ty)?.checked_mul(shapes::element_bytes(m, m.element_type(ty))?.try_into().ok()?)?;
    let free = m.users(buffer).find(|&user| m.is::<memref::Dealloc>(user))?;
    (is_plain && bytes <= MAX_PLANNED_BYTES && m.parent_block(free) == m.parent_block(allocation))
        .then_some((bytes, free))
}

fn plan_function(m: &mut Module, function: func::Func, for_device: bool) {
    let Some(body) = m.only_block(function.body(m)) else { return };
    // The end of each buffer that is live, by its start; and the start of each by the op that frees it.
    let (mut live, mut freed_by) = (BTreeMap::<i64, i64>::new(), FxHashMap::default());
    let (mut planned, mut on_stack, mut stack_bytes, mut block_bytes) = (Vec::new(), Vec::new(), 0, 0);
    let mut walk = m.descendants(function);
    while let Some(op) = walk.next() {
        if let Some(start) = freed_by.remove(&op) {
            live.remove(&start);
        } else if let Some((bytes, free)) = m.cast(op).and_then(|allocation| lifetime(m, allocation)) {
            if !for_device && bytes <= MAX_STACK_BUFFER && stack_bytes + bytes <= MAX_STACK_BYTES {
                stack_bytes += bytes;
                on_stack.push((op, free));
                continue;
            }
            let (alignment, gap) = if for_device { (BINDING_ALIGNMENT, 0) } else { (ALIGNMENT, STAGGER) };
            let size = (bytes.max(1) as u64).next_multiple_of(alignment as u64) as i64 + gap;
            let start =
                live.iter().try_fold(0, |gap, (&start, &end)| if gap + size <= start { Err(gap) } else { Ok(end) });
            let start = start.unwrap_or_else(|gap| gap);
            live.insert(start, start + size);
            freed_by.insert(free, start);
            block_bytes = block_bytes.max(start + size);
            planned.push((op, free, start));
        } else if !matches!(RegionFlow::of(m, op), Some(RegionFlow::Counted | RegionFlow::While)) {
            // Parallel iterations need buffers of their own, and a branch may never run.
            walk.skip_regions();
        }
    }
    for (allocation, free) in on_stack {
        m.set_def(allocation, memref::Alloca::DEF);
        m.move_op(allocation, m.start_of(body));
        m.erase(free);
    }
    let Some(&(first, ..)) = planned.first() else { return };
    let b = &mut Builder::new(m, m.start_of(body), m.loc(first));
    let ty = b.memref_type(&[block_bytes], Type::I8, None, None);
    let block = allocate(b, ty, &[]);
    b.at(b.before_terminator(body), |b| b.dealloc(block));
    for (allocation, free, start) in planned {
        b.erase(free);
        b.go_before(allocation);
        let (shift, ty) = (b.const_index(start), b.ty(b.result(allocation, 0)));
        let view = memref::View::build(b, block, shift, &[], ty);
        b.replace_with(allocation, view);
    }
}
