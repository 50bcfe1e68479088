//! Expands memrefs into flat buffers.

use spirula_dialects::memref;
use spirula_ir::prelude::*;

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
}

impl MemorySupport {
    /// The CPU's code generator.
    pub const CPU: MemorySupport = MemorySupport { bulk_copy: true, ..MemorySupport::DEVICE };
    /// Any GPU.
    pub const DEVICE: MemorySupport = MemorySupport { bulk_copy: false, float_atomic_add: false, all_atomics: false };
}

pub(super) fn rule(kind: OpKind) -> Option<Rule> {
    match kind {
        memref::AllocaScope::KIND => Some(inline_scope),
        _ => None,
    }
}

fn inline_scope(b: &mut Builder, op: Op, _: &Support) -> Result<bool> {
    memref::AllocaScope(op).inline(b);
    Ok(true)
}
