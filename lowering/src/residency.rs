//! Marks where host code touches a buffer, so that buffers can stay on a device between launches.

use rustc_hash::{FxHashMap, FxHashSet};
use spirula_dialects::{func, gpu, memref, rt};
use spirula_ir::prelude::*;

/// The passes of this file.
pub static PASSES: &[PassDef] = &[PassDef::new(
    "mark-host-accesses",
    "Tell the runtime before host code touches a buffer that a device may hold",
    |m, root, _| mark_host_accesses(m, root),
)];

/// Puts an `rt.host_access` before each load and store of host code on flat buffers. One mark serves
/// up to the next launch, and stands outside all loops that launch nothing.
pub fn mark_host_accesses(m: &mut Module, root: Op) -> Result<()> {
    let commanding = commanding_ops(m, root);
    let mut marks: Vec<(Op, Value, bool)> = Vec::new();
    // The marks since the last command, by their block and buffer.
    let mut current: FxHashMap<(Option<Block>, Value), usize> = FxHashMap::default();
    let mut private = FxHashMap::default();
    let mut walk = m.descendants(root);
    while let Some(op) = walk.next() {
        if m.is::<gpu::GpuModule>(op) {
            walk.skip_regions();
        } else if commanding.contains(&op) {
            current = FxHashMap::default();
        } else if is_access(m, op) {
            for &operand in m.operands(op).iter().filter(|&&operand| m.is_memref(m.ty(operand))) {
                let buffer = memref::view_root(m, operand);
                if *private.entry(buffer).or_insert_with(|| never_leaves_host(m, buffer)) {
                    continue;
                }
                let can_pass = |outer: &Op| {
                    !m.has(*outer, Traits::ISOLATED)
                        && !commanding.contains(outer)
                        && !m.is_defined_inside(buffer, *outer)
                };
                let anchor = m.ancestors(op).take_while(can_pass).last().unwrap_or(op);
                let mark = *current.entry((m.parent_block(anchor), buffer)).or_insert_with(|| {
                    marks.push((anchor, buffer, false));
                    marks.len() - 1
                });
                marks[mark].2 |= m.has(op, Traits::WRITES);
            }
        }
    }
    for (anchor, buffer, writes) in marks {
        let mark = rt::HostAccess::build(&mut Builder::before(m, anchor), buffer);
        if writes {
            m.set_attr(mark, key!("writes"), Attr::UNIT);
        }
    }
    Ok(())
}

fn is_access(m: &Module, op: Op) -> bool {
    m.def(op).traits.intersects(Traits::READS | Traits::WRITES) && !m.is::<rt::CopyElements>(op)
}

/// Whether a buffer is a fresh allocation that only host loads and stores ever see.
fn never_leaves_host(m: &Module, buffer: Value) -> bool {
    let is_fresh =
        m.defining_op(buffer).is_some_and(|op| matches!(m.kind(op), memref::Alloc::KIND | memref::Alloca::KIND));
    is_fresh && m.users(buffer).all(|user| is_access(m, user) || m.is::<memref::Dealloc>(user))
}

/// The ops that may leave a buffer's latest contents on the device, and the ops around them.
fn commanding_ops(m: &Module, root: Op) -> FxHashSet<Op> {
    let (mut pending, mut calls) = (Vec::new(), FxHashMap::<Name, Vec<Op>>::default());
    for op in m.descendants(root) {
        match m.kind(op) {
            gpu::LaunchFunc::KIND | rt::CopyElements::KIND | func::CallIndirect::KIND => pending.push(op),
            func::Call::KIND => calls.entry(func::Call(op).callee(m)).or_default().push(op),
            _ => {}
        }
    }
    let mut commanding = FxHashSet::default();
    while let Some(op) = pending.pop() {
        if commanding.insert(op) {
            pending.extend(m.parent_op(op));
            pending.extend(m.symbol_name(op).and_then(|name| calls.remove(&name)).into_iter().flatten());
        }
    }
    commanding
}
