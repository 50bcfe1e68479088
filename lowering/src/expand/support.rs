//! What a target does natively. Everything else is expanded.

use super::memory::MemorySupport;
use super::vector::VectorSupport;

/// The table in which targets differ.
#[derive(Clone)]
pub struct Support {
    /// Copies and atomics.
    pub memory: MemorySupport,
    /// The lengths of vectors.
    pub vectors: VectorSupport,
}

impl Support {
    /// What the CPU's code generator takes.
    pub fn cpu() -> Support {
        Support { memory: MemorySupport::CPU, vectors: VectorSupport::CPU }
    }
}
