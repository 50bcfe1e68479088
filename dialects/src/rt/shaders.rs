//! What a kernel that was raised from a shader tells the devices that run it.

use spirula_ir::prelude::*;

/// On a kernel: as in SPIR-V, unwritten memory and what would be poison are arbitrary numbers, which do no harm unless
/// a result depends on their bits.
pub const SHADER: Key = Key::new("rt.shader");

/// On a subgroup op: it is a barrier, and orders the accesses of the lanes that take part.
pub const SUBGROUP_BARRIER: Key = Key::new("rt.subgroup_barrier");

/// On an access: what it does to which memory, as in "a read of the buffer 'x'". A fault there says so.
pub const ACCESS: Key = Key::new("rt.access");

/// On a kernel: how many lanes its subgroups have on the CPU, if that is not [`DEFAULT_SUBGROUP_SIZE`].
pub const SUBGROUP_SIZE: Key = Key::new("rt.subgroup_size");

/// The lanes of a subgroup, where no driver chooses.
pub const DEFAULT_SUBGROUP_SIZE: u32 = 32;

ops! {
    OPS;

    /// Orders accesses by way of atomics, for the interpreter alone. What a thread did before a `release` and an atomic
    /// comes before what another does after it has seen that atomic, and passed an `acquire`. A `local` release reaches
    /// only its own workgroup.
    Fence = "rt.fence" () flags(acquire, release, local) { syntax: "attr-dict" }
}
