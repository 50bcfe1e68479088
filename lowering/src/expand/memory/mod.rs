//! Expands memrefs into flat buffers.
//!
//! A flat buffer is a memref of scalars with rank 1 and the identity layout: to a code generator,
//! a pointer. Offsets, sizes, strides and the buffer's length become ordinary `index` values, in
//! the order of [`shapes::parts`].

mod accesses;
mod aliases;
mod allocations;
mod atomics;
mod c_interface;
mod copies;
mod descriptor;
mod flatten;
mod kernels;
mod views;

use spirula_dialects::{gpu, memref, shapes};
use spirula_ir::prelude::*;

pub use self::aliases::fold_aliases;
pub(crate) use self::atomics::retry_until_unchanged;
pub use self::c_interface::bind_to_c;
pub use self::flatten::flatten;
use super::{Rule, Support};

/// What a target does with memory natively, beyond loads, stores and integer atomics.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct MemorySupport {
    /// Whether it has `rt.copy`. Otherwise copies become loops.
    pub bulk_copy: bool,
    /// Whether it adds floats atomically. Otherwise that becomes a loop around `rt.compare_exchange`.
    pub float_atomic_add: bool,
    /// Whether every kind of `memref.atomic_rmw` stays.
    pub all_atomics: bool,
    /// The largest size that a view may give a dimension.
    pub largest_size: i64,
    /// Whether a buffer travels with its length, which only checks need.
    pub lengths: bool,
}

impl MemorySupport {
    /// The CPU's code generator.
    pub const CPU: MemorySupport =
        MemorySupport { bulk_copy: true, largest_size: shapes::MAX_SIZE, ..MemorySupport::DEVICE };
    /// Any GPU.
    pub const DEVICE: MemorySupport = MemorySupport {
        bulk_copy: false,
        float_atomic_add: false,
        all_atomics: false,
        largest_size: i32::MAX as i64,
        lengths: true,
    };
}

pub(super) fn rule(kind: OpKind) -> Option<Rule> {
    Some(match kind {
        memref::AllocaScope::KIND => inline_scope,
        memref::AtomicRmw::KIND => atomics::expand_atomic,
        memref::GenericAtomicRmw::KIND => atomics::expand_generic_atomic,
        gpu::Memcpy::KIND => copies::expand_memcpy,
        gpu::Memset::KIND => copies::expand_memset,
        memref::Prefetch::KIND | gpu::HostRegister::KIND | gpu::HostUnregister::KIND => erase_hint,
        _ => return None,
    })
}

fn inline_scope(b: &mut Builder, op: Op, _: &Support) -> Result<bool> {
    memref::AllocaScope(op).inline(b);
    Ok(true)
}

fn erase_hint(b: &mut Builder, op: Op, _: &Support) -> Result<bool> {
    b.erase(op);
    Ok(true)
}
